"""The two crossings between blocking and async code. asyncio is imported only when one is made."""

import contextvars
import functools
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")

MAX_THREADS = 128  # for each lane

_DEPTH = contextvars.ContextVar("depth", default=0)
"""How many calls of `in_thread` the running code is inside."""


@functools.cache
def _pool(pid: int) -> "ThreadPoolExecutor":
    """One for each process: a forked child inherits the pool but none of its threads. Lanes bound it."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(sys.maxsize, "safetools")


class _Lane:
    """Runs up to MAX_THREADS jobs at once, and queues the rest in order. A job must not raise."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queued: deque[Callable[[], None]] = deque()
        self._threads = 0

    def submit(self, job: Callable[[], None]) -> None:
        with self._lock:
            self._queued.append(job)
            if self._threads < MAX_THREADS:
                _pool(os.getpid()).submit(self._serve)
                self._threads += 1

    def _serve(self) -> None:
        while True:
            with self._lock:
                if not self._queued:
                    self._threads -= 1
                    return
                job = self._queued.popleft()
            job()


_busy_lanes: weakref.WeakValueDictionary[object, _Lane] = weakref.WeakValueDictionary()


def in_thread(
    func: Callable[..., T], *args: Any, lane: object = None, if_dropped: Callable[[], object] | None = None
) -> Awaitable[T]:
    """Run a blocking function without holding up the event loop.

    lane: functions queue only behind others with the same `lane`, so that a slow tool holds up no other.
    if_dropped: is called if the wait is cancelled while the function is still queued, so that it never runs.

    A nested call never queues behind the calls that it is inside, which would be a deadlock.
    """
    import asyncio
    from concurrent.futures import Future

    job: Future[T] = Future()
    context, depth = contextvars.copy_context(), _DEPTH.get()
    context.run(_DEPTH.set, depth + 1)

    def work() -> None:
        if not job.set_running_or_notify_cancel():
            return
        try:
            try:
                job.set_result(context.run(func, *args))
            except StopIteration as error:  # asyncio cannot pass this one on, and would wait for ever
                raise RuntimeError("The function raised StopIteration") from error
        except BaseException as error:
            job.set_exception(error)

    if if_dropped is not None:
        job.add_done_callback(lambda done: done.cancelled() and if_dropped())
    _busy_lanes.setdefault((os.getpid(), depth, lane), _Lane()).submit(work)
    return asyncio.wrap_future(job)


def wait_for(awaitable: Awaitable[T]) -> T:
    """Block until an awaitable is done, whether or not this thread is running an event loop."""
    import asyncio

    async def wait() -> T:
        return await awaitable

    def on_new_loop() -> T:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:  # leaves the thread's loop alone
            return runner.run(wait())

    if asyncio._get_running_loop() is None:
        return on_new_loop()
    return _pool(os.getpid()).submit(contextvars.copy_context().run, on_new_loop).result()
