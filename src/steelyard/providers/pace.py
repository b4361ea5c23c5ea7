"""Learn how fast an address takes requests from the ones that it rejects. It has no clock: times are passed in.

A provider's limit may be a fixed window, a sliding one or a token bucket, and count requests or tokens. One method
serves them all. When the limit is reached, single probes find the moment that it lifts. Requests then go out evenly,
at the rate that was accepted since the limit was last reached, and in time ever faster, until it is reached again.
"""

import math
from typing import NamedTuple

LONGEST_PROBE = 5.0
"""Seconds between probes, at most."""
_FIRST_PROBE = 0.1
_PROBE_GROWTH = 1.6

_FIRST_GAP = 0.03
"""Seconds between requests after the limit is first reached, when nothing is known of its rate."""
_LONGEST_GAP = 20.0
_NO_GAP = 0.001
_SEARCH_GROWTH = 5.0
"""How much the gap can grow at once. One measurement may span a long pause and few requests."""
_MEASURED_GROWTH = 1.5
"""The same, once a measurement has been within reach."""
_MARGIN = 1.03
"""The gap is this much longer than measured."""

_STEADY = 70
"""Over this many requests the gap shrinks to about a third: slowly at first, and then fast."""
_STEADY_AFTER_WAIT = 450
"""The same where reaching the limit costs a wait that the provider asks for, and the rate is well known."""
_WELL_KNOWN = 8
"""Accepted requests that make a good measurement."""
_PACING_WORKS = 20
"""Requests accepted between two limits, for every two rejected, that show the gap to be about right."""
_FUTILE_GROWTH = 2.5
"""A limit measures the same at any pace. Rejections whose measure grows this much do not depend on the rate."""
_SCATTERED = 6
"""Nor do more than this many rejections that come at a steady pace, too scattered to show a limit."""
_DOUBT_LASTS = 150
"""After this many more rejections, slowing down is tried again."""


class Ticket(NamedTuple):
    """One request that was let out."""

    number: int
    sent: float


class _Cycle:
    """What has happened since the limit was last reached."""

    def __init__(self, started: float, sent_before: int, wait: float) -> None:
        self.started = started
        self.sent_before = sent_before
        self.wait = wait
        """The seconds that the provider asked for at its start."""
        self.rejected: set[int] = set()

    def accepted(self, sent: int) -> int:
        """Its requests that have not been rejected, given how many were ever sent."""
        return sent - self.sent_before - len(self.rejected)

    def measured_gap(self, now: float, sent: int) -> float:
        """The allowance was used up at both of its ends, so what was accepted in between shows the rate.

        A wait that is asked for is rounded up, so the time of the sending is not added to it.
        """
        sending = now - self.started - self.wait
        return max(sending, self.wait) / self.accepted(sent)

    def run_around(self, number: int) -> int:
        """How many requests in a row were rejected. Their answers can come in any order."""
        first = number
        while first - 1 in self.rejected:
            first -= 1
        last = number
        while last + 1 in self.rejected:
            last += 1
        return last - first + 1


