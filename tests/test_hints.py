import asyncio
import dataclasses
import datetime
import enum
import json
import pickle
import subprocess
import sys
from typing import Annotated, Literal

import pydantic
import pytest

from safetools import ConfigError, Context, Registry, tool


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
                    "items": {"type": "object", "properties": stop, "required": ["title"]},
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
    registry = pickle.loads(pickle.dumps(Registry([add, book, tool(_undecorated)])))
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
