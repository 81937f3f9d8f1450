"""Calling a method later, so that an idle process still frees what has expired."""

import contextlib
import threading
import weakref
from collections.abc import Callable


class Alarm:
    """Calls a method again and again in a daemon thread, until the method's object is collected.

    The method returns the seconds until its next call.
    """

    def __init__(self, method: Callable[[], float]) -> None:
        # Held while the object lives. Setting an Event from the garbage collector could deadlock.
        self._alive = alive = threading.Lock()
        alive.acquire()
        self._method = weakref.WeakMethod(method, lambda _: alive.release())
        self._thread = threading.Thread()

    def start(self, seconds: float) -> None:
        """Make the first call after `seconds`. Does nothing if the thread is running in this process."""
        if not self._thread.is_alive():
            self._thread = threading.Thread(None, self._run, "safetools-alarm", [seconds], daemon=True)
            with contextlib.suppress(RuntimeError):  # no thread can be started now: the next `start` retries
                self._thread.start()

    def _run(self, seconds: float) -> None:
        while not self._alive.acquire(timeout=seconds) and (method := self._method()):
            seconds = method()
            del method  # or the wait would keep its object alive
