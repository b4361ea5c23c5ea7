"""The closing table of a sequence: its warm-up curve."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from steelyard.core.text import one_line
from steelyard.reports import bench, exit_codes, json_report
from steelyard.reports.report import Report
from steelyard.reports.text import Table, count, duration, plural, require_format, table
from steelyard.runs.masking import document_text

_COLUMNS = ("entry", "model", "suite", "passed", "result", "first token", "latency", "tokens/s", "prefill", "gen")


class Entry(Struct):
    """One entry, and what became of it. With neither a report nor an error, it has not run."""

    flags: str
    tag: str | None
    trials: int
    report: Report | None = None
    error: str | None = None

    @property
    def completed(self) -> bool:
        """Whether it ran, with a score for every trial that was due."""
        if self.report is None or self.report.exit_code == exit_codes.INTERRUPTED:
            return False
        return not _has_unscored_trials(self.report)


class SequenceReport(Struct):
    """What became of each entry; or, for a dry run, what each would do."""

    name: str | None
    entries: list[Entry]
    dry_run: bool = False
    interrupted: bool = False

    @property
    def exit_code(self) -> int:
        """1 if a gate failed, else 3 if an entry has no verdict."""
        if self.dry_run:
            return exit_codes.OK
        if self.interrupted:
            return exit_codes.INTERRUPTED
        codes = {entry.report.exit_code if entry.report else exit_codes.NO_VERDICT for entry in self.entries}
        return exit_codes.FAILED if exit_codes.FAILED in codes else max(codes)

    def render(self, format: str = "text") -> str:
        """The closing table as `text`, or the object of `--json`."""
        require_format(format)
        if self.dry_run:
            return _plan_as_json(self) if format == "json" else _plan_as_text(self)
        return _as_json(self) if format == "json" else _as_text(self)

    def __repr__(self) -> str:
        return self.render()


def _has_unscored_trials(report: Report) -> bool:
    ending = report.results.ending
    settled = ending is not None and ending.reason == "settled"
    return any(totals.errors or (totals.not_run and not settled) for totals in report.summaries.values())


def rows(entries: Sequence[Entry], absent: str = "not run") -> Table:
    """A header, then a row for each entry and target. Columns that say nothing are left out."""
    models = {name for entry in entries if entry.report for name in entry.report.summaries}
    lines: list[dict[str, str]] = []
    for position, entry in enumerate(entries, 1):
        label = f"{position} {entry.tag or ''}"
        if entry.report is None:
            lines.append({"entry": label, "result": "failed" if entry.error else absent})
            continue
        for name in entry.report.summaries:
            cells = {"entry": label} | _cells(entry.report, name)
            if len(models) > 1:
                cells["model"] = name
            lines.append(cells)
    header = [column for column in _COLUMNS if any(column in line for line in lines)]
    return [header, *([line.get(column, "") for column in header] for line in lines)]


def _cells(report: Report, name: str) -> dict[str, str]:
    totals = report.summaries[name]
    cells = {
        "suite": report.results.manifest.suite,
        "passed": f"{totals.passed}/{totals.passed + totals.failed}",
        "result": _result(report, name),
        "first token": duration(totals.metrics["ttft_median_ms"]),
        "latency": duration(totals.metrics["latency_median_ms"]),
        "tokens/s": count(totals.metrics["output_tokens_per_second"]),
    }
    stats = bench.server_stats(report)
    for key in ("prefill", "gen"):
        rate = stats.model_stats.get(key) if stats else None
        if isinstance(rate, int | float):
            cells[key] = count(rate)
    return cells


def _result(report: Report, name: str) -> str:
    totals = report.summaries[name]
    assessment = report.assessments.get(name)
    parts: list[str] = []
    if assessment and assessment.recommendation:
        parts.append(assessment.recommendation)
    if totals.errors:
        parts.append(plural(totals.errors, "error"))
    if report.gate:
        parts.append(f"gate {report.gate}")
    if parts:
        return ", ".join(parts)
    return "unfinished" if totals.not_run else "done"


def _title(sequence: SequenceReport) -> str:
    return f"Sequence {sequence.name}" if sequence.name else "Sequence"


def _as_text(sequence: SequenceReport) -> str:
    """The table, each failure, and the count of completed entries."""
    entries = sequence.entries
    lines = [f"  {_title(sequence)} (times are medians)", *table(rows(entries)), ""]
    for position, entry in enumerate(entries, 1):
        if entry.error:
            lines.append(f"  Entry {position} failed: {one_line(entry.error)}")
    completed = sum(entry.completed for entry in entries)
    return "\n".join([*lines, f"  {completed} of {len(entries)} entries completed."])


def _as_json(sequence: SequenceReport) -> str:
    """One object, which holds each entry's own `--json` object."""
    completed = sum(entry.completed for entry in sequence.entries)
    entries = [_entry_document(entry) for entry in sequence.entries]
    return document_text({"sequence": sequence.name, "completed": completed, "entries": entries})


def _entry_document(entry: Entry) -> dict[str, Any]:
    fields = {"flags": entry.flags, "tag": entry.tag, "completed": entry.completed, "error": entry.error}
    if entry.report is None:
        return {**fields, "run": None, "targets": {}}
    return fields | json_report.document(entry.report)


def _plan_as_text(sequence: SequenceReport) -> str:
    trials = sum(entry.trials for entry in sequence.entries)
    heading = f"{_title(sequence)}: {plural(trials, 'trial')} planned. Nothing was called."
    planned = [
        [str(position), entry.flags, plural(entry.trials, "trial")]
        for position, entry in enumerate(sequence.entries, 1)
    ]
    return "\n".join([heading, *table(planned, left=(0, 1))])


def _plan_as_json(sequence: SequenceReport) -> str:
    trials = sum(entry.trials for entry in sequence.entries)
    entries = [{"flags": entry.flags, "tag": entry.tag, "trials": entry.trials} for entry in sequence.entries]
    return document_text({"dry_run": True, "sequence": sequence.name, "trials": trials, "entries": entries})
