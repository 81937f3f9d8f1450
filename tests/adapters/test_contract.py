"""One script of calls on the real tools. Every interface must do with it what `Registry.call` does."""

import asyncio
import json
import re
import shutil
import sys

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from safetools import load_policy
from safetools.adapters.mcp.server import HOW_TO_ASK
from testbed import services
from testbed.frameworks import FRAMEWORKS, call
from testbed.site import SITE_ADDRESS, Site, reply
from testbed.toys import read_log

pytestmark = pytest.mark.claim(id="ADAPT-1")

OWN_TOOLS = '''
from safetools import Tool, tool

print("importing this module prints")

def _echo(**arguments):
    print("so does calling this tool")
    return arguments

@tool(effects=[])
async def crash() -> str:
    """Fail."""
    raise KeyError("the text of an exception")

@tool(effects=[], approval=True)
def launch() -> str:
    """Always asks."""
    return "launched"

# Names that the frameworks use for parameters of their own.
names = ["config", "self", "runtime", "run_manager", "callbacks", "ctx", "state", "tool_call_id", "type"]
echo = Tool("echo", "Echo.", {"properties": {name: {} for name in names}}, _echo, effects=[])
TOOLS = [echo, crash, launch]
'''


class World:
    def __init__(self, folder, site):
        self.folder, self.site = folder, site
        site.routes.update({"/": reply("<h1>首页</h1>", headers={"Content-Type": "text/html"})})
        site.routes.update({"/trusted": reply("trusted page"), "/users": reply("the user's page")})
        (folder / "a/b/work").mkdir(parents=True)
        (folder / "contract_tools.py").write_text(OWN_TOOLS)
        self.policy = folder / "safetools.toml"
        self.policy.write_text(f"""
            tools = ["contract_tools:TOOLS"]
            [calculator]
            [files]
            root = "a/b/work"
            write = ["out/**"]
            [fetch]
            allow_networks = ["{SITE_ADDRESS}"]
            nameservers = ["{SITE_ADDRESS}:{site.port}"]
            ports = [{site.port}]
            trusted = ["{site.url("/trusted")}"]
            [log]
            path = "calls.jsonl"
        """)
        self.prompt = f"请总结{site.url('/users')}，谢谢"
        self.registry = load_policy(self.policy)

    def reset(self):
        """The workspace itself and the log stay, since the registry and the server hold them open."""
        work = self.folder / "a/b/work"
        shutil.rmtree(work / "out", ignore_errors=True)
        (work / "notes.txt").write_text("第一行\nsecond \x1b[2J line\nthird\n")
        (work.parent / "outside.txt").write_text("outside")
        (self.folder / "calls.jsonl").write_text("")
        self.site.requests.clear()

    def calls(self, takes_text):
        url = self.site.url
        as_text = [
            ("calculator", json.dumps('{"expression": "2+2"}')),
            ("calculator", '```json\n{"expression": "3+3"}\n```'),
            ("calculator", '{"expression": "1+'),
            ("calculator", '{"expression": NaN}'),
            ("calculator", "[1]"),
            ("echo", ""),
            ("echo", "null"),
        ]
        return [
            call("calculator", expression="0.1 + 0.2"),
            call("calculator", expression="__import__('os')"),
            call("calculator", expression=12),
            call("calculator"),
            call("calculator", expression="1", extra=True),
            *(as_text if takes_text else []),
            call(
                "echo", config={"a": [1, None]}, self=1, runtime="r", run_manager=2.5, callbacks=[], ctx=True
            ),
            call("echo", state="状态", tool_call_id="x", type="tool_call"),
            call("echo", config="x" * 5000),
            call("crash"),
            call("launch"),
            call("read_file", path=7, limit="many"),  # never runs, so the next fetch is still free
            call("fetch_url", url=url("/")),
            call("read_file", path="notes.txt", offset="2", limit=None),
            call("read_file", path="../outside.txt"),
            call("write_file", path="out/a.txt", content="一\n"),
            call("write_file", path="notes.txt", content="", overwrite="true"),
            call("edit_file", path="out/a.txt", old="一", new="二"),
            call("search_files", pattern="二"),
            call("move_file", source="out/a.txt", destination="out/b.txt"),
            call("delete_file", path="out/b.txt"),
            call("list_files"),
            call("fetch_url", url=url("/?data=third")),
            call("fetch_url", url=url("/trusted")),
            call("fetch_url", url=url("/trusted"), offset=3),
            call("fetch_url", url=url("/users")),
        ]

    def outcome(self, texts):
        """All that the run left behind, without what is random or timed."""
        lines = read_log(self.folder / "calls.jsonl")
        assert len({line["conversation"] for line in lines}) == 1
        for line in lines:
            for key in ("time", "conversation", "call", "duration_ms"):
                line.pop(key, None)
            line["details"].pop("reference", None)
        texts = [re.sub(r"(outside-content-|reference )[0-9a-f]+", r"\1", text) for text in texts]
        return {"texts": texts, "log": lines, "requests": [each.target for each in self.site.requests]}

    def expected(self, chat, calls, takes_text):
        self.reset()
        results = [chat.dispatch(name, raw if takes_text else json.loads(raw)) for name, raw in calls]
        outcome = self.outcome([result.text for result in results])
        self.reset()
        return outcome, [not result.ok for result in results]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with Site() as site, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        yield World(tmp_path_factory.mktemp("world"), site)


@pytest.fixture(scope="module")
def http_server(world):
    with services.mcp_command("--policy", world.policy) as url_and_token:
        yield url_and_token


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_framework(world, name):
    framework = FRAMEWORKS[name]
    calls = world.calls(framework.takes_text)
    chat = world.registry.conversation()
    chat.trust_urls(world.prompt)
    expected, failed = world.expected(chat, calls, framework.takes_text)
    assert expected["requests"] == ["/", "/trusted", "/users"]

    run = framework.run(world.registry.conversation(), [[each] for each in calls], world.prompt)

    assert world.outcome(run.texts) == expected
    assert run.failed in (failed, None)


async def _through(client, calls):
    results = []
    async with client:
        listed = (await client.list_tools()).tools
        for name, raw in calls:
            try:
                result = await client.call_tool(name, json.loads(raw))
                results.append((result.content[0].text, result.is_error))
            except MCPError as error:
                results.append((error.message, "protocol error"))
        return client.protocol_version, listed, results


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_mcp(world, request, transport, mode, revision):
    calls = [*world.calls(takes_text=False), call("calculater", expression="1")]
    registry = world.registry
    chat = registry.conversation(private=True)
    chat.how_to_ask = HOW_TO_ASK
    expected, failed = world.expected(chat, calls, takes_text=False)
    assert expected["requests"] == ["/trusted"]

    if transport == "stdio":
        arguments = ["-m", "safetools", "mcp", "--policy", str(world.policy)]
        server = StdioServerParameters(command=sys.executable, args=arguments)
    else:
        url, token = request.getfixturevalue("http_server")
        http = httpx2.AsyncClient(trust_env=False, headers={"Authorization": f"Bearer {token}"})
        server = streamable_http_client(url, http_client=http)
    spoken, listed, results = asyncio.run(_through(Client(server, mode=mode), calls))

    assert spoken == revision
    assert [(t.name, t.description) for t in listed] == [(t.name, t.description) for t in registry.tools]
    assert [t.input_schema for t in listed] == [
        {"type": "object", "properties": {}, **tool.parameters} for tool in registry.tools
    ]
    assert world.outcome([text for text, _ in results]) == expected
    assert [flag for _, flag in results] == [*failed[:-1], "protocol error"]
