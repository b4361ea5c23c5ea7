"""Where a run tells its user what is not a result."""

from typing import Protocol


class Console(Protocol):
    """The command line, pytest and Python each have their own."""

    def say(self, message: str) -> None:
        """Tell the user something that needs no action."""

    def warn(self, message: str) -> None:
        """Tell the user something that may need action."""
