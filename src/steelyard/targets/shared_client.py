"""An endpoint's replies: from a recording where there is one, and otherwise from the model."""

from collections.abc import Sequence
from functools import cached_property, partial

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from steelyard.core.attempt import Attempt
from steelyard.core.case import Tool
from steelyard.core.errors import TrialError
from steelyard.core.identity import digest
from steelyard.core.recording import RecordedReply, Signature, encode, key_of, mark_of
from steelyard.core.sharing import Sharing
from steelyard.core.transcript import Message
from steelyard.core.trial import Stop
from steelyard.core.usage import Request
from steelyard.providers.client import Client
from steelyard.providers.deadline import OutOfTimeError
from steelyard.providers.prices import Terms
from steelyard.targets import fork_cache

_NO_MARK = mark_of("")
_USUAL_TERMS = Terms()


class Answer(Struct, tag="answer", array_like=True, omit_defaults=True, gc=False):
    """A reply, without what it used."""

    message: Message
    stop: Stop
    terms: Terms | None = None
    tools_were_dropped: bool = False
    """Whether the server is known to have ignored the tools on offer."""


class _OwnFailure(Struct, tag="failure", array_like=True):
    """The model ran out of time, or wrote a call that the server could not read.

    That is its answer, and no outage. Were the second trial to ask again, it would have had two chances.
    """

    message: str
    is_out_of_time: bool


_DECODE = msgspec.json.Decoder(Answer | _OwnFailure).decode


class _Constants(Struct):
    """What all requests of a target have in common."""

    hash: bytes
    first_marks: str
    last_marks: str


class SharedClient:
    """A request is known by all that its body is written from, so that adapting it to a server causes no fork."""

    def __init__(self, client: Client, key_variable: str | None, fingerprint: str | None) -> None:
        """`fingerprint` covers how this release writes requests. A key is known by its name, as it may be renewed."""
        self._client = client
        self._key_variable = key_variable
        self._fingerprint = fingerprint

    @cached_property
    def _constants(self) -> _Constants:
        """First needed once the server has said what it serves."""
        client = self._client
        endpoint = client.endpoint
        address = endpoint.base_url, endpoint.provider, endpoint.dialect, self._key_variable
        model = endpoint.model, client.dialect.served
        settings = client.dialect.sampling, client.options.stream, self._fingerprint
        whole_endpoint = asdict(replace(endpoint, key=None, price=None))
        return _Constants(
            digest([whole_endpoint, address, model, settings]).encode(),
            mark_of(address) + mark_of(model),
            mark_of(digest(settings)) + mark_of(digest(endpoint.headers)),
        )

    async def complete(
        self, messages: Sequence[Message], tools: Sequence[Tool], attempt: Attempt
    ) -> tuple[Answer, Request]:
        """One reply, and what it used. Raises what `Client.complete` does."""
        sharing = attempt.sharing
        signature = self._signature(messages, tools)
        if sharing and sharing.following and (recorded := sharing.find(signature)) and (content := _content(recorded)):
            sharing.take(signature, recorded)
            return self._replay(content, recorded.usage_to_charge(), attempt)
        try:
            reply = await self._client.complete(messages, tools, attempt)
        except (OutOfTimeError, TrialError) as error:
            if sharing:
                _record_own_failure(sharing, signature, error)
            raise
        answer = Answer(reply.message, reply.stop)
        if reply.terms != _USUAL_TERMS:
            answer.terms = reply.terms
        if tools and not reply.message.tool_calls:
            answer.tools_were_dropped = await self._client.dialect.drops_tools()
        if sharing:
            if sharing.following:
                fork_cache.note_reply(sharing, signature, reply.request, partial(self._charge, reply.request, answer))
            sharing.record(signature, reply.request, answer)
        return answer, reply.request

    def _replay(self, content: Answer | _OwnFailure, request: Request, attempt: Attempt) -> tuple[Answer, Request]:
        if isinstance(content, _OwnFailure):
            attempt.failed_requests += 1
            if content.is_out_of_time:
                raise OutOfTimeError(content.message)
            raise TrialError("malformed_call", content.message)
        self._charge(request, content)
        return content, request

    def _charge(self, request: Request, answer: Answer) -> None:
        self._client.charge(request, answer.terms or _USUAL_TERMS, self._client.endpoint.model)

    def _signature(self, messages: Sequence[Message], tools: Sequence[Tool]) -> Signature:
        constants = self._constants
        request = constants.hash + encode(messages)
        system_mark = mark_of(messages[0].content) if messages[0].role == "system" else _NO_MARK
        tools_mark = _NO_MARK
        if tools:
            offered = [(tool.name, tool.description, tool.parameters) for tool in tools]
            request += encode(offered)
            tools_mark = mark_of(offered)
        marks = f"{constants.first_marks}{system_mark}{tools_mark}{constants.last_marks}"
        return Signature(key_of(request), marks, messages[-1].role == "tool")


def _content(recorded: RecordedReply) -> Answer | _OwnFailure | None:
    """None for a form that this release cannot read."""
    try:
        content: Answer | _OwnFailure = _DECODE(recorded.content)
    except ValueError:
        return None
    return content


def _record_own_failure(sharing: Sharing, signature: Signature, error: OutOfTimeError | TrialError) -> None:
    is_out_of_time = isinstance(error, OutOfTimeError)
    if isinstance(error, OutOfTimeError) or error.kind == "malformed_call":
        sharing.fork(signature, None if is_out_of_time else 0)
        sharing.record(signature, Request(latency_ms=0), _OwnFailure(str(error), is_out_of_time))
