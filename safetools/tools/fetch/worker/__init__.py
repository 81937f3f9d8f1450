"""The half of `fetch_url` that runs in the worker. The host never imports it, nor its parsers."""

from collections.abc import Callable
from typing import Any

from safetools.guards.flow.words import find_urls
from safetools.tools.fetch.worker.convert import convert
from safetools.tools.fetch.worker.search import find


def links(text: str, limit: int) -> list[str]:
    """The canonical form of the URLs that a converted page shows, at most `limit` of them."""
    return sorted(find_urls(text))[:limit]


_JOBS: dict[str, Callable[..., object]] = {"convert": convert, "find": find, "links": links}


def run(job: str, **arguments: Any) -> object:
    return _JOBS[job](**arguments)
