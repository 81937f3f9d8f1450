"""Turns highlighted code into plain code blocks, without the highlighter's tables and line numbers."""

import re
from functools import cache

from turbohtml import Axis, Document, Element, Node, Text

from safetools.tools.documents.html.styles import Styled

_NUMBERS = re.compile(r"\d[\d\s]*+[.:|]?")
# Line numbers are dropped only where the markup says code. In a timetable or a poem they are content.
_CODE_CLASSES = ("code", "highlight", "syntax", "source", "diff", "fragment")
_CODE = ", ".join(("pre", "code", *(f'[class*="{name}" i]' for name in _CODE_CLASSES)))
_LINES = ("br", "div", "p", "ul", "li", "tr", "td", "pre")


def gather_listings(styled: Styled) -> None:
    """Drop each column of line numbers, and make a <pre> of the rows of code beside it."""
    is_numbers = cache(_is_numbers)
    lines = set(styled["line"])
    cells, tables = set(), []
    runs: dict[Node, list[Node]] = {}
    for gutter in filter(is_numbers, styled["gutter"]):
        if (cell := gutter.closest("td, th")) and is_numbers(cell):
            cells.add(cell)
            tables.append(cell.closest("table"))
        elif (line := gutter.parent) and line in lines and line.parent:
            runs.setdefault(line.parent, []).append(line)
        elif " ".join(gutter.strings).split()[:2] == ["1", "2"] and not _holds(gutter, "code"):
            code = gutter.find(True, axis=Axis.NEXT_SIBLINGS)
            if code and _holds(code, "pre"):
                gutter.extract()
    for parent, run in runs.items():
        if parent.matches(f"div:is({_CODE}):not(pre *)"):
            run[0].wrap_siblings(Element("pre"), until=run[-1])
    preformatted = set(styled["pre"])
    for table in filter(None, dict.fromkeys(tables)):
        _gather_rows(table, cells, preformatted)


def write_listings(document: Document, styled: Styled) -> None:
    """End each line of a code block with a line feed, and drop the number that it starts with."""
    for code in document.select("code:has(*):has(pre, br, div ~ div):not(pre *)"):
        code.tag = "pre"  # inline code is one line
    named = set(styled["line"])
    lines = [line for line in styled["line"] if line.previous_sibling in named and line.closest("pre")]
    parts = [part for block in document.select("pre:not(pre *)") for part in block.iter_elements(_LINES)]
    for part in parts:
        if part.tag == "br":
            part.replace_with(Text("\n"))
    whole_lines = dict.fromkeys((*parts, *lines))
    for line in whole_lines:
        if line.parent and (text := line.text):
            line.tag = "span"
            if not _starts_line(line):
                line.insert_before(Text("\n"))
            if not text.endswith("\n") and not _beside(line, "next_sibling").startswith("\n"):
                line.append(Text("\n"))
    _drop_numbers(styled["gutter"], [box for box in styled["box"] if box not in whole_lines])
    for block in document.select("pre"):
        _part_unnamed_numbers(block)


def _drop_numbers(gutters: list[Element], padded: list[Element]) -> None:
    """Remove the numbers that start lines of code, and the blanks that stand in for some of them."""
    starts = [
        (each, (each.tag, each.attr("class"), each.attr("style")))
        for each in (*gutters, *padded)
        if each.text and each.parent and each.parent.closest("pre") and _starts_line(each)
    ]
    # A line of output may be just a number. So a number counts as a line number only if its class says so, or
    # if more text follows it on its line.
    named = {each for each in gutters if each.tag != "code"}
    looks = {
        look
        for each, look in starts
        if _is_numbers(each) and (each in named or _beside(each, "next_sibling")[0] != "\n")
    }
    for each, look in starts:
        if look in looks and (_is_numbers(each) or not each.text.strip(" ")):
            each.extract()


def _is_numbers(element: Element) -> bool:
    """Whether an element shows only numbers. Some have a style sheet draw them from an attribute."""
    text = element.text.strip()
    return bool(_NUMBERS.fullmatch(text)) if text else _holds(element, '[data-line-number], [class*="num"]')


def _holds(element: Element, selector: str) -> bool:
    return element.matches(selector) or element.select_one(selector) is not None


def _gather_rows(table: Element, gutters: set[Element], preformatted: set[Element]) -> None:
    """Unpack a table whose rows are each line numbers and then code. Headings may come first."""
    rows = [row.find_all(["td", "th"], axis=Axis.CHILDREN) for row in table.select(":scope > * > tr")]
    numbered = [row for row in rows if len(row) > 1 and row[-1].tag == "td"]
    if not numbered or not all(gutters.issuperset(row[:-1]) for row in numbered):
        return
    first = numbered[0][-1]
    if not (table.matches(_CODE) or table.closest("pre") or _holds(first, _CODE) or first in preformatted):
        return
    cells = [row[-1] for row in rows if row]
    title = cells[: cells.index(first)]
    code = cells[len(title) :]
    for cell in cells:
        cell.tag = "div"
    if len(code) > 1 or not first.select_one("pre"):
        for cell in code:
            if not cell.text:
                cell.text = "\n"
        code = [Element("pre", children=code)]
    table.replace_with(*table.select(":scope > caption"), *title, *code)


def _beside(node: Node, side: str) -> str:
    """The nearest text on one side of a node in its <pre>, or a line feed at the block's edge."""
    while node.parent and not (isinstance(node, Element) and node.tag == "pre"):
        sibling: Node | None = getattr(node, side)
        if sibling and sibling.text:
            return sibling.text
        node = sibling or node.parent
    return "\n"


def _starts_line(element: Element) -> bool:
    return _beside(element, "previous_sibling").endswith("\n")


def _part_unnamed_numbers(block: Element) -> None:
    """Put a space after numbers that start each line, count up and run into the code.

    They stay, since nothing says that they are line numbers and not data.
    """
    if not next(block.stripped_strings, "").isdecimal():
        return
    starts = [each for each in block.select(":not(:has(*))") if each.text.strip() and _starts_line(each)]
    numbers = [int(text) for each in starts if (text := each.text.lstrip(" ")).isdecimal() and len(text) < 10]
    if numbers and numbers == list(range(numbers[0], numbers[0] + len(starts))):
        runs_on = str.isalnum if len(starts) > 1 else str.isdigit  # alone, `10` and `px` may be code
        if any(runs_on(_beside(each, "next_sibling")[0]) for each in starts):
            for each in starts:
                each.insert_after(Text(" "))
