"""The one dispatch: parse, validate, permit, run, cap, record. Every interface comes through here."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from safetools.errors import Refused, ToolError
from safetools.gates.caller import CALLER, Caller
from safetools.guards.flow.approval import Answer, ApprovalRequest
from safetools.guards.text import make_visible
from safetools.guards.text.masks import MASK, SHORT_MASK, covered
from safetools.registry import failures, threads
from safetools.registry.permit import Permit
from safetools.spec.tool import MAX_CHARS, NO_DETAILS, Context, ToolResult

if TYPE_CHECKING:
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
        *("_entry", "_permit", "_refusal", "_stranded", "_ticket", "_used"),
    )

    def __init__(self, chat: Conversation, name: str, raw: object, *, state_returns: bool = False) -> None:
        """state_returns: if `chat` is a copy, its state goes back to the original along with the result."""
        self.conversation = chat
        self.name = name = str(name)
        self.raw = raw
        self.arguments: dict[str, Any] | None = None
        self.request: ApprovalRequest | None = None
        self._refusal: ToolResult | None = None
        self._permit: Permit | None = None
        self._ticket: Ticket | None = None
        self._stranded = not state_returns and chat.is_stranded()
        self._used = False
        try:
            # OpenAI's models see their tools in a namespace, and sometimes send it. No tool's name has a dot.
            entry = chat._entries.get(name) or chat._entries.get(name.removeprefix("functions."))
            if entry is None:
                raise failures.unknown_tool(chat._masks.apply(name, pieces=False), chat._entries)
            self._entry: Entry = entry
            self.name = name = entry.tool.name
            self.arguments = arguments = entry.check(raw)
            if entry.writes and chat._masks.in_use:
                chat._masks.check_not_written(arguments)
            if entry.may_send or entry.tool.approval:
                self._permit = Permit(chat, entry, arguments, self._stranded)
                self.request = self._permit.request
        except Exception as error:  # not kept: through its traceback it would tie the arguments in a cycle
            self._refusal = failures.as_failure(name, error, chat._masks)

    @property
    def writes(self) -> bool:
        """Whether running it may change something, so that it must not overlap with other calls."""
        return self._refusal is None and self._entry.writes

    @property
    def unlogged(self) -> Collection[str]:
        return self._entry.tool.unlogged

    def run(self, answer: Answer | None = None) -> ToolResult:
        """Run the call. Without an `answer` to `request`, the conversation's approver is asked."""
        outer = CALLER.get()
        try:
            if self.request is not None and answer is None and self.conversation.approver is not None:
                reply: Any = self.conversation.approver(self.request)
                answer = (threads.wait_for(reply) if hasattr(reply, "__await__") else reply) or False
            self._check(answer)
            if self._permit is None:
                return self._finish(self._refusal or self._wait_for(answer))
            with self._permit.used(wait=True):
                return self._finish(self._wait_for(answer))
        except BaseException as error:
            return self._fail(error)
        finally:
            CALLER.set(outer)

    async def arun(self, answer: Answer | None = None) -> ToolResult:
        """The same without blocking: async functions run on this loop, and others in a thread."""
        outer = CALLER.get()
        try:
            if self.request is not None and answer is None and self.conversation.approver is not None:
                reply: Any = await threads.in_thread(
                    self.conversation.approver, self.request, lane="approver"
                )
                answer = (await reply if hasattr(reply, "__await__") else reply) or False
            if self._refusal is None and self._entry.is_async:
                self._check(answer)
                with nullcontext() if self._permit is None else self._permit.used(wait=False):
                    return self._finish(await self._start(answer))
        except BaseException as error:
            return self._fail(error)
        finally:
            CALLER.set(outer)
        if self._refusal is not None:
            return self.run()
        with nullcontext() if self._permit is None else self._permit.awaited():
            return await threads.in_thread(
                self.run, answer, lane=self._entry, if_dropped=lambda: self._finish(_CANCELLED)
            )

    def refuse(self, error: ToolError) -> ToolResult:
        """Give up the call without running it, as a loop does at the end of its budget."""
        self._used = True
        return self._fail(error)

    def hold(self) -> None:
        """Record that the call waits for an approval which may come in another process."""
        if self.conversation._log is not None:
            self.conversation._log.not_run(self, "held", None, NO_DETAILS)

    def _check(self, answer: Answer | None) -> None:
        """Raise Refused if the call has run before, or lacks its approval."""
        if self._used:
            raise Refused("This call has been made already.", "call.already_run")
        self._used = True
        if self._permit is not None:
            self._permit.check(answer)

    def _wait_for(self, answer: Answer | None) -> Any:
        value = self._start(answer)
        return threads.wait_for(value) if hasattr(value, "__await__") else value

    def _start(self, answer: Answer | None) -> Any:
        """Log the decision and call the function, with CALLER set for the gates that it uses."""
        chat, entry, permit = self.conversation, self._entry, self._permit
        if chat._log is not None:
            self._ticket = chat._log.starting(self)
        caller = Caller(chat.id, chat.flow, chat._masks, chat._files, self._stranded)
        if entry.source is not None:  # before it runs, since an error can hold private data too
            caller.reveal([entry.source])
        if permit is not None:
            permit.remember(answer)
            caller.verdict, caller.waiter = permit.verdict, permit.waiter
        CALLER.set(caller)
        arguments: Any = self.arguments
        if not entry.tool.context:
            return entry.func(**arguments)
        destination = permit.destination if permit else None
        return entry.func(Context(chat._memory.setdefault(self.name, {}), destination), **arguments)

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
        tool = None if self.arguments is None else self._entry.tool
        if tool and tool.mask_credentials:
            text = covered(text, chat._masks.in_text(text, shapes=True))
        if chat._masks.spellings:
            text = chat._masks.apply(text, pieces=tool is not None and not tool.masks_itself)
        text = make_visible(text)
        size = len(text)
        budget = tool.max_chars if tool else MAX_CHARS
        if size > budget:
            text = _cut(text, budget)
        result = tuple.__new__(ToolResult, (text, ok, code, details))  # twice as fast as its constructor
        if chat._log is not None:
            if self._ticket is None:
                chat._log.not_run(self, "refused", code, details)
            else:
                chat._log.finished(self._ticket, result, size)
                self._ticket = None
        return result
