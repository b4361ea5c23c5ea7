"""Which runs a page is about: their size, date and versions, and what the reader must be warned of."""

from msgspec import Struct

from steelyard.core.manifest import Manifest
from steelyard.reports.report import Report
from steelyard.reports.text import plural
from steelyard.runs.results import Results

_SEPARATOR = " · "


class About(Struct):
    """The small print."""

    size: str
    warnings: list[str]
    sides: list[tuple[str, str]]
    """Where two stored runs are compared, `Baseline` and `Candidate`, each with its run."""
    versions: list[str]
    """A line for each run."""


def about(report: Report) -> About:
    """That of a report."""
    versions = [_versions(run.manifest) for run in report.runs]
    return About(_size(report), _warnings(report), _sides(report), list(dict.fromkeys(versions)))


def _size(report: Report) -> str:
    manifest = report.results.manifest
    trials = sum(totals.trials for totals in report.summaries.values())
    parts = [plural(len(manifest.plan.cases), "case"), plural(manifest.plan.repeats, "repeat"), plural(trials, "trial")]
    if not report.across_runs:
        parts.append(_date(manifest))
    return _SEPARATOR.join(filter(None, parts))


def _warnings(report: Report) -> list[str]:
    warnings = []
    if any(run.ending is None or run.ending.cut_off for run in report.runs):
        warnings.append("Unfinished run")
    if report.redacted:
        warnings.append("Redacted copy")
    return warnings


def _sides(report: Report) -> list[tuple[str, str]]:
    if not report.across_runs:
        return []
    compared = report.comparisons[0]
    baseline = report.arms[compared.baseline].results
    candidate = report.arms[compared.candidate].results
    return [("Baseline", _run(baseline)), ("Candidate", _run(candidate))]


def _run(results: Results) -> str:
    """A run goes by its folder's name, which is its id unless the user chose another."""
    manifest = results.manifest
    name = results.path.resolve().name if results.path else manifest.id
    return _SEPARATOR.join(filter(None, [name, manifest.tag, _date(manifest), _commit(manifest)]))


def _versions(manifest: Manifest) -> str:
    versions = [f"{name} {version}" for name, version in manifest.versions.items()]
    return _SEPARATOR.join(filter(None, [f"Run {manifest.id}", _commit(manifest), *versions]))


def _date(manifest: Manifest) -> str:
    """Empty for another tool's file that gives none."""
    minute = manifest.started[:16].replace("T", " ")
    return f"{minute} UTC" if minute else ""


def _commit(manifest: Manifest) -> str:
    return f"commit {manifest.git_commit[:10]}" if manifest.git_commit else ""
