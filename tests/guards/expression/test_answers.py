import decimal
import json
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import mpmath
import pytest

from fuzz.expression.oracles import says
from safetools.errors import Refused
from safetools.guards.expression import evaluate


def table(text):
    """Lines of `expression -> first line of the reply`."""
    return pytest.mark.parametrize(
        ("text", "value"), [tuple(line.strip().split(" -> ")) for line in text.strip().splitlines()]
    )


def first_line(text):
    return evaluate(text).partition("\n")[0]


@pytest.mark.claim(id="EXPR-2")
@table("""
    0.1+0.2 -> 0.3
    1/3*27 -> 9
    2.5*4 -> 10
    11.0 * 1.15^2 -> 14.5475
    -2**2 -> -4
    2**3**2 -> 512
    2**-1 -> 0.5
    (1/2)^-3 -> 8
    (-2/3)^-3 -> -3.375
    --+-2 -> -2
    --2 -> 2
    8-3-2 -> 3
    8/4/2 -> 1
    2+3*4 -> 14
    -7 % 3 -> 2
    7.5 % (-2) -> -0.5
    -7 // 2 -> -4
    7.5 // 0.2 -> 37
    0^0 -> 1
    0^2.5 -> 0
    0^pi -> 0
    0*pi -> 0
    (-1)^(10^100) -> 1
    (-1)^(10^100+1) -> -1
    2^100000 % 7 -> 2
    10^5000 + 1 - 10^5000 -> 1
    7^30000 % 7^29999 -> 0
    9007199254740993.0 - 9007199254740992 -> 1
    1/3 -> 1/3 ≈ 0.333333333333333
    -2/3 -> -2/3 ≈ -0.666666666666667
    1-1/(3*10^20) -> 299999999999999999999/300000000000000000000 ≈ 1
    10^15/3 -> 1000000000000000/3 ≈ 333333333333333
    10^16/3 -> 10000000000000000/3 ≈ 3.33333333333333e+15
    1/300000 -> 1/300000 ≈ 0.00000333333333333333
    1/3000000 -> 1/3000000 ≈ 3.33333333333333e-7
    1e-20 -> 0.00000000000000000001
    1e1000 -> ≈ 1e+1000
    -2^10000 -> ≈ -1.99506311688076e+3010
    1000000000000005e2000 -> ≈ 1.00000000000001e+2015
    1e-1000 -> ≈ 1e-1000
    20000*0.005/(1-1.005^-60) -> ≈ 386.656030588558
""")
def test_operators(text, value):
    assert evaluate(text) == value


