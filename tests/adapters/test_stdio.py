"""The server's own standard input and output, on each kind of descriptor that a client may give it."""

import json
import os
import socket
import subprocess

import pytest

from testbed.services import SAFETOOLS, running, wait_until

TOOLS = """
import subprocess
import sys

from safetools import Tool

def echo(text):
    print("printed by a tool")
    subprocess.run([sys.executable, "-Sc", "import sys; print('a child read', repr(sys.stdin.read()))"])
    return text

TOOLS = [Tool("echo", "Echo.", {"properties": {"text": {}}, "required": ["text"]}, echo, max_chars=10**7)]
"""
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
LONG = "长\u2028" * 300_000  # more than a pipe holds, with characters that straddle its reads


def request(id, text):
    params = {"name": "echo", "arguments": {"text": text}, "_meta": META}
    message = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
    return json.dumps(message, ensure_ascii=False).encode() + b"\r\n"


@pytest.fixture
def server(tmp_path):
    (tmp_path / "stdio_tools.py").write_text(TOOLS)
    (tmp_path / "policy.toml").write_text('tools = ["stdio_tools:TOOLS"]')
    command = [*SAFETOOLS, "mcp", "--policy", tmp_path / "policy.toml"]
    env = {**os.environ, "PYTHONUNBUFFERED": ""}
    return lambda **streams: running(command, env=env, stderr=subprocess.PIPE, **streams)


def test_on_one_socket_for_both_directions(server):
    ours, theirs = socket.socketpair()
    ours.settimeout(60)
    with ours, theirs, server(stdin=theirs, stdout=theirs) as process, ours.makefile("rb") as lines:
        theirs.close()
        # Nothing is read until all is sent, so the server must go on reading while it cannot write.
        ours.sendall(b"\xff not JSON\n" + request(1, LONG) + request(2, LONG) + request(3, "short"))
        replies = [json.loads(lines.readline()) for _ in range(3)]
        ours.shutdown(socket.SHUT_WR)
        assert (lines.read(), process.wait(60)) == (b"", 0)
        errors = process.stderr.read().decode()
    texts = {each["id"]: each["result"]["content"][0]["text"] for each in replies}
    assert texts == {1: LONG, 2: LONG, 3: "short"}
    assert (errors.count("printed by a tool"), errors.count("a child read ''")) == (3, 3)


def test_a_client_that_goes_away_in_the_middle_of_a_reply(server):
    with server(stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(request(1, LONG))
        process.stdin.flush()
        assert process.stdout.read(1) == b"{"
        process.stdout.close()
        process.stdin.close()
        assert (process.wait(60), b"Traceback" in process.stderr.read()) == (0, False)


def test_output_to_a_file(server, tmp_path):
    path = tmp_path / "replies"
    with path.open("wb") as file, server(stdin=subprocess.PIPE, stdout=file) as process:
        process.stdin.write(request(1, "短"))
        process.stdin.flush()
        wait_until(path.read_bytes)
        process.stdin.close()
        assert process.wait(60) == 0
    assert json.loads(path.read_bytes())["result"]["content"][0]["text"] == "短"
