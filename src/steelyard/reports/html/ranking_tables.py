"""The ranked table, and the effect of each factor of a matrix."""

from steelyard.reports import breakdown, ranking
from steelyard.reports.html import plots
from steelyard.reports.html.plots import Tone
from steelyard.reports.html.tables import Row, Section
from steelyard.reports.report import Report
from steelyard.reports.text import Table, word_columns
from steelyard.verdicts.factors import Effect
from steelyard.verdicts.ranking import Ranked, Standing

TONES: dict[Standing, Tone] = {
    "best": "good",
    "not shown to be behind": "moved",
    "behind": "level",
    "no score": "level",
}


def of(report: Report) -> list[Section]:
    """Both, as far as a run has them. The effects come first, as a matrix's ranking can fill the screen."""
    if not report.ranking:
        return []
    _, *effects = ranking.sections(report)
    section = ranked(report.ranking)
    if report.gate:
        _add_verdicts(section, report)
    return [*(_effects(report.effects, table) for _, table in effects), section]


def _add_verdicts(section: Section, report: Report) -> None:
    """A candidate can fail its gate on a few cases, and still not be shown to be behind."""
    verdicts = {compared.candidate: str(compared.gate) for compared in report.comparisons}
    section.header = [*section.header, "gate"]
    for row, entry in zip(section.rows, report.ranking, strict=True):
        row.cells = [*row.cells, verdicts.get(entry.target, "baseline")]


def ranked(entries: list[Ranked]) -> Section:
    """A row for each target, best first."""
    table = ranking.rows(entries)
    header, *body = table
    rows = []
    for place, (entry, (_, *figures)) in enumerate(zip(entries, body, strict=True), 1):
        plot = plots.of_rate(entry.pass_rate, entry.low, entry.high)
        rows.append(Row([entry.target, *figures], TONES[entry.standing], plot, place=place))
    return Section(
        title="Ranking",
        note="Cost, tokens and time are for one trial.",
        header=header,
        rows=rows,
        lead=1,
        words=word_columns(table),
    )


def _effects(effects: list[Effect], table: Table) -> Section:
    header, *body = table
    drawn = plots.of_rate_changes(list(effects))
    rows = [Row(cells, plots.tone_of(effect), plot) for effect, cells, plot in zip(effects, body, drawn, strict=True)]
    return Section(
        title="The effect of each factor",
        note=f"Averaged over the other factors; {breakdown.JOINT}.",
        header=header,
        rows=rows,
        lead=1,
    )
