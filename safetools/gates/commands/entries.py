"""The record of what a copy holds, and the names that decide how a directory is treated."""

import hashlib
import os
import stat
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import BinaryIO, Literal

from safetools.gates.sandbox.plan import open_exactly

PACKAGES = frozenset(
    {
        "node_modules",
        "site-packages",
        "dist-packages",
        "bower_components",
        "__pypackages__",
        ".pnpm-store",
        ".eggs",
    }
)
"""Directories of installed packages."""
CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})
"""With any directory that holds a CACHEDIR.TAG, these go neither into a copy nor back out of it."""
PACKAGE_CACHES = frozenset({".cache", ".vite", ".vite-temp", ".tmp"})
"""Where build tools keep what they made of the project, secrets included, inside node_modules."""
HISTORIES = frozenset({".git", ".hg", ".svn", ".jj", ".bzr"})

MOUNT_POINT_TIME = 1
"""The mtime of an empty mount point, by which it is known if a command moves the directory around it."""

_SAME_TICK_NS = 20_000_000

Stamp = tuple[int, int, int, int]


def stamp(status: os.stat_result) -> Stamp:
    """Differs once an entry has changed in any way. Unlike the other times, ctime cannot be set back."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def settled_stamp(status: os.stat_result) -> Stamp | None:
    """`stamp`, or None if the entry is so fresh that another change could still get the same times."""
    tick = _SAME_TICK_NS if status.st_ctime_ns % 10**9 else 2 * 10**9  # some file systems count in seconds
    return None if 0 <= time.time_ns() - status.st_ctime_ns < tick else stamp(status)


def open_regular(path: str) -> BinaryIO:
    """Open a file by its real, absolute path. Raises OSError if it is special or a symlink leads to it."""
    fd = open_exactly(path)
    try:
        if not stat.S_ISREG(os.fstat(fd).st_mode):
            raise OSError(f"{path} is not a regular file")
        return open(f"/proc/self/fd/{fd}", "rb")
    finally:
        os.close(fd)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def role(name: str, holds: Collection[str]) -> Literal["dependencies", "history", "cache", "ordinary"]:
    """What a directory is, by its name and the names in it.

    Environments and bare repositories have any name.
    """
    if name.lower() in HISTORIES or all(each in holds for each in ("HEAD", "objects", "refs")):
        return "history"
    if name in PACKAGES or "pyvenv.cfg" in holds or "conda-meta" in holds:
        return "dependencies"
    return "cache" if name in CACHES or "CACHEDIR.TAG" in holds else "ordinary"


Kind = Literal["file", "folder", "link", "shared", "cache", "stray"]
"""shared: a mount point or symlink that stands for something real.

stray: to be removed before the next run.
"""


@dataclass(slots=True)
class Entry:
    """One name in a copy, as it was when we last looked."""

    kind: Kind
    ours: Stamp | None = None
    """Of the entry in the copy."""
    real: Stamp | None = None
    """Of the real entry that it mirrors. None if that must be looked at again."""
    version: str = ""
    """Of the real entry, for `Workspace.apply` to notice a newer save."""
    digest: bytes = b""
    executable: bool = False
    masked: bool = False
    widest_mode: int = 0o777
    """Of what a command wrote: the permissions that its mode, and the new directories above it, leave."""
    children: dict[str, "Entry"] = field(default_factory=dict)
    read_only: bool = False
    """Whether it stands for a directory of dependencies, as a mount point or as a folder of symlinks."""
