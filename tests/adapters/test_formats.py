import asyncio
import json
import runpy
import sys
from pathlib import Path

import anthropic
import jsonschema
import openai.types.chat
import openai.types.responses
import pytest

from safetools import ConfigError, Registry, calculator_tool
from safetools.adapters import formats
from testbed.model import ModelServer, Say, call, render
from testbed.toys import read_log, schema, sender, toy
from testbed.transcripts import check_transcript

every_format = pytest.mark.parametrize("format", formats.FORMATS)
POINT = schema(["x"], x="number", label={"type": "string", "maxLength": 5, "description": "名字"})
NESTED = {
    **schema(
        ["points"],
        points={"type": "array", "items": {"$ref": "#/$defs/Point"}},
        sides={"type": "integer", "minimum": 2, "default": 6},
        title={"oneOf": [{"type": "string", "enum": ["a"]}, {"type": "null"}]},
    ),
    "$defs": {"Point": POINT},
}


def parameters(declared):
    return declared.get("function", declared).get("parameters") or declared["input_schema"]


def test_each_format_declares_a_tool_its_own_way():
    registry, fields = Registry([toy(parameters=POINT)]), {"name": "toy", "description": "A toy."}
    function = {**fields, "parameters": POINT, "strict": False}
    assert formats.schemas(registry) == [{"type": "function", "function": function}]
    assert formats.schemas(registry, "openai-responses") == [{"type": "function", **function}]
    assert formats.schemas(registry, "anthropic") == [{**fields, "input_schema": POINT}]
    with pytest.raises(ConfigError, match="openai-chat"):
        formats.schemas(registry, "openai")


@every_format
@pytest.mark.parametrize("strict", [False, True])
def test_references_are_written_out_and_the_tool_is_left_alone(format, strict):
    registry, before = Registry([toy(parameters=NESTED)]), json.dumps(NESTED)
    (declared,) = formats.schemas(registry, format, strict=strict)
    assert "$ref" not in json.dumps(declared)
    parameters(declared)["required"].clear()
    assert json.dumps(NESTED) == before


def test_openai_strict_requires_everything_and_its_nulls_are_understood():
    tool = toy(parameters=NESTED)
    registry = Registry([tool])
    (declared,) = formats.schemas(registry, "openai-responses", strict=True)
    strict = declared["parameters"]
    assert declared["strict"] and strict["required"] == ["points", "sides", "title"]
    assert strict["properties"]["sides"] == {
        "anyOf": [{"type": "integer", "minimum": 2}, {"type": "null"}],
        "description": '{"default": 6}',
    }
    assert strict["properties"]["points"]["items"]["additionalProperties"] is False
    arguments = {"points": [{"x": 1, "label": None}], "sides": None, "title": None}
    jsonschema.validate(arguments, strict)
    assert registry.call("toy", arguments) == "done"
    assert tool.func.calls == [{"points": [{"x": 1}], "title": None}]


def test_anthropic_strict_puts_bounds_into_words():
    (declared,) = formats.schemas(Registry([toy(parameters=POINT)]), "anthropic", strict=True)
    label = {"type": "string", "description": '名字 {"maxLength": 5}'}
    assert declared["strict"] is True
    assert declared["input_schema"] == {
        **schema(["x"], x="number", label=label),
        "additionalProperties": False,
    }


@every_format
@pytest.mark.parametrize(
    "field",
    [
        {},
        True,
        "object",
        "array",
        {"type": "object", "additionalProperties": {"type": "string"}},
        {"$ref": "#"},
    ],
)
def test_a_tool_with_no_strict_form_is_offered_as_it_is(format, field):
    registry = Registry([toy(parameters=schema(a=field))])
    assert formats.schemas(registry, format, strict=True) == formats.schemas(registry, format)


SDK_TYPES = {
    "openai-chat": openai.types.chat.ChatCompletion,
    "openai-responses": openai.types.responses.Response,
    "anthropic": anthropic.types.Message,
}


@every_format
def test_a_reply_becomes_the_messages_to_append(format):
    chat = Registry([calculator_tool()]).conversation()
    response, _ = render(
        format, Say("So", [call("calculator", expression="6*7", id="a"), call("x", id="b")], "hm")
    )
    appended = formats.run_calls(chat, response)
    assert check_transcript(format, appended)[0] == "42" and "hm" in json.dumps(appended)
    assert formats.run_calls(chat, SDK_TYPES[format].construct(**response)) == appended
    assert asyncio.run(formats.arun_calls(chat, response)) == appended
    assert len(check_transcript(format, appended + formats.run_calls(chat, response, appended))) == 4
    (answer,) = formats.run_calls(chat, render(format, Say("Hello"))[0])
    assert answer["role"] == "assistant" and "Hello" in json.dumps(answer)


