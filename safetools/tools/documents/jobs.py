"""The half of `fetch_url` that runs in the worker. The host never imports it, nor its parsers."""

import contextlib
import re
from collections.abc import Callable
from typing import Any

from safetools.errors import Refused
from safetools.guards.flow.words import find_urls
from safetools.guards.url import parse_url
from safetools.tools.documents.convert import convert
from safetools.tools.documents.search import find

# What a Markdown link leads to. In a page that was Markdown to begin with, it may be relative.
_TARGET = re.compile(r"\]\(((?:\\.|[^\s()\\]|\([^\s()]*+\))++)")


def links(text: str, url: str, limit: int) -> list[str]:
    """The canonical form of the URLs that a converted page shows, at most `limit` of them."""
    found, base = find_urls(_TARGET.sub(" ", text)), parse_url(url)
    for target in set(_TARGET.findall(text)):
        with contextlib.suppress(Refused):
            found.add(str(parse_url(re.sub(r"\\(.)", r"\1", target), base)))
    return sorted(found)[:limit]


_JOBS: dict[str, Callable[..., object]] = {"convert": convert, "find": find, "links": links}


def run(job: str, **arguments: Any) -> object:
    return _JOBS[job](**arguments)
