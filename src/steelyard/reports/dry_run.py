"""What a run would do, and what it could find out."""

from typing import Any

import msgspec
from msgspec import Struct

from steelyard.core.manifest import Manifest
from steelyard.core.text import one_line, safe
from steelyard.core.verdict import Alpha
from steelyard.reports import exit_codes, preview
from steelyard.reports.preview import Preview
from steelyard.reports.text import dollars, plural, require_format
from steelyard.runs.forecast import forecasts
from steelyard.runs.history import History
from steelyard.runs.masking import document_text
from steelyard.runs.run import Run
from steelyard.stats import planning, sequential
from steelyard.verdicts.procedure import most_added_pairs

_PREVIEW_LINES = 60


class DryRun(Struct, kw_only=True):
    """A run's plan. Its attributes are the keys of `--dry-run --json`."""

    dry_run: bool = True
    trials: int
    most_trials: int
    """With all that the gate may add."""
    reused: int
    """The baseline's trials that are stored already."""
    likely_cost_usd: float | None
    """Of the plan's trials, with their judges, if no reply is shared and the run does not stop early."""
    worst_cost_usd: float | None
    cost_is_measured: bool
    """Whether those rest on earlier trials, and not on assumed sizes."""
    cases: int
    repeats: int
    jobs: int
    pairs: int
    detectable_change: float | None
    margin_points: float | None
    """The fall in pass rate that the gate allows."""
    fewest_pairs_to_pass: int | None
    """To prove that margin, where no pair disagrees."""
    needs_proof: bool
    """Whether a pass must prove it."""
    ruled_out_points: float | None
    """The fall that a pass is likely to rule out."""
    targets: dict[str, dict[str, Any]]
    """Each target's settings, with lines that describe it under `describe`."""
    first_prompt: Preview
    unchanged: str | None
    seeks_best: bool
    """Whether `--best` may drop targets, which the trials and costs do not allow for."""

    @property
    def exit_code(self) -> int:
        """A plan that could be made is a success."""
        return exit_codes.OK

    def render(self, format: str = "text") -> str:
        """The plan as `text` or `json`."""
        require_format(format)
        return document_text(self) if format == "json" else self.unchanged or "\n".join(_lines(self))

    def __repr__(self) -> str:
        return self.render()


def plan(run: Run) -> DryRun:
    """The plan of a run that has not started."""
    manifest = run.manifest
    size = manifest.plan.size
    from_history = History(manifest, run.executor, run.options).count()
    reused = run.stored_baseline.count() if run.stored_baseline else from_history
    planned = _planned_trials(run, reused)
    most = _most_trials(manifest, planned, from_history)
    by_target = forecasts(run)
    costs = {name: found.cost for name, found in by_target.items() if found.cost}
    is_priced = len(costs) == len(by_target)
    worst = sum(most[name] * cost.worst for name, cost in costs.items())
    likely = sum(planned[name] * cost.likely for name, cost in costs.items())
    cap = run.options.max_cost or worst
    early_looks = len(sequential.looks(size)) if manifest.stops_early else 0
    line = (manifest.gate or {}).get("pass_rate")
    margin = line.max_drop_points if line and len(manifest.targets) > 1 else None
    in_larger_plan = sequential.Look(int(manifest.stops_early)).spend(Alpha())  # one that is large enough has looks
    return DryRun(
        trials=sum(planned.values()),
        most_trials=sum(most.values()),
        likely_cost_usd=min(likely, cap) if is_priced else None,
        worst_cost_usd=min(worst, cap) if is_priced else None,
        cost_is_measured=all(found.measured for found in by_target.values()),
        needs_proof=bool(margin is not None and line and line.prove),
        ruled_out_points=None if margin is None else 100 * planning.likely_bound(size, in_larger_plan.low),
        reused=reused,
        cases=len(manifest.plan.cases),
        repeats=manifest.plan.repeats,
        jobs=run.executor.resolved.jobs,
        pairs=size,
        detectable_change=planning.detectable_change(size, sequential.Look(early_looks).spend(Alpha()).low),
        margin_points=margin,
        fewest_pairs_to_pass=planning.pairs_to_pass(margin / 100, in_larger_plan.low) if margin else None,
        targets={
            name: target.settings | {"describe": run.executor.describe(name) if name in run.suite.targets else []}
            for name, target in manifest.targets.items()
        },
        first_prompt=preview.preview(run),
        unchanged=run.suite.unchanged,
        seeks_best=manifest.seeks_best,
    )


