"""Arranges a PDF page's words as lines and tables, by where they stand.

A PDF has no cells, only positions. Read in drawing order, "Rent 900" does not say whether the 900 was under
Debit or under Credit. Distances here are in multiples of the height of the text.
"""

import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

from safetools.tools.documents.pdf.cells import CHINESE, Box, Row, borders_at, join_spread, join_wrapped
from safetools.tools.documents.pdf.columns import Cell, Span, find_columns, fits
from safetools.tools.documents.scripts import with_script_marks
from safetools.tools.documents.tables import table_lines

_SAME_LINE = 0.55
_SCRIPT_SHIFT = 0.1
_SPACE = 0.15
_CELL_GAP = 0.8
_CLEAR_GAP = 2
_ROW_GAP = 4
_PARAGRAPH_GAP = 1.7
_PROSE_WIDTH = 10
_LIST_MARKER = re.compile(r"[^\w\s]|\(?\w{1,2}[.)]|\.\d+|\[\d+\]|\d+(\.\d+)+\.")
_CHINESE_MARKER = re.compile(r"（\w{1,3}）|[一二三四五六七八九十]+、|第\w{1,5}[章节条]\s")
_DIGIT = re.compile(r"\d")


class Word(NamedTuple):
    left: float
    right: float
    baseline: float
    size: float
    text: str
    angle: int
    is_spaced: bool
    """Whether the PDF has a space before it."""


class Layout:
    """Arranges the pages of one document in turn, so that a table keeps its columns from page to page."""

    def __init__(self) -> None:
        self._columns: list[Span] = []

    def arrange(self, words: list[Word], shapes: Callable[[], list[Box]]) -> str:
        by_angle: dict[int, list[Word]] = {}
        for word in words:
            by_angle.setdefault(word.angle, []).append(word)
        parts = (part for turned in by_angle.values() for part in _text_columns(turned))
        texts = (self._lines(_rows(part), list if part[0].angle else shapes) for part in parts)
        return "\n\n".join("\n".join(lines) for lines in texts)

    def _lines(self, rows: list[Row], shapes: Callable[[], list[Box]]) -> list[str]:
        lines: list[str] = []
        start, follows_table = 0, False
        while start < len(rows):
            row, end = rows[start], _table_end(rows, start)
            table = join_spread(rows[start:end], shapes) if end > start + 1 else [row]
            cells = [each.cells for each in table]
            # A table goes on without its heading after a page break or a subtitle.
            has_values = len(row.cells) > 1 and any(_DIGIT.search(cell.text) for cell in row.cells)
            continues = has_values and fits(cells, self._columns)
            is_table = len(cells) > 1 or continues
            is_apart = rows[start - 1].baseline - row.baseline > _PARAGRAPH_GAP * row.size
            if start and (is_apart or is_table or follows_table):
                lines.append("")
            if is_table:
                if not continues:
                    self._columns = find_columns(cells, borders_at(table[-1], shapes()))
                lines += table_lines(join_wrapped(table, self._columns, shapes()))
            elif lines and lines[-1] and _wraps_in_chinese(rows, start):
                lines[-1] += _as_line(row)
            else:
                lines.append(_as_line(row))
            start, follows_table = end, is_table
        return lines


def _wraps_in_chinese(rows: list[Row], index: int) -> bool:
    """Whether this line goes on from a full one. Chinese wraps inside words, hiding them from a search."""
    above, row = rows[index - 1], rows[index]
    last = above.cells[-1]
    if not CHINESE.fullmatch(last.text[-1] + row.cells[0].text[0]) or last.text[-1] in "。！？：；":
        return False
    margin = max(each.cells[-1].right for each in rows[max(index - 3, 0) : index + 3])
    is_full = last.right - last.left > _PROSE_WIDTH * row.size and margin - last.right < 2 * row.size
    is_alike = len(row.cells) == 1 and abs(above.size - row.size) < 0.1 * row.size
    return is_full and is_alike and not _CHINESE_MARKER.match(row.cells[0].text)


def _text_columns(words: list[Word]) -> list[list[Word]]:
    """The page whole or, if it has columns of prose as a paper does, in the parts in which it was drawn."""
    parts = [[words[0]]]
    for previous, word in itertools.pairwise(words):
        if word.baseline - previous.baseline > _ROW_GAP * word.size:  # back up the page
            parts.append([])
        parts[-1].append(word)
    prose = [part for part in parts if _is_prose(part)] if len(parts) > 1 else []
    for first, second in itertools.pairwise(prose):
        if first[-1].baseline < second[0].baseline and _middle_right(first) < second[0].left:
            return parts
    return [words]


