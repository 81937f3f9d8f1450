"""The one dispatch: parse, validate, permit, run, mask, record. Every interface comes through here."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from typing import Any, Literal

from safetools.errors import Refused, ToolError
from safetools.gates.caller import CALLER, Caller
from safetools.gates.deadline import Waiter
from safetools.guards.flow.approval import Answer, ApprovalRequest, answered_by
from safetools.registry import failures, threads
from safetools.registry.entry import Entry
from safetools.registry.nested import NestedCalls
from safetools.registry.observers import Decision, Outcome
from safetools.registry.permit import Permit
from safetools.registry.results import present
from safetools.registry.state import ConversationState
from safetools.spec.result import ToolResult
from safetools.spec.tool import MAX_CHARS, Context

_CANCELLED = ToolResult("", False, "call.cancelled")


class Limits:
    """What counts calls against a run's budget. This base class has no limits.

    A nested call, which has a `parent`, is put to its parent's limits, from the parent's thread.
    """

    deadline: float | None = None
    pauses = False
    """The run pauses for approvals, so a nested call must not ask the approver."""

    def admit(self, call: Call) -> ToolError | None:
        """Why the call may not start, or None if it may."""
        return None

    def record(self, call: Call, result: ToolResult) -> None:
        """Take note of a call's result."""

    def bytes_left(self) -> float:
        """How much may still be written, for a tool whose arguments do not show how much it writes."""
        return math.inf


_NO_LIMITS = Limits()


