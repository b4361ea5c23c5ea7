"""The options of a multiple-choice row, which are sent with letters."""

import ast
import hashlib
import itertools
import re
import string
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from steelyard.core.errors import UsageError
from steelyard.core.secrets import clip
from steelyard.suites.files import parse_json
from steelyard.suites.rows import Row, column_name, is_blank

LETTERS = string.ascii_uppercase
_INSTRUCTION = "Answer with the letter of the right option."
_LETTER_COLUMN = re.compile(r"(?:(?:option|choice|answer)_?)?([a-z])")
_DISTRACTOR_COLUMN = re.compile(r"(?:(?:incorrect|wrong)_?answer|distractor)_?\d")
_MARK = re.compile(r"\b([A-Z]|\d\d?)(?:[.):\]>]| -)\s*")
_LETTER_ANSWER = re.compile(r"\(?([A-Za-z])[).]?")
_INDEX = re.compile(r"[0-9]{1,2}(?:\.0)?")


class Choices(list[str]):
    """The options in order. A template prints them as lettered lines."""

    labels: Sequence[str] = ()
    """The file's own names for them, where it has any."""
    are_numbers = False
    """Whether the file has them as numbers, so that a number as the answer may be one of them."""

    def __str__(self) -> str:
        return "\n".join(f"{letter}. {option}" for letter, option in zip(LETTERS, self, strict=False))

    def are_lettered_in(self, prompt: str) -> bool:
        """Whether a prompt already shows each option after its letter."""
        return self._follow(LETTERS, prompt)

    def are_numbered_in(self, prompt: str) -> bool:
        """Whether a prompt shows each option after its number, counted from 0 or from 1."""
        return any(self._follow(map(str, itertools.count(start)), prompt) for start in (0, 1))

    def _follow(self, labels: Iterable[str], prompt: str) -> bool:
        marks = list(_MARK.finditer(prompt))
        return all(
            any(mark[1] == label and prompt.startswith(option, mark.end()) for mark in marks)
            for label, option in zip(labels, self, strict=False)
        )

    def below(self, prompt: str, ask_for_letter: bool) -> str:
        """A prompt with the options."""
        paragraphs = [prompt.rstrip(), str(self)]
        if ask_for_letter:
            paragraphs.append(_INSTRUCTION)
        return "\n\n".join(paragraphs)

    def accepted(self, answer: Any) -> list[str]:
        """The replies that count, for an answer given as a letter, an index from 0 or an option's text."""
        if isinstance(answer, list):
            return self._accepted_of_list(answer)
        text = _text(answer)
        letters = LETTERS[: len(self)]
        if text in self.labels:
            return [letters[self.labels.index(text)]]
        if (letter := _LETTER_ANSWER.fullmatch(text)) and letter[1].upper() in letters:
            return [letter[1].upper()]
        index = int(float(text)) if _INDEX.fullmatch(text) else len(self)
        is_index = index < len(self)
        if (isinstance(answer, str | bool) or self.are_numbers) and text in self:
            position = self.index(text)
            if is_index and index != position:
                raise UsageError(f'the answer "{text}" is the index of one option and the text of another; use letters')
            return [letters[position], text]
        if not is_index:
            raise UsageError(
                f'the answer "{clip(text)}" is none of the {len(self)} options; '
                f"give a letter from A to {letters[-1]}, an index from 0 to {len(self) - 1}, or an option's text"
            )
        return [letters[index]]

    def accepted_without_letters(self, answer: Any) -> Any:
        """The answer where the options have no letters: an index gives its text, and a letter allows that too."""
        if type(answer) is int and 0 <= answer < len(self):
            return self[answer]
        if not isinstance(answer, str) or _text(answer) in self:
            return answer
        try:
            option = self[LETTERS.index(self.accepted(answer)[0])]
        except UsageError:  # the template may ask for something other than an option
            return answer
        is_index = _INDEX.fullmatch(_text(answer)) and _text(answer) not in self.labels
        return option if is_index else [answer, option]

    def is_named_by_text(self, answer: Any) -> bool:
        """Whether an answer can only be an option's text."""
        text = _text(answer)
        is_index = _INDEX.fullmatch(text) is not None and float(text) < len(self)
        return text in self and not is_index and self.accepted(answer)[1:] == [text]

    def has_two_readings(self, answer: Any) -> bool:
        """Whether an answer that is read as one option's letter or index is also the text of another."""
        text = _text(answer)
        return text in self and self.accepted(answer)[0] != LETTERS[self.index(text)]

    def _accepted_of_list(self, answers: list[Any]) -> list[str]:
        """Data sets list several options where all must be chosen, so naming one must not pass unasked."""
        accepted = [self.accepted(answer) for answer in answers]
        if len({replies[0] for replies in accepted if replies}) > 1:
            raise UsageError(
                "the answer lists several options, and one or all may be needed. Put its column in columns.ignore, "
                'and check it under [every_case]: expect.answer = "{{answer}}" takes any one letter, '
                'and "{{answer | join}}" all of them'
            )
        return [reply for replies in accepted for reply in replies]

    def mixed_with(self, right: str) -> "Choices":
        """These wrong options and the right one, in an order that is fixed and says nothing about which is which."""
        options = sorted({*self, right})
        salt = "\n".join(options)
        return Choices(sorted(options, key=lambda option: hashlib.sha256(ascii((salt, option)).encode()).digest()))


