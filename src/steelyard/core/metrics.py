"""The metrics that can be compared and gated, and how each is read from a trial."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from steelyard.core.trial import TrialSummary
from steelyard.core.usage import total

Pairs = Sequence[tuple[TrialSummary | None, TrialSummary | None]]
"""Baseline and candidate, in planned order. A side is None where it has no scored trial."""
Column = list[float | None]
Unit = Literal["rate", "count", "usd", "ms"]
_AVERAGED_OVER_STEPS = ("ttft_ms", "first_answer_ms")
_SHOWN_BY_STEP = ("uncached_input_tokens", "request_bytes", "cost_usd", "latency_ms")
OF_CATEGORY = "category."
_RATES_OF_CATEGORIES = ("pass_rate", "mean_score")


class Metric(NamedTuple):
    """A figure that is read from each trial."""

    label: str
    unit: Unit
    read: Callable[[TrialSummary], float | None]
    drifts: bool = False
    """Whether it depends on when it was measured: on load, prices or a cache."""
    shown: bool = True
    """Whether it is in the table when it is not gated."""
    of_step: bool = False
    """Whether it is of the first step or the later ones, and not of the whole trial."""
    category: str | None = None
    """The one category of cases that it is about."""


class _Metrics(dict[str, Metric]):
    """Holds the metrics of a whole suite, and makes those of one category, such as `category.law.pass_rate`."""

    def __missing__(self, name: str) -> Metric:
        named = category_metric(name)
        if named is None:
            raise KeyError(name)
        category, whole = named

        def read(trial: TrialSummary) -> float | None:
            return self[whole].read(trial) if trial.category == category else None

        return Metric(f"{self[whole].label} in {category}", "rate", read, shown=False, category=category)


def category_metric(name: str) -> tuple[str, str] | None:
    """The category and the rate in a metric's name, if it is of one category."""
    head, _, rate = name.rpartition(".")
    category = head.removeprefix(OF_CATEGORY)
    return (category, rate) if category != head and rate in _RATES_OF_CATEGORIES else None


def _skill_used(trial: TrialSummary) -> float | None:
    used = trial.details.skill_used
    return None if used is None else float(used)


def _amount(name: str, label: str, unit: Unit = "count", drifts: bool = False, shown: bool = True) -> dict[str, Metric]:
    """An amount for the whole trial, for its first step (cold) and for its later ones (warm)."""
    read = attrgetter(name)

    def cold(trial: TrialSummary) -> float | None:
        return read(trial.steps[0]) if trial.steps else None

    def warm(trial: TrialSummary) -> float | None:
        later = trial.steps[1:]
        value: float | None = total(map(read, later))
        if value and name in _AVERAGED_OVER_STEPS:
            return value / len(later)
        return value

    shown_by_step = shown and name in _SHOWN_BY_STEP
    return {
        name: Metric(label, unit, attrgetter(f"metrics.{name}"), drifts, shown),
        f"cold.{name}": Metric(f"cold {label}", unit, cold, drifts, shown_by_step, of_step=True),
        f"warm.{name}": Metric(f"warm {label}", unit, warm, drifts, shown_by_step, of_step=True),
    }


_OF_A_SUITE = {
    "pass_rate": Metric("pass rate", "rate", lambda trial: trial.outcome == "pass"),
    "mean_score": Metric("mean score", "rate", attrgetter("score")),
    "skill_used": Metric("skill used", "rate", _skill_used),
    **_amount("input_tokens", "input tokens"),
    **_amount("uncached_input_tokens", "uncached input", drifts=True),
    **_amount("cache_read_tokens", "cache reads", drifts=True, shown=False),
    **_amount("cache_write_tokens", "cache writes", drifts=True, shown=False),
    **_amount("output_tokens", "output tokens"),
    **_amount("reasoning_tokens", "reasoning tokens", shown=False),
    **_amount("request_bytes", "request bytes"),
    **_amount("cost_usd", "cost", "usd", drifts=True),
    **_amount("requests", "requests", shown=False),
    **_amount("retries", "retries", drifts=True, shown=False),
    **_amount("turns", "turns", shown=False),
    **_amount("tool_calls", "tool calls"),
    **_amount("latency_ms", "latency", "ms", drifts=True),
    **_amount("ttft_ms", "first token", "ms", drifts=True),
    **_amount("first_answer_ms", "first answer", "ms", drifts=True, shown=False),
}
METRICS = _Metrics(_OF_A_SUITE)


def speaks_of(metric: Metric, pair: tuple[TrialSummary | None, TrialSummary | None]) -> bool:
    """Whether a metric may apply to a pair. A cold or warm one does not, where the case has a single prompt."""
    either = pair[0] or pair[1]
    if either is None:
        return True
    if metric.category is not None:
        return _category(pair) == metric.category
    return not metric.of_step or bool(either.steps)


def _category(pair: tuple[TrialSummary | None, TrialSummary | None]) -> str | None:
    """The candidate's. A stored baseline may be from before the case was given it."""
    baseline, candidate = pair
    either = candidate or baseline
    return either.category if either else None


def columns(name: str, pairs: Pairs) -> tuple[Column, Column]:
    """A metric's values on each side."""
    if named := category_metric(name):
        category, whole = named
        return columns(whole, [pair if _category(pair) == category else (None, None) for pair in pairs])
    read = METRICS[name].read
    if name == "skill_used" and any(trial and read(trial) is not None for pair in pairs for trial in pair):
        read = _skill_used_or_none_offered
    baseline = [None if trial is None else read(trial) for trial, _ in pairs]
    candidate = [None if trial is None else read(trial) for _, trial in pairs]
    return baseline, candidate


def _skill_used_or_none_offered(trial: TrialSummary) -> float:
    """Beside a target that has skills, one that has none uses none."""
    return _skill_used(trial) or 0
