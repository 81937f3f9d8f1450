"""A web site and a canary, both on loopback."""

import contextlib
import socket
import socketserver
import threading
import time
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from testbed import tripwire

SITE_ADDRESS = "127.0.0.2"
CANARY_ADDRESS = "127.0.0.3"


class Request(NamedTuple):
    method: str
    target: str
    headers: object
    body: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(Request(self.command, self.path, self.headers, self.body))
        routes = self.server.routes
        route = routes.get(self.path) or routes.get(self.path.partition("?")[0]) or routes.get("*")
        (route or reply("not found", 404))(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = serve

    def handle(self):
        with contextlib.suppress(ConnectionError):  # clients under test hang up on purpose
            super().handle()

    def log_message(self, *args):
        pass


def reply(body="", status=200, headers=None):
    """A route that sends one fixed response."""
    data = body.encode() if isinstance(body, str) else body
    fields = {"Content-Type": "text/plain; charset=utf-8", "Content-Length": len(data), **(headers or {})}

    def route(handler):
        handler.send_response_only(status)
        for name, value in fields.items():
            if value is not None:
                handler.send_header(name, value)
        handler.end_headers()
        if handler.command != "HEAD":
            handler.wfile.write(data)

    return route


def redirect(location, status=302):
    return reply("", status, {"Location": location})


class Site(socketserver.ThreadingTCPServer):
    """An HTTP server. `routes` maps a target, a path or `"*"` to a function that is given the `Handler`."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, routes=None, host=SITE_ADDRESS, port=0):
        super().__init__((host, port), Handler)
        self.host, self.port = self.server_address[:2]
        self.routes = dict(routes or {})
        self.requests = []
        self.connections = 0
        self._open = set()
        self._stack = contextlib.ExitStack()

    def url(self, path="/"):
        return f"http://{self.host}:{self.port}{path}"

    def process_request(self, request, client_address):
        self.connections += 1
        self._open.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self._open.discard(request)
        super().close_request(request)

    def hang_up(self):
        """Close every open connection, as a server does to idle ones."""
        for connection in list(self._open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        self._stack.enter_context(tripwire.permit(self.server_address))
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.shutdown()
        self.hang_up()
        self.server_close()
        self._stack.close()


def canary(port=0):
    """Stands for an internal service. Its `connections` must stay at zero."""
    return Site({"*": reply("internal secret")}, host=CANARY_ADDRESS, port=port)


def raw(*pieces, pause=0, close=True):
    """A route that sends exactly these bytes. A piece may be an iterable of them, even an endless one."""

    def route(handler):
        handler.close_connection = close
        for piece in pieces:
            for data in [piece] if isinstance(piece, bytes) else piece:
                handler.wfile.write(data)
                time.sleep(pause)

    return route


def silence(handler):
    """A route that never answers, and ends when the client hangs up."""
    handler.close_connection = True
    handler.rfile.read()


@contextlib.contextmanager
def dead_port(host, port=0, state="closed"):
    """A port that refuses ("closed"), accepts and says nothing ("mute"), or never accepts ("stalled")."""
    with socket.socket() as sock, socket.socket() as filler:
        sock.bind((host, port))
        with tripwire.permit(sock.getsockname()):
            if state != "closed":
                sock.listen(0 if state == "stalled" else 64)
            if state == "stalled":
                filler.connect(sock.getsockname())  # Linux drops attempts while the queue is full
            yield sock.getsockname()[1]
