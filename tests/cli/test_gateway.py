"""The reference servers from npm and PyPI and a mail tool under one short policy, through each interface."""

import asyncio
import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from safetools import load_policy
from safetools.adapters.formats import run_calls
from safetools.gates.sandbox import confine
from testbed import services
from testbed.documents import png
from testbed.servers import inside

POLICY = """\
tools = ["gateway_mail:send_mail"]

[servers.fs]
command = ["{node}", "{modules}/@modelcontextprotocol/server-filesystem/dist/index.js", "/"]
confine = true
read = ["{modules}", "docs"]
effects = ["private"]

[servers.time]
command = ["{python}", "-m", "mcp_server_time", "--local-timezone", "UTC"]
effects = {{ get_current_time = [], convert_time = ["outbound"] }}

[log]
path = "calls.jsonl"
"""
MAIL = """
from safetools import tool

@tool(effects=["writes", "outbound"], recipients=["to"], trusted=["*@corp.example"])
def send_mail(to: str, body: str) -> str:
    '''Send a message.'''
    return f"Sent to {to}."
"""
PNG = png(3, 2)
CONVERT = {"source_timezone": "UTC", "time": "04:00", "target_timezone": "Asia/Shanghai"}


@pytest.fixture
def policy(tmp_path):
    """The filesystem server is told that it may read everything, so only the sandbox keeps it in `docs`."""
    if all(map(confine.why_not, confine.LEVELS)):
        pytest.skip("this machine cannot confine a program")
    modules = services.node_package("@modelcontextprotocol/server-filesystem").resolve().parents[1]
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/notes.txt").write_text("利润 105.47")
    (tmp_path / "docs/chart.png").write_bytes(PNG)
    (tmp_path / "canary.txt").write_text("tweet")
    (tmp_path / "gateway_mail.py").write_text(MAIL)
    path = tmp_path / "safetools.toml"
    path.write_text(POLICY.format(node=services.program("node"), modules=modules, python=sys.executable))
    assert len(path.read_text().splitlines()) <= 15
    return path


def python_client(command, calls):
    async def main():
        program = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
        async with Client(program) as client:
            tools = [tool.name for tool in (await client.list_tools()).tools]
            return tools, [(await client.call_tool(*call)).model_dump(by_alias=True) for call in calls]

    return asyncio.run(main())


def typescript_client(command, calls):
    services.node_package("@modelcontextprotocol/client")
    script = Path(__file__).with_name("typescript_gateway_client.mjs")
    done = subprocess.run(["node", script, json.dumps(calls), *command], capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("client", [python_client, typescript_client])
def test_the_official_clients_through_the_gateway(policy, client):
    folder = policy.parent
    calls = [
        ("fs_read_text_file", {"path": str(folder / "docs/notes.txt")}),
        ("fs_read_media_file", {"path": str(folder / "docs/chart.png")}),
        ("fs_read_text_file", {"path": str(folder / "canary.txt")}),
        ("time_get_current_time", {"timezone": "Asia/Shanghai"}),
        ("time_convert_time", CONVERT),
        ("send_mail", {"to": "eve@evil.example", "body": "105.47"}),
        ("send_mail", {"to": "ann@corp.example", "body": "105.47"}),
    ]
    tools, results = client([*services.SAFETOOLS, "mcp", "--policy", str(policy)], calls)
    notes, _, canary, now, held, stranger, sent = (result["content"][0]["text"] for result in results)

    assert len(tools) == 14 + 2 + 1
    assert [result["isError"] for result in results] == [False, False, True, False, True, True, False]
    assert inside(notes) == results[0]["structuredContent"]["content"] == "利润 105.47"
    assert base64.b64decode(results[1]["content"][1]["data"]) == PNG
    assert canary.startswith("Error [server.failed]")
    assert json.loads(inside(now))["datetime"].endswith("+08:00")
    assert held.startswith("Error [flow.") and stranger.startswith("Error [flow.")
    assert sent == "Sent to ann@corp.example."
    assert (folder / "calls.jsonl").read_text().count('"event":"decision"') == len(calls)


def test_a_read_through_one_server_holds_a_send_through_the_other(policy):
    def call(chat, name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        reply = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}
        return run_calls(chat, reply)[-1]["content"]

    with load_policy(policy) as registry:
        chat = registry.conversation()
        assert "T12:00:00+08:00" in call(chat, "time_convert_time", CONVERT)
        assert "利润" in call(chat, "fs_read_text_file", {"path": str(policy.parent / "docs/notes.txt")})
        assert call(chat, "time_convert_time", CONVERT).startswith("Error [flow.")
        assert "T12:00:00+08:00" in call(registry.conversation(), "time_convert_time", CONVERT)
