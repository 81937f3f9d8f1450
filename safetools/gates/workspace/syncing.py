"""Waiting for the disk, so that a change outlasts a power cut."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator

from safetools.errors import ToolError
from safetools.gates.workspace.failures import UNSUPPORTED
from safetools.gates.workspace.files import release
from safetools.guards.text import quote

_FEW = 32

Sync = Callable[[int], None]
"""Gets an open file or directory onto the disk: `fsync`, or a batch's `Syncs.add`."""


def fsync(fd: int) -> None:
    os.fsync(fd)


@contextlib.contextmanager
def confirming(asked: str) -> Iterator[None]:
    """For a sync after a change. An OSError becomes `file.not_synced`, which says the change was made."""
    try:
        yield
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            message = f"{quote(asked)} was changed, but the disk did not confirm it. Tell the user."
            raise ToolError(message, code="file.not_synced", details={"errno": error.errno}) from None


def sync_folder(folder: int, asked: str, sync: Sync = fsync) -> None:
    """Sync a directory in which the path `asked` has been changed. Raises as `confirming` does."""
    with confirming(asked):
        sync(folder)


@functools.cache
def _syncfs() -> Sync | None:
    """Linux's syncfs, which syncs the whole file system that holds a descriptor. None on other systems."""
    import ctypes  # slow to import, and reading never needs it

    libc = ctypes.CDLL(None, use_errno=True)

    def syncfs(fd: int) -> None:
        if libc.syncfs(fd):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    return syncfs if hasattr(libc, "syncfs") else None


class Syncs:
    """Syncs many files with few waits. In a `with` block, `add` each descriptor and then `flush`.

    The first few get an fsync at once. On Linux the rest share one syncfs for each file system, because
    thousands of fsyncs would take many seconds. For a few, syncfs is the slower: it also waits for whatever
    other programs have written.
    """

    def __init__(self) -> None:
        self._syncfs = _syncfs()
        self._count = 0
        self._waiting: dict[int, int] = {}  # a descriptor for each device

    def __enter__(self) -> "Syncs":
        return self

    def __exit__(self, *_: object) -> None:
        while self._waiting:
            release(self._waiting.popitem()[1])

    def add(self, fd: int) -> None:
        self._count += 1
        if self._count <= _FEW or self._syncfs is None:
            os.fsync(fd)
        elif (device := os.fstat(fd).st_dev) not in self._waiting:
            self._waiting[device] = os.dup(fd)

    def flush(self) -> None:
        """Wait until all that was added is on the disk. Raises OSError if the disk does not confirm it."""
        for fd in self._waiting.values():
            (self._syncfs or fsync)(fd)
        self.__exit__()
