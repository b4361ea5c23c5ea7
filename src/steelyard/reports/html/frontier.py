"""The chart of a ranking: each target's pass rate against what a trial takes."""

from collections.abc import Callable
from typing import NamedTuple

from steelyard.reports.breakdown import between
from steelyard.reports.html.charts import Chart, LinearAxis, LogAxis, Point, Series
from steelyard.reports.html.ranking_tables import TONES
from steelyard.reports.text import Show, count, dollars, duration, percent
from steelyard.verdicts.ranking import Ranked

_LOG_FROM_RATIO = 8
"""From this ratio of the largest cost to the smallest, the cheap targets would pile up on a linear axis."""


class _Cost(NamedTuple):
    """One measure of what a trial takes."""

    label: str
    read: Callable[[Ranked], float | None]
    show: Show


_COSTS = [
    _Cost("cost", lambda entry: entry.cost_usd, dollars),
    _Cost("output tokens", lambda entry: entry.output_tokens, count),
    _Cost("time", lambda entry: entry.latency_ms, duration),
]
"""The first that is known for every target, and is not the same for all, is plotted."""


def of(ranking: list[Ranked]) -> Chart | None:
    """None for fewer than two targets with a score."""
    scored = [entry for entry in ranking if entry.pass_rate is not None]
    if len(scored) < 2:
        return None
    for cost in _COSTS:
        values = [value for entry in scored if (value := cost.read(entry)) is not None]
        if len(values) == len(scored) and len(set(values)) > 1:
            return _chart(scored, values, cost)
    return None


def _chart(ranking: list[Ranked], values: list[float], cost: _Cost) -> Chart:
    note = "Up and to the left is better. Lines are 95% intervals."
    x_axis: LinearAxis | LogAxis
    if max(values) >= _LOG_FROM_RATIO * min(filter(None, values)):
        x_axis = LogAxis(values, cost.show)
        note += f" The axis of {cost.label} is logarithmic."
    else:
        x_axis = LinearAxis(1.05 * max(values), cost.show)
    series: list[Series] = []
    for place, (entry, value) in enumerate(zip(ranking, values, strict=True), 1):
        point = _point(entry, x_axis.place(value), cost.show(value))
        series.append(Series(entry.target, TONES[entry.standing], [point], mark=str(place)))
    y_axis = LinearAxis(1, lambda rate: f"{rate:.0%}")
    return Chart(f"Pass rate against {cost.label} per trial", x_axis.ticks, y_axis.ticks, series, note)


def _point(entry: Ranked, x: float, cost: str) -> Point:
    assert entry.pass_rate is not None
    assert entry.low is not None
    assert entry.high is not None
    text = f"{percent(entry.pass_rate)} ({between(entry.low, entry.high)}), {cost}"
    return Point(x, _from_top(entry.pass_rate), text, span=(_from_top(entry.high), _from_top(entry.low)))


def _from_top(rate: float) -> float:
    return round(100 * (1 - rate), 2)
