"""One configured server: its calls, their deadline, and a new connection after each failure."""

import asyncio
import contextlib
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import mcp_types as types
from mcp import MCPError

from safetools.errors import ConfigError, ToolError
from safetools.gates.caller import CALLER
from safetools.gates.servers.connection import Connection, logger
from safetools.gates.servers.launch import Launch
from safetools.gates.servers.peer import bad_reply


class Server:
    """Safe to share between threads and event loops. A forked or unpickled copy starts its own server."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self._by_process: dict[int, _Connections] = {}
        weakref.finalize(self, _close, self._by_process)  # also runs when the host exits

    def __reduce__(self) -> tuple[type["Server"], tuple[Launch]]:
        return Server, (self.launch,)

    def _connection(self, call: object = None) -> Connection:
        pid = os.getpid()
        connections = self._by_process.get(pid) or self._by_process.setdefault(pid, _Connections())
        return connections.current(self.launch, call)

    def start(self) -> list[Any]:
        """Start the server, and return its tools as it lists them. Raises ConfigError if it fails to."""
        connection = self._connection()
        try:
            return connection.ready.result()
        except ToolError as error:
            advice = " Review them with `safetools explain --servers`." * (error.code == "server.changed")
            if self.launch.settings.confine and error.code == "server.died":
                advice = " It is confined, so `read` must hold its code and its libraries."
            raise ConfigError(f"{error.message}{advice}{connection.diagnostics()}") from None

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Send one call, once. Cancelling it tells the server, and leaves the server running.

        Returns the server's result or error, which is outside text. Raises ToolError if there is neither.
        """
        token = object()
        connection = self._connection(token)
        try:
            with _cancelled_with_caller():
                if not connection.ready.done() or connection.ready.exception():
                    await self._restarted(connection)
                return await self._send(connection, tool, arguments)
        finally:
            connection.calls.discard(token)
            if connection.retired and not connection.calls:
                connection.peer.end(ToolError("The server was ended after a failed call.", "server.died"))

    async def _restarted(self, connection: Connection) -> None:
        try:
            await asyncio.wrap_future(connection.ready)
        except ToolError as error:
            self.warn(f"{error.message}{connection.diagnostics()}")
            raise ToolError(f"{error.message} The call was not sent.", error.code) from None

    async def _send(
        self, connection: Connection, tool: str, arguments: dict[str, Any]
    ) -> types.CallToolResult:
        """Make one call. Raises ToolError if it fails, and then has the next call start the server afresh."""
        seconds = self.launch.settings.timeout
        try:
            async with asyncio.timeout(seconds):
                result = await connection.session.call_tool(tool, arguments, allow_input_required=True)
        except MCPError as error:
            return types.CallToolResult(content=[types.TextContent(text=error.message)], is_error=True)
        except TimeoutError:
            failure = ToolError(f"The server did not answer within {seconds:g} s.", "server.timeout")
        except ValueError:  # the SDK's check of the result
            failure = bad_reply()
        except ToolError as error:
            failure = error
        else:
            if isinstance(result, types.CallToolResult):
                return result
            message = "The server asked for more input instead of finishing. Its questions are not passed on."
            raise ToolError(message, "server.question")
        # Other conversations' calls may be in progress, so the server is ended only after the last of them.
        connection.retired = True
        raise ToolError(
            f"{failure.message} The call may or may not have taken effect, and was not repeated. "
            "The next call starts afresh.",
            failure.code,
        )

    def warn(self, text: str) -> None:
        """Tell the operator. `text` must be masked and visible already."""
        logger.warning("MCP server %s: %s", self.launch.settings.name, text)

    def close(self) -> None:
        """End the server, and wait until it has. Calls in progress fail, and a later call starts it again."""
        _close(self._by_process)


@contextlib.contextmanager
def _cancelled_with_caller() -> Iterator[None]:
    """Cancel this task if it runs in a thread whose caller stops waiting, as for a nested call."""
    caller, task = CALLER.get(), asyncio.current_task()
    if caller is None or caller.waiter is None or task is None:
        yield
        return

    def cancel() -> None:
        task.get_loop().call_soon_threadsafe(task.cancel)

    with caller.waiter.on_cancel(cancel):
        if caller.waiter.cancelled:
            raise asyncio.CancelledError
        yield


class _Connections:
    """One process's connections to a server: the current one last, after any that are still ending."""

    def __init__(self) -> None:
        self.all: list[Connection] = []
        self._lock = threading.Lock()

    def current(self, launch: Launch, call: object) -> Connection:
        """A connection that takes calls, with `call` counted among them unless it is None."""
        with self._lock:
            last = self.all[-1] if self.all else None
            if last is None or last.retired or last.peer.ended.done():
                last = Connection(launch, previous=last)
                self.all = [*(each for each in self.all if each.thread.is_alive()), last]
            if call is not None:
                last.calls.add(call)
            return last


def _close(by_process: dict[int, _Connections]) -> None:
    """A fork leaves its parent's connections alone."""
    connections = by_process[os.getpid()].all if os.getpid() in by_process else []
    for connection in connections:
        connection.peer.end(ToolError("The server was closed.", "server.closed"))
    for connection in connections:
        if connection.thread is not threading.current_thread():  # the garbage collector runs in any thread
            connection.thread.join()
