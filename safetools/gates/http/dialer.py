"""Opens connections: TCP, a proxy's tunnel, and TLS.

It connects to addresses that were already checked, and never looks their name up again. A DNS server could
give that second look-up an internal address (DNS rebinding).
"""

import contextlib
import socket
import ssl
import threading
from collections import deque
from collections.abc import Sequence
from http.client import HTTPException
from ipaddress import ip_network

from urllib3.exceptions import HTTPError
from urllib3.util import create_urllib3_context

from safetools.errors import ToolError
from safetools.gates.deadline import Deadline
from safetools.gates.dns import Resolver
from safetools.gates.http.connection import OverBudget, Wire
from safetools.gates.http.settings import HttpSettings, Proxy
from safetools.guards.address import check_host
from safetools.guards.text import quote
from safetools.guards.url import Url

FIRST_ATTEMPT_SECONDS = 0.5
HANDSHAKE_FACTOR = 3  # a tunnel and TLS take more round trips than TCP
EVERYWHERE = (ip_network("0.0.0.0/0"), ip_network("::/0"))


class Dialer:
    """Opens the connections of one client, and holds its TLS context."""

    def __init__(self, settings: HttpSettings) -> None:
        self._proxy = settings.parsed.proxy
        self._ca_file = settings.ca_file
        self._tls: ssl.SSLContext | None = None
        self._tls_lock = threading.Lock()
        # The proxy has a resolver of its own. The operator chose it, so its address may be private, and must
        # stay out of the destinations' cache. Unless `nameservers` is set, the system looks its name up,
        # since often only the hosts file or the search list knows it.
        nameservers = settings.parsed.nameservers
        self._proxy_resolver = Resolver(nameservers, not nameservers, EVERYWHERE)

    def tls_context(self, url: Url) -> ssl.SSLContext:
        """The client's TLS context, built on first use. Raises ToolError if `ca_file` cannot be loaded."""
        with self._tls_lock:
            if self._tls is None:
                context = create_urllib3_context()
                context.set_alpn_protocols(["http/1.1"])
                context.load_default_certs()
                try:
                    if self._ca_file:
                        context.load_verify_locations(self._ca_file)
                except OSError as error:
                    raise _tls_failed(url, f"ca_file cannot be loaded: {error}") from None
                self._tls = context
            return self._tls

    def dial(self, url: Url, addresses: Sequence[str | None], deadline: Deadline) -> Wire:
        """Connect to the first of `addresses` that works. One that times out is retried for twice as long.

        An address of None leaves the name for the proxy to resolve.
        Raises TimeoutError at the deadline, and ToolError if every address fails.
        """
        seconds = min(FIRST_ATTEMPT_SECONDS, deadline.left() / (HANDSHAKE_FACTOR + 1))
        turns = deque((route, seconds) for route in self._routes(addresses, deadline))
        errors: list[Exception] = []
        while turns:
            route, seconds = turns.popleft()
            try:
                return self._open(url, *route, deadline, seconds if turns else deadline.left())
            except (OSError, EOFError, HTTPException, HTTPError, OverBudget) as error:
                deadline.left()
                if isinstance(error, TimeoutError):
                    turns.append((route, 2 * seconds))
                else:
                    errors.append(error)
        raise self._failure(url, errors)

    def _routes(self, addresses: Sequence[str | None], deadline: Deadline) -> list[tuple[str, str | None]]:
        """Pairs of the address to connect to, which may be the proxy's, and the destination's address.

        Raises ToolError if the proxy's name cannot be resolved.
        """
        if not self._proxy:
            return [(each, each) for each in addresses if each]
        url = self._proxy.url
        try:
            proxies = check_host(url, EVERYWHERE) or self._proxy_resolver.resolve(url.host, deadline)
        except ToolError as error:
            raise _proxy_failed(error.message) from None
        return [(str(proxy), each) for each in addresses for proxy in proxies]

    def _open(self, url: Url, peer: str, address: str | None, deadline: Deadline, seconds: float) -> Wire:
        """Connect to `peer` within `seconds`, then set up the tunnel and TLS if they are needed."""
        sock = socket.socket(socket.AF_INET6 if ":" in peer else socket.AF_INET)
        wire = Wire(sock, url.origin, address)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(lambda: wire.sock.close())
            with wire.cancellable(deadline):
                sock.settimeout(deadline.within(seconds).left())
                sock.connect((peer, self._proxy.url.port if self._proxy else url.port))
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                handshake = deadline.within(HANDSHAKE_FACTOR * seconds)
                if self._proxy:
                    _tunnel(wire, self._proxy, url, handshake)
                if url.scheme == "https":
                    sock.settimeout(handshake.left())  # this covers the whole handshake, not each read
                    wire.sock = self.tls_context(url).wrap_socket(sock, server_hostname=url.host.strip("[]"))
            on_failure.pop_all()
        return wire

    def _failure(self, url: Url, errors: list[Exception]) -> ToolError:
        """One ToolError for all failed attempts. Their text may hold an address, so only the log gets it."""
        for error in errors:
            if isinstance(error, ssl.SSLCertVerificationError):
                return _tls_failed(url, str(error))
        cause = "; ".join(map(str, errors))
        if any(isinstance(error, ssl.SSLError) for error in errors):
            return ToolError(
                f"The TLS handshake with {quote(url.authority)} was dropped or not understood. "
                "Try again, or try another source.",
                code="net.tls",
                details={"cause": cause},
            )
        if self._proxy:
            return _proxy_failed(cause)
        return ToolError(
            f"Could not connect to {quote(url.authority)}. The site may be down.",
            code="net.connect",
            details={"cause": cause},
        )


def _tls_failed(url: Url, cause: str) -> ToolError:
    return ToolError(
        f"The identity of {quote(url.host)} could not be verified over TLS. Try another source.",
        code="net.tls",
        details={"cause": cause, "setting": "ca_file"},
    )


def _proxy_failed(cause: str) -> ToolError:
    return ToolError(
        "The network's proxy did not connect to the site. If the URL starts with http://, try https://.",
        code="net.proxy",
        details={"cause": cause, "setting": "proxy"},
    )


def _tunnel(wire: Wire, proxy: Proxy, url: Url, deadline: Deadline) -> None:
    """Ask the proxy to CONNECT to the checked address. Raises ConnectionError if it will not.

    Plain http is tunnelled too, because a proxy that forwarded it would look the `Host` name up again.
    """
    host = wire.address or url.host
    authority = f"[{host}]:{url.port}" if ":" in host else f"{host}:{url.port}"
    headers = {"host": authority}
    if proxy.authorization:
        headers["proxy-authorization"] = proxy.authorization
    with wire.exchange("CONNECT", authority, headers, None, deadline, 0) as response:
        if not 200 <= response.status < 300:
            raise ConnectionError(f"the proxy answered CONNECT {authority} with {response.status}")
