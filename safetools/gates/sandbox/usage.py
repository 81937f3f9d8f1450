"""Measuring what a run uses.

Without privilege, the kernel caps neither a family's memory nor a directory's size.
"""

import contextlib
import os
import stat
import time
from collections.abc import Iterable, Sequence

from safetools.gates.sandbox.family import Family, Member
from safetools.gates.sandbox.plan import Caps

TICK_SECONDS = 0.02
THREADS_PER_PROCESS = 16
"""A run may have this many threads for each process that it may have."""

_BLOCK = 4096


class Watch:
    """Judges one run against its caps. Call `exceeded` every TICK_SECONDS."""

    def __init__(self, caps: Caps, family: Family, writable: Sequence[str]) -> None:
        self._caps, self._family, self._writable = caps, family, writable
        self._free_at_start = self._free_at_walk = free_bytes(writable[0])
        self._room = caps.disk // 16
        """How much the file system may fill before the files are measured again."""
        self._next_walk = time.monotonic() + 0.25

    def exceeded(self) -> str | None:
        """The name of a cap that the run is over, if there is one."""
        members, caps = self._family.members(), self._caps
        threads = sum(each.threads for each in members)
        if len(members) > caps.processes or threads > caps.processes * THREADS_PER_PROCESS:
            return "processes"
        # The resident sizes are cheap, but count a shared page once for each process.
        if sum(map(_resident, members)) > caps.memory and sum(map(_proportional, members)) > caps.memory:
            return "memory"
        return "disk" if self._is_disk_exceeded(members) else None

    def _is_disk_exceeded(self, members: list[Member]) -> bool:
        """Walking the files is slow, so it is done when the file system has filled, and otherwise rarely."""
        started, free = time.monotonic(), free_bytes(self._writable[0])
        if started < self._next_walk and abs(self._free_at_walk - free) < self._room:
            return False
        try:
            used = disk_usage(self._writable) + _unlinked(members)
        except OSError:  # the run has made something unreadable, so all that was written meanwhile counts
            used = self._free_at_start - free
        self._free_at_walk, self._room = free, self._caps.disk - used
        self._next_walk = started + max(0.25, 50 * (time.monotonic() - started))
        return used > self._caps.disk


def free_bytes(path: str) -> int:
    status = os.statvfs(path)
    return status.f_bfree * status.f_frsize


def footprint(status: os.stat_result) -> int:
    """The bytes that an entry takes on disk. An empty one counts as a block, since it takes an inode."""
    return max(status.st_blocks * 512, _BLOCK)


def disk_usage(directories: Iterable[str]) -> int:
    """The bytes below these directories. Raises OSError if one cannot be listed."""
    total, pending = 0, list(directories)
    while pending:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    total += footprint(entry.stat(follow_symlinks=False))
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
    return total


def _unlinked(members: list[Member]) -> int:
    """The bytes of files that are open and have no name: deleted ones, and those of memfd_create."""
    sizes = {}
    for member in members:
        if not member.resident_pages:  # a zombie, whose descriptors only root may list
            continue
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for fd in os.listdir(f"/proc/{member.pid}/fd"):
                with contextlib.suppress(FileNotFoundError):
                    status = os.stat(f"/proc/{member.pid}/fd/{fd}")
                    if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                        sizes[status.st_dev, status.st_ino] = footprint(status)
    return sum(sizes.values())


def _resident(member: Member) -> int:
    return member.resident_pages * os.sysconf("SC_PAGESIZE")


def _proportional(member: Member) -> int:
    """A process's memory, with each shared page divided among its users.

    Its resident size if that is hidden.
    """
    try:
        with open(f"/proc/{member.pid}/smaps_rollup", "rb") as lines:
            return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(b"Pss:"))
    except PermissionError:
        return _resident(member)
    except OSError:
        return 0 if os.path.exists("/proc/self/smaps_rollup") else _resident(member)
