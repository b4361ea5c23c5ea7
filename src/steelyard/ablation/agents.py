"""An agent that loads another version of a file: as its instructions, its system prompt, or part of a skill."""

import copy
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from steelyard.ablation.copies import Copies, add_links
from steelyard.core.attempt import Attempt
from steelyard.core.case import Task
from steelyard.core.options import Options
from steelyard.core.trial import Pair
from steelyard.targets.agents.agent import Agent
from steelyard.targets.agents.assets import AgentAssets
from steelyard.targets.agents.mcp.files import LIBRARIES
from steelyard.targets.agents.plugins import Plugin
from steelyard.targets.agents.session import AgentSession
from steelyard.targets.base import Session


class AgentFile:
    """The ways in which one agent is given one file."""

    def __init__(self, agent: Agent, file: Path, private: Collection[Path], copies: Copies) -> None:
        self.agent = agent
        self._file = file
        self._private = private
        self._copies = copies
        self._assets = AgentAssets(agent)
        self._versions: dict[str, Agent] = {}
        self.is_always_read = any(map(self._is_the_file, (agent.instructions, *agent.system_files)))
        holders = [skill for skill in self._assets.all_skills if self._name_in(skill.folder)]
        self.skill = max(holders, key=lambda skill: len(skill.folder.parts), default=None)
        """The innermost that holds it."""
        self._is_in_plugin = any(self._name_in(plugin.folder) for plugin in self._assets.plugins)

    @property
    def is_used(self) -> bool:
        """Whether the agent is given the file at all."""
        return self.is_always_read or self.skill is not None or self._is_in_plugin

    def agent_with(self, text: str) -> Agent:
        """The agent, with this text in place of the file's."""
        if text not in self._versions:
            agent = self.agent
            self._versions[text] = replace(
                agent,
                instructions=agent.instructions and self._instructions_with(agent.instructions, text),
                system_files=[self._file_with(path, text) for path in agent.system_files],
                skills=[self._folder_with(skill.folder, text) for skill in self._assets.skills],
                plugins=[self._plugin_with(plugin, text) for plugin in self._assets.plugins],
            )
        return self._versions[text]

    def _is_the_file(self, path: Path | None) -> bool:
        return path is not None and Path(path).resolve() == self._file

    def _name_in(self, folder: Path) -> str | None:
        """The file's name among those that are staged from a folder, if it is one of them."""
        if not self._file.is_relative_to(folder):
            return None
        name = self._file.relative_to(folder).as_posix()
        return name if name in self._assets.copied(folder, self._private).entries else None

    def _instructions_with(self, path: Path, text: str) -> Path:
        if self._assets.imports and self._is_the_file(path):
            return self._copies.among(self._file, text, self._assets.imports)
        return self._file_with(path, text)

    def _file_with(self, path: Path, text: str) -> Path:
        return self._copies.of_file(self._file, text) if self._is_the_file(path) else path

    def _folder_with(self, folder: Path, text: str) -> Path:
        name = self._name_in(folder)
        if name is None:
            return folder
        version = self._copies.of_tree(self._assets.copied(folder, self._private), name, text)
        add_links(version, self._libraries(folder))
        return version

    def _plugin_with(self, plugin: Plugin, text: str) -> Path:
        """A copy leaves out the links to skills elsewhere, so they are made anew."""
        links = {name: self._folder_with(folder, text) for name, folder in plugin.linked.items()}
        if self._name_in(plugin.folder):
            version = self._folder_with(plugin.folder, text)
            add_links(version, links)
            return version
        if links == plugin.linked:
            return plugin.folder
        tree = self._assets.copied(plugin.folder, self._private)
        return self._copies.with_links(tree, links | self._libraries(plugin.folder))

    def _libraries(self, folder: Path) -> dict[str, Path]:
        libraries = self._assets.libraries.get(folder)
        return {LIBRARIES: libraries} if libraries else {}


class AgentByPair(Struct, frozen=True):
    """An agent whose files differ from one trial to the next. It has the settings and the key of `whole`."""

    whole: Agent
    versions: dict[Pair, Agent]

    def connect(self, options: Options) -> Session:
        """One session serves all versions, so that they share the CLI, the connections and the pacing."""
        return _SessionByPair(self, options)


class _SessionByPair(AgentSession):
    def __init__(self, target: AgentByPair, options: Options) -> None:
        super().__init__(target.whole, options)
        self._versions = target.versions

    async def attempt(self, task: Task, attempt: Attempt) -> None:
        assert attempt.pair
        session = copy.copy(self)
        session.setup = copy.copy(self.setup)
        session.setup.assets = AgentAssets(self._versions[attempt.pair])
        await AgentSession.attempt(session, task, attempt)
        self.setup.catalog = session.setup.catalog