def test_a_bare_message_will_do():
    registry, say = Registry([toy()]), Say(calls=[call("toy"), call("x")])
    message = render("openai-chat", say)[0]["choices"][0]["message"]
    assert formats.run_calls(registry, message)[1]["content"] == "done"
    message = {"role": "assistant", "content": render("anthropic", say)[0]["content"]}
    assert [block["is_error"] for block in formats.run_calls(registry, message)[1]["content"]] == [
        False,
        True,
    ]


@pytest.mark.parametrize("reply", ["text", [], {}])
def test_anything_else_is_a_type_error(reply):
    with pytest.raises(TypeError):
        formats.run_calls(Registry(), reply)


@pytest.mark.claim(id="LOOP-3")
def test_a_reply_is_judged_on_the_state_before_it():
    registry = Registry([toy(), sender()])
    response, _ = render("openai-chat", Say(calls=[call("toy"), call("send", url="https://a.example/")]))
    assert formats.run_calls(registry, response)[-1]["content"] == "sent"
    assert "flow.approval_required" in formats.run_calls(registry, response)[-1]["content"]


def test_the_example_loop(monkeypatch, capsys):
    with ModelServer([Say(calls=[call("calculator", expression="17*23")]), "It is 391."]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setattr(sys, "argv", ["own_loop.py", "m", "What is 17 times 23?"])
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_loop.py"), run_name="__main__")
    assert (capsys.readouterr().out, server.bodies[1]["messages"][-1]["content"]) == ("It is 391.\n", "391")


@pytest.mark.claim(id="LOG-1")
def test_calls_that_are_cancelled_before_their_tasks_begin_are_logged(tmp_path):
    registry = Registry([toy(effects=[])], log=tmp_path / "log")
    reply = {"tool_calls": [{"function": {"name": "toy", "arguments": "{}"}}] * 2}

    async def cancel_at_once():
        task = asyncio.create_task(formats.arun_calls(registry, reply))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel_at_once())
    assert [(line["decision"], line["code"]) for line in read_log(tmp_path / "log")] == [
        ("refused", "call.cancelled")
    ] * 2


@pytest.mark.claim(id="LOOP-5")
@every_format
@pytest.mark.parametrize("finish", ["content_filter", "refusal", "network_error", "pause_turn"])
def test_no_call_of_a_stopped_reply_runs_in_your_own_loop(format, finish):
    tool, say = toy(), Say(calls=[call("toy"), call("toy")], finish=finish)
    texts = check_transcript(format, formats.run_calls(Registry([tool]), render(format, say)[0]))
    assert ["call.reply_stopped" in text for text in texts] == [True, True] and not tool.func.calls


def fields(count, kind="string", required=False):
    names = [f"f{n}" for n in range(count)]
    return schema(names if required else [], **{name: {"type": kind} for name in names})


@pytest.mark.parametrize(
    ("each", "strict"),
    [
        ([fields(20), fields(5), fields(4), fields(1), fields(9, required=True)], [0, 2, 4]),
        ([schema(["a"], a={"type": "array", "items": fields(24)}), fields(1)], [0]),
        ([fields(count, ["string", "null"], required=True) for count in (15, 2, 1)], [0, 2]),
        ([fields(0)] * 22, list(range(20))),
    ],
    ids=["24 optional", "nested", "16 unions", "20 tools"],
)
def test_strict_tools_stay_within_anthropics_limits_for_one_request(each, strict):
    registry = Registry([toy(f"t{n}", parameters, effects=[]) for n, parameters in enumerate(each)])
    declared, plain = (formats.schemas(registry, "anthropic", strict=flag) for flag in (True, False))
    assert [n for n, tool in enumerate(declared) if tool.get("strict")] == strict
    assert all(tool.get("strict") or tool in plain for tool in declared)
    assert all(tool["strict"] for tool in formats.schemas(registry, "openai-responses", strict=True))


def test_arguments_with_too_many_values_are_not_parsed_to_be_sent_back():
    flood = '{"x": [' + "[]," * 300_000 + "[]]}"
    function = {"name": "toy", "arguments": flood}
    reply = {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": function}]}
    sent, result = formats.run_calls(Registry([toy(parameters=POINT)]), reply)
    assert sent["tool_calls"][0]["function"]["arguments"] == "{}"
    assert "250,000" in result["content"]
