"""The redirect guard: what the next request is, and what it may carry over from the last."""

from collections.abc import Sequence
from urllib.parse import quote as percent_encode

from safetools.errors import Refused
from safetools.guards.text import quote
from safetools.guards.url.parse import Url, parse_url
from safetools.guards.url.request import READING_METHODS, Request

REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
_ASCII = bytes(range(128))

# The only headers that follow a redirect to another origin. A list of secret headers could never be
# complete, since any name may hold a key (X-Api-Key, Private-Token).
_PORTABLE_HEADERS = {"accept", "accept-language", "cache-control", "content-type", "range", "user-agent"}


def location_of(status: int, locations: Sequence[str]) -> str | None:
    """The URL text that a response redirects to, or None if the response is final.

    `locations` are its Location headers, decoded as Latin-1. Raises Refused if they differ from each other.
    """
    if status not in REDIRECT_STATUSES or not any(locations):
        return None
    if len(set(locations)) > 1:
        raise Refused(
            "The server redirected to several places at once. Try another URL.", code="net.ambiguous_redirect"
        )
    # Percent-encode bytes outside ASCII as they are, like a browser. That is right for UTF-8 and GBK alike.
    return percent_encode(locations[0], safe=_ASCII, encoding="latin-1")


def follow(request: Request, status: int, location: str, followed: int, max_redirects: int) -> Request:
    """Build the request that a redirect asks for, with only the headers and body that it may carry over.

    `followed` counts the redirects so far. Raises Refused for one too many, a bad URL, a move from https to
    http, or a body or unsafe method that would go to another site. The caller must still put the new
    request to the host rules and the address guard.
    """
    if followed >= max_redirects:
        raise Refused(
            f"The limit of {max_redirects} redirects is used up. Try another URL.",
            code="net.too_many_redirects",
            details={"setting": "max_redirects"},
        )
    url = parse_url(location, request.url)
    if request.url.scheme == "https" and url.scheme == "http":
        url = _kept_on_https(request.url, url)

    method, headers, body = request.method, request.headers, request.body
    # These redirects turn the request into a GET (the Fetch Standard, "HTTP-redirect fetch").
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        method, body = "GET", None
        headers = {name: value for name, value in headers.items() if not name.startswith("content-")}
    if url.origin != request.url.origin:
        headers = {name: value for name, value in headers.items() if name in _PORTABLE_HEADERS}
        # Only the first destination was approved to be sent data, or to be acted on.
        is_upgrade = url.host == request.url.host and url.scheme != request.url.scheme
        if (body or method not in READING_METHODS) and not is_upgrade:
            raise Refused(
                f"The request is not sent again to another site. If it is meant for {quote(str(url))}, "
                "send it there.",
                code="net.resend",
            )
    return Request(method, url, headers, body)


def _kept_on_https(current: Url, plain: Url) -> Url:
    """Turn a redirect to http into a request for the same path and query at the current https origin.

    Raises Refused if `plain` is on another host, or if the result is the current page again.
    Such redirects are often honest: a server behind a TLS proxy writes its own scheme and port into them.
    """
    url = parse_url(current.origin + plain.target)
    if plain.host != current.host or url == current:
        raise Refused("A redirect from https to http is not followed. Try another URL.", code="net.downgrade")
    return url
