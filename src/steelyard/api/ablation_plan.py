"""What an ablation would do, and what it could find out."""

import math

from msgspec import Struct

from steelyard.core.provenance import Ablation, FileSection
from steelyard.core.text import one_line
from steelyard.reports import exit_codes
from steelyard.reports.dry_run import DryRun
from steelyard.reports.text import dollars, plural, require_format, table
from steelyard.runs.masking import document_text
from steelyard.stats.planning import FLIP_RATE
from steelyard.stats.screening import detectable_effect


class AblationPlan(Struct, kw_only=True):
    """Its attributes are the keys of `--dry-run --json`. Trials and costs are those of both stages."""

    dry_run: bool = True
    file: str
    sections: list[FileSection]
    cases: int
    repeats: int
    pairs: int
    """Of each stage."""
    trials: int
    most_trials: int
    """With all that the check's gate may add."""
    likely_cost_usd: float | None
    worst_cost_usd: float | None
    cost_is_measured: bool
    """Whether those rest on earlier trials, and not on assumed sizes."""
    detectable_change: float
    """The smallest effect of a section that the screening is likely to find."""
    ruled_out_points: float | None
    """The fall in pass rate that a pass of the check is likely to rule out."""

    @property
    def exit_code(self) -> int:
        """A plan that could be made is a success."""
        return exit_codes.OK

    def render(self, format: str = "text") -> str:
        """The plan as `text` or `json`."""
        require_format(format)
        return document_text(self) if format == "json" else "\n".join(_lines(self))

    def __repr__(self) -> str:
        return self.render()


def of(note: Ablation, alone: DryRun, check: DryRun, max_cost: float | None) -> AblationPlan:
    """From the plans of the check and of the target `alone`. Every trial is priced as one with the whole file."""
    screening_trials = 2 * alone.pairs
    trials = screening_trials + check.trials
    most_trials = screening_trials + check.most_trials

    def cost(of_alone: float | None, count: int) -> float | None:
        return None if of_alone is None else min(of_alone * count / alone.trials, max_cost or math.inf)

    return AblationPlan(
        file=note.file,
        sections=note.sections,
        cases=alone.cases,
        repeats=alone.repeats,
        pairs=alone.pairs,
        trials=trials,
        most_trials=most_trials,
        likely_cost_usd=cost(alone.likely_cost_usd, trials),
        worst_cost_usd=cost(alone.worst_cost_usd, most_trials),
        cost_is_measured=alone.cost_is_measured,
        detectable_change=detectable_effect(alone.pairs, len(note.sections), FLIP_RATE),
        ruled_out_points=check.ruled_out_points,
    )


def _lines(plan: AblationPlan) -> list[str]:
    rows = [[section.heading, str(section.line), f"{section.bytes:,}"] for section in plan.sections]
    stage = f"{plural(plan.cases, 'case')} x {plural(plan.repeats, 'repeat')} x 2 versions"
    lines = [
        one_line(f"{plan.file} has {plural(len(rows), 'section')}. Nothing was called."),
        *table([["", "line", "bytes"], *rows]),
        f"{plural(plan.trials, 'trial')} planned: {stage} to screen them, and as many to check a shorter file. "
        f"Doubt can raise that to {plan.most_trials:,}.",
        _cost(plan),
        _reach(plan),
    ]
    if plan.ruled_out_points is not None:
        lines.append(f"A pass of the check will rule out a fall of about {plan.ruled_out_points:.0f} points.")
    return lines


def _cost(plan: AblationPlan) -> str:
    if plan.likely_cost_usd is None:
        return "The cost is unknown: the target or a judge has no price; set one in the suite."
    basis = "earlier trials" if plan.cost_is_measured else "assumed sizes of replies"
    costs = f"likely {dollars(plan.likely_cost_usd)}, at worst {dollars(plan.worst_cost_usd)}"
    return f"Cost, with judges: {costs} (from {basis})."


def _reach(plan: AblationPlan) -> str:
    pairs = plural(plan.pairs, "pair")
    if plan.detectable_change > 1:
        return f"With {pairs}, even a section that decides every case could be missed; add --repeats."
    return (
        f"The smallest effect of a section that {pairs} could detect is about {100 * plan.detectable_change:.0f} "
        f"points (found 4 times in 5, if {FLIP_RATE:.0%} of pairs disagree by chance)."
    )
