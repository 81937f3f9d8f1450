"""Everything below a place. Symlinks are reported and never followed, so the walk stays where it began."""

import os
import stat
from collections.abc import Generator, Iterator
from types import MappingProxyType

from safetools.gates.deadline import Deadline
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import File, check_regular, open_folder, release
from safetools.gates.workspace.walk import Place
from safetools.guards.path.names import MAX_DEPTH, Parts, check_walk
from safetools.guards.path.rules import Rules


def _scan(folder: int, deadline: Deadline) -> dict[str, str]:
    """The kind of each entry of a directory, in the order of their names."""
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
    return dict(sorted(found))


def everything_below(
    parent: int, name: str, deadline: Deadline, above: Parts = ()
) -> Generator[tuple[Parts, str], None, None]:
    """The path and kind of every entry below a directory, hidden ones included.

    Raises OSError or Refused rather than skip any, because a move must check them all.
    """
    check_walk(name, len(above), 0)
    folder = open_folder(parent, name)
    try:
        for child, kind in _scan(folder, deadline).items():
            deadline.check()
            yield (*above, child), kind
            if kind == "folder":
                yield from everything_below(folder, child, deadline, (*above, child))
    finally:
        release(folder)


class Folder:
    """One directory of a Tree. It is open only until the Tree gives the next."""

    def __init__(self, fd: int, prefix: str, kinds: dict[str, str], deadline: Deadline) -> None:
        self.prefix = prefix
        """Its path and a slash, or nothing for the root."""
        self.kinds = MappingProxyType(kinds)
        """Each name that the model may see, in order: a file, folder, link or special."""
        self.pruned: set[str] = set()
        """Add the subfolders that the walk should not enter."""
        self._fd, self._deadline = fd, deadline

    def open(self, name: str) -> File:
        """Open one of the files in `kinds`. Raises ToolError if that fails."""
        if self.kinds.get(name) != "file" or self._fd < 0:
            raise ValueError("only a file of the current folder can be opened")
        try:
            return File(self._fd, name, self.prefix + name, self._deadline)
        except OSError as error:
            raise failure(error.errno, self.prefix + name) from None

    def status(self, name: str) -> os.stat_result:
        """The status of one of `kinds`, with no symlink followed. Raises ToolError if it has gone."""
        if name not in self.kinds or self._fd < 0:
            raise ValueError("only an entry of the current folder has a status")
        try:
            return os.stat(name, dir_fd=self._fd, follow_symlinks=False)
        except OSError as error:
            raise failure(error.errno, self.prefix + name) from None

    def hand_out(self) -> Iterator["Folder"]:
        """Yield this folder once, and then make it unusable, since its descriptor is about to be closed."""
        try:
            yield self
        finally:
            self._fd = -1


class Tree:
    """A directory and those below it, or else one file. Iterate over it in a `with` block.

    It leaves out what the rules hide under any spelling of the place. Raises Refused at the deadline.
    """

    def __init__(self, place: Place, rules: Rules, deadline: Deadline) -> None:
        self.path, self.is_folder, self.deadline = place.path, place.is_folder, deadline
        self.unread: list[str] = []
        """The paths that could not be looked into."""
        self._place, self._rules = place, rules
        self._names = ["".join(name + "/" for name in parts) for parts in (place.parts, *place.aliases)]
        self._folders = self._start()

    def __enter__(self) -> "Tree":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._folders.close()
        self._place.__exit__(kind, error, traceback)

    def __iter__(self) -> Iterator[Folder]:
        return self._folders

    def _start(self) -> Generator[Folder, None, None]:
        place = self._place
        mode = place.existing().st_mode
        if stat.S_ISDIR(mode):
            yield from self._visit(place.parent, place.name, "")
        else:
            check_regular(mode, place.asked)
            prefix = place.path.removesuffix(place.name)
            yield from Folder(place.parent, prefix, {place.name: "file"}, self.deadline).hand_out()

    def _visit(self, parent: int, name: str, below: str) -> Iterator[Folder]:
        """Yield a directory and then its subdirectories. `below` is its path from the top of the tree."""
        fd = open_folder(parent, name)
        try:
            found = _scan(fd, self.deadline)
            for start in self._names:
                found = {x: kind for x, kind in found.items() if self._is_visible(start + below + x, kind)}
            folder = Folder(fd, self._names[0] + below, found, self.deadline)
            yield from folder.hand_out()
            for child in [x for x, kind in found.items() if kind == "folder" and x not in folder.pruned]:
                if folder.prefix.count("/") + 1 >= MAX_DEPTH:
                    self.unread.append(folder.prefix + child)
                    continue
                try:
                    yield from self._visit(fd, child, f"{below}{child}/")
                except OSError:
                    self.unread.append(folder.prefix + child)
        finally:
            release(fd)

    def _is_visible(self, path: str, kind: str) -> bool:
        self.deadline.check()
        return self._rules.hiding(path, kind == "folder") is None
