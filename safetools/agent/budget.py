"""What a run may spend, and what it has spent."""

import math
import threading
import time
import zlib
from dataclasses import dataclass
from typing import Any, Literal

from pydantic_core import to_json

from safetools import checks
from safetools.errors import Refused, ToolError
from safetools.guards.text.marking import without_nonces
from safetools.registry import Call, Limits
from safetools.spec.result import ToolResult

MAX_REPEATS = 3

Spent = Literal["steps", "calls", "tokens", "seconds", "bytes_written", "repeated"]


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The limits of one run: one prompt, up to its answer. None is no limit.

    steps: requests to the model.
    calls: tool calls, with refused ones and those that a tool makes itself.
    tokens: input and output, summed over the requests.
    seconds: time on the clock, but for the time that a run is paused.
    bytes_written: by the tools that write.

    Raises ConfigError for a limit that is negative or not a number.
    """

    steps: int = 30
    calls: int = 200
    tokens: int | None = None
    seconds: float | None = None
    bytes_written: int | None = 100_000_000

    def __post_init__(self) -> None:
        checks.integer("steps", self.steps)
        checks.integer("calls", self.calls, minimum=0)
        if self.tokens is not None:
            checks.integer("tokens", self.tokens)
        if self.seconds is not None:
            checks.seconds("seconds", self.seconds)
        if self.bytes_written is not None:
            checks.integer("bytes_written", self.bytes_written, minimum=0)


@dataclass
class Usage:
    """What a run has spent, in the units of `Budget`."""

    steps: int = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    bytes_written: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass
class Recent:
    """What the meter remembers of the last request and the last calls."""

    input_tokens: int = 0
    call: Any = None
    repeats: int = 0


class Meter(Limits):
    """Checks each cost against the budget before it is paid. Once `spent` is set, nothing more starts."""

    spent: Spent | None = None

    def __init__(self, budget: Budget, usage: Usage, recent: Recent) -> None:
        self.budget = budget
        self.usage = usage
        self.recent = recent
        self._started: float | None = None
        self._lock = threading.Lock()  # nested calls come from the threads of the tools that make them

    def start(self) -> None:
        """Start the clock, counting the seconds that were spent before a pause."""
        self._started = time.monotonic() - self.usage.seconds
        if self.budget.seconds is not None:
            self.deadline = self._started + self.budget.seconds

    def stop(self) -> None:
        """Write the time spent into `usage`."""
        if self._started is not None:
            self.usage.seconds = time.monotonic() - self._started

    def may_ask(self) -> bool:
        """Whether the budget allows another request to the model. If not, `spent` says why."""
        budget, usage = self.budget, self.usage
        if self._is_spent():
            return False
        if usage.steps >= budget.steps:
            self.spent = "steps"
        # A request carries the whole transcript, so it costs more than the input of the last one.
        elif budget.tokens is not None and usage.tokens + self.recent.input_tokens >= budget.tokens:
            self.spent = "tokens"
        return self.spent is None

    def charge_reply(self, input_tokens: int, output_tokens: int) -> None:
        """Count the tokens of one request and its reply."""
        self.usage.input_tokens += input_tokens
        self.usage.output_tokens += output_tokens
        self.recent.input_tokens = input_tokens

    def may_call(self) -> bool:
        """Whether the budget allows another tool call. If not, `spent` says why."""
        if not self._is_spent() and self.usage.calls >= self.budget.calls:
            self.spent = "calls"
        return self.spent is None

    def admit(self, call: Call) -> ToolError | None:
        """Count `call` and return None, or return the refusal that names the limit it would pass."""
        with self._lock:
            if self.may_call() and call.writes and self._overdraws(_size_to_write(call)):
                self.spent = "bytes_written"
            if self.spent is None:
                self.usage.calls += 1
                return None
        if self.spent == "repeated":
            message = f"The same call gave the same result {MAX_REPEATS} times, so the run was stopped here."
            return Refused(message, "call.repeated")
        message = f"This call was not run: it is beyond the run's budget of {self.spent.replace('_', ' ')}."
        return Refused(message, "call.over_budget", {"setting": self.spent})

    def record(self, call: Call, result: ToolResult) -> None:
        """Count what `call` wrote, and whether the model has repeated itself."""
        with self._lock:
            if call.writes:
                self._charge_write(call, result)
            if call.parent is None:  # code may well poll one tool, and must not hide the model's own repeats
                self._count_repeats(call, result)

    def _charge_write(self, call: Call, result: ToolResult) -> None:
        reported = result.details.get("bytes_written")
        if isinstance(reported, int):
            self.usage.bytes_written += max(reported, 0)
        elif result.ok:
            self.usage.bytes_written += _size_to_write(call)
        if self._overdraws(0):
            self.spent = self.spent or "bytes_written"

    def _count_repeats(self, call: Call, result: ToolResult) -> None:
        # Random parts are left out of the comparison: a crash's reference, and the tags around a page.
        outcome = result.code if result.code == "tool.exception" else without_nonces(result.text)
        images = [zlib.crc32(image.data) for image in result.images]
        seen = [call.name, call.raw if call.arguments is None else call.arguments, outcome, *images]
        self.recent.repeats = self.recent.repeats + 1 if seen == self.recent.call else 1
        self.recent.call = seen
        if self.recent.repeats >= MAX_REPEATS:
            self.spent = self.spent or "repeated"

    def _is_spent(self) -> bool:
        if self.spent is None and self.deadline is not None and time.monotonic() >= self.deadline:
            self.spent = "seconds"
        return self.spent is not None

    def _overdraws(self, size: int) -> bool:
        return size > self.bytes_left()

    def bytes_left(self) -> float:
        limit = self.budget.bytes_written
        return math.inf if limit is None else limit - self.usage.bytes_written


def _size_to_write(call: Call) -> int:
    """The bytes of the call's `unlogged` arguments, which are its content, or of all if it has none."""
    arguments = call.arguments or {}
    values = [arguments[name] for name in call.unlogged or arguments if name in arguments]
    return sum(len(value.encode() if isinstance(value, str) else to_json(value)) for value in values)
