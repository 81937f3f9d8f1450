"""Spells out the gaps, line breaks and indentation that a browser draws from CSS."""

import re

from turbohtml import Document, Element, Node, Text

from safetools.tools.documents.html.styles import Styled

# turbohtml's Markdown writer already puts these on lines of their own. They must not be wrapped in another
# element, or it loses rows and list items.
BLOCKS = frozenset(
    """html head body main header footer nav aside section article address div p pre blockquote hr figure
    figcaption details summary form h1 h2 h3 h4 h5 h6 ul ol menu li dl dt dd table caption colgroup col
    thead tbody tfoot tr td th""".split()  # noqa: SIM905
)
# Browsers show these as blocks, but the Markdown writer does not.
_RENAMED = {
    **dict.fromkeys(("center", "hgroup", "search", "dir"), "div"),
    **dict.fromkeys(("xmp", "listing", "plaintext"), "pre"),
}

# The writer collapses white space, so two noncharacters stand in for it until `restore_spaces`.
_SPACE, _TAB = "\ufdd0", "\ufdd1"
_SPACING = re.compile(r"[ \t]{2,}|\t|(?<=\n) ")
_DONE = "data-safetools-spaced"


def write_layout(document: Document, styled: Styled) -> None:
    """Give each styled element the tags or the spaces that have the same effect."""
    for element in list(document.iter_elements(_RENAMED)):
        element.tag = _RENAMED[element.tag]
    for effect in ("pre", "pre_line"):
        for element in styled[effect]:
            # With this style the writer would turn prose into a code block, and drop its links.
            element.attrs.pop("style", None)
            if not element.closest(f"pre, [{_DONE}]"):
                element.attrs[_DONE] = ""
                _keep_white_space(element, spaces=effect == "pre")
    for container in (*styled["flex"], *styled["grid"], *styled["inline_flex"]):
        if not container.closest("pre"):
            for item in list(container.children):
                _set_apart(item)
    for box in (*styled["box"], *styled["inline_flex"], *styled["gutter"]):
        # Add no spaces between single letters: animated headings put each letter in a box of its own.
        if not _is_block(box) and not box.closest("pre, code, sup, sub") and not _is_letter(box.text):
            _set_apart(box)
    rows = [row for grid in styled["grid"] if grid.tag in ("pre", "code") for row in grid.children]
    for block in (*styled["block"], *styled["flex"], *styled["grid"], *rows):
        if any(block.iter_elements(BLOCKS)) and not block.closest("pre"):
            _set_apart(block)  # wrapped again, it would make the writer leave stray blank lines
        elif isinstance(block, Element) and not _is_block(block):
            block.wrap(Element("div"))
    for tag in ("sup", "sub"):
        for element in styled[tag]:
            if element.tag == "span" and not element.closest(tag) and not element.select_one("br"):
                element.tag = tag


def protect_spaces(text: str) -> str:
    """Replace indentation and runs of white space with stand-ins that the writer leaves alone."""
    return _SPACING.sub(lambda run: run[0].replace(" ", _SPACE).replace("\t", _TAB), text)


def restore_spaces(markdown: str) -> str:
    return markdown.replace(_SPACE, " ").replace(_TAB, "\t")


def _is_block(node: Node | None) -> bool:
    return isinstance(node, Element) and node.tag in BLOCKS


def _is_letter(text: str) -> bool:
    return len(text) == 1 and text.isalpha()


def _set_apart(item: Node) -> None:
    """Put a space on each side of an inline element, except next to a space or to punctuation."""
    if not isinstance(item, Element) or _is_block(item):
        return
    before, after = item.previous_sibling, item.next_sibling
    if not (isinstance(before, Text) and before.data.endswith((*" ([“（",))):
        item.insert_before(Text(" "))
    if not (isinstance(after, Text) and re.match(r"[ )\]”），。]|[.,:;!?](?!\d)", after.data)):
        item.insert_after(Text(" "))


def _keep_white_space(element: Element, *, spaces: bool) -> None:
    """Indented or aligned lines become a code block. Other text stays prose, with its links and breaks."""
    has_lines = "\n" in element.text.strip() or element.select_one("div, br")
    is_plain = not element.select_one("a[href], img, p, li, tr, td, pre, h1, h2, h3, h4, h5, h6")
    if spaces and has_lines and is_plain and _SPACING.search(element.text):
        element.wrap_children(Element("pre"))
        return
    for node in [node for node in element.descendants if isinstance(node, Text)]:
        beside_block = _is_block(node.previous_sibling) or _is_block(node.next_sibling)
        if (beside_block and node.data.isspace()) or node.closest("pre"):
            continue
        text = protect_spaces(node.data) if spaces else node.data
        node.replace_with(*[part for line in text.split("\n") for part in (Element("br"), Text(line))][1:])
