import ast
import inspect
import sys
from pathlib import Path

import pytest

from safetools.errors import Refused
from safetools.guards import expression
from safetools.guards.expression import cost, evaluate


def refusal(text):
    with pytest.raises(Refused) as caught:
        evaluate(text)
    return caught.value


def check(text, code, position, advice):
    refused = refusal(text)
    assert (refused.code, refused.details) == (f"expr.{code}", {"position": position})
    assert refused.message.startswith(f"At position {position}: ")
    assert advice in refused.message


@pytest.mark.claim(id="EXPR-2")
@pytest.mark.parametrize(
    "text",
    [
        "tan(90°)",
        "1/sin(pi)",
        "ln(sin(pi))",
        "sqrt(sin(pi))",
        "floor(sqrt(2)^2)",
        "sin(1e5000)",
        "2^1000000 % 7",
        "sqrt(10^2500+1) - 10^1250",
        "exp(-10000) + pi - pi",
        "sqrt(2)^2 * 0.5000000000000025",
        "exp((pi-pi)*1e2000)",
        "(1 + abs(pi-pi)*1e9000)^65535",
    ],
)
def test_digits_that_cannot_be_had(text):
    assert refusal(text).code == "expr.precision"


@pytest.mark.claim(id="EXPR-1")
def test_the_guard_has_no_way_to_run_code():
    banned = {"eval", "exec", "compile", "ast", "getattr", "__import__", "importlib"}
    for path in Path(expression.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            named = {getattr(node, field, None) for field in ("id", "name", "module")}
            assert not named & banned, path.name


@pytest.mark.claim(id="EXPR-4")
class TestBounds:
    def test_length(self):
        assert evaluate("1+" * 9_999 + "11") == "10010"
        check("1+" * 10_000 + "1", "too_long", 20_001, "20,000 characters")

    @pytest.mark.parametrize(("opener", "closer"), [("(", ")"), ("abs(", ")"), ("max(1, ", ")"), ("1^", "")])
    def test_depth(self, opener, closer):
        assert evaluate(opener * 100 + "1" + closer * 100) == "1"
        assert refusal(opener * 101 + "1" + closer * 101).code == "expr.too_deep"
        assert refusal(opener * 2_000 + "1" + closer * 2_000).code == "expr.too_deep"

    @pytest.mark.claim(id="EXPR-1")
    def test_the_deepest_expression_fits_in_the_stated_stack(self):
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(len(inspect.stack(0)) + 650)
        try:
            assert evaluate("1*-abs(" * 100 + "1" + ")" * 100) == "-1"
        finally:
            sys.setrecursionlimit(limit)

    def test_depth_is_not_a_count(self):
        assert evaluate("(1)+1^1+" + "(" * 100 + "1" + ")" * 100) == "3"
        assert evaluate("1^1+(1)+" + "(" * 100 + "1" + ")" * 100) == "3"
        assert evaluate("(1^1)+" * 200 + "-" * 5_000 + "1") == "201"

    @pytest.mark.parametrize(
        ("term", "total"),
        [
            ("123456789", "246913578000"),
            ("1234.5678", "2469135.6"),
            ("$1,234.56", "2469120"),
            ("1.5e3", "3000000"),
        ],
    )
    def test_a_flat_sum_of_2000_numbers(self, term, total):
        assert evaluate("+".join([term] * 2_000)).partition("\n")[0] == total

    def test_long_honest_formulas(self):
        assert evaluate(f"mean({', '.join(['12.5', '13.25'] * 1_000)})") == "12.875"
        assert evaluate("+".join(f"100/1.005^{month}" for month in range(1, 361))) == "≈ 16679.1614392335"
        values = ", ".join(f"{n * 37 % 1_000}.5" for n in range(1_000))
        assert (evaluate(f"median({values})"), evaluate(f"pvariance({values})")) == ("500", "83333.25")
        assert evaluate("+".join(["sqrt(2)"] * 100)) == "≈ 141.42135623731"

    @pytest.mark.parametrize(
        "text",
        ["1e100000001", "1e-100000001", "1e999999999", "round(1, 10**9)", "exp(1e9)", "exp(-1e30)", "pi^1e9"],
    )
    def test_size(self, text):
        assert refusal(text).code == "expr.too_large"

    def test_a_tower_of_powers(self):
        check("9**9**9", "too_large", 2, "b*log10(a)")

    @pytest.mark.parametrize(
        "text",
        [
            "factorial(30000)",
            "factorial(10**9)",
            "comb(200000, 100000)",
            "perm(10^9, 20000)",
            "gcd(9^37000, 7^37000)",
            "9^37000 % 7^37000",
            "9^37000" + "*1" * 9_000,
            "+".join(["9^37000"] * 100),
            "+".join(["sqrt(2)"] * 2_000),
            "+".join(["sin(1)"] * 500),
        ],
        ids=lambda text: text[:20],
    )
    def test_work(self, text):
        assert refusal(text).code == "expr.too_costly"

    def test_a_refusal_points_at_the_step_that_could_not_be_paid_for(self, monkeypatch):
        positions = []
        for allowance in range(0, 20_000, 100):
            monkeypatch.setattr(cost, "ALLOWANCE", allowance)
            try:
                evaluate("1+-0.5")
            except Refused as refused:
                positions.append(refused.details["position"])
        # The tokens, the literal, its sign and the sum.
        assert list(dict.fromkeys(positions)) == [1, 4, 3, 2]

    def test_attempts_at_higher_precision_share_the_allowance(self):
        terms = "+".join(["sqrt(2)"] * 120)
        assert evaluate(terms).startswith("≈ 169.7")
        assert refusal(f"{terms} + sin(1e1000)").code == "expr.too_costly"
