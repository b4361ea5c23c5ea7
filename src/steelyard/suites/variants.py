"""Give a target its own version of the suite's cases."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from steelyard.core.case import Case
from steelyard.core.errors import UsageError, unknown
from steelyard.suites.prompts import PromptTemplate
from steelyard.suites.suite import Suite, Variant
from steelyard.suites.targets import PlannedTarget


def variant_of(cases: list[Case], own: Iterable[Case], settings: dict[str, Any]) -> Variant:
    """Those of a target's `own` cases in which it is sent, or starts from, anything else than in `cases`."""
    by_id = {case.id: case for case in own}
    differing = {}
    for case in cases:
        mine = by_id[case.id]
        is_asked_alike = mine.task() == case.task() and tools_as_written(mine) == tools_as_written(case)
        if not is_asked_alike or mine.files != case.files or mine.repo != case.repo:
            differing[case.id] = mine
    return Variant(differing, settings)


def tools_as_written(case: Case) -> list[str]:
    """Its tools' parameters and canned results with their keys in order, which a model follows and `==` ignores."""
    return [repr((tool.parameters, None if callable(tool.result) else tool.result)) for tool in case.tools]


def with_given_prompts(planned: dict[str, PlannedTarget], prompts: Mapping[str, str]) -> dict[str, PlannedTarget]:
    """The targets with the templates of `--prompt`, by label. Each of several makes a target of its own.

    Where labels are the names of targets, each of those gets its own template.
    """
    if not prompts.keys().isdisjoint(planned):
        if strangers := prompts.keys() - planned.keys():
            raise UsageError(f"prompt: {unknown('target', min(strangers), planned)}")
        return {name: replace(one, prompt=prompts.get(name, one.prompt)) for name, one in planned.items()}
    if not prompts:
        return planned
    if all(one.has_own_prompt for one in planned.values()):
        raise UsageError("--prompt applies to none of the targets, as each has its own; drop it")
    targets = {}
    for label, prompt in prompts.items():
        for name, one in planned.items():
            if one.has_own_prompt:
                targets[name] = one
            elif len(prompts) == 1:
                targets[name] = replace(one, prompt=prompt)
            else:
                factors = one.factors | {"prompt": label} if one.factors else {}
                full_name = label if len(planned) == 1 else f"{name}@{label}"
                targets[full_name] = replace(one, prompt=prompt, factors=factors)
    return targets


def with_targets(
    suite: Suite,
    planned: dict[str, PlannedTarget],
    shared_prompt: str | None,
    cases_for: Callable[[str | None], list[Case]],
) -> Suite:
    """The suite with these targets. Its cases are asked with `shared_prompt`; `cases_for` asks them with another."""
    prompts = {one.prompt for one in planned.values()}
    if len(prompts) > 1:
        _refuse_unsent_prompts(planned, shared_prompt)
    variants = {}
    for name, one in planned.items():
        variant = Variant()
        if one.prompt and prompts != {shared_prompt}:
            variant.settings = {"prompt": one.prompt}
        if one.prompt != shared_prompt:
            pairs = zip(suite.cases, cases_for(one.prompt), strict=True)
            variant.cases = {own.id: own for case, own in pairs if own.task() != case.task()}
        if one.factors:
            variant.settings = variant.settings | {"factors": one.factors}
        if variant.settings or variant.cases:
            variants[name] = variant
    return replace(suite, targets={name: one.target for name, one in planned.items()}, variants=variants)


def _refuse_unsent_prompts(planned: dict[str, PlannedTarget], shared_prompt: str | None) -> None:
    """On the command route, a case's `command_prompt` takes the place of whatever a template makes."""
    by_command = {name: one for name, one in planned.items() if getattr(one.target, "route", None) == "command"}
    for name, one in by_command.items():
        is_its_own = one.has_own_prompt or len(by_command) == len(planned)
        if one.prompt not in (None, shared_prompt) and is_its_own and not PromptTemplate(one.prompt).has_system:
            raise UsageError(
                f'the prompt of the target {name} would never be sent, as route = "command" sends each '
                "case's command_prompt in its place"
            )
