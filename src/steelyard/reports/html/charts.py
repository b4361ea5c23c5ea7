"""Charts as places in percent of their width and height, so that they fit any screen."""

import math
import re

from msgspec import Struct

from steelyard.reports.text import Show

Ticks = list[tuple[float, str]]
"""Each one's place and label."""
_SPARE_ZEROS = re.compile(r"(\.\d\d+?)0+$")
_MOST_STEPS = 4
_ROOM_FOR_ZERO = 15
_ROUNDING_ERROR = 1e-9


class Point(Struct):
    """`y` counts from the top."""

    x: float
    y: float
    text: str
    span: tuple[float, float] | None = None


class Series(Struct):
    """One target's points."""

    name: str
    colour: str
    """A class of the style sheet."""
    points: list[Point]
    mark: str = ""
    """What is written beside each point."""


class Chart(Struct):
    """A line of points for each target."""

    title: str
    x_ticks: Ticks
    y_ticks: Ticks
    series: list[Series]
    note: str = ""


class LinearAxis:
    """An axis with round ticks, which has room for the values from `smallest` to `largest`."""

    def __init__(self, largest: float, show: Show, smallest: float = 0) -> None:
        largest = largest or 1
        extent = largest - smallest
        magnitude = 10.0 ** math.floor(math.log10(extent / _MOST_STEPS))
        factor = next(factor for factor in (1, 2, 2.5, 5, 10) if _MOST_STEPS * magnitude * factor >= extent)
        step = magnitude * factor
        first = math.floor(smallest / step + _ROUNDING_ERROR)
        last = math.ceil(largest / step - _ROUNDING_ERROR)
        self._start = first * step
        self._end = last * step
        values = [number * step for number in range(first, last + 1)]
        self.ticks: Ticks = [(self.place(value), _label(value, show) if value else "0") for value in values]

    def place(self, value: float) -> float:
        """Where a value lies on it."""
        return round(100 * (value - self._start) / (self._end - self._start), 2)


class LogAxis:
    """An axis with a tick at powers of ten. A value of 0 gets a place of its own, before them."""

    def __init__(self, values: list[float], show: Show) -> None:
        positive = list(filter(None, values))
        self._first = math.floor(math.log10(min(positive)))
        self._last = math.ceil(math.log10(max(positive)))
        self._start = _ROOM_FOR_ZERO if 0 in values else 0
        stride = math.ceil((self._last - self._first) / _MOST_STEPS)
        powers = [10.0**exponent for exponent in range(self._first, self._last + 1, stride)]
        self.ticks: Ticks = [(self.place(power), _label(power, show)) for power in powers]
        if self._start:
            self.ticks.insert(0, (0, "0"))

    def place(self, value: float) -> float:
        """Where a value lies on it."""
        if not value:
            return 0
        share = (math.log10(value) - self._first) / (self._last - self._first)
        return round(self._start + (100 - self._start) * share, 2)


def _label(value: float, show: Show) -> str:
    return _SPARE_ZEROS.sub(r"\1", show(value))
