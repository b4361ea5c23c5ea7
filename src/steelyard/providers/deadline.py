"""The time that one reply of an endpoint may take."""

import asyncio

from steelyard.core.errors import TrialError
from steelyard.providers.activity import Activity, is_recent
from steelyard.providers.timers import Timers

_LINGER = 1.0
"""Seconds that a server may hold a response open after saying that the reply is complete."""


class OutOfTimeError(Exception):
    """The model was still at work when its time ran out: its own doing, unlike a silent server."""


class Clocks:
    """The timers that the deadlines of one client share."""

    def __init__(self, seconds: float) -> None:
        self.reply = Timers(seconds)
        self.linger = Timers(_LINGER)


class Deadline:
    """The time for a reply, and as much again where most of it went in pings, as in hidden thinking."""

    def __init__(self, activity: Activity, clocks: Clocks) -> None:
        self._activity = activity
        self._clocks = clocks
        self._seconds = self._allowed = clocks.reply.seconds
        self._expiry: asyncio.Handle | None = None
        self._has_expired = False
        task = asyncio.current_task()
        assert task
        self._task = task
        self._cancellations = task.cancelling()

    def __enter__(self) -> None:
        self._clocks.reply.start(self._run_out)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> None:
        """Raises TimeoutError if the deadline alone has cancelled the task, as asyncio.timeout does."""
        self._clocks.reply.cancel(self._run_out)
        self._clocks.linger.cancel(self._run_out)
        if self._expiry:
            self._expiry.cancel()
        if self._has_expired and self._task.uncancel() <= self._cancellations and kind is asyncio.CancelledError:
            raise TimeoutError from error

    def feed(self, chunk: bytes) -> None:
        """Take in the next bytes of the response."""
        reader = self._activity.reader
        if reader.complete:
            return
        self._activity.feed(chunk)
        if reader.complete:
            self._clocks.reply.cancel(self._run_out)
            self._clocks.linger.start(self._run_out)

    def _run_out(self) -> None:
        is_first_time = self._allowed == self._seconds
        if is_first_time and self._deserves_more_time():
            self._allowed += self._seconds
            self._clocks.reply.start(self._run_out)
        elif self._expiry is None:  # bytes that have come by now are read first
            self._expiry = asyncio.get_running_loop().call_soon(self._expire)

    def _expire(self) -> None:
        self._has_expired = True
        self._task.cancel()

    def _deserves_more_time(self) -> bool:
        half = self._seconds / 2
        reader = self._activity.reader
        wrote_early = reader.request.ttft_ms is not None and reader.request.ttft_ms < half * 1000
        kept_writing = wrote_early and is_recent(reader.timing.last_token, half)
        return is_recent(self._activity.last_bytes, half) and not (kept_writing or reader.complete)

    def missed(self) -> OutOfTimeError | TrialError:
        """Whose doing it is that the time ran out."""
        half = self._seconds / 2
        activity = self._activity
        if is_recent(activity.reader.timing.last_token, half):
            return OutOfTimeError(f"still writing after {self._allowed:g} s (--timeout)")
        if is_recent(activity.last_work, half):
            return OutOfTimeError(f"still thinking after {self._allowed:g} s (--timeout)")
        arriving = "only keep-alives were" if is_recent(activity.last_bytes, half) else "nothing was"
        return TrialError("timeout", f"no complete reply within {self._allowed:g} s, and {arriving} arriving")
