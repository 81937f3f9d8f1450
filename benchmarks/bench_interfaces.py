"""Code, commands, documents and another server through each interface, beside the same `Registry.call`.

Each has a benchmark of its own against its peers. This one shows what an interface adds to it.
"""

import functools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import bench_adapters, bench_mcp
from benchmarks.harness import Case, event_loop
from benchmarks.jobs import Job
from safetools import load_policy
from safetools.adapters import langchain, openai_agents
from safetools.adapters.pydantic_ai import as_toolset
from testbed import documents, servers

ADD_UP = "sum(int(line) for line in open({!r}))"


def _jobs(root):
    """Each section of a policy, with a small and a large job for its tool."""
    jobs = {"[python]": [], "[commands]": [], "": []}
    for count in (100, 20_000):
        (root / (name := f"{count}.txt")).write_text("7\n" * count)
        (root / f"{count}.docx").write_bytes(documents.docx(*[documents.paragraph("A clause.")] * count))
        for section, tool, arguments, expected in (
            ("[python]", "run_python", {"code": ADD_UP.format(name)}, str(7 * count)),
            ("[commands]", "run_command", {"command": f"wc -l {name}"}, f"{count} {name}"),
            ("", "read_file", {"path": f"{count}.docx"}, "A clause."),
        ):
            work = f"{tool}, {count:,} {'lines' if section else 'paragraphs of docx, converted before'}"
            jobs[section].append(Job(work, tool, arguments, lambda text, wanted=expected: wanted in text))
    server = f"[servers.other]\neffects = []\ncommand = {json.dumps(servers.command(root.parent))}"
    return jobs | {
        server: [Job("A server's tool", "other_act", {"say": "hello"}, lambda text: "hello" in text)]
    }


def _call(registry, job):
    return registry.call(job.tool, job.arguments)


def _command_line(policy, job):
    command = [
        sys.executable,
        "-m",
        "safetools",
        "call",
        "--policy",
        policy,
        job.tool,
        json.dumps(job.arguments),
    ]
    return subprocess.check_output(command, encoding="utf-8")


def cases():
    with tempfile.TemporaryDirectory() as folder, event_loop() as loop:
        (root := Path(folder, "work")).mkdir()
        for section, jobs in _jobs(root).items():
            (policy := Path(folder, "policy.toml")).write_text(f'[files]\nroot = "work"\n{section}')
            gateway = bench_mcp.program(sys.executable, "-m", "safetools", "mcp", "--policy", policy)
            with load_policy(policy) as registry, bench_mcp.connected(gateway) as over_mcp:
                interfaces = {
                    "safetools call": functools.partial(_command_line, policy),
                    "MCP, stdio": over_mcp,
                }
                for name, build, adapt in (
                    ("LangChain", bench_adapters.in_langchain, langchain.as_tools),
                    ("OpenAI Agents", bench_adapters.in_openai_agents, openai_agents.as_tools),
                    ("Pydantic AI", bench_adapters.in_pydantic_ai, as_toolset),
                ):
                    side = build(adapt(registry.conversation()), loop)
                    interfaces[name] = functools.partial(bench_adapters.do_job, side)
                for interface, do in interfaces.items():
                    for job in jobs:
                        ours, direct = functools.partial(do, job), functools.partial(_call, registry, job)
                        yield Case(job.work, interface, ours, "Registry.call", direct, agree=job.agree)
