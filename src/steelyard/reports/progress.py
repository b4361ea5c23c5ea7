"""Progress on stderr: a bar in a terminal, and an occasional line in a log."""

import asyncio
import os
import sys
import time

from steelyard.core.trial import TrialSummary
from steelyard.runs.control import RunControl
from steelyard.runs.results import Results

_WIDTH = 24
_SECONDS_IN_TERMINAL = 0.1
_SECONDS_IN_LOG = 10
_TICK_SECONDS = 0.5


class Progress:
    """An observer that never stops the run."""

    def __init__(self) -> None:
        self._in_terminal = sys.stderr.isatty()
        self._interval = _SECONDS_IN_TERMINAL if self._in_terminal else _SECONDS_IN_LOG
        self._timer: asyncio.TimerHandle | None = None

    def run_started(self, results: Results, control: RunControl) -> None:
        scored = [trial for trial in results.summaries() if trial.error is None]
        self._control = control
        self._has_waited = False
        self._started = time.monotonic()
        self._planned = max(results.manifest.plan.size * len(results), len(scored))
        self._passes = control.schedule.passes
        self._untimed = len(scored)
        """The trials that are done, but tell nothing of the pace."""
        self._cold = set(results) if results.manifest.options.jobs == 1 else set()
        """Where trials run one at a time, the targets whose first trial, which may load a model, is still to end."""
        self._last_ended = self._started
        self._done = len(scored)
        self._passed = sum(trial.outcome == "pass" for trial in scored)
        self._errors = 0
        self._draw()
        self._set_timer()

    def trial_ended(self, trial: TrialSummary) -> None:
        if trial.id in self._control.to_run_again:
            return
        self._time(trial)
        schedule = self._control.schedule
        if schedule.passes != self._passes:  # the gate has added pairs
            self._passes = schedule.passes
            self._planned = self._done + 1 + schedule.trials_left()
        self._done += 1
        self._planned = max(self._planned, self._done)
        self._passed += trial.outcome == "pass"
        self._errors += trial.error is not None
        if self._is_due():
            self._draw()

    def _time(self, trial: TrialSummary) -> None:
        ended = time.monotonic()
        if trial.target in self._cold:
            self._cold.remove(trial.target)
            self._untimed += 1
            self._started += ended - self._last_ended
        self._last_ended = ended

    def _is_due(self) -> bool:
        return time.monotonic() - self._drawn > self._interval

    def _set_timer(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)

    def _tick(self) -> None:
        """No trial ends while the run waits, so the clock must redraw. A log hears of the first wait at once."""
        is_waiting = self._control.why_waiting() is not None
        if self._in_terminal or (is_waiting and (self._is_due() or not self._has_waited)):
            self._draw()
        self._has_waited |= is_waiting
        self._set_timer()

    def _draw(self) -> None:
        self._drawn = time.monotonic()
        filled = _WIDTH * self._done // self._planned
        line = f"[{'#' * filled:.<{_WIDTH}}] {self._done:,}/{self._planned:,}  {self._passed:,} passed"
        if self._errors:
            line += f", {self._errors:,} with errors"
        if self._control.to_run_again:
            line += f", {len(self._control.to_run_again):,} to run again"
        if timed := self._done - self._untimed:
            until = self._last_ended if self._cold else self._drawn
            pace = (until - self._started) / timed
            minutes, seconds = divmod(int(pace * (self._planned - self._done)), 60)
            line += f"  {minutes}:{seconds:02} left"
        if reason := self._control.why_waiting():
            line += f"  ({reason})"
        if self._in_terminal:
            sys.stderr.write(f"\r{line[: _columns() - 1]}\x1b[K")  # a line that wraps could not be drawn over
        else:
            sys.stderr.write(f"{line}\n")
        sys.stderr.flush()

    def clear(self) -> None:
        """Take the bar off the screen."""
        if self._timer:
            self._timer.cancel()
        if self._in_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _columns() -> int:
    """The terminal's width, or no limit where it has none."""
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or sys.maxsize
    except OSError:
        return sys.maxsize
