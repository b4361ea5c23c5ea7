"""Read the one number that a statement gives: narrow it to a sentence, then to a clause, then to a number."""

import itertools
import re
from collections.abc import Iterable
from fractions import Fraction

from steelyard.graders import languages, numerals
from steelyard.graders.numerals import DIGIT, NUMBER
from steelyard.graders.statement import Reading, Statement

Number = re.Match[str]
"""A match of NUMBER."""

# What to leave out
_UNIT_WITH_POWER = re.compile(r"(?<=[ /*\d])(?:[a-z]?m|s|ft|in|yd|mi|kg|mol|units?) ?\^-?\d\b")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DAY_BEFORE_YEAR = re.compile(rf"\b(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH}),? (?=\d{{4}}\b)")
_ASKS_FOR_YEAR = re.compile(r"(?i)\b(?:(?:what|which|the) year|when (?:did|was|were))\b")
_ASIDE = re.compile(r"(?<![a-z])\([^()]*\)|<<[^<>]*>>")
_REASON = re.compile(r"\b(?:because|since|after|which|given|assuming|when|if|out of|rather than|instead of)\b|, as\b")
_OPENS_WITH_REASON = re.compile(r"(?:because|since|after|given|assuming|when|if)\b")

# Where the result stands
_SENTENCE_BREAK = re.compile(r"(?<=[.!?]) ")
_CONCLUSION = re.compile(r"=|≈|→|\b(?:so|therefore|thus|hence|equals|but (?:it is|it's))\b")
_OPERATION = (
    r"(?:\b(?:multiply|divide?|add|subtract)(?:ing)? [\d.,]+ (?:by|to|and|from)(?: itself)?"
    r"|\d (?:times|plus|minus|(?:multiplied|divided) by)) [\d.,]*\d(?: times| together)?"
)
_GIVES = (
    r"(?:which (?:will |would )?"
    r"(?:is(?: equal to)?|be|(?:equal|give|make|leave|yield|produce)s?|results? in|(?:comes?|works?)(?: out)? to)"
    r"|resulting in|giving|leaving|yielding)"
    r"(?: me| us| you)?(?: with)?(?: a (?:total|result|sum|product) of)?"
)
_RESULT_OF_OPERATION = re.compile(rf"({_OPERATION}),? {_GIVES} (?=-?\d[\d.,]*+(?!%| more| less| fewer| times))")
"""As in "multiply 9 by 6, which is 54", where what follows is no aside."""
_ROUNDED_FRACTION = re.compile(r"(?:^|= ?|is )(-?\d+/\d+) ?≈[^=]*$")

# Statements that give no one number
_SECOND_THOUGHT = re.compile(r"\d.*(?:\b(?:actually|maybe|perhaps|possibly)|[.!] or)\b[a-z ,']{0,12}-?\d")
_UNDECIDED = re.compile(
    r"\d,? or [a-z]\d? ?=[^,]*$|\b(?:could|might|may) (?:also|instead) be\b|\bwhether\b.*\d|(?<!, right)\?$"
)
_TWO_UNKNOWNS = re.compile(r"[a-z]\d? ?= ?[-\d./]+(?:,|,? and) [a-z]\d? ?= ?[-\d./]+$")

# The words just before a number
_CONTEXT_CHARS = 40
_DENIAL_BEFORE = re.compile(
    rf"(?:\bnot|n't|\bnever|\bcannot|\bthan|\bbefore|\banything but|^(?:at least|at most)|[<>≠≤≥±]"
    rf"|{languages.DENIAL_BEFORE})"
    r"(?: (?:be|equal|have|cost|to|exactly|think|it|is|it's))* ?$"
    r"|\bdid(?: not|n't) [a-z]+ (?:in|on) $"
)
_PREPOSITION_BEFORE = re.compile(
    r"\b(?:in|for|over|after|during|within|across|from|on|per|of the"
    r"|(?<!need )(?<!needs )(?<!has )(?<!have )(?<!had )to (?!be\b)[a-z]+)"
    r"(?: (?:the|his|her|their|all|these|those|first|next|last))* $"
)
_COPULA_BEFORE = re.compile(r"\b(?:is|are|was|were|be):?(?: (?:about|approximately|exactly|actually))? $")
_OPERATOR_BEFORE = re.compile(r"(?:[\^{√]|(?:\b\d*[a-z]|π) ?[+*/]|\b\d*[nt-z] -|\b(?:sqrt|log|ln|sin|cos|tan)\(?) ?$")

# The words just after a number, and between two
_DENIAL_AFTER = re.compile(
    rf",? (?:is|was)(?: not (?:the answer|correct|right)| wrong| incorrect)|{languages.DENIAL_AFTER}"
)
_OPERATOR_AFTER = re.compile(r" ?(?:!?[-+*/^×÷:] ?[\d({]|\\(?!%)|π|pi\b|√|\.[\d\\])|[a-z] ?[-+^] ?\w| and a half\b")
_JOINER = re.compile(
    r" ?(?:[-+*/^x×÷:,.]|\bto|[a-z%]*,? ?and|(?:[a-z% ]{0,24},? ?\bor|,)(?: maybe| perhaps| possibly)?)? ?"
    r"|,? or (?:in|on|at) "
    r"| ?(?:hours?|h|feet|ft|minutes?) "
    rf"| ?(?:{languages.OR}) ?"
)
"""What makes two numbers a sum, a range, a list, a choice, or one measure such as "2 hours 30"."""


