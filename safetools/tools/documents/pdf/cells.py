"""Puts together the cells of a PDF table that were drawn in pieces: spread out, or wrapped over lines."""

import bisect
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from safetools.tools.documents.pdf.columns import Cell, Span, place

CHINESE = re.compile("[\u2e80-\u9fff\uff00-\uffef]+")  # and Japanese: a gap there is not a space
_NUMBER = re.compile(r"[\W\d]*\d[\W\d]*")

Box = tuple[float, float, float, float]
"""The left, bottom, right and top of a drawn line or shape."""


class Row(NamedTuple):
    """One line of text."""

    baseline: float
    size: float
    cells: list[Cell]


def borders_at(row: Row, shapes: Sequence[Box]) -> list[float]:
    """Where drawn lines or the sides of boxes cross this line of text."""
    return [
        x for left, bottom, right, top in shapes if bottom < row.baseline + 3 < top for x in (left, right)
    ]


def join_spread(rows: list[Row], shapes: Callable[[], list[Box]]) -> list[Row]:
    """Make one cell of a Chinese word that is spread to its column's width, as 合    计 often is.

    Lone characters may be cells too, such as 男 and 汉. So no border may part them, and the other rows must
    have a single column of text there.
    """

    def is_lone(cell: Cell) -> bool:
        return len(cell.text) == 1 and bool(CHINESE.match(cell.text))

    def is_one_word(a: Cell, b: Cell, row: Row) -> bool:
        near = [cell for cell in whole if cell.left < b.right and a.left < cell.right]
        return (
            any(CHINESE.search(cell.text) or (cell.left < a.right and b.left < cell.right) for cell in near)
            and max(cell.left for cell in near) < min(cell.right for cell in near)
            and not any(a.right < x < b.left for x in borders_at(row, shapes()))
        )

    groups = (list(group) for row in rows for _, group in itertools.groupby(row.cells, is_lone))
    whole = [cell for group in groups if len(group) == 1 or not is_lone(group[0]) for cell in group]
    joined = []
    for row in rows:
        cells = row.cells[:1]
        for a, b in itertools.pairwise(row.cells):
            if is_lone(a) and is_lone(b) and is_one_word(a, b, row):
                cells[-1] = Cell(cells[-1].left, b.right, cells[-1].text + b.text)
            else:
                cells.append(b)
        joined.append(row._replace(cells=cells))
    return joined


def join_wrapped(rows: list[Row], columns: Sequence[Span], shapes: Sequence[Box]) -> Iterator[list[str]]:
    """The text of each column in each row. In a drawn grid, the lines of one row are put together."""
    left, right = columns[0][0], columns[-1][1]
    rules = sorted(y for box in shapes if box[0] < right and left < box[2] for y in box[1::2])
    for band, group in itertools.groupby(rows, lambda row: bisect.bisect(rules, row.baseline + row.size / 4)):
        lines = list(group)
        texts = [place(line.cells, columns) for line in lines]
        is_boxed = len(lines) > 1 and 0 < band < len(rules)
        if (
            is_boxed
            and any(left < x < right for x in borders_at(lines[0], shapes))
            and _is_one_row(lines, texts)
        ):
            yield [_unwrapped(column) for column in zip(*texts, strict=True)]
        else:
            yield from texts


def _is_one_row(lines: list[Row], texts: list[list[str]]) -> bool:
    """Whether these lines are cells of different heights, all centered or all set on the last line.

    Many grids draw no line between rows, so anything else stays apart, as do two numbers in a column.
    """
    columns = [column for column in zip(*texts, strict=True) if any(column)]
    if any(sum(bool(_NUMBER.fullmatch(text)) for text in column) > 1 for column in columns):
        return False
    heights = [
        [line.baseline for line, text in zip(lines, column, strict=True) if text] for column in columns
    ]
    middles = [(each[0] + each[-1]) / 2 for each in heights]
    is_centered = max(middles) - min(middles) < 0.7 * lines[0].size
    return min(map(len, heights)) == 1 and (is_centered or (all(texts[-1]) and len(heights[0]) == 1))


def _unwrapped(lines: Sequence[str]) -> str:
    text = ""
    for line in filter(None, lines):
        text += line if not text or CHINESE.fullmatch(text[-1] + line[0]) else f" {line}"
    return text
