"""run_python from a policy, through each interface."""

import asyncio
import json
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from safetools import ConfigError, load_policy
from safetools.gates.sandbox import kernel
from safetools.policy import explain
from safetools.policy.load import Policy
from testbed.frameworks import FRAMEWORKS, call

CODE = "total = calculator(expression=open('a').read())\nopen('b', 'w').write(total)\ntotal"
RESULT = '42\n[Wrote "b".]'


@pytest.fixture
def policy(tree):
    path = tree.fill({"work/a": "6 * 7"}).root / "policy.toml"
    path.write_text('[calculator]\n[files]\nroot = "work"\nwrite = true\n[python]\ntools = ["calculator"]\n')
    return path


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_framework(policy, name):
    with load_policy(policy) as registry:
        run = FRAMEWORKS[name].run(chat := registry.conversation(), [[call("run_python", code=CODE)]])
    assert run.texts == [RESULT] and chat.flow.sources


def test_the_command_line(policy):
    command = ["-m", "safetools", "call", "--policy", policy, "run_python", json.dumps({"code": CODE})]
    assert subprocess.run([sys.executable, *command], capture_output=True, text=True).stdout == RESULT + "\n"


def test_mcp(policy):
    async def ask():
        arguments = ["-m", "safetools", "mcp", "--policy", str(policy)]
        async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
            return await client.call_tool("run_python", {"code": CODE})

    assert asyncio.run(ask()).content[0].text == RESULT


@pytest.mark.parametrize(("features", "words"), [((6, True), "confines the"), ((0, False), "runs without")])
def test_explain_says_whether_the_kernel_confines_it(policy, monkeypatch, features, words):
    monkeypatch.setattr(kernel, "features", lambda: features)
    text = " ".join(sentence for _, sentence in explain.in_words(explain.facts(Policy(policy))))
    assert "10 s in 256MB" in text and "can call calculator" in text and words in text


@pytest.mark.parametrize("line", ['tools = ["fetch_url"]', "memory = 1", "root = '.'"])
def test_a_mistake_in_the_section_is_found_on_loading(policy, line):
    policy.write_text(f"[python]\n{line}")
    with pytest.raises(ConfigError, match=r"fetch_url|memory|root"):
        load_policy(policy)
