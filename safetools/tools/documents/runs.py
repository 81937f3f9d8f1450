"""The runs of a Word paragraph: their text, and what Word draws in them without storing it as text."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

from safetools.tools.documents.package import namespace_of

OFF = ("0", "false", "off")
_KEEP_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}
_DRAWN_FIELD = re.compile(r"(?i)\s*(EQ|SYMBOL|MACROBUTTON)\b")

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


def write_out(run: Element, comments: dict[str | None, str]) -> None:
    """Turn the run's symbols, special characters and references to comments into plain text."""
    w = namespace_of(run)
    fonts = run.find(f"{w}rPr/{w}rFonts")
    font = "" if fonts is None else fonts.get(w + "ascii", "")
    if choice := _choice(run.find(f"{w}fldChar/{w}ffData")):
        run.insert(0, text := Element(w + "t"))  # before the field, or it would count as the field's code
        text.text = choice
    for child in run:
        if child.tag == w + "commentReference":
            child.text = comments.get(child.get(w + "id"), "")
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
        child.tag, child.attrib = w + "t", dict(_KEEP_SPACES)


def replace_with_text(element: Element, w: str, kind: str, text: str) -> None:
    """Make the element a paragraph ("p") or a run ("r") of this text."""
    element.tag, element.attrib, element[:] = w + kind, {}, []
    SubElement(SubElement(element, w + "r") if kind == "p" else element, w + "t").text = text


def show_field_codes(paragraph: Element) -> None:
    """Turn into text the fields that store no result, since Word draws them from their code."""
    w = namespace_of(paragraph)
    for simple in paragraph.findall(f".//{w}fldSimple"):
        if _DRAWN_FIELD.match(code := simple.get(w + "instr", "")) and not _all_text(simple):
            replace_with_text(simple, w, "r", f"[Field: {code.strip()}]")
    fields: list[list[Element]] = []  # the parts so far of each field that is open
    for part in (child for run in runs_of(paragraph) for child in run):
        step = part.get(w + "fldCharType")
        if step == "begin":
            fields.append([])
        if fields and (step or part.tag == w + "instrText"):
            fields[-1].append(part)
        if fields and step == "end":
            parts = fields.pop()
            if _DRAWN_FIELD.match("".join(each.text or "" for each in parts)):
                parts[1].text = (parts[1].text or "").lstrip()
                parts[-2].text = (parts[-2].text or "").rstrip()
                parts[0].text, parts[-1].text = "[Field: ", "]"
                for each in parts:
                    each.tag, each.attrib = w + "t", dict(_KEEP_SPACES)


def _choice(field: Element | None) -> str:
    """What a form's check box or drop-down list shows. Neither stores that as text."""
    if field is None:
        return ""
    w = namespace_of(field)
    if (box := field.find(w + "checkBox")) is not None:
        return "[ ]" if (value_of(box, "checked") or value_of(box, "default") or "0") in OFF else "[x]"
    menu = field.find(w + "ddList")
    entries = [entry.get(w + "val", "") for entry in field.iter(w + "listEntry")]
    chosen = int(value_of(menu, "result") or value_of(menu, "default") or 0)
    return entries[chosen] if chosen < len(entries) else ""


def _all_text(parent: Element | None) -> str:
    return "" if parent is None else "".join(map(shown, runs_of(parent)))


def _symbols(text: str, font: str) -> str:
    """Text in a symbol font. Word may store each of its letters at U+F000 more than its code."""
    known = _SYMBOLS.get(font, {})

    def meant(character: str) -> str:
        letter = chr(ord(character) & 0xFF) if "\uf000" <= character <= "\uf0ff" else character
        is_itself = (font == "Symbol" and letter in " 0123456789.,:;()[]+=<>/%") or ord(letter) > 0xFF
        return known.get(letter, letter if is_itself else "[Symbol]")

    return "".join(map(meant, text))


def runs_of(parent: Element) -> Iterator[Element]:
    """A paragraph's runs, also those inside links and insertions, but not deleted ones nor a text box's."""
    for child in parent:
        name = child.tag.rpartition("}")[2]
        if name == "r":
            yield child
        elif name not in ("pPr", "del", "moveFrom", "oMath", "oMathPara"):
            yield from runs_of(child)


def shown(run: Element) -> str:
    w = namespace_of(run)
    return "".join(
        child.text or "" if child.tag == w + "t" else " " * (child.tag in (w + "tab", w + "br"))
        for child in run
    )


def value_of(parent: Element | None, name: str) -> str | None:
    """The `w:val` of the child of this name, "1" if it has none, or None if there is no such child."""
    if parent is None:
        return None
    w = namespace_of(parent)
    child = parent.find(w + name)
    return None if child is None else child.get(w + "val", "1")
