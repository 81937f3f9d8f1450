"""Answers, in the supervisor, the system calls that Landlock cannot judge. Only for the `landlock` level.

Landlock has no rule for a file's mode or times, so the broker makes those changes itself, on a descriptor
that it has opened and checked. It never lets such a call continue: the program could swap the path meanwhile.
Calls whose arguments are only numbers cannot be changed that way, and do continue.
"""

import contextlib
import ctypes
import errno
import os
import re
from collections.abc import Iterator, Sequence

from seccompy import syscall_name
from seccompy.notify import Listener, Notification, RespFlag

from safetools.gates.sandbox import libc
from safetools.gates.sandbox.family import Family
from safetools.gates.sandbox.plan import is_within

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_PATH_MAX, _TWO_TIMESPECS = 4096, 32
_OWN_DESCRIPTOR = re.compile(rb"/(?:proc/self|dev)/fd/(\d+)")


def _int(register: int) -> int:
    """An argument as the kernel reads a C int: the low 32 bits, signed."""
    return ctypes.c_int(register).value


class Broker:
    """Serves one run, which may change modes and times only below the paths in `writable`."""

    def __init__(self, listener: Listener, family: Family, writable: Sequence[str]) -> None:
        self._listener, self._family, self._writable = listener, family, writable

    def answer(self) -> None:
        """Answer one waiting call, unless its process has died or been interrupted."""
        with contextlib.suppress(OSError):
            call = self._listener.recv()
            try:
                flags = self._perform(call)
            except OSError as error:
                self._listener.respond(call.id, error=error.errno or errno.EPERM)
            else:
                self._listener.respond(call.id, flags=flags)

    def _perform(self, call: Notification) -> RespFlag:
        """Carry the call out, or return CONTINUE to let the kernel do so. Raises OSError to refuse it."""
        first, second, third, fourth, *_ = call.args
        match syscall_name(call.nr):
            case "chmod":
                self._chmod(call, _AT_FDCWD, first, second)
            case "fchmod":
                self._chmod(call, first, 0, second)
            case "fchmodat":
                self._chmod(call, first, second, third)
            case "utimensat":
                times = _read(call.pid, third, _TWO_TIMESPECS).ljust(_TWO_TIMESPECS, b"\0") if third else None
                with self._writable_file(call, first, second, not fourth & _AT_SYMLINK_NOFOLLOW) as path:
                    libc.call("utimensat", _AT_FDCWD, os.fsencode(path), times, 0)
            case "setsid":
                self._family.expect_group(_process_of(call.pid))
                return RespFlag.CONTINUE
            case "setpgid":
                process = _int(first) or _process_of(call.pid)
                if os.getsid(process) != os.getsid(call.pid):
                    raise PermissionError
                if _int(second) in (0, process):  # otherwise it joins a group of its session, which is known
                    self._family.expect_group(process)
                return RespFlag.CONTINUE
            case _:  # kill and its relatives, on a kernel whose Landlock cannot keep signals in
                self._check_signal(_int(first))
                return RespFlag.CONTINUE
        return RespFlag.NONE

    def _check_signal(self, target: int) -> None:
        """Raise OSError unless `target`, as kill(2) takes it, names only the program's own processes."""
        members = self._family.members()
        if target != 0 and not any(target in (each.pid, -each.group) for each in members):
            raise OSError(errno.ESRCH, "not a process of this program")

    def _chmod(self, call: Notification, directory: int, address: int, mode: int) -> None:
        with self._writable_file(call, directory, address) as path:
            os.chmod(path, mode & 0o1777)  # never setuid or setgid

    @contextlib.contextmanager
    def _writable_file(
        self, call: Notification, directory: int, address: int, follow: bool = True
    ) -> Iterator[str]:
        """Open the file that a call names by a descriptor and the address of a path, which may be NULL.

        Gives a path that leads to that very file. Raises PermissionError if it is outside the writable
        grants.
        """
        name = _read(call.pid, address, _PATH_MAX).partition(b"\0")[0] if address else None
        if name == b"":
            raise OSError(errno.ENOENT, "empty path")
        if name and (own := _OWN_DESCRIPTOR.fullmatch(name)):  # how the C library implements lchmod
            directory, name = int(own[1]), None
        start = f"/proc/{call.pid}/" + ("cwd" if _int(directory) == _AT_FDCWD else f"fd/{_int(directory)}")
        path = os.path.join(start, os.fsdecode(name)) if name else start
        fd = os.open(path, os.O_PATH | (os.O_NOFOLLOW if name and not follow else 0))
        try:
            real = os.readlink(f"/proc/self/fd/{fd}")
            if not any(is_within(real, each) for each in self._writable):
                raise PermissionError
            yield f"/proc/self/fd/{fd}"
        finally:
            os.close(fd)


def _read(pid: int, address: int, count: int) -> bytes:
    """Up to `count` bytes of a process's memory. Docker's default profile may forbid process_vm_readv."""
    if address >= 2**63 - count:
        raise OSError(errno.EFAULT, "bad address")
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), count, address)


def _process_of(thread: int) -> int:
    with open(f"/proc/{thread}/status", "rb") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(b"Tgid:"))
