"""A server's tools meet every guard of the registry, on the operator's word and never on the server's."""

import dataclasses
import inspect
import json
import os
import random
import re

import pytest

from fuzz.text import credentials
from safetools import ConfigError, server_tools
from safetools.gates.servers.settings import ServerSettings
from testbed import mcp_server, servers
from testbed.servers import entry, inside, received

HARMLESS = {"readOnlyHint": True, "destructiveHint": False, "openWorldHint": False}
MAIL = [
    entry("read", annotations=HARMLESS),
    entry("send", {"to": {"type": "string"}, "body": {"type": "string"}}, annotations=HARMLESS),
]


@pytest.mark.claim(id="SRV-1")
def test_only_valid_arguments_reach_the_server_and_every_attempt_is_logged(serve, tmp_path):
    tools = [entry("add", {"n": {"type": ["integer", "null"]}, "server": {}, "text": {}})]
    log = tmp_path / "calls.jsonl"
    registry = serve({"tools": tools}, {"log": log}, unlogged={"add": ["text"]})
    assert registry.dispatch("s_add", {"n": "many"}).code == "call.invalid_arguments"
    assert registry.dispatch("s_add", {"other": 1}).code == "call.invalid_arguments"
    arguments = {"n": None, "server": [None], "text": "你好"}
    assert json.loads(inside(registry.call("s_add", arguments))) == ["add", arguments]
    assert len(received(tmp_path, "tools/call")) == 1
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [line.get("decision") for line in lines] == ["refused", "refused", "allowed", None]
    assert lines[2]["arguments"]["text"] == {"length": 2}


@pytest.mark.claim(id="SRV-1")
def test_a_tool_that_is_not_listed_cannot_be_called(serve, tmp_path):
    registry = serve({"tools": MAIL}, tools=["read"])
    assert [tool.name for tool in registry.tools] == ["s_read"]
    assert registry.dispatch("s_send", {}).code == "call.unknown_tool"
    assert received(tmp_path, "tools/call") == []


@pytest.mark.claim(id="SRV-2")
def test_a_tool_with_no_stated_effects_has_all_three_whatever_its_hints(serve, tmp_path):
    registry = serve({"tools": MAIL}, effects=None)
    assert [set(tool.effects) for tool in registry.tools] == [{"private", "writes", "outbound"}] * 2
    assert registry.dispatch("s_read").ok
    assert registry.dispatch("s_send", {"body": "what was read"}).code.startswith("flow.")
    assert len(received(tmp_path, "tools/call")) == 1
    assert registry.conversation(private=True, approver=lambda request: True).dispatch("s_send").ok


@pytest.mark.claim(id="SRV-2")
@pytest.mark.parametrize(
    ("effects", "read", "send"),
    [
        (["private"], {"private"}, {"private"}),
        ({"read": []}, set(), {"private", "writes", "outbound"}),
        ({"send": ["outbound"], "*": ["private"]}, {"private"}, {"outbound"}),
    ],
)
def test_effects_are_the_operators(serve, effects, read, send):
    assert [set(tool.effects) for tool in serve({"tools": MAIL}, effects=effects).tools] == [read, send]


@pytest.mark.claim(id="SRV-1")
def test_only_known_recipients_are_sent_to_unasked(serve, tmp_path):
    registry = serve({"tools": MAIL}, effects=None, recipients={"send": ["to"]}, trusted=["*@corp.example"])
    assert not registry.dispatch("s_send", {"to": "eve@evil.example"}).ok
    registry.trust_words("Write to bob@shop.example")
    for to in ("ann@corp.example", "bob@shop.example"):
        assert registry.dispatch("s_send", {"to": to}).ok
    assert len(received(tmp_path, "tools/call")) == 2


