"""A hash of how an endpoint's requests are written, beyond what a target's settings say.

It is taken from a sample request, so a change to a dialect changes it without anyone having to remember to.
"""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from steelyard.core.case import Tool
from steelyard.core.errors import UsageError
from steelyard.core.identity import digest
from steelyard.core.transcript import Message, ToolCall
from steelyard.providers import keys
from steelyard.providers.bodies import Body
from steelyard.providers.dialect import Dialect
from steelyard.providers.masking import stand_in

_IN_SETTINGS = ("model", "temperature", "options", "inferenceConfig")
_WITHOUT_EFFECT = ("cache",)
_AS_IN_FORMAT_1 = {"85bb2229a915041d", "f45f2b22ac7df5f1"}
"""Plain Chat Completions and Ollama. Runs of format 1 were sent the same, and stored no such hash."""


def of_requests(dialect: Dialect) -> str | None:
    """The hash for a dialect that has not yet sent anything. None for the plainest requests."""
    traits = {
        "conversation": _sample(dialect),
        "default_limit": dialect.limit.is_default and dialect.limit.value,
        "thinking": _thinking(dialect),
        "own_fields": list(_field_paths(dialect.placed_request)),
        "api_version": _api_version(dialect.endpoint.base_url),
        "headers": _headers(dialect.endpoint.entry_headers),
        "engine": dialect.engine_traits(),
    }
    fingerprint = digest({name: trait for name, trait in traits.items() if trait})
    return None if fingerprint in _AS_IN_FORMAT_1 else fingerprint


def _sample(dialect: Dialect) -> Body:
    """A conversation with each kind of message, as it is sent."""
    native = {"reasoning_field": "reasoning_content"} if dialect.endpoint.dialect == "chat" else None
    messages = [
        Message("system", "system"),
        Message("user", "prompt"),
        Message("assistant", "", "reasoning", [ToolCall("id", "tool", {})], native=native),
        Message("tool", "result", tool_call_id="id"),
        Message("assistant", "answer", "reasoning"),
        Message("user", "prompt"),
    ]
    fields = dialect.conversation_fields(messages, [Tool("tool", "description")], stream=False)
    return {name: value for name, value in fields.items() if name not in (*_IN_SETTINGS, *_WITHOUT_EFFECT)}


def _field_paths(body: Body, prefix: str = "") -> Iterator[str]:
    """In the order in which they are sent. A model follows that in a schema, and the hash of settings ignores it."""
    for name, value in body.items():
        if value and isinstance(value, dict):
            yield from _field_paths(value, f"{prefix}{name}.")
            continue
        yield f"{prefix}{name}"
        for item in value if isinstance(value, list) else ():
            if isinstance(item, dict):
                yield from _field_paths(item, f"{prefix}{name}[].")


def _thinking(dialect: Dialect) -> Body | None:
    if dialect.level:
        with suppress(UsageError):  # the level is refused before the first case
            return dialect.thinking_fields()
    return None


def _api_version(url: str) -> list[str]:
    """The rest of an address is in the settings."""
    return [value for name, value in parse_qsl(urlsplit(url).query) if "version" in name.lower()]


def _headers(headers: dict[str, str]) -> dict[str, str]:
    """Any but a key may choose a deployment or turn on a feature."""
    return {name: stand_in(value) for name, value in headers.items() if not keys.is_secret_header(name)}
