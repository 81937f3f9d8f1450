"""The one commit point, which keeps what a change replaces, and the way back.

A change is recorded as open before anything is touched, and as done afterwards. An undo is open in the same
way while it runs. So a crash can only leave an open change, and undoing that one accepts every state between.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator
from hashlib import sha256

from safetools.errors import Refused, ToolError
from safetools.gates.caller import CALLER
from safetools.gates.workspace import changes
from safetools.gates.workspace.files import Deadline, File, version
from safetools.gates.workspace.journal import Change, Journal, now, remove
from safetools.gates.workspace.walk import Place
from safetools.guards.text import quote

_BLOCK = 4_096  # what even an empty file or a folder costs


class ExactPlace(Place):
    """The place of a name that the journal recorded, which a similar name must not stand in for."""

    def _lookalike(self, step: str) -> None:
        return None


def _on_disk(size: int) -> int:
    return (size // _BLOCK + 1) * _BLOCK


def _stamp(status: os.stat_result) -> str:
    """What a move leaves as it is. A folder's own size and time change with what it holds."""
    return "folder" if stat.S_ISDIR(status.st_mode) else f"{status.st_size} {status.st_mtime_ns}"


def describe(place: Place, data: bytes | None = None, source: Place | None = None) -> Change:
    """The record of writing `data` to the place, of moving `source` there, or else of deleting it."""
    caller = CALLER.get()
    folders = max(len(place.parts) - len(place.folders), 0) if place.status is None else 0
    change = Change(
        os.urandom(6).hex(), now(), caller.id if caller else None, "delete", place.path, None, folders
    )
    added = folders * _BLOCK
    if source is not None:
        return change._replace(
            action="move", source=source.path, after=_stamp(source.existing()), added=added
        )
    if data is not None:
        action = "create" if place.status is None else "replace"
        return change._replace(
            action=action, after=sha256(data).hexdigest(), added=added + _on_disk(len(data))
        )
    return change


def not_kept(error: OSError) -> ToolError:
    cause = "the disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "its store cannot be used"
    return Refused(
        f"Nothing was changed, because no way to undo it could be kept: {cause}. Tell the user.",
        code="file.no_space" if "full" in cause else "file.not_kept",
        details={"cause": str(error), "setting": "undo"},
    )


@contextlib.contextmanager
def commit(journal: Journal, change: Change, place: Place, quota: int, deadline: Deadline) -> Iterator[None]:
    """Record the change and keep what is at the place, and only then run the block that makes the change.

    Raises Refused, with nothing changed, if that fails or would pass the quota.
    """
    recorded = False
    try:
        try:
            journal.expire()
            journal.check_quota(change.added, quota)
            loses = change.action in ("replace", "delete")
            journal.record(change, change.added, sync=loses)  # the change itself will outlast a power cut
            recorded, day = True, journal.day(change.day)
            if loses and not changes.link(place.parent, place.name, day, change.id):
                size = _on_disk(place.existing().st_size)
                journal.check_quota(0 if place.is_folder else size, quota)
                change = change._replace(added=change.added + size)
                journal.record(change, size)
                # Under another name until it is whole, so that half a copy is never put back.
                changes.copy(place.parent, place.name, day, f"{change.id}.part", deadline)
                os.rename(f"{change.id}.part", change.id, src_dir_fd=day, dst_dir_fd=day)
        except OSError as error:
            raise not_kept(error) from None
        yield
    except (ToolError, OSError):
        if recorded:  # after any other exception the change may have been made, so it stays open
            _forget(journal, change, "failed")
        raise
    with contextlib.suppress(OSError):  # an open change can be undone too
        journal.record(change._replace(state="done"))


def _forget(journal: Journal, change: Change, state: str) -> None:
    with contextlib.suppress(OSError):
        # Its folders stay counted: another file may be keeping them.
        journal.record(change._replace(state=state), change.folders * _BLOCK - change.added)
        for name in (change.id, f"{change.id}.part"):
            with contextlib.suppress(FileNotFoundError):
                remove(journal.day(change.day), name)