@pytest.mark.claim(id="EXPR-5")
@table("""
    17 % 5 -> 2
    17%5 -> 2
    17 % (2+3) -> 2
    (17)%(5) -> 2
    17%sqrt(25) -> 2
    7 % -3 -> -2
    7%-3 -> -2.93
    7.%-3 -> -2.93
    80*15% -> 12
    80 * 15 % -> 12
    20%+5 -> 5.2
    20%+5+10% -> 5.3
    15% of 240 -> 36
    15 % OF $240 -> 36
    2*-15% of 240 -> -72
    50% of 50% of 8 -> 2
    200*(1-10%) -> 180
    1+10% -> 1.1
    -1-10% -> -1.1
    100+(10%) -> 100.1
    100+10%*100 -> 110
    100+10%^2 -> 100.01
    100+10% of 50 -> 105
    100*50%+10% -> 50.1
    1,027/10% -> 10270
    1,250,000 / 50 -> 25000
    1_000_000 + 1,000.5 -> 1001000.5
    $19.99 * 3 -> 59.97
    -$5 + $-5 + $(-5,946) -> -5956
    5€ + 3 € -> 8
    ￥100 + ¥1 -> 101
    （１＋２）×３ -> 9
    【８−２】÷４＝ -> 1.5
    [1+2]*(3) = -> 9
    .5 + 5. + 05 + 1e5 + 1E-1 + 1.e+1 -> 100020.6
    5² -> 25
    -2⁻² -> -0.25
    2¹⁰ -> 1024
    2^3² -> 512
    -3! -> -6
    2^3! -> 64
    3!^2 -> 36
    2π -> ≈ 6.28318530717959
    1/2*4pi -> ≈ 6.28318530717959
    -2π^2/pi² -> ≈ -2
    LCM(4, 6) -> 12
    Math.sqrt(144) -> 12
    math.e -> ≈ 2.71828182845905
    sum([1, 2]) -> 3
    sum( (1,200) ) -> 201
    max([1+2]*3, 2) -> 9
    gcd(840,440) -> 40
    pow(2,100) -> 1267650600228229401496703205376
    sqrt(1,225) -> 35
    max(1,000, 2,000) -> 2000
    max((1,200), 900) -> 1200
    max(1,2,3) -> 3
    max(1e+2,200) -> 200
    max(0.5,200) -> 200
    round(1,234.567, 2) -> 1234.57
    round(1,234.5) -> 1235
    log(1,000, 10) -> 3
    round(1,234.5,1) -> 1234.5
    max([1,200]) -> 200
    sum([1, 2] ) + max( [3, 4]) -> 7
    max(2*[1,200], 5) -> 2400
    max((1,200)+1, 5) -> 1201
    abs([1,200]) -> 1200
    sum([1, 2]) + abs((1,200)) -> 1203
    sum([5]) + mean(2) + max([-1.5]) + min((1)) + gcd(-4) + lcm(-3) -> 13.5
    8 ÷ 4 / 2 + 8/4/2 + 8 / 4 / 2 + 8/4 ÷ 2 + 9 // 2/4 -> 5
    6 ✖ 2 ∕ 3 ✕ 1 ⋅ 2 ∗ 2 -> 16
    sin(30º) + cos(60˚) -> ≈ 1
    sin(90°-30°+2*pi) -> ≈ 0.866025403784439
    sin(pi/2-30°) -> ≈ 0.866025403784439
    sin(pi-30°) + sin(30°+2π) + sin(-30°) + 1 -> ≈ 1.5
    30°/6*12/pi -> ≈ 0.333333333333333
    degrees(30°) -> ≈ 30
    radians(360*sin(30°)) -> ≈ 3.14159265358979
    20 % (5%) -> 0
    7 % 4*50% -> 1.5
    (7) %-3 -> -2
    5%*1+100+10% -> 100.15
    100+10%² -> 100.01
    1 + 2*15% of 10 -> 4
    2^1*3π/pi -> ≈ 6
    2*--3π/pi -> ≈ 6
""")
def test_notations(text, value):
    assert first_line(text) == value


@pytest.mark.claim(id="EXPR-5")
@pytest.mark.parametrize("space", "\t\r\n\u00a0\u2009\u202f\u3000\ufeff")
def test_every_kind_of_space(space):
    assert evaluate(f"{space}17{space}%{space}5{space}") == "2"


