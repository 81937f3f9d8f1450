"""Trees, the ways of writing them down, and text that is no expression at all."""

import re
from decimal import Decimal
from fractions import Fraction

from hypothesis import strategies as st

_numbers = st.one_of(
    st.integers(0, 12).map(Fraction),
    st.integers(0, 10**7).map(Fraction),
    st.builds(
        lambda digits, places: Fraction(digits, 10**places), st.integers(0, 10**20), st.integers(0, 22)
    ),
    st.builds(lambda cents: Fraction(cents, 100), st.integers(1, 999)),
)
_small = st.integers(0, 6).map(Fraction)
_exponents = _small | st.tuples(st.just("neg"), _small)


def _node(names, *operands):
    return st.tuples(st.sampled_from(names.split()), *operands)


def _many(names, operand):
    return st.builds(
        lambda name, values: (name, *values),
        st.sampled_from(names.split()),
        st.lists(operand, min_size=2, max_size=4),
    )


exact_trees = st.recursive(
    _numbers | _node("factorial", _small) | _node("comb perm", _small, _small) | _node("percent", _numbers),
    lambda tree: st.one_of(
        _node("+ - * /", tree, tree),
        _node("+ - * / // %", tree, tree),
        _node("^ round", tree, _exponents),
        _node("neg neg abs floor ceil round percent", tree),
        _many("min max sum mean gcd lcm median variance pvariance", tree),
    ),
    max_leaves=10,
)

_positive = _numbers.filter(bool) | st.sampled_from(["pi", "e"])
real_trees = st.recursive(
    _positive,
    lambda tree: st.one_of(
        _node("+ - * /", tree, tree),
        _node("^ log", tree, tree),
        _node("^", tree, _exponents),
        _node("sqrt cbrt exp ln log10 log2 sin cos tan atan asin acos radians degrees neg abs", tree),
        _node("asin acos exp", _node("sin cos", tree)),
        _many("min max sum mean median stdev", tree),
    ),
    max_leaves=5,
)

_SUM, _PRODUCT, _SIGN, _POWER, _POSTFIX, _ATOM = range(6)
_SYMBOLS = {"+": "+＋", "-": "-−－", "*": "*×＊", "/": "/÷／", "//": ["//"], "%": "%％"}
_FULL_WIDTH = str.maketrans("0123456789.", "０１２３４５６７８９．")
_NARROW = str.maketrans("０１２３４５６７８９／−－", "0123456789/--")
# Such as 03/15, 2025-01 and 9/14/27. Tight chains of whole numbers have a property of their own.
_DATE_LIKE = re.compile(r"\b0\d[-/]\d|\d[-/]0\d|\d[-/]\d\d?[-/]\d|\b(19|20)\d\d[-/]\d|\d/(19|20)\d\d\b", re.A)
_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


class _Writer:
    """Writes a tree with only the brackets that the grammar needs, choosing each spelling at random."""

    def __init__(self, random):
        self.pick = random.choice
        self.currency = self.pick("$€¥")
        self.bases = self.pick([[], [], ["#x", "#X", "#o", "#b", "#_x"]])

    def at_least(self, level, tree, in_call):
        text, own = self.write(tree, in_call)
        return text if own >= level else self.bracket(text)

    def bracket(self, text):
        opener, closer = self.pick(["()", "()", "[]", "（）"])
        return opener + text + closer

    def number(self, value, in_call):
        digits = Decimal(value.numerator) / value.denominator
        plain = f"{digits:f}"
        spellings = [plain, plain, f"{digits:e}", f"{digits:E}", "0" + plain, plain.translate(_FULL_WIDTH)]
        spellings += [plain + ("0" if "." in plain else ".0"), self.currency + plain]
        spellings += [plain[1:]] if plain.startswith("0.") else []
        spellings += [] if in_call else [f"{digits:,f}"] * 2
        spellings += [format(int(value), base) for base in self.bases if value.denominator == 1]
        return self.pick(spellings)

    def call(self, name, operands):
        values = self.pick([", ", "， "]).join(self.write(operand, True)[0] for operand in operands)
        if name in ("min", "max", "sum", "mean") and self.pick([True, False]):
            values = f"[{values}]"
        name = self.pick([name, name.upper(), name.title()])
        return f"{self.pick(['', '', 'math.', 'Math.'])}{name}({values})", _ATOM

    def write(self, tree, in_call=False):
        if isinstance(tree, Fraction):
            return self.number(tree, in_call), _ATOM
        if isinstance(tree, str):
            return self.pick(["pi", "π", "PI", "math.pi"] if tree == "pi" else ["e", "math.e"]), _ATOM
        name, *operands = tree
        if name in _SYMBOLS:
            return self.binary(name, *operands, in_call)
        if name == "neg":
            return self.pick("-−") + self.at_least(_SIGN, operands[0], in_call), _SIGN
        if name == "percent":
            # In brackets, a percent is never bare, and never followed by a sign.
            return self.bracket(self.at_least(_ATOM, operands[0], in_call) + self.pick("%％")), _ATOM
        if name == "factorial" and self.pick([True, False]):
            return self.at_least(_ATOM, operands[0], in_call) + "!", _POSTFIX
        if name == "radians" and self.pick([True, False]):
            # In brackets, because 90-30° has two readings.
            return self.bracket(self.at_least(_ATOM, operands[0], in_call) + "°"), _ATOM
        if name == "^" and self.pick([True, True, False]):
            return self.power(*operands, in_call), _POWER
        return self.call("pow" if name == "^" else name, operands)

    def power(self, base, exponent, in_call):
        left = self.at_least(_POSTFIX, base, in_call)
        if isinstance(exponent, Fraction) and exponent.denominator == 1 and self.pick([True, False]):
            return left + str(exponent).translate(_RAISED)
        symbols = ["**", " ** "] if self.bases else ["^", "**", " ** ", "＾"]  # 0xF^2 may be an XOR
        return left + self.pick(symbols) + self.at_least(_SIGN, exponent, in_call)

    def binary(self, name, left, right, in_call):
        level = _SUM if name in "+-" else _PRODUCT
        if name == "*" and isinstance(left, tuple) and left[0] == "percent" and self.pick([True, False]):
            share = f"{self.at_least(_ATOM, left[1], in_call)}% of {self.at_least(_SIGN, right, in_call)}"
            return self.bracket(share), _ATOM
        if name == "*" and isinstance(left, Fraction) and right == "pi":
            return self.bracket(self.number(left, in_call) + "π"), _ATOM
        # Without spaces, 7%-3 is a percent and 6÷2/3 has two readings.
        spaced = name == "%" or (name == "/" and isinstance(left, tuple) and left[0] == "/")
        sides = self.at_least(level, left, in_call), self.at_least(level + 1, right, in_call)
        spaced |= name in ("-", "/") and bool(_DATE_LIKE.search(name.join(sides).translate(_NARROW)))
        space = " " if spaced else self.pick(["", " ", "\u3000"])
        return (space + self.pick(_SYMBOLS[name]) + space).join(sides), level


