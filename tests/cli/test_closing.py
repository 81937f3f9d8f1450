"""The commands that keep a registry for long close it when they end."""

import signal
import subprocess

import pytest

from testbed.model import ModelServer
from testbed.services import SAFETOOLS, running

TOOLS = """
from pathlib import Path
from safetools import Tool

TOOLS = [Tool("toy", "A toy.", {}, lambda: "", close=Path(__file__).with_name("closed").touch)]
"""


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "closing_tools.py").write_text(TOOLS)
    (tmp_path / "policy.toml").write_text('tools = ["closing_tools:TOOLS"]')
    return tmp_path / "policy.toml"


@pytest.mark.parametrize(
    ("options", "stop"),
    [([], None), ([], signal.SIGTERM), ([], signal.SIGINT), (["--http", "--port", "0"], signal.SIGTERM)],
)
def test_mcp(policy, options, stop):
    command = [*SAFETOOLS, "mcp", "--policy", policy, *options]
    with running(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stderr.readline().startswith(b"Serving toy")
        process.send_signal(stop) if stop else process.stdin.close()
        assert process.wait(60) == -(stop or 0)
    assert policy.with_name("closed").exists()


def test_chat_also_after_a_failure(policy):
    with ModelServer() as server:
        command = [
            *SAFETOOLS,
            "chat",
            "--policy",
            policy,
            "--model",
            "m",
            "--base-url",
            server.base_url,
            "hi",
        ]
        assert subprocess.run(command, capture_output=True, timeout=120).returncode == 1
    assert policy.with_name("closed").exists()
