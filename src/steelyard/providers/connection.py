"""Requests over aiohttp's connector, with its exceptions turned into TrialError.

aiohttp's ClientSession and ClientResponse are left out. What they add is unwanted here: cookies, redirects, .netrc and
silent retries.
"""

import asyncio
import functools
import os
import socket
import ssl
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple, Self

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey
from aiohttp.connector import Connection
from aiohttp.http_exceptions import ContentEncodingError, HttpProcessingError, LineTooLong
from aiohttp.http_parser import RawResponseMessage
from aiohttp.http_writer import _serialize_headers
from yarl import URL

from steelyard.core import limits
from steelyard.core.errors import TrialError
from steelyard.core.version import VERSION
from steelyard.providers.lenient import LenientProtocol
from steelyard.providers.route import CA_REMEDY, Route

_CONNECT_TIMEOUT = aiohttp.ClientTimeout(connect=10)
_USUAL_HEADERS = {"user-agent": f"steelyard/{VERSION}", "accept": "*/*"}
_IDLE_SECONDS = 30
_STALE_SECONDS = 1
"""A connection that closes later than this had taken the request."""
_KEEPALIVE_SECONDS = 60
"""Routers forget a connection that is silent for minutes, as it is while a model thinks."""
_HEADER_BYTES = limits.MB
_HEADER_COUNT = 256
_INTERIM_STATUSES = frozenset(range(100, 200)) - {101}


