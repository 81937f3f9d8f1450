"""Writes a name for each icon that is alone in a table cell, such as a check mark that means yes."""

import re

from turbohtml import Document, Element

CELLS = 'td, th, [role="cell"], [role="gridcell"]'
_SHOWN_LATER = f'{CELLS}, img[alt]:not([alt=""]), iframe, video, audio, embed, object, math'

# In a class or a file's name, as in `fa-circle-check`, `bi-x-lg`, `#icon-close` or `/img/tick.png`.
_ICON_SET = r"(?:fa|bi|mdi|ri|ti|pi|lucide|feather|[a-z]{0,9}icons?)[-_]{1,2}(?:circle-|square-)?"
_MARK = re.compile(
    rf"(?<![\w-])(?:{_ICON_SET}|(?=(?:check|tick|cross|yes|no)(?:mark)?(?![\w-])))"
    r"(?:(check|tick|ok|done|yes)|(times|x|close|cross|remove|cancel|no)|(minus|dash))(?:mark)?(?![a-z])"
    r"(?:[-_]?(?:circle|square|fill(?:ed)?|solid|outlined?|line|bold|thick|alt|sm|lg|o|\d+)(?![a-z]))*+"
    r"(?=([-_][a-z_-]{1,20})|)",  # any other ending may change the meaning, as in `check-off` or `x-ray`
    re.I,
)
_SIGNS = re.compile(r"[^\w\ue000-\uf8ff]{1,10}")  # the private use area means nothing without its font
_LIGATURE = re.compile(r"[a-z_]{1,30}")  # Material's icon fonts draw a word, such as `check`, as a picture


def name_icon_cells(document: Document) -> None:
    """Write its icon's name into each cell that would otherwise be empty."""
    cells = [*document.iter_elements(("td", "th")), *document.select(f"[role]:is({CELLS})")]
    for cell in cells:
        if not cell.text.strip() and not cell.select_one(_SHOWN_LATER) and (name := icon_name(cell)):
            (cell.select_one("a[href]") or cell).text = name


def icon_name(element: Element) -> str:
    """Name an icon by its own character, else by its label or tooltip, else by its CSS classes."""
    parts = list(element.iter_elements(include_self=True))
    text = element.text.strip()
    if _SIGNS.fullmatch(text) or (_LIGATURE.fullmatch(text) and any(map(_is_icon_font, parts))):
        return text
    for part in parts:
        if label := (part.attr("aria-label") or part.attr("title") or "").strip():
            return label
    return icon_mark(element)


def icon_mark(element: Element) -> str:
    """The tick, cross or dash that is named by the classes or files of an element and its parts, if any.

    A variant of one that may mean something else is given by its name.
    """
    parts = element.iter_elements(include_self=True)
    names = (
        " ".join(part.attr(name) or "" for name in ("class", "src", "href", "xlink:href")) for part in parts
    )
    found = next(filter(None, map(_MARK.search, names)), None)
    if found is None:
        return ""
    return found[0] + found[4] if found[4] else "✓" if found[1] else "✗" if found[2] else "−"


def _is_icon_font(element: Element) -> bool:
    return element.matches('[class*="icon"], [class*="material-symbols"]')
