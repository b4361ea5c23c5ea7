"""The table of each target's totals, and the remarks below it. Every format shows these same words."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from steelyard.core.errors import kind_of, some
from steelyard.core.manifest import Ending
from steelyard.core.secrets import clip
from steelyard.core.trial import TrialSummary
from steelyard.reports import bench, errors, ranking, triggers
from steelyard.reports.breakdown import between
from steelyard.reports.report import Report
from steelyard.reports.text import Show, Table, count, dollars, duration, percent, plural
from steelyard.runs.spending import Spent, spent
from steelyard.runs.totals import Totals
from steelyard.verdicts.differences import stand_ins


class _Figure(NamedTuple):
    """A row of the table."""

    label: str
    show: Show
    optional: bool = False
    """Whether it is left out where no target has a value."""


_FIGURES = {
    "requests": _Figure("requests", count),
    "retries": _Figure("retries", count),
    "tool_calls": _Figure("tool calls", count),
    "input_tokens": _Figure("input tokens", count),
    "cache_read_tokens": _Figure("of them cached", count, optional=True),
    "output_tokens": _Figure("output tokens", count),
    "reasoning_tokens": _Figure("of them reasoning", count, optional=True),
    "cost_usd": _Figure("cost", dollars),
    "judge_requests": _Figure("judge requests", count, optional=True),
    "judge_cost_usd": _Figure("judge cost", dollars, optional=True),
    "user_requests": _Figure("user's requests", count, optional=True),
    "user_cost_usd": _Figure("user's cost", dollars, optional=True),
    "torn_cost_usd": _Figure("cost of torn replies", dollars, optional=True),
    "output_tokens_per_second": _Figure("tokens/s", count),
    "ttft_median_ms": _Figure("first token, median", duration),
    "latency_ms": _Figure("latency, mean", duration),
    "latency_median_ms": _Figure("latency, median", duration),
    "latency_p95_ms": _Figure("latency, p95", duration),
}
_MOST_CAUSES = 5
_MAIN_FIGURES = ("input_tokens", "cost_usd", "output_tokens_per_second", "ttft_median_ms", "latency_median_ms")


def rows(report: Report) -> Table:
    """A header, then one row for each figure, with the targets side by side."""
    targets = list(report.summaries.values())
    return [
        ["", *report.summaries],
        *bench.rows(report),
        ["passed", *(f"{totals.passed:,}/{totals.passed + totals.failed:,}" for totals in targets)],
        ["pass rate", *(percent(totals.pass_rate) for totals in targets)],
        *([] if len(targets) > 1 or report.assessments else _lone_rows(report)),
        *_count_rows(targets),
        *_figure_rows(targets),
    ]


def _lone_rows(report: Report) -> Iterator[list[str]]:
    """A comparison has intervals of its own."""
    (rates,) = report.rates.values()
    if rates.overall:
        yield ["95% interval", between(rates.overall.low, rates.overall.high)]
    chosen = report.results.manifest.options.pass_at
    for at in [each for each in rates.pass_at_k if each.k == chosen] or rates.pass_at_k[-1:]:
        yield [f"pass@{at.k}", percent(at.any)]
        yield [f"pass^{at.k}", percent(at.all)]


def main_figures(totals: Totals) -> Table:
    """The few rows that sum up a lone target."""
    figures = [[_FIGURES[key].label, _FIGURES[key].show(totals.metrics.get(key))] for key in _MAIN_FIGURES]
    return [["pass rate", percent(totals.pass_rate)], *figures]


def _count_rows(targets: list[Totals]) -> Table:
    counts = {
        "errors": [totals.errors for totals in targets],
        "truncated": [totals.truncated for totals in targets],
        "hit a limit": [totals.limited for totals in targets],
        "refused": [totals.refused for totals in targets],
        "not run": [totals.not_run for totals in targets],
    }
    return [[label, *map(count, values)] for label, values in counts.items() if any(values)]


def _figure_rows(targets: list[Totals]) -> Iterator[list[str]]:
    has_judge = any("judge_requests" in totals.metrics for totals in targets)
    for key, figure in _FIGURES.items():
        values = [totals.metrics.get(key) for totals in targets]
        is_expected = not figure.optional or (key == "judge_cost_usd" and has_judge)
        if is_expected or any(values):
            yield [figure.label, *map(figure.show, values)]


def remarks(report: Report, brief: bool = False) -> list[str]:
    """What the reader must know beside the table, each with its remedy. `brief` leaves out errors and spending."""
    said = list(dict.fromkeys(remark for run in report.runs for remark in run.manifest.notes.remarks))
    for name, arm in report.arms.items():
        prefix = f"{name}: " if len(report.arms) > 1 else ""
        if not brief:
            said += [prefix + remark for remark in _about_errors(list(arm.by_pair.values()), report.results.ending)]
        said += [prefix + remark for remark in _about_target(report, name)]
    said += triggers.sentences(report)
    said += _about_models(report)
    said += ranking.remarks(report)
    if not report.across_runs:
        said += bench.remarks(report)
        if report.comparisons and report.results.manifest.is_original and not brief:
            said += about_spending(spent(report.results))
        said += _about_run(report)
    elif len({run.manifest.options.measured_by for run in report.runs}) > 1:
        said.append("Different tools graded and timed the two sides. Only their prompts are known to be the same.")
    return said


def resume_advice(report: Report) -> list[str]:
    """How to finish the run, if it can be. It holds a local path."""
    results = report.results
    notes = results.manifest.notes
    if report.across_runs or not results.path or notes.redacted:
        return []
    reason = results.ending and results.ending.reason
    if reason == "unchanged" or not report.lacks_trials:
        return []
    if reason == "settled":
        is_open = any(entry.standing == "not shown to be behind" for entry in report.ranking)
        return [f"To rank on all trials, add: --full --resume --out {results.path}"] if is_open else []
    how = "give steelyard run" if notes.regraded_from else "add"
    return [f"To run only what is missing or had an error, {how}: --resume --out {results.path}"]


def _about_models(report: Report) -> Iterator[str]:
    """A gate says this itself, of the baseline and one candidate."""
    if report.gate and not report.ranking:
        return
    if any(run.manifest.allow_model_change for run in report.runs):
        return
    for answering, asked in stand_ins(report.arms.values()).items():
        yield f"Warning: {answering} answered for each of {some(asked, 4)}. Check the names and addresses."


def _about_run(report: Report) -> Iterator[str]:
    if damaged := report.results.damaged:
        yield f"Left out as unreadable, in trials.jsonl: line {some([str(line) for line in damaged])}."
    ending = report.results.ending
    if ending is None:
        yield "The run has not ended: it is still going, or was killed."
    elif ending.reason == "interrupted":
        yield "The run was interrupted."
    elif ending.cut_off:
        yield f"The run stopped early. {ending.message}"


def totals_title(report: Report) -> str:
    """Totals count every trial, so they can differ from a comparison's table."""
    has_more = any(arm.planned_trials() < len(arm.by_pair) for arm in report.arms.values())
    return "Totals, with the trials that the gate added" if has_more else "Totals"


