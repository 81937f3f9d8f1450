"""Opening one bare name in a directory that is already open, and reading it within a deadline."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator

from safetools.errors import Refused
from safetools.gates.deadline import Deadline
from safetools.gates.workspace.failures import failure
from safetools.guards.text import quote


def time_limit(seconds: float) -> Deadline:
    """The deadline of an operation that starts now. Once it has passed, it raises Refused `file.timeout`."""
    message = f"Stopped after {seconds:g} seconds. Nothing was changed. Ask for less, or try again."
    return Deadline.after(seconds, lambda: Refused(message, "file.timeout", {"setting": "timeout"}))


def open_folder(parent: int, name: str) -> int:
    """Open a directory. Raises OSError for anything else, a symlink to a directory included."""
    return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)


def quietly(tidy: Callable[..., object], *arguments: object, **keywords: object) -> None:
    """Call `tidy` and ignore an OSError, so that a failure to clean up does not hide the real outcome."""
    with contextlib.suppress(OSError):
        tidy(*arguments, **keywords)


def release(fd: int) -> None:
    """Close a descriptor and ignore an error, since it is closed either way. Not for unsynced data."""
    quietly(os.close, fd)


@contextlib.contextmanager
def listing(parent: int, name: str = ".") -> Iterator[tuple[int, list[str]]]:
    """Open a directory, and give its descriptor and its names.

    Even "." is opened again, because listing moves a descriptor's position and threads share the root's.
    """
    folder = open_folder(parent, name)
    try:
        yield folder, os.listdir(folder)
    finally:
        release(folder)


def status_of(folder: int, name: str) -> os.stat_result | None:
    """The status of an entry, with no symlink followed. None if there is no such entry."""
    try:
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None


def version(status: os.stat_result) -> str:
    """A text that changes when the file is written to or replaced, but not when it is moved."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def check_regular(mode: int, asked: str) -> None:
    """Raise ToolError for a directory, and Refused for anything else that is not a regular file."""
    if not stat.S_ISREG(mode):
        if stat.S_ISDIR(mode):
            raise failure(errno.EISDIR, asked)
        message = f"{quote(asked)} is a pipe, a socket or a device. Only regular files can be used."
        raise Refused(message, code="file.not_regular")


class File:
    """A regular file, open for reading. Use it in a `with` block. `path` is relative to the root.

    Raises OSError if it cannot be opened or is a symlink, and ToolError if it is not a regular file.
    """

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
        # Forget the descriptor's number, or a late read could reach the next file that gets it.
        fd, self.fd = self.fd, -1
        release(fd)

    def read(self, start: int, count: int) -> bytes:
        """Read `count` bytes from `start`, or fewer at the end. What was appended after opening is not read.

        Raises Refused once the deadline has passed, and ToolError if the read fails.
        """
        self.deadline.check()
        count = min(count, self.size - start)
        data = b""
        try:
            while len(data) < count and (more := os.pread(self.fd, count - len(data), start + len(data))):
                data += more
        except OSError as error:
            raise failure(error.errno, self.path) from None
        return data
