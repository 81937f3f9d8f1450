"""The cookies of one call. Consent pages and sign-in hops redirect for ever without them."""

import contextlib
import re
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterable
from email.utils import mktime_tz, parsedate_tz
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from types import SimpleNamespace
from typing import Any

from safetools.guards.url import Url

MAX_COOKIES = 50  # this and the next are the sizes that RFC 6265, section 6.1, asks for
MAX_COOKIE_CHARS = 4096
MAX_ATTRIBUTES = 20  # read from one cookie. Standards define about ten

_PAIR = re.compile(r"[ \t]*+[^=\x00-\x1f\x7f]+=[^\x00-\x08\x0a-\x1f\x7f]*")
# Other attributes are ignored, as in a browser. Given an enormous Max-Age, http.cookiejar would print a
# traceback to stderr. For Expires, see `_has_expired`.
_ATTRIBUTE = re.compile(
    r"secure|domain *=.{1,1024}|path *= */.{0,1024}|max-age *= *-?[0-9]{1,20}", re.IGNORECASE | re.ASCII
)
# http.cookiejar strips these two bytes as white space, though a character in UTF-8 or GBK can end in either.
_HIDE = str.maketrans("\x85\xa0", "\ue085\ue0a0")
_SHOW = str.maketrans("\ue085\ue0a0", "\x85\xa0")


class _Policy(DefaultCookiePolicy):
    """The domain rule of RFC 6265. By default, `x.example.org.local` could set a cookie for `example.org`."""

    def set_ok_domain(self, cookie: Cookie, request: urllib.request.Request) -> bool:
        domain = cookie.domain.removeprefix(".")
        is_name = "." in domain and not domain.rpartition(".")[2].isdigit()  # not `com`, nor `8.8`
        is_parent = is_name and request.host.endswith("." + domain)
        return not cookie.domain_specified or domain == request.host or is_parent

    def return_ok_domain(self, cookie: Cookie, request: urllib.request.Request) -> bool:
        """Also send `Domain=localhost` back to localhost, which the default rule does not."""
        return cookie.domain == "." + request.host or super().return_ok_domain(cookie, request)


class Cookies:
    """Keeps the cookies that redirects set, in `http.cookiejar`, and gives each hop its own."""

    def __init__(self) -> None:
        policy = _Policy(strict_ns_domain=_Policy.DomainStrictNonDomain)  # no Domain means no subdomains
        self._jars: defaultdict[str, CookieJar] = defaultdict(lambda: CookieJar(policy))

    def _jar(self, url: Url) -> CookieJar:
        """The jar for `url`. A host without a dot has its own, or `wiki` would be taken for `wiki.local`."""
        return self._jars["" if "." in url.host else url.host]

    def store(self, url: Url, lines: Iterable[str]) -> None:
        """Take the `Set-Cookie` values that `url` sent. Skips any that is malformed or over a limit."""
        jar, request = self._jar(url), _request(url)
        for line in lines:
            pair, *attributes = line.translate(_HIDE).split(";")[: 1 + MAX_ATTRIBUTES]
            if len(pair) > MAX_COOKIE_CHARS or not _PAIR.fullmatch(pair):
                continue
            known = [each for each in attributes if _ATTRIBUTE.fullmatch(each.strip())]
            if _has_expired(attributes):
                known.append("Max-Age=0")
            for cookie in jar.make_cookies(_response(";".join([pair, *known])), request):
                jar.set_cookie_if_ok(cookie, request)
                if sum(map(len, self._jars.values())) > MAX_COOKIES:
                    jar.clear(cookie.domain, cookie.path, cookie.name)

    def header_for(self, url: Url, own: str = "") -> str:
        """The `Cookie` value for `url`: the caller's `own` cookies that were not replaced, then the jar's."""
        request = _request(url)
        self._jar(url).add_cookie_header(request)
        pairs = request.get_header("Cookie", "").translate(_SHOW).split("; ")
        replaced = {pair.partition("=")[0] for pair in pairs}
        kept = [pair for pair in map(str.strip, own.split(";")) if pair.partition("=")[0] not in replaced]
        return "; ".join(filter(None, kept + pairs))


def _has_expired(attributes: list[str]) -> bool:
    """Whether `Expires` has passed, and no `Max-Age` overrides it. A later date outlasts the call anyway.

    http.cookiejar reads few of the dates that servers use to delete a cookie: to it, `01-Jan-70` is in 2070.
    """
    values = {name.strip().lower(): value for name, _, value in (each.partition("=") for each in attributes)}
    with contextlib.suppress(ValueError, OverflowError):
        if "max-age" not in values and (date := parsedate_tz(values.get("expires", "")[:100])):
            return mktime_tz(date) <= time.time()
    return False


def _request(url: Url) -> urllib.request.Request:
    """`url` in the form that http.cookiejar takes. It is never sent. Cookies ignore the port."""
    return urllib.request.Request(f"{url.scheme}://{url.host}{url.path}")


def _response(set_cookie: str) -> Any:
    """A `Set-Cookie` value in the form that http.cookiejar takes."""
    headers = SimpleNamespace(get_all=lambda name, default: [set_cookie] if name == "Set-Cookie" else default)
    return SimpleNamespace(info=lambda: headers)
