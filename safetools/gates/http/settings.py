"""The settings of the HTTP gate. The field names are the keys of a policy's `[fetch]` section."""

import base64
import contextlib
import ipaddress
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict
from urllib.parse import unquote_to_bytes, urlsplit

from safetools import checks
from safetools.errors import ConfigError, Refused
from safetools.guards.address import Address, Network, check_host, is_internal
from safetools.guards.text.masks import MIN_LENGTH
from safetools.guards.url import Url, credentials, parse_url
from safetools.guards.url.hosts import Rule, check_rules, parse_rule
from safetools.guards.url.request import check_headers

_VARIABLE = re.compile(r"\$\{(\w+)\}")


class Proxy(NamedTuple):
    url: Url
    authorization: str | None


class Parsed(NamedTuple):
    """The settings that are written as text, in the form that the guards take."""

    allow: list[Rule] | None
    deny: list[Rule]
    trusted: list[Rule]
    networks: list[Network]
    nameservers: list[tuple[str, int]]
    proxy: Proxy | None
    secrets: list[str]
    """The credentials in `headers` and `proxy`."""


class HttpKeywords(TypedDict, total=False):
    """The keywords of `HttpClient` and `fetch_tool`. `HttpSettings` gives their meanings and defaults."""

    allow: Collection[str] | None
    deny: Collection[str]
    trusted: Collection[str]
    ports: Collection[int]
    allow_networks: Collection[str]
    private: bool
    nameservers: Collection[str]
    resolver: str
    timeout: float
    max_bytes: int
    max_redirects: int
    ca_file: str | os.PathLike[str] | None
    user_agent: str
    headers: Mapping[str, Mapping[str, str]]
    proxy: str | None
    proxy_resolves_names: bool


@dataclass(frozen=True, kw_only=True)
class HttpSettings:
    """The settings of an `HttpClient`, with their defaults. Raises ConfigError for a wrong one."""

    allow: Collection[str] | None = None
    """Hosts, `*.` wildcards and URL prefixes. None is any public host, and an empty list is none."""
    deny: Collection[str] = ()
    trusted: Collection[str] = ()
    """Destinations that the flow guard lets private data go to."""
    ports: Collection[int] = (80, 443, 8000, 8080, 8443)
    allow_networks: Collection[str] = ()
    """Addresses and CIDR blocks that may be reached though they are not public."""
    private: bool = True
    """Whether a response from `allow_networks`, or to a request with `headers`, is private data."""
    nameservers: Collection[str] = ()
    """Each is "address" or "address:port". If there are none, the system's are used."""
    resolver: str = "dns"
    """Either "dns", which asks the nameservers, or "system", which calls `getaddrinfo`."""
    timeout: float = 20
    """Seconds for a whole call, with its look-ups and redirects."""
    max_bytes: int = 5_000_000
    """The most that a body may hold, both as sent and as decompressed."""
    max_redirects: int = 10
    ca_file: str | os.PathLike[str] | None = None
    """Certificates to trust besides the system's."""
    user_agent: str = "safetools (automated fetch for an AI agent)"
    # These two hold passwords and keys, so they are kept out of `repr` and out of error messages.
    # In both, ${NAME} stands for an environment variable.
    headers: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False, hash=False)
    """For each origin, headers that are sent to it alone."""
    proxy: str | None = field(default=None, repr=False)
    proxy_resolves_names: bool = False
    """Hand names to the proxy. The addresses that it finds for them cannot be checked."""
    parsed: Parsed = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        checks.seconds("timeout", self.timeout)
        checks.flag("private", self.private)
        checks.integer("max_bytes", self.max_bytes)
        checks.integer("max_redirects", self.max_redirects, 0, 100)
        checks.choice("resolver", self.resolver, ("dns", "system"))
        _headers("user_agent", {"User-Agent": checks.text("user_agent", self.user_agent)})
        if checks.flag("proxy_resolves_names", self.proxy_resolves_names) and self.proxy is None:
            raise ConfigError("proxy_resolves_names needs a proxy")
        if self.resolver == "system" and self.nameservers:
            raise ConfigError('nameservers cannot be used with resolver = "system"')

        # Copies, so that changing the caller's lists afterwards changes nothing here.
        for key in ("deny", "trusted", "allow_networks", "nameservers"):
            self._set(key, checks.texts(key, getattr(self, key)))
        self._set("allow", None if self.allow is None else checks.texts("allow", self.allow))
        self._set("ports", _ports(self.ports))
        given = self.headers
        self._set("headers", _headers_by_origin(given))
        proxy = None if self.proxy is None else _proxy(self.proxy)
        self._set("ca_file", None if self.ca_file is None else _ca_file(self.ca_file))
        self._set(
            "parsed",
            Parsed(
                allow=None if self.allow is None else [parse_rule("allow", each) for each in self.allow],
                deny=[parse_rule("deny", each) for each in self.deny],
                trusted=[parse_rule("trusted", each) for each in self.trusted],
                networks=[_network(each) for each in self.allow_networks],
                nameservers=[_nameserver(each) for each in self.nameservers],
                proxy=proxy,
                secrets=_secrets(given, proxy),
            ),
        )

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def check(self, url: Url) -> list[Address]:
        """Return the host's checked addresses, with no I/O. Raises Refused if the settings forbid `url`.

        The list is empty for a name, whose addresses are checked when it is looked up.
        """
        addresses = check_host(url, self.parsed.networks)
        check_rules(url, self.ports, self.parsed.allow, self.parsed.deny)
        return addresses

    def is_private(self, url: Url, addresses: Iterable[Address]) -> bool:
        """Whether what `url` answers, at one of these addresses, is private data."""
        internal = any(is_internal(each, self.parsed.networks) for each in addresses)
        return self.private and (internal or bool(self.headers.get(url.origin)))

    @property
    def may_be_private(self) -> bool:
        """Whether any response could be private data under these settings."""
        ends = (end for network in self.parsed.networks for end in (network[0], network[-1]))
        internal = any(is_internal(each, self.parsed.networks) for each in ends)
        return self.private and (internal or any(self.headers.values()))


