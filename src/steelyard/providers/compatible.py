"""What holds for the APIs that many servers and proxies copy: Chat Completions, Responses and Messages."""

import asyncio
import re
from collections.abc import Sequence

from steelyard.core.case import Tool
from steelyard.core.errors import TrialError, UsageError
from steelyard.core.provenance import LevelsSource
from steelyard.providers import model_facts, thinking, vertex
from steelyard.providers.addresses import join, server_root
from steelyard.providers.bodies import Body
from steelyard.providers.dialect import Dialect, Sampling
from steelyard.providers.http import Headers
from steelyard.providers.llama import LlamaServer
from steelyard.providers.model_facts import ModelFacts
from steelyard.providers.providers import Endpoint

_OPTIONAL = ("cache", "stream_options", "include", "cache_control")
_UNKNOWN_FIELD = re.compile(r"(?i)extra|unknown|unrecogni|unsupported|unexpected|additional|not (allowed|permitted)")
_NO_STREAMS = re.compile(r"(?i)verified to stream|\bstream(ing)?'? (is not|does not) support|not support streaming")
_SAMPLING_FIELDS = {"temperature", "top_p", "top_k", "min_p", "seed", "stop", "response_format", "logit_bias"}
_SAMPLING_FIELDS |= {"frequency_penalty", "presence_penalty", "repetition_penalty"}
"""Those that OpenRouter drops for a model that lacks them."""
_CACHE_STATUSES = {"x-openrouter-cache-status", "cf-aig-cache-status", "x-portkey-cache-status", "helicone-cache"}


