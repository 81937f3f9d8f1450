"""Running a turn's writes one after another, in a framework that starts all its calls at once.

Side by side, `move_file(a, b)` and `write_file(a)` can run in either order, and one order moves the new file.
"""

import asyncio
import contextlib
import threading
import time
import weakref
from collections.abc import Hashable, Iterator, Sequence

from safetools.gates.cache import BoundedCache
from safetools.registry import Answer, Call
from safetools.spec.result import ToolResult

ARRIVAL_SECONDS = 2.0
_MAX_REMEMBERED = 4_096


class ByArrival:
    """Orders calls that are started on an event loop, in the order that the model wrote them."""

    def __init__(self) -> None:
        self._locks: weakref.WeakValueDictionary[int, asyncio.Lock] = weakref.WeakValueDictionary()

    async def run(self, group: object, call: Call, answer: Answer | None = None) -> ToolResult:
        """Run the call. If it writes, the earlier writing calls of its `group` end first."""
        if not call.writes:
            return await call.arun(answer)
        async with self._locks.setdefault(id(group), asyncio.Lock()):
            return await call.arun(answer)


class _Progress:
    def __init__(self) -> None:
        self.started, self.ended = threading.Event(), threading.Event()


class ByPosition:
    """Orders calls that arrive on threads, in any order. A key names a call by its turn and its id."""

    def __init__(self) -> None:
        self._calls: BoundedCache[Hashable, _Progress] = BoundedCache(_MAX_REMEMBERED)

    def _progress(self, key: Hashable) -> _Progress:
        return self._calls.get_or_make(key, _Progress)

    @contextlib.contextmanager
    def running(self, key: Hashable) -> Iterator[None]:
        """Mark the call as started, and as ended when the block ends."""
        progress = self._progress(key)
        progress.ended.clear()
        progress.started.set()
        try:
            yield
        finally:
            progress.ended.set()

    def wait_for(self, earlier: Sequence[Hashable]) -> None:
        """Block until these calls have ended, but for any that has not started in ARRIVAL_SECONDS.

        A middleware may answer a call by itself, so that it never starts.
        """
        give_up = time.monotonic() + ARRIVAL_SECONDS
        for progress in map(self._progress, earlier):
            if progress.started.wait(give_up - time.monotonic()):
                progress.ended.wait()
