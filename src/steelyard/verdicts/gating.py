"""Decide a gate for the targets of a run, or of two."""

from msgspec.structs import replace

from steelyard.core.gate import Gate, floors, with_steps_apart
from steelyard.core.trial import Pair
from steelyard.core.verdict import RULE, GateResult, StoredVerdict
from steelyard.runs.results import Arm, Results
from steelyard.stats.decision import overall
from steelyard.verdicts.differences import graded_otherwise, missed_change, undeclared_change
from steelyard.verdicts.evaluator import Design
from steelyard.verdicts.history import unfailed
from steelyard.verdicts.pairing import Pairing, same_run
from steelyard.verdicts.procedure import Procedure, to_the_end
from steelyard.verdicts.rules import rule


def procedure(
    baseline: Arm | None,
    candidate: Arm,
    gate: Gate | None,
    order: list[Pair],
    candidates: int = 1,
    rule_number: int = RULE,
) -> Procedure:
    """How a gate is applied to these arms. Only the run that made both can have stopped on it, or added to it."""
    manifest = candidate.results.manifest
    is_runs_own = gate == manifest.gate
    arms = [candidate]
    if baseline is None:
        gate = floors(gate)
    else:
        arms.append(baseline)
        is_runs_own = is_runs_own and same_run(baseline, candidate) and baseline.name == manifest.plan.targets[0]
        if gate and manifest.has_steps and not manifest.notes.imported:  # other tools gate the whole trial
            gate = with_steps_apart(gate)
    if is_runs_own:
        candidates = max(1, len(manifest.targets) - 1) * manifest.notes.runs_of_folder
    design = Design(
        gate=gate or {},
        rule=rule(rule_number),
        stops_early=is_runs_own and manifest.stops_early,
        candidates=candidates,
        reused=any(arm.manifest.reused_from for arm in arms),
        cut_short=(manifest.seeks_best or not is_runs_own) and any(map(_cut_short, arms)),
        by_best=all(arm.results.manifest.seeks_best for arm in arms),
    )
    return Procedure(baseline, candidate, order, design, is_runs_own)


def _cut_short(arm: Arm) -> bool:
    """Whether its run's gate may have chosen where its trials end."""
    manifest = arm.results.manifest
    ending = arm.results.ending
    has_ended = ending is not None and ending.reason in ("settled", "complete")
    return manifest.stops_early and has_ended and arm.planned_trials() < manifest.plan.size


def _on_stored_trials(way: Procedure, results: Results) -> GateResult:
    """A run that went to its end, as one resumed with --full does, is judged on all of it."""
    is_complete = results.ending is not None and results.ending.reason == "complete"
    way.looks_early = not is_complete or any(map(_cut_short, results.values()))
    return to_the_end(way.steps())


def _decide_floors(arm: Arm, gate: Gate | None, rule_number: int) -> GateResult:
    way = procedure(None, arm, gate, arm.results.planned_order(), rule_number=rule_number)
    return _on_stored_trials(way, arm.results)


def decide(
    baseline: Arm,
    candidate: Arm,
    gate: Gate | None,
    pairing: Pairing,
    allow_model_change: bool,
    candidates: int = 1,
    rule_number: int = RULE,
) -> GateResult:
    """How a candidate stands against a gate, as one of so many that face it."""
    own = _stored_result(baseline, candidate)
    if own and gate != candidate.results.manifest.gate:
        result = _under_another_gate(baseline, candidate, gate, pairing.order, own, candidates, rule_number)
    else:
        way = procedure(baseline, candidate, gate, pairing.order, candidates, rule_number)
        result = _on_stored_trials(way, candidate.results)
    if not gate:
        return replace(result, blocked=graded_otherwise(baseline, candidate))
    if not own and (obstacle := _history_obstacle(baseline, candidate)):
        return _blocked(result, obstacle)
    if pairing.left_out and floors(gate):
        result = _with_floors(result, _decide_floors(candidate, gate, rule_number))
    if baseline.name == candidate.name and same_run(baseline, candidate):
        return _blocked(result, f"both sides are the same trials of {baseline.name}")
    if two_gradings := graded_otherwise(baseline, candidate):
        return _blocked(result, two_gradings)
    if allow_model_change or candidate.results.manifest.allow_model_change:
        return result
    return _blocked(result, _model_obstacle(baseline, candidate, result, rule_number))


