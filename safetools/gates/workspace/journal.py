"""The undo store: a journal of changes, and the files that they replaced. docs/undo.md has its format.

Whoever uses it holds the workspace's lock. Its content is not trusted, since a repository can bring a store
of its own: an undo is checked against the rules like any other change.
"""

import collections
import contextlib
import json
import os
import re
import stat
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from safetools.errors import Refused
from safetools.gates.workspace.files import open_folder, release

STORE = ".safetools"
KEEP_DAYS = 7
RESERVE = 1_000_000
"""How far past the quota the records of moves and deletions may go, so that a model can still tidy up."""

_FORMAT = "undo-v1"
_JOURNAL = "journal.jsonl"
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_ID = re.compile(r"[0-9a-f]{12}")
_TOTAL = re.compile(rb'(?s:.*)"total": (\d+)\}')
_TAIL_BYTES = 65_536  # more than the longest line, which a kill may have left without its total


class Change(NamedTuple):
    """One change to a workspace."""

    id: str
    time: str
    """In UTC, as in `2027-01-02T15:04:05Z`."""
    conversation: str | None
    """The conversation's id. None for a change that the host made itself."""
    action: str
    """`create`, `replace`, `delete`, `move` or `batch`. A step of a batch may also be a `mkdir`."""
    path: str
    """For a batch, the path of its first step."""
    source: str | None = None
    """Where a moved entry was before."""
    folders: int = 0
    """How many of the folders above `path` were made for it. A `mkdir` counts its own too."""
    after: str = ""
    """What it left at `path`: the SHA-256 of what was written, or the size and time of what was moved."""
    added: int = 0
    """The bytes that it counts against the quota."""
    state: str = "open"
    """`done`, `undone`, `failed`, or `open` if a crash cut the change or its undo short."""
    mode: int | None = None
    """The permission bits that a step gave to the file that it replaced."""
    batch: str | None = None
    """The id of the batch that this is a step of."""
    steps: tuple[Any, ...] = ()
    """The steps of a batch, in order. Each is a Change."""

    @property
    def day(self) -> str:
        return self.time[:10]


