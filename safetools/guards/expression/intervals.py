"""Approximate values, each held between two bounds. Importing this module imports mpmath.

Only mpmath's low-level functions are used. They take the precision as an argument, whereas `mpmath.iv` keeps
it in a global that belongs to the host and is shared by its threads.
"""

from collections.abc import Callable, Sequence
from functools import cmp_to_key
from typing import Any

from mpmath import libmp

from safetools.guards.expression import cost
from safetools.guards.expression.values import Imprecise, Interval, Value, bits

_GUARD_BITS = 24
_TEN = (libmp.ften, libmp.ften)
_OPERATORS = {"+": libmp.mpi_add, "-": libmp.mpi_sub, "*": libmp.mpi_mul, "/": libmp.mpi_div}

# mpmath extends its cached constants on demand, which is not thread-safe. Compute them once, at import, with
# more bits than any step will ask for.
for _constant in (libmp.pi_fixed, libmp.ln2_fixed, libmp.e_fixed):
    _constant(4 * cost.PRECISIONS[-1])


def _magnitude(end: Any) -> int:
    """The least n with abs(end) < 2**n, or 0 for zero."""
    _, _, exponent, length = end
    return int(exponent + length)


def _floor(end: Any) -> int:
    return int(libmp.to_int(end, libmp.round_floor))


class Intervals:
    """Interval arithmetic at one precision. The true value of each step lies within its result.

    A step raises Refused if it cannot be paid for or is out of range, and Imprecise if it needs more bits.
    """

    def __init__(self, allowance: cost.Allowance, precision: int) -> None:
        self.allowance = allowance
        self.precision = precision
        self.scale = 0
        """The most bits in any operand, or in any result's magnitude. It sets how near 0 "≈ 0" must be."""

    def _pay(
        self, weight: int, function: Callable[..., Interval], *operands: object, extra: int = 0
    ) -> Interval:
        """Pay for an mpmath function, call it with `extra` more bits, and check the size of its result."""
        self.allowance.spend(cost.interval(weight, self.precision))
        result = function(*operands, self.precision + extra)
        low, high = abs(_magnitude(result[0])), abs(_magnitude(result[1]))
        if (farther := max(low, high)) > cost.MAX_MAGNITUDE:
            raise cost.out_of_range() if min(low, high) > cost.MAX_MAGNITUDE else Imprecise
        if farther > self.scale and self.side(result):
            self.scale = farther
        return result

    def _widened(self, weight: int, function: Callable[..., Interval], x: Interval) -> Interval:
        """Call exp, ln or atan, and widen the result by one bit on each side.

        mpmath rounds these outward from an estimate, so its own bounds can just miss the true value.
        """
        one = 1 << self.precision
        slack = tuple(libmp.from_man_exp(one + step, -self.precision) for step in (-1, 1))
        return self._pay(5, libmp.mpi_mul, self._pay(weight, function, x, extra=_GUARD_BITS), slack)

    def enclose(self, x: Value) -> Interval:
        """Return an interval that holds x."""
        if isinstance(x, tuple):
            return x
        size = bits(x)
        self.allowance.spend(cost.quadratic(size, 200))
        self.scale = max(self.scale, size)
        if not isinstance(x, int):
            return self.combine("/", x.numerator, x.denominator)
        low = libmp.from_int(x, self.precision, libmp.round_floor)
        return low, (
            low if size <= self.precision else libmp.from_int(x, self.precision, libmp.round_ceiling)
        )

    def pi(self) -> Interval:
        return self._pay(5, libmp.libmpi.mpi_pi)

    @staticmethod
    def side(x: Interval) -> int:
        """1 or -1 if all of x is on that side of zero, and otherwise 0."""
        low: int = libmp.mpf_sign(x[0])
        return low if low == libmp.mpf_sign(x[1]) else 0

    @staticmethod
    def is_zero(x: Interval) -> bool:
        return bool(x[0] == x[1] == libmp.fzero)

    @staticmethod
    def magnitude(x: Interval) -> int:
        """An n with abs(x) < 2**n."""
        return max([_magnitude(end) for end in x if end != libmp.fzero], default=0)

    def floors(self, x: Interval) -> tuple[int, int]:
        """Round both ends down. Raises Imprecise if x has more whole bits than the precision."""
        if self.magnitude(x) > self.precision:
            raise Imprecise
        return _floor(x[0]), _floor(x[1])

    def leading_digits(self, x: Interval, shift: int) -> tuple[int, int]:
        """Bound the whole part of abs(x) * 10**shift. Avoids `_pay`, since 10**shift may be out of range."""
        self.allowance.spend(cost.interval(12 + 2 * shift.bit_length(), self.precision))
        power = libmp.mpi_pow_int(_TEN, shift, self.precision)
        low, high = libmp.mpi_mul(libmp.mpi_abs(x), power, self.precision)
        return _floor(low), _floor(high)

    def combine(self, symbol: str, x: Value, y: Value) -> Interval:
        """Apply one of + - * and /. Raises Imprecise for a divisor whose interval includes zero."""
        x, y = self.enclose(x), self.enclose(y)
        if symbol == "/" and not self.side(y):
            raise Imprecise
        return self._pay(6, _OPERATORS[symbol], x, y)

    def ranked(self, values: Sequence[Value]) -> list[Interval]:
        """Bound the least value, the second least, and so on.

        Lower and upper ends are sorted separately, so the bounds hold even for values too close to order.
        """
        self.allowance.spend(cost.sorting(len(values), 2 * cost.STEP))
        ends = zip(*map(self.enclose, values), strict=True)
        lows, highs = (sorted(each, key=cmp_to_key(libmp.mpf_cmp)) for each in ends)
        return list(zip(lows, highs, strict=True))

    def absolute(self, x: Interval) -> Interval:
        return self._pay(5, libmp.mpi_abs, x)

    def whole_power(self, x: Value, n: int) -> Interval:
        if n < 0:
            return self.combine("/", 1, self.whole_power(x, -n))
        return self._pay(6 + 2 * n.bit_length(), libmp.mpi_pow_int, self.enclose(x), n)

    def sqrt(self, x: Value) -> Interval:
        x = self.enclose(x)
        if libmp.mpf_sign(x[0]) < 0:
            raise Imprecise
        return self._pay(10, libmp.mpi_sqrt, x)

    def exp(self, x: Value) -> Interval:
        """Bound e**x. A huge x is refused first, since mpmath's time grows with its size."""
        x = self.enclose(x)
        if self.magnitude(x) > cost.MAX_MAGNITUDE.bit_length():
            if _magnitude(self.absolute(x)[0]) >= cost.MAX_MAGNITUDE.bit_length():
                raise cost.out_of_range()
            raise Imprecise
        return self._widened(45, libmp.mpi_exp, x)

    def ln(self, x: Value) -> Interval:
        """Bound the natural logarithm. The caller must have checked that x is above zero."""
        return self._widened(90, libmp.mpi_log, self.enclose(x))

    def atan(self, x: Value) -> Interval:
        return self._widened(100, libmp.mpi_atan, self.enclose(x))

    def sin(self, x: Value) -> Interval:
        return self._pay(130, libmp.mpi_sin, self._angle(x))

    def cos(self, x: Value) -> Interval:
        return self._pay(130, libmp.mpi_cos, self._angle(x))

    def _angle(self, x: Value) -> Interval:
        """Enclose an angle. Raises Imprecise for a huge one, whose reduction needs as many digits of pi."""
        x = self.enclose(x)
        if self.magnitude(x) > self.precision:
            raise Imprecise
        return x
