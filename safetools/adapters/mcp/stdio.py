"""Standard input and output for the SDK, without the three trips to a thread that it makes for each call."""

import asyncio
import contextlib
import os
import stat
import sys
from collections.abc import AsyncIterator, Iterator
from io import FileIO
from typing import Any

import anyio


@contextlib.asynccontextmanager
async def streams() -> AsyncIterator[tuple[Any, Any]]:
    """The arguments for `stdio_server`. None leaves the job to it: an event loop can wait only on pipes."""
    if os.name != "posix" or not (_is_pipe(0) and _is_pipe(1)):
        yield None, None
        return
    with open(os.devnull, "rb") as nothing, _taken(0, nothing.fileno()) as source, _taken(1, 2) as sink:
        reader = asyncio.StreamReader(limit=sys.maxsize)  # the registry refuses large arguments itself
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), FileIO(os.dup(source))
        )
        try:
            yield (line.decode(errors="replace") async for line in reader), _Writer(sink)
        finally:
            transport.close()


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)  # Node gives its children sockets


@contextlib.contextmanager
def _taken(descriptor: int, stand_in: int) -> Iterator[int]:
    """Keeps the client's pipe from tools and the programs that they start, which get `stand_in`."""
    pipe = os.dup(descriptor)
    os.dup2(stand_in, descriptor)
    os.set_blocking(pipe, False)
    try:
        yield pipe
    finally:
        os.set_blocking(pipe, True)
        os.dup2(pipe, descriptor)
        os.close(pipe)


class _Writer:
    def __init__(self, pipe: int) -> None:
        self._pipe = pipe

    async def write(self, text: str) -> None:
        rest = memoryview(text.encode())
        while rest:
            try:
                rest = rest[os.write(self._pipe, rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self._pipe)
            except ConnectionError:  # the client has gone, and the end of its input will end the server
                return

    async def flush(self) -> None:
        """Nothing is held back."""
