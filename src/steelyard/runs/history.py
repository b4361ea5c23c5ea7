"""A baseline's history: its earlier trials, which a gated comparison finds in the runs folder by itself."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.details import Origin
from steelyard.core.errors import UsageError
from steelyard.core.gate import floors
from steelyard.core.identity import Hashes
from steelyard.core.manifest import Manifest
from steelyard.core.options import Options
from steelyard.core.provenance import TargetFacts
from steelyard.core.trial import Pair, Trial
from steelyard.runs.copying import TrialCopier
from steelyard.runs.drift import ask_the_same_model
from steelyard.runs.executor import Executor
from steelyard.runs.history_search import HistorySearch, Source, StoredTrial
from steelyard.runs.results import Arm
from steelyard.runs.store import Store

_TIMED = ("latency_ms", "ttft_ms", "first_answer_ms", "retries")
_FIRST_PAIRS = 80
"""History is used if it has half of a plan's first so many pairs. A gate that passes early stops about there."""


class _Place(Struct, frozen=True, gc=False):
    """Where a stored trial goes in the new run."""

    repeat: int
    position: int
    origin: Origin


class History:
    """The stored trials that take the baseline's places in a new run."""

    def __init__(self, manifest: Manifest, executor: Executor, options: Options) -> None:
        """Find them. Where there are too few for the whole plan, the run gets the order that they were run in."""
        self._manifest = manifest
        self._case_keys = executor.case_keys
        self._baseline = manifest.plan.targets[0]
        self._places: dict[Pair, StoredTrial] = {}
        if not _may_use_history(manifest, options):
            return
        found = HistorySearch(manifest, executor, self._baseline).find(options.history_days)
        if not found:
            return
        plan = manifest.plan
        places = self._place(found)
        earlier_seed = found[0].source.seed
        if len(places) < plan.size and options.seed is None and earlier_seed is not None:
            plan = replace(plan, seed=earlier_seed)
        first_pairs = list(itertools.islice(plan.pairs(), _FIRST_PAIRS))
        if self._needs_a_look_at_the_model(found):
            places.pop(first_pairs[0], None)
        if 2 * sum(pair in places for pair in first_pairs) >= len(first_pairs):
            manifest.plan = plan
            self._places = places

    def count(self) -> int:
        """How many of the planned trials need not run."""
        return len(self._places)

    def facts(self) -> TargetFacts | None:
        """What was found out about the baseline when they ran. None if there are none."""
        return next((stored.source.arm.manifest.facts for stored in self._places.values()), None)

    def _place(self, found: list[StoredTrial]) -> dict[Pair, StoredTrial]:
        """A random choice of each case's trials. Preferring any, such as the newest, would favour lucky ones."""
        plan = self._manifest.plan
        case_of = attrgetter("trial.case")
        rng = random.Random(plan.seed)
        places: dict[Pair, StoredTrial] = {}
        for case, group in itertools.groupby(sorted(found, key=case_of), key=case_of):
            choices = list(group)
            if len(choices) > plan.repeats:
                choices = rng.sample(choices, plan.repeats)
            places |= {(case, repeat): stored for repeat, stored in enumerate(choices, 1)}
        return places

    def _needs_a_look_at_the_model(self, found: list[StoredTrial]) -> bool:
        """Whether only a trial of the baseline's own could show that another model now answers to its name."""
        baseline, *candidates = (target.settings for target in self._manifest.targets.values())
        would_show_it = all(ask_the_same_model(baseline, candidate) for candidate in candidates)
        return any(stored.trial.model for stored in found) and not would_show_it

    def copy_into(self, store: Store) -> None:
        """Copy the trials into the new run, so that it holds all that its verdict rests on."""
        if not self._places:
            return
        self._leave_out_copied(store.results[self._baseline])
        target_hash = self._manifest.targets[self._baseline].hash
        for source, places in self._take_places().items():
            copier = TrialCopier(source.arm.results, store, source.target_inputs, source.check_inputs)
            for trial in _readable_trials(source.arm):
                if place := places.pop(trial.pair, None):
                    trial.details = replace(trial.details, history=place.origin)
                    trial.hashes = Hashes.of(self._case_keys[trial.case], target_hash)
                    copier.copy(trial, place.repeat, place.position)

    def _leave_out_copied(self, baseline: Arm) -> None:
        """A run that was killed while it copied has some already. No place is filled twice, and no trial used twice."""
        if not baseline.by_pair:
            return
        copied = {origin.trial for trial in baseline.by_pair.values() if (origin := trial.details.history)}
        self._places = {
            pair: stored
            for pair, stored in self._places.items()
            if pair not in baseline.by_pair and stored.origin.trial not in copied
        }

    def _take_places(self) -> dict[Source, dict[Pair, _Place]]:
        """Where each trial goes, by its run and its pair there. The stored summaries make room for the new ones."""
        by_source: dict[Source, dict[Pair, _Place]] = defaultdict(dict)
        for position, (case, repeat) in enumerate(self._manifest.plan.pairs()):
            if stored := self._places.pop((case, repeat), None):
                by_source[stored.source][stored.trial.pair] = _Place(repeat, position, stored.origin)
        self._places.clear()
        return by_source


def _readable_trials(arm: Arm) -> Iterator[Trial]:
    """Whatever cannot be read now is run afresh."""
    with suppress(OSError, ValueError, UsageError):
        yield from arm.results.trials(target=arm.name)


def _may_use_history(manifest: Manifest, options: Options) -> bool:
    if options.fresh or options.clear_cache or options.baseline or options.one_at_a_time:
        return False
    if not manifest.gate or len(manifest.targets) < 2 or manifest.bench or manifest.notes.regraded_from:
        return False
    if floors(manifest.gate) == manifest.gate:  # it compares nothing, and is about the candidate as it is now
        return False
    return not any(metric.rpartition(".")[2] in _TIMED for metric in manifest.gate)
