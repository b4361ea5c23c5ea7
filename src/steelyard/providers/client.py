"""One model request, from messages to a reply."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property, partial
from typing import Any

import msgspec
from msgspec.structs import replace

from steelyard.core import lazy
from steelyard.core.attempt import Attempt
from steelyard.core.case import Tool
from steelyard.core.errors import TrialError, UsageError
from steelyard.core.options import Options
from steelyard.core.transcript import Message
from steelyard.core.usage import Probes, Request
from steelyard.providers import bodies, budget, endings, faults, images, prices
from steelyard.providers.activity import Activity
from steelyard.providers.deadline import Clocks, Deadline, OutOfTimeError
from steelyard.providers.dialect import DIALECTS, Dialect, Sampling
from steelyard.providers.endings import Endings
from steelyard.providers.http import Headers, RejectedError, Sink
from steelyard.providers.limiter import Limiter, limiter_for
from steelyard.providers.prices import Terms
from steelyard.providers.providers import Endpoint
from steelyard.providers.reader import Reader, Reply
from steelyard.providers.retries import Tries

__all__ = ["Client", "OutOfTimeError"]

_ENCODE = msgspec.json.Encoder().encode
_ADAPTATIONS = 8
"""Times that one request may be rewritten to suit a server."""
_ENDING_CHECKS = 2
"""Times that a request is sent again to learn whether the server ever gives a finish reason."""
_PROBE = "In JSON or plain text, reply with the word: ready"
"""OpenAI rejects a JSON response format unless the prompt mentions JSON."""


class _MayBeTornError(Exception):
    """A stream has ended without a finish reason, and that may or may not be the server's way."""


