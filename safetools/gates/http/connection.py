"""One open connection, on which every read and write is held to a deadline and a byte budget.

A socket's own timeout starts afresh with each byte, so a dripping server never meets it. urllib3 is handed a
stand-in for the socket, which leaves it no way to wait longer, read more, or connect by itself.
"""

import contextlib
import http.client
import io
import re
import selectors
import socket
import ssl
import time
from collections.abc import Iterator
from http.client import HTTPException
from types import SimpleNamespace
from typing import Any, cast

from urllib3 import HTTPHeaderDict, HTTPResponse
from urllib3.connection import HTTPConnection

from safetools.gates.deadline import Deadline

MAX_HEAD_BYTES = 256 * 1024
MAX_HEADERS = 500
_SEND_BYTES = 16 * 1024

_STATUS = re.compile(r"HTTP/(1\.[01]) +([1-9][0-9][0-9])\b")
_FIELD = re.compile(r"([!-9;-~]+)[ \t]*:(.*)")


class OverBudget(Exception):
    """The server has sent more than it may."""


class Wire:
    def __init__(self, sock: socket.socket, origin: str, address: str | None) -> None:
        self.sock = sock
        self.origin = origin
        self.address = address
        self.received = 0
        self.keep_alive = False

    @contextlib.contextmanager
    def cancellable(self, deadline: Deadline) -> Iterator[None]:
        """Hang up if the deadline's waiter is cancelled, which ends any wait on this connection.

        The block then raises TimeoutError, since the hang-up could pass for the end of a body.
        """
        if deadline.waiter is None:
            yield
            return

        def hang_up() -> None:
            with contextlib.suppress(OSError):
                twin.shutdown(socket.SHUT_RDWR)

        # A duplicate, because TLS takes the socket over, and its own `shutdown` would switch encryption off.
        twin = socket.fromfd(self.sock.fileno(), self.sock.family, socket.SOCK_STREAM)
        with twin, deadline.waiter.on_cancel(hang_up):
            yield
        if deadline.waiter.cancelled:
            raise TimeoutError("the call was cancelled")

    def send(
        self, method: str, target: str, headers: dict[str, str], body: bytes | None, deadline: Deadline
    ) -> None:
        def sendall(data: bytes) -> None:
            rest = memoryview(data)
            while rest:
                self.sock.settimeout(deadline.left())
                rest = rest[self.sock.send(rest[:_SEND_BYTES]) :]

        self.received = 0
        writer = HTTPConnection("unused.invalid")
        writer.sock = SimpleNamespace(sendall=sendall, settimeout=lambda seconds: None)
        # A server may answer, say with 413, and hang up before it has read the whole body.
        with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
            writer.request(method, target, body, headers)

    def receive(self, method: str, deadline: Deadline, max_bytes: int) -> HTTPResponse:
        """Read as far as the end of the response's headers."""
        reader = _Reader(_Stream(self, deadline, max_bytes + MAX_HEAD_BYTES))
        version, status, fields = reader.read_head()
        # urllib3 finds where the body ends, and wants the rest of the stream in http.client's wrapper.
        rest = http.client.HTTPResponse(cast(socket.socket, SimpleNamespace(makefile=lambda mode: reader)))
        try:
            response = HTTPResponse(rest, fields, status, preload_content=False, decode_content=False)
        except BaseException:
            rest.close()  # left to the collector, it would print an error about its closed stream
            raise
        if method == "HEAD" or status in (204, 304):  # whatever the headers say: RFC 9112, section 6.3
            response.length_remaining = 0
        rest.chunked, rest.length = False, response.length_remaining
        self.keep_alive = (
            version == "1.1"
            and "close" not in fields.get("connection", "").lower()
            and (response.chunked or response.length_remaining is not None)
        )
        return response

    def is_quiet(self) -> bool:
        """An idle connection with something to read is closed, or holds a reply that nobody asked for."""
        try:
            self.sock.setblocking(False)
            self.sock.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
        return False


def first_to_answer(wires: list[Wire], deadline: Deadline) -> Wire | None:
    """Wait for a byte on any of these plain connections. None if all hang up, or the time runs out."""
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as stack:
        for wire in wires:
            stack.enter_context(wire.cancellable(deadline))
            selector.register(wire.sock, selectors.EVENT_READ, wire)
        while selector.get_map() and not deadline.passed:
            for key, _ in selector.select(deadline.at - time.monotonic()):
                wire = cast(Wire, key.data)
                with contextlib.suppress(OSError):
                    if wire.sock.recv(1, socket.MSG_PEEK):
                        return wire
                selector.unregister(wire.sock)
    return None


class _Stream(io.RawIOBase):
    def __init__(self, wire: Wire, deadline: Deadline, budget: int) -> None:
        self._wire = wire
        self._deadline = deadline
        self._budget = budget

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._wire.sock.settimeout(self._deadline.left())
        count = self._wire.sock.recv_into(buffer)
        self._wire.received += count
        if self._wire.received > self._budget:
            raise OverBudget
        return count


class _Reader(io.BufferedReader):
    """Reads the head as browsers do.

    http.client would take the end of the stream for the end of the headers, take a 103 for the final
    response, lose every header after a malformed one, and spend seconds on a crafted Content-Type.
    """

    _head_left = MAX_HEAD_BYTES

    def read_head(self) -> tuple[str, int, HTTPHeaderDict]:
        """The version, status and headers of the final response."""
        while found := _STATUS.match(self._head_line() or self._head_line()):  # some start with a blank line
            fields = self._fields()
            if int(found[2]) >= 200:
                return found[1], int(found[2]), fields
        raise HTTPException("the reply is not HTTP")

    def _fields(self) -> HTTPHeaderDict:
        pairs: list[tuple[str, str]] = []
        for _ in range(MAX_HEADERS + 1):
            line = self._head_line()
            if not line:
                return HTTPHeaderDict(pairs)
            if field := _FIELD.match(line):
                pairs.append((field[1], field[2].strip(" \t")))
            elif pairs and line[0] in " \t":  # a folded line, RFC 9112, section 5.2
                name, value = pairs.pop()
                pairs.append((name, " ".join((value, line.strip(" \t"))).strip(" ")))
        raise HTTPException("too many headers")

    def _head_line(self) -> str:
        line = self.readline(self._head_left)
        self._head_left -= len(line)
        return line.decode("latin-1").rstrip("\r\n").replace("\r", " ").replace("\0", " ")

    def readline(self, size: int | None = -1, /) -> bytes:
        """A whole line. Half a chunk's size, such as the "0" of "05", would pass for the end of the body."""
        line = super().readline(size)
        if line.endswith(b"\n"):
            return line
        raise HTTPException("a line is too long") if len(line) == size else EOFError("ended within a line")
