"""Every limit, and the one budget that an expression pays from.

A unit is about a nanosecond on a slow core. Prices come from operand sizes and never from a clock, so an
expression gets the same reply on every machine.
"""

from safetools.errors import Refused

MAX_LENGTH = 20_000
MAX_DEPTH = 100
MAX_EXPONENT = 100_000_000
MAX_MAGNITUDE = 332_192_810  # the next power of 2

# A power with more bits than this is approximated. Each later step on a fraction costs a gcd.
MAX_WHOLE_BITS = 120_000
MAX_FRACTION_BITS = 12_000

# The bits of an interval's ends, in successive attempts. The last holds every digit that can be shown.
PRECISIONS = (128, 768, 3456)

BUDGET = 25_000_000
MAX_EXACT_STEP = 3_000_000  # a dearer step is approximated, where it can be

TOKEN = 450  # includes one step on whole numbers that have SMALL_BITS between them
SMALL_BITS = 256
MARK = 1_200  # settling one comma, bracket, percent sign or currency sign
DATE = 6_000  # judging what has a date's shape, or counting the days between two dates
STEP = 1_500  # the least for any other step


class Allowance:
    __slots__ = ("left",)
    left: int

    def spend(self, units: int) -> None:
        """Call this before doing the work."""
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
    """An operator on two fractions, given the bits of each numerator and of both denominators."""
    crossed = 0 if symbol in "+-" else left * right // 600
    return STEP + crossed + (left + right + denominators) * (denominators + 400) // 900


def quadratic(bits: int, other_bits: int) -> int:
    """Long multiplication, long division or a gcd."""
    return STEP + (bits + 200) * (other_bits + 200) // 600


def sorting(count: int, comparison: int) -> int:
    """Putting values in order, given the price of comparing two."""
    return count * count.bit_length() * comparison


def power(bits: int) -> int:
    """Building a number of this size by squaring."""
    return quadratic(bits, bits // 12)


def interval(weight: int, precision: int) -> int:
    """A step on intervals, whose weight is its price in thousands at low precision."""
    return weight * (1_000 + precision * precision // 700)
