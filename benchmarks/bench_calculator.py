"""The calculator beside a reused simpleeval evaluator. Neither side keeps a result between calls."""

import json
import math
import os
import random
from fractions import Fraction
from pathlib import Path

from anthropic import beta_tool
from simpleeval import InvalidExpression, SimpleEval

from benchmarks.harness import Case
from safetools import Registry
from safetools.guards.expression import evaluate
from safetools.tools.calculator import calculator_tool


def _agree(replies, values):
    ours = (Fraction(reply.partition("\n")[0].rpartition("≈")[2].strip()) for reply in replies)
    return all(math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9) for a, b in zip(ours, values, strict=True))


def _each(func, texts):
    return lambda: [func(text) for text in texts]


def _can_answer(peer, text):
    try:
        return "," not in text and isinstance(peer(text), int | float)
    except (SyntaxError, InvalidExpression):
        return False


def _corpus(name):
    folder = os.environ.get("SAFETOOLS_CORPUS")
    lines = (Path(folder) / "expressions.jsonl").read_text("utf-8").splitlines() if folder else []
    return [
        row["expression"] for row in map(json.loads, lines) if row["set"] == name.lower().replace("-", "")
    ]


def _flat_sum(count):
    rng = random.Random(count)
    return "+".join(str(rng.randrange(100_000)) for _ in range(count))


def cases():
    peer = SimpleEval(functions={"sqrt": math.sqrt}).eval

    def beside_simpleeval(work, texts, target=None):
        return Case(
            work, "evaluate", _each(evaluate, texts), "simpleeval", _each(peer, texts), target, _agree
        )

    for name in ("GSM8K", "tau-bench", "SVAMP", "TAT-QA"):
        if rows := [text for text in _corpus(name) if _can_answer(peer, text)]:
            yield beside_simpleeval(f"Calculator, {len(rows):,} {name} expressions", rows)
    yield beside_simpleeval("Calculator, whole numbers", ["(1284 - 377) * 46"])
    yield beside_simpleeval("Calculator, decimals", ["19.99 * 3 + 4.5"])
    yield beside_simpleeval("Calculator, a square root", ["sqrt(2) * 10"])
    # simpleeval recurses once a term, so it cannot take a much longer sum.
    yield beside_simpleeval("Calculator, a sum of 200 numbers", [_flat_sum(200)])

    registry = Registry([calculator_tool()])

    @beta_tool
    def calculator(expression: str) -> float:
        """Evaluate."""
        return peer(expression)

    if calls := [json.dumps({"expression": text}) for text in _corpus("GSM8K") if _can_answer(peer, text)]:
        yield Case(
            f"Calculator, {len(calls):,} GSM8K expressions",
            "Registry.call",
            _each(lambda text: registry.call("calculator", text), calls),
            "simpleeval behind anthropic's beta_tool",
            _each(lambda text: calculator.call(json.loads(text)), calls),
            1.5,
            _agree,
        )

    short = _flat_sum(200)
    long = "+".join([short] * 10)
    yield Case(
        "Calculator, a sum of 2,000 numbers",
        "evaluate",
        lambda: evaluate(long),
        "itself, on 200 numbers",
        lambda: evaluate(short),
        target=1 / 12,
        agree=lambda whole, part: int(whole) == 10 * int(part),
    )
