"""Word files (docx) as Markdown: the text as it reads with all tracked changes accepted."""

import re
from collections.abc import Iterator
from html import escape
from xml.etree.ElementTree import Element, fromstring

from safetools.tools.documents.blocks import to_markdown
from safetools.tools.documents.charts import rewrite_charts
from safetools.tools.documents.numbering import tag_numbers
from safetools.tools.documents.package import Package, mark_scripts, namespace_of
from safetools.tools.documents.revisions import accept_in_equations, accept_in_tables, join_paragraphs
from safetools.tools.documents.runs import (
    OFF,
    replace_with_text,
    runs_of,
    show_field_codes,
    shown,
    value_of,
    write_out,
)
from safetools.tools.documents.scripts import with_strike_marks

_PARTS = ("styles", "numbering", "comments", "footnotes", "endnotes", "header", "footer")
_SIGNS = {"superscript": "^", "subscript": "_"}
_FORMATTING = (b"vanish", b"vertAlign", b":position ")
_CONTENT = (b"commentReference", b":del ", b":del/", b":sym ", b":ptab", b"noBreakHyphen", b":altChunk")
_REWRITTEN = (
    *_FORMATTING,
    *_CONTENT,
    b":ffData",
    b":ruby",
    b"Symbol",
    b"Wingdings",
    b":moveFrom",
    b":customXml",
)
_WRAPPED_ROW = re.compile(rb":tr>\s*(?:<[^>]*/>\s*)*</\w+:sdtContent")
_CODE = re.compile(rb"""instr(?:Text[^>]*>|=["'])\s*(?i:E|SY|MA)""")  # the rest may be in the next run
_COMMENT = re.compile(rb'<w:commentReference w:id="(\d+)" ?/>')
_TABLE_STYLE = re.compile(rb'<w:style w:type="table"[^>]*[^/]>')
_STYLE = re.compile(rb'Style [^>]*?val=["\']([^"\']*)')


def word_to_markdown(package: Package, main: str) -> str:
    """The body with its notes and comments, then each different header and footer."""
    relations = [each for each in package.relations(main, *_PARTS).values() if each.part in package]
    parts = dict(relations)
    rewriter = _Rewriter(package, parts.get("styles"))
    if "comments" in parts:
        rewriter.load_comments(package.tree(parts["comments"]))
    if "numbering" in parts:
        tag_numbers(package, parts["numbering"])
    notes = rewrite_charts(package, main)
    for part in filter(None, [main, parts.get("footnotes"), parts.get("endnotes")]):
        xml = package.read_xml(part)
        commented = rewriter.with_comments(xml)
        if rewriter.would_change(commented):
            with package.editing(part) as root:
                rewriter.rewrite(root)
        elif commented != xml:
            package.replace(part, commented)
    margins = {
        f"[{kind.title()}: {text}]": None
        for kind, part in relations
        if kind in ("header", "footer") and (text := rewriter.plain_text(package.tree(part)))
    }
    return "\n\n".join([to_markdown(package, "docx", "Word document"), *notes, *margins])


