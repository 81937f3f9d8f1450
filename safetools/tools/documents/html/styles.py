"""Finds the elements whose CSS changes how their text reads. What CSS hides is in visibility.py."""

import contextlib
import re
from collections import defaultdict
from functools import cache
from typing import cast

from turbohtml import Document, Element

CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)

# For each property, the values that matter. A group's name is the effect that the value has.
_SIDES = re.compile(r"(?P<box>[^1-9]*[1-9])")
_VALUES = {
    "display": re.compile(
        r"(?P<flex>flex)|(?P<grid>grid)|(?P<inline_flex>inline[- ](?:flex|grid))"
        r"|(?P<box>inline-|table-cell)|(?P<block>block|list-item|table|flow-root)"
    ),
    "float": re.compile("(?P<box>left|right)"),
    **{name + side: _SIDES for name in ("margin", "padding") for side in ("", "-left", "-right")},
    "text-decoration": re.compile("(?P<struck>.*line-through)"),
    "vertical-align": re.compile("(?P<sup>super)|(?P<sub>sub)"),
    "white-space": re.compile("(?P<pre_line>pre-line)|(?P<pre>pre|break-spaces)"),
    "user-select": re.compile("(?P<gutter>none)"),
}
_PROPERTY = {effect: name for name, values in _VALUES.items() for effect in values.groupindex}
_DECLARATION = re.compile(rf"(?<![\w-])(?:-webkit-)?({'|'.join(_VALUES)})(?:-line)?\s*:\s*([^;]*)")

# Linked style sheets are not downloaded. These are the names that CSS frameworks and highlighters use.
_KNOWN_CLASS = re.compile(
    r"""(?P<flex>(?:d-|is-|(?:sm|md|lg|xl):|d-(?:sm|md|lg|xl)-)?flex) | (?P<grid>(?:d-|(?:sm|md|lg|xl):)?grid)
    | (?P<inline_flex>(?:d-)?inline-(?:flex|grid))
    | (?P<block>(?:d-|is-)?block) | (?P<box>(?:d-|is-)?inline-block | badge | [mp][lrsex]-[1-9][\d.]*)
    | (?P<pre_line>whitespace-pre-line) | (?P<pre>whitespace-(?:pre|pre-wrap|break-spaces))
    | (?P<line>(?:code-|token-)?line) | (?P<struck>(?:[\w-]*-)?(?:(?:line|strike)-?through | text-strike))
    | (?P<gutter>lnt? | select-none | (?:blob|crayon)-nums? | pre-numbering
        | .*(?:lines?[-_]?n(?:o|um|br) | ln-num | gutter).*)""",
    re.X,
)

_ONE_CLASS = re.compile(r"\w*\.[\w-]+")
_NAME = re.compile(r"[.#][\w-]+")
MAX_SELECTORS = 500  # of those that name more than one class, since each takes a pass over the page

Rules = dict[str, dict[str, str]]  # selector -> property -> effect, or "" for a value that has none
Styled = dict[str, list[Element]]  # effect -> the elements that have it, in document order


def read_rules(document: Document) -> Rules:
    """The page's own CSS rules, outside any at-rule."""
    rules: Rules = defaultdict(dict)
    for sheet in document.select('style:not([media="print" i])'):
        depth = 0
        for rule in CSS_COMMENT.sub(" ", sheet.text).split("}"):
            selectors, _, body = rule.partition("{")
            if depth <= 0 and "{" not in body and (effects := _effects(body)):
                for selector in selectors.split(","):
                    rules[selector.strip()].update(effects)
            depth += rule.count("{") - 1
    return dict(rules)


def find_styled(document: Document, rules: Rules) -> Styled:
    """The elements that have each effect, by a known class, one of `rules`, or their `style` attribute."""
    # Judge each different class and style once: most pages repeat a few of them thousands of times.
    classes, styles = (set(cast(list[str], document.xpath(f"//@{name}"))) for name in ("class", "style"))
    names = set(" ".join(classes).split())
    known = {name: str(found.lastgroup) for name in names if (found := _KNOWN_CLASS.fullmatch(name.lower()))}
    selected = _selected(document, rules, names)
    names &= {*known, *(selector.partition(".")[2] for selector in rules)}
    classes = {each for each in classes if not names.isdisjoint(each.split())} if names else set()
    styles = {each for each in styles if any(_effects(each).values())}

    @cache
    def effects_of(tag: str, class_names: str, style: str, selectors: tuple[str, ...]) -> set[str]:
        effects: dict[str, str] = {}
        for name in class_names.split():
            if effect := known.get(name):
                effects[_PROPERTY.get(effect, effect)] = effect
            effects |= rules.get(f".{name}", {}) | rules.get(f"{tag}.{name}", {})
        for selector in selectors:
            effects |= rules[selector]
        return set((effects | _effects(style)).values()) - {""}

    styled: Styled = defaultdict(list)
    candidates = "*" if selected else "[class], [style]" if classes else "[style]"
    for element in document.select(candidates) if selected or classes or styles else ():
        style, class_names, selectors = (
            element.attr("style"),
            element.attr("class"),
            selected.get(element, ()),
        )
        matters = selectors or style in styles or class_names in classes
        if matters and not element.closest("math"):  # notation.py writes a formula whole
            for effect in effects_of(element.tag, class_names or "", style or "", selectors):
                styled[effect].append(element)
    return styled


def _selected(document: Document, rules: Rules, class_names: set[str]) -> dict[Element, tuple[str, ...]]:
    """For each element, the selectors such as `#id` or `.a > span` that match it, the most specific last."""
    selectors = [each for each in rules if not _ONE_CLASS.fullmatch(each) and _NAME.search(each)]
    if not selectors:
        return {}
    ids = cast(list[str], document.xpath("//@id"))
    present = {f".{name}" for name in class_names} | {f"#{name}" for name in ids}
    selectors = [each for each in selectors if present.issuperset(_NAME.findall(each))]
    # A missed line through a price misleads the most, so those rules are the last to be left out.
    selectors.sort(key=lambda each: "struck" not in rules[each].values())
    selected: dict[Element, tuple[str, ...]] = {}
    for selector in sorted(selectors[:MAX_SELECTORS], key=lambda each: (each.count("#"), each.count("."))):
        with contextlib.suppress(ValueError):  # a browser skips a selector that it does not know, too
            for element in document.select(selector):
                selected[element] = (*selected.get(element, ()), selector)
    return selected


def _effects(declarations: str) -> dict[str, str]:
    found = {name: _VALUES[name].match(value) for name, value in _DECLARATION.findall(declarations.lower())}
    return {name: str(match.lastgroup) if match else "" for name, match in found.items()}
