"""What the kernel enforces on a worker: resource limits, Landlock for files, and seccomp for the rest."""

import contextlib
import functools
import glob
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

# Files that the C library and the standard library read by themselves. None of them is secret.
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
def features() -> tuple[int, bool]:
    """The version of Landlock, 0 for none, and whether there is seccomp."""
    landlock, seccomp = 0, False
    if sys.platform == "linux":
        import landlockpy
        import seccompy

        # A container's seccomp profile may forbid even the calls that ask.
        with contextlib.suppress(OSError):
            landlock = landlockpy.abi_version()
        with contextlib.suppress(OSError):
            seccomp = sys.maxsize > 2**32 and seccompy.supported()
    return landlock, seccomp


def confinement() -> Level:
    """The strongest level that this kernel offers a worker."""
    return "full" if all(features()) else "partial" if any(features()) else "limits"


def _follow_parent(parent: int) -> None:
    """Kill this process group once the host has died. On Linux the kernel does it: see `process`."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def restrict(isolation: Isolation, level: Level, code: Iterable[str]) -> None:
    """Confine the calling process irreversibly, leaving the paths in `code` readable.

    Raises RuntimeError if it cannot give the `level` that the host expects.
    """
    landlock, seccomp = features()
    if isolation.confine and confinement() != level:
        raise RuntimeError(f"The host expects the confinement {level}, but the worker has {confinement()}.")
    if sys.platform != "linux":
        threading.Thread(target=_follow_parent, args=[os.getppid()], daemon=True).start()
    elif level != "limits" and len(glob.glob("/proc/self/task/*")) > 1:
        raise RuntimeError("A .pth file or sitecustomize started a thread, which would escape confinement.")
    if seccomp:
        from safetools.gates.sandbox import syscalls

        # Only Landlock can tell paths apart. Without it, a worker may write either everywhere or nowhere.
        read_only = not landlock and not isolation.write
        rules = syscalls.confining(landlock, read_only) if isolation.confine else syscalls.staying_in_group()
    if landlock and isolation.confine:
        _restrict_files([*code, *_SYSTEM_FILES, *_shared_libraries()], isolation)
    _set_limits(isolation.memory_bytes)
    if seccomp:
        rules.load()


def _set_limits(memory: int) -> None:
    """Cap memory and open files, and forbid core dumps."""
    import resource

    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_NOFILE: MAX_OPEN_FILES}
    # macOS maps hundreds of gigabytes into every process, and refuses a cap below that.
    if sys.platform != "darwin":
        limits[resource.RLIMIT_AS] = memory
    lower_limits(limits)


def lower_limits(limits: dict[int, int]) -> None:
    """Set resource limits for good. A lower inherited limit stays."""
    import resource

    for kind, wanted in limits.items():
        inherited = resource.getrlimit(kind)[1]
        limit = wanted if inherited == resource.RLIM_INFINITY else min(wanted, inherited)
        resource.setrlimit(kind, (limit, limit))


def _shared_libraries() -> list[str]:
    """The system's shared libraries, which extension modules load.

    /usr/lib is not granted whole, because applications keep their own files there too.
    """
    architecture = sysconfig.get_config_var("MULTIARCH") or "none"
    found = [f"/lib/{architecture}", f"/usr/lib/{architecture}"]
    folders = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", f"{sys.base_prefix}/lib"]
    for folder in {*map(os.path.realpath, folders), *os.environ.get("LD_LIBRARY_PATH", "/lib").split(":")}:
        found += filter(os.path.isfile, glob.glob(os.path.join(glob.escape(folder), "*.so*")))
    return found


def _restrict_files(needed: Iterable[str], isolation: Isolation) -> None:
    """Turn Landlock on: only `needed`, the current directory and the isolation's grants stay reachable."""
    from landlockpy import AccessFS, Ruleset, Scope

    read = AccessFS.READ_FILE | AccessFS.READ_DIR
    for_files = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
    # It may not create symlinks, devices or FIFOs, which could mislead or block the host when it opens them.
    write = read | for_files | AccessFS.REFER | AccessFS.MAKE_REG | AccessFS.MAKE_DIR
    write |= AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR
    readable = [*filter(os.path.exists, needed), *isolation.read]
    if os.getcwd() != "/":  # it is the root only if the host could make no temporary directory
        readable.append(os.curdir)
    # Whatever this kernel has a rule for is denied, the network included, unless it is allowed here.
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        for paths, access in ((readable, read), ([os.devnull, *isolation.write], write)):
            for path in paths:
                rules.allow_path(path, access if os.path.isdir(path) else access & for_files)
        rules.restrict()
