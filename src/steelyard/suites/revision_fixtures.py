"""Under two revisions, both sides get the candidate's fixtures, and each its own project files in them."""

import hashlib
import tempfile
from collections.abc import Callable, Collection
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from steelyard.core.case import Case, Repo
from steelyard.core.texts import Source
from steelyard.environments.git_sources import Source as GitSource
from steelyard.environments.tree_texts import sources_of
from steelyard.environments.trees import Tree, vacate
from steelyard.host import git
from steelyard.host.git import Side
from steelyard.suites.sides import Sides
from steelyard.targets.agents.project_files import FOLDERS, project_files
from steelyard.targets.repo_projects import project_files_of


class SideFixtures:
    """Makes the fixtures of both sides. They last until the stack closes."""

    def __init__(
        self,
        sides: Sides,
        earlier: Callable[[Path], Path],
        private: Collection[Path],
        skills: dict[Side, list[Path]],
        stack: ExitStack,
    ) -> None:
        """`earlier` gives the baseline's version of a fixture, which may have had another name.

        `skills` has the SKILL.md of each skill that a side's target is given.
        """
        self._sides = sides
        self._earlier = earlier
        self._private = private
        self._skills = skills
        self._stack = stack
        self._projects: dict[Path, tuple[Tree, dict[str, str]]] = {}
        self._made: dict[tuple[Side, Path], Path] = {}
        self.project_files: dict[Side, dict[str, str]] = {sides.old: {}, sides.new: {}}
        """The hash of each project file that a side has, by its path in the project."""
        self.sources: dict[Side, dict[str, Source]] = {sides.old: {}, sides.new: {}}
        """The same files, to be read."""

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
        top = GitSource(shared).working_tree
        if top is None:
            return shared
        project = side.path(top)
        if project not in self._projects:
            tree = project_files_of(project)
            self._projects[project] = tree, _hashes(tree, set(tree.files))
        self._note(side, _place(top, side), *self._projects[project])
        return replace(shared, project=project)

    def _note(self, side: Side, place: Path, tree: Tree, hashes: dict[str, str]) -> None:
        paths = {name: (place / name).as_posix() for name in hashes}
        unread = [name for name, path in paths.items() if path not in self.sources[side]]
        self.project_files[side] |= {paths[name]: content for name, content in hashes.items()}
        if unread:
            self.sources[side] |= {paths[name]: source for name, source in sources_of(tree, unread).items()}

    def _make(self, shared: Path) -> None:
        """A file that one side names is a project file of both, or the other would lose it."""
        sides = self._sides
        code = Tree(shared, self._private)
        old = self._tree(self._earlier(shared), shared, code)
        new = self._tree(sides.new.path(shared), shared, code)
        names = {name for tree in {code, old, new} for name in project_files(tree)}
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
        folders = [file.parent for file in self._skills.get(side, ()) if tree.root in file.parent.parents]
        prefixes = tuple(f"{folder.relative_to(tree.root)}/" for folder in folders)
        return {name for name in tree.files if name.startswith(prefixes)}

    def _twins(self, side: Side, tree: Tree) -> list[str]:
        """The SKILL.md files through which an agent would load the target's own skills a second time."""
        if not (own := self._skills.get(side)):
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
