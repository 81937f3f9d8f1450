"""The expression guard: arithmetic on text that is never run as code.

tokens, commas, days and dates settle the notation, parser applies the grammar, arithmetic and functions
compute at the prices in cost, intervals holds what cannot be exact, and formatting shows only certain digits.
"""

from safetools.errors import Refused
from safetools.guards.expression import cost
from safetools.guards.expression.arithmetic import Arithmetic
from safetools.guards.expression.parser import Parser
from safetools.guards.expression.tokens import COMPARISONS, offset, tokenize
from safetools.guards.expression.values import Imprecise, Notes, located

__all__ = ["evaluate"]


def evaluate(expression: str) -> str:
    """The value of an expression, and on a second line how any doubtful notation was read.

    Raises Refused, whose `details["position"]` counts characters from 1.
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
