"""Word files (docx) as Markdown: the text as it reads with all tracked changes accepted."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, fromstring

from safetools.tools.documents.blocks import to_markdown
from safetools.tools.documents.package import Package, mark_scripts, namespace_of

_SIGNS = {"superscript": "^", "subscript": "_"}
_OFF = ("0", "false", "off")
_FORMATTING = (b"vanish", b"vertAlign", b":position ")
_CONTENT = (b"commentReference", b":del ", b":del/", b":sym ", b":ptab", b"noBreakHyphen", b":altChunk")
_REWRITTEN = (*_FORMATTING, *_CONTENT, b":ffData", b":ruby", b"Symbol", b"Wingdings")
_STYLE = re.compile(rb'Style [^>]*?val=["\']([^"\']*)')

# Symbol fonts store a sign as a letter. Without these, "5 µg" would read as "5 mg" and "≤ 5" as "£ 5".
_SYMBOLS = {
    "Symbol": dict(
        zip(
            "abcdefghiklmnopqrstuwxyzDFGLPQSWXY£³±´¸°¹»¥®¬·¢Ö-",
            "αβχδεφγηικλμνοπθρστυωξψζΔΦΓΛΠΘΣΩΞΨ≤≥±×÷°≠≈∞→←•′√−",
            strict=True,
        )
    ),
    "Wingdings": dict(zip("ûüýþ¨o", "✗✓☒☑☐☐", strict=True)),
    "Wingdings 2": dict(zip("OPRST£", "✗✓☑☒☒☐", strict=True)),
}


def word_to_markdown(package: Package, main: str) -> str:
    """The body with its notes and comments, then each different header and footer."""
    relations = [each for each in package.relations(main).values() if each.part in package]
    parts = dict(relations)
    rewriter = _Rewriter(package, parts.get("styles"))
    if "comments" in parts:
        rewriter.load_comments(package.tree(parts["comments"]))
    for part in filter(None, [main, parts.get("footnotes"), parts.get("endnotes")]):
        if rewriter.would_change(package.read_xml(part)):
            with package.editing(part) as root:
                rewriter.rewrite(root)
    margins = {
        f"[{kind.title()}: {text}]": None
        for kind, part in relations
        if kind in ("header", "footer") and (text := rewriter.plain_text(package.tree(part)))
    }
    return "\n\n".join([to_markdown(package, "docx", "Word document"), *margins])


class _Rewriter:
    """Removes hidden runs and deleted rows, and writes out scripts, symbols and comments."""

    def __init__(self, package: Package, styles: str | None) -> None:
        self._comments: dict[str | None, str] = {}
        self._styles: dict[str | None, dict[str, str]] = {}
        """The `_properties` that each style sets or inherits, for the styles that have any."""
        xml = package.read(styles) if styles else b""
        if any(name in xml for name in _FORMATTING):
            self._load_styles(fromstring(xml))

    def _load_styles(self, root: Element) -> None:
        w = namespace_of(root)
        styles = {style.get(w + "styleId"): style for style in root.iter(w + "style")}
        for name, style in styles.items():
            chain = [style]
            while (base := styles.get(_value(chain[-1], "basedOn") or "")) is not None and base not in chain:
                chain.append(base)
            if properties := {key: value for each in chain[::-1] for key, value in _properties(each).items()}:
                self._styles[name] = properties

    def load_comments(self, root: Element) -> None:
        w = namespace_of(root)
        for comment in root:
            author = comment.get(w + "author") or "someone"
            self._comments[comment.get(w + "id")] = f" [Comment by {author}: {self.plain_text(comment)}]"

    def would_change(self, xml: bytes) -> bool:
        """False only if `rewrite` has nothing to do. Rewriting takes several times as long as parsing."""
        if b"\0" in xml[:4] or any(name in xml for name in _REWRITTEN):  # NULs mean UTF-16
            return True
        return bool(self._styles) and any(name.decode() in self._styles for name in set(_STYLE.findall(xml)))

    def plain_text(self, root: Element) -> str:
        self.rewrite(root)
        w = namespace_of(root)
        paragraphs = map(_all_text, root.iter(w + "p"))
        return " ".join(" ".join(dict.fromkeys(paragraphs)).split())  # a text box is stored twice

    def rewrite(self, root: Element) -> None:
        w = namespace_of(root)
        for table in root.iter(w + "tbl"):
            table[:] = [row for row in table if row.find(f"{w}trPr/{w}del") is None]
        for embedded in list(root.iter(w + "altChunk")):
            embedded.tag, embedded.attrib, embedded[:] = w + "p", {}, []
            SubElement(SubElement(embedded, w + "r"), w + "t").text = "[An embedded document, not shown]"
        for paragraph in list(root.iter(w + "p")):
            inherited = self._styles.get(_value(paragraph.find(w + "pPr"), "pStyle"), {})
            texts, signs = [], []
            for run in _runs(paragraph):
                properties = inherited | self._styles.get(_value(run.find(w + "rPr"), "rStyle"), {})
                properties |= _properties(run)
                if properties.get("vanish", "0") not in _OFF:
                    run[:] = run.findall(w + "fldChar")  # or a field that ends here would never end
                self._write_out(run)
                for text in run.findall(w + "t"):
                    texts.append(text)
                    signs.append(_sign(properties))
            mark_scripts(texts, signs)

    def _write_out(self, run: Element) -> None:
        """Turn the run's symbols, special characters and references to comments into plain text."""
        w = namespace_of(run)
        fonts = run.find(f"{w}rPr/{w}rFonts")
        font = "" if fonts is None else fonts.get(w + "ascii", "")
        if choice := _choice(run.find(f"{w}fldChar/{w}ffData")):
            run.insert(0, text := Element(w + "t"))  # before the field, or it would count as the field's code
            text.text = choice
        for child in run:
            if child.tag == w + "commentReference":
                child.text = self._comments.get(child.get(w + "id"), "")
            elif child.tag == w + "sym":
                letter = chr(int(child.get(w + "char", "0"), 16))
                child.text = _symbols(letter, child.get(w + "font", ""))
            elif child.tag in (w + "noBreakHyphen", w + "ptab"):
                child.text = " " if child.tag == w + "ptab" else "-"
            elif child.tag == w + "t" and font in _SYMBOLS:
                child.text = _symbols(child.text or "", font)
            elif child.tag == w + "ruby":
                base, reading = (_all_text(child.find(w + part)) for part in ("rubyBase", "rt"))
                child.text, child[:] = f"{base}({reading})", []
            else:
                continue
            child.tag, child.attrib = w + "t", {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}


