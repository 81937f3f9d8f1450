import json
import tracemalloc

import pytest

from safetools import Refused
from safetools.guards.arguments.check import ArgumentGuard
from safetools.guards.arguments.values import MAX_VALUES, TooManyValues, count_values

pytestmark = pytest.mark.claim(id="ARG-3")
LISTS = {"type": "array", "items": {"type": "array"}}
GUARD = ArgumentGuard({"properties": {"any": {}, "lists": LISTS}})


def many(unit, size=15_000_000):
    return "[" + unit * (size // len(unit)) + "0]"


@pytest.mark.parametrize(
    "make",
    [
        *(
            lambda unit=unit: '{"any": ' + many(unit) + "}"
            for unit in ("[],", "0,", '"",', '"\n",', '"\\\\",', '{"a":"b"},')
        ),
        lambda: json.dumps('{"any": ' + many("[],") + "}"),
        lambda: '"\n"' * 5_000_000,
        lambda: json.dumps({"lists": many("[],")}),
        lambda: json.dumps({"lists": [many("[],", 300_000)] * 50}),
    ],
)
def test_too_many_are_refused_before_they_are_built(make):
    text = make()
    tracemalloc.start()
    try:
        with pytest.raises(Refused, match="more than 250,000 values"):
            GUARD.check(text)
        assert tracemalloc.get_traced_memory()[1] < 150_000_000
    finally:
        tracemalloc.stop()


def test_what_is_inside_a_string_is_not_counted():
    content = '"a\\",[{,' * 1_000_000
    assert GUARD.check(json.dumps({"any": content})) == {"any": content}
    assert len(GUARD.check({"any": {f"{n}": "x" for n in range(MAX_VALUES - 2)}})["any"]) == MAX_VALUES - 2


def test_the_limit_is_exact():
    assert count_values(b'{"a": [1, "x,y"], "b": {"c": 2}}', 5) == 5
    with pytest.raises(TooManyValues):
        count_values(b'{"a": [1, "x,y"], "b": {"c": 2}}', 4)
