"""One folder, and the operations that a model may ask for in it."""

import contextlib
import dataclasses
import errno
import functools
import os
import stat
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from safetools.errors import ConfigError, Refused, ToolError
from safetools.gates.workspace import changes, host, undo
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import Deadline, File, check_regular, release
from safetools.gates.workspace.journal import STORE, Change, Journal
from safetools.gates.workspace.root import Root
from safetools.gates.workspace.seen import Seen
from safetools.gates.workspace.tree import Tree, everything_below
from safetools.gates.workspace.walk import Place, reveal
from safetools.guards.flow.state import fingerprint
from safetools.guards.path import names
from safetools.guards.path.imports import Python
from safetools.guards.path.rules import FileSettings, Rules
from safetools.guards.text import quote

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
_SMALL_FOLDER_BYTES = 16_384  # about 500 names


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
        self._swept: dict[int, int] = {}
        self._protecting = threading.Lock()
        # Absolute, so that a copy in another process means the same files.
        store = [os.path.abspath(given.undo)] if isinstance(given.undo, str) else []
        self.settings = dataclasses.replace(
            given, root=self._root.path, protect=(), undo=[*store, given.undo][0]
        )
        self.protect(*given.protect, *store)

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
            self._check_entry(place)
            changes.check_writable(place)
            with self._commit(place):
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
        with self._history() as journal:
            return [each for each in journal.changes() if each.state != "failed"] if journal else []

    def diff(self, id: str | None = None) -> bytes:
        """What a change did, as a unified diff. Without an `id`, the latest that is not undone."""
        from safetools.gates.workspace.diff import diff

        with self._history() as journal:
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

        with self._history() as journal:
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
        with self._commit(place, data), changes.new_parents(place):
            status = changes.put(place, data, old)
        changes.sync_folder(place.parent, place.asked)
        return status

    def _move(self, old: Place, new: Place, python: Python, is_undo: bool) -> None:
        self._check_move(old, new, python, stat.S_ISLNK(self._check_entry(old)))
        if new_name := self._respelling(old, new):
            new.parts = (*new.parts[:-1], new_name)
        elif new.status is not None:
            raise failure(errno.EEXIST, new.asked)
        try:
            with contextlib.nullcontext() if is_undo else self._commit(new, source=old):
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

    def _journal(self, create: bool) -> Journal:
        """In a folder that `undo` names, each root has a store of its own, which that root's lock guards."""
        if not isinstance(self.settings.undo, str):
            return Journal(self._root.current(), STORE, create)
        if create:
            os.makedirs(self.settings.undo, 0o700, exist_ok=True)
        parent = os.open(self.settings.undo, os.O_RDONLY | os.O_DIRECTORY)
        try:
            return Journal(parent, f"safetools-{fingerprint(self._root.real)}", create)
        finally:
            release(parent)

    @contextlib.contextmanager
    def _commit(self, place: Place, data: bytes | None = None, source: Place | None = None) -> Iterator[None]:
        """The block in which every change is made. See `undo.commit`."""
        self._sweep(place.parent)
        if self.settings.undo is False:
            yield
            return
        try:
            journal = self._journal(create=True)
        except OSError as error:
            raise undo.not_kept(error) from None
        change = undo.describe(place, data, source)
        with journal, undo.commit(journal, change, place, self.settings.quota, self._deadline()):
            yield

    def _sweep(self, folder: int) -> None:
        """Clear leftovers away. A large folder is slow to list, so it gets that once a minute at most."""
        status, minute = os.fstat(folder), int(time.monotonic() // 60)
        if status.st_size > _SMALL_FOLDER_BYTES:
            if self._swept.get(status.st_ino) == minute:
                return
            self._swept[status.st_ino] = minute
        changes.sweep(folder)

    @contextlib.contextmanager
    def _history(self) -> Iterator[Journal | None]:
        """Lock the workspace and open its store, if it has one."""
        with changes.locked(self._root.current(), self._deadline(), "."), contextlib.ExitStack() as stack:
            try:
                journal = None
                with contextlib.suppress(FileNotFoundError):
                    journal = stack.enter_context(self._journal(create=False))
                yield journal
            except OSError as error:
                raise undo.not_kept(error) from None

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

    def _check_entry(self, place: Place) -> int:
        """The mode of something that can be moved or deleted."""
        mode = place.existing().st_mode
        if not stat.S_ISDIR(mode) and not stat.S_ISLNK(mode):
            check_regular(mode, place.asked)
            if place.wants_folder:
                raise failure(errno.ENOTDIR, place.asked)
        return mode

    def _check_move(self, old: Place, new: Place, python: Python, is_link: bool) -> None:
        if new.wants_folder and not old.is_folder:
            raise names.invalid(new.asked, "a destination must end with the file's own new name")
        if old.is_folder and new.parts[:-1][: len(old.parts)] == old.parts:
            raise names.invalid(new.asked, "a folder cannot move into itself")

        self._check_not_in_venv(new)

        def check(below: names.Parts, kind: str) -> None:
            for place in (old, new):
                for parts in (place.parts, *place.aliases):
                    self.rules.check_write(place.asked, parts + below, python, kind == "folder")
                    if kind == "link":  # at its old place too, or the move could not be undone
                        self.rules.check_new_link(place.asked, parts + below, python)

        check((), "folder" if old.is_folder else "link" if is_link else "file")
        if not old.is_folder:
            return
        with contextlib.closing(everything_below(old.parent, old.name, self._deadline())) as entries:
            for below, kind in entries:
                if changes.SPARE_NAME.fullmatch(below[-1]):  # a leftover of ours, which no rule can uncover
                    continue
                try:
                    check(below, kind)
                except Refused as refusal:
                    # The entry is not named: it may be one that listings hide.
                    message = (
                        f"{quote(old.asked)} holds something that may not be moved, or not to "
                        f"{quote(new.asked)}. Move the files that you need one by one."
                    )
                    raise Refused(message, refusal.code, refusal.details) from None

    def _respelling(self, old: Place, new: Place) -> str | None:
        """The new name, if the destination led back to the source by another case or Unicode form of it."""
        if new.status is None or old.parts[:-1] != new.parts[:-1]:
            return None
        typed = names.parse_path(new.asked, self.rules.roots)
        name = typed[-2] if typed[-1] == "." else typed[-1]
        is_same = names.fold(names.as_typed(name)) == names.fold(names.as_typed(old.name))
        return name if is_same and name != old.name and os.path.samestat(new.status, old.existing()) else None
