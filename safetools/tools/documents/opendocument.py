"""OpenDocument files: rewrites what the parsers would misread in a text (odt) or a spreadsheet (ods)."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from safetools.tools.documents.blocks import to_markdown
from safetools.tools.documents.cells import Axes, no_value_note
from safetools.tools.documents.package import Package
from safetools.tools.documents.scripts import with_script_marks, with_strike_marks

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_STRIKE = _STYLE + "text-line-through-style"
_CONTENT = "content.xml"
_CELL_TO_REWRITE = re.compile(
    rb'line-through-style="[^n]|value-type="error"|<table:table-cell(?![^>]*value-type)[^>]*formula='
)
_MANY_ROWS = re.compile(rb'number-rows-repeated="\d{4}')
_MAX_ROWS = 2**24

Styles = dict[str | None, dict[str, str]]
"""The text properties that each style sets or inherits."""


def text_to_markdown(package: Package) -> str:
    with package.editing(_CONTENT) as root:
        _rewrite_text(root, _styles(package, root), marks_struck=False)  # anydoc marks it
    margins: dict[str, None] = {}
    if "styles.xml" in package:
        pages = package.tree("styles.xml")
        _rewrite_text(pages, _styles(package, pages))
        for margin in pages.iterfind(f".//{_STYLE}master-page/*"):
            if (kind := re.search("}(header|footer)", margin.tag)) and (text := _plain_text(margin)):
                margins[f"[{kind[1].title()}: {text}]"] = None
    return "\n\n".join([to_markdown(package, "odt", "OpenDocument text"), *margins])


def rewrite_spreadsheet(package: Package) -> dict[str, Axes]:
    """Write out what calamine would misread: scripts, errors and formulas with no value. Close up far rows.

    Returns the axes of the sheets that were rewritten, by name.
    """
    xml = package.read(_CONTENT)
    if b"text-position" not in xml and not _CELL_TO_REWRITE.search(xml) and not _has_far_rows(xml):
        return {}
    with package.editing(_CONTENT) as root:
        _rewrite_text(root, _styles(package, root))
        for cell in root.iter(_TABLE + "table-cell"):
            formula = cell.get(_TABLE + "formula")
            if cell.get(_CALC_TYPE) == "error":
                text = cell.findtext(_TEXT + "p", "#ERROR")
            elif formula and _OFFICE + "value-type" not in cell.attrib and not len(cell):
                text = no_value_note(formula.partition("=")[2])
            else:
                continue
            cell.attrib = {name: value for name, value in cell.items() if "number-" in name}
            cell.attrib |= {_OFFICE + "value-type": "string", _OFFICE + "string-value": text}
        return {table.get(_TABLE + "name", ""): _close_up(table) for table in root.iter(_TABLE + "table")}


def _has_far_rows(xml: bytes) -> bool:
    """Whether a value comes after a thousand empty rows. Most sheets end in a million, with none after."""
    repeats = ((_MANY_ROWS.search(table), table) for table in xml.split(b"</table:table>"))
    return any(found and table.find(b"value-type", found.end()) >= 0 for found, table in repeats)


def _close_up(table: Element) -> Axes:
    """Make each run of empty rows one row, since calamine allocates every cell up to the last."""
    indexes: list[int] = []
    position = 0
    for row in table.iter(_TABLE + "table-row"):
        repeats = kept = min(int(row.get(_TABLE + "number-rows-repeated", 1)), _MAX_ROWS)
        if not any(len(cell) or _OFFICE + "value-type" in cell.attrib for cell in row):
            row.attrib, kept = {}, 1
        indexes += range(position, position + kept)
        position += repeats
    return Axes(indexes, range(_MAX_ROWS))


def _styles(package: Package, root: Element) -> Styles:
    shared = package.tree("styles.xml").iter(_STYLE + "style") if "styles.xml" in package else ()
    elements = {each.get(_STYLE + "name", ""): each for each in (*shared, *root.iter(_STYLE + "style"))}
    styles: Styles = {}
    for name, style in elements.items():
        chain = [style]
        while (base := elements.get(chain[-1].get(_STYLE + "parent-style-name", "\0"))) is not None:
            if base in chain:
                break
            chain.append(base)
        settings = (each for style in chain[::-1] for each in style.iterfind(_STYLE + "text-properties"))
        styles[name] = {key: value for each in settings for key, value in each.items()}
    return styles


def _rewrite_text(root: Element, styles: Styles, marks_struck: bool = True) -> None:
    """Remove hidden text and tracked deletions, and write out scripts, strikes and comments."""
    for element in list(root.iter()):
        if element.tag == _TEXT + "tracked-changes" or element.get(_TEXT + "display") == "none":
            element[:] = []
        elif element.tag == _OFFICE + "annotation" and root.find(f".//{_OFFICE}body/{_OFFICE}text"):
            author = element.findtext("{*}creator") or "someone"
            comment = f" [Comment by {author}: {_plain_text(element)}]"
            element.tag, element.attrib, element.text, element[:] = _TEXT + "span", {}, comment, []
    for paragraph in (*root.iter(_TEXT + "p"), *root.iter(_TEXT + "h")):
        pieces = list(_pieces(paragraph, styles, {}))
        texts = [
            "" if properties.get(_TEXT + "display") == "none" else getattr(element, slot) or ""
            for element, slot, properties in pieces
        ]
        signs = [_sign(properties.get(_STYLE + "text-position", "0")) for _, _, properties in pieces]
        strikes = [marks_struck and properties.get(_STRIKE, "none") != "none" for _, _, properties in pieces]
        marked = with_strike_marks(with_script_marks(texts, signs), strikes)
        for (element, slot, _), text in zip(pieces, marked, strict=True):
            setattr(element, slot, text)


def _pieces(
    element: Element, styles: Styles, inherited: dict[str, str]
) -> Iterator[tuple[Element, str, dict[str, str]]]:
    """Each piece of a paragraph's text: its element, whether it is `text` or `tail`, and its properties."""
    properties = inherited | styles.get(element.get(_TEXT + "style-name"), {})
    yield element, "text", properties
    for child in element:
        if child.tag in (_TEXT + "span", _TEXT + "a"):
            yield from _pieces(child, styles, properties)
        yield child, "tail", properties


def _sign(position: str) -> str:
    """`position` is "super", "sub" or a percentage of the font's height, and then perhaps a size."""
    if position.startswith(("sub", "-")):
        return "_"
    return "^" if re.match(r"super|[1-9]", position) else ""


def _plain_text(parent: Element) -> str:
    for blank in (*parent.iter(_TEXT + "tab"), *parent.iter(_TEXT + "s"), *parent.iter(_TEXT + "line-break")):
        blank.text = " "
    return " ".join(" ".join("".join(each.itertext()) for each in parent.iter(_TEXT + "p")).split())
