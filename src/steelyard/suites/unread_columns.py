"""Judge the columns that nothing uses by what they hold, so that no name in any language hides a needed one."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from steelyard.core.case import Case
from steelyard.suites.column_names import ANSWER_CHECKS, is_named_as_a_note, is_named_as_an_id
from steelyard.suites.column_refusals import question_or_solution, unsent_question, unused_answer
from steelyard.suites.rows import Row, column_name, is_blank

ROWS_JUDGED = 200
"""The first of each file."""
_PROSE_BYTES = 80
"""In UTF-8, so that it is about a sentence in any script."""
_SENTENCE_BYTES = 25
_POINTER = r"\b(?:this|these|the (?:following|given|provided|specified|above))\b"
_POINTS_AT_SOMETHING = re.compile(rf"(?i){_POINTER}|\b(?:below|above)\W*$|:$")
_HOLDS_MATERIAL = re.compile(r"""[:\n]\s*\S|[.?!] +\S|["“«`\d]|\s'\w""")
"""A second part, a quotation or a figure, which may be what a prompt points at."""


class _Question(NamedTuple):
    """All that a target is given for a row."""

    text: str
    attached: str
    """The images, files, tools and user that go with the text; empty if there are none."""


class _Sample(NamedTuple):
    """One row's value in an unread column, beside what was made of the row."""

    value: str
    question: _Question
    prompt: str
    """The last of the question's texts."""
    answer: str | None
    """The row's own short answer."""
    sole_answers: str
    """What its checks expect, of those that take one answer alone."""
    checks: str
    """What all its checks expect."""
    is_checked: bool
    """Whether a check that a wrong reply would fail takes anything from the row."""

    @property
    def is_sent(self) -> bool:
        """Whether the question has the value anyway."""
        return len(self.value) <= len(self.question.text) and _has_words(self.question.text, self.value)


class UnreadColumns:
    """The values of one file's unread columns, apart from those that are refused by their names."""

    def __init__(self) -> None:
        self._samples: dict[str, list[_Sample]] = {}

    def see(self, row: Row, columns: Sequence[str], case: Case, answer: Any, is_checked: bool) -> None:
        """Record some columns of a row, and its case."""
        prompts = case.task().prompts()
        text = "\n".join([case.system or "", *(turn.content for turn in case.history), *prompts])
        attachments = (case.images, case.files, case.repo, case.tools, case.user, case.setup)
        question = _Question(text, "".join(repr(part) for part in attachments if part))
        answer = None if answer is None or isinstance(answer, list | dict) else str(answer)
        graders = case.graders()
        sole_answers = repr([grader.config for grader in graders if grader.name in ANSWER_CHECKS])
        checks = repr([grader.config for grader in graders])
        for column in columns:
            if not is_blank(row[column]):
                sample = _Sample(str(row[column]), question, prompts[-1], answer, sole_answers, checks, is_checked)
                self._samples.setdefault(column, []).append(sample)

    def refuse_needed(self, unused: Sequence[str], sends_whole_question: bool) -> None:
        """Refuse the first of the suite's unused columns that seems to hold the answer, or a part of the question."""
        for column in sorted(filter(self._samples.get, unused), key=is_named_as_a_note):
            samples = [sample for sample in self._samples[column] if not _is_sent_sentence(sample)]
            if sends_whole_question and (sign := next(_signs_of_a_question(column, samples), None)):
                refusal = question_or_solution if _may_be_a_solution(samples) else unsent_question
                raise refusal(column, sign)
            if not is_named_as_a_note(column) and _may_be_the_answer(samples):
                raise unused_answer(column, "may hold the answer, as no check uses anything of its rows")


def _is_sent_sentence(sample: _Sample) -> bool:
    return len(sample.value) >= _SENTENCE_BYTES and sample.value in sample.question.text


def _may_be_the_answer(samples: list[_Sample]) -> bool:
    """One value that many rows share is a note."""
    if any(sample.is_checked for sample in samples):
        return False
    return len(samples) == 1 or _varies(samples)


def _may_be_a_solution(samples: list[_Sample]) -> bool:
    """A passage that the question needs and a solution both hold the answer, or outweigh the prompt."""
    return sum(_holds_unsent_answer(sample) or _outweighs_prompt(sample) for sample in samples) > len(samples) / 2


