"""The system calls of a confined worker, and of a confined program. Linux only.

Each is a list of what is allowed, so a call that a later kernel adds is refused, as are x32 numbers.
"""

import contextlib
import errno
import fcntl
import os
import socket
import termios

from seccompy import Action, CmpOp, Filter, FilterFlag, flag_supported, syscall_nr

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
    if read_only:
        writing = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
        for name in _known("open openat"):
            rules.allow(name, args=[(1 if name == "open" else 2, CmpOp.MASKED_EQ, os.O_RDONLY, writing)])
    else:
        _allow_opening(rules, may_truncate=landlock_version >= _LANDLOCK_WITH_TRUNCATE)
    _allow_fcntls(rules, _FCNTLS)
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
    """A seccomp filter that only forbids leaving the process group, for workers with `confine=False`.

    The deadline kills that group, so a child outside it would survive.
    """
    rules = Filter()
    for name in ("setsid", "setpgid"):
        rules.errno(name, errno.EPERM)
    return rules


# What a program needs beyond a worker's calls. Mounts or Landlock decide where the ones with paths may act.
_FOR_PROGRAMS = """
    symlink symlinkat mknod mknodat splice tee
    readahead sync_file_range memfd_create mincore mlock munlock mbind get_mempolicy set_mempolicy pkey_alloc
    pkey_free pkey_mprotect map_shadow_stack fork vfork execve execveat wait4 waitid pidfd_open arch_prctl
    prctl personality getpgid getsid getresuid getresgid setuid setgid setreuid setregid setresuid setresgid
    setgroups capget capset setrlimit getpriority sched_getparam sched_getscheduler sched_getattr
    sched_get_priority_max sched_get_priority_min futex_waitv eventfd signalfd signalfd4 timerfd_create
    timerfd_settime timerfd_gettime timer_create timer_settime timer_gettime timer_getoverrun timer_delete
    sendmsg recvmsg sendmmsg recvmmsg
    setsockopt landlock_create_ruleset landlock_add_rule landlock_restrict_self"""
# Harmless in namespaces of its own. Under Landlock alone, they would reach the host's files and processes.
_IN_NAMESPACES = """
    bind listen accept accept4 connect inotify_init inotify_init1 inotify_add_watch inotify_rm_watch
    utime utimes futimesat fchmodat2 sched_setaffinity sched_setscheduler sched_setparam setpriority"""
_BROKERED = "chmod fchmod fchmodat utimensat setsid setpgid"
_SIGNALS = "kill tgkill tkill rt_sigqueueinfo rt_tgsigqueueinfo"
# A program has one user, and owners are not kept, so these report success and do nothing. tar needs that.
_IGNORED = "chown fchown lchown fchownat sync syncfs"
# Programs fall back from these. fallocate would fill a disk faster than it can be watched, and Landlock has
# no rule for extended attributes.
_UNSUPPORTED = """
    fallocate setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr getxattr lgetxattr fgetxattr
    listxattr llistxattr flistxattr"""

_PROGRAM_FCNTLS = "F_OFD_GETLK F_OFD_SETLK F_OFD_SETLKW F_GETPIPE_SZ F_SETPIPE_SZ F_ADD_SEALS F_GET_SEALS"
_TERMINAL_IOCTLS = "TCSETS TCSETSW TCSETSF TCFLSH TIOCSWINSZ TIOCGPGRP TIOCSPGRP TIOCSCTTY TIOCNOTTY TIOCOUTQ"
# TIOCGPTN, TIOCSPTLCK, TIOCGPTPEER and termios2 for pseudo-terminals; SIOCGIF* to list network interfaces.
_PTY_IOCTLS = (0x80045430, 0x40045431, 0x5441, 0x802C542A, 0x402C542B, 0x402C542C, 0x402C542D)
_INTERFACE_IOCTLS = (0x8910, 0x8912, 0x8913, 0x8915, 0x8933)
_CLONE_NEW_ANYTHING = 0x7E020000
_LANDLOCK_WITH_SIGNALS = 6


