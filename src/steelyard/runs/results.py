"""A run as it is read: its manifest and a summary of each trial, with whole trials on demand."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from steelyard.core.details import Inputs
from steelyard.core.errors import unknown
from steelyard.core.manifest import Ending, Manifest, TargetManifest
from steelyard.core.texts import Texts
from steelyard.core.trial import Files, Pair, Trial, TrialSummary
from steelyard.runs import folders, packing
from steelyard.runs.lines import LineReader, LinesByTarget, stored_lines
from steelyard.runs.totals import Totals, add_up


class Arm:
    """One target's trials in one run."""

    def __init__(self, results: "Results", name: str) -> None:
        self.results = results
        self.name = name
        self.by_pair: dict[Pair, TrialSummary] = {}
        self.replaced: list[TrialSummary] = []
        """Trials that a later line for the same place has taken over from."""

    def lacks(self, pair: Pair) -> bool:
        """Whether a place has no score yet."""
        trial = self.by_pair.get(pair)
        return trial is None or trial.outcome == "error"

    def planned_trials(self) -> int:
        """How many of its trials are in the plan, and were not added by a gate."""
        repeats = self.results.manifest.plan.repeats
        return sum(repeat <= repeats for _, repeat in self.by_pair)

    def from_repeat(self, first: int) -> "Arm":
        """The same target, without its trials of earlier repeats."""
        if first == 1:
            return self
        later = Arm(self.results, self.name)
        later.by_pair = {pair: trial for pair, trial in self.by_pair.items() if trial.repeat >= first}
        later.replaced = [trial for trial in self.replaced if trial.repeat >= first]
        return later

    def every_trial(self) -> Iterator[TrialSummary]:
        """The trials that were replaced, and those that count."""
        return itertools.chain(self.replaced, self.by_pair.values())

    def inputs(self) -> Inputs:
        """What its Python function read while it ran."""
        return _merged(trial.details.target_inputs for trial in self.every_trial())

    @property
    def manifest(self) -> TargetManifest:
        """Its settings and its key."""
        return self.results.manifest.targets[self.name]

    @property
    def trials(self) -> list[Trial]:
        """Its whole trials, with their transcripts."""
        return list(self.results.trials(target=self.name))

    def whole_trials(self, pairs: Collection[Pair]) -> dict[Pair, Trial]:
        """Some of its trials, with their transcripts."""
        return {trial.pair: trial for trial in self.results.trials(target=self.name, pairs=pairs)}

    @property
    def summary(self) -> Totals:
        """Its totals, computed from the trials."""
        added = len(self.by_pair) - self.planned_trials()
        return add_up(self.by_pair.values(), self.results.manifest.plan.size + added)

    @property
    def pass_rate(self) -> float | None:
        """The share of scored trials that passed."""
        return self.summary.pass_rate

    def __repr__(self) -> str:
        totals = self.summary
        return f"<{self.name}: {totals.passed} passed, {totals.failed} failed, {totals.errors} errors>"


