"""Rewrites what calamine would misread in an xlsx file, before calamine sees it.

Sheets are searched as bytes: a tree of a large one would take far longer than the conversion itself.
"""

import html
import re
from xml.etree.ElementTree import Element, fromstring

from safetools.tools.documents.cells import LOCAL_GENERAL, Axes, Corrections, Texts, no_value_note
from safetools.tools.documents.errors import too_large
from safetools.tools.documents.package import Package, baseline_sign, relation_id
from safetools.tools.documents.scripts import with_script_marks, with_strike_marks

MAX_GRID_CELLS = 20_000_000  # calamine takes 32 bytes for each position between a sheet's corners
_SMALL_GRID_CELLS = 100_000
_SIGNS = {"superscript": "^", "subscript": "_"}

_PREFIX = re.compile(rb"<(\w+:|)sheetData\b")
_ROW_NUMBER = re.compile(rb""" r=["'][A-Z]*([0-9]+)""")
_FAR_COLUMN = re.compile(rb""" r=["']([A-Z]{2,3})[0-9]""")
_TYPE = re.compile(rb"""\st=["'](\w+)["']""")
_STYLE_OF_NEGATIVE = re.compile(rb' s="\d+"(?=[^<]*+(?:</?(?:\w+:)?f\b[^<]*+)*+<(?:\w+:)?v>-)')
# A cell that is not empty, with one of the styles that % stands for.
_STYLED_CELL = rb"""(?s)<((?:\w+:)?c)\b(?=[^>]*\ss=["'](?:%)["'])[^>]*[^/>]>.*?</\1>"""
_ANY_PREFIX = re.compile(rb"(</?)\w+:")
# A formula, then its value if there is one. Each % is the prefix of the sheet's namespace.
_FORMULA = rb"<%f\b[^>]*?(?:/>|>([^<]*)</%f>)\s*(<%v\s*/>|<%v>(0?)</%v>|)\s*</%c>"
# XlsxWriter stores 0 for every formula, and asks for all of them to be calculated on opening.
_NEVER_CALCULATED = re.compile(rb"""calcId="124519"[^>]*fullCalcOnLoad="1""")


def rewrite_workbook(package: Package, main: str) -> dict[str, Corrections]:
    """Write out scripts, strikes and formulas with no value, and close up sheets that are mostly empty.

    Returns what is left to correct after parsing, by sheet. Raises Refused if a sheet is still too large.
    """
    is_binary = main.endswith(".bin")
    for part in package.related(main, "styles"):
        for general in LOCAL_GENERAL:
            old, new = (
                text.encode("utf-16-le" if is_binary else "utf-8") for text in (general, "0" + general[1:])
            )
            if old in (styles := package.read(part)):
                package.replace(part, styles.replace(old, new))
    if is_binary:
        return {}
    relations = package.relations(main)
    zero_is_missing = bool(_NEVER_CALCULATED.search(package.read(main)))
    struck_styles = [
        style for part in package.related(main, "styles") for style in _struck_styles(package, part)
    ]
    strings: list[Element] = []
    for part in package.related(main, "sharedStrings"):
        strings = package.tree(part).findall("{*}si") if struck_styles else []
        _with_marks(package, part)
    corrections = {}
    for sheet in package.tree(main).iterfind("{*}sheets/*"):
        kind, part = relations.get(relation_id(sheet), ("", ""))
        if kind != "worksheet":
            continue
        texts = _struck_cells(package.read(part), struck_styles, strings) if struck_styles else {}
        xml, axes = _with_marks(package, part), None
        if prefix := _PREFIX.search(xml):
            xml = _note_missing_values(xml, prefix[1], zero_is_missing)
            if b"v>-" in xml:  # calamine reads a negative number in a date's format as midnight
                xml = _STYLE_OF_NEGATIVE.sub(b"", xml)
            if _is_sparse(xml, prefix[1]):
                xml, axes = _close_up(xml)
                rows, columns = ({true: index for index, true in enumerate(axis)} for axis in axes)
                texts = {
                    (rows[r], columns[c]): text
                    for (r, c), text in texts.items()
                    if r in rows and c in columns
                }
        package.replace(part, xml)  # even if unchanged, so that calamine need not unpack it again
        corrections[sheet.get("name", "")] = Corrections(axes, texts, _text_boxes(package, part))
    return corrections


