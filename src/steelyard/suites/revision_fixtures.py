"""Under two revisions, both sides get the candidate's fixtures, and each its own project files in them."""

import hashlib
import tempfile
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.case import Case, Repo
from steelyard.core.texts import Source
from steelyard.environments.git_sources import Source as GitSource
from steelyard.environments.tree_texts import sources_of
from steelyard.environments.trees import Tree, vacate
from steelyard.host import git
from steelyard.host.git import Side
from steelyard.suites.sides import Sides, differ
from steelyard.targets.agents.agent import Agent
from steelyard.targets.agents.assets import AgentAssets
from steelyard.targets.agents.project_files import FOLDERS, has_hooks, project_files
from steelyard.targets.base import Target
from steelyard.targets.repo_projects import WorkingTree, may_be_code, project_files_of


class TargetFiles(Struct, frozen=True):
    """What may make a fixture's file part of a target."""

    skills: tuple[Path, ...] = ()
    """The SKILL.md of each of its skills."""
    command_line: str = ""
    """Its command, arguments and variables, whose paths start in the workspace."""

    @classmethod
    def of(cls, target: Target) -> "TargetFiles":
        """Only an agent has any."""
        if not isinstance(target, Agent):
            return cls()
        command = [target.command] if isinstance(target.command, str) else target.command or []
        words = [*command, *target.args, *target.env.values()]
        return cls(tuple(skill.file for skill in AgentAssets(target).all_skills), " ".join(words))


