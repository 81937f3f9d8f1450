"""Opening one bare name in a folder that is already open, and reading it within a deadline."""

import errno
import os
import stat
import time

from safetools.errors import Refused
from safetools.gates.workspace.failures import failure
from safetools.guards.text import quote


class Deadline:
    """Threads cannot be stopped, so every loop checks this."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + seconds

    def check(self) -> None:
        if time.monotonic() > self._end:
            raise Refused(
                f"Stopped after {self._seconds:g} seconds. Nothing was changed. Ask for less, or try again.",
                code="file.timeout",
                details={"setting": "timeout"},
            )


def open_folder(parent: int, name: str) -> int:
    return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)


def release(fd: int) -> None:
    """Close what was only read. The descriptor is gone even if this fails, and nothing can have been lost."""
    try:  # noqa: SIM105 (contextlib.suppress costs as much as the call)
        os.close(fd)
    except OSError:
        pass


def version(status: os.stat_result) -> str:
    """Differs once a file has been written to or replaced, and stays the same when it is moved."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def check_regular(mode: int, asked: str) -> None:
    if not stat.S_ISREG(mode):
        if stat.S_ISDIR(mode):
            raise failure(errno.EISDIR, asked)
        message = f"{quote(asked)} is a pipe, a socket or a device. Only regular files can be used."
        raise Refused(message, code="file.not_regular")


class File:
    """A regular file, open for reading. Use it in a `with` block. `path` is relative to the root."""

    def __init__(self, parent: int, name: str, path: str, deadline: Deadline) -> None:
        self.path = path
        self.deadline = deadline
        # The caller saw a regular file. If a FIFO or a terminal has taken its place, these flags keep the
        # open harmless, and the descriptor is checked before anything is read.
        self.fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=parent)
        try:
            self.status = os.fstat(self.fd)
            check_regular(self.status.st_mode, path)
        except BaseException:
            release(self.fd)
            raise
        self.size = self.status.st_size
        self.version = version(self.status)

    def __enter__(self) -> "File":
        return self

    def __exit__(self, *_: object) -> None:
        # The number may soon belong to another file, which a late read must not reach.
        fd, self.fd = self.fd, -1
        release(fd)

    def read(self, start: int, count: int) -> bytes:
        """`count` bytes, or fewer at the end. What was appended after opening is not read."""
        self.deadline.check()
        count = min(count, self.size - start)
        data = b""
        try:
            while len(data) < count and (more := os.pread(self.fd, count - len(data), start + len(data))):
                data += more
        except OSError as error:
            raise failure(error.errno, self.path) from None
        return data
