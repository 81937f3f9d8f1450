"""One folder, and the operations that a model may ask for in it."""

import contextlib
import dataclasses
import errno
import functools
import os
import stat
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from safetools.errors import ConfigError, Refused, ToolError
from safetools.gates.caller import CALLER
from safetools.gates.workspace import changes, host
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import Deadline, File, check_regular
from safetools.gates.workspace.tree import Tree, everything_below
from safetools.gates.workspace.walk import Place, reveal
from safetools.guards.flow.state import ANYWHERE
from safetools.guards.path import names
from safetools.guards.path.imports import Python
from safetools.guards.path.rules import FileSettings, Rules
from safetools.guards.text import quote

HostPath = str | os.PathLike[str]

# The failures of a change that tell of nothing in the workspace. A suggested name reports itself.
_TELL_NOTHING = ("file.not_found", "path.invalid", "file.no_space", "file.timeout")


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
            spellings = host.spellings(given.root)
            self._root = os.open(spellings[0], os.O_RDONLY | os.O_DIRECTORY)
        except (OSError, ValueError) as error:
            raise ConfigError(f"root must be a folder that can be opened: {error}") from None
        weakref.finalize(self, os.close, self._root).atexit = False
        self._real_root = spellings[0]
        self._protecting = threading.Lock()
        # Absolute, so that a copy in another process means the same files.
        self.settings = dataclasses.replace(given, root=spellings[-1], protect=())
        self.protect(*given.protect)

    def __reduce__(self) -> tuple[Callable[[], "Workspace"], tuple[()]]:
        return functools.partial(Workspace, **vars(self.settings)), ()

    def protect(self, *paths: str) -> None:
        """Treat these host paths as secrets too, from now on. Nothing takes that back."""
        added = [spelling for path in paths for spelling in host.spellings(path)]
        with self._protecting:
            protected = tuple(dict.fromkeys([*self.settings.protect, *added]))
            narrowed = dataclasses.replace(self.settings, protect=protected)
            self.rules = Rules(narrowed, (self._real_root, narrowed.root))
            self.settings = narrowed

    def check(self, path: str, *, write: bool = False) -> None:
        """Raise what the rules say of this spelling. It opens nothing, so it explains and does not permit."""
        self.rules.check(path, write=write, python=host.find_python(self._real_root))

    def open(self, path: str, *, suggest: bool = True) -> File:
        """Open a regular file of any size. Suggesting names for a missing one takes a look at them all."""
        with Place(self._root, self.rules, path) as place:
            if place.status is None and not suggest:
                raise failure(errno.ENOENT, path)
            return self._open(place)

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            self.rules.check_size(path, file.size)
            return file.read(0, file.size)

    def tree(self, path: str = ".") -> Tree:
        """What the model may see below a folder, or else the one file that is named."""
        return Tree(Place(self._root, self.rules, path), self.rules, self._deadline())

    def write(self, path: str, data: bytes, *, overwrite: bool = False) -> str:
        self.rules.check_size(path, len(data))
        caller = CALLER.get()
        written = caller.written if caller and ANYWHERE not in caller.flow.sources else set()
        with self._changing(path) as (place, _):
            if place.is_folder:
                raise failure(errno.EISDIR, path)
            host_path = f"{self._real_root}/{place.path}"
            if place.status is None:
                with changes.new_parents(place):
                    changes.put(place, data, None)
                written.add(host_path)
                return place.path
            check_regular(place.status.st_mode, path)
            if overwrite:
                with self._open(place) as old:
                    changes.put(place, data, old)
                written.add(host_path)
                return place.path
            if host_path not in written:
                reveal(self.rules)
        # Outside the block, which would count it as news of the workspace even for the model's own file.
        raise failure(errno.EEXIST, path, " To replace it, set overwrite to true.")

    def edit(self, path: str, change: Callable[[File], bytes]) -> str:
        """Replace a file with what `change` makes of it. No other change to the workspace comes between."""
        with self._changing(path) as (place, _), self._open(place) as old:
            self.rules.check_size(path, old.size)
            data = change(old)
            self.rules.check_size(path, len(data))
            changes.put(place, data, old)
            return place.path

    def delete(self, path: str) -> str:
        """Delete a file, a link or an empty folder."""
        with self._changing(path, follow=False) as (place, _):
            self._check_entry(place)
            (os.rmdir if place.is_folder else os.unlink)(place.name, dir_fd=place.parent)
            changes.sync_folder(place.parent, path)
            return place.path

    def move(self, source: str, destination: str) -> tuple[str, str]:
        """Give a file, a link or a folder a name that is not taken."""
        with (
            self._changing(source, destination, follow=False) as (old, python),
            self._place_to_change(destination, follow=False) as new,
        ):
            mode = self._check_entry(old)
            self._check_move(old, new, python, stat.S_ISLNK(mode))
            try:
                if new_name := self._respelling(old, new):
                    changes.respell(old.parent, old.name, new_name, old.is_folder)
                    new.parts = (*new.parts[:-1], new_name)
                else:
                    with changes.new_parents(new):
                        changes.rename_new(old.parent, old.name, new.parent, new.name, old.is_folder)
            except OSError as error:
                raise failure(error.errno, destination if error.errno == errno.EEXIST else source) from None
            changes.sync_folder(new.parent, source)
            if old.parts[:-1] != new.parts[:-1]:
                changes.sync_folder(old.parent, source)
            return old.path, new.path

    def _deadline(self) -> Deadline:
        return Deadline(self.settings.timeout)

    def _open(self, place: Place) -> File:
        check_regular(place.existing().st_mode, place.asked)
        return File(place.parent, place.name, place.path, self._deadline())

    @contextlib.contextmanager
    def _changing(self, path: str, *others: str, follow: bool = True) -> Iterator[tuple[Place, Python]]:
        """Lock the workspace, and find a place that may be changed. `others` are the call's other paths."""
        python = host.find_python(self._real_root)
        try:
            with (
                changes.locked(self._root, self._deadline(), path),
                self._place_to_change(path, follow) as place,
            ):
                for parts in (place.parts, *place.aliases):
                    self.rules.check_write(path, parts, python, place.is_folder)
                yield place, python
        except ToolError as error:
            by_spelling = [self._refusal_by_spelling(each, python) for each in (path, *others)]
            if error.code not in _TELL_NOTHING and error.text not in by_spelling:
                reveal(self.rules)
            raise

    @contextlib.contextmanager
    def _place_to_change(self, path: str, follow: bool) -> Iterator[Place]:
        with Place(self._root, self.rules, path, follow=follow) as place:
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

        def check(below: names.Parts, kind: str) -> None:
            for place in (old, new):
                for parts in (place.parts, *place.aliases):
                    self.rules.check_write(place.asked, parts + below, python, kind == "folder")
                    if kind == "link" and place is new:
                        self.rules.check_new_link(place.asked, parts + below, python)

        check((), "folder" if old.is_folder else "link" if is_link else "file")
        if not old.is_folder:
            return
        with contextlib.closing(everything_below(old.parent, old.name, self._deadline())) as entries:
            for below, kind in entries:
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
