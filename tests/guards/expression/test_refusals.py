import ast
from pathlib import Path

import pytest

from safetools.errors import Refused
from safetools.guards import expression
from safetools.guards.expression import evaluate


def refusal(text):
    with pytest.raises(Refused) as caught:
        evaluate(text)
    return caught.value


def check(text, code, position, advice):
    refused = refusal(text)
    assert (refused.code, refused.details) == (f"expr.{code}", {"position": position})
    assert refused.message.startswith(f"At position {position}: ")
    assert advice in refused.message


@pytest.mark.claim(id="EXPR-3")
@pytest.mark.parametrize(
    ("text", "position", "advice"),
    [
        ("100+10%", 4, "Send 100*(1+10%) for a share of what comes before it, or 100+10/100"),
        ("1.01 - 10 %", 6, "1.01*(1-10%)"),
        ("-100+-10%", 5, "(-100)*(1+-10%)"),
        ("1,000+5+(2+3)%", 8, "(1000+5)*(1+(2+3)%)"),
        ("5%*(100+10%)", 8, "100*(1+10%)"),
        ("9+" * 40 + "1%", 80, "(…)*(1+1%)"),
        ("2(1/3)", 2, "Send 2*(1/3) to multiply, or (2+1/3) for a mixed number"),
        ("1 1/2", 3, "Send 1*(1/2) to multiply, or (1+1/2)"),
        ("2(3+4)", 2, "2*(…)"),
        ("(1)(2)", 4, "a*(…)"),
        ("2sqrt(2)", 2, "2*sqrt"),
        ("2e", 2, "2*e"),
        ("(2)π", 4, "a*π"),
        ("1 000", 3, "no spaces"),
        ("1.2.3", 4, "at most one point"),
        ("1/2π", 4, "Send 1/(2*pi) or (1/2)*pi"),
        ("7 % -2π", 7, "two readings"),
        ("2^2π", 4, "Send 2^(2*pi) or (2^2)*pi"),
        ("100/15% of 240", 9, "a/(15% of b)"),
        ("2^15% of 240", 7, "two readings"),
        ("log(100)", 1, "Send ln(100), log10(100) or log(100, base)"),
        ("3,14", 2, "Send 3.14"),
        ("0,500", 2, "Send 0.500"),
        ("1234,567", 5, "neither groups thousands"),
        ("1,2345", 2, "neither groups thousands"),
        ("1.000,500", 6, "neither groups thousands"),
        ("sum([1,200], 5)", 7, "neither groups thousands"),
        ("3:4", 2, "Send 3/4 for a ratio, or 3+4/60"),
        ("3 x 4", 3, "3 * 4"),
        ("3X4", 2, "3 * 4"),
        ("max(1,200, 900)", 5, 'send "1200" or "1, 200"'),
        ("max(1,000)", 5, '"1000"'),
        ("max(1,000, 2,500)", 12, '"2500" or "2, 500"'),
        ("sum([100,200,300])", 6, '"100, 200, 300"'),
        ("round(1,234)", 7, '"1234" or "1, 234"'),
        ("max(1,05)", 6, "no leading 0"),
        ("7%(3)", 3, "a % (b)"),
        ("(5+5)%-3", 6, "(a) % (-b)"),
        ("3!!", 3, "(3!)!"),
        ("2²^3", 3, "brackets"),
        ("2^3²⁻¹", 5, "brackets"),
    ],
)
def test_two_readings(text, position, advice):
    check(text, "ambiguous", position, advice)


@pytest.mark.claim(id="EXPR-1")
@pytest.mark.parametrize(
    ("text", "code", "position", "advice"),
    [
        ("__import__('os')", "character", 1, '"_" is not arithmetic'),
        ("1_0", "character", 2, "Send only numbers"),
        ("1+٣", "character", 3, '"٣"'),
        ("1+.", "character", 3, '"."'),
        ("1\x1b+1", "character", 2, "⟦U+001B⟧"),
        ("1\ud800", "character", 2, "⟦U+D800⟧"),
        ("1½", "character", 2, "1 + 1/2"),
        (r"\frac{1}{2}", "character", 1, "LaTeX"),
        ("√4", "character", 1, "sqrt(x)"),
        ("（１＋２）万", "character", 6, "3*10^4"),
        ("x+1", "name", 1, '"x" is a variable'),
        ("2x", "name", 2, '"x" is a variable'),
        ("5 km + 3 m", "name", 3, '"km"'),
        ("what is 2+2", "name", 1, '"what"'),
        ("0x1f", "name", 2, '"x1f"'),
        ("17 mod 5", "name", 4, "17 % 5"),
        ("1/2 of 10", "name", 5, "Send * in its place"),
        ("eval(1)", "name", 1, 'no function "eval". Use one of: sqrt, cbrt'),
        ("math.inf", "name", 1, '"math.inf"'),
        ("", "syntax", 1, "A number is missing"),
        ("1+", "syntax", 3, "A number is missing"),
        ("2××3", "syntax", 3, "A number is missing"),
        ("2*²", "syntax", 3, "A number is missing"),
        ("2*(1+2]", "syntax", 3, 'Add its ")"'),
        ("[1,000", "syntax", 1, 'Add its "]"'),
        ("1,000)", "syntax", 6, "closes nothing"),
        ("1+2=3", "syntax", 4, "one side"),
        ("1==", "syntax", 2, "one side"),
        ("(1=)", "syntax", 3, "one side"),
        ("sin 30", "syntax", 1, "sin(30°)"),
        ("$1+€2", "currency", 4, "$ and € are different"),
        ("1+$+2", "currency", 3, "not beside an amount"),
        ("1+sqrt(1, 2)", "arguments", 3, "sqrt does not take 2 values. Send it as sqrt(16)."),
        ("max(1)", "arguments", 1, "max does not take 1 value."),
        ("log(1, 2, 3)", "arguments", 1, "log(8, 2)"),
    ],
)
def test_no_reading(text, code, position, advice):
    check(text, code, position, advice)


@pytest.mark.parametrize("text", ["1/0", "1//0", "1%0", "π/0.0", "0^-1", "0^-0.5"])
def test_division_by_zero(text):
    check(text, "division_by_zero", 2, "divisor")


@pytest.mark.parametrize(
    ("text", "position", "advice"),
    [
        ("(-8)**(1/3)", 5, "cbrt(-8)"),
        ("sqrt(-1)", 1, "square root"),
        ("sqrt(-pi)", 1, "square root"),
        ("ln(0)", 1, "above 0"),
        ("log(-8, -2)", 1, "above 0"),
        ("log(8, 0)", 1, "above 0"),
        ("log(8, 1)", 1, "base 1"),
        ("asin(1.0001)", 1, "-1 to 1"),
        ("acos(-pi)", 1, "-1 to 1"),
        ("2.5!", 4, "whole numbers"),
        ("gcd(pi, 2)", 1, "whole numbers"),
        ("round(1, 0.5)", 1, "whole numbers"),
        ("(-1)!", 5, "negative"),
    ],
)
def test_no_real_value(text, position, advice):
    check(text, "domain", position, advice)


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

    def test_depth_is_not_a_count(self):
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

    def test_attempts_at_higher_precision_share_the_budget(self):
        terms = "+".join(["sqrt(2)"] * 120)
        assert evaluate(terms).startswith("≈ 169.7")
        assert refusal(f"{terms} + sin(1e1000)").code == "expr.too_costly"
