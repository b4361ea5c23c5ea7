"""The keys of a target that only make sense beside the suite's cases."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.case import Case
from steelyard.core.errors import UsageError, unknown
from steelyard.suites.column_names import key_of
from steelyard.suites.rows import column_name
from steelyard.suites.shared_tables import has_braces, templates_in
from steelyard.suites.suite import Suite, Variant
from steelyard.targets.base import Target
from steelyard.targets.model import Model


def refuse_unknown_tools(targets: dict[str, Target], cases: Sequence[Case]) -> None:
    """Refuse an endpoint's `tools` that names one which no case has. A workspace brings tools of its own."""
    for name, target in targets.items():
        if not (isinstance(target, Model) and target.tools) or any(case.has_workspace or case.hidden for case in cases):
            continue
        known = dict.fromkeys(tool.name for case in cases for tool in case.tools)
        for tool in target.tools:
            if tool not in known:
                raise UsageError(f"the target {name} offers only some tools: {unknown('tool', tool, known)}")


def unsent_commands(targets: dict[str, Target], cases: Sequence[Case]) -> list[str]:
    """The column that gives `command_prompt`, where no target takes that route."""
    if not targets or any(getattr(target, "route", None) == "command" for target in targets.values()):
        return []
    row = next((case.row for case in cases if case.command_prompt and case.row), {})
    return [column for column in row if key_of(column) == "command_prompt"]


def with_filled_systems(suite: Suite) -> Suite:
    """Where a target's `system` names a column, it moves into that target's own version of each case."""
    for name, target in suite.targets.items():
        system = getattr(target, "system", None)
        if system and has_braces(system) and any(case.row for case in suite.cases):
            try:
                suite = _with_filled_system(suite, name, system)
            except UsageError as error:
                raise UsageError(f"the system of the target {name}: {error}") from None
    return suite


def _with_filled_system(suite: Suite, name: str, system: str) -> Suite:
    from steelyard.suites.templates import refuse_broken_template

    target = suite.targets[name]
    templates = templates_in(system)
    if not templates:
        refuse_broken_template(system, next(case.row for case in suite.cases if case.row))
        return suite
    [template] = templates
    if getattr(target, "replace_system", False):
        raise UsageError("with replace_system, it cannot name a column; move that part to [every_case]")
    cases = {}
    for case in suite.cases:
        if case.row is None and template.columns:
            raise UsageError(f'the case "{case.id}" comes from no case file, so no row can fill it')
        own = suite.case_for(name, case)
        paragraphs = filter(None, (template.text(case.row or {}), own.system))
        cases[case.id] = replace(own, system="\n\n".join(paragraphs))
    earlier = suite.variants.get(name, Variant())
    filled = replace(earlier, cases=cases, settings=earlier.settings | {"system": system})
    assert isinstance(target, Struct)
    return replace(
        suite,
        targets=suite.targets | {name: replace(target, system=None)},
        variants=suite.variants | {name: filled},
        unused_columns=[column for column in suite.unused_columns if column_name(column) not in template.columns],
    )
