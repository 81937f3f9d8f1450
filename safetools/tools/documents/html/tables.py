"""Tables become rectangles, the only shape that Markdown has, with every value under its own heading."""

import re

from turbohtml import Axis, Document, Element, Text

from safetools.tools.documents.html.layout import protect_spaces
from safetools.tools.documents.limits import TextLimit

MAX_COLSPAN = 1000  # the HTML standard's own limit
MAX_REPEATED_CHARS = 100

# Each cell that is added counts as this many characters against the text limit, since it takes about as much
# memory. A page near the size limit holds about a million cells.
_CELL_COST = 20

_ARTICLE_CHARS = 1000
_FILLER = "data-safetools-filler"
_SECTION_ORDER = {"thead": 0, "tbody": 1, "tfoot": 2}
_INDENTED = re.compile(r"^[ \t\xa0]++\S", re.M)
_SPAN = re.compile(r"\s*\+?([0-9]{1,9})")

Row = tuple[Element, list[Element]]


def square_tables(document: Document, text_limit: TextLimit) -> None:
    for name in ("colspan", "rowspan"):
        for cell in document.select(f'[{name}="1"]'):  # some generators write it on every cell
            del cell.attrs[name]
    for table in document.select("table"):
        sections = sorted(_children(table, *_SECTION_ORDER), key=lambda section: _SECTION_ORDER[section.tag])
        groups = [[(row, _children(row, "td", "th")) for row in _children(part, "tr")] for part in sections]
        rows = [row for group in groups for row in group]
        if _is_layout(table, rows):
            for element in (table, *sections, *(part for row, cells in rows for part in (row, *cells))):
                element.tag = "div"
            continue
        if len(sections) > 1:
            table.extend(sections)
        _keep_line_breaks(table)
        if table.select_one("[colspan], [rowspan]"):
            for group in groups:
                _fill_spans(group, text_limit)
        _pad(rows, text_limit)


def _children(parent: Element, *tags: str) -> list[Element]:
    return parent.find_all(list(tags), axis=Axis.CHILDREN)


def _is_layout(table: Element, rows: list[Row]) -> bool:
    """Whether the table only lays out the page. As Markdown rows, its blocks would be flattened."""
    if table.attr("role") in ("presentation", "none"):
        return True
    if any(cell.tag == "th" for _, cells in rows for cell in cells):
        return False
    if all(len(cells) < 2 for _, cells in rows) or table.select_one("table, pre, h1, h2, h3"):
        return True
    prose = (cell for _, cells in rows for cell in cells if len(cell.text) > _ARTICLE_CHARS)
    return any(cell.select_one("p, br") for cell in prose)


def _keep_line_breaks(table: Element) -> None:
    """A cell is one line, so breaks inside it are spelt as GitHub's Markdown spells them.

    Indented code would not survive that. It moves below the table, and its cell says so.
    """
    moved: list[Element] = []
    for block in table.select("pre"):
        code = block.text.strip("\n")
        if "\n" in code and _INDENTED.search(code):
            label = f"code {len(moved) + 1}"
            block.replace_with(Text(f" ({label} below) "))
            moved.append(Element("div", children=[Text(f"({label})"), block]))
        else:
            block.text = protect_spaces(code).replace("\n", "<br>")
    table.insert_after(*moved)
    for line_break in table.select("td br, th br"):
        line_break.replace_with(Text("<br>"))


def _span(cell: Element, name: str) -> int:
    found = _SPAN.match(str(cell.attrs.pop(name, None)))
    return int(found[1]) if found else 1


def _fill_spans(rows: list[Row], text_limit: TextLimit) -> None:
    """Give each slot that a cell covers a cell of its own, so that a row can be read alone."""
    from_above: list[dict[int, str]] = [{} for _ in rows]
    for number, (row, cells) in enumerate(rows):
        covered = from_above[number]
        slots: dict[int, Element] = {}
        column = 0
        for cell in cells:
            while column in covered:
                column += 1
            width = min(_span(cell, "colspan"), MAX_COLSPAN) or 1
            height = min(_span(cell, "rowspan") or len(rows), len(rows) - number)
            slots[column] = cell
            if width * height > 1:
                text = " ".join(cell.to_text().split())
                short = len(text) <= MAX_REPEATED_CHARS
                text_limit.spend((width * height - 1) * (_CELL_COST + len(text) * short))
                # A cell alone in its row is a heading or a note, not a value of each column.
                beside = "" if len(cells) == 1 and not covered else text if short else "(same as left)"
                covered.update(dict.fromkeys(range(column + 1, column + width), beside))
                for below in from_above[number + 1 : number + height]:
                    below.update(
                        dict.fromkeys(range(column, column + width), text if short else "(same as above)")
                    )
            column += width
        if covered:
            width = max(column, max(covered) + 1)
            text_limit.spend((width - len(slots) - len(covered)) * _CELL_COST)
            cells[:] = [slots.get(place) or _cell(covered.get(place, "")) for place in range(width)]
            row.extend(cells)


def _pad(rows: list[Row], text_limit: TextLimit) -> None:
    # Authors write colspan="100" for "to the end", which leaves columns with nothing in them.
    for _, cells in rows:
        while cells and _FILLER in cells[-1].attrs:
            cells.pop().extract()
    width = max(len(cells) for _, cells in rows)
    for row, cells in rows:
        if not cells:
            row.extract()
        elif len(cells) < width:
            text_limit.spend((width - len(cells)) * _CELL_COST)
            row.extend(_cell("") for _ in range(width - len(cells)))


def _cell(text: str) -> Element:
    return Element("td", children=[Text(text)]) if text else Element("td", {_FILLER: ""})