def about_spending(paid: Spent) -> Iterator[str]:
    """What really went to providers. Nothing is said of Python functions, whose requests are not seen."""
    requests = plural(paid["requests"], "request")
    if paid["cost_usd"] is not None:
        yield f"Really spent: {requests}, {dollars(paid['cost_usd'])}."
    elif paid["requests"]:
        yield f"Really spent: {requests}."


def _about_target(report: Report, name: str) -> Iterator[str]:
    trials = list(report.arms[name].by_pair.values())
    if truncated := report.summaries[name].truncated:
        yield f"{plural(truncated, 'trial')} failed at the token limit; --max-tokens raises it."
    failed = [trial for trial in trials if trial.outcome == "fail"]
    if failed and not report.comparisons:
        yield f"Failed: {_case_names(failed, 5)}."
    gave_up = [trial for trial in trials if trial.gave_up and trial.stop != "truncated"]
    reasons = Counter(score.reason for trial in gave_up for score in trial.scores)
    for reason, times in reasons.most_common(3):
        yield f"{plural(times, 'trial')} failed because {clip(reason, 200)}."
    if lost := [trial for trial in trials if trial.details.lost_evidence]:
        yield f"Evidence could not be written, and is lost, for {plural(len(lost), 'trial')}: {_case_names(lost, 3)}."
    warnings = Counter(warning for trial in trials for warning in trial.warnings)
    for warning, times in warnings.most_common(5):
        yield f"Warning, in {plural(times, 'trial')}: {warning}."


def _about_errors(trials: list[TrialSummary], ending: Ending | None) -> Iterator[str]:
    """A sentence for each cause, with its message unless the run's ending gives that."""
    causes = errors.by_cause(trials)
    for cause in causes[:_MOST_CAUSES]:
        message = cause.message.rstrip(".")
        line = f"{plural(len(cause.trials), 'trial')} had an error and no score ({_case_names(cause.trials, 3)})"
        if ending and message in ending.message:
            yield f"{line}."
        else:
            yield f"{line}: {message}. {kind_of(cause.kind).remedy}".strip()
    if others := [trial for cause in causes[_MOST_CAUSES:] for trial in cause.trials]:
        yield f"{plural(len(others), 'more trial')} had other errors ({_case_names(others, 3)})."


def _case_names(trials: list[TrialSummary], most: int) -> str:
    return some(list(dict.fromkeys(trial.case for trial in trials)), most)
