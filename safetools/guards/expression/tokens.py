"""The whitelist tokenizer.

Notations are first respelt one character for one, so a position in the result is a position in what was sent.
"""

import re
import string
from itertools import islice

from safetools.errors import Refused
from safetools.guards.expression import cost
from safetools.guards.expression.commas import settle_commas
from safetools.guards.expression.days import count_days
from safetools.guards.expression.values import Notes, ambiguous, located

END = ""
PERCENT = "％"
"""A % that means percent. None is left after `_SPELLINGS`, so only `_mark_percents` can write one."""

RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
LOWERED = str.maketrans(RAISED, "0123456789+-")
COMPARISONS = {"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}
"""For each comparison, the signs of left - right that make it true."""
COMPARISONS |= {"≤": COMPARISONS["<="], "≠": COMPARISONS["!="], "≥": COMPARISONS[">="]}
CURRENCIES = "$€£¥₹₩₽₺₪₫฿"
_DIGITS = frozenset(string.digits)

# A table and not NFKC, which turns 5² into 52 and ½ into 1⁄2.
_SPELLINGS = {
    **{ord(plain) + 0xFEE0: plain.lower() for plain in map(chr, range(0x21, 0x7F))},  # the full-width forms
    **{ord(capital): capital.lower() for capital in string.ascii_uppercase},
    **{ord(space): " " for space in "\t\r\n\u00a0\u2009\u202f\u3000\ufeff"},
    **{ord(other): plain for other, plain in zip("−【】￥￡￦✕✖⋅∗∕º˚⩽⩾≦≧", "-[]¥£₩××××/°°≤≥≤≥", strict=True)},
}

_TOKEN = re.compile(
    r"""
    (   [-+()] | \*\* | \* | // | / | [0-9]++ (?: \.[0-9]*+ | ) (?![._exob])   # the commonest come first
      | 0x (?:_?[0-9a-f])++ | 0o (?:_?[0-7])++ | 0b (?:_?[01])++
      | (?: [0-9]++ (?:_[0-9]{3}(?![0-9]))*+ (?:\.[0-9]*+)?+ | \.[0-9]++ ) (?:e[-+]?[0-9]++)?+
      | (?:math\.)? [a-z][a-z0-9]*+
      | [⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]++
      | [<>]= | [=!]=(?![ ]*+$) | <[<>] | >>+      # 5!= is a factorial, and the = that may end any expression
      | [^ ]                                        # the parser refuses any character that it does not know
    ) [ ]*+
    """,
    re.VERBOSE,
)
# Whatever `dates` refuses has one of these after a - / or point. Most text has none, and skips that search.
_DATE_SIGN = r"""
      [0-9][0-9]?+ (?P=mark)                                                 # a third part
    | 0[1-9] (?<![.]..) | (?<=\b0[1-9][-/])                                  # a leading zero
    | [ ]*+ (?:19|20)[0-9][0-9] (?: [-/0-9] | (?<=/....) )                   # a year, beside a month
"""
_MAY_BE_A_DATE = re.compile(f"(?P<mark>[-/.]) (?:{_DATE_SIGN})", re.VERBOSE)
_NOT_PLAIN = re.compile(f"(?P<mark>[^+*^()0-9a-z ]) (?: (?<![-/.]) | {_DATE_SIGN})", re.VERBOSE)
_MARK = re.compile(f"[%,{CURRENCIES}]")
_CURRENCY = re.compile(f"[{CURRENCIES}]")
_BESIDE_AN_AMOUNT = re.compile(r"(?<=[0-9)\]]).|(?<=[0-9)\]] ).|. *+-?[0-9.(\[]")
_BY_A_FRACTION = re.compile(r"(?:÷|(?<= )/ ) *+[0-9]++/[0-9]")
_AFTER_A_COUNT = re.compile(r"(?:(?<![0-9.])[0-9]++|[)\]])!=(?! *+$)")
_PERCENT_SIGN = re.compile(r"% *+(?=(?P<operand>[0-9.π]|(?!of)[a-z])|(?P<sign>[-+])|(?P<bracket>[(\[])|)")


def tokenize(text: str, budget: cost.Allowance, notes: Notes) -> tuple[list[str], str]:
    """The tokens, and the respelt text that they were cut from."""
    if _NOT_PLAIN.search(text):
        text = text.translate(_SPELLINGS)
        if "days" in text:
            text = count_days(text, budget, notes)
        if "!=" in text:
            _check_factorials(text)
        if "年" in text or _MAY_BE_A_DATE.search(text):
            from safetools.guards.expression.dates import refuse_dates  # its patterns are slow to compile

            refuse_dates(text, budget)
        if marks := len(_MARK.findall(text)):
            brackets = text.count("(") + text.count("[") if "," in text else 0
            budget.spend(cost.MARK * (marks + brackets))
            text = settle_commas(_mark_percents(_drop_currency(text), notes), notes)
    if " / " in text or "÷" in text:
        _check_fractions(text)
    tokens = _TOKEN.findall(text)
    tokens.append(END)
    return tokens, text


def is_number(token: str) -> bool:
    """Whether the token starts with a digit, or with a point and a digit. In ASCII, : comes after 9."""
    return "0" <= token < ":" or ".0" <= token < ".:"


def offset(text: str, index: int) -> int:
    """Where a token starts. Only a refusal needs this, so it is found again and not kept."""
    found = next(islice(_TOKEN.finditer(text), index, None), None)
    return found.start() if found else len(text)


def _check_fractions(text: str) -> None:
    """At school 3/4 ÷ 1/2 is 1.5, and from left to right it is 0.375."""
    if found := _BY_A_FRACTION.search(text):
        message = (
            "A division by a/b has two readings. Send ÷ (a/b) to divide by the fraction, "
            "or ÷ a ÷ b to divide twice."
        )
        raise located(found.start(), ambiguous(message))


def _check_factorials(text: str) -> None:
    if found := _AFTER_A_COUNT.search(text):
        message = "This != has two readings. Send a != b with spaces, or a! == b for a factorial."
        raise located(found.end() - 2, ambiguous(message))


def _drop_currency(text: str) -> str:
    first = None
    for found in _CURRENCY.finditer(text):
        first = first or found[0]
        if found[0] != first:
            message = f"{first} and {found[0]} are different currencies. Send plain numbers and the rate."
        elif not _BESIDE_AN_AMOUNT.match(text, found.start()):
            message = f"{first} is not beside an amount. Send plain numbers."
        else:
            continue
        raise located(found.start(), Refused(message, code="expr.currency"))
    return text.replace(first, " ") if first else text


def _mark_percents(text: str, notes: Notes) -> str:
    def mark(found: re.Match[str]) -> str:
        before = text[found.start() - 1 : found.start()]
        touches = before in _DIGITS or before == "."
        if (sign := found["sign"]) and before.strip() and not touches:
            message = (
                f"This % has two readings. Send (a%){sign}b for a percent, or a % {sign}b for a remainder."
            )
            raise located(found.start(), ambiguous(message))
        if not found.lastgroup or (touches and not found["operand"]):
            notes["percent"] = "% as percent (5% is 0.05)"
            return PERCENT + found[0][1:]
        if sign or (touches and found[0] != "%"):
            notes["modulo"] = "% as the remainder of a division"
        return found[0]

    return _PERCENT_SIGN.sub(mark, text) if "%" in text else text
