"""HTML to Markdown. turbohtml parses and writes; the steps between decide what a reader would see."""

import re

import turbohtml
from turbohtml import Document, Element, Markdown, Text

from safetools.errors import Refused
from safetools.tools.fetch.worker.limits import Budget
from safetools.tools.fetch.worker.links import resolve_links
from safetools.tools.fetch.worker.notation import write_notation
from safetools.tools.fetch.worker.tables import square_tables

MAX_DEPTH = 512  # where the parser stops nesting, as browsers do

_NEVER_SHOWN = "script, style, title, template, svg, datalist, noembed, dialog:not([open])"
_MAYBE_HIDDEN = '[hidden], [aria-hidden="true" i], [style*="none" i], [style*="hidden" i]'
_HIDING_STYLE = re.compile(r"(?:^|[;\s])(?:display\s*:\s*none|visibility\s*:\s*hidden)\b", re.I)

# Sent hidden, but there to be read.
_SHOWN_ANYWAY = ", ".join(
    (
        "html, body, main, :has(main)",  # the whole page, held back until its scripts have loaded
        '[hidden="until-found" i], [role="tabpanel"]',  # one click away
        'div[hidden][id^="S:"], table[hidden]:has([id^="S:"])',  # streamed by React
        "#js_content",  # every WeChat article
        ":has(> math)",  # MediaWiki hides the formula and shows a picture of it
    )
)

# Past this many levels the writer gives up on Markdown, and copies the HTML with all its attributes.
_NESTED_TOO_DEEP = ":is(li, blockquote) " * 8 + ":is(ul, ol, menu, li, blockquote)"

_SELF_CLOSED = re.compile(r"<(a|div|iframe|script|span|style|textarea|title)(?=[\s/])[^<>]*+(?<=/)>")

# A model reads this, not a renderer: backslashes in snake_case names would only be copied into its answers.
_STYLE = Markdown(
    escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
    inline=Markdown.Inline(ignore_emphasis=True),
    tables=Markdown.Tables(cell_blocks="text"),
)


def html_to_markdown(markup: str, url: str, max_chars: int, *, xhtml: bool) -> tuple[str, str]:
    """The title, and the whole page as Markdown."""
    if xhtml or markup.startswith("<?xml"):
        # Read as HTML, <script/> would take the rest of the page for its code.
        markup = _SELF_CLOSED.sub(r"\g<0></\1>", markup)
    document = turbohtml.parse(markup, positions=False, allow_declarative_shadow_roots=False)
    title = document.select_one("title:not(svg *)")
    title_text = title.text if title else ""
    budget = Budget(max_chars)

    _remove_unseen(document)
    _write_controls(document)
    for inner in document.select("code pre, code br:not(pre *)"):
        if code := inner.closest("code"):
            code.tag = "pre"  # inline code is one line
    write_notation(document)
    resolve_links(document, url, budget)
    square_tables(document, budget)
    for element in document.select(_NESTED_TOO_DEEP):
        element.tag = "div"
    return title_text, _close_gaps(document.to_markdown(_STYLE), document)


def _remove_unseen(document: Document) -> None:
    for template in document.select("template[shadowrootmode]"):
        content = [node for fragment in template.children for node in fragment.children]
        template.replace_with(Element("div", children=content))
    hidden = [element for element in document.select(_MAYBE_HIDDEN) if _is_hidden(element)]
    for element in document.select(_NEVER_SHOWN) + hidden:
        # At the parser's depth limit an element's content lands beside it, and would outlive its removal.
        if (len(element) == 0 or element.tag == "template") and _is_at_depth_limit(element):
            raise Refused(
                f"This page nests more than {MAX_DEPTH} elements, so its text cannot be told from its "
                "scripts and hidden parts. Look for another source.",
                code="net.page_too_deep",
            )
        element.extract()


def _is_at_depth_limit(element: Element) -> bool:
    # A template's content is one level further down, in a fragment of its own.
    return sum(1 for _ in element.ancestors) + (element.tag == "template") >= MAX_DEPTH


def _is_hidden(element: Element) -> bool:
    marked = (
        "hidden" in element.attrs
        or (element.attr("aria-hidden") or "").lower() == "true"
        or _HIDING_STYLE.search(element.attr("style") or "")
    )
    return bool(marked) and not element.matches(_SHOWN_ANYWAY)


def _write_controls(document: Document) -> None:
    """Keep what form controls show, and keep their words apart."""
    for control in list(document.iter_elements(("input", "option", "button", "label", "textarea"))):
        if control.tag == "input":
            kind = (control.attr("type") or "").lower()
            if kind in ("checkbox", "radio"):
                control.replace_with(Text("[x] " if "checked" in control.attrs else "[ ] "))
            elif kind not in ("hidden", "password"):
                control.replace_with(Text(f" {control.attr('value') or ''} "))
        elif control.tag == "textarea":
            control.tag = "pre" if control.text.strip() else "span"
        else:
            control.insert_before(Text(" "))
            control.insert_after(Text(" (selected) " if "selected" in control.attrs else " "))


def _close_gaps(markdown: str, document: Document) -> str:
    """The writer leaves a blank line for each empty inline element. Blank lines in code have to stay."""
    if "\n" * 4 not in markdown or any("\n" * 4 in block.text for block in document.select("pre")):
        return markdown
    return re.sub(r"\n\n\n\n+", "\n\n", markdown)
