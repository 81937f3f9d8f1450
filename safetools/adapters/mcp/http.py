"""Streamable HTTP: who may connect, and one conversation for each client."""

import re
import secrets
from collections.abc import Collection

from mcp.server.transport_security import TransportSecuritySettings
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from safetools import checks
from safetools.adapters.mcp.server import HOW_TO_ASK, Context, assumed_sources, build_server
from safetools.errors import ConfigError
from safetools.gates.cache import BoundedCache
from safetools.guards.admission import Admission
from safetools.guards.arguments.check import MAX_BYTES
from safetools.registry import Conversation, Registry

MAX_CLIENTS = 256
# Arguments at their limit still fit when a client escapes all that is not ASCII.
MAX_BODY = 3 * MAX_BYTES + 100_000
COOKIE = "safetools_client"

_CLIENT_ID = re.compile(r"[0-9a-f]{32}")


def http_app(
    registry: Registry,
    *,
    token: str | None = None,
    no_token: bool = False,
    hosts: Collection[str] = (),
    stateless: bool = False,
) -> Starlette:
    """An ASGI application that serves MCP at /mcp.

    token: the bearer token that every request must carry.
    no_token: True serves every user of this machine without a token, and no other machine.
    hosts: the names that clients reach the server by, besides loopback's.
    stateless: keep nothing about a client, so that any replica can answer any request.

    Raises ConfigError unless exactly one of `token` and `no_token` is given, or if the token is too short.
    """
    if not isinstance(registry, Registry):
        raise checks.wrong(
            "The first argument", "a Registry: each client gets its own conversation", registry
        )
    if (token is None) != checks.flag("no_token", no_token):
        raise ConfigError(
            "Give either token=, such as secrets.token_hex(32), or no_token=True to let every user of this "
            "machine call the tools"
        )
    admission = Admission(token, hosts)
    if token is not None:
        registry.add_secret(token)

    names = [name + port for name in admission.hosts for port in ("", ":*")]
    clients = _Clients(registry, stateless)
    app = build_server(registry, clients.find, clients.needs_handle).streamable_http_app(
        stateless_http=checks.flag("stateless", stateless),
        max_request_body_size=MAX_BODY,
        transport_security=TransportSecuritySettings(
            allowed_hosts=names,
            allowed_origins=[f"{scheme}://{name}" for scheme in ("http", "https") for name in names],
        ),
    )
    if not stateless:
        app.add_middleware(_GiveCookie)
    app.add_middleware(_Admit, admission=admission)
    return app


class _Clients:
    """A conversation for each client. They share their private sources, and nothing else.

    A client that reconnects, drops its cookie or is forgotten gets a new conversation, while its model keeps
    what it has read. So what one client has read counts for all.
    """

    def __init__(self, registry: Registry, stateless: bool) -> None:
        self._registry = registry
        self._sources = assumed_sources(registry)
        self._stateless = stateless
        self._chats: BoundedCache[str, Conversation] = BoundedCache(MAX_CLIENTS)

    def find(self, context: Context) -> tuple[Conversation, bool]:
        """The request's conversation, and whether the client's next request will get the same one."""
        key = None if self._stateless else _client_id(context)
        return (self._new(), False) if key is None else (self._chats.get_or_make(key, self._new), True)

    def _new(self) -> Conversation:
        chat = self._registry.conversation()
        chat.flow.sources, chat.how_to_ask = self._sources, HOW_TO_ASK
        return chat

    def needs_handle(self, context: Context) -> bool:
        """Whether the client has neither a session nor a cookie, so that only a handle can identify it."""
        return not self._stateless and _client_id(context) is None


def _client_id(context: Context) -> str | None:
    """The client's session id on the older revision, or its cookie, if any, on the newer.

    Its address or connection would not do, since a proxy shares those between clients.
    """
    request: HTTPConnection = context.request  # type: ignore[assignment]
    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        return _cookie(request)
    return f"session {request.headers['mcp-session-id']}"


def _cookie(request: HTTPConnection) -> str | None:
    value = request.cookies.get(COOKIE, "")
    return value if _CLIENT_ID.fullmatch(value) else None


class _GiveCookie:
    """Sets a cookie on each reply to a request without one. Nothing is kept until a cookie comes back."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{COOKIE}={secrets.token_hex(16)}; HttpOnly; SameSite=Strict"
                MutableHeaders(scope=message).append("Set-Cookie", cookie)
            await send(message)

        is_new = scope["type"] == "http" and _cookie(HTTPConnection(scope)) is None
        await self._app(scope, receive, send_with_cookie if is_new else send)


class _Admit:
    """Answers 401, before the body is read, to a request that `Admission` does not admit."""

    def __init__(self, app: ASGIApp, admission: Admission) -> None:
        self._app = app
        self._admission = admission

    def _admits(self, request: HTTPConnection) -> bool:
        return self._admission.admits(request.client.host if request.client else None, request.headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._admits(HTTPConnection(scope)):
            await self._app(scope, receive, send)
        else:
            refusal = PlainTextResponse(
                "A valid bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"}
            )
            await refusal(scope, receive, send)
