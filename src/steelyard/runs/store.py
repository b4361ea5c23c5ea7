"""Write a run's folder: each trial as one appended line, by one writer at a time."""

import fcntl
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from steelyard.core.case import Case
from steelyard.core.console import Console
from steelyard.core.details import Details
from steelyard.core.errors import UsageError, some
from steelyard.core.identity import digest
from steelyard.core.manifest import Ending, Manifest
from steelyard.core.texts import Texts
from steelyard.core.trial import Files, Pair, Trial
from steelyard.host.files import open_private
from steelyard.runs import folders
from steelyard.runs.images import store_images
from steelyard.runs.loading import load
from steelyard.runs.masking import encode_document, mask_file, masked
from steelyard.runs.recordings import RecordingLog
from steelyard.runs.results import Results


class Store:
    """Keeps trials on disk. Where it cannot, it says so and keeps them in memory, so that results still print."""

    def __init__(self, results: Results, console: Console) -> None:
        self.results = results
        self._console = console
        self._file: int | None = None
        self._has_warned = False
        self._has_pairs = len(results) > 1
        self._recordings = RecordingLog(results.path)

    @classmethod
    def create(cls, manifest: Manifest, cases: Sequence[Case], out: Path | None, console: Console) -> "Store":
        """Start a run in a folder of its own."""
        store = cls(Results(manifest, None), console)
        try:
            folder = _make_folder(manifest, out)
            store._file = _lock(folder, os.O_EXCL)
            _write_rows(folder, cases)
            store_images(folder, cases)
            folders.write_private(folder / folders.MANIFEST, encode_document(manifest))
        except OSError as error:
            store.close()
            place = out or folders.runs_dir()
            console.warn(f"cannot write the run to {place}: {error.strerror}. Its results are not saved.")
            return store
        store.results.path = folder
        store._recordings = RecordingLog(folder)
        is_within_another = manifest.notes.shortening is not None
        if out is not None and not is_within_another:
            with suppress(OSError):
                folders.remember(out)
        return store

    @classmethod
    def resume(cls, folder: Path, console: Console) -> "Store":
        """Take over a stored run."""
        try:
            file = _lock(folder, 0)
        except OSError as error:
            raise UsageError(f"cannot resume {folder}: {error.strerror}") from None
        try:
            store = cls(load(folder), console)
        except UsageError:
            os.close(file)
            raise
        store._file = file
        return store

    def keep_texts(self, texts: dict[str, Texts]) -> None:
        """Keep each target's texts. They only explain a verdict, so a run does without them if it must."""
        if not any(texts.values()):
            return
        document = encode_document(texts)
        self.results.texts = msgspec.json.decode(document, type=dict[str, Texts])
        if self.results.path is not None:
            with suppress(OSError):
                folders.write_private(self.results.path / folders.TEXTS, document)

    def reopen(self) -> None:
        """Make a resumed run ready for more trials: mend a torn last line, and take back its ending."""
        results = self.results
        if self._file is not None and results.path is not None:
            os.ftruncate(self._file, results.sound_bytes)
            if results.sound_bytes and os.pread(self._file, 1, results.sound_bytes - 1) != b"\n":
                os.write(self._file, b"\n")
            (results.path / folders.ENDING).unlink(missing_ok=True)
        results.ending = None

    def add(self, trial: Trial, files: Files, recording: bytes | None = None) -> Trial:
        """Save a trial, its evidence and its recording. Returns it as saved, with any key masked."""
        trial.recording_at = self._recordings.add(trial, recording) if recording else None
        if self._has_pairs:  # a lone target's can wait, since nothing in a resumed run reads them
            self._recordings.flush()
        if files and self.results.path is not None:
            self._save_evidence(self.results.path, trial, files)
        trial, line = masked(trial)
        self.results.add(trial.summary())
        self.results.unsaved.append(line + b"\n")
        self._flush()
        return trial

    def recordings(self, pair: Pair, known: Mapping[str, bytes]) -> dict[str, bytes]:
        """The sound recordings of a pair's trials, by target. Those that are `known` are not read again."""
        found = {}
        for target in self.results:
            if target in known:
                found[target] = known[target]
            elif (trial := self.results[target].by_pair.get(pair)) and (recording := self._recordings.read(trial)):
                found[target] = recording
        return found

    def _flush(self) -> None:
        """Append the lines that are waiting. If one fails, the next trial tries again."""
        if self._file is None:
            return
        waiting = self.results.unsaved
        written = 0
        try:
            for line in waiting:
                _append(self._file, line)
                written += 1
        except OSError as error:
            self._cannot_write(error)
        del waiting[:written]

    def _save_evidence(self, folder: Path, trial: Trial, files: Files) -> None:
        """A file that cannot be written is named in the trial, so that no report or regrade takes it for absent."""
        unique = digest([trial.id, trial.started])[:6]
        name = f"{folders.slug(trial.case)}-{folders.slug(trial.target)}-{trial.repeat}-{unique}"
        trial.evidence = f"{folders.EVIDENCE}/{name}"
        lost = {}
        for relative, data in files.items():
            try:
                _write_evidence(folder / trial.evidence, relative, data)
            except OSError as error:
                lost[relative.encode(errors="replace").decode()] = error.strerror
        if lost:
            trial.details = trial.details.merged(Details(lost_evidence=list(lost)))
            cause = next(iter(lost.values()))
            self._console.warn(f"evidence of {trial.case} on {trial.target} is lost ({cause}): {some(list(lost), 3)}")

    def _cannot_write(self, error: OSError) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._console.warn(
                f"cannot write to {self.results.path}: {error.strerror}. Trials are held in memory until it can."
            )

    def end(self, ending: Ending) -> None:
        """Note how the run ended, and let go of the folder."""
        self._flush()
        unsaved = self.results.unsaved
        if self._file is not None and self.results.path is not None:
            try:
                os.fsync(self._file)
                if not unsaved:
                    folders.write_private(self.results.path / folders.ENDING, encode_document(ending))
            except OSError as error:
                self._cannot_write(error)
            if unsaved:
                self._console.warn(
                    f"{len(unsaved):,} trials are in the results but not on disk; --resume runs them again"
                )
        self.close()

    def close(self) -> None:
        """Let go of the folder."""
        self._recordings.close()
        if self._file is not None:
            os.close(self._file)
            self._file = None


