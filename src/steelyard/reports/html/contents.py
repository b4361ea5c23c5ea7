"""Which parts the page of a report has. The templates lay them out, and compute nothing."""

from msgspec import Struct

from steelyard.reports import ablation, bench, gate, summary, triggers, why
from steelyard.reports.html import (
    breakdown_tables,
    categories,
    comparisons,
    counting,
    error_list,
    frontier,
    headline,
    ranking_tables,
    runs,
    section_table,
    spending,
    tables,
    tiles,
    warm_up,
)
from steelyard.reports.html.categories import CategoryView
from steelyard.reports.html.charts import Chart
from steelyard.reports.html.comparisons import ComparisonView
from steelyard.reports.html.headline import Headline
from steelyard.reports.html.tables import Section
from steelyard.reports.html.tiles import TileRow
from steelyard.reports.html.warm_up import WarmUp
from steelyard.reports.report import Report


class Contents(Struct, kw_only=True):
    """The parts of a page, from top to bottom."""

    title: str
    about: runs.About
    headline: Headline
    tiles: list[TileRow] = []
    floors: list[gate.Line] = []
    leading: list[Section] = []
    """The tables that are what this kind of run is about."""
    remarks: list[str] = []
    errors: list[error_list.CauseView] = []
    frontier: Chart | None = None
    comparisons: list[ComparisonView] = []
    breakdowns: list[Section] = []
    warm_up: WarmUp | None = None
    spending: TileRow | None = None
    has_cases: bool = False
    categories: list[CategoryView] = []
    counting: str | None = None
    totals: list[Section] = []


def of(report: Report) -> Contents:
    """All that is shown of a report, but for its single trials."""
    if report.unchanged:
        return Contents(title=report.title, about=runs.about(report), headline=headline.of(report))
    if report.ablation:
        return _of_ablation(report)
    counted = counting.remark(report)
    top = headline.of(report)
    return Contents(
        title=report.title,
        about=runs.about(report),
        headline=top,
        tiles=tiles.of(report),
        floors=gate.lines(report.floor.lines) if report.floor else [],
        leading=_leading(report),
        remarks=[
            remark for remark in summary.remarks(report, brief=True) if remark not in (top.title, *top.paragraphs)
        ],
        errors=error_list.of(report),
        frontier=frontier.of(report.ranking),
        comparisons=comparisons.of(report),
        breakdowns=[*breakdown_tables.of_report(report), *tables.plain(why.skill_sections(report), by_target=True)],
        warm_up=warm_up.of(report),
        spending=spending.of(report),
        has_cases=True,
        categories=categories.of(report),
        counting=counted,
        totals=_totals(report, counted),
    )


def _of_ablation(report: Report) -> Contents:
    findings = report.ablation
    assert findings
    return Contents(
        title=report.title,
        about=runs.about(report),
        headline=headline.of(report),
        leading=[section_table.of(findings)],
        remarks=ablation.remarks(findings),
        errors=error_list.of(report),
        comparisons=[comparisons.of_check(findings.check.comparison)] if findings.check else [],
        has_cases=True,
        counting="In each pair, one trial had a random half of the sections, and its complement had the others.",
    )


def _leading(report: Report) -> list[Section]:
    return [
        *ranking_tables.of(report),
        *_grades(report),
        *tables.plain(triggers.sections(report), names_cases=True, by_target=True),
        *tables.plain(bench.speed_sections(report.arms)),
    ]


def _grades(report: Report) -> list[Section]:
    """Those of several models in the bundled benchmark. A lone model's are tiles."""
    rows = list(bench.grade_rows(report).values())
    if len(report.arms) == 1 or not rows:
        return []
    return tables.plain([("Grades", [["", *report.arms], *rows])], by_target=True)


def _totals(report: Report, note: str | None) -> list[Section]:
    (totals,) = tables.plain([(summary.totals_title(report), summary.rows(report))], by_target=True)
    totals.note = note or ""
    if report.across_runs:
        return [totals]
    return [totals, *tables.plain(bench.detail_sections(report), names_cases=True, by_target=True)]
