"""A local server: a child process that reads and writes one JSON message a line."""

import asyncio
import contextlib
import io
import os
import threading
from collections.abc import AsyncIterator, Mapping

from pydantic_core import to_json

from safetools.errors import ToolError
from safetools.gates.sandbox.process import Child
from safetools.gates.servers.peer import MAX_MESSAGE_BYTES, Message, Peer, flooded, too_large
from safetools.gates.servers.program import Program

EXIT_SECONDS = 2
"""How long a server has to save its state and exit, once we have closed its stdin."""
MAX_UNREAD_BYTES = 2 * MAX_MESSAGE_BYTES

_CHUNK_BYTES = 65_536
_STDERR_PAUSE_SECONDS = 0.01


@contextlib.asynccontextmanager
async def connected(program: Program, peer: Peer) -> AsyncIterator[None]:
    """Run the program as `peer`'s transport, and kill its process group afterwards. Raises OSError."""
    child = Child()
    try:
        pipes = _Streams(peer, *program.start(child))
        peer.send = pipes.send
        try:
            yield
            if peer.ended.result().code == "server.closed":
                await pipes.let_exit()
        finally:
            pipes.close()
    finally:
        if (status := child.stop()) and status > 0:
            peer.diagnostics += b"\n(exit status %d)" % status


class _Streams:
    """Our ends of a server's stdin, stdout and stderr. None of them ever blocks."""

    def __init__(self, peer: Peer, stdin: io.FileIO, stdout: io.FileIO, stderr: io.FileIO) -> None:
        self._peer, self._stdin, self._stdout, self._stderr = peer, stdin, stdout, stderr
        self._loop = asyncio.get_running_loop()
        self._line, self._unsent = bytearray(), bytearray()
        self._sending = threading.Lock()
        self._exited = asyncio.Event()
        for pipe in (stdin, stdout, stderr):
            os.set_blocking(pipe.fileno(), False)
        self._loop.add_reader(stdout, self._read_stdout)
        self._read_stderr()

    def send(self, message: Message, headers: Mapping[str, str]) -> None:
        """Write from the caller's thread, and leave to our event loop only what the pipe cannot take yet."""
        data = to_json(message) + b"\n"
        with self._sending:
            if self._stdin.closed:
                return
            if len(self._unsent) > MAX_UNREAD_BYTES:
                self._peer.end(flooded("no sign that it reads its input"))
                return
            was_idle = not self._unsent
            self._unsent += data
            if was_idle and not self._write():
                self._loop.call_soon_threadsafe(self._write_rest)

    def _write(self) -> bool:
        """Write what the pipe takes, and say whether that was all. The caller holds the lock."""
        try:
            del self._unsent[: self._stdin.write(self._unsent) or 0]
        except BrokenPipeError:
            self._unsent.clear()
            self._peer.end(_exited())
        return not self._unsent

    def _write_rest(self) -> None:
        with self._sending:
            if self._stdin.closed:
                return
            if self._write():
                self._loop.remove_writer(self._stdin)
            else:
                self._loop.add_writer(self._stdin, self._write_rest)

    def _read_stdout(self) -> None:
        chunk = self._stdout.read(_CHUNK_BYTES)
        if chunk == b"":
            self._loop.remove_reader(self._stdout)
            self._exited.set()
            self._peer.end(_exited())
        elif chunk and not self._peer.ended.done():
            try:
                self._take(chunk)
            except ToolError as error:
                self._peer.end(error)

    def _take(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line, self._line = b"".join((self._line, end)), bytearray()
            self._peer.receive(line)
        self._line += rest
        if len(self._line) > MAX_MESSAGE_BYTES:
            raise too_large()

    def _read_stderr(self) -> None:
        """Keep the end of stderr. A pause after each read makes a flood wait, and cost us nothing."""
        if not self._stderr.closed:
            self._loop.remove_reader(self._stderr)
            if (chunk := self._keep_stderr()) is None:
                self._loop.add_reader(self._stderr, self._read_stderr)
            elif chunk:
                self._loop.call_later(_STDERR_PAUSE_SECONDS, self._read_stderr)

    def _keep_stderr(self) -> bytes | None:
        chunk: bytes | None = self._stderr.read(_CHUNK_BYTES)
        self._peer.diagnostics = (self._peer.diagnostics + (chunk or b""))[-_CHUNK_BYTES:]
        return chunk

    async def let_exit(self) -> None:
        """Close stdin, which is how MCP asks a server to exit, and wait for it to do so."""
        self._close_stdin()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), EXIT_SECONDS)

    def _close_stdin(self) -> None:
        with self._sending:
            if not self._stdin.closed:
                self._loop.remove_writer(self._stdin)
                self._stdin.close()

    def close(self) -> None:
        self._close_stdin()
        self._keep_stderr()
        self._loop.remove_reader(self._stdout)
        self._loop.remove_reader(self._stderr)


def _exited() -> ToolError:
    return ToolError("The server exited.", "server.died")
