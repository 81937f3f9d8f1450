"""The `landlock` level: the program sees the host's file system, and can open only what is granted.

Everything here runs in the supervisor's fork, just before the program takes its place.
"""

import contextlib
import os
import socket
import stat
import struct
from collections.abc import Iterator, Sequence
from typing import NoReturn

from landlockpy import AccessFS, Ruleset, Scope
from seccompy import Filter

from safetools.gates.sandbox import libc
from safetools.gates.sandbox.plan import Plan, is_within, open_exactly

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE
_FOR_FILES = AccessFS.READ_FILE | AccessFS.EXECUTE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_WRITE = _READ | _FOR_FILES | AccessFS.REFER | AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR
_WRITE |= AccessFS.MAKE_REG | AccessFS.MAKE_DIR | AccessFS.MAKE_SYM | AccessFS.MAKE_FIFO

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
# Runtimes size themselves by these. The rest of /proc would show the arguments of the host's processes.
_MACHINE = ("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/sys/devices/system/cpu")

_CAPABILITY_VERSION_3 = 0x20080522


def execute(plan: Plan, seccomp: Filter, supervisor: socket.socket) -> NoReturn:
    """Confine this process, send the supervisor the seccomp listener, and become the program.

    Raises OSError.
    """
    os.chdir(plan.cwd)
    # Whatever this kernel has a rule for is denied, unless it is allowed here.
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        for paths, access in ((_DEVICES, _FOR_FILES), (_MACHINE, AccessFS.READ_FILE)):
            for path in filter(os.path.exists, paths):
                rules.allow_path(path, access)
        for grant in plan.grants:
            fd = open_exactly(grant.source)
            if grant.listable:
                _allow(rules, fd, AccessFS.READ_DIR)
            for piece in _without(fd, grant.source, () if grant.writable else plan.hide):
                _allow(rules, piece, _WRITE if grant.writable else _READ)
            os.close(fd)
        rules.restrict()
    # Root gives up every capability. Landlock has set no_new_privs, so exec cannot bring one back.
    libc.call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))
    listener = seccomp.load()
    assert listener
    socket.send_fds(supervisor, [b"\0"], [listener.fileno()])
    # Through a shell, as at the other level, so that a missing program is reported in the same way.
    os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *plan.argv], plan.env)


def _allow(rules: Ruleset, fd: int, access: AccessFS) -> None:
    mode = os.fstat(fd).st_mode
    if not stat.S_ISLNK(mode):  # a symlink needs no rule: what it leads to is judged
        rules.allow_path(f"/proc/self/fd/{fd}", access if stat.S_ISDIR(mode) else access & _FOR_FILES)


def _without(fd: int, path: str, hide: Sequence[str]) -> Iterator[int]:
    """Descriptors of the largest pieces of `path`, which is open as `fd`, that hold nothing of `hide`.

    Landlock can only allow, so the way to deny one entry is to allow each of its neighbours.
    """
    inside = [each for each in hide if is_within(each, path)]
    if not inside:
        yield fd
    elif path not in inside:
        for name in os.listdir(f"/proc/self/fd/{fd}"):
            with contextlib.suppress(FileNotFoundError):
                entry = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=fd)
                yield from _without(entry, os.path.join(path, name), inside)
                os.close(entry)
