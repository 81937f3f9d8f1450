"""The kernel's rules for the interpreter, and the script that starts it under them. Linux only.

Monty's client starts its own processes, and takes only the path of a program. So that program is a script,
which is held in memory: no file could be replaced, cleaned up, or lie on a file system mounted `noexec`.
"""

import contextlib
import errno
import functools
import inspect
import math
import os
import resource
import shlex
import sys

from landlockpy import AccessFS, Ruleset, Scope
from seccompy import Action, CmpOp, Filter, syscall_nr

from safetools.gates.python import launcher
from safetools.gates.sandbox import kernel, libc

_CLONE_THREAD = 0x10000
_MFD_ALLOW_SEALING, _F_ADD_SEALS, _ALL_SEALS = 2, 1033, 0xF
_MAX_OPEN_FILES = 32
_MAX_SHEBANG_BYTES = 127

# What the dynamic loader and the interpreter need: memory, threads, clocks and its two pipes. Any other call
# fails with ENOSYS. Landlock keeps execve to the interpreter itself, and the filter outlasts it.
_SYSCALLS = """
    execve read readv pread64 write writev lseek close poll ppoll fstat newfstatat statx
    brk mmap munmap mremap mprotect madvise
    arch_prctl set_tid_address set_robust_list rseq futex sched_yield sched_getaffinity gettid getpid
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall
    clock_gettime clock_nanosleep gettimeofday getrandom exit exit_group"""


def _filter() -> bytes:
    rules = Filter(default=Action.ERRNO | errno.ENOSYS)
    for name in _SYSCALLS.split():
        with contextlib.suppress(ValueError):  # ARM has no poll or arch_prctl
            rules.allow(syscall_nr(name))
    writing = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
    for name, flags in (("open", 1), ("openat", 2)):
        with contextlib.suppress(ValueError):
            rules.allow(syscall_nr(name), args=[(flags, CmpOp.MASKED_EQ, os.O_RDONLY, writing)])
    rules.allow("prlimit64", args={0: 0, 2: 0})  # only to read its own limits
    rules.allow("clone", args=[(0, CmpOp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD)])  # threads, no processes
    return rules.program


def _ruleset(program: str) -> int:
    """The descriptor of a Landlock ruleset that allows only running `program` with the system's libraries."""
    run = AccessFS.READ_FILE | AccessFS.EXECUTE
    with open("/proc/self/maps") as maps:
        loaders = {line.split(None, 5)[-1].rstrip("\n") for line in maps if "/ld-" in line}
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        for path in filter(os.path.exists, ["/etc/ld.so.cache", *kernel._shared_libraries()]):
            rules.allow_path(path, AccessFS.READ_FILE)
        for path in [program, *filter(os.path.exists, loaders)]:
            rules.allow_path(path, run)
        descriptor = os.dup(rules.fileno())
    os.set_inheritable(descriptor, True)
    return descriptor


def _shebang() -> str:
    """The lines that have this Python run a script. Monty passes on no environment."""
    line, libraries = f"#!{sys.executable} -IS", os.environ.get("LD_LIBRARY_PATH")
    if not libraries and len(line.split()) == 2 and len(os.fsencode(line)) <= _MAX_SHEBANG_BYTES:
        return line
    # As in pip's scripts, the second line is a command to the shell and a string to Python.
    command = shlex.join(["/usr/bin/env", f"LD_LIBRARY_PATH={libraries or ''}", sys.executable, "-IS"])
    return f"#!/bin/sh\n'''exec' {command} \"$0\"\n'''"


@functools.cache
def launcher_path(argv: tuple[str, ...], timeout: float, memory: int) -> str:
    """The path of a program that runs `argv` confined, for children of this process. Raises OSError.

    The interpreter keeps to `timeout` and `memory` by itself. The kernel's limits are somewhat higher, and
    hold one that has been taken over.

    The script's descriptor is never closed: Monty starts processes in the background, and one that started
    late would run whatever file had taken that number.
    """
    landlock, seccomp = kernel.features()
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_NOFILE: _MAX_OPEN_FILES,
        resource.RLIMIT_CPU: math.ceil(timeout) + 2,
        resource.RLIMIT_AS: 2 * memory + 2**28,
    }
    ruleset = _ruleset(argv[0]) if landlock else None
    call = f"launch({list(argv)!a}, {ruleset}, {_filter() if seccomp else None!r}, {limits})"
    # conda's Python lacks os.memfd_create and these constants.
    script = libc.call("memfd_create", b"safetools-launcher", _MFD_ALLOW_SEALING)
    os.write(script, os.fsencode(f"{_shebang()}\n{inspect.getsource(launcher)}\n{call}\n"))
    libc.call("fcntl", script, _F_ADD_SEALS, _ALL_SEALS)
    return f"/proc/self/fd/{script}"