def _ports(value: object) -> tuple[int, ...]:
    ports = checks.items("ports", value)
    if not ports:
        raise checks.wrong("ports", "a list with at least one port", value)
    return tuple(checks.integer("each entry of ports", port, 1, 65535) for port in ports)


def _ca_file(value: object) -> str:
    """The absolute path. Raises ConfigError unless the file can be read and holds a PEM certificate."""
    path = os.path.abspath(checks.path("ca_file", value))
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if b"CERTIFICATE-----" in file.read():
            return path
    raise checks.wrong("ca_file", "a readable file of certificates in PEM form, as ASCII or UTF-8", value)


def _network(entry: str) -> Network:
    try:
        return ipaddress.ip_network(entry)
    except ValueError:
        expected = 'an address, or a block with no host bits set, such as "10.1.0.0/16"'
        raise checks.wrong("each entry of allow_networks", expected, entry) from None


def _nameserver(entry: str) -> tuple[str, int]:
    """The address and port of an entry of `nameservers`. Raises ConfigError if it is malformed."""
    is_bare_ipv6 = entry.count(":") > 1 and not entry.startswith("[")
    try:
        parts = urlsplit(f"//[{entry}]" if is_bare_ipv6 else f"//{entry}")
        if parts.port != 0 and not parts.path:
            return str(ipaddress.ip_address(parts.hostname or "")), parts.port or 53
    except ValueError:
        pass
    raise checks.wrong("each entry of nameservers", '"address" or "address:port"', entry)


def _origin(text: str, error: ConfigError) -> Url:
    """Parse a URL that has no path or query. Raises `error` for any other text."""
    with contextlib.suppress(Refused):
        if (url := parse_url(text)).target == "/":
            return url
    raise error


def _expand(key: str, text: str) -> str:
    """Replace each ${NAME}. Raises ConfigError if that environment variable is not set."""

    def value(found: re.Match[str]) -> str:
        if not (content := os.environ.get(found[1], "").strip()):
            raise ConfigError(f"{key} needs the environment variable {found[1]}, which is not set")
        return content

    return _VARIABLE.sub(value, text)


def _secrets(headers: Mapping[str, Mapping[str, str]], proxy: Proxy | None) -> list[str]:
    """The credentials to mask, with all that a header takes from the environment, whatever its name."""
    found = credentials.in_header("proxy-authorization", proxy.authorization or "") if proxy else []
    for name, value in (pair for table in headers.values() for pair in table.items()):
        found += credentials.in_header(name.lower(), _expand(name, value))
        variables = (_expand(name, each[0]) for each in _VARIABLE.finditer(value))
        found += [each for each in variables if len(each) >= MIN_LENGTH]
    return found


def _proxy(value: object) -> Proxy:
    """Parse `proxy`. Raises ConfigError, which does not repeat the value since it may hold a password."""
    error = ConfigError('proxy must be like "http://host:port" or "http://user:password@host:port"')
    if not isinstance(value, str) or not (value := _expand("proxy", value)).lower().startswith("http://"):
        raise error
    login, _, authority = value[len("http://") :].rpartition("@")
    user, _, password = login.partition(":")
    token = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    return Proxy(_origin("http://" + authority, error), f"Basic {token}" if login else None)


def _headers(key: str, value: object) -> dict[str, str]:
    """A table of headers with its variables expanded. Raises ConfigError if one could not be sent."""
    if not isinstance(value, Mapping) or not all(isinstance(each, str) for each in (*value, *value.values())):
        raise ConfigError(f"{key} must be a table of header names and their values, as strings")
    try:
        return check_headers({name: _expand(key, text) for name, text in value.items()})
    except Refused as refusal:
        raise ConfigError(f"{key}: {refusal.message}") from None


def _headers_by_origin(value: object) -> dict[str, dict[str, str]]:
    error = ConfigError('headers must be a table whose keys are origins, such as "https://api.example.org"')
    if not isinstance(value, Mapping):
        raise error
    by_origin: dict[str, dict[str, str]] = {}
    for origin, headers in value.items():
        url = _origin(str(origin), error)
        by_origin.setdefault(url.origin, {}).update(_headers(f'headers."{url.origin}"', headers))
    return by_origin
