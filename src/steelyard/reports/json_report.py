"""The object that `--json` prints."""

from typing import Any

import msgspec

from steelyard.core.manifest import Ending
from steelyard.reports import bench, triggers
from steelyard.reports.report import Report
from steelyard.runs.spending import spent_by
from steelyard.verdicts.comparison import Comparison


def document(report: Report) -> dict[str, Any]:
    """The object, before it is encoded."""
    results = report.results
    always: dict[str, Any] = {
        "run": str(results.path) if results.path else None,
        "ending": results.ending and _ending(results.ending),
        "gate": report.gate,
        "spent": spent_by([] if report.across_runs else [results]),
        "targets": {name: _target(report, name) for name in report.summaries},
        "comparisons": [_comparison(report, compared) for compared in report.comparisons],
    }
    optional = {
        "redacted": results.manifest.notes.redacted,
        "imported": results.manifest.notes.imported,
        "ranking": report.ranking,
        "effects": report.effects,
        "floors": report.floor and report.floor.lines,
    }
    if report.ablation:
        from steelyard.reports import ablation

        always |= ablation.json_fields(report.ablation)
    return always | {key: value for key, value in optional.items() if value}


def _ending(ending: Ending) -> dict[str, Any]:
    return {"finished": ending.finished, "reason": ending.reason, "message": ending.message, "notes": ending.notes}


def _comparison(report: Report, compared: Comparison) -> dict[str, Any]:
    return compared.json_fields() | triggers.comparison_fields(report, compared)


def _target(report: Report, name: str) -> dict[str, Any]:
    fields = msgspec.structs.asdict(report.summaries[name])
    rates = report.rates[name]
    fields |= {
        "pass_rate_low": rates.overall and rates.overall.low,
        "pass_rate_high": rates.overall and rates.overall.high,
        "categories": rates.categories,
        "checks": rates.checks,
        "pass_at_k": rates.pass_at_k,
    }
    fields |= triggers.json_fields(report, name)
    if reads := report.skill_reads.get(name):
        fields["skill_files"] = reads.files
    fields |= msgspec.to_builtins(report.arms[name].manifest.facts)
    if not report.across_runs:
        fields |= bench.json_fields(report, name)
    return fields


def encode(value: object) -> str:
    """A value as indented JSON."""
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=str)).decode()


def render(report: Report) -> str:
    """The object as text."""
    return encode(document(report))
