"""How many rounds run at once."""

import math
import statistics
from collections import deque

from steelyard.core.trial import TrialSummary
from steelyard.providers.limiter import any_is_limited

MOST_JOBS = 256
"""What the jobs of a run without -j can grow to."""
_RAMP = ((1, 0.5), (4, 1.5))
"""Jobs, and for how many seconds, until a round has ended: a wrong key costs a few requests, not one for each job."""
_QUEUEING = 1.5
"""Replies that take this many times as long as at first show a server that queues requests instead of rejecting."""
_JITTER_MS = 50
_NEEDED_FOR_EACH_WASTED = 9


class Concurrency:
    """It ramps up to `usual`. Where `most` is higher, it then doubles until an address is limited or slows down."""

    def __init__(self, usual: int, most: int) -> None:
        self.usual = usual
        self.can_grow = most > usual
        self._most = most
        self._level = usual
        self._ramp = deque(_RAMP)
        self._log_times: list[float] = []
        """Of the trials since the level was last reviewed."""
        self._first_ms: float | None = None

    @property
    def jobs(self) -> int:
        """How many rounds may run now."""
        return min(self._ramp[0][0], self._level) if self._ramp else self._level

    @property
    def ramp_seconds(self) -> float | None:
        """How long this step of the ramp lasts. None once the ramp is over."""
        return self._ramp[0][1] if self._ramp else None

    def ramp_up(self) -> None:
        """Go to the ramp's next step."""
        if self._ramp:
            self._ramp.popleft()

    def end_ramp(self) -> None:
        """Note that the targets answer."""
        self._ramp.clear()

    def add(self, trial: TrialSummary) -> None:
        """Learn from a trial. Each level is reviewed after twice as many trials as it has jobs."""
        milliseconds = trial.metrics.ttft_ms or trial.metrics.latency_ms
        if not (self.can_grow and milliseconds):
            return
        self._log_times.append(math.log(milliseconds + _JITTER_MS))
        if len(self._log_times) >= 2 * self._level:
            self._review(math.exp(statistics.fmean(self._log_times)))
            self._log_times.clear()

    def _review(self, typical_ms: float) -> None:
        self._first_ms = self._first_ms or typical_ms
        if typical_ms > _QUEUEING * self._first_ms and self._level > self.usual:
            self._level = max(self.usual, self._level // 2)
            self._most = self._level
        elif not any_is_limited():
            self._level = min(2 * self._level, self._most)

    def horizon(self, look: int, planned: int) -> int:
        """How many pairs may have started while the first `look` have not all ended. A stop there wastes the rest.

        They are at most a tenth of those that ran.
        """
        return min(planned, look + look // _NEEDED_FOR_EACH_WASTED)
