"""Split a request of any API into system prompt, tools and messages, and compare two requests."""

import bisect
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, AnyStr, Literal, NamedTuple

import msgspec
from msgspec import Raw, Struct

from steelyard.core.secrets import clip

Part = Literal["tools", "system", "messages"]
TOOL_FIELDS = ("tools", "toolConfig")
SYSTEM_FIELDS = ("system", "instructions", "systemInstruction")
CONVERSATION_FIELDS = ("messages", "input", "contents")


class _Body(Struct, rename="camel"):
    """The fields of all APIs together."""

    model: Any = None
    tools: Raw = Raw()
    tool_config: Raw = Raw()
    """Bedrock's tools; Gemini's choice among them."""
    system: Raw = Raw()
    instructions: Raw = Raw()
    system_instruction: Raw = Raw()
    messages: Raw = Raw()
    input: Raw = Raw()
    contents: Raw = Raw()


class _Item(Struct):
    role: Any = None
    type: Any = None


_DECODE_BODY = msgspec.json.Decoder(_Body).decode
_DECODE_ITEM = msgspec.json.Decoder(_Item).decode
_DECODE_LIST = msgspec.json.Decoder(list[Raw]).decode
_EMPTY = (b"", b"null", b"[]")
_TOOL_WRAPPERS = ("tools", "function", "functionDeclarations", "toolSpec")
_CACHE_MARKERS = ("cache_control", "cachePoint")
_REASONING = ("reasoning", "reasoning_content", "thinking")
"""The fields, and the types of blocks, that hold it."""
_CHARS_BEFORE_CHANGE = 20
_CHARS_QUOTED = 60
_IMAGE = re.compile(rb'(?<=[",])(?:iVBORw0KGgo|/9j/|R0lGOD|UklGR)[A-Za-z0-9+/=]{20,}+(?=")')
"""A PNG, JPEG, GIF or WebP file in Base64, alone or in a `data:` URL."""


class Piece(NamedTuple):
    """One JSON value of a request, exactly as it was sent."""

    part: Part
    value: bytes


class Parts(Struct):
    """A request's values, in the order in which a prompt cache reads them."""

    body: bytes
    model: str | None
    """None where the route names it."""
    pieces: list[Piece]

    def of(self, part: Part) -> list[bytes]:
        """The values of one part."""
        return [piece.value for piece in self.pieces if piece.part == part]

    def size(self, part: Part) -> int:
        """The bytes of one part."""
        return sum(map(len, self.of(part)))

    def images(self) -> list[bytes]:
        """The Base64 of each image in the conversation."""
        return [image for message in self.of("messages") for image in _IMAGE.findall(message)]

    def count_words(self) -> int:
        """The words of all its texts, less past reasoning, which a chat template may leave out."""
        return sum(_count_words(msgspec.json.decode(piece.value)) for piece in self.pieces)

    def tool_names(self) -> list[str]:
        """The names of the tools on offer."""
        return [name for value in self.of("tools") for name in _tool_names(msgspec.json.decode(value))]


def without_images(data: bytes) -> bytes:
    """JSON with a word in place of each image's bytes."""
    return _IMAGE.sub(b"(image)", data)


def _count_words(value: Any) -> int:
    if isinstance(value, str):
        return len(value.split())
    if isinstance(value, list):
        return sum(map(_count_words, value))
    if isinstance(value, dict) and value.get("type") not in _REASONING:
        return sum(_count_words(item) for key, item in value.items() if key not in _REASONING)
    return 0


def _tool_names(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _tool_names(item)
    elif isinstance(value, dict):
        if "name" in value:
            yield str(value["name"])
        for wrapper in _TOOL_WRAPPERS:
            yield from _tool_names(value.get(wrapper))


def split(body: bytes) -> Parts | None:
    """The parts of a request, or None when it is not a JSON object of the usual shape."""
    try:
        fields = _DECODE_BODY(body)
        pieces = [*_opening(fields), *_history(fields)]
    except (ValueError, RecursionError):
        return None
    return Parts(body, fields.model if isinstance(fields.model, str) else None, pieces)


def _opening(fields: _Body) -> list[Piece]:
    pieces = [Piece("tools", bytes(raw)) for raw in (fields.tools, fields.tool_config)]
    pieces += [Piece("system", bytes(raw)) for raw in (fields.system, fields.instructions, fields.system_instruction)]
    return [piece for piece in pieces if piece.value not in _EMPTY]


def _history(fields: _Body) -> list[Piece]:
    history = bytes(fields.messages) or bytes(fields.input) or bytes(fields.contents)
    if history.startswith(b"["):
        return list(map(_piece, _DECODE_LIST(history)))
    return [Piece("messages", history)] if history else []


def _piece(raw: Raw) -> Piece:
    item = _DECODE_ITEM(raw)
    return Piece(part_of(item.role, item.type), bytes(raw))


def part_of(role: object, kind: object) -> Part:
    """The part that an item of the conversation belongs to, by its role and type."""
    if kind == "additional_tools":
        return "tools"
    return "system" if role in ("system", "developer") else "messages"


def prefix_break(before: Parts, after: Parts) -> str | None:
    """Where `after` departs from `before`; None when it only adds to it."""
    if before.model != after.model:
        return f"model: {before.model} became {after.model}"
    shared_bytes = 0
    message_number = 0
    new_values = [*(piece.value for piece in after.pieces), b"null"]  # a dropped value differs from this
    for (part, old), new in zip(before.pieces, new_values, strict=False):
        if part == "messages":
            message_number += 1
        if old != new and (change := _first_change(old, new)):
            place = f"message {message_number}" if part == "messages" else part
            return f"{place}, after {shared_bytes + _shared_length(old, new):,} shared bytes: {change}"
        shared_bytes += len(old)
    return None


def _shared_length(one: AnyStr, other: AnyStr) -> int:
    """The length of the shared start."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect.bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])


def _first_change(old: bytes, new: bytes) -> str | None:
    """The first text that differs between two values."""
    try:
        old_texts = _texts(msgspec.json.decode(old))
        new_texts = _texts(msgspec.json.decode(new))
        for was, now in zip_longest(old_texts, new_texts, fillvalue=""):
            if was != now:
                start = max(0, _shared_length(was, now) - _CHARS_BEFORE_CHANGE)
                return f'"{clip(was[start:], _CHARS_QUOTED)}" became "{clip(now[start:], _CHARS_QUOTED)}"'
    except (ValueError, RecursionError):
        return "the bytes differ"
    return None


def _texts(value: Any) -> Iterator[str]:
    """What a model reads of a value. Agents move their cache markers, and wrap a text in a block to carry one."""
    if isinstance(value, dict):
        for key, item in sorted(value.items()):
            if key not in _CACHE_MARKERS and (key, item) != ("type", "text"):
                yield from _texts(item)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
