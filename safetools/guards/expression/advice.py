"""Words the refusals of text that the parser has already rejected. Nothing here can accept anything.

A suggested rewrite must be right when it is put in place of the part that it names. Where the operators
around it could change its meaning, the message gives a general pattern instead.
"""

import re

from safetools.errors import Refused
from safetools.guards.expression.functions import CONSTANTS, FUNCTIONS
from safetools.guards.expression.tokens import COMPARISONS, END, PERCENT, RAISED, is_number
from safetools.guards.expression.values import ambiguous
from safetools.guards.text import quote

_OPERATORS = {"**", "//", *"+-*×/÷%^!°)],=", PERCENT, *COMPARISONS}
_OPENERS = ("(", "[")
_ENDS_VALUE = (END, ")", "]", "=", *COMPARISONS)
_ENDS_TERM = (*_ENDS_VALUE, "+", "-")
_ENDS_FACTOR = (*_ENDS_TERM, "*", "×", "/", "÷", "//", "%", ",")
_WRITTEN = {"of": " of ", ",": ", ", "%": " % ", PERCENT: "%"}
_PLAIN = "Send only numbers, operators and functions, as in (12 + 8) * 3."
_NO_BITS = "Bitwise and logical operators are not computed."
_BY_TOKEN = {
    "<<": "For a << n send (a) * 2**(n).",
    ">>": "For a >> n send (a) // 2**(n).",
    "&": f"{_NO_BITS} For the lowest n bits of a, send (a) % 2**(n).",
    "|": f"{_NO_BITS} For an OR of numbers that share no bit, send their sum.",
    "~": "For a bitwise NOT send (-1 - (a)). If it means about, leave it out.",
    "<>": "For not equal send !=.",
    "mod": "Send % in its place, with a space each side.",
    "of": "Send * in its place.",
    **dict.fromkeys(["and", "or", "xor", "not", "⊕", ">>>"], _NO_BITS),
}
_DATE_WORD = re.compile(
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|(nov|dec)(ember)?|days|today|date.*|[年月]"
)
_BY_CHARACTER = {
    "\\": "LaTeX is not read. Send ((1)/(2)) for \\frac{1}{2}, and * for \\times.",
    "{}": "Send round brackets, as in 2^(10) for 2^{10}.",
    "√∛": "Send sqrt(x) or cbrt(x).",
    "–—‐": "For a minus send -.",
    "·•。": "Send * to multiply, or . for a decimal point.",
    "、;": "Between a function's values send a comma and a space.",
    "½⅓⅔¼¾⁄": "Send a fraction in brackets, as in (1+1/2) for 1½.",
    "‰": "Send 5e-3 for 5‰.",
    "万亿": "Send 3e4 for 3万, and 3e8 for 3亿.",
}


def _plain(tokens: list[str]) -> str:
    """Join tokens into text for a suggested rewrite, or give "…" if that would be long."""
    text = "".join(_WRITTEN.get(token, token) for token in tokens).replace("_", "")
    return text if len(text) <= 60 else "…"


def _whole_numbers(*tokens: str) -> bool:
    return all(is_number(token) and token.isdigit() and len(token) <= 20 for token in tokens)


def syntax(message: str) -> Refused:
    return Refused(message, code="expr.syntax")


def _foreign(tokens: list[str], at: int) -> Refused | None:
    """The refusal for an unknown character or name, or None if the token is known and only misplaced."""
    token = tokens[at]
    name = token.removeprefix("math.")
    known = token in _OPERATORS or token in (END, *_OPENERS) or token[-1] in RAISED or is_number(token)
    if known or name in FUNCTIONS or name in CONSTANTS:
        return None
    shown = quote(token, limit=40)
    remedy = _BY_TOKEN.get(token) or next((say for each, say in _BY_CHARACTER.items() if token in each), None)
    if not remedy and any(map(_DATE_WORD.fullmatch, tokens[at : at + 8])):
        remedy = f"{_PLAIN} For the days from one date to another send days(YYYY-MM-DD, YYYY-MM-DD)."
    if not "a" <= token[0] <= "z":
        return Refused(f"{shown} is not arithmetic. {remedy or _PLAIN}", code="expr.character")
    if not remedy and tokens[at + 1] == "(":
        message = f"There is no function {shown}. Use one of: {', '.join(FUNCTIONS)}, days."
    else:
        message = f"{shown} is a variable, unit or word, which is not read. {remedy or _PLAIN}"
    return Refused(message, code="expr.name")


