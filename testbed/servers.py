"""Starting testbed/mcp_server.py for a test, as a process or behind HTTP on loopback."""

import contextlib
import itertools
import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

from testbed import mcp_server, tripwire

_numbers = itertools.count()


def command(folder, **script):
    """The command of a server that follows `script`, and records what it receives for `received`."""
    path = Path(folder) / f"script-{next(_numbers)}.json"
    path.write_text(json.dumps({"record": str(path.with_name("received.jsonl")), **script}))
    return [sys.executable, "-I", "-S", mcp_server.__file__, str(path)]


def received(folder, method):
    record = Path(folder) / "received.jsonl"
    lines = record.read_text().split("\n")[:-1] if record.exists() else []
    return [message for message in map(json.loads, lines) if message.get("method") == method]


def entry(name, properties=None, **fields):
    """A tool as a server lists it."""
    return {"name": name, "inputSchema": {"type": "object", "properties": properties or {}}, **fields}


def inside(text):
    """What stands between a result's two tags."""
    found = re.search(r"^<(outside-content-\w+)>\n(.*)\n</\1>", text, re.DOTALL | re.MULTILINE)
    assert found, text
    return found[2]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


class Remote(ThreadingTCPServer):
    """The scripted server at `url`. It answers with events, or with JSON if the script has `json`.

    requests: each one's method and headers.
    instead: (status, headers, body) for the next tools/call requests, which are then not run.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, **script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripted = mcp_server.Scripted(script)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/mcp"
        self.requests, self.instead = [], []

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # the client hangs up on a flood
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def do_DELETE(self):
        self.server.requests.append((self.command, self.headers))
        self._head(200, {})

    def do_POST(self):
        remote, script = self.server, self.server.scripted.script
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        remote.requests.append((message.get("method"), self.headers))
        if remote.instead and message.get("method") == "tools/call":
            status, headers, body = remote.instead.pop(0)
            self._head(status, headers)
            self.wfile.write(body)
            return
        headers = {"content-type": "application/json" if script.get("json") else "text/event-stream"}
        if message.get("method") == "initialize":
            headers["mcp-session-id"] = f"session-{len(remote.requests)}"
        self._head(200 if "id" in message and "method" in message else 202, headers)
        frame = b"%s" if script.get("json") else b"data: %s\n\n"
        remote.scripted.handle(message, lambda data: self.wfile.write(frame % data))


@contextlib.contextmanager
def remote(tls=None, **script):
    """Yields a running `Remote`. `tls` is a server's SSLContext."""
    with Remote(**script) as server, tripwire.permit(server.server_address):
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http:", "https:")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
