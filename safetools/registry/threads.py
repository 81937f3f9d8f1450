"""Running blocking code beside its caller, and async code from blocking code.

A thread cannot be stopped, only abandoned. `in_thread` and `in_pool` use a pool that the program waits for
at exit, so that a write is finished. `in_background` uses a daemon thread, which it does not wait for.
asyncio is imported on first use: it is slow to import, and a blocking program never needs it.
"""

import contextvars
import functools
import os
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent import futures
from typing import Any, TypeVar

T = TypeVar("T")

MAX_THREADS = 128  # for each lane

_DEPTH = contextvars.ContextVar("depth", default=0)
"""How many calls of `in_thread` the running code is inside."""


class OutOfTime(Exception):
    """A job had not ended by its deadline. It may still be running."""


def _fulfil(future: futures.Future[T], job: Callable[[], T]) -> None:
    """Run `job`, unless `future` was cancelled, and put its result or exception in `future`."""
    if not future.set_running_or_notify_cancel():
        return
    try:
        try:
            future.set_result(job())
        except StopIteration as error:  # asyncio cannot pass this exception on, and would wait for ever
            raise RuntimeError("The function raised StopIteration") from error
    except BaseException as error:
        future.set_exception(error)


def in_background(job: Callable[[], T]) -> futures.Future[T]:
    """Start `job` at once on a daemon thread of its own, with the caller's context variables."""
    future: futures.Future[T] = futures.Future()
    in_context = contextvars.copy_context().run
    threading.Thread(
        target=in_context, args=(_fulfil, future, job), name="safetools-job", daemon=True
    ).start()
    return future


def in_pool(job: Callable[[], T]) -> futures.Future[T]:
    """Start `job` at once on one of the pool's threads, with the caller's context variables."""
    return _pool(os.getpid()).submit(contextvars.copy_context().run, job)


def run_until(
    job: Callable[[], T],
    deadline: float | None,
    start: Callable[[Callable[[], T]], futures.Future[T]] = in_background,
) -> T:
    """Return what `job` returns. At `deadline`, on `time.monotonic`, abandon it and raise OutOfTime.

    `start` gives the job its thread. Without a deadline it runs on the caller's.
    """
    if deadline is None:
        return job()
    if (left := deadline - time.monotonic()) > 0:
        future = start(job)
        if futures.wait([future], left).done:
            return future.result()
    raise OutOfTime


@functools.cache
def _pool(pid: int) -> futures.Executor:
    """This process's thread pool. It is keyed by `pid` because a forked child inherits no thread."""
    return futures.ThreadPoolExecutor(sys.maxsize, "safetools")  # each `_Lane` bounds its own share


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

    job: futures.Future[T] = futures.Future()
    context, depth = contextvars.copy_context(), _DEPTH.get()
    context.run(_DEPTH.set, depth + 1)
    work = functools.partial(_fulfil, job, functools.partial(context.run, func, *args))
    if if_dropped is not None:
        job.add_done_callback(lambda done: done.cancelled() and if_dropped())
    _busy_lanes.setdefault((os.getpid(), depth, lane), _Lane()).submit(work)
    return asyncio.wrap_future(job)


def wait_for(awaitable: Awaitable[T], loop: Any = None) -> T:
    """Block until an awaitable is done, whether or not this thread is running an event loop.

    It runs on `loop`, which belongs to another thread, if that is running. Otherwise it gets a new loop.
    """
    import asyncio

    async def wait() -> T:
        return await awaitable

    def on_new_loop() -> T:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:  # leaves the thread's loop alone
            return runner.run(wait())

    if loop is not None and loop.is_running():
        return asyncio.run_coroutine_threadsafe(wait(), loop).result()
    if asyncio._get_running_loop() is None:
        return on_new_loop()
    return in_pool(on_new_loop).result()


def running_loop() -> Any:
    """The event loop that runs the caller, to pass to `wait_for` in another thread."""
    import asyncio

    return asyncio.get_running_loop()
