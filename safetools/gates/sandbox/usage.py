"""Measuring what a run uses.

Without privilege, the kernel caps neither a family's memory nor a directory's size.
"""

import contextlib
import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence

from safetools.gates.sandbox.family import Family, Member
from safetools.gates.sandbox.plan import Caps

TICK_SECONDS = 0.02
THREADS_PER_PROCESS = 16
"""A run may have this many threads for each process that it may have."""

_BLOCK = 4096
_CROWD = 200
_WALK_SECONDS = 3
_UNLINKED_SECONDS = 0.2  # these may be in memory, where the file system's free space does not show them


class Watch:
    """Judges one run, whose first process leads `group`, against its caps.

    Call `exceeded` every TICK_SECONDS.
    """

    def __init__(self, caps: Caps, family: Family, writable: Sequence[str], group: int) -> None:
        self._group, self._tasks_at_start = group, tasks_on_machine()
        self._caps, self._family, self._writable = caps, family, writable
        self._free_at_start = self._free_at_walk = free_bytes(writable[0])
        self._room = caps.disk // 16
        """How much the file system may fill before the files are measured again."""
        self._named = 0
        """The bytes of the files that the last walk found."""
        self._next_walk = time.monotonic() + _WALK_SECONDS
        self._next_look = time.monotonic() + _UNLINKED_SECONDS

    def exceeded(self) -> str | None:
        """The name of a cap that the run is over, if there is one."""
        if tasks_on_machine() - self._tasks_at_start > max(self._caps.processes, _CROWD):
            # It may be a fork bomb, which would otherwise leave us no CPU time with which to count it.
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PGRP, self._group, 19)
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
        now, free = time.monotonic(), free_bytes(self._writable[0])
        must_walk = now >= self._next_walk or abs(self._free_at_walk - free) >= self._room
        if not must_walk and now < self._next_look:
            return False
        try:
            if must_walk:
                self._named = disk_usage(self._writable)
            used = self._named + _unlinked(members)
        except OSError:  # the run has made something unreadable, so all that was written meanwhile counts
            used = self._free_at_start - free
        if must_walk:
            self._free_at_walk, self._room = free, self._caps.disk - used
            self._next_walk = now + max(_WALK_SECONDS, 100 * (time.monotonic() - now))
        self._next_look = now + _UNLINKED_SECONDS
        return used > self._caps.disk


def tasks_on_machine() -> int:
    """How many threads exist, in all processes."""
    with open("/proc/loadavg", "rb", buffering=0) as file:
        return int(file.read().split()[3].partition(b"/")[2])


def free_bytes(path: str) -> int:
    status = os.statvfs(path)
    return status.f_bfree * status.f_frsize


def footprint(status: os.stat_result) -> int:
    """The bytes that an entry takes on disk. An empty one counts as a block, since it takes an inode."""
    return max(status.st_blocks * 512, _BLOCK)


def disk_usage(directories: Iterable[str]) -> int:
    """The bytes below these directories. Raises OSError if one cannot be listed."""
    return sum(map(footprint, statuses_below(directories)))


def statuses_below(directories: Iterable[str]) -> Iterator[os.stat_result]:
    """The status of every entry, at any depth. No symlink below the directories is followed."""
    pending = list(directories)
    while pending:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)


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
