"""A run's summary for a terminal."""

import shlex

from steelyard.core.text import one_line, safe
from steelyard.reports import bench, breakdown, comparison, gate, headline, ranking, summary, triggers, why
from steelyard.reports.comparison import Block
from steelyard.reports.report import Report
from steelyard.reports.text import indented, short_names, table, titled


def render(report: Report) -> str:
    """The summary."""
    if report.unchanged:
        return "\n".join(indented([report.unchanged]))
    if report.ablation:
        from steelyard.reports import ablation

        return ablation.as_text(report.ablation)
    blocks = _ranked(report) if report.ranking else _unranked(report)
    fired = [titled(title, rows) for title, rows in triggers.sections(report)]
    place = 1 if report.gate else 0  # they are what such a run is about, and only a verdict goes before them
    blocks[place:place] = fired
    return "\n\n".join("\n".join(block) for block in blocks if block).rstrip()


def _unranked(report: Report) -> list[Block]:
    comparisons = [[comparison.render(compared)] for compared in report.comparisons]
    if report.floor:
        verdict = indented([gate.floor_sentence(report.floor)])
        return [
            verdict,
            table(gate.rows(gate.lines(report.floor.lines)), left=(0, 1)),
            *_totals(report),
            _remarks(report),
        ]
    if not report.gate:
        return [*_totals(report), _remarks(report), *comparisons]
    if report.results.manifest.bench:
        return [*comparisons, *_totals(report), _remarks(report)]
    return [*comparisons[:-1], [*comparisons[-1], *_remarks(report)]]


def _ranked(report: Report) -> list[Block]:
    """Many targets get a line each. `compare` has the whole of any two."""
    blocks = [_verdicts(report), indented(ranking.sentences(report))]
    for title, rows in (*ranking.sections(report), *ranking.category_sections(report)):
        blocks.append(titled(title, rows))
    if report.results.manifest.bench:
        blocks += _totals(report)
    remarks = _remarks(report)
    if path := report.results.path:
        sides = [shlex.quote(f"{path}:{target}") for target in _worth_comparing(report)]
        remarks += indented([f"Compare two: steelyard compare {' '.join(sides)}"])
    return [*blocks, remarks]


def _worth_comparing(report: Report) -> list[str]:
    """The baseline and the candidate with the worst verdict, or else the second target and the first."""
    if gated := gate.worst_first(report.comparisons):
        return [gated[0].baseline, gated[0].candidate]
    first, second, *_ = report.ranking
    return [second.target, first.target]


def _verdicts(report: Report) -> Block:
    """The gate's verdict on each candidate, the worst first."""
    gated = gate.worst_first(report.comparisons)
    return indented(f"{compared.candidate}: {headline.verdict(compared)}" for compared in gated)


def _totals(report: Report) -> list[Block]:
    sections = bench.sections(report)
    if not report.comparisons:
        sections += breakdown.sections(report)
    sections += why.skill_sections(report)
    _, *totals = summary.rows(report)
    header = ["", *short_names(list(report.summaries))]
    return [table([header, *totals]), *(titled(title, rows) for title, rows in sections)]


def _remarks(report: Report) -> list[str]:
    has_no_table = report.comparisons and (report.gate or report.ranking)
    skills = why.skill_sentence(report) if has_no_table else None
    lines = indented([*filter(None, [skills]), *summary.remarks(report), *summary.resume_advice(report)])
    if path := report.results.path:
        broke = [case for compared in report.comparisons for case in compared.broke]
        case = shlex.quote(broke[0]) if broke else "CASE"
        lines.append(f"  See a case: steelyard show {safe(shlex.quote(str(path)))} {one_line(case)}")
    return lines
