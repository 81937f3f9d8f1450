"""Makes links absolute, with the same URL parser that `fetch_url` will use if the model follows one."""

import re

from ada_url import join_url
from turbohtml import Document, Element, Text

from safetools.errors import Refused
from safetools.guards.url.parse import MAX_URL_CHARS
from safetools.tools.documents.limits import TextLimit

_FOLLOWABLE = ("https:", "http:", "mailto:", "tel:", "ftp:")
_EMBEDDED = {
    **dict.fromkeys(("iframe", "frame"), "Embedded page"),
    **dict.fromkeys(("embed", "object"), "Embedded file"),
    "video": "Video",
    "audio": "Audio",
}
_PERMALINK_SIGNS = ("¶", "#", "§", "🔗", "\u200b")
# An absolute URL that the parser would not change. Matching this is five times as fast as parsing.
_CANONICAL = re.compile(
    r"https?://(?:[a-z0-9]++\.)++[a-z]++(?:/[\w-][\w.+-]*+)++/?(?:[?#][\w.+=&-]++)?", re.A
)


def resolve_links(document: Document, url: str, text_limit: TextLimit) -> None:
    base = _base(document, url)
    _link_to_embedded_pages(document, base)

    known: dict[str, str] = {}  # menus and icons repeat

    def resolve(reference: str) -> str:
        if (target := known.get(reference)) is None:
            target = known[reference] = _join(base, reference)
        text_limit.spend(len(target))
        return target

    for image in document.select("img"):
        alt = " ".join((image.attr("alt") or "").split())
        source = resolve(reference) if alt and (reference := image.attr("src")) else ""
        image.replace_with(Element("img", {"src": source, "alt": alt}) if source else Text(alt))

    # A Markdown link is one line, so an unclosed <a> would flatten the code and tables after it. Move the
    # link in front of them instead.
    for block in document.select("a pre, a table"):
        if anchor := block.closest("a[href]"):
            anchor.insert_before(Element("a", {"href": anchor.attr("href")}))
            anchor.tag = "div"

    for anchor in document.select("a[href]"):
        reference = anchor.attr("href") or ""
        if reference.startswith("#") and base == url:
            # Drop links within the page: they lead nowhere new, and reference pages hold thousands.
            if anchor.text in _PERMALINK_SIGNS:
                anchor.clear()
            anchor.tag = "span"
        elif target := resolve(reference):
            if target != reference:
                anchor.attrs["href"] = target
        else:
            anchor.tag = "span"

    # Drop tooltips, but use one as the text of a link that has no other.
    for anchor in document.select("a[title], a[aria-label]"):
        tooltip = anchor.attrs.pop("title", None)
        if not anchor.text.strip() and not anchor.select_one("img"):
            anchor.text = str(anchor.attr("aria-label") or tooltip or "")


def _join(base: str, reference: str) -> str:
    """The absolute URL, or an empty string for a malformed or huge one, a script or inline data."""
    try:
        target = reference if _CANONICAL.fullmatch(reference) else join_url(base, reference)
    except ValueError:
        return ""
    return target if target.startswith(_FOLLOWABLE) and len(target) <= MAX_URL_CHARS else ""


def _base(document: Document, url: str) -> str:
    element = document.select_one("base[href]")
    reference = (element.attr("href") or "") if element else ""
    if len(reference) > MAX_URL_CHARS:
        raise Refused(
            f"This page's <base> URL is longer than {MAX_URL_CHARS:,} characters, so its links cannot be "
            "resolved. Look for another source.",
            code="net.page_too_long",
        )
    return _join(url, reference) or url


def _link_to_embedded_pages(document: Document, base: str) -> None:
    """Add links to the page's frames and redirect, without which such a page would look empty."""
    for frame in list(document.iter_elements(_EMBEDDED)):
        source = (frame.select_one("source[src]") or frame).attr("data" if frame.tag == "object" else "src")
        link = [_labelled_link(_EMBEDDED[frame.tag], source)] if source and _join(base, source) else []
        frame.replace_with(Element("span", children=link))
    for frameset in document.select("frameset"):
        frameset.tag = "div"
    if (refresh := document.meta_refresh(base)) and refresh[1] != base and document.root:
        document.root.insert(0, _labelled_link("This page forwards to another", refresh[1]))


def _labelled_link(label: str, reference: str) -> Element:
    return Element("p", children=[Element("a", {"href": reference}, [Text(label)])])
