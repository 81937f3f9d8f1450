"""The request guard: a method or header cannot change where a request goes, or where it ends."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from safetools.errors import Refused
from safetools.guards.text import quote
from safetools.guards.url.parse import Url

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")  # RFC 9110, section 5.6.2
_VALUE = re.compile(r"[\t\x20-\x7e]*")

# CONNECT opens a tunnel, and the other two echo the operator's headers back.
_FORBIDDEN_METHODS = {"CONNECT", "TRACE", "TRACK"}
_OWN_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "upgrade", "proxy-authorization"}

READING_METHODS = {"GET", "HEAD"}
REPEATABLE_METHODS = READING_METHODS | {"OPTIONS", "PUT", "DELETE"}  # RFC 9110, section 9.2.2


class Request(NamedTuple):
    """One request of a call: the first, or one that a redirect led to."""

    method: str
    url: Url
    headers: dict[str, str]
    """With names in lower case."""
    body: bytes | None


def check_method(method: str) -> str:
    """Return the method in upper case. Raises Refused if it is malformed or forbidden."""
    if not _TOKEN.fullmatch(method) or method.upper() in _FORBIDDEN_METHODS:
        raise Refused(
            f"The method {quote(method, 40)} is not allowed. Use one such as GET or POST.", code="net.method"
        )
    return method.upper()


def check_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the headers with their names in lower case.

    Raises Refused for a malformed name or value, which could add a header or a request of its own, and for a
    header that routes or frames the request, which only the client may set.
    """
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name) or name.lower() in _OWN_HEADERS:
            raise Refused(f"The header {quote(name, 40)} cannot be set. Leave it out.", code="net.header")
        if not _VALUE.fullmatch(value):
            raise Refused(
                f"The value of the header {quote(name, 40)} must be one line of ASCII.", code="net.header"
            )
    return {name.lower(): value for name, value in headers.items()}


def headers_for(
    request: Request, user_agent: str, by_origin: Mapping[str, Mapping[str, str]]
) -> dict[str, str]:
    """All the headers of one request: the defaults, then the caller's, then the operator's for its origin.

    The operator's are added here and never stored in a Request, so a redirect cannot carry them elsewhere.
    """
    headers = {**request.headers, **by_origin.get(request.url.origin, {})}
    return {
        "host": request.url.authority,
        "user-agent": user_agent,
        "accept": "*/*",
        # A range of a compressed body could not be decompressed.
        "accept-encoding": "identity" if "range" in headers else "gzip, deflate",
        **headers,
    }
