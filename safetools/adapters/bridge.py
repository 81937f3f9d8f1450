"""What the framework adapters share: keeping a conversation in step with a history that a framework owns.

An adapter only reads its framework's messages and says what it found. What follows from that is decided here.
"""

import threading
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from safetools import settings
from safetools.registry import Call, Conversation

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
            raise settings.wrong("The first argument", "a Registry or a Conversation", chat)
        self.chat = chat
        self.tools = {tool.name: tool for tool in chat.tools}
        self.public_tools = frozenset(settings.texts("public_tools", public_tools))
        self.outbound = {name for name, tool in self.tools.items() if "outbound" in tool.effects}
        self._trust_user = settings.flag("trust_user", trust_user) and bool(self.outbound)
        self._read: set[int] = set()
        self._turn: tuple[object, dict[str, Call]] = (None, {})
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Bridge, (self.chat, self.public_tools, self._trust_user)

    def _is_private(self, name: str) -> bool:
        """A tool from outside the registry has declared nothing, so it counts as private."""
        tool = self.tools.get(name)
        return name not in self.public_tools if tool is None else "private" in tool.effects

    def user_wrote(self, text: str) -> None:
        # Every call shows the whole history again, and finding URLs is the dear part of reading it.
        if self._trust_user and hash(text) not in self._read:
            self.chat.trust_urls(text)
            self._read.add(hash(text))

    def tool_answered(self, name: str, error: object = None) -> None:
        """The model holds a result of this tool. `error` is its text, if it is known to have failed."""
        never_ran = name in self.tools and isinstance(error, str) and error.startswith(_NEVER_RAN)
        if not never_ran and self._is_private(name):
            self.chat.mark_private()

    def history_has_gap(self, other_tools: Iterable[str]) -> None:
        """The model has turns whose calls cannot be seen, so it may have called any tool on offer."""
        if any(map(self._is_private, [*self.tools, *other_tools])):
            self.chat.mark_private()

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
