"""HTML to Markdown. turbohtml parses and writes; the steps between decide what a reader would see."""

import re

import turbohtml
from turbohtml import Document, Markdown, Text

from safetools.tools.documents.html.icons import name_icon_cells
from safetools.tools.documents.html.layout import restore_spaces, write_layout
from safetools.tools.documents.html.links import resolve_links
from safetools.tools.documents.html.listings import gather_listings, write_listings
from safetools.tools.documents.html.notation import write_notation
from safetools.tools.documents.html.numbers import part_numbers
from safetools.tools.documents.html.styles import find_styled, read_rules
from safetools.tools.documents.html.tables import square_tables
from safetools.tools.documents.html.visibility import remove_unseen
from safetools.tools.documents.limits import TextLimit

# Past this many levels the writer gives up on Markdown, and copies the HTML with all its attributes.
_NESTED_TOO_DEEP = ":is(li, blockquote) " * 8 + ":is(ul, ol, menu, li, blockquote)"

_OPEN_TAG = re.compile(r"<(?!br\b)([a-z][\w:-]*+)[^>]*+")  # </br> would be a second break
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.S)

_CONTROLS = ("input", "option", "button", "label", "textarea", "fieldset", "legend", "dialog")
_CELLS = '[role="cell"], [role="gridcell"], [role="columnheader"], [role="rowheader"]'
_VALUE_NOT_SHOWN = ("hidden", "password", "file", "image", "color", "range")

# Nothing is escaped: a model would copy the backslashes in snake_case names into its answers.
_STYLE = Markdown(
    escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
    inline=Markdown.Inline(ignore_emphasis=True),
    tables=Markdown.Tables(cell_blocks="text"),
)


def html_to_markdown(markup: str, url: str, max_chars: int, *, xhtml: bool) -> tuple[str, str]:
    """The title, and the whole page as Markdown."""
    if xhtml or markup.startswith("<?xml"):
        markup = _xhtml_to_html(markup)
    document = turbohtml.parse(markup, positions=False, allow_declarative_shadow_roots=False)
    title = document.select_one("title:not(svg *)")
    title_text = title.text if title else ""
    text_limit = TextLimit(max_chars)

    rules = read_rules(document)
    remove_unseen(document)
    _write_controls(document)
    _count_down(document)
    styled = find_styled(document, rules)
    gather_listings(styled)
    write_layout(document, styled)
    write_listings(document, styled)
    name_icon_cells(document)
    part_numbers(document)
    write_notation(document, styled["struck"])
    resolve_links(document, url, text_limit)
    square_tables(document, text_limit)
    for element in document.select(_NESTED_TOO_DEEP):
        element.tag = "div"
    return title_text, restore_spaces(_close_gaps(document.to_markdown(_STYLE), document))


def _xhtml_to_html(markup: str) -> str:
    """Escape CDATA and close self-closed tags, so that the HTML parser reads XHTML rightly.

    It would take CDATA for a comment, and all that follows <script/> for code.
    """
    *pieces, rest = _CDATA.sub(lambda found: turbohtml.escape(found[1]), markup).split("/>")
    tags = (_OPEN_TAG.fullmatch(piece, piece.rfind("<")) for piece in pieces)
    ends = (f"/></{tag[1]}>" if tag else "/>" for tag in tags)
    return "".join(piece + end for piece, end in zip(pieces, ends, strict=True)) + rest


def _write_controls(document: Document) -> None:
    """Keep what form controls show, and keep their words apart, as those of a grid's cells."""
    for control in [*document.iter_elements(_CONTROLS), *document.select(f"[role]:is({_CELLS})")]:
        if control.tag == "input":
            kind = (control.attr("type") or "").lower()
            if kind in ("checkbox", "radio"):
                control.replace_with(Text("[x] " if "checked" in control.attrs else "[ ] "))
            elif kind not in _VALUE_NOT_SHOWN:
                control.replace_with(Text(f" {control.attr('value') or ''} "))
        elif control.tag == "textarea":
            control.tag = "pre" if control.text.strip() else "span"
        else:
            control.insert_before(Text(" "))
            control.insert_after(Text(" (selected) " if "selected" in control.attrs else " "))


def _count_down(document: Document) -> None:
    for ranking in document.select("ol[reversed]"):
        items = ranking.select(":scope > li")
        number = _number(ranking.attr("start"), len(items))
        for item in items:
            number = _number(item.attr("value"), number)
            item.attrs["value"] = str(number)
            number -= 1


def _number(text: str | None, default: int) -> int:
    return int(text) if text and len(text) < 10 and text.isdecimal() else default


def _close_gaps(markdown: str, document: Document) -> str:
    """Remove the blank lines that the writer leaves for empty inline elements, unless code has such gaps."""
    if "\n" * 4 not in markdown or any("\n" * 4 in block.text for block in document.select("pre")):
        return markdown
    return re.sub(r"\n\n\n\n+", "\n\n", markdown)
