"""Where run folders live, and what they are called."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from steelyard.core.errors import UsageError
from steelyard.host.files import open_private

MANIFEST = "run.json"
TRIALS = "trials.jsonl"
ROWS = "rows.jsonl"
TEXTS = "texts.json"
ENDING = "end.json"
EVIDENCE = "evidence"
_LAST_OUT = ".last-out"
_CLOCK_SLACK_SECONDS = 2
"""File times are coarser than the clock."""


def runs_dir() -> Path:
    """The default parent of run folders."""
    return Path(os.environ.get("STEELYARD_RUNS_DIR") or ".steelyard/runs").expanduser()


def slug(text: str) -> str:
    """A text as part of a file name."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("-.")[:60] or "x"


def make_private(folder: Path) -> None:
    """Create a folder and any missing parents, for the owner alone."""
    for path in [*reversed(folder.parents), folder]:
        if not path.is_dir():
            path.mkdir(0o700, exist_ok=True)


def write_private(path: Path, data: bytes) -> None:
    """Write a whole file or none of it, for the owner alone."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with open_private(partial) as file:
            file.write(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def ready_runs_dir() -> Path:
    """The default parent, made if it is missing."""
    parent = runs_dir()
    if not parent.is_dir():
        make_private(parent)
        write_private(parent / ".gitignore", b"*\n")
    return parent


def new_folder(name: str) -> Path:
    """Create a run folder that no other run has."""
    parent = ready_runs_dir()
    number = 1
    while True:
        folder = parent / (name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir(0o700)
        except FileExistsError:
            number += 1
        else:
            return folder


def remember(folder: Path) -> None:
    """Note a run that lies elsewhere, so that `latest` can find it."""
    write_private(ready_runs_dir() / _LAST_OUT, os.fsencode(folder.resolve()))


def newest_first() -> Iterator[Path]:
    """The stored runs."""
    parent = runs_dir()
    records = list(parent.glob(f"*/{MANIFEST}"))
    if (parent / _LAST_OUT).is_file():
        records.append(Path(os.fsdecode((parent / _LAST_OUT).read_bytes())) / MANIFEST)
    dated = [(record.stat().st_mtime_ns, record.parent) for record in records if record.is_file()]
    return (folder for _, folder in sorted(dated, reverse=True))


def changed_since(time: datetime) -> list[Path]:
    """The runs in the default folder that began after a time, going by their files. Newest first."""
    dated = []
    with suppress(OSError), os.scandir(runs_dir()) as entries:
        for entry in entries:
            with suppress(OSError):
                dated.append((os.stat(f"{entry.path}/{MANIFEST}").st_mtime, entry.path))
    earliest = time.timestamp() - _CLOCK_SLACK_SECONDS
    return [Path(path) for changed, path in sorted(dated, reverse=True) if changed > earliest]


def find(name: str | Path) -> Path:
    """The folder of a run, given as a path, as a name in the default folder, or as `latest`."""
    path = Path(name)
    places = [path, runs_dir() / path]
    if path.name in (MANIFEST, TRIALS):
        places.append(path.parent)
    for folder in places:
        if (folder / MANIFEST).is_file():
            return folder
    if str(name) != "latest":
        inside = sorted(str(record.parent) for record in path.glob(f"*/{MANIFEST}"))[:10]
        hint = f"; these in it are: {', '.join(inside)}" if inside else f": it holds no {MANIFEST}"
        raise UsageError(f"{name} is not a run{hint}")
    if newest := next(newest_first(), None):
        return newest
    raise UsageError(f"there is no run in {runs_dir()} yet")