def now(days_ago: int = 0) -> str:
    """The time in the form of `Change.time`, which sorts as text."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - days_ago * 86_400))


class Journal:
    """The store `name` in the folder `parent`, open for one operation. Use it in a `with` block.

    Raises OSError if it cannot be opened, or is missing and `create` is false.
    """

    def __init__(self, parent: int, name: str, create: bool) -> None:
        self._create = create
        self._days: dict[str, int] = {}
        self._usages: dict[str, tuple[int, int]] = {}
        with contextlib.ExitStack() as opened:
            self._opened = opened
            store = self._enter(parent, name)
            status = os.fstat(store)
            if os.geteuid() not in (status.st_uid, 0):
                raise PermissionError("the undo store belongs to another user")
            if status.st_mode & 0o077:
                os.fchmod(store, 0o700)
            if create and not os.access(_FORMAT, os.F_OK, dir_fd=store):
                self._write(store, ".gitignore", b"*\n")
            self._folder = self._enter(store, _FORMAT)
            self._opened = opened.pop_all()

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def _enter(self, parent: int, name: str) -> int:
        """Open a directory of the store until the journal closes. It is made first if `create` is set."""
        try:
            folder = open_folder(parent, name)
        except FileNotFoundError:
            if not self._create:
                raise
            os.mkdir(name, 0o700, dir_fd=parent)
            folder = open_folder(parent, name)
        self._opened.callback(release, folder)
        return folder

    def day(self, day: str) -> int:
        """The open folder that holds a day's journal, and what its changes replaced, each under its id."""
        if day not in self._days:
            self._days[day] = self._enter(self._folder, day)
        return self._days[day]

    def _listed_days(self) -> list[str]:
        return sorted(filter(_DAY.fullmatch, os.listdir(self._folder)), reverse=True)

    @staticmethod
    def _open(folder: int, name: str, flags: int) -> int:
        """Open a regular file of the store, or raise OSError. A planted symlink could lead anywhere."""
        fd = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)
        try:
            if not stat.S_ISREG(os.fstat(fd).st_mode):
                raise PermissionError(f"{name} in the undo store is not a regular file")
        except BaseException:
            release(fd)
            raise
        return fd

    def _write(self, folder: int, name: str, data: bytes, sync: bool = False) -> None:
        fd = self._open(folder, name, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        try:
            while data:
                data = data[os.write(fd, data) :]
            if sync:
                os.fsync(fd)
        finally:
            release(fd)

    def _tail(self, day: str, count: int | None) -> tuple[bytes, int]:
        """The last `count` bytes of a day's journal, or all of them, and its size."""
        try:
            fd = self._open(self.day(day), _JOURNAL, os.O_RDONLY)
        except FileNotFoundError:
            return b"", 0
        try:
            size = os.fstat(fd).st_size
            return os.pread(fd, count or size, max(size - (count or size), 0)), size
        finally:
            release(fd)

    def _usage(self, day: str) -> tuple[int, int]:
        """The bytes that a day's changes have added, as its last whole line says, and its journal's size."""
        if day not in self._usages:
            tail, size = self._tail(day, _TAIL_BYTES)
            found = _TOTAL.match(tail)
            self._usages[day] = int(found[1]) if found else 0, size
        return self._usages[day]

    def expire(self) -> None:
        """Delete the days whose every change is over KEEP_DAYS old. Nothing else ever leaves the store."""
        oldest = now(KEEP_DAYS)[:10]
        for day in self._listed_days():
            if day < oldest:
                with contextlib.suppress(OSError):  # the next change tries again
                    for name in os.listdir(self.day(day)):
                        remove(self.day(day), name)
                    os.rmdir(day, dir_fd=self._folder)

    def check_quota(self, added: int, quota: float) -> None:
        """Raise Refused if adding this many bytes would take the kept days past the quota.

        A change that adds nothing, such as a deletion, may use the RESERVE for its record.
        """
        used = sum(sum(self._usage(day)) for day in self._listed_days())
        if used + added > quota + (0 if added else RESERVE):
            raise Refused(
                f"This would pass the limit of {quota:,} bytes that may be added in {KEEP_DAYS} days, with "
                "the earlier versions that are kept. Nothing was changed. Write less, or tell the user.",
                code="file.quota",
                details={"setting": "quota"},
            )

    def record(self, change: Change, added: int = 0) -> None:
        """Append the change as it now stands, which has added this many more bytes, or fewer if negative."""
        total, size = self._usage(change.day)
        total = max(total + added, 0)
        fields = {name: getattr(change, name) for name in _REQUIRED}
        fields |= {name: value for name in _OPTIONAL if (value := getattr(change, name)) is not None}
        # The line break comes first, to end a line that a kill or a full disk has cut short.
        line = b"\n" + json.dumps({**fields, "total": total}).encode()
        del self._usages[change.day]  # unknown, if the write fails
        self._write(self.day(change.day), _JOURNAL, line)
        self._usages[change.day] = total, size + len(line)

    def sync(self, day: str) -> None:
        """Wait until the day's records are on the disk."""
        self._write(self.day(day), _JOURNAL, b"", sync=True)

    def changes(self) -> Iterator[Change]:
        """Every change that is kept, newest first. A line that is cut short or malformed is skipped."""
        for day in self._listed_days():
            latest = {}
            for line in self._tail(day, None)[0].split(b"\n"):
                with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
                    change = _parse(json.loads(line), day)
                    latest[change.id] = change
            by_batch = collections.defaultdict(list)
            for change in latest.values():
                by_batch[change.batch].append(change)
            for change in reversed(by_batch[None]):
                yield _with_steps(change, by_batch[change.id]) if change.action == "batch" else change


def _with_steps(batch: Change, steps: list[Change]) -> Change:
    """Put a batch together. An open step is done once its batch is, which saves a line for each."""
    steps = [step for step in steps if step.state != "failed"]
    if batch.state == "done":
        steps = [step._replace(state="done") if step.state == "open" else step for step in steps]
    path = steps[0].path if steps else batch.path
    return batch._replace(path=path, added=sum(step.added for step in steps), steps=tuple(steps))


_REQUIRED = Change._fields[: Change._fields.index("mode")]
_OPTIONAL = ("mode", "batch")


def _parse(fields: dict[str, Any], day: str) -> Change:
    """The change that a line of this day's journal holds. Raises ValueError, LookupError or TypeError."""
    values = {name: fields[name] for name in _REQUIRED}
    values.update({name: fields.get(name) for name in _OPTIONAL})
    change = Change(**values)
    well_typed = all(isinstance(value, Change.__annotations__[name]) for name, value in values.items())
    if not well_typed or not _ID.fullmatch(change.id) or change.day != day:
        raise ValueError("not a change")
    if change.batch is not None and change.source is not None:
        raise ValueError("a batch holds no move")
    return change


def remove(folder: int, name: str) -> None:
    """Delete a file, a symlink or an empty directory."""
    is_folder = stat.S_ISDIR(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode)
    (os.rmdir if is_folder else os.unlink)(name, dir_fd=folder)
