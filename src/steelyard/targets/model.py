"""A model endpoint as a target, with the one tool loop."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from steelyard.core.attempt import Attempt
from steelyard.core.case import Case, Task, Tool
from steelyard.core.errors import TrialError, UsageError
from steelyard.core.identity import CaseKey, digest
from steelyard.core.options import Options, Thinking
from steelyard.core.provenance import TargetFacts, ThinkingFacts
from steelyard.core.secrets import clip
from steelyard.core.transcript import Message, ToolCall, with_fixed_turns
from steelyard.core.usage import Probes, Request
from steelyard.host.files import read_text
from steelyard.providers import addresses, extras, fingerprint, prices, providers, stops, thinking
from steelyard.providers.client import Client
from steelyard.providers.deadline import OutOfTimeError
from steelyard.providers.dialect import Sampling
from steelyard.providers.prices import Price
from steelyard.targets import display, failures
from steelyard.targets.base import Session
from steelyard.targets.limits import TrialLimits
from steelyard.targets.shared_client import SharedClient
from steelyard.targets.tools import run_tool
from steelyard.targets.user import SimulatedUser
from steelyard.targets.validation import validate

Positive = Annotated[int, Meta(ge=1)]
HOSTED_JOBS = 8


class Model(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An endpoint, named `provider/name`. Sampling is the provider's default unless set."""

    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    system: str | None = None
    temperature: Annotated[float, Meta(ge=0, le=10)] | None = None
    max_tokens: Positive | None = None
    thinking: Thinking | None = None
    max_turns: Positive = 20
    """Replies that one prompt may take."""
    max_requests: Positive | None = None
    """Replies that one trial may take."""
    tools: list[str] | None = None
    """Offer only these of a case's tools."""
    price: Price | None = None
    request: dict[str, Any] = {}
    """Further fields for the body of every request, such as `top_p` or `response_format`."""
    headers: dict[str, str] = {}
    """Further headers. `${NAME}` in a value stands for an environment variable."""
    system_files: list[Path] = []
    """Files whose text is added to `system` when the model is made."""

    def __post_init__(self) -> None:
        validate(self)
        if self.system_files:
            texts = [self.system, *(read_text(Path(path)) for path in self.system_files)]
            msgspec.structs.force_setattr(self, "system", "\n\n".join(filter(None, texts)))
            msgspec.structs.force_setattr(self, "system_files", [])
        extras.check_request(self.request, self.max_tokens)
        extras.check_headers(self.headers)

    def __repr__(self) -> str:
        return display.shown(self)

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return display.shown_settings(self)

    def client(self, options: Options) -> Client:
        """A client for this endpoint."""
        endpoint = providers.resolve(self.model, self.base_url, self.api_key_env, extras.sent_headers(self.headers))
        if self.price is not None:
            endpoint = msgspec.structs.replace(endpoint, price=self.price)
        level = thinking.highest_in_map(endpoint.thinking_levels) if self.thinking == "max" else self.thinking
        return Client(endpoint, Sampling(self.temperature, self.max_tokens, level, self.request), options)

    def connect(self, options: Options) -> "ModelSession":
        """Resolve the provider, address and key."""
        return ModelSession(self, self.client(options))


