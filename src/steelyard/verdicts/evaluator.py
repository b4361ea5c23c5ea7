"""Take in pairs in order, and say how a gate stands. A live run and a stored one go through the same looks."""

from collections.abc import Sequence

from msgspec import Struct

from steelyard.core.gate import Gate
from steelyard.core.metrics import METRICS, Pairs
from steelyard.core.trial import Pair
from steelyard.core.verdict import Alpha, Confidence, GateResult, ThresholdResult
from steelyard.stats import sequential
from steelyard.stats.decision import overall
from steelyard.stats.sequential import Look
from steelyard.verdicts.lines import Line, floor
from steelyard.verdicts.phases import Phase
from steelyard.verdicts.rules import Rule
from steelyard.verdicts.sample import Sample
from steelyard.verdicts.sensitivity import Sensitivity
from steelyard.verdicts.stored_rates import StoredRates
from steelyard.verdicts.thresholds import Test, cache_guard, stand_ins, tests_of


class Design(Struct, frozen=True, kw_only=True):
    """How a gate is applied to one candidate."""

    gate: Gate
    rule: Rule
    stops_early: bool = False
    candidates: int = 1
    """How many candidates share the chance of a false alarm."""
    reused: bool = False
    """Whether one side's trials come from a run that the user named."""
    cut_short: bool = False
    """Whether some other gate chose where the trials end, so that the only look is as strict as an early one."""
    by_best: bool = False
    """Whether it was `--best` that chose, by its own boundary."""

    @property
    def watches_cases(self) -> bool:
        """Whether one case that broke fails the gate. That goes with a margin on the pass rate that needs no proof."""
        line = self.gate.get("pass_rate")
        return line is not None and line.max_drop_points is not None and not line.prove


class GateEvaluator:
    """One candidate against one gate, on one order of pairs."""

    def __init__(self, design: Design, planned: int, phase: Phase, stored: StoredRates | None = None) -> None:
        """`stored` is given where the baseline's trials come from history."""
        self._design = design
        self._planned = planned
        self._phase = phase
        self._looks = sequential.looks(planned) if design.stops_early and design.gate else []
        early_looks = len(sequential.looks(planned) if design.cut_short else self._looks)
        self._last_look = Look(early_looks, early=design.cut_short and early_looks > 0, is_pocock=design.by_best)
        if self._looks and phase.looks_closely:
            self._looks = sequential.close_looks(planned)
        self._tests = _tests(design, from_history=bool(stored))
        is_comparison = bool(self._tests) and design.rule.needs_real_comparison
        self._sensitivity = Sensitivity() if is_comparison else None
        names = [*design.gate, *(test.metric for test in self._tests)]
        self.sample = Sample([metric for name in names for metric in stand_ins(name, design.reused)], stored)

    @property
    def taken(self) -> int:
        """The pairs so far."""
        return len(self.sample.pairs)

    @property
    def next_look(self) -> int:
        """How many pairs must have been taken in before the next look."""
        return next((look for look in self._looks if look > self.taken), self._planned)

    def extend(self, pairs: int) -> None:
        """Add pairs to a plan that has ended."""
        self._planned += pairs
        self._phase = self._phase.extended()
        looks = sequential.looks(self._planned) if self._design.stops_early else []
        self._looks = [look for look in looks if look > self.taken]
        self._last_look = Look(max(1, len(self._looks)))

    def take(self, places: Sequence[Pair], pairs: Pairs) -> GateResult:
        """Add the pairs at these places, and look."""
        self.sample.add(places, pairs)
        look = self._last_look
        if self.taken < self._planned:
            look = Look(self._last_look.early_looks, early=True, share=self.taken / self._planned)
        gate = self._design.gate
        limits = {name: float(line.min_pct) for name, line in gate.items() if line.min_pct is not None}
        lines = [floor(name, limit, self.sample, self._planned) for name, limit in limits.items()]
        alphas: dict[str, Alpha] = {}
        for test in self._tests:
            if self.sample.has_partial_scores or not test.implied:  # else it would repeat the pass rate's line
                lines.append(self._line(test, look, alphas))
        verdict = overall(line.verdict for line in lines if line.verdict) if gate else None
        blocked = None
        if self._sensitivity:
            self._sensitivity.take(pairs)
            blocked = None if verdict == "fail" else self._sensitivity.obstacle()
        unseen = 0 if self._design.rule.allows_for_jumps else look.unseen
        confidence = Confidence(look.spend(Alpha()), alphas, unseen, sequential=look.early_looks > 0)
        return GateResult("inconclusive" if blocked else verdict, lines, self.taken, self._planned, confidence, blocked)

    def _line(self, test: Test, look: Look, alphas: dict[str, Alpha]) -> ThresholdResult:
        """One line's result. The alpha of its interval goes into `alphas`."""
        tallies = self.sample.tallies
        choices = stand_ins(test.metric, self._design.reused)
        metric = next((name for name in choices if tallies[name].baseline_has_it), choices[0])
        line = Line(test, metric, self.sample, look, self._phase, self._design.rule)
        alpha = line.margin.alpha
        alphas[metric] = Alpha(*map(min, alpha, alphas.get(metric, alpha)))
        if self._design.reused and METRICS[metric].drifts:
            return ThresholdResult(
                metric, test.threshold, test.limit, None, "the baseline was measured at another time"
            )
        if not tallies[metric].baseline_has_it:
            may_yet_come = look.early and not tallies[metric].gaps  # no case with several steps has run yet
            is_waived = test.optional and self.sample.baseline_scored and not may_yet_come
            note = "the baseline has no such figure"
            return ThresholdResult(metric, test.threshold, test.limit, None if is_waived else "inconclusive", note)
        result = line.result(Look(int(self._design.stops_early)))  # a larger plan has looks, even if this has none
        if metric != test.metric:
            result.note = "; ".join(filter(None, (result.note, f"stands in for {METRICS[test.metric].label}")))
        return result


def _tests(design: Design, from_history: bool) -> list[Test]:
    tests = tests_of(design.gate, design.rule.gates_score)
    if from_history and (guard := cache_guard(tests)):
        tests.append(guard)
    if design.rule.shares_error:
        return [test._replace(fail_alpha=test.fail_alpha / design.candidates) for test in tests]
    return tests
