"""The guarded HTTP client. The first request and each redirect pass the same checks, in one loop."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partialmethod
from typing import TYPE_CHECKING, Self, Unpack

from safetools.errors import ToolError
from safetools.gates.caller import CALLER, Caller
from safetools.gates.deadline import NEVER, Deadline
from safetools.gates.http.settings import HttpKeywords, HttpSettings
from safetools.guards.address import parse_address
from safetools.guards.flow.redirect import check_trusted
from safetools.guards.flow.state import Destination, Verdict
from safetools.guards.url import Url, parse_url
from safetools.guards.url.hosts import permits
from safetools.guards.url.redirect import follow
from safetools.guards.url.request import Request, check_headers, check_method, headers_for

if TYPE_CHECKING:
    from urllib3 import HTTPHeaderDict

    from safetools.gates.http.cookies import Cookies
    from safetools.gates.http.transport import Transport


@dataclass(frozen=True)
class Response:
    """The final response of a request, after its redirects."""

    url: Url
    """Where the last redirect led."""
    status: int
    headers: "HTTPHeaderDict" = field(repr=False)
    body: bytes = field(repr=False)
    """Whole, and decompressed."""
    address: str | None
    """The address that answered. None if the proxy resolved the name."""
    private: bool = False
    """Whether it came from `allow_networks`, or answers a request that had your `headers`."""


class HttpClient:
    """An HTTP client that reaches only what its settings allow.

    It is safe to share between threads and across a fork.
    `HttpSettings` gives the keywords' meanings and defaults. Raises ConfigError for a wrong one.
    """

    def __init__(self, **settings: Unpack[HttpKeywords]) -> None:
        self.settings = HttpSettings(**settings)
        self._transports: dict[int, Transport] = {}

    def __getstate__(self) -> dict[str, object]:
        return {"settings": self.settings, "_transports": {}}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the idle connections. The client can still be used."""
        if transport := self._transports.get(os.getpid()):
            transport.close()

    def destination(self, url: str | Url, method: str = "GET") -> Destination:
        """Describe a request to the flow guard, with no I/O. Raises Refused if the settings forbid it."""
        parsed = parse_url(str(url))
        private = self.settings.is_private(parsed, self.settings.check(parsed))
        trusted = any(permits(rule, parsed) for rule in self.settings.parsed.trusted)
        return Destination(str(parsed), parsed.origin, check_method(method) == "GET", trusted, private)

    def request(
        self,
        method: str,
        url: str | Url,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | str | None = None,
        deadline: Deadline = NEVER,
    ) -> Response:
        """Send a request and follow its redirects. An error status is a response like any other.

        `deadline` is for a request that is one step of a call. It can only shorten `timeout`.

        Inside a tool's call, a private response makes the conversation private, the configured credentials
        are masked, and a redirect may not take private data to an origin that was not cleared for it.

        Raises Refused if a guard stops any hop, and ToolError if the network or the server fails.
        """
        deadline = deadline.within(self.settings.timeout)
        from safetools.gates.http.cookies import Cookies  # slow: it loads urllib.request and ssl

        data = body.encode() if isinstance(body, str) else body
        if not isinstance(data, bytes | None):
            raise TypeError(f"body must be bytes or str, not {type(body).__name__}")
        # A Url is parsed again, since anyone can build one by hand.
        request = Request(check_method(method), parse_url(str(url)), check_headers(headers or {}), data)
        first, caller = request.url, CALLER.get()
        cookies = Cookies()
        followed = 0
        location = None
        try:
            while True:
                addresses = self.settings.check(request.url)
                if followed and caller and caller.verdict in (Verdict.TRUSTED, Verdict.HELD):
                    check_trusted(
                        first, request.url, self.destination(request.url, request.method), caller.flow
                    )
                reply = self._transport().send(self._complete(request, cookies), addresses, deadline)
                private = self.settings.is_private(
                    request.url, [parse_address(reply.address)] if reply.address else []
                )
                if caller:
                    self._report(caller, request.url, private)
                if (location := reply.location) is None:
                    return Response(
                        request.url, reply.status, reply.headers, reply.body, reply.address, private
                    )
                cookies.store(request.url, reply.headers.getlist("set-cookie"))
                request = follow(request, reply.status, location, followed, self.settings.max_redirects)
                followed += 1
        except ToolError as error:
            if location is None:
                raise
            details = {**error.details, "url": str(request.url), "redirects": followed}
            raise type(error)(f"The URL redirects. {error.message}", error.code, details) from error

    get = partialmethod(request, "GET")
    head = partialmethod(request, "HEAD")
    options = partialmethod(request, "OPTIONS")
    post = partialmethod(request, "POST")
    put = partialmethod(request, "PUT")
    patch = partialmethod(request, "PATCH")
    delete = partialmethod(request, "DELETE")

    def _report(self, caller: Caller, url: Url, private: bool) -> None:
        """Tell the calling conversation what a reply may hold: our credentials, or private data."""
        for secret in self.settings.parsed.secrets:
            caller.masks.add(secret)
        if private:
            caller.reveal([url.origin])

    def _complete(self, request: Request, cookies: "Cookies") -> Request:
        """The request with the default headers, the operator's headers and the cookies for its URL."""
        headers = headers_for(request, self.settings.user_agent, self.settings.headers)
        if cookie := cookies.header_for(request.url, headers.get("cookie", "")):
            headers["cookie"] = cookie
        return Request(request.method, request.url, headers, request.body)

    def _transport(self) -> "Transport":
        """This process's transport, built on first use. A forked child must not use its parent's sockets."""
        pid = os.getpid()
        if pid not in self._transports:
            from safetools.gates.http.transport import Transport

            self._transports.setdefault(pid, Transport(self.settings))
            for ancestor in set(self._transports) - {pid}:
                self._transports.pop(ancestor, None)
        return self._transports[pid]
