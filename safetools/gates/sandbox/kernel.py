"""What the kernel enforces on a worker: resource limits, Landlock for files, and seccomp for the rest."""

import contextlib
import functools
import glob
import io
import mimetypes
import os
import signal
import sys
import sysconfig
import threading
import time
from collections.abc import Iterable
from typing import Literal

from safetools.spec.isolation import Isolation

Level = Literal["full", "partial", "limits"]
"""Landlock and seccomp; one of the two; or neither."""

MAX_OPEN_FILES = 256

# What the C library and the standard library read unasked. None of it is secret.
_SYSTEM_FILES = (
    "/dev/urandom",
    "/etc/ld.so.cache",
    "/etc/localtime",
    *map(str, mimetypes.knownfiles),
    "/usr/lib/locale",
    "/usr/share/zoneinfo",
    f"{sys.base_prefix}/share/zoneinfo",
)


@functools.cache
def _features() -> tuple[int, bool]:
    """The version of Landlock, 0 for none, and whether there is seccomp."""
    landlock, seccomp = 0, False
    if sys.platform == "linux":
        import landlockpy
        import seccompy

        # A container may forbid the question itself.
        with contextlib.suppress(OSError):
            landlock = landlockpy.abi_version()
        with contextlib.suppress(OSError):
            seccomp = sys.maxsize > 2**32 and seccompy.supported()
    return landlock, seccomp


def confinement() -> Level:
    """The most that this machine can give."""
    return "full" if all(_features()) else "partial" if any(_features()) else "limits"


def kill_on_close(pipe: Iterable[io.FileIO], group: int) -> None:
    """In the host: have Linux kill a process group when this pipe closes, as it does if the host dies.

    Closing either end signals the owner of the other. The worker holds neither, so it cannot opt out.
    PR_SET_PDEATHSIG would spare the worker's children, and fire when the thread that started it ends.
    """
    if sys.platform == "linux":
        import fcntl

        for end in pipe:
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
            # Last, because gVisor signals the owner of a writable pipe as soon as O_ASYNC is set.
            fcntl.fcntl(end, fcntl.F_SETOWN, -group)


def _follow_parent(parent: int) -> None:
    """Elsewhere, the worker has to watch for itself."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def restrict(isolation: Isolation, level: Level, code: Iterable[str]) -> None:
    """In the worker, for good. Raises rather than give less than `level`."""
    landlock, seccomp = _features()
    if isolation.confine and confinement() != level:
        raise RuntimeError(f"The host expects the confinement {level}, but the worker has {confinement()}.")
    if sys.platform != "linux":
        threading.Thread(target=_follow_parent, args=[os.getppid()], daemon=True).start()
    elif level != "limits" and len(glob.glob("/proc/self/task/*")) > 1:
        raise RuntimeError("A .pth file or sitecustomize started a thread, which would escape confinement.")
    if seccomp:
        from safetools.gates.sandbox import syscalls

        # Without Landlock nothing can tell one path from another, so it is all of them or none.
        read_only = not landlock and not isolation.write
        rules = syscalls.confining(landlock, read_only) if isolation.confine else syscalls.staying_in_group()
    if landlock and isolation.confine:
        _restrict_files([*code, *_SYSTEM_FILES, *_shared_libraries()], isolation)
    _set_limits(isolation.memory_bytes)
    if seccomp:
        rules.load()


def _set_limits(memory: int) -> None:
    import resource

    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_NOFILE: MAX_OPEN_FILES}
    # macOS maps hundreds of gigabytes into every process, and refuses a cap below that.
    if sys.platform != "darwin":
        limits[resource.RLIMIT_AS] = memory
    for kind, wanted in limits.items():
        inherited = resource.getrlimit(kind)[1]
        limit = wanted if inherited == resource.RLIM_INFINITY else min(wanted, inherited)
        resource.setrlimit(kind, (limit, limit))


def _shared_libraries() -> list[str]:
    """Extension modules link to these. Applications live under /usr/lib too, so it is not granted whole."""
    architecture = sysconfig.get_config_var("MULTIARCH") or "none"
    found = [f"/lib/{architecture}", f"/usr/lib/{architecture}"]
    folders = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", f"{sys.base_prefix}/lib"]
    for folder in {*map(os.path.realpath, folders), *os.environ.get("LD_LIBRARY_PATH", "/lib").split(":")}:
        found += filter(os.path.isfile, glob.glob(os.path.join(glob.escape(folder), "*.so*")))
    return found


def _restrict_files(needed: Iterable[str], isolation: Isolation) -> None:
    from landlockpy import AccessFS, Ruleset, Scope

    read = AccessFS.READ_FILE | AccessFS.READ_DIR
    for_files = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
    # No links, devices or pipes: the host would stumble on them later.
    write = read | for_files | AccessFS.REFER | AccessFS.MAKE_REG | AccessFS.MAKE_DIR
    write |= AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR
    readable = [*filter(os.path.exists, needed), *isolation.read]
    if os.getcwd() != "/":  # where the host could make no empty folder
        readable.append(os.curdir)
    # Whatever this kernel has a rule for is denied, the network included, unless it is allowed here.
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        for paths, access in ((readable, read), ([os.devnull, *isolation.write], write)):
            for path in paths:
                rules.allow_path(path, access if os.path.isdir(path) else access & for_files)
        rules.restrict()
