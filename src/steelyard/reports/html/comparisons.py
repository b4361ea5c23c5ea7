"""All that the page shows of one comparison."""

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.verdict import Verdict
from steelyard.reports import gate, headline, why
from steelyard.reports.html import breakdown_tables, change_table
from steelyard.reports.html.tables import Row, Section
from steelyard.reports.remarks import differing_settings, remarks
from steelyard.reports.report import Report
from steelyard.reports.text import plural
from steelyard.verdicts.comparison import Comparison
from steelyard.verdicts.divergence import Divergence
from steelyard.verdicts.text_changes import TextChange

_MOST_DIFF_LINES = 400
"""Of one text."""


class DiffView(Struct):
    """The change of one skill, instruction file or prompt."""

    name: str
    size: str
    text: str


class DivergenceView(Struct):
    """Where two trials of a case went apart."""

    case: str
    repeat: int
    heading: str
    """It follows the case and the repeat."""
    replies: list[tuple[str, str]]
    """Where the last replies differ: the words that introduce each, and its quotation."""
    lines: list[str]


class ComparisonView(Struct, kw_only=True):
    """A candidate against its baseline."""

    candidate: str
    verdict: Verdict | None
    summary: str
    changes: Section
    gate_lines: list[gate.Line]
    remarks: list[str]
    settings: Section | None
    diffs: list[DiffView]
    divergences: list[DivergenceView]
    breakdowns: list[Section]
    has_trials: bool = True
    """Whether its trials are on this page."""


def of(report: Report) -> list[ComparisonView]:
    """Those of a report. Beside a ranking they are in its order."""
    places = {entry.target: place for place, entry in enumerate(report.ranking)}
    return [_view(compared) for compared in sorted(report.comparisons, key=lambda each: places.get(each.candidate, 0))]


def of_check(compared: Comparison) -> ComparisonView:
    """That of the shorter file of `ablate`, which is a run of its own."""
    view = _view(compared)
    view.changes.title = f"The check: {view.changes.title}"
    view.breakdowns = []
    view.has_trials = False
    return view


def _view(compared: Comparison) -> ComparisonView:
    without_differences = replace(compared, differences={}, diffs=[])  # those get a card of their own
    return ComparisonView(
        candidate=compared.candidate,
        verdict=compared.gate,
        summary=" ".join(headline.sentences(compared)),
        changes=change_table.of(compared),
        gate_lines=gate.lines_of(compared),
        remarks=remarks(without_differences),
        settings=_settings(compared),
        diffs=list(map(_diff, compared.diffs)),
        divergences=[_divergence(found, compared) for found in compared.divergences],
        breakdowns=breakdown_tables.of_comparison(compared),
    )


def _settings(compared: Comparison) -> Section | None:
    rows = [Row([name, *values]) for name, values in differing_settings(compared).items()]
    if not rows:
        return None
    return Section(title="Settings", header=["", compared.baseline, compared.candidate], rows=rows, words=(1, 2))


def _diff(change: TextChange) -> DiffView:
    lines = change.lines[:_MOST_DIFF_LINES]
    if left_out := len(change.lines) - len(lines):
        lines.append(f"@@ and {plural(left_out, 'more line')}, which --json has @@")
    return DiffView(change.name, f"+{change.added:,} -{change.removed:,} lines", "\n".join(lines))


def _divergence(found: Divergence, compared: Comparison) -> DivergenceView:
    heading, *lines = why.how_apart(found, compared.baseline, compared.candidate)
    if found.kind != "reply":
        return DivergenceView(found.case, found.repeat, heading, [], lines)
    *sides, failure = lines
    return DivergenceView(found.case, found.repeat, heading, list(map(_split_at_quote, sides)), [failure])


def _split_at_quote(line: str) -> tuple[str, str]:
    """A reply may hold quote marks itself, so only the first one says where it is."""
    introduction, quote_mark, rest = line.partition('"')
    return introduction, quote_mark + rest
