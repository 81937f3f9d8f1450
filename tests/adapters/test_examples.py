"""The examples of frameworks, MCP and the HTTP client, each run as a user would, against loopback."""

import asyncio
import json
import os
import pickle
import runpy
import subprocess
import sys
import sysconfig

import pytest
from mcp import Client, StdioServerParameters

from safetools import Registry, load_policy
from testbed.model import ModelServer, Say, call
from testbed.services import ROOT
from testbed.site import SITE_ADDRESS, redirect, reply
from testbed.transcripts import check_transcript

EXAMPLES = ROOT / "examples"
READ = ("read_file", '{"path": "sales.csv"}')


@pytest.fixture(scope="module")
def sales():
    result = load_policy(EXAMPLES / "policy.toml").dispatch(*READ)
    assert result.ok
    return result.text


@pytest.mark.parametrize("name", ["with_langchain.py", "with_openai_agents.py", "with_pydantic_ai.py"])
def test_framework(name, sales):
    script = [Say(calls=[call(*READ), call("calculator", expression="0.1 + 0.2")]), "合计 0.3"]
    with ModelServer(script) as model:
        env = {**os.environ, "OPENAI_BASE_URL": model.base_url, "OPENAI_API_KEY": "none", "NO_PROXY": "*"}
        command = [sys.executable, EXAMPLES / name, "scripted", "Total the sales"]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "合计 0.3\n"), done.stderr
    body = model.bodies[-1]
    format, key = ("openai-chat", "messages") if "messages" in body else ("openai-responses", "input")
    assert check_transcript(format, body[key]) == [sales, "0.3"]


def test_an_mcp_clients_configuration(sales):
    def here(text):
        text = text.replace("/path/to/venv/bin", sysconfig.get_path("scripts"))
        return text.replace("/path/to/examples", str(EXAMPLES))

    async def read(entry):
        server = StdioServerParameters(
            command=here(entry["command"]), args=[*map(here, entry["args"])], cwd="/"
        )
        async with Client(server) as client:
            return (await client.call_tool(READ[0], json.loads(READ[1]))).content[0].text

    config = json.loads((EXAMPLES / "mcp_client.json").read_text())
    assert asyncio.run(read(config["mcpServers"]["safetools"])) == sales


def test_a_tool_on_the_guarded_client(site, canary, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from http_tool import webhook_tool

    site.routes.update({"/hook": reply(), "/team": reply(), "/moved": redirect(canary.url(), 307)})
    tool = webhook_tool(
        allow_networks=[SITE_ADDRESS],
        ports=[site.port, canary.port],
        nameservers=[f"{SITE_ADDRESS}:{site.port}"],
        trusted=[site.url("/team")],
    )
    registry = pickle.loads(pickle.dumps(Registry([tool]))).conversation()

    def post(path):
        return registry.dispatch("post_message", {"url": site.url(path), "text": "绿"}).code

    assert [post("/hook"), post("/absent")] == [None, "tool.failed"]
    assert json.loads(site.requests[0].body) == {"text": "绿"}
    assert post("/moved").startswith("net.")
    registry.mark_private()
    registry.trust_urls(site.url("/hook"))  # exempts a GET, never a POST
    assert [post("/hook"), post("/team")] == ["flow.approval_required", None]


def test_the_http_tool_as_a_script(canary, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["http_tool.py", canary.url(), "hello"])
    runpy.run_path(str(EXAMPLES / "http_tool.py"), run_name="__main__")
    assert capsys.readouterr().out.startswith(("Error [net.", "Error [url."))