def letter_columns(columns: Iterable[str]) -> list[str]:
    """The columns A, B, C and so on, in that order. Two small letters are more likely the terms of a sum."""
    by_letter = {match[1]: column for column in columns if (match := _LETTER_COLUMN.fullmatch(column_name(column)))}
    found = []
    for letter in string.ascii_lowercase:
        if letter not in by_letter:
            break
        found.append(by_letter[letter])
    return [] if len(found) < 2 or found == ["a", "b"] else found


def distractor_columns(columns: Iterable[str]) -> list[str]:
    """The numbered columns of wrong options, such as "Incorrect Answer 1"."""
    found = [column for column in columns if _DISTRACTOR_COLUMN.fullmatch(column_name(column))]
    return found if len(found) > 1 else []


def with_nested_options(row: Row) -> Row:
    """A row whose `question` holds a `stem` and its `choices`, with those options as a column too."""
    match row["question"]:
        case {"stem": str(), "choices": [_, *_] as options} if "choices" not in row:
            return row | {"choices": options}
    return row


def from_columns(cells: list[Any]) -> Choices | None:
    """The options in a row's lettered columns, of which the last may be empty."""
    while cells and is_blank(cells[-1]):
        cells = cells[:-1]
    return read_choices(cells) if cells else None


def read_choices(value: Any) -> Choices:
    """The options in a list, or in one of the tables that public data sets use."""
    if isinstance(value, str):
        value = _parse(value)
    labels: list[Any] = []
    match value:
        case {"text": list(options), "label": list(labels)} if len(options) == len(labels):
            pass
        case dict() if "".join(map(str, value)).upper() == LETTERS[: len(value)]:
            options = list(value.values())
        case [*items] if items and all(isinstance(item, dict) and item.keys() == {"text", "label"} for item in items):
            options = [item["text"] for item in items]
            labels = [item["label"] for item in items]
        case [*options]:
            pass
        case _:
            options = []
    are_texts = all(isinstance(option, str | int | float) and not is_blank(option) for option in options)
    if not are_texts or not 2 <= len(options) <= len(LETTERS):
        raise UsageError(f'the options must be 2 to {len(LETTERS)} texts, none empty, as in ["Oslo", "Bergen"]')
    choices = Choices(_without_letters(list(map(_text, options))))
    choices.labels = list(map(_text, labels))
    choices.are_numbers = all(isinstance(option, int | float) for option in options)
    return choices


def _text(value: Any) -> str:
    return str(value).strip()


def _parse(cell: str) -> Any:
    """A cell holds JSON, or the Python that a data frame writes."""
    with suppress(UsageError):
        return parse_json(cell, "choices")
    with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return ast.literal_eval(cell.strip())
    return None


def _without_letters(options: list[str]) -> list[str]:
    """Options that each start with their own letter, less that."""
    bare = []
    for letter, option in zip(LETTERS, options, strict=False):
        match = re.fullmatch(rf"\(?{letter} ?[.):]\s*(.+)", option, re.DOTALL)
        if match is None:
            return options
        bare.append(match[1])
    return bare
