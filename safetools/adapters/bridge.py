"""What the framework adapters share: keeping a conversation in step with a history that a framework owns.

An adapter only reads its framework's messages and says what it found. What follows from that is decided here.
"""

import threading
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from safetools import checks
from safetools.adapters.order import ByPosition
from safetools.guards.flow.state import ANYWHERE, fingerprint
from safetools.registry import Call, Conversation
from safetools.spec.tool import ToolResult

# The registry gives this family only to calls that it stopped before the tool's function.
_NEVER_RAN = "Error [call."


class Sent(NamedTuple):
    """One call, as the model sent it."""

    id: str | None
    name: str
    arguments: object


class Bridge:
    """One conversation, as one set of a framework's tools sees it."""

    def __init__(self, chat: Conversation, public_tools: Collection[str], trust_user: bool) -> None:
        if not isinstance(chat, Conversation):
            raise checks.wrong("The first argument", "a Registry or a Conversation", chat)
        self.chat = chat
        self._entries = dict(chat._entries)
        self.tools = {name: entry.tool for name, entry in self._entries.items()}
        self.public_tools = frozenset(checks.texts("public_tools", public_tools))
        self.outbound = {name for name, entry in self._entries.items() if entry.may_send}
        self._trust_user = checks.flag("trust_user", trust_user) and bool(self.outbound)
        self._read: set[int] = set()
        self._turn: tuple[object, dict[str, Call]] = (None, {})
        self._lock = threading.Lock()
        self.order = ByPosition()

    def __reduce__(self) -> tuple[Any, ...]:
        return Bridge, (self.chat, self.public_tools, self._trust_user)

    @property
    def fully_private(self) -> bool:
        """Whether no result in a history could make the conversation more private than it is."""
        return ANYWHERE in self.chat.flow.sources

    def _assume_called(self, name: str) -> None:
        """A tool from outside the registry has declared nothing, so it counts as private."""
        entry = self._entries.get(name)
        if name not in self.public_tools if entry is None else entry.tool.may_be_private:
            self.chat.mark_private()
        elif entry is not None and entry.source is not None:
            self.chat.flow.sources.add(entry.source)

    def user_wrote(self, text: str) -> None:
        # Every call shows the whole history again, and finding URLs is the dear part of reading it.
        if self._trust_user and hash(text) not in self._read:
            self.chat.trust_words(text)
            self._read.add(hash(text))

    def tool_answered(self, name: str, text: object = None, failed: bool = False) -> None:
        """The model holds a result of this tool, with this text if it can be seen."""
        if name in self.tools and isinstance(text, str):
            if failed and text.startswith(_NEVER_RAN):
                return
            if self.tools[name].may_be_private and fingerprint(text) in self.chat.flow.results:
                return
        self._assume_called(name)

    def returned(self, name: str, result: ToolResult) -> ToolResult:
        """Remember a result that is on its way into the history, and return it.

        The text of a tool that may be private does not say whether it is. Only a result that this
        conversation has produced, and so has judged, is later spared from counting as private.
        """
        if self.tools[name].may_be_private and not self.fully_private:
            self.chat.flow.results.add(fingerprint(result.text))
        return result

    def history_has_gap(self, other_tools: Iterable[str]) -> None:
        """The model has turns whose calls cannot be seen, so it may have called any tool on offer."""
        for name in (*self.tools, *other_tools):
            self._assume_called(name)

    def prepare(self, sent: Sent, turn: object = None, together: Iterable[Sent] = ()) -> Call:
        """Judge a call on the state before its turn, a message which holds the calls `together`.

        Frameworks start a turn's calls side by side, so a fetch would otherwise race with a read whose result
        the model has not seen. The first call to arrive judges the outbound ones, before anything has run.
        """
        with self._lock:
            known, judged = self._turn
            if turn is not known:
                outbound = [each for each in together if each.name in self.outbound]
                judged = {repr(each): self.chat.prepare(each.name, each.arguments) for each in outbound}
                self._turn = (turn, judged)
            # Found by repr, since True == 1. A call that a middleware has changed is judged afresh.
            call = judged.pop(repr(sent), None) if judged and sent.name in self.outbound else None
        return call or self.chat.prepare(sent.name, sent.arguments)
