"""When a request goes out, and whether it is sent again. A direct endpoint and the meter follow the same rules."""

import random
from collections.abc import Hashable, Mapping

from steelyard.core import limits
from steelyard.core.errors import KINDS, TrialError
from steelyard.providers import budget, hints
from steelyard.providers.faults import WaitAskedError
from steelyard.providers.limiter import Limiter
from steelyard.providers.pace import Ticket

_FIRST_WAIT = 0.25
_LONGEST_WAIT = 30.0
_LONGEST_LIMIT_WAIT = 60.0
_RETRIES_AHEAD = 5
"""These go before new requests. Later ones do not, lest a request that is always rejected hold up the rest."""
_LAST_TRIES = 2
_WAITS_BELIEVED = 2
"""A request that is told to wait more often than this says more about itself than about the address's rate."""
_FEWEST_PROBES = 5
"""However few retries are allowed, the pace is kept until this many probes have failed."""
_RETRIES_UNREACHED = 2
"""For a server that has never answered, and so is more likely absent than restarting."""


def pause_after_outage(retries: int) -> float:
    """The seconds before work that has used up its retries is done again: as long as they took."""
    return sum(map(_backoff, range(retries)))


def _can_wait_out(error: TrialError) -> bool:
    return KINDS[error.kind].retry and (error.retry_after or 0) <= limits.RETRY_AFTER_SECONDS


def _backoff(retry: int) -> float:
    """The seconds before a retry, counted from 0."""
    return min(_FIRST_WAIT * 2.0**retry, _LONGEST_WAIT)


def _limit_backoff(retry: int) -> float:
    """It grows faster, so that five retries outlast a limit that is counted by the minute."""
    return min(_FIRST_WAIT * 4.0**retry, _LONGEST_LIMIT_WAIT)


class Tries:
    """The tries of one request."""

    _ticket: Ticket

    def __init__(self, limiter: Limiter, retries: int, subject: Hashable | None = None) -> None:
        """`subject` is the same for requests that ask the same. Without it, this one is unlike any other."""
        self._limiter = limiter
        self._subject = object() if subject is None else subject
        self._allowed = retries
        self._used = 0
        self._sent = 0
        self._named_waits = 0
        self._lets_another_probe = False
        self._headers: Mapping[str, str] = {}
        """Those of the present try, if it got status 200."""

    @property
    def _is_starving(self) -> bool:
        """A large request can lose a limit on tokens to small ones again and again. For its last tries, they wait."""
        return self._used > max(0, self._allowed - _LAST_TRIES)

    async def wait_for_turn(self) -> None:
        """Wait until the next try may go out."""
        is_early_retry = 0 < self._sent <= _RETRIES_AHEAD and not self._lets_another_probe
        self._ticket = await self._limiter.turn(ahead=self._is_starving or is_early_retry)
        self._sent += 1
        self._headers = {}

    def observe(self, headers: Mapping[str, str]) -> None:
        """Learn from the headers of a response with status 200. Its body may still hold a rejection."""
        self._headers = headers
        if renewed_in := hints.renewed_in(headers):
            self._limiter.used_up(self._ticket, renewed_in)

    def succeeded(self) -> None:
        """Note that the reply is complete."""
        self._limiter.accepted(self._ticket)

    def _with_named_wait(self, error: TrialError) -> TrialError:
        """Azure reports a rate limit inside a stream, and its wait in the headers that came before."""
        if error.kind != "rate_limit" or error.retry_after is not None:
            return error
        wait = hints.asked_wait(self._headers, "")
        if wait and wait <= limits.RETRY_AFTER_SECONDS:
            return WaitAskedError(error.kind, error.message, wait)
        return error

    def report(self, error: TrialError) -> None:
        """Tell the other requests to this address what a failure means for them."""
        error = self._with_named_wait(error)
        if not _can_wait_out(error):
            return
        if error.kind == "rate_limit":
            names_wait = isinstance(error, WaitAskedError)
            if names_wait:
                self._named_waits += 1
            shows_pace = not names_wait or self._named_waits <= _WAITS_BELIEVED
            self._limiter.rejected(self._ticket, error.retry_after or 0, self._subject, shows_pace)
        elif error.retry_after:
            self._limiter.pause(error.retry_after)

    async def back_off(self, error: TrialError) -> None:
        """Report a failure and wait before the next try. Raises the error if no further try is allowed."""
        error = self._with_named_wait(error)
        self.report(error)
        if not _can_wait_out(error) or budget.is_spent():
            raise error
        if error.kind == "rate_limit":
            await self._limiter.back_off(self._wait_for_limit(error), "the rate limit")
        else:
            await self._limiter.back_off(self._use_retry(error), f"a fault ({error.kind})")
        if budget.is_spent():  # by other requests, meanwhile
            raise error

    def _use_retry(self, error: TrialError) -> float:
        allowed = self._allowed
        if error.kind == "unreachable" and not self._limiter.has_accepted:
            allowed = min(allowed, _RETRIES_UNREACHED)
        if self._used >= allowed:
            raise error
        self._used += 1
        return _backoff(self._used - 1) * random.uniform(0.75, 1)

    def _wait_for_limit(self, error: TrialError) -> float:
        """While an address that has worked rejects everything, the retries are the address's and not each request's."""
        limiter = self._limiter
        refusal = limiter.refusal
        assert refusal
        patience = sum(map(_limit_backoff, range(self._allowed)))
        if refusal.probes >= self._allowed and refusal.seconds >= patience:
            if refusal.probes >= _FEWEST_PROBES:
                limiter.stop_probing()
            raise error
        # It has waited as long as it was told to, and no other request shows that the address is closed.
        is_singled_out = isinstance(error, WaitAskedError) and (len(refusal.subjects) == 1 or self._is_starving)
        self._lets_another_probe = is_singled_out and refusal.probes > 0
        if limiter.has_accepted and refusal.probes and not is_singled_out:
            return _FIRST_WAIT
        wait = self._use_retry(error)
        if not limiter.has_accepted and error.retry_after is None:
            return _limit_backoff(self._used - 1)
        if self._is_starving:
            limiter.pause(wait)
            return 0
        return wait
