"""Each tool over MCP, beside the SDK's own MCPServer, and reading beside the reference server from npm.

The official Python client makes every call. Peak memory is the client's, and over HTTP the server's too.
"""

import asyncio
import contextlib
import functools
import shutil
import sys

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.server import MCPServer

from benchmarks.harness import Case
from benchmarks.jobs import plain_tools, workshop
from safetools import load_policy
from safetools.adapters.mcp import http_app
from testbed.services import ROOT, asgi_server

REFERENCE = ROOT / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"


def _plain_server(root):
    server = MCPServer("plain", log_level="ERROR")
    for function in plain_tools(root):
        server.add_tool(function, structured_output=False)
    return server


def program(command, *arguments):
    return StdioServerParameters(command=command, args=[*map(str, arguments)], cwd=ROOT)


@contextlib.contextmanager
def connected(server, **options):
    """Yields a function that does a job. The client does not check results against their schema."""

    def do(job):
        job.before()
        return portal.call(client.call_tool, job.tool, job.arguments).content[0].text

    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, validate_tool_results=False, **options)) as client,
    ):
        yield do


def _once(server, job):
    with connected(server, mode="legacy") as do:
        return do(job)


def _pairs(jobs, interface, ours, peer_name, peer, translate=lambda job: job):
    for job in jobs:
        mine, theirs = functools.partial(ours, job), functools.partial(peer, translate(job))
        yield Case(job.work, interface, mine, peer_name, theirs, agree=job.agree)


def cases():
    with workshop() as (policy, root, jobs):
        command = program(sys.executable, "-m", "safetools", "mcp", "--policy", policy)
        if REFERENCE.exists() and shutil.which("node"):

            def translate(job):
                return job._replace(
                    tool="read_text_file", arguments={"path": str(root / job.arguments["path"])}
                )

            reads, reference = (
                [job for job in jobs if job.tool == "read_file"],
                program("node", REFERENCE, root),
            )
            with connected(command, mode="legacy") as ours, connected(reference, mode="legacy") as peer:
                yield from _pairs(reads, "MCP, stdio", ours, "npm's reference server", peer, translate)
            first = reads[0]._replace(work="New process to first read_file result")
            ours, peer = (functools.partial(_once, server) for server in (command, reference))
            yield from _pairs([first], "MCP, stdio", ours, "npm's reference server", peer, translate)
        else:
            print("The reference server is left out: run .ci/services", file=sys.stderr)

        plain = program(sys.executable, "-m", "benchmarks.bench_mcp", root)
        with connected(command) as ours, connected(plain) as peer:
            yield from _pairs(jobs, "MCP, stdio", ours, "MCPServer, unguarded function", peer)
        with (
            asgi_server(http_app(load_policy(policy), no_token=True)) as our_url,
            asgi_server(_plain_server(root).streamable_http_app()) as their_url,
            connected(our_url) as ours,
            connected(their_url) as peer,
        ):
            yield from _pairs(jobs, "MCP, HTTP", ours, "MCPServer, unguarded function", peer)


if __name__ == "__main__":
    asyncio.run(_plain_server(sys.argv[1]).run_stdio_async())
