import asyncio
import dataclasses
import datetime
import enum
import functools
import json
import pickle
import subprocess
import sys
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest

from safetools import ConfigError, Context, Registry, tool
from safetools.guards.arguments.schema import inline_refs, object_schema


@dataclasses.dataclass
class Stop:
    title: str
    nights: int = 1


class Traveller(pydantic.BaseModel):
    name: str
    friends: list["Traveller"] = []

    @pydantic.field_validator("name")
    @classmethod
    def _not_blank(cls, name):
        if not name:
            raise ValueError("a name cannot be blank")
        return name


class Seat(enum.Enum):
    AISLE = "aisle"


def only_function(each):
    return Registry([each]).schemas()[0]["function"]


def test_the_schema_comes_from_hints_and_docstring():
    @tool
    def plan(
        stops: list[Stop],
        days: Annotated[int, pydantic.Field(ge=1, description="How long.")] = 3,
        mode: Literal["rail", "air"] = "rail",
        note: Annotated[str | None, "Anything else."] = None,
    ):
        """Plan a trip.

        Use it for journeys.

        Args:
            stops: Where to go.
        """

    stop = {"title": {"type": "string"}, "nights": {"type": "integer", "default": 1}}
    assert only_function(plan) == {
        "name": "plan",
        "description": "Plan a trip.\n\nUse it for journeys.",
        "parameters": {
            "type": "object",
            "additionalProperties": False,
            "required": ["stops"],
            "properties": {
                "stops": {
                    "type": "array",
                    "description": "Where to go.",
                    "items": {
                        "type": "object",
                        "properties": stop,
                        "required": ["title"],
                        "additionalProperties": False,
                    },
                },
                "days": {"type": "integer", "minimum": 1, "default": 3, "description": "How long."},
                "mode": {"type": "string", "enum": ["rail", "air"], "default": "rail"},
                "note": {
                    "anyOf": [{"type": "string"}, {"type": "null"}],
                    "default": None,
                    "description": "Anything else.",
                },
            },
        },
    }


@pytest.mark.parametrize(
    "doc",
    [
        "掷骰子。\n\nArgs:\n    sides: 面数",
        "掷骰子。\n\n参数：\n    sides：面数\n\n返回：\n    点数",
        "掷骰子。\n\n:param sides: 面数",
        "掷骰子。\n\nParameters\n----------\nsides : int\n    面数",
    ],
)
def test_docstring_styles(doc):
    def roll(sides: "int" = 6): ...

    roll.__doc__ = doc
    function = only_function(tool(roll))
    assert function["description"] == "掷骰子。"
    assert function["parameters"]["properties"]["sides"]["description"] == "面数"


@tool(effects=[])
def book(who: Traveller, stop: Stop, day: datetime.date, seat: Seat, size: int = pydantic.Field(2)):
    return [who.friends[0].name, stop.nights, day.year, seat.name, size]


@tool(name="plus", description="加法")
def add(a: int, b: int = 1):
    return a + b


def _undecorated(stop: Stop):
    return stop.title


BOOKING = {
    "who": {"name": "a", "friends": [{"name": "李"}]},
    "stop": {"title": "x"},
    "day": "2027-01-02",
    "seat": "aisle",
}


def test_the_function_gets_the_types_that_it_asks_for():
    assert json.loads(Registry([book]).call("book", BOOKING)) == ["李", 1, 2027, "AISLE", 2]


def test_what_a_hint_rejects_is_explained_to_the_model():
    result = Registry([book]).dispatch("book", {**BOOKING, "who": {"name": ""}, "day": "soon"})
    assert result.code == "call.invalid_arguments"
    assert '"who.name": Value error, a name cannot be blank' in result.text
    assert '"day"' in result.text


def test_a_validation_error_inside_the_function_is_not_shown():
    @tool
    def leaky(stop: Stop):
        Traveller(name=["hunter2"])

    assert Registry([leaky]).dispatch("leaky", {"stop": {"title": "x"}}).code == "tool.exception"


