"""The limits and grants of a function that runs in a worker process."""

import os
import sys
from collections.abc import Collection
from dataclasses import dataclass

from safetools import checks
from safetools.errors import ConfigError

MAX_MEMORY = checks.MAX_SIZE


@dataclass(frozen=True, kw_only=True)
class Isolation:
    """How far a function may go in its worker.

    timeout: seconds that one call may run. Starting a worker is not counted.
    memory: the worker's address space, Python's own included, in bytes or as in "256MB" or "1.5GB".
    read: files and folders that it may read, besides Python's installation and its own source files.
    write: files and folders that it may read and change.
    confine: False keeps the limits and gives up the kernel's rules, so that nothing needs a grant.
    fresh: True starts a new process for each call, so that no call can leave anything to the next.
    """

    timeout: float = 10
    memory: int | str = "256MB"
    read: Collection[str | os.PathLike[str]] = ()
    write: Collection[str | os.PathLike[str]] = ()
    confine: bool = True
    fresh: bool = False

    def __post_init__(self) -> None:
        checks.seconds("timeout", self.timeout)
        _size(self.memory)
        checks.flag("confine", self.confine)
        checks.flag("fresh", self.fresh)
        object.__setattr__(self, "read", _paths("read", self.read))
        object.__setattr__(self, "write", _paths("write", self.write))
        if not self.confine and (self.read or self.write):
            expected = "true when read or write is given, since nothing else enforces them"
            raise checks.wrong("confine", expected, self.confine)

    @property
    def memory_bytes(self) -> int:
        return _size(self.memory)


def check_installation() -> None:
    """Raise ConfigError if this program cannot start a worker, which is Python running a file of safetools.

    In a frozen application `sys.executable` is the application, which would start itself without end.
    """
    if getattr(sys, "frozen", False) or not os.path.isfile(__file__):
        raise ConfigError(
            "fetch_url and isolated tools run in a worker process, which cannot start from a zip or from a "
            "frozen application such as PyInstaller's. Install safetools as files, for a Python interpreter."
        )


def _size(value: object) -> int:
    return checks.size("memory", value, megabytes=64)


def _paths(key: str, value: object) -> tuple[str, ...]:
    """Absolute, so that a later change of the current folder cannot move a grant."""
    paths = (checks.path(f"each entry of {key}", item) for item in checks.items(key, value))
    return tuple(os.path.abspath(os.path.expanduser(path)) for path in paths)
