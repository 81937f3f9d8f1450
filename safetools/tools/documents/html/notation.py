"""Superscripts, formulas and struck or stressed words, whose letters alone would mislead."""

from collections.abc import Callable

from turbohtml import Document, Element, Node, Text

from safetools.tools.documents.html.layout import BLOCKS
from safetools.tools.documents.scripts import script_marks

# What goes between the parts of each MathML layout.
_SEPARATORS = {
    "msup": "^",
    "msub": "_",
    "msubsup": "_^",
    "mover": "^",
    "munder": "_",
    "munderover": "_^",
    "mfrac": "/",
}

# Emphasis is written here, not by turbohtml: if one span has no Markdown form, it writes all of the page's
# emphasis as HTML tags.
_EMPHASIS = {"b": "**", "strong": "**", "i": "*", "em": "*"}
_STRUCK = "data-safetools-struck"


def write_notation(document: Document, struck: list[Element]) -> None:
    """Write the marks into the text. `struck` holds the elements that CSS draws a line through."""
    for formula in document.select("math:not(math *)"):
        annotation = formula.select_one('annotation[encoding="application/x-tex"]')
        tex = annotation.text if annotation else formula.attr("alttext")
        formula.replace_with(Text(f"${(tex or _linear(formula)).strip()}$"))
    for ruby in list(document.iter_elements("ruby")):
        # After the whole word, since a reading between its characters would hide it from a search.
        if readings := " ".join(reading.extract().text.strip() for reading in ruby.select("rt")):
            ruby.append(Text(f"({readings})"))
    # Innermost first, so that 2<sup>2<sup>n</sup></sup> knows that its exponent needs brackets.
    for element in reversed(list(document.iter_elements(("sup", "sub")))):
        _write_script(element, "^" if element.tag == "sup" else "_")
    for element in list(document.iter_elements(_EMPHASIS)):
        _write_emphasis(element, _EMPHASIS[element.tag])
    _write_struck([*struck, *document.iter_elements(("del", "s", "strike"))])


def _write_struck(elements: list[Element]) -> None:
    """Put `~~` round each element, or round each of its blocks: in Markdown the mark cannot span two."""
    for element in elements:
        element.attrs[_STRUCK] = ""
    outermost = (each for each in elements if each.parent and not each.parent.closest(f"[{_STRUCK}]"))
    pending: list[Node] = list(dict.fromkeys(outermost))
    while pending:
        node = pending.pop()
        if any(node.iter_elements(BLOCKS)):
            pending.extend(node.children)
        elif isinstance(node, Element | Text) and node.text.strip():
            if isinstance(node, Element) and node.tag in BLOCKS:
                node.wrap_children(Element("span"))
                node = node[0]
            pieces = [each for each in (node, *node.descendants) if isinstance(each, Text)]
            node.insert_before(Text(_trim(pieces, str.lstrip) + "~~"))
            node.insert_after(Text("~~" + _trim(pieces[::-1], str.rstrip)))


def _trim(pieces: list[Text], strip: Callable[[str], str]) -> str:
    """Take the white space from one end of a run of text, and return it."""
    taken = []
    for piece in pieces:
        text = piece.data
        piece.data = strip(text)
        taken.append(text.replace(piece.data, ""))
        if piece.data:
            break
    return "".join(taken)


def _write_emphasis(element: Element, mark: str) -> None:
    text = element.text
    words = text.strip()
    # Stars around `*args` would turn it into something else.
    if not words or mark[0] in words or element.closest("pre, code"):
        return
    if not element.select_one("*"):
        element.text = text.replace(words, mark + words + mark)
    elif text == words and not any(element.iter_elements(BLOCKS)):
        element.insert_before(Text(mark))
        element.insert_after(Text(mark))


def _write_script(element: Element, sign: str) -> None:
    before, after = script_marks(
        element.text, sign, element.next_sibling.text if element.next_sibling else ""
    )
    if before:
        element.insert_before(Text(before))
    if after:
        element.insert_after(Text(after))


def _linear(node: Node) -> str:
    """MathML on one line."""
    if not isinstance(node, Element):
        return node.text.strip() if isinstance(node, Text) else ""
    if node.tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    parts = list(filter(None, map(_linear, node.children)))
    if separators := _SEPARATORS.get(node.tag):
        terms = [part if part.isdigit() or len(part) == 1 else f"({part})" for part in parts]
        return "".join(mark + term for mark, term in zip(("", *separators), terms, strict=False)) + " "
    if node.tag in ("msqrt", "mroot"):
        return f"sqrt({''.join(parts)})" if node.tag == "msqrt" else f"root({', '.join(parts)})"
    return {"mtr": ", ", "mtable": "; "}.get(node.tag, "").join(parts)
