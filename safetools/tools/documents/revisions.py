"""Accepts the tracked changes to a Word file's structure. anydoc accepts only those to ordinary runs."""

from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from safetools.tools.documents.package import namespace_of


def accept_in_tables(root: Element) -> None:
    """Remove deleted rows, and take the others out of content controls, where anydoc would miss them."""
    w = namespace_of(root)
    wrappers = (w + "sdt", w + "sdtContent", w + "customXml")
    for parent in (*root.iter(w + "tbl"), *root.iter(w + "tr")):
        parent[:] = [each for each in _unwrapped(parent, wrappers) if each.find(f"{w}trPr/{w}del") is None]


def accept_in_equations(root: Element) -> None:
    """In an equation, a change is marked inside its run, or in the properties of a fraction or the like."""
    w = namespace_of(root)
    for equation in root.findall(".//{*}oMath"):
        for parent in reversed(list(equation.iter())):  # inner ones first, to see which are left empty
            parent[:] = [
                child
                for child in _unwrapped(parent, (w + "ins", w + "moveTo"))
                if child.tag not in (w + "del", w + "moveFrom") or parent.tag.endswith("}ctrlPr")
                if child.find(f"{child.tag}Pr/{{*}}ctrlPr/{w}del") is None or _has_text(child)
            ]


def join_paragraphs(root: Element, has_hidden_mark: Callable[[Element], bool]) -> None:
    """Join each paragraph whose mark is deleted or hidden to the next, so that it takes no number of its own.

    The joined paragraph has the properties of the mark that remains. But text before a hidden mark keeps its
    own, since that is how Word runs a numbered heading into its paragraph.
    """
    w = namespace_of(root)
    for parent in root.findall(f".//{w}p/.."):
        chain: list[Element] = []
        emptied: set[Element] = set()
        for block in [*parent, Element(w + "tbl")]:  # nothing is joined across a table, or past the end
            if block.tag == w + "p":
                chain.append(block)
                mark = (each.tag for each in block.iterfind(f"{w}pPr/{w}rPr/*"))
                if {w + "del", w + "moveFrom"}.intersection(mark) or has_hidden_mark(block):
                    continue
                owners = [*(each for each in chain[:-1] if has_hidden_mark(each) and _has_text(each)), block]
            elif block.tag in (w + "tbl", w + "sdt"):
                owners = list(filter(_has_text, chain))
            else:
                continue
            if chain and chain != owners[:1]:
                content = [child for each in chain for child in each if child.tag != w + "pPr"]
                properties = owners[0].findall(w + "pPr") if owners else []
                chain[-1][:] = properties + content
                emptied.update(chain[:-1])
            chain = []
        parent[:] = [block for block in parent if block not in emptied]


def _has_text(parent: Element) -> bool:
    kept = (child for child in parent if not child.tag.endswith("}moveFrom"))
    return any(text.text for child in kept for text in child.iterfind(".//{*}t"))


def _unwrapped(parent: Element, wrappers: tuple[str, ...]) -> Iterator[Element]:
    for child in parent:
        if child.tag in wrappers:
            yield from _unwrapped(child, wrappers)
        else:
            yield child
