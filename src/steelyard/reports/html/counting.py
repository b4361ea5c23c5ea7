"""Why the counts of the grid and the totals can differ from the pass rates of a comparison."""

from collections.abc import Iterator

from steelyard.reports.report import Report
from steelyard.reports.text import percent, plural
from steelyard.verdicts.comparison import Comparison


def remark(report: Report) -> str | None:
    """None where they agree."""
    if report.ranking and not report.gate:  # the ranking counts as the grid does
        return None
    differing = [compared for compared in report.comparisons if _differs(report, compared)]
    if not differing:
        return None
    reasons = dict.fromkeys(reason for compared in differing for reason in _reasons(report, compared))
    basis = plural(differing[0].pairs, "pair") if len(report.comparisons) == 1 else "pairs"
    said = f"Every trial is counted here, while the pass rates of the comparison rest on {basis}"
    return f"{said}: {'; '.join(reasons)}." if reasons else f"{said}."


def _differs(report: Report, compared: Comparison) -> bool:
    rate = compared.metrics["pass_rate"]
    of_pairs = [rate.baseline, rate.candidate]
    of_trials = [report.summaries[name].pass_rate for name in (compared.baseline, compared.candidate)]
    return list(map(percent, of_pairs)) != list(map(percent, of_trials))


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
