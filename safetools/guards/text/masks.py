"""Secrets, registered by the host or known by their shape, and the mask that stands for them."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, AnyStr
from urllib.parse import quote, quote_plus

from pydantic_core import to_json

from safetools.errors import ConfigError, Refused
from safetools.guards.text.shapes import find_credentials

MASK = "⟦secret⟧"
SHORT_MASK = "⟦**⟧"
"""Used where MASK would push a result over its size limit. It is no longer than the shortest secret."""
MIN_LENGTH = 4
CONTEXT_BYTES = 32_768
"""How far on either side of a piece of text to look for a secret that reaches into it."""
_MIN_LINE_LENGTH = 16

# A tool that pages or quotes may cut a secret in two before it is masked. A piece is masked if one of these
# marks is beside the cut ("" is the edge of the text), unless it is so short that it could be ordinary text.
_CUT_MARKS = ("", "\n", "\t", "…")
_MIN_PIECE_LENGTH = 12

# The extra characters that the JSON encoders of PHP, Gson, Go and .NET escape. Base64 tokens hold / + and =.
_JSON_ESCAPES = (
    {ord("/"): "\\/"},
    {ord(each): f"\\u{ord(each):04x}" for each in "<>&='"},
    {ord(each): f"\\u{ord(each):04x}" for each in "<>&"},
    {ord(each): f"\\u{ord(each):04X}" for each in "<>&'+`"},
)


Span = tuple[int, int]
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def covered(text: AnyStr, spans: list[Span]) -> AnyStr:
    """Replace each span with a mask, or with one for each of its lines, so that line numbers are kept."""
    if not spans:
        return text
    if isinstance(text, str):
        mask, line_break = MASK, "\n"
    else:
        mask, line_break = MASK.encode(), b"\n"
    pieces, position = [], 0
    for start, end in spans:
        pieces.append(text[position:start] + mask + (line_break + mask) * text.count(line_break, start, end))
        position = end
    return text[:0].join(pieces) + text[position:]


def _merged(spans: Iterable[Span]) -> list[Span]:
    """Sort spans and join those that overlap, so that no part of either secret is left."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _spellings(secret: str) -> set[str]:
    """List the forms in which a secret can show: plain, or escaped for JSON, Python, Markdown or a URL.

    Each long line of it counts as a secret too, because `read_file` puts numbers between the lines.
    """
    escaped = (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret))
    lines = (line for line in map(str.strip, secret.splitlines()) if len(line) >= _MIN_LINE_LENGTH)
    in_json = {json.dumps(secret)[1:-1].translate(escapes) for escapes in _JSON_ESCAPES}
    in_markdown = {secret.replace(sign, f"\\{sign}") for sign in "|)"}  # in a table, and in a link
    in_url = {quote(secret), quote(secret, safe=""), quote_plus(secret)}
    return {secret, *(text[1:-1] for text in escaped), *in_json, *in_markdown, *in_url, *lines}


def _leading_pieces(text: str, spelling: str) -> Iterator[tuple[int, int]]:
    """Yield the spans in `text` that hold all of `spelling`, or its beginning up to a cut."""
    head = spelling[:_MIN_PIECE_LENGTH]
    start = text.find(head)
    while start >= 0:
        end = start + len(head)
        while end - start < len(spelling) and text[end : end + 1] == spelling[end - start]:
            end += 1
        if end - start == len(spelling) or text[end : end + 1] in _CUT_MARKS:
            yield start, end
        start = text.find(head, start + 1)


def _spans(text: str, spellings: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the spans that hold a spelling whole, or its head or tail beside a cut."""
    for spelling in spellings:
        yield from _leading_pieces(text, spelling)
        if spelling[-_MIN_PIECE_LENGTH:] in text:  # To find a secret's tail, search the reversed text.
            for start, end in _leading_pieces(text[::-1], spelling[::-1]):
                yield len(text) - end, len(text) - start


class Masks:
    """The secrets that the host has registered, and the search for them and for credentials in text."""

    def __init__(self) -> None:
        # Only ever extended, so that threads can add and apply without a lock.
        self.spellings: list[str] = []
        self.in_use = False
        """Whether any result can hold a mask."""

    def add(self, secret: str) -> None:
        """Register a secret. Raises ConfigError unless it is a string of at least MIN_LENGTH characters."""
        # Stripped, because a key read from a file often keeps its line ending.
        if not isinstance(secret, str) or len(secret.strip()) < MIN_LENGTH:
            raise ConfigError(f"A secret must be a string of at least {MIN_LENGTH} characters")
        self.in_use = True
        if secret.strip() not in self.spellings:
            self.spellings.extend(_spellings(secret.strip()).difference(self.spellings))

    def apply(self, text: str, *, pieces: bool = True) -> str:
        """Mask the registered secrets in `text` and, if `pieces`, any head or tail of one beside a cut.

        Pass `pieces=False` for text that the model may have written. Masking a piece of that would confirm a
        guess, and let the model find a secret one character at a time.
        """
        if not pieces:
            return covered(text, self.in_text(text, shapes=False))
        kept, position = [], 0
        for start, end in _merged(_spans(text, self.spellings)):
            kept.append(text[position:start])
            position = end
        return MASK.join([*kept, text[position:]])

    def in_bytes(self, data: bytes, shapes: bool) -> list[Span]:
        """Find the byte spans of whole registered secrets in UTF-8 text and, if `shapes`, of credentials."""
        spans = find_credentials(data) if shapes else []
        for spelling in self.spellings:
            secret, start = spelling.encode(errors="surrogatepass"), -1
            while (start := data.find(secret, start + 1)) >= 0:
                spans.append((start, start + len(secret)))
        return _merged(spans)

    def in_text(self, text: str, shapes: bool) -> list[Span]:
        """Like `in_bytes`, with the spans counted in characters."""
        data = text.encode(errors="surrogatepass")
        edges, position, characters = [], 0, 0
        for edge in (edge for span in self.in_bytes(data, shapes) for edge in span):
            characters += len(data[position:edge].translate(None, _CONTINUATION_BYTES))
            edges.append(characters)
            position = edge
        return list(zip(edges[::2], edges[1::2], strict=True))

    def check_not_written(self, arguments: dict[str, Any]) -> None:
        """Raise Refused if the arguments hold a mask. Written back, it would replace the real secret."""
        written = to_json(arguments).decode()
        for mask in (MASK, SHORT_MASK):
            if mask in written:
                raise Refused(
                    f"{mask} stands for a hidden value, and writing it would destroy that value. "
                    "Change only the text around it.",
                    "call.masked_value",
                )
