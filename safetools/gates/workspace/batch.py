"""Many changes as one. `Workspace.apply` says how to use it, and `items` has what it takes and returns.

There are two rounds: first the deletions, which may free a name, and then everything else. A round prepares
each item: it checks it, records it as a step in the journal, keeps what it will replace, and writes its data
to a temporary file. Once all that is on the disk, the round lands each step by one rename or unlink.

So after a crash each step is either made or not, and is in the journal if it is. After a failure the steps
are taken back at once.
"""

import contextlib
import errno
import functools
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from safetools.errors import Refused, ToolError
from safetools.gates.caller import CALLER
from safetools.gates.deadline import Deadline
from safetools.gates.workspace import changes, moving, undo
from safetools.gates.workspace.access import Access
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import File
from safetools.gates.workspace.items import (
    ABSENT,
    Applied,
    Delete,
    Item,
    MakeFolder,
    Write,
    check_base,
    check_file,
    check_no_mask,
)
from safetools.gates.workspace.journal import Change, Journal
from safetools.gates.workspace.store import Store
from safetools.gates.workspace.syncing import Syncs, confirming, sync_folder
from safetools.gates.workspace.undoing import Undo
from safetools.gates.workspace.walk import Place
from safetools.guards.path.names import invalid
from safetools.guards.text import quote

# These are no fault of one item. To drop items for them would delete a moved file and not write its copy.
_STOP_ALL = (
    "file.quota",
    "file.no_space",
    "file.not_kept",
    "file.timeout",
    "file.no_root",
    "call.over_budget",
)


class _Abandoned(Exception):
    """An essential Write was dropped."""


@dataclass(eq=False)
class _Step:
    item: Item
    change: Change
    before: os.stat_result | None
    spare: str | None = None
    """The temporary file that holds the data of a Write."""
    state: str = "prepared"
    """Then `landed` or `discarded`."""


