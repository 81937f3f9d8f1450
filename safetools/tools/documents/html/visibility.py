"""Removes what a page's markup hides from a reader. Text that only a style sheet hides is kept."""

import re

from turbohtml import Document, Element, Text

from safetools.errors import Refused
from safetools.tools.documents.html.icons import CELLS, icon_mark, icon_name
from safetools.tools.documents.html.numbers import gap_for
from safetools.tools.documents.html.styles import CSS_COMMENT

MAX_DEPTH = 512  # where the parser stops nesting, as browsers do

_NEVER_SHOWN = ("script", "style", "title", "template", "svg", "canvas", "datalist", "noembed", "rp")
# The content of these is a fallback for browsers that cannot play or show them, so it is dropped.
_PLAYERS = ("video", "audio", "object")

_MAYBE_HIDDEN = """[hidden], [popover], dialog, [aria-hidden="true" i],
    [style]:is([style*="none" i], [style*="hidden" i], [style*="collapse" i], [style*="\\\\"])"""
# Zero opacity and font size do not count as hidden: pages use them to fade sections in or to close gaps.
_NO_BOX = re.compile(r"(?:^|[;\s])display\s*:\s*none\b", re.I)
_EMPTY_BOX = re.compile(r"(?:^|[;\s])(?:content-)?visibility\s*:\s*(?:hidden|collapse)\b", re.I)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-f]{1,6})\s?|(.))", re.I)

# Elements that arrive hidden although a reader does get to see them.
_SHOWN_ANYWAY = ", ".join(
    (
        "html, body",  # the whole page, held back until its scripts have loaded
        "#js_content",  # every WeChat article, likewise
        '[hidden="until-found" i], [role="tabpanel"]',  # one click away
        ".mwe-math-mathml-a11y",  # MediaWiki hides the formula and shows a picture of it
    )
)
_STREAMED_BY_REACT = re.compile(r"S:[0-9a-f]+")
_MAIN = 'main, [role="main"]'
_APP_ROOTS = "body > :is(#app, #root, #__next, #__nuxt, #___gatsby):has(*)"


def remove_unseen(document: Document) -> None:
    _open_shadow_roots(document)
    for element in list(document.iter_elements(_NEVER_SHOWN)):
        _check_depth(element)
        element.replace_with(*_stand_in(element))
    for player in list(document.iter_elements(_PLAYERS)):
        if player.tag == "object" and not player.attr("data"):
            # An <object> with no data displays its content, so keep that.
            player.tag = "span"
            continue
        _check_depth(player)
        sources = player.select("source")
        player.clear()
        player.extend(sources)
    hidden = [element for element in document.select(_MAYBE_HIDDEN) if _is_hidden(element)]
    spared = _spared(document, set(hidden)) if hidden else set()
    icons = []
    for element in hidden:
        if element not in spared:
            _check_depth(element)
            if _is_drawn(element) and element.closest(CELLS):
                # Name it later, once the hidden elements inside it have been removed.
                icons.append(element)
            elif element.tag in ("td", "th") and not _has_no_box(element):
                element.replace_with(_blank(element, ""))
            else:
                element.replace_with(*([] if _has_no_box(element) else gap_for(element)))
    for icon in reversed(icons):
        icon.replace_with(_blank(icon, icon_name(icon)))


def _blank(element: Element, label: str) -> Element:
    """An empty stand-in, whose label is shown only if its table cell holds nothing else."""
    # Without its cell, the rest of a row would move under the wrong headings.
    spans = {name: element.attr(name) for name in ("colspan", "rowspan") if name in element.attrs}
    return Element(element.tag if element.tag in ("td", "th") else "span", {"aria-label": label, **spans})


def _open_shadow_roots(document: Document) -> None:
    for template in document.select("template[shadowrootmode]"):
        content = [node for fragment in template.children for node in fragment.children]
        shadow = Element("div", children=content)
        if (host := template.parent) and not shadow.select_one("slot"):
            # A shadow root with no <slot> hides its host's other children.
            for child in list(host.children):
                if child != template:
                    child.extract()
        if host:
            template.replace_with(shadow)


def _stand_in(element: Element) -> list[Text | Element]:
    """What replaces an element that is never shown as text: a formula's source, or an icon's name."""
    if element.tag == "script" and (element.attr("type") or "").startswith("math/tex"):
        return [Text(f"${element.text.strip()}$")]
    if element.tag != "svg" or not _is_drawn(element):
        return []
    title = element.select_one("title")
    name = element.attr("aria-label") or (title.text if title else "")
    if name and element.matches('[role="img"], td *') and not _is_hidden(element):
        return [Text(f" {name} ")]
    return [_blank(element, name or icon_mark(element))] if element.closest(CELLS) else [*gap_for(element)]


def _check_depth(element: Element) -> None:
    """Raise Refused if an element that is to be removed lies at the parser's depth limit.

    There the parser puts an element's content beside it, so the content would survive its removal.
    """
    # A template's content is one level further down, in a fragment of its own.
    is_template = element.tag == "template"
    if (is_template or len(element) == 0) and len(list(element.ancestors)) + is_template >= MAX_DEPTH:
        raise Refused(
            f"This page nests more than {MAX_DEPTH} elements, so its text cannot be told from its "
            "scripts and hidden parts. Look for another source.",
            code="net.page_too_deep",
        )


def _style(element: Element) -> str:
    def unescape(found: re.Match[str]) -> str:
        return found[2] or chr(min(int(found[1], 16), 0x10FFFF))

    # A comment's opening may lie inside a quoted string, so the text is read both with and without comments.
    style = element.attr("style") or ""
    return _CSS_ESCAPE.sub(unescape, f"{style};{CSS_COMMENT.sub(' ', style)}")


def _has_no_box(element: Element) -> bool:
    return element.matches("[hidden], [popover], dialog:not([open])") or bool(_NO_BOX.search(_style(element)))


def _is_drawn(element: Element) -> bool:
    return not _has_no_box(element) and not _EMPTY_BOX.search(_style(element))


def _is_hidden(element: Element) -> bool:
    return (element.attr("aria-hidden") or "").lower() == "true" or not _is_drawn(element)


def _spared(document: Document, hidden: set[Element]) -> set[object]:
    """Those of the hidden elements that a reader gets to see."""
    spared: set[object] = {each for each in hidden if each.matches(_SHOWN_ANYWAY) or _is_streamed(each)}

    def is_shown(element: Element) -> bool:
        return all(each in spared or each not in hidden for each in (element, *element.ancestors))

    # Main content is often hidden while it loads, or behind a cookie notice. Keep the first, unless another
    # main element is shown.
    pages = document.select(_MAIN) or document.select(_APP_ROOTS)
    if pages and not any(map(is_shown, pages)):
        spared.update((pages[0], *pages[0].ancestors))

    # The ids of elements that a visible button opens, such as the answers of an FAQ.
    opened = set()
    for button in filter(is_shown, document.select("[aria-expanded][aria-controls], [popovertarget]")):
        opened.update((button.attr("popovertarget") or button.attr("aria-controls") or "").split())
    return spared | {element for element in hidden if element.attr("id") in opened}


def _is_streamed(element: Element) -> bool:
    """Whether React streamed this content to show it later. It wraps rows and cells in a hidden table."""
    part = element.select_one("[id]") if element.tag == "table" and "id" not in element.attrs else element
    return part is not None and _STREAMED_BY_REACT.fullmatch(part.attr("id") or "") is not None
