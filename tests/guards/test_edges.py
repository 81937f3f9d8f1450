"""Rare branches of several guards, which their other tests reach only by generated input or in a fork."""

import pytest

from safetools import ConfigError, Refused
from safetools.guards.arguments.schema import inline_refs, takes_free_text
from safetools.guards.flow.rate import RateCounter
from safetools.guards.servers.schemas import SchemaGuard
from safetools.guards.text import shapes
from safetools.guards.text.masks import Masks
from testbed.commands import made_up_token
from testbed.toys import schema

NUMBER = {"$ref": "#/$defs/N"}
DEFINED = {"$defs": {"N": {"type": "integer", "maximum": 9}}}


def test_a_keyword_that_conflicts_with_its_reference_keeps_both():
    written = inline_refs({**schema(a={**NUMBER, "maximum": 5}), **DEFINED})
    assert written["properties"]["a"] == {"maximum": 5, "allOf": [{"type": "integer", "maximum": 9}]}


def test_a_number_that_is_referred_to_twice_is_no_free_text():
    assert not takes_free_text({**schema(a=NUMBER, b=NUMBER), **DEFINED, "additionalProperties": False})


def test_forgetting_an_expired_count_leaves_the_others():
    counter = RateCounter(1, 10)
    for key, now in (("a", 0), ("b", 8), ("c", 15)):
        counter.count(key, now)
    counter.check("a", 16)
    with pytest.raises(Refused, match="Try again in 2 s"):
        counter.check("b", 16)


def test_a_servers_reference_to_what_is_no_schema_is_refused():
    with pytest.raises(ConfigError, match="the schema is invalid"):
        SchemaGuard(Masks()).accept(schema(a={"$ref": 5}))


def test_credentials_are_found_after_the_patterns_are_dropped():
    shapes.forget_patterns()
    assert shapes.find_credentials(made_up_token().encode())
