"""What one conversation knows and remembers. A call reads and updates it."""

import os
import threading
from collections.abc import Mapping
from typing import Any

from safetools.errors import Refused
from safetools.guards.flow.approval import Approver
from safetools.guards.flow.state import ANYWHERE, Flow
from safetools.guards.text.masks import Masks
from safetools.registry.entry import Entry
from safetools.registry.observers import Observers
from safetools.spec.tool import Tool


class ConversationState:
    """All of a `Conversation` but its methods for making calls.

    The tools, masks and observers are shared with the registry. The flow state and the memory are its own.
    """

    how_to_ask = "approver"
    """What would let this interface ask for an approval, for the operator's log. Empty if nothing would."""

    def __init__(
        self, entries: dict[str, Entry], masks: Masks, observers: Observers, approver: Approver | None
    ) -> None:
        self.id = os.urandom(8).hex()
        self.labels: dict[str, str] = {}
        self.approver = approver
        self._entries = entries
        self._masks = masks
        self._observers = observers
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

    def check_rate(self, entry: Entry, *, count: bool) -> None:
        """Raise Refused if the tool's rate allows no call now, or this is a copy, which cannot count."""
        if self._is_copy():
            raise Refused(
                "This tool has a rate limit, which this copy of the conversation cannot count. Tell the user "
                "that the program is set up wrongly.",
                "flow.copy",
                {"setting": "take_over"},
            )
        entry.check_rate(self.id, self.labels, count=count)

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
        return [tool.declaration() for tool in self.tools]

    def trust_words(self, text: str) -> None:
        """Trust the URLs and recipients in `text`. Pass only what the user wrote, never a model or a tool."""
        self.trust_urls(text)
        # Without a tool that has recipients, the words would only make `state()` larger.
        if any(entry.recipients for entry in self._entries.values()):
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
        """The flow state, labels and files seen, as JSON data. Store it with the history."""
        optional = {"files": self._files.copy(), "labels": self.labels.copy()}
        return {"id": self.id, **self.flow.to_json(), **{key: kept for key, kept in optional.items() if kept}}

    def absorb(self, state: Mapping[str, Any]) -> None:
        """Take in a `state()`, such as that of a copy which made calls in another process."""
        self.flow.absorb(state)
        self._files.update(state.get("files", {}))