def pick(journal: Journal | None, id: str | None, conversation: str | None) -> Change:
    """The newest change that is not undone, and has the id and the conversation, where those are given."""
    for change in journal.changes() if journal else ():
        is_live = change.state in ("open", "done")
        if is_live and id in (None, change.id) and conversation in (None, change.conversation):
            return change
    which = "There is no change" if id is None else f"There is no change {quote(id)}"
    others = "" if conversation is None else " in this conversation. A person can use `safetools undo`"
    raise Refused(f"{which} left to undo{others}.", code="file.nothing_to_undo")


def changed_since(change: Change) -> Refused:
    return Refused(
        f"{quote(change.path)} has been changed since, so nothing was undone. A person can pick a change "
        "with `safetools undo`, the later ones of a file first.",
        code="file.changed_since",
    )


def holds(file: File, change: Change) -> bool:
    """Whether the file has exactly the bytes that the change wrote."""
    return file.size < change.added and sha256(file.read(0, file.size)).hexdigest() == change.after


class Undo:
    """Takes back one change. `find` gives the place of a recorded path, if the rules let it be changed."""

    def __init__(
        self,
        journal: Journal,
        change: Change,
        find: Callable[[str], contextlib.AbstractContextManager[Place]],
        deadline: Deadline,
    ) -> None:
        self._journal, self._change, self._find, self._deadline = journal, change, find, deadline
        self._day = journal.day(change.day)

    def run(self, move: Callable[[Place, Place], object]) -> None:
        """Raises Refused if the place is not as the change left it. `move` renames under the rules."""
        change = self._change
        with self._find(change.path) as place:
            if change.source is not None:
                with self._find(change.source) as source:
                    self._move_back(place, source, move)
            else:
                self._restore(place)
            changes.remove_parents(place, change.folders)
        _forget(self._journal, change, "undone")

    def _begin(self, can_undo: bool, is_as_before: bool) -> bool:
        """Whether there is anything to do. Only a change that a crash left open may need nothing."""
        if is_as_before and self._change.state == "open":
            return False
        if not can_undo:
            raise changed_since(self._change)
        self._journal.record(self._change._replace(state="open"))
        return True

    def _restore(self, place: Place) -> None:
        change, current = self._change, place.status
        if change.action == "create":
            is_writable = current is not None and bool(current.st_mode & 0o222)
            if self._begin(is_writable and self._is_as_written(place), current is None):
                os.unlink(place.name, dir_fd=place.parent)
                changes.sync_folder(place.parent, change.path)
            return
        kept = changes.status_of(self._day, change.id)
        if change.action == "delete":
            can_undo = current is None
        else:
            can_undo = self._is_as_written(place) and _has_same_access(current, kept)
        if current is None or kept is None:
            is_as_before = current is not None
        else:  # by its size and time if it was kept as a copy
            is_as_before = os.path.samestat(kept, current) or (
                not can_undo and _stamp(kept) == _stamp(current)
            )
        if self._begin(can_undo and kept is not None, is_as_before):
            with changes.new_parents(place, check_names=False):
                changes.restore(self._day, change.id, place, self._deadline)
            changes.sync_folder(place.parent, change.path)

    def _is_as_written(self, place: Place) -> bool:
        if place.status is None or not stat.S_ISREG(place.status.st_mode):
            return False
        with File(place.parent, place.name, place.path, self._deadline) as file:
            return holds(file, self._change)

    def _move_back(self, place: Place, source: Place, move: Callable[[Place, Place], object]) -> None:
        moved, there = place.status, source.status
        # Where letter case is ignored, both names lead to the one file.
        is_free = there is None or (moved is not None and version(moved) == version(there))
        can_undo = moved is not None and _stamp(moved) == self._change.after and is_free
        if self._begin(can_undo, there is not None and not can_undo):
            try:
                move(place, source)
            except Refused:  # by the rules, before anything has moved
                self._journal.record(self._change)
                raise


def _has_same_access(current: os.stat_result | None, kept: os.stat_result | None) -> bool:
    """Whether the file has the mode that its change gave it, and its old owner and group, or else ours."""
    if current is None or kept is None or (current.st_mode ^ kept.st_mode) & 0o777:
        return False
    return current.st_uid in (kept.st_uid, os.geteuid()) and current.st_gid in (kept.st_gid, os.getegid())
