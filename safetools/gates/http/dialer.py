"""Opens connections. It is given addresses, so there is no second look-up for a DNS server to answer."""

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
    def __init__(self, settings: HttpSettings) -> None:
        self._proxy = settings.parsed.proxy
        self._ca_file = settings.ca_file
        self._tls: ssl.SSLContext | None = None
        self._tls_lock = threading.Lock()
        # The operator chose the proxy, so its address may be private. It is never taken for a destination.
        # Its name is often known only to the hosts file or the search list.
        nameservers = settings.parsed.nameservers
        self._proxy_resolver = Resolver(nameservers, not nameservers, EVERYWHERE)

    def tls_context(self, url: Url) -> ssl.SSLContext:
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
        """Try each address in turn. One that is only slow gets another turn later, twice as long.

        An address of None leaves the name to the proxy.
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
        """Each pair is where to connect, which may be the proxy, and the address that this leads to."""
        if not self._proxy:
            return [(each, each) for each in addresses if each]
        url = self._proxy.url
        try:
            proxies = check_host(url, EVERYWHERE) or self._proxy_resolver.resolve(url.host, deadline)
        except ToolError as error:
            raise _proxy_failed(error.message) from None
        return [(str(proxy), each) for each in addresses for proxy in proxies]

    def _open(self, url: Url, peer: str, address: str | None, deadline: Deadline, seconds: float) -> Wire:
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
                    sock.settimeout(handshake.left())  # Python holds the whole handshake to this
                    wire.sock = self.tls_context(url).wrap_socket(sock, server_hostname=url.host.strip("[]"))
            on_failure.pop_all()
        return wire

    def _failure(self, url: Url, errors: list[Exception]) -> ToolError:
        """The most telling of the errors. Their text may hold an address, so it goes only to the log."""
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
    """Plain http is tunnelled too: a proxy that forwards it would look the `Host` name up again."""
    host = wire.address or url.host
    authority = f"[{host}]:{url.port}" if ":" in host else f"{host}:{url.port}"
    headers = {"host": authority}
    if proxy.authorization:
        headers["proxy-authorization"] = proxy.authorization
    wire.send("CONNECT", authority, headers, None, deadline)
    with wire.receive("CONNECT", deadline, 0) as response:
        if not 200 <= response.status < 300:
            raise ConnectionError(f"the proxy answered CONNECT {authority} with {response.status}")
