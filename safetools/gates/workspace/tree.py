"""Everything below a place. Links are reported and never followed, so the walk stays where it began."""

import functools
import os
import stat
from collections.abc import Generator, Iterator
from typing import NamedTuple

from safetools.errors import ToolError
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import Deadline, File, check_regular, open_folder
from safetools.gates.workspace.walk import Place
from safetools.guards.path.names import MAX_DEPTH, Parts, check_walk
from safetools.guards.path.patterns import Patterns
from safetools.guards.path.rules import Rules

MAX_GITIGNORE_BYTES = 100_000

# Each .gitignore in force, outermost first, with the length of its folder's path.
_Ignores = tuple[tuple[int, Patterns], ...]


def _scan(folder: int, deadline: Deadline) -> list[tuple[str, str]]:
    found = []
    with os.scandir(folder) as entries:
        for entry in entries:
            deadline.check()
            if entry.is_file(follow_symlinks=False):
                kind = "file"
            elif entry.is_dir(follow_symlinks=False):
                kind = "folder"
            else:
                kind = "link" if entry.is_symlink() else "special"
            found.append((entry.name, kind))
    return sorted(found)


def everything_below(
    parent: int, name: str, deadline: Deadline, above: Parts = ()
) -> Generator[tuple[Parts, str], None, None]:
    """The name and kind of each entry, for a check that may miss none: any failure is raised."""
    check_walk(name, len(above), 0)
    folder = open_folder(parent, name)
    try:
        for child, kind in _scan(folder, deadline):
            deadline.check()
            yield (*above, child), kind
            if kind == "folder":
                yield from everything_below(folder, child, deadline, (*above, child))
    finally:
        os.close(folder)


@functools.lru_cache(maxsize=32)
def _parse_gitignore(data: bytes) -> Patterns:
    return Patterns((("", line) for line in data.decode("utf-8-sig", "replace").splitlines()), lenient=True)


def _is_ignored(ignores: _Ignores, path: str, folder: bool) -> bool:
    for start, patterns in reversed(ignores):
        if matches := patterns.matching(path[start:], folder):
            return not matches[-1].negated
    return False


class Entry(NamedTuple):
    path: str
    """Relative to the root."""
    kind: str
    """file, folder, link or special."""


class Tree:
    """The entries that the model may see: those of a folder by name, then those of each subfolder.

    Use it in a `with` block. `unread` collects what could not be looked into, and `ignored` counts the
    entries that a .gitignore left out.
    """

    def __init__(self, place: Place, rules: Rules, deadline: Deadline, levels: float) -> None:
        self.path = place.path
        self.unread: list[str] = []
        self.ignored = 0
        self._place, self._rules, self._deadline = place, rules, deadline
        self._prefix = "".join(name + "/" for name in place.parts)
        self._aliases = ["".join(name + "/" for name in alias) for alias in place.aliases]
        self._current: tuple[int, str, Entry] | None = None
        self._entries = self._start(levels)

    def __enter__(self) -> "Tree":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._current = None
        self._entries.close()
        self._place.__exit__(kind, error, traceback)

    def __iter__(self) -> Iterator[Entry]:
        return self._entries

    def open(self) -> File:
        """Open the entry that was handed out last, which must be a file."""
        if self._current is None or self._current[2].kind != "file":
            raise ValueError("the current entry is not a file")
        parent, name, entry = self._current
        try:
            return File(parent, name, entry.path, self._deadline)
        except OSError as error:
            raise failure(error.errno, entry.path) from None

    def _start(self, levels: float) -> Generator[Entry, None, None]:
        place = self._place
        mode = place.existing().st_mode
        if not stat.S_ISDIR(mode):
            check_regular(mode, place.asked)
            self._current = place.parent, place.name, Entry(place.path, "file")
            yield self._current[2]
            return
        ignores: _Ignores = ()
        prefix = ""
        for folder, name in zip(place.folders, place.parts, strict=False):
            ignores = self._with_gitignore(ignores, folder, prefix)
            # Whoever names an ignored folder wants what is in it.
            if _is_ignored(ignores, prefix + name, True):
                ignores = ()
            prefix += name + "/"
        yield from self._visit(place.parent, place.name, prefix, ignores, levels)

    def _visit(
        self, parent: int, name: str, prefix: str, ignores: _Ignores, levels: float
    ) -> Iterator[Entry]:
        folder = open_folder(parent, name)
        try:
            children = _scan(folder, self._deadline)
            if (".gitignore", "file") in children:
                ignores = self._with_gitignore(ignores, folder, prefix)
            subfolders = []
            for child, kind in children:
                self._deadline.check()
                path, is_folder = prefix + child, kind == "folder"
                if child == ".git" or self._is_hidden(path, is_folder):
                    continue
                if ignores and _is_ignored(ignores, path, is_folder):
                    self.ignored += 1
                    continue
                if is_folder and levels > 1:
                    subfolders.append(child)
                self._current = folder, child, Entry(path, kind)
                yield self._current[2]
                self._current = None
            for child in subfolders:
                if prefix.count("/") + 1 >= MAX_DEPTH:
                    self.unread.append(prefix + child)
                    continue
                try:
                    yield from self._visit(folder, child, f"{prefix}{child}/", ignores, levels - 1)
                except OSError:
                    self.unread.append(prefix + child)
        finally:
            os.close(folder)

    def _is_hidden(self, path: str, folder: bool) -> bool:
        if self._rules.hiding(path, folder):
            return True
        return any(self._rules.hiding(alias + path[len(self._prefix) :], folder) for alias in self._aliases)

    def _with_gitignore(self, ignores: _Ignores, folder: int, prefix: str) -> _Ignores:
        path = prefix + ".gitignore"
        try:
            # Git does not follow a link here either.
            if not stat.S_ISREG(os.stat(".gitignore", dir_fd=folder, follow_symlinks=False).st_mode):
                return ignores
            with File(folder, ".gitignore", path, self._deadline) as file:
                if file.size <= MAX_GITIGNORE_BYTES:
                    return (*ignores, (len(prefix), _parse_gitignore(file.read(0, file.size))))
        except FileNotFoundError:
            return ignores
        except (OSError, ToolError, ValueError):
            self._deadline.check()
        self.unread.append(path)
        return ignores
