"""The two versions of a project that a comparison runs: a git revision and the working tree, or two folders."""

import filecmp
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.errors import UsageError
from steelyard.environments.trees import LITTER, is_executable, is_litter
from steelyard.host import git
from steelyard.host.git import Side

_FILES_OF_A_RUN = ("run.json", "trials.jsonl")


class Sides(Struct, frozen=True):
    """The baseline's version and the candidate's."""

    old: Side
    new: Side
    revision: str | None = None
    """The git revision that `old` was written from."""

    def changed_files(self) -> Iterator[Path]:
        """The candidate's paths at which the two versions differ. What a run wrote does not count."""
        names = [""]
        if self.revision is not None:
            names = [name for name in git.touched(self.new.root, self.revision) if not is_litter(name)]
        for name in names:
            for path in _differences(self.old.root / name, self.new.root / name):
                if not self._is_in_a_run(path):
                    yield path

    def _is_in_a_run(self, path: Path) -> bool:
        folders = [folder for folder in (path, *path.parents) if self.new.root in folder.parents]
        return any(all(os.path.isfile(folder / name) for name in _FILES_OF_A_RUN) for folder in folders)

    def versions(self, path: Path) -> tuple[Path, Path]:
        """The baseline's and the candidate's version of a path in either. One outside both is the same for both."""
        for root in sorted((self.old.root, self.new.root), key=lambda root: -len(root.parts)):
            old = replace(self.old, home=root).path(path.absolute())
            new = replace(self.new, home=root).path(path.absolute())
            if old != new:
                return old, new
        return path, path


def file_of(side: Side, path: Path) -> Path:
    """A side's version of a path. A link there that leads to the other side's files is led back."""
    own = side.path(path)
    real = Path(os.path.realpath(own))
    if real.is_relative_to(side.root) or not real.is_relative_to(side.home):
        return own
    return side.path(real) if own.is_relative_to(side.root) else own


def _rivals(old: Side, new: Side, revision: str | None = None) -> Sides:
    return Sides(replace(old, rival=new.root), replace(new, rival=old.root), revision)


@contextmanager
def against(revision: str, folder: Path) -> Iterator[Sides]:
    """A revision of the repository that holds `folder`, and its working tree."""
    with git.revision(revision, folder) as old:
        yield _rivals(old, Side("working-tree", old.home, old.home), revision)


def two_folders(suite: Path, baseline: Path, candidate: Path | None) -> tuple[Path, Sides]:
    """The suite to read, and the two sides. A suite that neither folder holds has its targets' paths start at each."""
    for root in filter(None, (baseline, candidate)):
        if not root.is_dir():
            raise UsageError(f"{root} is not a folder")
    baseline = baseline.resolve()
    real = suite.resolve()
    candidate = candidate.resolve() if candidate else _project_of(real, baseline)
    names = set(os.listdir(baseline))
    if names and names.isdisjoint(os.listdir(candidate)):
        raise UsageError(
            f"{baseline} and {candidate} have no name in common, so they are not two versions of one folder"
        )
    home = candidate
    if place := _place_in_project(suite, baseline, candidate):
        if candidate / place != real:
            suite = candidate / place
    else:
        home = real if real.is_dir() else real.parent
    return suite, _rivals(Side("baseline", baseline, home), Side("candidate", candidate, home))


def _place_in_project(suite: Path, baseline: Path, candidate: Path) -> Path | None:
    """The suite's path within the project, if it is part of it."""
    real = suite.resolve()
    if holders := [root for root in (baseline, candidate) if real.is_relative_to(root)]:
        return real.relative_to(max(holders, key=lambda root: len(root.parts)))
    stays_inside = not suite.is_absolute() and ".." not in suite.parts
    return suite if stays_inside and (candidate / suite).exists() else None


def _project_of(suite: Path, baseline: Path) -> Path:
    """The folder that stands to the suite as the baseline's does to its own copy; else the current one."""
    if not suite.is_relative_to(baseline):
        for folder in reversed(suite.parents):
            if (baseline / suite.relative_to(folder)).exists():
                return folder
    return Path.cwd()


def differ(first: Path, second: Path) -> bool:
    """Whether two files or folders differ in content, or in what may be run."""
    return any(_differences(first, second))


def _differences(first: Path, second: Path) -> Iterator[Path]:
    """The paths at or below `second` that are not as in `first`."""
    if first.is_symlink() and second.is_symlink() and first.readlink() != second.readlink():
        yield second
    elif first.is_dir() and second.is_dir():
        for name in sorted({*os.listdir(first), *os.listdir(second)} - LITTER):
            yield from _differences(first / name, second / name)
    elif first.is_file() and second.is_file():
        same_mode = is_executable(first.stat()) == is_executable(second.stat())
        if not (same_mode and filecmp.cmp(first, second, shallow=False)):
            yield second
    elif first.exists() or second.exists():
        yield second
