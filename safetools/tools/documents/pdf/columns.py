"""Finds the columns of a table in a PDF, from how its cells overlap."""

from collections.abc import Sequence
from typing import NamedTuple

Span = tuple[float, float]
"""A column's left and right edge."""


class Cell(NamedTuple):
    left: float
    right: float
    text: str


def find_columns(rows: Sequence[Sequence[Cell]]) -> list[Span]:
    """The columns from left to right. Narrow cells come first, so that a wide one cannot join two columns."""
    columns: list[Span] = []
    for cell in sorted((cell for row in rows for cell in row), key=lambda cell: cell.right - cell.left):
        match _overlapped(cell, columns):
            case []:
                columns.append((cell.left, cell.right))
            case [index]:
                columns[index] = min(columns[index][0], cell.left), max(columns[index][1], cell.right)
    columns.sort()
    # A heading set to the left may not overlap its numbers, which are set to the right.
    filled = [{_column_of(cell, columns) for cell in row} for row in rows]
    bridged = {index for row in rows for cell in row for index in _overlapped(cell, columns)[:-1]}
    for index in reversed(range(len(columns) - 1)):
        is_only_heading = [number for number, row in enumerate(filled) if index in row] == [0]
        if (is_only_heading or index in bridged) and not any({index, index + 1} <= row for row in filled):
            columns[index : index + 2] = [(columns[index][0], columns[index + 1][1])]
            filled = [{each - (each > index) for each in row} for row in filled]
    return columns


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
