"""What a run gives back: its targets by name, its verdict, and its report in every format."""

import gc
import itertools
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from steelyard.core import lazy
from steelyard.core.errors import UsageError, unknown
from steelyard.core.manifest import Ending, Manifest
from steelyard.core.trial import Files, Trial
from steelyard.core.verdict import Verdict
from steelyard.host.files import write_text
from steelyard.interop import documents
from steelyard.reports import case as case_report
from steelyard.reports import formats
from steelyard.reports.comparison import render
from steelyard.reports.report import Report, build
from steelyard.reports.text import safe_json
from steelyard.runs.results import Arm, Results
from steelyard.runs.spending import Spent, spent
from steelyard.verdicts import comparison
from steelyard.verdicts.ranking import Ranked

if TYPE_CHECKING:
    from steelyard.ablation.measuring import SectionEffect

_SUFFIXES = {".txt": "text", ".json": "json", ".md": "md", ".xml": "junit", ".html": "html", ".csv": "csv"}
_IN_PIECES = {"csv": "reports.spreadsheet:pieces", "html": "reports.html.page:pieces"}


class Comparison(comparison.Comparison):
    """A comparison that prints as the command line shows it."""

    @classmethod
    def of(cls, plain: comparison.Comparison) -> "Comparison":
        """The same comparison."""
        return cls(**msgspec.structs.asdict(plain))

    def __repr__(self) -> str:
        return render(self)


class Result(Mapping[str, Arm]):
    """A run's targets by name, baseline first. For two stored runs, the run is the candidate's."""

    def __init__(self, results: Results, report: Report | None = None) -> None:
        self.results = results
        self._arms: Mapping[str, Arm] = results if report is None else report.arms
        self._report = report

    @cached_property
    def report(self) -> Report:
        """All that the formats show."""
        if self.results.is_packed:
            gc.collect()  # cycles among a finished run's objects still hold its cases
        return self._report or build(self.results)

    def __getitem__(self, name: str) -> Arm:
        return self._arms[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arms)

    def __len__(self) -> int:
        return len(self._arms)

    def __repr__(self) -> str:
        return self.render()

    @property
    def gate(self) -> Verdict | None:
        """The verdict over all candidates: "pass", "fail" or "inconclusive". None where there is no gate."""
        return self.report.gate

    @property
    def exit_code(self) -> int:
        """What the command exits with."""
        return self.report.exit_code

    @property
    def comparisons(self) -> list[Comparison]:
        """Each candidate against its baseline."""
        return list(map(Comparison.of, self.report.comparisons))

    @property
    def ranking(self) -> list[Ranked]:
        """With three targets or more, each one's place, best first."""
        return self.report.ranking

    @property
    def sections(self) -> "list[SectionEffect]":
        """For `ablate`, each section of the file with its effect."""
        return self.report.ablation.screening.sections if self.report.ablation else []

    @property
    def spent(self) -> Spent:
        """The requests and dollars that really went to providers."""
        if self.manifest.notes.ablation and self.report.ablation:
            return self.report.ablation.spent
        return spent(self.results)

    @property
    def path(self) -> Path | None:
        """The run's folder."""
        return self.results.path

    @property
    def manifest(self) -> Manifest:
        """What the run set out to do."""
        return self.results.manifest

    @property
    def ending(self) -> Ending | None:
        """How it ended. None if it is still going, or was killed."""
        return self.results.ending

    def trials(self, case: str | None = None, target: str | None = None) -> Iterator[Trial]:
        """The whole trials, read as they are needed."""
        return self.results.trials(case, target)

    def evidence(self, trial: Trial) -> Files:
        """A trial's files, by relative path."""
        return self.results.evidence(trial)

    def rows(self) -> dict[str, dict[str, Any]]:
        """The row of each case that came from a case file, by the case's id."""
        return self.results.rows()

    def render(self, format: str = "text", case: str | None = None) -> str:
        """The run, or one of its cases, in a format of `steelyard show`."""
        self._require_case(case)
        if format in documents.DOCUMENTS:
            return self._only_document(format, case)
        if case is None:
            return formats.render(self.report, format)
        if format == "json":
            return case_report.as_json(self.results, case)
        if format == "text":
            return case_report.render(self.results, case)
        raise UsageError("one case is shown as text, json or atif")

    def pieces(self, format: str = "text", case: str | None = None) -> Iterable[str]:
        """What `render` gives, in pieces, so that a large report need not be in memory at once."""
        if case is None and format in _IN_PIECES:
            pieces: Iterable[str] = lazy.load(_IN_PIECES[format])(self.report)
            return pieces
        return [self.render(format, case)]

    def save(self, path: Path | str, format: str | None = None, case: str | None = None) -> list[Path]:
        """Write what `render` gives, for its owner alone. Without `format`, the file's ending chooses it.

        A format of several files goes into the folder `path`. Returns the files that were written.
        """
        path = Path(path)
        chosen = format or _SUFFIXES.get(path.suffix.lower(), "text")
        if chosen in documents.DOCUMENTS and (path.is_dir() or path.suffix != ".json"):
            self._require_case(case)
            return list(documents.write(self._documents(chosen, case), path))
        write_text(path, self.pieces(chosen, case))
        return [path]

    def _require_case(self, case: str | None) -> None:
        if case is not None and case not in self.manifest.plan.cases:
            raise UsageError(unknown("case", case, self.manifest.plan.cases))

    def _documents(self, format: str, case: str | None) -> Iterator[documents.Document]:
        found = documents.of(self.results, case, format)
        first = next(found, None)
        if first is None:
            raise UsageError("there is no transcript to write")
        return itertools.chain([first], found)

    def _only_document(self, format: str, case: str | None) -> str:
        (_, files), *others = itertools.islice(self._documents(format, case), 2)
        if others:
            raise UsageError(f"as {format} this is several files; name a folder for them with -o")
        return safe_json(next(iter(files.values())))
