"""skill-creator's trigger files: queries, each with whether the skill should fire on it."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from steelyard import graders
from steelyard.core.errors import UsageError, unknown
from steelyard.core.secrets import clip
from steelyard.core.triggers import Trigger, is_skill
from steelyard.suites.additions import Additions
from steelyard.suites.case_files import PlacedCases
from steelyard.suites.cases import Parts
from steelyard.suites.column_names import CHECKS, key_of
from steelyard.suites.data_files import DataFile
from steelyard.suites.row_sources import open_rows
from steelyard.suites.rows import Header, Row, column_name, is_blank, label, whole_number
from steelyard.suites.tables import at

_QUERY = ("query", "prompt")
_SHOULD = "should_trigger"
_SKILL = ("skill", "skill_name")
"""The skill that a row is about."""
_EXPECTED = ("expected_skill", "expect_skill")
"""The skill that should fire. Beside a false `should_trigger`, it counts only where no other is named."""
_OPTIONAL = ("id", "category", "turns")
_OTHER_NAMES = {"expected_trigger": _SHOULD}
_KEYS = frozenset((*_QUERY, _SHOULD, *_OTHER_NAMES, *_SKILL, *_EXPECTED, *_OPTIONAL))
_OF_AN_EVAL = ("assertions", "expectations", "expected_output", "files", "fixture")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NO_SKILL = ("none", "null")
_ID_WORDS = 6
_ID_CHARS = 40


def _header_score(columns: list[str]) -> int:
    has_query = any(column in _QUERY for column in columns)
    return len(_KEYS.intersection(columns)) if has_query else 0


_HEADER = Header(_header_score, "a query and a should_trigger column")


def is_trigger_file(path: Path, names_suffice: bool = False) -> bool:
    """Whether a file's rows say if a skill should fire, or with `names_suffice` which, and ask nothing else."""
    marks = {_SHOULD, *_EXPECTED, *_SKILL} if names_suffice else {_SHOULD}
    named: set[str] = set()
    filled: set[str] = set()
    with suppress(UsageError):  # the reader that takes the file says what is wrong
        for _, row in open_rows(DataFile(path), _HEADER).rows:
            values = _by_key(row)
            named.update(values)
            filled.update(column for column, value in values.items() if not is_blank(value))
    has_checks = any(key_of(column) in (*CHECKS, "expect") or column in _OF_AN_EVAL for column in filled - _KEYS)
    is_marked = bool(filled & marks) or named >= {"query", _SHOULD}
    return is_marked and not (has_checks or filled.isdisjoint(_QUERY))


def read_triggers(
    path: Path, additions: Additions, prefix: str = "", subject: str | None = None, loaded: Sequence[str] = ()
) -> PlacedCases:
    """Each row as a case. One that names no skill is about `subject`, or else any. `loaded` are those it may name."""
    beside_rows: Row = {}
    ids: set[str] = set()
    additions.columns.used.update(_KEYS)
    for place, row in open_rows(DataFile(path), _HEADER, see_other_keys=beside_rows.update).rows:
        additions.columns.see([*beside_rows, *row])
        values = _by_key(row)
        with at(place):
            parts = _parts(values, _subject(beside_rows, subject, loaded), loaded, additions)
            case_id = label("id", values.get("id")) or _free_id(prefix, parts["prompt"], ids)
            unread = additions.unread([column for column in row if column_name(column) not in _KEYS], case_id)
            additions.refuse_unused(row, unread, has_answer=True, has_check=True)
        ids.add(case_id)
        yield place, additions.case(case_id, parts, place, row)


def _by_key(row: Row) -> Row:
    named = {column_name(column): value for column, value in row.items()}
    return {_OTHER_NAMES.get(name, name): value for name, value in named.items()}


def _subject(beside_rows: Row, by_place: str | None, loaded: Sequence[str]) -> str | None:
    """The skill that the file says it is about. A name that is out of date gives way to the file's place."""
    named = _skill_name({key: name for key, name in _by_key(beside_rows).items() if isinstance(name, str)}, _SKILL)
    if named and _is_loaded(named, loaded):
        return named
    return by_place or named


def _is_loaded(name: str, loaded: Sequence[str]) -> bool:
    return any(is_skill(name, skill) for skill in loaded)


def _parts(values: Row, subject: str | None, loaded: Sequence[str], additions: Additions) -> Parts:
    queries = [values[key] for key in _QUERY if not is_blank(values.get(key))]
    if len(queries) != 1 or not isinstance(queries[0], str):
        raise UsageError('a row needs one text, under "query"')
    trigger = _trigger(values, subject)
    if loaded and trigger.skill and not _is_loaded(trigger.skill, loaded):
        raise UsageError(f"{unknown('skill', trigger.skill, loaded)} To load several, give their folder to --skill.")
    parts: Parts = {"prompt": queries[0], "expect": [graders.skill_fires(trigger.skill, fires=trigger.fires)]}
    if category := additions.category(values.get("category")):
        parts["category"] = category
    if not is_blank(values.get("turns")):
        parts["turns"] = whole_number("turns", values["turns"])
    return parts


def _trigger(values: Row, subject: str | None) -> Trigger:
    about = _skill_name(values, _SKILL)
    expected = _skill_name(values, _EXPECTED)
    if is_blank(values.get(_SHOULD)):
        if about or expected:
            return Trigger(expected or about)
        if _SHOULD not in values and values.keys() & {*_EXPECTED, *_SKILL}:
            return Trigger(None, fires=False)
        raise UsageError(f'a row needs "{_SHOULD}", or the name of a skill under "skill"')
    if _truth(values[_SHOULD]):
        return Trigger(expected or about or subject)
    return Trigger(about or subject or expected, fires=False)


def _truth(value: Any) -> bool:
    """A value of `should_trigger`, which a spreadsheet holds as a text."""
    word = str(value).strip().lower()
    if word not in _TRUTH:
        raise UsageError(f'{_SHOULD} is true or false, not "{clip(str(value))}"; a skill\'s name goes under "skill"')
    return _TRUTH[word]


def _skill_name(values: Row, keys: Sequence[str]) -> str | None:
    names = (label(key, values.get(key)) for key in keys)
    return next((name for name in names if name and name.lower() not in _NO_SKILL), None)


def _free_id(prefix: str, query: str, taken: set[str]) -> str:
    """A query's first words. Unlike its position, they stay when rows are added above it."""
    words = re.findall(r"\w+", unicodedata.normalize("NFC", query).lower())[:_ID_WORDS]
    stem = prefix + ("-".join(words)[:_ID_CHARS] or "query")
    case_id = stem
    number = 1
    while case_id in taken:
        number += 1
        case_id = f"{stem}-{number}"
    return case_id
