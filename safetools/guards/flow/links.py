"""The links in a message. Mail and chat clients fetch them for previews, so each is one more recipient.

`words.find_urls` reads the user's prose narrowly, since what it finds is trusted. This reads the model's text
widely, since what it misses is sent.
"""

import html
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import quote

from safetools.guards.flow.state import Flow
from safetools.guards.flow.words import fold
from safetools.guards.text import remove_invisible

_START = re.compile(
    r"""
    (?<![a-z0-9])(?: [a-z][a-z0-9]*+:(?=[/\\]{2}) | (?:https?|ftp|wss?): ) (?=\S)    # a scheme
    | (?<![/\\])[/\\]{2}(?=[^\s/\\])                                                 # //host, or \\host
    | (?<![0-9.])[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?=(?::[0-9]++)?[/?]\S)                # an address with a path
    | (?<![a-z0-9_-])(?P<name>(?:[^\W0-9a-z_]\.)?[a-z0-9_-]++(?:\.[a-z0-9_-]++)++)   # a name: see _is_host
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PATH = re.compile(r"\.?(?::[0-9]+)?(?:/|[?#]\w)")
_TOP_LEVEL = re.compile(r"[a-z]{2,}|xn--.+")
_REST = re.compile(r"[^\s<]*")
_REST_OF_ATTRIBUTE = re.compile(r"""(?:(?!["']/?>)[^\s<])*+""")

# `word.word` is mostly a file or code, and has no room for data. It counts as a link with these endings.
_COMMON_DOMAINS = {"com", "net", "org", "edu", "gov", "info", "io", "cn", "example", "test"}
# No top-level domain has any of these names, so no client takes such a file name for a host.
_FILE_ENDINGS = {
    *("txt", "pdf", "csv", "tsv", "doc", "docx", "xls", "xlsx", "ppt", "pptx", "json", "yaml", "yml", "toml"),
    *("xml", "html", "css", "js", "ts", "tsx", "log", "ini", "sql", "gz", "tar", "png", "jpg", "jpeg", "svg"),
}

# An HTML attribute, or Markdown's `(<...>)`. In these a link goes on past a space.
_ENCLOSED = re.compile(r"""=\s*+"([^"]*+)"|=\s*+'([^']*+)'|\(<([^<>]*+)>""")
_SHOWN_AS_ITSELF = re.compile(r"\[([^\s\[\]]++)\]\(\1\)")
_MARKDOWN_ESCAPE = re.compile(r"\\(?=[.:/-])")
_TRAILING = """.,;:!?'"*)]>。，；：！？）”」"""
_MAX_TRAILING = 3  # a longer run of punctuation could spell something
_ASCII = bytes(range(128))


def _is_host(found: re.Match[str]) -> bool:
    """Whether a client could take this dotted name for a link."""
    text, labels = found.string, found["name"].lower().split(".")
    if not _TOP_LEVEL.fullmatch(labels[-1]) or labels[-1] in _FILE_ENDINGS:
        return False
    if _PATH.match(text, found.end()):
        return True
    before, after = text[max(found.start() - 2, 0) : found.start()], text[found.end() : found.end() + 1]
    if after == "@" or re.fullmatch(
        r"[a-zA-Z0-9]@", before
    ):  # part of an email address, which is not fetched
        return False
    return len(labels) > 2 or labels[-1] in _COMMON_DOMAINS


def _in_prose(text: str) -> Iterator[str]:
    """Each link, up to the next space or `<`. Clients differ on where one ends, and none goes further."""
    position = 0
    while found := _START.search(text, position):
        position = found.end()
        if not found["name"] or _is_host(found):
            rest = _REST_OF_ATTRIBUTE if text.endswith(('="', "='"), 0, found.start()) else _REST
            position = rest.match(text, position).end()  # type: ignore[union-attr]
            yield text[found.start() : position]


def _links(text: str) -> Iterator[str]:
    for found in _ENCLOSED.finditer(text):
        if any(_in_prose(value := found[found.lastindex or 0])):
            yield value
    yield from _in_prose(_SHOWN_AS_ITSELF.sub(r"\1", text))


def _decoded(text: str) -> str:
    """`text` as a client that renders HTML or Markdown, and then looks a host up, would read it."""
    plain = unicodedata.normalize("NFKC", remove_invisible(html.unescape(text)))
    return _MARKDOWN_ESCAPE.sub("", plain)


def _is_the_users(link: str, flow: Flow) -> bool:
    """By its spelling, not its canonical form: `/secret/../page` and `/page#secret` still hold the secret."""
    shortest = max(len(link.rstrip(_TRAILING)), len(link) - _MAX_TRAILING)
    for spelling in (link[:end] for end in range(shortest, len(link) + 1)):
        url = quote(spelling, _ASCII)
        if fold(spelling) in flow.user_words or flow.user_urls & {url, f"{url}/", f"https://{url}"}:
            return True
    return False


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)


def unknown_link(arguments: dict[str, Any], recipients: Collection[str], flow: Flow) -> str | None:
    """The first link that the user did not write, in any text of the arguments that is not a recipient."""
    for text in _texts(arguments):
        if text not in recipients:
            for reading in dict.fromkeys([text, _decoded(text)]):
                for link in _links(reading):
                    if not _is_the_users(link, flow):
                        return link
    return None
