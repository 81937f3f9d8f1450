"""Rewrites what calamine would misread in an xlsx file, before calamine sees it.

Sheets are searched as bytes: a tree of a large one would take far longer than the conversion itself.
"""

import html
import re

from safetools.tools.documents.cells import Axes, no_value_note
from safetools.tools.documents.errors import too_large
from safetools.tools.documents.package import Package, mark_scripts, relation_id

MAX_GRID_CELLS = 20_000_000  # calamine takes 32 bytes for each position between a sheet's corners
_SMALL_GRID_CELLS = 100_000
_SIGNS = {"superscript": "^", "subscript": "_"}

_PREFIX = re.compile(rb"<(\w+:|)sheetData\b")
_ROW_NUMBER = re.compile(rb""" r=["'][A-Z]*([0-9]+)""")
_FAR_COLUMN = re.compile(rb""" r=["']([A-Z]{2,3})[0-9]""")
_TYPE = re.compile(rb"""\st=["'](\w+)["']""")
_STYLE_OF_NEGATIVE = re.compile(rb' s="\d+"(?=[^<]*+(?:</?(?:\w+:)?f\b[^<]*+)*+<(?:\w+:)?v>-)')
# A formula, then its value if there is one. Each % is the prefix of the sheet's namespace.
_FORMULA = rb"<%f\b[^>]*?(?:/>|>([^<]*)</%f>)\s*(<%v\s*/>|<%v>(0?)</%v>|)\s*</%c>"
# XlsxWriter stores 0 for every formula, and asks for all of them to be calculated on opening.
_NEVER_CALCULATED = re.compile(rb"""calcId="124519"[^>]*fullCalcOnLoad="1""")


def rewrite_workbook(package: Package, main: str) -> dict[str, Axes]:
    """Write out superscripts and formulas with no value, and close up sheets that are mostly empty.

    Returns the axes of the sheets that were closed up, by name. Raises Refused if one is still too large.
    """
    relations = package.relations(main)
    zero_is_missing = bool(_NEVER_CALCULATED.search(package.read(main)))
    for kind, part in relations.values():
        if kind == "sharedStrings" and part in package:
            _with_scripts(package, part)
    axes = {}
    for sheet in package.tree(main).iterfind("{*}sheets/*"):
        kind, part = relations.get(relation_id(sheet), ("", ""))
        if kind != "worksheet":
            continue
        xml = _with_scripts(package, part)
        if prefix := _PREFIX.search(xml):
            xml = _note_missing_values(xml, prefix[1], zero_is_missing)
            if b"v>-" in xml:  # calamine reads a negative number in a date's format as midnight
                xml = _STYLE_OF_NEGATIVE.sub(b"", xml)
            if _is_sparse(xml, prefix[1]):
                xml, axes[sheet.get("name", "")] = _close_up(xml)
        package.replace(part, xml)  # even if unchanged, so that calamine need not unpack it again
    return axes


def _with_scripts(package: Package, part: str) -> bytes:
    xml = package.read(part)
    if b"vertAlign" not in xml:
        return xml
    with package.editing(part) as root:
        for string in (*root.iterfind("{*}si"), *root.iterfind(".//{*}is")):
            runs = [(run.find("{*}rPr/{*}vertAlign"), run) for run in string.iterfind("{*}r")]
            pieces = [(align, text) for align, run in runs for text in run.iterfind("{*}t")]
            signs = ["" if align is None else _SIGNS.get(align.get("val", ""), "") for align, _ in pieces]
            mark_scripts([text for _, text in pieces], signs)
    return package.read(part)


def _note_missing_values(xml: bytes, prefix: bytes, zero_is_missing: bool) -> bytes:
    """Turn each formula that has no stored value into a text cell that says so."""
    pieces, position = [], 0
    for found in re.finditer(_FORMULA.replace(b"%", prefix), xml):
        start = xml.rfind(b"<", position, found.start())
        tag = xml[start : found.start()]
        is_empty_text = found[2] and (kind := _TYPE.search(tag)) and kind[1] == b"str"
        if (is_empty_text or found[3]) and not zero_is_missing:
            continue
        note = html.escape(no_value_note(html.unescape((found[1] or b"").decode()))).encode()
        value = b"<%v>".replace(b"%", prefix) + note + b"</%v></%c>".replace(b"%", prefix)
        pieces += [xml[position:start], _TYPE.sub(b"", tag).replace(b">", b' t="str">'), value]
        position = found.end()
    return b"".join([*pieces, xml[position:]]) if pieces else xml


def _column_index(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def column_name(index: int) -> str:
    """A for 0, and AA for 26."""
    return (column_name(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def _is_sparse(xml: bytes, prefix: bytes) -> bool:
    """Whether the sheet's grid would be far larger than its XML, and each cell states its address."""
    last_row = _ROW_NUMBER.search(xml, max(xml.rfind(b"<%brow " % prefix), 0))
    width = max(map(_column_index, set(_FAR_COLUMN.findall(xml))), default=25) + 1
    if not last_row or int(last_row[1]) * width < max(_SMALL_GRID_CELLS, len(xml)):
        return False
    return not re.search(rb"<%bc\b(?![^>]*\sr=)" % prefix, xml)


def _close_up(xml: bytes) -> tuple[bytes, Axes]:
    """Renumber the cells so that no row or column is empty. One cell at XFD1048576 would need 550 GB."""
    cell = re.compile(rb"(<(?:\w+:)?c\b[^>]*?\sr=[\"'])([A-Z]{1,3})([0-9]+)")
    xml = re.sub(rb"<(?:\w+:)?c\b[^>]*/>", b"", xml)  # these have a format and no value
    addresses = [(_column_index(letters), int(number) - 1) for _, letters, number in cell.findall(xml)]
    axes = Axes(sorted({row for _, row in addresses}), sorted({column for column, _ in addresses}))
    if len(axes.rows) * len(axes.columns) > MAX_GRID_CELLS:
        raise too_large(
            f"a sheet's cells are spread over {len(axes.rows):,} rows and {len(axes.columns):,} columns"
        )
    rows = {row: str(index + 1) for index, row in enumerate(axes.rows)}
    columns = {column: column_name(index) for index, column in enumerate(axes.columns)}
    renamed = ((columns[column] + rows[row]).encode() for column, row in addresses)
    return cell.sub(lambda found: found[1] + next(renamed), xml), axes
