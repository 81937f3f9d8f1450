"""The whitelist tokenizer.

Notations are first respelt one character for one, so a position in the result is a position in what was sent.
"""

import re
import string
from itertools import islice

from safetools.errors import Refused
from safetools.guards.expression import cost
from safetools.guards.expression.commas import settle_commas
from safetools.guards.expression.source import Source

END = ""
PERCENT = "％"
"""A % that means percent. None is left after `_SPELLINGS`, so only `_mark_percents` can write one."""

RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
LOWERED = str.maketrans(RAISED, "0123456789+-")
CURRENCIES = "$€£¥₹₩₽₺₪₫฿"

# A table and not NFKC, which turns 5² into 52 and ½ into 1⁄2.
_SPELLINGS = {
    **{ord(plain) + 0xFEE0: plain.lower() for plain in map(chr, range(0x21, 0x7F))},  # the full-width forms
    **{ord(capital): capital.lower() for capital in string.ascii_uppercase},
    **{ord(space): " " for space in "\u00a0\u2009\u202f\u3000\ufeff"},
    **{ord(other): plain for other, plain in zip("−【】￥￡￦✕⋅∗", "-[]¥£₩×××", strict=True)},
}

_TOKEN = re.compile(
    r"""
      [0-9]++ (?![._e]) | [-+()]                       # the commonest, ahead of the general forms
    | (?: [0-9]++ (?:_[0-9]{3}(?![0-9]))*+ (?:\.[0-9]*+)?+ | \.[0-9]++ ) (?:e[-+]?[0-9]++)?+
    | [a-z][a-z0-9]*+ (?:(?<=math)\.[a-z][a-z0-9]*+)?+
    | [⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]++
    | \*\* | // | [^ \t\r\n]                           # the parser refuses what it does not know
    """,
    re.VERBOSE,
)
_RESPELT = re.compile(f"[,%{CURRENCIES}]")
_CURRENCY = re.compile(f"[{CURRENCIES}]")
_BESIDE_AN_AMOUNT = re.compile(r"(?<=[0-9)\]]).|(?<=[0-9)\]] ).|. ?-?[0-9.(\[]")
_PERCENT_SIGN = re.compile(
    r"%[ \t\r\n]*+(?=(?P<operand>[0-9.π]|(?!of(?![a-z]))[a-z])|(?P<sign>[-+])|(?P<bracket>[(\[])|)"
)


def tokenize(source: Source, budget: cost.Budget) -> list[str]:
    text = source.original
    source.text = text.lower() if text.isascii() else text.translate(_SPELLINGS)
    if _RESPELT.search(source.text):
        budget.spend(cost.MARK * sum(map(source.text.count, ",%()[]" + CURRENCIES)))
        _drop_currency(source)
        _mark_percents(source)
        settle_commas(source)
    tokens = _TOKEN.findall(source.text)
    tokens.append(END)
    return tokens


def is_number(token: str) -> bool:
    return "0" <= token.lstrip(".")[:1] <= "9"


def span(source: Source, index: int) -> tuple[int, int]:
    """Where a token is. Only messages need this, so it is found again and not kept."""
    found = next(islice(_TOKEN.finditer(source.text), index, None), None)
    return found.span() if found else (len(source.text), len(source.text))


def _drop_currency(source: Source) -> None:
    first = None
    for found in _CURRENCY.finditer(source.text):
        first = first or found[0]
        if found[0] != first:
            message = f"{first} and {found[0]} are different currencies. Send plain numbers and the rate."
            raise source.locate(found.start(), Refused(message, code="expr.currency"))
        if not _BESIDE_AN_AMOUNT.match(source.text, found.start()):
            message = f"{first} is not beside an amount. Send plain numbers."
            raise source.locate(found.start(), Refused(message, code="expr.currency"))
    if first:
        source.text = source.text.replace(first, " ")


def _mark_percents(source: Source) -> None:
    text = source.text

    def mark(found: re.Match[str]) -> str:
        before = text[found.start() - 1 : found.start()]
        touches = before != "" and before in "0123456789."
        if found["sign"] and before in (")", "]"):
            message = (
                "This % has two readings. Send (a)/100-b for a percentage, or (a) % (-b) for a remainder."
            )
            raise source.locate(found.start(), Refused(message, code="expr.ambiguous"))
        if not found.lastgroup or (touches and not found["operand"]):
            source.notes["percent"] = "% as percent (5% is 0.05)"
            return PERCENT + found[0][1:]
        if found["sign"] or (touches and found[0] != "%"):
            source.notes["modulo"] = "% as the remainder of a division"
        return found[0]

    source.text = _PERCENT_SIGN.sub(mark, text)
