"""A remote server, over streamable HTTP: each message is one POST, answered by JSON or a stream of events.

The URL is the operator's, so its address is not checked. No request goes anywhere else, or twice: this uses
httpx's bare transport, which has no redirects, retries, cookies or proxy variables.
"""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import Future

import httpx2
from pydantic_core import to_json

from safetools.errors import ToolError
from safetools.gates.servers.launch import Endpoint
from safetools.gates.servers.peer import MAX_MESSAGE_BYTES, Message, Peer, bad_reply, parse, too_large

_SESSION, _VERSION = "mcp-session-id", "mcp-protocol-version"
_HEADERS = {
    "accept": "application/json, text/event-stream",
    "accept-encoding": "identity",
    "content-type": "application/json",
    "user-agent": "safetools",
}
_NOTICE_SECONDS = 5
"""The time for a message that gets no reply: a notification, an answer, or the end of the session."""
_LINGER_SECONDS = 1
"""How long an event stream may go on after its reply. Once it ends, its connection can be used again."""


@contextlib.asynccontextmanager
async def connected(endpoint: Endpoint, peer: Peer) -> AsyncIterator[None]:
    """Be `peer`'s transport, and end the server's session afterwards."""
    verify = ssl.create_default_context(cafile=endpoint.ca_file) if endpoint.ca_file else True
    # Idle connections are dropped before the usual 5 s of a server, or a call could race with its close.
    limits = httpx2.Limits(max_connections=None, keepalive_expiry=2)
    async with httpx2.AsyncHTTPTransport(verify=verify, limits=limits) as transport:
        poster = _Poster(endpoint, peer, transport)
        peer.send = poster.send
        try:
            yield
        finally:
            await poster.end_session()


class _Poster:
    def __init__(self, endpoint: Endpoint, peer: Peer, transport: httpx2.AsyncHTTPTransport) -> None:
        self._url, self._peer, self._transport = endpoint.url, peer, transport
        self._headers = {**_HEADERS, **endpoint.headers}
        self._version: dict[str, str] = {}
        self._loop = asyncio.get_running_loop()

    def send(self, message: Message, headers: Mapping[str, str]) -> "Future[None] | None":
        method = message.get("method")
        # Without a session, closing the request's connection is what cancels it.
        if self._peer.ended.done() or (method == "notifications/cancelled" and _SESSION not in self._headers):
            return None
        if _VERSION in headers or method == "initialize":  # answers and cancellations must repeat it
            self._version = {name: value for name, value in headers.items() if name == _VERSION}
        return asyncio.run_coroutine_threadsafe(self._post(message, headers), self._loop)

    async def _open(self, method: str, headers: Mapping[str, str], body: bytes = b"") -> httpx2.Response:
        headers = {**self._headers, **self._version, **headers}
        request = httpx2.Request(method, self._url, headers=headers, content=body)
        response = await self._transport.handle_async_request(request)
        response.request = request
        return response

    async def _post(self, message: Message, headers: Mapping[str, str]) -> None:
        """Make one exchange. If `message` is a request, it has a reply or a failure when this returns."""
        number = message.get("id") if "method" in message else None
        failure = bad_reply()
        try:
            async with (
                asyncio.timeout(_NOTICE_SECONDS if number is None else None) as limit,
                contextlib.aclosing(await self._open("POST", headers, to_json(message))) as response,
            ):
                if message.get("method") == "initialize" and _SESSION in response.headers:
                    self._headers[_SESSION] = response.headers[_SESSION]
                if number is not None:
                    await self._read(response, number, limit)
        except ToolError as error:
            failure = error
        except httpx2.SSEError:
            failure = too_large()
        except (httpx2.HTTPError, OSError, ValueError) as error:
            self._peer.diagnostics = f"{type(error).__name__}: {error}".encode(errors="replace")
            failure = ToolError("The connection to the server failed.", "server.died")
        finally:
            if number is not None:
                self._peer.settle(number, failure)

    async def _read(self, response: httpx2.Response, number: int, limit: asyncio.Timeout) -> None:
        """Pass a response's messages to the peer. Raises ToolError for an error, redirect or compression."""
        status, kind = response.status_code, response.headers.get("content-type", "").lower()
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            raise ToolError(
                "The server compressed its reply, which we asked it not to do.", "server.bad_reply"
            )
        if not response.is_success:
            self._peer.diagnostics = response.headers.get("location", "").encode(errors="replace")
            # The newer revision sends its own errors with these. In a session they mean that it has expired.
            if status in (400, 404) and _SESSION not in self._headers:
                reply = parse(await _body(response))
                if isinstance(reply, dict) and isinstance(reply.get("error"), dict):
                    return self._peer.settle(number, reply)
            redirect = ", a redirect, which is not followed" if 300 <= status < 400 else ""
            raise ToolError(f"The server answered with HTTP status {status}{redirect}.", "server.status")
        if kind.partition(";")[0].strip() != "text/event-stream":
            return self._peer.receive(await _body(response))
        async for event in httpx2.EventSource(response, max_event_size=MAX_MESSAGE_BYTES):
            self._peer.receive(event.data.encode(errors="replace"))
            if limit.when() is None and not self._peer.is_waiting(number):
                limit.reschedule(self._loop.time() + _LINGER_SECONDS)

    async def end_session(self) -> None:
        if _SESSION in self._headers:
            with contextlib.suppress(httpx2.HTTPError, OSError, ValueError):
                async with asyncio.timeout(_NOTICE_SECONDS):
                    await (await self._open("DELETE", {})).aclose()


async def _body(response: httpx2.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > MAX_MESSAGE_BYTES:
            raise too_large()
    return bytes(body)
