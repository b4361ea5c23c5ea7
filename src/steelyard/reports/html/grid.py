"""The grid of cases by target: the order of its columns and rows, and the filters that each case falls under."""

from collections import defaultdict
from typing import Literal, get_args

from msgspec import Struct

from steelyard.core.trial import Outcome
from steelyard.reports.html.change_table import are_scores_comparable
from steelyard.reports.report import Report

Tag = Literal["broke", "worse", "error", "better", "split", "failing", "flaky", "passing", "unrun", "unskilled"]
"""The most pressing first. `filters.js` has their labels."""
_URGENCY = {tag: place for place, tag in enumerate(get_args(Tag))}


class Mark(Struct, array_like=True, order=True, gc=False):
    """A trial in the grid, and where the page finds the rest of it."""

    column: int
    repeat: int
    outcome: Outcome
    block: int
    place: int
    skill_used: bool | None


class GridRow(Struct, array_like=True, gc=False):
    """One case."""

    name: str
    category: str = ""
    marks: list[Mark] = []
    tags: tuple[Tag, ...] = ()


class _Moves(Struct):
    """The cases that moved in any comparison."""

    broke: set[str] = set()
    drops: dict[str, float] = {}
    """How far each case that got worse fell."""
    better: set[str] = set()


def columns(report: Report) -> dict[str, int]:
    """Each target's column. The baseline is first, or the best where there is only a ranking."""
    names = [entry.target for entry in report.ranking] if _is_only_ranked(report) else list(report.arms)
    return {name: column for column, name in enumerate(names)}


def baselines(report: Report, by_name: dict[str, int]) -> list[int]:
    """For each column, that of its baseline. A baseline is its own."""
    if not report.across_runs:
        return [0] * len(by_name)
    faced = {compared.candidate: compared.baseline for compared in report.comparisons}
    return [by_name[faced.get(name, name)] for name in by_name]


def tagged_and_ordered(report: Report, rows: dict[str, GridRow]) -> list[GridRow]:
    """The rows of some cases, the most pressing first."""
    moves = _moves(report)
    for case, row in rows.items():
        row.marks.sort()
        row.tags = _tags(report, case, row.marks, moves)
    by_drop = sorted(rows, key=lambda case: -moves.drops.get(case, 0))
    return sorted((rows[case] for case in by_drop), key=lambda row: _URGENCY[row.tags[0]])


def _is_only_ranked(report: Report) -> bool:
    """Whether the first target is the baseline of nothing that the user asked for."""
    return bool(report.ranking) and report.gate is None


def _moves(report: Report) -> _Moves:
    moves = _Moves()
    if _is_only_ranked(report):
        return moves
    for compared in filter(are_scores_comparable, report.comparisons):
        moves.broke.update(compared.broke)
        moves.better.update(moved.case for moved in compared.better)
        for moved in compared.worse:
            drop = (moved.baseline - moved.candidate) / moved.pairs
            moves.drops[moved.case] = max(moves.drops.get(moved.case, 0), drop)
        for lower in compared.lower_scores:
            moves.drops.setdefault(lower.case, 0)
    return moves


def _tags(report: Report, case: str, marks: list[Mark], moves: _Moves) -> tuple[Tag, ...]:
    by_target = defaultdict(set)
    for mark in marks:
        by_target[mark.column].add(mark.outcome)
    seen = {mark.outcome for mark in marks}
    is_mixed = seen >= {"pass", "fail"}
    is_flaky = is_mixed and any(outcomes >= {"pass", "fail"} for outcomes in by_target.values())
    applies: dict[Tag, bool] = {
        "broke": case in moves.broke,
        "worse": case in moves.drops or case in moves.broke,
        "error": "error" in seen,
        "better": case in moves.better,
        "split": is_mixed and _is_only_ranked(report) and len(set(map(frozenset, by_target.values()))) > 1,
        "failing": "fail" in seen,
        "flaky": is_flaky and not report.ablation,  # there, each repeat has other sections
        "passing": seen == {"pass"},
        "unrun": len(by_target) < len(report.arms),
        "unskilled": any(mark.skill_used is False for mark in marks),
    }
    return tuple(tag for tag, is_so in applies.items() if is_so)
