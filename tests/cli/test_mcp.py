"""`safetools mcp` as a process."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import pytest
from click.testing import CliRunner
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from safetools import ConfigError, Registry, fetch_tool, load_policy
from safetools.adapters.mcp import approvals, http_app
from safetools.cli import main
from safetools.cli.mcp import TOKEN_VARIABLE, host_names
from testbed import services
from testbed.services import SAFETOOLS
from testbed.site import reply
from testbed.toys import toy

TOKEN = "0123456789abcdef"


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "a/b/work").mkdir(parents=True)
    path = tmp_path / "a/b/safetools.toml"
    path.write_text('approve = ["write_file"]\n[calculator]\n[files]\nroot = "work"\nwrite = true\n')
    return path


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_official_typescript_client(policy, mode, revision):
    services.node_package("@modelcontextprotocol/client")
    script = Path(__file__).with_name("typescript_client.mjs")
    command = [services.program("node"), script, mode, *SAFETOOLS, "mcp", "--policy", policy]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    got, registry = json.loads(done.stdout), load_policy(policy)

    assert got["revision"] == revision
    assert got["tools"] == [tool.name for tool in registry.tools]
    assert [failed for failed, _ in got["results"]] == [False, False, False, True]
    assert got["results"][0][1] == "0.3"
    assert got["results"][2][1] == registry.call("read_file", {"path": "a.txt"})
    assert got["results"][3][1] == registry.call("read_file", {"path": "../safetools.toml"})
    assert (policy.parent / "work/a.txt").read_text() == "你好\n"
    assert ["你好" in message for message in got["asked"]] == [True]


@pytest.mark.parametrize("by_form", [True, False], ids=["form", "approver"])
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_typescript_client_reads_a_page_over_http_with_one_approval(site, monkeypatch, mode, by_form):
    def approver(request):
        approved.append(time.sleep(0.5))
        return True

    services.node_package("@modelcontextprotocol/client")
    monkeypatch.setattr(approvals, "PROGRESS_SECONDS", 0.05)
    site.routes["/"], approved = reply("".join(f"line {n}\n" for n in range(3000))), []
    tools = [fetch_tool(allow_networks=[site.host], ports=[site.port]), toy("read", effects=["private"])]
    app = http_app(Registry(tools, approver=None if by_form else approver), no_token=True)
    with services.asgi_server(app) as url:
        script = Path(__file__).with_name("typescript_http_client.mjs")
        command = [services.program("node"), script, mode, url, site.url()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    got = json.loads(done.stdout)
    assert (got["offered"], got["failed"]) == (mode == "auto", [False] * 4)
    assert (len(site.requests), got["asked"] + len(approved)) == (1, 1)
    assert got["progress"] >= 2 or (by_form and mode == "auto")  # no request is open during that form


def test_it_says_that_calls_count_as_private_and_ends_with_its_input(policy):
    policy.write_text(policy.read_text() + "[fetch]\n")
    command = [*SAFETOOLS, "mcp", "--policy", policy]
    done = subprocess.run(command, input="not JSON\n", capture_output=True, text=True, timeout=120)
    assert done.returncode == 0
    assert "after private data" in done.stderr and "`trusted`" in done.stderr
    assert "Traceback" not in done.stderr
    assert all("jsonrpc" in json.loads(line) for line in done.stdout.splitlines())


@pytest.mark.parametrize("options", [[], ["--http", "--port", "0"]])
def test_ctrl_c_ends_it_quietly(options):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with services.running([*SAFETOOLS, "mcp", *options], **pipes) as process:
        assert process.stderr.readline().startswith("Serving calculator ")
        if options:
            assert TOKEN_VARIABLE in process.stderr.readline()
            assert process.stderr.readline().startswith("Authorization: Bearer ")
        process.send_signal(signal.SIGINT)
        process.wait(60)
        assert process.stderr.read() == ""


@pytest.mark.claim(id="MCP-4")
@pytest.mark.claim(id="MCP-5")
@pytest.mark.parametrize("env", [{TOKEN_VARIABLE: TOKEN}, {}], ids=["given", "made and printed"])
def test_there_is_always_a_token(env):
    async def calculate(url, token):
        async with httpx2.AsyncClient(trust_env=False) as http:
            assert (await http.post(url, json={})).status_code == 401
            http.headers["Authorization"] = f"Bearer {token}"
            async with Client(streamable_http_client(url, http_client=http)) as client:
                return (await client.call_tool("calculator", {"expression": "6*7"})).content[0].text

    with services.mcp_command(env=env) as (url, token):
        assert url.startswith("http://127.0.0.1:")
        assert asyncio.run(calculate(url, token)) == "42"


def test_the_names_that_it_answers_to():
    assert host_names("::1", ()) == ["[::1]"]
    assert host_names("192.0.2.1", ("a.example",)) == ["192.0.2.1", "a.example"]
    assert host_names("0.0.0.0", ("a.example",)) == ["a.example"]
    with pytest.raises(ConfigError, match="--allow-host"):
        host_names("0.0.0.0", ())


@pytest.mark.parametrize(
    ("options", "token", "message"),
    [
        (["--port", "1"], None, "--port needs --http"),
        (["--policy", "absent.toml"], None, "cannot be read"),
        (["--http", "--token", TOKEN], None, "No such option"),
        (["--http", "--port", "{taken}"], "short", "at least 16"),
        (["--http", "--port", "{taken}"], None, "Cannot listen on 127.0.0.1"),
    ],
)
def test_mistakes(options, token, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = [each.format(taken=taken.getsockname()[1]) for each in options]
        result = CliRunner().invoke(main, ["mcp", *options], env={TOKEN_VARIABLE: token})
    assert result.exit_code == 2
    assert message in result.stderr


def test_help_works_without_the_extra_and_serving_names_it():
    def run(*arguments):
        code = "import sys; sys.modules['mcp'] = None; from safetools.cli import main; main()"
        return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)

    assert "--allow-host" in run("mcp", "--help").stdout
    done = run("mcp")
    assert (done.returncode, "pip install '.[mcp]'" in done.stderr, "Traceback" in done.stderr) == (
        2,
        True,
        False,
    )
