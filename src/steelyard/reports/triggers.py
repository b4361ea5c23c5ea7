"""Recall, false fires and the skills that fired instead, as tables, sentences and JSON fields."""

from typing import Any

from steelyard.reports.changes import points, signed
from steelyard.reports.report import Report
from steelyard.reports.text import UNKNOWN, Table, TitledTable, percent, plural
from steelyard.verdicts import triggers
from steelyard.verdicts.comparison import Comparison
from steelyard.verdicts.triggers import FireRate, Misfire, RateChange, TriggerChange, TriggerSummary

_MOST_MISFIRES = 20


def sections(report: Report) -> list[TitledTable]:
    """Each table with its title. There are none for a run without trigger cases."""
    summaries = _summaries(report)
    if not summaries:
        return []
    tables = [("Triggers", _rate_rows(summaries))]
    for compared in report.comparisons:
        if change := _change(report, compared):
            tables.append(
                (f"Triggers: {compared.candidate} against {compared.baseline}", _change_rows(compared, change))
            )
    for name, summary in summaries.items():
        suffix = f": {name}" if len(summaries) > 1 else ""
        if len(summary.by_skill) > 1:
            tables.append((f"Triggers by skill{suffix}", _skill_rows(summary)))
        if summary.misfires:
            tables.append((f"Queries that went wrong{suffix}", _misfire_rows(summary.misfires)))
    return tables


def sentences(report: Report) -> list[str]:
    """What the tables come to, and what they leave out."""
    summaries = _summaries(report)
    if not summaries:
        return []
    said = _findings(report)
    for name, summary in summaries.items():
        subject = f"{name}: " if len(summaries) > 1 else ""
        said += [subject + caveat for caveat in _caveats(summary)]
    return said


def headline(report: Report) -> list[str]:
    """What a run comes to whose cases are all about triggers. Nothing for any other run."""
    trials = (trial for arm in report.arms.values() for trial in arm.by_pair.values())
    if not all(trial.details.trigger or trial.error or trial.gave_up for trial in trials):
        return []
    if report.comparisons:
        return _findings(report)
    return [_rates_sentence(name, summary) for name, summary in _summaries(report).items()]


def _findings(report: Report) -> list[str]:
    return [_finding(compared, change) for compared in report.comparisons if (change := _change(report, compared))]


def _rates_sentence(name: str, summary: TriggerSummary) -> str:
    rates = {"a recall": summary.recall.rate, "a false-fire rate": summary.false_fires.rate}
    figures = [f"{label} of {percent(rate)}" for label, rate in rates.items() if rate is not None]
    return f"{name} has {' and '.join(figures)}."


def json_fields(report: Report, target: str) -> dict[str, Any]:
    """What a target's object gains."""
    summary = triggers.summarize(report.arms[target])
    return {"triggers": summary} if summary else {}


def comparison_fields(report: Report, compared: Comparison) -> dict[str, Any]:
    """What a comparison's object gains."""
    change = _change(report, compared)
    return {"triggers": change} if change else {}


def _summaries(report: Report) -> dict[str, TriggerSummary]:
    return {name: summary for name, arm in report.arms.items() if (summary := triggers.summarize(arm))}


def _change(report: Report, compared: Comparison) -> TriggerChange | None:
    left_out = [entry.case for entry in compared.left_out]
    return triggers.compare(report.arms[compared.baseline], report.arms[compared.candidate], left_out)


def _rate_rows(summaries: dict[str, TriggerSummary]) -> Table:
    own = list(summaries.values())
    rows = [
        ["", *summaries],
        ["recall", *(_rate(summary.recall) for summary in own)],
        ["- fired when it should", *(_counts(summary.recall) for summary in own)],
        ["false fires", *(_rate(summary.false_fires) for summary in own)],
        ["- fired when it should not", *(_counts(summary.false_fires) for summary in own)],
    ]
    if any(summary.instead for summary in own):
        rows.append(["fired instead", *(_skills(summary.instead) or "none" for summary in own)])
    return rows


def _rate(rate: FireRate) -> str:
    if rate.rate is None:
        return UNKNOWN
    return f"{percent(rate.rate)} ({percent(rate.low)} to {percent(rate.high)})"


def _counts(rate: FireRate) -> str:
    queries = "1 query" if rate.queries == 1 else f"{rate.queries:,} queries"
    return f"{rate.fired:,} of {plural(rate.trials, 'trial')}, {queries}" if rate.queries else "no such query"


def _skills(trials: dict[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in trials.items())


def _named(rates: TriggerChange) -> list[tuple[str, RateChange]]:
    both = {"recall": rates.recall, "false fires": rates.false_fires}
    return [(name, change) for name, change in both.items() if change]


def _change_rows(compared: Comparison, changes: TriggerChange) -> Table:
    rows = [["", compared.baseline, compared.candidate, "change", "95% interval"]]
    for name, change in _named(changes):
        rates = [percent(change.baseline), percent(change.candidate)]
        rows.append([name, *rates, signed(100 * change.delta), points(change.low, change.high)])
    return rows


def _skill_rows(summary: TriggerSummary) -> Table:
    rows = [[skill, _rate(rates.recall), _rate(rates.false_fires)] for skill, rates in summary.by_skill.items()]
    return [["skill", "recall", "false fires"], *rows]


def _misfire_rows(misfires: list[Misfire]) -> Table:
    rows = [["case", "expected", "fired", "others that fired"]]
    for misfire in misfires[:_MOST_MISFIRES]:
        rows.append([misfire.case, _expected(misfire), f"{misfire.fired} of {misfire.trials}", _skills(misfire.others)])
    if left_out := len(misfires[_MOST_MISFIRES:]):
        rows.append([f"and {left_out:,} more; see --json", "", "", ""])
    return rows


def _expected(misfire: Misfire) -> str:
    if misfire.should_fire:
        return misfire.skill or "any skill"
    return f"not {misfire.skill}" if misfire.skill else "no skill"


def _finding(compared: Comparison, changes: TriggerChange) -> str:
    clauses = []
    for name, change in _named(changes):
        figures = f"from {percent(change.baseline)} to {percent(change.candidate)}"
        if change.low > 0:
            clauses.append(f"{name} rose {figures}")
        elif change.high < 0:
            clauses.append(f"{name} fell {figures}")
        else:
            clauses.append(f"no change in {name} is shown")
    return f"With {compared.candidate}, {', and '.join(clauses)}."


def _caveats(summary: TriggerSummary) -> list[str]:
    caveats = []
    if summary.cut_short:
        caveats.append(
            f"In {plural(summary.cut_short, 'trial')} the agent was still at work, with no skill, when its turns ran "
            "out. That counts as not firing; to wait longer, raise turns."
        )
    if summary.undecided:
        caveats.append(f"Recall and false fires leave out {plural(summary.undecided, 'trial')} that did not finish.")
    return caveats
