"""The jobs that the worker runs. The host never imports this module, nor any parser.

A job imports its parsers when it first runs, since each private conversation starts a worker of its own.
"""

import contextlib
import re
from collections.abc import Callable
from typing import Any

from safetools.errors import Refused
from safetools.guards.flow.words import find_urls
from safetools.guards.url import parse_url
from safetools.tools.documents.search import find
from safetools.tools.signatures import Kind

# What a Markdown link leads to. In a page that was Markdown to begin with, it may be relative.
_TARGET = re.compile(r"\]\(((?:\\.|[^\s()\\]|\([^\s()]*+\))++)")


def links(text: str, url: str, limit: int) -> list[str]:
    """The canonical form of the URLs that a converted page shows, at most `limit` of them."""
    found, base = find_urls(_TARGET.sub(" ", text)), parse_url(url)
    for target in set(_TARGET.findall(text)):
        with contextlib.suppress(Refused):
            found.add(str(parse_url(re.sub(r"\\(.)", r"\1", target), base)))
    return sorted(found)[:limit]


def page(body: bytes, content_type: str, url: str, max_chars: int) -> str:
    from safetools.tools.documents.convert import convert

    return convert(body, content_type, url, max_chars)


def document(data: bytes, kind: Kind, max_chars: int) -> str | None:
    from safetools.tools.documents.formats import read_document

    converted = read_document(data, kind, max_chars)
    return converted[1] if converted else None


def rows(data: bytes, kind: Kind, sheet: str | int | None) -> str | None:
    from safetools.tools.documents.formats import read_rows

    return read_rows(data, kind, sheet)


_JOBS: dict[str, Callable[..., object]] = {
    "convert": page,
    "find": find,
    "links": links,
    "document": document,
    "rows": rows,
}


def run(job: str, **arguments: Any) -> object:
    return _JOBS[job](**arguments)
