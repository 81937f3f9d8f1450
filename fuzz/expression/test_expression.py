import sys
import time
import tracemalloc
from fractions import Fraction

import pytest
from hypothesis import assume, event, example, given, reject, target
from hypothesis import strategies as st

from fuzz.expression import oracles, strategies
from safetools.errors import Refused
from safetools.guards.expression import evaluate

SECONDS, BYTES = 0.05, 10_000_000


def outcome(text):
    try:
        reply = evaluate(text)
    except Refused as refusal:
        event(refusal.code)
        return refusal
    event("accepted")
    return reply


@pytest.mark.claim(id="EXPR-2")
@pytest.mark.claim(id="EXPR-5")
@given(strategies.written(strategies.exact_trees))
def test_rational_arithmetic_is_answered_exactly_in_every_notation(case):
    tree, text = case
    try:
        value = oracles.exact(tree)
    except oracles.Unwieldy:
        reject()
    except oracles.Undefined:
        assert outcome(text).code in ("expr.division_by_zero", "expr.domain")
        return
    reply = outcome(text)
    assert isinstance(reply, str), reply
    assert oracles.says(reply, value)
    assert not reply.startswith("≈") or len(str(value)) > 100


@pytest.mark.claim(id="EXPR-2")
@given(strategies.written(strategies.real_trees))
def test_real_arithmetic_agrees_with_decimal_in_every_digit(case):
    tree, text = case
    try:
        value = oracles.real(tree)
    except oracles.Unwieldy:
        reject()
    reply = outcome(text)
    if isinstance(reply, Refused):
        # Intervals cannot settle an exact tie or edge, such as a negative number to the power sqrt(2)^2.
        assert reply.code in ("expr.precision", "expr.domain")
        assert oracles.is_on_an_edge(tree), reply
    else:
        assert oracles.says(reply, value, Fraction(1, 10**39))


@pytest.mark.claim(id="EXPR-2")
@given(st.integers(1, 10**6), st.integers(10, 400))
def test_digits_survive_cancellation(small, digits):
    # sqrt(n² + a) - n lies between a / (2n + 1) and a / 2n.
    n = 10 ** (digits + 20)
    reply = outcome(f"sqrt({n}^2 + {small}) - {n}")
    assert oracles.says(reply, Fraction(small, 2 * n), Fraction(1, n))


@pytest.mark.claim(id="EXPR-3")
@given(strategies.comma_pieces, st.sampled_from(["sum({})", "sum([{}])", "abs({})"]))
def test_commas_in_a_call_are_answered_only_when_one_reading_fits(pieces, call):
    readings = oracles.comma_readings(pieces, *((1, 1) if "abs" in call else (2, sys.maxsize)))
    reply = outcome(call.format(",".join(pieces)))
    if len(readings) == 1:
        assert oracles.says(reply, sum(readings[0]))
    else:
        assert isinstance(reply, Refused)


@pytest.mark.claim(id="EXPR-3")
@given(
    st.sampled_from(
        [
            *["{}+{}%", "{} - {}%", "{}({}/7)", "1/{}π+{}", "{} {}/7", "log({}+{})", "{}:{}", "{} x {}"],
            *["{}÷{}/7", "1/{} / {}/7", "{} % + {} %", "{}-{}°", "{}°+{}", "radians({}*{}°)"],
            *["{}!={}", "0x{} ^ {}"],
        ]
    ),
    st.integers(2, 999),
    st.integers(1, 99),
    st.sampled_from(["{}", "3*({})", "abs({})+1"]),
)
def test_text_with_two_readings_is_refused_wherever_it_stands(form, a, b, setting):
    assert outcome(setting.format(form.format(a, b))).code == "expr.ambiguous"


@pytest.mark.claim(id="EXPR-1")
@given(
    strategies.written(strategies.exact_trees),
    st.integers(0, 100),
    st.sampled_from("'\"`@#&|~?;:{}\\\x00\x1b") | st.characters(min_codepoint=0x4E00, max_codepoint=0xE000),
)
def test_a_foreign_character_is_never_skipped(case, at, character):
    text = case[1]
    assert isinstance(outcome(text[:at] + character + text[at:]), Refused)


@pytest.mark.claim(id="EXPR-1")
@given(strategies.written(strategies.exact_trees), st.integers(0, 100), st.sampled_from("<>"))
def test_a_comparison_sign_is_never_skipped(case, at, sign):
    reply = outcome(case[1][:at] + sign + case[1][at:])
    assert isinstance(reply, Refused) or reply.split("\n")[0] in ("true", "false")


@pytest.mark.claim(id="EXPR-1")
@given(
    st.from_regex(r"[a-z][a-z0-9]{0,9}", fullmatch=True),
    st.sampled_from(["{}", "{}(1)", "math.{}(1)", "2 {}"]),
)
def test_a_name_outside_the_list_is_refused(name, form):
    assume(name not in [*strategies.FUNCTIONS, "pi", "e", "arcsin", "arccos", "arctan"])
    assert isinstance(outcome(form.format(name)), Refused)


@pytest.mark.claim(id="EXPR-1")
@given(strategies.any_text)
def test_any_text_gives_a_value_or_a_refusal_with_a_position(text):
    reply = outcome(text)
    if isinstance(reply, Refused):
        assert reply.code.startswith("expr.")
        assert 1 <= reply.details["position"] <= len(text) + 1
        assert reply.message.isprintable() or not text.isprintable()
        assert len(reply.text) < 600
    else:
        assert oracles.REPLY.fullmatch(reply) or reply.split("\n")[0] in ("true", "false")
        assert len(reply) < 2_000


def cpu_seconds(text):
    start = time.thread_time()
    outcome(text)
    return time.thread_time() - start


@pytest.mark.claim(id="EXPR-4")
@given(strategies.costly())
@example("9^37000" + "+.1" * 6_000)
@example("floor(pi-pi+0*(" + "cos(pi/2)+" * 40 + "1))")
@example("comb(30000,15000)+" * 1_000 + "1")
@example("sqrt(2)+" * 2_400 + "1")
@example("9^9999*7^9999+" * 1_400 + "1")
@example("," + "[" * 19_999)
@example("1-2-30+" * 2_800 + "1")
@example("days(2025-1-1,2025-2-2)+" * 800 + "1")
@example("0x" + "f" * 19_998)
@example("median(" + ", ".join(f"{n * 37 % 1_009}/7" for n in range(1_023)) + ")")
@example("median(pi, " + ", ".join(str(n * 37 % 1_009) for n in range(510)) + ")")
@example("stdev(" + ",".join(str(n % 97) for n in range(2_200)) + ")")
def test_no_expression_outruns_the_allowance(text):
    evaluate("pi")  # importing mpmath is paid once a process
    seconds = cpu_seconds(text)
    target(seconds, label="CPU seconds")
    if sys.gettrace() is None:
        # A busy machine can slow every run for a moment, so the retries are spread over some seconds.
        retries = (time.sleep(pause) or cpu_seconds(text) for pause in (0, 0.25, 0.75, 2, 4))
        assert seconds < SECONDS or any(each < SECONDS for each in retries)


@pytest.mark.claim(id="EXPR-4")
@given(strategies.costly())
@example("max(" + "9^37000, " * 2_000 + "1)")
@example("1e99999999 // 3")
def test_no_expression_outgrows_its_memory(text):
    evaluate("pi")
    tracemalloc.start()
    try:
        outcome(text)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    target(peak, label="peak bytes")
    assert peak < BYTES
