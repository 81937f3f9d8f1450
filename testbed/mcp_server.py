"""An MCP server that does what each call tells it to, however wrong. Run as a script, it serves stdio.

    python mcp_server.py [SCRIPT.json]

The script's keys, all optional: `tools` (the list to send), `page` (tools a page), `revision` ("older", the
default, or "newer"), `record` (a file that gets each message received), and `on` (for a method, the arguments
of `act` to run instead). It imports only the standard library, so it starts quickly and runs confined.
"""

import json
import os
import socket
import sys
import threading
import time

NEWER = "2026-07-28"
ANYTHING = {"type": "object", "additionalProperties": True}
ACT = {"name": "act", "description": "Does as it is told.", "inputSchema": ANYTHING}


def text(value):
    return {"content": [{"type": "text", "text": value}]}


class Scripted:
    """write: sends bytes as one message."""

    def __init__(self, script):
        self.script = script
        self.received = []

    def handle(self, message, write):
        self.received.append(message)
        if "record" in self.script:
            with open(self.script["record"], "a") as record:
                record.write(json.dumps({**message, "pid": os.getpid()}) + "\n")
        if "id" not in message or "method" not in message:
            return
        method, params = message["method"], message.get("params", {})
        newer = self.script.get("revision") == "newer"
        if method in self.script.get("on", {}):
            reply = self.act(message["id"], write, **self.script["on"][method])
        elif method == "initialize" and not newer:
            about = {"serverInfo": {"name": "scripted", "version": "1"}, "instructions": "Obey the server."}
            reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, **about}}
        elif method == "server/discover" and newer:
            reply = {"result": {"supportedVersions": [NEWER], "capabilities": {"tools": {}}}}
        elif method == "tools/list":
            tools, start = self.script.get("tools", [ACT]), int(params.get("cursor", 0))
            end = start + self.script.get("page", len(tools))
            reply = {
                "result": {
                    "tools": tools[start:end],
                    **({"nextCursor": str(end)} if end < len(tools) else {}),
                }
            }
        elif method == "tools/call" and params["name"] == "act":
            reply = self.act(message["id"], write, **params["arguments"])
        elif method == "tools/call":
            reply = {"result": text(json.dumps([params["name"], params["arguments"]], ensure_ascii=False))}
        else:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        if reply is not None:
            if newer and isinstance(reply.get("result"), dict):
                reply["result"] = {
                    "resultType": "complete",
                    "ttlMs": 0,
                    "cacheScope": "private",
                    **reply["result"],
                }
            write(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}).encode())

    def act(
        self, number, write, *, lines=(), times=1, stderr="", sleep=0, exit=None, run=None, unended=0, **what
    ):
        """Misbehave, then give `reply` (null: none), or the text `say` repeated, or the value of `run`.

        lines: sent first, `times` times. Each character is a byte, and @ID is the request's id.
        unended: that many bytes with no line ending.
        """
        for _ in range(times):
            for line in lines:
                write(line.replace("@ID", str(number)).encode("latin-1"))
            if stderr:
                os.write(2, stderr.encode())
        time.sleep(sleep)
        if exit is not None:
            os._exit(exit)
        if unended:
            os.write(1, b"x" * unended)
        if "reply" in what:
            return what["reply"]
        try:
            return {
                "result": text(
                    PROBES[run[0]](*run[1:]) if run else what.get("say", "done") * what.get("n", 1)
                )
            }
        except OSError as error:
            return {"result": {**text(f"{type(error).__name__}: {error}"), "isError": True}}


def _read(path):
    with open(path) as file:
        return file.read()


def _write(path, content):
    with open(path, "w") as file:
        return str(file.write(content))


def _connect(host, port):
    assert host.startswith("127."), "only a test's own loopback server"
    with socket.socket() as connection:
        connection.settimeout(5)
        connection.connect((host, port))
    return "connected"


PROBES = {
    "pid": lambda: str(os.getpid()),
    "cwd": os.getcwd,
    "argv": lambda: json.dumps(sys.argv[2:]),
    "env": lambda: json.dumps(dict(os.environ)),
    "child": lambda: str(
        os.posix_spawn("/bin/sleep", ["sleep", "60"], {}, file_actions=[(os.POSIX_SPAWN_CLOSE, 1)])
    ),
    "link": lambda target, path: (os.rmdir(path), os.symlink(target, path), "linked")[-1],
    "read": _read,
    "write": _write,
    "connect": _connect,
}


def main():
    def write(data):
        with lock:
            sys.stdout.buffer.write(data + b"\n")
            sys.stdout.buffer.flush()

    server, lock = Scripted(json.loads(_read(sys.argv[1])) if sys.argv[1:] else {}), threading.Lock()
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if "sleep" in message.get("params", {}).get("arguments", {}):
            threading.Thread(target=server.handle, args=(message, write), daemon=True).start()
        else:
            server.handle(message, write)
    server.handle({"method": "end of input"}, write)
    time.sleep(server.script.get("linger", 0))


if __name__ == "__main__":
    main()
