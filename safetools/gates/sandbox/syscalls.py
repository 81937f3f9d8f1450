"""The system calls of a confined worker. Linux only.

It is a list of what is allowed, so a call that a later kernel adds is refused, as are x32 numbers.
"""

import contextlib
import errno
import fcntl
import os
import socket
import termios

from seccompy import Action, CmpOp, Filter, syscall_nr

_CLONE_THREAD = 0x10000
_SOCKET_TYPE_MASK = 0xF
_LANDLOCK_WITH_TRUNCATE = 3

_HARMLESS = {
    "descriptors that it holds": """
        read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range dup
        dup2 dup3 pipe pipe2 sendfile copy_file_range fsync fdatasync ftruncate fadvise64 flock getdents
        getdents64 sendto recvfrom shutdown getsockname getpeername getsockopt""",
    "metadata": """
        stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
        getcwd chdir fchdir umask""",
    "its own memory": "brk mmap munmap mremap mprotect madvise msync membarrier",
    "its own threads": """
        futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity getcpu exit exit_group""",
    "its own signals": """
        rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack alarm
        getitimer setitimer restart_syscall""",
    "waiting": """
        poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
        eventfd2 nanosleep clock_nanosleep pause""",
    "facts": """
        clock_gettime clock_getres gettimeofday time times getrusage getrlimit sysinfo uname getrandom getpid
        getppid gettid getpgrp getuid geteuid getgid getegid getgroups""",
}

# Landlock decides where these may act.
_CHANGES = "creat mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat"

# These fail with EPERM, which says what happened. The rest fail with ENOSYS, on which the C library falls
# back to an older call: clone3 and openat2 keep their flags in memory, where seccomp cannot read them.
_FORBIDDEN = """
    open openat truncate fcntl ioctl kill tgkill prlimit64 clone socketpair socket fork vfork execve ptrace
    setsid setpgid chmod fchmod fchmodat chown fchown lchown fchownat utimensat symlink symlinkat mknodat"""

# Not F_SETOWN or FIOSETOWN, which would aim SIGIO at another process.
_FCNTLS = "F_DUPFD F_DUPFD_CLOEXEC F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK F_SETLKW"
_IOCTLS = "FIOCLEX FIONCLEX FIONBIO FIONREAD TCGETS TIOCGWINSZ"


def _known(names: str) -> list[str]:
    """Those of the names that this architecture has. ARM lacks the older calls, such as `open`."""
    known = []
    for name in names.split():
        with contextlib.suppress(ValueError):
            syscall_nr(name)
            known.append(name)
    return known


def confining(landlock_version: int, read_only: bool = False) -> Filter:
    """The filter of a confined worker. With `read_only`, it can create, change, move or delete no file.

    For each call, the first rule that matches decides.
    """
    rules = Filter(default=Action.ERRNO | errno.ENOSYS)
    for name in _known(" ".join(_HARMLESS.values())):
        rules.allow(name)
    for name in _known("" if read_only else _CHANGES):
        rules.allow(name)
    for name in _known("open openat"):
        flags = 1 if name == "open" else 2
        if read_only:
            writing = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
            rules.allow(name, args=[(flags, CmpOp.MASKED_EQ, os.O_RDONLY, writing)])
            continue
        # Older Landlock has no rule for truncating, and O_TRUNC works even on a file opened for reading.
        rules.allow(name, args=[(flags, CmpOp.MASKED_EQ, 0, os.O_TRUNC)])
        for mode in (os.O_WRONLY, os.O_RDWR):
            rules.allow(name, args=[(flags, CmpOp.MASKED_EQ, mode, os.O_ACCMODE)])
    if landlock_version >= _LANDLOCK_WITH_TRUNCATE:
        rules.allow("truncate")
    for command in _FCNTLS.split():
        rules.allow("fcntl", args={1: getattr(fcntl, command)})
    for command in _IOCTLS.split():
        rules.allow("ioctl", args={1: getattr(termios, command)})
    for name in ("kill", "tgkill"):
        rules.allow(name, args={0: os.getpid()})
    # It may read its own resource limits but not set them, since root could raise them.
    rules.allow("prlimit64", args={0: 0, 2: 0})
    # Allow threads, which share the memory cap, but not processes, which would each get a cap of their own.
    rules.allow("clone", args=[(0, CmpOp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD)])
    # asyncio wakes itself through a pair of stream sockets. Unlike datagrams, they reach only each other.
    stream = (1, CmpOp.MASKED_EQ, socket.SOCK_STREAM, _SOCKET_TYPE_MASK)
    rules.allow("socketpair", args=[(0, CmpOp.EQ, socket.AF_UNIX), stream])
    for name in _known(f"{_FORBIDDEN} {_CHANGES}" if read_only else _FORBIDDEN):
        rules.errno(name, errno.EPERM)
    return rules


def staying_in_group() -> Filter:
    """For `confine=False`. The deadline kills a process group, so no child may leave it."""
    rules = Filter()
    for name in ("setsid", "setpgid"):
        rules.errno(name, errno.EPERM)
    return rules
