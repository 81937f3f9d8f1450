"""Taking secrets out of a file before a command can read it, and putting them back into its edited form.

A mask on the output would not do, since `base64 config.yaml` goes round it. These functions do no I/O.
"""

import contextlib
from collections.abc import Iterator

from safetools.guards.text.masks import Masks, covered

_FILLER = bytes(byte if byte in b"\r\n" else ord("x") for byte in range(256))
_OTHER_ENCODINGS = ("gb18030", "big5", "shift_jis", "euc_kr", "cp1251", "cp1252", "utf-16-le", "utf-16-be")


class Masking:
    """Masks the secrets that `masks` holds and, if `shapes`, whatever has the shape of a credential."""

    def __init__(self, masks: Masks, shapes: bool) -> None:
        self._masks, self._shapes = masks, shapes
        self.key = (frozenset(masks.spellings), shapes)
        """What was masked under another key has to be masked again."""
        self._encoded = set()
        for spelling in (each for each in masks.spellings if not each.isascii()):
            for codec in _OTHER_ENCODINGS:
                with contextlib.suppress(UnicodeError):
                    self._encoded.add(spelling.encode(codec))

    def apply(self, data: bytes) -> bytes:
        """`data` without its secrets, and with its lines where they were.

        UTF-8 text gets the usual mask. In anything else each byte of a secret becomes an x, which keeps a
        database's offsets and any encoding valid.
        """
        if not (places := list(self._places(data))):
            return data
        if _is_utf8_text(data):
            return covered(data, self._masks.in_bytes(data, self._shapes))
        masked = bytearray(data)
        for place in places:
            masked[place] = data[place].translate(_FILLER)
        return bytes(masked)

    def finds_any(self, data: bytes) -> bool:
        return any(self._places(data))

    def in_output(self, data: bytes) -> bytes:
        return covered(data, self._masks.in_bytes(data, self._shapes))

    def _places(self, data: bytes) -> Iterator[slice]:
        # ASCII in UTF-16 or UTF-32 is every second or fourth byte.
        for step in (1, 2, 4) if b"\0" in data else (1,):
            for first in range(step):
                for start, end in self._masks.in_bytes(data[first::step], self._shapes):
                    yield slice(first + start * step, first + end * step, step)
        for secret in self._encoded:
            start = -1
            while (start := data.find(secret, start + 1)) >= 0:
                yield slice(start, start + len(secret))

    def restore(self, original: bytes, edited: bytes) -> bytes | None:
        """`edited`, which a command made of the masked `original`, with the secrets back in their lines.

        None unless every line with a secret is still there, unchanged and in order, and the result would be
        masked just as well. Otherwise an edit could lose a secret, or move it to where it is not recognised.
        """
        pairs = zip(self.apply(original).split(b"\n"), original.split(b"\n"), strict=True)
        secret_lines = [(masked, real) for masked, real in pairs if masked != real]
        wanted, lines = {masked for masked, _ in secret_lines}, edited.split(b"\n")
        places = [number for number, line in enumerate(lines) if line in wanted]
        if [lines[number] for number in places] != [masked for masked, _ in secret_lines]:
            return None
        for number, (_, real) in zip(places, secret_lines, strict=True):
            lines[number] = real
        restored = b"\n".join(lines)
        return restored if self.apply(restored) in (edited, self.apply(edited)) else None


def _is_utf8_text(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeError:
        return False
