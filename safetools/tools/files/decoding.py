"""Bytes to text, in the same way for reading, searching and editing."""

import codecs
import functools
import mimetypes
import re
from collections.abc import Iterator
from typing import NamedTuple

from safetools.errors import ToolError
from safetools.gates.workspace import File
from safetools.guards.text import quote
from safetools.tools.signatures import kind_of

CHUNK_BYTES = 128 * 1024
SAMPLE_BYTES = 32 * 1024
_START_BYTES = 8_000  # as far as git looks for a NUL
_BLOCK_BYTES = 4 * 1024

# Byte-order marks (BOMs). UTF-32's little-endian one starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_ANY_MARK = tuple(_MARKS)
_CR, _LF, _ESC = b"\r\n\x1b"
_COLOUR_CODES = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]|\x1b\(B(?=\x1b\[)")
_DECLARATION = re.compile(rb"\s*[<#].*(charset|coding)", re.IGNORECASE)
# Python's other codecs are not file encodings: they run escapes, unpack, or take quadratic time.
_CHARSETS = re.compile(r"ascii|utf-[813]|cp|iso|gb|big5|euc|shift|johab|hz|koi8|mac-|tis|kz|ptcp|hp-")


class Encoding(NamedTuple):
    codec: str
    guess: str | None = None
    """The name to show if the encoding was guessed, and None if it is certain."""

    @property
    def is_wide(self) -> bool:
        return self.codec.startswith(("utf-16", "utf-32"))

    @property
    def is_stateful(self) -> bool:
        """Whether the meaning of a byte depends on escape sequences before it."""
        return self.codec.startswith(("iso2022", "hz"))


_UTF8 = Encoding("utf-8")


def named(name: str) -> Encoding:
    """Look up the encoding that a model asked for. Raises ToolError unless it is a character set."""
    try:
        codec = codecs.lookup(name).name.removesuffix("-sig")
    except (LookupError, ValueError):
        codec = ""
    if not _CHARSETS.match(codec):
        message = (
            f"{quote(name)} is not a known encoding. Use one such as utf-8, gbk, shift_jis or windows-1252."
        )
        raise ToolError(message, code="file.encoding")
    # A byte-order mark, if there is one, overrules this.
    return Encoding(codec + "-le" if codec in ("utf-16", "utf-32") else codec)


def _shifts(data: bytes) -> bool:
    """Whether the data holds ISO-2022's escape out of ASCII. Such text has no byte above 127 either."""
    return _ESC in data and b"\x1b$" in data


def _is_ascii_text(data: bytes) -> bool:
    return data.isascii() and not _shifts(data)


def _fits(sample: bytes, encoding: Encoding) -> bool:
    """Whether the sample is valid in this encoding. One of full length may be cut inside a character."""
    try:
        sample.decode(encoding.codec)
    except UnicodeDecodeError as error:
        return len(sample) == SAMPLE_BYTES and error.start > SAMPLE_BYTES - 4
    return True


def _is_utf8(sample: bytes) -> bool:
    return not _shifts(sample) and (sample.isascii() or _fits(sample, _UTF8))


@functools.lru_cache(maxsize=128)  # Each page, search and edit of a file asks again.
def _detect(sample: bytes, among: tuple[str, ...] | None = None) -> Encoding | None:
    """Ask chardet for the encoding, of those in `among` or of all. None if the sample is not text.

    Colour codes are removed first, since chardet takes them for binary data. So are ASCII lines, which would
    make source code with a few foreign comments look English. A line that declares an encoding stays.
    """
    import chardet

    sample = _COLOUR_CODES.sub(b"", sample)
    if 0 not in sample:  # UTF-16 cannot be split into lines before it is decoded.
        lines = sample.splitlines(keepends=True)
        kept = b"".join(line for line in lines if not _is_ascii_text(line) or _DECLARATION.match(line))
        # A later line that has come to stand first must not pass for a BOM.
        sample = b" " + kept if kept.startswith(_ANY_MARK) and not sample.startswith(_ANY_MARK) else kept
    name = chardet.detect(
        sample,
        prefer_superset=True,
        include_encodings=among,
        exclude_encodings=["utf-7"],
        no_match_encoding=None,
    )["encoding"]
    return Encoding(codecs.lookup(name).name, name) if name else None


def guess(sample: bytes) -> Encoding:
    """Name the encoding of some bytes from their start. Only valid UTF-8 is taken as certain."""
    sample = sample[:SAMPLE_BYTES]
    if 0 not in sample and _is_utf8(sample):
        return _UTF8
    return _detect(sample) or Encoding("utf-8", "utf-8")


class Text:
    """A file as text.

    encoding: what the file is in. Raises ToolError if there is no such encoding.
    likely: what to use in place of a guess, if the file is valid in it.

    Most encodings agree on ASCII, so the encoding is named only when the first other character turns up,
    however far in that is. Until then `encoding` is UTF-8.
    """

    def __init__(self, file: File, encoding: str | None = None, likely: Encoding | None = None) -> None:
        self._file, self._likely = file, likely
        self.head = head = file.read(0, CHUNK_BYTES)
        self._is_settled = bool(encoding)
        self.encoding = named(encoding) if encoding else _UTF8
        self.mark = b""
        if head.startswith(_ANY_MARK) and self.encoding.codec.startswith("utf"):
            self.mark = next(mark for mark in _MARKS if head.startswith(mark))
            self.encoding, self._is_settled = Encoding(_MARKS[self.mark]), True
        # A file with a BOM or a named encoding is never taken for binary.
        self.is_binary = not self._is_settled and kind_of(head) is not None
        first_nul = -1 if self._is_settled or self.is_binary else head.find(0, 0, _START_BYTES)
        if first_nul >= 0 and head.find(0, first_nul + 1, _START_BYTES) >= 0:
            # Several NUL bytes are binary data, or UTF-16 or UTF-32, or strays in UTF-8.
            found = _detect(head[:_START_BYTES], among=("ascii", *_MARKS.values()))
            self.is_binary = found is None
            if found and found.is_wide:
                self.encoding, self._is_settled = found, True
        start = head[len(self.mark) :]
        if self._is_settled and self.encoding.is_wide:
            start = start.decode(self.encoding.codec, "ignore").encode()
        self.cr_ends_lines = _LF not in start and _CR in start
        """Whether lines end in CR alone, as on old Macs. Otherwise a lone CR is part of its line."""

    def describe_binary(self) -> str:
        """Say, for the model, that the file is binary, with its type and size."""
        path, kind = self._file.path, kind_of(self.head)
        name = kind.name if kind else mimetypes.types_map.get(path[path.rfind(".") :].lower(), "unknown type")
        found = f"{quote(path)} is a binary file ({name}) of {self._file.size:,} bytes."
        return found if kind else f'{found} If it is text, name its encoding, such as "utf-16-le".'

    def raw_chunks(self) -> Iterator[bytes]:
        """Yield the undecoded bytes after the BOM. `encoding` is settled for a chunk before it is yielded."""
        chunk, end = self.head[len(self.mark) :], len(self.head)
        while chunk:
            if not self._is_settled and not _is_ascii_text(chunk):
                self._settle(chunk, end - len(chunk))
            yield chunk
            chunk = self._file.read(end, CHUNK_BYTES) if end < self._file.size else b""
            end += len(chunk)

    def _settle(self, chunk: bytes, offset: int) -> None:
        """Detect the encoding from a sample that starts near the chunk's first byte beyond ASCII."""
        start = 0
        while _is_ascii_text(chunk[start : start + _BLOCK_BYTES + 1]):
            start += _BLOCK_BYTES
        # UTF-16 was ruled out on opening. So that chardet cannot choose it, NULs become spaces, and the
        # sample starts one byte early, where there can be no BOM.
        start = max(offset + start - 1, 0)
        sample = self._file.read(start, SAMPLE_BYTES) if start else chunk[:SAMPLE_BYTES]
        sample = sample.replace(b"\0", b" ")
        self.encoding, self._is_settled = guess(sample), True
        likely = self._likely if self.encoding.guess else None
        if likely and not likely.is_wide and (likely.codec == self.encoding.codec or _fits(sample, likely)):
            self.encoding = likely

    def chunks(self) -> Iterator[bytes]:
        """Yield the text as UTF-8, with LF for each line ending. An undecodable byte is kept as it is."""
        held = b""
        # Most files are one chunk of UTF-8, with nothing to name or convert.
        is_short = len(self.head) == self._file.size and not self._is_settled
        for chunk in (self.head,) if is_short and _is_utf8(self.head) else self._in_utf8():
            if held or _CR in chunk:
                # The LF of a CRLF may be in the next chunk.
                chunk, held = (held + chunk[:-1], b"\r") if chunk.endswith(b"\r") else (held + chunk, b"")
                chunk = chunk.replace(b"\r\n", b"\n")
                if self.cr_ends_lines:
                    chunk = chunk.replace(b"\r", b"\n")
            yield chunk
        if held:
            yield b"\n" if self.cr_ends_lines else held

    def has_bad_bytes(self) -> bool:
        """Whether some bytes are not valid in the encoding, as when a log goes on in another."""
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            for chunk in self.chunks():
                decoder.decode(chunk)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return True
        return False

    def _in_utf8(self) -> Iterator[bytes]:
        """Convert each raw chunk to UTF-8. Raises ToolError if the decoder gives up."""
        decoder = None
        try:
            for chunk in self.raw_chunks():
                if self.encoding.codec == "utf-8":
                    yield chunk
                    continue
                # surrogateescape keeps only bad bytes above 127. In these encodings a lower one can be bad.
                is_lossy = (
                    self.encoding.is_wide or self.encoding.is_stateful or self.encoding.codec == "cp424"
                )
                errors = "replace" if is_lossy else "surrogateescape"
                decoder = decoder or codecs.getincrementaldecoder(self.encoding.codec)(errors)
                yield decoder.decode(chunk).encode("utf-8", "surrogateescape")
            if decoder:
                yield decoder.decode(b"", final=True).encode("utf-8", "surrogateescape")
        except UnicodeError:  # ISO-2022 gives up on an escape sequence that does not end.
            message = f"{quote(self._file.path)} is not in {self.encoding.codec}. Pass another encoding."
            raise ToolError(message, code="file.encoding") from None


class Converted:
    """A document's Markdown, which is read and searched in place of its file's `Text`."""

    encoding = _UTF8

    def __init__(self, markdown: bytes) -> None:
        self._markdown = markdown

    def chunks(self) -> Iterator[bytes]:
        starts = range(0, len(self._markdown), CHUNK_BYTES)
        return (self._markdown[start : start + CHUNK_BYTES] for start in starts)
