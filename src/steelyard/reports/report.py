"""Everything that is reported about a run, computed once for all formats."""

from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from steelyard.bench.recommendation import Assessment, assess
from steelyard.core.gate import Gate
from steelyard.core.verdict import GateResult, Verdict
from steelyard.interop.results import pair
from steelyard.reports import exit_codes
from steelyard.runs.results import Arm, Results
from steelyard.runs.totals import Totals
from steelyard.stats.decision import overall
from steelyard.verdicts.comparison import Comparison, compare
from steelyard.verdicts.factors import Effect, effects
from steelyard.verdicts.gating import decide, verdicts_of
from steelyard.verdicts.ranking import Ranked, rank
from steelyard.verdicts.rates import Rates, rates
from steelyard.verdicts.skill_reads import SkillReads, skill_reads

if TYPE_CHECKING:
    from steelyard.ablation.findings import Findings

_EXIT_CODES = {"pass": exit_codes.OK, "fail": exit_codes.FAILED, "inconclusive": exit_codes.NO_VERDICT}


class Report(Struct, dict=True):
    """A run with its totals and comparisons. For two stored runs, `results` is the candidate's."""

    results: Results
    arms: dict[str, Arm]
    summaries: dict[str, Totals]
    assessments: dict[str, Assessment]
    """For runs of the bundled benchmark."""
    comparisons: list[Comparison]
    floor: GateResult | None = None
    """How a lone target stands against its gate's floors."""
    across_runs: bool = False
    ablation: "Findings | None" = None
    """For the run of `ablate`, in place of comparisons."""

    @property
    def title(self) -> str:
        """The suite's name, with the run's tag."""
        manifest = self.results.manifest
        return f"{manifest.suite} ({manifest.tag})" if manifest.tag else manifest.suite

    @cached_property
    def rates(self) -> dict[str, Rates]:
        """Each target's own."""
        return {name: rates(arm) for name, arm in self.arms.items()}

    @cached_property
    def ranking(self) -> list[Ranked]:
        """Best first. Empty for fewer than three targets, unless the run looked for the best."""
        manifest = self.results.manifest
        if self.across_runs or self.unchanged or not (len(self.arms) > 2 or manifest.seeks_best):
            return []
        dropped = self.results.ending.dropped if self.results.ending else []
        return rank(self.arms, self.rates, self.results.planned_order(), manifest.stops_early, dropped)

    @cached_property
    def skill_reads(self) -> dict[str, SkillReads]:
        """For the targets that have skills."""
        return {name: reads for name, arm in self.arms.items() if (reads := skill_reads(arm))}

    @cached_property
    def effects(self) -> list[Effect]:
        """Those of a matrix's factors."""
        return effects(self.arms, self.results.planned_order()) if self.ranking else []

    @property
    def runs(self) -> list[Results]:
        """The runs that its targets come from, each once."""
        return list({id(arm.results): arm.results for arm in self.arms.values()}.values())

    @property
    def redacted(self) -> bool:
        """Whether any of them is a redacted copy."""
        return any(run.manifest.notes.redacted for run in self.runs)

    @property
    def unchanged(self) -> str | None:
        """The sentence that says so, where two revisions had nothing to compare."""
        ending = self.results.ending
        return ending.message if ending and ending.reason == "unchanged" and not self.across_runs else None

    @property
    def gate(self) -> Verdict | None:
        """The verdict over all candidates; None where there is no gate."""
        if self.ablation:
            return self.ablation.verdict
        verdicts = [self.floor.gate] if self.floor else [comparison.gate for comparison in self.comparisons]
        return overall(filter(None, verdicts)) if any(verdicts) else None

    @property
    def lacks_trials(self) -> bool:
        """Whether any trial had an error or never ran. `--best` needs none of a dropped target, or of the last one."""
        ending = self.results.ending
        dropped = ending.dropped if ending and not self.across_runs else []
        left = [totals for name, totals in self.summaries.items() if name not in dropped]
        if dropped and len(left) == 1:
            return False
        return any(totals.errors or totals.not_run for totals in left)

    @property
    def exit_code(self) -> int:
        """0 for a passed gate or a whole run, 1 for a failed gate, 3 for no verdict, 130 for an interruption."""
        last_stage = self.ablation.runs[-1] if self.ablation else self.results
        ending = last_stage.ending
        if ending and ending.reason == "interrupted" and not self.across_runs:
            return exit_codes.INTERRUPTED
        if self.unchanged:
            return exit_codes.OK
        if self.gate:
            return _EXIT_CODES[self.gate]
        if self.ablation and self.ablation.is_unanswered:
            return exit_codes.NO_VERDICT
        lost = not self.across_runs and any(trial.details.lost_evidence for trial in self.results.summaries())
        return exit_codes.NO_VERDICT if self.lacks_trials or lost else exit_codes.OK


def build(results: Results) -> Report:
    """A run's report. Each target is compared with the first."""
    arms = dict(results)
    report = Report(results, arms, {name: arm.summary for name, arm in arms.items()}, {}, [])
    if results.manifest.bench:
        report.assessments = {name: assess(arm) for name, arm in arms.items()}
    if report.unchanged:
        return report
    if results.manifest.notes.ablation:
        from steelyard.ablation import findings

        report.ablation = findings.read(results)
        return report
    verdicts = {verdict.candidate: verdict.result for verdict in verdicts_of(results)}
    first, *others = arms.values()
    report.floor = None if others else verdicts.get(first.name)
    for arm in others:
        pairing = pair(first, arm)
        result = verdicts.get(arm.name) or decide(first, arm, None, pairing, allow_model_change=False)
        report.comparisons.append(compare(first, arm, pairing, result))
    return report


def compare_arms(
    baseline: Arm, candidate: Arm, gate: Gate | None, allow_model_change: bool, candidates: int = 1
) -> Comparison:
    """Two targets of one run or of two, under a gate, by today's rule."""
    pairing = pair(baseline, candidate)
    result = decide(baseline, candidate, gate, pairing, allow_model_change, candidates)
    if gate and result.gate == "pass" and candidate.results.manifest.notes.imported:
        result = _by_its_own_rules(result, baseline, candidate, gate)
    return compare(baseline, candidate, pairing, result)


def _by_its_own_rules(result: GateResult, baseline: Arm, candidate: Arm, gate: Gate) -> GateResult:
    """A pass without proof is given to another tool's reports only where that tool would give it."""
    from steelyard.interop.matching import reason_not_to_pass

    if all(line.prove for line in gate.values()):
        return result
    on_input = gate.get("uncached_input_tokens")
    reason = reason_not_to_pass(baseline, candidate, on_input.max_rise_pct if on_input else None)
    return replace(result, gate="inconclusive", blocked=reason) if reason else result


def build_across_runs(matched: list[tuple[Arm, Arm]], gate: Gate | None, allow_model_change: bool) -> Report:
    """The report on baselines and candidates from stored runs."""
    arms: dict[str, Arm] = {}
    comparisons = []
    for baseline, candidate in matched:
        comparison = compare_arms(baseline, candidate, gate, allow_model_change, len(matched))
        if any(baseline.name == other.name for _, other in matched):
            comparison.baseline = f"{baseline.name} (baseline)"
            comparison.candidate = f"{candidate.name} (candidate)"
        arms |= {comparison.baseline: baseline, comparison.candidate: candidate}
        comparisons.append(comparison)
    summaries = {name: arm.summary for name, arm in arms.items()}
    return Report(matched[0][1].results, arms, summaries, {}, comparisons, across_runs=True)
