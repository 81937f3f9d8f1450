"""`safetools mcp` in front of npm's filesystem server, with the log on, beside FastMCP's proxy.

The official Python client makes every call. The table has whole calls. The target is about the time that
each gateway adds to a direct call, so `python -m benchmarks.bench_gateway` prints that.

Without FastMCP this area is left out. FASTMCP_PYTHON can name the Python of another environment that has it.
"""

import asyncio
import contextlib
import importlib.util
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from benchmarks.bench_mcp import REFERENCE
from benchmarks.harness import Case, event_loop
from testbed import namespace, quiet

SIZES = {"20 bytes": 20, "2 KB": 2_000, "16 KB": 16_000}
ROUNDS, CALLS_A_ROUND = 30, 30

POLICY = '[servers.fs]\ncommand = {}\neffects = ["private"]\n[log]\npath = "calls.jsonl"\n'
PROXY = """
import sys
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
import asyncio

async def main():
    # A connected client is the proxy's fastest form: it keeps one session with the server.
    async with Client(StdioTransport(sys.argv[1], sys.argv[2:])) as client:
        await create_proxy(client).run_stdio_async(show_banner=False)

asyncio.run(main())
"""
QUIET = {
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_SHOW_SERVER_BANNER": "false",
    "FASTMCP_TELEMETRY_MODE": "off",
    "FASTMCP_LOG_LEVEL": "ERROR",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}


def _fastmcp_python():
    return os.environ.get("FASTMCP_PYTHON") or (importlib.util.find_spec("fastmcp") and sys.executable)


def _missing():
    if not (REFERENCE.exists() and shutil.which("node")):
        return "The gateway is left out: run .ci/services"
    return None if _fastmcp_python() else "The gateway is left out: install fastmcp, or set FASTMCP_PYTHON"


@contextlib.contextmanager
def _readers():
    """Yields a file for each size, and functions that read one: directly, through us, through FastMCP."""
    with tempfile.TemporaryDirectory() as folder, event_loop() as loop:
        root, policy = Path(folder, "docs"), Path(folder, "safetools.toml")
        root.mkdir()
        files = {label: root / f"{size}.txt" for label, size in SIZES.items()}
        for label, file in files.items():
            file.write_text(("Sales rose in the third quarter.\n" * 500)[: SIZES[label]])
        server = [shutil.which("node"), str(REFERENCE), str(root)]
        policy.write_text(POLICY.format(json.dumps(server)))
        ours = [sys.executable, "-m", "safetools", "mcp", "--policy", str(policy)]
        proxy = [_fastmcp_python(), "-I", "-c", PROXY, *server]
        done, holders = asyncio.Event(), []

        def reader(command, tool):
            async def hold():
                program = StdioServerParameters(
                    command=command[0], args=command[1:], env=QUIET, cwd=Path.cwd()
                )
                async with Client(program, mode="legacy", validate_tool_results=False) as client:
                    connected.set_result(client)
                    await done.wait()

            connected = loop.create_future()
            holders.append(loop.create_task(hold()))
            client = loop.run_until_complete(asyncio.wait_for(connected, 120))
            return lambda file: (
                loop.run_until_complete(client.call_tool(tool, {"path": str(file)})).content[0].text
            )

        try:
            yield (
                files,
                reader(server, "read_text_file"),
                reader(ours, "fs_read_text_file"),
                reader(proxy, "read_text_file"),
            )
        finally:
            done.set()
            loop.run_until_complete(asyncio.gather(*holders))


def cases():
    if reason := _missing():
        print(reason, file=sys.stderr)
        return
    with _readers() as (files, _, ours, proxy):
        for label, file in files.items():
            yield Case(
                f"Read {label} from npm's filesystem server",
                "MCP gateway, stdio",
                lambda file=file: ours(file),
                "FastMCP's proxy",
                lambda file=file: proxy(file),
                agree=lambda mine, theirs: theirs in mine,
            )


def _milliseconds(read, file):
    start = time.perf_counter()
    read(file)
    return (time.perf_counter() - start) * 1e3


def main():
    if reason := _missing():
        sys.exit(reason)
    namespace.enter()
    quiet.silence_telemetry()
    print("| File | Direct | We add | FastMCP adds | Our share | At most half |\n" + "| --- " * 6 + "|")
    with _readers() as (files, *readers):
        for label, file in files.items():
            assert all(file.read_text() in read(file) for read in readers)
            times = [[], [], []]
            for _ in range(ROUNDS):
                for column, read in zip(times, readers, strict=True):
                    column += [_milliseconds(read, file) for _ in range(CALLS_A_ROUND)]
            direct, ours, proxy = map(statistics.median, times)
            share = (ours - direct) / (proxy - direct)
            cells = [f"{each:.2f} ms" for each in (direct, ours - direct, proxy - direct)]
            print(f"| {label} | {' | '.join(cells)} | {share:.2f} | {'met' if share <= 0.5 else 'missed'} |")


if __name__ == "__main__":
    main()
