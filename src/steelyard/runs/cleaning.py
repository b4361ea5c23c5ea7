"""Remove finished runs from the default folder, and nothing else."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from steelyard.core.errors import UsageError
from steelyard.core.manifest import Ending
from steelyard.runs import ablation_files, folders, images, recordings
from steelyard.runs.loading import load, read_ending, read_manifest

_OWN_FOLDERS = {folders.EVIDENCE, images.FOLDER, ablation_files.CHECK}
_OWN_FILES = {
    folders.TEXTS,
    folders.TRIALS,
    folders.ROWS,
    folders.ENDING,
    folders.MANIFEST,
    recordings.FILE,
    *ablation_files.PATCHES,
    ".DS_Store",
}


class Cleaned(NamedTuple):
    """What became of one folder."""

    folder: Path
    kept_because: str | None = None
    failed: bool = False
    """Whether it should have gone, and could not be removed."""


class _KeepError(Exception):
    """Says why a folder stays."""


def clean(older_than: timedelta, unfinished: bool, dry_run: bool) -> Iterator[Cleaned]:
    """Remove the runs that ended long enough ago. Those that can be resumed stay, unless `unfinished`."""
    parent = folders.runs_dir()
    # A checkout could bring a link named .steelyard with it, so a relative path is checked all the way.
    on_the_way = [parent] if parent.is_absolute() else [parent, *parent.parents]
    if link := next(filter(Path.is_symlink, on_the_way), None):
        raise UsageError(f"{link} is a link, and clean follows none; set STEELYARD_RUNS_DIR to the folder itself")
    for folder in sorted(path for path in parent.glob("*") if path.is_dir()):
        try:
            with ExitStack() as held:
                _require_own_run(folder)
                _lock(folder, held)
                last_stage = folder
                if (folder / ablation_files.CHECK).exists():
                    last_stage = folder / ablation_files.CHECK
                    _require_own_run(last_stage)
                    _lock(last_stage, held)
                if datetime.now(UTC) - _end_time(last_stage, unfinished) < older_than:
                    continue
                if not dry_run:
                    _remove(folder)
        except _KeepError as why:
            yield Cleaned(folder, str(why))
        except OSError as error:
            yield Cleaned(folder, f"error: {error.strerror}", failed=True)
        else:
            yield Cleaned(folder)


def _require_own_run(folder: Path) -> None:
    if folder.is_symlink():
        raise _KeepError("it is a link")
    entries = {path.name: path for path in folder.iterdir()}
    if not entries.keys() >= {folders.MANIFEST, folders.TRIALS}:
        raise _KeepError("it is not a run")
    for name, path in entries.items():
        is_own_folder = name in _OWN_FOLDERS and path.is_dir()
        is_own_file = name in _OWN_FILES and path.is_file()
        if path.is_symlink() or not (is_own_folder or is_own_file):
            raise _KeepError(f"Steelyard did not put {name} there")
    if folder.stat().st_uid != os.geteuid():
        raise _KeepError("it is another user's")


def _lock(folder: Path, held: ExitStack) -> None:
    """Keep a resume out until the folder is gone."""
    try:
        fcntl.flock(held.enter_context((folder / folders.TRIALS).open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise _KeepError("it is still running") from None


def _end_time(folder: Path, unfinished: bool) -> datetime:
    try:
        if read_manifest(folder).notes.redacted:
            raise _KeepError("it is an exported copy")
        ending = read_ending(folder)
        if not unfinished and _can_be_resumed(folder, ending):
            raise _KeepError("it did not finish, and can be resumed; --unfinished removes it")
        if ending is None:
            return datetime.fromtimestamp((folder / folders.TRIALS).stat().st_mtime, UTC)
        return datetime.fromisoformat(ending.finished).astimezone(UTC)
    except (UsageError, ValueError):
        raise _KeepError("its records cannot be read") from None


def _can_be_resumed(folder: Path, ending: Ending | None) -> bool:
    if ending is None or ending.cut_off:
        return True
    if ending.reason != "complete":
        return False
    if ending.errors is None:
        return any(trial.error for trial in load(folder).summaries())
    return ending.errors > 0


def _remove(folder: Path) -> None:
    """Evidence goes first, so that a folder which cannot be emptied can still be recognised."""
    if (folder / folders.EVIDENCE).exists():
        shutil.rmtree(folder / folders.EVIDENCE)
    shutil.rmtree(folder)