class Client:
    """Calls one endpoint."""

    def __init__(
        self, endpoint: Endpoint, sampling: Sampling, options: Options, kind: type[Dialect] | None = None
    ) -> None:
        """`kind` is for an API that only agents speak, and so is not in DIALECTS."""
        self.endpoint = endpoint
        self.options = options
        self._lacks_level = _lacks_level(endpoint, sampling)
        dialect_class = kind or lazy.load(DIALECTS[endpoint.dialect])
        self.dialect: Dialect = dialect_class(endpoint, _in_own_words(endpoint, sampling))
        self._loading = asyncio.Lock()
        self._confirmed: bool | None = None
        self.probes = Probes()
        self._endings = Endings()

    @cached_property
    def _limiter(self) -> Limiter:
        return limiter_for(self.endpoint.base_url, self.options.rpm)

    @cached_property
    def _clocks(self) -> Clocks:
        return Clocks(self.options.timeout)

    def tries(self, messages: Sequence[Message] = ()) -> Tries:
        """The pacing and the retries of one more request."""
        subject = hash(tuple(message.content for message in messages)) if messages else None
        return Tries(self._limiter, self.options.retries, subject)

    def reader(self) -> Reader:
        """A reader for a request that is about to go out. Its clock starts once the connection pool is open."""
        _ = self.dialect.transport
        reader = self.dialect.reader()
        reader.endings = self._endings
        return reader

    async def complete(self, messages: Sequence[Message], tools: Sequence[Tool], attempt: Attempt) -> Reply:
        """Get one reply. Requests that fail on the way are counted on `attempt`."""
        tries = self.tries(messages)
        adaptations = 0
        ending_checks = min(_ENDING_CHECKS, self.options.retries)
        while True:
            await tries.wait_for_turn()
            stream = self.options.stream and self.dialect.can_stream(tools)
            fields = self.dialect.body(messages, tools, stream)
            try:
                async with self.dialect.exclusive():
                    return await self._send(fields, stream, tries, attempt, can_repeat=ending_checks > 0)
            except _MayBeTornError:
                ending_checks -= 1
                attempt.failed_requests += 1
                attempt.retries += 1
            except OutOfTimeError:
                attempt.failed_requests += 1
                raise
            except TrialError as error:
                attempt.failed_requests += 1
                images.stop_if_refused(error, messages)
                if adaptations < _ADAPTATIONS and self.dialect.adapt(error, fields):
                    adaptations += 1
                else:
                    await tries.back_off(error)
                attempt.retries += 1

    async def _send(
        self, fields: dict[str, Any], stream: bool, tries: Tries, attempt: Attempt, can_repeat: bool
    ) -> Reply:
        dialect = self.dialect
        if dialect.loads_models:
            await self._load()
        url = dialect.url(stream)
        body = _ENCODE(fields)
        headers = dialect.headers(url, body)
        await _let_others_catch_up()
        reader = self.reader()

        def observe(answered: Headers) -> None:
            tries.observe(answered)
            dialect.observe(answered)

        try:
            await self._within_deadline(reader, partial(dialect.transport.post, url, headers, body, observe))
            reply = reader.finish()
        except RejectedError as response:
            raise faults.from_response(response, dialect.has_answered, sent=body) from None
        except TrialError:
            self.count_torn(reader, self.endpoint.model, attempt)
            raise
        tries.succeeded()
        if reader.stop_is_assumed:
            self._check_ending(reader, attempt, can_repeat)
        await dialect.learn()
        dialect.review(reply)
        reply.request.request_bytes = len(body)
        self.charge(reply.request, reply.terms, self.endpoint.model)
        await _let_others_catch_up()
        return reply

    def _check_ending(self, reader: Reader, attempt: Attempt, can_repeat: bool) -> None:
        """Take a reply without a finish reason for whole only once repeats have shown that the server gives none."""
        has_calls = bool(reader.calls)
        if not self._endings.is_known(has_calls) and (can_repeat or not self.options.retries):
            self.count_torn(reader, self.endpoint.model, attempt)
            raise _MayBeTornError if can_repeat else endings.unconfirmed()
        self._endings.saw_no_reason(has_calls)

    async def _load(self) -> None:
        async with self._loading:
            if not self.dialect.loaded:
                await self.dialect.load(self.options.timeout)

    async def _within_deadline(self, reader: Reader, post: Callable[[Sink], Awaitable[None]]) -> None:
        """Read a response. Once the reply is complete, it does not matter how the connection ends."""
        deadline = Deadline(Activity(reader), self._clocks)
        try:
            with deadline:
                await post(deadline.feed)
        except TimeoutError:
            if not reader.complete:
                raise deadline.missed() from None
        except TrialError:
            if not reader.complete:
                raise

    def charge(self, request: Request, terms: Terms, model: str) -> None:
        """Fill in the cost of a request for `model`, or for the one that its reply names."""
        prices.charge(request, self.endpoint.provider, request.model or model, self.endpoint.price, terms)

    def count_torn(self, reader: Reader, model: str, attempt: Attempt) -> None:
        """Count what a reply had reported of its usage before it broke. The provider bills at least that."""
        reported = reader.request
        if reported.input_tokens or reported.cost_usd:
            least = replace(reported, output_tokens=reported.output_tokens or 0)
            self.charge(least, reader.terms, model)
            attempt.torn_cost_usd += least.cost_usd or 0
            budget.add_torn(least.cost_usd or 0)

    async def confirm(self) -> bool:
        """Check with one small request that the provider accepts the sampling and request fields that are set.

        Raises UsageError if it rejects them. False if a fault kept the answer open: the first trial then reports it.
        Nothing is sent where no field is set, where a request would load a model, or a second time.
        """
        if self._confirmed is None:
            needs_probe = self.dialect.sampling != Sampling() and not self.dialect.loads_models
            self._confirmed = await self._probe() if needs_probe else True
        return self._confirmed

    async def _probe(self) -> bool:
        attempt = Attempt()
        try:
            reply = await self.complete([Message("user", _PROBE)], (), attempt)
            self.probes += Probes(1, reply.request.cost_usd)
        except OutOfTimeError:
            self.probes += Probes(0, None)
            return True
        except TrialError as error:
            if error.kind == "request":
                raise UsageError(f"the provider rejects it: {error}") from None
            return False
        finally:
            self.probes += Probes(attempt.failed_requests, attempt.torn_cost_usd)
        return True

    async def confirm_thinking(self, probe: bool = True) -> str:
        """The fields that ask for thinking, once `confirm` has tried them. UsageError if they would have no effect."""
        if self._lacks_level:
            raise UsageError("Pi's models.json says that the model lacks it")
        fields = _spelled(self.dialect.thinking_fields())
        try:
            await self.dialect.check_thinking()
        except TrialError:
            return f"unconfirmed: {fields}"
        if probe and not await self.confirm():
            return f"unconfirmed: {fields}"
        return fields


def _let_others_catch_up() -> Awaitable[None]:
    """Trials that are ready together then parse together, grade together and send together.

    So no request's clock runs while a neighbour is graded, and code stays in the processor's caches.
    """
    return asyncio.sleep(0)


def _lacks_level(endpoint: Endpoint, sampling: Sampling) -> bool:
    """Whether the user's description of the model rules out the thinking level."""
    level = sampling.thinking or ""
    if endpoint.thinking_levels is None:
        return level != "off"
    return endpoint.thinking_levels.get(level, level) is None


def _in_own_words(endpoint: Endpoint, sampling: Sampling) -> Sampling:
    """The sampling, with the thinking level under the model's own name for it."""
    if sampling.thinking is None or sampling.thinking == "off" or not endpoint.thinking_levels:
        return sampling
    return replace(sampling, thinking=endpoint.thinking_levels.get(sampling.thinking) or sampling.thinking)


def _spelled(fields: dict[str, Any]) -> str:
    """Nested fields as `outer.inner=value`."""
    return ", ".join(f"{path}={str(value).lower()}" for path, value in bodies.leaves(fields))
