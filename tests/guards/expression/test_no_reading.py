"""Text that has no reading or no value, and what the model is told.

A row is a code, a message, and the texts that get it, each with its position.
"""

import pytest

from safetools.errors import Refused
from safetools.guards.expression import evaluate

REFUSALS = [
    (
        "expr.arguments",
        "sqrt does not take 2 values. Use it as in sqrt(16).",
        {"1+sqrt(1, 2)": 3, "sqrt(1,2,345)": 1},
    ),
    ("expr.arguments", "log does not take 3 values. Use it as in log(8, 2).", {"log(1, 2, 3)": 1}),
    ("expr.arguments", "mean does not take 1 value. Use it as in mean(1, 2, 3).", {"mean(1+2+3)": 1}),
    (
        "expr.arguments",
        "max does not take 1 value. Use it as in max(1, 2, 3).",
        {"max(1-2)": 1, "max(2!)": 1},
    ),
    ("expr.arguments", "pow does not take 1 value. Use it as in pow(2, 10).", {"pow(2)": 1}),
    (
        "expr.character",
        '"_" is not arithmetic. Send only numbers, operators and functions, as in (12 + 8) * 3.',
        {"__import__('os')": 1, "1_0": 2},
    ),
    (
        "expr.character",
        '"٣" is not arithmetic. Send only numbers, operators and functions, as in (12 + 8) * 3.',
        {"1+٣": 3},
    ),
    (
        "expr.character",
        '"." is not arithmetic. Send only numbers, operators and functions, as in (12 + 8) * 3.',
        {"1+.": 3},
    ),
    (
        "expr.character",
        '"⟦U+001B⟧" is not arithmetic. Send only numbers, operators and functions, as in (12 + 8) * 3.',
        {"1\x1b+1": 2},
    ),
    (
        "expr.character",
        '"⟦U+D800⟧" is not arithmetic. Send only numbers, operators and functions, as in (12 + 8) * 3.',
        {"1\ud800": 2},
    ),
    (
        "expr.character",
        '"½" is not arithmetic. Send a fraction in brackets, as in (1+1/2) for 1½.',
        {"1½": 2},
    ),
    (
        "expr.character",
        '"\\" is not arithmetic. LaTeX is not read. Send ((1)/(2)) for \\frac{1}{2}, and * for \\times.',
        {"\\frac{1}{2}": 1},
    ),
    ("expr.character", '"√" is not arithmetic. Send sqrt(x) or cbrt(x).', {"√4": 1}),
    ("expr.character", '"万" is not arithmetic. Send 3e4 for 3万, and 3e8 for 3亿.', {"（１＋２）万": 6}),
    ("expr.character", '"{" is not arithmetic. Send round brackets, as in 2^(10) for 2^{10}.', {"{1+2}": 1}),
    ("expr.character", '"‰" is not arithmetic. Send 5e-3 for 5‰.', {"5‰": 2}),
    ("expr.character", '"|" is not arithmetic. For an absolute value send abs(x).', {"|3|": 1}),
    (
        "expr.character",
        '"|" is not arithmetic. Bitwise and logical operators are not computed. For an OR of numbers that '
        "share no bit, send their sum.",
        {"12 | 3": 4, "1|2|4": 2, "1<2 || 2<1": 5},
    ),
    (
        "expr.character",
        '"&" is not arithmetic. Bitwise and logical operators are not computed. For the lowest n bits of a, '
        "send (a) % 2**(n).",
        {"0xFF & 15": 6},
    ),
    ("expr.character", '"<<" is not arithmetic. For a << n send (a) * 2**(n).', {"1 << 12": 3}),
    ("expr.character", '">>" is not arithmetic. For a >> n send (a) // 2**(n).', {"4096>>2": 5}),
    (
        "expr.character",
        '"~" is not arithmetic. For a bitwise NOT send (-1 - (a)). If it means about, leave it out.',
        {"~5": 1},
    ),
    ("expr.character", '"<>" is not arithmetic. For not equal send !=.', {"1<>2": 2}),
    (
        "expr.name",
        '"xor" is a variable, unit or word, which is not read. Bitwise and logical operators are not '
        "computed.",
        {"5 xor 3": 3, "xor(5, 3)": 1},
    ),
    (
        "expr.syntax",
        "A comparison has no value to go on with. Send only one, outside any brackets.",
        {"1<2<3": 4, "(1<2)+1": 3, "max(1 == 1, 2)": 7},
    ),
    (
        "expr.precision",
        "The two sides are approximate, and too close to tell apart. Send round(x, 30) for each.",
        {"sqrt(2)^2 == 2": 11, "pi < pi": 4},
    ),
    (
        "expr.domain",
        "A sample needs two values or more. Send them all, as in stdev(1, 2, 3).",
        {"stdev([5])": 1, "variance(5)": 1},
    ),
    ("expr.character", '"–" is not arithmetic. For a minus send -.', {"5–3": 2}),
    ("expr.character", '"·" is not arithmetic. Send * to multiply, or . for a decimal point.', {"2·3": 2}),
    (
        "expr.character",
        '"、" is not arithmetic. Between a function\'s values send a comma and a space.',
        {"sum(1、2)": 6},
    ),
    (
        "expr.character",
        '"`" is not arithmetic. Send only numbers, operators and functions, as in (12 + 8) * 3.',
        {"`": 1},
    ),
    (
        "expr.currency",
        "$ and € are different currencies. Send plain numbers and the rate.",
        {"$1+€2": 4, "$1+$2+€3": 7},
    ),
    ("expr.currency", "$ is not beside an amount. Send plain numbers.", {"1+$+2": 3, "1+$": 3}),
    ("expr.currency", "€ and $ are different currencies. Send plain numbers and the rate.", {"€1+$2": 4}),
    (
        "expr.division_by_zero",
        "Division by zero has no value. Check the divisor.",
        {"1/0": 2, "1//0": 2, "1%0": 2, "π/0.0": 2, "0^-1": 2, "0^-0.5": 2, "1+2*3/0": 6, "1+0⁻¹": 4},
    ),
    (
        "expr.domain",
        "A negative number has no square root, and only whole powers. For a cube root send cbrt(x), as in"
        " cbrt(-8).",
        {"(-8)**(1/3)": 5, "sqrt(-1)": 1, "sqrt(-pi)": 1, "1+(-2)^0.5": 7, "(-2)^pi": 5, "(-pi)^0.5": 6},
    ),
    (
        "expr.domain",
        "A logarithm takes only numbers above 0. Check the signs.",
        {"ln(0)": 1, "log(-8, -2)": 1, "log(8, 0)": 1, "log(0, 2)": 1, "log(8, -2)": 1, "ln(-pi)": 1},
    ),
    (
        "expr.domain",
        "A logarithm has no base 1. Send log(x, base), with the base second.",
        {"log(8, 1)": 1, "log(1, 1)": 1},
    ),
    (
        "expr.domain",
        "asin and acos take a number from -1 to 1. Check the ratio.",
        {"asin(1.0001)": 1, "acos(-pi)": 1},
    ),
    (
        "expr.domain",
        "This takes exact whole numbers only. If rounding is meant, send round(x) for x.",
        {"2.5!": 4, "gcd(pi, 2)": 1, "round(1, 0.5)": 1, "1+2.5!": 6},
    ),
    (
        "expr.domain",
        "This counts things, so it takes no negative number. Check the signs.",
        {"(-1)!": 5, "1+(-1)!": 7, "comb(2, -1)": 1},
    ),
    (
        "expr.name",
        '"x" is a variable, unit or word, which is not read. Send only numbers, operators and functions, '
        "as in (12 + 8) * 3.",
        {"x+1": 1, "2x": 2, "2x+1": 2},
    ),
    (
        "expr.name",
        '"km" is a variable, unit or word, which is not read. Send only numbers, operators and functions,'
        " as in (12 + 8) * 3.",
        {"5 km + 3 m": 3},
    ),
    (
        "expr.name",
        '"what" is a variable, unit or word, which is not read. Send only numbers, operators and '
        "functions, as in (12 + 8) * 3.",
        {"what is 2+2": 1},
    ),
    (
        "expr.name",
        '"xg" is a variable, unit or word, which is not read. Send only numbers, operators and '
        "functions, as in (12 + 8) * 3.",
        {"0xg": 2},
    ),
    (
        "expr.name",
        '"mod" is a variable, unit or word, which is not read. Send % in its place, with a space each side.',
        {"17 mod 5": 4, "7 mod (3)": 3},
    ),
    (
        "expr.name",
        '"of" is a variable, unit or word, which is not read. Send * in its place.',
        {"1/2 of 10": 5, "1/2 of (3)": 5, "of 3": 1, "5 % of 3 of 2": 10},
    ),
    (
        "expr.name",
        'There is no function "eval". Use one of: sqrt, cbrt, abs, round, floor, ceil, min, max, sum, '
        "mean, median, stdev, pstdev, variance, pvariance, pow, exp, ln, log10, lg, log2, log, sin, cos, "
        "tan, asin, acos, atan, radians, degrees, factorial, comb, perm, gcd, lcm, arcsin, arccos, arctan, "
        "days.",
        {"eval(1)": 1},
    ),
    (
        "expr.name",
        '"math.inf" is a variable, unit or word, which is not read. Send only numbers, operators and '
        "functions, as in (12 + 8) * 3.",
        {"math.inf": 1},
    ),
    (
        "expr.name",
        '"xy" is a variable, unit or word, which is not read. Send only numbers, operators and functions,'
        " as in (12 + 8) * 3.",
        {"2xy": 2},
    ),
    (
        "expr.name",
        'There is no function "x". Use one of: sqrt, cbrt, abs, round, floor, ceil, min, max, sum, mean, '
        "median, stdev, pstdev, variance, pvariance, pow, exp, ln, log10, lg, log2, log, sin, cos, tan, "
        "asin, acos, atan, radians, degrees, factorial, comb, perm, gcd, lcm, arcsin, arccos, arctan, days.",
        {"x(3)": 1},
    ),
    (
        "expr.name",
        '"a" is a variable, unit or word, which is not read. Send only numbers, operators and functions, '
        "as in (12 + 8) * 3.",
        {"a": 1},
    ),
    (
        "expr.name",
        '"z" is a variable, unit or word, which is not read. Send only numbers, operators and functions, '
        "as in (12 + 8) * 3.",
        {"z": 1},
    ),
    (
        "expr.name",
        '"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa…" is a variable, unit or word, which is not read. Send'
        " only numbers, operators and functions, as in (12 + 8) * 3.",
        {"a" * 41: 1},
    ),
    (
        "expr.precision",
        "The digits of this cannot be made certain. It may have no value, like tan(90°), or need too many"
        " digits. If it rounds an approximate x that is exactly whole or half, send round(x, 30) for that"
        " x.",
        {
            "1+tan(90°)": 3,
            "2+floor(sqrt(2)^2)": 3,
            "sqrt(2)^2 * 0.5000000000000025": 1,
            "1+abs(pi-pi)+1e-2000-1": 1,
        },
    ),
    (
        "expr.syntax",
        "A number is missing here. Send only numbers, operators and functions, as in (12 + 8) * 3.",
        {"": 1, "1+": 3, "2××3": 3, "2*²": 3, "1 +": 4, "1 +  ": 6, ")": 1, "2*)": 3},
    ),
    ("expr.syntax", 'This bracket is not closed. Add its ")".', {"2*(1+2]": 3, "1+2*(3": 5, "1+sqrt(4": 7}),
    ("expr.syntax", 'This bracket is not closed. Add its "]".', {"[1,000": 1, "(1+[2)": 4}),
    (
        "expr.syntax",
        "This bracket closes nothing. Remove it, or add its partner.",
        {"1,000)": 6, "1]": 2, "1)+1,000": 2},
    ),
    (
        "expr.syntax",
        "Equations are not solved. Send one side, or compare the two with ==, <= or >=.",
        {"1+2=3": 4, "1==": 2, "(1=)": 3},
    ),
    (
        "expr.syntax",
        "sin needs brackets straight after it, as in sin(30°). A power goes after them.",
        {"sin 30": 1, "1+sin²(3)": 3},
    ),
    (
        "expr.too_costly",
        "This is too much work for one call. Send it in parts, or use smaller numbers.",
        {"1+factorial(10**9)": 3, "1+(10**9)!": 10},
    ),
    (
        "expr.too_deep",
        "Brackets and powers nest more than 100 deep. Send the inner part first.",
        {
            "(" * 101 + "1": 101,
            "1^" * 101 + "1": 202,
            "1,0" + "(" * 101: 104,
            "abs(" * 101 + "1": 404,
            "1,0" + "abs(" * 101: 407,
            "(1)+" + "(" * 101: 105,
            "1^1+" + "(" * 101: 105,
        },
    ),
    (
        "expr.too_large",
        "A value is above 1e100000000 in size, or nearer to zero than 1e-100000000. Work with its "
        "logarithm: send b*log10(a) for a^b.",
        {
            "9**9**9": 2,
            "1+1e999999999": 3,
            "1+9⁹⁹⁹⁹⁹⁹⁹⁹⁹": 4,
            "2+pi^1e9": 5,
            "1+1e100000000+1e100000000": 14,
            "1+9*(1e-50000000)^2/1e5": 20,
        },
    ),
    (
        "expr.too_long",
        "An expression has at most 20,000 characters. Send it in parts.",
        {"1" * 20_001: 20001},
    ),
]
# Plain numbers: pytest escapes other ids again at each collection, and mutmut then cannot find the test.
IDS = [str(number) for number in range(len(REFUSALS))]


@pytest.mark.claim(id="EXPR-1")
@pytest.mark.parametrize(("code", "message", "texts"), REFUSALS, ids=IDS)
def test_the_code_position_and_message(code, message, texts):
    for text, position in texts.items():
        with pytest.raises(Refused) as caught:
            evaluate(text)
        assert caught.value.text == f"Error [{code}]: At position {position}: {message}"
        assert caught.value.details == {"position": position}
