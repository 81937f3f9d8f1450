"""The cookies of one fetch (RFC 6265). Consent pages and sign-in hops redirect for ever without them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from safetools.guards.url.parse import Url

MAX_COOKIES = 50  # this and the next are the sizes that RFC 6265, section 6.1, asks for
MAX_COOKIE_CHARS = 4096

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class _Cookie(NamedTuple):
    pair: str
    domain: str
    subdomains: bool
    path: str
    secure: bool

    def goes_to(self, url: Url) -> bool:
        return (
            (url.host == self.domain or (self.subdomains and _is_below(url, self.domain)))
            and (url.path == self.path or url.path.startswith(self.path.removesuffix("/") + "/"))
            and (url.scheme == "https" or not self.secure)
        )


def _is_below(url: Url, domain: str) -> bool:
    return "." in domain and not url.is_address and url.host.endswith("." + domain)


def _has_expired(attributes: dict[str, str], now: float) -> bool:
    from email.utils import mktime_tz, parsedate_tz  # slow to import

    if age := re.fullmatch(r"-?[0-9]{1,20}", attributes.get("max-age", "")):
        return int(age[0]) <= 0
    try:
        date = parsedate_tz(attributes.get("expires", ""))
        return date is not None and mktime_tz(date) <= now
    except (ValueError, OverflowError):  # a year that no calendar has
        return False


class CookieJar:
    def __init__(self) -> None:
        self._cookies: dict[tuple[str, str, str], _Cookie] = {}

    def store(self, url: Url, lines: Iterable[str], now: float) -> None:
        """Take the `Set-Cookie` values of a response from `url`. Like a browser, skip any that is unfit."""
        for line in lines:
            pair, *rest = line.split(";")
            name, equals, value = (part.strip(" \t") for part in pair.partition("="))
            if not (name and equals) or len(pair) > MAX_COOKIE_CHARS or _CONTROL.search(line):
                continue
            parts = (each.partition("=") for each in rest)
            attributes = {key.strip().lower(): text.strip() for key, _, text in parts}
            domain = attributes.get("domain", "").lower().removeprefix(".")
            if domain and domain != url.host and not _is_below(url, domain):
                continue
            path = attributes.get("path", "")
            if not path.startswith("/"):
                path = url.path.rpartition("/")[0] or "/"
            cookie = _Cookie(
                f"{name}={value}", domain or url.host, bool(domain), path, "secure" in attributes
            )
            key = (name, cookie.domain, path)
            self._cookies.pop(key, None)
            if len(self._cookies) < MAX_COOKIES and not _has_expired(attributes, now):
                self._cookies[key] = cookie

    def header_for(self, url: Url, own: str = "") -> str:
        """The `Cookie` value for `url`: the caller's `own` that were not renewed, then longest path first."""
        cookies = sorted(self._cookies.values(), key=lambda cookie: -len(cookie.path))
        pairs = [cookie.pair for cookie in cookies if cookie.goes_to(url)]
        renewed = {pair.partition("=")[0] for pair in pairs}
        kept = [pair for pair in map(str.strip, own.split(";")) if pair.partition("=")[0] not in renewed]
        return "; ".join(filter(None, kept + pairs))
