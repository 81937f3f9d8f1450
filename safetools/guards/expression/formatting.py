"""A value as text: in full when it is exact and fits, and otherwise after ≈, correctly rounded."""

import math
from decimal import Decimal

from safetools.guards.expression import cost
from safetools.guards.expression.arithmetic import SAFE_DIGITS, Arithmetic
from safetools.guards.expression.values import Imprecise, Interval, Value

MAX_DIGITS = 1_000
MAX_FRACTION_DIGITS = 100
SIGNIFICANT = 15

_TOO_LONG = 10**MAX_DIGITS
_LOG10_2 = math.log10(2)
_SAFE_BITS = 3 * SAFE_DIGITS


def show(steps: Arithmetic, x: Value) -> str:
    if type(x) is int and x.bit_length() <= _SAFE_BITS:
        return str(x)
    if isinstance(x, tuple):
        return _show_interval(steps, x)
    top, bottom = x.as_integer_ratio()
    sign, top = "-" if top < 0 else "", abs(top)
    if top >= _TOO_LONG or bottom >= _TOO_LONG:
        return f"≈ {sign}{_rounded_exact(steps, top, bottom)}"
    if bottom == 1:
        return sign + _digits(top)
    if decimal := _terminating(top, bottom):
        return sign + decimal
    numerator, denominator = _digits(top), _digits(bottom)
    rounded = f"≈ {sign}{_rounded_exact(steps, top, bottom)}"
    if len(numerator) + len(denominator) > MAX_FRACTION_DIGITS:
        return rounded
    return f"{sign}{numerator}/{denominator} {rounded}"


def _digits(n: int) -> str:
    return str(n) if n.bit_length() <= _SAFE_BITS else str(Decimal(n))


def _terminating(top: int, bottom: int) -> str | None:
    """The whole decimal expansion, if it ends within MAX_DIGITS."""
    places = bottom.bit_length()  # more than it has twos or fives
    scaled, rest = divmod(top * 10**places, bottom)
    if rest:
        return None
    digits = _digits(scaled).zfill(places + 1)
    decimal = f"{digits[:-places]}.{digits[-places:]}".rstrip("0")
    return decimal if len(decimal) <= MAX_DIGITS + 1 else None


def _shift_for(magnitude: int) -> int:
    """The power of ten that gives a value near 2**magnitude a few more whole digits than are shown."""
    return SIGNIFICANT + 3 - int(magnitude * _LOG10_2)


def _rounded(scaled: int, shift: int) -> str:
    """Rounds a value, given the whole part of value * 10**shift. The rest cannot change the outcome."""
    dropped = len(str(scaled)) - SIGNIFICANT
    digits = str((scaled + 5 * 10 ** (dropped - 1)) // 10**dropped)
    exponent = len(digits) - 1 + dropped - shift
    number = Decimal(f"{digits[0]}.{digits[1:].rstrip('0')}e{exponent}")
    # Zeros that only pad a large number would look like digits of it.
    return format(number, "f" if -7 < exponent < SIGNIFICANT else "e")


def _rounded_exact(steps: Arithmetic, top: int, bottom: int) -> str:
    shift = _shift_for(top.bit_length() - bottom.bit_length())
    steps.spend(cost.power(top.bit_length() + bottom.bit_length()))
    return _rounded(top * 10**shift // bottom if shift > 0 else top // (bottom * 10**-shift), shift)


def _show_interval(steps: Arithmetic, x: Interval) -> str:
    intervals = steps.intervals
    magnitude, side = intervals.magnitude(x), intervals.side(x)
    if not side:
        # No interval proves that sin(pi) is zero. The reply states its bound, and is given only when that
        # is far below what values of this scale leave behind when they nearly cancel.
        if magnitude > -(400 + 8 * intervals.scale):
            raise Imprecise
        return (
            f"≈ 0\nIt is zero to at least {min(int(-magnitude * _LOG10_2) - 1, MAX_DIGITS)} decimal places."
        )
    shift = _shift_for(magnitude)
    low, high = intervals.leading_digits(x, shift)
    if low < 10**SIGNIFICANT:
        raise Imprecise
    rounded = _rounded(low, shift)
    if high != low and _rounded(high, shift) != rounded:
        raise Imprecise
    return f"≈ -{rounded}" if side < 0 else f"≈ {rounded}"
