"""What errors mean for a run: which trials get a second go, and when going on would only waste requests."""

from collections import Counter

from steelyard.core.errors import kind_of
from steelyard.core.trial import Failure, TrialId, TrialSummary
from steelyard.runs.results import Results
from steelyard.runs.resume import can_lose_a_target


class Outages:
    """Counts each target's errors in a row."""

    def __init__(self, results: Results, retries: int) -> None:
        self._retries = retries
        self._can_lose_a_target = can_lose_a_target(results.manifest)
        self._in_a_row: Counter[str] = Counter()
        self._has_worked = {trial.target for trial in results.summaries() if trial.error is None}
        self._has_answered: set[tuple[str, str | None]] = set()
        """The targets that have answered since the run began or resumed, each with the node that reached it."""
        self.earlier = {trial.id: trial.error.kind for trial in results.summaries() if trial.error}
        """The errors that the run had when it was resumed."""
        self._had_second_go: set[TrialId] = set()

    @property
    def is_ongoing(self) -> bool:
        """Whether any target's last trial met an outage."""
        return any(self._in_a_row.values())

    def grants_second_go(self, trial: TrialSummary) -> bool:
        """Whether a trial is to be run again. Each is at most once, so that a lasting fault has a bounded cost."""
        if not (trial.error and self._retries and kind_of(trial.error.kind).passing):
            return False
        is_first = trial.id not in self._had_second_go
        self._had_second_go.add(trial.id)
        return is_first

    def check(self, trial: TrialSummary, jobs: int) -> str | None:
        """Why the trial's target should not go on, if it should not. `jobs` is how many rounds may run at once."""
        fault = self._fault(trial, jobs)
        if fault and self._can_lose_a_target:
            return f"{fault} To rank the others, take {trial.target} out of the suite or the -m flags, and resume."
        return fault

    def _fault(self, trial: TrialSummary, jobs: int) -> str | None:
        target = trial.target
        error = trial.error
        if error is None or not kind_of(error.kind).outage:
            self._in_a_row[target] = 0
            self._has_worked.add(target)
            self._has_answered.add((target, trial.details.node))
            return None
        kind = kind_of(error.kind)
        cause = f"{error.message.rstrip('.')}. {kind.remedy}".strip()
        may_come_back = kind.passing and (target, trial.details.node) in self._has_answered
        if kind.fatal and not may_come_back:
            return f"{target}: {cause}"
        is_cases_own = not kind.passing and target in self._has_worked and self.earlier.get(trial.id) == error.kind
        if is_cases_own:
            return None
        self._in_a_row[target] += 1
        if self._in_a_row[target] >= self._allowed(target, error, jobs):
            return f"{target}: {self._in_a_row[target]} errors in a row, the last: {cause}"
        return None

    def _allowed(self, target: str, error: Failure, jobs: int) -> int:
        """Trials that retry end last, so as many errors as there are jobs can come in a row from a few bad cases."""
        if kind_of(error.kind).fatal:  # a server that has gone: long enough for it to restart
            return 3 * jobs
        if target in self._has_worked:
            return 20 + 3 * jobs
        if error.kind == "forbidden":  # more likely the key than the prompts
            return 2 + jobs
        return 5 + jobs
