"""The queue in which all requests to one address wait their turn: a target's, an agent's and a judge's."""

import asyncio
import math
from collections import deque
from collections.abc import Hashable
from weakref import WeakValueDictionary

from steelyard.providers import addresses
from steelyard.providers.pace import Pace, Ticket

_TIMER_SLACK = 0.002
"""A timer fires up to this late, which must not add up to a rate below the ceiling."""
_REJECTION_SECONDS = 5.0
"""A request that has not been rejected after this long was accepted, though its reply may take minutes."""


class Refusal:
    """A time in which an address has rejected every request."""

    def __init__(self, now: float) -> None:
        self._began = now
        self._last_rejection = now
        self._unanswered: dict[Ticket, None] = {}
        """The requests that were sent in it and are not rejected yet, oldest first."""
        self.probes = 0
        """The requests that were sent after one rejection, and met the next."""
        self.subjects: set[Hashable] = set()
        """What the rejected requests asked. With only one, the cause may be that request and not the address."""

    @property
    def seconds(self) -> float:
        """From its first rejection to its last."""
        return self._last_rejection - self._began

    def add(self, ticket: Ticket) -> None:
        """Note a request that goes out."""
        self._unanswered[ticket] = None

    def is_ended_by(self, accepted: Ticket) -> bool:
        """Whether a reply shows it to be over. One to an earlier request does not."""
        return accepted in self._unanswered

    def extend(self, rejected: Ticket, now: float) -> bool:
        """Add a rejection. False if the refusal had ended before it."""
        self._unanswered.pop(rejected, None)
        oldest = next(iter(self._unanswered), None)
        if oldest and now - oldest.sent > _REJECTION_SECONDS:
            return False
        if rejected.sent >= self._last_rejection:
            self.probes += 1
        self._last_rejection = now
        return True


class Limiter:
    """Lets requests out in order, no faster than the learned pace and the user's ceiling allow."""

    def __init__(self, name: str, rpm: float | None) -> None:
        self.name = name
        self._rpm = rpm
        self._loop = asyncio.get_running_loop()
        self._pace = Pace()
        self._ceiling_due = -math.inf
        self._queue: deque[asyncio.Future[Ticket]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._backing_off: list[str] = []
        """The cause, for each request that waits to be sent again."""
        self.has_accepted = False
        self.refusal: Refusal | None = None

    async def turn(self, ahead: bool = False) -> Ticket:
        """Wait until one request may go out. With `ahead`, it goes before those that are waiting."""
        now = self._loop.time()
        if not self._queue and now >= self._due():
            return self._let_out(now)
        waiter: asyncio.Future[Ticket] = self._loop.create_future()
        self._queue.insert(0 if ahead else len(self._queue), waiter)
        if self._timer is None:
            self._serve()
        return await waiter

    def _due(self) -> float:
        return max(self._pace.due, self._pace.paused_until, self._ceiling_due)

    def _let_out(self, now: float) -> Ticket:
        if self._rpm:
            self._ceiling_due = max(self._ceiling_due, now - _TIMER_SLACK) + 60 / self._rpm
        ticket = self._pace.send(now)
        if self.refusal:
            self.refusal.add(ticket)
        return ticket

    def _serve(self) -> None:
        """Let out the requests that are due, and set the timer for the next."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._queue:
            now = self._loop.time()
            if self._queue[0].cancelled():
                self._queue.popleft()
            elif now >= self._due():
                self._queue.popleft().set_result(self._let_out(now))
            else:
                self._timer = self._loop.call_at(self._due(), self._serve)
                return

    def used_up(self, ticket: Ticket, renewed_in: float) -> None:
        """Note a response whose headers say that the allowance is used up."""
        self._pace.used_up(ticket, self._loop.time(), renewed_in)

    def accepted(self, ticket: Ticket) -> None:
        """Note that a request got its reply."""
        self.has_accepted = True
        if self.refusal and self.refusal.is_ended_by(ticket):
            self.refusal = None

    def rejected(self, ticket: Ticket, wait: float, subject: Hashable, shows_pace: bool) -> None:
        """Note a rejection for the rate, with the seconds of the wait that it asks for, or 0.

        One that may be due to the request itself is waited for, but nothing is learned from it about the pace.
        """
        now = self._loop.time()
        if self.refusal is None or not self.refusal.extend(ticket, now):
            self.refusal = Refusal(now)
        self.refusal.subjects.add(subject)
        if shows_pace:
            self._pace.rejected(ticket, now, wait)
        else:
            self.pause(wait)
        self._serve()

    async def back_off(self, seconds: float, cause: str) -> None:
        """Hold back one request that has failed."""
        self._backing_off.append(cause)
        try:
            await asyncio.sleep(seconds)
        finally:
            self._backing_off.remove(cause)

    @property
    def is_limited(self) -> bool:
        """Whether more requests at once would only wait."""
        return bool(self._queue or self._backing_off) or self._pace.is_limited

    def pause(self, seconds: float) -> None:
        """Send nothing for as long as the provider has asked."""
        self._pace.pause(self._loop.time() + seconds)

    def stop_probing(self) -> None:
        """Let the waiting requests out, to fail, where the limit has outlasted all patience."""
        self._pace.forget()
        self._serve()

    def reason(self) -> str | None:
        """Why requests are waiting, if any are."""
        pace = self._pace
        pause = pace.paused_until - self._loop.time()
        if pause > 0:
            return f"{self.name} asks for a wait of {math.ceil(pause)} s"
        if not self._queue:
            return f"retrying after {self._backing_off[0]} at {self.name}" if self._backing_off else None
        if pace.is_closed:
            return f"waiting for the rate limit of {self.name}"
        if self._ceiling_due >= pace.due:
            return "waiting for --rpm"
        return f"slowed to the rate limit of {self.name}"


_in_use: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, object, float | None], Limiter] = WeakValueDictionary()
"""A limiter lasts as long as a client holds it."""


def limiter_for(url: str, rpm: float | None) -> Limiter:
    """The limiter that this event loop's clients share for an address."""
    origin = addresses.origin(url)
    key = asyncio.get_running_loop(), origin, rpm
    return _in_use.setdefault(key, Limiter(origin[1] or "the model", rpm))


def why_waiting() -> str | None:
    """Why requests of this event loop are waiting, if any are."""
    return next(filter(None, map(Limiter.reason, _of_this_loop())), None)


def any_is_limited() -> bool:
    """Whether an address that this event loop calls is at its limit."""
    return any(limiter.is_limited for limiter in _of_this_loop())


def _of_this_loop() -> list[Limiter]:
    running = asyncio.get_running_loop()
    return [limiter for (loop, _, _), limiter in list(_in_use.items()) if loop is running]
