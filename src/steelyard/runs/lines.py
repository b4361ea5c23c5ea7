"""The lines of `trials.jsonl`, in any format."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import msgspec

from steelyard.core.manifest import FORMAT, Manifest
from steelyard.core.trial import Trial, TrialSummary
from steelyard.runs import folders, migration

_SUMMARY = msgspec.json.Decoder(TrialSummary).decode
_TRIAL = msgspec.json.Decoder(Trial).decode


def stored_lines(folder: Path | None) -> Iterator[bytes]:
    """The lines in a run's folder, one at a time."""
    if folder is not None and (folder / folders.TRIALS).exists():
        with (folder / folders.TRIALS).open("rb") as file:
            yield from file


class LineReader:
    """Decodes the lines of one run."""

    def __init__(self, manifest: Manifest) -> None:
        self._is_current = manifest.format == FORMAT
        self._had_workspaces = manifest.notes.sandbox is not None

    def summary(self, line: bytes) -> TrialSummary | None:
        """A line without its transcript; None if it is torn or damaged."""
        try:
            return _SUMMARY(line) if self._is_current else msgspec.convert(self._upgraded(line), TrialSummary)
        except (ValueError, LookupError, TypeError, AttributeError):
            return None

    def trial(self, line: bytes) -> Trial:
        """A whole line."""
        return _TRIAL(line) if self._is_current else msgspec.convert(self._upgraded(line), Trial)

    def _upgraded(self, line: bytes) -> migration.Document:
        return migration.upgrade_trial(msgspec.json.decode(line), self._had_workspaces)


class LinesByTarget:
    """Finds one target's lines in a run's folder. The whole file is read once, however many targets are asked for."""

    def __init__(self, folder: Path, reader: LineReader) -> None:
        self._path = folder / folders.TRIALS
        self._reader = reader
        self._offsets: defaultdict[str, array[int]] = defaultdict(partial(array, "q"))
        self._indexed_bytes = 0

    def of(self, target: str) -> Iterator[bytes]:
        """A target's readable lines, in their order."""
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            self._index_new_lines(file)
            for offset in self._offsets[target]:
                file.seek(offset)
                yield file.readline()

    def _index_new_lines(self, file: BinaryIO) -> None:
        file.seek(self._indexed_bytes)
        for line in file:
            if trial := self._reader.summary(line):
                self._offsets[trial.target].append(self._indexed_bytes)
            elif not line.endswith(b"\n"):  # it may be whole the next time
                return
            self._indexed_bytes += len(line)
