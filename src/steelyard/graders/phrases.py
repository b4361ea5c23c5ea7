"""Read the word or phrase that a statement gives."""

import re

from steelyard.graders import languages
from steelyard.graders.remarks import SENTENCE_END
from steelyard.graders.statement import Kind, Reading, Statement

_TRUTH_WORDS = {"yes", "no", "true", "false"}

# Words that keep a statement from being a plain answer
DOUBT = re.compile(
    r"\b(?:not|no|never|neither|nor|or|either|cannot|unless|if|whether|wrong|incorrect|mistake)\b|n't|\?"
    r"|\b(?:unlikely|used) to be $|\bi doubt\b[^,;]*$"
)
FOREIGN_DOUBT = re.compile(rf" ?(?:{languages.OR}|{languages.DENIAL_AFTER})")
_HEDGE = re.compile(r"\b(?:or|maybe|perhaps|possibly|actually)\b")
_DENIAL_OR_CHOICE = re.compile(r"\b(?:not|or)\b|n't")
_RETRACTION = re.compile(r"(?i)\b(?:or|maybe|perhaps|actually|wait)[,.]? (?:it's |it is )?(?:yes|no|not|true|false)\b")

# The parts of a sentence
_PREAMBLE = re.compile(
    r"(?i)^(?:(?:so|therefore|thus|hence|actually),? |(?:since|because|if) [^,]*, (?:then )?"
    r"|[^.]*, but (?=it(?: is|'s)))+"
)
_CLAUSE_END = re.compile(r"[,;.!:] | \(| - |—| (?:because|since)\b")
_REST_OF_LIST = re.compile(r"(?:\w+,? )?(?:and )?\w+\.?")
_AFTERTHOUGHT = re.compile(
    r",? (?:because|since|not)\b(?<!is not)| \((?![\d-])|, (?:which|where|located|known|from|of course)\b"
    r"|, with an? (?!chance|probability|likelihood)(?:[a-z]+ ){1,2}of (?:[a-z]+ ){0,2}\d"  # with a mass of 5 kg
)
_COPULA = re.compile(
    r"(?i)\b(?:is called|(?:is|was) \w+ by|is|are|was|were|be|it's|choose|pick|go with"
    r"|(?:classif|label|categori[sz]|rate)\w*(?: \w+){0,3} as)\b:?(?: actually)? |: | = "
)
_LABEL_BEFORE_NOUN = re.compile(
    r"(?i)\b(?:is|has|expresses|conveys|shows|indicates|reflects) an? (?:(?:clearly|very|strongly|overall) )?([\w-]+) "
    r"(?:review|sentiment|tone|one|opinion|statement|comment|message|email|tweet|text)[.!]?$"
)
"""The "negative" of "This is a negative review."."""
_NAME_AFTER_NOUN = re.compile(
    r"\b(?:has|have|had) the (?:[a-z]+ ){0,2}(?:symbol|formula|name|code|abbreviation) (?:of )?(\w+)[.!]?$"
)
"""The "Na" of "Sodium has the symbol Na."."""
_SUBJECT = re.compile(r"^(.+?) (?:is|are|was) (?:the |correct\b|\w+est\b)")

# What does not count in a phrase
_LEADING_LETTER = re.compile(r"^\(?(?:[A-Z]\)|[A-J]\.(?= [A-Z])) ")
_BRACKETS = re.compile(r"^[(\[](.*)[)\]]\.?$")
_DOTTED_AM_PM = re.compile(r"\b([ap])\.m$")
_ARTICLE_OR_BULLET = re.compile(r"^(?:the|an?) (?=\w)|^[->•] ")
_SPACED_SYMBOL = re.compile(r" ?([^\w\s]) ?")


def kind(expected: str) -> Kind:
    """The kind of an expected answer that is neither a number nor a letter."""
    if _normalize(expected) in _TRUTH_WORDS:
        return "truth"
    return "phrase"


def compare(expected: str, statement: Statement) -> Reading:
    """Whether the statement gives the expected answer and nothing else."""
    wanted = _normalize(expected) or expected
    for candidate in candidates(statement, wanted):
        if wanted in (candidate, _normalize(candidate), _normalize(_without_option_marks(candidate))):
            return Reading(True, candidate)
    return Reading(False, statement.text)


def _normalize(text: str) -> str:
    """A phrase without its case, quotes, closing punctuation, article and spacing around symbols."""
    text = text.casefold().strip(" \"'").rstrip(" .!,;\"'。")
    text = _DOTTED_AM_PM.sub(r"\1m", text)
    text = _ARTICLE_OR_BULLET.sub("", text).strip("\"'")
    return _SPACED_SYMBOL.sub(r"\1", text)


def _without_option_marks(text: str) -> str:
    """The "Paris" of "(B) Paris" or "[Paris]"."""
    if not _HEDGE.search(text):
        text = _LEADING_LETTER.sub("", text)
    return _BRACKETS.sub(r"\1", text)


def candidates(statement: Statement, wanted: str) -> list[str]:
    """The spans that could be the whole answer: the statement, its opening clause, or one side of its verb."""
    text = _PREAMBLE.sub("", statement.text)
    if len(statement.bold) == 1 and not statement.labelled and not _DENIAL_OR_CHOICE.search(text):
        return [statement.text, *candidates(Statement(statement.bold[0], labelled=False), wanted)]
    spans = [statement.text, text]
    clause, *rest = _CLAUSE_END.split(text, maxsplit=1)
    wants_truth = wanted in _TRUTH_WORDS
    if wants_truth and clause.lower() in _TRUTH_WORDS:
        if not _RETRACTION.search(text):  # only the opposite word can take back an opening "yes" or "no"
            return [*spans, clause]
        hedged = True
    else:
        hedged = bool(_HEDGE.search(text.lower().replace("is actually", "is")))
    opens_list = rest and text[len(clause)] == "," and _REST_OF_LIST.fullmatch(rest[0])
    if not hedged and (wants_truth or (statement.labelled and not opens_list)):
        spans.append(clause)

    sentences = SENTENCE_END.split(text)
    sentence = _PREAMBLE.sub("", sentences[0] if statement.labelled else sentences[-1])
    if not (hedged and statement.labelled):
        spans.append(sentence)
    if not hedged:
        sentence = _AFTERTHOUGHT.split(sentence)[0]
    return spans + _asserted_parts(sentence, statement.bold, wanted)


def _asserted_parts(sentence: str, bold: tuple[str, ...], wanted: str) -> list[str]:
    """What follows a sentence's verb, its subject, and its one span in bold. Nothing, if it is in doubt."""
    if DOUBT.search(sentence.lower().rstrip(".! ").removesuffix(wanted)):
        return []
    parts = [_COPULA.split(sentence)[-1]]
    for pattern in _SUBJECT, _LABEL_BEFORE_NOUN, _NAME_AFTER_NOUN:
        parts += pattern.findall(sentence)
    if len(bold) == 1 and bold[0] in sentence:
        parts.append(bold[0])
    return parts
