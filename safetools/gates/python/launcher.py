"""The program that confines its own process, and then becomes the interpreter. Linux only.

`confine` copies this source into a script. It runs once for each call of run_python, so it imports next to
nothing: the host has already built the rules. Any failure ends the process before the interpreter starts.
"""

import ctypes
import posix
import resource

_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 22, 38
_SECCOMP_MODE_FILTER = 2
_LANDLOCK_RESTRICT_SELF = 446  # the same number on every architecture
_INSTRUCTION_BYTES = 8


class _Program(ctypes.Structure):
    """The kernel's `sock_fprog`."""

    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def _call(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*map(ctypes.c_long, arguments)) != 0:
        raise OSError(ctypes.get_errno(), f"{function}{arguments} failed")


def launch(argv: list[str], ruleset: int | None, seccomp: bytes | None, limits: dict[int, int]) -> None:
    """Run `argv` with no environment, and no descriptor but stdin and stdout. Raises OSError.

    ruleset: the descriptor of a Landlock ruleset.
    seccomp: a compiled filter.
    limits: the value of each resource limit.
    """
    posix.setsid()
    posix.chdir("/")
    for kind, wanted in limits.items():
        inherited = resource.getrlimit(kind)[1]
        limit = wanted if inherited == resource.RLIM_INFINITY else min(wanted, inherited)
        resource.setrlimit(kind, (limit, limit))
    descriptors = [int(name) for name in posix.listdir("/proc/self/fd")]
    null = posix.open("/dev/null", posix.O_WRONLY)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if ruleset is not None:
        _call("syscall", _LANDLOCK_RESTRICT_SELF, ruleset, 0)
    posix.dup2(null, 2)  # The host's stderr may be a terminal or a log.
    posix.closerange(3, max(descriptors) + 1)
    if seccomp is not None:
        program = _Program(len(seccomp) // _INSTRUCTION_BYTES, seccomp)
        _call("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program), 0, 0)
    posix.execve(argv[0], argv, {})
