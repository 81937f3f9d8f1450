"""Coverage-guided fuzzing of the expression parser. Needs the `atheris` extra.

python -m fuzz.guided -max_total_time=600     libFuzzer's flags pass through
python -m fuzz.guided FILE                    replays a saved input
"""

import ast
import operator
import re
import sys
import warnings
from fractions import Fraction

from fuzz.expression import oracles
from fuzz.runner import ROOT

STORE = ROOT / ".hypothesis" / "atheris"

# Regular expressions hide the tokens from the coverage that guides the search, so it is told of them.
SEEDS = (
    "(1+2)*3/4-5",
    "2**-3^2 % 7",
    "1,234.5e-6 × 15%",
    "sqrt(2)+max(1, 2)!",
    "（１＋２）÷3万",
    "sin(30°)*pi",
)
WORDS = ("**", "//", "e-", "e99999999", "9" * 40, "0x", ",000", "²", "√", "π", "−", "，", "亿", "¥", "mod")

_PLAIN = re.compile(r"[0-9+\-*/() ]{1,200}")
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def _value(node):
    match node:
        case ast.Constant(number):
            return Fraction(number)
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)](_value(operand))
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)](_value(left), _value(right))
    raise SyntaxError


def _agrees_with_python(text, reply):
    """On whole numbers and the four operations, Python's grammar is a second opinion."""
    try:
        return not _PLAIN.fullmatch(text) or oracles.says(reply, _value(ast.parse(text, mode="eval").body))
    except (SyntaxError, KeyError):
        return True
    except ZeroDivisionError:
        return False


def check(data):
    from safetools.errors import Refused
    from safetools.guards.expression import evaluate

    text = data.decode(errors="ignore")
    try:
        reply = evaluate(text)
    except Refused as refusal:
        assert refusal.code.startswith("expr."), refusal.code
        assert 1 <= refusal.details["position"] <= len(text) + 1, refusal.details
    else:
        assert _agrees_with_python(text, reply), f"{text!r} gave {reply!r}"


def _starting_points(names):
    corpus = STORE / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed.encode())
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in (*WORDS, *names))
    (STORE / "words").write_text("".join(f'"{word}"\n' for word in escaped))
    return [f"-dict={STORE / 'words'}", str(corpus)]


def main(flags):
    try:
        import atheris
    except ModuleNotFoundError:
        sys.exit('This needs atheris. In the clone, run: pip install -e ".[test,atheris]"')
    with atheris.instrument_imports(include=["safetools"]):
        from safetools.guards.expression import functions
    warnings.simplefilter("ignore", SyntaxWarning)
    defaults = ["-timeout=5", "-rss_limit_mb=1024", "-max_len=1024", f"-artifact_prefix={STORE}/"]
    if all(flag.startswith("-") for flag in flags):
        defaults += _starting_points(f"{name}(" for name in functions.FUNCTIONS)
    atheris.Setup([sys.argv[0], *defaults, *flags], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(sys.argv[1:])