def for_program(level: str, landlock_version: int) -> Filter:
    """The filter of any program at the level "namespaces" or "landlock", where it needs a `Broker`."""
    in_namespaces = level == "namespaces"
    flags = FilterFlag.NEW_LISTENER
    if flag_supported(flags | FilterFlag.WAIT_KILLABLE_RECV):  # a signal then interrupts fewer brokered calls
        flags |= FilterFlag.WAIT_KILLABLE_RECV
    rules = Filter(default=Action.ERRNO | errno.ENOSYS, flags=flags)
    for name in _known(" ".join([*_HARMLESS.values(), _CHANGES, _FOR_PROGRAMS])):
        rules.allow(name)
    _allow_opening(rules, may_truncate=in_namespaces or landlock_version >= _LANDLOCK_WITH_TRUNCATE)
    for name in _known(_BROKERED):
        (rules.allow if in_namespaces else rules.notify)(name)
    are_signals_kept_in = in_namespaces or landlock_version >= _LANDLOCK_WITH_SIGNALS
    for name in _known(_SIGNALS + " pidfd_send_signal" * are_signals_kept_in):
        (rules.allow if are_signals_kept_in else rules.notify)(name)
    _allow_fcntls(rules, f"{_FCNTLS} {_PROGRAM_FCNTLS}")
    for request in (
        *(getattr(termios, name) for name in f"{_IOCTLS} {_TERMINAL_IOCTLS}".split()),
        *_PTY_IOCTLS,
        *_INTERFACE_IOCTLS,
    ):
        rules.allow("ioctl", args=[(1, CmpOp.MASKED_EQ, request, 0xFFFFFFFF)])
    rules.errno("ioctl", errno.ENOTTY)
    rules.allow("clone", args=[(0, CmpOp.MASKED_EQ, 0, _CLONE_NEW_ANYTHING)])
    # It may add a filter of its own, but not a listener, which could answer in the broker's place.
    rules.allow("seccomp", args=[(1, CmpOp.MASKED_EQ, 0, int(FilterFlag.NEW_LISTENER))])
    for name in ("prlimit64", "sched_setaffinity"):
        rules.allow(name, args={0: 0})  # only on itself
    rules.allow("setpriority", args={0: os.PRIO_PROCESS, 1: 0})
    if in_namespaces:
        for name in _known(f"{_IN_NAMESPACES} socketpair"):
            rules.allow(name)
        # Not AF_VSOCK, for one, which no network namespace holds in.
        for family in (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6):
            rules.allow("socket", args={0: family})
        rules.allow("socket", args={0: socket.AF_NETLINK, 2: socket.NETLINK_ROUTE})
    rules.errno("socket", errno.ENETDOWN)  # "Network is down" tells the reader more than EPERM would
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):  # a datagram pair could send to any address
        rules.allow(
            "socketpair", args=[(0, CmpOp.EQ, socket.AF_UNIX), (1, CmpOp.MASKED_EQ, kind, _SOCKET_TYPE_MASK)]
        )
    for names, error in ((_IGNORED, 0), (_UNSUPPORTED, errno.EOPNOTSUPP), (_FORBIDDEN, errno.EPERM)):
        for name in _known(names):
            rules.errno(name, error)
    return rules


def _allow_fcntls(rules: Filter, commands: str) -> None:
    for command in commands.split():
        if hasattr(fcntl, command):  # a Python that was built against old headers lacks the newer ones
            rules.allow("fcntl", args={1: getattr(fcntl, command)})


def _allow_opening(rules: Filter, *, may_truncate: bool) -> None:
    """Allow open and, if something else decides where it may act, truncate."""
    for name in _known("open openat"):
        flags = 1 if name == "open" else 2
        # Older Landlock has no rule for truncating, and O_TRUNC works even on a file opened for reading.
        rules.allow(name, args=[(flags, CmpOp.MASKED_EQ, 0, os.O_TRUNC)])
        for mode in (os.O_WRONLY, os.O_RDWR):
            rules.allow(name, args=[(flags, CmpOp.MASKED_EQ, mode, os.O_ACCMODE)])
    if may_truncate:
        rules.allow("truncate")
