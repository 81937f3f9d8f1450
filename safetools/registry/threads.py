"""The two crossings between blocking and async code. asyncio is imported only when one is made."""

import contextvars
import functools
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")

# asyncio's own pool has as few as five threads, which a handful of slow fetches would fill.
MAX_THREADS = 128


@functools.cache
def _pool(pid: int) -> "ThreadPoolExecutor":
    """One for each process: a forked child inherits the pool but none of its threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(MAX_THREADS, "safetools")


def in_thread(
    func: Callable[..., T], *args: Any, if_dropped: Callable[[], object] | None = None
) -> Awaitable[T]:
    """Run a blocking function without holding up the event loop.

    `if_dropped` is called if the wait is cancelled while the function is still queued, so that it never runs.
    """
    import asyncio

    def work() -> T:
        try:
            return func(*args)
        except StopIteration as error:  # asyncio cannot pass this one on, and would wait for ever
            raise RuntimeError("The function raised StopIteration") from error

    job = _pool(os.getpid()).submit(contextvars.copy_context().run, work)
    if if_dropped is not None:
        job.add_done_callback(lambda done: done.cancelled() and if_dropped())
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
