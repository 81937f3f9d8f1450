"""Taking secrets out of a file before a command can read it, and putting them back into its edited form.

A mask on the output would not do, since `base64 config.yaml` goes round it. These functions do no I/O.
"""

import contextlib
import itertools
import re
from collections.abc import Iterator

from safetools.gates.commands.entries import digest
from safetools.guards.text.masks import Masks, covered

_FILLER = b"~secret~"
_OTHER_ENCODINGS = ("gb18030", "big5", "shift_jis", "euc_kr", "cp1251", "cp1252", "utf-16-le", "utf-16-be")


class Masking:
    """Masks the secrets that `masks` holds and, if `shapes`, whatever has the shape of a credential.

    It remembers what it has masked, since a command may have kept any of that and can write it anywhere.
    """

    def __init__(self, masks: Masks, shapes: bool) -> None:
        self._masks, self._shapes = masks, shapes
        self.key = (frozenset(masks.spellings), shapes)
        """What was masked under another key has to be masked again."""
        self._stands_for: dict[bytes, bytes] = {}  # digests, of a masked line and of the real one
        self._ambiguous: set[bytes] = set()
        self._fillers: set[bytes] = set()
        self._encoded = set()
        for spelling in (each for each in masks.spellings if not each.isascii()):
            for codec in _OTHER_ENCODINGS:
                with contextlib.suppress(UnicodeError):
                    self._encoded.add(spelling.encode(codec))

    def apply(self, data: bytes) -> bytes:
        """`data` without its secrets, and with its lines where they were.

        UTF-8 text gets the usual mask. In anything else a secret is overwritten with as many bytes of ASCII
        filler, which keeps a database's offsets and any encoding valid.
        """
        if (masked := self._masked(data)) != data:
            # The lines of one private key all look alike, so a run of equal lines counts as one.
            for line, run in itertools.groupby(_line_pairs(masked, data), key=lambda pair: pair[0].strip()):
                real = b"\n".join(each.strip() for _, each in run if each.strip() != line)
                if real and self._stands_for.setdefault(digest(line), digest(real)) != digest(real):
                    self._ambiguous.add(digest(line))
        return masked

    def is_ambiguous(self, masked: bytes) -> bool:
        """Whether one of these lines has stood for different secrets, in any files or versions of them."""
        return any(digest(line.strip()) in self._ambiguous for line in masked.split(b"\n"))

    def count_fillers(self, data: bytes) -> int:
        """How often `data` holds the filler that `apply` has put in place of some secret."""
        return sum(data[each].count(filler) for filler in tuple(self._fillers) for each in _strides(data))

    def _masked(self, data: bytes) -> bytes:
        if not (places := list(self._places(data))):
            return data
        if _is_utf8_text(data):
            return covered(data, self._masks.in_bytes(data, self._shapes))
        masked = bytearray(data)
        for place in places:
            masked[place] = re.sub(rb"[^\r\n]+", self._filler, data[place])
        return bytes(masked)

    def _filler(self, secret: re.Match[bytes]) -> bytes:
        filler = bytes(itertools.islice(itertools.cycle(_FILLER), len(secret[0])))
        if len(filler) >= 4:  # anything shorter is too common to recognise
            self._fillers.add(filler[: 2 * len(_FILLER)])
        return filler

    def finds_any(self, data: bytes) -> bool:
        return any(self._places(data))

    def in_output(self, data: bytes) -> bytes:
        return covered(data, self._masks.in_bytes(data, self._shapes))

    def _places(self, data: bytes) -> Iterator[slice]:
        for each in _strides(data):
            for start, end in self._masks.in_bytes(data[each], self._shapes):
                yield slice(each.start + start * each.step, each.start + end * each.step, each.step)
        for secret in self._encoded:
            start = -1
            while (start := data.find(secret, start + 1)) >= 0:
                yield slice(start, start + len(secret))

    def restore(self, original: bytes, edited: bytes) -> bytes | None:
        """`edited`, which a command made of the masked `original`, with the secrets back in their lines.

        None unless every line with a secret is still there, unchanged, in order and not ambiguous, and the
        result would be masked just as well. Otherwise an edit could lose a secret, put it in another's place,
        or move it to where it is not recognised.
        """
        if self.is_ambiguous(edited):
            return None
        pairs = _line_pairs(self._masked(original), original)
        secret_lines = [(masked, real) for masked, real in pairs if masked != real]
        wanted, lines = {masked for masked, _ in secret_lines}, edited.split(b"\n")
        places = [number for number, line in enumerate(lines) if line in wanted]
        if [lines[number] for number in places] != [masked for masked, _ in secret_lines]:
            return None
        for number, (_, real) in zip(places, secret_lines, strict=True):
            lines[number] = real
        restored = b"\n".join(lines)
        return restored if self._masked(restored) in (edited, self._masked(edited)) else None


def _line_pairs(masked: bytes, real: bytes) -> Iterator[tuple[bytes, bytes]]:
    return zip(masked.split(b"\n"), real.split(b"\n"), strict=True)


def _strides(data: bytes) -> list[slice]:
    """The ways to read `data` as ASCII, which in UTF-16 or UTF-32 is every second or fourth byte."""
    steps = (1, 2, 4) if b"\0" in data else (1,)
    return [slice(first, None, step) for step in steps for first in range(step)]


def _is_utf8_text(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeError:
        return False
