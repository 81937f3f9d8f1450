"""The client guard: who may call an MCP server over HTTP."""

import hmac
import re
from collections.abc import Collection, Iterable, Mapping

from safetools import checks
from safetools.errors import ConfigError, Refused
from safetools.guards.address import parse_address

MIN_TOKEN_CHARS = 16

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
# A local proxy connects from loopback even for a remote client. These headers show that one is in between.
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip", "via")
_HOST = re.compile(r"[a-z0-9_.-]+|\[[0-9a-f:.]+\]", re.IGNORECASE | re.ASCII)
_TOKEN = re.compile(f"[!-~]{{{MIN_TOKEN_CHARS},}}")


def _is_loopback(host: str) -> bool:
    try:
        return parse_address(host).is_loopback
    except Refused:
        return host.lower() == "localhost"


def needs_token(hosts: Iterable[str]) -> bool:
    """Whether another machine could reach a server by one of these names or addresses."""
    return not all(map(_is_loopback, hosts))


class Admission:
    """Decides which requests are served: those with the bearer token or, if none is set, local ones.

    `hosts` are the names that the server is reached by, besides loopback. Raises ConfigError for a malformed
    host, a token that is too short, or a host beyond loopback without a token.
    """

    def __init__(self, token: str | None, hosts: Collection[str]) -> None:
        hosts = checks.texts("hosts", hosts)
        for host in hosts:
            if not _HOST.fullmatch(host):
                raise checks.wrong("A host", "a name or an address, with no scheme, port or wildcard", host)
            if token is None and needs_token([host]):
                raise ConfigError(f"{host} is not loopback, so a bearer token is needed")
        if token is not None and not _TOKEN.fullmatch(token):
            raise ConfigError(
                f"The token must be at least {MIN_TOKEN_CHARS} ASCII characters, with no spaces"
            )
        self._token = token
        self.hosts = (*_LOOPBACK_NAMES, *hosts)
        """The names that a request's `Host` and `Origin` may hold."""

    def admits(self, peer: str | None, headers: Mapping[str, str]) -> bool:
        """Whether to serve a request. `peer` is the address that connected, or None if that is unknown.

        Header names must be in lower case.
        """
        if self._token is None:
            is_local = peer is not None and _is_loopback(peer)
            return is_local and not any(name in headers for name in _PROXY_HEADERS)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(
            token.strip().encode(), self._token.encode()
        )
