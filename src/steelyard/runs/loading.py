"""Open a run's folder."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from steelyard.core.errors import UsageError, unknown
from steelyard.core.manifest import FORMAT, Ending, Manifest
from steelyard.core.trial import TrialSummary
from steelyard.runs import folders, migration
from steelyard.runs.lines import stored_lines
from steelyard.runs.results import Arm, Results


class _Format(msgspec.Struct):
    format: int


@contextmanager
def _reading(path: Path) -> Iterator[bytes]:
    try:
        yield path.read_bytes()
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None


def read_manifest(folder: Path) -> Manifest:
    """A run's `run.json`."""
    with _reading(folder / folders.MANIFEST) as data:
        stored_format = msgspec.json.decode(data, type=_Format).format
        if stored_format > FORMAT:
            raise UsageError(f"{folder} has format {stored_format}, which needs a newer Steelyard")
        if stored_format == FORMAT:
            return msgspec.json.decode(data, type=Manifest)
        return msgspec.convert(migration.upgrade_manifest(msgspec.json.decode(data)), Manifest)


def read_ending(folder: Path) -> Ending | None:
    """A run's `end.json`. It has none while it runs, or after it was killed."""
    if not (folder / folders.ENDING).exists():
        return None
    with _reading(folder / folders.ENDING) as data:
        return msgspec.json.decode(data, type=Ending)


def load(folder: Path) -> Results:
    """Read a run folder. A torn last line is left out; other unreadable lines are listed in `damaged`."""
    return load_trials(folder, read_manifest(folder), lambda trial: True)


def load_trials(folder: Path, manifest: Manifest, is_wanted: Callable[[TrialSummary], bool]) -> Results:
    """`load`, for a run whose manifest has been read, and for some of its trials."""
    results = Results(manifest, folder)
    results.ending = read_ending(folder)
    case_ids = {case: case for case in results.manifest.plan.cases}
    shared: Callable[[Any], Any] = functools.lru_cache(4096)(lambda value: value)  # one copy of what repeats
    offset = 0
    for number, line in enumerate(stored_lines(folder), 1):
        offset += len(line)
        trial = results.reader.summary(line)
        if trial is not None and trial.target in results.manifest.targets:
            trial.case = case_ids.get(trial.case, trial.case)
            if not results.is_packed:
                trial.hashes = shared(trial.hashes)
                trial.scores = shared(trial.scores)
                trial.target, trial.model, trial.category = shared((trial.target, trial.model, trial.category))
            if is_wanted(trial):
                results.add(trial)
        elif not line.endswith(b"\n"):
            break
        elif line.strip():
            results.damaged.append(number)
        results.sound_bytes = offset
    return results


def open_folder(name: str | Path) -> Results:
    """The run with this folder or name, or `latest`."""
    return load(folders.find(name))


def open_arms(reference: str, open_run: Callable[[str], Results] = open_folder) -> list[Arm]:
    """The targets of `RUN`, or the one of `RUN:TARGET`. A target's name may itself hold colons."""
    run, target = split_reference(reference)
    results = open_run(run)
    if target is None:
        return list(results.values())
    if target not in results:
        raise UsageError(f"{run}: {unknown('target', target, results)}")
    return [results[target]]


def split_reference(reference: str) -> tuple[str, str | None]:
    """The run and the target of `RUN:TARGET`, or the run of `RUN`."""
    if not Path(reference).exists():
        for place in (place for place, mark in enumerate(reference) if mark == ":"):
            run = reference[:place]
            if run == "latest" or Path(run).exists() or (folders.runs_dir() / run).exists():
                return run, reference[place + 1 :]
    return reference, None
