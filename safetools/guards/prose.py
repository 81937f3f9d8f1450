"""Finding the URLs that a person wrote in ordinary prose."""

import re
from collections.abc import Iterator

from safetools.errors import Refused
from safetools.guards.url import parse_url

_MAX_READINGS = 8

# Chinese puts no space around a URL, so one may begin right after another.
_JOINED = re.compile(r"(?<=[^\x00-\x7f]|[,;(])(?=https?://)", re.IGNORECASE)
_RUN = re.compile(
    r"(?:https?://|(?<![\w./@-])www\.)[^\s<>\"`\u2014-\u2026\u3000-\u3004\u3008-\u3011\uff01-\uff0f\uff1a-\uff1f]+",
    re.IGNORECASE | re.ASCII,
)
_SCRIPT_CHANGE = re.compile(r"(?<=[\x00-\x2d\x2f-\x7f])[^\x00-\x7f]")
_BRACKET = re.compile(r"[()\[\]]")


def _up_to_stray_bracket(run: str) -> str:
    """`(see https://a.example/x)` ends before its bracket, and `https://a.example/C_(language)` after."""
    depth = 0
    for bracket in _BRACKET.finditer(run):
        depth += 1 if bracket[0] in "([" else -1
        if depth < 0:
            return run[: bracket.start()]
    return run


def _readings(run: str) -> Iterator[str]:
    """Chinese after a URL is part of its path or the rest of the sentence. Either way the user wrote it."""
    run = _up_to_stray_bracket(run)
    ends = [change.start() for change in _SCRIPT_CHANGE.finditer(run)][:_MAX_READINGS]
    for end in (*ends, len(run)):
        yield run[:end]
        yield run[:end].rstrip(".,;:!?'*_")


def find_urls(text: str) -> set[str]:
    """The canonical form of each URL in `text`."""
    found = set()
    for run in _RUN.findall(" ".join(_JOINED.sub(" ", text).split())):
        for reading in set(_readings(run)):
            try:
                found.add(str(parse_url(f"https://{reading}" if reading[0] in "wW" else reading)))
            except Refused:
                continue
    return found
