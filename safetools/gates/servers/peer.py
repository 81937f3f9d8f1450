"""JSON-RPC with a server that may send anything: matching replies to requests, and bounding the rest."""

import asyncio
import contextlib
import itertools
import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from typing import Any

from mcp import MCPError
from mcp_types import METHOD_NOT_FOUND
from pydantic_core import from_json

from safetools.errors import ToolError
from safetools.guards.arguments.values import TooManyValues, count_values

MAX_MESSAGE_BYTES = 32_000_000
MAX_MESSAGE_VALUES = 1_000_000

# What a server may send unasked. The count starts again with each request of ours, and after FLOOD_SECONDS.
FLOOD_SECONDS = 10
MAX_UNASKED_MESSAGES = 20_000
MAX_QUESTIONS = 100

Message = dict[str, Any]
Send = Callable[[Message, Mapping[str, str]], "Future[None] | None"]
"""Sends a message with these HTTP headers, from any thread and without blocking.

Over HTTP it returns the exchange, which can be awaited or cancelled.
"""


def flooded(what: str) -> ToolError:
    return ToolError(f"The server sent {what}.", "server.flooded")


def too_large() -> ToolError:
    return flooded(f"a message of over {MAX_MESSAGE_BYTES:,} bytes or {MAX_MESSAGE_VALUES:,} values")


def bad_reply() -> ToolError:
    return ToolError("The server's reply is not valid MCP.", "server.bad_reply")


def parse(data: bytes) -> Any:
    """The JSON value in `data`, or None if it is other text, such as a banner that a server printed.

    Raises ToolError for a message that is too large, or that was meant as JSON-RPC and cannot be read.
    """
    try:
        if len(data) > MAX_MESSAGE_BYTES:
            raise too_large()
        if len(data) > MAX_MESSAGE_VALUES:
            count_values(data, MAX_MESSAGE_VALUES)
        try:
            return from_json(data)
        except ValueError:  # honest servers send a BOM, bytes that are not UTF-8, or half an emoji
            value = json.loads(data.decode("utf-8-sig", "replace"))
            return from_json(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except TooManyValues:
        raise too_large() from None
    except (ValueError, RecursionError):
        if data.startswith(b'{"') and b'"jsonrpc"' in data:
            raise bad_reply() from None
        return None


class Peer:
    """What the SDK calls a dispatcher. Requests may come from any thread's event loop.

    send: set by the transport, which passes what arrives to `receive`.
    ended: gets the error that ended the connection, with which every request then fails.
    diagnostics: the server's last words, such as the end of its stderr. Unmasked, and never for the model.
    """

    send: Send

    def __init__(self) -> None:
        self.ended: Future[ToolError] = Future()
        self.diagnostics = b""
        self._ids = itertools.count(1)
        # By the id as text, since some servers echo 7 as "7".
        self._waiting: dict[str, asyncio.Future[Message | ToolError]] = {}
        self._reset_flood_count()

    async def send_raw_request(self, method: str, params: Any, opts: Any = None) -> Message:
        """Send a request once, and return its result. If the wait is cancelled, the server is told.

        Raises MCPError for the server's own error, and ToolError if there is no usable reply.
        """
        number, opts = next(self._ids), opts or {}
        reply = self._waiting[str(number)] = asyncio.get_running_loop().create_future()
        exchange = None
        try:
            if self.ended.done():
                outcome: Message | ToolError = self.ended.result()
            else:
                self._reset_flood_count()
                request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params or {}}
                exchange = self.send(request, opts.get("headers", {}))
                outcome = await reply
        except asyncio.CancelledError:
            if opts.get("cancel_on_abandon", True):
                self.send(_notification("notifications/cancelled", {"requestId": number}), {})
            if exchange is not None:
                exchange.cancel()
            raise
        finally:
            self._waiting.pop(str(number), None)
        match outcome:
            case ToolError():  # a copy, since several calls may get the same one
                raise ToolError(outcome.message, outcome.code)
            case {"error": {"code": int(code), "message": str(text)}}:
                raise MCPError(code, text)
            case {"result": dict(result)}:
                return result
        raise bad_reply()

    async def notify(self, method: str, params: Any, opts: Any = None) -> None:
        if exchange := self.send(_notification(method, params), (opts or {}).get("headers", {})):
            await asyncio.wrap_future(exchange)

    def receive(self, data: bytes) -> None:
        """Take one message from the server. Raises ToolError if the connection must end."""
        match parse(data):
            case {"method": method, "id": int() | str() as number}:
                self._count_unasked(len(data), questions=1)
                # Sampling, roots and elicitation are all declined.
                declined = {"error": {"code": METHOD_NOT_FOUND, "message": "Not supported by this client"}}
                answer = {"result": {}} if method == "ping" else declined
                self.send({"jsonrpc": "2.0", "id": number, **answer}, {})
            case {"id": int() | str() as number} as reply if self.is_waiting(number):
                self.settle(number, reply)
            case _:
                self._count_unasked(len(data))

    def is_waiting(self, number: int | str) -> bool:
        return str(number) in self._waiting

    def settle(self, number: int | str, outcome: Message | ToolError) -> None:
        """Give a request its reply or its failure, unless it has one already."""
        if reply := self._waiting.pop(str(number), None):
            with contextlib.suppress(RuntimeError):  # the caller's event loop has closed
                reply.get_loop().call_soon_threadsafe(_deliver, reply, outcome)

    def end(self, error: ToolError) -> None:
        """Fail every request, now and later, with the first error that this is given."""
        with contextlib.suppress(InvalidStateError):
            self.ended.set_result(error)
        for number in self._waiting.copy():
            self.settle(number, self.ended.result())

    def _reset_flood_count(self) -> None:
        self._counted_since = time.monotonic()
        self._messages = self._bytes = self._questions = 0

    def _count_unasked(self, size: int, questions: int = 0) -> None:
        if time.monotonic() - self._counted_since > FLOOD_SECONDS:
            self._reset_flood_count()
        self._messages += 1
        self._bytes += size
        self._questions += questions
        if (
            self._messages > MAX_UNASKED_MESSAGES
            or self._bytes > MAX_MESSAGE_BYTES
            or self._questions > MAX_QUESTIONS
        ):
            raise flooded("a flood of messages that nobody asked for")


def _deliver(reply: asyncio.Future[Message | ToolError], outcome: Message | ToolError) -> None:
    if not reply.cancelled():
        reply.set_result(outcome)


def _notification(method: str, params: Any) -> Message:
    return {"jsonrpc": "2.0", "method": method, "params": params or {}}
