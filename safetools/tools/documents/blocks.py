"""Parses a Word, PowerPoint or OpenDocument file with anydoc, and writes its blocks as Markdown.

anydoc's own Markdown has backslashes and bold marks inside words and phrases, where they would hide a phrase
from a search and a secret from its mask. So text is written as it stands, and only struck text is marked.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from safetools.tools.documents.errors import require, too_large
from safetools.tools.documents.numbering import spell_numbers
from safetools.tools.documents.package import Package
from safetools.tools.documents.scripts import struck
from safetools.tools.documents.tables import table_lines

if TYPE_CHECKING:
    from anydoc import Block, Format, Inline, List, Table

_NUMERALS = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_NUMERALS |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def to_markdown(package: Package, format: "Format", kind: str) -> str:
    """`to_document` has no OCR, so unlike anydoc's other functions it cannot upload the file."""
    anydoc = require("anydoc", kind)
    package.drop_images()
    try:
        document = anydoc.to_document(package.to_bytes(), format)
    except anydoc.ResourceLimitError as error:
        raise too_large(f"it passes the parser's limit {error.limit}") from None
    notes = (f"[^{note.id}]: {_blocks(note.blocks, ' ')}" for note in document.notes)
    return "\n\n".join(filter(None, [_blocks(document.blocks, "\n\n"), *notes]))


def _blocks(blocks: Iterable["Block"] | None, separator: str) -> str:
    return separator.join(filter(None, map(_block, blocks or ())))


def _block(block: "Block") -> str:
    match block.kind:
        case "paragraph":
            return _inlines(block.content).strip()
        case "heading":
            text = spell_numbers(_inlines(block.content)).strip().replace("\n", " ")
            return text and f"{'#' * (block.level or 1)} {text}"
        case "list" if items := block.list:
            return _list(items)
        case "table" if table := block.table:
            return _table(table)
        case "block_quote":
            return "\n".join(f"> {line}" for line in _blocks(block.blocks, "\n").splitlines())
        case "code_block":
            return f"```\n{block.text}\n```"
        case "math":
            return f"$${block.text}$$"
    return "---"


def _inlines(inlines: Sequence["Inline"] | None) -> str:
    pieces = []
    for is_struck, group in itertools.groupby(inlines or (), _is_struck):
        text = "".join(map(_inline, group))
        pieces.append(struck(text) if is_struck else text)
    return "".join(pieces)


def _is_struck(inline: "Inline") -> bool:
    return bool((style := inline.style) and style.strike)


def _inline(inline: "Inline") -> str:
    match inline.kind:
        case "text":
            return inline.text or ""
        case "link" if target := inline.target:
            text = _inlines(inline.content)
            return text if target.kind == "anchor" or text == target.value else f"[{text}]({target.value})"
        case "image":
            return f"[Image: {' '.join(inline.alt.split())}]" if inline.alt else "[Image]"
        case "note_ref":
            return f"[^{inline.note_id}]"
        case "line_break":
            return "\n"
        case "math":
            return f"${inline.text}$"
        case "checkbox":
            return "[x] " if inline.checked else "[ ] "
    return ""


def _list(items: "List") -> str:
    lines = []
    for number, item in enumerate(items.items, items.start):
        label = spell_numbers(item.marker_label or "") or _label(items.marker, number)
        lines.append(f"{label} " + _blocks(item.blocks, "\n").replace("\n", "\n" + " " * (len(label) + 1)))
    return "\n".join(lines)


def _label(marker: str, number: int) -> str:
    """A list item's label as the document shows it, since its text may refer to "clause (b)"."""
    if marker == "bullet":
        return "-"
    if marker == "decimal" or not 0 < number < 4000:
        return f"{number}."
    label = ""
    if marker.endswith("alpha"):
        repeats, letter = divmod(number - 1, 26)
        label = chr(ord("a") + letter) * (repeats + 1)
    else:
        for numeral, value in _NUMERALS.items():
            repeats, number = divmod(number, value)
            label += numeral * repeats
    return f"{label.upper() if marker.startswith('upper') else label}."


def _table(table: "Table") -> str:
    """A merged cell's text stands in its first position and the others stay empty, so nothing shifts."""
    rows = [[_blocks(cell.blocks, "\n") if (cell := slot.cell) else "" for slot in row] for row in table.grid]
    if table.kind == "layout" and all(len(row) == 1 for row in rows):  # a text box
        return "\n\n".join(row[0] for row in rows)
    return "\n".join(table_lines(rows))
