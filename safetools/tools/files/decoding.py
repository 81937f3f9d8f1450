"""Bytes to text, in the same way for reading, searching and editing."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from safetools.errors import ToolError
from safetools.gates.workspace import File
from safetools.guards.text import quote
from safetools.tools.signatures import kind_of

CHUNK_BYTES = 128 * 1024

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_ANY_MARK = tuple(_MARKS)
_CR, _LF = b"\r\n"  # as numbers, for which `in` is several times as fast
_LONE_CR = re.compile(rb"\r(?!\n)")
_CHARS_A_BAD_BYTE = 8

# The detector's names, and Python's. With every encoding as a candidate, it takes "你好" for Korean.
_GUESSES = {"GBK": "gb18030", "Shift_JIS": "cp932", "windows-1252": "cp1252"}

# Python's other codecs are not file encodings: they run escapes, keep state, or take quadratic time.
_CHARSETS = re.compile(
    r"ascii|utf-8|utf-(16|32)-[lb]e|gbk|gb18030|big5(hkscs)?|euc_(jp|kr)|cp(437|8\d\d|9\d\d|125\d)"
    r"|iso8859-\d+|koi8-[ru]|mac-\w+|tis-620"
)
# What programs write under each of these names.
_MEANT = {
    "utf-8-sig": "utf-8",
    "utf-16": "utf-16-le",
    "utf-32": "utf-32-le",
    "shift_jis": "cp932",
    "gb2312": "gbk",
}


class Encoding(NamedTuple):
    codec: str
    guess: str | None = None
    """What to call it, if nothing but statistics says so."""

    @property
    def is_wide(self) -> bool:
        return self.codec.startswith(("utf-16", "utf-32"))


_UTF8 = Encoding("utf-8")


def _named(name: str) -> Encoding:
    try:
        codec = codecs.lookup(name).name
    except (LookupError, ValueError):
        codec = ""
    codec = _MEANT.get(codec, codec)
    if not _CHARSETS.fullmatch(codec):
        message = (
            f"{quote(name)} is not a known encoding. Use one such as utf-8, gbk, shift_jis or windows-1252."
        )
        raise ToolError(message, code="file.encoding")
    return Encoding(codec)


def _detect(sample: bytes, is_whole: bool) -> Encoding:
    try:
        codecs.utf_8_decode(sample, "strict", is_whole)
    except UnicodeDecodeError:
        # One bad byte rules UTF-8 out for the detector, but a log that was cut short is still UTF-8.
        valid = sample.decode("utf-8", "ignore")
        bad_bytes = len(sample) - len(valid.encode())
        if len(valid) - len(valid.encode("ascii", "ignore")) > _CHARS_A_BAD_BYTE * bad_bytes:
            return Encoding("utf-8", "UTF-8")
        from turbohtml.detect import Detection, detect

        # The padding keeps a <meta charset> that the text merely quotes out of the detector's sight.
        # Half a character would rule its encoding out, so a sample that was cut is tried at each length.
        options = Detection(allowed=frozenset(_GUESSES))
        ends = range(len(sample), len(sample) - (1 if is_whole else 4), -1)
        best = max((detect(b" " * 1024 + sample[:end], options) for end in ends), key=lambda x: x.confidence)
        name = best.encoding or "windows-1252"
        return Encoding(_GUESSES[name], name)
    return _UTF8


class Text:
    """A file as text.

    ASCII is the same in every encoding that has no mark, so the encoding is named only when the first other
    byte turns up, however far in that is. Until then `encoding` is UTF-8.
    """

    def __init__(self, file: File, encoding: str | None = None) -> None:
        self._file = file
        self._head = head = file.read(0, CHUNK_BYTES)
        self._is_settled = bool(encoding)
        self.encoding = _named(encoding) if encoding else _UTF8
        self.mark = b""
        if head.startswith(_ANY_MARK) and self.encoding.codec.startswith("utf"):
            self.mark = next(mark for mark in _MARKS if head.startswith(mark))
            self.encoding, self._is_settled = Encoding(_MARKS[self.mark]), True
        # Git's test is a NUL byte among the first 8,000. Whoever names an encoding knows better.
        self.is_binary = not self._is_settled and (head.find(0, 0, 8_000) >= 0 or kind_of(head) is not None)
        start = head[len(self.mark) :]
        if self._is_settled and self.encoding.is_wide:
            start = start.decode(self.encoding.codec, "ignore").encode()
        self.cr_ends_lines = _LF not in start and _CR in start
        """Whether this is a file from an old Mac. Anywhere else, a lone CR is part of its line."""

    def describe_binary(self) -> str:
        import mimetypes

        path, kind = self._file.path, kind_of(self._head)
        name = kind.name if kind else mimetypes.types_map.get(path[path.rfind(".") :].lower(), "unknown type")
        found = f"{quote(path)} is a binary file ({name}) of {self._file.size:,} bytes."
        return found if kind else f'{found} If it is text, name its encoding, such as "utf-16-le".'

    def raw_chunks(self) -> Iterator[bytes]:
        """The bytes after the mark. `encoding` is right for each chunk by the time that it is handed out."""
        chunk, end = self._head[len(self.mark) :], len(self._head)
        while chunk:
            if not self._is_settled and not chunk.isascii():
                ahead = self._file.read(end, CHUNK_BYTES) if end < self._file.size else b""
                self.encoding = _detect(chunk + ahead, end + len(ahead) >= self._file.size)
                self._is_settled = True
            yield chunk
            chunk = self._file.read(end, CHUNK_BYTES) if end < self._file.size else b""
            end += len(chunk)

    def chunks(self) -> Iterator[bytes]:
        """The text in UTF-8, with LF for each line ending. A byte that means nothing is kept as it is."""
        held = b""
        # Most files are one chunk of ASCII, with nothing to name or convert.
        is_short_ascii = len(self._head) == self._file.size and not self._is_settled and self._head.isascii()
        for chunk in (self._head,) if is_short_ascii else self._in_utf8():
            if held or _CR in chunk:
                # The LF of a CRLF may be in the next chunk.
                chunk, held = (held + chunk[:-1], b"\r") if chunk.endswith(b"\r") else (held + chunk, b"")
                # Both drop the CR of each CRLF, but deleting one byte is ten times as fast.
                chunk = chunk.replace(b"\r\n", b"\n") if _LONE_CR.search(chunk) else chunk.replace(b"\r", b"")
                if self.cr_ends_lines:
                    chunk = chunk.replace(b"\r", b"\n")
            yield chunk
        if held:
            yield b"\n" if self.cr_ends_lines else held

    def _in_utf8(self) -> Iterator[bytes]:
        decoder = None
        for chunk in self.raw_chunks():
            if self.encoding.codec == "utf-8":
                yield chunk
                continue
            errors = "replace" if self.encoding.is_wide else "surrogateescape"
            decoder = decoder or codecs.getincrementaldecoder(self.encoding.codec)(errors)
            yield decoder.decode(chunk).encode("utf-8", "surrogateescape")
        if decoder:
            yield decoder.decode(b"", final=True).encode("utf-8", "surrogateescape")


named = _named


def guess(sample: bytes) -> Encoding:
    return _detect(sample, True)
