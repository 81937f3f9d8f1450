"""A tool that declares no effects may send, if it takes free text."""

import dataclasses
import enum
import itertools
import pickle
from typing import Literal

import pydantic
import pytest

from safetools import ConfigError, Registry, calculator_tool, fetch_tool, file_tools, load_policy, tool
from testbed.toys import schema, toy

pytestmark = pytest.mark.claim(id="FLOW-4")
TEXT = schema(q="string")


@tool
def send_email(to: str, body: str) -> str:
    """Send an email."""
    return "sent"


@pytest.mark.parametrize(
    "reader",
    [
        toy("other", effects=["private"]),
        toy("other"),
        toy("other", effects=["writes"], may_be_private=True),
        dataclasses.replace(fetch_tool(allow_networks=["127.0.0.2"]), name="other"),
        dataclasses.replace(fetch_tool(headers={"https://a.example": {"X-A": "1"}}), name="other"),
    ],
)
def test_it_cannot_share_a_registry_with_private_data(reader):
    for first, second in itertools.permutations([send_email, reader]):
        registry = Registry([first])
        with pytest.raises(ConfigError) as caught:
            registry.register(second)
        assert registry.tools == [first]
        for part in ("send_email", "other", "effects=[]", 'effects=["private"]', '"outbound"]'):
            assert part in str(caught.value)


def test_each_file_tool_counts_and_so_does_a_policy(tmp_path):
    for each in file_tools(tmp_path, write=True):
        with pytest.raises(ConfigError, match=each.name):
            Registry([each, send_email])
    (tmp_path / "p.toml").write_text(
        'tools = ["string:capwords"]\napprove = ["capwords"]\n[files]\nroot = "."'
    )
    with pytest.raises(ConfigError, match="capwords takes free text"):
        load_policy(tmp_path / "p.toml")


def test_a_copy_of_the_tool_has_declared_nothing_either():
    for copy in (dataclasses.replace(send_email, name="x"), pickle.loads(pickle.dumps(send_email))):
        assert (copy.declared, copy.effects) == (False, {"private", "writes"})
    assert dataclasses.replace(send_email, effects=["private", "writes"]).declared


def test_beside_public_tools_it_runs_until_something_else_is_private(tmp_path):
    vpn = fetch_tool(allow_networks=["198.18.0.0/15"])
    public = [calculator_tool(), vpn, *file_tools(tmp_path, write=True, private=False)]
    registry = Registry([toy("search", TEXT), *public])
    chat = registry.conversation()
    assert [chat.call("search", {"q": "a"}) for _ in range(2)] == ["done"] * 2
    chat = registry.conversation(state=chat.state())
    assert chat.private and chat.call("search", {"q": "a"}) == "done"
    chat.mark_private()
    assert chat.dispatch("search", {"q": "a"}).code == "flow.approval_required"
    assert chat.prepare("search", {"q": "a"}).run(True).ok


class Colour(enum.Enum):
    RED = "red"


class Point(pydantic.BaseModel):
    x: float
    colour: Colour | None = None


def test_a_tool_without_free_text_goes_on_working(tmp_path):
    def roll_dice(
        sides: int, unit: Literal["a", "b"] = "a", at: tuple[int, bool] = (0, True), path: list[Point] = ()
    ):
        return sides

    registry = Registry([*file_tools(tmp_path), tool(roll_dice)])
    registry.call("list_files")
    assert registry.call("roll_dice", {"sides": 6}) == "6"


@pytest.mark.parametrize(
    "parameters",
    [
        schema(a={}),
        schema(a={"type": "string", "format": "date"}),
        schema(a={"type": ["integer", "string"]}),
        schema(a={"anyOf": [{"type": "null"}, {"type": "string"}]}),
        schema(a="array"),
        schema(a={"type": "array", "prefixItems": [{"type": "integer"}]}),
        schema(a={"type": "array", "prefixItems": [{"type": "string"}], "maxItems": 1}),
        schema(a={"type": "object", "properties": {"b": {"type": "integer"}}}),
        schema(a={"type": "object", "additionalProperties": {"type": "integer"}}),
        {"additionalProperties": {"type": "integer"}},
        {"patternProperties": {"^x": {"type": "integer"}}},
        {"anyOf": [schema(a="integer"), schema(b="integer")]},
        {**schema(a={"$ref": "#/$defs/t"}), "$defs": {"t": {"type": "string"}}},
    ],
)
def test_what_counts_as_free_text(parameters):
    with pytest.raises(ConfigError, match="takes free text"):
        Registry([toy("read"), toy("maybe", parameters)])
