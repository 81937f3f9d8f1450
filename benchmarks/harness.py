"""Times two functions in turn, so that a busy machine slows both alike."""

import asyncio
import contextlib
import operator
import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple

ROUNDS = 7
SECONDS_A_ROUND = 0.05


class Case(NamedTuple):
    work: str
    """What is done, with the size of the input."""
    interface: str
    ours: Callable
    peer_name: str
    peer: Callable
    target: float | None = None
    """The least speed-up that meets the goal. "Within 1.3 times its time" is 1 / 1.3."""
    agree: Callable = operator.eq
    """Given our answer and the peer's, says whether both did the same job."""
    peer_is_slow: bool = False
    """Time only the run of the peer that gives its answer, since it takes seconds."""
    rounds: int = ROUNDS


class Timing(NamedTuple):
    ours: float
    peer: float
    speedup: float
    peak_bytes: int


@contextlib.contextmanager
def event_loop():
    """For `run_until_complete`. Each `Runner.run` would add two changes of the SIGINT handler."""
    with asyncio.Runner() as runner:
        yield runner.get_loop()


def _seconds_each(func, count):
    start = time.perf_counter()
    for _ in range(count):
        func()
    return (time.perf_counter() - start) / count


def _peak_bytes(func):
    tracemalloc.start()
    try:
        func()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(case):
    ours, start = case.ours(), time.perf_counter()
    answers, peer = (ours, case.peer()), time.perf_counter() - start
    if not case.agree(*answers):
        raise AssertionError(f"{case.work}: the answers differ: {[repr(a)[:300] for a in answers]}")
    if case.peer_is_slow:
        ours = statistics.median(_seconds_each(case.ours, 1) for _ in range(3))
        return Timing(ours, peer, peer / ours, _peak_bytes(case.ours))
    sides = [(f, max(1, int(SECONDS_A_ROUND / _seconds_each(f, 1)))) for f in (case.ours, case.peer)]
    rounds = [[_seconds_each(func, count) for func, count in sides] for _ in range(case.rounds)]
    ours, peer = (statistics.median(column) for column in zip(*rounds, strict=True))
    return Timing(ours, peer, statistics.median(p / o for o, p in rounds), _peak_bytes(case.ours))
