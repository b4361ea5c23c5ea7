"""What a target gives its agent to load: skills, plugins, extensions, MCP servers and instructions."""

from collections.abc import Collection
from pathlib import Path

from steelyard.core.errors import UsageError, unknown
from steelyard.core.identity import digest
from steelyard.core.texts import Texts, texts_of
from steelyard.environments.tree_texts import sources_of
from steelyard.environments.trees import Tree, key_notices
from steelyard.host.files import read_text
from steelyard.targets.agents.imports import Imports
from steelyard.targets.agents.mcp.files import LIBRARIES
from steelyard.targets.agents.mcp.servers import Server
from steelyard.targets.agents.mentions import is_document
from steelyard.targets.agents.plugins import read_plugin
from steelyard.targets.agents.settings import AgentSettings
from steelyard.targets.agents.skills import skills_at

_TEMPLATE_SUFFIXES = (".example", ".sample", ".template")


class AgentAssets:
    """A target's files, read and checked once."""

    def __init__(self, agent: AgentSettings) -> None:
        self.skills = [skill for path in agent.skills for skill in skills_at(_existing(path))]
        self.plugins = [read_plugin(_existing(path)) for path in agent.plugins]
        self.extensions = [_existing(path) for path in agent.extensions]
        self.servers = [Server(name, settings) for name, settings in agent.mcp.items()]
        self.instructions = read_text(Path(agent.instructions)) if agent.instructions else None
        self.imports: dict[Path, str] = {}
        """The documents that Claude Code takes in for its instructions."""
        self.instruction_files: dict[str, str] = {}
        """Those and the instructions, by their names in its folder of settings."""
        if agent.instructions and agent.agent == "claude-code":
            self._read_imports(Path(agent.instructions).resolve())
        system_texts = [agent.system, *(read_text(Path(path)) for path in agent.system_files)]
        self.system = "\n\n".join(filter(None, system_texts))
        self.all_skills = [*self.skills, *(skill for plugin in self.plugins for skill in plugin.skills)]
        """Its own skills, and those of its plugins."""
        self._holding_skills = {folder for skill in self.all_skills for folder in (skill.folder, *skill.folder.parents)}
        self._sources = [
            *((skill.name, skill.folder) for skill in self.skills),
            *((plugin.name, plugin.folder) for plugin in self.plugins),
            *((f"{plugin.name}/{name}", path) for plugin in self.plugins for name, path in plugin.linked.items()),
            *((path.name, path) for path in self.extensions),
            *((f"{each.folder}/{name}", path) for each in self.servers for name, path in each.files.copies.items()),
        ]
        self.libraries = {
            folder: (folder / LIBRARIES).resolve() for folder in self.sources if (folder / LIBRARIES).is_dir()
        }
        self._trees: dict[tuple[Path, tuple[Path, ...]], Tree] = {}
        self._check(agent)

    def _read_imports(self, file: Path) -> None:
        """Each gets a folder of its own, since a name such as `commands/a.md` has a meaning there."""
        imports = Imports(file, lambda path: is_document(path.name))
        names = {path: f"imports/{number}/{path.name}" for number, path in enumerate(imports.imported, 1)}
        self.imports = {path: imports.texts[path] for path in names}
        self.instruction_files = imports.laid_out({file: "CLAUDE.md"} | names)

    @property
    def sources(self) -> list[Path]:
        """Every file and folder that is copied for the agent."""
        return [path for _, path in self._sources]

    @property
    def readable(self) -> list[Path]:
        """What is shown to the agent where it is: libraries can be huge."""
        of_servers = [(*server.files.readable, *server.files.libraries.values()) for server in self.servers]
        return [*self.libraries.values(), *(path for paths in of_servers for path in paths)]

    def _check(self, agent: AgentSettings) -> None:
        skill_names = [skill.name for skill in self.all_skills]
        for names in (skill_names, [plugin.name for plugin in self.plugins]):
            for name in names:
                if names.count(name) > 1:
                    raise UsageError(f"two skills or plugins are named {name}, and an agent would load only one")
        if agent.invoke is not None and agent.invoke not in skill_names:
            raise UsageError(f"invoke: {unknown('skill', agent.invoke, skill_names)}")
        if agent.replace_system and not self.system.strip():
            raise UsageError("replace_system needs a prompt: set system or system_files")

    def tree(self, path: Path, private: Collection[Path] = ()) -> Tree:
        """The files under a path that an agent needs. A private folder that holds one of its skills stays."""
        key = (path, tuple(private))
        if key not in self._trees:
            hidden = [folder for folder in private if folder not in self._holding_skills]
            links = [link for plugin in self.plugins for link in plugin.links]
            self._trees[key] = Tree(path, [*_never_staged(path), *hidden, *links])
        return self._trees[key]

    def copied(self, path: Path, private: Collection[Path]) -> Tree:
        """The files under a path that each trial gets a copy of."""
        return self.tree(path, [*private, path / LIBRARIES])

    def hashes(self, private: Collection[Path]) -> dict[str, object]:
        """Content hashes, in place of the paths that the target names."""

        def content_hash(path: Path) -> str:
            return self.copied(path, private).digest

        plugins = {plugin.name: content_hash(plugin.folder) for plugin in self.plugins}
        for plugin in self.plugins:
            plugins |= {f"{plugin.name}/{name}": content_hash(path) for name, path in plugin.linked.items()}
        trees = [(label, self.copied(path, private)) for label, path in self._sources]
        return {
            "skills": {skill.name: content_hash(skill.folder) for skill in self.skills},
            "plugins": plugins,
            "extensions": [content_hash(path) for path in self.extensions],
            "mcp": {server.name: server.identity(content_hash) for server in self.servers},
            "imports": [digest(text) for text in self.imports.values()],
            "executables": [
                f"{label}/{name}" for label, tree in trees for name in tree.files if tree.is_executable(name)
            ],
        }

    def texts(self, private: Collection[Path]) -> Texts:
        """Its instructions and system prompt, and the files of its skills, plugins, extensions and servers."""
        slugs = {skill.folder: f"skills/{skill.slug}" for skill in self.skills}
        sources = {}
        for label, path in self._sources:
            folder = slugs.get(path, label)
            tree = self.copied(path, private)
            for name, source in sources_of(tree, tree.files).items():
                sources[f"{folder}/{name}" if path.is_dir() else folder] = source
        given = {"instructions": self.instructions, "system prompt": self.system}
        given |= {name: text for name, text in self.instruction_files.items() if name != "CLAUDE.md"}
        return {name: text for name, text in given.items() if text} | texts_of(sources)

    def notices(self) -> list[str]:
        """What was left out of the files that have been read, and what servers give away."""
        return [*key_notices(self._trees.values()), *(line for server in self.servers for line in server.notices())]

    def skill_folders(self, root: str) -> dict[str, Path]:
        """Where each of the target's own skills is staged below `root`, and what is copied there."""
        return {f"{root}/{skill.slug}": skill.folder for skill in self.skills}


def _never_staged(folder: Path) -> list[Path]:
    """The answers, keys and virtual environments in a skill or plugin, which is often a whole project."""
    environments = [file.parent for file in folder.glob("*/pyvenv.cfg")]
    keys = [file for file in folder.glob(".env*") if file.suffix not in _TEMPLATE_SUFFIXES]
    return [folder / "evals", *keys, *environments]


def _existing(given: Path) -> Path:
    path = Path(given).resolve()
    if not path.exists():
        raise UsageError(f"{given} does not exist")
    return path
