"""One open connection, on which every read and write is held to a deadline and a byte budget.

urllib3 writes the request and reads the response, through a stand-in for the socket that leaves it no way to
wait longer, read more, or connect by itself. A socket's own timeout would not do: it starts afresh with each
byte, so a server that drips bytes never meets it.
"""

import contextlib
import http.client
import io
import re
import socket
import ssl
from collections.abc import Iterator
from http.client import HTTPException
from types import SimpleNamespace
from typing import Any

from urllib3 import HTTPResponse
from urllib3.connection import HTTPConnection

from safetools.gates.deadline import Deadline

MAX_HEAD_BYTES = 256 * 1024
MAX_HEADERS = 99  # http.client's limit, which cannot be changed for one connection
_SEND_BYTES = 16 * 1024

# A status line, a header other than Content-Type, the continuation of a folded header, or the empty line.
_ORDINARY_LINE = re.compile(rb"HTTP/|(?!(?i:content-type):)[!-9;-~]+:|[ \t]|$")
_WRAPPER = "Safetools-Wrapped-Line"
_HEADER = re.compile(r"([!-9;-~]+)[ \t]*:[ \t]*(.*)", re.DOTALL)


class OverBudget(Exception):
    """The server has sent more bytes than `max_bytes` allows."""


class Wire:
    """A connected socket, with the origin that it serves and the checked address that it leads to."""

    def __init__(self, sock: socket.socket, origin: str, address: str | None) -> None:
        self.sock = sock
        self.origin = origin
        self.address = address
        self.received = 0
        """Bytes of the latest response so far."""
        self.keep_alive = False
        """Whether the latest response lets the connection be used again."""

    @contextlib.contextmanager
    def cancellable(self, deadline: Deadline) -> Iterator[None]:
        """Shut the socket down if the async call is cancelled, which ends any read or write in the block.

        The block then raises TimeoutError, since the shutdown could pass for the end of a body.
        """
        if deadline.waiter is None:
            yield
            return

        def hang_up() -> None:
            with contextlib.suppress(OSError):
                twin.shutdown(socket.SHUT_RDWR)

        # Shut down a duplicate: TLS takes the socket over, and its `shutdown` would switch encryption off.
        twin = socket.fromfd(self.sock.fileno(), self.sock.family, socket.SOCK_STREAM)
        with twin, deadline.waiter.on_cancel(hang_up):
            yield
        if deadline.waiter.cancelled:
            raise TimeoutError("the call was cancelled")

    def exchange(
        self,
        method: str,
        target: str,
        headers: dict[str, str],
        body: bytes | None,
        deadline: Deadline,
        max_bytes: int,
    ) -> HTTPResponse:
        """Send a request, and return the response with its body unread.

        Raises TimeoutError at the deadline, OverBudget after `max_bytes` plus MAX_HEAD_BYTES, EOFError for a
        head that is cut short, and HTTPException for one that is malformed.
        """

        def sendall(data: bytes) -> None:
            rest = memoryview(data)
            while rest:
                self.sock.settimeout(deadline.left())
                rest = rest[self.sock.send(rest[:_SEND_BYTES]) :]

        self.received = 0
        connection = HTTPConnection("unused.invalid")
        connection.response_class = _Response
        connection.sock = SimpleNamespace(
            sendall=sendall,
            makefile=lambda mode: _Reader(_Stream(self, deadline, max_bytes + MAX_HEAD_BYTES)),
            settimeout=lambda seconds: None,
            close=lambda: None,
        )
        # A server may answer, say with 413, and hang up before it has read the whole body.
        with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
            connection.request(method, target, body, headers, preload_content=False, decode_content=False)
        response = connection.getresponse()
        if method == "HEAD" or response.status in (204, 304):  # no body, even if chunked: RFC 9112, 6.3
            response.length_remaining = 0
        self.keep_alive = not connection.is_closed
        return response

    def is_quiet(self) -> bool:
        """Whether an idle connection has nothing to read, and so can be used again.

        If it is readable, the server has closed it or has sent a response that nobody asked for.
        """
        try:
            self.sock.setblocking(False)
            self.sock.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
        return False


class _Stream(io.RawIOBase):
    """Reads the socket. Raises TimeoutError at the deadline, and OverBudget after `budget` bytes."""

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
    """The file that urllib3 reads a response from."""

    in_head = True
    _head_left = MAX_HEAD_BYTES
    _at_line_start = True

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._at_line_start = data == b"\r\n"
        return data

    def readline(self, size: int | None = -1, /) -> bytes:
        """Read a whole line. Raises EOFError if it is cut short, and HTTPException if it is too long.

        urllib3 would take a cut head for a whole one, and the "0" of a chunk size "05" for the body's end.
        It also skips the two bytes after a chunk unseen, and so would drop the end of one that is too long.
        """
        if not self._at_line_start:
            raise HTTPException("a chunk is longer than its stated size")
        line = super().readline(size)
        if not line.endswith(b"\n"):
            raise (
                HTTPException("a line is too long") if len(line) == size else EOFError("ended within a line")
            )
        if not self.in_head:
            return line
        self._head_left -= len(line)
        if self._head_left < 0:
            raise HTTPException("the headers are too long")
        return _wrap_if_unsafe(line)


def _wrap_if_unsafe(line: bytes) -> bytes:
    """Turn a line of the head that http.client would mishandle into the value of a harmless header.

    http.client parses headers as an email. It would lose all that follow a malformed line, Content-Length
    among them, so that a cut body would pass for a whole one. And it would spend seconds, past any deadline,
    on the parameters of a crafted multipart Content-Type.
    """
    line = line.rstrip(b"\r\n").replace(b"\r", b" ").replace(b"\0", b" ")
    return (line if _ORDINARY_LINE.match(line) else f"{_WRAPPER}: ".encode() + line) + b"\r\n"


class _Response(http.client.HTTPResponse):
    fp: _Reader

    def begin(self) -> None:
        """Read the final response's head and unwrap its headers. Raises HTTPException if it is malformed."""
        super().begin()
        while self.status < 200:  # http.client skips only 100, and not 103 Early Hints
            self.headers = None  # type: ignore[assignment]
            super().begin()
        self.fp.in_head = False
        if self.headers.get_payload():
            raise HTTPException("a header is malformed")
        lines = self.headers.get_all(_WRAPPER, [])
        del self.headers[_WRAPPER]
        for header in filter(None, map(_HEADER.match, lines)):
            self.headers[header[1]] = header[2]
