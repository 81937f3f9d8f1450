"""The functions that an expression may call. A name that is not in FUNCTIONS or CONSTANTS means nothing."""

import math
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, reduce
from typing import NamedTuple

from safetools.errors import Refused
from safetools.guards.expression import cost
from safetools.guards.expression.arithmetic import HALF, Arithmetic
from safetools.guards.expression.values import Value, bits

MANY = sys.maxsize


class Function(NamedTuple):
    """A function, an example call for messages, and the fewest and most values that it takes."""

    apply: Callable[..., Value]
    usage: str
    least: int = 1
    most: int = 1


def _undefined(message: str) -> Refused:
    return Refused(message, code="expr.domain")


def _whole(x: Value) -> int:
    """Return x as an int. Raises Refused if it is a fraction or approximate."""
    if not isinstance(x, int):
        raise _undefined("This takes exact whole numbers only. If rounding is meant, send round(x) for x.")
    return x


def _count(x: Value) -> int:
    """Return x as an int. Raises Refused unless it is whole and not negative."""
    if (n := _whole(x)) < 0:
        raise _undefined("This counts things, so it takes no negative number. Check the signs.")
    return n


def _pi(steps: Arithmetic) -> Value:
    return steps.intervals.pi()


def _exp(steps: Arithmetic, x: Value) -> Value:
    return steps.intervals.exp(x) if x else 1


def _sqrt(steps: Arithmetic, x: Value) -> Value:
    return steps.power(x, HALF)


def _cbrt(steps: Arithmetic, x: Value) -> Value:
    return steps.combine("*", steps.sign(x), steps.power(steps.absolute(x), Fraction(1, 3)))


def _ceil(steps: Arithmetic, x: Value) -> Value:
    return steps.negate(steps.floor(steps.negate(x)))


def _round(steps: Arithmetic, x: Value, places: Value = 0) -> Value:
    """Round to `places` decimals. A half goes away from zero, as at school and in spreadsheets."""
    unit = steps.power(10, -_whole(places))
    units = steps.floor(steps.combine("+", steps.combine("/", steps.absolute(x), unit), HALF))
    return steps.combine("*", steps.combine("*", steps.sign(x), units), unit) if units else 0


def _extreme(direction: int, steps: Arithmetic, *values: Value) -> Value:
    """Return the greatest value if `direction` is 1, and the least if it is -1."""
    best = values[0]
    for value in values[1:]:
        gap = steps.combine("-", value, best)
        if isinstance(gap, tuple) and not steps.intervals.side(gap):
            # Too close to order, but max(a, b) is (a + b + |a - b|) / 2 whichever is greater.
            total = _sum(steps, best, value, steps.combine("*", direction, steps.absolute(gap)))
            best = steps.combine("/", total, 2)
        elif steps.sign(gap) == direction:
            best = value
    return best


def _sum(steps: Arithmetic, *values: Value) -> Value:
    return reduce(partial(steps.combine, "+"), values)


def _mean(steps: Arithmetic, *values: Value) -> Value:
    return steps.combine("/", _sum(steps, *values), len(values))


