"""The operators. A result is exact where that is affordable, and otherwise an interval around it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING

from safetools.errors import Refused
from safetools.guards.expression import cost
from safetools.guards.expression.values import Exact, Imprecise, Value, bits

if TYPE_CHECKING:
    from safetools.guards.expression.intervals import Intervals

# A host can limit int(text) and str(number) to as few digits as this. Longer numbers go through Decimal.
SAFE_DIGITS = 640
HALF = Fraction(1, 2)
_DIVISIONS = frozenset({"/", "//", "%"})


_OPERATORS: dict[str, Callable[[Exact, Exact], Exact]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,  # an int's own division gives a float
    "//": operator.floordiv,
    "%": operator.mod,
}


def _int_if_whole(x: Exact) -> Exact:
    return x.numerator if x.denominator == 1 else x


def _ratio(top: int, bottom: int) -> Exact:
    return _int_if_whole(Fraction(top, bottom))


def _division_by_zero() -> Refused:
    return Refused("Division by zero has no value. Check the divisor.", code="expr.division_by_zero")


def _whole_root(n: int, degree: int) -> int | None:
    """Return the whole number r with r**degree == n, or None if there is none. n is at least 1."""
    if degree >= n.bit_length():
        return 1 if n == 1 else None
    # Newton's method must start above the root, and is quick only from nearby, so estimate it with floats.
    shift = max(0, n.bit_length() // degree - 40)
    root: int = (int(2 ** (math.log2(n) / degree - shift) * (1 + 1e-9)) + 1) << shift
    while (better := ((degree - 1) * root + n // root ** (degree - 1)) // degree) < root:
        root = better
    return root if root**degree == n else None


class Arithmetic(cost.Allowance):
    """Computes the steps of one expression, and pays for each from its allowance before doing it.

    Any step raises Refused if it has no value, is out of range or cannot be paid for. It raises Imprecise if
    an interval is too wide to decide something at the current `precision`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.precision = cost.PRECISIONS[0]
        self._intervals: Intervals | None = None

    @property
    def intervals(self) -> Intervals:
        """Interval arithmetic at the current precision. The first use imports mpmath, which is slow."""
        if self._intervals is None or self._intervals.precision != self.precision:
            from safetools.guards.expression.intervals import Intervals

            self._intervals = Intervals(self, self.precision)
        return self._intervals

    def literal(self, text: str) -> Value:
        """Read a number token from its digits. Going through a float would make 0.1 inexact."""
        if text.isdigit() and len(text) < 40:
            return int(text)
        if "e" in text:
            mantissa, _, exponent = text.partition("e")
            return self.combine("*", self.literal(mantissa), self.power(10, self.literal(exponent)))
        whole, _, decimals = text.partition(".")
        digits = whole + decimals
        length, places = len(digits), len(decimals)
        self.spend(cost.STEP + length * (length + places) // 30)
        return _ratio(int(digits if length <= SAFE_DIGITS else Decimal(digits)), 10**places)

    def combine(self, symbol: str, x: Value, y: Value) -> Value:
        """Apply one of + - * / // and % to x and y. Raises Refused for a divisor of 0."""
        if type(y) is int:
            if not y and symbol in _DIVISIONS:
                raise _division_by_zero()
            if type(x) is int and x.bit_length() + y.bit_length() <= cost.SMALL_BITS:
                return _int_if_whole(_OPERATORS[symbol](x, y))  # paid for by cost.TOKEN
        if not isinstance(x, tuple) and not isinstance(y, tuple):
            denominators = x.denominator.bit_length() + y.denominator.bit_length()
            price = cost.exact(symbol, x.numerator.bit_length(), y.numerator.bit_length(), denominators)
            if price <= cost.MAX_EXACT_STEP or symbol in ("//", "%"):
                self.spend(price)
                return _int_if_whole(_OPERATORS[symbol](x, y))
        if symbol == "//":
            return self.floor(self.combine("/", x, y))
        if symbol == "%":
            return self.combine("-", x, self.combine("*", y, self.combine("//", x, y)))
        result = self.intervals.combine(symbol, x, y)
        return 0 if self.intervals.is_zero(result) else result

    def negate(self, x: Value) -> Value:
        return self.combine("-", 0, x)

    def sign(self, x: Value) -> int:
        """Return -1, 0 or 1. Raises Imprecise for an interval that includes zero."""
        if not isinstance(x, tuple):
            return (x.numerator > 0) - (x.numerator < 0)
        if side := self.intervals.side(x):
            return side
        raise Imprecise

    def absolute(self, x: Value) -> Value:
        if isinstance(x, tuple):
            return self.intervals.absolute(x)
        return self.combine("*", self.sign(x), x)

    def floor(self, x: Value) -> Value:
        """Round down. Raises Imprecise for an interval whose ends round differently."""
        if not isinstance(x, tuple):
            return self.combine("//", x.numerator, x.denominator)
        low, high = self.intervals.floors(x)
        if low != high:
            raise Imprecise
        return low

    def power(self, x: Value, y: Value) -> Value:
        """Compute x**y, exactly if it is rational and small enough. Raises Refused if it is not real."""
        self.spend(cost.STEP)
        if isinstance(y, int):
            return self._whole_power(x, y)
        if not x:
            return self._whole_power(0, self.sign(y))
        is_square_root = y == HALF
        if is_square_root and isinstance(x, tuple) and self.intervals.side(x) >= 0:
            return self.intervals.sqrt(x)
        if self.sign(x) < 0:
            raise Refused(
                "A negative number has no square root, and only whole powers. "
                "For a cube root send cbrt(x), as in cbrt(-8).",
                code="expr.domain",
            )
        if not isinstance(x, tuple) and not isinstance(y, tuple) and (root := self._root(x, y.denominator)):
            return self._whole_power(root, y.numerator)
        return self.intervals.sqrt(x) if is_square_root else self._real_power(x, y)

    def _root(self, x: Exact, degree: int) -> Exact | None:
        """Return the exact root of a positive x, or None if it is irrational or x is too large to try."""
        if bits(x) > cost.MAX_FRACTION_BITS:
            return None
        self.spend(4 * cost.quadratic(bits(x), bits(x)))
        top = _whole_root(x.numerator, degree)
        bottom = top and _whole_root(x.denominator, degree)
        return _ratio(top, bottom) if top and bottom else None

    def _whole_power(self, x: Value, n: int) -> Value:
        """Compute x**n for a whole n. The result's size is estimated first, so 9**9**9 is never built."""
        if n == 0:
            return 1
        if x == 0 and n < 0:
            raise _division_by_zero()
        if x in (0, 1, -1):
            return x if n & 1 else self.absolute(x)
        if not isinstance(x, tuple):
            top, bottom = math.log2(abs(x.numerator)), math.log2(x.denominator)
            times = min(abs(n), 2 * cost.MAX_MAGNITUDE)
            size = int((top + bottom) * times)
            if size <= (cost.MAX_WHOLE_BITS if n > 0 and bottom == 0 else cost.MAX_FRACTION_BITS):
                self.spend(cost.power(size))
                return x**n if n > 0 else _ratio(x.denominator, x.numerator) ** -n
            if abs(top - bottom) * times > cost.MAX_MAGNITUDE + 1:
                raise cost.out_of_range()
        if n.bit_length() <= 16:
            return self.intervals.whole_power(x, n)
        sign = self.sign(x)
        return self.combine("*", sign if n & 1 else 1, self._real_power(self.absolute(x), n))

    def _real_power(self, x: Value, y: Value) -> Value:
        """Bound x**y as exp(y * ln(x)), for a positive x."""
        return self.intervals.exp(self.intervals.combine("*", y, self.intervals.ln(x)))
