"""What a tree is worth, by Fraction, Decimal, math and statistics alone, and whether a reply says so.

A tree is a Fraction, "pi", "e", or a tuple of an operator or function name and its operands.
"""

import datetime
import decimal
import math
import operator
import re
import statistics
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from itertools import pairwise

MAX_BITS = 1_500


class Undefined(Exception):
    """The tree has no value."""


class Unwieldy(Exception):
    """The oracle declines to judge the tree."""


def _count(x):
    if x.denominator != 1 or x < 0:
        raise Undefined
    if x > 200:
        raise Unwieldy
    return int(x)


def _integers(values):
    if any(value.denominator != 1 for value in values):
        raise Undefined
    return map(int, values)


def _round(x, places=Fraction(0)):
    with decimal.localcontext(prec=2_000, rounding=decimal.ROUND_HALF_UP):
        return (Decimal(x.numerator) / x.denominator).quantize(Decimal(1).scaleb(-int(places)))


_SHARED = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "neg": operator.neg,
    "percent": lambda x: x / 100,
    "abs": abs,
    "min": min,
    "max": max,
    "sum": lambda *values: sum(values),
    "mean": lambda *values: sum(values) / len(values),
    "median": lambda *values: statistics.median(values),
    "variance": lambda *values: statistics.variance(values),
    "pvariance": lambda *values: statistics.pvariance(values),
}
_EXACT = {
    **_SHARED,
    "//": operator.floordiv,
    "%": operator.mod,
    "^": operator.pow,
    "floor": math.floor,
    "ceil": math.ceil,
    "round": _round,
    "factorial": lambda n: math.factorial(_count(n)),
    "comb": lambda n, k: math.comb(_count(n), _count(k)),
    "perm": lambda n, k: math.perm(_count(n), _count(k)),
    "gcd": lambda *values: math.gcd(*_integers(values)),
    "lcm": lambda *values: math.lcm(*_integers(values)),
}


def exact(tree):
    if isinstance(tree, Fraction):
        return tree
    try:
        value = Fraction(_EXACT[tree[0]](*map(exact, tree[1:])))
    except ZeroDivisionError:
        raise Undefined from None
    if value.numerator.bit_length() + value.denominator.bit_length() > MAX_BITS:
        raise Unwieldy
    return value


def _series(term, ratio):
    total, n = term, 1
    while total + (term := term * ratio(n)) != total:
        total, n = total + term, n + 1
    return total


def _atan(x):
    for _ in range(4):
        x = x / (1 + (1 + x * x).sqrt())
    return 16 * _series(x, lambda n: -x * x * (2 * n - 1) / (2 * n + 1))


def _pi():
    return 4 * _atan(Decimal(1))


def _sin(x):
    x %= 2 * _pi()
    return _series(x, lambda n: -x * x / (2 * n * (2 * n + 1)))


def _cos(x):
    x %= 2 * _pi()
    return _series(Decimal(1), lambda n: -x * x / (2 * n * (2 * n - 1)))


def _asin(x):
    return _atan(x / (1 - x * x).sqrt())


_REAL = {
    **_SHARED,
    "^": operator.pow,
    "sqrt": Decimal.sqrt,
    "stdev": lambda *values: statistics.variance(values).sqrt(),
    "cbrt": lambda x: (abs(x) ** (Decimal(1) / 3)).copy_sign(x),
    "exp": Decimal.exp,
    "ln": Decimal.ln,
    "log10": Decimal.log10,
    "log2": lambda x: x.ln() / Decimal(2).ln(),
    "log": lambda x, base: x.ln() / base.ln(),
    "sin": _sin,
    "cos": _cos,
    "tan": lambda x: _sin(x) / _cos(x),
    "atan": _atan,
    "asin": _asin,
    "acos": lambda x: _pi() / 2 - _asin(x),
    "radians": lambda x: x * _pi() / 180,
    "degrees": lambda x: x * 180 / _pi(),
}


