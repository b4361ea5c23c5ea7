"""What is not the same on the two sides of a comparison, and whether that is what was meant to differ."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from steelyard.core.errors import some
from steelyard.core.identity import digest
from steelyard.core.trial import Trial
from steelyard.runs.results import Arm
from steelyard.usercode.inputs import OUTPUT, PACKAGE_SUFFIX
from steelyard.verdicts.pairing import same_run

_DECLARE = "If that is the change under test, add --allow-model-change"


def _observed_models(arm: Arm) -> list[str]:
    return sorted({trial.model for trial in arm.by_pair.values() if trial.model})


def _circumstances(arm: Arm) -> dict[str, object]:
    manifest = arm.results.manifest
    return {
        **msgspec.to_builtins(manifest.options),
        **manifest.versions,
        "repeats": manifest.plan.repeats,
        "sandbox": manifest.notes.sandbox,
        **arm.manifest.settings,
        **{name: content[:8] for name, content in arm.inputs().items() if content != OUTPUT},
        "model observed": ", ".join(_observed_models(arm)) or None,
    }


def differences(baseline: Arm, candidate: Arm) -> dict[str, tuple[object, object]]:
    """Every setting and circumstance that is not the same on both sides."""
    left = _circumstances(baseline)
    right = _circumstances(candidate)
    one_sided_packages = {key for key in left.keys() ^ right.keys() if key.endswith(PACKAGE_SUFFIX)}
    keys = [key for key in left | right if key not in one_sided_packages]
    if any(arm.results.manifest.notes.imported for arm in (baseline, candidate)):  # it records other settings
        keys = [key for key in keys if None not in (left.get(key), right.get(key))]
    return {key: (left.get(key), right.get(key)) for key in keys if left.get(key) != right.get(key)}


def undeclared_change(baseline: Arm, candidate: Arm) -> str | None:
    """Why there can be no verdict: separate runs took different routes, or another model answered on one side."""
    left = baseline.manifest.settings
    right = candidate.manifest.settings
    in_one_run = same_run(baseline, candidate)
    routes = [key for key in ("agent", "route", "invoke") if left.get(key) != right.get(key)]
    if routes and not in_one_run:
        return f"the two runs differ in {' and '.join(routes)}. {_DECLARE}"
    declaring = ["model", "agent"]
    if in_one_run and not baseline.manifest.reused_from:
        declaring.append("base_url")
    if any(left.get(key) != right.get(key) for key in declaring):
        return None
    before = _observed_models(baseline)
    after = _observed_models(candidate)
    if not (before and after) or before == after:
        return None
    return (
        f"both sides asked for {left.get('model')}, but the server answered with {', '.join(before)} for the baseline "
        f"and {', '.join(after)} for the candidate. {_DECLARE}"
    )


def missed_change(baseline: Arm, candidate: Arm) -> str | None:
    """Why there can be no pass: the sides asked for two models, and one answered both."""
    asked = [_model_asked(baseline), _model_asked(candidate)]
    observed = _observed_models(baseline)
    if not _are_several(asked) or not observed or observed != _observed_models(candidate):
        return None
    return (
        f"the sides asked for {asked[0]} and {asked[1]}, but {', '.join(observed)} answered both. "
        "Check the names and addresses; if they are two models under one name, add --allow-model-change"
    )


def stand_ins(arms: Iterable[Arm]) -> dict[str, list[str]]:
    """Each model that answered for several, with the models that were asked for."""
    asked_for: dict[str, set[str]] = defaultdict(set)
    for arm in arms:
        if observed := _observed_models(arm):
            asked_for[", ".join(observed)].add(_model_asked(arm))
    return {observed: sorted(models) for observed, models in asked_for.items() if _are_several(models)}


def _model_asked(arm: Arm) -> str:
    return str(arm.manifest.settings.get("model"))


def _are_several(models: Iterable[str]) -> bool:
    """One name at two providers is one model."""
    return len({model.partition("/")[2] for model in models}) > 1


def graded_otherwise(baseline: Arm, candidate: Arm) -> str | None:
    """Why there can be no verdict: two versions of Steelyard gave the same reply different grades."""
    manifests = baseline.results.manifest, candidate.results.manifest
    old, new = (manifest.versions.get("steelyard") for manifest in manifests)
    if old == new or any(manifest.notes.imported for manifest in manifests):
        return None
    before = _grades_by_reply(baseline)
    after = _grades_by_reply(candidate)
    cases = {reply[0] for reply in before.keys() & after.keys() if before[reply].isdisjoint(after[reply])}
    if not cases:
        return None
    return (
        f"Steelyard {old} graded the baseline and {new} the candidate, and they grade the same reply differently "
        f"({some(sorted(cases))}). Run steelyard grade on the older run, and compare the run that it makes"
    )


def _grades_by_reply(arm: Arm) -> dict[tuple[str, str], set[float | None]]:
    """The mean scores that each reply to a case was given. A judge may give one reply several."""
    grades = defaultdict(set)
    for trial in arm.results.trials(target=arm.name):
        if trial.transcript and not (trial.error or trial.gave_up):  # a copy without texts has no replies
            grades[trial.case, _reply_key(trial)].add(trial.score)
    return grades


def _reply_key(trial: Trial) -> str:
    """A hash of all that the target said and did, and of the checks that it faced."""
    replies = [message for message in trial.transcript if message.role == "assistant"]
    calls = [(call.name, call.arguments) for reply in replies for call in reply.tool_calls]
    return digest([trial.hashes.case, trial.hashes.graders, [reply.content for reply in replies], calls])