def _planned_trials(run: Run, reused: int) -> dict[str, int]:
    """By target."""
    plan = run.manifest.plan
    if run.suite.unchanged:
        return dict.fromkeys(plan.targets, 0)
    return {name: plan.size - (reused if name == plan.targets[0] else 0) for name in plan.targets}


def _most_trials(manifest: Manifest, planned: dict[str, int], from_history: int) -> dict[str, int]:
    """By target, with the pairs that doubt can add."""
    plan = manifest.plan
    if not manifest.gate or len(planned) < 2 or not any(planned.values()):
        return planned
    added = most_added_pairs(manifest.gate, plan, bool(from_history))
    return {name: trials + added for name, trials in planned.items()}


def _lines(found: DryRun) -> list[str]:
    sizes = plural(found.cases, "case"), plural(found.repeats, "repeat"), plural(len(found.targets), "target")
    reused = f", less {found.reused:,} reused" if found.reused else ""
    lines = [
        f"{plural(found.trials, 'trial')} planned: {' x '.join(sizes)}{reused}, {found.jobs} at a time. "
        "Nothing was called.",
        _cost(found),
        *_reach(found),
    ]
    for name, target in found.targets.items():
        settings = {key: value for key, value in target.items() if key != "describe"}
        lines.append(f"  {one_line(name)}: {one_line(msgspec.json.encode(settings).decode())}")
        lines += [f"    {safe(detail)}" for detail in target["describe"]]
    lines.append(preview.render(found.first_prompt, _PREVIEW_LINES))
    return lines


def _cost(found: DryRun) -> str:
    more = f" Doubt can raise the trials to {found.most_trials:,}." if found.most_trials > found.trials else ""
    if found.seeks_best:
        more = " It will take less, if --best drops targets that fall behind."
    if found.likely_cost_usd is None:
        return f"The cost is unknown: a target or judge has no price; set one in the suite.{more}"
    basis = "earlier trials" if found.cost_is_measured else "assumed sizes of replies; after one run it is measured"
    return (
        f"Cost, with judges: likely {dollars(found.likely_cost_usd)}, at worst {dollars(found.worst_cost_usd)} "
        f"(from {basis}).{more}"
    )


def _reach(found: DryRun) -> list[str]:
    """The verdict that the plan can come to."""
    lines = []
    pairs = plural(found.pairs, "pair")
    if found.detectable_change is None:
        lines.append(f"With {pairs}, no change of pass rate can be detected; add cases or repeats.")
    else:
        lines.append(
            f"The smallest change of pass rate that {pairs} could detect is about {100 * found.detectable_change:.1f} "
            f"points (found 4 times in 5, if {planning.FLIP_RATE:.0%} of pairs disagree)."
        )
    if found.margin_points is None or found.ruled_out_points is None:
        return lines
    margin = f"{found.margin_points:g}-point margin"
    needed = found.fewest_pairs_to_pass
    if found.ruled_out_points <= found.margin_points:
        lines.append(f"The plan is large enough to prove the {margin} for most unchanged candidates.")
    elif not found.needs_proof:
        lines.append(
            "The gate can fail on a case that broke, or on a harm that is shown. A pass will rule out a fall of about "
            f"{found.ruled_out_points:.0f} points, and is unlikely to prove the {margin}."
        )
    elif needed and needed > found.pairs:
        lines.append(f"An unchanged candidate needs at least {needed:,} pairs to pass a {margin}.")
    else:
        lines.append(f"The {margin} can be proved only if results vary little; otherwise there will be no verdict.")
    return lines