def _under_another_gate(
    baseline: Arm,
    candidate: Arm,
    gate: Gate | None,
    order: list[Pair],
    own: GateResult,
    candidates: int,
    rule_number: int,
) -> GateResult:
    """It looks at the pairs that the run's `own` verdict rests on. History cannot fail a candidate here either."""
    is_on_fresh_pairs = own.first_repeat > 1
    if is_on_fresh_pairs:
        order = list(candidate.results.manifest.plan.pairs(own.first_repeat))
    way = procedure(baseline, candidate, gate, order, candidates, rule_number)
    result = _on_stored_trials(way, candidate.results)
    if not own.history:
        return result
    if result.gate == "fail" and not is_on_fresh_pairs:
        result = unfailed(result)
    return replace(result, first_repeat=own.first_repeat, history=own.history)


def _blocked(result: GateResult, obstacle: str | None) -> GateResult:
    """The result, without its verdict if there is an obstacle to one."""
    return replace(result, gate="inconclusive", blocked=obstacle) if obstacle else result


def _model_obstacle(baseline: Arm, candidate: Arm, result: GateResult, rule_number: int) -> str | None:
    """Why the models that answered allow no verdict."""
    sides = [arm.from_repeat(result.first_repeat) for arm in (baseline, candidate)]
    if undeclared := undeclared_change(*sides):
        return undeclared
    if result.gate != "fail" and rule(rule_number).needs_real_comparison:
        return missed_change(*sides)
    return None


def _stored_result(baseline: Arm, candidate: Arm) -> GateResult | None:
    """The verdict that their run gave on these two, once it has ended."""
    ending = candidate.results.ending
    verdicts = ending.verdicts if ending and same_run(baseline, candidate) else []
    return next(
        (each.result for each in verdicts if (each.baseline, each.candidate) == (baseline.name, candidate.name)), None
    )


def _history_obstacle(baseline: Arm, candidate: Arm) -> str | None:
    """Why a target whose trials came from history cannot be compared with one of another run."""
    if same_run(baseline, candidate):
        return None
    for arm in baseline, candidate:
        if not any(trial.details.history for trial in arm.by_pair.values()):
            continue
        verdicts = arm.results.ending.verdicts if arm.results.ending else []
        if any(each.result.history and each.result.history.set_aside for each in verdicts):
            return f"the planned trials of {arm.name} are history that its run set aside. Run it with --fresh"
        if baseline.manifest.hash == candidate.manifest.hash:
            return f"{arm.name} has its trials from history, so both sides may be the same trials. Run it with --fresh"
    return None


def _with_floors(result: GateResult, on_all_cases: GateResult) -> GateResult:
    """A floor needs no baseline, so it holds also for the candidate's cases that were not paired."""
    lines = [*on_all_cases.lines, *(line for line in result.lines if line.threshold != "min_pct")]
    verdicts = [line.verdict for line in lines if line.verdict]
    verdict = overall([*verdicts, result.breakage.verdict] if result.breakage else verdicts)
    if result.blocked and verdict != "fail":
        return replace(result, lines=lines)
    return replace(result, gate=verdict, lines=lines, blocked=None)


def decide_run(results: Results, rule_number: int = RULE) -> list[StoredVerdict]:
    """The verdict of a run's own gate on each candidate, or of its floors on a lone target."""
    gate = results.manifest.gate
    if not gate or (results.ending and results.ending.reason == "unchanged"):
        return []
    first, *others = results.values()
    if not others:
        return [StoredVerdict(None, first.name, _decide_floors(first, gate, rule_number))] if floors(gate) else []
    pairing = Pairing(results.planned_order())
    return [
        StoredVerdict(first.name, arm.name, decide(first, arm, gate, pairing, False, rule_number=rule_number))
        for arm in others
    ]


def verdicts_of(results: Results) -> list[StoredVerdict]:
    """The verdicts that a run stored. Without them, or if trials have been lost since, they are worked out."""
    ending = results.ending
    if ending and ending.rule is not None and ending.trials == results.count():
        return ending.verdicts
    return decide_run(results, (ending and ending.rule) or results.manifest.rule)
