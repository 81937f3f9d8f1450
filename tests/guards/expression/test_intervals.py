"""Each bound is on the right side of the true value. A slip of one bit here seldom shows in a reply."""

from fractions import Fraction

import mpmath
import pytest

from safetools.errors import Refused
from safetools.guards.expression import cost
from safetools.guards.expression.arithmetic import Arithmetic
from safetools.guards.expression.formatting import show
from safetools.guards.expression.values import Imprecise

pytestmark = pytest.mark.claim(id="EXPR-2")


def ends(interval):
    return tuple(Fraction(*mpmath.libmp.to_rational(end)) for end in interval)


def powers_of_two(low, high):
    return tuple(mpmath.libmp.from_man_exp(1, exponent) for exponent in (low, high))


@pytest.mark.parametrize(
    ("n", "low", "high"),
    [
        (2**128 - 1, 2**128 - 1, 2**128 - 1),
        (2**128 + 1, 2**128, 2**128 + 2),
        (2**130 + 1, 2**130, 2**130 + 8),
        (2**130 + 7, 2**130, 2**130 + 8),
        (-(2**130) - 1, -(2**130) - 8, -(2**130)),
        (-(2**130) - 7, -(2**130) - 8, -(2**130)),
    ],
)
def test_a_whole_number_is_rounded_outward(n, low, high):
    assert ends(Arithmetic().intervals.enclose(n)) == (low, high)


@pytest.mark.parametrize("name", ["exp", "ln", "atan"])
@pytest.mark.parametrize("x", [2, 3, 5, 7, 11])
def test_an_estimated_value_has_a_margin_of_about_one_bit_on_each_side(name, x):
    with mpmath.workprec(400):
        true = Fraction(*mpmath.libmp.to_rational(getattr(mpmath, name)(x)._mpf_))
    low, high = ends(getattr(Arithmetic().intervals, name)(x))
    bit = true / 2**128
    assert 0.99 * bit < true - low < 3 * bit
    assert 0.99 * bit < high - true < 3 * bit


def test_an_interval_that_only_touches_zero_is_not_zero():
    steps = Arithmetic()
    above = steps.absolute(steps.combine("-", steps.intervals.pi(), steps.intervals.pi()))
    low, high = ends(steps.negate(above))
    assert low < high == 0


def test_a_value_is_too_large_only_if_both_its_bounds_are():
    edge = cost.MAX_MAGNITUDE
    absolute = Arithmetic().intervals.absolute
    assert absolute(powers_of_two(edge - 1, edge - 1)) == powers_of_two(edge - 1, edge - 1)
    with pytest.raises(Imprecise):
        absolute(powers_of_two(edge - 1, edge))
    with pytest.raises(Refused, match="above 1e100000000"):
        absolute(powers_of_two(edge, edge))


def test_an_exponent_is_too_large_only_if_both_its_bounds_are():
    exp = Arithmetic().intervals.exp
    with pytest.raises(Imprecise):
        exp(powers_of_two(27, 29))
    with pytest.raises(Refused, match="above 1e100000000"):
        exp(powers_of_two(28, 29))


@pytest.mark.parametrize(("scale", "exponent", "places"), [(0, -401, 119), (10, -481, 143)])
def test_zero_is_shown_only_far_below_the_scale_of_the_values(scale, exponent, places):
    steps = Arithmetic()
    steps.intervals.scale += scale
    narrow, wider = ((mpmath.libmp.fzero, end) for end in powers_of_two(exponent, exponent + 1))
    assert show(steps, narrow) == f"≈ 0\nIt is zero to at least {places} decimal places."
    with pytest.raises(Imprecise):
        show(steps, wider)


@pytest.mark.parametrize("exponent", [-1, -12, -20, -40, -100])
def test_a_wide_interval_is_not_shown(exponent):
    with pytest.raises(Imprecise):
        show(Arithmetic(), powers_of_two(exponent, 0))


def test_a_floor_is_taken_only_where_the_precision_reaches_the_units():
    floors = Arithmetic().intervals.floors
    assert floors(powers_of_two(127, 127)) == (2**127, 2**127)
    with pytest.raises(Imprecise):
        floors(powers_of_two(128, 128))
