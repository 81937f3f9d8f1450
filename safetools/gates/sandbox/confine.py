"""Running any program in the sandbox. This is the host's side: see `start_confined` and `Supervisor`.

At both levels a program can use only its grants, has no network, inherits nothing, cannot signal or trace a
process outside, and dies with the host, as do all its descendants.

    namespaces  bubblewrap. The program also has a loopback, /tmp, /dev/shm and /proc of its own.
    landlock    Landlock and seccomp alone, which need no privilege. The program can open no socket.
"""

import functools
import importlib.util
import io
import json
import os
import select
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from safetools import checks
from safetools.errors import ConfigError
from safetools.gates.deadline import Deadline
from safetools.gates.sandbox import kernel, system
from safetools.gates.sandbox.plan import Ending, Grant, Plan, SandboxLevel
from safetools.gates.sandbox.process import Child
from safetools.spec.isolation import check_installation

LEVELS: tuple[SandboxLevel, ...] = ("namespaces", "landlock")

_MIN_LANDLOCK = 2  # Linux 5.19. Before it, no file can be moved to another directory.
_PROBE_SECONDS = 60
_STOP_SECONDS = 10
_CANCEL_POLL_SECONDS = 0.1
_STOP = bytes(8)
_MAIN = """import sys; sys.path += sys.argv[6:]
from safetools.gates.sandbox.supervisor import main; main(*sys.argv[1:6])"""


class Pipes(NamedTuple):
    """The host's ends of a program's standard streams: unbuffered, blocking, and closed by `Child.stop`."""

    stdin: io.FileIO
    stdout: io.FileIO
    stderr: io.FileIO


def choose_level(sandbox: str = "auto") -> SandboxLevel:
    """The level that `sandbox` names, or for "auto" the first that works here.

    Raises ConfigError, with the reason, if it cannot be had. Nothing ever runs unconfined instead.
    """
    checks.choice("sandbox", sandbox, ("auto", *LEVELS))
    check_installation()
    reasons = []
    for level in LEVELS:
        if sandbox in ("auto", level):
            if (reason := why_not(level)) is None:
                return level
            reasons.append(f"{level}: {reason}")
    raise ConfigError(f"cannot confine a program on this machine. {' '.join(reasons)}")


@functools.cache
def why_not(level: SandboxLevel) -> str | None:
    """Why this level does not work here, or None if it does. Found out by running a program at it."""
    landlock, seccomp = kernel.features()
    if not seccomp:
        return "It needs 64-bit Linux with seccomp."
    if level == "landlock" and landlock < _MIN_LANDLOCK:
        return "It needs Linux 5.19 or later, with Landlock enabled."
    if level == "namespaces" and not system.find_bubblewrap():
        return "bubblewrap is not installed."
    supervisor, output = Supervisor(), bytearray()
    try:
        plan = Plan(level, ["/bin/sh", "-c", ":"], {}, "/", system.grants_for(system.system_paths()))
        ending = supervisor.run(plan, Deadline.after(_PROBE_SECONDS), output.extend)
        failure = ending.error or (f"exit status {ending.status}" if ending.status else None)
    except OSError as error:
        failure = str(error)
    finally:
        supervisor.close()
    return failure and f"A trial failed: {output.decode(errors='replace').strip()[-300:] or failure}."


