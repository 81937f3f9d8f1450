"""Finding what a command changed in its copy. Every process of the command is dead by then."""

import contextlib
import os
import stat
from typing import NamedTuple

from safetools.errors import Refused
from safetools.gates.commands.entries import (
    CACHES,
    MOUNT_POINT_TIME,
    PACKAGE_CACHES,
    Entry,
    digest,
    role,
    stamp,
)
from safetools.gates.commands.mirror import MAX_FILES, is_executable, listing
from safetools.gates.commands.view import View
from safetools.gates.sandbox.usage import statuses_below
from safetools.guards.path.names import MAX_DEPTH

GIT_DROPPED = "a commit, or any other change to git's own files, is not kept. Ask the user to commit"
SHARED = "dependencies and very large files are read-only"
CACHE = "what is put in a cache directory, or in git's own, is not kept"


class Difference(NamedTuple):
    """`old` became `new`. Either may be None, and a change of kind is a deletion and a creation."""

    path: str
    old: Entry | None
    new: Entry | None
    refusal: str | None = None
    """Why it cannot go back to the workspace, if that is plain without asking the rules."""


class Survey:
    """One pass over the copy at `work`, which also makes the record agree with what is there now.

    So nothing has to be undone here: the next `Mirror` replaces whatever did not reach the workspace.
    """

    def __init__(self, work: str, view: View, real_caches: set[str]) -> None:
        self._work, self._masking, self._real_caches = work, view.masking, real_caches
        self._max_file_bytes = view.rules.settings.max_file_bytes
        self._caches: list[str] = []
        self.differences: list[Difference] = []

    def of(self, top: Entry) -> list[Difference]:
        """Raises OSError, and Refused if there are too many differences. The record is then of no use."""
        self._open_up("", os.lstat(self._work), stat.S_IRWXU)
        self._folder(top, "")
        self._find_moves_into_caches()
        return self.differences

    def _find_moves_into_caches(self) -> None:
        # A move keeps a file's inode, size and mtime. The inode alone could be a deleted file's, used again.
        olds = [each.old for each in self.differences if each.old and each.old.kind == "file"]
        gone = {old.ours[:3] for old in olds if old.ours}
        for path in (*self._caches, ".git") if gone else ():
            with contextlib.suppress(OSError):
                place = f"{self._work}/{path}"
                if not os.path.islink(place) and any(stamp(s)[:3] in gone for s in statuses_below([place])):
                    self._add(Difference(path, None, Entry("stray"), CACHE))

    def _folder(self, folder: Entry, prefix: str) -> None:
        known, found = folder.children, listing(f"{self._work}/{prefix}")
        if not prefix:
            found.pop(".git", None)  # `Copy` looks after that one
        for name in [name for name in known if name not in found]:
            self._deleted(prefix + name, known.pop(name))
        for name, status in found.items():
            old = known.get(name)
            if old and old.kind != "folder" and old.ours == stamp(status):
                continue
            path = prefix + name
            if old and old.kind in ("folder", "cache") and stat.S_ISDIR(status.st_mode):
                self._enter(old, path, status)
                continue
            new = known[name] = self._describe(path, status, folder)
            if old and old.kind == new.kind == "file":
                is_same = (old.digest, old.executable) == (new.digest, new.executable)
                # What looks the same when masked may have been meant to bring another secret.
                if is_same and not (old.masked and self._masking.is_ambiguous(self._read(path))):
                    old.ours = new.ours
                    known[name] = old
                else:
                    self._add(Difference(path, old, new))
                continue
            if old:
                self._deleted(path, old)
            if new.kind != "cache":
                self._add(
                    Difference(
                        path, None, new, self._refusal(path, status, folder) if new.kind == "stray" else None
                    )
                )
                self._enter(new, path, status)
        self._caches += [prefix + name for name, entry in known.items() if entry.kind == "cache"]

    def _enter(self, entry: Entry, path: str, status: os.stat_result) -> None:
        if entry.kind == "folder":
            self._open_up(path, status, stat.S_IRWXU)
            self._folder(entry, f"{path}/")

    def _describe(self, path: str, status: os.stat_result, parent: Entry) -> Entry:
        """A record of something new or changed."""
        name, ours = path.rpartition("/")[2], stamp(status)
        if stat.S_ISDIR(status.st_mode):
            self._open_up(path, status, stat.S_IRWXU)
            if name in CACHES or self._role(path) == "cache" or (parent.read_only and name in PACKAGE_CACHES):
                return Entry("cache", ours)
        if self._refusal(path, status, parent):
            return Entry("stray", ours)
        if stat.S_ISDIR(status.st_mode):
            closed = sum(bits for bits in (0o070, 0o007) if not status.st_mode & bits & 0o111)
            return Entry("folder", ours, widest_mode=parent.widest_mode & ~closed)
        self._open_up(path, status, stat.S_IRUSR)
        new = Entry("file", ours, digest=digest(self._read(path)), executable=is_executable(status))
        new.widest_mode = parent.widest_mode & status.st_mode | stat.S_IRWXU
        return new

    def _read(self, path: str) -> bytes:
        with open(f"{self._work}/{path}", "rb") as file:
            return file.read()

    def _refusal(self, path: str, status: os.stat_result, parent: Entry) -> str | None:
        is_empty = stat.S_ISDIR(status.st_mode) or not status.st_size
        if parent.read_only or (is_empty and status.st_mtime == MOUNT_POINT_TIME):
            return SHARED
        if stat.S_ISDIR(status.st_mode):
            if path in self._real_caches:
                return CACHE
            if path.count("/") + 1 >= MAX_DEPTH:
                return "it is nested too deep"
            return {"history": GIT_DROPPED, "dependencies": "dependencies cannot be installed"}.get(
                self._role(path)
            )
        if not stat.S_ISREG(status.st_mode):
            return "symlinks and special files are not kept"
        if status.st_size > self._max_file_bytes:
            return f"a file may have at most {self._max_file_bytes:,} bytes. Keep large ones in $TMPDIR"
        return None

    def _role(self, path: str) -> str:
        return role(path.rpartition("/")[2], os.listdir(f"{self._work}/{path}"))

    def _deleted(self, path: str, old: Entry) -> None:
        if old.kind == "shared" or old.read_only:
            self._add(Difference(path, old, None, SHARED))
        elif old.kind != "cache":
            for name, child in old.children.items():
                self._deleted(f"{path}/{name}", child)
            self._add(Difference(path, old, None))

    def _add(self, difference: Difference) -> None:
        self.differences.append(difference)
        if len(self.differences) > MAX_FILES:
            raise Refused("The command made far too many files, so nothing was changed.", "command.changes")

    def _open_up(self, path: str, status: os.stat_result, needed: int) -> None:
        """Give the owner back the permissions that we need. The entry is known not to be a symlink."""
        if status.st_mode & needed != needed:
            os.chmod(f"{self._work}/{path}", stat.S_IMODE(status.st_mode) | needed)
