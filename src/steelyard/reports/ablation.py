"""An ablation in words, tables and JSON. Every format shows these same words."""

import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from steelyard.ablation.findings import Check, Findings, Obstacle
from steelyard.ablation.measuring import SectionEffect
from steelyard.core.errors import some
from steelyard.core.metrics import METRICS
from steelyard.core.text import safe
from steelyard.reports import changes, headline
from steelyard.reports.changes import points, signed
from steelyard.reports.summary import about_spending
from steelyard.reports.text import TitledTable, indented, plural, titled

_NO_PROPOSAL: dict[Obstacle, str] = {
    "unfinished": "No shorter file is proposed until the run is finished.",
    "too few pairs": "No shorter file is proposed.",
    "never read": "No shorter file is proposed.",
    "nothing scored": "No shorter file is proposed.",
    "seldom read": "That is too seldom to propose a shorter file.",
    "all are kept": "Every section helps or looks as if it does, so no shorter file is proposed.",
}


def sentences(findings: Findings) -> list[str]:
    """The main finding first, then what could have been missed, and what became of the shorter file."""
    return [*_about_sections(findings), *_about_proposal(findings)]


def _about_sections(findings: Findings) -> Iterator[str]:
    screening = findings.screening
    file = findings.note.file
    unread = _unread(findings)
    if screening.pairs and not screening.reached:
        yield f"Nothing can be learnt of {file}: in all {plural(screening.pairs, 'pair')} of trials, {unread}."
    elif screening.pairs and not screening.any_scored:
        yield f"Nothing can be learnt of {file}: no trial scored anything, with any of its sections."
    elif not screening.is_estimated:
        yield f"Too few pairs of trials have scores ({screening.pairs:,}) to tell the sections of {file} apart."
    else:
        yield from _about_effects(findings)
    if screening.is_estimated and findings.is_seldom_read:
        yield (
            f"The file was seldom read: in {screening.pairs - screening.reached:,} of {screening.pairs:,} pairs, "
            f"{unread}. Where it is read, effects and their bounds are {screening.pairs / screening.reached:.1f} "
            "times those shown."
        )


def _unread(findings: Findings) -> str:
    note = findings.note
    if note.skill is None:
        return "its text was not sent to the model"
    return "the agent did not open it" if note.is_reference else f"the skill {note.skill} was not loaded"


def _about_effects(findings: Findings) -> Iterator[str]:
    sections = findings.screening.sections
    named = list(zip(_names(sections), sections, strict=True))
    helping = [name for name, section in named if section.matters and section.keep]
    hurting = [name for name, section in named if section.matters and not section.keep]
    clauses = [f"{some(names)} {_verb(verb, names)}" for verb, names in (("help", helping), ("hurt", hurting)) if names]
    of_file = f"Of {plural(len(sections), 'section')} in {findings.note.file}"
    yield f"{of_file}, {'; '.join(clauses) or 'none is shown to matter'}."
    bounds = [section.high or 0 for section in sections if not section.matters]
    if bounds:
        yield (
            f"A section with no effect shown may still help: by up to {100 * max(bounds):.1f} points on these cases, "
            "and by any amount on work that they do not cover."
        )


def _verb(verb: str, subjects: list[str]) -> str:
    return f"{verb}s" if len(subjects) == 1 else verb


def _names(sections: list[SectionEffect]) -> list[str]:
    return [f'"{label}"' for label in _labels(sections)]


def _labels(sections: list[SectionEffect]) -> list[str]:
    """Each heading, with its line where the heading alone does not say which it is."""
    counts = Counter(section.heading for section in sections)
    return [
        section.heading
        if section.heading and counts[section.heading] == 1
        else f"{section.heading} (line {section.line})"
        for section in sections
    ]


def _about_proposal(findings: Findings) -> Iterator[str]:
    if obstacle := findings.obstacle:
        yield _NO_PROPOSAL[obstacle]
        return
    names = _names(findings.screening.sections)
    without = f"without {some([names[place] for place in findings.left_out])}"
    check = findings.check
    if check is None:
        yield f"A shorter file, {without}, has not been checked in this run, and so is not recommended."
        return
    sizes = f"{check.shortening.bytes:,} bytes in place of {findings.note.bytes:,}"
    outcome = "passed its check on new trials" if check.passed else "did not pass its check, and is not recommended"
    yield f"A shorter file ({sizes}), {without}, {outcome}."
    yield headline.verdict(check.comparison) or ""
    if check.comparison.gate == "fail":
        yield (
            "The halves can miss a section that matters to few cases, and sections that back each other up or work "
            "only together. More --repeats may find them."
        )


def tables(findings: Findings) -> list[TitledTable]:
    """The sections, and the figures of the check."""
    screening = findings.screening
    metric = METRICS[screening.metric].label
    title = (
        f"The {metric} with each section, less that without it "
        f"({plural(screening.pairs, 'pair')}; the intervals hold together at 95%)"
    )
    rows = list(map(_row, _labels(screening.sections), screening.sections))
    found: list[TitledTable] = [(title, [["", "bytes", "tokens", "effect", "interval", "finding"], *rows])]
    if findings.check:
        found.append(("The check", changes.rows(findings.check.comparison, main_only=True)))
    return found


