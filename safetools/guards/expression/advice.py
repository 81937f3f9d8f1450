"""What to say about text that the parser has already turned down. Nothing here lets anything in."""

from collections.abc import Callable

from safetools.errors import Refused
from safetools.guards.expression.functions import CONSTANTS, FUNCTIONS
from safetools.guards.expression.tokens import END, PERCENT, RAISED, is_number
from safetools.guards.text import quote

Explainer = Callable[[list[str], int], Refused]

_OPERATORS = {"**", "//", *"+-*×/÷%^!°)],=", PERCENT}
_PLAIN = "Send only numbers, operators and functions, as in (12 + 8) * 3."
_REMEDIES = {
    "\\{}": "LaTeX is not read. Send (1)/(2) for \\frac{1}{2}, * for \\times, and 2^(10) for 2^{10}.",
    "√∛": "Send sqrt(x) or cbrt(x).",
    "|": "For an absolute value send abs(x).",
    "<>≤≥≠": "Nothing is compared. Send the difference of the two sides.",
    "–—": "For a minus send -.",
    "·•": "Send * to multiply, or . for a decimal point.",
    "½⅓⅔¼¾": "Send a fraction with /, as in 1 + 1/2.",
    "万亿": "Send 3*10^4 for 3万, and 3*10^8 for 3亿.",
}


def _plain(tokens: list[str]) -> str:
    """Tokens as text for a rewrite. A long run is not worth repeating."""
    text = "".join({"of": " of ", ",": ", ", PERCENT: "%"}.get(token, token) for token in tokens[:61])
    return text.replace("_", "") if len(text) <= 60 else "…"


def _ambiguous(message: str) -> Refused:
    return Refused(message, code="expr.ambiguous")


def _syntax(message: str) -> Refused:
    return Refused(message, code="expr.syntax")


def _foreign(tokens: list[str], at: int) -> Refused | None:
    """The refusal for a token that has no meaning anywhere."""
    token = tokens[at]
    name = token.removeprefix("math.")
    known = token in _OPERATORS or token in ("(", "[") or token[-1] in RAISED or is_number(token)
    if known or name in FUNCTIONS or name in CONSTANTS:
        return None
    shown = quote(token, limit=40)
    if not "a" <= token[0] <= "z":
        remedy = next((remedy for group, remedy in _REMEDIES.items() if token in group), _PLAIN)
        return Refused(f"{shown} is not arithmetic. {remedy}", code="expr.character")
    if tokens[at + 1] == "(":
        return Refused(f"There is no function {shown}. Use one of: {', '.join(FUNCTIONS)}.", code="expr.name")
    remedy = {"mod": "For a remainder send 17 % 5.", "of": "Send * in its place."}.get(token, _PLAIN)
    return Refused(f"{shown} is a variable, unit or word, which is not read. {remedy}", code="expr.name")


def before_operand(tokens: list[str], at: int) -> Refused:
    foreign = tokens[at] != END and _foreign(tokens, at)
    return foreign or _syntax(f"A number is missing here. {_PLAIN}")


def after_operand(tokens: list[str], at: int) -> Refused:
    token, following = tokens[at], tokens[at + 1]
    left = _plain([tokens[at - 1]]) if is_number(tokens[at - 1]) else "a"
    right = _plain([following]) if is_number(following) else "b"
    if token == ",":
        return _ambiguous(
            "This comma neither groups thousands nor separates a function's values. "
            f"Send {left}.{right} for decimals, numbers without commas, and one expression in each call."
        )
    if token == ":":
        return _ambiguous(
            f"A colon has two readings. Send {left}/{right} for a ratio, or {left}+{right}/60 for hours."
        )
    if token[0] == "x" and (token[1:].isdigit() or (token == "x" and right != "b")):
        right = _plain([token[1:]]) or right
        return _ambiguous(f"x can be a variable or a times sign. To multiply send {left} * {right}.")
    if foreign := _foreign(tokens, at):
        return foreign
    if token == "=":
        return _syntax("Equations are not solved or checked. Send one side, with nothing after =.")
    if token in (")", "]"):
        return _syntax("This bracket closes nothing. Remove it, or add its partner.")
    if token in _OPERATORS or token[-1] in RAISED:
        return _ambiguous(
            "This operator follows another. Show the order with brackets, as in (3!)! or (2²)^3."
        )
    return _ambiguous(
        f"An operator is missing. {_missing_operator(left, tokens[at - 1], tokens[at : at + 5])}"
    )


def _missing_operator(left: str, previous: str, ahead: list[str]) -> str:
    if previous == PERCENT:
        return "Send a% * (b) for a percentage, or a % (b) with spaces for a remainder."
    bracketed = ahead[0] in ("(", "[")
    fraction = ahead[1:4] if bracketed else ahead[:3]
    if fraction[1:2] == ["/"] and is_number(fraction[0]) and is_number(fraction[2]):
        part = _plain(fraction)
        return f"Send {left}*({part}) to multiply, or ({left}+{part}) for a mixed number."
    if is_number(ahead[0]):
        return "Add one, or write one number with no spaces and at most one point."
    return f"To multiply send {left}*{'(…)' if bracketed else ahead[0]}."


def bare_percent(before: list[str], symbol: str, percent: list[str]) -> Refused:
    base, amount = _plain(before), _plain(percent)
    factor = base if len(before) == 1 else f"({base})"
    return _ambiguous(
        f"This percent has two readings. Send {factor}*(1{symbol}{amount}%) "
        f"for a share of what comes before it, or {base}{symbol}{amount}/100 for the plain number."
    )


def implied_product(before: list[str], token: str) -> Refused:
    if token == "of":
        readings = "a/(15% of b) or (a/15%)*b"
    else:
        head, number = _plain(before[:-1]), _plain(before[-1:])
        readings = f"{head}({number}*pi) or ({head}{number})*pi"
    return _ambiguous(f"A product with no * has two readings after a division or power. Send {readings}.")


def wrong_count(name: str, count: int, inside: list[str]) -> Refused:
    if name == "log" and count == 1:
        x = _plain(inside)
        return _ambiguous(f"log can mean base e or base 10. Send ln({x}), log10({x}) or log({x}, base).")
    message = f"{name} does not take {count} value{'s' * (count != 1)}. Send it as {FUNCTIONS[name].usage}."
    return Refused(message, code="expr.arguments")