class Call:
    """One call, judged on the conversation as it stands now, and run later, at most once.

    state_returns: if `chat` is a copy, its state goes back to the original along with the result.
    parent: the running call whose tool makes this one.
    max_chars: where the result is cut, instead of at the tool's own size.
    sources: the private data that the model held when it wrote the call, if `chat` may hold more by now.
    """

    __slots__ = (
        *("arguments", "conversation", "limits", "name", "parent", "raw", "request", "waiter", "_loop"),
        *("_answer", "_entry", "_id", "_max_chars", "_permit", "_refusal", "_started", "_stranded", "_used"),
    )

    def __init__(
        self,
        chat: ConversationState,
        name: str,
        raw: object,
        *,
        state_returns: bool = False,
        parent: Call | None = None,
        max_chars: int | None = None,
        sources: Collection[str] | None = None,
    ) -> None:
        self.conversation = chat
        self.name = str(name)
        self.raw = raw
        self.parent = parent
        self.arguments: dict[str, Any] | None = None
        """As validated, or None if they were refused."""
        self.request: ApprovalRequest | None = None
        """What must be approved before the call can run, if anything."""
        self.limits: Limits = parent.limits if parent else _NO_LIMITS
        """What counts the calls that this one's tool makes."""
        self.waiter: Waiter | None = None
        """Whoever waits for the call in another thread, and may cancel it."""
        self._permit: Permit | None = None
        self._refusal: ToolResult | None = None
        self._answer: Answer | None = None
        self._started: float | None = None
        self._used = False
        self._id = ""
        self._loop: Any = parent._loop if parent else None
        """The caller's event loop, to which an async approver or nested tool may be bound."""
        self._max_chars = max_chars
        self._stranded = not state_returns and chat.is_stranded()
        try:
            self._judge(sources)
        except Exception as error:  # not kept: through its traceback it would tie the arguments in a cycle
            self._refusal = failures.as_failure(self.name, error, chat._masks)

    def _judge(self, sources: Collection[str] | None) -> None:
        """Find the tool, validate the arguments and consult the flow guard. Raises Refused."""
        chat = self.conversation
        offered = chat._entries if self.parent is None else self.parent._entry.tool.calls
        # OpenAI's models see their tools in a namespace, and sometimes send it. No tool's name has a dot.
        name = self.name.removeprefix("functions.")
        if name not in offered:
            raise failures.unknown_tool(chat._masks.apply(self.name, pieces=False), offered)
        entry = chat._entries[name]
        self._entry: Entry = entry
        self.name = name
        self.arguments = arguments = entry.check(self.raw)
        if entry.writes and chat._masks.in_use:
            chat._masks.check_not_written(arguments)
        if entry.tool.rate:
            chat.check_rate(entry, count=False)  # now, so that nobody is asked to approve it in vain
        if entry.may_send or entry.tool.approval:
            self._permit = Permit(chat, entry, arguments, self._stranded, sources)
            self.request = self._permit.request

    @property
    def id(self) -> str:
        """A random name for this call, which ties its outcome and its nested calls to its decision."""
        self._id = self._id or os.urandom(8).hex()
        return self._id

    @property
    def writes(self) -> bool:
        """Whether running it may change something, so that it must not overlap with other calls."""
        return self._refusal is None and self._entry.writes

    @property
    def unlogged(self) -> Collection[str]:
        return self._entry.tool.unlogged

    def ask(self) -> Answer | None:
        """Put `request` to the approver, and wait. None if there is no request or no approver."""
        if self.request is None or self.conversation.approver is None:
            return None
        reply: Any = self.conversation.approver(self.request)
        return (threads.wait_for(reply, self._loop) if hasattr(reply, "__await__") else reply) or False

    def run(self, answer: Answer | None = None) -> ToolResult:
        """Run the call. Without an `answer` to `request`, the conversation's approver is asked.

        Raises only an interrupt or a cancellation. Any other failure is a result.
        """
        outer = CALLER.get()
        try:
            self._check(self.ask() if self.request and answer is None else answer)
            if self._permit is None:
                return self._finish(self._refusal or self._wait_for())
            with self._permit.used(wait=True):
                return self._finish(self._wait_for())
        except BaseException as error:
            return self._fail(error)
        finally:
            CALLER.set(outer)

    async def arun(self, answer: Answer | None = None) -> ToolResult:
        """`run` without blocking: async functions run on this loop, and others in a thread."""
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
                    return self._finish(await self._start())
        except BaseException as error:
            return self._fail(error)
        finally:
            CALLER.set(outer)
        if self._refusal is not None:
            return self.run()
        self.waiter = waiter = Waiter()
        self._loop = threads.running_loop()
        try:
            return await threads.in_thread(
                self.run, answer, lane=self._entry, if_dropped=lambda: self._finish(_CANCELLED)
            )
        finally:
            waiter.cancel()

    def refuse(self, error: Exception) -> ToolResult:
        """Give up the call without running it, as a loop does at the end of its budget."""
        self._used = True
        return self._fail(error)

    def hold(self) -> None:
        """Record that the call waits for an approval which may come in another process."""
        self._tell_decision("held", None, {})

    def _check(self, answer: Answer | None) -> None:
        """Raise Refused if the call has run before, or lacks its approval."""
        if self._used:
            raise Refused("This call has been made already.", "call.already_run")
        self._used = True
        if self._permit is not None:
            self._answer = answer if self.request else None
            self._permit.check(answer)

    def _wait_for(self) -> Any:
        value = self._start()
        return threads.wait_for(value, self._loop) if hasattr(value, "__await__") else value

    def _start(self) -> Any:
        """Report the decision and call the function, with CALLER set for the gates that it uses."""
        chat, entry, permit = self.conversation, self._entry, self._permit
        if entry.tool.rate:
            chat.check_rate(entry, count=True)
        if chat._observers.all:
            self._started = time.perf_counter()
            if refusal := self._tell_decision("approved" if self.request else "allowed", None, {}):
                raise refusal
        caller = Caller(
            chat.id, chat.flow, chat._masks, chat._files, self._stranded, None, self.waiter, self._max_chars
        )
        if entry.source and entry.source not in chat.flow.sources:  # first, since an error can be private too
            caller.reveal([entry.source])
        if entry.writes:
            caller.bytes_left = self.limits.bytes_left
        if permit is not None:
            permit.remember(self._answer)
            caller.verdict = permit.verdict
        CALLER.set(caller)
        arguments: Any = self.arguments
        if not entry.tool.context:
            return entry.func(**arguments)
        memory = chat._memory.setdefault(self.name, {})
        nested = NestedCalls(self._prepare_nested) if entry.tool.calls else None
        return entry.func(Context(memory, permit.destination if permit else None, nested), **arguments)

    def _prepare_nested(self, name: str, raw: object, max_chars: int | None) -> Call:
        chat = self.conversation
        return Call(chat, name, raw, state_returns=not self._stranded, parent=self, max_chars=max_chars)

    def _fail(self, error: BaseException) -> ToolResult:
        if isinstance(error, Exception):
            return self._finish(failures.as_failure(self.name, error, self.conversation._masks))
        self._finish(_CANCELLED)
        raise error

    def _finish(self, value: Any) -> ToolResult:
        """Make `value` fit to show, and report it: as an outcome if the call had started, or as a refusal."""
        chat = self.conversation
        tool = None if self.arguments is None else self._entry.tool
        result, size = present(
            value, tool, chat._masks, self._max_chars or (tool.max_chars if tool else MAX_CHARS)
        )
        if self._started is not None:
            self._tell_outcome(result, size, time.perf_counter() - self._started)
            self._started = None
        elif chat._observers.all:
            self._tell_decision("refused", result.code, result.details)
        return result

    def _identity(self) -> tuple[str, str, str, dict[str, str], str | None]:
        """The first five fields of a Decision or an Outcome."""
        chat, bounded = self.conversation, self.conversation._observers.bounded
        labels = {name: bounded(value) for name, value in chat.labels.items()}
        return chat.id, self.id, bounded(self.name), labels, self.parent.id if self.parent else None

    def _tell_decision(
        self,
        decision: Literal["allowed", "approved", "refused", "held"],
        code: str | None,
        details: Mapping[str, Any],
    ) -> Refused | None:
        observers, arguments = self.conversation._observers, self.arguments
        if arguments and self.unlogged:
            lengths = {key: {"length": len(str(arguments[key]))} for key in self.unlogged if key in arguments}
            arguments = {**arguments, **lengths}
        size = len(self.raw) if isinstance(self.raw, str | bytes) else None
        arguments, by, details = map(observers.bounded, (arguments, answered_by(self._answer), details))
        known = self.name in self.conversation._entries
        return observers.tell(
            Decision(*self._identity(), decision, code, arguments, size, by, details, known)
        )

    def _tell_outcome(self, result: ToolResult, size: int, seconds: float) -> None:
        """The tool has run, so the model gets its result whatever an observer says."""
        observers, details = self.conversation._observers, result.details
        if result.images:
            details = {**details, "image_bytes": [len(image.data) for image in result.images]}
        milliseconds, shown = round(seconds * 1000, 3), observers.bounded(details)
        observers.tell(
            Outcome(*self._identity(), result.ok, result.code, milliseconds, size, shown, result.text)
        )
