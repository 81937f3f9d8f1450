import pytest
from hypothesis import given
from hypothesis import strategies as st

from safetools.errors import Refused
from safetools.guards.flow.rate import RateCounter


@pytest.mark.claim(id="RATE-1")
@given(st.integers(1, 4), st.integers(1, 10), st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 6))))
def test_a_call_runs_exactly_when_its_key_has_room_and_the_wait_is_right(calls, seconds, attempts):
    window, now, ran = RateCounter(calls, seconds), 0, []

    def has_room(key, at):
        return sum(each == key and time > at - seconds for each, time in ran) < calls

    for key, pause in attempts:
        now += pause
        try:
            window.count(key, now)
        except Refused as refusal:
            wait = refusal.details["retry_after"]
            assert not has_room(key, now + wait - 1) and has_room(key, now + wait) and not has_room(key, now)
        else:
            assert has_room(key, now)
            ran.append((key, now))
