"""Each conversation's copy: lent to one call at a time, and removed when it has been idle for long."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator

from safetools.errors import ToolError
from safetools.gates.alarm import Alarm
from safetools.gates.commands import scratch
from safetools.gates.commands.copy import Copy
from safetools.gates.commands.view import View
from safetools.gates.deadline import Deadline

MAX_COPIES = 16
IDLE_SECONDS = 900


class Copies:
    """Threads may share it. A fork must make its own, since these copies are the parent's: see `owner`."""

    def __init__(self) -> None:
        self.owner = os.getpid()
        self._idle: dict[str, tuple[Copy, float]] = {}
        """By conversation, with the time of its last call. The longest idle comes first."""
        self._busy: set[str] = set()
        self._closings = 0
        self._changed = threading.Condition()
        self._alarm = Alarm(self._expire)
        self.view: View | None = None

    @contextlib.contextmanager
    def lend(
        self, conversation: str, view: View, deadline: Deadline
    ) -> Iterator[tuple[Copy, Callable[[], None]]]:
        """The conversation's copy, and a function to call if it is fit to be kept.

        Raises ToolError if the deadline passes while its last call, or MAX_COPIES others, are still running.
        """
        with self._changed:
            while conversation in self._busy or len(self._busy) >= MAX_COPIES:
                if deadline.passed:
                    raise ToolError("Other commands are still running. Try again later.", "tool.busy")
                self._changed.wait(0.1)
            self._busy.add(conversation)
            copy, _ = self._idle.pop(conversation, (None, 0))
            is_full = len(self._idle) + len(self._busy) > MAX_COPIES
            unwanted = [self._idle.pop(next(iter(self._idle)))[0]] if is_full else []
            closings, is_fit = self._closings, threading.Event()
        try:
            if copy and copy.view is not view:
                unwanted, copy = [*unwanted, copy], None
            for each in unwanted:
                each.close()
            if copy is None:
                scratch.sweep()
                copy = Copy(view)
            yield copy, is_fit.set
        finally:
            with self._changed:
                if is_kept := bool(copy and is_fit.is_set() and closings == self._closings):
                    assert copy
                    self._idle[conversation] = copy, time.monotonic()
                    self._alarm.start(IDLE_SECONDS)
                self._busy.remove(conversation)
                self._changed.notify_all()
            if copy and not is_kept:
                copy.close()

    def _expire(self) -> float:
        self._remove_idle_since(time.monotonic() - IDLE_SECONDS)
        return IDLE_SECONDS / 10

    def _remove_idle_since(self, moment: float) -> None:
        with self._changed:
            expired = [self._idle.pop(name)[0] for name, (_, used) in [*self._idle.items()] if used <= moment]
            if self.view and not self._idle and not self._busy:
                self.view.history.close()
        for copy in expired:
            copy.close()

    def close(self) -> None:
        """Remove the idle copies now, and each of the others when its call ends."""
        with self._changed:
            self._closings += 1
        self._remove_idle_since(float("inf"))
