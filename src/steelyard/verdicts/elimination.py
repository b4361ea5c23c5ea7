"""`--best`: drop each target once it is shown to be behind the leader, until one is left."""

from collections.abc import Generator

from steelyard.core.metrics import columns
from steelyard.core.trial import Pair, TrialId, TrialSummary
from steelyard.core.verdict import Alpha
from steelyard.runs.control import RunControl
from steelyard.runs.results import Results
from steelyard.stats import sequential
from steelyard.stats.paired import Sums, rate_interval
from steelyard.verdicts.pairing import paired
from steelyard.verdicts.ranking import behind_alpha


def eliminate(results: Results, left: list[str]) -> Generator[list[Pair], None, None]:
    """Yields the pairs that the targets in `left` must have ended for the next look, and takes out those behind."""
    order = results.planned_order()
    alpha = behind_alpha(len(results), len(order))
    taken = 0
    for look in sequential.looks(len(order)):
        yield order[taken:look]
        taken = look
        seen = order[:look]
        leader = max(left, key=lambda name: _passes(results, name, seen))
        left[:] = [name for name in left if name == leader or not _is_behind(results, name, leader, seen, alpha)]
        if len(left) == 1:
            return


def dropped(results: Results) -> list[str]:
    """The targets that were found behind, and lack trials for it. The looks are taken again on the stored trials."""
    left = list(results)
    for batch in eliminate(results, left):
        if not all(pair in results[name].by_pair for name in left for pair in batch):
            break
    planned = results.manifest.plan.size
    return [name for name, arm in results.items() if name not in left and len(arm.by_pair) < planned]


def _passes(results: Results, name: str, places: list[Pair]) -> int:
    trials = map(results[name].by_pair.get, places)
    return sum(trial is not None and trial.outcome == "pass" for trial in trials)


def _is_behind(results: Results, name: str, leader: str, places: list[Pair], alpha: float) -> bool:
    """A trial without a score counts in the favour of the target that is to be dropped."""
    ahead, behind = columns("pass_rate", paired(results[leader], results[name], places))
    sums = Sums.of([value or 0 for value in ahead], [1 if value is None else value for value in behind])
    interval = rate_interval(sums, Alpha(alpha, alpha))
    return interval is not None and interval[1] < 0


class Elimination:
    """An observer that drops targets, and ends the run when one is left. It acts only on a run of `--best`."""

    def run_started(self, results: Results, control: RunControl) -> None:
        self._results = results
        self._control = control
        self._left = list(results)
        self._looks = eliminate(results, self._left)
        self._errors = {trial.id for trial in results.summaries() if trial.error}
        """No look waits for these. Those of an earlier pass would hold up the looks that it took."""
        self._awaited: set[TrialId] = set()
        self._taken = 0
        if results.manifest.seeks_best:
            self._look()

    def trial_ended(self, trial: TrialSummary) -> None:
        if not self._results.manifest.seeks_best or trial.id in self._control.to_run_again:
            return
        if trial.error:
            self._errors.add(trial.id)
        self._awaited.discard(trial.id)
        self._look()

    def _look(self) -> None:
        schedule = self._control.schedule
        while not self._awaited:
            batch = next(self._looks, None)
            for name in self._results.keys() - self._left:
                schedule.drop(name)
            if batch is None:
                schedule.next_look = None
                if len(self._left) == 1:
                    self._control.stop("settled")
                return
            self._taken += len(batch)
            schedule.next_look = self._taken
            lacking = ((name, pair) for name in self._left for pair in batch if self._results[name].lacks(pair))
            self._awaited = {(case, name, repeat) for name, (case, repeat) in lacking} - self._errors
