"""Each tool through `Registry.call`, `acall` and the command line, beside an unguarded LangChain tool."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from langchain_core.tools import StructuredTool

from benchmarks.harness import Case, event_loop
from benchmarks.jobs import plain_tools, workshop
from safetools import load_policy

PEER = "LangChain, unguarded function"
PEER_PROGRAM = """
import json, sys
from langchain_core.tools import StructuredTool
from benchmarks.jobs import plain_tools
root, name, arguments = sys.argv[1:]
(function,) = (each for each in plain_tools(root) if each.__name__ == name)
print(StructuredTool.from_function(function).invoke(json.loads(arguments)))
"""
FIRST_RESULT = """
from safetools import Registry, calculator_tool
print(Registry([calculator_tool()]).call("calculator", '{"expression": "6*7"}'))
"""


def _python(cache, *arguments):
    """A new process. Both sides keep their bytecode, as an installed package does."""
    env = {**os.environ, "PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=env, cwd=Path(__file__).parent.parent, encoding="utf-8")


def _do(call, job):
    job.before()
    return call(job.tool, json.dumps(job.arguments, ensure_ascii=False))


def cases():
    with workshop() as (policy, root, jobs), event_loop() as loop, tempfile.TemporaryDirectory() as cache:
        registry, python = load_policy(policy), functools.partial(_python, cache)
        peers = {each.__name__: StructuredTool.from_function(each) for each in plain_tools(root)}
        command = functools.partial(python, "-m", "safetools", "call")
        interfaces = {
            "Registry.call": (registry.call, lambda name, text: peers[name].invoke(json.loads(text))),
            "Registry.acall": (
                lambda name, text: loop.run_until_complete(registry.acall(name, text)),
                lambda name, text: loop.run_until_complete(peers[name].ainvoke(json.loads(text))),
            ),
            "safetools call": (
                functools.partial(command, "--policy", policy),
                functools.partial(python, "-c", PEER_PROGRAM, root),
            ),
        }
        for interface, sides in interfaces.items():
            for job in jobs:
                ours, theirs = (functools.partial(_do, side, job) for side in sides)
                yield Case(job.work, interface, ours, PEER, theirs, agree=job.agree)

        smolagents = functools.partial(python, "-c", "import smolagents; print(6*7)")
        for interface, ours in {
            "Registry.call": functools.partial(python, "-c", FIRST_RESULT),
            "safetools call": functools.partial(command, "calculator", '{"expression": "6*7"}'),
        }.items():
            yield Case(
                "New process to first calculator result",
                interface,
                ours,
                "import smolagents",
                smolagents,
                3.5,
            )
