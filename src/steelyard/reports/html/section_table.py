"""The table of `ablate`: the effect of each section of a file."""

from steelyard.ablation.findings import Findings
from steelyard.reports import ablation
from steelyard.reports.html import plots
from steelyard.reports.html.tables import Row, Section
from steelyard.reports.text import word_columns

_EFFECT_COLUMN = 3


def of(findings: Findings) -> Section:
    """A row for each section, in the file's order."""
    (title, table), *_ = ablation.tables(findings)
    header, *body = table
    sections = findings.screening.sections
    drawn = plots.of_rate_changes(list(sections))
    rows = [Row(cells, plots.tone_of(each), plot) for each, cells, plot in zip(sections, body, drawn, strict=True)]
    return Section(
        title=f"Sections of {findings.note.file}",
        note=f"{title}.",
        header=header,
        rows=rows,
        lead=_EFFECT_COLUMN,
        words=word_columns(table),
    )
