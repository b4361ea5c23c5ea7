"""A trial's messages, as `transcript.js` draws them."""

import msgspec
from msgspec import Struct

from steelyard.core.text import safe
from steelyard.core.transcript import Image, Message, Part, ToolCall
from steelyard.core.trial import Trial
from steelyard.reports.html.long_text import Text, shown

_HEADINGS = {"system": "System", "user": "Prompt", "assistant": "Reply", "tool": "Tool result"}


class CallView(Struct, gc=False):
    """A tool call, with each argument's name and value."""

    name: str
    values: list[tuple[str, Text]]


class ImageView(Struct, gc=False):
    """The place of an image in a message."""

    image: str
    """Its hash."""


class MessageView(Struct, omit_defaults=True, gc=False):
    """A message of the transcript."""

    role: str
    heading: str
    parts: list[Text | ImageView]
    reasoning: Text = ""
    calls: list[CallView] = []
    failed: bool = False
    skills: list[str] = []
    """Those that it loaded."""
    request: int | None = None
    """The number of the request that it answers, from 1, where that is known."""


def of(trial: Trial) -> list[MessageView]:
    """Each message, after its fixed turns."""
    request_numbers = {place: number for number, place in enumerate(trial.requests_by_reply(), 1)}
    views = []
    for place, message in enumerate(trial.transcript):
        views += [_view(turn, f"Fixed {_HEADINGS[turn.role].lower()}") for turn in message.fixed_turns]
        views.append(_view(message, _heading(message), request_numbers.get(place)))
    return views


def _heading(message: Message) -> str:
    if message.is_answer:
        return "User's answer"
    return "Tool error" if message.failed else _HEADINGS[message.role]


def _view(message: Message, heading: str, request: int | None = None) -> MessageView:
    return MessageView(
        role=message.role,
        heading=heading,
        parts=list(map(_part, message.parts)) or [shown(message.content)],
        reasoning=message.reasoning and shown(message.reasoning),
        calls=list(map(_call, message.tool_calls)),
        failed=message.failed,
        skills=list(map(safe, message.skills)),
        request=request,
    )


def _part(part: Part) -> Text | ImageView:
    return ImageView(safe(part.sha256)) if isinstance(part, Image) else shown(part.text)


def _call(call: ToolCall) -> CallView:
    if call.malformed is not None:
        return CallView(safe(call.name), [("malformed arguments", shown(call.malformed))])
    return CallView(safe(call.name), [(safe(name), _argument(value)) for name, value in call.arguments.items()])


def _argument(value: object) -> Text:
    return shown(value if isinstance(value, str) else msgspec.json.encode(value).decode())
