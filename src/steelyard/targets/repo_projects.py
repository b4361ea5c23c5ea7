"""The agent project files that a working tree lays over a commit of its repository.

Less is taken than from a fixture: a file that instructions merely mention may hold the later fix.
"""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from steelyard.environments.git_sources import git, names_in
from steelyard.environments.trees import LITTER, Tree, is_litter, walk
from steelyard.targets.agents.mentions import DOCUMENTS, Files
from steelyard.targets.agents.project_files import FOLDERS, IMPORT, configured_files, hook_files, is_project_file

_SCRIPT = re.compile(r"(?:\$\{?\w+\}?\W*/)?([\w./-]+\.(?:sh|py|[cm]?js|ts))\b")
_TOOLING = re.compile(r"(^|/)(scripts?|tools|bin|ci)/|(^|[/._-])hooks?[/._-]")


class WorkingTree:
    """The files of a folder that a revision could have. Each is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.files = _files_in(folder)

    def read(self, name: str) -> bytes:
        """A file's bytes, or a link's target."""
        path = self._folder / name
        return os.fsencode(os.readlink(path)) if self.is_link(name) else path.read_bytes()

    def is_link(self, name: str) -> bool:
        """Whether an entry is a link."""
        return (self._folder / name).is_symlink()


def project_files_of(folder: Path) -> Tree:
    """A folder's project files, what they link to or import, their hooks, and the scripts that their settings name."""
    tree = WorkingTree(folder)
    files = tree.files
    queue = sorted(configured_files(tree).union(filter(_is_project_file, files)))
    for name in queue:  # it grows on the way
        queue += sorted(set(_reached_from(folder, name, files)).difference(queue))
    return Tree(folder, only=_own_hook_files(tree).union(queue))


def with_project_files(code: Tree, project: Tree) -> Tree:
    """A commit's files, with another revision's project files in place of its own."""
    dropped = list(filter(_is_project_file, code.files))
    kept = may_be_code(project).intersection(code.entries)

    def is_taken(name: str) -> bool:
        if _is_project_file(name):
            return _owner(name) in ("", *code.entries)
        return name not in kept

    return code.combined(dropped, project, list(filter(is_taken, project.files)))


def may_be_code(project: Tree) -> set[str]:
    """The scripts that a permission or a server names. A commit that has one keeps its own version."""
    linked = tuple(f"{_link_target(project.root, name)}/" for name in project.files if project.is_link(name))
    others = [name for name in project.files if not _is_project_file(name) and not name.lower().endswith(DOCUMENTS)]
    unlinked = {name for name in others if not f"{name}/".startswith(linked)}
    return unlinked - _own_hook_files(project) - configured_files(project)


def _own_hook_files(tree: Files) -> set[str]:
    """A file that a hook uses outside the folders of tooling may be the code that is worked on."""
    return hook_files(tree, lambda text: filter(_is_tooling, text.named()))


def _is_tooling(name: str) -> bool:
    return is_project_file(name) or (bool(_TOOLING.search(name)) and "src" not in name.split("/"))


def _files_in(folder: Path) -> set[str]:
    """What git ignores is in no revision."""
    if (folder / ".git").exists():
        names = names_in(git(folder, "ls-files", "-z", "--recurse-submodules"))
        names += names_in(git(folder, "ls-files", "-z", "--others", "--exclude-standard"))
    elif folder.is_dir():
        names = [name for name, _ in walk(folder, skip={*LITTER, "node_modules"})]
    else:
        names = []
    names = [name for name in names if not is_litter(name)]
    return {name for name in names if os.path.isfile(folder / name) or os.path.islink(folder / name)}


def _is_project_file(name: str) -> bool:
    is_link_to_libraries = posixpath.basename(name).lower() == "node_modules"
    return is_project_file(name) and not is_link_to_libraries


def _owner(name: str) -> str:
    """The folder that a project file is about."""
    parts = name.split("/")
    depth = next((depth for depth, part in enumerate(parts) if part.lower() in FOLDERS), len(parts) - 1)
    return "/".join(parts[:depth])


def _link_target(folder: Path, name: str) -> str:
    return os.path.relpath(os.path.realpath(folder / name), os.path.realpath(folder))


def _reached_from(folder: Path, name: str, files: Collection[str]) -> Iterator[str]:
    if (folder / name).is_symlink():
        target = _link_target(folder, name)
        yield from (file for file in files if f"{file}/".startswith(f"{target}/"))
        return
    if name.lower().endswith(DOCUMENTS):
        imported = IMPORT.findall((folder / name).read_text(errors="replace"))
        mentions = [path for path in imported if path.lower().endswith(DOCUMENTS)]
    elif name.endswith((".json", ".jsonc", ".toml")):
        mentions = _SCRIPT.findall((folder / name).read_text(errors="replace"))
    else:
        return
    paths = (posixpath.normpath(f"{above}/{mention}") for mention in mentions for above in PurePosixPath(name).parents)
    yield from (path for path in paths if path in files)
