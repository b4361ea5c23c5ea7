"""A trial's requests, as `requests.js` draws them: the tokens of each, and its bytes by part."""

from collections import Counter

import msgspec
from msgspec import Struct

from steelyard.core.images import images_of
from steelyard.core.text import safe
from steelyard.core.trial import Trial
from steelyard.core.usage import Request

_PART_NAMES = {"system": "system", "user": "prompts", "assistant": "replies", "tool": "tool results"}

Sizes = dict[str, int]
"""Bytes, by the name of a part."""


class RequestView(Struct, omit_defaults=True, rename="camel", gc=False):
    """One request. A figure that is unknown is left out."""

    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    bytes: int | None = None
    parts: Sizes = {}
    is_estimated: bool = False
    """Whether the parts were estimated from the transcript, and not measured on the wire."""
    prefix_break: str | None = None


def of(trial: Trial) -> list[RequestView]:
    """In the order in which they were sent."""
    estimates = _estimated_parts(trial) or [{} for _ in trial.requests]
    unseen = "images, tools and framing" if images_of(trial.transcript) else "tools and framing"
    return [_view(request, estimate, unseen) for request, estimate in zip(trial.requests, estimates, strict=True)]


def _estimated_parts(trial: Trial) -> list[Sizes]:
    """For each request, the bytes of the messages before its reply. Empty unless the two are one to one."""
    replies = trial.requests_by_reply()
    if not replies:
        return []
    estimates = []
    sent = Counter[str]()
    for place, message in enumerate(trial.transcript):
        for turn in message.fixed_turns:
            sent["prompts"] += _size(turn.content)
        if place in replies:
            estimates.append(dict(sent))
        calls = sum(_size((call.name, call.arguments)) for call in message.tool_calls)
        sent[_PART_NAMES[message.role]] += _size(message.content) + calls
    return estimates


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))


def _view(request: Request, estimate: Sizes, unseen: str) -> RequestView:
    """`unseen` names the bytes that the transcript does not account for."""
    size = request.request_bytes
    view = RequestView(request.input_tokens, request.cache_read_tokens, request.output_tokens, size)
    view.prefix_break = request.prefix_break and safe(request.prefix_break)
    if size is None:
        return view
    if request.messages_bytes is not None:
        measured = {"system": request.system_bytes, "tools": request.tools_bytes, "messages": request.messages_bytes}
        view.parts = {name: part for name, part in measured.items() if part}
        rest = "framing"
    elif estimate and sum(estimate.values()) <= size:
        view.parts = estimate
        view.is_estimated = True
        rest = unseen
    else:
        rest = "not split"
    view.parts[rest] = max(0, size - sum(view.parts.values()))
    return view
