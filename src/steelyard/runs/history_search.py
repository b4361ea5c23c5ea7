"""Find a target's recent trials in the runs folder."""

import functools
import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.attempt import now
from steelyard.core.details import Inputs, Origin
from steelyard.core.errors import UsageError
from steelyard.core.identity import digest
from steelyard.core.manifest import Manifest, TargetManifest
from steelyard.core.trial import TrialSummary
from steelyard.core.version import VERSION
from steelyard.runs import folders
from steelyard.runs.drift import Levels, Observed
from steelyard.runs.executor import Executor
from steelyard.runs.loading import load_trials, read_manifest
from steelyard.runs.results import Arm, Results

_FORGOTTEN = ".history-cleared"
"""A file in the runs folder, with the time up to which history is forgotten."""
_MOST_RUNS = 100
_LEAST_TRIALS_READ = 5000
_PLENTY = 50_000
"""So many trials leave no room for luck, so older runs are not read once they also cover the plan."""
_CASES_COMPARED = 10_000
"""Of the cases that have all the trials they need, older runs are read for so many, to see whether the runs agree."""
_COMPARED = ("mean_score", "input_tokens", "output_tokens")
_CONTRADICTION = 2.7
"""The standard errors by which older trials must differ from newer ones, to be dropped."""


class Source(Struct, frozen=True, eq=False):
    """A target of an earlier run, with what its Python read. The run's summaries are not kept."""

    arm: Arm
    target_inputs: Inputs
    check_inputs: Inputs
    seed: int | None
    """That of its run's order, if the run had the present cases."""


class StoredTrial(Struct, frozen=True, gc=False):
    """A trial that could stand in for a new one."""

    source: Source
    trial: TrialSummary
    origin: Origin


def forget() -> None:
    """Make every trial so far unfit to be history. The runs stay as they are."""
    try:
        folders.write_private(folders.ready_runs_dir() / _FORGOTTEN, now().encode())
    except OSError as error:
        raise UsageError(f"cannot clear the history in {folders.runs_dir()}: {error.strerror}") from None


class HistorySearch:
    """For one target of a run that has no trials of its own yet."""

    def __init__(self, manifest: Manifest, executor: Executor, name: str) -> None:
        self._manifest = manifest
        self._executor = executor
        self._name = name
        self._trials_read = 0
        self._spare_cases: set[str] = set()
        """Those whose older trials are not wanted."""

    def find(self, days: float) -> list[StoredTrial]:
        """Those of the last so many days: newest first, each once, and none that newer ones contradict."""
        if self._manifest.unidentified or self._manifest.targets[self._name].unidentified:
            return []
        oldest = _oldest_allowed(days)
        size = self._manifest.plan.size
        found: dict[str, StoredTrial] = {}
        is_recent = functools.cache(lambda time: _is_between(time, oldest))
        for arms in itertools.islice(self._runs(oldest), _MOST_RUNS):
            for stored in itertools.chain.from_iterable(map(self._usable, arms)):
                if is_recent(stored.origin.recorded):
                    found.setdefault(stored.origin.trial, stored)
            _release(arms[0].results)
            if self._trials_read >= max(_LEAST_TRIALS_READ, 4 * size) or len(found) >= max(_PLENTY, size):
                break
            self._note_spare_cases(found.values())
        self._spare_cases = set()
        return _consistent(sorted(found.values(), key=attrgetter("origin.recorded"), reverse=True))

    def _note_spare_cases(self, found: Collection[StoredTrial]) -> None:
        if len(found) <= _CASES_COMPARED:
            return
        counts = Counter(stored.trial.case for stored in found)
        covered = [case for case, count in counts.items() if count >= self._manifest.plan.repeats]
        self._spare_cases = set(covered[_CASES_COMPARED:])

    def _runs(self, oldest: datetime) -> Iterator[list[Arm]]:
        """The target, as each recent run had it under any names."""
        target = self._manifest.targets[self._name]
        for folder in folders.changed_since(oldest):
            with suppress(UsageError, OSError):  # a run that is damaged, or being removed
                if target.keys_alone.target.encode() not in (folder / folders.MANIFEST).read_bytes():
                    continue
                namesakes = self._namesakes(folder)
                if arms := [arm for arm in namesakes if not self._executor.changed_inputs(self._name, arm.inputs())]:
                    yield arms

    def _namesakes(self, folder: Path) -> list[Arm]:
        """The target in a run whose trials can be trusted to be its own. It may be there with several prompts."""
        stored = read_manifest(folder)
        if (stored.id, stored.started) == (self._manifest.id, self._manifest.started):  # the run that is being resumed
            return []
        if stored.notes.ablation:  # each of its trials had other parts of a file, which no key shows
            return []
        wanted = self._manifest.targets[self._name]
        is_comparable = stored.versions.get("steelyard") == VERSION and not stored.unidentified
        is_first_hand = stored.is_original and not stored.notes.regraded_from and not stored.bench
        if not (is_comparable and is_first_hand) or self._executor.case_keys.keys().isdisjoint(stored.plan.cases):
            return []
        names = [name for name, target in stored.targets.items() if _is_the_same(target, wanted)]
        if not names:
            return []
        baseline = stored.plan.targets[0]

        def is_needed(trial: TrialSummary) -> bool:
            """Beside the target's own trials, those that name an input, or the origin of replies passed on."""
            self._trials_read += 1
            if trial.details.check_inputs is not None:
                return True
            if trial.case in self._spare_cases:
                return trial.target in names and trial.details.target_inputs is not None
            return trial.target in names or (trial.target == baseline and trial.details.reused)

        if stored.plan.cases == self._manifest.plan.cases:
            stored.plan = replace(stored.plan, cases=self._manifest.plan.cases)  # one copy of each id
        results = load_trials(folder, stored, is_needed)
        return [results[name] for name in names]

    def _usable(self, arm: Arm) -> Iterator[StoredTrial]:
        plan = arm.results.manifest.plan
        seed = plan.seed if plan.cases == self._manifest.plan.cases else None
        source = Source(arm, arm.inputs(), arm.results.check_inputs(), seed)
        python_is_unchanged = not self._executor.changed_inputs(None, source.check_inputs)
        for trial in arm.by_pair.values():
            if trial.error or trial.details.lost_evidence or trial.case in self._spare_cases:
                continue
            if not self._was_given_the_same(arm, trial):
                continue
            if (python_is_unchanged or not trial.hashes.python) and (origin := _origin(arm, trial)):
                yield StoredTrial(source, trial, origin)

    def _was_given_the_same(self, arm: Arm, trial: TrialSummary) -> bool:
        key = self._executor.case_keys.get(trial.case)
        if key is None:
            return False
        target = self._manifest.targets[self._name]
        stored_key = trial.hashes.case_key
        if target.own_keys is None and arm.manifest.own_keys is None:
            return stored_key == key
        return arm.manifest.keys_alone.of_case(trial.case, stored_key) == target.keys_alone.of_case(trial.case, key)


