"""The expression guard: arithmetic on text that is never run as code."""

import operator
import re
from fractions import Fraction

from safetools.errors import Refused
from safetools.guards.text import quote

_TOKEN = re.compile(r"([0-9]{1,100}(?:\.[0-9]{1,100})?(?![0-9.])|\*\*|[-+*/%()])|(\S)")
_LEVELS = (
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": operator.truediv, "%": operator.mod},
)


def _afford(bits: int) -> None:
    if bits > 3_000:
        raise Refused("The numbers are too large. Send smaller ones.", code="expr.too_large")


def _bits(value: Fraction) -> int:
    return value.numerator.bit_length() + value.denominator.bit_length()


def _binary(tokens: list[str], level: int = 0) -> Fraction:
    if level == len(_LEVELS):
        return _factor(tokens)
    value = _binary(tokens, level + 1)
    while tokens[-1] in _LEVELS[level]:
        apply, right = _LEVELS[level][tokens.pop()], _binary(tokens, level + 1)
        _afford(_bits(value) + _bits(right))
        value = apply(value, right)
    return value


def _factor(tokens: list[str]) -> Fraction:
    token = tokens.pop()
    if token == "-":
        return -_factor(tokens)
    value = _binary(tokens) if token == "(" else Fraction(token) if token[:1].isdigit() else None
    if value is None or (token == "(" and tokens.pop() != ")"):
        raise Refused("A number or a bracket is missing.", code="expr.syntax")
    if tokens[-1] != "**":
        return value
    tokens.pop()
    exponent = _factor(tokens)
    if exponent.denominator != 1:
        raise Refused("An exponent must be a whole number.", code="expr.domain")
    _afford(_bits(value) * abs(exponent.numerator))
    return value**exponent.numerator


def evaluate(text: str) -> str:
    """The value of `text`. Raises Refused."""
    if len(text) > 150:
        raise Refused("The expression is too long. Send it in parts.", code="expr.too_long")
    for found in _TOKEN.finditer(text):
        if found[2]:
            raise Refused(f"Remove {quote(found[2])} at position {found.end()}.", code="expr.character")
    tokens = ["", *(token for token, _ in reversed(_TOKEN.findall(text)))]
    try:
        value = _binary(tokens)
    except ZeroDivisionError:
        raise Refused("Division by zero has no value.", code="expr.division_by_zero") from None
    if tokens != [""]:
        raise Refused("An operator is missing.", code="expr.syntax")
    return str(value)
