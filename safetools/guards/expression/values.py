"""The kinds of value. A whole number is always an int, never a Fraction."""

from fractions import Fraction
from typing import Any

Exact = int | Fraction
Interval = tuple[Any, Any]
"""A lower and an upper bound, in mpmath's raw form."""
Value = Exact | Interval


class Imprecise(Exception):
    """An interval is too wide to decide something. The expression is tried again with more bits."""


def bits(x: Exact) -> int:
    top, bottom = x.as_integer_ratio()
    return top.bit_length() + bottom.bit_length()


def simplest(x: Exact) -> Exact:
    return x.numerator if x.denominator == 1 else x
