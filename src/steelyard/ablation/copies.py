"""Temporary copies of folders, each with another version of one file."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from steelyard.environments.trees import Tree, put, vacate


class Copies:
    """Each tree is copied once. Its versions are hard links to that copy, so that hundreds take no room."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._masters: dict[Tree, Path] = {}
        self._versions: dict[tuple[Tree, str, str], Path] = {}

    def of_tree(self, tree: Tree, name: str, text: str) -> Path:
        """A folder with the tree's own name, in which the file `name` holds this text."""
        key = (tree, name, text)
        if key not in self._versions:
            copy = self._linked_copy(tree)
            put(copy, name, text.encode(), tree.is_executable(name))
            self._versions[key] = copy
        return self._versions[key]

    def with_links(self, tree: Tree, links: Mapping[str, Path]) -> Path:
        """A folder with the tree's own name, and with links of these names."""
        copy = self._linked_copy(tree)
        add_links(copy, links)
        return copy

    def of_file(self, file: Path, text: str) -> Path:
        """A file of the same name that holds this text."""
        copy = self._new_path(file.name)
        copy.write_bytes(text.encode())
        return copy

    def among(self, file: Path, text: str, others: Mapping[Path, str]) -> Path:
        """A file of the same name that holds this text, and finds copies of the others where it did."""
        root = self._new_path("root")
        root.mkdir()
        for path, content in (*others.items(), (file, text)):
            put(root, str(path.relative_to(path.anchor)), content.encode())
        return root / file.relative_to(file.anchor)

    def _linked_copy(self, tree: Tree) -> Path:
        if tree not in self._masters:
            master = self._masters[tree] = self._new_path(tree.root.name)
            master.mkdir()
            tree.copy(master)
        copy = self._new_path(tree.root.name)
        shutil.copytree(self._masters[tree], copy, symlinks=True, copy_function=os.link)
        return copy

    def _new_path(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder)) / name


def add_links(folder: Path, links: Mapping[str, Path]) -> None:
    """Make links in a folder, in place of whatever has their names."""
    for name, destination in links.items():
        vacate(folder, name).symlink_to(destination)
