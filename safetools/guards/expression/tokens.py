"""Cuts an expression into tokens, after settling what its commas, percent signs and dates mean.

Each rewriting of the text keeps its length, so a position in the result is a position in what was sent.
"""

import re
import string
from itertools import islice

from safetools.errors import Refused
from safetools.guards.expression import cost
from safetools.guards.expression.commas import settle_commas
from safetools.guards.expression.dates import refuse_dates
from safetools.guards.expression.days import count_days
from safetools.guards.expression.values import Notes, ambiguous, located

END = ""
PERCENT = "％"
"""The token for a % that means percent. Only `_mark_percents` writes it: the model's own ％ becomes %."""

RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
LOWERED = str.maketrans(RAISED, "0123456789+-")
COMPARISONS = {"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}
"""For each comparison, the signs of left - right that make it true."""
COMPARISONS |= {"≤": COMPARISONS["<="], "≠": COMPARISONS["!="], "≥": COMPARISONS[">="]}
CURRENCIES = "$€£¥₹₩₽₺₪₫฿"
_DIGITS = frozenset(string.digits)

# Other spellings of the characters that we read. NFKC will not do: it turns 5² into 52, and ½ into 1⁄2.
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
# Every date that `refuse_dates` refuses has one of these after a - / or point. Text with none skips that
# search, which would nearly double the time of an ordinary expression.
_DATE_SIGN = r"""
      [0-9][0-9]?+ (?P=mark)                                                 # a third part
    | 0[1-9] (?<![.]..) | (?<=\b0[1-9][-/])                                  # a leading zero
    | [ ]*+ (?:19|20)[0-9][0-9] (?: [-/0-9] | (?<=/....) )                   # a year, beside a month
"""
_MAY_BE_A_DATE = re.compile(f"(?P<mark>[-/.]) (?:{_DATE_SIGN})", re.VERBOSE)
# Matches unless the text is only ASCII digits, letters, operators and round brackets, with no sign of a date.
_NOT_PLAIN = re.compile(f"(?P<mark>[^+*^()0-9a-z ]) (?: (?<![-/.]) | {_DATE_SIGN})", re.VERBOSE)
_MARK = re.compile(f"[%,{CURRENCIES}]")
_CURRENCY = re.compile(f"[{CURRENCIES}]")
_BESIDE_AN_AMOUNT = re.compile(r"(?<=[0-9)\]]).|(?<=[0-9)\]] ).|. *+-?[0-9.(\[]")
_BY_A_FRACTION = re.compile(r"(?:÷|(?<= )/ ) *+[0-9]++/[0-9]")
_AFTER_A_COUNT = re.compile(r"(?:(?<![0-9.])[0-9]++|[)\]])!=(?! *+$)")
_PERCENT_SIGN = re.compile(r"% *+(?=(?P<operand>[0-9.π]|(?!of)[a-z])|(?P<sign>[-+])|(?P<bracket>[(\[])|)")


def tokenize(text: str, allowance: cost.Allowance, notes: Notes) -> tuple[list[str], str]:
    """Return the tokens, ending with END, and the rewritten text that they were cut from.

    Raises Refused for notation with two readings. How other doubtful notation was read is added to `notes`.
    """
    if _NOT_PLAIN.search(text):
        text = text.translate(_SPELLINGS)
        if "days" in text:
            text = count_days(text, allowance, notes)
        if "!=" in text:
            _check_factorials(text)
        if "年" in text or _MAY_BE_A_DATE.search(text):
            refuse_dates(text, allowance)
        if marks := len(_MARK.findall(text)):
            brackets = text.count("(") + text.count("[") if "," in text else 0
            allowance.spend(cost.MARK * (marks + brackets))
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
    """Find where token number `index` starts in the text, for a refusal's position."""
    found = next(islice(_TOKEN.finditer(text), index, None), None)
    return found.start() if found else len(text)


def _check_fractions(text: str) -> None:
    """Refuse a division such as 3/4 ÷ 1/2, which is 1.5 at school and 0.375 from left to right."""
    if found := _BY_A_FRACTION.search(text):
        message = (
            "A division by a/b has two readings. Send ÷ (a/b) to divide by the fraction, "
            "or ÷ a ÷ b to divide twice."
        )
        raise located(found.start(), ambiguous(message))


def _check_factorials(text: str) -> None:
    """Refuse 5!=120, which can be 5! = 120 or 5 != 120."""
    if found := _AFTER_A_COUNT.search(text):
        message = "This != has two readings. Send a != b with spaces, or a! == b for a factorial."
        raise located(found.end() - 2, ambiguous(message))


def _drop_currency(text: str) -> str:
    """Replace currency signs with spaces. Raises Refused for two currencies, or a sign with no amount."""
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
    """Replace each % that means percent with PERCENT, and leave each that means remainder.

    Raises Refused where it could be either. docs/calculator.md has the table.
    """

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
