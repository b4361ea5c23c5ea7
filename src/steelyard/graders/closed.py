"""The `answer` grader: one closed answer, which is a number, a letter or a short phrase.

`statement` finds the words in which a reply gives its answer, without knowing the expected one, so that a reply
cannot pass by naming several. `numbers`, `letters` or `phrases` then compares those words with the expected answer.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from steelyard.core.errors import UsageError
from steelyard.core.grader import Evidence, Grader, Verdict
from steelyard.core.secrets import clip
from steelyard.core.transcript import assistant
from steelyard.graders import letters, numbers, phrases, scales, symbols, units
from steelyard.graders.arguments import Text, read_table, texts
from steelyard.graders.markup import strip_markup
from steelyard.graders.opening import opening_sentence
from steelyard.graders.statement import Reading, final_statement
from steelyard.graders.values import Near


def answer(
    *accepted: Text | Sequence[Text] | Mapping[str, Any], tolerance: float = 0, relative_tolerance: float = 0
) -> Grader:
    """The reply's final answer is one of these. A number may have a tolerance."""
    given: Sequence[Any] = accepted
    if len(given) == 1 and isinstance(given[0], dict):
        return _approximate(read_table("answer", given[0], Near))
    if tolerance or relative_tolerance:
        return _approximate(Near(texts("answer", given), tolerance, relative_tolerance))
    if any(isinstance(value, float) and not math.isfinite(value) for value in given):
        raise UsageError("answer takes a finite number")
    return Grader("answer", tuple(map(_result_of, texts("answer", given))), _answer)


def _approximate(near: Near) -> Grader:
    near.validate("answer")
    accepted = tuple(map(_result_of, texts("answer", [near.value])))
    for expected in accepted:
        if numbers.parse(strip_markup(expected)) is None:
            raise UsageError(f'answer: a tolerance needs a number, not "{clip(expected)}"')
    return Grader("answer", replace(near, value=accepted), _approximate_answer)


def _result_of(expected: str) -> str:
    """A worked solution that ends in "#### 18", as public maths sets have it, stands for its result."""
    return expected.rpartition("\n####")[2].strip()


def _approximate_answer(near: Near, evidence: Evidence) -> Verdict:
    return _answer(near.value, evidence, near)


def _answer(accepted: tuple[str, ...], evidence: Evidence, near: Near | None = None) -> Verdict:
    reply = assistant(evidence.output).content.strip()
    if reply in accepted:
        return True, f"read {_shown(reply)}"
    question = scales.question_of(evidence)
    last_read = ""
    for expected in accepted:
        reading = _read(reply, expected, question, near)
        if reading is None:
            continue
        if reading.correct:
            return True, f"read {_shown(reading.text)}"
        last_read = reading.text
    wanted = clip(" or ".join(accepted))
    if not last_read:
        return False, f"found no answer, expected {wanted}"
    return False, f"read {_shown(last_read)}, expected {wanted}"


def _shown(text: str) -> str:
    """What was read, for a reason. Several words are put in quotes."""
    text = clip(text.removesuffix(".") or text)
    return f'"{text}"' if " " in text else text


def _read(reply: str, written: str, question: str, near: Near | None) -> Reading | None:
    """The reply's answer compared with one expected answer; None if it gives none."""
    if symbols.are_symbols(written):
        return symbols.compare(written, reply)
    expected = strip_markup(written)
    if (number := numbers.parse(expected)) is not None:
        statement = final_statement(scales.spelt_out(reply, question), "number")
        margin = near.margin(number) if near else 0
        return numbers.compare(number, statement, question, margin) if statement else None
    if letter := letters.expected_letter(expected):
        statement = final_statement(reply, "letter")
        return letters.compare(letter, statement) if statement else None
    if quantity := units.parse(expected):
        statement = final_statement(scales.spelt_out(reply, question), "number")
        if statement and (reading := units.compare(quantity, statement, question)).correct:
            return reading
    return _read_phrase(reply, expected, question)


def _read_phrase(reply: str, expected: str, question: str) -> Reading | None:
    statement = final_statement(reply, phrases.kind(expected))
    if statement is None:
        return None
    reading = phrases.compare(expected, statement)
    if reading.correct or statement.labelled:
        return reading
    opening = opening_sentence(reply, question)
    if opening and (first_reading := phrases.compare(expected, opening)).correct:
        return first_reading
    return reading
