"""Finds the columns of a table in a PDF, from how its cells overlap."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Span = tuple[float, float]
"""A column's left and right edge."""


class Cell(NamedTuple):
    left: float
    right: float
    text: str


def find_columns(rows: Sequence[Sequence[Cell]], borders: Sequence[float]) -> list[Span]:
    """The columns from left to right. `borders` are the positions of the table's vertical lines, if any."""
    cells = [cell for row in rows for cell in row]
    columns: list[Span] = []
    # Narrow cells come first, so that a wide one cannot join two columns.
    for cell in sorted(cells, key=lambda cell: cell.right - cell.left):
        match _overlapped(cell, columns):
            case []:
                columns.append((cell.left, cell.right))
            case [index]:
                columns[index] = min(columns[index][0], cell.left), max(columns[index][1], cell.right)
    columns.sort()
    # Two columns are one if some cell lies across both, and no row has a cell in each.
    for index in sorted({index for cell in cells for index in _overlapped(cell, columns)[:-1]}, reverse=True):
        if not any(
            _overlapped(a, columns) == [index] and index + 1 in _overlapped(b, columns)
            for a, b in _pairs(rows)
        ):
            columns[index : index + 2] = [(columns[index][0], columns[index + 1][1])]
    return _with_headings_joined(columns, rows, borders)


def _pairs(rows: Sequence[Sequence[Cell]]) -> Iterator[tuple[Cell, Cell]]:
    return (pair for row in rows for pair in itertools.pairwise(row))


def _with_headings_joined(
    columns: list[Span], rows: Sequence[Sequence[Cell]], borders: Sequence[float]
) -> list[Span]:
    """Join each heading to its values where they do not overlap, as when only the heading is centered.

    Between two borders, or two columns that have both, headings and values are paired in order if they are
    equal in number. Otherwise they stay apart, since a guess could put a value under the wrong heading.
    """
    most = max(map(len, rows))
    first = next(index for index, row in enumerate(rows) if len(row) >= most - 1)
    headed = {_column_of(cell, columns) for cell in rows[first]}
    filled = {_column_of(cell, columns) for row in rows[first + 1 :] for cell in row}

    def stretch(index: int) -> tuple[bool, int]:
        return (index in headed) == (index in filled), sum(
            border < columns[index][0] + 1 for border in borders
        )

    joined = []
    for (is_settled, _), group in itertools.groupby(range(len(columns)), stretch):
        indexes = list(group)
        pairs = list(zip(indexes[::2], indexes[1::2], strict=False))
        if is_settled or len(indexes) % 2 or any((a in headed) == (b in headed) for a, b in pairs):
            pairs = [(index, index) for index in indexes]
        joined += [(columns[a][0], columns[b][1]) for a, b in pairs]
    return joined


def fits(rows: Sequence[Sequence[Cell]], columns: Sequence[Span]) -> bool:
    """Whether each cell lies in one of these columns, and has it to itself."""
    for row in rows:
        found = [tuple(_overlapped(cell, columns)) for cell in row]
        if any(len(each) != 1 for each in found) or len(set(found)) < len(row):
            return False
    return True


def place(row: Sequence[Cell], columns: Sequence[Span]) -> list[str]:
    """The text of each column in this row."""
    texts = [""] * len(columns)
    for cell in row:
        index = _column_of(cell, columns)
        texts[index] = f"{texts[index]} {cell.text}".lstrip()
    return texts


def _overlapped(cell: Cell, columns: Sequence[Span]) -> list[int]:
    return [index for index, (left, right) in enumerate(columns) if cell.left <= right and left <= cell.right]


def _column_of(cell: Cell, columns: Sequence[Span]) -> int:
    """A cell that spans columns goes in the first."""
    return next(iter(_overlapped(cell, columns)), 0)