class _Rewriter:
    """Accepts tracked changes, removes hidden runs, and writes out scripts, symbols, fields and comments."""

    def __init__(self, package: Package, styles: str | None) -> None:
        self._comments: dict[str | None, str] = {}
        xml = package.read(styles) if styles else b""
        self._styles: dict[str | None, dict[str, str]] = {}
        """The `_properties` that each style sets or inherits, for the styles that have any."""
        if any(name in xml for name in (*_FORMATTING, b"strike")):
            self._load_styles(fromstring(_without_table_styles(xml)))

    def _load_styles(self, root: Element) -> None:
        w = namespace_of(root)
        styles = {style.get(w + "styleId"): style for style in root.iter(w + "style")}
        for name, style in styles.items():
            chain = [style]
            while (
                base := styles.get(value_of(chain[-1], "basedOn") or "")
            ) is not None and base not in chain:
                chain.append(base)
            if properties := {key: value for each in chain[::-1] for key, value in _properties(each).items()}:
                self._styles[name] = properties

    def load_comments(self, root: Element) -> None:
        w = namespace_of(root)
        for comment in root:
            author = comment.get(w + "author") or "someone"
            self._comments[comment.get(w + "id")] = f" [Comment by {author}: {self.plain_text(comment)}]"

    def with_comments(self, xml: bytes) -> bytes:
        """The part with its comments written in. If it needs nothing else, this saves rewriting its tree."""

        def written(found: re.Match[bytes]) -> bytes:
            text = escape(self._comments.get(found[1].decode(), "")).encode("ascii", "xmlcharrefreplace")
            return b'<w:t xml:space="preserve">%b</w:t>' % text

        return _COMMENT.sub(written, xml) if self._comments else xml

    def would_change(self, xml: bytes) -> bool:
        """False only if `rewrite` has nothing to do. Rewriting takes several times as long as parsing."""
        if b"\0" in xml[:4] or any(name in xml for name in _REWRITTEN):  # NULs mean UTF-16
            return True
        if _WRAPPED_ROW.search(xml) or _CODE.search(xml) or (b"oMath" in xml and b":ins " in xml):
            return True
        return bool(self._styles) and any(name.decode() in self._styles for name in set(_STYLE.findall(xml)))

    def plain_text(self, root: Element) -> str:
        """The text of a header, a footer or a comment, on one line."""
        w = namespace_of(root)
        for copy in root.findall(".//{*}Choice/../{*}Fallback"):  # a text box is stored twice
            copy.clear()
        for equation in root.findall(".//{*}oMath"):
            replace_with_text(equation, w, "r", "[Equation]")
        self.rewrite(root)
        return " ".join(" ".join(map(self._with_strikes, root.iter(w + "p"))).split())

    def _with_strikes(self, paragraph: Element) -> str:
        runs = list(self._formatted_runs(paragraph))
        strikes = [_is_on(properties, "strike") or _is_on(properties, "dstrike") for _, properties in runs]
        return "".join(with_strike_marks([shown(run) for run, _ in runs], strikes))

    def _formatted_runs(self, paragraph: Element) -> Iterator[tuple[Element, dict[str, str]]]:
        w = namespace_of(paragraph)
        inherited = self._styles.get(value_of(paragraph.find(w + "pPr"), "pStyle"), {})
        for run in runs_of(paragraph):
            yield (
                run,
                inherited | self._styles.get(value_of(run.find(w + "rPr"), "rStyle"), {}) | _properties(run),
            )

    def _has_hidden_mark(self, paragraph: Element) -> bool:
        own = paragraph.find(namespace_of(paragraph) + "pPr")
        return own is not None and _is_on(
            self._styles.get(value_of(own, "pStyle"), {}) | _properties(own), "vanish"
        )

    def rewrite(self, root: Element) -> None:
        w = namespace_of(root)
        accept_in_tables(root)
        accept_in_equations(root)
        for embedded in list(root.iter(w + "altChunk")):
            replace_with_text(embedded, w, "p", "[An embedded document, not shown]")
        for paragraph in list(root.iter(w + "p")):
            show_field_codes(paragraph)
            texts, signs = [], []
            for run, properties in self._formatted_runs(paragraph):
                if _is_on(properties, "vanish"):
                    run[:] = run.findall(w + "fldChar")  # or a field that ends here would never end
                write_out(run, self._comments)
                for text in run.findall(w + "t"):
                    texts.append(text)
                    signs.append(_sign(properties))
            mark_scripts(texts, signs)
        has_changes = any(True for name in ("del", "moveFrom", "vanish") for _ in root.iter(w + name))
        if has_changes or any("vanish" in properties for properties in self._styles.values()):
            join_paragraphs(root, self._has_hidden_mark)


def _without_table_styles(xml: bytes) -> bytes:
    """They can be nine tenths of the part, and no run refers to them."""
    first, *rest = _TABLE_STYLE.split(xml)
    return first + b"".join(each.partition(b"</w:style>")[2] for each in rest)


def _properties(owner: Element) -> dict[str, str]:
    """What a run or a style says about being hidden, struck, raised or lowered."""
    formatting = owner.find(namespace_of(owner) + "rPr")
    names = ("vanish", "strike", "dstrike", "vertAlign", "position") if formatting is not None else ()
    return {name: value for name in names if (value := value_of(formatting, name)) is not None}


def _is_on(properties: dict[str, str], name: str) -> bool:
    return properties.get(name, "0") not in OFF


def _sign(properties: dict[str, str]) -> str:
    """Text that was raised by hand, by 3 points or more, is a superscript too."""
    half_points = properties.get("position", "")
    is_raised = half_points.isdecimal() and int(half_points) >= 6
    return _SIGNS.get(properties.get("vertAlign", ""), "^" if is_raised else "")