class Response:
    """A response whose head has come. Leaving its block gives back the connection, or closes it if bytes are unread."""

    def __init__(
        self, head: RawResponseMessage, content: aiohttp.StreamReader, connection: Connection, route: Route
    ) -> None:
        self._content = content
        self._connection = connection
        self._route = route
        self.status = head.code
        self.headers = {
            name.decode("latin-1").lower(): value.decode("latin-1").strip() for name, value in head.raw_headers
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.release()

    async def read_into(self, sink: Callable[[bytes], None]) -> None:
        """Hand on each piece of the body as it arrives."""
        content = self._content
        received = 0
        while not content.at_eof():
            try:
                piece = await content.readany()
            except (aiohttp.ClientError, HttpProcessingError) as error:
                raise _broken(error, self._route) from None
            received += len(piece)
            if received > limits.REPLY_BYTES:
                raise TrialError("too_large", f"the reply passed the limit of {limits.REPLY_BYTES // limits.MB} MB")
            if piece:
                sink(piece)
        await asyncio.sleep(0)  # replies that came at the same moment are timed before this one is graded


class _Destination(aiohttp.ClientRequest):
    """A request that is never changed, so that its key among the connections is worked out once."""

    @functools.cached_property
    def connection_key(self) -> ConnectionKey:
        return super().connection_key


class _Request(NamedTuple):
    """What requests with one method, address and set of headers share."""

    destination: aiohttp.ClientRequest
    """What a connector needs to know."""
    head: bytes
    """It lacks the body's length, and the blank line at its end."""
    may_reuse: bool
    """Whether its connection may carry another request."""

    def with_body(self, body: bytes) -> bytes:
        """All the bytes of one request."""
        if not body and self.destination.method == "GET":
            return self.head + b"\r\n"
        return b"%bcontent-length: %d\r\n\r\n%b" % (self.head, len(body), body)


class Pool:
    """The connections to one server."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._connectors: dict[bool, aiohttp.TCPConnector] = {}
        """By whether they keep connections for reuse. Each is made when it is first needed."""
        self._request = functools.lru_cache(self._new_request)

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Response:
        """Send a request, and wait for the head of its response.

        A server may close an idle connection just as it is taken up again, as llama-server does after every stream.
        That is no failed request, so it goes out once more, on a new connection.
        """
        try:
            request = self._request(method, url, tuple(headers.items()))
            try:
                return await self._exchange(request, body, request.may_reuse)
            except _StaleConnectionError:
                return await self._exchange(request, body, reuse=False)
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            raise _broken(error, self._route) from None
        except ValueError:
            raise TrialError("setup", "a header holds a line break or another control character") from None

    def _new_request(self, method: str, url: str, headers: tuple[tuple[str, str], ...]) -> _Request:
        route = self._route
        try:
            location = URL(route.locate(url), encoded=True)
            proxy = URL(route.proxy) if route.proxy else None
        except ValueError:
            raise TrialError("setup", f"{route.name}, or its proxy, is not a valid address") from None
        fields = _USUAL_HEADERS | route.headers | {name.lower(): value for name, value in headers}
        fields["accept-encoding"] = "identity"
        destination = _Destination(
            method,
            location,
            headers=fields,
            loop=asyncio.get_running_loop(),
            proxy=proxy,
            proxy_headers=route.tunnel_headers,
        )
        destination.headers.popall("content-length", None)
        is_for_proxy = proxy is not None and not destination.is_ssl()
        target = str(location) if is_for_proxy else location.raw_path_qs
        head = _serialize_headers(f"{method} {target} HTTP/1.1", destination.headers)
        return _Request(destination, head.removesuffix(b"\r\n"), may_reuse=fields.get("connection") != "close")

    async def _exchange(self, request: _Request, body: bytes, reuse: bool) -> Response:
        """Send a request in one write, and wait for the head of its response.

        aiohttp would leave the body to a new task, which before Python 3.12 waits for every other trial that is ready
        to run, and the wait would be recorded as the model's latency.
        """
        connection = await self._connect(request.destination, reuse)
        protocol = connection.protocol
        assert isinstance(protocol, LenientProtocol)
        protocol.set_response_params(
            read_until_eof=True, max_line_size=_HEADER_BYTES, max_field_size=_HEADER_BYTES, max_headers=_HEADER_COUNT
        )
        started = monotonic()
        try:
            transport = protocol.transport
            if transport is None or transport.is_closing():
                raise aiohttp.ServerDisconnectedError
            transport.write(request.with_body(body))
            head, content = await protocol.read()
            while head.code in _INTERIM_STATUSES:
                head, content = await protocol.read()
        except BaseException as error:
            connection.close()
            was_idle = protocol.requests > 1 and not protocol.is_answered
            if isinstance(error, aiohttp.ClientConnectionError) and was_idle and monotonic() - started < _STALE_SECONDS:
                raise _StaleConnectionError from None
            raise
        return Response(head, content, connection, self._route)

    async def _connect(self, request: aiohttp.ClientRequest, reuse: bool) -> Connection:
        if reuse not in self._connectors:
            self._connectors[reuse] = _new_connector(self._route, reuse)
        try:
            return await self._connectors[reuse].connect(request, [], _CONNECT_TIMEOUT)
        except (aiohttp.ClientError, OSError) as error:
            raise _not_connected(error, self._route) from None

    async def close(self) -> None:
        """Close every connection."""
        while self._connectors:
            _, connector = self._connectors.popitem()
            await connector.close()


def _new_connector(route: Route, reuse: bool) -> aiohttp.TCPConnector:
    connector = aiohttp.TCPConnector(
        limit=0,
        force_close=not reuse,
        keepalive_timeout=_IDLE_SECONDS if reuse else None,
        ssl=route.tls or True,
        resolver=aiohttp.ThreadedResolver(),
        socket_factory=_socket_with_keepalive,
    )
    protocol: type[ResponseHandler] = LenientProtocol
    connector._factory = functools.partial(protocol, asyncio.get_running_loop())  # it has no public hook for this
    return connector


def _socket_with_keepalive(address: tuple[Any, ...]) -> socket.socket:
    family, kind, protocol, *_ = address
    sock = socket.socket(family, kind, protocol)
    idle_option = getattr(socket, "TCP_KEEPALIVE" if sys.platform == "darwin" else "TCP_KEEPIDLE")
    with suppress(OSError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        sock.setsockopt(socket.IPPROTO_TCP, idle_option, _KEEPALIVE_SECONDS)
    return sock


class _StaleConnectionError(Exception):
    """A connection that had been used before was closed at once, without a byte of an answer."""


def _not_connected(error: Exception, route: Route) -> TrialError:
    """Why no connection was made. aiohttp's own texts can quote a URL's key or a header, so none is passed on."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "its certificate is not valid")
            return TrialError("setup", f"cannot trust {route.name}: {reason}; {CA_REMEDY}")
        case aiohttp.ClientHttpProxyError(status=407):  # trying again can lock the account
            return TrialError("setup", "the proxy wants a login (HTTP 407); write it as http://USER:PASSWORD@HOST")
        case aiohttp.ClientHttpProxyError():
            reason = f"the proxy answered HTTP {error.status}"
        case aiohttp.ClientConnectorError():
            reason = _why_not_connected(error.os_error)
        case _:
            reason = "it did not answer"
    through = f" through {route.proxy}" if route.proxy else ""
    return TrialError("unreachable", f"cannot reach {route.name}{through}: {reason}")


def _why_not_connected(error: OSError) -> str:
    if isinstance(error, ConnectionRefusedError) or "Connect call failed" in str(error):
        return "no connection was accepted"
    return error.strerror or str(error) or "it did not answer"


def _broken(error: Exception, route: Route) -> TrialError:
    """Why a response could not be read."""
    reason = "it was closed too early"
    for cause in _causes(error):
        match cause:
            case LineTooLong():
                return TrialError("too_large", f"the reply's head passed the limit of {_HEADER_BYTES // limits.MB} MB")
            case ContentEncodingError():
                return TrialError("protocol", "cannot read the reply (its compression is broken, or is not gzip)")
            case HttpProcessingError() if not isinstance(error, aiohttp.ClientPayloadError):
                reason = "what came back is not valid HTTP"
            case OSError(errno=int(number)) if not isinstance(cause, ssl.SSLError):
                reason = os.strerror(number)
    return TrialError("connection", f"the connection to {route.name} broke: {reason}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
