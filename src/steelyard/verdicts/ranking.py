"""Rank several targets: which is the best, which cannot be told from it, and which give the most for their cost."""

import math
from collections.abc import Collection, Mapping
from typing import Literal

from msgspec import Struct

from steelyard.core.metrics import columns
from steelyard.core.trial import Pair
from steelyard.core.usage import total
from steelyard.core.verdict import Alpha
from steelyard.runs.results import Arm
from steelyard.stats import sequential
from steelyard.stats.paired import Sums, rate_interval
from steelyard.verdicts.pairing import paired
from steelyard.verdicts.rates import PassRate, Rates

Standing = Literal["best", "not shown to be behind", "behind", "no score"]
BEHIND_ALPHA = 0.05
"""The chance that the truly best target is shown to be behind any other, at any look of a run."""
_ENOUGH_TO_LEAD = 0.8
"""The share of the most scored trials that the first target needs to be the best, unless it is shown to be ahead."""
_REAL_SAVING = 0.1
"""How much less a pass must cost, to be better value."""
_DIGITS = 9


class Ranked(Struct, kw_only=True):
    """One target's place. `low` and `high` are the 95% interval of its pass rate."""

    target: str
    standing: Standing
    trials: int
    pass_rate: float | None = None
    low: float | None = None
    high: float | None = None
    mean_score: float | None = None
    delta: float | None = None
    """Its pass rate minus the first's, on the pairs that both have. Where none passes, it is of the mean score."""
    delta_low: float | None = None
    delta_high: float | None = None
    cost_usd: float | None = None
    """For one trial, as are the next two."""
    output_tokens: float | None = None
    latency_ms: float | None = None
    best_value: bool = False
    """Whether a pass costs clearly less than with any target above it. The first target is so only if no other is."""
    errors: int = 0
    dropped: bool = False
    """Whether `--best` found it behind, and ran no more of it."""


def rank(
    arms: Mapping[str, Arm],
    rates: Mapping[str, Rates],
    order: list[Pair],
    could_stop: bool,
    dropped: Collection[str] = (),
) -> list[Ranked]:
    """The highest pass rate first. Targets may have stopped at different places, so the first may not be the best."""
    entries = [_entry(arm, rates[name].overall, order, name in dropped) for name, arm in arms.items()]
    ranking = sorted(entries, key=_place, reverse=True)
    first, *others = ranking
    if not first.trials:
        return ranking
    contest = _Contest(arms, order, behind_alpha(len(arms), len(order) if could_stop else None))
    enough = _ENOUGH_TO_LEAD * max(entry.trials for entry in ranking if entry.dropped == first.dropped)
    well_tried = next(entry for entry in ranking if entry.trials >= enough)
    for entry in others:
        contest.measure(entry, first)
        if well_tried is not first and contest.is_behind(entry, well_tried):
            entry.standing = "behind"
    is_clear = well_tried is first or well_tried.standing == "behind"
    scores_anything = first.pass_rate or first.mean_score
    first.standing = "best" if is_clear and scores_anything else "not shown to be behind"
    contest.mark_best_value(ranking)
    return ranking


def behind_alpha(targets: int, planned: int | None) -> float:
    """The nominal alpha of one comparison at one look. `planned` is the number of pairs, if the run can stop early."""
    alpha = BEHIND_ALPHA / max(2, targets - 1)
    if planned is None:
        return alpha
    return sequential.pocock_alpha(alpha, len(sequential.looks(planned)) + 1)


class _Contest:
    """Compares two targets on the pairs that both have a score for."""

    def __init__(self, arms: Mapping[str, Arm], order: list[Pair], alpha: float) -> None:
        self._arms = arms
        self._order = order
        self._alpha = Alpha(alpha, alpha)

    def _sums(self, metric: str, first: Ranked, second: Ranked) -> Sums:
        pairs = paired(self._arms[first.target], self._arms[second.target], self._order)
        return Sums.of_complete(*columns(metric, pairs))

    def _quality_sums(self, leader: Ranked, entry: Ranked) -> Sums:
        return self._sums("pass_rate" if leader.pass_rate else "mean_score", leader, entry)

    def is_behind(self, entry: Ranked, rival: Ranked) -> bool:
        """Whether a target is shown to be worse than another."""
        interval = rate_interval(self._quality_sums(rival, entry), self._alpha)
        return interval is not None and interval[1] < 0

    def measure(self, entry: Ranked, first: Ranked) -> None:
        """Fill in a target's difference from the first, and its standing."""
        sums = self._quality_sums(first, entry)
        if interval := rate_interval(sums, self._alpha):
            entry.delta = sums.d / sums.n
            entry.delta_low, entry.delta_high = interval
            is_behind = entry.dropped or entry.delta_high < 0
            entry.standing = "behind" if is_behind else "not shown to be behind"
        elif entry.trials:  # it shares no scored pair with the first
            entry.standing = "behind" if entry.dropped else "not shown to be behind"

    def mark_best_value(self, ranking: list[Ranked]) -> None:
        """The Pareto frontier of rank and cost for a pass. It needs a cost for at least two targets."""
        priced = [entry for entry in ranking if entry.cost_usd is not None and entry.pass_rate and not entry.dropped]
        if len(priced) < 2:
            return
        first, *others = priced
        cheapest = 1.0
        for entry in others:
            cost = self._relative_cost_of_a_pass(entry, first)
            if cost < cheapest * (1 - _REAL_SAVING):
                entry.best_value = True
                cheapest = cost
        first.best_value = not any(entry.best_value for entry in others)

    def _relative_cost_of_a_pass(self, entry: Ranked, first: Ranked) -> float:
        costs = self._sums("cost_usd", first, entry)
        passes = self._sums("pass_rate", first, entry)
        own_passes = passes.x + passes.d
        if not (costs.x and passes.x and own_passes):
            return math.inf
        return (costs.x + costs.d) / costs.x * passes.x / own_passes


def _entry(arm: Arm, rate: PassRate | None, order: list[Pair], dropped: bool) -> Ranked:
    errors = sum(pair in arm.by_pair and arm.lacks(pair) for pair in order)
    if rate is None:
        return Ranked(target=arm.name, standing="no score", trials=0, errors=errors)
    scored = [arm.by_pair[pair] for pair in order if not arm.lacks(pair)]
    whole = [trial.metrics for trial in scored if not trial.cut]
    return Ranked(
        target=arm.name,
        standing="no score",
        trials=rate.trials,
        pass_rate=rate.pass_rate,
        low=rate.low,
        high=rate.high,
        mean_score=_mean([trial.score for trial in scored]),
        cost_usd=_rounded(_mean([used.cost_usd for used in whole])),
        output_tokens=_mean([used.output_tokens for used in whole]),
        latency_ms=_mean([trial.metrics.latency_ms for trial in scored]),
        errors=errors,
        dropped=dropped,
    )


def _mean(values: list[float | None]) -> float | None:
    known: float | None = total(values)
    return None if known is None or not values else known / len(values)


def _rounded(value: float | None) -> float | None:
    """Equal costs stay equal, whatever the number of trials that they are the mean of."""
    return None if value is None else float(f"{value:.{_DIGITS}g}")


def _place(entry: Ranked) -> tuple[bool, bool, float, float, float]:
    """Among equals, the cheaper is the better, and one of unknown cost comes last."""
    cost = math.inf if entry.cost_usd is None else entry.cost_usd
    return entry.trials > 0, not entry.dropped, entry.pass_rate or 0, entry.mean_score or 0, -cost
