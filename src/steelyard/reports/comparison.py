"""A comparison for a terminal."""

from steelyard.core.text import safe
from steelyard.reports import breakdown, changes, gate, headline, why
from steelyard.reports.remarks import remarks
from steelyard.reports.text import indented, table, titled
from steelyard.verdicts.comparison import Comparison

Block = list[str]
"""Lines that stand together."""
_DIFF_LINES = 20
_DIFF_LINES_OF_A_GATE = 4
_PARTS_OF_A_GATE = 3


def render(comparison: Comparison) -> str:
    """A gated comparison leads with its verdict, and fits one screen. Any other ends with its finding."""
    blocks = _gated(comparison) if comparison.gate else _whole(comparison)
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _whole(comparison: Comparison) -> list[Block]:
    return [
        table(changes.rows(comparison), left=changes.LEFT_COLUMNS),
        *(titled(title, rows) for title, rows in breakdown.of_comparison(comparison)),
        quoted(why.diff_lines(comparison.diffs, _DIFF_LINES)),
        _where_apart(comparison),
        indented(remarks(comparison)),
        indented(headline.sentences(comparison)),
    ]


def _gated(comparison: Comparison) -> list[Block]:
    """A pass shows each line of its gate. A fail shows where a case went wrong instead."""
    has_failed = comparison.gate == "fail"
    lines = [line for line in gate.lines_of(comparison) if _is_news(line, comparison)]
    explanation = _where_apart(comparison) if has_failed else table(gate.rows(lines), left=(0, 1))
    return [
        indented(headline.sentences(comparison)),
        table(changes.rows(comparison, main_only=True), left=changes.LEFT_COLUMNS),
        quoted(why.diff_lines(comparison.diffs, _DIFF_LINES_OF_A_GATE)),
        explanation,
        indented([*breakdown.remarks(comparison, _PARTS_OF_A_GATE), *remarks(comparison, main_only=True)]),
    ]


def _is_news(line: gate.Line, comparison: Comparison) -> bool:
    if comparison.gate == "pass":
        return line.metric is not None or line.outcome != "passed"  # the headline says that no case broke
    return line.verdict == "inconclusive"


def _where_apart(comparison: Comparison) -> Block:
    found = comparison.divergences[:1]
    return quoted([line for each in found for line in why.where_apart(each, comparison.baseline, comparison.candidate)])


def quoted(lines: list[str]) -> Block:
    """Lines that keep their own indentation."""
    return [f"  {safe(line)}".replace("\n", " ") for line in lines]
