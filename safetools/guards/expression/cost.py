"""The calculator's limits, its allowance of work for one expression, and the price of each step.

A unit is about a nanosecond on a slow core. Prices come from operand sizes and never from a clock, so an
expression gets the same reply on every machine. fuzz/expression checks that they keep an expression within
its time: run it deeply before lowering one.
"""

from safetools.errors import Refused

MAX_LENGTH = 20_000
MAX_DEPTH = 100
MAX_EXPONENT = 100_000_000
MAX_MAGNITUDE = 332_192_810  # 2**MAX_MAGNITUDE is the first power of 2 above 10**MAX_EXPONENT

# A power with more bits than this is approximated. Fractions get fewer, since each step on one needs a gcd.
MAX_WHOLE_BITS = 120_000
MAX_FRACTION_BITS = 12_000

# The precision of intervals, in bits, for each attempt. The last is enough for a result of 1,000 digits.
PRECISIONS = (128, 768, 3456)

ALLOWANCE = 25_000_000
MAX_EXACT_STEP = 3_000_000  # a step that would cost more is approximated, except // and %

# Prices, in units.
TOKEN = 450  # reading a token, and one step on two whole numbers of at most SMALL_BITS in all
SMALL_BITS = 256
MARK = 1_200  # deciding the meaning of one comma, bracket, percent sign or currency sign
DATE = 6_000  # checking one piece of text that looks like a date, or computing one days()
STEP = 1_500  # the lowest price of any other step


class Allowance:
    """The work that one expression may still do."""

    def __init__(self) -> None:
        self.left = ALLOWANCE

    def spend(self, units: int) -> None:
        """Pay for a step, before doing it. Raises Refused once the allowance is used up."""
        self.left -= units
        if self.left < 0:
            raise Refused(
                "This is too much work for one call. Send it in parts, or use smaller numbers.",
                code="expr.too_costly",
            )


def too_deep() -> Refused:
    return Refused(
        f"Brackets and powers nest more than {MAX_DEPTH} deep. Send the inner part first.",
        code="expr.too_deep",
    )


def out_of_range() -> Refused:
    return Refused(
        f"A value is above 1e{MAX_EXPONENT} in size, or nearer to zero than 1e-{MAX_EXPONENT}. "
        "Work with its logarithm: send b*log10(a) for a^b.",
        code="expr.too_large",
    )


def exact(symbol: str, left: int, right: int, denominators: int) -> int:
    """The price of an operator on two fractions, from the bits of each numerator and both denominators."""
    crossed = 0 if symbol in "+-" else left * right // 600
    return STEP + crossed + (left + right + denominators) * (denominators + 400) // 900


def quadratic(bits: int, other_bits: int) -> int:
    """The price of a long multiplication, long division or gcd on numbers of these sizes."""
    return STEP + (bits + 200) * (other_bits + 200) // 600


def sorting(count: int, comparison: int) -> int:
    """The price of sorting `count` values, given the price of comparing two."""
    return count * count.bit_length() * comparison


def power(bits: int) -> int:
    """The price of building a number of this size by repeated squaring."""
    return quadratic(bits, bits // 12)


def interval(weight: int, precision: int) -> int:
    """The price of a step on intervals. `weight` is its price, in thousands, at low precision."""
    return weight * (1_000 + precision * precision // 700)
