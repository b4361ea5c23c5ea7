"""The chart of a ranking: each target's pass rate against what a trial takes."""

from collections.abc import Callable
from typing import NamedTuple

from steelyard.core.errors import some
from steelyard.reports.breakdown import between
from steelyard.reports.html.charts import Chart, LinearAxis, LogAxis, Point, Series
from steelyard.reports.html.ranking_tables import TONES
from steelyard.reports.text import Show, count, dollars, duration, percent
from steelyard.verdicts.ranking import Ranked

_LOG_FROM_RATIO = 8
"""From this ratio of the largest cost to the smallest, the cheap targets would pile up on a linear axis."""
_ROOM = 0.05
"""Beyond the outermost points, as a share of the cost, or of the whole range of rates."""


class _Cost(NamedTuple):
    """One measure of what a trial takes."""

    label: str
    read: Callable[[Ranked], float | None]
    show: Show


class _Height(NamedTuple):
    """How well a target did: its pass rate, or its mean score where no target passes a case."""

    rate: float
    text: str
    interval: tuple[float, float] | None = None


_COSTS = [
    _Cost("cost", lambda entry: entry.cost_usd, dollars),
    _Cost("output tokens", lambda entry: entry.output_tokens, count),
    _Cost("time", lambda entry: entry.latency_ms, duration),
]
"""The first that is known for every target, and is not the same for all, is plotted."""


def of(ranking: list[Ranked]) -> Chart | None:
    """None for fewer than two targets with a score, and where none scores anything."""
    scored = [entry for entry in ranking if entry.pass_rate is not None]
    if len(scored) < 2 or not any(entry.mean_score for entry in scored):
        return None
    obstacles: list[str] = []
    for cost in _COSTS:
        values = [value for entry in scored if (value := cost.read(entry)) is not None]
        if len(values) < len(scored):
            unknown = [entry.target for entry in scored if cost.read(entry) is None]
            whose = f" for {some(unknown, 3)}" if values else ""
            obstacles.append(f"{cost.label} (unknown{whose})")
        elif len(set(values)) == 1:
            obstacles.append(f"{cost.label} (the same for all)")
        else:
            return _chart(scored, values, cost, obstacles)
    return None


def _chart(ranking: list[Ranked], values: list[float], cost: _Cost, obstacles: list[str]) -> Chart:
    notes = [f"Not plotted: {' and '.join(obstacles)}."] if obstacles else []
    if any(entry.pass_rate for entry in ranking):
        measure = "Pass rate"
        heights = list(map(_pass_rate, ranking))
        notes.append("Up and to the left is better. Lines are 95% intervals.")
    else:
        measure = "Mean score"
        heights = list(map(_mean_score, ranking))
        notes.append("Up and to the left is better.")
    x_axis: LinearAxis | LogAxis
    if max(values) >= _LOG_FROM_RATIO * min(filter(None, values)):
        x_axis = LogAxis(values, cost.show)
        notes.append(f"The axis of {cost.label} is logarithmic.")
    else:
        x_axis = LinearAxis((1 + _ROOM) * max(values), cost.show, smallest=(1 - _ROOM) * min(values))
    y_axis = _rate_axis(heights)
    series: list[Series] = []
    for place, (entry, value, height) in enumerate(zip(ranking, values, heights, strict=True), 1):
        point = Point(x_axis.place(value), 100 - y_axis.place(height.rate), f"{height.text}, {cost.show(value)}")
        if height.interval:
            low, high = height.interval
            point.span = 100 - y_axis.place(high), 100 - y_axis.place(low)
        series.append(Series(entry.target, TONES[entry.standing], [point], mark=str(place)))
    return Chart(f"{measure} against {cost.label} per trial", x_axis.ticks, y_axis.ticks, series, " ".join(notes))


def _pass_rate(entry: Ranked) -> _Height:
    assert entry.pass_rate is not None
    assert entry.low is not None
    assert entry.high is not None
    text = f"{percent(entry.pass_rate)} ({between(entry.low, entry.high)})"
    return _Height(entry.pass_rate, text, (entry.low, entry.high))


def _mean_score(entry: Ranked) -> _Height:
    assert entry.mean_score is not None
    return _Height(entry.mean_score, percent(entry.mean_score))


def _rate_axis(heights: list[_Height]) -> LinearAxis:
    ends = [end for height in heights for end in height.interval or [height.rate]]
    highest = min(1, max(ends) + _ROOM)
    lowest = max(0, min(ends) - _ROOM)
    return LinearAxis(highest, lambda rate: f"{100 * (rate or 0):.3g}%", smallest=lowest)
