"""All the processes of one run, as the supervisor finds and kills them.

The supervisor is a subreaper, so an orphan becomes its child, and the family is simply its descendants.
"""

import contextlib
import io
import os
import signal
import time
from typing import NamedTuple

from safetools.gates.sandbox.process import kill_on_close


class Member(NamedTuple):
    pid: int
    parent: int
    group: int
    threads: int
    resident_pages: int


class Family:
    """Each process group of the run is tied to a pipe, and the kernel kills the group when that closes.

    So the run dies whole even if the supervisor is killed, and forking quickly cannot dodge the signal as it
    could a search of /proc. At the `landlock` level, the broker announces each new group before it exists. At
    the other, the first group holds process 1 of the namespace, with which all the rest die.
    """

    def __init__(self) -> None:
        self._pipes: list[tuple[int, list[io.FileIO]]] = []
        self._strangers: set[tuple[str, int]] = set()
        """Entries of /proc that are not ours, by name and inode. A reused process id gets a new inode."""

    def expect_group(self, leader: int) -> None:
        """Have the group that process `leader` leads, or is about to, killed with the rest."""
        for entry in [each for each in self._pipes if not _exists(each[0]) and not _exists(-each[0])]:
            self._pipes.remove(entry)
            _close(entry[1])
        reader, writer = os.pipe()
        pipe = [io.FileIO(reader, "r"), io.FileIO(writer, "w")]
        self._pipes.append((leader, pipe))
        kill_on_close(pipe, leader)

    def kill(self) -> None:
        """Kill every process, and wait until all are dead."""
        while self._pipes:
            _close(self._pipes.pop()[1])
        with contextlib.suppress(ChildProcessError):
            while True:
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    time.sleep(0.001)
                    # One that was changing its group at that very moment may have missed both signals.
                    for member in self.members():
                        with contextlib.suppress(ProcessLookupError):
                            os.kill(member.pid, signal.SIGKILL)

    def members(self) -> list[Member]:
        """The supervisor's descendants, found in /proc. Zombies count, since each holds a process id."""
        with os.scandir("/proc") as entries:
            present = {(entry.name, entry.inode()) for entry in entries if entry.name.isdigit()}
        self._strangers &= present
        found = {entry: member for entry in present - self._strangers if (member := _describe(entry[0]))}
        family = _descendants([*found.values()], {os.getpid()})
        # A process whose parent died during the search may be ours, so a stranger's parent must be one too.
        outside = _descendants([*found.values()], {0, *(int(name) for name, _ in self._strangers)})
        self._strangers |= {entry for entry, member in found.items() if member in outside - family}
        return list(family)


def _descendants(candidates: list[Member], ancestors: set[int]) -> set[Member]:
    found: set[Member] = set()
    while children := {each for each in candidates if each.parent in ancestors} - found:
        found |= children
        ancestors = {each.pid for each in children}
    return found


def _describe(pid: str) -> Member | None:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fields = file.read().rpartition(b")")[2].split()  # the name before it can hold anything
        return Member(int(pid), int(fields[1]), int(fields[2]), int(fields[17]), int(fields[21]))
    except (OSError, IndexError):
        return None


def _exists(target: int) -> bool:
    try:
        os.kill(target, 0)
    except OSError:
        return False
    return True


def _close(pipe: list[io.FileIO]) -> None:
    for end in pipe:
        end.close()
