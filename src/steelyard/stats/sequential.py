"""A group sequential design: when a run may stop, and how alpha is spent on the interim looks and the final one."""

import functools
import itertools
import math
from operator import mul
from statistics import NormalDist
from typing import NamedTuple

from steelyard.core.verdict import Alpha
from steelyard.stats.student import z_quantile

_GROWTH = 1.1
"""The ratio of one look's sample size to that of the look before."""
_SKIPPED_LOOKS = 2
"""Looks are counted back from the end, without the nearest ones, where stopping would save too little."""
_FEWEST_PLANNED = 20
_FINAL_SHARE = 0.8
"""The final look's nominal alpha, as a share of the whole."""
_UNSEEN_PAIRS = 2.5
_CLOSE_GROWTH = 1.04
_CLOSE_FROM = 100
_BISECTIONS = 10
_GRID_POINTS = 48
_GRID_DEPTH = 4.5
"""How many standard deviations below 0 the grid reaches."""


def looks(planned: int) -> list[int]:
    """The numbers of pairs after which a gate is looked at, before the end."""
    if planned < _FEWEST_PLANNED:
        return []
    earliest = min(20, max(10, planned // 50))
    sizes = (round(planned / _GROWTH**back) for back in itertools.count(_SKIPPED_LOOKS + 1))
    return sorted(set(itertools.takewhile(lambda size: size >= earliest, sizes)))


def close_looks(planned: int) -> list[int]:
    """More looks, right up to the end, for a test whose error does not grow with their number."""
    sizes = (round(planned / _CLOSE_GROWTH**back) for back in itertools.count(1))
    close = itertools.takewhile(lambda size: size >= _CLOSE_FROM, sizes)
    return sorted({*close, *(size for size in looks(planned) if size < _CLOSE_FROM)})


class Look(NamedTuple):
    """One look at the data, in a design with `early_looks` before the final one. The default is a fixed-size test."""

    early_looks: int = 0
    early: bool = False
    share: float = 1
    """The information fraction: how much of the planned pairs has been seen."""
    is_pocock: bool = False
    """Whether all looks have the same alpha. Otherwise the final one has most of it."""

    def spend(self, alpha: Alpha) -> Alpha:
        """This look's nominal alpha, such that all looks together stay within `alpha`."""
        if not self.early_looks:
            return alpha
        if self.is_pocock:
            all_looks = self.early_looks + 1
            return Alpha(pocock_alpha(alpha.low, all_looks), pocock_alpha(alpha.high, all_looks))
        if self.early:
            return Alpha(_interim_alpha(alpha.low, self.early_looks), _interim_alpha(alpha.high, self.early_looks))
        return Alpha(alpha.low * _FINAL_SHARE, alpha.high * _FINAL_SHARE)

    @property
    def unseen(self) -> float:
        """Early on, the few cases where an amount jumps may not have run yet; intervals leave room for this many."""
        return _UNSEEN_PAIRS if self.early else 0


def wald_alpha(standard_errors: float, likelihood_ratio: float) -> float:
    """The nominal alpha at which Wald's test of "unchanged" against "harm at the margin" passes.

    `standard_errors` is the margin's size in those units. By Ville's inequality, a harm at the margin reaches the
    `likelihood_ratio` with a chance of at most one in so many, however many looks there are.
    """
    if not standard_errors:
        return 0
    return NormalDist().cdf(-(math.log(likelihood_ratio) / standard_errors + standard_errors / 2))


def pocock_alpha(overall_alpha: float, all_looks: int) -> float:
    """The one nominal alpha of every look, the last included."""
    return overall_alpha if all_looks < 2 else _interim_alpha(overall_alpha, all_looks - 1, final_share=None)


@functools.cache
def _interim_alpha(overall_alpha: float, interim_looks: int, final_share: float | None = _FINAL_SHARE) -> float:
    """The nominal alpha of each interim look, such that some look rejects a true value with chance `overall_alpha`.

    Without a `final_share`, the last look has the same.
    """
    low = z_quantile(overall_alpha)
    high = 6.0
    for _ in range(_BISECTIONS):
        boundary = (low + high) / 2
        final_boundary = boundary if final_share is None else z_quantile(overall_alpha * final_share)
        if _crossing_probability(boundary, final_boundary, interim_looks) > overall_alpha:
            low = boundary
        else:
            high = boundary
    return NormalDist().cdf(-high)


def _crossing_probability(boundary: float, final_boundary: float, interim_looks: int) -> float:
    """The chance that a standardised random walk is above its boundary at some look.

    This is the recursive integration of Armitage, McPherson and Rowe, on a grid of the values not yet across.
    """
    normal = NormalDist()
    width = (boundary + _GRID_DEPTH) / _GRID_POINTS
    grid = [boundary - (point + 0.5) * width for point in range(_GRID_POINTS)]
    steps = [_next_statistic(value, _GROWTH) for value in grid]
    transitions = [[step.pdf(destination) * width for step in steps] for destination in grid]
    exits = [1 - step.cdf(boundary) for step in steps]

    mass = [normal.pdf(value) * width for value in grid]
    crossed = normal.cdf(-boundary)
    for _ in range(interim_looks - 1):
        crossed += sum(map(mul, mass, exits))
        mass = [sum(map(mul, mass, row)) for row in transitions]

    final_growth = _GROWTH ** (_SKIPPED_LOOKS + 1)
    final_exits = [1 - _next_statistic(value, final_growth).cdf(final_boundary) for value in grid]
    return crossed + sum(map(mul, mass, final_exits))


def _next_statistic(z: float, growth: float) -> NormalDist:
    """The distribution of a statistic that is now `z`, once the sample is `growth` times as large."""
    return NormalDist(z / math.sqrt(growth), math.sqrt(1 - 1 / growth))