def _is_prose(words: list[Word]) -> bool:
    """Whether it has several lines, and most of them are long and unbroken."""
    rows = _rows(words)
    long = sum(len(cells) == 1 and cells[0].right - cells[0].left > 12 * size for _, size, cells in rows)
    return long >= max(5, len(rows) / 2)


def _middle_right(words: list[Word]) -> float:
    return sorted(word.right for word in words)[len(words) // 2]


def _rows(words: list[Word]) -> list[Row]:
    """The words grouped into lines, from the top of the page down."""
    lines: list[list[Word]] = []
    baseline = size = 0.0
    for word in sorted(words, key=lambda word: -word.baseline):
        if lines and baseline - word.baseline <= _SAME_LINE * min(
            max(size, word.size), 1.6 * min(size, word.size)
        ):
            lines[-1].append(word)
            if word.size <= size:
                continue
        else:
            lines.append([word])
        baseline, size = word.baseline, word.size  # those of the line's largest text, not of a superscript
    return [_row(sorted(line, key=lambda word: word.left)) for line in lines]


def _row(words: list[Word]) -> Row:
    """One line, split into cells at its wide gaps."""
    largest = max(words, key=lambda word: word.size)
    gaps = [(b.left - a.right) / max(a.size, b.size) for a, b in itertools.pairwise(words)]
    # Justified text has wide gaps too, but all alike and between words rather than numbers.
    widest = max(gaps, default=0)
    is_justified = len(gaps) > 2 and widest < _CLEAR_GAP and widest - min(gaps) < _SPACE
    if widest <= _CELL_GAP or (is_justified and any(word.text.islower() for word in words)):
        return Row(largest.baseline, largest.size, [_cell(words, gaps)])
    edges = [0, *(index for index, gap in enumerate(gaps, 1) if gap > _CELL_GAP), len(words)]
    if len(edges) == 3 and edges[1] == 1 and gaps[0] < 3 * _CLEAR_GAP and _is_list_item(words):
        del edges[1]
    cells = [_cell(words[start:end], gaps[start : end - 1]) for start, end in itertools.pairwise(edges)]
    return Row(largest.baseline, largest.size, cells)


def _is_list_item(words: list[Word]) -> bool:
    return bool(_LIST_MARKER.fullmatch(words[0].text)) and any(word.text.isalpha() for word in words[1:])


def _cell(words: list[Word], gaps: list[float]) -> Cell:
    base = words[0]
    texts, signs = [base.text], [""]
    for word, gap in zip(words[1:], gaps, strict=True):
        shift = (word.baseline - base.baseline) / base.size
        is_script = abs(shift) > _SCRIPT_SHIFT and word.size < 0.9 * base.size and gap < 2 * _SPACE
        if is_script:
            texts.append(word.text)
            signs.append("^" if shift > 0 else "_")
            continue
        has_gap = abs(gap) > _SPACE and not CHINESE.fullmatch(texts[-1][-1:] + word.text[0])
        # A footnote's raised number comes before its text, and must not become part of a number there.
        is_apart = word.is_spaced or has_gap or abs(shift) > 2 * _SCRIPT_SHIFT
        texts.append(" " + word.text if is_apart else word.text)
        signs.append("")
        base = word
    text = "".join(with_script_marks(texts, signs) if any(signs) else texts)
    return Cell(words[0].left, words[-1].right, text)


def _table_end(rows: list[Row], start: int) -> int:
    """The index after the last row of the table that starts here, which is `start + 1` if none does."""
    end = start + 1
    if len(rows[start].cells) == 1:
        return end
    first_right, left, right = (
        rows[start].cells[0].right,
        rows[start].cells[0].left,
        rows[start].cells[-1].right,
    )
    widest_gap = 0.0
    for index in range(start + 1, len(rows)):
        baseline, size, cells = rows[index]
        gap = rows[index - 1].baseline - baseline
        if gap > _ROW_GAP * size or (index > start + 2 and gap > max(1.6 * widest_gap, _CLEAR_GAP * size)):
            break
        widest_gap = max(widest_gap, gap)
        if len(cells) == 1 and cells[0].right - cells[0].left > 0.6 * (right - left):
            break
        if len(cells) > 1 or cells[0].left > first_right:  # a lone first cell counts only if more rows follow
            end = index + 1
        elif index - end >= 3:
            break
    return end


def _as_line(row: Row) -> str:
    gaps = (b.left - a.right for a, b in itertools.pairwise(row.cells))
    separators = ["", *(" | " if gap > _CLEAR_GAP * row.size else " " for gap in gaps)]
    return "".join(separator + cell.text for separator, cell in zip(separators, row.cells, strict=True))
