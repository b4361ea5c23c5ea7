"""Deliver a result."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from steelyard.host.files import write_text


class Outcome(Protocol):
    """A result or a plan."""

    @property
    def exit_code(self) -> int: ...

    def render(self, format: str) -> str: ...


def conclude(outcome: Outcome, as_json: bool) -> int:
    """Print an outcome, and return its exit code."""
    print(outcome.render("json" if as_json else "text"))
    return outcome.exit_code


def deliver(pieces: Iterable[str], output: Path | None) -> None:
    """Print a result, or write it to a file that only its owner can read."""
    if output is None:
        sys.stdout.writelines(pieces)
        print()
    else:
        write_text(output, pieces)
