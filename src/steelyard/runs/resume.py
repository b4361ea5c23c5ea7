"""Find the run that `--resume` means, and refuse it where anything that shapes a trial has changed."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from steelyard.core.errors import UsageError, some
from steelyard.core.gate import strict
from steelyard.core.identity import NOT_RECORDED
from steelyard.core.manifest import Manifest, TargetManifest
from steelyard.core.options import Options
from steelyard.core.version import VERSION
from steelyard.runs import folders
from steelyard.runs.executor import Executor
from steelyard.runs.loading import read_manifest
from steelyard.runs.results import Arm, Results

_SHAPE_REQUESTS = ("agent", "model", "base_url", "thinking", "max_tokens", "request")
"""The settings that a key's `requests` depends on."""

_FIRST_RULE_WITHOUT_PROOF = 3
"""Under earlier rules, every line of a gate had to prove its margin."""


def find(suite: str, tag: str | None, out: Path | None) -> Path | None:
    """`out` if a run has begun there; without `out`, the newest run of this suite and tag."""
    if out is not None:
        if (out / folders.MANIFEST).exists():
            return out
        _clear_leftovers(out)
        return None
    for folder in folders.newest_first():
        with suppress(UsageError):
            stored = read_manifest(folder)
            if (stored.suite, stored.tag) == (suite, tag):
                return folder
    raise UsageError(f"there is no run of {suite} to resume in {folders.runs_dir()}; name one with --out")


def _clear_leftovers(out: Path) -> None:
    """Remove what a run leaves that was killed before its manifest was in place."""
    trials = out / folders.TRIALS
    if trials.exists() and not trials.stat().st_size:
        for leftover in (trials, out / folders.ROWS, *out.glob(f".{folders.MANIFEST}.*")):
            leftover.unlink(missing_ok=True)


def refuse_changes(results: Results, now: Manifest, executor: Executor) -> None:
    """Old and new trials may share a run only if they are trials of the same thing."""
    then = results.manifest
    if then.notes.redacted:
        raise UsageError(f"{results.path} is a redacted copy; resume the original")
    if reason := why_too_old(then):
        raise UsageError(f"cannot resume {results.path}: {reason}. Start a new run.")
    if unidentified := _unidentified(then) or _unidentified(now):
        raise UsageError(
            f"cannot resume {results.path}, as its Python may have changed unseen: {unidentified}. "
            f"Start a new run.{version_advice(now)}"
        )
    if changed := list(_changes(results, now, executor)):
        subject = "the suite or Steelyard itself" if _may_be_older(then) else "the suite"
        raise UsageError(
            f"cannot resume {results.path}, as {subject} has changed: {'; '.join(changed)}.{upgrade_note(then)} "
            "Start a new run."
        )


def refuse_other_options(results: Results, options: Options) -> None:
    """Refuse options that a run can only have from its start."""
    stored = results.manifest
    if options.fresh and any(trial.details.history for trial in results.summaries()):
        raise UsageError(f"{results.path} began on the baseline's history, so it cannot be resumed with --fresh")
    if options.best and not stored.seeks_best:
        raise UsageError(f"{results.path} was planned to run every target, so it cannot be resumed with --best")
    refuse_other_seed(results.path, stored, options)


def refuse_other_seed(folder: Path | None, stored: Manifest, options: Options) -> None:
    """A resumed run keeps its order."""
    if options.seed not in (None, stored.plan.seed):
        raise UsageError(f"cannot resume {folder} with another --seed; it had {stored.plan.seed}")


def why_too_old(stored: Manifest) -> str | None:
    """Why a run's trials cannot stand beside new ones, whatever the suite says. None if they may."""
    if stored.hashes.conditions != NOT_RECORDED:
        return None
    release = stored.versions.get("steelyard", "of format 1")
    return f"Steelyard {release} made it, which set up agents and workspaces differently and did not record how"


def upgrade_note(stored: Manifest) -> str:
    """A sentence to append to a refusal, where an upgrade may have caused the difference."""
    if not _may_be_older(stored):
        return ""
    if stored.notes.regraded_from:
        return f" Its trials are those of {stored.notes.regraded_from}, and an upgrade since then can cause that."
    return f" Steelyard {stored.versions.get('steelyard')} made it, and the upgrade to {VERSION} can cause that."


def _may_be_older(stored: Manifest) -> bool:
    """A run that was graded again names the release that graded it, and not the one that ran its trials."""
    return stored.versions.get("steelyard") != VERSION or stored.notes.regraded_from is not None


def _unidentified(manifest: Manifest) -> str | None:
    reasons = [manifest.unidentified, *(target.unidentified for target in manifest.targets.values())]
    return next(filter(None, reasons), None)


