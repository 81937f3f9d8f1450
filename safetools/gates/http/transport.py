"""One hop: find the checked addresses, get a connection to one of them, and exchange a request on it."""

import contextlib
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
from safetools.gates.http.connection import OverBudget, Wire, first_to_answer
from safetools.gates.http.dialer import Dialer
from safetools.gates.http.machine import is_own
from safetools.gates.http.settings import HttpSettings
from safetools.guards.address import Address, check_not_own
from safetools.guards.url.redirect import location_of
from safetools.guards.url.request import READING_METHODS, REPEATABLE_METHODS, Request

MAX_IDLE_CONNECTIONS = 32
MAX_IDLE_SECONDS = 30  # routers forget an idle connection without telling either end
SILENCE_SECONDS = 2.0  # before another address is asked as well

_BROKEN = (OSError, EOFError, HTTPException, HTTPError, zlib.error)


class Reply(NamedTuple):
    status: int
    headers: HTTPHeaderDict
    body: bytes
    address: str | None
    location: str | None


class _Pool:
    """Idle connections, oldest first. Each client has its own, so none serves another policy."""

    def __init__(self) -> None:
        self._idle: dict[Wire, Deadline] = {}
        self._lock = threading.Lock()

    def take(self, origin: str, addresses: Sequence[str | None]) -> Wire | None:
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
        """Takes no lock: in a forked child, a thread that is gone may hold it."""
        while self._idle:
            self._idle.popitem()[0].sock.close()


class Transport:
    """All that one client keeps between calls, in one process."""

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
        """`addresses` are the checked ones of a host that needs no look-up, and empty for any other."""
        # Loading certificates cannot be cut short, so it comes before the first wait: any hop may need them.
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
        if wire := self._pool.take(request.url.origin, addresses):
            try:
                return self._exchange(wire, [], request, deadline)
            except (OSError, EOFError):
                # The server may have closed the connection just as the request left.
                if wire.received or request.method not in REPEATABLE_METHODS:
                    raise
        wire = self._dialer.dial(request.url, addresses, deadline)
        # With no handshake, only an answer shows that an address is alive.
        unproven = request.url.scheme == "http" and request.method in READING_METHODS
        spares = [each for each in addresses if unproven and each != wire.address]
        return self._exchange(wire, spares, request, deadline)

    def _exchange(self, wire: Wire, spares: list[str | None], request: Request, deadline: Deadline) -> Reply:
        method, url, headers, body = request
        max_bytes = self._settings.max_bytes
        wires = [wire]
        try:
            wire.send(method, url.target, headers, body, deadline)
            if spares:
                wire = self._race(wires, spares, request, deadline) or wire
            with wire.cancellable(deadline), wire.receive(method, deadline, max_bytes) as response:
                location = location_of(response.status, response.headers.getlist("location"))
                # A redirect's body could be endless, and nobody wants it.
                content = b"" if location else read_body(response, max_bytes, deadline)
            if wire.keep_alive and (not location or response.length_remaining == 0):
                wires.remove(wire)
                self._pool.put(wire)
            return Reply(response.status, response.headers, content, wire.address, location)
        finally:
            for each in wires:
                each.sock.close()

    def _race(
        self, wires: list[Wire], spares: list[str | None], request: Request, deadline: Deadline
    ) -> Wire | None:
        """While none of `wires` answers, ask one more address. All stay open, as one may be merely slow."""
        method, url, headers, body = request
        seconds = min(SILENCE_SECONDS, deadline.left() / 4)
        for spare in spares:
            if wire := first_to_answer(wires, deadline.within(seconds * len(wires))):
                return wire
            with contextlib.suppress(ToolError, OSError):
                wires.append(self._dialer.dial(url, [spare], deadline.within(seconds)))
                wires[-1].send(method, url.target, headers, body, deadline)
        return first_to_answer(wires, deadline)

    def _failure(self, error: Exception, deadline: Deadline) -> ToolError:
        details = {"cause": repr(error)[:500]}
        if deadline.passed:
            return ToolError(
                f"The fetch did not finish within {self._settings.timeout:g} seconds. Try another source.",
                code="net.timeout",
                details={**details, "setting": "timeout"},
            )
        # urllib3 wraps what goes wrong within a body.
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