def test_async_functions_methods_and_contexts():
    class Atlas:
        async def find(self, context: Context, stop: Stop, **extra: int):
            return [context.memory, stop.title, extra, id(asyncio.get_running_loop())]

    registry = Registry([tool(Atlas().find, context=True)])

    async def call():
        text = await registry.acall("find", {"stop": {"title": "x"}, "n": "1"})
        assert json.loads(text) == [{}, "x", {"n": 1}, id(asyncio.get_running_loop())]

    asyncio.run(call())


def test_a_decorated_function_is_still_callable():
    assert (add(2, b=3), add.name, add.description) == (5, "plus", "加法")
    assert tool(_undecorated)(Stop("x")) == "x"


def test_decorated_tools_pickle():
    registry = pickle.loads(pickle.dumps(Registry([add, book, tool(_undecorated, effects=[])])))
    assert registry.call("plus", {"a": 1}) == "2"
    assert registry.dispatch("book", BOOKING).ok
    assert registry.call("_undecorated", {"stop": {"title": "x"}}) == "x"


def test_a_function_that_has_no_schema_is_a_config_error():
    def opaque(process: subprocess.Popen): ...
    def positional(*values: int): ...
    def undefined(value: "Missing"): ...  # noqa: F821

    for function in (opaque, positional, undefined):
        with pytest.raises(ConfigError, match=f"No schema can be built for {function.__name__}"):
            tool(function)