class Batch:
    """One run of `Workspace.apply`. The caller holds the workspace's lock."""

    def __init__(self, access: Access, store: Store, deadline: Deadline, *, drop: bool) -> None:
        self._access, self._store, self._deadline, self._drop = access, store, deadline, drop
        self._settings = access.rules.settings
        self._opened = contextlib.ExitStack()
        self._syncs = self._opened.enter_context(Syncs())
        self._head = undo.new_change("batch", ".")
        self._steps: list[_Step] = []
        self._dropped: list[tuple[Item, ToolError]] = []
        self._named: set[str] = set()  # the resolved paths of this round
        self._deleted: set[str] = set()
        caller = CALLER.get()
        self._bytes_left = caller.bytes_left() if caller and caller.bytes_left else math.inf

    @functools.cached_property
    def _journal(self) -> Journal:
        """Opened for the first step, so that a batch whose every item is refused makes no store."""
        return self._opened.enter_context(self._store.for_batch())

    def run(self, items: Sequence[Item]) -> Applied:
        deletions = [item for item in items if isinstance(item, Delete)]
        # Directories come last: a Write makes its own, even where `write` grants only the file.
        others = [item for kind in (Write, MakeFolder) for item in items if isinstance(item, kind)]
        with self._opened:
            try:
                self._round(sorted(deletions, key=self._depth, reverse=True))  # a directory after its content
                self._round(others)
            except Exception as error:
                self._roll_back()
                if isinstance(error, _Abandoned):
                    return Applied(None, [], self._dropped)
                raise
            landed = [step for step in self._steps if step.state == "landed"]
            self._close("done" if landed else "failed")
            self._sync_folders(landed)
        kept_as = self._head.id if landed and self._settings.undo else None
        return Applied(kept_as, [step.item for step in landed], self._dropped)

    def _depth(self, item: Delete) -> int:
        """How far below the root the item's path leads. 0 if the walk fails, as it will again later."""
        with contextlib.suppress(ToolError), self._access.place(item.path, follow=False, exact=True) as place:
            return len(place.parts)
        return 0

    def _round(self, items: Sequence[Item]) -> None:
        first = len(self._steps)
        self._named.clear()
        for item in items:
            with (
                self._attempt(item),
                self._access.place(item.path, follow=not isinstance(item, Delete), exact=True) as place,
            ):
                self._prepare(item, place)
        self._check_essentials()
        steps = [step for step in self._steps[first:] if step.state == "prepared"]
        if steps:
            with undo.keeping():
                self._journal.sync(self._head.day)
                self._syncs.flush()
        for step in steps:
            with self._attempt(step.item), self._discarding(step):
                self._land(step)
        self._check_essentials()

    def _check_essentials(self) -> None:
        if any(isinstance(item, Write) and item.essential for item, _ in self._dropped):
            raise _Abandoned

    @contextlib.contextmanager
    def _attempt(self, item: Item) -> Iterator[None]:
        """If the block fails, drop the item where that is allowed. Otherwise the error ends the batch."""
        self._deadline.check()
        try:
            with self._access.revealing_errors(item.path):
                yield
        except ToolError as error:
            if not self._drop or error.code in _STOP_ALL:
                raise
            # A copy, because the error's traceback holds the item's data.
            self._dropped.append((item, type(error)(error.message, error.code, error.details)))

    def _prepare(self, item: Item, place: Place) -> None:
        """Check an item, and make a step of it unless it has nothing to do. Raises ToolError if it fails."""
        if isinstance(item, MakeFolder):
            if place.status is not None and place.is_folder:
                return
            place.wants_folder = True
        self._access.check(place)
        if place.path in self._named:
            raise invalid(item.path, "another part of this change names the same file")
        if isinstance(item, Write):
            self._prepare_write(item, place)
        elif isinstance(item, MakeFolder):
            self._make_folder(item, place)
        elif place.status is not None:
            check_base(place, item.based_on)
            moving.check_entry(place)
            changes.check_writable(place)
            self._record(item, place, undo.describe(place))

    def _prepare_write(self, item: Write, place: Place) -> None:
        check_base(place, ABSENT if place.path in self._deleted else item.based_on)
        check_file(place)
        data = item.data() if callable(item.data) else item.data
        self._access.rules.check_size(item.path, len(data))
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            message = "Nothing was changed: these files would pass the run's budget of bytes written."
            raise Refused(message, "call.over_budget", {"setting": "bytes_written"})
        with contextlib.ExitStack() as stack:
            old, change = None, undo.describe(place, data)
            if place.status is not None:
                old = stack.enter_context(File(place.parent, place.name, place.path, self._deadline))
                change = change._replace(
                    mode=changes.new_mode(old.status, item.executable) & item.widest_mode
                )
            check_no_mask(item.path, data, old, self._settings.max_file_bytes)
            step = self._record(item, place, change)
            step.spare = changes.spare_name()
            with self._discarding(step), changes.new_parents(place, sync=self._syncs.add):
                changes.write_spare(
                    place.parent, step.spare, data, old, item.executable, self._syncs.add, item.widest_mode
                )

    def _make_folder(self, item: MakeFolder, place: Place) -> None:
        """A directory replaces nothing, so it is made at once, and later items can find it."""
        if place.status is not None:
            raise failure(errno.EEXIST, item.path)
        changes.check_new_names(place)
        step = self._record(item, place, undo.describe_folder(place))
        with self._discarding(step), changes.new_parents(place, sync=self._syncs.add):
            os.mkdir(place.name, dir_fd=place.parent)
        step.state = "landed"

    def _record(self, item: Item, place: Place, change: Change) -> _Step:
        """Put a step in the journal, and keep what it will replace. Raises Refused if either fails."""
        quota = self._settings.quota if self._settings.undo else math.inf
        change = change._replace(time=self._head.time, batch=self._head.id)
        if not self._steps:
            with undo.keeping():
                self._journal.expire()
                self._journal.check_quota(change.added, quota)
                self._journal.record(head := self._head._replace(path=change.path))
                self._head = head
        change = undo.keep(self._journal, change, place, quota, self._deadline, self._syncs.add)
        self._steps.append(_Step(item, change, place.status))
        self._named.add(place.path)
        return self._steps[-1]

    def _land(self, step: _Step) -> None:
        """Make a prepared step. Raises ToolError if another program has changed its path meanwhile."""
        # The path is walked again, because thousands of places cannot all be held open.
        with self._access.recorded(step.change.path) as place:
            place.asked = step.item.path
            if place.aliases:
                raise failure(errno.ESTALE, place.asked)
            if step.spare is not None:
                changes.rename_spare(place, step.spare, step.before)
            else:
                assert step.before is not None
                changes.delete(place, step.before)
                self._deleted.add(place.path)
            step.state = "landed"

    @contextlib.contextmanager
    def _discarding(self, step: _Step) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._discard(step)
            raise

    def _discard(self, step: _Step) -> None:
        """Remove what was prepared for a step that will not land."""
        step.state = "discarded"
        if step.spare is not None:
            with contextlib.suppress(ToolError), self._access.recorded(step.change.path) as place:
                with contextlib.suppress(OSError):
                    os.unlink(step.spare, dir_fd=place.parent)
                changes.remove_parents(place, step.change.folders)
        undo.forget(self._journal, step.change, "failed")

    def _roll_back(self) -> None:
        """Take back every step, with no deadline. Raises ToolError `file.partly_changed` if one remains."""
        remaining = []
        for step in reversed(self._steps):
            try:
                if step.state == "prepared":
                    self._discard(step)
                elif step.state == "landed":
                    Undo(self._access, self._journal).take_back(step.change)
            except (ToolError, OSError):
                remaining.append(step.change.path)
        if remaining:
            raise ToolError(
                f"The change failed, and {len(remaining)} of its paths could not be put back, such as "
                f"{quote(remaining[0])}. Tell the user.",
                "file.partly_changed",
                {"change": self._head.id},
            )
        self._close("failed")

    def _close(self, state: str) -> None:
        """Record how the batch ended."""
        if self._head.path != ".":  # otherwise it had no step, and is not in the journal
            with contextlib.suppress(OSError):  # a batch that stays open can be undone too
                self._journal.record(self._head._replace(state=state))

    def _sync_folders(self, landed: list[_Step]) -> None:
        """Raise ToolError `file.not_synced` unless the disk confirms each directory that changed."""
        one_in_each = {step.change.path.rpartition("/")[0]: step.change.path for step in landed}
        with confirming(self._head.path):
            for path in one_in_each.values():
                with contextlib.ExitStack() as stack:
                    try:
                        place = stack.enter_context(self._access.recorded(path))
                    except ToolError:  # its directory has become a file
                        continue
                    changes.sweep(place.parent)
                    sync_folder(place.parent, path, self._syncs.add)
            self._syncs.flush()
