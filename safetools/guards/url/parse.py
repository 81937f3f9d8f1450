"""The URL guard: text is parsed once, as a browser parses it, and every later step works on the parts."""

import re
from typing import NamedTuple

from safetools.errors import Refused
from safetools.guards.text import quote

MAX_URL_CHARS = 8192
MAX_NAME_CHARS = 253  # RFC 1035, section 2.3.4
DEFAULT_PORTS = {"http": 80, "https": 443}

# Stricter than browsers, which also take empty labels, `$` and `!`: resolvers and servers read those in
# different ways. Looser than RFC 1123, since real names have underscores, and hyphens at a label's ends.
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")


class Url(NamedTuple):
    """An http or https URL in canonical form, without its fragment. Get one from `parse_url`."""

    scheme: str
    host: str
    """Lower-case ASCII with no trailing dot. IPv4 is dotted decimal, and IPv6 is in brackets."""
    port: int
    target: str
    """The path and query, as they go on the request line."""

    @property
    def authority(self) -> str:
        """The host, and the port unless it is the default: the value of the `Host` header."""
        return self.host if self.port == DEFAULT_PORTS.get(self.scheme) else f"{self.host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def is_address(self) -> bool:
        """Whether the host is an IP address. The parser reads any host that ends in a number as IPv4."""
        return self.host.startswith("[") or self.host.rpartition(".")[2].isdigit()

    def __str__(self) -> str:
        return self.origin + self.target


def parse_url(text: str, base: Url | None = None) -> Url:
    """Parse `text`, which may be relative if there is a `base`.

    Raises Refused if it is malformed or too long, is not http or https, or holds a user name or password.
    It does not check where the URL leads: the host rules and the address guard do.
    """
    import ada_url

    _check_length(text)
    try:
        parsed = ada_url.URL(text, str(base) if base else None)
    except ValueError:
        # The message does not quote the URL, since it may hold a password.
        raise Refused(
            "That is not a valid URL. Send a whole one, such as https://example.org/page.", code="url.invalid"
        ) from None

    scheme, _, rest = parsed.href.partition("#")[0].partition(":")
    if scheme not in DEFAULT_PORTS:
        raise Refused(
            f"The scheme {quote(scheme, 40)} is not supported. Start the URL with https:// or http://.",
            code="url.scheme",
        )
    authority, _, target = rest.removeprefix("//").partition("/")
    if "@" in authority:
        raise Refused(
            "The URL holds a user name or password. Send it without the part before the @.",
            code="url.credentials",
        )
    host = parsed.hostname
    port = authority.removeprefix(host).removeprefix(":")
    url = Url(scheme, _canonical_host(host), int(port or DEFAULT_PORTS[scheme]), "/" + target)
    _check_length(str(url))  # again, since percent-encoding can turn one character into twelve
    return url


def _check_length(text: str) -> None:
    if len(text) > MAX_URL_CHARS:
        raise Refused(
            f"The URL is longer than {MAX_URL_CHARS} characters once encoded. Send a shorter one.",
            code="url.too_long",
        )


def _canonical_host(host: str) -> str:
    """Drop a trailing dot. Raises Refused unless the host is an address or a valid DNS name."""
    name = host.removesuffix(".")
    if not host.startswith("[") and (len(name) > MAX_NAME_CHARS or not _NAME.fullmatch(name)):
        raise Refused(f"{quote(host)} is not a valid host name. Check its spelling.", code="url.host")
    return name
