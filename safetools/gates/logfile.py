"""An append-only file that only its owner can read, shared by threads and processes."""

import errno
import os
import stat
import weakref

from safetools.errors import ConfigError

_FLAGS = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


class LogFile:
    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        self._torn = False
        try:
            self._fd = self._open()
        except OSError as error:
            raise ConfigError(f"The log {self.path} cannot be opened: {error.strerror}") from None
        weakref.finalize(self, os.close, self._fd).atexit = False
        self._opened = os.fstat(self._fd)

    def __reduce__(self) -> tuple[type["LogFile"], tuple[str]]:
        return LogFile, (self.path,)

    def _open(self) -> int:
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        fd = os.open(self.path, _FLAGS, 0o600)
        try:
            mode = os.fstat(fd).st_mode
            if os.name == "posix" and stat.S_ISREG(mode) and mode & 0o077:
                os.fchmod(fd, 0o600)
        except OSError:
            os.close(fd)
            raise
        return fd

    def follow_rotation(self) -> None:
        """Reopen a log that was moved or deleted, where lines would otherwise vanish without an error."""
        try:
            if os.path.samestat(os.stat(self.path), self._opened):
                return
        except FileNotFoundError:
            pass
        fresh = self._open()
        try:
            # The number stays the same, so another thread never writes to a closed or reused descriptor.
            os.dup2(fresh, self._fd, inheritable=False)
            self._opened = os.fstat(fresh)
        finally:
            os.close(fresh)

    def append(self, line: bytes) -> None:
        """One `write` a line: under O_APPEND the kernel does not interleave it with another's."""
        data = b"\n" + line + b"\n" if self._torn else line + b"\n"
        self._torn = os.write(self._fd, data) < len(data)
        if self._torn:
            raise OSError(errno.ENOSPC, "only part of a line was written")
