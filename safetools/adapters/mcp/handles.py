"""Handles: how a client with neither a session nor a cookie keeps its pages and files from call to call.

A result gives the model a random handle, which it passes as one more argument. A page could talk the model
into passing somebody else's, so a handle never carries trust: each call has a new flow state.
"""

import secrets
from typing import Any, cast

import mcp_types as types

from safetools.gates.cache import BoundedCache
from safetools.registry import Call, Conversation
from safetools.registry.entry import Entry

MAX_HANDLES = 256
ARGUMENT = "conversation_handle"

_SCHEMA = {
    "type": "string",
    "description": "The value that an earlier result gave. If none has, leave it out.",
}


def takes_handle(entry: Entry, listed: types.Tool) -> bool:
    """Whether the tool has any effect, and no argument of its own by that name."""
    return bool(entry.tool.effects or entry.writes) and ARGUMENT not in listed.input_schema.get(
        "properties", {}
    )


def with_argument(listed: types.Tool) -> types.Tool:
    """A copy of the tool's listing that also takes a handle."""
    properties = {**listed.input_schema.get("properties", {}), ARGUMENT: _SCHEMA}
    return listed.model_copy(update={"input_schema": {**listed.input_schema, "properties": properties}})


class Handles:
    """The handles that one server has given out, each with the conversation that it stands for."""

    def __init__(self) -> None:
        self._issued: BoundedCache[str, Conversation] = BoundedCache(MAX_HANDLES)

    def restore(self, handle: object, chat: Conversation) -> bool:
        """Give a new conversation what `handle` stands for. False if it is made up or forgotten."""
        first = self._issued.get(handle) if isinstance(handle, str) else None
        if first is None:
            return False
        chat.id, chat._files = first.id, first._files
        chat._memory.update(_pages(first))
        return True

    def issue(self, call: Call) -> list[types.TextContent]:
        """A note that gives the model a new handle, or none if the call has left nothing to keep."""
        chat = cast(Conversation, call.conversation)
        if not (call.writes or chat._files or any(_pages(chat).values())):
            return []
        handle = secrets.token_hex(16)
        self._issued.put(handle, chat)
        note = (
            f'Pass {ARGUMENT}="{handle}" in each later call that takes it, so that this server remembers '
            "the pages and files that you have read and changed. Put it nowhere else."
        )
        return [types.TextContent(text=note)]


def _pages(chat: Conversation) -> dict[str, dict[str, Any]]:
    """The memory of the tools that download. Another tool's may hold trust, such as a login."""
    return {tool.name: chat._memory.setdefault(tool.name, {}) for tool in chat.tools if tool.destination}