@pytest.mark.claim(id="EXPR-2")
@table("""
    round(2.5) -> 3
    round(-2.5) -> -3
    round(-0.4) -> 0
    round(2.675, 2) -> 2.68
    round(1250, -2) -> 1300
    round(pi, 40) -> 3.1415926535897932384626433832795028841972
    round(sin(pi), 10) -> 0
    floor(-pi) -> -4
    ceil(-2.5) -> -2
    floor(round(ln(e^3), 30)) -> 3
    abs(-2.5) -> 2.5
    abs(-pi) -> ≈ 3.14159265358979
    sqrt(2.25) -> 1.5
    sqrt(0) -> 0
    sqrt(1/4) -> 0.5
    sqrt(4/3) -> ≈ 1.15470053837925
    sqrt(pi) -> ≈ 1.77245385090552
    sqrt(7^3000) - 7^1500 -> 0
    sqrt(10^5000) -> ≈ 1e+2500
    cbrt(-27/8) -> -1.5
    27^(-2/3) -> 1/9 ≈ 0.111111111111111
    (3^1001)^(1/1001) -> 3
    2^0.1 -> ≈ 1.07177346253629
    min(3, 1.5, 2) -> 1.5
    max(pi, 4) -> 4
    max(pi, 4*atan(1)) -> ≈ 3.14159265358979
    (max(pi, pi+1e-50) - pi)*1e50 -> ≈ 1
    mean(1, 2, 6) -> 3
    exp(0) + ln(1) + sin(0) + cos(0) + tan(0) + asin(0) + acos(1) + atan(0) -> 2
    log10(0.001) -> -3
    lg(1000) -> 3
    log2(1024) -> 10
    log(8, 1/2) -> -3
    log(8, 4) -> ≈ 1.5
    log(1/8, 2) + log(1/8, 1/2) + log(27/8, 3/2) + log(1, 5) -> 3
    log(2, 2) + log(1/2, 2/1) + log(3/2, 2/3) + log(1/3, 1/3) -> 0
    ln(0.5) -> ≈ -0.693147180559945
    log(2, e) -> ≈ 0.693147180559945
    1^pi -> ≈ 1
    1^0.3 + 1^(1/10^30) -> 2
    8^(1/3) + 4^(1/2) + (1/32)^0.2 -> 4.5
    2^(1/2) -> ≈ 1.4142135623731
    pi^(1/3) -> ≈ 1.46459188756152
    sqrt(3/4) -> ≈ 0.866025403784439
    cbrt(-pi) -> ≈ -1.46459188756152
    min(pi, pi+1e-50, 4) -> ≈ 3.14159265358979
    (min(pi+1e-50, pi) - pi+1e-50)*1e50 -> ≈ 1
    min(pi, 3) + max(1, 3, 2) -> 6
    asin(sqrt(2)/2) -> ≈ 0.785398163397448
    acos(0.5) -> ≈ 1.0471975511966
    comb(5, 5) + perm(3, 3) + comb(0, 0) -> 8
    comb(5, 10^30) + perm(5, 10^30) -> 0
    sqrt(sin(pi)^2) -> ≈ 0
    4^65000 - 4^65000 -> 0
    log(e^2, e) -> ≈ 2
    log10(10^15+1) -> ≈ 15
    arcsin(1) -> ≈ 1.5707963267949
    degrees(acos(-1)) -> ≈ 180
    degrees(asin(sin(90°))) -> ≈ 90
    radians(180) -> ≈ 3.14159265358979
    factorial(0) + comb(5, 2) + perm(5, 2) + comb(2, 5) + perm(2, 5) -> 31
    comb(10^20, 10^20 - 1) -> 100000000000000000000
    10000! -> ≈ 2.84625968091705e+35659
    1000!/998! -> 999000
    gcd(-12, 18, 8) + lcm(2, 3, 4) -> 14
""")
def test_functions(text, value):
    assert first_line(text) == value


@pytest.mark.claim(id="EXPR-2")
@table("""
    sqrt(2) -> ≈ 1.4142135623731
    sin(30°) -> ≈ 0.5
    tan(-45°) -> ≈ -1
    sin(pi) -> ≈ 0
    sqrt(2)^2 - 2 -> ≈ 0
    sin(1)^2 + cos(1)^2 - 1 -> ≈ 0
    sin(pi + 1e-300) -> ≈ -1e-300
    sin(1e22) -> ≈ -0.852200849767189
    sqrt(10^100+1) - 10^50 -> ≈ 5e-51
    (1 - cos(1e-100)) * 1e200 -> ≈ 0.5
    exp(1e-200) - 1 -> ≈ 1e-200
    ln(1 + 1e-200) -> ≈ 1e-200
    ln(0.25 + 1e-36) -> ≈ -1.38629436111989
    exp(pi*sqrt(163)) - 262537412640768744 -> ≈ -7.49927402801814e-13
    1000*(1+0.05/365)^(365*30) -> ≈ 4481.22868852452
    (1+1e-20)^1e20 -> ≈ 2.71828182845905
    (-1-1e-20)^(1e20+1) -> ≈ -2.71828182845905
    (-1-1e-20)^1e20 -> ≈ 2.71828182845905
    pi^-2 -> ≈ 0.101321183642338
    2^82589933 - 1 -> ≈ 1.48894445742041e+24862047
    7^30000 * 7^30000 / 7^59999 -> ≈ 7
    10 % pi -> ≈ 0.57522203923062
    10 // pi -> 3
    1e100000000 -> ≈ 1e+100000000
    1e-100000000 -> ≈ 1e-100000000
""")
def test_approximations(text, value):
    assert first_line(text) == value


