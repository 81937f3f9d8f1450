"""Other programs that tests start, each on loopback: Redis, Node's MCP packages and `safetools mcp`."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from testbed import tripwire

ROOT = Path(__file__).parent.parent
SAFETOOLS = [sys.executable, "-m", "safetools"]


def _missing(what):
    reason = f"{what} is not installed: run .ci/services"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or _missing(name)


def node_package(name):
    folder = ROOT / "node_modules" / name
    return folder if folder.is_dir() else _missing(name)


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


@contextlib.contextmanager
def redis(folder):
    """Yields the URL of a new Redis server."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    password, log = os.urandom(16).hex(), folder / "redis.log"
    options = ["--bind", address[0], "--port", str(address[1]), "--requirepass", password, "--save", ""]
    with running([program("redis-server"), *options, "--logfile", log], cwd=folder), tripwire.permit(address):
        wait_until(lambda: log.exists() and "Ready to accept" in log.read_text())
        yield f"redis://:{password}@{address[0]}:{address[1]}/0"


@contextlib.contextmanager
def mcp_command(*options, env=None):
    """Yields the URL of `safetools mcp --http`, and the token that it was given or has printed."""
    command = [*SAFETOOLS, "mcp", "--http", "--port", "0", *options]
    with running(command, stderr=subprocess.PIPE, text=True, env={**os.environ, **(env or {})}) as process:
        url = next(filter(None, (re.search(r"http://\S+/mcp", line) for line in process.stderr)), None)
        assert url, "the server did not start"
        printed = (line.split()[-1] for line in process.stderr if line.startswith("Authorization: Bearer "))
        token = (env or {}).get("SAFETOOLS_MCP_TOKEN") or next(printed)
        with tripwire.permit(("127.0.0.1", urlsplit(url[0]).port)):
            yield url[0], token


@contextlib.contextmanager
def asgi_server(app):
    """Yields the URL of /mcp on a server in a thread of this process."""
    import uvicorn

    config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener, tripwire.permit(listener.getsockname()):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()
