"""Why a comparison came out as it did: the diff, where two trials went apart, and which files of a skill were read."""

from steelyard.core.errors import some
from steelyard.core.text import one_line
from steelyard.reports.report import Report
from steelyard.reports.text import TitledTable, plural, shared_start, short_names, shortened
from steelyard.verdicts.divergence import Divergence
from steelyard.verdicts.text_changes import TextChange

_WIDTH = 110
_LEAD_IN = 30
"""How much of what two long texts have in common is shown."""
_FEW_LINES = 4
"""So few lines of a diff are all spent on what changed."""
_MOST_SKILL_FILES = 40
_MOST_UNREAD_FILES = 5
"""The rows where no file at all was read."""
_OPPOSITE = {"+": "-", "-": "+"}


def diff_lines(changes: list[TextChange], most: int, width: int | None = _WIDTH) -> list[str]:
    """A unified diff. One that is too long loses its context, then its empty lines, and then its end."""
    lines = [line for change in changes for line in (f"=== {change.name}", *change.lines)]
    if len(lines) > most or most <= _FEW_LINES:
        lines = [line for line in lines if line[0] in "=+-"]
    if len(lines) > most:
        lines = [line for line in lines if line[1:].strip()]
    if len(lines) > most:
        lines[most - 1 :] = [f"... and {plural(len(lines) - most + 1, 'more line')}"]
    return [line[0] + _clipped(_from_its_change(line, lines, width), width) for line in lines]


def _from_its_change(line: str, lines: list[str], width: int | None) -> str:
    """A line without its sign. One that is too long skips most of what it shares with its other version."""
    sign = line[0]
    text = line[1:]
    if width is None or len(text) <= width or sign not in _OPPOSITE:
        return text
    others = [other[1:] for other in lines if other[0] == _OPPOSITE[sign]]
    shared = max((shared_start(text, other) for other in others), default=0)
    return _skipping(text, shared, width)


def _skipping(text: str, shared: int, width: int) -> str:
    """A text that can be clipped, and still show what follows its first `shared` characters."""
    if shared <= width - _LEAD_IN:
        return text
    return f"{text[:_LEAD_IN]} ... {text[shared - _LEAD_IN :]}"


def _clipped(text: str, width: int | None) -> str:
    """A text on one line, with its indentation."""
    indent = " " * (len(text) - len(text.lstrip(" ")))
    text = indent + one_line(text.strip())
    return text if width is None else shortened(text, width)


def where_apart(found: Divergence, baseline: str, candidate: str) -> list[str]:
    """A heading, and a line for each side and for the failure."""
    predicate, *lines = how_apart(found, baseline, candidate)
    return [f"Case {found.case}, repeat {found.repeat}, {predicate}", *(f"  {line}" for line in lines)]


def how_apart(found: Divergence, baseline: str, candidate: str) -> list[str]:
    """What `where_apart` says after it has named the case and the repeat."""
    after = f", after the result of {found.differing_result} differed" if found.differing_result else ""
    failure = f"failed: {_clipped(found.reason, _WIDTH)}"
    if found.kind == "nothing":
        but = f", but the result of {found.differing_result} differed" if found.differing_result else ""
        return [f"took the same steps on both sides{but}:", failure]
    before, now = _from_where_they_part(found.baseline, found.candidate)
    baseline, candidate = short_names([baseline, candidate])
    step = "its last reply" if found.kind == "reply" else f"step {found.step}"
    return [f"went apart at {step}{after}:", f"{baseline} {before}", f"{candidate} {now}", failure]


def _from_where_they_part(*texts: str) -> list[str]:
    shared = shared_start(*texts)
    return [_clipped(_skipping(text, shared, _WIDTH), _WIDTH) for text in texts]


def skill_sections(report: Report) -> list[TitledTable]:
    """How often each file of a skill was read, the most read first. Among skills that were read, others get no rows."""
    reads = report.skill_reads
    if not reads:
        return []
    files = dict.fromkeys(file for each in reads.values() for file in each.files)
    uses = {file: sum(each.files.get(file, 0) for each in reads.values()) for file in files}
    read_skills = tuple({f"{file.partition('/')[0]}/" for file in files if uses[file]})
    shown = [file for file in files if file.startswith(read_skills)] or list(files)
    most = _MOST_SKILL_FILES if read_skills else _MOST_UNREAD_FILES
    by_use = sorted(shown, key=lambda file: -uses[file])
    rows = [
        [file, *(f"{each.files[file]:,}/{each.trials:,}" if file in each.files else "" for each in reads.values())]
        for file in by_use[:most]
    ]
    rest = f", of {len(files):,} files" if len(files) > len(rows) else ""
    return [(f"The trials that read or ran each file of a skill{rest}", [["", *reads], *rows])]


def skill_sentence(report: Report) -> str | None:
    """The same for the last target with skills, in one line."""
    if not report.skill_reads:
        return None
    name, reads = list(report.skill_reads.items())[-1]
    by_use = sorted(reads.files.items(), key=lambda item: -item[1])
    files = some([f"{file} {times:,}" for file, times in by_use], 4)
    return f"Skill files read, in {plural(reads.trials, 'trial')} of {name}: {files}."
