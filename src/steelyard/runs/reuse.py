"""`--baseline RUN`: copy a stored baseline's trials into a new run, where their keys are the present ones."""

from collections.abc import Iterator

from msgspec.structs import replace

from steelyard.core.errors import UsageError, some
from steelyard.core.manifest import Manifest
from steelyard.core.trial import Pair, Trial
from steelyard.runs.copying import TrialCopier
from steelyard.runs.executor import Executor
from steelyard.runs.loading import open_arms
from steelyard.runs.results import Arm
from steelyard.runs.resume import is_asked_otherwise, target_changes, upgrade_note, version_advice, why_too_old
from steelyard.runs.store import Store


class StoredBaseline:
    """One target of an earlier run.

    With several targets, it stands in for the first, which still runs whatever the stored run lacks.
    With one, it is added in front, and must cover the whole plan.
    """

    def __init__(self, reference: str, manifest: Manifest, executor: Executor) -> None:
        """Find it, and note it in the new run's manifest."""
        self._reference = reference
        self._manifest = manifest
        self._executor = executor
        arms = open_arms(reference)
        source = self.source = arms[0].results
        if not source.manifest.is_original:
            raise UsageError(f"--baseline needs an original Steelyard run; use steelyard compare with {reference}")
        if reason := why_too_old(source.manifest):
            raise UsageError(f"--baseline cannot use {reference}: {reason}. Run the baseline again.")
        if unidentified := source.manifest.unidentified or manifest.unidentified:
            raise self._unseen("the graders", unidentified)
        self._check_inputs = source.check_inputs()
        self._python_is_unchanged = not executor.changed_inputs(None, self._check_inputs)
        if len(manifest.targets) > 1:
            self._arm = self._same_as_first_target(arms)
        else:
            self._arm = self._meant_by_only_target(arms)
            self._add_in_front()
        manifest.targets[manifest.plan.targets[0]].reused_from = source.manifest.id
        source.release(keep=self._arm)

    def _unseen(self, subject: str, reason: str) -> UsageError:
        return UsageError(
            f"--baseline: {subject} may have changed unseen: {reason}. "
            f"Run the baseline again.{version_advice(self._manifest)}"
        )

    def _same_as_first_target(self, arms: list[Arm]) -> Arm:
        name, target = next(iter(self._manifest.targets.items()))
        if target.unidentified:
            raise self._unseen(name, target.unidentified)
        changes = {arm.name: target_changes(arm, name, target, self._executor) for arm in arms}
        for arm in arms:
            if not changes[arm.name] and not arm.manifest.unidentified:
                return arm
        nearest = changes.get(name) or min(changes.values(), key=len)
        raise UsageError(
            f"--baseline: {self._reference} has no target with the settings of {name} "
            f"(they differ in {some(nearest) or 'code'}).{upgrade_note(self.source.manifest)} "
            "Drop --baseline to run it afresh."
        )

    def _meant_by_only_target(self, arms: list[Arm]) -> Arm:
        (name,) = self._manifest.targets
        if len(arms) == 1:
            return arms[0]
        for arm in arms:
            if arm.name == name:
                return arm
        raise UsageError(
            f"--baseline: {self._reference} has {len(arms)} targets, and none is named {name}. "
            f"Choose one, as in {self._reference}:{arms[0].name}"
        )

    def _add_in_front(self) -> None:
        manifest = self._manifest
        if lacking := [pair for pair in manifest.plan.pairs() if not self._matches(pair)]:
            case, repeat = lacking[0]
            raise UsageError(
                f"--baseline: {self._reference} has no trial with the same case, fixture and graders for "
                f"{len(lacking):,} of the {manifest.plan.size:,} planned, such as {case} "
                f"(repeat {repeat}).{upgrade_note(self.source.manifest)} Run the baseline again, with --full."
            )
        (candidate,) = manifest.targets.values()
        stored = self._arm.manifest
        key = candidate.key
        alike = replace(stored.key, settings=key.settings, variant=key.variant, requests=key.requests)
        if options := alike.differences(key):
            raise UsageError(
                f"--baseline: {self._reference} was run with another {options[0]}, so the change would not be the "
                "only difference. Use the same, or run the baseline again."
            )
        if is_asked_otherwise(self._arm, candidate):
            raise UsageError(
                f"--baseline: {self._reference} was run with another API or other request defaults, so the change "
                f"would not be the only difference.{upgrade_note(self.source.manifest)} Run the baseline again."
            )
        name = next(label for label in (self._arm.name, "baseline", "stored") if label not in manifest.targets)
        manifest.targets = {name: replace(stored)} | manifest.targets
        manifest.plan.targets.insert(0, name)

    def _matches(self, pair: Pair) -> bool:
        trial = self._arm.by_pair.get(pair)
        key = self._executor.case_keys.get(pair[0])
        if trial is None or key is None:
            return False
        if trial.hashes.case_key != key or self._has_reordered_tools(trial.case):
            return False
        return self._python_is_unchanged or not key.python

    def _has_reordered_tools(self, case: str) -> bool:
        """A stored target with its own version of the cases may differ from a lone candidate in any way."""
        targets = self._executor.resolved.targets
        first = next(iter(targets.values()))
        stored = self._arm.manifest
        if stored.key.variant and len(targets) == 1:
            return False
        return bool(first.own_keys and stored.keys_alone.has_other_tools(first.own_keys, case))

    def trials(self) -> Iterator[Trial]:
        """The stored trials whose cases are the present ones."""
        return (trial for trial in self.source.trials(target=self._arm.name) if self._matches(trial.pair))

    def changed_facts(self) -> list[str]:
        """What the first target's server now says otherwise than it did for the stored one that stands in for it."""
        first = self._manifest.targets[self._manifest.plan.targets[0]]
        return self._arm.manifest.facts.differences(first.facts)

    def count(self) -> int:
        """How many of the planned trials need not run."""
        plan = self._manifest.plan
        if plan.targets[0] not in self._executor.resolved.targets:
            return plan.size
        return sum(self._matches(pair) and not self._arm.lacks(pair) for pair in plan.pairs())

    def copy_into(self, store: Store) -> None:
        """Copy the matching trials that the new run does not have yet, with their evidence."""
        baseline = store.results[self._manifest.plan.targets[0]]
        copier = TrialCopier(self.source, store, self._arm.inputs(), self._check_inputs)
        positions = {pair: position for position, pair in enumerate(store.results.order())}
        for trial in self.trials():
            if trial.pair in positions and trial.pair not in baseline.by_pair:
                copier.copy(trial, trial.repeat, positions[trial.pair])