@pytest.mark.claim(id="EXPR-2")
@pytest.mark.parametrize("digits", [30, 38, 39, 100, 300, 1000])
def test_the_sine_of_a_huge_angle(digits):
    with mpmath.workdps(digits + 50):
        expected = Fraction(mpmath.nstr(mpmath.sin(10**digits + 1), 40))
    assert says(evaluate(f"sin(10^{digits}+1)"), expected, Fraction(1, 10**35))


@pytest.mark.claim(id="EXPR-2")
def test_exact_results_are_whole_up_to_the_limit_and_rounded_past_it():
    assert evaluate("10^1000-1") == "9" * 1000
    assert evaluate("1-10^1000") == "-" + "9" * 1000
    assert evaluate("1e-999") == "0." + "0" * 998 + "1"
    assert evaluate("2^-1000") == "≈ 9.33263618503219e-302"
    assert evaluate("10^98/3") == f"{10**98}/3 ≈ 3.33333333333333e+97"
    assert evaluate("10^99/3") == "≈ 3.33333333333333e+98"
    assert evaluate("7" * 5000 + " % 1000") == "777"


@pytest.mark.claim(id="EXPR-3")
@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("80*15%", "12\nRead % as percent (5% is 0.05)."),
        ("20 % + 5", "0\nRead % as the remainder of a division."),
        ("15% 240", "15\nRead % as the remainder of a division."),
        ("17 % 5 + 17%5", "4"),
        ("1,000*5%", "50\nRead % as percent (5% is 0.05); commas as thousands separators (1,000 is 1000)."),
        ("gcd(840,440)", '40\nRead "840,440" as separate values.'),
        (
            "pow(1,100" + ",000" * 10 + ")",
            '1\nRead commas as thousands separators (1,000 is 1000); "1,100'
            + ",000" * 8
            + ',00…" as separate values.',
        ),
        ("pow(2,100) - pow(2,101)/2", '0\nRead "2,100" as separate values.'),
        ("sin(-6)", "≈ 0.279415498198926"),
        ("sin(6)", "≈ -0.279415498198926"),
        ("cos(-7)", "≈ 0.753902254343305\nRead the angle as radians (for degrees, send 30° in place of 30)."),
        (
            "sin(22.5)",
            "≈ -0.48717451246051\nRead the angle as radians (for degrees, send 30° in place of 30).",
        ),
        ("tan(7)", "≈ 0.871447982724319\nRead the angle as radians (for degrees, send 30° in place of 30)."),
        ("sin(3*pi+1)", "≈ -0.841470984807897"),
        ("sum(1,200) + sum(2,300)", '503\nRead "1,200" as separate values.'),
        (
            "7 % -3 + 5%*1,000 + gcd(840,440) + sin(7)*0 + 0°",
            "88\nRead % as the remainder of a division; % as percent (5% is 0.05); "
            '"840,440" as separate values; commas as thousands separators (1,000 is 1000); '
            "the angle as radians (for degrees, send 30° in place of 30); "
            "° as pi/180, so an angle in the result is in radians, not degrees.",
        ),
        ("sin(pi + 1e-100) + 1e-100", "≈ 1.66666666666667e-301"),
        ("1e30*sin(pi)", "≈ 0\nIt is zero to at least 1000 decimal places."),
        ("sin(pi)", "≈ 0\nIt is zero to at least 229 decimal places."),
        (
            "cos(90°)",
            "≈ 0\nIt is zero to at least 229 decimal places. "
            "Read ° as pi/180, so an angle in the result is in radians, not degrees.",
        ),
    ],
)
def test_the_second_line_says_how_it_was_read(text, reply):
    assert evaluate(text) == reply


