"""Recording a change, and keeping what it replaces. `undoing` is the way back.

A change is recorded as open before anything is touched, and as done afterwards. An undo is open in the same
way while it runs. So a crash can only leave an open change, and undoing that one accepts every state between.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from hashlib import sha256

from safetools.errors import Refused, ToolError
from safetools.gates.caller import CALLER
from safetools.gates.deadline import Deadline
from safetools.gates.workspace import changes
from safetools.gates.workspace.files import File
from safetools.gates.workspace.journal import Change, Journal, now, remove
from safetools.gates.workspace.syncing import Sync, fsync
from safetools.gates.workspace.walk import Place
from safetools.guards.text import quote

_BLOCK = 4_096  # what even an empty file or a directory costs
_LOSING = ("replace", "delete")


def _on_disk(size: int) -> int:
    return (size // _BLOCK + 1) * _BLOCK


def stamp(status: os.stat_result) -> str:
    """What identifies an entry after a move: a file's size and time. Those of a directory do not last."""
    return "folder" if stat.S_ISDIR(status.st_mode) else f"{status.st_size} {status.st_mtime_ns}"


def new_change(action: str, path: str) -> Change:
    """An open change with a fresh id, made now by the calling conversation, if any."""
    caller = CALLER.get()
    return Change(os.urandom(6).hex(), now(), caller.id if caller else None, action, path)


def describe(place: Place, data: bytes | None = None, source: Place | None = None) -> Change:
    """The record of writing `data` to the place, of moving `source` there, or else of deleting it."""
    folders = max(len(place.parts) - len(place.folders), 0) if place.status is None else 0
    change = new_change("delete", place.path)._replace(folders=folders, added=folders * _BLOCK)
    if source is not None:
        return change._replace(action="move", source=source.path, after=stamp(source.existing()))
    if data is not None:
        action = "create" if place.status is None else "replace"
        added = change.added + _on_disk(len(data))
        return change._replace(action=action, after=sha256(data).hexdigest(), added=added)
    return change


def describe_folder(place: Place) -> Change:
    """The record of making a directory at the place."""
    change = describe(place)
    return change._replace(action="mkdir", folders=change.folders + 1, added=change.added + _BLOCK)


@contextlib.contextmanager
def keeping() -> Iterator[None]:
    """For a block that uses the store. An OSError becomes Refused: `file.no_space` or `file.not_kept`."""
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "the disk is full" if is_full else "its store cannot be used"
        raise Refused(
            f"Nothing was changed, because no way to undo it could be kept: {cause}. Tell the user.",
            code="file.no_space" if is_full else "file.not_kept",
            details={"cause": str(error), "setting": "undo"},
        ) from None


def keep(
    journal: Journal,
    change: Change,
    place: Place,
    quota: float,
    deadline: Deadline,
    sync: Sync = fsync,
) -> Change:
    """Record the change as open, and keep what it will replace: by a hard link, or else as a copy.

    Returns the change as recorded. Raises Refused if either fails, or if it would pass the quota.
    """
    with keeping():
        journal.check_quota(change.added, quota)
        journal.record(change, change.added)
    try:
        with keeping():
            day = journal.day(change.day)
            if change.action in _LOSING and not changes.link(place.parent, place.name, day, change.id):
                size = _on_disk(place.existing().st_size)
                journal.check_quota(0 if place.is_folder else size, quota)
                change = change._replace(added=change.added + size)
                journal.record(change, size)
                # Under another name until it is whole, so that half a copy is never put back.
                changes.copy(place.parent, place.name, day, f"{change.id}.part", deadline, sync)
                os.rename(f"{change.id}.part", change.id, src_dir_fd=day, dst_dir_fd=day)
    except ToolError:
        forget(journal, change, "failed")
        raise
    return change


@contextlib.contextmanager
def commit(journal: Journal, change: Change, place: Place, quota: int, deadline: Deadline) -> Iterator[None]:
    """Record the change and keep what is at the place, and only then run the block that makes the change.

    Raises Refused, with nothing changed, if that fails or would pass the quota.
    """
    with keeping():
        journal.expire()
    change = keep(journal, change, place, quota, deadline)
    try:
        if change.action in _LOSING:  # the change will outlast a power cut, so its record must too
            with keeping():
                journal.sync(change.day)
        yield
    except (ToolError, OSError):  # after any other exception the change may have been made, so it stays open
        forget(journal, change, "failed")
        raise
    with contextlib.suppress(OSError):  # an open change can be undone too
        journal.record(change._replace(state="done"))


def forget(journal: Journal, change: Change, state: str) -> None:
    """Record the change as failed or undone, give its bytes back to the quota, and delete what it kept."""
    with contextlib.suppress(OSError):
        # Its directories stay counted, because another file in them may keep them from being removed.
        journal.record(change._replace(state=state), change.folders * _BLOCK - change.added)
        for name in (change.id, f"{change.id}.part"):
            with contextlib.suppress(FileNotFoundError):
                remove(journal.day(change.day), name)


def pick(journal: Journal | None, id: str | None, conversation: str | None) -> Change:
    """The newest change that is not undone, with this id and conversation if given. Or raises Refused."""
    for change in journal.changes() if journal else ():
        is_live = change.state in ("open", "done")
        if is_live and id in (None, change.id) and conversation in (None, change.conversation):
            return change
    which = "There is no change" if id is None else f"There is no change {quote(id)}"
    others = "" if conversation is None else " in this conversation. A person can use `safetools undo`"
    raise Refused(f"{which} left to undo{others}.", code="file.nothing_to_undo")


def holds(file: File, change: Change) -> bool:
    """Whether the file has exactly the bytes that the change wrote."""
    return file.size < change.added and sha256(file.read(0, file.size)).hexdigest() == change.after
