"""Markdown for a pull request or a job summary. No name or reply becomes markup, a link or a mention."""

import re
from collections.abc import Sequence

from steelyard.core.text import one_line, safe
from steelyard.reports import bench, breakdown, changes, gate, headline, ranking, summary, triggers, why
from steelyard.reports.remarks import remarks
from steelyard.reports.report import Report
from steelyard.reports.text import TitledTable, word_columns
from steelyard.verdicts.comparison import Comparison

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+#=]")
_LIVE = re.compile(r"@(?=[A-Za-z])|#(?=\d)|:(?=//)|(?<=www)\.", re.IGNORECASE)
"""What a forge would turn into a mention or a link. A space of no width is put after it."""
_DIFF_LINES = 200
_DIFF_WIDTH = 1000
_MOST_COMPARISONS = 3
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escape(text: str) -> str:
    """A text that shows as it is."""
    text = _MARKUP.sub(lambda match: f"\\{match[0]}", one_line(text).translate(_ENTITIES))
    return _LIVE.sub(lambda match: f"{match[0]}&#8203;", text)


def table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> str:
    """A table whose first row is its header."""
    header, *body = ([_cell(text) for text in row] for row in rows)
    alignment = [":--" if column in left else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, alignment, *body))


def _cell(text: str) -> str:
    """A cell does not start a line, so a sign in front of it needs no escape."""
    return escape(f"x {text}").removeprefix("x").strip()


def render(report: Report) -> str:
    """A whole run."""
    blocks = [f"## Steelyard: {escape(report.title)}"]
    if report.unchanged:
        blocks.append(_bold(report.unchanged))
    elif report.ablation:
        blocks += _ablation(report)
    elif report.ranking:
        blocks += _ranking(report)
    else:
        blocks += [*_verdicts(report), *_totals(report)]
    return "\n\n".join(filter(None, blocks))


def _ablation(report: Report) -> list[str]:
    from steelyard.reports import ablation

    assert report.ablation
    first, *rest = ablation.sentences(report.ablation)
    blocks = [_bold(first), escape(" ".join(rest))]
    blocks += _titled(ablation.tables(report.ablation))
    return [*blocks, _bullets([*ablation.remarks(report.ablation), *ablation.advice(report.ablation)])]


def _ranking(report: Report) -> list[str]:
    """Many targets get a row each, so that the whole fits a comment. Only a few that did not pass get their figures."""
    blocks = [_bold(f"{gate.label(report.gate)}.")] if report.gate else []
    gated = gate.worst_first(report.comparisons)
    blocks.append(_bullets([f"{compared.candidate}: {headline.verdict(compared)}" for compared in gated]))
    first, *rest = ranking.sentences(report)
    blocks += [_bold(first), escape(" ".join(rest))]
    blocks += _titled([*ranking.sections(report), *ranking.category_sections(report)])
    not_passed = [compared for compared in gated if compared.gate != "pass"]
    for compared in not_passed[:_MOST_COMPARISONS]:
        blocks += _comparison(compared)
    if report.results.manifest.bench:
        return [*blocks, *_totals(report)]
    blocks += _titled([*triggers.sections(report), *why.skill_sections(report)])
    return [*blocks, _remarks(report)]


def _verdicts(report: Report) -> list[str]:
    blocks = [block for compared in report.comparisons for block in _comparison(compared)]
    if report.floor:
        blocks += [_bold(gate.floor_sentence(report.floor)), _gate_table(gate.lines(report.floor.lines))]
    return blocks


def _comparison(compared: Comparison) -> list[str]:
    """One comparison, verdict first."""
    first, *rest = headline.sentences(compared)
    return [
        f"### {escape(compared.candidate)} against {escape(compared.baseline)}",
        _bold(first),
        escape(" ".join(rest)),
        table(changes.rows(compared), left=changes.LEFT_COLUMNS),
        _gate_table(gate.lines_of(compared)),
        _bullets(remarks(compared)),
        _code(why.diff_lines(compared.diffs, _DIFF_LINES, width=_DIFF_WIDTH), "diff"),
        *(_code(why.where_apart(each, compared.baseline, compared.candidate), "text") for each in compared.divergences),
    ]


def _totals(report: Report) -> list[str]:
    blocks = [f"### {summary.totals_title(report)}", table(summary.rows(report))]
    blocks += _titled(triggers.sections(report))
    blocks += _titled(breakdown.sections(report))
    blocks += _titled(why.skill_sections(report))
    blocks += _titled(bench.sections(report))
    return [*blocks, _remarks(report)]


def _remarks(report: Report) -> str:
    return _bullets([*summary.remarks(report), *summary.resume_advice(report)])


def _titled(tables: list[TitledTable]) -> list[str]:
    """Each table below its heading."""
    return [f"### {escape(title)}\n\n{table(rows, word_columns(rows))}" for title, rows in tables]


def _code(lines: list[str], language: str) -> str:
    """A fenced block. Its fence is longer than any that the lines hold."""
    if not lines:
        return ""
    text = "\n".join(safe(line).replace("\n", " ") for line in lines)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def _bold(text: str) -> str:
    return f"**{escape(text)}**"


def _bullets(sentences: list[str]) -> str:
    return "\n".join(f"- {escape(sentence)}" for sentence in sentences)


def _gate_table(lines: list[gate.Line]) -> str:
    if not lines:
        return ""
    return table([["gate", "result"], *gate.rows(lines)], left=(0, 1))
