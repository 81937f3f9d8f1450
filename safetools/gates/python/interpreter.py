"""One run of a model's code, in a process that serves no other."""

import contextlib
import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Protocol

from safetools.errors import Refused, ToolError
from safetools.extras import require
from safetools.gates.deadline import Deadline
from safetools.gates.sandbox.process import Child, kill_on_close

MAX_PROCESSES = 16
SPARE_PROCESSES = 2
"""Started ahead of their calls, which then need not wait for one."""
ROOT = "/workspace"
"""The code's working directory. Nothing is mounted there: each access is a request to the Host."""

_POLL_SECONDS = 0.05
_CODE_FILE = "<python-input-1>"  # Monty's name for a session's second piece of code

_first_user: int | None = None
"""The process that started Monty's client. Its threads are the whole process's, and no fork inherits them."""


class Raise(Exception):
    """From a Host: raise the built-in exception named `kind` in the code, which may catch it."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind, self.message = kind, message


class Frame(NamedTuple):
    line: int
    function: str


class CodeError(Exception):
    """The code has a syntax error, or raised an exception. `frames` are its own, outermost first."""

    def __init__(self, text: str, frames: list[Frame]) -> None:
        super().__init__(text)
        self.text, self.frames = text, frames


class Host(Protocol):
    """All that the code can reach. Every argument is written by the adversary."""

    @property
    def deadline(self) -> Deadline:
        """When the run must end. It may move later while a request is being answered."""

    def print(self, text: str) -> None: ...

    def answer(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        """The result of a request: an OS function, by Monty's name for it, or a call of `__host__`.

        Raise `Raise` to fail the request. Any other exception ends the run.
        """


class Interpreter:
    """Runs code in processes of `memory` bytes each, which start on first use.

    `modules` maps the name of each further module that the code may import to its source.
    Raises ConfigError if Monty is not installed.
    """

    def __init__(self, timeout: float, memory: int, modules: Mapping[str, str]) -> None:
        self._monty = require("pydantic_monty", "python")
        self.timeout, self.memory, self._modules = timeout, memory, modules
        self._lock = threading.Lock()
        self._pool: Any = None
        self._stop: Any = None

    def __reduce__(self) -> tuple[type["Interpreter"], tuple[object, ...]]:
        return Interpreter, (self.timeout, self.memory, self._modules)

    def close(self) -> None:
        """Stop the spare processes. A later run starts others."""
        with self._lock:
            if self._pool is not None:
                self._pool = None
                self._stop()

    def run(self, prelude: str, code: str, epilogue: str, host: Host) -> None:
        """Run the three in turn, with the same variables.

        Raises CodeError, TimeoutError at the deadline, and ToolError if the process crashes or cannot start.
        """
        monty = self._monty
        try:
            with self._session() as session, _Watchdog(session.worker_pid, host) as watchdog:
                for source in (prelude, code, epilogue):
                    self._feed(session, source, host, watchdog)
        except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
            host.deadline.check()
            own = (frame for frame in error.traceback() if frame.filename == _CODE_FILE)
            frames = [Frame(frame.line, frame.function_name or "<module>") for frame in own]
            raise CodeError(error.display("type-msg"), frames) from None
        except monty.MontyError as error:
            host.deadline.check()
            message = "The interpreter crashed. Try again with less data, or in another way."
            raise ToolError(message, "tool.crashed", {"error": str(error)}) from None

    def _feed(self, session: Any, source: str, host: Host, watchdog: "_Watchdog") -> None:
        with watchdog.armed():
            step = session.feed_start(
                source, print_callback=lambda _, text: host.print(text), cwd=ROOT, os=self._find_module
            )
        # The last value stays in the interpreter: showing it could take the host any time and memory.
        while not isinstance(step, self._monty.MontyComplete):
            reply = _reply(step, host) if isinstance(step, self._monty.FunctionSnapshot) else None
            with watchdog.armed():
                step = step.resume_auto() if reply is None else step.resume(reply)

    def _find_module(self, *, name: str, args: tuple[Any, ...], **_: object) -> str:
        """Answers Monty's search for a module that it lacks. No file of the workspace is ever imported."""
        path = PurePosixPath(args[0])
        if name == "Path.read_text" and path.stem in self._modules:
            return self._modules[path.stem]
        raise FileNotFoundError(path.name)

    @contextlib.contextmanager
    def _session(self) -> Iterator[Any]:
        # These two limits are a second line: the deadline ends a run first.
        limits = {"max_feed_duration_secs": self.timeout, "max_suspensions": 2**31}
        with contextlib.ExitStack() as stack:
            try:
                checkout = self._started().checkout(
                    limits={**limits, "max_memory": self.memory}, os_policy={"sleep": "call_host"}
                )
                session = stack.enter_context(checkout)
            except TimeoutError:
                raise Refused("Too much code is running just now. Try again.", "tool.busy") from None
            except (OSError, RuntimeError, self._monty.MontyError) as error:
                raise _cannot_start(str(error)) from None
            yield session

    def _started(self) -> Any:
        global _first_user
        _first_user = _first_user or os.getpid()
        if _first_user != os.getpid():
            raise _cannot_start("Monty would hang in this fork. Fork before the first call of run_python.")
        with self._lock:
            if self._pool is None:
                pool = self._monty.Monty(
                    binary_path=self._program(),
                    min_processes=0,
                    max_processes=MAX_PROCESSES,
                    pre_warm=SPARE_PROCESSES,
                    max_checkouts_per_worker=1,
                    checkout_timeout=self.timeout,
                )
                self._pool = pool.__enter__()
                self._stop = weakref.finalize(self, _close_unless_forked, pool)
            return self._pool

    def _program(self) -> str:
        from pydantic_monty._binary import find_monty_binary

        binary = os.path.realpath(find_monty_binary())
        if sys.platform != "linux":
            return binary
        from safetools.gates.python.confine import launcher_path

        return launcher_path((binary, "subprocess"), self.timeout, self.memory)


