"""What the framework adapters share: keeping a conversation in step with a history that a framework owns.

An adapter only reads its framework's messages and says what it found. What follows from that is decided here.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from safetools import checks
from safetools.adapters.order import ByPosition
from safetools.agent.judge import Judges
from safetools.guards.flow.state import ANYWHERE, fingerprint
from safetools.providers.images import in_base64, sendable
from safetools.registry import Call, Conversation
from safetools.spec.result import ToolResult

# Only a call that was refused before its tool's function ran gets a `call.` code.
_NEVER_RAN = "Error [call."


class Sent(NamedTuple):
    """One call, as the model sent it."""

    id: str | None
    name: str
    arguments: object


class Bridge:
    """One conversation, as one set of a framework's tools sees it. Raises ConfigError for a wrong option."""

    def __init__(
        self, chat: Conversation, public_tools: Collection[str], trust_user: bool, vision: bool
    ) -> None:
        if not isinstance(chat, Conversation):
            raise checks.wrong("The first argument", "a Registry or a Conversation", chat)
        self.chat = chat
        self._entries = dict(chat._entries)
        self.tools = {name: entry.tool for name, entry in self._entries.items()}
        self.public_tools = frozenset(checks.texts("public_tools", public_tools))
        self.outbound = {name for name, entry in self._entries.items() if entry.may_send}
        self.writing = {name for name, entry in self._entries.items() if entry.writes}
        self._unsure = {name for name in self.tools if self._may_be_private(name)}
        self._trust_user = checks.flag("trust_user", trust_user) and bool(self.outbound)
        self._read: set[int] = set()
        self._vision = checks.flag("vision", vision)
        self.judges = Judges(chat)
        self.order = ByPosition()

    def __reduce__(self) -> tuple[Any, ...]:
        return Bridge, (self.chat, self.public_tools, self._trust_user, self._vision)

    @property
    def fully_private(self) -> bool:
        """Whether no result in a history could make the conversation more private than it is."""
        return ANYWHERE in self.chat.flow.sources

    def _may_be_private(self, name: str) -> bool:
        """Whether only some of the tool's results are private, as when it calls a tool that is or may be."""
        tool = self.tools[name]
        called = [self._entries[each] for each in tool.calls]
        return tool.may_be_private or any(e.source or e.tool.may_be_private or e.tool.calls for e in called)

    def _assume_called(self, name: str) -> None:
        """Add the private data that this tool may have returned. An outside tool may return any."""
        entry = self._entries.get(name)
        if name not in self.public_tools if entry is None else name in self._unsure:
            self.chat.mark_private()
        elif entry is not None and entry.source is not None:
            self.chat.flow.sources.add(entry.source)

    def user_wrote(self, text: str) -> None:
        """Trust the URLs and recipients in a message of the user's, unless `trust_user` is off."""
        # Each call shows the whole history again, and finding URLs is slow, so each text is read once.
        if self._trust_user and hash(text) not in self._read:
            self.chat.trust_words(text)
            self._read.add(hash(text))

    def tool_answered(
        self, name: str, text: object = None, failed: bool = False, images: Sequence[str] = ()
    ) -> None:
        """Note that the history holds a result of this tool, with this text and these images in base64."""
        if name in self.tools and isinstance(text, str):
            if failed and text.startswith(_NEVER_RAN):
                return
            if name in self._unsure and _fingerprint(text, images) in self.chat.flow.results:
                return
        self._assume_called(name)

    def returned(self, name: str, result: ToolResult, *, with_images: bool = True) -> ToolResult:
        """`result` as it goes into the history, with only the images that the model can be sent.

        It is remembered if its tool may be private, since its text does not say whether it is. Only a result
        that this conversation has produced, and so has judged, is later spared from counting as private.
        """
        (result,) = sendable([result], vision=self._vision and with_images)
        if name in self._unsure and not self.fully_private:
            self.chat.flow.results.add(_fingerprint(result.text, map(in_base64, result.images)))
        return result

    def history_has_gap(self, other_tools: Iterable[str]) -> None:
        """Note that the history hides some turns, in which the model may have called any tool on offer."""
        for name in (*self.tools, *other_tools):
            self._assume_called(name)

    def prepare(self, sent: Sent, turn: object = None, written: Iterable[Sent] = ()) -> Call:
        """Validate and judge a call. `turn` is the model's message, and `written` the calls in it."""
        # Calls are compared by repr, since arguments cannot be hashed and True == 1.
        judge = self.judges.find(repr(sent), turn, map(repr, written))
        return judge.prepare(sent.name, sent.arguments)


def _fingerprint(text: str, images: Iterable[str]) -> str:
    return fingerprint("\0".join([text, *images]))  # the text guard leaves no NUL in a result