def _real(tree):
    if isinstance(tree, Fraction):
        return Decimal(tree.numerator) / tree.denominator
    if isinstance(tree, str):
        return _pi() if tree == "pi" else Decimal(1).exp()
    value = _REAL[tree[0]](*map(_real, tree[1:]))
    if not Decimal("1e-60") < abs(value) < Decimal("1e60"):
        raise Unwieldy
    return value


def real(tree):
    """The value to 40 digits or more. Two precisions must agree, since Decimal keeps no error bound."""
    values = []
    try:
        for digits in (130, 170):
            with decimal.localcontext(prec=digits):
                values.append(Fraction(_real(tree)))
    except decimal.DecimalException:
        raise Unwieldy from None
    if abs(values[0] - values[1]) > abs(values[1]) / 10**40:
        raise Unwieldy
    return values[1]


def _is_rational(tree):
    return isinstance(tree, Fraction) or (tree[0] in _SHARED and all(map(_is_rational, tree[1:])))


def is_on_an_edge(tree):
    """Whether an approximate step lands on a short decimal, such as a rounding tie or the end of a domain."""
    if isinstance(tree, str) or _is_rational(tree):
        return False
    value = real(tree)
    with decimal.localcontext(prec=16):
        short = Fraction(Decimal(value.numerator) / value.denominator)
    return abs(value - short) <= abs(value) / 10**39 or any(map(is_on_an_edge, tree[1:]))


_NUMBER = r"-?[0-9]+(?:\.[0-9]*[1-9])?"
REPLY = re.compile(
    rf"(?:(?P<exact>{_NUMBER})|(?:(?P<fraction>-?[0-9]+/[0-9]+) )?≈ (?P<rounded>{_NUMBER}(?:e[-+][0-9]+)?))"
    r"(?:\n[^\n]+)?"
)


def says(reply, value, error=0):
    """Whether every digit of the reply is right for a value that is known to this relative error."""
    found = REPLY.fullmatch(reply)
    slack = abs(value) * error
    if (stated := found["exact"] or found["fraction"]) and abs(Fraction(stated) - value) > slack:
        return False
    if not found["rounded"]:
        return True
    with decimal.localcontext(prec=15, rounding=decimal.ROUND_HALF_UP):
        ends = [Decimal(end.numerator) / end.denominator for end in (value - slack, value + slack)]
    return Decimal(found["rounded"]) in ends


def comma_readings(pieces, least, most):
    """Every list of values that `",".join(pieces)` can mean to a function of least to most values."""
    readings = []
    for choice in range(2 ** (len(pieces) - 1)):
        text = pieces[0] + "".join(",;"[choice >> at & 1] + piece for at, piece in enumerate(pieces[1:]))
        values = text.split(";")
        if least <= len(values) <= most and all(
            re.fullmatch(r"(0|[1-9][0-9]*|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?", value) for value in values
        ):
            readings.append([Fraction(value.replace(",", "")) for value in values])
    return readings


def chain(text):
    """The value of whole numbers that are joined by minus and division signs."""
    terms = [map(Fraction, term.split("/")) for term in re.split("[-−－]", text)]
    return reduce(operator.sub, (reduce(operator.truediv, term) for term in terms))


def _parses(text, form):
    try:
        return 1500 < datetime.datetime.strptime(text, form).year < 2200
    except ValueError:
        return False


def may_hold_a_date(numbers, symbol):
    """Whether `strptime` finds a date in this chain: with a full year, or alone and between slashes."""
    runs = [" ".join(map(str, numbers[at : at + 3])) for at in range(len(numbers))]
    runs = [re.sub(r"\b(29|30|31)\b", "28", run) for run in runs]  # 2025-2-30 reads as a date too
    forms = ["%Y %m %d", "%m %d %Y", "%d %m %Y"]
    forms += ["%m %d %y", "%d %m %y"] if symbol == "/" and len(numbers) == 3 else []
    two_months = symbol == "-" and any(_parses(f"{a} {b}", "%Y %m") for a, b in pairwise(numbers[2:]))
    return two_months or any(_parses(run, form) for run in runs for form in forms)