def _with_marks(package: Package, part: str) -> bytes:
    xml = package.read(part)
    if b"vertAlign" not in xml and b"strike" not in xml:
        return xml
    with package.editing(part) as root:
        for string in (*root.iterfind("{*}si"), *root.iterfind(".//{*}is")):
            for element, text in zip(string.iterfind("{*}r/{*}t"), _marked_runs(string, False), strict=True):
                element.text = text
    return package.read(part)


def _marked_runs(string: Element, cell_is_struck: bool) -> list[str]:
    """The text of each run of a string. A run with no font of its own has the cell's."""
    texts, signs, strikes = [], [], []
    for run in string.iterfind("{*}r"):
        font, align = run.find("{*}rPr"), run.find("{*}rPr/{*}vertAlign")
        for text in run.iterfind("{*}t"):
            texts.append(text.text or "")
            signs.append("" if align is None else _SIGNS.get(align.get("val", ""), ""))
            strikes.append(cell_is_struck if font is None else _is_struck(font))
    return with_strike_marks(with_script_marks(texts, signs), strikes)


def _is_struck(font: Element) -> bool:
    return any(each.get("val") not in ("0", "false") for each in font.iterfind("{*}strike"))


def _struck_styles(package: Package, part: str) -> list[int]:
    if b"strike" not in package.read(part):
        return []
    root = package.tree(part)
    fonts = {str(index) for index, font in enumerate(root.iterfind("{*}fonts/*")) if _is_struck(font)}
    return [
        index for index, style in enumerate(root.iterfind("{*}cellXfs/*")) if style.get("fontId") in fonts
    ]


def _struck_cells(xml: bytes, styles: list[int], strings: list[Element]) -> Texts:
    """The cells whose own font is struck. `strings` are the workbook's shared strings."""
    numbers = "|".join(map(str, styles)).encode()
    texts: Texts = {}
    for found in re.finditer(_STYLED_CELL.replace(b"%", numbers), xml):
        cell = fromstring(_ANY_PREFIX.sub(rb"\1", found[0]))
        index = cell.findtext("v") if cell.get("t") == "s" else None
        string = strings[int(index)] if index else cell.find("is")
        runs = [] if string is None else _marked_runs(string, True)
        if address := re.fullmatch(rb"([A-Z]+)([0-9]+)", cell.get("r", "").encode()):
            texts[int(address[2]) - 1, _column_index(address[1])] = "".join(runs) or None
    return texts


def _text_boxes(package: Package, sheet: str) -> list[str]:
    notes = []
    for drawing in package.related(sheet, "drawing"):
        root = package.tree(drawing)
        for copy in root.findall(".//{*}Choice/../{*}Fallback"):
            copy.clear()
        for box in root.iterfind(".//{*}txBody"):
            if text := " ".join(" ".join(map(_drawn_line, box.iterfind("{*}p"))).split()):
                notes.append(f"[Text box: {text}]")
    return notes


def _drawn_line(paragraph: Element) -> str:
    if paragraph.find(".//{*}oMath") is not None:
        return "[Equation]"
    texts = [" " if run.tag.endswith("}br") else run.findtext("{*}t", "") for run in paragraph]
    fonts = [next(run.iterfind("{*}rPr"), run) for run in paragraph]
    strikes = [font.get("strike", "noStrike") != "noStrike" for font in fonts]
    return "".join(with_strike_marks(with_script_marks(texts, list(map(baseline_sign, fonts))), strikes))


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
