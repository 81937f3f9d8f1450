"""The one dispatch: parse, validate, permit, run, cap, record. Every interface comes through here."""

from __future__ import annotations

import copy
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from safetools.errors import Refused, ToolError
from safetools.guards.approval import TRUST_ORIGIN, Answer, ApprovalRequest, check_answer
from safetools.guards.masks import MASK, SHORT_MASK
from safetools.guards.text import make_visible
from safetools.registry import copies, failures, threads
from safetools.tool import MAX_CHARS, NO_DETAILS, Context, ToolResult

if TYPE_CHECKING:
    from safetools.guards.flow import Destination
    from safetools.registry.conversation import Conversation
    from safetools.registry.entry import Entry
    from safetools.registry.log import Ticket

_CANCELLED = ToolResult("", False, "call.cancelled")


def _cut(text: str, budget: int) -> str:
    """A page that only its masks made too long is kept whole, since its end says how to go on."""
    if len(shorter := text.replace(MASK, SHORT_MASK)) <= budget:
        return shorter
    return f"{text[:budget]}\n[Cut: {len(text) - budget} more characters, of {len(text)} in all.]"


class Call:
    """One call, judged on the conversation as it stands now, and run later, at most once.

    Preparing all the calls of a model's turn before running any judges them on the state before that turn.

    arguments: as validated, or None if they were refused.
    request: what must be approved before the call can run, if anything.
    """

    __slots__ = (
        *("arguments", "conversation", "name", "raw", "request"),
        *("_destination", "_entry", "_refusal", "_ticket", "_used"),
    )

    def __init__(self, chat: Conversation, name: str, raw: object) -> None:
        self.conversation = chat
        self.name = name = str(name)
        self.raw = raw
        self.arguments: dict[str, Any] | None = None
        self.request: ApprovalRequest | None = None
        self._refusal: ToolResult | None = None
        self._destination: Destination | None = None
        self._ticket: Ticket | None = None
        self._used = False
        try:
            entry = chat._entries.get(name)
            if entry is None:
                raise failures.unknown_tool(chat._masks.apply(name), chat._entries)
            self._entry: Entry = entry
            self.arguments = arguments = entry.check(raw)
            if entry.writes and chat._masks.spellings:
                chat._masks.check_not_written(arguments)
            if entry.outbound or entry.tool.approval:
                self._permit(arguments)
        except Exception as error:  # not kept: through its traceback it would tie the arguments in a cycle
            self._refusal = failures.as_failure(name, error, chat._masks)

    @property
    def writes(self) -> bool:
        """Whether running it may change something, so that it must not overlap with other calls."""
        return self._refusal is None and self._entry.writes

    @property
    def unlogged(self) -> Collection[str]:
        return self._entry.tool.unlogged

    def _context(self) -> Context:
        return Context(self.conversation._memory.setdefault(self.name, {}), self._destination)

    def _permit(self, arguments: dict[str, Any]) -> None:
        tool, sends = self._entry.tool, self._entry.outbound
        if tool.destination is not None:
            context = [self._context()] if tool.context else []
            self._destination = tool.destination(*context, **arguments)
            sends = self._destination is not None
        leaks = sends and self.conversation._flow.needs_approval(self._destination)
        if leaks or tool.approval:
            self.request = ApprovalRequest(
                tool=self.name,
                arguments=copy.deepcopy(arguments),
                reason="flow" if leaks else "tool",
                destination=self._destination,
                conversation=self.conversation.id,
            )

    def run(self, answer: Answer | None = None) -> ToolResult:
        """Run the call. Without an `answer` to `request`, the conversation's approver is asked."""
        try:
            if self.request is not None and answer is None and self.conversation.approver is not None:
                reply: Any = self.conversation.approver(self.request)
                answer = (threads.wait_for(reply) if hasattr(reply, "__await__") else reply) or False
            value = self._start(answer)
            if hasattr(value, "__await__"):
                value = threads.wait_for(value)
            return self._finish(value)
        except BaseException as error:
            return self._fail(error)

    async def arun(self, answer: Answer | None = None) -> ToolResult:
        """The same without blocking: async functions run on this loop, and others in a thread."""
        try:
            if self.request is not None and answer is None and self.conversation.approver is not None:
                reply: Any = await threads.in_thread(self.conversation.approver, self.request)
                answer = (await reply if hasattr(reply, "__await__") else reply) or False
            if self._refusal is None and self._entry.is_async:
                return self._finish(await self._start(answer))
        except BaseException as error:
            return self._fail(error)
        if self._refusal is not None:
            return self.run()
        return await threads.in_thread(self.run, answer, if_dropped=lambda: self._finish(_CANCELLED))

    def refuse(self, error: ToolError) -> ToolResult:
        """Give up the call without running it, as a loop does at the end of its budget."""
        self._used = True
        return self._fail(error)

    def hold(self) -> None:
        """Record that the call waits for an approval which may come in another process."""
        if self.conversation._log is not None:
            self.conversation._log.not_run(self, "held", None, NO_DETAILS)

    def _start(self, answer: Answer | None) -> Any:
        if self._used:
            raise Refused("This call has been made already.", "call.already_run")
        self._used = True
        if self._refusal is not None:
            return self._refusal
        chat, entry = self.conversation, self._entry
        if self.request is not None:
            check_answer(self.request, answer)
        if chat._log is not None:
            self._ticket = chat._log.starting(self)
        if self.request is not None and answer == TRUST_ORIGIN and self._destination:
            chat._flow.trusted_origins.add(self._destination.origin)
        if entry.private:  # before it runs, since an error can hold private data too
            chat._flow.private = True
        arguments: Any = self.arguments
        return entry.func(self._context(), **arguments) if entry.tool.context else entry.func(**arguments)

    def _fail(self, error: BaseException) -> ToolResult:
        if isinstance(error, Exception):
            return self._finish(failures.as_failure(self.name, error, self.conversation._masks))
        self._finish(_CANCELLED)
        raise error

    def _finish(self, value: Any) -> ToolResult:
        if isinstance(value, ToolResult):
            text, ok, code, details = value
        else:
            text = value if isinstance(value, str) else to_json(value, serialize_unknown=True).decode()
            ok, code, details = True, None, NO_DETAILS
        chat = self.conversation
        text = make_visible(chat._masks.apply(text) if chat._masks.spellings else text)
        size = len(text)
        budget = self._entry.tool.max_chars if self.arguments is not None else MAX_CHARS
        if size > budget:
            text = _cut(text, budget)
        if chat._original is not None and chat.private:
            text = copies.private_text(text, chat._original)
        result = tuple.__new__(ToolResult, (text, ok, code, details))  # twice as fast as its constructor
        if chat._log is not None:
            if self._ticket is None:
                chat._log.not_run(self, "refused", code, details)
            else:
                chat._log.finished(self._ticket, result, size)
                self._ticket = None
        return result
