"""Finds what calamine drops from an xls file: scripts, strikes and formulas that were never calculated.

The container is described in [MS-CFB], and the records in [MS-XLS].
"""

import itertools
import re
import struct
from collections.abc import Iterator, Sequence

from safetools.tools.documents.cells import LOCAL_GENERAL, Corrections, Texts, no_value_note
from safetools.tools.documents.scripts import with_script_marks, with_strike_marks

_EOF, _FONT, _CONTINUE, _SHEET, _STYLE, _STRINGS = 0x0A, 0x31, 0x3C, 0x85, 0xE0, 0xFC
_FORMULA, _NUMBERS, _STRING_CELL = 0x06, 0xBD, 0xFD
_CELLS = (_FORMULA, _NUMBERS, _STRING_CELL, 0x203, 0x204, 0x205, 0x27E)
_SIGNS = {1: "^", 2: "_"}
_STRUCK = 8
# A font record that is struck, or has a script after its weight, which is normal or bold.
_MARKED_FONT = re.compile(
    rb"\x31\0.\0..(?:[\x08-\x0f]\0..(?:\x90\x01|\xbc\x02)|.{4}(?:\x90\x01|\xbc\x02)[\1\2]\0)", re.DOTALL
)
_EMPTY_RESULT = b"\3\0\0\0\0\0\xff\xff"
_SMALL_STREAM_BYTES = 4096

_Font = tuple[str, bool]
"""Its sign as a script, and whether it is struck."""


def with_plain_formats(data: bytes) -> bytes:
    """The file with a 0 for the G of each LOCAL_GENERAL in a number format's record."""
    for general in (text.encode("utf-16-le") for text in LOCAL_GENERAL):
        if general in data:
            data = re.sub(
                rb"(?s)(\x1e\x04.\0...\0\x01(?:..){0,30}?)G(?=%b)" % re.escape(general[1:]), rb"\g<1>0", data
            )
    return data


def corrections(data: bytes) -> dict[int, Corrections]:
    """By the index of each sheet.

    A program that cannot calculate stores empty text as each formula's result. That is told from a true
    result by there being no other in the workbook.
    """
    if not _MARKED_FONT.search(data) and _EMPTY_RESULT not in data:
        return {}
    stream = _workbook_stream(data)
    fonts: list[_Font] = []
    styles, sheet_starts, string_records, previous = [], [], [], 0
    for kind, body in _records(stream, 0):
        previous = previous if kind == _CONTINUE else kind
        if kind == _FONT:
            fonts.append((_SIGNS.get(body[8], ""), bool(body[2] & _STRUCK)))
        elif kind == _STYLE:
            styles.append(int.from_bytes(body[:2], "little"))
        elif kind == _SHEET:
            sheet_starts.append(int.from_bytes(body[:4], "little"))
        elif previous == _STRINGS:
            string_records.append(body)
    fonts.insert(4, ("", False))  # no font has the number 4
    struck_fonts = {number for number, (_, is_struck) in enumerate(fonts) if is_struck}
    struck_styles = {style for style, font in enumerate(styles) if font in struck_fonts}
    strings = dict(_rich_strings(_Strings(string_records), fonts)) if string_records else {}
    sheets = [[each for each in _records(stream, start) if each[0] in _CELLS] for start in sheet_starts]
    results = {body[6:14] for cells in sheets for kind, body in cells if kind == _FORMULA}
    found = {}
    for sheet, cells in enumerate(sheets if strings or struck_styles or results == {_EMPTY_RESULT} else ()):
        texts: Texts = {}
        for kind, body in cells:
            row, first = struct.unpack_from("<HH", body)
            for column, at in enumerate(range(4, len(body) - 2, 6) if kind == _NUMBERS else [4], first):
                is_struck = int.from_bytes(body[at : at + 2], "little") in struck_styles
                if kind == _FORMULA and results == {_EMPTY_RESULT}:
                    texts[row, column] = no_value_note("")
                elif kind == _STRING_CELL and (rich := strings.get(int.from_bytes(body[6:], "little"))):
                    pieces, signs, strikes = rich
                    marked = with_strike_marks(with_script_marks(pieces, ["", *signs]), [is_struck, *strikes])
                    texts[row, column] = "".join(marked)
                elif is_struck:
                    texts[row, column] = None
        found[sheet] = Corrections(texts=texts)
    return found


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


def _rich_strings(
    table: _Strings, fonts: Sequence[_Font]
) -> Iterator[tuple[int, tuple[list[str], list[str], list[bool]]]]:
    """By index, each string of several fonts: its pieces, then the sign and strike of all but the first.

    The first piece has its cell's font.
    """
    for index in range(struct.unpack("<4xI", table.take(8))[0]):
        length, flags = struct.unpack("<HB", table.take(3))
        run_count = int.from_bytes(table.take(2 if flags & 8 else 0), "little")
        phonetic_bytes = int.from_bytes(table.take(4 if flags & 4 else 0), "little")
        text = table.characters(length, flags & 1)
        runs = [
            (2 * start, fonts[font]) for start, font in struct.iter_unpack("<HH", table.take(4 * run_count))
        ]
        table.take(phonetic_bytes)
        if runs:
            edges = itertools.pairwise([0, *(start for start, _ in runs), len(text)])
            pieces = [text[start:end].decode("utf-16-le", "replace") for start, end in edges]
            yield index, (pieces, [font[0] for _, font in runs], [font[1] for _, font in runs])
