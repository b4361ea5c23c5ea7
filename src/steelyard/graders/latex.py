"""Find the mathematical expression that a reply gives as its answer, with its LaTeX intact."""

import re

from steelyard.graders.languages import with_english_labels
from steelyard.graders.remarks import CORRECTION

_REPLY_CHARS = 20_000
_BOX = re.compile(r"\\(?:boxed|fbox)(?:\s*\{| +(?P<bare>[^\s$]+))")
_BRACE = re.compile(r"\\.|[{}]")
_BETWEEN_PARTS = re.compile(r"(?:[\s$,]|\\[()\[\]]|\\q?quad|\\text\{|\}|\b(?:and|or)\b|\b[a-z](?:_\d)? ?=)*")
"""What can stand between the boxes of one answer, as in "$\\boxed{1}$ and $x = \\boxed{2}$"."""
_LABEL = re.compile(r"(?i)\banswer\b[* ]*(?:is\b[* ]*:?|:)[* ]*|^#### |<answer>", re.MULTILINE)
_MATH = re.compile(r"(?s)\$\$(.{1,999}?)\$\$|(?<!\\)\$(.{1,999}?)(?<!\\)\$|\\\((.{1,999}?)\\\)|\\\[(.{1,999}?)\\\]")
_SENTENCE_END = re.compile(r"\.(?:\s|$)|\n|</answer>")
_DOUBT = re.compile(r"\b(?:not|never|maybe|perhaps)\b|n't")
_NOT_BEFORE_BOX = re.compile(r"(?:\bnot|n't)(?: be)? (?:\$|\\\()?$")
_WRONG_AFTER_BOX = re.compile(r"(?:\$|\\\))? is (?:wrong|incorrect)\b")
_LEADING_WORDS = re.compile(r"^.*\b(?:is|are|equals|get|be)\b:? ")


def last_boxes(text: str) -> list[str]:
    """The content of the last box, after those of any boxes that are listed with it."""
    contents: list[str] = []
    end = 0
    while box := _BOX.search(text, end):
        if not _BETWEEN_PARTS.fullmatch(text, end, box.start()):
            contents = []
        if box["bare"]:
            contents.append(box["bare"].rstrip("."))
            end = box.end()
            continue
        closing = _closing_brace(text, box.end())
        if closing is None:
            return []
        contents.append(text[box.end() : closing].strip())
        end = closing + 1
    return list(dict.fromkeys(filter(None, contents)))


def final_expression(reply: str) -> str:
    """The last boxed answer; failing that, the one after the last label, or in the last sentence. Empty if none."""
    reply = reply[-_REPLY_CHARS:].strip()
    if boxes := list(_BOX.finditer(reply)):
        rest = _after_denial(reply, boxes[-1])
        if rest is None:
            return ", ".join(last_boxes(reply))
        reply = rest
    reply = _MATH.sub(_on_one_line, with_english_labels(reply))
    if labels := list(_LABEL.finditer(reply)):
        sentence = _SENTENCE_END.split(reply[labels[-1].end() :].lstrip())[0]
    else:
        sentence = _SENTENCE_END.split(reply.rstrip("."))[-1]
    if _DOUBT.search(sentence):
        return ""
    sentence = _LEADING_WORDS.sub("", sentence)
    expressions = ["".join(groups) for groups in _MATH.findall(sentence)]
    return ", ".join(expressions) or sentence.strip("*` ")


def _after_denial(reply: str, box: re.Match[str]) -> str | None:
    """What follows the words with which a reply denies a box or corrects it. None if the box stands."""
    closing = box.end() - 1 if box["bare"] else _closing_brace(reply, box.end())
    if closing is None:
        return None
    after = reply[closing + 1 :]
    if denial := _WRONG_AFTER_BOX.match(after):
        return after[denial.end() :]
    correction = CORRECTION.search(after)
    if correction and _LABEL.search(after, correction.end()):  # without a new answer, it may only be checking
        return after[correction.end() :]
    if _NOT_BEFORE_BOX.search(reply[: box.start()][-20:]):
        return after
    return None


def _on_one_line(math: re.Match[str]) -> str:
    content = "".join(filter(None, math.groups()))
    return f"${' '.join(content.split()).rstrip('.')}$"


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for mark in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        if depth == 0:
            return mark.start()
    return None