def parse(text: str) -> Fraction | None:
    """The value of a text that is one number and nothing else. "5%" is 5, and "5 thousand" is 5,000."""
    number = NUMBER.fullmatch(text)
    return numerals.value(number) if number else None


def compare(expected: Fraction, statement: Statement, question: str, margin: Fraction | int = 0) -> Reading:
    """Whether the statement gives the expected number. A hedge, a denial or an unfinished sum gives no number."""
    sentence = _answering_sentence(statement, question)
    if sentence is None:
        return Reading(False, statement.text)
    fraction = _ROUNDED_FRACTION.search(sentence)
    if fraction and parse(fraction[1]) == expected:
        return Reading(True, fraction[1])
    clause = _first_with_digit(reversed(_CONCLUSION.split(sentence)))
    follows_equals_sign = f"={clause}" in sentence.replace("= ", "=")
    number = _asserted_number(clause, statement, follows_equals_sign)
    if number is None:
        return Reading(False, statement.text)
    meanings = numerals.meanings(number, question)
    if margin:
        return Reading(any(abs(meaning - expected) <= margin for meaning in meanings), number[0])
    return Reading(expected in meanings, number[0])


def _answering_sentence(statement: Statement, question: str) -> str | None:
    """The sentence that holds the number, in lower case and without asides or reasons. None if it hedges."""
    text = _in_digits(statement)
    if statement.labelled and _SECOND_THOUGHT.search(text) and "but it" not in text:
        return None
    if _DAY_BEFORE_YEAR.search(text) and _ASKS_FOR_YEAR.search(question):
        text = _DAY_BEFORE_YEAR.sub("", text)
    if not statement.labelled:
        text = _RESULT_OF_OPERATION.sub(r"\1 equals ", text)
    text = _first_with_digit([_ASIDE.sub(" ", text), text])
    sentences = _SENTENCE_BREAK.split(text)
    shows_working = len(sentences) > 2 and not NUMBER.match(text) and _CONCLUSION.search(sentences[-1])
    if shows_working or not statement.labelled:
        sentences.reverse()
    sentence = _first_with_digit(sentences)
    if _UNDECIDED.search(sentence) or _TWO_UNKNOWNS.match(sentence):
        return None
    if _OPENS_WITH_REASON.match(sentence):
        return sentence
    return _first_with_digit([_REASON.split(sentence)[0], sentence])


def _in_digits(statement: Statement) -> str:
    text = _UNIT_WITH_POWER.sub("", statement.text.lower())
    if "?" in text or DIGIT.search(text):
        return text
    # In running text, "one" is more often a pronoun than a count.
    is_running_text = " " in text and not statement.labelled and not statement.bold
    return numerals.words_to_digits(text, convert_one=not is_running_text)


def _first_with_digit(parts: Iterable[str]) -> str:
    for part in parts:
        if DIGIT.search(part):
            return part.strip()
    return ""


def _asserted_number(clause: str, statement: Statement, follows_equals_sign: bool) -> Number | None:
    """The number that a clause asserts, as against those that say when, where or of what."""
    numbers = list(NUMBER.finditer(clause))
    candidates = [number for number in numbers if not _is_denied(number)]
    if not candidates:
        return None
    if len(candidates) > 1:
        candidates = _likeliest(candidates, statement, follows_equals_sign)
    chosen = candidates[0] if statement.labelled else candidates[-1]
    if _is_joined_to_another(chosen, numbers) or _is_inside_expression(chosen):
        return None
    return chosen


def _likeliest(candidates: list[Number], statement: Statement, follows_equals_sign: bool) -> list[Number]:
    """Narrow several numbers down by one sign after another. A sign that none of them shows is passed over."""
    direct = [number for number in candidates if not _PREPOSITION_BEFORE.search(_before(number))]
    # Unless it is a sum's result, a number in the first two words is the subject: "3 men finish in 35 days".
    if (direct and follows_equals_sign) or any(len(_before(number).split()) > 1 for number in direct):
        candidates = direct
    in_bold = {number["digits"] for span in statement.bold for number in NUMBER.finditer(span)}
    candidates = [number for number in candidates if number["digits"] in in_bold] or candidates
    if statement.labelled and candidates[0].start() > 0:
        candidates = [number for number in candidates if _COPULA_BEFORE.search(_before(number))] or candidates
    return [number for number in candidates if number.string.startswith(" is the ", number.end())] or candidates


def _before(number: Number) -> str:
    return number.string[max(0, number.start() - _CONTEXT_CHARS) : number.start()]


def _is_denied(number: Number) -> bool:
    return bool(_DENIAL_BEFORE.search(_before(number)) or _DENIAL_AFTER.match(number.string, number.end()))


def _is_inside_expression(number: Number) -> bool:
    return bool(_OPERATOR_BEFORE.search(_before(number)) or _OPERATOR_AFTER.match(number.string, number.end()))


def _is_joined_to_another(chosen: Number, numbers: list[Number]) -> bool:
    for first, second in itertools.pairwise(numbers):
        if chosen in (first, second) and numerals.meanings(first).isdisjoint(numerals.meanings(second)):
            between = chosen.string[first.end() : second.start()]
            if _JOINER.fullmatch(between):
                return True
    return False
