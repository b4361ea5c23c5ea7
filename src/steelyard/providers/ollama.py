"""Ollama's own API, which unlike its /v1 can be told never to cut a prompt."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from steelyard.core.case import Tool
from steelyard.core.errors import TrialError, UsageError, unknown
from steelyard.core.identity import digest
from steelyard.core.transcript import Message
from steelyard.providers import bodies, faults
from steelyard.providers.addresses import join, server_root
from steelyard.providers.bodies import Body
from steelyard.providers.chat import function_tools
from steelyard.providers.dialect import Dialect
from steelyard.providers.http import RejectedError
from steelyard.providers.images import ImageFiles, images_in, text_with_places
from steelyard.providers.ollama_reader import OllamaReader

_TOP_LEVEL = ("options", "format", "think", "keep_alive", "logprobs", "top_logprobs")
_LOAD_OPTIONS = ("num_ctx", "num_batch", "num_gpu", "num_thread", "main_gpu", "use_mmap")
_OPTIONS = (
    *("temperature", "top_p", "top_k", "min_p", "typical_p", "seed", "stop"),
    *("presence_penalty", "frequency_penalty", "repeat_penalty", "repeat_last_n"),
    *("num_predict", "num_keep", *_LOAD_OPTIONS),
)
_LOADING_SECONDS = 600
_WEIGHTS = re.compile(r"sha256[-:]([0-9a-f]{64})")


class Ollama(Dialect):
    """Loads the model before the first timed request, and unloads it when another takes over."""

    reader = OllamaReader
    loads_models = True
    _loaded = False
    _description: dict[str, Any] | None = None
    """What /api/show says of the model. Empty if it did not answer."""

    def _api(self, route: str) -> str:
        return join(server_root(self.endpoint.base_url), f"/api/{route}")

    async def _call(self, route: str, body: object = None, timeout: float = 30) -> dict[str, Any]:
        try:
            answer = await self.http.fetch(self._api(route), self.base_headers, body, timeout)
            return msgspec.json.decode(answer, type=dict[str, Any])
        except RejectedError as response:
            error = faults.from_response(response)
            if error.kind == "model" and body:
                error.message += f"; get it with: ollama pull {self.endpoint.model}"
            raise error from None
        except msgspec.DecodeError:
            raise TrialError("protocol", f"/api/{route} did not answer as Ollama does") from None

    def url(self, stream: bool) -> str:
        return self._api("chat")

    def conversation_fields(self, messages: Sequence[Message], tools: Sequence[Tool], stream: bool) -> Body:
        body: Body = {
            "model": self.endpoint.model,
            "messages": _history(messages, self.images),
            "stream": stream,
            "truncate": False,
            "shift": False,
        }
        if self.sampling.temperature is not None:
            body["options"] = {"temperature": self.sampling.temperature}
        if tools:
            body["tools"] = function_tools(tools)
        return body

    def limit_fields(self, limit: int) -> Body:
        return {"options": {"num_predict": limit}}

    def thinking_fields(self) -> Body:
        if self.level in ("minimal", "xhigh"):
            raise UsageError("Ollama's levels are off, low, medium, high and max")
        return {"think": False if self.level == "off" else self.level}

    def place(self, request: Body) -> Body:
        """Sampling goes in `options`. Ollama ignores whatever it does not know."""
        placed: Body = {}
        for name, value in request.items():
            if name in _TOP_LEVEL:
                field = {name: value}
            elif name in _OPTIONS:
                field = {"options": {name: bodies.as_list(value) if name == "stop" else value}}
            elif name == "response_format":
                field = _format(value)
            else:
                known = (*_TOP_LEVEL, *_OPTIONS, "response_format")
                raise UsageError(f"Ollama would ignore an {unknown('field', name, known)}")
            placed = bodies.merged(placed, field)
        return placed

    def adapt(self, error: TrialError, sent: Body) -> bool:
        return False  # no request is tried before the first case, so a lower level would go unrecorded

    def _load_request(self) -> Body:
        """A request without messages loads the model, with the options that its trials will have."""
        body = self.body([], (), stream=False)
        body.pop("think", None)
        return body

    async def capabilities(self, model: str) -> list[str]:
        """What a model can do, such as `completion`, `tools`, `thinking` or `embedding`."""
        return list((await self._call("show", {"model": model})).get("capabilities") or ["completion"])

    async def chat_models(self) -> list[str]:
        """Every installed model that can chat."""
        names = [str(entry["name"]) for entry in (await self._call("tags")).get("models") or []]
        return [name for name in sorted(names) if "completion" in await self.capabilities(name)]

    async def discover(self) -> None:
        if self._description is None:
            shown = await self.http.probe(self._api("show"), self.base_headers, {"model": self.endpoint.model})
            self._description = shown
            self.served = _served(shown)

    async def reports_vision(self) -> bool | None:
        await self.discover()
        capabilities = (self._description or {}).get("capabilities")
        return "vision" in capabilities if capabilities else None

    async def check_thinking(self) -> None:
        if self.sampling.thinking != "off" and "thinking" not in await self.capabilities(self.endpoint.model):
            raise UsageError(f"{self.endpoint.model} has no thinking mode in Ollama")

    def load_options(self) -> Body:
        options = self.placed_request.get("options")
        if not isinstance(options, dict):
            return {}
        return {name: options[name] for name in _LOAD_OPTIONS if name in options}

    @property
    def loaded(self) -> bool:
        return self._loaded

    async def load(self, timeout: float) -> None:
        await self._call("chat", self._load_request(), max(timeout, _LOADING_SECONDS))
        self._loaded = True

    async def unload(self) -> None:
        self._loaded = False
        await self.http.probe(self._api("chat"), self.base_headers, self._load_request() | {"keep_alive": 0})


def _served(description: dict[str, Any]) -> str | None:
    """A name can be pulled or created anew. Its Modelfile names the weights by hash. Parameters come in any order."""
    weights = _WEIGHTS.findall(str(description.get("modelfile")))
    if not weights:
        return None
    parameters = sorted(str(description.get("parameters")).splitlines())
    return digest([weights, parameters, description.get("template"), description.get("system")])


def _history(messages: Sequence[Message], images: ImageFiles) -> list[Body]:
    """A result names the tool of the latest call with its id. Ids repeat where the server gives none."""
    tool_names: dict[str, str] = {}
    history = []
    for message in messages:
        tool_names |= {call.id: call.name for call in message.tool_calls}
        history.append(_message(message, tool_names, images))
    return history


def _message(message: Message, tool_names: dict[str, str], images: ImageFiles) -> Body:
    encoded: Body = {"role": message.role, "content": message.content}
    if attached := images_in(message):
        encoded["content"] = text_with_places(message)
        encoded["images"] = list(map(images.base64, attached))
    if message.tool_calls:
        encoded["thinking"] = message.reasoning
        encoded["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}} for call in message.tool_calls
        ]
    if message.tool_call_id:
        encoded["tool_call_id"] = message.tool_call_id
        encoded["tool_name"] = tool_names[message.tool_call_id]
    return encoded


def _format(response_format: Any) -> Body:
    """Ollama's field for a `response_format` of Chat Completions."""
    match response_format:
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            return {"format": schema}
        case {"type": "json_object"}:
            return {"format": "json"}
        case {"type": "text"}:
            return {}
    raise UsageError('request.response_format needs the type "json_object", or "json_schema" with json_schema.schema')
