"""A ranking in words: one sentence, its table, and each factor's effect. Every format shows these same words."""

from steelyard.core.errors import some
from steelyard.core.secrets import clip
from steelyard.reports.breakdown import between
from steelyard.reports.changes import points, signed
from steelyard.reports.report import Report
from steelyard.reports.text import Table, TitledTable, count, dollars, duration, percent
from steelyard.verdicts.factors import Effect
from steelyard.verdicts.ranking import Ranked

_MOST_PLACES = 8
_MOST_CATEGORIES = 30
_NAME_WIDTH = 30
_MARKS = {"best": "best", "not shown to be behind": "could be best", "behind": "", "no score": "no score"}


def sentence(ranking: list[Ranked]) -> str:
    """Who leads, how surely, and what the lead costs."""
    return " ".join(clauses(ranking))


def clauses(ranking: list[Ranked]) -> list[str]:
    """The parts of `sentence`. The first names the best target."""
    best, *others = ranking
    if best.standing == "no score":
        return ["No target has a score."]
    if best.standing != "best":
        return ["No target scores anything, so these cases cannot rank them."]
    close = [entry for entry in others if entry.standing == "not shown to be behind"]
    said = [f"{_lead(best, others)},"]
    if not close:
        said.append("and every other target with a score is shown to be behind it.")
    elif len(close) == len(others):
        said.append("but no other target is shown to be behind it.")
    else:
        said.append(f"but {some([entry.target for entry in close], 4)} cannot be told from it.")
    priced = [(entry.cost_usd, entry.target) for entry in close if entry.cost_usd is not None]
    if priced and best.cost_usd is not None and min(priced)[0] < best.cost_usd:
        cost, name = min(priced)
        said.append(f"Of those, {name} costs the least: {dollars(cost)} a trial, against {dollars(best.cost_usd)}.")
    return said


def _lead(best: Ranked, others: list[Ranked]) -> str:
    if not best.pass_rate:
        return f"No target passes a case. {best.target} has the highest mean score ({percent(best.mean_score)})"
    if any(entry.pass_rate == best.pass_rate for entry in others):
        return f"{best.target} shares the highest pass rate ({percent(best.pass_rate)})"
    return f"{best.target} passes the most cases ({percent(best.pass_rate)})"


def sections(report: Report) -> list[TitledTable]:
    """The ranked table, and for a matrix the effects."""
    if not report.ranking:
        return []
    found = [("Ranking; cost, tokens and time are for one trial", rows(report.ranking))]
    if report.effects:
        header = ["", "pass rate", "interval", "cost", "output tokens"]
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
    columns["standing"] = [_standing(entry) for entry in ranking]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _interval(entry: Ranked) -> str:
    return "" if entry.low is None or entry.high is None else between(entry.low, entry.high)


def _standing(entry: Ranked) -> str:
    marks = [_MARKS[entry.standing], "best value" if entry.best_value else ""]
    return ", ".join(filter(None, marks))


def _effect_row(effect: Effect) -> list[str]:
    changes = ["unknown" if pct is None else f"{signed(pct)}%" for pct in (effect.cost_pct, effect.output_tokens_pct)]
    name = f"{effect.factor}: {effect.value} against {effect.against}"
    return [name, signed(100 * effect.delta), points(effect.low, effect.high), *changes]
