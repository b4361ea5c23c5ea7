"""Numbers and tables as text that is safe to print."""

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence

from steelyard.core.errors import UsageError, unknown
from steelyard.core.text import one_line

UNKNOWN = "unknown"
Table = list[list[str]]
"""Rows of cells. The first is the header."""
TitledTable = tuple[str, Table]
Show = Callable[[float | None], str]
"""Puts a figure into words."""

_INDENT = "  "
_LONGEST_HEADING = 24
_COLUMN_GAP = "   "
_HEADINGS_OF_WORDS = ("", "interval", "95% interval", "standing", "finding")
_CONTROLS_IN_JSON = re.compile(r"[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def count(value: float | None) -> str:
    """A count, or a mean of counts."""
    if value is None:
        return UNKNOWN
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.3g}"


def percent(value: float | None) -> str:
    """A fraction as a percentage. Only 0 and 1 themselves are shown as 0.0% and 100.0%."""
    if value is None:
        return UNKNOWN
    if 0 < value < 1:
        value = min(max(value, 0.001), 0.999)
    return f"{value:.1%}"


def dollars(value: float | None) -> str:
    """A cost, with enough digits that a small one is not shown as 0."""
    if value is None:
        return UNKNOWN
    if value >= 1 or value == 0:
        return f"${value:,.2f}"
    exponent = int(f"{value:e}".partition("e")[2])
    return f"${value:.{2 - exponent}f}"


def duration(ms: float | None) -> str:
    """A time."""
    if ms is None:
        return UNKNOWN
    if ms >= 1000:
        return f"{ms / 1000:,.2f} s"
    if ms >= 10:
        return f"{ms:.0f} ms"
    return f"{ms:.2g} ms"


def plural(number: int, noun: str) -> str:
    """A count with its noun."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def short_names(names: Sequence[str]) -> list[str]:
    """Targets' names as the headings of columns. Long ones lose the folders that all have, as in `local/Vendor/`."""
    if len(names) < 2 or max(map(len, names)) <= _LONGEST_HEADING:
        return list(names)
    shared = names[0][: shared_start(*names)].rfind("/") + 1
    return [name[shared:] or name for name in names]


def shared_start(*texts: str) -> int:
    """How many characters all begin with."""
    return len(os.path.commonprefix(texts))  # noqa: RUF071 (these are not paths)


def indented(sentences: Iterable[str]) -> list[str]:
    """A line for each sentence, in line with a table."""
    return [_INDENT + one_line(sentence) for sentence in sentences]


def table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Rows as aligned lines. The columns in `left` are flush left, the others flush right."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = [_padded(cell, widths[column], column in left) for column, cell in enumerate(row)]
        lines.append((_INDENT + _COLUMN_GAP.join(padded)).rstrip())
    return lines


def word_columns(rows: Table) -> list[int]:
    """The columns that hold names, intervals or other words, and are set flush left."""
    return [column for column, heading in enumerate(rows[0]) if column == 0 or heading in _HEADINGS_OF_WORDS]


def titled(title: str, rows: Table) -> list[str]:
    """A table below its title."""
    return [*indented([title]), *table(rows, word_columns(rows))]


def shortened(text: str, width: int) -> str:
    """A text that is already masked, cut to a width."""
    return text if len(text) <= width else f"{text[: width - 3]}..."


def _padded(cell: str, width: int, flush_left: bool) -> str:
    padding = " " * (width - _width(cell))
    return cell + padding if flush_left else padding + cell


def _width(text: str) -> int:
    """The columns that a text takes in a terminal."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide


def safe_json(document: bytes) -> str:
    """The same JSON, with escapes for the control characters that JSON lets stand and a terminal obeys."""
    return _CONTROLS_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", document.decode().rstrip())


def require_format(name: str, known: Collection[str] = ("text", "json")) -> None:
    """Raise UsageError for a format that a report does not have."""
    if name not in known:
        raise UsageError(unknown("format", name, known))
