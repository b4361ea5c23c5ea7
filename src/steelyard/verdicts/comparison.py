"""The one comparison: a pure function of two sets of trials and the gate's result on them."""

import itertools
from collections import defaultdict
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from steelyard.core.metrics import METRICS, Pairs
from steelyard.core.plan import Plan
from steelyard.core.trial import Pair
from steelyard.core.verdict import Breakage, CaseResult, GateResult, HistoryUse, ThresholdResult, Verdict
from steelyard.runs.pass_counts import passes_by_case
from steelyard.runs.results import Arm
from steelyard.stats.paired import mcnemar_p
from steelyard.verdicts import by_case
from steelyard.verdicts.breakdown import Part, by_category, by_check
from steelyard.verdicts.by_case import CaseCount, PassAtK
from steelyard.verdicts.changes import Change, change
from steelyard.verdicts.differences import differences
from steelyard.verdicts.divergence import Divergence, divergences
from steelyard.verdicts.pairing import LeftOut, Pairing, paired
from steelyard.verdicts.reach import Reach, reach
from steelyard.verdicts.stored_rates import StoredRates
from steelyard.verdicts.text_changes import TextChange, text_changes

_EXPLAINED_CASES = 3
_CUT_OFF = {"cost": "at the cost cap", "fault": "on a fault", "interrupted": "when it was interrupted"}


class Unpaired(Struct, gc=False):
    """A trial that could not be used as it stands."""

    case: str
    target: str
    repeat: int
    why: Literal["error", "missing", "duplicate"]


class Comparison(Struct, kw_only=True):
    """A candidate against its baseline, on this suite's cases."""

    baseline: str
    candidate: str
    pairs: int
    """Usable: both sides have a score."""
    looked: int
    """The pairs that the verdict rests on, usable or not."""
    planned_pairs: int
    stopped_early: bool
    gate: Verdict | None
    lines: list[ThresholdResult]
    blocked: str | None
    """Why the gate can give no verdict, whatever its lines say. Without a gate, why the scores cannot be compared."""
    broke: list[str]
    """The cases that are shown to have broken."""
    breakage: Breakage | None
    """How the test for those stands, where the gate has it."""
    cases: int
    cut_off: str | None
    """What stopped the run while trials were still due."""
    extended: bool
    """Whether doubt added pairs to the plan."""
    history: HistoryUse | None
    reach: Reach | None
    metrics: dict[str, Change]
    categories: dict[str, Part]
    checks: dict[str, Part]
    p_value: float | None
    """McNemar's exact test on pass or fail. None where the run could stop early, which would bias it."""
    better: list[CaseCount]
    worse: list[CaseCount]
    lower_scores: list[CaseResult]
    flaky: list[CaseCount]
    saturated: bool
    """Whether both sides passed every trial."""
    pass_at_k: list[PassAtK]
    chosen_k: int | None
    unpaired: list[Unpaired]
    left_out: list[LeftOut]
    """The cases that are not the same in two runs."""
    differences: dict[str, tuple[object, object]]
    diffs: list[TextChange]
    """Of the skills, instructions and prompts."""
    unread_by_codex: list[str]
    """Where the candidate is Codex, those of `diffs` that are named as Claude Code's instructions."""
    divergences: list[Divergence]
    """For the cases that got worse the most."""
    gate_result: GateResult
    """Which pairs the figures rest on, and how wide their intervals must be."""

    def json_fields(self) -> dict[str, object]:
        """Its fields, without those that repeat others."""
        fields = asdict(self)
        del fields["gate_result"], fields["unread_by_codex"]
        return fields

    @property
    def reached_nothing(self) -> bool:
        """Whether the two sides sent the same requests in every pair."""
        return self.reach is not None and not self.reach.reached and self.reach.pairs == self.pairs

    @property
    def scored_nothing(self) -> bool:
        """Whether every trial of both sides failed with a score of 0."""
        changes = self.metrics["pass_rate"], self.metrics["mean_score"]
        return self.pairs > 0 and not any(change.baseline or change.candidate for change in changes)


