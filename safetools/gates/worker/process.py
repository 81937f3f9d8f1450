"""One worker as the host sees it: started clean, spoken to under a deadline, and killed with its children."""

import contextlib
import logging
import os
import pickle
import select
import sys
from collections.abc import Iterator
from typing import Any

from safetools.errors import ToolError
from safetools.gates.deadline import Deadline
from safetools.gates.sandbox import kernel
from safetools.gates.sandbox.process import Child
from safetools.gates.worker import frames, modules
from safetools.gates.worker.sharing import History
from safetools.guards.text import make_visible

START_SECONDS = 30

_CHILD = os.path.join(os.path.dirname(os.path.abspath(__file__)), "child.py")
_CHUNK = 2**16

# Where programs and libraries are, and the time zone. Nothing else of the host's environment is passed on.
_INHERITED = ("PATH", "LD_LIBRARY_PATH", "TZ")
_ENVIRONMENT = {
    "LC_ALL": "C.UTF-8",
    # malloc and BLAS would reserve address space for each core, which counts against the memory cap.
    "MALLOC_ARENA_MAX": "1",
    "OMP_NUM_THREADS": "1",
    # Let malloc keep a few freed megabytes. Getting them from the kernel again would slow every call.
    "MALLOC_MMAP_THRESHOLD_": str(8 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(16 * 2**20),
}


class Worker:
    """A process that runs one function, one call at a time. `history` says whose calls it has seen."""

    def __init__(self, plan: frames.Plan) -> None:
        self.history = History()
        self._plan = plan
        self._grants = [*plan.isolation.read, *plan.isolation.write]
        self._granted = _identify(self._grants)
        self._child = Child()
        self._has_started = False

    def launch(self, level: kernel.Level, deadline: Deadline) -> None:
        """Start the process. It confines itself and imports its function while the host goes on."""
        with self._starting(deadline):
            self._spawn()
            self._send(pickle.dumps((self._plan, level)), deadline.within(START_SECONDS))

    def call(self, request: bytes, deadline: Deadline) -> Any:
        """Send pickled arguments and return the result. Raises ToolError, or the function's own error."""
        if not self._has_started:
            with self._starting(deadline):
                self._exchange(None, START_SECONDS, deadline)
            self._has_started = True
        return self._exchange(request, self._plan.isolation.timeout, deadline)

    @contextlib.contextmanager
    def _starting(self, deadline: Deadline) -> Iterator[None]:
        """If the block fails, stop the worker and raise `tool.start_failed` or `tool.timeout`."""
        try:
            yield
        except BaseException as error:
            self.stop()
            if not isinstance(error, OSError | ToolError):
                raise
            if deadline.passed:
                raise out_of_time() from None
            # The model can do nothing about this, so the operator has to hear of it.
            logging.getLogger("safetools").error("A worker could not be started: %s", error)
            details = {"cause": str(error), **getattr(error, "details", {})}
            message = "The tool's process could not be started. Go on without it."
            raise ToolError(message, code="tool.start_failed", details=details) from None

    def _spawn(self) -> None:
        """Start the worker's Python with its pipes, in an empty directory. Raises OSError if that fails."""
        if os.name != "posix":
            raise OSError("Workers need Linux or another POSIX system.")
        if modules.importing:
            raise RuntimeError("An isolated function was called while a worker imported its module.")
        # The host keeps the far end of the requests open too, so that a dead worker raises no SIGPIPE.
        far_requests, self._requests = self._child.pipe()
        self._replies, far_replies = self._child.pipe()
        self._stderr, far_stderr = self._child.pipe()
        for end in (self._requests, self._stderr):
            os.set_blocking(end.fileno(), False)
        folder = "/"
        with contextlib.suppress(OSError):  # a read-only container has no temporary directory
            folder = self._child.temporary_directory("safetools-worker-")
        path = [entry for entry in self._plan.target.path if os.path.exists(entry)]
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self._child.start(
            [sys.executable, "-I", "-B", "-X", "utf8", _CHILD, str(far_replies.fileno()), *path],
            stdin=far_requests,
            stderr=far_stderr,
            pass_fds=[far_replies.fileno()],
            cwd=folder,
            env={**_ENVIRONMENT, **inherited, "HOME": folder},
        )
        far_replies.close()
        far_stderr.close()
        self._readable, self._either = select.poll(), select.poll()
        self._readable.register(self._replies, select.POLLIN)
        self._either.register(self._replies, select.POLLIN)
        self._either.register(self._requests, select.POLLOUT)

    @property
    def is_stopped(self) -> bool:
        return self._child.pid is None

    def is_ready(self) -> bool:
        """False if this idle worker has died, has written unasked, or was granted a path since replaced.

        The only thing that it may write between calls is its first frame, which says that it has started.
        """
        events = self._readable.poll(0)
        if events and (self._has_started or events[0][1] & select.POLLHUP):
            return False
        return not self._grants or _identify(self._grants) == self._granted

    def _exchange(self, request: bytes | None, seconds: float, deadline: Deadline) -> Any:
        """Send the request, if there is one, and return the reply.

        An error that the function raised is raised here. Any other failure also stops the worker.
        """
        limit = deadline.within(seconds)
        try:
            if request is not None:
                self._send(request, limit)
            reply = frames.decode(*self._receive(limit))
        except BaseException as error:
            self.stop()
            if isinstance(error, TimeoutError) and limit.passed:
                raise out_of_time(seconds if limit < deadline else None) from None
            raise
        if isinstance(reply, Exception):
            try:
                raise reply
            finally:
                del reply  # a cycle through the traceback would keep the request in memory
        return reply

    def _send(self, request: bytes, deadline: Deadline) -> None:
        data = frames.frame(frames.REQUEST, request)
        sent = self._requests.write(data) or 0
        while sent < len(data):
            _wait(self._either, deadline)
            if self._readable.poll(0):  # it has failed or died, and will not read the rest
                return
            sent += self._requests.write(memoryview(data)[sent:]) or 0

    def _receive(self, deadline: Deadline) -> tuple[bytes, bytes]:
        """Read one frame's kind and body. Raises ToolError if it is too large, garbled or out of memory."""
        start = self._read(deadline)
        while len(start) < frames.HEADER.size:
            start += self._read(deadline)
        kind, length = frames.HEADER.unpack_from(start)
        if kind == frames.NO_MEMORY:
            megabytes = self._plan.isolation.memory_bytes // 2**20
            message = f"The tool needed more than its {megabytes} MB of memory. Give it less."
            raise ToolError(message, code="tool.memory", details={"setting": "memory"})
        if length > frames.MAX_REPLY_BYTES:
            raise frames.too_large()
        body = start[frames.HEADER.size :]
        if len(body) < length:
            whole = bytearray(body)
            while len(whole) < length:
                whole += self._read(deadline)
            body = bytes(whole)
        if len(body) > length:
            raise frames.garbled()
        return kind, body

    def _read(self, deadline: Deadline) -> bytes:
        _wait(self._readable, deadline)
        if chunk := self._replies.read(_CHUNK):
            return chunk
        stderr = make_visible((self._stderr.read(_CHUNK) or b"").decode(errors="replace"))
        raise ToolError(
            "The tool's process ended before it answered. Other arguments may work.",
            code="tool.crashed",
            details={"status": self.stop(), "stderr": stderr},
        )

    def stop(self) -> int | None:
        """Kill the worker and its children. Returns its exit status, or minus the signal that ended it."""
        return self._child.stop()


def out_of_time(seconds: float | None = None) -> ToolError:
    """The error for a call that was stopped. `seconds` is None if the caller's own deadline came first."""
    limit = f"limit of {seconds:g} s" if seconds else "deadline"
    message = f"The tool was stopped at its {limit}. Give it a smaller job."
    return ToolError(message, code="tool.timeout", details={"setting": "timeout"})


def _wait(events: "select.poll", deadline: Deadline) -> None:
    while not events.poll(deadline.left() * 1000):
        pass


def _identify(paths: list[str | os.PathLike[str]]) -> list[tuple[int, int] | None]:
    """The device and inode of each path, or None for one that is missing.

    Landlock grants an inode, not a name, so a path that has been replaced needs a new worker.
    """
    found: list[tuple[int, int] | None] = []
    for path in paths:
        try:
            status = os.stat(path)
            found.append((status.st_dev, status.st_ino))
        except OSError:
            found.append(None)
    return found
