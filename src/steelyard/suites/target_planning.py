"""Build the targets from the tables of a suite and the flags that override them."""

import itertools
from pathlib import Path
from typing import Any

from steelyard.core import lazy
from steelyard.core.errors import UsageError, unknown
from steelyard.suites.model_flags import default_models, refuse_moving_secrets, with_models
from steelyard.suites.prompts import prompt_source
from steelyard.suites.tables import Table, at, below, convert
from steelyard.suites.targets import Overrides, PlannedTarget, flag_of
from steelyard.targets.base import Target

KINDS = {
    "python": "targets.function:Function",
    "agent": "targets.agents.agent:Agent",
    "model": "targets.model:Model",
}
"""The key that selects each kind of target; the first that a table has decides."""
_NEED_AN_AGENT = ("skills", "plugins", "instructions", "mcp")


def build_targets(
    defaults: Table, tables: dict[str, Table], overrides: Overrides, place: str, root: Path
) -> dict[str, Target]:
    """Every target, baseline first, from tables that set no prompt."""
    planned = plan_targets(defaults, tables, overrides, place, root)
    return {name: one.target for name, one in planned.items()}


def plan_targets(
    defaults: Table, tables: dict[str, Table], overrides: Overrides, place: str, root: Path
) -> dict[str, PlannedTarget]:
    """Every target, baseline first, with its prompt."""
    models = overrides.models or default_models(defaults, tables)
    refuse_moving_secrets(defaults, tables, overrides)
    tables = with_models(defaults, tables, models)
    if not tables and defaults:
        tables = {str(defaults.get("model") or defaults.get("python") or "default"): {}}
    if not tables:
        raise UsageError(f"{place} names no target; add one, such as: -m ollama/qwen3:8b")

    def build(settings: Table) -> dict[str, PlannedTarget]:
        planned = {name: _planned(name, defaults, table, settings, place, root) for name, table in tables.items()}
        built = {name: one.target for name, one in planned.items()}
        _refuse_idle_flags(built, settings)
        _refuse_idle_defaults(built, defaults, bool(models), below(place, "defaults"))
        _refuse_levelling(planned, tables, settings)
        return planned

    temperatures = overrides.temperatures
    if not temperatures:
        return build(overrides.settings)
    if len(temperatures) == 1:
        return build(overrides.settings | {"temperature": temperatures[0]})
    targets = {}
    for temperature in temperatures:
        label = f"temperature={temperature:g}"
        for name, target in build(overrides.settings | {"temperature": temperature}).items():
            targets[f"{name}@{label}" if len(tables) > 1 else label] = target
    return targets


def _refuse_idle_flags(targets: dict[str, Target], settings: Table) -> None:
    for key in settings:
        if not any(hasattr(target, key) for target in targets.values()):
            raise UsageError(f"{flag_of(key)} applies to none of the targets ({', '.join(targets)}); drop it")


def _refuse_idle_defaults(targets: dict[str, Target], defaults: Table, has_models: bool, place: str) -> None:
    """Refuse a default that no target takes, unless it belongs to a function that `-m` has replaced."""
    for key in defaults:
        if key in ("python", "agent", "prompt") or (key == "version" and has_models):
            continue
        if not any(hasattr(target, key) for target in targets.values()):
            raise UsageError(f"{place}: {key} applies to none of the targets ({', '.join(targets)}); drop it")


def _refuse_levelling(targets: dict[str, PlannedTarget], tables: dict[str, Table], settings: Table) -> None:
    """A flag that overrides all that two targets differ in would compare a target with itself."""
    for first, second in itertools.combinations(targets, 2):
        overridden = [key for key in settings if tables[first].get(key) != tables[second].get(key)]
        if overridden and targets[first] == targets[second]:
            raise UsageError(
                f"{flag_of(overridden[0])} makes the targets {first} and {second} the same, "
                f"as they differ only in {' and '.join(overridden)}; drop it"
            )


def _planned(name: str, defaults: Table, table: Table, flags: Table, place: str, root: Path) -> PlannedTarget:
    prompt = (defaults | table).get("prompt")
    if prompt is not None:
        with at(below(place, f"targets.{name}.prompt")):
            prompt = prompt_source(prompt, root)
    target = _target(name, _without_prompt(defaults), _without_prompt(table), flags, place, root)
    return PlannedTarget(target, prompt, "prompt" in table)


def _without_prompt(table: Table) -> Table:
    return {key: value for key, value in table.items() if key != "prompt"}


def _target(name: str, defaults: Table, table: Table, flags: Table, place: str, root: Path) -> Target:
    """The defaults, under the target's own table, under the flags."""
    inherited = dict(defaults)
    if "model" in table:
        inherited.pop("python", None)
    merged = inherited | flags | table
    selector = next((key for key in KINDS if merged.get(key)), "model")
    kind = lazy.load(KINDS[selector])
    fields = set(kind.__struct_fields__)
    _check_defaults(defaults.keys() - fields, selector, name, below(place, "defaults"))
    own = {key: value for key, value in inherited.items() if key in fields}
    own |= {key: value for key, value in table.items() if key not in KINDS or key in fields or value}
    own |= {key: value for key, value in flags.items() if key in fields}
    where = below(below(place, "targets"), name) if name else below(place, "matrix")
    if selector == "model" and (keys := own.keys() & set(_NEED_AN_AGENT)):
        raise UsageError(f'{where}: {min(keys)} needs an agent; give --agent NAME, or set agent = "claude-code"')
    if selector != "python" and "model" not in own and own.keys() <= fields:
        raise UsageError(f'{where}: no model; set model = "provider/name", or give -m')
    if selector == "agent" and isinstance(servers := own.get("mcp"), dict):
        own["mcp"] = {key: _with_folder(server) for key, server in servers.items()}
    target: Target = convert(own, kind, where, root)
    return target


def _with_folder(server: Any) -> Any:
    """An MCP server's files lie beside the suite, unless it says otherwise."""
    return {"folder": "."} | server if isinstance(server, dict) else server


def _check_defaults(foreign: set[str], selector: str, name: str, place: str) -> None:
    """Refuse the defaults that a target of this kind lacks, unless they are plainly meant for other targets."""
    for key in sorted(foreign):
        known = dict.fromkeys(field for kind in KINDS.values() for field in lazy.load(kind).__struct_fields__)
        if key not in known:
            raise UsageError(f"{place}: {unknown('key', key, known)}")
        if selector == "model" and key not in (*KINDS, "version"):
            raise UsageError(f"{place}: {key} needs an agent, and the target {name} has none")
