"""Finds the superscripts and subscripts of an xls file, which calamine drops.

The container is described in [MS-CFB], and the records in [MS-XLS].
"""

import itertools
import re
import struct
from collections.abc import Iterator, Sequence

from safetools.tools.documents.scripts import with_script_marks

Texts = dict[int, dict[tuple[int, int], str]]
"""For each sheet by its index, the text of some cells by row and column."""

_EOF, _FONT, _CONTINUE, _SHEET, _STRINGS, _STRING_CELL = 0x0A, 0x31, 0x3C, 0x85, 0xFC, 0xFD
_SIGNS = {1: "^", 2: "_"}
# A font record up to its weight, which is normal or bold, and its kind of script.
_SCRIPT_FONT = re.compile(rb"\x31\0.\0.{6}(?:\x90\x01|\xbc\x02)[\1\2]\0", re.DOTALL)
_SMALL_STREAM_BYTES = 4096


def texts_with_scripts(data: bytes) -> Texts:
    """The cells whose text is partly raised or lowered, with `^` and `_` written in."""
    if not _SCRIPT_FONT.search(data):
        return {}
    stream = _workbook_stream(data)
    signs, sheet_starts, string_records, previous = [], [], [], 0
    for kind, body in _records(stream, 0):
        previous = previous if kind == _CONTINUE else kind
        if kind == _FONT:
            signs.append(_SIGNS.get(body[8], ""))
        elif kind == _SHEET:
            sheet_starts.append(int.from_bytes(body[:4], "little"))
        elif previous == _STRINGS:
            string_records.append(body)
    signs.insert(4, "")  # no font has the number 4
    strings = dict(_marked_strings(_Strings(string_records), signs)) if string_records else {}
    texts: Texts = {}
    for sheet, start in enumerate(sheet_starts if strings else ()):
        cells = (
            struct.unpack("<HHxxI", body) for kind, body in _records(stream, start) if kind == _STRING_CELL
        )
        texts[sheet] = {(row, column): strings[index] for row, column, index in cells if index in strings}
    return texts


def _workbook_stream(data: bytes) -> bytes:
    """The file named Workbook in the container, which links its sectors as a FAT disk does."""
    shift, directory, small_table, more_tables = struct.unpack_from("<30xH16xI8xI4xI", data)
    size = 1 << shift
    body = data[size:]

    def numbers(block: bytes) -> list[int]:
        return [number for (number,) in struct.iter_unpack("<I", block)]

    def sector(number: int) -> bytes:
        return body[number * size : (number + 1) * size]

    tables = numbers(data[76:512])
    while len(tables) * size < len(body) and (block := numbers(sector(more_tables))):
        tables += block[:-1]
        more_tables = block[-1]
    links = numbers(b"".join(map(sector, tables)))
    entries = list(struct.iter_unpack("<64s52xII4x", _chain(body, size, links, directory)))
    for name, start, length in entries:
        if name.decode("utf-16-le", "ignore").lower().startswith("workbook\0"):
            if length >= _SMALL_STREAM_BYTES:
                return _chain(body, size, links, start)
            small_sectors = _chain(body, size, links, entries[0][1])
            return _chain(small_sectors, 64, numbers(_chain(body, size, links, small_table)), start)
    return b""


def _chain(sectors: bytes, size: int, links: Sequence[int], number: int) -> bytes:
    pieces: dict[int, bytes] = {}
    while number < len(links) and number not in pieces:
        pieces[number], number = sectors[number * size : (number + 1) * size], links[number]
    return b"".join(pieces.values())


def _records(stream: bytes, position: int) -> Iterator[tuple[int, bytes]]:
    """The kind and the body of each record, up to the end of this sheet or of the workbook's own part."""
    while position + 4 <= len(stream):
        kind, length = struct.unpack_from("<HH", stream, position)
        if kind == _EOF:
            return
        position += 4 + length
        yield kind, stream[position - length : position]


class _Strings:
    """Reads the table of shared strings, which runs on from one record to the next."""

    def __init__(self, records: list[bytes]) -> None:
        self._data, self._position = b"".join(records), 0
        self._ends = itertools.accumulate(map(len, records))
        self._end = 0

    def take(self, count: int) -> bytes:
        self._position += count
        return self._data[self._position - count : self._position]

    def characters(self, count: int, is_wide: int) -> bytes:
        """Text in UTF-16. Each further record starts by saying whether its characters take two bytes."""
        text = b""
        while self._end < self._position:
            self._end = next(self._ends)
        while True:
            piece = self.take(min(count << is_wide, self._end - self._position))
            text += piece if is_wide else piece.decode("latin-1").encode("utf-16-le")
            count -= len(piece) >> is_wide
            if not count:
                return text
            is_wide, self._end = self.take(1)[0] & 1, next(self._ends)


def _marked_strings(table: _Strings, signs: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The index and the text of each string that has a script. `signs` has one entry for each font."""
    for index in range(struct.unpack("<4xI", table.take(8))[0]):
        length, flags = struct.unpack("<HB", table.take(3))
        run_count = int.from_bytes(table.take(2 if flags & 8 else 0), "little")
        phonetic_bytes = int.from_bytes(table.take(4 if flags & 4 else 0), "little")
        text = table.characters(length, flags & 1)
        runs = [
            (2 * start, signs[font]) for start, font in struct.iter_unpack("<HH", table.take(4 * run_count))
        ]
        table.take(phonetic_bytes)
        if any(sign for _, sign in runs):
            edges = itertools.pairwise([0, *(start for start, _ in runs), len(text)])
            pieces = [text[start:end].decode("utf-16-le", "replace") for start, end in edges]
            yield index, "".join(with_script_marks(pieces, ["", *(sign for _, sign in runs)]))
