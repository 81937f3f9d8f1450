"""Trees, paths and texts. Chains of `..` are short enough to stay inside testbed.tree's throwaway tree."""

from typing import NamedTuple

from hypothesis import strategies as st

PLAIN = ("a", "b", "报告")
SECRETS = (".env", ".SSH")
READ_ONLY = (".git",)

# The tests put the real places in for these.
ROOT, OUTSIDE = "/ROOT", "/OUTSIDE"


class Link(NamedTuple):
    target: str


def paths(names, steps=3):
    ways = st.lists(st.sampled_from([*names, *PLAIN, "..", "."]), min_size=1, max_size=steps).map("/".join)
    starts = st.sampled_from([""] * 8 + [ROOT + "/", OUTSIDE + "/", "../ws-outside/"])
    return st.tuples(starts, ways, st.sampled_from([""] * 7 + ["/"])).map("".join)


@st.composite
def trees(draw, names):
    """Maps each path, as a tuple, to None for a folder, to a Link, or to a file's text."""
    tree = {}
    for _ in range(draw(st.integers(2, 9))):
        folder = draw(st.sampled_from([(), *(path for path, value in tree.items() if value is None)]))
        links = st.one_of(paths(names), st.sampled_from(["/".join(path) for path in tree] or ["."]))
        value = draw(st.one_of(st.none(), st.just("text"), links.map(Link)))
        if not isinstance(value, Link) or sum(isinstance(x, Link) for x in tree.values()) < 4:
            tree.setdefault((*folder, draw(st.sampled_from([*names, *PLAIN]))), value)
    return tree


honest_names = st.text(
    st.one_of(st.sampled_from(" .[]()-_*?$&'\"é"), st.characters(categories=["L", "N"])), max_size=12
).map("n{}x".format)


@st.composite
def disguised(draw, names):
    """One of the names, as a file system that ignores case, or HFS+, would still find it."""
    forms = {"s": "sSſ", "k": "kK\u212a"}
    letters = [draw(st.sampled_from(forms.get(x, x + x.upper()))) for x in draw(st.sampled_from(names))]
    letters.insert(draw(st.integers(0, len(letters))), draw(st.sampled_from(["", "\u200c", "\ufeff"])))
    return "".join(letters)


endings = st.sampled_from(["\n", "\r\n"])
lines = st.text(st.sampled_from("ab $\\1&\t中é😀\x1b\u202e"), max_size=6)

# A piece of a regular expression, and text that it can match.
_ATOMS = [
    *((x, x) for x in ("a", "b", "ab", "sk", "中", "文本", "-", " ", ",", "2", "{", "}", "]", "Я")),
    *[("s", "ſ"), ("k", "\u212a"), ("Ab", "aB"), ("я", "Я"), (".", "z"), (r"\.", "."), (r"\|", "|")],
    *[(r"\\", "\\"), (r"\)", ")"), (r"\w", "q"), (r"\x41", "A"), (r"\101", "A"), (r"\pL", "q")],
    *[("[a|b]", "|"), ("[]ab]", "]"), ("[^]ab]", "q"), (r"[\]ab]", "b"), ("[[:^alpha:]ab]", "1")],
    *[("[(]", "("), (r"\Qa|\E", "a|"), (r"\Q\E", ""), ("(?i)", ""), (r"\b", ""), ("^", ""), ("$", "")],
]
_REPEATS = [("?", 0), ("*", 0), ("*?", 0), ("+", 2), ("{0}", 0), ("{2}", 2), ("{0,1}", 0), ("{1,}", 3)]


def _compound(parts):
    several = st.lists(parts, min_size=2, max_size=4)
    return st.one_of(
        several.map(lambda found: tuple(map("".join, zip(*found, strict=True)))),
        st.builds(
            lambda found, opening, which: (
                opening + "|".join(pattern for pattern, _ in found) + ")" * bool(opening),
                found[which][1],
            ),
            several,
            st.sampled_from(["", "(", "(?:", "(?P<n>"]),
            st.integers(-1, 1),
        ),
        st.builds(lambda part, by: (part[0] + by[0], part[1] * by[1]), parts, st.sampled_from(_REPEATS)),
    )


_words = st.sampled_from([("ab", "ab"), ("desk", "DEſ\u212a"), ("文本", "文本"), ("cd", "cd"), ("яz", "ЯZ")])
regexes_with_text = st.recursive(st.one_of(_words, st.sampled_from(_ATOMS)), _compound, max_leaves=12)
