"""Copy stored trials into a new run, as its baseline's."""

from msgspec.structs import replace

from steelyard.core.details import Details, Inputs
from steelyard.core.trial import Trial
from steelyard.runs.recordings import read_recording
from steelyard.runs.results import Results
from steelyard.runs.store import Store


class TrialCopier:
    """Copies trials of one stored target, with their evidence and their recordings."""

    def __init__(self, source: Results, store: Store, target_inputs: Inputs, check_inputs: Inputs) -> None:
        """The inputs are all that the stored target's Python, and its run's graders and tools, have read."""
        self._source = source
        self._store = store
        self._baseline = store.results.manifest.plan.targets[0]
        self._inputs: Details | None = Details(target_inputs=target_inputs or None, check_inputs=check_inputs or None)
        """The first copy names them all. The stored trial that named an input may not be among those copied."""

    def copy(self, trial: Trial, repeat: int, position: int) -> None:
        """Copy a trial to a place in the new run."""
        details = replace(trial.details, reused=True, shared=None, target_inputs=None, check_inputs=None)
        if self._inputs is not None:
            details = details.merged(self._inputs)
            self._inputs = None
        copy = replace(trial, target=self._baseline, repeat=repeat, position=position, evidence=None, details=details)
        self._store.add(copy, self._source.evidence(trial), read_recording(self._source.path, trial))
