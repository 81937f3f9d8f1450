"""Bringing a copy up to date with what the model may see of the workspace.

It writes into the copy by path. That is safe because no command is running, and because `survey` has found
each directory on the way to be a real one since the last command ended.
"""

import contextlib
import os
import stat
from collections.abc import Iterator

from safetools.errors import Refused
from safetools.gates.commands.entries import MOUNT_POINT_TIME, Entry, digest, role, settled_stamp, stamp
from safetools.gates.commands.scratch import remove
from safetools.gates.commands.view import View
from safetools.gates.deadline import Deadline
from safetools.gates.sandbox.plan import is_within
from safetools.gates.sandbox.usage import footprint
from safetools.gates.workspace.files import open_folder, version
from safetools.guards.path.names import MAX_DEPTH

MAX_FILES = 200_000
MAX_BYTES = 8 * 2**30
MAX_LARGE_FILES = 1_000

Listing = dict[str, os.stat_result]


def listing(directory: int | str) -> Listing:
    """The status of each entry of a directory, with no symlink followed."""
    found = {}
    with os.scandir(directory) as entries:
        for entry in entries:
            try:
                found[entry.name] = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
    return found


class Mirror:
    """One pass over the workspace. Paths are relative to its root, and to `work`, which is the copy's.

    With `by_links`, as at the `landlock` level, what is shared is reached by symlinks and not by mounts.
    """

    def __init__(self, view: View, work: str, deadline: Deadline, *, by_links: bool) -> None:
        self._view, self._work, self._deadline, self._by_links = view, work, deadline, by_links
        self._entries = 0
        self.bytes = 0
        """What the copied files take on disk."""
        self.dependencies: list[str] = []
        self.large: list[str] = []
        self.caches: set[str] = set()
        self.hidden: dict[str, int] = {}
        """What to cut out of the dependencies, as `Shared.hidden_in` gives it."""
        self.left_out: list[tuple[str, str]] = []
        """Each path that the file tools show and the copy lacks, with the reason."""

    def update(self, top: Entry) -> "Mirror":
        """Raises TimeoutError, OSError, and Refused if the workspace is too large."""
        with _opened(self._view.root.current(), ".") as root:
            self._folder(root, listing(root), top, "")
        return self

    def _folder(self, fd: int, found: Listing, folder: Entry, prefix: str) -> None:
        self._deadline.left()
        known, kept = folder.children, set()
        for name, status in found.items():
            entry, is_folder = known.get(name), stat.S_ISDIR(status.st_mode)
            if entry and entry.kind in ("file", "link") and entry.real == stamp(status):
                self._count(status)
                kept.add(name)
            elif self._view.rules.hiding(prefix + name, is_folder) is None:
                try:
                    if self._entry(fd, folder, prefix + name, status):
                        kept.add(name)
                except FileNotFoundError:  # deleted meanwhile
                    continue
                except PermissionError:
                    self.left_out.append((prefix + name, "its permissions do not let it be read"))
        for name in [name for name in known if name not in kept and known[name].kind != "cache"]:
            self._clear(folder, prefix + name)

    def _count(self, status: os.stat_result) -> None:
        self._entries += 1
        self.bytes += footprint(status)
        if self._entries > MAX_FILES or self.bytes > MAX_BYTES:
            raise Refused(
                f"The workspace has over {MAX_FILES:,} files or {MAX_BYTES // 2**30} GB besides its "
                "dependencies, which is too much to run commands in. Tell the user.",
                "command.workspace_too_large",
                {"setting": "deny"},
            )

    def _entry(self, parent: int, folder: Entry, path: str, status: os.stat_result) -> bool:
        """Bring one visible entry up to date. False if the copy is to lack it."""
        name = path.rpartition("/")[2]
        if name.lower() == ".git":  # the root's is `history`'s to make
            if path != ".git":
                self.left_out.append((path, "a nested repository's history is not checked for secrets"))
            return False
        if stat.S_ISDIR(status.st_mode):
            return self._directory(parent, folder, path, status)
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(name, dir_fd=parent)
            if self._by_links and is_within(target, self._view.root.real):
                target = self._work + target.removeprefix(self._view.root.real)
            os.symlink(target, self._clear(folder, path))
            self._record(folder, path, Entry("link", real=settled_stamp(status), version=version(status)))
            self._count(status)
        elif not stat.S_ISREG(status.st_mode):
            return False
        elif status.st_size <= self._view.rules.settings.max_file_bytes:
            self._count(status)
            return self._file(parent, folder, path)
        elif len(self.large) >= MAX_LARGE_FILES:
            self.left_out.append((path, f"only {MAX_LARGE_FILES:,} very large files can be shared"))
            return False
        elif self._view.shared.holds_secret(self._view.real_path(path), self._deadline):
            self.left_out.append((path, "it holds a secret, and is too large to mask"))
            return False
        else:
            self._stand_in(folder, path, is_folder=False)
            self.large.append(path)
        return True

    def _directory(self, parent: int, folder: Entry, path: str, status: os.stat_result) -> bool:
        name = path.rpartition("/")[2]
        if path.count("/") + 1 >= MAX_DEPTH:
            self.left_out.append((path, "it is nested too deep"))
            return False
        with _opened(parent, name) as fd:
            match role(name, names := set(os.listdir(fd))):
                case "cache":
                    self.caches.add(path)
                    return False
                case "history":
                    self.left_out.append((path, "a nested repository's history is not checked for secrets"))
                    return False
                case "dependencies":
                    self._dependencies(folder, path, names)
                case _:
                    self._count(status)
                    self._folder(fd, listing(fd), self._own_folder(folder, path, status.st_mode), f"{path}/")
        return True

    def _own_folder(self, folder: Entry, path: str, mode: int = 0o777, *, read_only: bool = False) -> Entry:
        entry = folder.children.get(path.rpartition("/")[2])
        if entry is None or entry.kind != "folder" or entry.read_only != read_only:
            os.mkdir(self._clear(folder, path), mode & 0o777 | stat.S_IRWXU)
            entry = self._record(folder, path, Entry("folder", read_only=read_only))
        return entry

    def _dependencies(self, folder: Entry, path: str, names: set[str]) -> None:
        real = self._view.real_path(path)
        self.hidden |= self._view.shared.hidden_in(real, self._deadline)
        self.dependencies.append(path)
        if not self._by_links:
            return self._stand_in(folder, path, is_folder=True)
        # A directory of symlinks, since git's `node_modules/` pattern would not ignore one symlink.
        links = self._own_folder(folder, path, read_only=True)
        shown = {name for name in names if f"{real}/{name}" not in self.hidden}
        for name in shown:
            self._stand_in(links, f"{path}/{name}", is_folder=False)
        for name in [
            name for name, each in links.children.items() if name not in shown and each.kind != "cache"
        ]:
            self._clear(links, f"{path}/{name}")

    def _stand_in(self, folder: Entry, path: str, *, is_folder: bool) -> None:
        """Make the symlink or the empty mount point through which something real is shared."""
        entry = folder.children.get(path.rpartition("/")[2])
        if entry and entry.kind == "shared" and entry.read_only == is_folder:
            return
        place = self._clear(folder, path)
        if self._by_links:
            os.symlink(self._view.real_path(path), place)
        else:
            os.mkdir(place) if is_folder else open(place, "x").close()
            os.utime(place, (MOUNT_POINT_TIME, MOUNT_POINT_TIME))
        self._record(folder, path, Entry("shared", read_only=is_folder))

    def _file(self, parent: int, folder: Entry, path: str) -> bool:
        self._deadline.left()
        name = path.rpartition("/")[2]
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent), "rb") as file:
            if not stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
                return False
            real, original = settled_stamp(status), file.read(status.st_size)
        data = self._view.masking.apply(original)
        entry = Entry(
            "file", None, real, version(status), digest(data), is_executable(status), data != original
        )
        old = folder.children.get(name)
        # What a command has just written keeps its own times, by which make decides what to rebuild.
        if (
            old
            and old.real is None
            and (old.kind, old.digest, old.executable) == ("file", entry.digest, entry.executable)
        ):
            entry.ours = old.ours
            folder.children[name] = entry
            return True
        with open(self._clear(folder, path), "xb", buffering=0) as copy:
            while data:
                data = data[copy.write(data) :]
            os.fchmod(copy.fileno(), status.st_mode & 0o777 | stat.S_IRUSR)
            os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
        self._record(folder, path, entry)
        return True

    def _clear(self, folder: Entry, path: str) -> str:
        """Remove whatever the copy has at `path`, and return that place's absolute path."""
        folder.children.pop(path.rpartition("/")[2], None)
        remove(place := f"{self._work}/{path}")
        return place

    def _record(self, folder: Entry, path: str, entry: Entry) -> Entry:
        entry.ours = stamp(os.lstat(f"{self._work}/{path}"))
        folder.children[path.rpartition("/")[2]] = entry
        return entry


def is_executable(status: os.stat_result) -> bool:
    return bool(status.st_mode & stat.S_IXUSR)


@contextlib.contextmanager
def _opened(parent: int, name: str) -> Iterator[int]:
    fd = open_folder(parent, name)
    try:
        yield fd
    finally:
        os.close(fd)