def _choice(field: Element | None) -> str:
    """What a form's check box or drop-down list shows. Neither stores that as text."""
    if field is None:
        return ""
    w = namespace_of(field)
    if (box := field.find(w + "checkBox")) is not None:
        return "[ ]" if (_value(box, "checked") or _value(box, "default") or "0") in _OFF else "[x]"
    menu = field.find(w + "ddList")
    entries = [entry.get(w + "val", "") for entry in field.iter(w + "listEntry")]
    chosen = int(_value(menu, "result") or _value(menu, "default") or 0)
    return entries[chosen] if chosen < len(entries) else ""


def _all_text(parent: Element | None) -> str:
    return "" if parent is None else "".join(map(_shown, _runs(parent)))


def _symbols(text: str, font: str) -> str:
    """Text in a symbol font. Word may store each of its letters at U+F000 more than its code."""
    known = _SYMBOLS.get(font, {})

    def meant(character: str) -> str:
        letter = chr(ord(character) & 0xFF) if "\uf000" <= character <= "\uf0ff" else character
        is_itself = (font == "Symbol" and letter in " 0123456789.,:;()[]+=<>/%") or ord(letter) > 0xFF
        return known.get(letter, letter if is_itself else "[Symbol]")

    return "".join(map(meant, text))


def _runs(parent: Element) -> Iterator[Element]:
    """A paragraph's runs, also those inside links and insertions, but not deleted ones nor a text box's."""
    for child in parent:
        name = child.tag.rpartition("}")[2]
        if name == "r":
            yield child
        elif name not in ("pPr", "del", "moveFrom", "oMath", "oMathPara"):
            yield from _runs(child)


def _shown(run: Element) -> str:
    w = namespace_of(run)
    return "".join(
        child.text or "" if child.tag == w + "t" else " " * (child.tag in (w + "tab", w + "br"))
        for child in run
    )


def _value(parent: Element | None, name: str) -> str | None:
    """The `w:val` of the child of this name, "1" if it has none, or None if there is no such child."""
    if parent is None:
        return None
    w = namespace_of(parent)
    child = parent.find(w + name)
    return None if child is None else child.get(w + "val", "1")


def _properties(owner: Element) -> dict[str, str]:
    """What a run or a style says about being hidden, raised or lowered."""
    formatting = owner.find(namespace_of(owner) + "rPr")
    names = ("vanish", "vertAlign", "position") if formatting is not None else ()
    return {name: value for name in names if (value := _value(formatting, name)) is not None}


def _sign(properties: dict[str, str]) -> str:
    """Text that was raised by hand, by 3 points or more, is a superscript too."""
    half_points = properties.get("position", "")
    is_raised = half_points.isdecimal() and int(half_points) >= 6
    return _SIGNS.get(properties.get("vertAlign", ""), "^" if is_raised else "")
