"""Makes one of the workspace's calls to the operating system fail, or be the last that a process makes."""

import contextlib
import errno
import fcntl
import itertools
import os
import signal

import pytest

from safetools import ToolError
from safetools.gates.workspace import changes, host
from safetools.guards.path.imports import Python

CHANGING_CALLS = """
    open write mkdir rmdir unlink link symlink rename fchmod fchown chown utime setxattr removexattr
"""
OS_CALLS = """
    open close stat fstat readlink pread write fsync mkdir rmdir unlink link rename scandir listdir fchmod
    fchown listxattr symlink chown utime
"""


@contextlib.contextmanager
def fault_at(number, fault, exclusive_rename=True):
    """Gives the list of calls that were made."""
    made = []

    def failing(name, real):
        def call(*arguments, **keywords):
            made.append(name)
            if len(made) != number:
                return real(*arguments, **keywords)
            if name == "close":  # The descriptor is gone whatever close reports.
                real(*arguments)
            return fault()

        return call

    rename = failing(
        "renameat2", changes._exclusive_rename() if exclusive_rename else lambda *_: errno.ENOSYS
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(host, "find_python", lambda _: Python())
        patch.setattr(changes, "_exclusive_rename", lambda: rename)
        patch.setattr(fcntl, "flock", failing("flock", fcntl.flock))
        patch.setattr(os, "fsync", lambda _: None)
        for name in filter(lambda name: hasattr(os, name), OS_CALLS.split()):
            patch.setattr(os, name, failing(name, getattr(os, name)))
        yield made


def killed_at(number, work):
    """Run `work` in a child that is killed just before that call. False if it ended first."""
    if (child := os.fork()) == 0:
        try:
            with fault_at(number, lambda: os.kill(os.getpid(), signal.SIGKILL)):
                work()
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@contextlib.contextmanager
def without_hard_links():
    """As when the undo store is on another file system."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(changes, "link", lambda *_: False)
        yield


class _Halted(BaseException):
    pass


def halted_at(number, work):
    """`killed_at`, without the cost of a fork. From that call on, none that could change the disk is made.

    Only such calls are counted, since a kill between any two others leaves the same state.
    """
    made = itertools.count(1)

    def halting(name, real):
        def call(*arguments, **keywords):
            if (name != "open" or arguments[1] & os.O_CREAT) and next(made) >= number:
                raise _Halted
            return real(*arguments, **keywords)

        return call

    rename = halting("renameat2", changes._exclusive_rename())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(changes, "_exclusive_rename", lambda: rename)
        patch.setattr(os, "fsync", lambda _: None)
        for name in filter(lambda name: hasattr(os, name), CHANGING_CALLS.split()):
            patch.setattr(os, name, halting(name, getattr(os, name)))
        try:
            with contextlib.suppress(ToolError):
                work()
        except _Halted:
            return True
    return False
