"""One hop: find the checked addresses, get a connection to one of them, and exchange a request on it."""

import threading
import weakref
import zlib
from collections.abc import Sequence
from http.client import HTTPException, IncompleteRead
from typing import NamedTuple

from urllib3 import HTTPHeaderDict
from urllib3.exceptions import HTTPError, InvalidChunkLength

from safetools.errors import Refused, ToolError
from safetools.gates.deadline import Deadline
from safetools.gates.dns import Resolver
from safetools.gates.http.body import read_body
from safetools.gates.http.connection import OverBudget, Wire
from safetools.gates.http.dialer import Dialer
from safetools.gates.http.machine import is_own
from safetools.gates.http.settings import HttpSettings
from safetools.guards.address import Address, check_not_own
from safetools.guards.url.redirect import location_of
from safetools.guards.url.request import REPEATABLE_METHODS, Request

MAX_IDLE_CONNECTIONS = 32
MAX_IDLE_SECONDS = 30  # routers forget an idle connection without telling either end

_BROKEN = (OSError, EOFError, HTTPException, HTTPError, zlib.error)


class Reply(NamedTuple):
    """The response to one hop. A redirect has a `location`, and its body is not read."""

    status: int
    headers: HTTPHeaderDict
    body: bytes
    address: str | None
    location: str | None


class _Pool:
    """Idle connections, oldest first. Each client has its own, since clients' settings differ."""

    def __init__(self) -> None:
        self._idle: dict[Wire, Deadline] = {}
        self._lock = threading.Lock()

    def take(self, origin: str, addresses: Sequence[str | None]) -> Wire | None:
        """Remove and return a usable connection that serves `origin` and leads to one of `addresses`."""
        with self._lock:
            for wire in reversed(list(self._idle)):
                if wire.origin == origin and wire.address in addresses:
                    if not self._idle.pop(wire).passed and wire.is_quiet():
                        return wire
                    wire.sock.close()
        return None

    def put(self, wire: Wire) -> None:
        with self._lock:
            self._idle[wire] = Deadline.after(MAX_IDLE_SECONDS)
            if len(self._idle) > MAX_IDLE_CONNECTIONS:
                oldest = next(iter(self._idle))
                del self._idle[oldest]
                oldest.sock.close()

    def close(self) -> None:
        with self._lock:
            self.discard()

    def discard(self) -> None:
        """Close every connection without taking the lock, which in a forked child may be held for ever."""
        while self._idle:
            self._idle.popitem()[0].sock.close()


class Transport:
    """Sends single requests for one client in one process. It holds the DNS cache and idle connections."""

    def __init__(self, settings: HttpSettings) -> None:
        self._settings = settings
        parsed = settings.parsed
        self._resolver = Resolver(parsed.nameservers, settings.resolver == "system", parsed.networks)
        self._dialer = Dialer(settings)
        self._pool = _Pool()
        weakref.finalize(self, self._pool.discard)

    def close(self) -> None:
        self._pool.close()

    def send(self, request: Request, addresses: Sequence[Address], deadline: Deadline) -> Reply:
        """Send one request to a checked address, and read the reply. It follows no redirect.

        `addresses` are the checked ones of a host that needs no look-up, and empty for any other.
        Raises Refused for an address or a size that is not allowed, and ToolError for any other failure.
        """
        # Load the certificates now, even for http. Loading cannot be interrupted, so it would overrun the
        # deadline if it were left to a later hop.
        self._dialer.tls_context(request.url)
        try:
            if not addresses and self._settings.proxy_resolves_names:
                return self._send(request, [None], deadline)
            addresses = addresses or self._resolver.resolve(request.url.host, deadline)
            check_not_own(addresses, self._settings.parsed.networks, is_own)
            return self._send(request, [str(each) for each in addresses], deadline)
        except OverBudget:
            raise Refused(
                f"The response is larger than {self._settings.max_bytes:,} bytes. Look for a smaller one.",
                code="net.too_large",
                details={"setting": "max_bytes"},
            ) from None
        except _BROKEN as error:
            raise self._failure(error, deadline) from error

    def _send(self, request: Request, addresses: Sequence[str | None], deadline: Deadline) -> Reply:
        """Use an idle connection if there is one, and otherwise a new one."""
        if wire := self._pool.take(request.url.origin, addresses):
            try:
                return self._exchange(wire, request, deadline)
            except (OSError, EOFError):
                # The server may have closed the connection just as the request left. Retry on a new one,
                # unless the server began to answer or the request is not safe to repeat.
                if wire.received or request.method not in REPEATABLE_METHODS:
                    raise
        return self._exchange(self._dialer.dial(request.url, addresses, deadline), request, deadline)

    def _exchange(self, wire: Wire, request: Request, deadline: Deadline) -> Reply:
        """Send the request on `wire` and read the reply. The connection is then pooled or closed."""
        method, url, headers, body = request
        max_bytes = self._settings.max_bytes
        reusable = False
        try:
            with (
                wire.cancellable(deadline),
                wire.exchange(method, url.target, headers, body, deadline, max_bytes) as response,
            ):
                location = location_of(response.status, response.headers.getlist("location"))
                # A redirect's body is left unread, since it could be endless.
                content = b"" if location else read_body(response, max_bytes, deadline)
            reusable = wire.keep_alive and (not location or response.length_remaining == 0)
            return Reply(response.status, response.headers, content, wire.address, location)
        finally:
            if reusable:
                self._pool.put(wire)
            else:
                wire.sock.close()

    def _failure(self, error: Exception, deadline: Deadline) -> ToolError:
        """The ToolError for a failed exchange. The cause may quote the server, so only the log gets it."""
        details = {"cause": repr(error)[:500]}
        if deadline.passed:
            return ToolError(
                f"The fetch did not finish within {self._settings.timeout:g} seconds. Try another source.",
                code="net.timeout",
                details={**details, "setting": "timeout"},
            )
        # urllib3 wraps the errors of reading a body in its own.
        cause = error.__cause__ or error
        ended = isinstance(cause, OSError | EOFError | IncompleteRead)
        if ended and not isinstance(cause, InvalidChunkLength):
            return ToolError(
                "The connection ended before the response was complete. Try again.",
                code="net.incomplete",
                details=details,
            )
        return ToolError(
            "The server's response is malformed. Try another source.",
            code="net.bad_response",
            details=details,
        )
