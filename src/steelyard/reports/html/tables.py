"""A table as the page lays it out. Its words are those of the other formats."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from steelyard.reports.html.plots import Plot, Tone
from steelyard.reports.text import TitledTable

CHANGE_COLUMN = 3
"""In a table of changes: after the name, the baseline and the candidate."""
CHANGE_LABELS = ["", "from", "to", "", "", "pairs", ""]
_MOST_TARGET_COLUMNS = 6


class Row(Struct):
    """Its first cell is its name."""

    cells: Sequence[str]
    tone: Tone | None = None
    plot: Plot | None = None
    category: str | None = None
    """The category that its name links to."""
    is_current: bool = False
    place: int | None = None
    """In a ranking."""


class Section(Struct, kw_only=True):
    """A table with its title."""

    title: str
    note: str = ""
    header: Sequence[str]
    rows: list[Row]
    lead: int | None = None
    """The column of the main figure. A plot follows it, and then comes the column of its interval."""
    words: Sequence[int] = ()
    """The columns that hold words, and are set flush left."""
    labels: Sequence[str] | None = None
    """What stands before each cell on a phone, if not its heading."""
    names_cases: bool = False
    """Whether a row's name may be that of a case."""
    by_target: bool = False
    """Whether its columns may be those of the targets."""
    shown_rows: int | None = None
    """How many rows are shown until the reader asks for all."""

    def parts(self) -> list["Section"]:
        """The table itself, or several that fit a laptop if it has a column for each of many targets."""
        columns = len(self.header) - 1
        if not self.by_target or columns <= _MOST_TARGET_COLUMNS:
            return [self]
        width = math.ceil(columns / math.ceil(columns / _MOST_TARGET_COLUMNS))
        return [self._with_columns(slice(first, first + width)) for first in range(1, columns + 1, width)]

    def _with_columns(self, columns: slice) -> "Section":
        rows = [replace(row, cells=[row.cells[0], *row.cells[columns]]) for row in self.rows]
        return replace(self, header=[self.header[0], *self.header[columns]], rows=rows)


def plain(titled: Iterable[TitledTable], names_cases: bool = False, by_target: bool = False) -> list[Section]:
    """Tables without plots."""
    return [
        Section(title=title, header=header, rows=list(map(Row, body)), names_cases=names_cases, by_target=by_target)
        for title, (header, *body) in titled
    ]
