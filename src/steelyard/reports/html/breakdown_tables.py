"""The tables that split a run by category and by check."""

from steelyard.reports import breakdown
from steelyard.reports.html import plots
from steelyard.reports.html.change_table import are_scores_comparable
from steelyard.reports.html.tables import CHANGE_COLUMN, CHANGE_LABELS, Row, Section
from steelyard.reports.report import Report
from steelyard.reports.text import percent, short_names
from steelyard.verdicts.breakdown import Part
from steelyard.verdicts.comparison import Comparison
from steelyard.verdicts.rates import CheckScore, PassRate, Rates

_SHOWN_ROWS = 10
_MOST_ROWS = 500
_RATE_COLUMN = 2


def of_report(report: Report) -> list[Section]:
    """Those of a ranking or a lone target. A comparison has its own, and so has the bundled benchmark."""
    if report.results.manifest.bench:
        return []
    if report.ranking:
        return _of_ranking(report)
    if report.comparisons:
        return []
    (rates,) = report.rates.values()
    return _of_target(rates)


def of_comparison(compared: Comparison) -> list[Section]:
    """The largest fall comes first."""
    if not are_scores_comparable(compared):
        return []
    header = ["", *short_names([compared.baseline, compared.candidate]), "change", "interval", "pairs", ""]
    splits = {
        "Pass rate by category": _change_rows(compared.categories, are_categories=True),
        "Score by check": _change_rows(compared.checks, are_categories=False),
    }
    return [
        _section(title, header, rows, CHANGE_COLUMN, CHANGE_LABELS) for title, rows in splits.items() if len(rows) > 1
    ]


def _change_rows(parts: dict[str, Part], are_categories: bool) -> list[Row]:
    names = sorted(parts, key=lambda name: (not parts[name].fell, parts[name].delta))
    drawn = plots.of_rate_changes([parts[name] for name in names])
    return [
        Row(breakdown.part_row(name, parts[name]), plots.tone_of(parts[name]), plot, name if are_categories else None)
        for name, plot in zip(names, drawn, strict=True)
    ]


def _of_target(rates: Rates) -> list[Section]:
    """The lowest comes first."""
    found = []
    if len(rates.categories) > 1:
        categories = sorted(rates.categories.items(), key=lambda item: item[1].pass_rate)
        rows = [_category_row(name, rate) for name, rate in categories]
        found.append(_section("Pass rate by category", breakdown.CATEGORY_HEADER, rows, _RATE_COLUMN))
    if len(rates.checks) > 1:
        checks = sorted(rates.checks.items(), key=lambda item: item[1].score)
        rows = [_check_row(name, check) for name, check in checks]
        found.append(_section("Score by check", breakdown.CHECK_HEADER, rows, _RATE_COLUMN))
    return found


def _category_row(name: str, rate: PassRate) -> Row:
    cells = breakdown.category_row(name, rate)
    return Row(cells, plot=plots.of_rate(rate.pass_rate, rate.low, rate.high), category=name)


def _check_row(name: str, check: CheckScore) -> Row:
    cells = breakdown.check_row(name, check)
    return Row(cells, plot=plots.of_rate(check.score, check.low, check.high))


def _of_ranking(report: Report) -> list[Section]:
    ranked = {entry.target: report.rates[entry.target].categories for entry in report.ranking}
    names = sorted({name for categories in ranked.values() for name in categories})
    if len(names) < 2:
        return []
    rows = []
    for name in names:
        cells = [percent(rates[name].pass_rate) if name in rates else "" for rates in ranked.values()]
        rows.append(Row([name, *cells], category=name))
    section = _section("Pass rate by category", ["", *short_names(list(ranked))], rows)
    section.by_target = True
    return [section]


def _section(
    title: str, header: list[str], rows: list[Row], lead: int | None = None, labels: list[str] | None = None
) -> Section:
    notes = []
    if lead:
        notes.append(f"{breakdown.JOINT.capitalize()}.")
    if rows[0].category:
        notes.append("Choose a category for its figures and cases.")
    if len(rows) > _MOST_ROWS:
        notes.append(f"These are {_MOST_ROWS:,} of {len(rows):,}; --json has all.")
    return Section(
        title=title,
        note=" ".join(notes),
        header=header,
        rows=rows[:_MOST_ROWS],
        lead=lead,
        labels=labels,
        shown_rows=_SHOWN_ROWS,
    )
