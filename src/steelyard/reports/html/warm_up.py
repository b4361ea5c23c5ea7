"""A sequence's warm-up curve, from the runs that lie beside this one."""

from contextlib import suppress

from msgspec import Struct

from steelyard.core.errors import UsageError
from steelyard.reports import sequence
from steelyard.reports.html.charts import Chart, LinearAxis, Point, Series
from steelyard.reports.html.tables import Row, Section
from steelyard.reports.report import Report, build
from steelyard.reports.text import Show, count, duration
from steelyard.runs import folders
from steelyard.runs.loading import load, read_manifest

_COLOURS = 6
_CURVES: list[tuple[str, str, Show]] = [
    ("ttft_median_ms", "First token, median", duration),
    ("latency_median_ms", "Latency, median", duration),
    ("output_tokens_per_second", "Tokens per second", count),
]


class WarmUp(Struct):
    """The curves and the closing table."""

    charts: list[Chart]
    table: Section


def of(report: Report) -> WarmUp | None:
    """None for a run that is no part of a sequence."""
    place = report.results.manifest.notes.sequence
    path = report.results.path
    if not place or path is None or report.across_runs:
        return None
    found = {place.position: report}
    for file in sorted(path.resolve().parent.glob(f"*/{folders.MANIFEST}")):
        with suppress(UsageError):
            other = read_manifest(file.parent).notes.sequence
            if other and other.id == place.id and other.position not in found:
                found[other.position] = build(load(file.parent))
    reports = [found.get(position) for position in range(1, place.of + 1)]
    charts = [chart for curve in _CURVES if (chart := _curve(reports, *curve))]
    return WarmUp(charts, _table(reports, place.name, place.position))


def _table(reports: list[Report | None], name: str | None, position: int) -> Section:
    header, *body = sequence.rows([_entry(each) for each in reports], absent="not found")
    return Section(
        title=f"Warm-up curve of {name}" if name else "Warm-up curve",
        note=f"By entry; this run is entry {position}. Compare entries of the same suite.",
        header=header,
        rows=[Row(cells, is_current=cells[0].partition(" ")[0] == str(position)) for cells in body],
    )


def _entry(report: Report | None) -> sequence.Entry:
    tag = report.results.manifest.tag if report else None
    return sequence.Entry(flags="", tag=tag, trials=0, report=report)


def _curve(reports: list[Report | None], metric: str, title: str, show: Show) -> Chart | None:
    """One metric over the entries; None where no entry has it."""
    places = [100 * (index + 0.5) / len(reports) for index in range(len(reports))]
    values: dict[str, dict[float, float]] = {}
    for place, report in zip(places, reports, strict=True):
        if report is None:
            continue
        for name, totals in report.summaries.items():
            by_place = values.setdefault(name, {})
            if (value := totals.metrics[metric]) is not None:
                by_place[place] = value
    known = [value for by_place in values.values() for value in by_place.values()]
    if not known:
        return None
    y_axis = LinearAxis(max(known), show)
    x_ticks = [(place, str(position)) for position, place in enumerate(places, 1)]
    series = []
    for number, (name, by_place) in enumerate(values.items()):
        points = [Point(place, 100 - y_axis.place(value), show(value)) for place, value in by_place.items()]
        series.append(Series(name, f"s{number % _COLOURS}", points))
    return Chart(title, x_ticks, y_axis.ticks, series)
