"""What a gate makes of the trials that its baseline was given from history."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from steelyard.core.metrics import METRICS, Pairs
from steelyard.core.trial import Pair, TrialSummary
from steelyard.core.verdict import GateResult, HistoryUse, ThresholdResult
from steelyard.runs.drift import Levels, Observed, ask_the_same_model
from steelyard.runs.pass_counts import passes_by_case
from steelyard.runs.results import Arm

_DRIFT = 1.65
"""The standard errors by which fresh trials of the baseline must be worse than its history, to explain a doubt."""


class UsedHistory:
    """Follows whether a run's fresh trials bear its history out."""

    def __init__(self, baseline: Arm, candidate: Arm) -> None:
        self._baseline = baseline
        self.trials = [trial for trial in baseline.by_pair.values() if trial.details.history]
        self.rates = passes_by_case(self.trials)
        self._models = Observed.of(self.trials)
        self._asks_same_model = ask_the_same_model(baseline.manifest.settings, candidate.manifest.settings)
        self._fresh: list[TrialSummary] = []
        self.other_model: tuple[str, str] | None = None
        """A model of history's, and another that now answers to its name."""
        self.drifted: set[str] = set()
        """The metrics in which the baseline itself does worse now."""

    def check_models(self, pairs: Pairs) -> bool:
        """Take note of the models and judges that answered in these pairs. True once one is not history's."""
        observed = Observed.of(baseline for baseline, _ in pairs if baseline)
        of_candidate = Observed.of(candidate for _, candidate in pairs if candidate)
        if not self._asks_same_model:
            of_candidate = Observed(judges=of_candidate.judges)
        self.other_model = self.other_model or self._models.change_to(observed.union(of_candidate))
        return self.other_model is not None

    def check_drift(self, pairs: Pairs, metrics: Collection[str]) -> None:
        """Take note of these fresh pairs."""
        self._fresh += [baseline for baseline, _ in pairs if baseline]
        cases = {trial.case for trial in self._fresh}
        earlier = [trial for trial in self.trials if trial.case in cases]
        rises = {name: Levels([name], self._fresh).z_from(Levels([name], earlier), name) for name in metrics}
        self.drifted = {name for name, z in rises.items() if (-z if METRICS[name].unit == "rate" else z) > _DRIFT}

    def trials_run(self, places: Iterable[Pair]) -> int:
        """How many trials had to run at these places."""
        trials = (self._baseline.by_pair.get(pair) for pair in places)
        return sum(1 if trial and trial.details.history else 2 for trial in trials)

    @property
    def fault(self) -> str:
        """Why it is not enough."""
        if self.other_model:
            return "it was recorded on {}, and {} answers now".format(*self.other_model)
        if self.drifted:
            return "the baseline itself does worse now"
        return "the candidate looked worse beside it"

    def use(self, set_aside: bool = False) -> HistoryUse:
        """What the verdict says of it."""
        dates = [trial.details.history.recorded for trial in self.trials if trial.details.history]
        return HistoryUse(len(dates), min(dates), max(dates), self.fault if set_aside else None)


def unfailed(result: GateResult, standing: Collection[ThresholdResult] = ()) -> GateResult:
    """A result on history, which cannot fail a candidate. The lines in `standing` rest on fresh trials."""
    note = "only fresh pairs can fail it"
    kept = {(line.metric, line.threshold) for line in standing}
    lines = [
        replace(line, verdict="inconclusive", note=note, in_doubt=True)
        if line.verdict == "fail" and (line.metric, line.threshold) not in kept
        else line
        for line in result.lines
    ]
    return replace(result, gate="fail" if standing else "inconclusive", lines=lines)
