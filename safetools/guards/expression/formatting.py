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
    """Write a value as text. Raises Imprecise if an interval is too wide for the digits to be certain."""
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
    """Like str(n), but free of the host's limit on the digits of an int."""
    return str(n) if n.bit_length() <= _SAFE_BITS else str(Decimal(n))


def _terminating(top: int, bottom: int) -> str | None:
    """Write top/bottom as a decimal, or return None if that does not end within MAX_DIGITS."""
    places = bottom.bit_length()  # enough, since 2 and 5 each divide it fewer times than this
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
    """Round a value to SIGNIFICANT digits, half up, given `scaled`, the whole part of value * 10**shift.

    `scaled` has more digits than are shown, so the fraction that it lacks cannot change the rounding.
    """
    dropped = len(str(scaled)) - SIGNIFICANT
    digits = str((scaled + 5 * 10 ** (dropped - 1)) // 10**dropped)
    exponent = len(digits) - 1 + dropped - shift
    number = Decimal(f"{digits[0]}.{digits[1:].rstrip('0')}e{exponent}")
    # A large number gets an exponent, since zeros that only pad it would look like true digits.
    return format(number, "f" if -7 < exponent < SIGNIFICANT else "e")


def _rounded_exact(steps: Arithmetic, top: int, bottom: int) -> str:
    shift = _shift_for(top.bit_length() - bottom.bit_length())
    steps.spend(cost.power(top.bit_length() + bottom.bit_length()))
    return _rounded(top * 10**shift // bottom if shift > 0 else top // (bottom * 10**-shift), shift)


def _show_interval(steps: Arithmetic, x: Interval) -> str:
    """Write the digits to which both ends round. Raises Imprecise if they round differently."""
    intervals = steps.intervals
    magnitude, side = intervals.magnitude(x), intervals.side(x)
    if not side:
        # An interval cannot prove that a value such as sin(pi) is zero, so the reply says how small it is.
        # It must be far smaller than any true difference that operands of this size are likely to have.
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