@pytest.mark.claim(id="EXPR-2")
@table("""
    0xFF + 0o17 + 0b101 -> 275
    0Xdead_BEEF -> 3735928559
    0x1e+2,000 -> 2030
    0xFF - 2^8 -> -1
    0x10**2 -> 256
    median(3, 1, 2) -> 2
    median([1, 10, 2.5, 3]) -> 2.75
    median([7]) -> 7
    median(pi, 1, pi) -> ≈ 3.14159265358979
    variance(2, 4, 4, 4, 5, 5, 7, 9) -> 32/7 ≈ 4.57142857142857
    pvariance(2, 4, 4, 4, 5, 5, 7, 9) -> 4
    stdev(2, 4, 4, 4, 5, 5, 7, 9) -> ≈ 2.1380899352994
    pstdev(2, 4, 4, 4, 5, 5, 7, 9) -> 2
    stdev(1e30+1, 1e30+2, 1e30+3) -> 1
""")
def test_other_bases_and_statistics(text, value):
    assert first_line(text) == value


def test_a_sample_is_said_to_be_one():
    note = "Read variance as that of a sample (for a whole population, send pvariance)."
    assert (evaluate("variance(1, 3)"), evaluate("pvariance(1, 3)")) == (f"2\n{note}", "1")


@pytest.mark.claim(id="EXPR-6")
@table("""
    9.11 > 9.9 -> false
    9.11<9.9= -> true
    0.1+0.2 == 0.3 -> true
    0.1+0.2!=0.3 -> false
    1/3 >= 0.3333333333333333333333 -> true
    1,000 <= 999 -> false
    5! == 120 -> true
    5 != 120 -> true
    5!= -> 120
    50% ≥ 1/2 -> true
    e^pi > pi^e -> true
    round(sqrt(2)^2, 30) == 2 -> true
""")
def test_one_comparison(text, value):
    assert first_line(text) == value


def test_the_hosts_numeric_settings_neither_matter_nor_change():
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(640)
    try:
        with mpmath.workdps(3), decimal.localcontext(prec=2, capitals=1, traps=[decimal.Inexact]):
            before = mpmath.mp.prec, mpmath.iv.prec
            assert evaluate("1" * 641 + "+0") == "1" * 641
            assert evaluate("9" * 640 + "+0") == "9" * 640
            assert evaluate("exp(100)") == "≈ 2.68811714181614e+43"
            assert (mpmath.mp.prec, mpmath.iv.prec) == before
    finally:
        sys.set_int_max_str_digits(limit)


def test_threads_at_different_precisions_do_not_disturb_each_other():
    texts = ["sin(1e1000)", "sqrt(2)", "exp(1e-200)-1", "ln(3)"] * 25
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(evaluate, texts))
    finally:
        sys.setswitchinterval(interval)
    assert replies == list(map(evaluate, texts))


def test_exact_work_and_hopeless_sizes_do_not_import_mpmath():
    program = """if True:
        import contextlib, sys
        from safetools.errors import Refused
        from safetools.guards.expression import evaluate
        for text in ("1/3", "sqrt(2.25)", "2^9999", "9**9**9", "1e999999999", "(10**9)!", "round(1, 10**9)"):
            with contextlib.suppress(Refused):
                evaluate(text)
        sys.exit("mpmath" in sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_published_expressions(corpus):
    rows = [json.loads(line) for line in (corpus / "expressions.jsonl").read_text("utf-8").splitlines()]
    answered = 0
    for row in rows:
        try:
            reply = evaluate(row["expression"])
        except Refused:
            continue
        assert says(reply, Fraction(row["exact"])), row
        answered += 1
    assert answered >= math.ceil(0.999 * len(rows))