class Results(Mapping[str, Arm]):
    """A run's targets by name, baseline first."""

    def __init__(self, manifest: Manifest, path: Path | None) -> None:
        self.manifest = manifest
        self.path = path
        self.ending: Ending | None = None
        self.reader = LineReader(manifest)
        self.unsaved: list[bytes] = []
        """Lines that are not on disk."""
        self.damaged: list[int] = []
        """Numbers of lines on disk that could not be read."""
        self.sound_bytes = 0
        """Where the last readable line ended when the run was opened."""
        self._arms = {name: Arm(self, name) for name in manifest.targets}
        self._lines_by_target: LinesByTarget | None = None
        self._planned: list[Pair] = []
        """The planned order, if it was asked for before the first trial."""
        self.is_packed = manifest.plan.size * len(manifest.targets) >= packing.PACKED_FROM

    def __getitem__(self, name: str) -> Arm:
        if name not in self._arms:
            raise KeyError(unknown("target", name, self._arms))
        return self._arms[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arms)

    def __len__(self) -> int:
        return len(self._arms)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.values()))

    def add(self, trial: TrialSummary) -> None:
        """Count a trial, in place of any earlier one for its case, target and repeat."""
        arm = self._arms[trial.target]
        pair = trial.pair
        if earlier := arm.by_pair.get(pair):
            arm.replaced.append(earlier)
        if self.is_packed:
            pair = self._one_copy_of(pair, trial.position)
            trial = packing.packed(trial, pair)
        arm.by_pair[pair] = trial

    def _one_copy_of(self, pair: Pair, position: int | None) -> Pair:
        """An equal pair that is in memory already, if there is one."""
        if position is not None and 0 <= position < len(self._planned) and self._planned[position] == pair:
            return self._planned[position]
        for arm in self._arms.values():
            if trial := arm.by_pair.get(pair):
                return trial.pair
        return pair

    def release(self, keep: Arm | None = None) -> None:
        """Free the summaries of all targets but `keep`. Whole trials can still be read."""
        for arm in self.values():
            if arm is not keep:
                arm.by_pair.clear()

    def summaries(self) -> Iterator[TrialSummary]:
        """The trials that count, of all targets."""
        return itertools.chain.from_iterable(arm.by_pair.values() for arm in self.values())

    def count(self) -> int:
        """How many trials count."""
        return sum(len(arm.by_pair) for arm in self.values())

    def order(self) -> list[Pair]:
        """Every pair, in the order that the run took: those of the plan, and then those that a gate added."""
        repeats = self.manifest.plan.repeats
        added = {trial.pair: trial.position or 0 for trial in self.summaries() if trial.repeat > repeats}
        return [*self.planned_order(), *sorted(added, key=added.__getitem__)]

    def planned_order(self) -> list[Pair]:
        """The pairs of the plan. Those that the run never reached stay where they were planned."""
        plan = self.manifest.plan
        if not self.count():
            self._planned = self._planned or list(plan.pairs())
            return list(self._planned)
        ran: list[Pair | None] = [None] * plan.size
        past_the_end: dict[int, Pair] = {}
        for arm in self.values():
            for pair, trial in arm.by_pair.items():
                position = trial.position
                if position is None or position < 0 or pair[1] > plan.repeats:
                    continue
                if position < plan.size:
                    ran[position] = pair
                else:
                    past_the_end[position] = pair
        placed = {*ran, *past_the_end.values()}
        unplaced = (pair for pair in plan.pairs() if pair not in placed)
        ran += map(past_the_end.get, range(plan.size, max(past_the_end, default=0) + 1))
        order = (pair or next(unplaced, None) for pair in ran)
        return [*filter(None, order), *unplaced]

    def check_inputs(self) -> Inputs:
        """What its Python graders and tools read while they ran."""
        return _merged(trial.details.check_inputs for arm in self.values() for trial in arm.every_trial())

    def trials(
        self, case: str | None = None, target: str | None = None, pairs: Collection[Pair] | None = None
    ) -> Iterator[Trial]:
        """The whole trials that count, in the order in which they ended, read as they are needed."""
        outdated = Counter(trial.id for arm in self.values() for trial in arm.replaced)
        for line in itertools.chain(self._stored_lines(target), self.unsaved):
            found = self.reader.summary(line)
            if found is None or found.target not in self._arms:
                continue
            if case not in (None, found.case) or target not in (None, found.target):
                continue
            if pairs is not None and found.pair not in pairs:
                continue
            if outdated[found.id]:
                outdated[found.id] -= 1
            else:
                yield self.reader.trial(line)

    def _stored_lines(self, target: str | None) -> Iterator[bytes]:
        """The lines on disk among which a target's are. With two targets, an index would save nothing."""
        if target is None or self.path is None or len(self) <= 2:
            return stored_lines(self.path)
        self._lines_by_target = self._lines_by_target or LinesByTarget(self.path, self.reader)
        return self._lines_by_target.of(target)

    def evidence(self, trial: Trial) -> Files:
        """A trial's files, by relative path. Links, and folders outside the run, are not read."""
        if self.path is None or trial.evidence is None:
            return {}
        root = self.path.resolve() / folders.EVIDENCE / Path(trial.evidence).name
        files = (path for path in root.rglob("*") if path.is_file() and path.resolve() == path)
        return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}

    @cached_property
    def texts(self) -> dict[str, Texts]:
        """By target, the files that it was given. Empty where the run kept none."""
        with suppress(OSError, ValueError):
            if self.path is not None:
                return msgspec.json.decode((self.path / folders.TEXTS).read_bytes(), type=dict[str, Texts])
        return {}

    def rows(self) -> dict[str, dict[str, Any]]:
        """The row of each case that came from a case file, by the case's id."""
        return dict(self.each_row())

    def each_row(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The items of `rows`, read as they are needed."""
        if self.path is None or not (self.path / folders.ROWS).exists():
            return
        with (self.path / folders.ROWS).open("rb") as file:
            for entry in map(msgspec.json.decode, file):
                yield entry["case"], entry["row"]


def _merged(parts: Iterable[Inputs | None]) -> Inputs:
    """Trials report what is new to the run, so a later word on an input replaces an earlier one."""
    inputs: Inputs = {}
    for part in filter(None, parts):
        inputs |= part
    return inputs
