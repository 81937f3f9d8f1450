"""The expression guard: computes arithmetic from text, which is never run as code.

`tokens` cuts the text up, after `commas`, `days` and `dates` have dealt with doubtful notation. `parser`
applies the grammar, and `advice` words its refusals. `arithmetic` and `functions` compute, at the prices in
`cost`. `intervals` bounds the values that cannot be exact, and `formatting` shows only the digits that are
certain.
"""

from safetools.errors import Refused
from safetools.guards.expression import cost
from safetools.guards.expression.arithmetic import Arithmetic
from safetools.guards.expression.parser import Parser
from safetools.guards.expression.tokens import COMPARISONS, offset, tokenize
from safetools.guards.expression.values import Imprecise, Notes, located

__all__ = ["evaluate"]


def evaluate(expression: str) -> str:
    """Return an expression's value as text, and on a second line how any doubtful notation was read.

    Raises Refused, whose `details["position"]` counts characters from 1. If an approximate value is too
    coarse for a certain answer, the whole expression is computed again with more bits, from the same
    allowance.
    """
    if len(expression) > cost.MAX_LENGTH:
        message = f"An expression has at most {cost.MAX_LENGTH:,} characters. Send it in parts."
        raise located(cost.MAX_LENGTH, Refused(message, code="expr.too_long"))
    steps = Arithmetic()
    notes: Notes = {}
    tokens, text = tokenize(expression, steps, notes)
    for precision in cost.PRECISIONS:
        steps.precision = precision
        parser = Parser(tokens, steps, notes)
        try:
            steps.spend(cost.TOKEN * len(tokens))
            answer = parser.whole()
        except Imprecise:
            continue
        except Refused as refusal:
            raise located(offset(text, parser.blame), refusal) from None
        if not notes:
            return answer
        return answer + (" " if "\n" in answer else "\n") + f"Read {'; '.join(notes.values())}."
    message = (
        "The digits of this cannot be made certain. It may have no value, like tan(90°), or need too many "
        "digits. If it rounds an approximate x that is exactly whole or half, send round(x, 30) for that x."
    )
    if tokens[parser.blame] in COMPARISONS:
        message = "The two sides are approximate, and too close to tell apart. Send round(x, 30) for each."
    raise located(offset(text, parser.blame), Refused(message, code="expr.precision"))
