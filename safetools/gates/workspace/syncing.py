"""Getting many files onto the disk with few waits."""

import ctypes
import os

from safetools.gates.workspace.files import release

_FEW = 32


class Syncs:
    """Use it in a `with` block: `add` each descriptor, and `flush` before relying on any of them.

    The first few get an fsync at once. On Linux the rest share one syncfs for each file system, because
    thousands of fsyncs would take many seconds. For a few, syncfs is the slower: it also waits for whatever
    other programs have written.
    """

    def __init__(self) -> None:
        self._syncfs = getattr(ctypes.CDLL(None, use_errno=True), "syncfs", None)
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
        """Raises OSError if the disk does not confirm."""
        for fd in self._waiting.values():
            if self._syncfs and self._syncfs(fd):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.__exit__()
