"""Running the calls of one reply. The agent and `run_calls` both come through here."""

from __future__ import annotations

import contextlib
import json
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from safetools.agent.driver import Job, Loop
from safetools.agent.judge import Judge
from safetools.errors import Refused, ToolError
from safetools.guards.arguments.values import MAX_VALUES, count_values
from safetools.guards.flow.approval import Decline, declined, digest, is_yes
from safetools.providers.base import Format, Json, Reply, ToolCall, encodable
from safetools.providers.images import sendable
from safetools.registry import Answer, ApprovalRequest, Call, Conversation, Limits
from safetools.registry.threads import OutOfTime, in_background
from safetools.spec.result import ToolResult

MAX_PARALLEL = 16

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_CUT = Refused(
    "Your reply was stopped in the middle of this call, so it was not run. Send a shorter one, or do the "
    "work in several calls.",
    "call.cut_off",
)
_REPLY_STOPPED = Refused(
    "The provider stopped this reply, so none of its calls was run.", "call.reply_stopped"
)
_NOT_STARTED = Refused("The run was stopped before this call, so it was not run.", "call.cancelled")
_INTERRUPTED = Refused(
    "The run was stopped during this call. It may or may not have taken effect.", "call.cancelled"
)
_HELD = Refused("The run stopped to wait for an approval, so this call was not run.", "call.held")
_USED = Refused("This call was approved once, and this copy of it was not run.", "call.approval_used")


class CallStarted(NamedTuple):
    """A call is about to run. It may still be refused."""

    id: str
    name: str
    arguments: dict[str, Any] | None
    """Validated, or None if they were refused."""


class CallFinished(NamedTuple):
    """A call has its result, which may be a refusal."""

    id: str
    name: str
    result: ToolResult


class _Slot:
    """A call, and the place for its one result."""

    answer: Answer | None = None
    refusal: ToolError | None = None
    result: ToolResult | None = None

    def __init__(self, sent: ToolCall, call: Call) -> None:
        self.sent = sent
        self.call = call
        self._claimed = threading.Lock()
        if sent.cut:
            self.refusal = _CUT

    @property
    def alone(self) -> bool:
        """Whether no other call may run beside this one, because it writes or will ask the approver."""
        asks = self.call.request and self.answer is None and self.call.conversation.approver
        return self.refusal is None and bool(asks or self.call.writes)

    def _claim(self) -> bool:
        """True for whoever comes first: the thread or task that runs the call, or `settle`."""
        return self._claimed.acquire(blocking=False)

    def run(self) -> None:
        if self._claim():
            self.result = self.call.run(self.answer)

    async def arun(self) -> None:
        if self._claim():
            self.result = await self.call.arun(self.answer)

    def settle(self) -> ToolResult:
        """The call's result, or a failure if it has none yet. One that has not started now never will."""
        if self.result is None:
            never_started = self._claim()
            self.result = (
                self.call.refuse(_NOT_STARTED) if never_started else self.result or _failure(_INTERRUPTED)
            )
        return self.result


