"""One directory, and the operations that a model may ask for in it."""

import contextlib
import dataclasses
import errno
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

from safetools.errors import ConfigError, ToolError
from safetools.gates.deadline import Deadline
from safetools.gates.workspace import changes, host, moving, undo
from safetools.gates.workspace.access import Access
from safetools.gates.workspace.batch import Batch
from safetools.gates.workspace.diff import diff
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import File, check_regular, time_limit
from safetools.gates.workspace.items import Applied, Item, check_file
from safetools.gates.workspace.journal import Change
from safetools.gates.workspace.lock import locked
from safetools.gates.workspace.root import Root
from safetools.gates.workspace.seen import Seen
from safetools.gates.workspace.store import Store
from safetools.gates.workspace.syncing import sync_folder
from safetools.gates.workspace.tree import Tree
from safetools.gates.workspace.undoing import Undo
from safetools.gates.workspace.walk import Place, reveal
from safetools.guards.path.rules import MAX_FILE_BYTES, QUOTA, TIMEOUT, FileSettings, Rules

HostPath = str | os.PathLike[str]


class Workspace:
    """Holds its root open, and touches nothing outside it. `file_tools` describes the settings.

    Each method takes a path as a model wrote it. It raises `Refused` if a rule says no, and `ToolError` for
    any other failure. A change returns the resolved path, relative to the root.

    Inside a tool's call, a change makes the conversation private if its outcome says something about the
    workspace: a resolved or suggested name, or a failure caused by what is there. Reading does not, so a tool
    that reads must declare the effect `private`.
    """

    def __init__(
        self,
        root: HostPath,
        *,
        write: bool | Sequence[str] = False,
        deny: Sequence[str] = (),
        lift: Sequence[str] = (),
        protect: Sequence[HostPath] = (),
        max_file_bytes: int = MAX_FILE_BYTES,
        timeout: float = TIMEOUT,
        private: bool = True,
        undo: bool | HostPath = True,
        quota: int = QUOTA,
    ) -> None:
        """Raises ConfigError for a wrong setting, for a root that cannot be opened, and on Windows."""
        # FileSettings checks each value, and turns a path object into a string.
        given = FileSettings(root, write, deny, lift, protect, max_file_bytes, timeout, private, undo, quota)  # type: ignore[arg-type]
        if not os.supports_dir_fd or not hasattr(os, "O_NOFOLLOW"):
            raise ConfigError(
                "The file tools need Linux or macOS: without dir_fd, paths cannot be kept inside a folder "
                "safely. On Windows, use WSL, or leave [files] out of the policy."
            )
        try:
            self._root = Root(given.root)
        except (OSError, ValueError) as error:
            raise ConfigError(f"root must be a folder that can be opened: {error}") from None
        self._protecting = threading.Lock()
        # Absolute, so that a copy in another process means the same files.
        folder = os.path.abspath(given.undo) if isinstance(given.undo, str) else None
        self.settings = dataclasses.replace(
            given, root=self._root.path, protect=(), undo=folder or given.undo
        )
        self.protect(*given.protect, *filter(None, [folder]))
        self._store = Store(self._root, self.settings)

    def __reduce__(self) -> tuple[Callable[[], "Workspace"], tuple[()]]:
        return functools.partial(Workspace, **vars(self.settings)), ()

    def protect(self, *paths: str) -> None:
        """Treat these host paths as secrets too, from now on. Nothing takes that back."""
        added = [spelling for path in paths for spelling in host.spellings(path)]
        with self._protecting:
            protected = tuple(dict.fromkeys([*self.settings.protect, *added]))
            narrowed = dataclasses.replace(self.settings, protect=protected)
            self._rules = os.getpid(), Rules(narrowed, (self._root.real, narrowed.root))
            self.settings = narrowed

    @property
    def rules(self) -> Rules:
        """The rules, which a forked child builds again.

        RE2 holds a mutex while it matches. If another thread held one at the fork, it would stay locked.
        """
        pid, rules = self._rules
        if pid != os.getpid():
            self._protecting = threading.Lock()
            self.protect()
            return self._rules[1]
        return rules

    def check(self, path: str, *, write: bool = False) -> None:
        """Raise Refused if the rules forbid the path as spelt. It follows no symlink, so it only explains."""
        self.rules.check(path, write=write, python=host.find_python(self._root.real))

    def open(self, path: str, *, suggest: bool = True) -> File:
        """Open a regular file of any size. With `suggest`, the error for a missing one has similar names."""
        with Place(self._root.current(), self.rules, path) as place:
            if place.status is None and not suggest:
                raise failure(errno.ENOENT, path)
            return self._open(place)

    def read(self, path: str) -> bytes:
        """The whole file, with no secret masked. Raises Refused if it is over `max_file_bytes`."""
        with self.open(path) as file:
            self.rules.check_size(path, file.size)
            return file.read(0, file.size)

    def tree(self, path: str = ".") -> Tree:
        """What the model may see below a directory, or else the one file that is named."""
        return Tree(Place(self._root.current(), self.rules, path), self.rules, self._deadline())

    def seen(self) -> Seen:
        """What the calling conversation has seen of these files."""
        return Seen(self._root.real)

    def write(
        self,
        path: str,
        data: bytes,
        *,
        overwrite: bool = False,
        instead: Callable[[File], bytes] | None = None,
    ) -> str:
        """Create a file, or replace it if `overwrite`. For one that exists, `instead` may give other data."""
        seen = self.seen()
        with self._changing(path) as (place, _):
            if place.is_folder:
                raise failure(errno.EISDIR, path)
            if place.status is None:
                seen.wrote(place.path, self._put(place, data, None))
                return place.path
            check_regular(place.status.st_mode, path)
            if overwrite:
                with self._open(place) as old:
                    seen.wrote(place.path, self._put(place, instead(old) if instead else data, old))
                return place.path
            if place.path not in seen:
                reveal(self.rules)
        # Raised outside the block, so that a file which the model already knows does not make it private.
        raise failure(errno.EEXIST, path, " To replace it, set overwrite to true.")

    def edit(self, path: str, change: Callable[[File], bytes]) -> str:
        """Replace a file with what `change` makes of it. No other change to the workspace comes between."""
        with self._changing(path) as (place, _), self._open(place) as old:
            self.rules.check_size(path, old.size)
            self.seen().edited(old, self._put(place, change(old), old))
            return place.path

    def delete(self, path: str) -> str:
        """Delete a file, a symlink or an empty directory."""
        with self._changing(path, follow=False) as (place, _):
            moving.check_entry(place)
            changes.check_writable(place)
            with self._store.commit(place):
                changes.delete(place, place.existing())
            sync_folder(place.parent, path)
            return place.path

    def move(self, source: str, destination: str) -> tuple[str, str]:
        """Give a file, a symlink or a directory a name that is not taken."""
        with (
            self._changing(source, destination, follow=False) as (old, access),
            access.place(destination, follow=False) as new,
        ):
            moving.move(access, old, new, self._store)
            return old.path, new.path

    def check_change(self, path: str, *, folder: bool = False, follow: bool = True) -> str:
        """Raise now what `apply` would raise about writing a file at `path`, or return its resolved path.

        With `folder`, ask about making a directory. With `follow=False`, ask about a `Delete`. It changes
        nothing and permits nothing: `apply` checks again, and also judges size, content and quota.
        """
        access = Access(self._root, self.rules)
        with access.revealing_errors(path), access.place(path, follow=follow, exact=True) as place:
            place.wants_folder |= folder
            access.check(place)
            if follow and not folder:
                check_file(place)
            elif place.status is None:
                changes.check_new_names(place)
            elif not follow:
                changes.check_writable(place)
            return place.path

    def apply(self, items: Iterable[Item], *, drop: bool = False, timeout: float | None = None) -> Applied:
        """Make many changes as one, which `undo` takes back whole.

            workspace.apply([
                Write("out/run.sh", lambda: script, based_on=ABSENT, executable=True),
                Write("a.txt", b"new", based_on=file.version),
                Delete("old/x", based_on=version(folder.status("x"))), Delete("old"),
                MakeFolder("empty"),
            ])

        The order of the items does not matter, but deletions happen first. To replace a file by a directory
        or the reverse, `Delete` the old entry and all it holds, and give the new one too. Names are exact:
        no look-alike stands in for one. Put "./" before a name from a listing, which might be "~".

        An item fails if a rule forbids it, its file is not the version it is `based_on` (`file.changed`), its
        data is too large or holds a secret's mask, or the system refuses. Then this raises that ToolError and
        nothing has changed, or with `drop`, the item is left out and reported in the result.

        The quota, a full disk and the `timeout` (by default the workspace's) fail the whole in either mode.
        Only after `file.not_synced` and `file.partly_changed` has anything changed.
        """
        if not (items := list(items)):
            return Applied(None, [], [])
        access, deadline = Access(self._root, self.rules), time_limit(timeout or self.settings.timeout)
        with locked(self._root.current(), deadline, "."):
            return Batch(access, self._store, deadline, drop=drop).run(items)

    def changes(self) -> list[Change]:
        """The changes that the undo store keeps, newest first, undone ones included."""
        with self._store.history() as journal:
            return [each for each in journal.changes() if each.state != "failed"] if journal else []

    def diff(self, id: str | None = None) -> bytes:
        """What a change did, as a unified diff. Without an `id`, the latest that is not undone."""
        with self._store.history() as journal:
            change = undo.pick(journal, id, None)
            assert journal is not None
            return diff(functools.partial(self.open, suggest=False), self.settings, journal, change)

    def undo(self, id: str | None = None, *, conversation: str | None = None) -> Change:
        """Take back a change: without an `id`, the latest that is not undone, of `conversation` if given.

        Raises Refused if there is none, if its file has been changed since, or if the rules now forbid it.
        """
        access = Access(self._root, self.rules)
        with self._store.history() as journal:
            change = undo.pick(journal, id, conversation)
            assert journal is not None
            try:
                Undo(access, journal).run(change)
            except ToolError:
                reveal(self.rules)
                raise
        return change

    def _put(self, place: Place, data: bytes, old: File | None) -> os.stat_result:
        """Write `data` in place of `old`, as a change that can be undone. Returns the new file's status."""
        self.rules.check_size(place.asked, len(data))
        check_file(place)
        with self._store.commit(place, data), changes.new_parents(place):
            status = changes.put(place, data, old)
        sync_folder(place.parent, place.asked)
        return status

    def _deadline(self) -> Deadline:
        return time_limit(self.settings.timeout)

    def _open(self, place: Place) -> File:
        check_regular(place.existing().st_mode, place.asked)
        return File(place.parent, place.name, place.path, self._deadline())

    @contextlib.contextmanager
    def _changing(self, path: str, *others: str, follow: bool = True) -> Iterator[tuple[Place, Access]]:
        """Lock the workspace, and find a place that may be changed. `others` are the call's other paths."""
        access = Access(self._root, self.rules)
        with (
            access.revealing_errors(path, *others),
            locked(self._root.current(), self._deadline(), path),
            access.place(path, follow=follow) as place,
        ):
            access.check(place)
            yield place, access