def start_confined(
    child: Child,
    argv: Sequence[str],
    *,
    level: SandboxLevel,
    read: Sequence[str] = (),
    write: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
) -> Pipes:
    """Start a long-running program in the sandbox, in place of `child.start`. `child.stop()` ends it.

        child = Child()
        pipes = start_confined(child, ["node", "/srv/crm/main.js"], level=choose_level(), read=["/srv/crm"])

    read, write: absolute paths that exist. The system's directories and the host's Python are readable too.
        The program itself must be in one of these.
    env: its variables, besides a PATH, a LANG, and a HOME and TMPDIR that name an empty private directory.
    cwd: a directory in a grant. By default, the private one.

    Raises OSError if nothing could be started. A program that is missing or cannot be confined says so on
    stderr and closes stdout. Read stderr too, or the program blocks when that pipe is full. `child.stop()`
    returns the exit status if the program has ended. Memory, processes and disk are not capped.
    """
    scratch = os.path.realpath(child.temporary_directory("safetools-program-"))
    home = "/tmp" if level == "namespaces" else scratch
    grants = [Grant(scratch, "/tmp", writable=True), *system.grants_for([*system.system_paths(), *read])]
    grants += system.grants_for(write, writable=True)
    variables = {
        "PATH": system.search_path(read),
        "LANG": "C.UTF-8",
        "HOME": home,
        "TMPDIR": home,
        **(env or {}),
    }
    (far_in, stdin), (stdout, far_out), (stderr, far_err) = child.pipe(), child.pipe(), child.pipe()
    requests, _ = _start_supervisor(child, Pipes(far_in, far_out, far_err), once=True)
    _send(requests, Plan(level, list(argv), variables, cwd or home, grants))
    return Pipes(stdin, stdout, stderr)


class Supervisor:
    """Runs short programs one after another, each with an empty stdin. Not for several threads at once."""

    def __init__(self) -> None:
        self._child = Child()

    def run(self, plan: Plan, deadline: Deadline, output: Callable[[bytes], object]) -> Ending:
        """Run a program until all its processes are dead, passing its stdout and stderr to `output`.

        Raises TimeoutError at the deadline, OSError if the supervisor fails, and whatever `output` raises.
        The program is killed in each case.
        """
        if self._child.pid is None or self._events.poll(0):  # only a dead one has anything to read
            self._start()
        try:
            _send(self._requests, plan)
            return self._wait(deadline, output)
        except BaseException:
            try:
                self._requests.write(_STOP)
                self._wait(Deadline.after(_STOP_SECONDS), lambda _: None)
            except OSError:
                self.close()
            raise

    def _start(self) -> None:
        self.close()
        self._child = child = Child()
        (far_in, stdin), (self._output, far_out) = child.pipe(), child.pipe()
        stdin.close()
        os.set_blocking(self._output.fileno(), False)
        self._requests, self._replies = _start_supervisor(child, Pipes(far_in, far_out, far_out), once=False)
        self._events = select.poll()
        for pipe in (self._output, self._replies):
            self._events.register(pipe, select.POLLIN)

    def _wait(self, deadline: Deadline, output: Callable[[bytes], object]) -> Ending:
        while True:
            ready = dict(self._events.poll(min(deadline.left(), _CANCEL_POLL_SECONDS) * 1000))
            # The output comes first, so that none is left in the pipe for the next program.
            if chunk := self._output.read(2**16):
                output(chunk)
            elif self._replies.fileno() in ready:
                if reply := self._replies.read(2**16):
                    return Ending(*json.loads(reply))
                raise OSError("the supervisor has died")

    def close(self) -> None:
        """End the supervisor and any program. A later `run` starts another."""
        self._child.stop()


def _start_supervisor(child: Child, far: Pipes, *, once: bool) -> tuple[io.FileIO, io.FileIO]:
    """Start a supervisor on the `far` ends of its streams. Returns the pipes for requests and for replies."""
    (far_requests, requests), (replies, far_replies) = child.pipe(), child.pipe()
    control = [far_requests.fileno(), far_replies.fileno()]
    specs = [importlib.util.find_spec(name) for name in ("safetools", "landlockpy", "seccompy")]
    path = [os.path.dirname(os.path.dirname(spec.origin)) for spec in specs if spec and spec.origin]
    settings = [*map(str, control), str(kernel.features()[0]), system.find_bubblewrap() or "", "once" * once]
    child.start(
        [sys.executable, "-I", "-S", "-B", "-X", "utf8", "-c", _MAIN, *settings, *path],
        env={name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
        cwd="/",
        stdin=far.stdin,
        stdout=far.stdout,
        stderr=far.stderr,
        pass_fds=control,
    )
    for end in (*far, far_replies, far_requests):
        end.close()
    return requests, replies


def _send(requests: io.FileIO, plan: Plan) -> None:
    body = plan.encode()
    data = len(body).to_bytes(8, "little") + body
    while data:
        data = data[requests.write(data) :]