def status(mode: int, size: int, changed: float | None) -> object:
    """The answer to `Path.stat`. A time of None is the present."""
    return require("pydantic_monty", "python").StatResult.file_stat(size, mode, changed)


def _close_unless_forked(pool: Any) -> None:
    if _first_user == os.getpid():
        pool.__exit__(None, None, None)


def _cannot_start(reason: str) -> ToolError:
    return ToolError("Code cannot be run here. Go on without it.", "python.unavailable", {"reason": reason})


def _reply(call: Any, host: Host) -> dict[str, object] | None:
    """The answer to a call that the code has made. None leaves an import or an undefined name to Monty."""
    name = call.function_name
    if name == "import" or not (call.is_os_function or name == "__host__"):
        return None
    try:
        args, kwargs = call.args, call.kwargs
    except (ValueError, TypeError, RecursionError) as error:  # Monty will not build what is costly to hash
        return {"exc_type": "ValueError", "message": str(error)}
    if name in ("time.sleep", "asyncio.sleep"):
        wake = Deadline.after(args[0])
        while not wake.passed:
            time.sleep(max(min(wake.at - time.monotonic(), host.deadline.left(), _POLL_SECONDS), 0))
        return {"return_value": None}
    try:
        return {"return_value": host.answer(name, args, kwargs)}
    except Raise as error:
        return {"exc_type": error.kind, "message": error.message}


class _Watchdog:
    """Kills the interpreter if it is still computing at the deadline or, on Linux, when the host dies.

    Monty's own clock stops during each request, so it cannot keep one deadline for both.
    """

    def __init__(self, pid: int, host: Host) -> None:
        self._pid, self._host = pid, host
        self._is_armed = False
        self._done = threading.Event()
        self._child = Child()

    def __enter__(self) -> "_Watchdog":
        threading.Thread(target=self._watch, name="safetools-python", daemon=True).start()
        kill_on_close(self._child.pipe(), group=self._pid)
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._child.abandon()

    @contextlib.contextmanager
    def armed(self) -> Iterator[None]:
        """For a block in which the interpreter computes. Raises TimeoutError if the deadline has passed."""
        self._host.deadline.check()
        self._is_armed = True
        try:
            yield
        finally:
            self._is_armed = False

    def _watch(self) -> None:
        while not self._done.wait(_POLL_SECONDS):
            if self._is_armed and self._host.deadline.passed:
                with contextlib.suppress(OSError):
                    os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))
                return
