"""A few workers for one function, each lent to one call at a time, by the rules of `sharing`."""

import contextlib
import os
import threading
import weakref
from typing import Any

from safetools.errors import ToolError
from safetools.gates.caller import CALLER
from safetools.gates.deadline import Deadline
from safetools.gates.sandbox.kernel import Level
from safetools.gates.sandbox.process import SPAWNING
from safetools.gates.worker import frames
from safetools.gates.worker.process import Worker, out_of_time
from safetools.gates.worker.sharing import next_turn

MAX_WORKERS = 4
"""How many calls can run at once."""
MAX_PROCESSES = 8
"""How many workers can exist, idle ones included. Those save a private conversation from starting anew."""
QUEUE_SECONDS = 60


class Pool:
    def __init__(self, plan: frames.Plan) -> None:
        self._plan = plan
        self._idle: list[Worker] = []
        """The one that has been idle longest comes first."""
        self._workers: weakref.WeakSet[Worker] = weakref.WeakSet()
        self.reset()
        _pools.add(self)
        weakref.finalize(self, _stop_all, self._idle)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (self._plan,)

    def reset(self) -> None:
        """Forget all workers and calls. A fork must, since they belong to the process that it came from."""
        self._idle.clear()
        self._lock = threading.Lock()
        self._running: list[str] = []
        """The conversation of each call that has its turn."""
        self._waiting: dict[threading.Lock, str] = {}
        """The conversation of each waiting call, oldest first, keyed by a lock released at its turn."""

    def warm(self, level: Level, deadline: Deadline) -> None:
        """Start a worker, unless one could take a private call of this conversation. Never waits for a turn.

        It assumes a private call, because the page that is about to be downloaded may turn out to be private.
        """
        conversation, _ = _caller()
        with self._lock:
            histories = [worker.history for worker in self._workers if not worker.is_stopped]
            if any(each.may_serve(conversation, True) for each in histories) or not self._enter(conversation):
                return
        try:
            with contextlib.suppress(ToolError):  # the call that follows will report the failure
                self._keep(self._start(level, deadline))
        finally:
            self._end_turn(conversation)

    def call(self, request: bytes, level: Level, deadline: Deadline) -> Any:
        """Run `request` for the calling conversation. Raises ToolError if its turn does not come in time."""
        conversation, private = _caller()
        self._wait_for_turn(conversation, deadline)
        try:
            worker = self._take_idle(conversation, private) or self._start(level, deadline)
            try:
                worker.history = worker.history.after(conversation, private)
                return worker.call(request, deadline)
            finally:
                if self._plan.isolation.fresh:
                    worker.stop()
                self._keep(worker)
        finally:
            self._end_turn(conversation)

    def _enter(self, conversation: str) -> bool:
        """Take a turn if one is free. The caller holds the lock.

        This jumps no queue: `_end_turn` has already given a turn to each waiting call that may have one.
        """
        if is_free := next_turn([conversation], self._running, MAX_WORKERS) is not None:
            self._running.append(conversation)
        return is_free

    def _wait_for_turn(self, conversation: str, deadline: Deadline) -> None:
        """Block until this conversation may run a call. Raises ToolError if that takes too long."""
        try:
            seconds = min(deadline.left(), QUEUE_SECONDS)
        except TimeoutError:
            raise out_of_time() from None
        with self._lock:
            if self._enter(conversation):
                return
            turn = threading.Lock()
            turn.acquire()
            self._waiting[turn] = conversation
        try:
            if not turn.acquire(timeout=seconds):
                raise ToolError("The tool is busy with other calls. Try again later.", code="tool.busy")
        except BaseException:
            with self._lock:
                came_just_now = self._waiting.pop(turn, None) is None
            if came_just_now:
                self._end_turn(conversation)
            raise

    def _end_turn(self, conversation: str) -> None:
        """Give up a place, and wake the waiting calls that may now start."""
        with self._lock:
            self._running.remove(conversation)
            while self._waiting:
                index = next_turn([*self._waiting.values()], self._running, MAX_WORKERS)
                if index is None:
                    return
                turn = [*self._waiting][index]
                self._running.append(self._waiting.pop(turn))
                turn.release()

    def _take_idle(self, conversation: str, private: bool) -> Worker | None:
        """Take the most recently used idle worker that may serve this call, if there is one.

        A worker that has never been used is the last choice, because any conversation could still have it.
        """
        while True:
            with self._lock:
                worker = None
                for each in reversed(self._idle):
                    if each.history.may_serve(conversation, private):
                        worker = each
                        if each.history.conversations:
                            break
                if worker is None:
                    return None
                self._idle.remove(worker)
            if worker.is_ready():
                return worker
            worker.stop()

    def _start(self, level: Level, deadline: Deadline) -> Worker:
        """Start a worker. At MAX_PROCESSES, first stop the one that has been idle longest."""
        worker = Worker(self._plan)
        with self._lock:
            self._workers.add(worker)
            is_full = len(self._idle) + len(self._running) > MAX_PROCESSES
            oldest = self._idle.pop(0) if is_full else None
        if oldest:
            oldest.stop()
        worker.launch(level, deadline)
        return worker

    def _keep(self, worker: Worker) -> None:
        if not worker.is_stopped:
            with self._lock:
                self._idle.append(worker)

    def close(self) -> None:
        with self._lock:
            _stop_all(self._idle)


def _caller() -> tuple[str, bool]:
    """The conversation's id, and whether it is private. Calls from outside a registry count as one more."""
    caller = CALLER.get()
    return (caller.id, caller.flow.private) if caller else ("", False)


def _stop_all(idle: list[Worker]) -> None:
    while idle:
        idle.pop().stop()


def _reset_pools() -> None:
    if not SPAWNING.get():
        for pool in _pools:
            pool.reset()


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_pools)
