"""The expression guard: arithmetic on text that is never run as code.

tokens and commas settle the notation, parser applies the grammar, arithmetic and functions compute at the
prices in cost, intervals holds what cannot be exact, and formatting shows only digits that are certain.
"""

from safetools.errors import Refused
from safetools.guards.expression import cost
from safetools.guards.expression.arithmetic import Arithmetic
from safetools.guards.expression.formatting import show
from safetools.guards.expression.parser import Parser
from safetools.guards.expression.source import Source
from safetools.guards.expression.tokens import span, tokenize
from safetools.guards.expression.values import Imprecise

__all__ = ["evaluate"]


def evaluate(text: str) -> str:
    """The value of an expression, and on a second line how any doubtful notation was read.

    Raises Refused, whose `details["position"]` counts characters from 1.
    """
    source, steps = Source(text), Arithmetic()
    if len(text) > cost.MAX_LENGTH:
        message = f"An expression has at most {cost.MAX_LENGTH:,} characters. Send it in parts."
        raise source.locate(cost.MAX_LENGTH, Refused(message, code="expr.too_long"))
    tokens = tokenize(source, steps)
    for precision in cost.PRECISIONS:
        steps.precision = precision
        parser = Parser(source, tokens, steps)
        try:
            steps.spend(cost.TOKEN * len(tokens))
            answer = show(steps, parser.whole())
        except Imprecise:
            continue
        except Refused as refusal:
            raise source.locate(span(source, parser.blame)[0], refusal) from None
        if not source.notes:
            return answer
        return answer + (" " if "\n" in answer else "\n") + f"Read {'; '.join(source.notes.values())}."
    message = (
        "The digits of this cannot be made certain. It is at or very near a point where the result jumps or "
        "is undefined, as in tan(90°), or it needs too many digits. Simplify it, or send round(x, 30) in "
        "place of an approximate part x."
    )
    raise source.locate(span(source, parser.blame)[0], Refused(message, code="expr.precision"))