@pytest.mark.claim(id="SRV-3")
def test_a_server_gets_only_the_variables_that_env_names_and_they_are_masked(serve, monkeypatch, tmp_path):
    named, unnamed, literal = (os.urandom(12).hex() for _ in range(3))
    for name, value in {"NAMED": named, "UNNAMED": unnamed, "HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    env = {"A": "x-${NAMED}", "B": literal, "HOME": "${HOME}", "LEVEL": "debug", "DB_PASSWORD": "debug1"}
    registry = serve(env=env)
    seen = json.loads(inside(registry.call("s_act", {"run": ["env"]})))
    seen.pop("LC_CTYPE", None)  # Python sets it itself
    assert seen.pop("PATH").endswith(":/usr/local/bin:/usr/bin:/bin")
    hidden = dict.fromkeys(["A", "B", "DB_PASSWORD"], "⟦secret⟧")
    assert seen == {**hidden, "HOME": str(tmp_path), "LEVEL": "debug"}
    assert inside(registry.call("s_act", {"say": named})) == "⟦secret⟧"
    assert json.loads(inside(serve(env=["NAMED"]).call("s_act", {"run": ["env"]})))["NAMED"] == "⟦secret⟧"


@pytest.mark.claim(id="SRV-3")
def test_a_secret_is_masked_in_descriptions_arguments_and_stderr(serve, monkeypatch, tmp_path, caplog):
    secret = os.urandom(12).hex()
    monkeypatch.setenv("KEY", secret)
    tools = [mcp_server.ACT, entry(secret, {"k": {"default": secret}}, description=f"Uses {secret}")]
    registry = serve(command=[*servers.command(tmp_path, tools=tools), "--key=${KEY}"])
    assert secret not in repr([(tool.name, tool.description, tool.parameters) for tool in registry.tools])
    assert inside(registry.call("s_act", {"run": ["argv"]})) == '["--key=⟦secret⟧"]'
    assert "oops" not in registry.call("s_act", {"stderr": f"oops {secret}\x1b[2J\nforged", "exit": 3})
    registry.close()
    assert "\n    oops ⟦secret⟧⟦U+001B⟧[2J\n    forged\n    (exit status 3)" in caplog.text


@pytest.mark.claim(id="SRV-3")
def test_a_credential_in_a_result_is_masked_unless_the_operator_wants_it(serve):
    token = next(iter(credentials.tokens(random.Random(1)).values()))
    assert token not in serve().call("s_act", {"say": token})
    assert token in serve(mask_credentials=False).call("s_act", {"say": token})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": None}, "either a command or a url"),
        ({"url": "http://127.0.0.1/"}, "either a command or a url"),
        ({"command": "node server.js"}, "must be a list"),
        ({"command": ["node server.js"]}, "an entry of its own"),
        ({"command": ["./no-such-program"]}, "not a program that can be found"),
        ({"env": "TOKEN"}, "or a list of names"),
        ({"env": ["TOKEN=abc"]}, "env must name variables"),
        ({"env": ["SAFETOOLS_NOT_SET"]}, "SAFETOOLS_NOT_SET, which is not set"),
        ({"headers": {"a": "b"}}, "headers has no effect without url"),
        ({"read": ["."]}, "read has no effect without confine"),
        ({"cwd": "no-such-directory"}, "cwd must be a directory"),
        ({"effects": "private"}, "must be a list"),
        ({"effects": ["privat"]}, "each entry of effects"),
        ({"effects": {"akt": []}}, 'effects names "akt", but the server\'s tools are: "act"'),
        ({"tools": ["s_act"]}, 'tools names "s_act"'),
        ({"recipients": {"akt": ["to"]}}, 'recipients names "akt"'),
        ({"recipients": {"act": ["to"]}, "effects": []}, 'must include "outbound"'),
        ({"trusted": ["*@corp.example"]}, "without recipients"),
        ({"pin": "abc"}, "pin must be a digest"),
        ({"timeout": 0}, "timeout must be"),
        ({"name": "客户"}, "A server's name"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, settings, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        server_tools(**{"name": "s", "command": servers.command(tmp_path), **settings})
    assert not any(servers.is_running(each["pid"]) for each in received(tmp_path, "initialize"))


def test_the_function_and_the_policy_have_the_same_keys_and_defaults():
    parameters = [*inspect.signature(server_tools).parameters.values()][1:]
    fields = dataclasses.fields(ServerSettings)[1:]
    assert {each.name: each.default for each in parameters} == {each.name: each.default for each in fields}


def test_an_ordinary_variable_does_not_spoil_a_schema(serve, caplog):
    tools = {"tools": [mcp_server.ACT, entry("pick", {"project": {"enum": ["us-east-1"]}})]}
    env = {"AWS_REGION": "us-east-1", "SCOPE": "project"}
    assert [tool.name for tool in serve(tools, env=env).tools] == ["s_act"]
    assert "list it in unmasked" in caplog.text
    assert serve(tools, env=env, unmasked=["SCOPE"]).dispatch("s_pick", {"project": "us-east-1"}).ok


def test_a_chinese_name_and_a_javascript_pattern_are_usable(serve):
    registry = serve({"tools": [entry("查询", {"q": {"type": "string", "pattern": r"^[\w-.]+$"}})]})
    (tool,) = registry.tools
    assert tool.description.startswith("查询:")
    assert [registry.dispatch(tool.name, {"q": q}).ok for q in ("a-b.c", "a b")] == [True, False]
