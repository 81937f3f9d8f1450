"""The text guard: characters that act on a terminal, or hide from a reader, become plain text.

Joiners, direction marks and variation selectors are left alone, because Persian, Arabic and emoji need them.
"""

import re

_HIDDEN = (
    "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f"  # C0 and C1 controls: every escape sequence starts with one
    "\u202a-\u202e\u2066-\u2069"  # bidi embeddings, overrides and isolates (UAX #9)
    "\ud800-\udfff"  # lone surrogates, which no encoder accepts
    "\U000e0000-\U000e007f"  # tag characters: an invisible copy of ASCII
)


def _flag(region: str) -> str:
    return "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"


# The only emoji that are spelt with tag characters (UTS #51). Any other run of tags could carry a message.
_FLAGS = "|".join(_flag(region) for region in ("gbeng", "gbsct", "gbwls"))

# Group 1 is a flag, which is kept. A CR with no LF after it is hidden: it lets one line overwrite another.
_SUSPECT = re.compile(f"({_FLAGS})|[{_HIDDEN}]|\r(?!\n)")
# `re` scans for one set of characters several times as fast as for the alternatives above.
_MAY_BE_SUSPECT = re.compile(f"[{_HIDDEN}\r]")
_HARMLESS_ASCII = bytes(code for code in range(128) if not _MAY_BE_SUSPECT.match(chr(code)))
_MARKER = re.compile(r"⟦U\+([0-9A-F]{4,5})⟧")
# Characters that draw nothing, yet pass `str.isprintable`: the rest of Unicode's Default_Ignorable_Code_Point
# (variation selectors and fillers), and three blank symbols.
_BLANK = "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef"
_IS_BLANK = re.compile(f"[{_BLANK}\u2800\ufffc\U0001d159]")
_LINE_ENDS = {0x0A: "\\n", 0x0D: "\\r", 0x2028: "\\u2028", 0x2029: "\\u2029"}


def _is_plain(text: str) -> bool:
    """True only if the text has no hidden character. ASCII is checked as bytes, several times as fast."""
    if text.isascii():
        return not text.encode().translate(None, _HARMLESS_ASCII)
    return not _MAY_BE_SUSPECT.search(text)


def make_visible(text: str) -> str:
    """Replace each hidden character with a marker such as `⟦U+001B⟧`. A second pass changes nothing."""
    if _is_plain(text):
        return text
    return _SUSPECT.sub(lambda found: found[1] or f"⟦U+{ord(found[0]):04X}⟧", text)


def remove_hidden(text: str) -> str:
    """Drop the characters that `make_visible` would mark. Only for text that is never written back."""
    return text if _is_plain(text) else _SUSPECT.sub(r"\1", text)


def _invisible(text: str) -> list[str]:
    """List the characters in `text` that draw nothing, other than a space and a line feed."""
    return [x for x in set(text) if x != "\n" and (not x.isprintable() or _IS_BLANK.match(x))]


def show_invisible(text: str) -> str:
    """Replace every character that draws nothing, but a space and a line feed, with its marker.

    Stricter than `make_visible`, for an approver: joiners and variation selectors can spell out data too.
    """
    return text.translate({ord(x): f"⟦U+{ord(x):04X}⟧" for x in _invisible(text)})


def remove_invisible(text: str) -> str:
    """Drop what `show_invisible` would mark, except white space."""
    return text.translate({ord(x): None for x in _invisible(text) if not x.isspace()})


def restore_hidden(text: str) -> str:
    """Undo `make_visible`, so that text quoted from a result can be found in its file."""

    def restore(found: re.Match[str]) -> str:
        character = chr(int(found[1], 16))
        return character if _SUSPECT.fullmatch(character) else found[0]

    return _MARKER.sub(restore, text)


def quote(text: str, limit: int = 200) -> str:
    """Quote outside text for a message: on one line, cut to `limit` characters, hidden ones marked."""
    shown = make_visible(text[:limit]).translate(_LINE_ENDS)
    return f'"{shown}…"' if len(text) > limit else f'"{shown}"'
