"""One user's dealings with a registry's tools."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from safetools.guards.flow.state import ANYWHERE, Flow
from safetools.registry.call import Call

if TYPE_CHECKING:
    from safetools.guards.flow.approval import Approver
    from safetools.guards.text.masks import Masks
    from safetools.registry.entry import Entry
    from safetools.registry.log import CallLog
    from safetools.spec.tool import Tool, ToolResult


class Conversation:
    """Shares its registry's tools, masks and log. Its flow state and its tools' memory are its own.

    Get one from `Registry.conversation`. It may be used from several threads at once.
    """

    how_to_ask = "approver"
    """What would let this interface ask for an approval, for the operator's log. Empty if nothing would."""

    def __init__(
        self, entries: dict[str, Entry], masks: Masks, log: CallLog | None, approver: Approver | None
    ) -> None:
        self.id = os.urandom(8).hex()
        self.approver = approver
        self._entries = entries
        self._masks = masks
        self._log = log
        self.flow = Flow()
        self._memory: dict[str, dict[str, Any]] = {}
        self._files: dict[str, Any] = {}
        self._downloads: dict[str, threading.Lock] = {}
        self._home: int | None = os.getpid()
        """The process in which this is the original. None after pickling."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_memory": {}, "_files": self._files.copy(), "_downloads": {}, "_home": None}

    def _is_copy(self) -> bool:
        return self._home != os.getpid()

    def is_stranded(self) -> bool:
        """Whether this is a pickled or forked copy, whose original could send out what is read here."""
        return self._is_copy() and any(entry.may_send for entry in self._entries.values())

    def take_over(self) -> None:
        """Make a copy the conversation itself, as after loading a stored pickle. Use the original no more."""
        self._home = os.getpid()

    @property
    def tools(self) -> list[Tool]:
        return [entry.tool for entry in self._entries.values()]

    @property
    def private(self) -> bool:
        """Whether the model may hold private data, so that outbound calls need approval."""
        return self.flow.private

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

    def trust_words(self, text: str) -> None:
        """Trust the URLs and recipients in `text`. Pass only what the user wrote, never a model or a tool."""
        self.trust_urls(text)
        if any(
            entry.recipients for entry in self._entries.values()
        ):  # or `state()` would hold them for nothing
            from safetools.guards.flow.words import find_words

            self.flow.user_words |= find_words(text)

    def trust_urls(self, text: str) -> None:
        """Trust only the URLs in `text`, and nobody whom it names."""
        from safetools.guards.flow.words import find_urls

        self.flow.hear(text, find_urls(text))

    def mark_private(self) -> None:
        """Say that the model has seen private data by some other route. This cannot be undone."""
        self.flow.sources.add(ANYWHERE)

    def state(self) -> dict[str, Any]:
        """The flow state, and the files that the model has seen, as JSON data. Keep it with the history."""
        files = {"files": self._files.copy()} if self._files else {}
        return {"id": self.id, **self.flow.to_json(), **files}

    def absorb(self, state: Mapping[str, Any]) -> None:
        """Take in a `state()`, such as that of a copy which made calls in another process."""
        self.flow.absorb(state)
        self._files.update(state.get("files", {}))
