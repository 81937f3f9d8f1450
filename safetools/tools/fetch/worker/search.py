"""Finds a phrase as a reader would. Both phrase and text may be hostile, so this runs under the deadline."""

import re
from itertools import islice

# What comes between the letters of a phrase: marks, escapes, word breaks, and the end of a link.
_MARKUP = r"[*`~\[^_|\\\xad\u200b-\u200d\u2060]|-\n|\]\([^\s()]*+(?:\([^\s()]*+\)[^\s()]*+)*+\)|<br>"
_MAX_GAP = 200  # or a search for "|x" would cross a table of empty cells once from each of them
_FULL_WIDTH = 0xFEE0  # from each ASCII sign to the form that Chinese and Japanese keyboards type
_GROUPS = (*(chr(code) + chr(code + _FULL_WIDTH) for code in range(0x21, 0x7F)), "'＇‘’", '"＂“”', "-－‐‑–—−")
_LOOKALIKES = {character: group for group in _GROUPS for character in group}


def find(text: str, phrase: str, offset: int, limit: int) -> list[list[int]]:
    """The start and end of each match from `offset` on, up to `limit` of them."""
    matches = re.compile(_pattern(phrase), re.IGNORECASE).finditer(text, offset)
    return [list(match.span()) for match in islice(matches, limit)]


def _pattern(phrase: str) -> str:
    parts = []
    previous = ""
    for space, character in re.findall(r"(\s*)(\S)", phrase):
        letter = f"[{re.escape(_LOOKALIKES.get(character, character))}]"
        if previous:
            # A line may break, or a typist add a space, beside any sign and any Chinese character.
            pair = previous + character
            may_break = space or not (pair.isascii() and pair.isalnum())
            gap = rf"\s|{_MARKUP}" if may_break else _MARKUP
            # Never giving back keeps the time linear, so a gap must stop at the phrase's own markup.
            parts.append(f"(?:(?!{letter})(?:{gap})){{0,{_MAX_GAP}}}+")
        parts.append(letter)
        previous = character
    return "".join(parts)
