"""Dates, statistics and comparisons, against `datetime`, `statistics` and Python's own operators."""

import datetime
import operator
import re
import statistics
from fractions import Fraction

import pytest
from hypothesis import assume, example, given, reject
from hypothesis import strategies as st

from fuzz.expression import oracles, strategies
from fuzz.expression.test_expression import outcome
from safetools.errors import Refused

YEAR_FIRST = [
    "{y:04}-{m:02}-{d:02}",
    "{y:04}-{m}-{d}",
    "{y:04}/{m}/{d}",
    "{y:04}.{m}.{d}",
    "{y:04}年{m}月{d}日",
]
YEAR_FIRST += ["{y:04}/{m:02}/{d:02}", "{y:04} 年 {m:02} 月 {d} 号", "{y:04}－{m}－{d}"]
YEAR_LAST = ["{m}/{d}/{y}", "{d}/{m}/{y}", "{m:02}-{d:02}-{y}", "{d}-{m}-{y}", "{d}.{m}.{y}"]
WHOLE = YEAR_FIRST + YEAR_LAST
ONLY_IN_PAIRS = [
    "{m}/{d}/{yy:02}",
    "{d}-{m}-{yy:02}",
    "{yy:02}-{m:02}-{d:02}",
    "{y}-{m}",
    "{y}/{m}",
    "{m}/{y}",
]
COMPACT = "{y}{m:02}{d:02}"
RECENT = st.dates(datetime.date(1900, 1, 1), datetime.date(2099, 12, 31))
SETTINGS = st.sampled_from(["{}", "({})/7", "{} + 1", "1 + {}", "abs({})", "{}=", "max(0, {})", "{} > 30"])


def spelt(form, date):
    return form.format(y=date.year, yy=date.year % 100, m=date.month, d=date.day)


@pytest.mark.claim(id="EXPR-6")
@given(st.dates(), st.dates(), st.sampled_from(YEAR_FIRST), st.sampled_from(["{}", "'{}'", ' "{}" ']))
@example(datetime.date(1900, 2, 28), datetime.date(2000, 2, 29), YEAR_FIRST[0], "{}")
def test_days_agrees_with_datetime(start, end, form, quoted):
    dates = ",".join(quoted.format(spelt(form, date)) for date in (start, end))
    assert oracles.says(outcome(f"1-days({dates})^2"), 1 - (end - start).days ** 2)
    assert oracles.says(outcome(f"days({dates})"), (end - start).days)


@pytest.mark.claim(id="EXPR-6")
@given(
    st.sampled_from([0, 1900, 2000, 2024, 2025]), st.integers(0, 13), st.sampled_from([0, 1, *range(28, 33)])
)
@example(2025, 2, 29)
def test_days_takes_only_dates_that_exist(year, month, day):
    reply = outcome(f"days(2000-01-01, {year:04}-{month}-{day})")
    try:
        assert oracles.says(reply, (datetime.date(year, month, day) - datetime.date(2000, 1, 1)).days)
    except (ValueError, TypeError):
        with pytest.raises(ValueError, match=r"range|must be"):
            datetime.date(year, month, day)
        assert reply.code == "expr.domain"


@pytest.mark.claim(id="EXPR-3")
@given(RECENT, st.sampled_from(WHOLE), SETTINGS, st.sampled_from(["", " - 30", "+7"]))
def test_a_date_is_refused_wherever_it_stands(date, form, setting, offset):
    assert outcome(setting.format(spelt(form, date) + offset)).code == "expr.ambiguous"


@pytest.mark.claim(id="EXPR-3")
@given(RECENT, RECENT, st.sampled_from([*ONLY_IN_PAIRS, COMPACT]), SETTINGS)
def test_a_difference_of_short_dates_is_refused(start, end, form, setting):
    assume(start.year % 50 or end.year % 50)
    assert outcome(setting.format(f"{spelt(form, end)} - {spelt(form, start)}")).code == "expr.ambiguous"


@pytest.mark.claim(id="EXPR-3")
@given(RECENT, RECENT, st.sampled_from([*WHOLE, COMPACT]), st.sampled_from(["-", " - ", " − "]))
@example(datetime.date(2000, 1, 1), datetime.date(2000, 1, 2), YEAR_FIRST[1], "-")
def test_a_difference_of_dates_is_offered_both_rewrites(start, end, form, minus):
    text = spelt(form, end) + minus + spelt(form, start)
    message = outcome(text).message
    assert f"days({start}, {end})" in message
    if not set(form) & set(".年"):
        rewrite = re.search(", or (.*) for arithmetic", message)[1]
        assert oracles.says(outcome(rewrite), oracles.chain(text))


@pytest.mark.claim(id="EXPR-5")
@given(st.lists(st.integers(1, 31) | st.integers(1, 2200), min_size=2, max_size=5), st.sampled_from("-/"))
@example([1, 1, 1000, 1901, 1], "-")
@example([30, 7, 14], "-")
@example([1200, 12, 4], "/")
def test_a_chain_is_answered_unless_it_spells_a_date(numbers, symbol):
    text = symbol.join(map(str, numbers))
    value = oracles.chain(text)
    assert oracles.says(outcome(text.replace(symbol, f" {symbol} ")), value)
    assert oracles.says(outcome(f"1*{text}*1"), value) or oracles.may_hold_a_date(numbers, symbol)
    reply = outcome(text)
    assert (
        oracles.may_hold_a_date(numbers, symbol) if isinstance(reply, Refused) else oracles.says(reply, value)
    )


@pytest.mark.claim(id="EXPR-2")
@given(st.lists(st.fractions(-(10**6), 10**6, max_denominator=100), min_size=2, max_size=12))
def test_statistics_agree_with_the_standard_library(values):
    listed = ", ".join(map(str, values))
    for name in ("median", "variance", "pvariance"):
        assert oracles.says(outcome(f"{name}({listed})"), getattr(statistics, name)(values))
    for name, variance in (("stdev", statistics.variance), ("pstdev", statistics.pvariance)):
        root = variance(values) and oracles.real(("sqrt", variance(values)))
        assert oracles.says(outcome(f"{name}([{listed}])"), root, Fraction(1, 10**39))


COMPARISONS = {"<": operator.lt, "<=": operator.le, "≤": operator.le, "==": operator.eq, "＞": operator.gt}
COMPARISONS |= {">": operator.gt, ">=": operator.ge, "≥": operator.ge, "!=": operator.ne, "≠": operator.ne}
GAPS = st.sampled_from([Fraction(0), Fraction(1, 10**30), Fraction(-1, 10**30), Fraction(1), Fraction(-1)])


@pytest.mark.claim(id="EXPR-6")
@given(strategies.written(strategies.exact_trees), GAPS)
def test_exact_values_are_compared_exactly(case, gap):
    tree, text = case
    try:
        value = oracles.exact(tree)
    except (oracles.Unwieldy, oracles.Undefined):
        reject()
    for symbol, holds in COMPARISONS.items():
        reply = outcome(f"{text.rstrip('= ')} {symbol} ({value})+({gap})")
        assert reply.split("\n")[0] == str(holds(value, value + gap)).lower()


@pytest.mark.claim(id="EXPR-6")
@given(
    st.integers(2, 10**6), st.sampled_from([-1, 0, 1]), st.integers(0, 300), st.sampled_from([*COMPARISONS])
)
def test_approximate_values_are_compared_rightly_or_not_at_all(n, side, digits, symbol):
    reply = outcome(f"exp(ln({n})) {symbol} {n} + {side}e-{digits}")
    assert reply == str(COMPARISONS[symbol](0, side)).lower() if side else reply.code == "expr.precision"