class Turn:
    """The calls of one reply, each validated and judged, and their results once they have run."""

    def __init__(self, chat: Conversation, format: Format, calls: Sequence[ToolCall]) -> None:
        self._judge = Judge(chat)
        self._format = format
        self._slots = [_Slot(sent, self._judge.prepare(sent.name, sent.arguments)) for sent in calls]
        self.calls = calls
        self.reply: list[Json] = []
        """The model's messages, fit to be sent back."""

    @classmethod
    def of_reply(cls, chat: Conversation, format: Format, reply: Reply, used_ids: set[str]) -> Turn:
        """The turn for `reply`. Each call gets an id that is not in `used_ids`, and is added to them.

        If the reply ran out of room, its last call is refused. If it stopped for any other reason, all are.
        """
        calls = [call._replace(id=_unique(call.id, used_ids)) for call in reply.calls]
        if calls and reply.stop != "answered":
            calls[-1] = calls[-1]._replace(cut=True)
        turn = cls(chat, format, calls)
        if reply.stop not in ("answered", "length", "context_overflow"):
            for slot in turn._slots:
                slot.refusal = _REPLY_STOPPED
        turn.reply = encodable(format.replay(reply.body, [_replayable(slot) for slot in turn._slots]))
        return turn

    def requests(self) -> dict[str, ApprovalRequest]:
        """What must be approved, by digest."""
        asked = (slot.call.request for slot in self._slots if slot.refusal is None)
        return {request.digest: request for request in asked if request is not None}

    def decide(self, answers: Mapping[str, Answer]) -> None:
        """Give each answer to the first call with that digest. Call ids play no part."""
        used = set()
        for slot in self._slots:
            if slot.refusal is not None or slot.call.arguments is None:
                continue
            key = digest(slot.call.name, slot.call.arguments)
            if key not in answers:
                continue
            answer = answers[key]
            if not is_yes(answer):
                slot.answer = answer if isinstance(answer, Decline) else False
                if slot.call.request is None:  # the policy no longer asks, but the user has said no
                    slot.refusal = declined(answer)
            elif key in used:
                slot.refusal = _USED
            else:
                slot.answer = answer
                used.add(key)

    def hold(self) -> None:
        """Log every call as held, and give it a result that says so, in case the run is never resumed."""
        for slot in self._slots:
            slot.call.hold()
            slot.result = _failure(_HELD)

    def run(self, limits: Limits) -> Loop:
        """Run the calls that `limits` admits, as a loop for `driver`. Yields CallStarted and CallFinished."""
        for batch in self._batches():
            for slot in batch:
                yield CallStarted(slot.sent.id, slot.sent.name, slot.call.arguments)
            if ready := [slot for slot in batch if self._admit(slot, limits)]:
                # A write or an approval is never abandoned: it could take effect after the run had ended.
                deadline = None if ready[0].alone else limits.deadline
                with contextlib.suppress(OutOfTime):
                    yield Job(partial(_run_together, ready), partial(_arun_together, ready), deadline)
            for slot, result in [(slot, slot.settle()) for slot in batch]:
                limits.record(slot.call, result)
                yield CallFinished(slot.sent.id, slot.sent.name, result)

    def close(self, *, vision: bool) -> list[Json]:
        """The reply, and exactly one result for each of its calls, however far the turn got."""
        results = sendable([slot.settle() for slot in self._slots], vision=vision)
        ids = [slot.sent.id for slot in self._slots]
        return self.reply + self._format.answer(list(zip(ids, results, strict=True)))

    def _batches(self) -> Iterator[list[_Slot]]:
        """The calls in order, in groups that may run side by side."""
        batch: list[_Slot] = []
        for slot in self._slots:
            if batch and (slot.alone or batch[0].alone or len(batch) == MAX_PARALLEL):
                yield batch
                batch = []
            batch.append(slot)
        if batch:
            yield batch

    def _admit(self, slot: _Slot, limits: Limits) -> bool:
        """Whether the call may start. If it may not, it gets its refusal as its result."""
        if slot.call.request is not None and slot.answer is None and slot.alone:
            # The approver may just have trusted this origin, and should not be asked about it again.
            slot.call = self._judge.prepare(slot.sent.name, slot.sent.arguments)
        slot.call.limits = limits  # the calls that its tool makes are counted too
        if refusal := limits.admit(slot.call) or slot.refusal:
            slot.result = slot.call.refuse(refusal)
        return refusal is None


def _run_together(slots: list[_Slot]) -> None:
    if len(slots) == 1:
        return slots[0].run()
    for future in [in_background(slot.run) for slot in slots]:
        future.result()


async def _arun_together(slots: list[_Slot]) -> None:
    import asyncio  # slow to import, and a blocking program never needs it

    await (slots[0].arun() if len(slots) == 1 else asyncio.gather(*(slot.arun() for slot in slots)))


def _failure(error: ToolError) -> ToolResult:
    return ToolResult(error.text, False, error.code)


def _unique(call_id: str, used: set[str]) -> str:
    """Add to `used`, and return, `call_id` or a new id if that is blank, unprintable or used."""
    while not call_id.strip() or call_id in used or not call_id.isprintable():
        call_id = f"c{os.urandom(4).hex()}"  # nine letters and digits, the only form that Mistral takes
    used.add(call_id)
    return call_id


def _replayable(slot: _Slot) -> ToolCall:
    """The call with a valid name, and a JSON object as its arguments, to be sent back in the transcript.

    Servers parse old calls, and refuse the whole request if one is malformed.
    """
    raw = slot.sent.arguments
    try:
        text = raw if isinstance(raw, str) else to_json(raw).decode()
        data = text.encode()
        if len(data) > MAX_VALUES:
            count_values(data)
        parsed = from_json(data, allow_inf_nan=False)
        if slot.call.arguments is None:
            json.dumps(parsed, allow_nan=False)  # 1e999 parses, as infinity
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        text = to_json(slot.call.arguments or {}).decode()
    return ToolCall(slot.sent.id, _NOT_IN_A_NAME.sub("_", slot.call.name[:64]) or "unnamed", text)
