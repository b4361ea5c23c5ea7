"""The tables that split a run by category and by check. Every format shows these same words."""

from collections.abc import Iterator

from steelyard.core.errors import some
from steelyard.reports.changes import points, signed
from steelyard.reports.report import Report
from steelyard.reports.text import TitledTable, percent, shortened
from steelyard.verdicts.breakdown import Part
from steelyard.verdicts.comparison import Comparison
from steelyard.verdicts.rates import CheckScore, PassRate, Rates

_NAME_WIDTH = 60
JOINT = "the intervals hold together at 95%"
CATEGORY_HEADER = ["", "passed", "pass rate", "interval"]
CHECK_HEADER = ["", "trials", "score", "interval"]


def sections(report: Report) -> list[TitledTable]:
    """For a lone target, or for each comparison. The bundled benchmark has tables of its own."""
    if report.results.manifest.bench:
        return []
    if not report.comparisons:
        return [section for rates in report.rates.values() for section in _of_target(rates)]
    return [section for compared in report.comparisons for section in of_comparison(compared)]


def of_comparison(comparison: Comparison) -> list[TitledTable]:
    """A split into one part would repeat the whole."""
    header = ["", comparison.baseline, comparison.candidate, "change", "interval", "pairs", ""]
    splits = {"Pass rate by category": comparison.categories, "Score by check": comparison.checks}
    return [
        (f"{title} ({JOINT})", [header, *(part_row(name, part) for name, part in parts.items())])
        for title, parts in splits.items()
        if len(parts) > 1
    ]


def remarks(comparison: Comparison, most: int) -> Iterator[str]:
    """The checks that fell or never pass, where there is no room for their table."""
    checks = comparison.checks if len(comparison.checks) > 1 else {}
    fell = [
        f"{shortened(name, _NAME_WIDTH)} ({percent(part.baseline)} to {percent(part.candidate)})"
        for name, part in checks.items()
        if part.fell
    ]
    if fell:
        yield f"Checks that fell: {some(fell, most)}."
    if never := [shortened(name, _NAME_WIDTH) for name, part in checks.items() if part.never_scores]:
        yield f"Never passes, on either side: {some(never, most)}."


def part_row(name: str, part: Part) -> list[str]:
    """The cells of one category or check."""
    figures = [percent(part.baseline), percent(part.candidate), signed(100 * part.delta), points(part.low, part.high)]
    return [shortened(name, _NAME_WIDTH), *figures, f"{part.pairs:,}", _mark(part)]


def _mark(part: Part) -> str:
    if part.fell:
        return "fell"
    if part.low > 0:
        return "rose"
    return "never passes" if part.never_scores else ""


def _of_target(rates: Rates) -> Iterator[TitledTable]:
    if len(rates.categories) > 1:
        rows = [category_row(name, rate) for name, rate in rates.categories.items()]
        yield f"By category ({JOINT})", [CATEGORY_HEADER, *rows]
    if len(rates.checks) > 1:
        rows = [check_row(name, check) for name, check in rates.checks.items()]
        yield f"By check ({JOINT})", [CHECK_HEADER, *rows]


def category_row(name: str, rate: PassRate) -> list[str]:
    """The cells of one category of a lone target."""
    return [name, f"{rate.passed:,}/{rate.trials:,}", percent(rate.pass_rate), between(rate.low, rate.high)]


def check_row(name: str, check: CheckScore) -> list[str]:
    """The cells of one check of a lone target."""
    return [shortened(name, _NAME_WIDTH), f"{check.trials:,}", percent(check.score), between(check.low, check.high)]


def between(low: float, high: float) -> str:
    """An interval for a rate."""
    return f"{percent(low)} to {percent(high)}"
