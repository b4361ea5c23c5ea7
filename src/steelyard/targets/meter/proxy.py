"""The meter of one trial: it checks the token, adds the key, forwards bytes unchanged and reads them on the way."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import NamedTuple

from steelyard.core.errors import KINDS, TrialError
from steelyard.core.secrets import clip, redact
from steelyard.core.usage import Request
from steelyard.providers import faults
from steelyard.providers.activity import Activity
from steelyard.providers.client import Client
from steelyard.providers.http import Headers, RejectedError
from steelyard.providers.reader import Reader, Reply
from steelyard.providers.retries import Tries
from steelyard.targets import failures
from steelyard.targets.meter.conversations import Conversations
from steelyard.targets.meter.exchange import Exchange
from steelyard.targets.meter.held_reply import HeldReply
from steelyard.targets.meter.ledger import Ledger
from steelyard.targets.meter.parts import Parts, split, without_images
from steelyard.targets.meter.playback import Playback
from steelyard.targets.meter.signature import signature
from steelyard.targets.meter.upstream import APIS, TOKEN_HEADERS, Upstream
from steelyard.targets.meter.volatile import Replacements

_FREE_ROUTES = {("POST", "/v1/messages/count_tokens"): "messages", ("GET", "/v1/models"): "chat"}
"""Routes that call no model. All others are refused, so the token is worth less than the key."""
_HOP = {"host", "connection", "keep-alive", "upgrade", "te", "expect", "transfer-encoding", "content-length"}
_NOT_SENT = _HOP | {"accept-encoding", *TOKEN_HEADERS, "api-key", "proxy-authorization"}
_NOT_RETURNED = _HOP | {"content-encoding", "set-cookie"}
_ADAPTABLE = {"request", "context", "no_tools"}
"""Rejections that an agent may get past by itself, by compacting or by dropping a field."""
_ADAPTATIONS = 3
_MOST_BYTES_A_TOKEN = 8
_SMALLEST_CONTEXT = 1000
_SETTLE_SECONDS = 1


class _Call(NamedTuple):
    """One request for a model."""

    exchange: Exchange
    client: Client
    playback: Playback | None


class Meter:
    """Its `handle` answers an agent's requests."""

    def __init__(self, upstream: Upstream, ledger: Ledger) -> None:
        self.upstream = upstream
        self.ledger = ledger
        self.token = f"sk-trial-{secrets.token_hex(16)}"
        self.inspect: Callable[[Parts], None] = lambda parts: None
        """Sees the first request before it goes out, and may raise TrialError."""
        self.observe: Callable[[Parts | None, Reply], None] = lambda parts, reply: None
        """Sees every request with its reply."""
        self.first_request: bytes | None = None
        self.last_reply: Reply | None = None
        self.other_requests: Counter[str] = Counter()
        self._conversations = Conversations()
        self._replaced_ids: Replacements = {}
        self._open: set[Activity] = set()
        """The replies that are under way."""
        self._has_heard = False
        self._idle = asyncio.Event()
        self._left_to_agent = 0
        """The failures in a row that the agent has had to deal with."""

    async def handle(self, exchange: Exchange) -> None:
        """Answer one request."""
        if not self._has_token(exchange):
            exchange.refuse(401, "this is not the token of this trial")
        elif api := _FREE_ROUTES.get((exchange.method, exchange.path)):
            await self._pass_on(exchange, self.upstream.client(api))
        elif exchange.method == "POST" and (api := self.upstream.api_of(exchange.path)):
            await self._call_model(exchange, api)
        else:
            exchange.refuse(404, f"the meter forwards only {', '.join(APIS)}")

    async def settle(self) -> None:
        """Wait a moment for open replies: an agent can be done before the last bytes of one have come."""
        if self._open:
            self._idle.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._idle.wait(), _SETTLE_SECONDS)

    @property
    def has_heard(self) -> bool:
        """Whether a model has shown yet that it is at work."""
        return self._has_heard or any(activity.last_work for activity in self._open)

    def silence(self) -> float:
        """For how many seconds an open request has had no sign that the model is at work."""
        now = perf_counter()
        return max((now - (activity.last_work or activity.reader.started) for activity in self._open), default=0)

    def _has_token(self, exchange: Exchange) -> bool:
        given = (exchange.headers.get(name, "").removeprefix("Bearer ") for name in TOKEN_HEADERS)
        return any(secrets.compare_digest(token.encode(), self.token.encode()) for token in given)

    async def _call_model(self, exchange: Exchange, api: str) -> None:
        self.ledger.requested()
        call = _Call(exchange, self.upstream.client(api), self._playback(exchange))
        try:
            self._inspect_first(exchange)
            if not await self._play(call):
                await self._send_with_retries(call)
        except TrialError as error:
            if call.playback and error.kind == "malformed_call":
                call.playback.keep_malformed_call(error)
            self._end_trial(error, exchange, api)
        if not exchange.started:
            exchange.refuse(400, "this trial has ended, or has reached a limit")

    def _playback(self, exchange: Exchange) -> Playback | None:
        sharing = self.ledger.attempt.sharing
        if sharing is None:
            return None
        upstream = self.upstream
        address = self._url(exchange), upstream.endpoint.provider, upstream.key_variable
        sign = partial(signature, address, _agents_headers(exchange), upstream.endpoint.headers)
        return Playback(sharing, sign, exchange, self.ledger, self._replaced_ids)

    async def _play(self, call: _Call) -> bool:
        """Answer with another trial's reply, if there is one for this request."""
        if call.playback is None or not self.ledger.admits():
            return False
        step = self.ledger.step
        reply = await call.playback.play(call.client)
        if reply:
            self._record(call, reply, step)
        return reply is not None

    def _inspect_first(self, exchange: Exchange) -> None:
        if self.first_request is None:
            self.first_request = exchange.body
            if parts := split(exchange.body):
                self.inspect(parts)

    def _end_trial(self, error: TrialError, exchange: Exchange, api: str) -> None:
        if error.kind == "malformed_call":
            self.ledger.give_up(failures.malformed_call(error), "finished")
        elif error.kind == "model" and api != self.upstream.endpoint.dialect:
            self.ledger.halt(TrialError("model", f"{error} (the agent calls {exchange.path}, which a server may lack)"))
        else:
            self.ledger.halt(error)

    async def _send_with_retries(self, call: _Call) -> None:
        exchange = call.exchange
        ledger = self.ledger
        tries = call.client.tries()
        while await self._is_admitted(tries):
            if ledger.error:
                ledger.attempt.retries += 1
            started = perf_counter()
            rejection = None
            try:
                await self._forward(call, tries)
                self._left_to_agent = 0
                return
            except RejectedError as response:
                rejection = response
                error = faults.from_response(response, self._has_answered(exchange), sent=exchange.body)
            except TrialError as fault:
                error = fault
            ledger.failed(error, perf_counter() - started)
            if exchange.started or (rejection and error.kind in _ADAPTABLE):
                tries.report(error)
                self._leave_to_agent(exchange, error, rejection)
                return
            with ledger.waiting():
                await tries.back_off(error)

    def _has_answered(self, exchange: Exchange) -> bool:
        """Whether this model has answered on this route before, so that its name and the key are not wrong."""
        return (exchange.path, self._model_in(split(exchange.body))) in self.upstream.answered

    async def _is_admitted(self, tries: Tries) -> bool:
        """Wait for a request's turn. The trial's limits are checked again after it, since others went on meanwhile."""
        if not self.ledger.admits():
            return False
        with self.ledger.waiting():
            await tries.wait_for_turn()
        return self.ledger.admits()

    def _leave_to_agent(self, exchange: Exchange, error: TrialError, rejection: RejectedError | None) -> None:
        """Only the agent can repeat a reply that broke midway, or rewrite a request. It gets a few tries."""
        allowed = 0
        if error.kind in _ADAPTABLE:
            allowed = _ADAPTATIONS
        elif KINDS[error.kind].retry:
            allowed = self.upstream.options.retries
            if not self.ledger.in_flight:
                self.ledger.left_to_agent()
        self._left_to_agent += 1
        if self._left_to_agent > allowed:
            raise error
        if rejection:
            self.ledger.warn(f"the provider rejected a request, and the agent was told so: {clip(error.message, 200)}")
            exchange.respond(rejection.status, _without_secrets(rejection.body))

    async def _forward(self, call: _Call, tries: Tries) -> None:
        """Send a request once, relay its reply, and record it. The agent also gets an error that it can act on."""
        exchange, client, _ = call
        step = self.ledger.step
        reader = client.reader()
        activity = Activity(reader)
        held = HeldReply(exchange)
        self._open.add(activity)
        try:
            with self.ledger.sending():
                await self._relay(held, client, tries, activity)
            reply = reader.finish()
        except TrialError as error:
            if error.kind in _ADAPTABLE and held.chunks and not held.has_secret():
                held.release()
                exchange.end()
            client.count_torn(reader, self._model_in(split(exchange.body)), self.ledger.attempt)
            raise
        except asyncio.CancelledError:
            self._record_cut(call, reader, step)
            raise
        finally:
            held.close()
            self._has_heard = self.has_heard
            self._open.remove(activity)
            if not self._open:
                self._idle.set()
        tries.succeeded()
        held.release()
        exchange.end()
        client.dialect.review(reply)
        self._record(call, reply, step)

    async def _relay(self, held: HeldReply, client: Client, tries: Tries, activity: Activity) -> None:
        exchange = held.exchange
        reader = activity.reader

        def observe(headers: Headers) -> None:
            tries.observe(headers)
            client.dialect.observe(headers)
            held.headers = [(name, value) for name, value in headers.items() if name not in _NOT_RETURNED]

        def relay(chunk: bytes) -> None:
            held.add(chunk)
            activity.feed(chunk)
            if exchange.started or reader.timing.last_token or reader.complete:
                held.release()

        url = self._url(exchange)
        try:
            await client.dialect.http.post(url, _headers(exchange, client, url), exchange.body, observe, relay)
        except TrialError:
            if not reader.complete:
                raise

    def _record_cut(self, call: _Call, reader: Reader, step: int) -> None:
        """Record a request that was open when the trial ended. Unless its reply was whole, its usage is unknown."""
        try:
            self._record(call, reader.finish(), step)
        except TrialError:
            self.ledger.attempt.requests.append(Request(step=step, request_bytes=len(call.exchange.body)))
            if call.playback:
                call.playback.keep_unanswered(perf_counter() - reader.started)

    def _record(self, call: _Call, reply: Reply, step: int) -> None:
        exchange, client, playback = call
        request = reply.request
        request.step = step
        request.request_bytes = len(exchange.body)
        parts = split(exchange.body)
        if parts:
            request.system_bytes = parts.size("system")
            request.tools_bytes = parts.size("tools")
            request.messages_bytes = parts.size("messages")
            request.prefix_break = self._conversations.add(parts)
        model = self._model_in(parts)
        charge = partial(client.charge, request, reply.terms, model)
        charge()
        if not (playback and playback.was_played):
            self.upstream.answered.add((exchange.path, model))
            if playback:
                playback.keep(reply, charge)
        if parts and not self.upstream.endpoint.hosted and _seems_cut(parts, request):
            self._note_cut_prompt(parts, request)
        self.last_reply = reply
        self._has_heard = True
        self.ledger.record(request)
        self.observe(parts, reply)

    def _note_cut_prompt(self, parts: Parts, request: Request) -> None:
        """Ollama is known to cut a prompt, and a word is at least one token. Other servers may count differently."""
        if self.upstream.endpoint.provider == "ollama" and parts.count_words() > (request.input_tokens or 0):
            self.ledger.halt(TrialError("setup", "Ollama cut the prompt; start it with a larger OLLAMA_CONTEXT_LENGTH"))
        else:
            self.ledger.warn("the server counted far fewer input tokens than were sent; give it a larger context")

    def _model_in(self, parts: Parts | None) -> str:
        """The model that a request asks for. An agent may use others beside the target's."""
        return parts.model if parts and parts.model else self.upstream.endpoint.model

    async def _pass_on(self, exchange: Exchange, client: Client) -> None:
        """Forward a request that calls no model."""
        self.other_requests[exchange.path] += 1
        url = self._url(exchange)
        body = bytearray()
        try:
            headers = _headers(exchange, client, url)
            await client.dialect.http.post(url, headers, exchange.body, lambda _: None, body.extend, exchange.method)
        except RejectedError as response:
            exchange.respond(response.status, _without_secrets(response.body))
        except TrialError as error:
            exchange.refuse(502, redact(error.message))
        else:
            exchange.respond(200, _without_secrets(bytes(body)))

    def _url(self, exchange: Exchange) -> str:
        """The provider's address for a request."""
        url = self.upstream.url_of(exchange.path)
        if not exchange.query:
            return url
        separator = "&" if "?" in url else "?"
        return f"{url}{separator}{exchange.query}"


def _seems_cut(parts: Parts, request: Request) -> bool:
    """Whether the server counted too few tokens for the text that it was sent."""
    tokens = request.input_tokens or 0
    most_bytes = tokens * _MOST_BYTES_A_TOKEN
    if tokens <= _SMALLEST_CONTEXT or len(parts.body) <= most_bytes:
        return False
    return len(without_images(parts.body)) > most_bytes


def _headers(exchange: Exchange, client: Client, url: str) -> Headers:
    """The agent's headers, with the real key or signature in place of its token. The user's own come last."""
    authorized = _lower_case(client.dialect.headers(url, exchange.body))
    return authorized | _agents_headers(exchange) | _lower_case(client.endpoint.headers)


def _agents_headers(exchange: Exchange) -> Headers:
    return {name: value for name, value in exchange.headers.items() if name not in _NOT_SENT}


def _lower_case(headers: Mapping[str, str]) -> Headers:
    return {name.lower(): value for name, value in headers.items()}


def _without_secrets(body: bytes) -> bytes:
    """Some providers quote the key in their errors."""
    return redact(body.decode(errors="replace")).encode()