class Compatible(Dialect):
    """Sends the optional fields that keep a measurement honest, and drops each one that a server rejects."""

    def __init__(self, endpoint: Endpoint, sampling: Sampling) -> None:
        super().__init__(endpoint, sampling)
        self.dropped = {"cache"} if endpoint.hosted else set()
        """The optional fields that are not sent."""
        self.facts = ModelFacts()
        self.llama: LlamaServer | None = None
        self._guessed: set[str] = set()
        self._streams = True
        self._says_llama = False
        self._asked_props = False
        self._discovered = False
        self._discovering = asyncio.Lock()
        if endpoint.provider == "openrouter":
            self.base_headers["x-openrouter-cache"] = "false"
        self._google: vertex.DefaultCredentials | None = None
        if endpoint.provider == "vertex" and endpoint.hosted and not endpoint.has_key:
            self._google = vertex.DefaultCredentials()

    def headers(self, url: str, body: bytes) -> dict[str, str]:
        if self._google:
            return self.base_headers | self._google.headers()
        return self.base_headers

    def can_stream(self, tools: Sequence[Tool]) -> bool:
        return self._streams

    def common_fields(self, stream: bool) -> Body:
        """The fields that all three APIs spell alike."""
        body: Body = {"model": self.endpoint.model}
        if stream:
            body["stream"] = True
        if "cache" not in self.dropped:
            body["cache"] = {"no-cache": True}
        if self.sampling.temperature is not None:
            body["temperature"] = self.sampling.temperature
        return body

    def thinking_fields(self) -> Body:
        if self.level is None:
            return {}
        if self.llama:
            return self.llama.thinking_fields(self.level)
        if self.level == "off" and self.endpoint.provider == "llamacpp":
            return LlamaServer().thinking_fields(self.level)
        return self.level_fields(self.level)

    def level_fields(self, level: str) -> Body:
        """The API's own fields for a thinking level."""
        raise NotImplementedError

    def models_url(self) -> str:
        """Where the service describes the model."""
        return join(self.endpoint.base_url, "/models")

    async def discover(self) -> None:
        if self._discovered:
            return
        async with self._discovering:
            if self._discovered:
                return
            if self.endpoint.provider == "llamacpp" or (self.level and not self.endpoint.hosted):
                await self._ask_props()
                self.served = self.llama.served if self.llama else None
            if self._needs_facts():
                await self._ask_facts()
            self._discovered = True

    def _needs_facts(self) -> bool:
        if not self.quirks.describes_models:
            return False
        if self.endpoint.provider == "openrouter" and self._sampling_fields():
            return True
        return bool(self.level) or (self.endpoint.hosted and self.limit.is_default)

    def _sampling_fields(self) -> list[str]:
        names = _SAMPLING_FIELDS & self.sampling.request.keys()
        if self.sampling.temperature is not None:
            names.add("temperature")
        return sorted(names)

    async def _props(self) -> LlamaServer | None:
        url = join(server_root(self.endpoint.base_url), "/props")
        return LlamaServer.from_props(await self.http.probe(url, self.base_headers))

    async def _ask_props(self) -> None:
        self.llama = await self._props()
        self._asked_props = self.llama is not None or self._says_llama

    async def _ask_facts(self) -> None:
        listing = await self.http.probe(self.models_url(), self.base_headers)
        self.facts = model_facts.in_listing(listing, self.endpoint.model)
        if self.facts.most_output:
            self.limit.cap(self.facts.most_output)
        if self.sampling.thinking == "max":
            self.level = thinking.highest(self.facts.levels or ()) or self.level

    def levels_source(self) -> LevelsSource:
        return "provider-listing" if self.facts.levels else super().levels_source()

    async def reports_vision(self) -> bool | None:
        if self.quirks.describes_models:
            listing = await self.http.probe(self.models_url(), self.base_headers)
            return model_facts.in_listing(listing, self.endpoint.model).has_vision
        if self.endpoint.hosted:
            return None
        server = self.llama or await self._props()
        return server.has_vision if server else None

    async def check_thinking(self) -> None:
        await self.discover()
        if self.level == "off":
            return
        parameters = self.facts.parameters
        if parameters and not any("reasoning" in name for name in parameters):
            raise UsageError("OpenRouter lists no reasoning for this model, and would ignore the level")
        if self.facts.levels and self.level not in self.facts.levels:
            raise UsageError(f"the provider lists only these levels for it: {', '.join(self.facts.levels)}")

    def check_request(self) -> None:
        super().check_request()
        parameters = self.facts.parameters
        if parameters and (ignored := [name for name in self._sampling_fields() if name not in parameters]):
            raise UsageError(f"OpenRouter lists no {' or '.join(ignored)} for this model, and would ignore it")

    def observe(self, headers: Headers) -> None:
        if _is_cached(headers):
            raise TrialError("cached", "a proxy answered from its response cache, so no model ran")
        if "x-litellm-version" in headers:
            self.dropped.discard("cache")
        if not self._says_llama and headers.get("server") == "llama.cpp":
            self._says_llama = True
            self.base_headers["connection"] = "close"  # it closes after a stream, whatever its headers promise

    async def learn(self) -> None:
        if self._says_llama and not self._asked_props:
            await self._ask_props()

    def adapt(self, error: TrialError, sent: Body) -> bool:
        optional = [name for name in _OPTIONAL if name in sent and name not in self.sampling.request]
        if error.kind == "request":
            named = [name for name in optional if name in self.dropped or re.search(rf"\b{name}\b", error.message)]
            if named:
                self.dropped.update(named)
                return True
            if sent.get("stream") and _NO_STREAMS.search(error.message):
                self._streams = False
                return True
        return super().adapt(error, sent) or self._guess_field(error, optional)

    def _guess_field(self, error: TrialError, optional: list[str]) -> bool:
        """Some servers do not say which field they mind. Guesses that do not help are taken back."""
        if error.kind != "request" or self.has_answered:
            return False
        if not (optional and _UNKNOWN_FIELD.search(error.message)):
            self.dropped -= self._guessed
            return False
        self._guessed.add(optional[0])
        self.dropped.add(optional[0])
        return True

    async def drops_tools(self) -> bool:
        return self.llama is not None and self.llama.supports_tools is False

    async def cuts_prompts(self) -> bool:
        """Ollama does, on every route but its own."""
        if self.endpoint.hosted:
            return False
        url = join(server_root(self.endpoint.base_url), "/api/show")
        return "modelfile" in await self.http.probe(url, self.base_headers, {"model": self.endpoint.model})


def _is_cached(headers: Headers) -> bool:
    """Whether a gateway says that a reply comes from its cache."""
    for name in _CACHE_STATUSES:
        if name in headers and "HIT" in headers[name].upper():
            return True
    return "x-litellm-cache-key" in headers