def _median(steps: Arithmetic, *values: Value) -> Value:
    ranked: Sequence[Value]
    exact = [x for x in values if not isinstance(x, tuple)]
    if len(exact) < len(values):
        ranked = steps.intervals.ranked(values)
    else:
        comparison = cost.quadratic(max(map(bits, exact)), max(x.denominator for x in exact).bit_length())
        steps.spend(cost.sorting(len(exact), comparison))
        ranked = sorted(exact)
    return _mean(steps, *ranked[(len(values) - 1) // 2 : len(values) // 2 + 1])


def _variance(correction: int, steps: Arithmetic, *values: Value) -> Value:
    """Compute the variance, dividing by the count less `correction`: 1 for a sample, 0 for a population."""
    if len(values) == correction:
        raise _undefined("A sample needs two values or more. Send them all, as in stdev(1, 2, 3).")
    mean = _mean(steps, *values)
    steps.spend(2 * cost.STEP * len(values))
    squares = [steps.power(steps.combine("-", x, mean), 2) for x in values]
    return steps.combine("/", _sum(steps, *squares), len(values) - correction)


def _stdev(correction: int, steps: Arithmetic, *values: Value) -> Value:
    return _sqrt(steps, _variance(correction, steps, *values))


def _ln(steps: Arithmetic, x: Value) -> Value:
    if steps.sign(x) <= 0:
        raise _undefined("A logarithm takes only numbers above 0. Check the signs.")
    return 0 if x == 1 else steps.intervals.ln(x)


def _log(steps: Arithmetic, x: Value, base: Value) -> Value:
    """Compute a logarithm, exactly if x is a whole power of the base. Raises Refused if it is not real."""
    if base == 1:
        raise _undefined("A logarithm has no base 1. Send log(x, base), with the base second.")
    if not isinstance(x, tuple) and not isinstance(base, tuple) and x.numerator > 0 and base.numerator > 0:
        # Estimate n from the larger of numerator and denominator of each, then check that base**n is x.
        steps.spend(cost.quadratic(bits(x), bits(base)))
        n = round(math.log(max(x.as_integer_ratio()), max(base.as_integer_ratio())))
        n *= 1 if (x > 1) == (base > 1) else -1
        if steps.power(base, n) == x:
            return n
    return steps.combine("/", _ln(steps, x), _ln(steps, base))


def _sin(steps: Arithmetic, x: Value) -> Value:
    return steps.intervals.sin(x) if x else 0


def _cos(steps: Arithmetic, x: Value) -> Value:
    return steps.intervals.cos(x) if x else 1


def _tan(steps: Arithmetic, x: Value) -> Value:
    return steps.combine("/", _sin(steps, x), _cos(steps, x))


def _atan(steps: Arithmetic, x: Value) -> Value:
    return steps.intervals.atan(x) if x else 0


def _asin(steps: Arithmetic, x: Value) -> Value:
    """Compute asin(x) as 2 * atan(x / (1 + sqrt(1 - x²))), which also holds at -1 and 1."""
    rest = steps.combine("-", 1, steps.power(x, 2))
    if (steps.intervals.side(rest) if isinstance(rest, tuple) else steps.sign(rest)) < 0:
        raise _undefined("asin and acos take a number from -1 to 1. Check the ratio.")
    tangent_of_half = steps.combine("/", x, steps.combine("+", 1, _sqrt(steps, rest)))
    return steps.combine("*", 2, _atan(steps, tangent_of_half))


def _acos(steps: Arithmetic, x: Value) -> Value:
    return 0 if x == 1 else steps.combine("-", steps.combine("/", _pi(steps), 2), _asin(steps, x))


def _radians(steps: Arithmetic, x: Value) -> Value:
    return steps.combine("/", steps.combine("*", x, _pi(steps)), 180)


def _degrees(steps: Arithmetic, x: Value) -> Value:
    return steps.combine("/", steps.combine("*", x, 180), _pi(steps))


def _perm(steps: Arithmetic, items: Value, chosen: Value) -> Value:
    n, k = _count(items), _count(chosen)
    if k > n:
        return 0
    size = min(k, cost.ALLOWANCE) * n.bit_length()
    steps.spend(cost.power(size) + size * 20)
    return math.perm(n, k)


def _factorial(steps: Arithmetic, x: Value) -> Value:
    return _perm(steps, x, x)


def _comb(steps: Arithmetic, items: Value, chosen: Value) -> Value:
    n, k = _count(items), _count(chosen)
    if k > n:
        return 0
    k = min(k, n - k)
    size = min(min(k, cost.ALLOWANCE) * n.bit_length(), n)
    steps.spend(cost.quadratic(size, size) + k * 700)
    return math.comb(n, k)


def _fold(apply: Callable[..., int], steps: Arithmetic, *values: Value) -> Value:
    """Apply math.gcd or math.lcm to the values one at a time, so that each step is paid for first."""
    result = apply()
    for other in map(_whole, values):
        steps.spend(2 * cost.quadratic(bits(result), bits(other)))
        result = apply(result, other)
    return result


CONSTANTS: dict[str, Callable[[Arithmetic], Value]] = {"pi": _pi, "π": _pi, "e": partial(_exp, x=1)}

FUNCTIONS = {
    "sqrt": Function(_sqrt, "sqrt(16)"),
    "cbrt": Function(_cbrt, "cbrt(27)"),
    "abs": Function(Arithmetic.absolute, "abs(-3)"),
    "round": Function(_round, "round(2.5) or round(2.675, 2)", 1, 2),
    "floor": Function(Arithmetic.floor, "floor(2.5)"),
    "ceil": Function(_ceil, "ceil(2.5)"),
    "min": Function(partial(_extreme, -1), "min(1, 2, 3)", 2, MANY),
    "max": Function(partial(_extreme, 1), "max(1, 2, 3)", 2, MANY),
    "sum": Function(_sum, "sum(1, 2, 3)", 2, MANY),
    "mean": Function(_mean, "mean(1, 2, 3)", 2, MANY),
    "median": Function(_median, "median(1, 2, 3)", 2, MANY),
    "stdev": Function(partial(_stdev, 1), "stdev(1, 2, 3)", 2, MANY),
    "pstdev": Function(partial(_stdev, 0), "pstdev(1, 2, 3)", 2, MANY),
    "variance": Function(partial(_variance, 1), "variance(1, 2, 3)", 2, MANY),
    "pvariance": Function(partial(_variance, 0), "pvariance(1, 2, 3)", 2, MANY),
    "pow": Function(Arithmetic.power, "pow(2, 10)", 2, 2),
    "exp": Function(_exp, "exp(2)"),
    "ln": Function(_ln, "ln(2)"),
    "log10": Function(partial(_log, base=10), "log10(100)"),
    "lg": Function(partial(_log, base=10), "lg(100)"),
    "log2": Function(partial(_log, base=2), "log2(8)"),
    "log": Function(_log, "log(8, 2)", 2, 2),
    "sin": Function(_sin, "sin(30°)"),
    "cos": Function(_cos, "cos(60°)"),
    "tan": Function(_tan, "tan(45°)"),
    "asin": Function(_asin, "asin(0.5)"),
    "acos": Function(_acos, "acos(0.5)"),
    "atan": Function(_atan, "atan(1)"),
    "radians": Function(_radians, "radians(180)"),
    "degrees": Function(_degrees, "degrees(pi)"),
    "factorial": Function(_factorial, "factorial(5)"),
    "comb": Function(_comb, "comb(5, 2)", 2, 2),
    "perm": Function(_perm, "perm(5, 2)", 2, 2),
    "gcd": Function(partial(_fold, math.gcd), "gcd(12, 18)", 2, MANY),
    "lcm": Function(partial(_fold, math.lcm), "lcm(4, 6)", 2, MANY),
}
FUNCTIONS |= {"arc" + name: FUNCTIONS["a" + name] for name in ("sin", "cos", "tan")}
