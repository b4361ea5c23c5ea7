"""The few large figures below the verdict."""

from msgspec import Struct
from msgspec.structs import replace

from steelyard.reports import bench, changes, summary
from steelyard.reports.breakdown import between
from steelyard.reports.html import change_table, plots
from steelyard.reports.html.plots import Tone
from steelyard.reports.report import Report
from steelyard.reports.text import UNKNOWN, percent
from steelyard.runs.totals import Totals
from steelyard.verdicts import triggers
from steelyard.verdicts.changes import Change
from steelyard.verdicts.comparison import Comparison
from steelyard.verdicts.rates import PassRate

_MOST_TILES = 4
_BY_INTEREST = ("mean_score", "skill_used", "cost_usd", "output_tokens", "input_tokens", "latency_ms")


class Tile(Struct):
    """A figure. In a comparison, `value` is its change."""

    label: str
    value: str
    note: str = ""
    sides: tuple[str, str] | None = None
    """The baseline's value and the candidate's."""
    tone: Tone | None = None


class TileRow(Struct):
    """Tiles that stand together."""

    tiles: list[Tile]
    sides: tuple[str, str] | None = None
    """The names of the baseline and the candidate."""


def of(report: Report) -> list[TileRow]:
    """A ranking and a speed run have none, as they lead with a table."""
    if report.ranking or len(report.comparisons) > 1 or bench.speed_sections(report.arms):
        return []
    if report.comparisons:
        (compared,) = report.comparisons
        row = of_changes(compared, {name: compared.metrics[name] for name in main_metrics(compared)})
        pass_rate, *others = row.tiles
        row.tiles = [pass_rate, *_of_trigger_changes(report, compared), *others][:_MOST_TILES]
        return [row]
    ((name, totals),) = report.summaries.items()
    grades = [Tile(label, grade) for label, grade in bench.grade_rows(report).values()]
    fire_rates = _of_triggers(triggers.summarize(report.arms[name]))
    figures = of_target(totals, report.rates[name].overall)
    if fire_rates:
        figures.tiles = [*fire_rates, *figures.tiles[: _MOST_TILES - 1]]
    return [TileRow(grades), figures] if grades else [figures]


def main_metrics(compared: Comparison) -> list[str]:
    """The pass rate, those that kept the gate from passing, and then others that are known."""
    at_fault = [line.metric for line in compared.lines if line.verdict == "fail" or line.in_doubt]
    others = [
        name
        for name in (*at_fault, *_BY_INTEREST)
        if name in compared.metrics and compared.metrics[name].pairs and change_table.says_something(compared, name)
    ]
    return list(dict.fromkeys(["pass_rate", *others]))[:_MOST_TILES]


def of_changes(compared: Comparison, by_metric: dict[str, Change]) -> TileRow:
    """Some changes of a comparison, or of a part of it."""
    tiles = []
    for name, cells in changes.metric_rows(replace(compared, metrics=by_metric)).items():
        value = cells.change or UNKNOWN
        if cells.change and change_table.is_rate(name):
            value += " points"
        label = cells.label if change_table.is_rate(name) else f"{cells.label} per trial"
        tone = change_table.tone(compared, name, by_metric[name])
        tiles.append(Tile(label, value, cells.interval, (cells.baseline, cells.candidate), tone))
    return TileRow(tiles, (compared.baseline, compared.candidate))


def of_target(totals: Totals, rate: PassRate | None) -> TileRow:
    """A lone target's main figures, over the run or a part of it."""
    tiles = [Tile(label, value) for label, value in summary.main_figures(totals)]
    if rate:
        tiles[0].note = _interval_note(rate.low, rate.high)
    return TileRow(tiles)


def _interval_note(low: float, high: float) -> str:
    return f"interval {between(low, high)}"


def _of_triggers(found: triggers.TriggerSummary | None) -> list[Tile]:
    if found is None:
        return []
    rates = {"recall": found.recall, "false fires": found.false_fires}
    return [
        Tile(label, percent(rate.rate), _interval_note(rate.low, rate.high))
        for label, rate in rates.items()
        if rate.low is not None and rate.high is not None
    ]


def _of_trigger_changes(report: Report, compared: Comparison) -> list[Tile]:
    left_out = [entry.case for entry in compared.left_out]
    found = triggers.compare(report.arms[compared.baseline], report.arms[compared.candidate], left_out)
    tiles = []
    if found and found.recall:
        tiles.append(_trigger_change("recall", found.recall, rise_is_good=True))
    if found and found.false_fires:
        tiles.append(_trigger_change("false fires", found.false_fires, rise_is_good=False))
    return tiles


def _trigger_change(label: str, change: triggers.RateChange, rise_is_good: bool) -> Tile:
    return Tile(
        label,
        value=f"{changes.signed(100 * change.delta)} points",
        note=changes.points(change.low, change.high),
        sides=(percent(change.baseline), percent(change.candidate)),
        tone=plots.tone_of(change, rise_is_good),
    )
