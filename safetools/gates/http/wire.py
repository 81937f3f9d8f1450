"""One open connection, on which every read and write is held to a deadline and a byte budget.

A socket's own timeout starts afresh with each byte, so a dripping server never meets it. urllib3 is handed a
`Wire` in place of a socket, which leaves it no way to wait longer, read more, or connect by itself.
"""

import contextlib
import io
import re
import selectors
import socket
import ssl
from collections import deque
from http.client import HTTPException
from typing import Any

from urllib3 import HTTPResponse
from urllib3.connection import HTTPConnection

from safetools.gates.http.deadline import Deadline

MAX_HEAD_BYTES = 256 * 1024
_SEND_BYTES = 16 * 1024

_STATUS = re.compile(rb"HTTP/1\.[01] +([1-9][0-9][0-9])\s")
_FIELD = re.compile(rb"[!-9;-~]+:|[ \t]")
# Neither needs a descriptor of its own, and `poll` has no limit on a descriptor's number.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class OverBudget(Exception):
    """The server has sent more than it may."""


class Wire:
    def __init__(self, sock: socket.socket, origin: str, address: str | None) -> None:
        self.sock = sock
        self.origin = origin
        self.address = address
        self.deadline = Deadline(0)
        self.budget = 0
        self.received = 0
        self.keep_alive = False

    def exchange(
        self,
        method: str,
        target: str,
        headers: dict[str, str],
        body: bytes | None,
        deadline: Deadline,
        max_bytes: int,
    ) -> HTTPResponse:
        """Send a request, and read as far as the end of the response's headers."""
        self.deadline, self.budget, self.received = deadline, max_bytes + MAX_HEAD_BYTES, 0
        http = HTTPConnection("unused.invalid")
        http.auto_open = 0
        http.sock = self
        # A server may answer, say with 413, and hang up before it has read the whole body.
        with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
            http.request(method, target, body, headers, preload_content=False, decode_content=False)
        response = http.getresponse()
        self.keep_alive = http.sock is not None
        return response

    def is_quiet(self) -> bool:
        """An idle connection with something to read is closed, or holds a reply that nobody asked for."""
        with _Selector() as selector:
            selector.register(self.sock, selectors.EVENT_READ)
            return not selector.select(0) and not (
                isinstance(self.sock, ssl.SSLSocket) and self.sock.pending()
            )

    def receive(self, buffer: Any) -> int:
        self.sock.settimeout(self.deadline.left())
        count = self.sock.recv_into(buffer)
        self.received += count
        if self.received > self.budget:
            raise OverBudget
        return count

    # The rest is what http.client asks of a socket.

    def sendall(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            self.sock.settimeout(self.deadline.left())
            rest = rest[self.sock.send(rest[:_SEND_BYTES]) :]

    def makefile(self, mode: str) -> "_Reader":
        return _Reader(self)

    def settimeout(self, seconds: float | None) -> None:
        """Only the deadline sets timeouts."""

    def close(self) -> None:
        """http.client calls this before the body is read. Whoever holds the wire closes `sock`."""


class _Raw(io.RawIOBase):
    def __init__(self, wire: Wire) -> None:
        self._wire = wire

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._wire.receive(buffer)


class _Reader(io.BufferedReader):
    """Hands http.client whole lines and a well-formed head.

    Left alone, it takes the end of the stream for the end of the headers or chunks, takes a 103 for the final
    response, and loses every header after a malformed one. Browsers skip the 103 and the malformed line.
    """

    def __init__(self, wire: Wire) -> None:
        super().__init__(_Raw(wire))
        self._head_left = MAX_HEAD_BYTES
        self._head: deque[bytes] = deque()
        while not self._head:
            status_line = self._head_line()
            status = _STATUS.match(status_line)
            if not status:
                raise HTTPException("the reply is not HTTP")
            fields = []
            while (line := self._head_line()) not in (b"\r\n", b"\n"):
                if _FIELD.match(line):
                    fields.append(line.rstrip(b"\r\n").replace(b"\r", b" ") + b"\r\n")
            if int(status[1]) >= 200:
                self._head.extend([status_line, *fields, b"\r\n"])

    def _head_line(self) -> bytes:
        line = self._whole_line(self._head_left)
        self._head_left -= len(line)
        return line

    def _whole_line(self, size: int | None) -> bytes:
        line = super().readline(size)
        if not line.endswith(b"\n"):
            raise (
                HTTPException("a line is too long") if len(line) == size else EOFError("ended within a line")
            )
        return line

    def readline(self, size: int | None = -1, /) -> bytes:
        return self._head.popleft() if self._head else self._whole_line(size)