def _row(label: str, section: SectionEffect) -> list[str]:
    tokens = f"{section.tokens:,}" if section.tokens_are_measured else f"about {section.tokens:,}"
    sizes = [label, f"{section.bytes:,}", tokens]
    if section.delta is None or section.low is None or section.high is None:
        return [*sizes, "unknown", "", "not tested"]
    effect = round(100 * section.delta, 1) or 0  # finer digits of an estimate are noise, and -0.0 is 0
    return [*sizes, signed(effect), points(section.low, section.high), _finding(section)]


def _finding(section: SectionEffect) -> str:
    if section.matters:
        return "helps" if section.keep else "hurts"
    return "may help; kept" if section.keep else "no effect shown"


def remarks(findings: Findings) -> list[str]:
    """What the reader must know beside the tables."""
    said = list(findings.results.manifest.notes.remarks)
    if not all(section.tokens_are_measured for section in findings.screening.sections):
        said.append('Tokens with "about" are estimated from the bytes, as the trials could not measure them.')
    for stage, run in zip(("screening", "check"), findings.runs, strict=False):
        if errors := [trial.error for trial in run.summaries() if trial.error]:
            said.append(
                f"In the {stage}, {plural(len(errors), 'trial')} had an error, which is no failure: "
                f"such pairs have no score. The first: {errors[0]}"
            )
        if run.damaged:
            said.append(f"In the {stage}, {plural(len(run.damaged), 'line')} of trials.jsonl could not be read.")
        if run.ending is None:
            said.append(f"The {stage} has not ended: it is still going, or was killed.")
        elif run.ending.reason == "interrupted":
            said.append(f"The {stage} was interrupted.")
        elif run.ending.reason == "cost":
            said.append(f"The {stage} stopped, as more trials could pass --max-cost.")
        elif run.ending.cut_off:
            said.append(f"The {stage} stopped early. {run.ending.message}")
    return [*said, *about_spending(findings.spent)]


def advice(findings: Findings) -> list[str]:
    """What to do next. It holds local paths."""
    path = findings.results.path
    notes = findings.results.manifest.notes
    if path is None or notes.redacted or notes.regraded_from:
        return []
    said = []
    check = findings.check
    if check and (patch := findings.patch):
        said.append(_about_patch(check, patch, Path(findings.note.root)))
    if check and check.results.path:
        said.append(f"See the check: steelyard show {shlex.quote(str(check.results.path))}")
    if _can_go_on(findings):
        said.append(f"To go on from here, add: --resume --out {shlex.quote(str(path))}")
    return said


def _about_patch(check: Check, patch: Path, root: Path) -> str:
    if not check.passed:
        return f"What was tried is in {patch}."
    if root == Path.cwd().resolve():
        return f"To take it: git apply {shlex.quote(str(patch))}"
    return f"To take it: git -C {shlex.quote(str(root))} apply {shlex.quote(str(patch.resolve()))}"


def _can_go_on(findings: Findings) -> bool:
    last = findings.runs[-1]
    is_check_due = findings.check is None and findings.obstacle is None
    is_patch_due = findings.check is not None and findings.patch is None
    has_errors = any(trial.error for trial in last.summaries())
    return is_check_due or is_patch_due or has_errors or last.ending is None or last.ending.cut_off


def json_fields(findings: Findings) -> dict[str, Any]:
    """The keys that `--json` gains, and those that cover both stages."""
    screening = findings.screening
    return {
        "spent": findings.spent,
        "sections": screening.sections,
        "ablation": {
            "file": findings.note.file,
            "bytes": findings.note.bytes,
            "metric": screening.metric,
            "pairs": screening.pairs,
            "reached": screening.reached,
            "summary": " ".join(sentences(findings)),
            "no_proposal": findings.obstacle,
            "proposal": None if findings.obstacle else _proposal(findings),
        },
    }


def _proposal(findings: Findings) -> dict[str, Any]:
    check = findings.check
    return {
        "left_out": [findings.screening.sections[place].heading for place in findings.left_out],
        "bytes": check and check.shortening.bytes,
        "recommended": check is not None and check.passed,
        "patch": findings.patch,
        "diff": findings.diff,
        "run": check and check.results.path,
        "comparison": check and check.comparison.json_fields(),
    }


def as_text(findings: Findings) -> str:
    """The summary for a terminal."""
    blocks = [indented(sentences(findings))]
    blocks += [titled(title, rows) for title, rows in tables(findings)]
    blocks.append(indented([*remarks(findings), *advice(findings)]))
    if findings.diff:
        blocks.append([safe(findings.diff)])
    return "\n\n".join(map("\n".join, blocks)).rstrip()
