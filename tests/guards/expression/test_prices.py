"""What each kind of step is charged.

The prices decide which expressions are refused, on every machine alike. fuzz/expression checks that they keep
an expression within its time: run it deeply before lowering one here.
"""

import pytest

from safetools.errors import Refused
from safetools.guards.expression import cost, evaluate


@pytest.mark.claim(id="EXPR-4")
@pytest.mark.parametrize(
    ("text", "price"),
    [
        ("1+2", 1_800),
        ("1000*2", 1_800),
        ("2^128*2^126", 9_828),
        ("2^128*2^127", 11_470),
        ("0.25", 2_400),
        ("1.5e3", 6_975),
        ("1/3", 3_367),
        ("-$1,000*5%", 9_307),
        ("(1)+[2]+5%", 7_654),
        ("sum([1, 2])", 9_750),
        ("7^900+7^800", 16_671),
        ("7^900-1/7^800", 42_921),
        ("7^900*7^800", 32_579),
        ("(7/3)^900*(5/11)^800", 89_584),
        ("7^900 // 3^800", 20_742),
        ("7^900 % 3^800", 21_942),
        ("7^30000*7^30000", 2_207_456),
        ("7^20000 // 3^30000", 5_311_299),
        ("7^20000 % 3^30000", 5_630_283),
        ("2^0.5", 45_443),
        ("(-1)^3", 4_650),
        ("(7^9000)^1", 304_601),
        ("2^120000", 4_093_134),
        ("2^120001", 213_837),
        ("2^-12000", 55_554),
        ("2^-12001", 84_767),
        ("1.5^4642", 56_579),
        ("1.5^4643", 81_316),
        ("sqrt(2^11998)", 1_049_244),
        ("sqrt(2^11999)", 88_173),
        ("sqrt(2)", 45_893),
        ("sqrt(pi)", 43_101),
        ("pi^0.3", 197_940),
        ("pi^-3", 49_373),
        ("pi^65535", 90_255),
        ("pi^65536", 220_386),
        ("(-pi)^65537", 229_508),
        ("abs(pi)", 36_486),
        ("floor(pi)", 8_865),
        ("round(2.675, 2)", 19_147),
        ("exp(2)", 79_041),
        ("ln(2)", 125_076),
        ("log(7^900, 7^30)", 25_971),
        ("log(3, 2)", 239_469),
        ("log(pi, 2)", 238_314),
        ("sin(1)", 160_880),
        ("cos(1)", 160_880),
        ("atan(1)", 135_305),
        ("asin(0.5)", 201_520),
        ("sin(1e100)", 300_898),
        ("sin(1e1000)", 2_794_567),
        ("sin(2^127)", 164_979),
        ("sin(2^128)", 298_952),
        ("floor(pi*2^126)", 52_279),
        ("floor(pi*2^127)", 52_281),
        ("sin(pi)", 394_275),
        ("2^40*sin(pi)", 2_981_583),
        ("2^43*sin(pi)", 2_981_592),
        ("100!", 17_237),
        ("perm(1000, 30)", 16_237),
        ("comb(1000, 30)", 31_466),
        ("comb(1000, 970)", 31_466),
        ("comb(1000, 400)", 292_450),
        ("gcd(7^900, 7^800)", 49_865),
        ("max(pi, pi)", 80_360),
        ("1e100000*pi", 234_909),
        ("7" * 39, 900),
        ("7" * 40, 2_453),
        ("7" * 300 + "." + "3" * 200, 14_066),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_expression_costs_exactly_its_price(text, price, monkeypatch):
    reply = evaluate(text)
    monkeypatch.setattr(cost, "BUDGET", price)
    assert evaluate(text) == reply
    monkeypatch.setattr(cost, "BUDGET", price - 1)
    with pytest.raises(Refused) as caught:
        evaluate(text)
    assert caught.value.code == "expr.too_costly"


def test_a_refusal_points_at_the_step_that_could_not_be_paid_for(monkeypatch):
    positions = []
    for budget in range(0, 20_000, 100):
        monkeypatch.setattr(cost, "BUDGET", budget)
        try:
            evaluate("1+-0.5")
        except Refused as refusal:
            positions.append(refusal.details["position"])
    # The tokens, the literal, its sign and the sum.
    assert list(dict.fromkeys(positions)) == [1, 4, 3, 2]
