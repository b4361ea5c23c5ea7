"""The part of a fixture that a setup depended on, so that fixtures which agree in it can share the result.

A file system notes the first read of a file whose access time is as old as its last write. A look at a name leaves no
trace, so all names count.
"""

import os
import posixpath
import re
import stat
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from steelyard.core.identity import digest
from steelyard.environments import trees
from steelyard.environments.trees import FILE_TIME, Stamp, Tree

_SAME_IN_EVERY_COMMIT = ("config", "HEAD", "info/exclude")
_CLONE = ("cp", "--reflink=auto") if sys.platform == "linux" else ("cp", "-c")


class Inputs(Struct):
    """What a setup read."""

    files: list[str]
    history: bool

    def fingerprint(self, fixture: Tree | None, commit: str | None) -> str:
        """A hash of all this in a fixture, and of what `test` can tell of each of its names."""
        if fixture is None:
            return digest(None)
        names = [
            (os.fsencode(name), stat.S_IFMT(status.st_mode), trees.is_executable(status), status.st_size == 0)
            for name, status in sorted(fixture.entries.items())
        ]
        present = set(fixture.files)
        contents = [digest(fixture.read(name)) if name in present else None for name in self.files]
        return digest([names, contents, commit if self.history else None])


def notes_reads(folder: Path) -> bool:
    """Whether the file system of an empty folder notes every read. One that clones files copies without reading."""
    sample = folder / "sample"
    clone = folder / "clone"
    sample.write_bytes(b"." * 65536)
    trees.backdate(sample)
    subprocess.run([*_CLONE, sample, clone], env={"PATH": os.defpath}, capture_output=True)
    is_noted = _was_read(sample)
    sample.unlink()
    clone.unlink(missing_ok=True)
    return is_noted


def observe(folder: Path, given: Mapping[str, Stamp], history: Tree | None, line: str) -> Inputs:
    """The inputs of a setup that has just run in `folder`, on the `given` files. Nothing else may have read there."""
    named = paths_in(line)
    files = [name for name, stamp in given.items() if name in named or _was_used(folder / name, stamp)]
    of_git = [name for name in history.files if name not in _SAME_IN_EVERY_COMMIT] if history else []
    return Inputs(sorted(files), history=any(_was_read(folder / ".git" / name) for name in of_git))


def paths_in(line: str) -> set[str]:
    """The words of a shell line that may be paths."""
    return {posixpath.normpath(word) for word in re.findall(r"[\w./-]+", line)}


def _was_read(path: Path) -> bool:
    try:
        return path.lstat().st_atime != FILE_TIME
    except OSError:
        return True


def _was_used(path: Path, given: Stamp) -> bool:
    """A link always counts, since following one leaves no trace everywhere.

    So does a file with a new mode or a second name, since the setup's result then holds a copy of it.
    """
    return _was_read(path) or path.is_symlink() or trees.stamp(path.lstat()) != given
