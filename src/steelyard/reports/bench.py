"""What a run of the bundled benchmark adds to a report. Each function gives nothing for any other run."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from steelyard.bench.efficiency import efficiency
from steelyard.bench.recommendation import Category, Coding, category_of
from steelyard.core.provenance import ServerStats
from steelyard.core.trial import TrialSummary
from steelyard.reports import speed
from steelyard.reports.report import Report
from steelyard.reports.text import UNKNOWN, Table, TitledTable, count
from steelyard.runs.results import Arm

_LABELS = {
    "closed": "closed answers",
    "json": "strict JSON",
    "tools": "tool chain",
    "coding": "coding",
    "research": "grounded research",
    "research-live": "live research",
    "generated": "generated cases",
}
_SERVER_STAT_LABELS = {
    "prefill": "prefill, tokens/s",
    "gen": "gen, tokens/s",
    "session-avg": "session-avg, tokens/s",
    "draft-accepted-p": "draft accepted, %",
    "draft-accepted-tok": "draft accepted per step",
}


def rows(report: Report) -> Table:
    """The rows on top of the summary: a label, then a cell for each target."""
    assessments = list(report.assessments.values())
    if not assessments:
        return []
    table = []
    for category, row in grade_rows(report).items():
        table.append(row)
        if category == "closed":
            table.append(["- alone on the last line", *(count(each.answers_alone) for each in assessments)])
        if category in ("closed", "generated"):
            table += _topic_rows(list(report.results.values()), category)
        elif category == "coding":
            table += _coding_rows([assessment.coding for assessment in assessments if assessment.coding])
    if assessments[0].earns_recommendation:
        table.append(["recommendation", *(assessment.recommendation or "none" for assessment in assessments)])
    return table


def grade_rows(report: Report) -> dict[str, list[str]]:
    """Each category's row, with every target's passes and grade."""
    assessments = list(report.assessments.values())
    if not assessments:
        return {}
    return {
        name: [_LABELS[name], *(_graded(name, assessment.categories[name]) for assessment in assessments)]
        for name in assessments[0].categories
    }


def _graded(name: str, category: Category) -> str:
    passes = f"{category.passed:,}/{category.scored:,}"
    if name == "generated":
        return passes
    return f"{passes} {category.grade or 'undecided'}"


def _topic_rows(arms: list[Arm], category: str) -> Table:
    by_target = [[trial for trial in arm.by_pair.values() if category_of(trial.case) == category] for arm in arms]
    topics = sorted({trial.category for trials in by_target for trial in trials if trial.category})
    return [[f"- {topic}", *(_passes(trials, topic) for trials in by_target)] for topic in topics]


def _passes(trials: list[TrialSummary], topic: str) -> str:
    outcomes = Counter(trial.outcome for trial in trials if trial.category == topic)
    return f"{outcomes['pass']:,}/{outcomes['pass'] + outcomes['fail']:,}"


def _coding_rows(targets: list[Coding]) -> Table:
    scores = [UNKNOWN if coding.weighted is None else f"{coding.weighted:.2f}" for coding in targets]
    table = [["- weighted score", *scores]]
    verified = [coding.verified_after_edit for coding in targets]
    if any(tasks is not None for tasks in verified):
        table.append(["- verified after edit", *map(count, verified)])
    return table


def server_stats(report: Report) -> ServerStats | None:
    """What `--llama-server` and `--llamagputop` recorded."""
    ending = report.results.ending
    return ending.notes.server_stats if ending else None


def sections(report: Report) -> list[TitledTable]:
    """Further tables, each with a title and a header row."""
    return [*speed_sections(report.results), *detail_sections(report)]


def speed_sections(arms: Mapping[str, Arm]) -> list[TitledTable]:
    """The table of `--speed` for each target."""
    return [speed.section(name, rows) for name, arm in arms.items() if (rows := speed.measure(arm))]


def detail_sections(report: Report) -> list[TitledTable]:
    """The tables of coding tasks and of the server's own figures."""
    results = report.results
    found = []
    if any(assessment.coding for assessment in report.assessments.values()):
        tasks = [case for case in results.manifest.plan.cases if category_of(case) == "coding"]
        graded = [[task, *(_task_grades(arm, task) for arm in results.values())] for task in tasks]
        found.append(("Coding tasks", [["", *results], *graded]))
    if (stats := server_stats(report)) and (figures := _server_rows(stats)):
        title = "The server's default settings, and its rates over all traffic during the run"
        found.append((title, [["", "value"], *figures]))
    return found


def _server_rows(stats: ServerStats) -> Table:
    fields = stats.model_config | stats.model_stats
    return [[_SERVER_STAT_LABELS.get(key, key), str(value)] for key, value in fields.items() if value is not None]


def _task_grades(arm: Arm, case: str) -> str:
    grades = [efficiency(trial) or "error" for trial in arm.by_pair.values() if trial.case == case]
    if not grades:
        return "not run"
    if len(grades) == 1:
        return grades[0]
    return ", ".join(f"{times} {grade}" for grade, times in Counter(grades).items())


def json_fields(report: Report, target: str) -> dict[str, Any]:
    """Further keys of a target in `--json`."""
    assessment = report.assessments.get(target)
    fields = msgspec.structs.asdict(assessment) if assessment else {}
    extras = {
        "speed": speed.measure(report.results[target]),
        "generated": report.results.manifest.notes.generated,
        "serverStats": server_stats(report) if len(report.results) == 1 else None,
    }
    return fields | {key: value for key, value in extras.items() if value}


def remarks(report: Report) -> list[str]:
    """Sentences below the summary."""
    said = [
        f"No recommendation for {name}: the trials without a score could change it."
        for name, assessment in report.assessments.items()
        if assessment.earns_recommendation and assessment.recommendation is None
    ]
    if generated := report.results.manifest.notes.generated:
        said.append(f"For the same cases again: --size {generated.size} --seed {generated.seed}")
    said += speed.remarks([row for arm in report.results.values() for row in speed.measure(arm)])
    if stats := server_stats(report):
        said += [f"Server stats are incomplete: {error}." for error in stats.errors]
    return said