def version_advice(now: Manifest) -> str:
    """A sentence to append, if a function needs a version. That helps later runs, never one that is stored."""
    if not _unidentified(now):
        return ""
    return ' For later runs to be reused, give the function a version: steelyard.versioned(function, "1").'


def _changes(results: Results, now: Manifest, executor: Executor) -> Iterator[str]:
    then = results.manifest
    for part in "cases", "fixtures", "graders":
        if getattr(then.hashes, part) != getattr(now.hashes, part):
            yield f"the {part}"
    if then.hashes.cases == now.hashes.cases and _has_reordered_tools(then, now):
        yield "the order of a tool's parameters"
    if then.hashes.conditions != now.hashes.conditions:
        yield "the tests' time limit (test_seconds), file modes or rows"
    if inputs := executor.changed_inputs(None, results.check_inputs()):
        yield f"what the graders or tools read ({some(inputs)})"
    left_out = {name for name in then.targets.keys() - now.targets.keys() if _can_leave_out(results, name)}
    if [name for name in then.targets if name not in left_out] != list(now.targets):
        yield f"the targets (it had {', '.join(then.targets)})"
    else:
        for name, target in now.targets.items():
            if parts := target_changes(results[name], name, target, executor):
                yield f"the target {name} ({some(parts)})"
            if target.reused_from not in (None, then.targets[name].reused_from):
                yield "--baseline"
    if then.plan.repeats != now.plan.repeats:
        yield f"the repeats (it had {then.plan.repeats})"
    if then.gate != (now.gate if then.rule >= _FIRST_RULE_WITHOUT_PROOF else strict(now.gate)):
        yield "the gate"


def can_lose_a_target(manifest: Manifest) -> bool:
    """Whether a run is a plain ranking, which can end without one of its targets.

    The looks of a gate and of `--best` would wait for that target's trials.
    """
    has_looks = bool(manifest.gate) or manifest.seeks_best
    is_all_live = not any(target.reused_from for target in manifest.targets.values())
    return len(manifest.targets) > 2 and is_all_live and not has_looks


def _can_leave_out(results: Results, name: str) -> bool:
    return can_lose_a_target(results.manifest) and any(trial.error for trial in results[name].by_pair.values())


def _has_reordered_tools(then: Manifest, now: Manifest) -> bool:
    for name, target in now.targets.items():
        if name in then.targets and target.reused_from is None:
            stored = then.targets[name].keys_alone
            own = target.keys_alone
            if any(stored.has_other_tools(own, case) for case in own.tools):
                return True
    return False


def target_changes(stored: Arm, name: str, now: TargetManifest, executor: Executor) -> list[str]:
    """The settings, options and inputs in which the target `name` is no longer what a stored one was."""
    then = stored.manifest
    parts = then.key.differences(now.key)
    if then.key.settings != now.key.settings:
        names = sorted(then.settings.keys() | now.settings.keys())
        if differing := [key for key in names if then.settings.get(key) != now.settings.get(key)]:
            parts[:1] = differing
    if _lost_its_reasoning(stored):
        parts.append("reasoning that is now sent back with tool results")
    if name in executor.resolved.targets:
        parts += executor.changed_inputs(name, stored.inputs())
    return parts


def is_asked_otherwise(stored: Arm, now: TargetManifest) -> bool:
    """Whether the requests of two targets differ in a way that the difference in their settings does not explain."""
    then = stored.manifest
    if _lost_its_reasoning(stored):
        return True
    if then.key.requests == now.key.requests:
        return False
    if stored.results.manifest.format == 1:  # it did not record how its own were written
        return _provider(then) == _provider(now)
    return all(then.settings.get(name) == now.settings.get(name) for name in _SHAPE_REQUESTS)


def _provider(target: TargetManifest) -> str:
    return str(target.settings.get("model")).partition("/")[0]


def _lost_its_reasoning(stored: Arm) -> bool:
    """Whether it is an endpoint's run of format 1 in which reasoning led to a call. Only Ollama got that back."""
    target = stored.manifest
    if stored.results.manifest.format != 1 or "agent" in target.settings or _provider(target) == "ollama":
        return False
    messages = (message for trial in stored.results.trials(target=stored.name) for message in trial.transcript)
    return any(message.reasoning and message.tool_calls for message in messages)


def refuse_changed_facts(then: Manifest, now: Manifest) -> None:
    """Refuse to resume where a server that has now been asked about a target answers otherwise."""
    for name, target in now.targets.items():
        if parts := then.targets[name].facts.differences(target.facts):
            raise UsageError(f"cannot resume, as the target {name} has changed ({some(parts)}). Start a new run.")
