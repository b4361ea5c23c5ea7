"""Send a multiple-choice row's options, and expect its answer in their terms."""

import re
from typing import Any

from steelyard.core.case import Case
from steelyard.core.errors import UsageError, some
from steelyard.core.grader import as_grader
from steelyard.suites import choices
from steelyard.suites.choices import Choices
from steelyard.suites.row_layout import Layout
from steelyard.suites.rows import Row, column_name
from steelyard.suites.tables import PlacedError, Table

_LETTERS = re.compile(r"[A-Za-z]|(?=..)A?B?C?D?E?F?G?H?I?J?")
"""One option, or several in order."""


class AnswerStyle:
    """Refuses an answer such as "A" among the options O, A and B, in a file that gives other answers as texts."""

    def __init__(self) -> None:
        self._has_texts = False
        self._doubt: str | None = None
        """About the first answer that has two readings."""

    def see(self, options: Choices, answer: Any, place: str) -> None:
        """Note a row whose options are sent with letters."""
        if not isinstance(answer, str | int | float):
            return
        self._has_texts = self._has_texts or options.is_named_by_text(answer)
        if self._doubt is None and options.has_two_readings(answer):
            self._doubt = f'{place}: the answer "{answer}" is the text of one option and the letter or index of another'
        if self._has_texts and self._doubt:
            raise PlacedError(f"{self._doubt}, and other rows give an option's text; use letters in every row")


def take_options(row: Row, table: Table, layout: Layout, read_by_templates: frozenset[str]) -> Choices | None:
    """A row's options, which are taken out of its table. A template that names them may take any value."""
    columns = layout.option_columns
    try:
        if layout.letters:
            return choices.from_columns([row[column] for column in columns])
        return choices.read_choices(table.pop("choices"))
    except UsageError as error:
        if column_name(columns[0]) in read_by_templates:
            return None
        listed = ", ".join(f'"{column}"' for column in columns)
        raise UsageError(
            f"{listed}: {error}. Otherwise use a template, or set columns.ignore = [{listed}] in a suite."
        ) from None


def add_options(
    table: Table, options: Choices, layout: Layout, in_template: frozenset[str], style: AnswerStyle, place: str
) -> None:
    """Put the options below the prompt, unless it shows them, and expect the answer in their terms."""
    names = some(layout.option_columns)
    if "steps" in table:
        raise UsageError(f"{names}: options go below one prompt, and this row has steps; write them into a step")
    prompt = table.get("prompt")
    if not isinstance(prompt, str) or not prompt.strip():
        return  # refused when the case is made
    expect = table["expect"]
    answer = expect.get("answer")
    if choices.distractor_columns(layout.letters):
        if answer is None or isinstance(answer, list | dict):
            raise UsageError(
                f"{names}: these wrong options need one right one; name its column in columns.answer, "
                "or list them in columns.ignore"
            )
        right = str(answer).strip()
        options = options.mixed_with(right)
        answer = options.index(right)
    if not options.are_lettered_in(prompt):
        if column_name(layout.option_columns[0]) in in_template:  # it shows them in its own way
            if answer is not None and not options.are_numbered_in(prompt):
                expect["answer"] = options.accepted_without_letters(answer)
            return
        table["prompt"] = options.below(prompt, ask_for_letter=answer is not None)
    if answer is not None:
        try:
            expect["answer"] = options.accepted(answer)
        except UsageError as error:
            raise UsageError(f"{names}: {error}") from None
        style.see(options, answer, place)


def refuse_unlettered_answer(case: Case) -> None:
    """The suite's own `answer` for a row with options must be in letters, as the reply will be."""
    for grader in map(as_grader, case.expect):
        if grader.name == "answer" and not any(_LETTERS.fullmatch(text) for text in grader.config):
            raise UsageError(
                f'the options are sent with letters, but the suite expects "{grader.config[0]}"; '
                "give a letter, or name the answer's column in columns.answer"
            )
