"""Timers for what seldom runs out, and is started and cancelled with every request."""

import asyncio
from collections.abc import Callable

Callback = Callable[[], None]


class Timers:
    """Timers of one length. They run out in the order in which they began, so one of the event loop's serves all."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._loop = asyncio.get_running_loop()
        self._due: dict[Callback, float] = {}
        self._is_armed = False

    def start(self, callback: Callback) -> None:
        """Call it once the time has passed. It must not be waiting here already."""
        due = self._due[callback] = self._loop.time() + self.seconds
        if not self._is_armed:
            self._arm(due)

    def cancel(self, callback: Callback) -> None:
        """Do not call it, if it is still waiting."""
        self._due.pop(callback, None)

    def _arm(self, due: float) -> None:
        self._is_armed = True
        self._loop.call_at(due, self._call_until, due)

    def _call_until(self, moment: float) -> None:
        """`moment` is what the loop was asked for, since it may fire a little before its clock says so."""
        now = max(moment, self._loop.time())
        while self._due:
            callback, due = next(iter(self._due.items()))
            if due > now:
                self._arm(due)
                return
            del self._due[callback]
            callback()
        self._is_armed = False
