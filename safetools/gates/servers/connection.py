"""One run of a server, from its handshake to its end, kept by a thread with an event loop of its own."""

import asyncio
import contextlib
import importlib.metadata
import logging
import textwrap
import threading
from concurrent.futures import Future
from typing import Any

import mcp_types as types
from mcp import ClientSession, MCPError
from mcp_types.methods import validate_server_result
from pydantic import ValidationError
from pydantic_core import to_json

from safetools.errors import ToolError
from safetools.gates.servers import http, stdio
from safetools.gates.servers.launch import Endpoint, Launch
from safetools.gates.servers.peer import Message, Peer, bad_reply, flooded
from safetools.guards.servers.catalog import digest
from safetools.guards.text import make_visible
from safetools.guards.text.masks import covered

MAX_TOOLS = 1_000
MAX_LIST_BYTES = 8_000_000
MAX_PARTS = 10_000
_SHOWN_CHARS = 2_000

logger = logging.getLogger("safetools")


class Connection:
    """Starts at once, and lasts until its `peer` has ended.

    ready: gets the tools as the server listed them, or a ToolError once a failed start is cleaned up.
    calls: one entry for each call in progress.
    retired: it takes no more calls, and ends with the last of them.
    """

    def __init__(self, launch: Launch, previous: "Connection | None" = None) -> None:
        self.peer = _Screen()
        self.ready: Future[list[Any]] = Future()
        self.ready.set_running_or_notify_cancel()  # so that one caller cannot cancel it for the others
        self.calls: set[object] = set()
        self.retired = False
        self.session = ClientSession(
            dispatcher=self.peer,  # type: ignore[arg-type]  # never entered, so `run` is not needed
            client_info=types.Implementation(
                name="safetools", version=importlib.metadata.version("safetools")
            ),
            validate_tool_results=False,  # it would run the server's own regexes, and they can backtrack
        )
        self._launch, self._previous = launch, previous
        self.thread = threading.Thread(target=self._run, name="safetools-server", daemon=True)
        self.thread.start()

    def diagnostics(self) -> str:
        """The server's last words for the operator: masked, and indented so that they can forge no line."""
        text, masks = self.peer.diagnostics.decode(errors="replace"), self._launch.masks
        text = masks.apply(covered(text, masks.in_text(text, shapes=True))).strip()[-_SHOWN_CHARS:]
        return "\n" + textwrap.indent(make_visible(text), "    ") if text else ""

    def _run(self) -> None:
        """The connection's thread: serve until it ends, then tell the waiting callers or the logger why."""
        if self._previous is not None and self._previous.peer.ended.done():
            self._previous.thread.join()  # it may hold a lock or a port that the new process needs
        self._previous = None
        try:
            asyncio.run(self._serve())
        except BaseException as error:  # whatever it is, callers are waiting
            self._fail_start(error)
        ended = self.peer.ended.result()
        if not self.ready.done():
            self.ready.set_exception(ended)
        elif ended.code != "server.closed":
            logger.warning(
                "MCP server %s: %s%s", self._launch.settings.name, ended.message, self.diagnostics()
            )

    def _fail_start(self, error: BaseException) -> None:
        if isinstance(error, TimeoutError):
            seconds = self._launch.settings.start_timeout
            error = ToolError(f"The server did not list its tools within {seconds:g} s.", "server.timeout")
        elif isinstance(error, ValidationError):  # its text has pieces of the reply, too short to mask
            error = bad_reply()
        elif not isinstance(error, ToolError):
            self._note(f"{type(error).__name__}: {error}")
            error = ToolError("The server could not be started.", "server.died")
        self.peer.end(error)

    def _note(self, text: str) -> None:
        self.peer.diagnostics += b"\n" + text.encode(errors="replace")

    async def _serve(self) -> None:
        """Connect, list the tools, and stay connected. Raises ToolError if they do not match `pin`."""
        target, settings = self._launch.target, self._launch.settings
        local = not isinstance(target, Endpoint)
        transport: Any = stdio if local else http
        async with transport.connected(target, self.peer):
            async with asyncio.timeout(settings.start_timeout):
                await self._handshake(local)
                await self._list_tools()
            found = digest(self.peer.listing, settings.tools, self._launch.masks) if settings.pin else None
            if found != settings.pin:
                self._note(f"Their digest is now {found}")
                raise ToolError("The server's tools are not the ones that `pin` names.", "server.changed")
            self.ready.set_result(self.peer.listing)
            await asyncio.wrap_future(self.peer.ended)

    async def _handshake(self, local: bool) -> None:
        """Try one revision of the protocol, and the other if the server declines.

        A process is offered the older first, since some hang or exit on any other first message. A URL is
        offered the newer, which has no session to expire.
        """
        older, newer = self.session.initialize, self.session.discover
        first, second = (older, newer) if local else (newer, older)
        try:
            await first()
        except (MCPError, ToolError, ValueError, RuntimeError) as declined:
            try:
                await second()
            except MCPError:
                if local:  # a process that knows no `server/discover` gave its real reason the first time
                    raise declined from None
                raise

    async def _list_tools(self) -> None:
        cursor = None
        for _ in range(MAX_TOOLS):
            page = await self.session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
            if not (cursor := page.next_cursor):
                return
        raise _long_list()


class _Screen(Peer):
    """Looks at results before the SDK validates them, which is slow for a long list, and all or nothing.

    listing: each listed tool as it came. The SDK sees only the well-formed ones.
    """

    def __init__(self) -> None:
        super().__init__()
        self.listing: list[Any] = []
        self._list_bytes = 0

    async def send_raw_request(self, method: str, params: Any, opts: Any = None) -> Message:
        """Send a request for the SDK's session. Raises ToolError for a result that is past a limit.

        The tools are recorded as they are listed. The session gets only the valid ones, since it would
        reject the whole list over one.
        """
        result = await super().send_raw_request(method, params, opts)
        if isinstance(result.get("content"), list) and len(result["content"]) > MAX_PARTS:
            raise flooded(f"a result of over {MAX_PARTS:,} parts")
        if method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self.listing += result["tools"]
        self._list_bytes += len(to_json(result))
        if len(self.listing) > MAX_TOOLS or self._list_bytes > MAX_LIST_BYTES:
            raise _long_list()
        valid = []
        for tool in result["tools"]:
            with contextlib.suppress(ValueError):
                validate_server_result(method, "2025-11-25", {"tools": [tool]})
                valid.append({"name": tool["name"], "inputSchema": tool["inputSchema"]})
        return {**result, "tools": valid}


def _long_list() -> ToolError:
    return flooded(f"a list of over {MAX_TOOLS:,} tools or pages, or {MAX_LIST_BYTES:,} bytes")