class SideFixtures:
    """Makes the fixtures of both sides. They last until the stack closes."""

    def __init__(
        self,
        sides: Sides,
        earlier: Callable[[Path], Path],
        private: Collection[Path],
        targets: dict[Side, TargetFiles],
        stack: ExitStack,
    ) -> None:
        """`earlier` gives the baseline's version of a fixture, which may have had another name."""
        self._sides = sides
        self._earlier = earlier
        self._private = private
        self._targets = targets
        self._stack = stack
        self._projects: dict[Path, tuple[Tree, dict[str, str], set[str]]] = {}
        self._trees: dict[Path, tuple[Tree, Tree]] = {}
        self._working_trees: set[Path] = set()
        self._of_repos: set[str] = set()
        self._made: dict[tuple[Side, Path], Path] = {}
        self.project_files: dict[Side, dict[str, str]] = {sides.old: {}, sides.new: {}}
        """The hash of each project file that a side has, by its path in the project."""
        self.sources: dict[Side, dict[str, Source]] = {sides.old: {}, sides.new: {}}
        """The same files, to be read."""
        self.has_hooks = False
        """Whether any of the projects has hooks."""

    def given_to(self, case: Case, side: Side) -> Case:
        """A case with a side's version of its fixture or repository."""
        if case.files:
            return replace(case, files=self._fixture(side, case.files))
        if case.repo:
            return replace(case, repo=self._repo(side, case.repo))
        return case

    def _fixture(self, side: Side, shared: Path) -> Path:
        """A side's version of a fixture."""
        if (side, shared) not in self._made:
            self._make(shared)
        return self._made[side, shared]

    def _repo(self, side: Side, shared: Repo) -> Repo:
        """The same commit, with a side's project files."""
        if shared.is_url or not Path(shared.path).is_dir():
            return shared
        source = GitSource(shared)
        top = source.working_tree
        if top is None:
            return shared
        project = side.path(top)
        if project not in self._projects:
            tree = project_files_of(project)
            self._projects[project] = tree, _hashes(tree, set(tree.files)), may_be_code(tree)
            self._working_trees.add(top)
            self.has_hooks |= has_hooks(tree)
        tree, hashes, scripts = self._projects[project]
        kept = source.files_among(shared.commit, scripts)
        given = {name: content for name, content in hashes.items() if name not in kept}
        self._of_repos.update(self._note(side, _place(top, side), tree, given))
        return replace(shared, project=project)

    def shared_repo_files(self) -> dict[str, str] | None:
        """The hashes of the repositories' project files that both sides have alike. None without a repository."""
        if not self._working_trees:
            return None
        old, new = self.project_files.values()
        return {path: content for path, content in new.items() if path in self._of_repos and old.get(path) == content}

    def not_compared(self) -> list[str]:
        """The files that have changed and are the same for both: a fixture's, and those that a `repo` mentions."""
        changed = [path for shared in self._trees for path in self._changed_in_fixture(shared)]
        changed += [path for top in self._working_trees for path in self._changed_mentions(top)]
        own = {path for files in self.project_files.values() for path in files}
        return sorted(set(changed) - own)

    def _changed_in_fixture(self, shared: Path) -> list[str]:
        old, new = self._trees[shared]
        if (old.digest, old.layout) == (new.digest, new.layout):
            return []
        before = _hashes(old, set(old.files))
        after = _hashes(new, set(new.files))
        changed = {name for name, _ in before.items() ^ after.items()}
        if self._sides.revision is not None:
            changed -= git.ignored(new.root, {name.partition("/")[0] for name in changed - before.keys()})
        return _in_project(_place(shared, self._sides.new), changed)

    def _changed_mentions(self, top: Path) -> list[str]:
        old = self._sides.old.path(top)
        new = self._sides.new.path(top)
        changed = [name for name in project_files(WorkingTree(new)) if differ(old / name, new / name)]
        return _in_project(_place(top, self._sides.new), changed)

    def _note(self, side: Side, place: Path, tree: Tree, hashes: dict[str, str]) -> Iterable[str]:
        """Keep the hashes and sources of a side's files. Returns their paths in the project."""
        paths = {name: (place / name).as_posix() for name in hashes}
        unread = [name for name, path in paths.items() if path not in self.sources[side]]
        self.project_files[side] |= {paths[name]: content for name, content in hashes.items()}
        if unread:
            self.sources[side] |= {paths[name]: source for name, source in sources_of(tree, unread).items()}
        return paths.values()

    def _make(self, shared: Path) -> None:
        """A file that one side names is a project file of both, or the other would lose it."""
        sides = self._sides
        code = Tree(shared, self._private)
        old = self._tree(self._earlier(shared), shared, code)
        new = self._tree(sides.new.path(shared), shared, code)
        self._trees[shared] = old, new
        self.has_hooks |= has_hooks(new)
        command_lines = " ".join(target.command_line for target in self._targets.values())
        names = {name for tree in {code, old, new} for name in project_files(tree, command_lines)}
        names |= self._in_skills(sides.old, old) | self._in_skills(sides.new, new)
        if sides.revision is not None:  # what git ignores is in no revision, and so no change
            names -= git.ignored(code.root, names - set(old.files))
        for side, tree in (sides.old, old), (sides.new, new):
            hashes = _hashes(tree, names)
            self._note(side, _place(shared, side), tree, hashes)
            twins = self._twins(side, tree)
            is_as_shared = hashes == _hashes(code, names) and not twins
            self._made[side, shared] = shared if is_as_shared else self._combined(code, tree, names)
            for name in twins:
                vacate(self._made[side, shared], name)

    def _in_skills(self, side: Side, tree: Tree) -> set[str]:
        """The files of the target's skills that lie inside a fixture."""
        folders = [file.parent for file in self._targets[side].skills if tree.root in file.parent.parents]
        prefixes = tuple(f"{folder.relative_to(tree.root)}/" for folder in folders)
        return {name for name in tree.files if name.startswith(prefixes)}

    def _twins(self, side: Side, tree: Tree) -> list[str]:
        """The SKILL.md files through which an agent would load the target's own skills a second time."""
        if not (own := self._targets[side].skills):
            return []
        in_agent_folders = [name for name in tree.files if not set(FOLDERS).isdisjoint(name.split("/"))]
        loaded = {(tree.root / name).resolve() for name in in_agent_folders}
        return [str(file.relative_to(tree.root)) for file in own if not loaded.isdisjoint((file, *file.parents))]

    def _tree(self, version: Path, shared: Path, code: Tree) -> Tree:
        """A fixture that a side lacks is a new case's, and so the same for both."""
        return Tree(version, self._private) if version != shared and version.exists() else code

    def _combined(self, code: Tree, own: Tree, names: set[str]) -> Path:
        folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="steelyard-fixture-"))).resolve()
        code.copy(folder)
        for name in names.intersection(code.files).difference(own.files):
            vacate(folder, name)
        own.overlay(folder, sorted(names.intersection(own.files)))
        return folder


def _place(fixture: Path, side: Side) -> Path:
    folder = fixture if fixture.is_dir() else fixture.parent
    return folder.relative_to(side.home) if folder.is_relative_to(side.home) else Path(folder.name)


def _in_project(place: Path, names: Iterable[str]) -> list[str]:
    return [(place / name).as_posix() for name in names]


def short_hash(content: bytes) -> str:
    """What a target's settings say of a project file."""
    return hashlib.sha256(content).hexdigest()[:8]


def _hashes(tree: Tree, names: set[str]) -> dict[str, str]:
    hashes = {}
    for name in sorted(names.intersection(tree.files)):
        hashes[name] = short_hash(tree.read(name))
        if tree.is_executable(name):
            hashes[name] += ", executable"
    return hashes
