"""A few workers for one function, each lent to one call at a time."""

import contextlib
import os
import queue
import weakref
from typing import Any

from safetools.errors import ToolError
from safetools.gates.deadline import Deadline
from safetools.gates.worker import wire
from safetools.gates.worker.kernel import Level
from safetools.gates.worker.process import Worker, out_of_time

MAX_WORKERS = 4
QUEUE_SECONDS = 60


class Pool:
    def __init__(self, plan: wire.Plan) -> None:
        self._plan = plan
        self._idle: list[Worker] = []
        self._workers: weakref.WeakSet[Worker] = weakref.WeakSet()
        self.reset()
        _pools.add(self)
        weakref.finalize(self, _stop_all, self._idle)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (self._plan,)

    def reset(self) -> None:
        """After a fork, the workers are the parent's and the threads that held slots are gone."""
        for worker in self._workers:
            worker.abandon()  # or this copy of its pipes would keep it alive after the parent
        self._idle.clear()
        # A SimpleQueue is a semaphore written in C.
        self._slots: queue.SimpleQueue[None] = queue.SimpleQueue()
        for _ in range(MAX_WORKERS):
            self._slots.put(None)

    def warm(self, level: Level, deadline: Deadline) -> None:
        if not self._workers:
            with contextlib.suppress(ToolError):  # the call that follows will meet it again
                self.call(None, level, deadline)

    def call(self, request: bytes | None, level: Level, deadline: Deadline) -> Any:
        """With no request, only see to it that there is a worker."""
        try:
            self._slots.get(timeout=min(deadline.left(), QUEUE_SECONDS))
        except TimeoutError:
            raise out_of_time() from None
        except queue.Empty:
            raise ToolError("The tool is busy with other calls. Try again later.", code="tool.busy") from None
        worker = None
        try:
            if (worker := self._take_idle()) is None:
                worker = Worker(self._plan)
                self._workers.add(worker)
                worker.launch(level, deadline)
            return None if request is None else worker.call(request, deadline)
        finally:
            if worker and not worker.is_stopped:
                self._idle.append(worker)
            self._slots.put(None)

    def _take_idle(self) -> Worker | None:
        while (worker := _pop(self._idle)) and not worker.is_ready():
            worker.stop()
        return worker

    def close(self) -> None:
        _stop_all(self._idle)


def _pop(idle: list[Worker]) -> Worker | None:
    """One atomic step, so that threads need no lock."""
    try:
        return idle.pop()
    except IndexError:
        return None


def _stop_all(idle: list[Worker]) -> None:
    while worker := _pop(idle):
        worker.stop()


def _reset_pools() -> None:
    for pool in _pools:
        pool.reset()


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_pools)
