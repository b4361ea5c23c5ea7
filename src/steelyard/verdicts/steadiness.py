"""Each case's repeats, and whether they are one result over again, as those of a model at temperature 0 are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import cast

from steelyard.core.metrics import Pairs
from steelyard.core.trial import TrialSummary

Complete = tuple[TrialSummary, TrialSummary]
"""A pair with a score on both sides."""
ByCase = dict[str, list[Complete]]
_STEADY_SHARE = 0.9


def by_case(pairs: Pairs) -> ByCase:
    """The complete pairs of each case."""
    grouped: ByCase = {}
    for pair in pairs:
        baseline, candidate = pair
        if baseline is None or candidate is None:
            continue
        complete = cast(Complete, pair)
        if repeats := grouped.get(baseline.case):
            repeats.append(complete)
        else:
            grouped[baseline.case] = [complete]  # most cases have one pair, and `append` would leave room for four
    return grouped


def passes(repeats: Sequence[Complete]) -> tuple[int, int]:
    """The baseline's, and the candidate's."""
    before = sum(baseline.outcome == "pass" for baseline, _ in repeats)
    after = sum(candidate.outcome == "pass" for _, candidate in repeats)
    return before, after


def scores(repeats: Sequence[Complete]) -> tuple[list[float], list[float]]:
    """The baseline's, and the candidate's."""
    before = [baseline.score or 0 for baseline, _ in repeats]
    after = [candidate.score or 0 for _, candidate in repeats]
    return before, after


def is_steady(repeats: Iterable[Complete]) -> bool:
    """Whether each side gave the same reply every time, going by its score and its length."""
    return len({(_reply(baseline), _reply(candidate)) for baseline, candidate in repeats}) == 1


def _reply(trial: TrialSummary) -> tuple[object, ...]:
    return trial.outcome, trial.score, trial.metrics.output_tokens


def is_deterministic(cases: ByCase) -> bool:
    """Whether nearly all cases that were repeated are steady."""
    repeated = [repeats for repeats in cases.values() if len(repeats) > 1]
    return bool(repeated) and sum(map(is_steady, repeated)) >= _STEADY_SHARE * len(repeated)


def repeated_variance(cases: ByCase, read: Callable[[TrialSummary], float | None]) -> float:
    """What to add to the sum of squared differences, so that each steady case counts once.

    It is 0 unless a steady case got better: only then may the losses be the luck of which cases were chosen.
    """
    moves = list(_steady_moves(cases, read))
    if not any(difference > 0 for difference, _ in moves):
        return 0
    return sum(difference**2 * count * (count - 1) for difference, count in moves)


def _steady_moves(cases: ByCase, read: Callable[[TrialSummary], float | None]) -> Iterator[tuple[float, int]]:
    for repeats in cases.values():
        before, after = map(read, repeats[0])
        if len(repeats) > 1 and before is not None and after is not None and before != after and is_steady(repeats):
            yield after - before, len(repeats)
