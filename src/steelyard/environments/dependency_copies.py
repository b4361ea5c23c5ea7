"""Copies of a cached dependency folder. Making one is slow, so it is repaired and passed on from trial to trial."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from steelyard.environments import cache, trees
from steelyard.environments.provisions import Installed
from steelyard.environments.trees import Stamp

_COPY = ("cp", "-a", "--reflink=auto") if sys.platform == "linux" else ("cp", "-a")
_MOST_REPAIRED = 0.25
"""Past this share of its files, copying the whole folder is quicker."""
_MOST_SPARES = 16
"""An installation has a few dependency folders, and several trials can end at once."""


class DependencyCopy:
    """One copy of a dependency folder. It knows each file's stamp, which no write can leave as it was."""

    def __init__(self, installed: Installed, name: str) -> None:
        self.source = installed.folder / name
        self._made_at = installed.content.made_at
        prefix = f"{name}/"
        naming = installed.content.naming_their_place
        self._naming_their_place = {path.removeprefix(prefix) for path in naming if path.startswith(prefix)}
        self._place: Path | None = None
        """The trial's folder that those files now name."""
        self._stamps: dict[str, Stamp] = {}

    def refresh(self, folder: Path, place: Path) -> None:
        """Make a real folder equal to the cached one, for a trial whose commands see its folder at `place`. Blocks."""
        if not (self._stamps and self._repair(folder, place)):
            self._copy_all(folder, place)
        self._place = place
        shutil.copystat(self.source, folder)

    def _copy_all(self, folder: Path, place: Path) -> None:
        """The folder itself stays, since a running service may have an overlay mounted on it."""
        self._stamps = {}
        cache.empty_folder(folder)
        done = subprocess.run([*_COPY, f"{self.source}/.", folder], env={"PATH": os.defpath}, capture_output=True)
        if done.returncode:
            raise OSError(0, done.stderr.decode(errors="replace").partition("\n")[0])
        self._relocate(folder, self._naming_their_place, place)
        self._stamps = _stamps_in(folder)

    def _repair(self, folder: Path, place: Path) -> bool:
        """Undo each change. False if there are too many, or the folder was left in a state that prevents it."""
        misplaced = self._naming_their_place if place != self._place else set()
        try:
            found = _stamps_in(folder)
            added = [name for name in found if name not in self._stamps]
            changed = [name for name, stamp in self._stamps.items() if found.get(name) != stamp or name in misplaced]
            if len(changed) > _MOST_REPAIRED * len(self._stamps):
                return False
            if added or changed:
                self._undo(folder, added, changed, place)
        except OSError:
            return False
        return True

    def _undo(self, folder: Path, added: list[str], changed: list[str], place: Path) -> None:
        """Both lists have each folder before its content."""
        for name in reversed(added):
            trees.vacate(folder, name)
        for name in changed:
            trees.copy_entry(self.source, folder, name)
        self._relocate(folder, self._naming_their_place.intersection(changed), place)
        touched = {*changed, *map(os.path.dirname, changed)} - {""}
        for name in touched:
            if trees.is_folder(self.source / name):
                shutil.copystat(self.source / name, folder / name)
            self._stamps[name] = trees.stamp((folder / name).lstat())

    def _relocate(self, folder: Path, names: Collection[str], place: Path) -> None:
        trees.relocate([folder / name for name in names], self._made_at, place)


def _stamps_in(folder: Path) -> dict[str, Stamp]:
    return {name: trees.stamp(status) for name, status in trees.walk(folder, skip=())}


class _Spare(NamedTuple):
    copy: DependencyCopy
    folder: Path


class SpareCopies:
    """The copies that finished trials have left, in a folder that no sandbox shows. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spares: list[_Spare] = []
        self._store: Path | None = None

    def take(self, source: Path, folder: Path) -> DependencyCopy | None:
        """Move a copy of `source` in place of an empty folder, if there is one. It must be refreshed before use."""
        with self._lock:
            spare = next((spare for spare in self._spares if spare.copy.source == source), None)
            if spare is None:
                return None
            self._spares.remove(spare)
        try:
            spare.folder.rename(folder)
        except OSError:
            return None
        return spare.copy

    def keep(self, copy: DependencyCopy, folder: Path) -> None:
        """Move a copy out of a trial that has ended. One that is no longer wanted may be left there in its place."""
        with self._lock, suppress(OSError):
            kept = Path(tempfile.mkdtemp(dir=self._store_folder()))
            folder.rename(kept)
            self._spares.append(_Spare(copy, kept))
            if len(self._spares) > _MOST_SPARES:
                self._spares.pop(0).folder.rename(folder)

    def _store_folder(self) -> Path:
        """It lies beside the trials' folders, and is removed with this object, or after `kill -9`."""
        if self._store is None:
            self._store = Path(tempfile.mkdtemp(prefix="steelyard-spares-")).resolve()
            clean_up = subprocess.Popen(
                ["/bin/sh", "-c", cache.REMOVE_AT_END_OF_INPUT, self._store],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                start_new_session=True,
            )
            weakref.finalize(self, clean_up.communicate, b"\n")
        return self._store