def compare(baseline: Arm, candidate: Arm, pairing: Pairing, result: GateResult) -> Comparison:
    """Measure every change, on the pairs that the gate looked at."""
    manifest = candidate.results.manifest
    ending = candidate.results.ending
    order = _looked_at(pairing, result, manifest.plan)
    baseline = baseline.from_repeat(result.first_repeat)
    candidate = candidate.from_repeat(result.first_repeat)
    pairs = paired(baseline, candidate, order)
    from_history = [trial for trial in baseline.by_pair.values() if trial.details.history] if result.history else []
    metrics = _changes(pairs, order, result, manifest.has_steps, passes_by_case(from_history))
    counts = by_case.count_cases(pairs)
    worse = by_case.moved(counts, -1)
    broke = [case.case for case in result.breakage.broke] if result.breakage else []
    lower_scores = by_case.lower_scores(pairs)
    fallen = [*broke, *(case.case for case in worse), *(case.case for case in lower_scores)]
    explained = list(dict.fromkeys(fallen))[:_EXPLAINED_CASES]
    diffs = text_changes(baseline, candidate)
    return Comparison(
        baseline=baseline.name,
        candidate=candidate.name,
        pairs=metrics["pass_rate"].pairs,
        looked=result.looked,
        planned_pairs=result.planned,
        stopped_early=result.looked < result.planned,
        gate=result.gate,
        lines=result.lines,
        blocked=result.blocked,
        broke=broke,
        breakage=result.breakage,
        cases=len({case for case, _ in pairing.order}),
        cut_off=_CUT_OFF.get(ending.reason) if ending else None,
        extended=result.extended,
        history=result.history,
        reach=reach(pairs),
        metrics=metrics,
        categories=by_category(pairs, result.confidence.alpha),
        checks=by_check(pairs, result.confidence.alpha),
        p_value=_p_value(pairs) if counts and not result.confidence.sequential else None,
        better=by_case.moved(counts, 1),
        worse=worse,
        lower_scores=lower_scores,
        flaky=by_case.flaky(counts),
        saturated=bool(counts) and all(count.baseline == count.candidate == count.pairs for count in counts),
        pass_at_k=by_case.pass_at_k(counts, manifest.options.pass_at),
        chosen_k=manifest.options.pass_at,
        unpaired=[*_unpaired(baseline, order), *_unpaired(candidate, order)],
        left_out=pairing.left_out,
        differences=differences(baseline, candidate),
        diffs=diffs,
        unread_by_codex=_unread_by_codex(candidate, diffs),
        divergences=divergences(baseline, candidate, explained, result.first_repeat),
        gate_result=result,
    )


def changes_by_category(
    baseline: Arm, candidate: Arm, pairing: Pairing, result: GateResult, metrics: list[str]
) -> dict[str, dict[str, Change]]:
    """By category, the changes of some metrics, on the pairs that the gate looked at."""
    order = _looked_at(pairing, result, candidate.results.manifest.plan)
    split = defaultdict(list)
    for before, after in paired(baseline, candidate, order):
        if after and after.category:
            split[after.category].append((before, after))
    return {
        category: {name: change(name, pairs, result.confidence, repeated=False) for name in metrics}
        for category, pairs in split.items()
    }


def _looked_at(pairing: Pairing, result: GateResult, plan: Plan) -> list[Pair]:
    """The pairs that a verdict rests on. The repeats that confirm a case are not among them."""
    if result.first_repeat == 1 and not result.extended:
        return pairing.order[: result.looked]
    return list(itertools.islice(plan.pairs(result.first_repeat, 2 * plan.repeats), result.looked))


def _changes(
    pairs: Pairs, order: list[Pair], result: GateResult, has_steps: bool, stored: StoredRates
) -> dict[str, Change]:
    """The changes of the metrics that are always shown, and of those that are gated."""
    gated = {line.metric for line in result.lines}
    repeated = any(repeat > result.first_repeat for _, repeat in order)
    names = [
        name
        for name, metric in METRICS.items()
        if name in gated or (metric.shown and (has_steps or not metric.of_step))
    ]
    names += sorted(gated - METRICS.keys())  # those of one category
    changes = {name: change(name, pairs, result.confidence, repeated, stored) for name in names}
    if changes["skill_used"].candidate is None:
        del changes["skill_used"]
    return changes


def _unread_by_codex(candidate: Arm, diffs: list[TextChange]) -> list[str]:
    if candidate.manifest.settings.get("agent") != "codex":
        return []
    return [diff.name for diff in diffs if diff.name.endswith(("CLAUDE.md", "CLAUDE.local.md"))]


def _p_value(pairs: Pairs) -> float:
    flips = [after.outcome for before, after in pairs if before and after and before.outcome != after.outcome]
    return mcnemar_p(flips.count("pass"), flips.count("fail"))


def _unpaired(arm: Arm, order: list[Pair]) -> list[Unpaired]:
    found = [Unpaired(old.case, arm.name, old.repeat, "duplicate") for old in arm.replaced if old.outcome != "error"]
    for pair in filter(arm.lacks, order):
        case, repeat = pair
        found.append(Unpaired(case, arm.name, repeat, "error" if pair in arm.by_pair else "missing"))
    return found