class Pace:
    """When the next request to one address may go out."""

    def __init__(self) -> None:
        self.due = -math.inf
        """No request goes out before this, nor before `paused_until`."""
        self.paused_until = -math.inf
        """The end of the wait that the provider has asked for."""
        self._sent = 0
        self._cycle = _Cycle(0, 0, 0)

        self._gap = 0.0
        """Seconds between requests; 0 where no limit is known."""
        self._starting_gap = 0.0
        self._steady_for = _STEADY
        self._measurements: list[float] = []
        """Of the gap, since pacing last worked. Empty while the gap is a guess."""
        self._rejections_needed = 1
        """How many in a row show a limit. More, where slowing down has not helped."""
        self._doubt_lasts = 0

        self._probe_wait = 0.0
        """Seconds from a rejected probe to the next; 0 while the address is open."""
        self._probe: int | None = None
        self._rejection_seconds = 0.0
        """How long the last rejection took to come."""

    @property
    def is_closed(self) -> bool:
        """Whether only probes go out."""
        return self._probe_wait > 0

    @property
    def is_limited(self) -> bool:
        """Whether requests are being spaced out."""
        return self._gap > 0

    def send(self, now: float) -> Ticket:
        """Note that a request goes out."""
        self._sent += 1
        if self._probe is not None:  # its rejection would have come by now
            self._open()
        if self.is_closed:
            self._probe = self._sent
            self.due = now + max(self._gap, 2 * self._rejection_seconds)
        elif self._gap:
            self._speed_up()
            self.due = now + self._gap
        return Ticket(self._sent, now)

    def pause(self, until: float) -> None:
        """Send nothing before a time that the provider has named."""
        self.paused_until = max(self.paused_until, until)

    def used_up(self, ticket: Ticket, now: float, renewed_in: float) -> None:
        """Note a reply whose headers say that it took the last of the allowance. At the right pace, many do."""
        is_stale = now - ticket.sent > renewed_in  # headers are written when a request comes, not when it is answered
        if is_stale or self._measurements or ticket.number <= self._cycle.sent_before:
            return
        self.pause(now + renewed_in)
        if not self.is_closed or ticket.number == self._probe:
            self._reach_limit(now, renewed_in)

    def rejected(self, ticket: Ticket, now: float, wait: float) -> None:
        """Note a rejection, with the seconds of the wait that it asks for, or 0."""
        self.pause(now + wait)
        self._rejection_seconds = now - ticket.sent
        cycle = self._cycle
        if ticket.number <= cycle.sent_before:  # it was under way when the limit was reached
            return
        cycle.rejected.add(ticket.number)
        self._doubt_lasts -= 1
        if not self._doubt_lasts:
            self._rejections_needed = 1
        needed = self._rejections_needed
        if not (wait or self._gap):  # a single one may be chance
            needed += 1
        if self.is_closed or (self._gap and not cycle.accepted(self._sent)):
            self._close(now, max(self._probe_wait * _PROBE_GROWTH, _FIRST_PROBE), wait)
        elif cycle.run_around(ticket.number) >= needed:
            self._reach_limit(now, wait)
        elif self._gap and len(cycle.rejected) > max(_SCATTERED, cycle.accepted(self._sent) / 3):
            self._doubt()
            self._drop_gap()

    def forget(self) -> None:
        """Stop holding requests back, except for a wait that the provider has asked for."""
        self._open()
        self._drop_gap()
        self.due = -math.inf

    def _open(self) -> None:
        self._probe = None
        self._probe_wait = 0.0

    def _close(self, now: float, probe_wait: float, asked: float) -> None:
        self._probe = None
        self._probe_wait = min(probe_wait, LONGEST_PROBE)
        self.due = now + (asked or self._probe_wait)

    def _drop_gap(self) -> None:
        self._gap = 0.0
        self._measurements = []

    def _doubt(self) -> None:
        """Slowing down has not helped, so it will take more to show a limit."""
        self._rejections_needed *= 4
        self._doubt_lasts = _DOUBT_LASTS
        self._measurements = []

    def _speed_up(self) -> None:
        progress = self._cycle.accepted(self._sent) / self._steady_for
        self._gap = self._starting_gap * math.exp(-(progress**2))
        if self._gap < _NO_GAP:
            self._drop_gap()

    def _reach_limit(self, now: float, wait: float) -> None:
        accepted = self._cycle.accepted(self._sent)
        self._gap = self._starting_gap = self._next_gap(now, accepted) if self._gap else _FIRST_GAP
        is_well_known = bool(self._measurements) and accepted >= _WELL_KNOWN
        self._steady_for = _STEADY_AFTER_WAIT if wait and is_well_known else _STEADY
        self._cycle = _Cycle(now, self._sent, wait)
        self._close(now, _FIRST_PROBE, wait)

    def _next_gap(self, now: float, accepted: int) -> float:
        measured = min(self._cycle.measured_gap(now, self._sent) * _MARGIN, _LONGEST_GAP)
        if not self._measurements:
            within_reach = self._starting_gap * _SEARCH_GROWTH
            if measured <= within_reach:
                self._measurements = [measured]
            return min(measured, within_reach)
        has_worked = accepted >= _PACING_WORKS * max(1, len(self._cycle.rejected) / 2)
        if has_worked:
            self._measurements = []
        self._measurements.append(measured)
        gap = min(measured, self._starting_gap * _MEASURED_GROWTH)
        if gap > max(self._measurements[:2]) * _FUTILE_GROWTH:
            self._doubt()
            return _FIRST_GAP
        return gap