class ModelSession(Session):
    """Runs tasks on one endpoint."""

    takes_images = True

    def __init__(self, model: Model, client: Client) -> None:
        self.model = model
        self.client = client
        endpoint = client.endpoint
        address = addresses.public_form(endpoint.base_url)
        self.settings = msgspec.to_builtins(msgspec.structs.replace(model, base_url=address or None, api_key_env=None))
        if model.request:
            self.settings["request"] = extras.stored_request(model.request)
        if model.headers:
            self.settings["headers"] = extras.stored_headers(model.headers)
        self.jobs = 1 if addresses.is_local(endpoint.base_url) else HOSTED_JOBS
        with self._naming_the_settings():
            client.dialect.check_request()  # as far as that needs no server
        if client.dialect.loads_models:
            self.resident = digest([address, endpoint.model, client.dialect.load_options()])
        self.requests = fingerprint.of_requests(client.dialect)
        self._replies = SharedClient(client, model.api_key_env, self.requests)

    @property
    def priced(self) -> bool:  # type: ignore[override]
        return prices.is_known(self.client.endpoint.provider, self.client.endpoint.model, self.client.endpoint.price)

    def opening(self, task: Task) -> list[Message]:
        return super().opening(msgspec.structs.replace(task, system=self._system(task)))

    def _system(self, task: Task) -> str:
        return "\n\n".join(filter(None, (self.model.system, task.system)))

    @property
    def probes(self) -> Probes:  # type: ignore[override]
        return self.client.probes

    def check_cases(self, cases: Sequence[Case], keys: Mapping[str, CaseKey]) -> None:
        for case in cases:
            if case.images:
                self.client.dialect.images.include(case.image_files())

    async def check_vision(self) -> None:
        """Raise UsageError if it is to be sent images, and is known to take none."""
        dialect = self.client.dialect
        if dialect.images:
            await dialect.require_vision(self.model.model)

    async def prepare(self) -> TargetFacts:
        await self.client.dialect.discover()
        await self.check_vision()
        if self.accepted:
            facts = await self._check_settings(probe=False)
            if not facts.differences(self.accepted):
                return facts
        return await self._check_settings(probe=True)

    async def _check_settings(self, probe: bool) -> TargetFacts:
        dialect = self.client.dialect
        with self._naming_the_settings():
            dialect.check_request()
            if level := self.model.thinking:
                fields = await (self._confirm_thinking() if probe else self.client.confirm_thinking(probe=False))
                return dialect.target_facts(ThinkingFacts(level, fields))
            if probe and (self.model.temperature is not None or self.model.request):
                await self.client.confirm()
        return dialect.target_facts(ThinkingFacts("default", "provider-default"))

    async def _confirm_thinking(self) -> str:
        """The fields that ask for the thinking level, once the provider has accepted them."""
        dialect = self.client.dialect
        first_tried = dialect.thinking_fields()
        fields = await self.client.confirm_thinking()
        if self.model.thinking == "off" and dialect.has_reasoned:
            raise UsageError(f"it was sent {fields}, and still reasoned")
        if dialect.thinking_fields() != first_tried:  # a rejection has lowered the level or the budget
            return await self.client.confirm_thinking()
        return fields

    @contextlib.contextmanager
    def _naming_the_settings(self) -> Iterator[None]:
        """Say of a refusal which model it is about, and what was asked of that model."""
        model = self.model
        asked = []
        if model.thinking:
            asked.append(f"think at level {model.thinking}")
        if model.temperature is not None:
            asked.append(f"use temperature {model.temperature:g}")
        if model.request:
            asked.append(f"take {', '.join(model.request)} in its request")
        try:
            yield
        except UsageError as error:
            raise UsageError(f"{model.model} cannot {' and '.join(asked)}: {error}") from None

    async def attempt(self, task: Task, attempt: Attempt) -> None:
        await self.client.dialect.discover()  # a judge is not prepared
        if system := self._system(task):
            attempt.messages.append(Message("system", system))
        tools = [tool for tool in _tools(task) if self.model.tools is None or tool.name in self.model.tools]
        limits = TrialLimits(self.model.max_turns, self.model.max_requests, case_turns=task.turns)
        user = SimulatedUser(task.user, attempt) if task.user else None
        try:
            for prompt in task.messages():
                attempt.messages.append(prompt)
                await self._converse(prompt.step, user, tools, limits, attempt)
                if attempt.failure:
                    return
        except OutOfTimeError as error:
            self._charge_timeout(attempt)
            attempt.give_up("limit", str(error))
        except TrialError as error:
            self._fail_or_raise(error, bool(tools), attempt)

    def _fail_or_raise(self, error: TrialError, has_tools: bool, attempt: Attempt) -> None:
        """End the attempt as a failure where the fault is the model's own, and otherwise raise it."""
        endpoint = self.client.endpoint
        if endpoint.dialect == "chat" and "/v1/responses" in error.message:
            advice = f"It needs the Responses API: write {endpoint.provider}-responses/{endpoint.model}"
            raise TrialError("setup", f"{error} {advice}")
        if error.kind == "malformed_call":
            attempt.give_up("finished", failures.malformed_call(error))
        elif error.kind == "no_tools" and has_tools:
            attempt.give_up("finished", f"the server cannot do tools: {error}")
        elif error.kind == "context" and attempt.requests:
            attempt.give_up("limit", failures.outgrew_context(error))
        else:
            raise error

    def _charge_timeout(self, attempt: Attempt) -> None:
        """Count the request that was cut, in its own step. What it used is unknown."""
        cut = Request(step=attempt.messages[-1].step, latency_ms=self.client.options.timeout * 1000)
        attempt.requests.append(cut)
        attempt.failed_requests -= 1

    async def _converse(
        self, step: int, user: SimulatedUser | None, tools: Sequence[Tool], limits: TrialLimits, attempt: Attempt
    ) -> None:
        """Answer one prompt, running the model's calls until it stops making them and asks the user nothing."""
        offered = {tool.name: tool for tool in tools}
        turns = 0
        while not limits.ends_step(turns):
            if reason := limits.bars_request(turns, len(attempt.requests)):
                attempt.give_up("limit", reason)
                return
            calls = await self._take_turn(step, tools, attempt)
            turns += 1
            if attempt.failure:
                return
            if not calls:
                answer = await user.follow_up() if user and not limits.ends_step(turns) else None
                if answer is None:
                    return
                attempt.messages.append(answer)
            if any(call.name in offered and offered[call.name].result is None for call in calls):
                return
            for call in calls:
                attempt.messages.append(await run_tool(call, offered, step))

    async def _take_turn(self, step: int, tools: Sequence[Tool], attempt: Attempt) -> list[ToolCall]:
        """Add one reply to the attempt. Returns the calls that it makes."""
        sent = with_fixed_turns(_answered(attempt.messages))
        reply, request = await self._replies.complete(sent, tools, attempt)
        reply.message.step = step
        request.step = step
        if _seems_cut(sent, request):
            await self._note_cut_prompt(attempt)
        attempt.messages.append(reply.message)
        attempt.requests.append(request)
        attempt.stop = reply.stop
        if self.model.thinking == "off" and reply.message.reasoning:
            attempt.warn("the model reasoned although thinking is off")
        if unparsed := next(filter(stops.is_unparsed, reply.message.tool_calls), None):
            attempt.give_up("finished", failures.malformed_call(clip(unparsed.malformed or "")))
        elif reply.tools_were_dropped:
            attempt.give_up("finished", "the server cannot do tools: the model's chat template has none")
        elif reply.stop == "truncated":
            attempt.give_up("truncated", failures.CUT_OFF)
        return reply.message.tool_calls

    async def _note_cut_prompt(self, attempt: Attempt) -> None:
        """Raise where the server is known to cut prompts. Another may only count in its own way."""
        if await self.client.dialect.cuts_prompts():
            attempt.failed_requests += 1
            raise TrialError("context", "Ollama cut the prompt, which does not fit in its context")
        attempt.warn(
            "the server counted far fewer input tokens than were sent, so it may have truncated the prompt; "
            "give it a larger context"
        )

    async def unload(self) -> None:
        await self.client.dialect.unload()

    async def close(self) -> None:
        await self.client.dialect.close()


def _tools(task: Task) -> Sequence[Tool]:
    """The case's tools, and those of its workspace that they do not replace."""
    if task.workspace is None:
        return task.tools
    from steelyard.environments.workspace import as_workspace
    from steelyard.targets import workspace_tools

    own = workspace_tools.tools(as_workspace(task.workspace))
    by_name = {tool.name: tool for tool in (*own, *task.tools)}
    return list(by_name.values())


def _answered(messages: list[Message]) -> list[Message]:
    """The history with a result for each call that ended an earlier step: servers reject a call without one."""
    if messages[-1].step == 0:
        return messages
    history = []
    for message, following in zip(messages, [*messages[1:], messages[-1]], strict=True):
        history.append(message)
        if following.role != "tool":
            history += [Message("tool", "done", tool_call_id=call.id) for call in message.tool_calls]
    return history


def _seems_cut(messages: list[Message], request: Request) -> bool:
    """A word is at least one token, so far fewer tokens than words means that the server cut the prompt."""
    tokens = request.input_tokens
    if not tokens or (request.request_bytes or 0) <= max(4000, 2.5 * tokens):  # quicker than counting words
        return False
    words = sum(len(message.content.split()) for message in messages)
    return words > 500 and tokens < 0.7 * words