def _signs_of_a_question(column: str, samples: list[_Sample]) -> Iterator[str]:
    """Why a column seems to be part of the question. For one that is named like a note, only strong signs count."""

    def most(shows_sign: Callable[[_Sample], bool]) -> bool:
        return sum(map(shows_sign, samples)) > len(samples) / 2

    if most(lambda sample: _has_placeholder(sample, column)):
        yield "the prompts have a placeholder for it"
    if is_named_as_an_id(column):
        return
    if _twins(samples, lambda sample: sample.sole_answers) > len(samples) / 10:  # a few are slips of a data set
        yield "rows with the same prompt and another answer differ in it"
    if most(lambda sample: _points_at(sample, column)):
        yield "the prompts speak of it"
    if is_named_as_a_note(column):
        return
    if most(_holds_unsent_answer):
        yield "its text holds the answer"
    if most(_outweighs_prompt):
        yield "its text is longer than the prompt"
    if most(_lacks_its_option):
        yield "the answer is a letter that the prompt does not offer"
    if _varies_under_one_prompt(samples):
        yield "most rows share their prompt with another, and differ in it"
    if _varies(samples) and most(lambda sample: _names(sample, column)):
        yield "the prompts speak of it"
    if (len(samples) == 1 or _varies(samples)) and most(_is_incomplete):
        yield "the prompts point at something that they do not hold"


def _varies(samples: list[_Sample]) -> bool:
    return len({sample.value for sample in samples}) > 1


def _has_words(text: str, words: str) -> bool:
    return re.search(rf"(?<![a-z0-9]){re.escape(words)}(?![a-z0-9])", text, re.IGNORECASE) is not None


def _name_pattern(column: str) -> str:
    """A column's name as prose or a placeholder writes it."""
    return "[ _-]?".join(map(re.escape, column_name(column).split("_")))


def _has_placeholder(sample: _Sample, column: str) -> bool:
    """Whether the prompt has `{city}`, `{{city}}`, `<city>`, `[city]` or `$city`, which nothing will fill."""
    name = _name_pattern(column)
    placeholder = rf"(?is)\{{ *{name} *\}}|<{name}>(?!.*</{name}>)|(?<![\w\]])\[{name}\](?![(:\n])|\${name}\b"
    return re.search(placeholder, sample.prompt) is not None and not sample.is_sent


def _points_at(sample: _Sample, column: str) -> bool:
    """Whether the prompt says "this city" or "the language below", and nothing that could be that follows."""
    last_word = column_name(column).rpartition("_")[2]
    name = f"(?:{_name_pattern(column)}|{re.escape(last_word)})"
    pointer = re.search(rf"(?i){_POINTER} {name}s?\b|\bthe {name}s? (?:below|above|given)\b", sample.prompt)
    if pointer is None or sample.is_sent or sample.question.attached:
        return False
    return not _HOLDS_MATERIAL.search(sample.prompt, pointer.end()) and "\n" not in sample.prompt.strip()


def _names(sample: _Sample, column: str) -> bool:
    """Whether the question has the column's name, as in "Is the tweet rude?", and lacks its value."""
    if len(column) <= 2 or sample.value == sample.answer or sample.value in sample.question.text:
        return False
    return re.search(rf"(?i)\b{_name_pattern(column)}\b", sample.question.text) is not None


def _is_incomplete(sample: _Sample) -> bool:
    """Whether the whole question is one bare sentence such as "Spell this backwards." or "Translate:"."""
    text = sample.question.text.strip()
    if sample.question.attached or _HOLDS_MATERIAL.search(text) or sample.is_sent:
        return False
    return _POINTS_AT_SOMETHING.search(text) is not None


def _lacks_its_option(sample: _Sample) -> bool:
    letter = sample.answer or ""
    if sample.question.attached or not re.fullmatch("[A-J]", letter):
        return False
    return not re.search(rf"(?<![A-Za-z]){letter}(?![A-Za-z])", sample.question.text)


def _twins(samples: list[_Sample], expected: Callable[[_Sample], str]) -> int:
    """How many rows have the question of an earlier one, but another value and another expectation."""
    first_by_question: dict[_Question, _Sample] = {}
    twins = 0
    for sample in samples:
        first = first_by_question.setdefault(sample.question, sample)
        twins += expected(first) != expected(sample) and first.value != sample.value
    return twins


def _varies_under_one_prompt(samples: list[_Sample]) -> bool:
    """Whether it is all that tells the rows' questions apart: as phrases, or along with their checks."""
    phrases = {sample.value for sample in samples if " " in sample.value}
    questions = {sample.question for sample in samples}
    if len(phrases) > max(2, 2 * len(questions)):
        return True
    return bool(samples) and _twins(samples, lambda sample: sample.checks) >= len(samples) / 2


def _holds_unsent_answer(sample: _Sample) -> bool:
    """Whether the value has the answer among other words, and the question does not."""
    answer = sample.answer or ""
    more_bytes = len(sample.value.encode()) - len(answer.encode())
    more_words = len(sample.value.split()) - len(answer.split())
    if len(answer) < 2 or (more_bytes < _SENTENCE_BYTES and more_words < 2):
        return False
    return _has_words(sample.value, answer) and not _has_words(sample.question.text, answer)


def _outweighs_prompt(sample: _Sample) -> bool:
    is_one_word = sample.value.isascii() and " " not in sample.value  # such as an address or a hash
    return not is_one_word and len(sample.value.encode()) > max(_PROSE_BYTES, len(sample.question.text.encode()))
