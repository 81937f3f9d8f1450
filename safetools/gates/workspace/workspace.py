"""One folder, and the operations that a model may ask for in it."""

import contextlib
import dataclasses
import errno
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from safetools.errors import ConfigError, ToolError
from safetools.gates.workspace import changes, host, moving, undo
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import Deadline, File, check_regular
from safetools.gates.workspace.journal import Change
from safetools.gates.workspace.root import Root
from safetools.gates.workspace.seen import Seen
from safetools.gates.workspace.store import Store
from safetools.gates.workspace.tree import Tree
from safetools.gates.workspace.walk import Place, reveal
from safetools.guards.path.imports import Python
from safetools.guards.path.rules import FileSettings, Rules

HostPath = str | os.PathLike[str]

# The failures of a change that tell of nothing in the workspace. A suggested name reports itself.
_TELL_NOTHING = (
    "file.not_found",
    "path.invalid",
    "file.no_space",
    "file.timeout",
    "file.quota",
    "file.too_large",
    "file.not_kept",
)


class Workspace:
    """Holds its root open, and touches nothing outside it. Takes the fields of `FileSettings`.

    Each method takes a path as a model wrote it. It raises `Refused` if a rule says no, and `ToolError` for
    any other failure. A change returns the resolved path, relative to the root.

    Inside a tool's call, a change makes the conversation private if its outcome tells of the workspace: a
    resolved or suggested name, or a failure that is due to what is there. For reading, a tool declares that.
    """

    def __init__(self, root: HostPath, **settings: Any) -> None:
        given = FileSettings(root, **settings)  # type: ignore[arg-type]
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
        """Built anew in a forked child, where a pattern that another thread was using would stay locked."""
        pid, rules = self._rules
        if pid != os.getpid():
            self._protecting = threading.Lock()
            self.protect()
            return self._rules[1]
        return rules

    def check(self, path: str, *, write: bool = False) -> None:
        """Raise what the rules say of this spelling. It opens nothing, so it explains and does not permit."""
        self.rules.check(path, write=write, python=host.find_python(self._root.real))

    def open(self, path: str, *, suggest: bool = True) -> File:
        """Open a regular file of any size. Suggesting names for a missing one takes a look at them all."""
        with Place(self._root.current(), self.rules, path) as place:
            if place.status is None and not suggest:
                raise failure(errno.ENOENT, path)
            return self._open(place)

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            self.rules.check_size(path, file.size)
            return file.read(0, file.size)

    def tree(self, path: str = ".") -> Tree:
        """What the model may see below a folder, or else the one file that is named."""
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
        # Outside the block, which would count it as news of the workspace even for the model's own file.
        raise failure(errno.EEXIST, path, " To replace it, set overwrite to true.")

    def edit(self, path: str, change: Callable[[File], bytes]) -> str:
        """Replace a file with what `change` makes of it. No other change to the workspace comes between."""
        with self._changing(path) as (place, _), self._open(place) as old:
            self.rules.check_size(path, old.size)
            self.seen().edited(old, self._put(place, change(old), old))
            return place.path

    def delete(self, path: str) -> str:
        """Delete a file, a link or an empty folder."""
        with self._changing(path, follow=False) as (place, _):
            moving.check_entry(place)
            changes.check_writable(place)
            with self._store.commit(place):
                if place.is_folder:
                    changes.sweep(place.parent, place.name)
                    os.rmdir(place.name, dir_fd=place.parent)
                else:
                    changes.check_unchanged(place, place.existing())
                    os.unlink(place.name, dir_fd=place.parent)
            changes.sync_folder(place.parent, path)
            return place.path

    def move(self, source: str, destination: str) -> tuple[str, str]:
        """Give a file, a link or a folder a name that is not taken."""
        with (
            self._changing(source, destination, follow=False) as (old, python),
            self._place_to_change(destination, follow=False) as new,
        ):
            self._move(old, new, python, is_undo=False)
            return old.path, new.path

    def changes(self) -> list[Change]:
        """The changes that the undo store keeps, newest first, undone ones included."""
        with self._store.history() as journal:
            return [each for each in journal.changes() if each.state != "failed"] if journal else []

    def diff(self, id: str | None = None) -> bytes:
        """What a change did, as a unified diff. Without an `id`, the latest that is not undone."""
        from safetools.gates.workspace.diff import diff

        with self._store.history() as journal:
            change = undo.pick(journal, id, None)
            assert journal is not None
            return diff(self, journal, change, self._deadline())

    def undo(self, id: str | None = None, *, conversation: str | None = None) -> Change:
        """Take back a change: without an `id`, the latest that is not undone, of `conversation` if given.

        Raises Refused if there is none, if its file has been changed since, or if the rules now forbid it.
        """
        python = host.find_python(self._root.real)

        @contextlib.contextmanager
        def find(path: str) -> Iterator[Place]:
            with undo.ExactPlace(self._root.current(), self.rules, f"./{path}", follow=False) as place:
                if place.aliases:  # a folder on the way has become a symlink
                    raise undo.changed_since(change)
                self._check_write(place, python)
                changes.sweep(place.parent)
                yield place

        with self._store.history() as journal:
            change = undo.pick(journal, id, conversation)
            assert journal is not None
            try:
                move = functools.partial(self._move, python=python, is_undo=True)
                undo.Undo(journal, change, find, self._deadline()).run(move)
            except ToolError:
                reveal(self.rules)
                raise
        return change

    def _put(self, place: Place, data: bytes, old: File | None) -> os.stat_result:
        self.rules.check_size(place.asked, len(data))
        if old is not None:
            changes.check_writable(place)
        with self._store.commit(place, data), changes.new_parents(place):
            status = changes.put(place, data, old)
        changes.sync_folder(place.parent, place.asked)
        return status

    def _move(self, old: Place, new: Place, python: Python, is_undo: bool) -> None:
        moving.check_move(self.rules, old, new, python, self._deadline())
        self._check_not_in_venv(new)
        if new_name := moving.respelling(self.rules, old, new):
            new.parts = (*new.parts[:-1], new_name)
        elif new.status is not None:
            raise failure(errno.EEXIST, new.asked)
        try:
            with contextlib.nullcontext() if is_undo else self._store.commit(new, source=old):
                if new_name:
                    changes.respell(old.parent, old.name, new_name)
                else:
                    with changes.new_parents(new, check_names=not is_undo):
                        changes.rename_new(old.parent, old.name, new.parent, new.name, old.is_folder)
        except OSError as error:
            raise failure(error.errno, new.asked if error.errno == errno.EEXIST else old.asked) from None
        self.seen().moved(old.path, new.path)
        changes.sync_folder(new.parent, old.asked)
        if old.parts[:-1] != new.parts[:-1]:
            changes.sync_folder(old.parent, old.asked)

    def _deadline(self) -> Deadline:
        return Deadline(self.settings.timeout)

    def _open(self, place: Place) -> File:
        check_regular(place.existing().st_mode, place.asked)
        return File(place.parent, place.name, place.path, self._deadline())

    @contextlib.contextmanager
    def _changing(self, path: str, *others: str, follow: bool = True) -> Iterator[tuple[Place, Python]]:
        """Lock the workspace, and find a place that may be changed. `others` are the call's other paths."""
        python = host.find_python(self._root.real)
        try:
            with (
                changes.locked(self._root.current(), self._deadline(), path),
                self._place_to_change(path, follow) as place,
            ):
                self._check_write(place, python)
                yield place, python
        except ToolError as error:
            by_spelling = [self._refusal_by_spelling(each, python) for each in (path, *others)]
            if error.code not in _TELL_NOTHING and error.text not in by_spelling:
                reveal(self.rules)
            raise

    def _check_write(self, place: Place, python: Python) -> None:
        for parts in (place.parts, *place.aliases):
            self.rules.check_write(place.asked, parts, python, place.is_folder)
        self._check_not_in_venv(place)

    def _check_not_in_venv(self, place: Place) -> None:
        """A virtual environment can have any name, so it is known by its pyvenv.cfg."""
        if any(os.access("pyvenv.cfg", os.F_OK, dir_fd=folder) for folder in place.folders[1:]):
            self.rules.check_dependency(place.asked, place.parts)

    @contextlib.contextmanager
    def _place_to_change(self, path: str, follow: bool) -> Iterator[Place]:
        with Place(self._root.current(), self.rules, path, follow=follow) as place:
            if place.aliases:  # a symlink or a look-alike led to another name, which the result will show
                reveal(self.rules)
            yield place

    def _refusal_by_spelling(self, path: str, python: Python) -> str | None:
        """The refusal that a change of this path would get in an empty workspace too."""
        try:
            self.rules.check(path, write=True, python=python)
        except ToolError as error:
            return error.text
        return None
