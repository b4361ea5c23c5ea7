"""A ranking in words: its finding, its table, and each factor's effect. Every format shows these same words."""

from steelyard.core.errors import some
from steelyard.core.secrets import clip
from steelyard.reports.breakdown import between
from steelyard.reports.changes import points, signed
from steelyard.reports.report import Report
from steelyard.reports.text import Table, TitledTable, count, dollars, duration, percent, plural
from steelyard.verdicts.factors import Effect
from steelyard.verdicts.ranking import Ranked

_MOST_PLACES = 8
_MOST_CATEGORIES = 30
_NAME_WIDTH = 30
_MARKS = {"best": "best", "not shown to be behind": "could be best", "behind": "behind", "no score": "no score"}
_MOST_NAMES = 4
_MANY_ERRORS = 0.2
"""The share of a target's trials from which its errors are part of the finding."""


def sentences(report: Report) -> list[str]:
    """Who leads, how surely, and what the lead costs. The first can stand as a heading."""
    said = ["The run is unfinished, so this ranking may change."] if _is_unfinished(report) else []
    first, *others = report.ranking
    if not first.trials:
        return [*said, "No target has a score."]
    if not (first.pass_rate or first.mean_score):
        return [*said, "No target scores anything, so these cases cannot rank them."]
    close = [entry for entry in others if entry.standing == "not shown to be behind"]
    said += [*_lead(first, others), _about_rivals(close, others)]
    if report.lacks_trials:
        said += _about_errors([first, *close])
    if first.standing == "best" and not report.gate:  # a gate has its own say on each candidate
        said += _about_value(first, close)
    return said


def _is_unfinished(report: Report) -> bool:
    """A gate leaves trials out on purpose."""
    ending = report.results.ending
    if ending is None or ending.cut_off:
        return True
    left = [report.summaries[entry.target] for entry in report.ranking if not entry.dropped]
    return report.lacks_trials and not report.gate and any(totals.not_run for totals in left)


def _lead(first: Ranked, others: list[Ranked]) -> list[str]:
    if not first.pass_rate:
        return ["No target passes a case.", f"{first.target} has the highest mean score ({percent(first.mean_score)})."]
    rate = percent(first.pass_rate)
    if first.standing != "best":
        most = max(entry.trials for entry in others)
        trials = f"{plural(first.trials, 'scored trial')}, against {most:,}"
        return ["No best can be named.", f"{first.target} has the highest pass rate ({rate}), but on only {trials}."]
    highest_other = max(entry.pass_rate or 0 for entry in others)
    if highest_other > first.pass_rate:  # that of a dropped target, on the cases that it ran
        return [f"{first.target} leads ({rate})."]
    if highest_other == first.pass_rate:
        return [f"{first.target} shares the highest pass rate ({rate})."]
    return [f"{first.target} passes the most cases ({rate})."]


def _about_rivals(close: list[Ranked], others: list[Ranked]) -> str:
    if not close:
        return "Every other target with a score is shown to be behind it."
    if len(close) == 1:
        return f"{close[0].target} cannot be told from it."
    if len(close) == len(others):
        return "No other target is shown to be behind it."
    return f"These cannot be told from it: {some([entry.target for entry in close], _MOST_NAMES)}."


def _about_errors(entries: list[Ranked]) -> list[str]:
    affected = [entry for entry in entries if entry.errors >= _MANY_ERRORS * (entry.trials + entry.errors)]
    counts = [f"{entry.target} ({entry.errors:,} of {entry.trials + entry.errors:,} trials)" for entry in affected]
    return [f"Errors are left out, and could change the order: {some(counts, _MOST_NAMES)}."] if counts else []


def _about_value(best: Ranked, close: list[Ranked]) -> list[str]:
    """The first target that is better value and may be as good, with what it could lose."""
    cheaper = [entry for entry in close if entry.best_value and entry.delta_low is not None]
    if not cheaper or best.cost_usd is None:
        return []
    entry = cheaper[0]
    assert entry.delta_low is not None
    costs = f"{dollars(entry.cost_usd)} a trial against {dollars(best.cost_usd)}"
    risk = f"may be up to {-100 * entry.delta_low:.1f} points behind"
    return [f"{entry.target} ({percent(entry.pass_rate)}) costs {costs}, and {risk}."]


