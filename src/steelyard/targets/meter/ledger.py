"""What one trial has used, and the limits on it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from steelyard.core.attempt import Attempt
from steelyard.core.errors import TrialError
from steelyard.core.trial import Stop
from steelyard.core.usage import Request
from steelyard.targets.limits import TrialLimits


class Ledger:
    """Writes requests into an attempt, and says when the agent must be stopped."""

    def __init__(self, attempt: Attempt, limits: TrialLimits) -> None:
        self.attempt = attempt
        self.limits = limits
        self.step = 0
        self.in_flight = 0
        self.halted = asyncio.Event()
        self.error: TrialError | None = None
        """The provider's last failure, until a later request succeeds."""
        self.out_of_turns = False
        """Whether this step has had the replies that its case allows."""
        self._last_failure: TrialError | None = None
        self._rate_limited = 0
        self._left_at: float | None = None
        """When a failed request was left to the agent to repeat."""
        self._waiting = 0
        self._lost_seconds = 0.0
        self._counted_until = perf_counter()

    @property
    def lost_seconds(self) -> float:
        """Spent so far in pacing, on requests that the provider failed, and in waiting to repeat them."""
        self._count_time()
        return self._lost_seconds

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """A request is held back meanwhile."""
        self._count_time()
        self._waiting += 1
        try:
            yield
        finally:
            self._count_time()
            self._waiting -= 1

    @contextmanager
    def sending(self) -> Iterator[None]:
        """A request is with the provider meanwhile."""
        self._count_time()
        self.in_flight += 1
        try:
            yield
        finally:
            self._count_time()
            self.in_flight -= 1

    def _count_time(self) -> None:
        now = perf_counter()
        if self._waiting:
            self._lose(now - self._counted_until)
        self._counted_until = now

    def _lose(self, seconds: float) -> None:
        """The timeout gets all lost time back. Latency keeps the part in which another request was under way."""
        self._lost_seconds += seconds
        if not (self.in_flight or self.halted.is_set()):
            waited_ms = self.attempt.waited_ms
            waited_ms[self.step] = waited_ms.get(self.step, 0) + seconds * 1000

    def begin(self, step: int) -> None:
        """Count what follows towards another prompt."""
        self._count_time()
        self.step = step
        self._left_at = None
        self.out_of_turns = False

    def admits(self) -> bool:
        """Whether one more request may go out. Reaching a limit of the target halts the trial."""
        if self.halted.is_set():
            return False
        attempt = self.attempt
        limits = self.limits
        turns = self.in_flight + sum([request.step == self.step for request in attempt.requests])
        requests = self.in_flight + len(attempt.requests)
        failures = attempt.failed_requests - self._rate_limited
        if limits.ends_step(turns):
            self.out_of_turns = True
        elif reason := limits.bars_request(turns, requests):
            self.give_up(reason)
        elif limits.max_requests and requests + failures >= limits.max_requests and self._last_failure:
            self.halt(self._last_failure)  # the provider's failures used them up, not the agent
        return not (self.out_of_turns or self.halted.is_set())

    def record(self, request: Request) -> None:
        """Add a request that got a reply, and halt if it passed the limit on tokens or cost."""
        self.attempt.requests.append(request)
        if self.halted.is_set():
            return
        self.error = None
        if reason := self.limits.overspent(self.attempt):
            self.give_up(reason)

    def failed(self, error: TrialError, seconds: float) -> None:
        """Count a request that the provider failed after so many seconds."""
        self._count_time()
        if not self._waiting:
            self._lose(seconds)
        self.attempt.failed_requests += 1
        if error.kind == "rate_limit":
            self._rate_limited += 1
        self._last_failure = error
        if not self.halted.is_set():
            self.error = error

    def left_to_agent(self) -> None:
        """Note that the agent must repeat a request, which it does after a pause of its own."""
        self._left_at = perf_counter()

    def requested(self) -> None:
        """Note a request of the agent's. It ends such a pause."""
        self._count_time()
        if self._left_at is not None and not self._waiting:
            self._lose(perf_counter() - self._left_at)
        self._left_at = None

    def halt(self, error: TrialError) -> None:
        """End the trial as an error."""
        if not self.halted.is_set():
            self.error = error
            self.halted.set()

    def give_up(self, reason: str, stop: Stop = "limit") -> None:
        """End the trial as the target's own failure."""
        if not self.halted.is_set():
            self.attempt.give_up(stop, reason)
            self.error = None
            self.halted.set()

    def warn(self, text: str) -> None:
        """Add a warning to the trial, once."""
        self.attempt.warn(text)
