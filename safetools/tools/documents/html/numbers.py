"""Keeps digits in different elements from running together into a number that the page does not show.

A linked style sheet is not downloaded, so what sets two elements apart is often unknown. Their digits stay
joined only where the markup does no more than stress or colour them.
"""

from itertools import pairwise

from turbohtml import Document, Element, Node, Text

from safetools.tools.documents.html.layout import BLOCKS

_ALREADY_APART = BLOCKS | {"br", "sup", "sub"}
_STRESS = ("span", "b", "strong", "i", "em", "u", "mark", "font")
_SEARCH_HIT = '[class*="highlight" i], [class*="match" i], .hl, .hit, mark'
# What a style sheet can single out. A span with no attribute at all has no other purpose.
_STYLABLE = "[class], [id], :is([class], [id]):not(body) > span:not([style], [lang])"


def part_numbers(document: Document) -> None:
    """Put a space wherever one element's digits would run into those of the next, except in code."""
    texts = [node for node in document.descendants if type(node) is Text and node.data]
    for left, right in pairwise(texts):
        if right.data[0].isdecimal() and left.data[-1].isdecimal() and not right.closest("pre, code, math"):
            last, crossed = _between(left, right)
            is_apart = any(each.tag in _ALREADY_APART for each in crossed)
            if not is_apart and not all(map(_only_stresses, crossed)) and not _is_counter(left, right):
                last.insert_after(Text(" "))


def gap_for(element: Element) -> list[Element]:
    """An empty picture to put in place of a drawn element that is removed from beside a digit."""
    before, after = element.previous_sibling, element.next_sibling
    is_needed = (before and before.text[-1:].isdecimal()) or (after and after.text[:1].isdecimal())
    return [Element("img")] if is_needed and not element.closest("pre, code") else []


def _between(left: Text, right: Text) -> tuple[Node, list[Element]]:
    """The outermost node that ends with `left`, and each element that ends or starts before `right`."""
    crossed: list[Element] = []
    last: Node = left
    while last.next_sibling is None and isinstance(last.parent, Element):
        last = last.parent
        crossed.append(last)
    for node in last.following:
        if node == right:
            break
        if isinstance(node, Element):
            crossed.append(node)
    return last, crossed


def _only_stresses(element: Element) -> bool:
    if element.tag not in _STRESS or not len(element):  # an empty element is an icon or a spacer
        return element.tag == "wbr"
    return element.matches(_SEARCH_HIT) or not element.matches(_STYLABLE)


def _is_counter(left: Text, right: Text) -> bool:
    """Whether these are two digits of an animated counter, which has a like span for each."""
    first, second = left.parent, right.parent
    if not (isinstance(first, Element) and isinstance(second, Element) and first.next_sibling == second):
        return False
    kinds = {(each.tag, *(each.attr("class") or "").split()[:1]) for each in (first, second)}
    return first.tag == "span" and len(kinds) == len(first.text) == len(second.text) == 1
