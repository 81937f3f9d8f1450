"""Finds a phrase as a reader would. Both phrase and text may be hostile, so this runs under the deadline."""

import re
from itertools import islice

# What conversion puts between the letters of a phrase: marks, escapes, a word break, and the end of a link.
_MARKUP = r"[*`~\[^_|\\]|-\n|\]\([^\s()]*+(?:\([^\s()]*+\)[^\s()]*+)*+\)|<br>"
_LOOKALIKES = ("'‘’", '"“”', "-‐‑–—−", ",，", ":：", "(（", ")）")


def find(text: str, phrase: str, offset: int, limit: int) -> list[list[int]]:
    """The start and end of each match from `offset` on, up to `limit` of them."""
    matches = re.compile(_pattern(phrase), re.IGNORECASE).finditer(text, offset)
    return [list(match.span()) for match in islice(matches, limit)]


def _pattern(phrase: str) -> str:
    parts = []
    previous = ""
    for space, character in re.findall(r"(\s*)(\S)", phrase):
        letter = next((f"[{group}]" for group in _LOOKALIKES if character in group), re.escape(character))
        if previous:
            # Chinese has no spaces, so a line may break, or a typist add one, between any two characters.
            may_break = space or previous == "-" or not (previous + character).isascii()
            gap = rf"\s|{_MARKUP}" if may_break else _MARKUP
            # Never giving back keeps the time linear, so a gap must stop at the phrase's own markup.
            parts.append(f"(?:(?!{letter})(?:{gap}))*+")
        parts.append(letter)
        previous = character
    return "".join(parts)
