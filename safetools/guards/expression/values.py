"""The types that the calculator's modules share. A whole number is always an int, never a Fraction."""

from fractions import Fraction
from typing import Any

from safetools.errors import Refused

Exact = int | Fraction
Interval = tuple[Any, Any]
"""A lower and an upper bound, in mpmath's raw form."""
Value = Exact | Interval
Notes = dict[str, str]
"""For each kind of notation that was interpreted, the words that follow "Read" in the reply."""


class Imprecise(Exception):
    """An interval is too wide to decide something. The expression is tried again with more bits."""


def bits(x: Exact) -> int:
    """The size of a number: the bits of its numerator and denominator together."""
    top, bottom = x.as_integer_ratio()
    return top.bit_length() + bottom.bit_length()


def ambiguous(message: str) -> Refused:
    return Refused(message, code="expr.ambiguous")


def located(offset: int, refusal: Refused) -> Refused:
    """Copy a refusal, adding its position. `offset` counts from 0, and the position shown from 1."""
    return Refused(f"At position {offset + 1}: {refusal.message}", refusal.code, {"position": offset + 1})
