"""A gate's verdict and its lines, in words."""

from collections.abc import Sequence
from typing import NamedTuple

from steelyard.core.errors import some
from steelyard.core.metrics import METRICS
from steelyard.core.verdict import Breakage, CaseResult, GateResult, HistoryUse, ThresholdResult, Verdict
from steelyard.reports.text import Table, plural
from steelyard.verdicts.by_case import CaseCount
from steelyard.verdicts.changes import Change
from steelyard.verdicts.comparison import Comparison

_OUTCOMES = {"pass": "passed", "fail": "failed", "inconclusive": "inconclusive", None: "not applied"}


def label(verdict: Verdict | None) -> str:
    """The verdict in two words."""
    return f"Gate {_OUTCOMES[verdict]}"


def sentence(verdict: Verdict | None, looked: int, planned: int, unit: str) -> str:
    """The verdict, and where the run stopped for it."""
    if looked < planned:
        return f"{label(verdict)}, stopping early after {looked:,} of {planned:,} {unit}."
    return f"{label(verdict)}."


def floor_sentence(floor: GateResult) -> str:
    """The verdict on a lone target's floors."""
    return sentence(floor.gate, floor.looked, floor.planned, "trials")


def requirement(line: ThresholdResult) -> str:
    """What a line of a gate asks for."""
    label = METRICS[line.metric].label
    verb, _, rest = _demand(line.threshold, line.limit).partition(" ")
    return f"{label} {verb.removesuffix('s') if label.endswith('s') else verb} {rest}"


def _demand(threshold: str, limit: float) -> str:
    match threshold:
        case "max_drop_points":
            return f"falls at most {limit:g} points"
        case "min_pct":
            return f"is at least {limit:g}%"
        case "max_rise_pct" if limit < 0:
            return f"falls at least {-limit:g}%"
        case "max_rise_pct":
            return f"rises at most {limit:g}%"
        case "max_drop_pct" if limit < 0:
            return f"rises at least {-limit:g}%"
        case _:
            return f"falls at most {limit:g}%"


class Line(NamedTuple):
    """One line of a gate, in words."""

    requirement: str
    outcome: str
    verdict: Verdict | None
    metric: str | None = None


def lines(results: list[ThresholdResult], changes: dict[str, Change] | None = None) -> list[Line]:
    """The words for some thresholds."""
    changes = changes or {}
    return [
        Line(requirement(line), _outcome(line, changes.get(line.metric)), line.verdict, line.metric) for line in results
    ]


def lines_of(comparison: Comparison) -> list[Line]:
    """The words for a comparison's thresholds, and for its test of single cases."""
    found = lines(comparison.lines, comparison.metrics)
    if breakage := comparison.breakage:
        found.append(Line("no case breaks", _breakage_outcome(breakage), breakage.verdict))
    return found


def rows(found: list[Line]) -> Table:
    """A row for each line of a gate."""
    return [[line.requirement, line.outcome] for line in found]


def _outcome(line: ThresholdResult, change: Change | None) -> str:
    """How a line stands, and what would settle it."""
    parts = [_unproved(line, change) if line.unproved and change else _OUTCOMES[line.verdict]]
    if line.note:
        parts.append(line.note)
    if line.more_pairs:
        parts.append(f"about {plural(line.more_pairs, 'more pair')} would settle it")
    return "; ".join(parts)


def _unproved(line: ThresholdResult, change: Change) -> str:
    """How much harm a pass without proof leaves room for."""
    said = "passed, not proved"
    if METRICS[line.metric].unit == "rate":
        return (
            said
            if change.low is None or change.low >= 0
            else f"{said}: it may fall up to {-100 * change.low:.1f} points"
        )
    if line.threshold == "max_rise_pct":
        return said if change.pct_high is None else f"{said}: it may rise up to {change.pct_high:.1f}%"
    return said if change.pct_low is None else f"{said}: it may fall up to {-change.pct_low:.1f}%"


def _breakage_outcome(breakage: Breakage) -> str:
    said = _OUTCOMES[breakage.verdict]
    if breakage.mended:
        lost = len(breakage.broke) + len(breakage.suspects)
        return f"{said} on balance: the model repeats itself; it lost {lost:,} and won {breakage.mended:,}"
    if breakage.broke:
        return f"{said}: {some([case.case for case in breakage.broke], 5)}"
    if breakage.suspects:
        return f"{said}; more repeats of {some([case.case for case in breakage.suspects], 3)} would settle it"
    if breakage.unscored:
        return f"{said}; no pair of {some(breakage.unscored, 3)} has a result"
    return said


def moved_cases(cases: Sequence[CaseCount | CaseResult]) -> str:
    """Some cases, with their passes on each side."""
    return some(list(map(_moved_case, cases)), 5)


def _moved_case(case: CaseCount | CaseResult) -> str:
    if isinstance(case, CaseResult) and case.scores:
        return f"{case.case} (score {case.scores[0]:.0%} to {case.scores[1]:.0%})"
    if case.pairs == 1:  # it can have moved in only one way
        return case.case
    return f"{case.case} ({case.baseline}/{case.pairs} to {case.candidate}/{case.pairs})"


def dates(history: HistoryUse) -> str:
    """When a baseline's history was recorded."""
    oldest = history.oldest[:10]
    newest = history.newest[:10]
    return f"on {oldest}" if oldest == newest else f"from {oldest} to {newest}"


def worst_first(comparisons: list[Comparison]) -> list[Comparison]:
    """Those that have a verdict: the failed, the inconclusive, and then the passed."""
    verdicts = ("fail", "inconclusive", "pass")
    return [compared for verdict in verdicts for compared in comparisons if compared.gate == verdict]
