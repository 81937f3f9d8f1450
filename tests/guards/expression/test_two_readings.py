"""Text that has two readings, and what the model is told.

A row is a code, a message, and the texts that get it, each with its position.
"""

import pytest

from safetools.errors import Refused
from safetools.guards.expression import evaluate

REFUSALS = [
    (
        "expr.ambiguous",
        "A percent that is added or taken away has two readings. Send 100*(1+10%) for a share of what "
        "comes before it, or 100+10/100 for the plain number.",
        {"100+10%": 4, "5%*(100+10%)": 8},
    ),
    (
        "expr.ambiguous",
        "A percent that is added or taken away has two readings. Send 1.01*(1-10%) for a share of what "
        "comes before it, or 1.01-10/100 for the plain number.",
        {"1.01 - 10 %": 6},
    ),
    (
        "expr.ambiguous",
        "A percent that is added or taken away has two readings. Send (-100)*(1+-10%) for a share of what"
        " comes before it, or -100+-10/100 for the plain number.",
        {"-100+-10%": 5},
    ),
    (
        "expr.ambiguous",
        "A percent that is added or taken away has two readings. Send (1000+5)*(1+(2+3)%) for a share of "
        "what comes before it, or 1000+5+(2+3)/100 for the plain number.",
        {"1,000+5+(2+3)%": 8},
    ),
    (
        "expr.ambiguous",
        "An operator is missing. Send 2*(1/3) to multiply, or (2+1/3) for a mixed number.",
        {"2(1/3)": 2, "2(1/3)+1": 2},
    ),
    (
        "expr.ambiguous",
        "An operator is missing. Send 1*(1/2) to multiply, or (1+1/2) for a mixed number.",
        {"1 1/2": 3, "1 1/2+3+4": 3},
    ),
    (
        "expr.ambiguous",
        "An operator is missing. To multiply put * here, and put brackets round a product that divides, "
        "as in 6/(2*(1+2)).",
        {
            "2(3+4)": 2,
            "(1)(2)": 4,
            "2sqrt(2)": 2,
            "2e": 2,
            "(2)π": 4,
            "2(1/3+4)": 2,
            "2(1/3)^2": 2,
            "π2": 2,
            "30°pi": 4,
            "2 math.pi": 3,
            "1 math.sqrt(2)": 3,
            "pi pi": 4,
            "1 [2]": 3,
        },
    ),
    (
        "expr.ambiguous",
        "An operator is missing. Add one, or write one number with no spaces and at most one point.",
        {
            "1 000": 3,
            "1.2.3": 4,
            "1 1/2^2": 3,
            "1.5 1/2": 5,
            "1 1.5/2": 3,
            "1 1/2.5": 3,
            "1 1*2": 3,
            "  1 2": 5,
            "1 2⁻¹": 3,
        },
    ),
    (
        "expr.ambiguous",
        "A product with no * has two readings after a division or power. Send 1/(2*pi) or (1/2)*pi.",
        {"1/2π": 4},
    ),
    (
        "expr.ambiguous",
        "A product with no * has two readings after a division or power. Send 7 % -(2*pi) or (7 % -2)*pi.",
        {"7 % -2π": 7},
    ),
    (
        "expr.ambiguous",
        "A product with no * has two readings after a division or power. Send 2^(2*pi) or (2^2)*pi.",
        {"2^2π": 4},
    ),
    (
        "expr.ambiguous",
        "A product with no * has two readings after a division or power. Send a/(b*c) or (a/b)*c.",
        {"100/15% of 240": 9, "2^15% of 240": 7, "1/2π^2": 4, "1/5% of -3": 6},
    ),
    (
        "expr.ambiguous",
        "log can mean base e or base 10. Send ln(100), log10(100) or log(100, base).",
        {"log(100)": 1},
    ),
    (
        "expr.ambiguous",
        "This comma neither groups thousands nor separates a function's values. Send decimals with a "
        "point, as in 3.14, numbers without commas, and one expression in each call.",
        {"3,14": 2},
    ),
    (
        "expr.ambiguous",
        "This comma neither groups thousands nor separates a function's values. Send decimals with a "
        "point, as in 0.500, numbers without commas, and one expression in each call.",
        {"0,500": 2},
    ),
    (
        "expr.ambiguous",
        "This comma neither groups thousands nor separates a function's values. Send decimals with a "
        "point, as in 1234.567, numbers without commas, and one expression in each call.",
        {"1234,567": 5},
    ),
    (
        "expr.ambiguous",
        "This comma neither groups thousands nor separates a function's values. Send decimals with a "
        "point, as in 1.2345, numbers without commas, and one expression in each call.",
        {"1,2345": 2},
    ),
    (
        "expr.ambiguous",
        "This comma neither groups thousands nor separates a function's values. Send decimals with a "
        "point, as in 1234.56, numbers without commas, and one expression in each call.",
        {
            "1.000,500": 6,
            "1.234,56": 6,
            "12,34,567": 3,
            "1,2.5": 2,
            "1,²": 2,
            "123456789012345678901,1": 22,
            "1,2,3": 2,
        },
    ),
    (
        "expr.ambiguous",
        "This comma neither groups thousands nor separates a function's values. Send decimals with a "
        "point, as in 1.200, numbers without commas, and one expression in each call.",
        {"sum([1,200], 5)": 7, "sum((1,200])": 7, "max([1,200]*2, 5)": 7},
    ),
    (
        "expr.ambiguous",
        "A colon has two readings. Send (3/4) for a ratio, or (3+4/60) for hours.",
        {"3:4": 2},
    ),
    (
        "expr.ambiguous",
        "x can be a variable or a times sign. To multiply send * in its place, as in 3 * 4.",
        {"3 x 4": 3, "3X4": 2, "3x4.5": 2, "3x4x5": 2, "3 x (4)": 3, "2x2": 2},
    ),
    (
        "expr.ambiguous",
        '"1,200" can be one number or several. In a call, leave out thousands commas and put a space '
        'after the others: send "1200" or "1, 200".',
        {"max(1,200, 900)": 5, "max(1,200, 900": 5, "max(1,200*sum([1, 2], 3), 4)": 5},
    ),
    (
        "expr.ambiguous",
        '"1,000" can be one number or several. In a call, leave out thousands commas and put a space '
        'after the others: send "1000" or "1, 000".',
        {"max(1,000)": 5},
    ),
    (
        "expr.ambiguous",
        '"2,500" can be one number or several. In a call, leave out thousands commas and put a space '
        'after the others: send "2500" or "2, 500".',
        {"max(1,000, 2,500)": 12},
    ),
    (
        "expr.ambiguous",
        '"100,200,300" can be one number or several. In a call, leave out thousands commas and put a '
        'space after the others: send "100200300" or "100, 200, 300".',
        {"sum([100,200,300])": 6},
    ),
    (
        "expr.ambiguous",
        '"1,234" can be one number or several. In a call, leave out thousands commas and put a space '
        'after the others: send "1234" or "1, 234".',
        {"round(1,234)": 7},
    ),
    (
        "expr.ambiguous",
        "A value has no leading 0. Send a point for decimals, and a space after each comma.",
        {"max(1,05)": 6, "1+max(2, 1,05)": 11},
    ),
    (
        "expr.ambiguous",
        "An operator is missing. Send a% * (b) for a percentage, or a % (b) with spaces for a remainder.",
        {"7%(3)": 3},
    ),
    (
        "expr.ambiguous",
        "This % has two readings. Send (a%)-b for a percent, or a % -b for a remainder.",
        {"(5+5)%-3": 6, "5²%-3": 3, "pi%-1": 3},
    ),
    (
        "expr.ambiguous",
        "This operator follows another. Show the order with brackets, as in (3!)! or (2²)^3.",
        {"3!!": 3, "2²^3": 3, "2^3²⁻¹": 5, "2!⁻": 3, "2⁺": 2},
    ),
    (
        "expr.ambiguous",
        "A division by a/b has two readings. Send ÷ (a/b) to divide by the fraction, or ÷ a ÷ b to divide"
        " twice.",
        {"3/4 ÷ 1/2": 5, "6÷2/3": 2, "3/4 / 1/2": 5, "３÷１／２": 2},
    ),
    (
        "expr.ambiguous",
        "This reads as the remainder after dividing by a percent. Send 20% + 5% to add percents, with no "
        "space before either %, or 20 % (5%) for the remainder.",
        {"20 % + 5 %": 4, "10% 20%": 3, "1+5%3%": 4, "1 % 5% of 3": 3},
    ),
    (
        "expr.ambiguous",
        "A plain number beside degrees has two readings. Put ° on each angle, as in sin(90°-30°).",
        {
            "90-30°": 6,
            "sin(30°+15)": 7,
            "1+2+(3*4)°": 10,
            "max(1, 2-3°)": 11,
            "3°-2=": 2,
            "2*(5+3°)": 7,
            "1<2-3°": 6,
        },
    ),
    (
        "expr.ambiguous",
        "radians and ° would each convert this angle. Send radians(30) or 30°, not both.",
        {"1+radians(30°)": 3},
    ),
    (
        "expr.ambiguous",
        "This % has two readings. Send (a%)+b for a percent, or a % +b for a remainder.",
        {"5!%+3": 3},
    ),
    (
        "expr.ambiguous",
        "This comma neither groups thousands nor separates a function's values. Send decimals with a "
        "point, as in 1.2, numbers without commas, and one expression in each call.",
        {"1,2": 2, "sum([1, 2))": 7, "sum([1, 2]": 7, "sum([1,2], 3)": 7},
    ),
    (
        "expr.ambiguous",
        "This comma neither groups thousands nor separates a function's values. Send decimals with a "
        "point, as in 12345678901234567890.1, numbers without commas, and one expression in each call.",
        {"12345678901234567890,1": 21},
    ),
    (
        "expr.ambiguous",
        "A product with no * has two readings after a division or power. Send 3*1/(2*pi) or (3*1/2)*pi.",
        {"1+3*1/2π+3": 8},
    ),
    (
        "expr.ambiguous",
        "A product with no * has two readings after a division or power. Send 2*3^(2*pi) or (2*3^2)*pi.",
        {"2*3^2π": 6},
    ),
    (
        "expr.ambiguous",
        "A colon has two readings. Send ((a)/(b)) for a ratio, or ((a)+(b)/60) for hours.",
        {"1/2:1/3": 4, "1:2*3": 2, "1.5:2": 4, "1:2.5": 2, "2*1:2": 4},
    ),
    (
        "expr.ambiguous",
        "A colon has two readings. Send (1/2) for a ratio, or (1+2/60) for hours.",
        {"1:2=": 2},
    ),
    (
        "expr.ambiguous",
        "An operator is missing. For minutes of arc send (30+15/60)° in place of 30°15'.",
        {"30°15'": 4},
    ),
    (
        "expr.ambiguous",
        "log can mean base e or base 10. Send ln(1000), log10(1000) or log(1000, base).",
        {"log(1,000)": 1},
    ),
    (
        "expr.ambiguous",
        "log can mean base e or base 10. Send ln(max(1, 2) % 3), log10(max(1, 2) % 3) or log(max(1, 2) % "
        "3, base).",
        {"log(max(1, 2) % 3)": 1},
    ),
    (
        "expr.ambiguous",
        "log can mean base e or base 10. Send ln(10% of 5), log10(10% of 5) or log(10% of 5, base).",
        {"log(10% of 5)": 1},
    ),
    (
        "expr.ambiguous",
        '"1,200,300" can be one number or several. In a call, leave out thousands commas and put a space '
        'after the others: send "1200300" or "1, 200, 300".',
        {"max(1,200,300, 4,500)": 5},
    ),
    (
        "expr.ambiguous",
        '"1,000,200" can be one number or several. In a call, leave out thousands commas and put a space '
        'after the others: send "1000200" or "1, 000, 200".',
        {"max(1,000,200, 5)": 5},
    ),
    (
        "expr.ambiguous",
        "A percent that is added or taken away has two readings. Send 3*(1+1%) for a share of what comes "
        "before it, or 3+1/100 for the plain number.",
        {"100*5%+(3+1%)": 10},
    ),
    (
        "expr.ambiguous",
        "A percent that is added or taken away has two readings. Send 2*(1+-10%) for a share of what "
        "comes before it, or 2+-10/100 for the plain number.",
        {"2+-10%": 2},
    ),
    (
        "expr.ambiguous",
        "A percent that is added or taken away has two readings. Send (…)*(1+1%) for a share of what "
        "comes before it, or …+1/100 for the plain number.",
        {"9+" * 40 + "1%": 80, "9+" * 29 + "111+1%": 62},
    ),
    (
        "expr.ambiguous",
        "A percent that is added or taken away has two readings. Send "
        "(9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+11)*(1+1%) for a share of what comes "
        "before it, or 9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+9+11+1/100 for the plain "
        "number.",
        {"9+" * 29 + "11+1%": 61},
    ),
    (
        "expr.ambiguous",
        '"1,200,200,200,200,200,200,200,200,200,20…" can be one number or several. In a call, leave out '
        'thousands commas and put a space after the others: send "1200200200200200200200200200200200200" '
        'or "1, 200, 200, 200, 200, 200, 200, 200, 20…".',
        {"max(1" + ",200" * 12 + ", 5)": 5},
    ),
    (
        "expr.ambiguous",
        "This != has two readings. Send a != b with spaces, or a! == b for a factorial.",
        {"5!=120": 2, "(2+3)!= 120": 6, "5!==120": 2},
    ),
    (
        "expr.ambiguous",
        "With a 0x, 0o or 0b number, ^ can be a power or a bitwise XOR. Send ** for a power. XOR is not "
        "computed.",
        {"0xFF ^ 0x0F": 6, "5^0b11": 2, "(0o17+1)^3": 9},
    ),
]
# Plain numbers: pytest escapes other ids again at each collection, and mutmut then cannot find the test.
IDS = [str(number) for number in range(len(REFUSALS))]


@pytest.mark.claim(id="EXPR-3")
@pytest.mark.parametrize(("code", "message", "texts"), REFUSALS, ids=IDS)
def test_the_code_position_and_message(code, message, texts):
    for text, position in texts.items():
        with pytest.raises(Refused) as caught:
            evaluate(text)
        assert caught.value.text == f"Error [{code}]: At position {position}: {message}"
        assert caught.value.details == {"position": position}
