"""A text from a trial, cut to what a page can hold."""

from msgspec import Struct

from steelyard.core.text import safe

SHOWN_CHARS = 100_000
"""Of one message or file."""


class CutText(Struct, gc=False):
    """The start and the end of a text, with a note between them."""

    text: str
    length: int
    """That of the whole text."""

    def __len__(self) -> int:
        return len(self.text)


Text = str | CutText


def shown(text: str) -> Text:
    """A long text keeps its end, where a reply has its answer and a log its error."""
    cleaned = safe(text)
    left_out = len(cleaned) - SHOWN_CHARS
    if left_out <= 0:
        return cleaned
    half = SHOWN_CHARS // 2
    note = f"[{left_out:,} more characters are in the run's folder]"
    return CutText(f"{cleaned[:half]}\n{note}\n{cleaned[-half:]}", len(text))


def of_file(content: bytes) -> Text:
    """The text of a file of evidence."""
    if b"\0" in content:
        return "[a binary file]"
    return shown(content.decode(errors="replace"))
