"""From a resolved suite and the options to a run's manifest."""

import platform
import random
import re

from msgspec.structs import replace

from steelyard.core import limits
from steelyard.core.attempt import now
from steelyard.core.console import Console
from steelyard.core.errors import UsageError, unknown
from steelyard.core.gate import Gate, choose_gate, floors
from steelyard.core.identity import digest
from steelyard.core.manifest import Manifest, RunOptions, TargetManifest
from steelyard.core.metrics import METRICS
from steelyard.core.options import Options
from steelyard.core.plan import Plan, block_size
from steelyard.core.version import VERSION
from steelyard.host import git
from steelyard.runs import folders, keys
from steelyard.runs.executor import Executor, Resolved
from steelyard.suites.suite import Suite


def make_manifest(suite: Suite, options: Options, executor: Executor, console: Console) -> Manifest:
    """What the run sets out to do. Raises UsageError for a plan or a gate that cannot work."""
    resolved = executor.resolved
    started = now()
    has_baseline = len(resolved.targets) > 1 or options.baseline is not None
    gate = _gate(suite, options, has_baseline, console)
    can_settle = bool(gate if has_baseline else floors(gate))
    if options.best:
        _require_a_race(gate, len(resolved.targets), options)
    stops_early = options.best or (can_settle and not (options.full or options.one_at_a_time))
    manifest = Manifest(
        id=_run_id(started, options.tag, suite.name),
        suite=suite.name,
        suite_path=str(suite.path) if suite.path else None,
        bench=suite.bench,
        tag=options.tag,
        started=started,
        targets={
            name: TargetManifest(
                target.settings, digest(target.key), target.key, target.unidentified, own_keys=target.own_keys
            )
            for name, target in resolved.targets.items()
        },
        gate=gate,
        stops_early=stops_early,
        seeks_best=options.best,
        allow_model_change=options.allow_model_change,
        has_steps=any(case.steps and len(case.prompts()) > 1 for case in suite.cases),
        hashes=keys.suite_hashes(executor.case_keys),
        unidentified=resolved.unidentified,
        options=RunOptions(resolved.jobs, options.retries, options.timeout, options.stream, pass_at=options.pass_at),
        notes=replace(suite.notes, judges=resolved.notes.judges, cluster=resolved.notes.cluster or suite.notes.cluster),
        versions={"steelyard": VERSION, "python": platform.python_version(), "platform": platform.system()},
        git_commit=git.head(suite.root),
        plan=_plan(suite, options, resolved, shuffled=has_baseline or stops_early),
        categories={case.id: case.category for case in suite.cases if case.category},
    )
    return _as_regrade(manifest, suite.regrades) if suite.regrades else manifest


def _require_a_race(gate: Gate | None, targets: int, options: Options) -> None:
    if targets < 2:
        raise UsageError("--best needs several targets; give -m more than once")
    if gate:
        raise UsageError("--best drops targets that the suite's gate is to judge; remove the gate, or drop --best")
    if options.one_at_a_time:
        raise UsageError("--best needs the targets to take turns, and --all runs one after another; name them")


def _run_id(started: str, tag: str | None, suite: str) -> str:
    stamp = re.sub(r"[-:]", "", started[:19]) + "Z"
    return "-".join(filter(None, (stamp, tag, folders.slug(suite))))


def _gate(suite: Suite, options: Options, has_baseline: bool, console: Console) -> Gate | None:
    margins = options.max_input_regression_pct, options.max_cost_regression_pct
    gate = choose_gate(suite.gate, options.check, *margins)
    categories = dict.fromkeys(case.category for case in suite.cases if case.category)
    for name in gate or ():
        if (category := METRICS[name].category) is not None and category not in categories:
            raise UsageError(f"gate: among this run's cases, {unknown('category', category, categories)}")
    if gate and not has_baseline and floors(gate) != gate:
        if options.asks_for_gate and not floors(gate):
            raise UsageError("the gate needs a baseline: give a second target, --baseline RUN or --against REVISION")
        console.warn("there is no baseline, so only a gate's min_pct lines apply")
    return gate


def _plan(suite: Suite, options: Options, resolved: Resolved, shuffled: bool) -> Plan:
    repeats = options.repeats or suite.repeats
    if options.pass_at and options.pass_at > repeats:
        raise UsageError(f"pass@{options.pass_at} needs as many trials of each case; add --repeats {options.pass_at}")
    size = len(suite.cases) * repeats
    trials = size * len(resolved.targets)
    if trials > limits.TRIALS:
        raise UsageError(f"{trials:,} trials are past the limit of {limits.TRIALS:,} in one run")
    block = None
    if options.one_at_a_time:
        block = size
    elif len({target.resident for target in resolved.targets.values()} - {None}) > 1:
        block = block_size(size)
    seed = random.getrandbits(32) if options.seed is None else options.seed
    return Plan([case.id for case in suite.cases], list(resolved.targets), repeats, seed, block, shuffled)


def _as_regrade(manifest: Manifest, source: Manifest) -> Manifest:
    """The trials are the first run's, and so is all that describes how they were run."""
    return replace(
        manifest,
        plan=source.plan,
        targets=source.targets,
        options=source.options,
        gate=source.gate or manifest.gate,
        stops_early=source.stops_early,
        seeks_best=source.seeks_best,
        allow_model_change=source.allow_model_change,
        git_commit=source.git_commit,
        notes=replace(source.notes, judges=manifest.notes.judges, regraded_from=source.id),
    )
