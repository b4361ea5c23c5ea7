"""The words and letters that multiply a number, as in "8 million" and "8k"."""

import math
import re
from fractions import Fraction

from steelyard.core.grader import Evidence

_WORDS: dict[Fraction | int, str] = {
    Fraction(1, 1000): "thousandths",
    Fraction(1, 100): "hundredths",
    Fraction(1, 10): "tenths",
    12: "dozens?",
    100: "hundreds?",
    10**3: r"thousands?|tausend|mil|тыс(?:яч\w*)?",
    10**5: "lakhs?",
    10**6: r"millions?|millionen|mill[oó]n(?:es)?|milion[ei]|milh(?:ão|ões)|miljoen|миллион\w*|млн|mio|mln|mn",
    10**7: "crores?",
    10**9: r"billions?|milliard(?:s|en?)?|миллиард\w*|млрд|bn",
    10**12: "trillions?",
}
_CHARACTERS: dict[Fraction | int, str] = {
    10**4: "[万萬만]",
    10**6: "百[万萬]",
    10**7: "千[万萬]",
    10**8: "[亿億억]",
}
"""Those of scripts that put no space after a word."""
_PATTERNS = [
    *((rf"(?:{words})\b", factor) for factor, words in _WORDS.items()),
    *((characters, factor) for factor, characters in _CHARACTERS.items()),
]
SCALE = f"(?:{'|'.join(pattern for pattern, _ in _PATTERNS)})"
"""A pattern for any one of them, in lower case."""

_LETTER = re.compile(r"(?<=\d)(?:(?P<letter>[kKMB]|MM)| (?P<spaced>k))\b(?![/ ]*(?:Ω|\\Omega|[Oo]hm))")
_AMOUNT_IN_MILLIONS = re.compile(r"([$€£]\d[\d.,]{0,30})m\b(?!\$)")
"""After an amount of money, "m" is not metres."""
_WORD_FOR_LETTER = {"k": "thousand", "K": "thousand", "M": "million", "MM": "million", "B": "billion"}
_LETTER_AS_UNIT = {
    "k": r"(?i)\bkm\b|kilomet",
    "K": r"(?i:\bkm\b|kilomet|kelvin|temperature)|\d K\b",
    "M": r"(?i:molar|concentration|\bmet(?:er|re)s\b)|\d M\b",
    "MM": r"(?i)\bmm\b|millimet",
    "B": r"(?i)\bbytes?\b",
}
"""What a question says where that letter is a unit of measure."""
_AFTER_BOX = re.compile(rf"(\\boxed\{{[^{{}}]{{1,40}})\}}((?:\$|\\\))?) ({SCALE})")

_ASKED_IN_LETTERS = re.compile(r"(?:\bin [$€£]?|\([$€£]?|[$€£] ?)([kKMB]|MM)(?:\)|(?=[?.,:]|$))")
"""As in "in $M?" or "Revenue (k)"."""
_ASKED_IN_ZEROS = re.compile(r"(?<!\d)'000s?\b|\bin 1,?000s\b")
_NUMBER_BEFORE = re.compile(
    r"(?:\d|\b(?:an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|"
    r"(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|half|per))[ -]?$"
)


def factor(scales: str) -> Fraction | int:
    """What some scales multiply by, as "hundred thousand" does by 100,000."""
    return math.prod(map(_factor_of, re.findall(SCALE, scales)))


def _factor_of(scale: str) -> Fraction | int:
    return next(factor for pattern, factor in _PATTERNS if re.fullmatch(pattern, scale))


def question_of(evidence: Evidence) -> str:
    """All that the target was told, which may say in what unit to answer."""
    return "\n".join(message.content for message in evidence.transcript if message.role in ("system", "user"))


def asked_in(question: str) -> set[Fraction | int]:
    """The scales in which a question wants its answer: "how many million", but not "of the 3 million"."""
    factors = {factor(_WORD_FOR_LETTER[letter]) for letter in _ASKED_IN_LETTERS.findall(question)}
    if _ASKED_IN_ZEROS.search(question):
        factors.add(1000)
    question = question.lower()
    for scale in re.finditer(rf"(?<![a-z]){SCALE}(?: (?:of )?{SCALE})?", question):
        before = question[max(0, scale.start() - 20) : scale.start()]
        if not _NUMBER_BEFORE.search(before):
            factors.add(factor(scale[0]))
    return factors


def spelt_out(reply: str, question: str) -> str:
    """A reply with "8 thousand" for "8k", and with the scale that follows a box inside it."""

    def in_words(suffix: re.Match[str]) -> str:
        letter = suffix["letter"] or suffix["spaced"]
        if re.search(_LETTER_AS_UNIT[letter], question):
            return suffix[0]
        return f" {_WORD_FOR_LETTER[letter]}"

    reply = _LETTER.sub(in_words, reply)
    reply = _AMOUNT_IN_MILLIONS.sub(r"\1 million", reply)
    return _AFTER_BOX.sub(r"\1 \3}\2", reply)
