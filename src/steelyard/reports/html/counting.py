"""Why the counts of the grid and the totals can differ from the pass rates of a comparison."""

from collections.abc import Iterator, Mapping

from steelyard.reports.report import Report
from steelyard.reports.text import percent, plural
from steelyard.runs.results import Arm
from steelyard.runs.totals import add_up
from steelyard.verdicts.breakdown import Part
from steelyard.verdicts.changes import Change
from steelyard.verdicts.comparison import Comparison


def remark(report: Report) -> str | None:
    """None where they agree."""
    of_trials = {name: totals.pass_rate for name, totals in report.summaries.items()}
    differing = [
        (compared, compared.pairs)
        for compared in report.comparisons
        if _differs(compared, compared.metrics["pass_rate"], of_trials)
    ]
    return _sentence(report, differing)


def remark_on_category(report: Report, category: str, arms: Mapping[str, Arm]) -> str | None:
    """The same for a category. `arms` hold only the trials of that."""
    of_trials = {name: add_up(arm.by_pair.values(), planned=0).pass_rate for name, arm in arms.items()}
    differing = [
        (compared, part.pairs)
        for compared in report.comparisons
        if (part := compared.categories.get(category)) and _differs(compared, part, of_trials)
    ]
    return _sentence(report, differing)


def _sentence(report: Report, differing: list[tuple[Comparison, int]]) -> str | None:
    """Each comparison comes with the number of pairs that its pass rates rest on."""
    if report.ranking and not report.gate:  # the ranking counts as the grid does
        return None
    if not differing:
        return None
    reasons = dict.fromkeys(reason for compared, _ in differing for reason in _reasons(report, compared))
    _, pairs = differing[0]
    basis = plural(pairs, "pair") if len(report.comparisons) == 1 else "pairs"
    said = f"Every trial is counted here, while the pass rates of the comparison rest on {basis}"
    return f"{said}: {'; '.join(reasons)}." if reasons else f"{said}."


def about_unknown_categories(report: Report) -> str | None:
    """An older run records a case's category only with its trials."""
    if any(run.manifest.categories for run in report.runs):
        return None
    planned = {case for run in report.runs for case in run.manifest.plan.cases}
    unrun = planned - {case for arm in report.arms.values() for case, _ in arm.by_pair}
    if not unrun:
        return None
    return f"Not counted here: {plural(len(unrun), 'case')} that never ran, whose category this run did not record."


def _differs(compared: Comparison, of_pairs: Change | Part, of_trials: dict[str, float | None]) -> bool:
    sides = {compared.baseline: of_pairs.baseline, compared.candidate: of_pairs.candidate}
    return any(percent(rate) != percent(of_trials[name]) for name, rate in sides.items())


def _reasons(report: Report, compared: Comparison) -> Iterator[str]:
    arms = report.arms[compared.baseline], report.arms[compared.candidate]
    if compared.stopped_early:
        yield "more trials had been started when the gate stopped early"
    if any(arm.planned_trials() < len(arm.by_pair) for arm in arms):
        yield "the gate added trials where it was in doubt"
    if compared.pairs < compared.looked:
        yield "a pair counts only if both sides have a score"
    if compared.history and compared.history.set_aside:
        yield "the baseline's history was set aside"
    elif compared.history:
        yield "each case of the baseline counts with its rate over all of its history"
    if compared.left_out:
        yield "the cases that differ between the runs are left out"
