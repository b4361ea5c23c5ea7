"""What the client needs to know about one API."""

import re
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import cached_property
from typing import Any, ClassVar

from msgspec import Struct

from steelyard.core.case import Tool
from steelyard.core.errors import TrialError, UsageError
from steelyard.core.provenance import LevelsSource, TargetFacts, ThinkingFacts
from steelyard.core.transcript import Message
from steelyard.providers import bodies, thinking, token_limit
from steelyard.providers.bodies import Body
from steelyard.providers.http import Headers, Http, Transport
from steelyard.providers.images import ImageFiles
from steelyard.providers.providers import Endpoint
from steelyard.providers.reader import Reader, Reply
from steelyard.providers.token_limit import TokenLimit

DIALECTS = {
    "chat": "providers.chat:Chat",
    "messages": "providers.messages:Messages",
    "responses": "providers.responses:Responses",
    "bedrock": "providers.bedrock:Bedrock",
    "vertex-claude": "providers.vertex_claude:VertexClaude",
    "ollama": "providers.ollama:Ollama",
    "local": "providers.local:Local",
}
_ONLY_WITH_TOOLS = ("tool_choice", "parallel_tool_calls", "toolConfig")
_EFFORT_FIELD = re.compile(r"(.*\.)?reasoning[._]effort")
_THINKING_SWITCH = re.compile(
    r"(.*\.)?(enable_thinking|think|thinking|thinking\.type|reasoning\.enabled"
    r"|thinking_budget|thinking\.budget_tokens|reasoning\.max_tokens)"
)


class Sampling(Struct, frozen=True, omit_defaults=True):
    """None leaves a setting to the provider."""

    temperature: float | None = None
    max_tokens: int | None = None
    thinking: str | None = None
    request: dict[str, Any] = {}
    """The user's own fields for every request."""


