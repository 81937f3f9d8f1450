"""Calls that one tool makes of others while it runs, as the code of `run_python` does."""

import contextlib
import functools
import time
from collections.abc import Callable
from typing import Any

from safetools.errors import Refused, ToolError
from safetools.gates.deadline import NEVER, Deadline, Waiter
from safetools.registry import threads
from safetools.spec.result import ToolResult

_MAKE_IT_DIRECTLY = (
    "This call needs approval, which cannot be asked for from inside another call. It was not run. "
    "Make it directly, as a tool call of its own."
)
_NO_TIME = ToolError("There was no time left, so this call was not run.", "tool.timeout")


class NestedCalls:
    """`Context.call`. Each call is validated, judged on the flow state of that moment, logged and counted.

    prepare: builds the `Call` for a name, its arguments and the size of its result.
    approval_seconds: how long these calls have waited for the approver, in all.
    """

    def __init__(self, prepare: Callable[[str, object, int | None], Any]) -> None:
        self._prepare = prepare
        self.approval_seconds = 0.0

    def __call__(
        self, name: str, arguments: object = None, *, max_chars: int | None = None, deadline: Deadline = NEVER
    ) -> ToolResult:
        """Call a tool that the caller lists in `calls`. A refusal or failure is a result, and is not raised.

        max_chars: where the result is cut, instead of at the tool's own size.
        deadline: when to stop waiting. The time that a person takes to approve the call is not counted.
        """
        call = self._prepare(name, arguments, max_chars)
        refusal = call.limits.admit(call)
        if call.request is not None and (call.limits.pauses or call.conversation.approver is None):
            refusal = refusal or Refused(_MAKE_IT_DIRECTLY, "call.approval_required")
        result: ToolResult = call.refuse(refusal) if refusal else self._run(call, deadline)
        call.limits.record(call, result)
        return result

    def _run(self, call: Any, deadline: Deadline) -> Any:
        if deadline.passed:
            return call.refuse(_NO_TIME)
        asked = time.monotonic()
        try:
            answer = call.ask()
        except Exception as error:
            return call.refuse(error)
        waited = time.monotonic() - asked
        self.approval_seconds += waited
        until = deadline.at + waited
        if call.limits.deadline is not None and not call.writes:  # a run waits for a write, as for its own
            until = min(until, call.limits.deadline)
        elif deadline == NEVER:
            return call.run(answer)
        if until <= time.monotonic():
            return call.refuse(_NO_TIME)
        call.waiter = waiter = Waiter()
        with (
            deadline.waiter.on_cancel(waiter.cancel) if deadline.waiter else contextlib.nullcontext(),
            contextlib.suppress(threads.OutOfTime),
        ):
            return threads.run_until(functools.partial(call.run, answer), until, threads.in_pool)
        # A thread cannot be stopped. Its gates give up now, and it logs its own outcome when it ends.
        waiter.cancel()
        late = ToolError(f"{call.name} did not end in time. It may or may not take effect.", "tool.timeout")
        return ToolResult(late.text, False, late.code)