def test_heavy_libraries_wait_until_they_are_needed():
    script = (
        "import sys, safetools as s;"
        "s.Registry([s.calculator_tool()]).call('calculator', {'expression': '1'});"
        "print(sys.modules.keys() & {'pydantic', 'asyncio', 'mpmath', 'urllib3', 're2', 'openai', 'click'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_strict_model_takes_the_json_that_its_schema_asks_for():
    class Ticket(pydantic.BaseModel, strict=True):
        day: datetime.date
        seat: Seat

    @tool
    def issue(ticket: Ticket):
        return [ticket.day.year, ticket.seat.name]

    sent = {"ticket": {"day": "2030-01-02", "seat": "aisle"}}
    assert Registry([issue]).call("issue", sent) == '[2030,"AISLE"]'


def test_a_misspelt_field_of_a_dataclass_is_refused_and_not_dropped():
    @tool
    def stay(stop: Stop, notes: dict[str, int] | None = None):
        return stop.nights

    assert "'night' was unexpected" in Registry([stay]).call("stay", {"stop": {"title": "a", "night": 3}})
    assert Registry([stay]).call("stay", {"stop": {"title": "a"}, "notes": {"any": 1}}) == "1"


@pytest.mark.claim(id="ARG-1")
def test_what_a_partial_has_bound_is_not_the_models_to_choose():
    def orders(user: str, day: datetime.date | None = None):
        """List orders."""
        return user

    mine = tool(functools.partial(orders, user="李"))
    assert (mine.name, mine.description, [*mine.parameters["properties"]]) == (
        "orders",
        "List orders.",
        ["day"],
    )
    assert Registry([mine]).call("orders", {}) == "李"
    assert Registry([mine]).dispatch("orders", {"user": "admin"}).code == "call.invalid_arguments"
    with pytest.raises(ConfigError, match="could override"):
        tool(functools.partial(lambda user, **more: user, user="李"), name="orders")


def test_a_method_is_made_a_tool_once_it_is_bound():
    class Shop:
        def price(self, item: str):
            return item

    assert Registry([tool(Shop().price)]).call("price", {"item": "tea"}) == "tea"
    with pytest.raises(ConfigError, match=r"tool\(instance.price\)"):
        tool(Shop.price)


class All(pydantic.BaseModel):
    op: Literal["all"]
    of: list["Filter"]


class Some(pydantic.BaseModel):
    op: Literal["some"]
    of: list["Filter"]


class Tagged(pydantic.BaseModel):
    op: Literal["all"]
    of: list["TaggedFilter"]


class TaggedSome(Tagged):
    op: Literal["some"]


Filter = All | Some
TaggedFilter = Annotated[Tagged | TaggedSome, pydantic.Field(discriminator="op")]


@pytest.mark.claim(id="ARG-4")
@pytest.mark.parametrize(
    ("hint", "levels", "code"), [(Filter, 15, None), (Filter, 19, "call.too_deep"), (TaggedFilter, 31, None)]
)
def test_a_union_that_pydantic_would_try_in_every_combination_is_bounded(hint, levels, code):
    @tool
    def find(where: hint):
        return "found"

    sent = functools.reduce(lambda inner, _: [{"of": inner, "op": "some"}], range(levels), [])
    assert Registry([find]).dispatch("find", {"where": sent[0]}).code == code


def test_types_that_refer_to_each_other_are_written_out_only_once():
    union = {"anyOf": [{"$ref": f"#/$defs/{name}"} for name in "abcdef"]}
    node = {"type": "object", "properties": {"next": union}}
    assert len(json.dumps(inline_refs({**node, "$defs": dict.fromkeys("abcdef", node)}))) < 4000


def test_a_float_is_a_float_whatever_else_the_function_takes():
    def alone(x: float):
        return repr(x)

    def nested(x: float | None, rows: list[dict[str, float]], n: int = 0):
        return repr((x, rows, n))

    registry = Registry([tool(alone), tool(nested, effects=[])])
    assert registry.call("alone", '{"x": 5}') == "5.0"
    assert registry.call("nested", '{"x": 5, "rows": [{"a": 1}], "n": 2.0}') == "(5.0, [{'a': 1.0}], 2)"


def test_types_that_json_gives_need_no_conversion():
    def search(words: list[str], limit: Annotated[int | None, "most"] = None, order: Literal["a", "z"] = "a"):
        return repr((words, limit, order))

    assert tool(search).func is search
    assert Registry([tool(search)]).call("search", {"words": ["a"], "limit": "3"}) == "(['a'], 3, 'a')"


def test_keys_are_converted_and_a_default_list_is_not_shared_between_calls():
    def by_number(names: dict[int, str]):
        return repr(names)

    def collect(word: str, seen: list[str] = []):  # noqa: B006
        seen.append(word)
        return seen

    registry = Registry([tool(by_number, effects=[]), tool(collect, effects=[])])
    assert registry.call("by_number", '{"names": {"1": "a"}}') == "{1: 'a'}"
    assert [registry.call("collect", {"word": word}) for word in "ab"] == ['["a"]', '["b"]']


def test_an_integer_is_an_integer_however_large():
    def count(n: int, ids: list[int] | None = None):
        return repr((n, ids))

    assert Registry([tool(count)]).call("count", '{"n": 1e20, "ids": [1e16]}') == repr((10**20, [10**16]))


@pytest.mark.parametrize(
    "keyword", ["contentSchema", "unevaluatedProperties", "unevaluatedItems", "additionalItems"]
)
def test_a_reference_is_written_out_under_every_keyword(keyword):
    def using(child):
        return {"properties": {"a": {keyword: child, "dependencies": {"b": child, "c": ["d"]}}}}

    named = {"$defs": {"N": {"type": "integer"}}}
    assert inline_refs({**using({"$ref": "#/$defs/N"}), **named}) == using({"type": "integer"})


@pytest.mark.parametrize("beside", [{}, {"n": {"type": "string"}}])
@pytest.mark.parametrize("value", [{}, {"id": 1}, {"n": "a"}, {"id": "a", "n": "a"}, {"id": 1, "n": "a"}])
def test_what_stands_beside_a_reference_adds_to_it(beside, value):
    base = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
    schema = {"$ref": "#/$defs/B", "properties": beside, "required": [*beside], "$defs": {"B": base}}
    before, after = (jsonschema.Draft202012Validator(each) for each in (schema, object_schema(schema)))
    assert after.is_valid(value) == before.is_valid(value)


def test_definitions_that_multiply_are_written_out_only_so_far():
    levels = {str(n): {"properties": {x: {"$ref": f"#/$defs/{n + 1}"} for x in "abc"}} for n in range(12)}
    shown = object_schema({"$ref": "#/$defs/0", "$defs": {**levels, "12": {"type": "integer"}}})
    assert len(json.dumps(shown)) < 40_000
    for leaf, is_valid in ((1, True), ("1", False)):
        value = functools.reduce(lambda inner, _: {"c": inner}, range(12), leaf)
        assert jsonschema.Draft202012Validator(shown).is_valid(value) is is_valid
