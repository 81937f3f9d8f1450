"""Workbooks (xlsx, xlsb, xls and ods) as Markdown or as rows of values. calamine parses them."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

from safetools.errors import ToolError
from safetools.guards.text import quote
from safetools.tools.documents.cells import Axes, Corrections, Value, as_text, plain_value
from safetools.tools.documents.errors import damaged, locked, require, too_large
from safetools.tools.documents.limits import MAX_TABLE_CELLS, TextLimit
from safetools.tools.documents.scripts import struck
from safetools.tools.documents.tables import table_lines
from safetools.tools.documents.xlsx import column_name

_MAX_LISTED_SHEETS = 50


class Workbook:
    """`corrections` are by a sheet's name, or by its index."""

    def __init__(self, data: bytes, corrections: Mapping[Any, Corrections]) -> None:
        calamine = require("python_calamine", "workbook")
        try:
            self._book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        except calamine.PasswordError:
            raise locked("workbook") from None
        sheets = self._book.sheets_metadata
        if not sheets:
            raise damaged("workbook", "it has no sheets")
        self._names: list[str] = [sheet.name for sheet in sheets]
        self._corrections = {
            name: corrections.get(name) or corrections.get(index) or Corrections()
            for index, name in enumerate(self._names)
        }
        self._hidden = {sheet.name for sheet in sheets if sheet.visible != calamine.SheetVisibleEnum.Visible}
        self._grids = {sheet.name for sheet in sheets if sheet.typ == calamine.SheetTypeEnum.WorkSheet}

    def to_markdown(self, max_chars: int) -> str:
        """A table for each sheet, with the sheet's own row numbers and column letters."""
        limit, lines = TextLimit(max_chars), []
        for number, name in enumerate(self._names, 1):
            hidden = ", hidden" if name in self._hidden else ""
            lines.append(f"[Sheet {number} of {len(self._names)}{hidden}: {' '.join(name.split())}]")
            for line in table_lines(self._texts(name)):
                limit.spend(len(line))
                lines.append(line)
            lines += [] if lines[-1].startswith("|") else ["[No cells.]"]
            lines += [*self._corrections[name].notes, ""]
        return "\n".join(lines[:-1])

    def values(self, sheet: str | int | None) -> list[list[Value]]:
        """The rows of a sheet that are not empty, each from column A to the sheet's last."""
        rows, columns = self._cells(self._choose(sheet))
        width = max(columns.values(), default=-1) + 1
        if len(rows) * width > MAX_TABLE_CELLS:
            raise too_large(f"the sheet has more than {MAX_TABLE_CELLS:,} cells")
        table: list[list[Value]] = [[None] * width for _ in rows]
        for values, row in zip(table, rows.values(), strict=True):
            for position, column in columns.items():
                values[column] = plain_value(row[position])
        return table

    def _choose(self, sheet: str | int | None) -> str:
        if sheet is None:
            shown = [name for name in self._names if name in self._grids - self._hidden]
            return (shown or self._names)[0]
        if isinstance(sheet, int) and 1 <= sheet <= len(self._names):
            return self._names[sheet - 1]
        for name in self._names:
            if isinstance(sheet, str) and name.casefold().split() == sheet.casefold().split():
                return sheet if sheet in self._names else name
        names = ", ".join(map(quote, self._names[:_MAX_LISTED_SHEETS]))
        message = f"There is no such sheet. Give one of these names, or its number from 1: {names}."
        raise ToolError(message, code="document.no_sheet")

    def _texts(self, name: str) -> Iterator[list[str]]:
        rows, columns = self._cells(name, marks_struck=True)
        if rows:
            yield ["Row", *map(column_name, columns.values())]
        for index, row in rows.items():
            cells = row if len(row) == len(columns) else map(row.__getitem__, columns)
            yield [str(index + 1), *map(as_text, cells)]

    def _cells(self, name: str, marks_struck: bool = False) -> tuple[dict[int, list[Any]], dict[int, int]]:
        """The rows that hold a value, by index, and the index of each such column, by place in a row."""
        sheet = self._book.get_sheet_by_name(name, load_merged_cells=False) if name in self._grids else None
        if sheet is None or sheet.start is None:
            return {}, {}
        axes, texts, _ = self._corrections[name]
        axes = axes or Axes(range(sheet.end[0] + 1), range(sheet.end[1] + 1))
        changes: dict[int, list[tuple[int, str | None]]] = {}
        # Rows are given from the first of the sheet, but columns from the first that holds a value.
        for (index, column), text in (texts or {}).items():
            if sheet.start[1] <= column <= sheet.end[1] and (text is not None or marks_struck):
                changes.setdefault(index, []).append((column - sheet.start[1], text))
        rows = {}
        for index, row in enumerate(sheet.iter_rows(preserve_errors=True)):
            for at, text in changes.get(index, ()):
                row[at] = struck(as_text(row[at])) if text is None else text
            if row.count("") < len(row):
                rows[axes.rows[index]] = row
        used = (at for at in range(sheet.width) if any(row[at] != "" for row in rows.values()))
        return rows, {at: axes.columns[sheet.start[1] + at] for at in used}
