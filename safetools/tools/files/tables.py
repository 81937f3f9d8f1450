"""A workbook's rows as values, for code to compute with."""

import itertools

from pydantic_core import from_json

from safetools.errors import ToolError
from safetools.gates.deadline import NEVER, Deadline
from safetools.gates.workspace import Workspace
from safetools.guards.text import quote
from safetools.guards.text.masks import MASK, covered
from safetools.tools.documents.cells import Value
from safetools.tools.documents.errors import too_large
from safetools.tools.documents.limits import MAX_TABLE_CELLS
from safetools.tools.files.converting import Documents, kind_of_document
from safetools.tools.files.decoding import Text
from safetools.tools.files.masking import Secrets

_PLAIN_TYPES = {str, int, float, bool, type(None)}


def read_table(
    workspace: Workspace, path: str, sheet: str | int | None = None, deadline: Deadline = NEVER
) -> list[list[Value]]:
    """The rows of one sheet of an xlsx, xlsb, xls or ods file, with secrets masked.

    sheet: a name, or a number from 1 as `read_file` shows it. Default: the first sheet that is not hidden.

    Empty rows are left out. Each other row runs from column A to the sheet's last, with None for an empty
    cell. A number is the stored int or float, never rounded. Dates and times are ISO text, an error is text
    such as "#DIV/0!", and a formula with no stored value is a note in brackets.

    Inside a tool's call, this makes the conversation private if the workspace is. Raises ToolError for a
    refused path, a file that is no workbook or cannot be read, and an unknown sheet.
    """
    documents = Documents(workspace, deadline)
    with workspace.open(path) as file:
        kind = kind_of_document(file, Text(file))
        reply = documents.rows(file, kind, sheet) if kind else None
    if not isinstance(reply, str):
        message = f"{quote(path)} is not a workbook (xlsx, xlsb, xls or ods). Read a CSV file with open()."
        raise ToolError(message, code="document.not_a_workbook")
    return _masked(_parse(reply), Secrets(workspace))


def _parse(reply: str) -> list[list[Value]]:
    """The worker is not trusted, so its reply is measured before it is built, and its shape checked after."""
    if sum(map(reply.count, ",[{")) > 3 * MAX_TABLE_CELLS:
        raise too_large(f"the sheet has more than {MAX_TABLE_CELLS:,} cells")
    try:
        rows: list[list[Value]] = from_json(reply)
    except ValueError:
        raise _garbled() from None
    if type(rows) is not list or {*map(type, rows)} - {list}:
        raise _garbled()
    if {*map(type, itertools.chain.from_iterable(rows))} - _PLAIN_TYPES:
        raise _garbled()
    return rows


def _garbled() -> ToolError:
    return ToolError("The converter sent something that is not a table.", code="tool.bad_reply")


def _masked(rows: list[list[Value]], secrets: Secrets) -> list[list[Value]]:
    """Mask all cells as one text, since a key may span several. A masked number becomes a string."""
    places = [(row, column) for row in rows for column, value in enumerate(row) if value is not None]
    text = "\n".join([str(row[column]) for row, column in places])
    if spans := secrets.in_text(text):
        lines = iter(covered(text, spans).split("\n"))  # `covered` keeps the number of lines
        for row, column in places:
            shown = "\n".join(itertools.islice(lines, str(row[column]).count("\n") + 1))
            if MASK in shown:
                row[column] = shown
    return rows
