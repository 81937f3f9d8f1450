"""One loop for blocking and async callers.

The loop is a generator that never waits. It yields an `Effect` for what it needs done, and is sent the
outcome. Anything else that it yields is an event for the caller.
"""

import contextvars
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from concurrent import futures
from typing import Any, NamedTuple

Steps = Generator[Any, Any, None]


class Effect(NamedTuple):
    """One job, in its blocking and its async form. It is given up at `deadline`, on `time.monotonic`."""

    block: Callable[[], Any]
    wait: Callable[[], Awaitable[Any]]
    deadline: float | None = None


class OutOfTime(Exception):
    """Raised inside the loop, at the effect that did not end by its deadline."""


def in_background(job: Callable[[], Any]) -> futures.Future[Any]:
    """On a daemon thread, not a pool's: a job that was given up must not keep the program from exiting."""
    future: futures.Future[Any] = futures.Future()

    def work() -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    in_context = contextvars.copy_context().run
    threading.Thread(target=in_context, args=(work,), name="safetools-job", daemon=True).start()
    return future


def _block(effect: Effect) -> Any:
    if effect.deadline is None:
        return effect.block()
    if (left := effect.deadline - time.monotonic()) > 0:
        future = in_background(effect.block)
        if futures.wait([future], left).done:
            return future.result()
    raise OutOfTime


async def _wait(effect: Effect) -> Any:
    if effect.deadline is None:
        return await effect.wait()
    import asyncio

    if (left := effect.deadline - time.monotonic()) > 0:
        try:
            async with asyncio.timeout(left) as limit:
                return await effect.wait()
        except TimeoutError:
            if not limit.expired():
                raise
    raise OutOfTime


def _advance(steps: Steps, outcome: Any) -> Any:
    try:
        return steps.throw(outcome) if isinstance(outcome, Exception) else steps.send(outcome)
    except StopIteration:
        return None


def drive(steps: Steps) -> Iterator[Any]:
    outcome = None
    while (item := _advance(steps, outcome)) is not None:
        if type(item) is not Effect:
            outcome = None
            yield item
            continue
        try:
            outcome = _block(item)
        except Exception as error:
            outcome = error


async def adrive(steps: Steps) -> AsyncIterator[Any]:
    outcome = None
    while (item := _advance(steps, outcome)) is not None:
        if type(item) is not Effect:
            outcome = None
            yield item
            continue
        try:
            outcome = await _wait(item)
        except Exception as error:
            outcome = error
