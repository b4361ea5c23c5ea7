"""A comparison's table: each metric's change with its interval, beside the gate's margins."""

from collections.abc import Iterator

from steelyard.core.metrics import METRICS
from steelyard.core.verdict import ThresholdResult
from steelyard.reports import changes
from steelyard.reports.html import plots
from steelyard.reports.html.plots import ChangeScale, Margin, Tone
from steelyard.reports.html.tables import CHANGE_COLUMN, CHANGE_LABELS, Row, Section
from steelyard.verdicts.changes import Change
from steelyard.verdicts.comparison import Comparison

_NEITHER_GOOD_NOR_BAD = ("skill_used", "tool_calls", "cache_read_tokens", "cache_write_tokens")
_SCALES = {"rate": "rates", "count": "amounts", "usd": "amounts", "ms": "times"}


def of(compared: Comparison) -> Section:
    """Rates share a scale, as do times, and all other amounts."""
    shown = {name: cells for name, cells in changes.metric_rows(compared).items() if says_something(compared, name)}
    scales = {scale: ChangeScale(_extent(compared, list(shown), scale), least=1) for scale in _SCALES.values()}
    header, *_ = changes.rows(compared)
    return Section(
        title=f"{compared.candidate} against {compared.baseline}",
        header=["mean per trial", *header[1:]],
        rows=[_row(compared, name, cells, scales[_scale_of(name)]) for name, cells in shown.items()],
        lead=CHANGE_COLUMN,
        labels=CHANGE_LABELS,
    )


def says_something(compared: Comparison, name: str) -> bool:
    """Not a mean score that repeats the pass rate, nor an amount that is 0 on both sides, unless it is gated."""
    if _margin_lines(compared, name):
        return True
    if name == "mean_score":
        return changes.score_is_its_own(compared)
    change = compared.metrics[name]
    return is_rate(name) or not (change.baseline == change.candidate == 0)


def are_scores_comparable(compared: Comparison) -> bool:
    """Not where two runs were graded differently."""
    return compared.gate is not None or not compared.blocked


def is_rate(name: str) -> bool:
    """Whether a metric's change is in points."""
    return METRICS[name].unit == "rate"


def tone(compared: Comparison, name: str, change: Change) -> Tone:
    """Whether a metric's change is shown, and is for the better."""
    if not change.direction or (is_rate(name) and not are_scores_comparable(compared)):
        return "level"
    lines = _margin_lines(compared, name)
    if name.rpartition(".")[2] in _NEITHER_GOOD_NOR_BAD and not lines:
        return "moved"
    rise_is_good = is_rate(name) or any(line.threshold == "max_drop_pct" for line in lines)
    return plots.tone_of(change, rise_is_good)


def _scale_of(name: str) -> str:
    return _SCALES[METRICS[name].unit]


def _extent(compared: Comparison, names: list[str], scale: str) -> Iterator[float | None]:
    """All that a scale needs room for."""
    for name in names:
        if _scale_of(name) == scale:
            yield from _values(name, compared.metrics[name])
            yield from (line.limit for line in _margin_lines(compared, name))


def _margin_lines(compared: Comparison, name: str) -> list[ThresholdResult]:
    """The lines of the gate that limit a metric's change."""
    return [line for line in compared.lines if line.metric == name and line.verdict and line.threshold != "min_pct"]


def _values(name: str, change: Change) -> list[float | None]:
    """The change and the ends of its interval, in points or in percent."""
    if not is_rate(name):
        return [change.pct, change.pct_low, change.pct_high]
    return [None if value is None else 100 * value for value in (change.delta, change.low, change.high)]


def _row(compared: Comparison, name: str, cells: changes.MetricRow, scale: ChangeScale) -> Row:
    change = compared.metrics[name]
    plot = scale.plot(*_values(name, change))
    if plot:
        plot.margins = [_margin(line, scale) for line in _margin_lines(compared, name)]
    return Row(cells, tone(compared, name, change), plot)


def _margin(line: ThresholdResult, scale: ChangeScale) -> Margin:
    unit = "" if is_rate(line.metric) else "%"
    if line.threshold == "max_rise_pct":
        return scale.above(line.limit, f"{line.limit:+g}{unit}")
    return scale.below(-line.limit, f"{-line.limit:+g}{unit}")
