"""A suite's targets as one version of the project has them."""

import dataclasses
from pathlib import Path
from typing import Any, get_args

import msgspec

from steelyard.core.options import Options
from steelyard.environments.trees import Tree
from steelyard.host.git import Side
from steelyard.suites.prompts import FILE_PREFIX, prompt_file
from steelyard.suites.sides import file_of
from steelyard.suites.suite_file import SuiteFile
from steelyard.suites.suite_table import SuiteTable
from steelyard.suites.tables import Table
from steelyard.suites.target_planning import plan_targets
from steelyard.suites.targets import Overrides
from steelyard.targets.agents.agent import Agent
from steelyard.targets.agents.assets import AgentAssets
from steelyard.targets.agents.mcp.files import moved_servers
from steelyard.targets.agents.program import is_installed
from steelyard.targets.base import Target
from steelyard.targets.function import Function
from steelyard.usercode.reference import Reference

_PATH_KEYS = [field.name for field in msgspec.structs.fields(Agent) if Path in get_args(field.type)]
_BUILD_FOLDERS = ("dist", "build")


class SideTargets:
    """The targets of a table, with every path led into one side. If `forgiving`, what that side lacks is left out."""

    def __init__(
        self, file: SuiteFile, table: SuiteTable, side: Side, overrides: Overrides, forgiving: bool = False
    ) -> None:
        self._root = file.root
        self._side = side
        self._forgiving = forgiving
        self.absent: list[str] = []
        """The paths that were left out."""
        place = f"{file.path} in {side.name}"
        tables = {name: self._moved(own) for name, own in table.target_tables(place, file.root).items()}
        built = plan_targets(self._moved(table.defaults), tables, overrides, place, file.root)
        self.planned = {
            name: msgspec.structs.replace(one, target=self._finished(one.target)) for name, one in built.items()
        }

    def _moved(self, table: Table) -> Table:
        moved = dict(table)
        for key in table.keys() & _PATH_KEYS:
            if isinstance(table[key], list):
                paths = (self._path(key, given) for given in table[key])
                moved[key] = [path for path in paths if path is not None]
            else:
                moved[key] = self._path(key, table[key])
        if name := prompt_file(table.get("prompt")):
            path = self._path("prompt", name)
            moved["prompt"] = path and FILE_PREFIX + path
        return moved

    def _path(self, key: str, given: Any) -> Any:
        if not (isinstance(given, str) and given.strip()):
            return given
        path = file_of(self._side, self._root / Path(given).expanduser())
        if key == "executable" and not path.exists():  # an installed agent is in no revision
            return given
        if self._forgiving and not path.exists():
            self.absent.append(given)
            return None
        return str(path)

    def _finished(self, target: Target) -> Target:
        if isinstance(target, Function) and isinstance(target.python, Reference):
            return msgspec.structs.replace(target, python=dataclasses.replace(target.python, side=self._side))
        if isinstance(target, Agent) and target.mcp:
            servers, absent = moved_servers(target.mcp, self._side.path, forgiving=self._forgiving)
            self.absent += absent
            target = msgspec.structs.replace(target, mcp=servers)
        if isinstance(target, Agent) and self.absent:
            return _without_orphans(target)
        return target


def _without_orphans(agent: Agent) -> Agent:
    """Drop the settings that only made sense with what is absent."""
    plain = msgspec.structs.replace(agent, invoke=None, replace_system=False)
    assets = AgentAssets(plain)
    has_skill = any(skill.name == agent.invoke for skill in assets.all_skills)
    return msgspec.structs.replace(
        plain,
        invoke=agent.invoke if has_skill else None,
        replace_system=agent.replace_system and bool(assets.system),
    )


def settings_differ(before: Target, after: Target, options: Options) -> bool:
    """Whether two models or agents differ in a setting, or in the content or mode of a file that they load."""
    if _programs(before) != _programs(after) or _request_text(before) != _request_text(after):
        return True
    if changed_programs(before, after):
        return True
    if options.cluster:  # only the nodes need have the key and the agent
        return _contents(before) != _contents(after)
    return before.connect(options).settings != after.connect(options).settings


def changed_programs(before: Target, after: Target) -> tuple[str, str] | None:
    """The hashes of two wrappers or builds of an agent, if they differ. Its settings have only the version."""
    if not (isinstance(before, Agent) and isinstance(after, Agent)) or before.agent == after.agent == "command":
        return None
    if not (before.executable and after.executable) or before.executable == after.executable:
        return None
    old = _program_hash(Path(before.executable))
    new = _program_hash(Path(after.executable))
    return None if old == new else (old, new)


def _program_hash(executable: Path) -> str:
    """That of the whole build, where it lies in one."""
    file = executable.resolve()
    if is_installed(file) or not file.is_file():
        return "installed"
    builds = [folder for folder in file.parents[:2] if folder.name in _BUILD_FOLDERS]
    return Tree(builds[0] if builds else file).digest


def _request_text(target: Target) -> str:
    """A model fills in a schema in the order of its properties, which `==` ignores."""
    request = getattr(target, "request", {})
    return repr(sorted(request.items()))


def _programs(target: Target) -> list[list[str]]:
    """The executable files of each skill, plugin and extension, which their hashes do not cover."""
    if not isinstance(target, Agent):
        return []
    assets = AgentAssets(target)
    folders = [skill.folder for skill in assets.skills] + [plugin.folder for plugin in assets.plugins]
    trees = [assets.copied(path, ()) for path in (*folders, *assets.extensions)]
    return [list(filter(tree.is_executable, tree.files)) for tree in trees]


def _contents(target: Target) -> object:
    """A target's settings as written, with what its paths hold in their place."""
    if not isinstance(target, Agent):
        return target
    assets = AgentAssets(target)
    program = target.executable and assets.tree(target.executable).digest
    bare = Agent(target.agent, target.model)
    no_paths = {key: getattr(bare, key) for key in _PATH_KEYS}
    written = msgspec.structs.replace(target, mcp={}, **no_paths)
    return written, assets.hashes(()), assets.instructions, assets.system, program