def refuse_if_used(out: Path) -> None:
    """A run needs a folder with nothing in it."""
    if (out / folders.MANIFEST).exists():
        raise UsageError(f"{out} already holds a run; add --resume to finish it, or choose another --out")
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise UsageError(f"{out} is in use; --out needs a new or empty folder")


def _make_folder(manifest: Manifest, out: Path | None) -> Path:
    if out is None:
        folder = folders.new_folder(manifest.id)
        manifest.id = folder.name
        return folder
    refuse_if_used(out)
    folders.make_private(out)
    out.chmod(0o700)
    return out


def _write_rows(folder: Path, cases: Iterable[Case]) -> None:
    with_rows = [case for case in cases if case.row is not None]
    if with_rows:
        encode = msgspec.json.Encoder(enc_hook=str).encode
        with open_private(folder / folders.ROWS) as file:
            for case in with_rows:
                file.write(mask_file(encode({"case": case.id, "row": case.row})) + b"\n")


def _write_evidence(folder: Path, relative: str, data: bytes) -> None:
    if Path(relative).is_absolute() or ".." in Path(relative).parts:
        return
    path = folder / relative
    folders.make_private(path.parent)
    try:
        with open_private(path) as file:
            file.write(mask_file(data))
    except OSError:
        with suppress(OSError):
            path.unlink()
        raise


def _append(file: int, line: bytes) -> None:
    """Write a whole line or none of it."""
    done = 0
    try:
        while done < len(line):
            done += os.write(file, line[done:])
    except OSError:
        os.ftruncate(file, os.fstat(file).st_size - done)
        raise


def _lock(folder: Path, flags: int) -> int:
    try:
        file = os.open(folder / folders.TRIALS, os.O_RDWR | os.O_APPEND | os.O_CREAT | flags, 0o600)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(file)
            raise
    except (FileExistsError, BlockingIOError):
        raise UsageError(f"another run is writing to {folder}") from None
    return file
