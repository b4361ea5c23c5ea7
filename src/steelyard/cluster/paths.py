"""The paths that a suite names: which of them travel, and pointing the suite at their copies."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import fields, replace

from steelyard.core.case import Case
from steelyard.core.errors import UsageError
from steelyard.core.options import Options
from steelyard.environments.trees import Tree
from steelyard.runs.workspaces import Workspaces
from steelyard.suites.suite import Suite
from steelyard.targets.agents.agent import Agent
from steelyard.targets.agents.assets import AgentAssets
from steelyard.targets.agents.program import Program
from steelyard.targets.base import Target
from steelyard.targets.function import Function
from steelyard.usercode.reference import Reference

Move = Callable[[Path], Path]


def gather(suite: Suite, options: Options) -> tuple[Suite, Options, list[Tree]]:
    """The suite and the options with absolute paths, and the files that a local run would read."""
    suite, options = moved(suite, options, lambda path: Path(path).resolve())
    workspaces = Workspaces(suite.all_cases(), options, suite.private_paths())
    suite = _with_cases(suite, workspaces.portable)
    trees = workspaces.sources()
    trees += map(Tree, {file.path for case in suite.all_cases() for file in case.image_files()})
    for name, target in suite.targets.items():
        if isinstance(target, Function) and isinstance(target.python, Reference) and target.python.side:
            raise UsageError("--cluster cannot run two versions of a Python function; compare them on one machine")
        if isinstance(target, Agent):
            assets = AgentAssets(target)
            if links := [path for path in assets.imports if path != path.resolve()]:
                raise UsageError(f"--cluster cannot send {links[0]}, which is imported through a link; import the file")
            skills = [skill.folder for skill in assets.skills]
            suite.targets[name] = replace(target, skills=skills)
            texts = filter(None, (target.instructions, *assets.imports, *target.system_files, _script(target)))
            out = [Path(options.out)] if options.out else []
            trees += [assets.tree(path, out) for path in (*assets.sources, *texts)]
    return suite, options, trees


def moved(suite: Suite, options: Options, move: Move) -> tuple[Suite, Options]:
    """The same, with every path moved."""
    suite = _with_cases(suite, lambda case: case.moved(move))
    suite.targets = {name: _moved_target(target, move) for name, target in suite.targets.items()}
    suite.path = suite.path and move(suite.path)
    suite.sources = list(map(move, suite.sources))
    return suite, replace(options, out=options.out and move(Path(options.out)))


def _with_cases(suite: Suite, change: Callable[[Case], Case]) -> Suite:
    """A copy in which each case is changed, also as each target is given it."""
    variants = {
        name: replace(variant, cases={key: change(case) for key, case in variant.cases.items()})
        for name, variant in suite.variants.items()
    }
    return replace(suite, cases=list(map(change, suite.cases)), variants=variants)


def _moved_target(target: Target, move: Move) -> Target:
    if not isinstance(target, Agent):
        return target
    # msgspec knows a default by its identity, which pickling loses, and the target's hash leaves defaults out.
    target = replace(target, **{f.name: f.default for f in fields(target) if getattr(target, f.name) == f.default})
    lists = {key: list(map(move, getattr(target, key))) for key in ("skills", "plugins", "extensions", "system_files")}
    if target.mcp:
        servers = {
            name: replace(server, folder=move(Path(server.folder or "."))) for name, server in target.mcp.items()
        }
        target = replace(target, mcp=servers)
    executable = target.executable
    if executable and move(executable).exists():  # else it is installed on the node, and did not travel
        executable = move(executable)
    return replace(
        target, **lists, instructions=target.instructions and move(target.instructions), executable=executable
    )


def _script(agent: Agent) -> Path | None:
    """The executable of a command, if it is one file that stands alone."""
    path = agent.executable
    if agent.agent == "command" and path and Path(path).is_file() and Program(path, None, {}).readable == [path]:
        return path
    return None