def _release(results: Results) -> None:
    """Free all that a searched run holds for each case. Its whole trials can still be read."""
    results.release()
    results.manifest.plan = replace(results.manifest.plan, cases=[])
    for target in results.manifest.targets.values():
        target.own_keys = None


def _is_the_same(stored: TargetManifest, wanted: TargetManifest) -> bool:
    if stored.unidentified or stored.facts.differences(wanted.facts):
        return False
    return stored.keys_alone.target == wanted.keys_alone.target


def _oldest_allowed(days: float) -> datetime:
    expiry = datetime.now(UTC) - timedelta(days=days)
    marker = folders.runs_dir() / _FORGOTTEN
    if not marker.exists():
        return expiry
    try:
        return max(expiry, datetime.fromisoformat(marker.read_text().strip()))
    except (OSError, ValueError, TypeError):
        return max(expiry, datetime.fromtimestamp(marker.stat().st_mtime, UTC))


def _is_between(time: str, oldest: datetime) -> bool:
    """Whether a stored time lies after `oldest`, and not in the future."""
    try:
        return oldest < datetime.fromisoformat(time) <= datetime.now(UTC)
    except (ValueError, TypeError):
        return False


def _origin(arm: Arm, trial: TrialSummary) -> Origin | None:
    """Replies are as old as their first recording, however often they were passed on. None if that is unknown."""
    manifest = arm.results.manifest
    shared = trial.details.shared
    source = trial
    if shared and shared.replayed:
        source = arm.results[manifest.plan.targets[0]].by_pair.get(trial.pair, trial)
    if source.details.reused:
        return source.details.history
    return Origin(digest([manifest.id, manifest.started, trial.pair]), manifest.started)


def _consistent(found: list[StoredTrial]) -> list[StoredTrial]:
    """The newest trials, back to where another model answered or the results were plainly different."""
    if not found or found[0].origin.recorded == found[-1].origin.recorded:
        return found
    kept: list[StoredTrial] = []
    models = Observed()
    newer = Levels(_COMPARED)
    comparable = _cases_of_several_times(found)
    for _, group in itertools.groupby(found, key=attrgetter("origin.recorded")):
        older = list(group)
        observed = Observed.of(stored.trial for stored in older)
        trials = [stored.trial for stored in older if stored.trial.case in comparable]
        levels = Levels(_COMPARED, trials)
        if models.change_to(observed) or any(abs(levels.z_from(newer, name)) > _CONTRADICTION for name in _COMPARED):
            break
        kept += older
        newer.add(trials)
        models = models.union(observed)
    return kept


def _cases_of_several_times(found: list[StoredTrial]) -> set[str]:
    one_time = {stored.trial.case: stored.origin.recorded for stored in found}
    return {stored.trial.case for stored in found if stored.origin.recorded != one_time[stored.trial.case]}
