"""Calling a method later, so that an idle process still frees what has expired."""

import contextlib
import threading
import weakref
from collections.abc import Callable


class Alarm:
    """Calls a method in a daemon thread, which ends when the method's object is collected.

    The method returns the seconds until it should be called again, or None.
    """

    def __init__(self, method: Callable[[], float | None]) -> None:
        self._collected = collected = threading.Event()
        self._method = weakref.WeakMethod(method, lambda _: collected.set())
        self._thread: threading.Thread | None = None

    def set(self, seconds: float | None) -> None:
        """Call the method after `seconds`. Does nothing if that is None, or if a call is due already."""
        if seconds is not None and not (self._thread and self._thread.is_alive()):  # none survives a fork
            self._thread = threading.Thread(
                target=self._run, args=(seconds,), name="safetools-alarm", daemon=True
            )
            with contextlib.suppress(
                RuntimeError
            ):  # no thread can be started now, and the next `set` retries
                self._thread.start()

    def _run(self, seconds: float | None) -> None:
        while seconds is not None and not self._collected.wait(seconds):
            method = self._method()
            seconds = method() if method else None
            del method  # or the wait would keep its object alive
