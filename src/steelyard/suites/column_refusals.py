"""Refuse a column that nothing uses although its case needs it, and say how to use it."""

from typing import Any

from steelyard.core.errors import UsageError
from steelyard.suites.column_names import Content, content_of, likely_meant
from steelyard.suites.rows import column_name, is_blank


def refuse_by_name(column: str, value: Any, has_answer: bool, has_check: bool) -> None:
    """Refuse an unused column whose name says that the case would be another one with it."""
    content = content_of(column)
    if content is Content.MISSPELT:
        raise UsageError(
            f'unknown column "{column}". Did you mean "{likely_meant(column)}"? If not, set {_ignoring(column)}.'
        )
    if is_blank(value):
        return
    if content is Content.FOREIGN_CHECK:
        raise UsageError(
            f'the checks in "{column}" cannot be read here; give them as expect keys, or set {_ignoring(column)}'
        )
    if content is Content.UNSENDABLE:
        raise UsageError(
            f'the column "{column}" seems to be part of the question, but would not be sent. Map images with '
            "columns.images, and a conversation with columns.messages; no sound or video can be sent. "
            f"To run without the column, set {_ignoring(column)}."
        )
    if content is Content.QUESTION:
        raise unsent_question(column)
    if (content is Content.ANSWER and not has_answer) or (content is Content.MAYBE_ANSWER and not has_check):
        raise unused_answer(column, "seems to hold the answer, but no check uses it")


def unsent_question(column: str, sign: str | None = None) -> UsageError:
    """The refusal of a column that is part of the question. `sign` is what shows that, unless its name does."""
    because = f", as {sign}" if sign else ""
    return UsageError(
        f'the column "{column}" seems to be part of the question{because}, but would not be sent. '
        f"Put {_placeholder(column)} in --prompt, or in the prompt under [every_case]. "
        f"To run without it, set {_ignoring(column)}."
    )


def question_or_solution(column: str, sign: str) -> UsageError:
    """The refusal of a column that must be sent if it is a passage, and must not be if it is a solution."""
    return UsageError(
        f'the column "{column}" seems to be part of the question, as {sign}, but would not be sent. '
        f"If it is a solution or a model's reply, set {_ignoring(column)}. "
        f"Only if the question needs it, put {_placeholder(column)} in --prompt, or in the prompt under [every_case]."
    )


def unused_answer(column: str, finding: str) -> UsageError:
    """The refusal of a column that holds the answer."""
    return UsageError(
        f'the column "{column}" {finding}. In a suite, set columns.answer = "{column}" for a short answer, '
        f'or use it in a check under [every_case], as in expect.rubric = "Agrees with: {_placeholder(column)}". '
        f"To run without it, set {_ignoring(column)}."
    )


def _placeholder(column: str) -> str:
    name = column if column.isidentifier() else column_name(column)
    return "{{" + name + "}}"


def _ignoring(column: str) -> str:
    return f'columns.ignore = ["{column}"] in a suite'
