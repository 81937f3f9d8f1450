"""The supervisor: a small process, outside the sandbox, that runs confined programs one at a time.

It reads a `Plan` from the host, forks, and the fork confines itself and becomes the program, on the
supervisor's own stdin, stdout and stderr. When the program's first process ends, a cap is passed or the host
sends anything more, it kills all the rest and writes an `Ending`.

It is a process of its own because the host, which may be large and have threads, cannot safely fork and then
run Python, and because starting Python anew for each command would cost more than all the rest.
"""

import contextlib
import functools
import json
import os
import resource
import select
import signal
import socket
import time
from typing import BinaryIO, NoReturn

from seccompy.notify import Listener

from safetools.gates.sandbox import bubblewrap, kernel, landlock, libc, syscalls
from safetools.gates.sandbox.broker import Broker
from safetools.gates.sandbox.family import Family
from safetools.gates.sandbox.plan import Ending, Plan
from safetools.gates.sandbox.usage import TICK_SECONDS, Watch

_PR_SET_CHILD_SUBREAPER = 36
_KILLED = 128 + signal.SIGKILL


class _Supervisor:
    def __init__(self, requests: BinaryIO, landlock_version: int, bwrap: str) -> None:
        self._requests, self._bwrap = requests, bwrap
        self._filter = functools.cache(
            functools.partial(syscalls.for_program, landlock_version=landlock_version)
        )
        self._family = Family()
        libc.call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        # Each SIGCHLD writes a byte to this pipe, so that one poll waits for everything.
        self._child_ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])

    def run(self, plan: Plan) -> Ending:
        """Run a program to its end. Nothing of it is left when this returns."""
        _ = self._filter(plan.level).program  # compiled once, here, and not in each fork
        ours, theirs = socket.socketpair()
        with ours, contextlib.ExitStack() as after_kill:
            with theirs:
                if (first := os.fork()) == 0:
                    ours.close()
                    self._become(plan, theirs)
            try:
                self._family.expect_group(first)
                ours.send(b"\0")
                error, listeners = _hear_from(ours)
                listener = after_kill.enter_context(Listener(listeners[0])) if listeners else None
                return Ending(126, error=error) if error else self._follow(plan, first, listener)
            finally:
                self._family.kill()

    def _become(self, plan: Plan, supervisor: socket.socket) -> NoReturn:
        """In the fork: turn into the confined program, or tell the supervisor why not."""
        try:
            os.setsid()
            # Wait until our group is tied to the supervisor's life. If it has died, this reads nothing.
            if supervisor.recv(1):
                _reset_process(plan)
                if plan.level == "namespaces":
                    bubblewrap.execute(plan, self._bwrap, self._filter(plan.level).program)
                landlock.execute(plan, self._filter(plan.level), supervisor)
        except BaseException as error:
            supervisor.sendall(f"{type(error).__name__}: {error}".encode(errors="replace"))
        finally:
            os._exit(126)

    def _follow(self, plan: Plan, first: int, listener: Listener | None) -> Ending:
        """Serve and watch the program until it ends or has to be ended."""
        writable = [grant.source for grant in plan.grants if grant.writable]
        watch = Watch(plan.caps, self._family, writable) if plan.caps else None
        broker = Broker(listener, self._family, writable) if listener else None
        events = select.poll()
        for each in [self._requests.fileno(), self._child_ended, *([listener.fileno()] if listener else [])]:
            events.register(each, select.POLLIN)
        next_look = time.monotonic() + TICK_SECONDS
        while True:
            for fd, event in events.poll(TICK_SECONDS * 1000 if watch else None):
                if fd == self._requests.fileno():
                    return Ending(_KILLED)
                if fd == self._child_ended:
                    os.read(fd, 4096)
                    if (status := _reap(first)) is not None:
                        return Ending(status)
                elif broker and event & select.POLLIN:
                    broker.answer()
            if watch and time.monotonic() >= next_look:
                if cap := watch.exceeded():
                    return Ending(_KILLED, exceeded=cap)
                next_look = time.monotonic() + TICK_SECONDS


def _hear_from(fork: socket.socket) -> tuple[str, list[int]]:
    """Any error and any descriptors that the fork sends before it execs or exits."""
    error, descriptors = b"", []
    while (message := socket.recv_fds(fork, 4096, 1))[0]:
        error += message[0].lstrip(b"\0")
        descriptors += message[1]
    return error.decode(errors="replace"), descriptors


def _reap(first: int) -> int | None:
    """Collect the children that have ended. Returns the status of `first` if it is among them."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == first:
            code = os.waitstatus_to_exitcode(ended[1])
            return code if code >= 0 else 128 - code
    return None


def _reset_process(plan: Plan) -> None:
    """Undo what Python or an earlier program left behind, and set the limits that the kernel does enforce."""
    for number in (
        signal.SIGPIPE,
        signal.SIGXFSZ,
        signal.SIGINT,
        signal.SIGQUIT,
        signal.SIGHUP,
        signal.SIGTERM,
    ):
        signal.signal(number, signal.SIG_DFL)
    for stream in (0, 1, 2):
        os.set_blocking(stream, True)
    limits = {resource.RLIMIT_CORE: 0}
    if plan.caps:
        # Not RLIMIT_AS: Node and Java reserve far more address space than they use.
        limits |= {resource.RLIMIT_DATA: plan.caps.memory, resource.RLIMIT_FSIZE: plan.caps.disk}
    kernel.lower_limits(limits)


def main(requests_fd: str, replies_fd: str, landlock_version: str, bwrap: str, once: str) -> None:
    """Serve plans until the host closes the pipe. With `once`, exit with the first program's status."""
    with (
        open(int(requests_fd), "rb", buffering=0) as requests,
        open(int(replies_fd), "wb", buffering=0) as replies,
    ):
        for pipe in (requests, replies):
            os.set_inheritable(pipe.fileno(), False)
        supervisor = _Supervisor(requests, int(landlock_version), bwrap)
        while header := requests.read(8):
            if not (size := int.from_bytes(header, "little")):
                continue  # a request to stop, which has done its work or came too late
            body = b""
            while len(body) < size:
                body += requests.read(size - len(body)) or os._exit(1)
            ending = supervisor.run(Plan.decode(body))
            replies.write(json.dumps(ending).encode())
            if once:
                os.write(2, (ending.error or "").encode())
                os._exit(ending.status)
