"""Searches a document's text both as it is written and in its plain spelling, so that ABC finds ＡＢＣ."""

import itertools
import unicodedata

from safetools.tools.documents.radicals import RADICALS
from safetools.tools.files.matching import LineMatcher

_MAX_GROWTH = 4  # one Arabic ligature stands for 18 characters


def find_either_way(matcher: LineMatcher, block: bytes) -> list[tuple[int, int, int]]:
    """What `matcher.find` gives, and the lines that match once their compatibility forms are replaced."""
    found = {start: (start, at, end) for start, at, end in matcher.find(block)}
    if not block.isascii() and (plain := _plain(block)) != block:
        lines = block.split(b"\n")
        originals = dict(
            zip(_starts(plain.split(b"\n")), zip(_starts(lines), lines, strict=True), strict=True)
        )
        for plain_start, plain_at, _ in matcher.find(plain):
            start, line = originals[plain_start]
            column = len(plain[plain_start:plain_at].decode(errors="ignore"))  # near enough for an excerpt
            found.setdefault(start, (start, start + len(line.decode()[:column].encode()), start + len(line)))
    return sorted(found.values())


def _plain(block: bytes) -> bytes:
    """Character by character, since normalizing a run of combining marks takes quadratic time."""
    text = block.decode()
    forms = ((each, unicodedata.normalize("NFKC", each).translate(RADICALS)) for each in set(text))
    table = {
        ord(character): form for character, form in forms if form != character and len(form) <= _MAX_GROWTH
    }
    return text.translate(table).encode() if table else block


def _starts(lines: list[bytes]) -> list[int]:
    return list(itertools.accumulate((len(line) + 1 for line in lines[:-1]), initial=0))
