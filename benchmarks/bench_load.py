"""`python -m benchmarks.bench_load` prints what one caller's load costs the host, as a Markdown table.

These have no peer. Each runs once, in a new process, whose peak resident memory is reported. That includes
the loopback site and the MCP clients, and leaves out the page converter's processes.
"""

import asyncio
import contextlib
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from safetools import Registry, Tool, calculator_tool, fetch_tool
from testbed import namespace, quiet, tripwire
from testbed.services import asgi_server
from testbed.site import Site, reply, silence
from testbed.toys import schema

SUM = ("calculator", {"expression": "1+1"})


def _registry(site):
    return Registry([calculator_tool(), fetch_tool(allow_networks=[site.host], ports=[site.port])])


async def _seconds(awaitable):
    started = time.monotonic()
    await awaitable
    return time.monotonic() - started


async def _crowd(registry, site):
    """Starts 200 fetches that get no answer, and gives them time to connect."""
    await registry.acall(*SUM)
    await registry.acall("fetch_url", {"url": site.url()})
    arguments = {"url": site.url("/silent")}
    calls = asyncio.gather(*(registry.conversation().adispatch("fetch_url", arguments) for _ in range(200)))
    await asyncio.sleep(1)
    return calls


async def slow_fetches(site):
    """200 fetches that get no answer, with a timeout of 20 s"""
    calls = await _crowd(registry := _registry(site), site)
    other = await _seconds(registry.acall(*SUM))
    assert {result.code for result in await calls} == {"net.timeout"}
    return f"Another user's `1+1` takes {other * 1e3:.1f} ms"


async def cancelled_fetches(site):
    """The same, cancelled after 1 s"""
    calls = await _crowd(registry := _registry(site), site)
    calls.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await calls
    seconds = await _seconds(registry.acall("fetch_url", {"url": site.url()}))
    return f"The next fetch takes {seconds * 1e3:.0f} ms"


async def sub_agents(site):
    """128 blocking tools that each run an async call"""
    everyone = threading.Barrier(128, timeout=30)

    def delegate():
        everyone.wait()
        return asyncio.run(asyncio.wait_for(registry.acall(*SUM), 30))

    registry = Registry([calculator_tool(), Tool("delegate", "Delegates.", schema(), delegate, effects=[])])
    answers = await asyncio.gather(*(registry.acall("delegate") for _ in range(128)))
    return f"{answers.count('2')} finish"


async def mcp_clients(site):
    """30 MCP clients, each with a page of 4.9 MB that takes 20 MB as text"""
    from mcp import Client

    from safetools.adapters.mcp import http_app

    site.routes["/large"] = reply("😀" + "word " * 980_000)
    read = 0
    with asgi_server(http_app(_registry(site), no_token=True)) as url:
        for _ in range(30):
            async with Client(url) as client:
                read += not (await client.call_tool("fetch_url", {"url": site.url("/large")})).is_error
    return f"{read} get their page"


async def deleted_log(site):
    """1,000 calls, with the log's folder deleted before each"""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "logs/calls.jsonl")
        registry, ran = Registry([calculator_tool()], log=log), 0
        for _ in range(1000):
            shutil.rmtree(log.parent, ignore_errors=True)
            ran += registry.dispatch(*SUM).ok
    return f"{ran:,} run"


LOADS = {
    load.__name__: load for load in (slow_fetches, cancelled_fetches, sub_agents, mcp_clients, deleted_log)
}


def measure(load):
    namespace.enter()
    tripwire.install()
    quiet.silence_telemetry()
    with Site({"/": reply("hello"), "/silent": silence}) as site:
        started = time.monotonic()
        outcome = asyncio.run(load(site))
        seconds = time.monotonic() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"| {load.__doc__} | {outcome} | {seconds:.1f} s | {peak / 1e6:,.0f} MB |")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(LOADS[sys.argv[1]])
    else:
        print("| Load | Outcome | Time | Peak memory |\n|---|---|---|---|", flush=True)
        for name in LOADS:
            subprocess.run([sys.executable, "-m", "benchmarks.bench_load", name], check=True, timeout=300)
