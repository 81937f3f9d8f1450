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
from safetools.guards.text.hidden import remove_invisible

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
_TOP_LEVEL = re.compile(r"xn--|[a-z]{2,}+(?![0-9])")
_NUMBERING = re.compile(r"v?(?:[0-9]{1,2}\.){2,3}[^.]+")  # as in 3.1.Introduction
_REST_OF_MAILBOX = re.compile(r"[\w.+'-]{0,64}+@")
_REST = re.compile(r"\S*")

# `word.word` is mostly a file or code, and has no room for data. It counts as a link with these endings.
_COMMON_DOMAINS = {"com", "net", "org", "edu", "gov", "info", "io", "cn", "example", "test"}
# No top-level domain has any of these names, so no client takes such a file name for a host.
_FILE_ENDINGS = {
    *("txt", "pdf", "csv", "tsv", "doc", "docx", "xls", "xlsx", "ppt", "pptx", "json", "yaml", "yml", "toml"),
    *("xml", "html", "css", "js", "ts", "tsx", "log", "ini", "sql", "gz", "tar", "png", "jpg", "jpeg", "svg"),
}

# An HTML attribute, CSS's `url("...")` or Markdown's `(<...>)`, in which a link goes on past a space. The
# look-ahead lets them overlap, or a stray quote would turn the next one inside out.
_ENCLOSED = re.compile(r"""[=(]\s*+(?="([^"]*+)|'([^']*+)|<([^<>]*+)>)""")
# Markup that says where its link ends. An @ after it could still make that link the user name of another.
_CLOSED = re.compile(
    r"""(?<![\\\]])(?:\[([^\[\]`<>\\\n]*+)\]\(([^\s()\[\]]++)\)|<(?:a href|img src)="([^\s"<>]++)"\s?/?>)"""
    r"""(?=[^\s@]{0,500}+(?!\S))"""
)
_MARKDOWN_ESCAPE = re.compile(r"\\(?=[.:/-])")
_TRAILING = """.,;:!?'"`*_)]>。，；：！？）”」】…"""
_MAX_TRAILING = 3  # a longer run of punctuation could spell something
_NOT_IN_A_URL = dict.fromkeys(b"\t\n\r")  # a URL parser skips these
_ASCII = bytes(range(128))


def _is_host(found: re.Match[str]) -> bool:
    """Whether a client could take this dotted name for a link."""
    text, name = found.string, found["name"].lower()
    labels = name.strip("_-").split(".")
    ending = _TOP_LEVEL.match(labels[-1])
    is_domain = ending is not None and ending[0] not in _FILE_ENDINGS
    if "www" in labels[:-1] or (is_domain and _PATH.match(text, found.end())):
        return True
    if text.endswith("@", 0, found.start()) or _REST_OF_MAILBOX.match(text, found.end()):
        return False  # part of an email address or a handle, which no client fetches
    if (ending and ending[0] in _COMMON_DOMAINS) or _COMMON_DOMAINS.intersection(labels[2:]):
        return True
    return is_domain and len(labels) > 2 and not _NUMBERING.fullmatch(name)


def _in_prose(text: str) -> Iterator[str]:
    """Each link, up to the next space. Clients differ on where one ends, and none goes further."""
    position = 0
    while found := _START.search(text, position):
        position = found.end()
        if not found["name"] or _is_host(found):
            position = _REST.match(text, position).end()  # type: ignore[union-attr]
            yield text[found.start() : position]


def _set_apart(found: re.Match[str]) -> str:
    """The label and the link of `_CLOSED`, with spaces after them, but still joined to any text before."""
    return f"[{' '.join(filter(None, found.groups()))} "


def _links(text: str) -> Iterator[str]:
    """Everything in `text` that a client could take for a link: in attributes, in markup and in prose."""
    for found in _ENCLOSED.finditer(text):
        value = found[found.lastindex or 0]
        if any(_in_prose(value.translate(_NOT_IN_A_URL))):
            yield value
    yield from _in_prose(_CLOSED.sub(_set_apart, text))


def _decoded(text: str) -> str:
    """`text` as a client that renders HTML or Markdown, and then looks a host up, would read it."""
    if "&" in text:
        text = re.sub(r"\S+", lambda run: html.unescape(run[0]).translate(_NOT_IN_A_URL), text)
    return _MARKDOWN_ESCAPE.sub("", unicodedata.normalize("NFKC", remove_invisible(text)))


def _is_the_users(link: str, flow: Flow) -> bool:
    """Whether the user wrote this link.

    Spellings are compared, not canonical forms: `/secret/../page` and `/page#secret` still hold the secret.
    """
    shortest = max(len(link.rstrip(_TRAILING)), len(link) - _MAX_TRAILING)
    for spelling in (link[:end] for end in range(shortest, len(link) + 1)):
        url = quote(spelling, _ASCII)
        if fold(spelling) in flow.user_words or flow.user_urls & {url, f"{url}/", f"https://{url}"}:
            return True
    return False


def _texts(value: Any) -> Iterator[str]:
    """Every string in a JSON value, keys included."""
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
