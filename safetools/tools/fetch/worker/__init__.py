"""The half of `fetch_url` that runs in the worker. The host never imports it, nor its parsers."""

from collections.abc import Callable
from typing import Any

from safetools.tools.fetch.worker.convert import convert
from safetools.tools.fetch.worker.search import find

_JOBS: dict[str, Callable[..., object]] = {"convert": convert, "find": find}


def run(job: str, **arguments: Any) -> object:
    return _JOBS[job](**arguments)
