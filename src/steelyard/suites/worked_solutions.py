"""Refuse a file whose answers are worked solutions, which no reply's final answer could match."""

import re
from collections.abc import Sequence

from steelyard.core.case import Case
from steelyard.core.errors import UsageError
from steelyard.suites.column_names import key_of
from steelyard.suites.rows import column_name

_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\d_]{2,}")
"""In scripts without spaces, two characters count as one."""
_SENTENCE_BREAK = re.compile(r"[.?!]\s+\S|。\S")
_LABEL = re.compile(r"\w[\w ]{0,20}:|#{2,}")
_WORDS_IN_A_SENTENCE = 5
_WORDS_IN_SEVERAL_LINES = 12
_WORDS_IN_LONG_PROSE = 30


class WorkedSolutions:
    """Judges a file by most of its rows, as a data set of short answers may have a few long ones."""

    def __init__(self) -> None:
        self._answered = 0
        self._solutions: list[str] = []

    def see(self, case: Case) -> None:
        """Record what a case's `answer` checks accept."""
        checks = [grader.config for grader in case.graders() if grader.name == "answer"]
        self._answered += bool(checks)
        worked = [texts[0] for texts in checks if isinstance(texts, tuple) and all(map(_is_worked, texts))]
        self._solutions += worked[:1]

    def refuse(self, columns: Sequence[str]) -> None:
        """Raise UsageError if most answers are worked solutions. `columns` are those that give the answer."""
        if len(self._solutions) <= self._answered / 2:
            return
        column = columns[0] if columns else None
        subject = f'the column "{column}" holds' if column else "expect.answer is given"
        name = column_name(column or "COLUMN")
        label = _LABEL.match(self._solutions[0].splitlines()[-1])
        result = f"{name}.split('{label[0] if label else 'Answer:'}')[-1]"
        raise UsageError(
            f"{subject} worked solutions, but answer compares a number, a letter or a short phrase. "
            f"{_how_to_free(column)} under [every_case] take the result with a template, as in "
            f'expect.answer = "{{{{{result}}}}}", or compare the whole text with expect.rubric or expect.equals.'
        )


def _how_to_free(column: str | None) -> str:
    """How to keep a column from being the answer itself."""
    if column is None:
        return "In the suite,"
    if key_of(column) == "answer":
        return f'In a suite, set columns.ignore = ["{column}"], and'
    return "Remove columns.answer, and"


def _is_worked(answer: str) -> bool:
    """Whether it is several lines of prose, or long prose. A list or a grid is neither."""
    words_by_line = [len(_WORD.findall(line)) for line in answer.splitlines()]
    words = sum(words_by_line)
    if len(words_by_line) > 1:
        return words >= _WORDS_IN_SEVERAL_LINES and max(words_by_line) >= _WORDS_IN_A_SENTENCE
    return words >= _WORDS_IN_LONG_PROSE and _SENTENCE_BREAK.search(answer) is not None