class Dialect:
    """One API, spoken to one endpoint. It must give `reader`, `url`, and the three kinds of fields in a body."""

    reader: ClassVar[type[Reader]]
    loads_models: ClassVar[bool] = False
    """Whether changing the model makes the server load another."""
    needs_limit: ClassVar[bool] = False
    """Whether every request gets a token limit, since the API demands one or its default is low."""

    def __init__(self, endpoint: Endpoint, sampling: Sampling) -> None:
        self.endpoint = endpoint
        self.sampling = sampling
        self.quirks = endpoint.quirks
        self.base_headers = {"content-type": "application/json", **self.auth(), **endpoint.headers}
        self.level = sampling.thinking
        """The thinking level that is sent. For `max`, it is the highest that the model has been found to take."""
        if self.level == "max" and not (endpoint.thinking_levels or {}).get("max"):
            self.level = self.quirks.highest_level
        self._first_level: str | None = None
        chosen_limits = [sampling.max_tokens, *map(sampling.request.get, token_limit.FIELDS)]
        self.limit = TokenLimit(
            chosen=next((limit for limit in chosen_limits if limit is not None), None),
            needs_default=self.needs_limit or self.quirks.low_default_limit,
            level=sampling.thinking,
        )
        self.images = ImageFiles()
        """Where the images of prompts are. Whoever sends any puts the suite's here."""
        self.served: str | None = None
        """The hash of what a local server has behind the model's name, once `discover` has asked."""
        self.has_answered = False
        self.has_reasoned = False

    # Connections

    @cached_property
    def http(self) -> Http:
        """The connection pool, opened on first use."""
        return Http(self.endpoint.base_url)

    @property
    def transport(self) -> Transport:
        """What carries the model requests."""
        return self.http

    def exclusive(self) -> AbstractAsyncContextManager[object]:
        """Held during a request, where the transport can carry only one at a time."""
        return nullcontext()

    async def close(self) -> None:
        """Close the connections."""
        if "http" in self.__dict__:
            await self.http.close()

    # Writing a request

    def url(self, stream: bool) -> str:
        """Where requests go."""
        raise NotImplementedError

    def auth(self) -> dict[str, str]:
        """The headers that carry the key."""
        key = self.endpoint.key
        if not key:
            return {}
        if header := self.endpoint.key_header:
            return {header: key}
        return {"authorization": f"Bearer {key}"}

    def headers(self, url: str, body: bytes) -> dict[str, str]:
        """The headers of one request."""
        return self.base_headers

    def can_stream(self, tools: Sequence[Tool]) -> bool:
        """Whether a request with these tools can be streamed."""
        return True

    def body(self, messages: Sequence[Message], tools: Sequence[Tool], stream: bool) -> Body:
        """One request."""
        body = self._own_fields([message for message in messages if not _is_blank(message)], tools, stream)
        if not self.sampling.request:
            return body
        extra = {name: value for name, value in self.placed_request.items() if tools or name not in _ONLY_WITH_TOOLS}
        return bodies.merged(body, extra)

    def _own_fields(self, messages: Sequence[Message], tools: Sequence[Tool], stream: bool) -> Body:
        body = self.conversation_fields(messages, tools, stream)
        if (limit := self.limit.of(body)) is not None:
            body = bodies.merged(body, self.limit_fields(limit))
        if self.level:
            body = bodies.merged(body, self.thinking_fields())
        return body

    def conversation_fields(self, messages: Sequence[Message], tools: Sequence[Tool], stream: bool) -> Body:
        """A request without its token limit, its thinking level and the user's own fields."""
        raise NotImplementedError

    def limit_fields(self, limit: int) -> Body:
        """The fields that set a token limit."""
        raise NotImplementedError

    def thinking_fields(self) -> Body:
        """The fields that ask for `level`, which is set. Raises UsageError where there are none."""
        raise NotImplementedError

    def place(self, request: Body) -> Body:
        """The user's own fields, under this API's names. Raises UsageError for one that it would ignore."""
        return request

    @cached_property
    def placed_request(self) -> Body:
        """The user's own fields as they are sent, without a token limit."""
        request = self.sampling.request
        return self.place({name: value for name, value in request.items() if name not in token_limit.FIELDS})

    # Before the first case

    async def discover(self) -> None:
        """Ask the server for what the target's settings depend on. Only the first call asks."""

    def engine_traits(self) -> Body:
        """What shapes replies and is in no request, where the model runs in Steelyard's own engine."""
        return {}

    def target_facts(self, thinking_facts: ThinkingFacts) -> TargetFacts:
        """What `discover` and the first check have found."""
        default_limit = self.limit.value if self.limit.is_default else None
        source = self.levels_source() if self.sampling.thinking else None
        return TargetFacts(thinking_facts, token_limit=default_limit, served=self.served, levels_source=source)

    def levels_source(self) -> LevelsSource:
        """What the model's thinking levels are known from."""
        return "models.json" if self.endpoint.thinking_levels != {} else "built-in"

    async def require_vision(self, name: str) -> None:
        """Raise UsageError if the model of this name is known to take no images."""
        await self.discover()
        if await self.lacks_vision():
            raise UsageError(f"{name} has no vision, and cases have images; choose a model that has")

    async def lacks_vision(self) -> bool:
        """Whether the model is known to take no images. Some servers would drop them and answer anyway."""
        if self.endpoint.has_vision is not None:
            return not self.endpoint.has_vision
        return await self.reports_vision() is False

    async def reports_vision(self) -> bool | None:
        """Whether the server says that the model takes images. None if it does not say."""
        return None

    async def check_thinking(self) -> None:
        """Raise UsageError if the server would accept the thinking level and ignore it."""

    def check_request(self) -> None:
        """Raise UsageError for a field of the user's that would be ignored, or would undo another setting."""
        if not self.sampling.request:
            return
        own = dict(bodies.leaves(self._own_fields([], (), stream=False)))
        for path, value in bodies.leaves(self.placed_request):
            if own.get(path, value) != value:
                raise UsageError(f"request sets {path}, which is already sent as {own[path]!r}; drop one of the two")
            if self.level and path not in own and _contradicts(self.level, path, value):
                raise UsageError(f"request sets {path} to {value!r}, which contradicts thinking; drop one of the two")

    # Learning from replies

    def observe(self, headers: Headers) -> None:
        """Learn from the headers of a good reply, or raise if it must not be scored."""

    async def learn(self) -> None:
        """Ask the server about itself, once a good reply has shown what it is."""

    def review(self, reply: Reply) -> None:
        """Take note of a good reply, and correct what a server is known to misreport."""
        self.has_answered = True
        if reply.message.reasoning or reply.request.reasoning_tokens:
            self.has_reasoned = True

    def adapt(self, error: TrialError, sent: Body) -> bool:
        """Change how requests are written after a rejection. True when it is worth sending again."""
        return self.limit.lower(error, sent) or self._lower_level(error, sent)

    def _lower_level(self, error: TrialError, sent: Body) -> bool:
        """Step `max` down to a level that the model takes. After its first answer, the level stays."""
        if self.sampling.thinking != "max" or self.level is None or error.kind != "request":
            return False
        rejected = self.thinking_fields()
        if not bodies.contains(sent, rejected):
            return True  # another request has lowered it since
        if self.has_answered:
            return False
        has_switch = self.quirks.thinking_style in ("switch", "together")
        lower = thinking.after_rejection(self.level, error, self.endpoint.model, has_switch)
        if lower is None:
            self.level = self._first_level or self.level  # the level was not the cause
            return False
        self._first_level = self._first_level or self.level
        self.level = lower
        return self.thinking_fields() != rejected

    async def drops_tools(self) -> bool:
        """Whether the server is known to ignore the tools that it is offered."""
        return False

    async def cuts_prompts(self) -> bool:
        """Whether the server is known to cut a prompt that does not fit, and to answer the rest."""
        return False

    # Models in memory

    def load_options(self) -> Body:
        """The settings for which the server loads the same model again."""
        return {}

    @property
    def loaded(self) -> bool:
        """Whether `load` has nothing to do."""
        return True

    async def load(self, timeout: float) -> None:
        """Make the model ready, so that loading is not timed as a reply."""

    async def unload(self) -> None:
        """Free the model's memory for another."""


def _contradicts(level: str, path: str, value: object) -> bool:
    """Whether a field, in any API's spelling, asks for other thinking than this level."""
    if value is None:
        return False
    if _EFFORT_FIELD.fullmatch(path):
        return value != ("none" if level == "off" else level)
    if _THINKING_SWITCH.fullmatch(path):
        turns_off = value in (False, "disabled")
        return turns_off != (level == "off")
    return False


def _is_blank(message: Message) -> bool:
    """Whether it is a reply with nothing but reasoning. Servers reject those in a history."""
    return message.role == "assistant" and not message.tool_calls and not message.content.strip()
