"""The template that makes a row's prompt: a text, a file, or a JSON list of messages."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from steelyard.core.case import Case
from steelyard.core.errors import UsageError
from steelyard.host.files import read_text
from steelyard.suites.conversations import Conversation, read_conversation
from steelyard.suites.files import parse_json
from steelyard.suites.rows import column_name

FILE_PREFIX = "file://"
_MESSAGES = re.compile(r'\s*\[\s*\{\s*"(?:role|content)"\s*:')
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_NOT_TEXT = re.compile(r"\.(?:[cm]?[jt]s|py|ya?ml|jsonl|csv)(?::\w+)?$")


class PromptTemplate:
    """A user prompt, with the system prompt and fixed turns that a list of messages puts before it."""

    def __init__(self, source: str) -> None:
        from steelyard.suites.templates import compiled

        conversation = _split(source)
        self._prompt = compiled(conversation.prompt)
        self._system = compiled(conversation.system) if conversation.system else None
        self._history = [(turn["role"], compiled(turn["content"])) for turn in conversation.history]
        self.has_system = self._system is not None
        templates = filter(None, [self._prompt, self._system, *(template for _, template in self._history)])
        self.columns = frozenset(column for template in templates for column in template.columns)
        self._printed = set(map(column_name, _PLACEHOLDER.findall(conversation.prompt)))

    def prints(self, column: str) -> bool:
        """Whether the prompt has a placeholder for all of a column, as opposed to a part or a loop."""
        return column_name(column) in self._printed

    def parts(self, row: Mapping[str, Any], own_system: str | None, own_history: Sequence[Any]) -> dict[str, Any]:
        """The `prompt` of a row's case. A system prompt and fixed turns go before the case's own."""
        parts: dict[str, Any] = {"prompt": self._prompt.text(row)}
        if self._system:
            parts["system"] = "\n\n".join(filter(None, (self._system.text(row), own_system)))
        if self._history:
            fixed = [{"role": role, "content": template.text(row)} for role, template in self._history]
            parts["history"] = [*fixed, *own_history]
        return parts

    def around(self, case: Case) -> Case:
        """A case that has its own prompt, which the template names `prompt`. Of different steps, that is the first."""
        if not self.columns:
            raise UsageError("the prompt template would replace the prompt of every case; put {{prompt}} in it")
        first = case.prompts()[0]
        try:
            parts = self.parts({**(case.row or {}), "prompt": first.prompt}, case.system, case.history)
        except UsageError as error:
            raise UsageError(f'case "{case.id}": {error}') from None
        if case.steps:
            asked = replace(first, prompt=parts.pop("prompt"))
            is_repeated = all(step == first for step in case.steps)  # as by `asks`
            parts["steps"] = [asked if step is first or is_repeated else step for step in case.steps]
        changed = replace(case, **parts)
        changed.__post_init__()
        return changed


def prompt_file(given: Any) -> str | None:
    """The path of a template that is given as `file://PATH`."""
    is_file = isinstance(given, str) and given.startswith(FILE_PREFIX)
    return str(given).removeprefix(FILE_PREFIX) if is_file else None


def prompt_source(given: Any, root: Path = Path()) -> str:
    """The text of a template that is given as one, as `file://PATH`, or as a list of messages."""
    if isinstance(given, list):
        _conversation(given)
        return json.dumps([{"role": turn.get("role")} | turn for turn in given], ensure_ascii=False, default=str)
    if not isinstance(given, str) or not given.strip():
        raise UsageError("a prompt is a template, file://PATH, or a list of messages")
    if not given.startswith(FILE_PREFIX):
        return given
    path = root / Path(given.removeprefix(FILE_PREFIX)).expanduser()
    if _NOT_TEXT.search(path.name):
        raise UsageError(f"{given}: a prompt's file holds a text, or a JSON list of messages")
    text = read_text(path).replace("\r\n", "\n")
    if path.suffix == ".txt" and "\n---\n" in text:
        raise UsageError(
            f"{given}: in a .txt file, --- separates several prompts; "
            "give each its own --prompt, or rename the file to .md if it is one"
        )
    return text


def _split(source: str) -> Conversation:
    if not _MESSAGES.match(source):
        return Conversation(None, [], source, None)
    return _conversation(parse_json(source, "the prompt's list of messages"))


def _conversation(messages: Any) -> Conversation:
    try:
        conversation = read_conversation(messages)
    except UsageError as error:
        raise UsageError(f"the prompt's list of messages: {error}") from None
    if conversation.images:
        raise UsageError("the prompt's list of messages holds an image; give it as images, and its place as <image 1>")
    if conversation.reply is not None:
        raise UsageError("the prompt's list of messages must end with a user's message, which is the prompt")
    return conversation
