"""One point in time that every wait of a call is measured against."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field


class Waiter:
    """The async task that waits for a blocking call: since when, and whether it has been cancelled."""

    def __init__(self) -> None:
        self.since = time.monotonic()
        self.cancelled = False
        self._interrupts: list[Callable[[], None]] = []
        self._lock = threading.Lock()

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            for interrupt in self._interrupts:
                interrupt()

    @contextlib.contextmanager
    def on_cancel(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Have `cancel` call `interrupt`, from its own thread, only while the block runs."""
        with self._lock:
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._lock:
                self._interrupts.remove(interrupt)


@dataclass(frozen=True, order=True, slots=True)
class Deadline:
    """A time on the monotonic clock. A thread cannot be stopped, so each wait and long loop consults this."""

    at: float
    waiter: Waiter | None = field(default=None, compare=False)
    """Once it is cancelled, the deadline has passed."""
    error: Callable[[], Exception] = field(default=TimeoutError, compare=False)
    """Makes what `check` raises."""

    @classmethod
    def after(cls, seconds: float, error: Callable[[], Exception] = TimeoutError) -> "Deadline":
        return cls(time.monotonic() + seconds, error=error)

    def awaited_by(self, waiter: Waiter | None) -> "Deadline":
        """This deadline less the time that `waiter` has already waited, and ended by its cancellation."""
        return Deadline(self.at - (time.monotonic() - waiter.since), waiter, self.error) if waiter else self

    def _seconds(self) -> float:
        return 0 if self.waiter and self.waiter.cancelled else self.at - time.monotonic()

    @property
    def passed(self) -> bool:
        return self._seconds() <= 0

    def check(self) -> None:
        """Raise the deadline's error, by default TimeoutError, if it has passed."""
        if self.passed:
            raise self.error()

    def left(self) -> float:
        """The seconds that the next wait may take. Raises TimeoutError when there are none."""
        seconds = self._seconds()
        if seconds <= 0:
            raise TimeoutError("the deadline has passed")
        return seconds

    def within(self, seconds: float) -> "Deadline":
        """The deadline of one step: `seconds` from now, or this one if that is sooner."""
        return Deadline(min(self.at, time.monotonic() + seconds), self.waiter, self.error)


NEVER = Deadline(float("inf"))
