"""`weigh_context`: how much context files, skills and plugins add."""

from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct

from steelyard.core.console import Console
from steelyard.core.errors import UsageError, unknown
from steelyard.host import git
from steelyard.host.terminal import Stderr
from steelyard.reports.text import plural
from steelyard.reports.weights import Weights
from steelyard.weigh import baselines, budgets, discovery, measuring
from steelyard.weigh.budgets import Budget
from steelyard.weigh.readings import Reading


class WeighChoice(Struct, frozen=True, kw_only=True):
    """The flags of `steelyard weigh`."""

    check: bool = False
    against: str | None = None
    sandbox: bool = True
    init: bool = False
    update: bool = False
    files_only: bool = False
    agents: list[str] = []


def weigh_context(
    path: Path | str = ".",
    *,
    check: bool = False,
    against: str | None = None,
    sandbox: bool = True,
    init: bool = False,
    update: bool = False,
    files_only: bool = False,
    agent: str | list[str] | None = None,
) -> Weights:
    """Measure a budgets file, or what a folder holds. The keywords are the flags of `steelyard weigh`."""
    agents = [agent] if isinstance(agent, str) else list(agent or ())
    choice = WeighChoice(
        check=check, against=against, sandbox=sandbox, init=init, update=update, files_only=files_only, agents=agents
    )
    return weigh_with(Path(path), choice, Stderr())


def weigh_with(path: Path, choice: WeighChoice, console: Console) -> Weights:
    """`weigh_context`, with its arguments read."""
    _refuse_clashes(choice)
    file = budgets.find(path)
    start = file or path
    root = (start if start.is_dir() else start.parent).resolve()
    chosen = _from_file(file, choice, console) if file else _discovered(path, choice, console)
    weights = _measure(chosen, file, root, choice, console)
    if choice.init:
        discovery.with_ceilings(chosen, weights.readings)
        discovery.write(root / budgets.NAMES[0], chosen)
        console.say(
            f"wrote {root / budgets.NAMES[0]}, with ceilings about {discovery.HEADROOM:.0%} above today's values"
        )
    if file and choice.update:
        moved = {
            name: reading.value
            for name, reading in weights.readings.items()
            if reading.value is not None and reading.value != reading.baseline
        }
        baselines.update(file, moved)
        console.say(f"updated {plural(len(moved), 'baseline')} in {file}")
    return weights


def _refuse_clashes(choice: WeighChoice) -> None:
    if choice.init and choice.update:
        raise UsageError("--init writes a new budgets file and --update rewrites one; choose one")
    if choice.files_only and choice.agents:
        raise UsageError("--files-only starts no agent; drop it, or drop --agent")
    for agent in choice.agents:
        if agent not in budgets.MODELS:
            raise UsageError(unknown("agent", agent, budgets.MODELS))


def _measure(
    chosen: dict[str, Budget], file: Path | None, root: Path, choice: WeighChoice, console: Console
) -> Weights:
    with ExitStack() as stack:
        side = None if choice.against is None else stack.enter_context(git.revision(choice.against, root))
        if started := sum(bool(budget.agent) for budget in chosen.values()):
            console.say(f"starting agents to weigh {plural(started, 'metric')} as sent; --files-only skips that")
        readings = measuring.measure(chosen, root, choice.sandbox)
        if file:
            _refuse_errors(file, readings)
        else:
            readings = dict(sorted(readings.items(), key=lambda item: -(item[1].value or 0)))
        if side:
            measuring.add_revision(readings, chosen, root, side, choice.sandbox, console.warn)
    return Weights(readings, side.name if side else None, choice.check)


def _refuse_errors(file: Path, readings: dict[str, Reading]) -> None:
    if errors := [f"{budgets.place(file, name)}: {found.error}" for name, found in readings.items() if found.error]:
        raise UsageError("\n".join(errors))


def _from_file(file: Path, choice: WeighChoice, console: Console) -> dict[str, Budget]:
    if choice.init:
        raise UsageError(f"{file} already exists; --update rewrites its baselines")
    every = budgets.read(file)
    agents = [] if choice.files_only else choice.agents or budgets.MODELS
    chosen = {name: budget for name, budget in every.items() if not budget.agent or budget.agent in agents}
    if not chosen:
        raise UsageError(f"{file}: every metric needs an agent that --files-only or --agent leaves out")
    if len(chosen) < len(every):
        console.say(f"skipped {plural(len(every) - len(chosen), 'metric')} that would start an agent")
    return chosen


def _discovered(path: Path, choice: WeighChoice, console: Console) -> dict[str, Budget]:
    if (choice.check or choice.update) and not choice.init:
        raise UsageError(f"{path} has no {' or '.join(budgets.NAMES)}; name the file, or write one with --init")
    agents = [] if choice.files_only else choice.agents or discovery.installed(console.warn)
    if not (agents or choice.files_only):
        console.say(f"none of {', '.join(budgets.MODELS)} is installed, so only files are weighed")
    return discovery.discover(path, agents)
