"""Taking a change back. The journal is not trusted, so every path passes the rules like any other change."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import PurePosixPath

from safetools.errors import Refused, ToolError
from safetools.gates.deadline import Deadline
from safetools.gates.workspace import changes, moving, undo
from safetools.gates.workspace.access import Access
from safetools.gates.workspace.files import File, listing, status_of, time_limit, version
from safetools.gates.workspace.journal import Change, Journal
from safetools.gates.workspace.syncing import sync_folder
from safetools.gates.workspace.walk import Place
from safetools.guards.path.names import fold
from safetools.guards.text import quote

_Inodes = set[tuple[int, int]]


def changed_since(change: Change) -> Refused:
    return Refused(
        f"{quote(change.path)} has been changed since, so nothing was undone. A person can pick a change "
        "with `safetools undo`, the later ones of a file first.",
        code="file.changed_since",
    )


class Undo:
    """One undo. The caller holds the workspace's lock.

    Each file has its own deadline, so that no batch is too large to take back.
    """

    def __init__(self, access: Access, journal: Journal) -> None:
        self._access, self._journal = access, journal

    def run(self, change: Change) -> None:
        """Take back a change. Raises Refused, with nothing changed, if a path has changed or is forbidden."""
        if change.action == "batch":
            steps = [step for step in reversed(change.steps) if step.state != "undone"]
            self._check_steps(steps)
            self._journal.record(change._replace(state="open", added=0))
            for step in steps:
                self.take_back(step._replace(state="open"))
            undo.forget(self._journal, change._replace(added=0), "undone")
        elif change.source is not None:
            with self._find(change, change.path) as place, self._find(change, change.source) as source:
                changes.sweep(place.parent)
                self._move_back(change, place, source)
                changes.remove_parents(place, change.folders)
            undo.forget(self._journal, change, "undone")
        else:
            self.take_back(change)

    def take_back(self, change: Change) -> None:
        """Take back one write, deletion or new directory."""
        with self._find(change, change.path) as place:
            if change.batch is None:  # `_check_steps` has swept for a batch
                changes.sweep(place.parent)
            if change.action == "mkdir":
                with contextlib.suppress(OSError):  # it stays if someone has put something in it
                    os.rmdir(place.name, dir_fd=place.parent)
            elif self._is_in_effect(change, place):
                self._reopen(change)
                self._restore(change, place)
            changes.remove_parents(place, change.folders - (change.action == "mkdir"))
        undo.forget(self._journal, change, "undone")

    @contextlib.contextmanager
    def _find(self, change: Change, path: str) -> Iterator[Place]:
        """The place of one of the change's paths. Raises Refused unless the rules let it be changed now."""
        with self._access.recorded(path) as place:
            if place.aliases:  # a directory on the way has become a symlink
                raise changed_since(change)
            place.wants_folder |= self._is_of_folder(change)
            self._access.check(place)
            yield place

    def _is_of_folder(self, change: Change) -> bool:
        """Whether the change made, moved or deleted a directory, which a pattern such as "out/" grants."""
        kept = self._kept(change) if change.action == "delete" else None
        was_deleted = kept is not None and stat.S_ISDIR(kept.st_mode)
        return was_deleted or change.action == "mkdir" or change.after == "folder"

    def _kept(self, change: Change) -> os.stat_result | None:
        return status_of(self._journal.day(change.day), change.id)

    def _deadline(self) -> Deadline:
        return time_limit(self._access.rules.settings.timeout)

    def _reopen(self, change: Change) -> None:
        """Record that the undo has begun, so that it can be run again after a crash."""
        if change.state != "open":
            self._journal.record(change._replace(state="open"))

    def _check_steps(self, steps: list[Change]) -> None:
        """Raise Refused unless every step can be taken back, in this order.

        A deleted entry's name may now be taken by what the batch made afterwards. That will be gone by then.
        """
        made: _Inodes = set()
        new_files: set[str] = set()
        swept: _Inodes = set()
        for step in steps:
            try:
                with self._find(step, step.path) as place:
                    if (parent := _inode(os.fstat(place.parent))) not in swept:
                        swept.add(parent)
                        changes.sweep(place.parent)
                    self._check_step(step, place, made)
            except ToolError as error:
                if error.code != "file.not_folder":
                    raise
                # It was in a directory that is now a file, which is right only if the batch made that file.
                if new_files.isdisjoint(map(str, PurePosixPath(fold(step.path)).parents)):
                    raise changed_since(step) from None
                self._access.rules.check_write(
                    step.path, tuple(step.path.split("/")), self._access.python, self._is_of_folder(step)
                )
            if step.action == "create":
                new_files.add(fold(step.path))

    def _check_step(self, step: Change, place: Place, made: _Inodes) -> None:
        """Raise Refused if the step cannot be taken back. Add what it made to `made`."""
        if place.status is not None and step.action != "mkdir" and _all_in(made, place.parent, place.name):
            place.status = None
        if step.action != "mkdir":
            self._is_in_effect(step, place)
        if place.status is not None and step.action == ("mkdir" if place.is_folder else "create"):
            made.add(_inode(place.status))
        first_made = len(place.parts) - step.folders + (step.action == "mkdir")
        made.update(_inode(os.fstat(folder)) for folder in place.folders[max(first_made, 1) :])

    def _is_in_effect(self, change: Change, place: Place) -> bool:
        """True if the place is as the change left it. False if a crash came before it took effect.

        Raises Refused otherwise.
        """
        current = place.status
        if change.action == "create":
            is_writable = current is not None and bool(current.st_mode & 0o222)
            return _decide(change, is_writable and self._is_as_written(change, place), current is None)
        kept = self._kept(change)
        if change.action == "delete":
            can_undo = current is None
        else:
            can_undo = self._is_as_written(change, place) and _has_same_access(current, kept, change.mode)
        if current is None or kept is None:
            is_as_before = current is not None
        else:  # a file that was kept as a copy is known by its size and time
            is_as_before = os.path.samestat(kept, current) or (
                not can_undo and undo.stamp(kept) == undo.stamp(current)
            )
        return _decide(change, can_undo and kept is not None, is_as_before)

    def _is_as_written(self, change: Change, place: Place) -> bool:
        if place.status is None or not stat.S_ISREG(place.status.st_mode):
            return False
        with File(place.parent, place.name, place.path, self._deadline()) as file:
            return undo.holds(file, change)

    def _restore(self, change: Change, place: Place) -> None:
        if change.action == "create":
            os.unlink(place.name, dir_fd=place.parent)
        else:
            with changes.new_parents(place):
                changes.restore(self._journal.day(change.day), change.id, place, self._deadline())
        sync_folder(place.parent, change.path)

    def _move_back(self, change: Change, place: Place, source: Place) -> None:
        moved, there = place.status, source.status
        # Where letter case is ignored, both names lead to the one file.
        is_free = there is None or (moved is not None and version(moved) == version(there))
        can_undo = moved is not None and undo.stamp(moved) == change.after and is_free
        if _decide(change, can_undo, there is not None and not can_undo):
            self._reopen(change)
            try:
                moving.move(self._access, place, source, store=None)
            except Refused:  # by the rules, before anything has moved
                self._journal.record(change)
                raise


def _decide(change: Change, can_undo: bool, is_as_before: bool) -> bool:
    """Whether there is anything to do. Only a change that a crash left open may need nothing."""
    if is_as_before and change.state == "open":
        return False
    if not can_undo:
        raise changed_since(change)
    return True


def _inode(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _all_in(inodes: _Inodes, parent: int, name: str) -> bool:
    """Whether the entry is one of `inodes`, and so is everything below it."""
    status = os.stat(name, dir_fd=parent, follow_symlinks=False)
    if _inode(status) not in inodes or not stat.S_ISDIR(status.st_mode):
        return _inode(status) in inodes
    with listing(parent, name) as (folder, names):
        return all(_all_in(inodes, folder, child) for child in names)


def _has_same_access(current: os.stat_result | None, kept: os.stat_result | None, mode: int | None) -> bool:
    """Whether the file has the mode that its change gave it, and its old owner and group, or else ours."""
    if (
        current is None
        or kept is None
        or (current.st_mode ^ (kept.st_mode if mode is None else mode)) & 0o777
    ):
        return False
    return current.st_uid in (kept.st_uid, os.geteuid()) and current.st_gid in (kept.st_gid, os.getegid())
