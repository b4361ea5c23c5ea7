"""What a run really spent, and `--max-cost`.

A trial starts only if there is room for it to cost as much as the most expensive so far.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import TypedDict

from steelyard.core.trial import TrialSummary
from steelyard.core.usage import Probes, total
from steelyard.providers import budget
from steelyard.runs.results import Results

_ROUNDING = 1e-9


class Spent(TypedDict):
    """What really went to providers."""

    requests: int
    cost_usd: float | None


def spent(results: Results) -> Spent:
    """With judges, users' models and failed requests, and without copied trials and shared replies."""
    is_regrade = results.manifest.notes.regraded_from is not None
    probes = results.manifest.probes or Probes()
    requests = probes.requests
    costs = [probes.cost_usd]
    for trial in _every_trial(results) if is_regrade else paid_trials(results):
        was_run_here = not is_regrade or trial.details.after_regrade
        user = trial.details.user if was_run_here else None
        for judge in filter(None, (trial.details.judge, user)):
            requests += judge.requests
            if judge.cost_usd is not None or trial.error is None:
                costs.append(judge.cost_usd)
        if was_run_here:
            replayed = trial.details.shared.replayed if trial.details.shared else 0
            requests += (trial.metrics.requests or 0) - replayed
            is_unseen = trial.metrics.requests is None and trial.error is None
            costs.append(None if is_unseen else _cost_of_replies(trial))
        costs.append(trial.metrics.torn_cost_usd or 0)
    return {"requests": requests, "cost_usd": total(costs)}


def spent_by(runs: Iterable[Results]) -> Spent:
    """What some runs took together."""
    each = list(map(spent, runs))
    costs = [one["cost_usd"] for one in each]
    return {"requests": sum(one["requests"] for one in each), "cost_usd": total([0, *costs])}


def cost_of(trial: TrialSummary) -> float | None:
    """What was paid for a trial, with its judges and torn replies. None where it got a reply of unknown cost."""
    cost = _cost_of_replies(trial)
    return None if cost is None else cost + _side_costs(trial)


def _cost_of_replies(trial: TrialSummary) -> float | None:
    shared = trial.details.shared
    cost = shared.paid_usd if shared else trial.metrics.cost_usd
    if cost is None:
        got_no_reply = trial.error is not None and not trial.metrics.turns
        sent_nothing = trial.metrics.requests is None  # as a Python function, whose requests are not seen
        if not (got_no_reply or sent_nothing):
            return None
    return cost or 0


def _side_costs(trial: TrialSummary) -> float:
    """What was paid for a trial besides the target's replies."""
    helpers = filter(None, (trial.details.judge, trial.details.user))
    return sum(helper.cost_usd or 0 for helper in helpers) + (trial.metrics.torn_cost_usd or 0)


def paid_trials(results: Results) -> Iterable[TrialSummary]:
    """The trials that a run paid for: also those that were run again, but none that was copied."""
    return (trial for trial in _every_trial(results) if not trial.details.reused)


def _every_trial(results: Results) -> Iterable[TrialSummary]:
    return (trial for arm in results.values() for trial in arm.every_trial())


class SpendingCap:
    """What has been spent, against a limit."""

    def __init__(self, limit: float, earlier: Iterable[TrialSummary] = ()) -> None:
        self._limit = limit
        self.spent = 0.0
        self._torn = 0.0
        self._highest = 0.0
        self._highest_unshared = 0.0
        """The most that a trial would have cost without shared replies."""
        self._priced: set[str] = set()
        """The targets that have had a trial of known cost."""
        self._unpriced: set[str] = set()
        """The targets that have had only replies of unknown cost."""
        self._running = 0
        self._changed = asyncio.Condition()
        for trial in earlier:
            self.add(trial)
        self._torn_so_far = self._torn
        """With the torn replies of the trials under way."""

    def add_torn(self, cost: float) -> None:
        """See `Budget`."""
        self._torn_so_far += cost

    @property
    def is_spent(self) -> bool:
        """See `Budget`."""
        return self.left <= self._limit * _ROUNDING

    @property
    def left(self) -> float:
        """See `Budget`."""
        under_way = max(0, self._torn_so_far - self._torn)
        return self._limit - self.spent - under_way

    def add(self, trial: TrialSummary) -> None:
        """Count a trial. One of unknown cost counts as the most expensive."""
        cost = cost_of(trial)
        if cost is None:
            cost = max(self._highest, _side_costs(trial))
            if trial.target not in self._priced and not (trial.error and self._priced):
                self._unpriced.add(trial.target)
        elif cost or not trial.error or trial.metrics.turns:
            self._priced.add(trial.target)
            self._unpriced.discard(trial.target)
        self.spent += cost
        self._torn += trial.metrics.torn_cost_usd or 0
        self._highest = max(self._highest, cost)
        self._highest_unshared = max(self._highest_unshared, cost, trial.metrics.cost_usd or 0)

    def is_surprised_by(self, trial: TrialSummary) -> bool:
        """Whether a trial cost more than the room that was kept for it."""
        cost = cost_of(trial)
        return not self._highest if cost is None else cost > self._highest

    @property
    def reached(self) -> bool:
        """Whether even a round that has begun must end."""
        return self.spent >= self._limit or bool(self._unpriced)

    def _fits(self, targets: Sequence[str]) -> bool:
        """A target's first trial runs alone: what a cheap target costs says nothing of an expensive one."""
        if self._unpriced or (self._running and not self._priced.issuperset(targets)):
            return False
        each = self._highest_unshared if self._running else self._highest  # all that run at once may fork
        reserved = (self._running + len(targets)) * each
        return self.spent + reserved <= self._limit * (1 + _ROUNDING)

    @asynccontextmanager
    async def room_for(self, targets: Sequence[str]) -> AsyncIterator[bool]:
        """Wait until these trials fit beside those under way. Gives False if they never will."""
        async with self._changed:
            await self._changed.wait_for(lambda: self._fits(targets) or not self._running)
            fits = self._fits(targets)
            self._running += len(targets)
        try:
            with budget.within(self):
                yield fits
        finally:
            self._running -= len(targets)
            async with self._changed:
                self._changed.notify_all()

    def refusal(self) -> str:
        """Why the run stops."""
        if self._unpriced:
            return "The server reports no usage, so the cost is unknown and --max-cost cannot be kept."
        torn = f" (${self._torn:.4g} of it on replies that broke off)" if self._torn else ""
        return f"It has spent ${self.spent:.4g}{torn}, and more trials could pass --max-cost {self._limit:g}."
