"""The URL guard: text is parsed once, as a browser parses it, and every later step works on the parts."""

import re
from typing import NamedTuple

from safetools.errors import Refused
from safetools.guards.text import quote

MAX_URL_CHARS = 8192
MAX_NAME_CHARS = 253  # RFC 1035, section 2.3.4
DEFAULT_PORTS = {"http": 80, "https": 443}

# Browsers also take empty labels, `$` and `!`, which resolvers and servers read in different ways.
# An underscore, or a hyphen at either end, breaks RFC 1123 but is found in real names.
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
        # A browser reads any host whose last label is a number as IPv4, so no name ends in one.
        return self.host.startswith("[") or self.host.rpartition(".")[2].isdigit()

    def __str__(self) -> str:
        return self.origin + self.target


def parse_url(text: str, base: Url | None = None) -> Url:
    """Parse `text`, which may be relative if there is a `base`. This judges its form, not where it leads."""
    import ada_url

    _check_length(text)
    try:
        parsed = ada_url.URL(text, str(base) if base else None)
    except ValueError:
        # The text is not repeated, since it may hold a password.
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
    _check_length(str(url))  # percent-encoding makes one character up to twelve
    return url


def _check_length(text: str) -> None:
    if len(text) > MAX_URL_CHARS:
        raise Refused(
            f"The URL is longer than {MAX_URL_CHARS} characters once encoded. Send a shorter one.",
            code="url.too_long",
        )


def _canonical_host(host: str) -> str:
    name = host.removesuffix(".")
    if not host.startswith("[") and (len(name) > MAX_NAME_CHARS or not _NAME.fullmatch(name)):
        raise Refused(f"{quote(host)} is not a valid host name. Check its spelling.", code="url.host")
    return name
