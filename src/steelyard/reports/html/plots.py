"""The small plot in a table's row: a point with its interval. Places are in percent of the plot's width."""

from collections.abc import Iterable
from typing import Literal, Protocol

from msgspec import Struct

_MIDDLE = 50
_REACH = 44
"""How far from the middle the largest change is drawn."""

Tone = Literal["good", "bad", "level", "moved"]
"""`level` where no change is shown, and `moved` where one is, which is neither good nor bad."""


class RateChange(Protocol):
    """A change of a rate, with its interval."""

    @property
    def delta(self) -> float | None: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


class Margin(Struct):
    """The zone past a gate's limit."""

    side: Literal["left", "right"]
    width: float
    label: str


class Plot(Struct):
    """A change, with no change in the middle, or a rate from 0 to 1."""

    kind: Literal["change", "rate"]
    point: float
    span: tuple[float, float] | None = None
    margins: list[Margin] = []


class ChangeScale:
    """A scale that several rows share."""

    def __init__(self, values: Iterable[float | None], least: float) -> None:
        """It has room for these values, and for `least`, so that a trifle does not look large."""
        self._largest = max([least, *(abs(value) for value in values if value)])

    def plot(self, point: float | None, low: float | None, high: float | None) -> Plot | None:
        """None where the change is unknown."""
        if point is None:
            return None
        plot = Plot("change", self._place(point))
        if low is not None and high is not None:
            plot.span = self._place(low), self._place(high)
        return plot

    def above(self, limit: float, label: str) -> Margin:
        """The zone of the values above a limit."""
        return Margin("right", round(100 - self._place(limit), 2), label)

    def below(self, limit: float, label: str) -> Margin:
        """The zone of the values below a limit."""
        return Margin("left", self._place(limit), label)

    def _place(self, value: float) -> float:
        return round(_MIDDLE + _REACH * value / self._largest, 2)


def of_rate_changes(changes: list[RateChange]) -> list[Plot | None]:
    """Their plots, on one scale."""
    scale = ChangeScale((end for change in changes for end in (change.low, change.high)), least=0.01)
    return [scale.plot(change.delta, change.low, change.high) for change in changes]


def of_rate(rate: float | None, low: float | None, high: float | None) -> Plot | None:
    """None where the rate is unknown."""
    if rate is None or low is None or high is None:
        return None
    return Plot("rate", round(100 * rate, 2), (round(100 * low, 2), round(100 * high, 2)))


def tone_of(change: RateChange, rise_is_good: bool = True) -> Tone:
    """A change has a colour only where its interval excludes 0."""
    if change.low is None or change.high is None or change.low <= 0 <= change.high:
        return "level"
    return "good" if (change.low > 0) == rise_is_good else "bad"