def before_operand(tokens: list[str], at: int) -> Refused:
    """The refusal for token `at`, which stands where a number should."""
    if tokens[at] == "|":
        return Refused('"|" is not arithmetic. For an absolute value send abs(x).', code="expr.character")
    return _foreign(tokens, at) or syntax(f"A number is missing here. {_PLAIN}")


def after_operand(tokens: list[str], at: int) -> Refused:
    """The refusal for token `at`, which follows a number and is no operator that can go there."""
    left, token, right = tokens[at - 1 : at + 2]
    if token == ",":
        simple = _whole_numbers(left, right) and tokens[at + 2] != ","
        decimal = f"{left}.{right}" if simple else "1234.56"
        return ambiguous(
            "This comma neither groups thousands nor separates a function's values. Send decimals with "
            f"a point, as in {decimal}, numbers without commas, and one expression in each call."
        )
    if token == ":":
        alone = _whole_numbers(left, right) and at == 1 and tokens[at + 2] in _ENDS_VALUE
        a, b = (left, right) if alone else ("(a)", "(b)")
        return ambiguous(f"A colon has two readings. Send ({a}/{b}) for a ratio, or ({a}+{b}/60) for hours.")
    if token.rstrip("x0123456789") == "" and token[0] == "x" and (token != "x" or right not in _ENDS_TERM):
        return ambiguous("x can be a variable or a times sign. To multiply send * in its place, as in 3 * 4.")
    if foreign := _foreign(tokens, at):
        return foreign
    if token == "=":
        return syntax("Equations are not solved. Send one side, or compare the two with ==, <= or >=.")
    if token in COMPARISONS:
        return syntax("A comparison has no value to go on with. Send only one, outside any brackets.")
    if token in _ENDS_VALUE:
        return syntax("This bracket closes nothing. Remove it, or add its partner.")
    if token in _OPERATORS or token[-1] in RAISED:
        return ambiguous(
            "This operator follows another. Show the order with brackets, as in (3!)! or (2²)^3."
        )
    return ambiguous(f"An operator is missing. {_missing_operator(left, tokens[at : at + 6])}")


def _missing_operator(left: str, ahead: list[str]) -> str:
    """Suggest what to send for two operands side by side: `left`, and the one that starts `ahead`."""
    if left == PERCENT:
        return "Send a% * (b) for a percentage, or a % (b) with spaces for a remainder."
    if left == "°" and is_number(ahead[0]):
        return "For minutes of arc send (30+15/60)° in place of 30°15'."
    match ahead:
        case ["(", top, "/", bottom, ")", after] | [top, "/", bottom, after, *_] if (
            _whole_numbers(left, top, bottom) and after in _ENDS_FACTOR
        ):
            return f"Send {left}*({top}/{bottom}) to multiply, or ({left}+{top}/{bottom}) for a mixed number."
    if is_number(left) and is_number(ahead[0]):
        return "Add one, or write one number with no spaces and at most one point."
    return "To multiply put * here, and put brackets round a product that divides, as in 6/(2*(1+2))."


def bare_percent(before: list[str], symbol: str, percent: list[str]) -> Refused:
    """The refusal for a sum such as 100+10%, with a rewrite for each reading."""
    base, amount = _plain(before), _plain(percent)
    factor = base if len(before) == 1 else f"({base})"
    return ambiguous(
        f"A percent that is added or taken away has two readings. Send {factor}*(1{symbol}{amount}%) "
        f"for a share of what comes before it, or {base}{symbol}{amount}/100 for the plain number."
    )


def implied_product(before: list[str], token: str, after: str) -> Refused:
    """The refusal for a product such as 1/2π, with a rewrite for each reading."""
    readings = "a/(b*c) or (a/b)*c"
    if token != "of" and after in _ENDS_FACTOR:
        head, number = _plain(before[:-1]), _plain(before[-1:])
        readings = f"{head}({number}*pi) or ({head}{number})*pi"
    return ambiguous(f"A product with no * has two readings after a division or power. Send {readings}.")


def wrong_count(name: str, count: int, inside: list[str]) -> Refused:
    """The refusal for a call with the wrong number of values. `inside` is the tokens in its brackets."""
    if name == "log" and count == 1:
        x = _plain(inside)
        return ambiguous(f"log can mean base e or base 10. Send ln({x}), log10({x}) or log({x}, base).")
    message = f"{name} does not take {count} value{'s' * (count != 1)}. Use it as in {FUNCTIONS[name].usage}."
    return Refused(message, code="expr.arguments")