def remarks(report: Report) -> list[str]:
    """How much of the plan a ranking rests on, where that is not all of it."""
    ran = sum(arm.planned_trials() for arm in report.arms.values())
    planned = report.results.manifest.plan.size * len(report.arms)
    if not report.ranking or ran >= planned:
        return []
    trials = f"{ran:,} of {planned:,} trials"
    if dropped := sum(entry.dropped for entry in report.ranking):
        return [f"--best dropped {plural(dropped, 'target')} that fell behind, and ran {trials}."]
    return [f"The ranking rests on {trials}."]


def sections(report: Report) -> list[TitledTable]:
    """The ranked table, and for a matrix the effects."""
    if not report.ranking:
        return []
    found = [("Ranking; cost, tokens and time are for one trial", rows(report.ranking))]
    if report.effects:
        header = ["", "pass rate", "interval", "cost", "output tokens", "pairs"]
        title = "The effect of each factor (the intervals hold together at 95%)"
        found.append((title, [header, *map(_effect_row, report.effects)]))
    return found


def category_sections(report: Report) -> list[TitledTable]:
    """The first targets' pass rates in each category. Their places head the columns, which keeps those narrow."""
    first = [report.rates[entry.target].categories for entry in report.ranking[:_MOST_PLACES]]
    names = sorted({name for categories in first for name in categories})
    if len(names) < 2 or report.results.manifest.bench:
        return []
    header = ["", *(f"{place}." for place in range(1, len(first) + 1))]
    body = [
        [clip(name, _NAME_WIDTH), *(percent(each[name].pass_rate) if name in each else "" for each in first)]
        for name in names[:_MOST_CATEGORIES]
    ]
    title = "Pass rate by category and place"
    if len(names) > _MOST_CATEGORIES:
        title += f" ({_MOST_CATEGORIES} of {len(names):,} categories; --json has all)"
    return [(title, [header, *body])]


def rows(ranking: list[Ranked]) -> Table:
    """A header, then a row for each target. A column that would say nothing is left out."""
    columns = {
        "": [f"{place}. {entry.target}" for place, entry in enumerate(ranking, 1)],
        "pass rate": [percent(entry.pass_rate) for entry in ranking],
        "95% interval": [_interval(entry) for entry in ranking],
    }
    if any(entry.mean_score != entry.pass_rate for entry in ranking):
        columns["mean score"] = [percent(entry.mean_score) for entry in ranking]
    if len({entry.trials for entry in ranking}) > 1:
        columns["trials"] = [count(entry.trials) for entry in ranking]
    columns["cost"] = [dollars(entry.cost_usd) for entry in ranking]
    if any(entry.output_tokens is not None for entry in ranking):
        columns["output tokens"] = [count(entry.output_tokens) for entry in ranking]
    columns["time"] = [duration(entry.latency_ms) for entry in ranking]
    if ranking[0].pass_rate or ranking[0].mean_score:
        columns["standing"] = [_standing(entry) for entry in ranking]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _interval(entry: Ranked) -> str:
    return "" if entry.low is None or entry.high is None else between(entry.low, entry.high)


def _standing(entry: Ranked) -> str:
    mark = "dropped" if entry.dropped else _MARKS[entry.standing]
    return f"{mark}; best value" if entry.best_value else mark


def _effect_row(effect: Effect) -> list[str]:
    changes = ["unknown" if pct is None else f"{signed(pct)}%" for pct in (effect.cost_pct, effect.output_tokens_pct)]
    name = f"{effect.factor}: {effect.value} against {effect.against}"
    return [name, signed(100 * effect.delta), points(effect.low, effect.high), *changes, f"{effect.pairs:,}"]