@st.composite
def written(draw, trees):
    """A tree, and one way to write it."""
    tree, random = draw(trees), draw(st.randoms(use_true_random=True))
    return tree, _Writer(random).write(tree)[0] + random.choice(["", "", "=", " = "])


FUNCTIONS = [
    *["sqrt", "cbrt", "abs", "round", "floor", "ceil", "min", "max", "sum", "mean", "pow", "exp"],
    *["ln", "log10", "lg", "log2", "log", "sin", "cos", "tan", "asin", "acos", "atan"],
    *["radians", "degrees", "factorial", "comb", "perm", "gcd", "lcm"],
    *["median", "stdev", "pstdev", "variance", "pvariance"],
]
_PIECES = [
    *"0123456789+-*/%^!°()[],.=$€_ eπ²⁻×÷x:％（）",
    *["**", "//", " of ", "pi", "math.", ",000", ",250", "1e999", "e-", "9" * 30, "0.5", "(-1)", "sin(pi)"],
    *["<", ">", "==", "!=", "≥", "0x", "0b", "0o", "f", "2025-12-31", "1/2/25", "年", "days(2025-1-1, ", "|"],
    *[name + "(" for name in FUNCTIONS],
]
any_text = st.one_of(
    st.text(),
    st.text(st.characters(codec=None), max_size=5),
    st.lists(st.sampled_from(_PIECES), max_size=12).map("".join),
    st.builds(
        lambda pair, at, piece, cut: pair[1][:at] + piece + pair[1][at + cut :],
        written(exact_trees | real_trees),
        st.integers(0, 30),
        st.sampled_from(_PIECES),
        st.integers(0, 2),
    ),
)

_sizes = st.sampled_from([1, 2, 9, 99, 999, 3_999, 9_999, 30_000, 99_999, 10**6, 10**8, 10**9, 10**30])
_extremes = st.one_of(
    _sizes.map(str),
    st.builds("({}^{})".format, st.sampled_from(["7", "9", "1.1", "(1/7)", "(9/7)", "pi", "(-3)"]), _sizes),
    st.builds("1e{}{}".format, st.sampled_from("+-"), _sizes),
    st.builds(str.__mul__, st.sampled_from("17"), st.sampled_from([50, 700, 5_000])),
    st.sampled_from(["0", "pi", "(pi/2)", "(pi-pi)", ".3", "(-1)"]),
)
_OPERATORS = st.sampled_from(["+", "-", "*", "/", "//", " % ", "^"])


def _step_on(term):
    pairs = st.sampled_from(["round", "pow", "log", "comb", "perm", "gcd", "lcm", "max", "median", "stdev"])
    return st.one_of(
        st.tuples(term, _OPERATORS, term).map(lambda parts: "({}{}{})".format(*parts)),
        st.tuples(st.sampled_from(FUNCTIONS), term).map(lambda parts: "{}({})".format(*parts)),
        st.tuples(pairs, term, term).map(lambda parts: "{}({}, {})".format(*parts)),
    )


_terms = st.recursive(_extremes, _step_on, max_leaves=4)


@st.composite
def costly(draw):
    """A first term, then one step again and again, perhaps where no precision is ever enough."""
    first, step = draw(_terms), draw(_OPERATORS) + draw(_terms)
    times = min(draw(st.sampled_from([0, 3, 30, 300, 10_000])), max(0, 19_900 - len(first)) // len(step))
    return draw(st.sampled_from(["{}", "floor(pi-pi+0*({}))"])).format(first + step * times)


comma_pieces = st.lists(
    st.sampled_from(["1", "12", "0", "200", "345", "000", "050", "05", "4500", "2.5", "250.5"]),
    min_size=2,
    max_size=5,
).filter(lambda pieces: pieces[0] not in ("000", "050", "05"))
