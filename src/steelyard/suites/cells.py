"""The value that a spreadsheet's cell, which is always a text, gives a key of a case."""

from typing import Any

from steelyard.core.errors import UsageError
from steelyard.core.secrets import clip
from steelyard.suites.files import parse_json
from steelyard.suites.rows import TextCells

COUNTS = {"turns", "asks", "max_chars"}
LISTS = {
    "answer",
    "contains",
    "not_contains",
    "regex",
    "calls",
    "reads",
    "changed_only",
    "rubric",
    "tests",
    "unchanged",
}
_JSON = {
    "expect",
    "steps",
    "tools",
    "test_seconds",
    "json",
    "json_schema",
    "json_fields",
    "file_contains",
    "history",
    "messages",
}
_TABLES = {
    *("user", "repo", "services"),
    *("asked", "ran", "never_ran", "code_tests", "math", "extract", "command", "python", "skill_used", "skill_fires"),
}
"""The keys whose cell is a text, unless it starts as a table or a list of texts does in JSON."""
_SWITCHES = {"asked", "json", "reads", "tests", "unchanged", "skill_used", "skill_fires"}
_SPACES_MATTER = {"prompt", "system", "command_prompt", "regex", "code_tests"}
_PROMPTFOO_CHECKS = ("contains:", "icontains:", "contains-", "llm-rubric:", "regex:")


def from_cell(key: str, cell: str, sheet: TextCells) -> Any:
    """The text itself, or the switch, list or table that it spells."""
    if key not in _SPACES_MATTER:
        cell = cell.strip()
    if key == "answer":
        return _answer(cell, sheet)
    if key in _SWITCHES and cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    if key in _TABLES and cell.startswith(('{"', '["')):
        return parse_json(cell, key)
    if key in _JSON or (key in LISTS and _is_list(key, cell)):
        return parse_json(cell, key)
    return cell


def _is_list(key: str, cell: str) -> bool:
    if not cell.startswith("["):
        return False
    if key == "regex" and not cell.endswith('"]'):  # a class of characters
        return False
    return cell[1:].lstrip().startswith(("{", "]", "'", '"'))


def _answer(cell: str, sheet: TextCells) -> Any:
    if "," in cell and sheet.could_be_decimal(cell):
        raise UsageError(
            f'the answer "{cell}" could be a decimal, thousands or a list; '
            "write a decimal with a point, thousands with no separator, and a list with a space after each comma"
        )
    if cell.startswith(_PROMPTFOO_CHECKS):
        raise UsageError(f'the answer "{clip(cell)}" looks like a check of promptfoo\'s; name its column __expected')
    if cell.startswith('["') and cell.endswith('"]'):
        return parse_json(cell, "answer")
    return cell
