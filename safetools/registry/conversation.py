"""One user's dealings with a registry's tools."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from safetools.guards.flow import Flow
from safetools.registry import copies
from safetools.registry.call import Call

if TYPE_CHECKING:
    from safetools.guards.approval import Approver
    from safetools.guards.masks import Masks
    from safetools.registry.entry import Entry
    from safetools.registry.log import CallLog
    from safetools.tool import Tool, ToolResult


class Conversation:
    """Shares its registry's tools, masks and log. Its flow state and its tools' memory are its own.

    Get one from `Registry.conversation`. It may be used from several threads at once.
    """

    def __init__(
        self, entries: dict[str, Entry], masks: Masks, log: CallLog | None, approver: Approver | None
    ) -> None:
        self.id = os.urandom(8).hex()
        self.approver = approver
        self._entries = entries
        self._masks = masks
        self._log = log
        self._flow = Flow()
        self._memory: dict[str, dict[str, Any]] = {}
        self._original: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        original = None if self.private else copies.remember(self._flow)
        return {**vars(self), "_memory": {}, "_original": original}

    @property
    def tools(self) -> list[Tool]:
        return [entry.tool for entry in self._entries.values()]

    @property
    def private(self) -> bool:
        """Whether the model may hold private data, so that outbound calls need approval."""
        return self._flow.private

    def schemas(self) -> list[dict[str, Any]]:
        """The tools, in the format of OpenAI's Chat Completions. `adapters.formats` has the others."""
        return [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": copy.deepcopy(dict(tool.parameters)),
                },
            }
            for tool in self.tools
        ]

    def call(self, name: str, arguments_json: object = None) -> str:
        """Run a model's call and return text for the model. Only interrupts and cancellation are raised."""
        return Call(self, name, arguments_json).run().text

    async def acall(self, name: str, arguments_json: object = None) -> str:
        return (await Call(self, name, arguments_json).arun()).text

    def dispatch(self, name: str, arguments_json: object = None) -> ToolResult:
        """`call`, with `ok` and `code` beside the text."""
        return Call(self, name, arguments_json).run()

    async def adispatch(self, name: str, arguments_json: object = None) -> ToolResult:
        return await Call(self, name, arguments_json).arun()

    def prepare(self, name: str, arguments_json: object = None) -> Call:
        """Validate and judge a call now, to run it later."""
        return Call(self, name, arguments_json)

    def trust_urls(self, text: str) -> None:
        """Exempt plain GETs of the URLs in `text`. Pass only what the user wrote, never a model or a tool."""
        from safetools.guards.prose import find_urls

        self._flow.user_urls |= find_urls(text)

    def mark_private(self) -> None:
        """Say that the model has seen private data by some other route. This cannot be undone."""
        self._flow.private = True

    def state(self) -> dict[str, Any]:
        """The flow state as plain JSON data, to keep wherever the history is kept."""
        return {"id": self.id, **self._flow.to_json()}

    def absorb(self, state: Mapping[str, Any]) -> None:
        """Take in a `state()`, such as that of a copy which made calls in another process."""
        self._flow.absorb(state)
