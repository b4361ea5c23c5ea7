"""The runs of a folder of skills: a verdict for each, and one exit code."""

from typing import Any

from msgspec import Struct

from steelyard.core.errors import some
from steelyard.core.usage import total
from steelyard.core.verdict import Verdict
from steelyard.reports import exit_codes, gate, headline, json_report, terminal
from steelyard.reports.dry_run import DryRun
from steelyard.reports.report import Report
from steelyard.reports.text import dollars, indented, percent, plural, require_format, table
from steelyard.runs.spending import Spent, spent_by
from steelyard.stats.decision import overall
from steelyard.verdicts import triggers

_WORST_FIRST = (exit_codes.INTERRUPTED, exit_codes.FAILED, exit_codes.REFUSED, exit_codes.NO_VERDICT, exit_codes.OK)


class NotRun(Struct, frozen=True):
    """Why a suite has no run."""

    reason: str
    exit_code: int


Entry = Report | DryRun | NotRun


class FolderReport(Struct):
    """Each suite's outcome, by name."""

    entries: dict[str, Entry] = {}
    unchanged: list[str] = []
    """The suites that `--changed` left out."""
    without_evals: list[str] = []
    """The skills that nothing tests. With `--changed`, only those that changed."""
    baseline: str | None = None
    """The revision that `--changed` looked at."""

    @property
    def exit_code(self) -> int:
        """The worst of its suites'. A failed gate comes before a refused file, and that before no verdict."""
        codes = {entry.exit_code for entry in self.entries.values()}
        return next((code for code in _WORST_FIRST if code in codes), exit_codes.OK)

    @property
    def gate(self) -> Verdict | None:
        """The verdict over all gates. It is no pass while a suite has not run."""
        verdicts = [entry.gate for entry in self._reports if entry.gate]
        if verdicts and any(isinstance(entry, NotRun) for entry in self.entries.values()):
            verdicts.append("inconclusive")
        return overall(verdicts) if verdicts else None

    @property
    def spent(self) -> Spent:
        """What all runs together took of providers."""
        return spent_by(report.results for report in self._reports)

    @property
    def _reports(self) -> list[Report]:
        return [entry for entry in self.entries.values() if isinstance(entry, Report)]


def render(folder: FolderReport, form: str) -> str:
    """As `text` or `json`. Each run has every other format."""
    require_format(form)
    return json_report.encode(_document(folder)) if form == "json" else _text(folder)


def _document(folder: FolderReport) -> dict[str, Any]:
    return {
        "gate": folder.gate,
        "exit_code": folder.exit_code,
        "spent": folder.spent,
        "skills": {name: _fields(entry) | {"exit_code": entry.exit_code} for name, entry in folder.entries.items()},
        "unchanged": folder.unchanged,
        "without_evals": folder.without_evals,
    }


def _fields(entry: Entry) -> dict[str, Any]:
    if isinstance(entry, NotRun):
        return {"gate": None, "error": entry.reason}
    if isinstance(entry, DryRun):
        return {name: getattr(entry, name) for name in entry.__struct_fields__}
    return json_report.document(entry)


def _text(folder: FolderReport) -> str:
    """Each run in full, and then the verdicts, where a terminal leaves them in sight."""
    blocks = [
        "\n".join([*indented([name]), "", terminal.render(entry)])
        for name, entry in folder.entries.items()
        if isinstance(entry, Report) and not entry.unchanged
    ]
    rows = [[name, _verdict(entry)] for name, entry in folder.entries.items()]
    blocks.append("\n".join(table(rows, left=(0, 1))))
    blocks.append("\n".join(indented(_closing(folder))))
    return "\n\n".join(filter(None, blocks))


def _verdict(entry: Entry) -> str:
    if isinstance(entry, NotRun):
        return f"Not run: {entry.reason}"
    if entry.unchanged:
        return "Nothing under test differs."
    if isinstance(entry, DryRun):
        return f"{plural(entry.cases, 'case')}, {plural(entry.trials, 'trial')}, cost {dollars(entry.likely_cost_usd)}"
    reasons = [headline.verdict(each) for each in entry.comparisons if each.gate and each.gate == entry.gate]
    if reasons and entry.gate != "pass":
        return " ".join(filter(None, reasons))
    sentences = [f"{gate.label(entry.gate)}."] if entry.gate else []
    if entry.exit_code != exit_codes.OK and not entry.gate:
        sentences.append("Incomplete.")
    sentences += map(headline.finding, entry.comparisons)
    if not entry.comparisons:
        sentences += [_figures(entry, name) for name in entry.arms]
    return " ".join(sentences)


def _figures(report: Report, target: str) -> str:
    if summary := triggers.summarize(report.arms[target]):
        return f"Recall {percent(summary.recall.rate)}, false fires {percent(summary.false_fires.rate)}."
    return f"Pass rate {percent(report.summaries[target].pass_rate)}."


def _closing(folder: FolderReport) -> list[str]:
    sentences = []
    if folder.baseline and not folder.entries:
        sentences.append(f"No skill with evals has changed since {folder.baseline}, so no model was called.")
    elif folder.unchanged:
        sentences.append(f"Left out as unchanged since {folder.baseline}: {plural(len(folder.unchanged), 'suite')}.")
    if folder.without_evals:
        state = "Changed, but without evals" if folder.baseline else "Without evals"
        sentences.append(f"{state}: {some(folder.without_evals)}.")
    plans = [entry for entry in folder.entries.values() if isinstance(entry, DryRun)]
    if plans:
        cost = total([plan.likely_cost_usd for plan in plans])
        sentences.append(f"In all, {plural(sum(plan.trials for plan in plans), 'trial')}, cost {dollars(cost)}.")
    if folder.exit_code == exit_codes.REFUSED:
        refused = [name for name, entry in folder.entries.items() if entry.exit_code == exit_codes.REFUSED]
        outcome = "No verdict for the folder" if folder.gate else "The folder is incomplete"
        sentences.append(f"{outcome}: {some(refused, 3)} could not be run.")
    elif folder.gate:
        sentences.append(f"{gate.label(folder.gate)} for the folder.")
    return sentences
