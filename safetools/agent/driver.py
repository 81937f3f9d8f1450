"""Running one loop for both blocking and async callers.

The loop is a generator that never waits. It yields a `Job` for what it needs done, and is sent the job's
result or thrown its exception. Anything else that it yields is an event for the caller.
"""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from typing import Any, NamedTuple

from safetools.registry.threads import OutOfTime, run_until

Loop = Generator[Any, Any, None]


class Job(NamedTuple):
    """One piece of work, in its blocking and its async form. Past `deadline`, the loop gets OutOfTime."""

    block: Callable[[], Any]
    wait: Callable[[], Awaitable[Any]]
    deadline: float | None = None


def drive(loop: Loop) -> Iterator[Any]:
    """Do the loop's jobs by blocking, and yield its events."""
    outcome = None
    while (item := _advance(loop, outcome)) is not None:
        if not isinstance(item, Job):
            outcome = None
            yield item
            continue
        try:
            outcome = run_until(item.block, item.deadline)
        except Exception as error:
            outcome = error


async def adrive(loop: Loop) -> AsyncIterator[Any]:
    """Do the loop's jobs by awaiting, and yield its events."""
    outcome = None
    while (item := _advance(loop, outcome)) is not None:
        if not isinstance(item, Job):
            outcome = None
            yield item
            continue
        try:
            outcome = await _wait(item)
        except Exception as error:
            outcome = error


def _advance(loop: Loop, outcome: Any) -> Any:
    """Give the loop the outcome of its last job. Returns what it yields next, or None at its end."""
    try:
        return loop.throw(outcome) if isinstance(outcome, Exception) else loop.send(outcome)
    except StopIteration:
        return None


async def _wait(job: Job) -> Any:
    import asyncio  # slow to import, and a blocking program never needs it

    if job.deadline is None:
        return await job.wait()
    if (left := job.deadline - time.monotonic()) > 0:
        try:
            async with asyncio.timeout(left) as limit:
                return await job.wait()
        except TimeoutError:
            if not limit.expired():  # the job itself raised it
                raise
    raise OutOfTime
