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

# A carriage return with no line feed after it lets one line overwrite another.
_SUSPECT = re.compile(f"({_FLAGS})|[{_HIDDEN}]|\r(?!\n)")
_MARKER = re.compile(r"⟦U\+([0-9A-F]{4,5})⟧")
# What `str.isprintable` passes although it draws nothing: the rest of Unicode's Default_Ignorable_Code_Point
# (variation selectors and fillers), and three blank symbols.
_BLANK = "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef"
_IS_BLANK = re.compile(f"[{_BLANK}\u2800\ufffc\U0001d159]")
_LINE_ENDS = {0x0A: "\\n", 0x0D: "\\r", 0x2028: "\\u2028", 0x2029: "\\u2029"}

# The same suspects in UTF-8, by first byte. Searching bytes is ten times as fast as the scan above.
_SEQUENCES = {
    0x0D: re.compile(rb"\r(?!\n)"),
    0xC2: re.compile(rb"\xc2[\x80-\x9f]"),
    0xE2: re.compile(rb"\xe2(?:\x80[\xaa-\xae]|\x81[\xa6-\xa9])"),
    0xED: re.compile(rb"\xed[\xa0-\xbf]"),
    0xF3: re.compile(rb"\xf3\xa0[\x80\x81]"),
}
_PLAIN_BYTES = bytes(set(range(0x20, 0x100)) - {0x7F, *_SEQUENCES}) + b"\t\n"


def _is_plain(text: str) -> bool:
    data = text.encode("utf-8", "surrogatepass")
    leads = data.translate(None, _PLAIN_BYTES)
    return not leads or all(lead in _SEQUENCES and not _SEQUENCES[lead].search(data) for lead in set(leads))


def make_visible(text: str) -> str:
    """Replace each such character with a marker, as in `⟦U+001B⟧`. Applying it twice changes nothing."""
    if text.isprintable() or _is_plain(text):  # no suspect is printable
        return text
    return _SUSPECT.sub(lambda found: found[1] or f"⟦U+{ord(found[0]):04X}⟧", text)


def remove_hidden(text: str) -> str:
    """Drop such characters. Only for web pages, which nobody edits."""
    return text if _is_plain(text) else _SUSPECT.sub(r"\1", text)


def _invisible(text: str) -> list[str]:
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
    """Outside text for use inside a message: on one line, bounded, and in quotes."""
    shown = make_visible(text[:limit]).translate(_LINE_ENDS)
    return f'"{shown}…"' if len(text) > limit else f'"{shown}"'
