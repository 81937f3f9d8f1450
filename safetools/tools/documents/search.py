"""Finds a phrase in a page, ignoring case, accents and Markdown marks.

The phrase and the text may both be hostile, so this runs in the worker, under the call's deadline.
"""

import heapq
import json
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from io import StringIO
from unicodedata import combining, normalize

from safetools.tools.documents.radicals import RADICALS

# Markup that may stand between the letters of a match: Markdown marks, backslashes, invisible joiners, a
# hyphen at a line's end, a link's URL, and a break in a table cell.
_MARKUP = r"[*`~\[^_|\\\xad\u200b-\u200d\u2060]|-\n|\]\([^\s()]*+(?:\([^\s()]*+\)[^\s()]*+)*+\)|<br>"
# The most markup that may lie between two letters. Without a limit, a search for "|x" in a table of empty
# cells would take quadratic time.
_MAX_GAP = 200
_LOOKALIKES = {character: group for group in ("'‘’", '"“”', "-‐‑–—−") for character in group}

_JSON_ESCAPE = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\[nrt]"
_ACCENT = re.compile("[\u0300-\u036f]")
# Hangul's vowels and finals, and half-width voicing marks, join the letter before them as an accent does.
_JOINERS = "\u1160-\u11ff\uff9e\uff9f"
# What Unicode does not decompose, although a reader takes it for a ligature, an accent or an ideograph.
_PLAIN = RADICALS | str.maketrans({"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "đ": "d"})
_MAX_MARKS = 4  # normalizing takes time quadratic in the marks on one letter
_MAX_GROWTH = 4  # one Arabic ligature stands for 18 characters


def find(text: str, phrase: str, offset: int, limit: int) -> list[list[int]]:
    """The start and end of each match from `offset` on, up to `limit` of them.

    The text is searched both as written and in its plain form, so that `00e9` and `é` each find `\\u00e9`.
    """
    as_written = (match.span() for match in _matches(phrase, text, offset))
    spans: list[list[int]] = []
    for start, end in heapq.merge(_plain_spans(text, phrase, offset), as_written, key=lambda span: span[0]):
        if len(spans) == limit:
            break
        if not spans or start >= spans[-1][1]:
            spans.append([start, end])
    return spans


def _plain_spans(text: str, phrase: str, offset: int) -> Iterator[tuple[int, int]]:
    plain, origins = _plain(text, offset)
    for match in _matches(_plain(phrase, 0)[0], plain, 0):
        # A match may end inside a ligature. Its letters share one position, so end at the next larger one.
        yield origins[match.start()], origins[bisect_right(origins, origins[match.end() - 1])]


def _plain(text: str, offset: int) -> tuple[str, "array[int]"]:
    """Fold the text from `offset` on. Also return each folded character's position in `text`, and the end."""
    fold = cache(_fold)
    characters = [character for character in set(text) if not character.isascii()]
    marks = _JOINERS + "".join(filter(combining, characters))
    changed = "".join(character for character in characters if fold(character) != character)
    units = re.compile(f"{_JSON_ESCAPE}|.[{marks}]{{1,{_MAX_MARKS}}}|[{marks}{changed}]")
    plain, origins = StringIO(), array("I")
    for unit in units.finditer(text, offset):
        folded = fold(unit[0])
        plain.write(text[offset : unit.start()] + folded)
        origins.extend(range(offset, unit.start()))
        origins.extend([unit.start()] * len(folded))
        offset = unit.end()
    origins.extend(range(offset, len(text) + 1))
    return plain.getvalue() + text[offset:], origins


def _fold(unit: str) -> str:
    """Reduce a JSON escape, or a character with its marks, to lower case without accents or ligatures."""
    if re.fullmatch(_JSON_ESCAPE, unit):
        unit = json.loads(f'"{unit}"')
    folded = normalize("NFC", _ACCENT.sub("", normalize("NFKD", unit).casefold())).translate(_PLAIN)
    return folded if len(folded) <= _MAX_GROWTH else unit


def _matches(phrase: str, text: str, offset: int) -> Iterator[re.Match[str]]:
    parts = []
    previous = ""
    for space, character in re.findall(r"(\s*)(\S)", phrase):
        letter = f"[{re.escape(_LOOKALIKES.get(character, character))}]"
        if previous:
            # A line may break, or a typist add a space, beside any sign and any Chinese character.
            pair = previous + character
            may_break = space or not (pair.isascii() and pair.isalnum())
            gap = rf"\s|{_MARKUP}" if may_break else _MARKUP
            # The repeat is possessive, which keeps the time linear. It cannot backtrack, so it must not
            # consume the next letter, which may itself be markup.
            parts.append(f"(?:(?!{letter})(?:{gap})){{0,{_MAX_GAP}}}+")
        parts.append(letter)
        previous = character
    if parts:  # an accent alone has no plain form
        yield from re.compile("".join(parts), re.IGNORECASE).finditer(text, offset)
