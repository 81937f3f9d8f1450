"""Finding the URLs, and the words that could name a recipient, in what a person wrote."""

import contextlib
import re
from collections.abc import Iterator

from safetools.errors import Refused
from safetools.guards.url import parse_url

MAX_RECIPIENT_CHARS = 320  # of an email address, RFC 3696
_MAX_READINGS = 8

# Chinese puts no space around a URL, so one may begin right after another.
_JOINED = re.compile(r"(?<=[^\x00-\x7f]|[,;(])(?=https?://)", re.IGNORECASE)
_RUN = re.compile(
    r"(?:https?://|(?<![\w./@-])www\.)[^\s<>\"`\u2014-\u2026\u3000-\u3004\u3008-\u3011\uff01-\uff0f\uff1a-\uff1f]+",
    re.IGNORECASE | re.ASCII,
)
_SCRIPT_CHANGE = re.compile(r"(?<=[\x00-\x2d\x2f-\x7f])[^\x00-\x7f]")
_BRACKET = re.compile(r"[()\[\]]")

_BETWEEN_WORDS = re.compile(r"""[\s,;()\[\]{}<>"`|“”«»—…、。，；：！？（）\u3008-\u3011]+""")
# Chinese, Japanese and Korean put no space between their own words and an address.
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_BETWEEN_SCRIPTS = (
    re.compile(f"(?<=[{_CJK}])(?:[:!?]|(?=[@#]))|[!?](?=[{_CJK}])"),
    re.compile(f"(?<=[{_CJK}])(?=[A-Za-z0-9+])|(?<=[A-Za-z0-9])(?=[{_CJK}])"),
)
_IN_A_NAME = f"[^\\W{_CJK}]|[\u0300-\u036f@-]"
_ADDRESS = re.compile(
    rf"(?<!{_IN_A_NAME})(?<![.+'’%=&!#$*])[A-Za-z0-9][A-Za-z0-9._+'-]*+@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++"
    rf"(?!\.?(?:{_IN_A_NAME}))"
)
_QUOTED = re.compile(r"""(?<![A-Za-z0-9])["“'‘「]([^"“”'‘’「」\n]++)["”'’」](?![A-Za-z0-9])""")
_LABEL = re.compile(r"^(?:to|b?cc|tel):", re.IGNORECASE)


def _up_to_stray_bracket(run: str) -> str:
    """Cut a URL at the first closing bracket that it did not open.

    So `(see https://a.example/x)` ends before its bracket, and `https://a.example/C_(language)` after.
    """
    depth = 0
    for bracket in _BRACKET.finditer(run):
        depth += 1 if bracket[0] in "([" else -1
        if depth < 0:
            return run[: bracket.start()]
    return run


def _readings(run: str) -> Iterator[str]:
    """Each URL that this run of characters could mean, by where it could end.

    Chinese after a URL is part of its path or the rest of the sentence. Either way the user wrote it.
    """
    run = _up_to_stray_bracket(run)
    ends = [change.start() for change in _SCRIPT_CHANGE.finditer(run)][:_MAX_READINGS]
    for end in (*ends, len(run)):
        yield run[:end]
        yield run[:end].rstrip(".,;:!?'*_")


def _spellings(text: str) -> set[str]:
    """Each URL in `text`, as it is written."""
    runs = _RUN.findall(" ".join(_JOINED.sub(" ", text).split()))
    return {reading for run in runs for reading in _readings(run)}


def find_urls(text: str) -> set[str]:
    """The canonical form of each URL in `text`."""
    found = set()
    for spelling in _spellings(text):
        with contextlib.suppress(Refused):
            found.add(str(parse_url(f"https://{spelling}" if spelling[0] in "wW" else spelling)))
    return found


def fold(word: str) -> str:
    """The form in which recipients are compared: ASCII letters in lower case, except in a URL or a path.

    Only ASCII, because `str.lower` turns the Kelvin sign into a k, and so one address into another.
    """
    return word if "/" in word else word.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")


def find_words(text: str) -> set[str]:
    """Each whole word of `text`, folded, without the punctuation around it. So is each URL and quoted phrase.

    A word is never split at a dot, hyphen, apostrophe or @: part of an address is somebody else's address.
    """
    words = set(map(fold, _spellings(text)))
    runs = set(_BETWEEN_WORDS.split(text))
    for boundary in _BETWEEN_SCRIPTS:
        runs = runs.union(*map(boundary.split, runs))
    addresses = [
        address for run in runs if "@" in run and "://" not in run for address in _ADDRESS.findall(run)
    ]
    for run in runs.union(addresses, _QUOTED.findall(text)):
        word = fold(_LABEL.sub("", run.lstrip("'‘*").rstrip(".:!?'’*")))
        if word and len(word) <= MAX_RECIPIENT_CHARS:
            words.add(word)
            if word[0] in "#@" and word[1:] and "." not in word:  # a channel or a handle, but not a domain
                words.add(word[1:])
    return words
