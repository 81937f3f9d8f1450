"""The workspace as one run of code sees it: the real files, under the changes that the run has asked for.

Nothing reaches the disk before `commit`, which hands all the changes to `Workspace.apply` as one.
"""

import errno
import stat
from collections import defaultdict
from typing import Literal, NamedTuple

from safetools.errors import Refused, ToolError
from safetools.gates.deadline import NEVER
from safetools.gates.workspace import File, Workspace
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.items import ABSENT, Delete, Item, MakeFolder, Write
from safetools.guards.text import quote
from safetools.tools.run_python.writing import Form

MAX_CHANGES = 10_000
"""The files and directories that one run may create, change or delete."""


class Draft(File):
    """A file's content in memory, which can be read as a file is."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.data, self.deadline = path, bytearray(data), NEVER
        self.executable: bool | None = None
        self.form: Form | None = None
        """Set once the content is known to hold no secret of the workspace."""

    @property
    def size(self) -> int:  # type: ignore[override]
        return len(self.data)

    def read(self, start: int, count: int) -> bytes:
        return bytes(self.data[start : start + count])

    def __exit__(self, *_: object) -> None:
        pass


Entry = Draft | Literal["folder", "deleted"]


class Found(NamedTuple):
    path: str
    """Resolved, and relative to the root."""
    kind: Literal["file", "folder"] | None


class Overlay:
    """Each path is resolved by the workspace, so it has passed the rules for reading. Raises ToolError."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._entries: dict[str, Entry] = {}
        self._children: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
        self._versions: dict[str, str] = {}  # of each real file, when the run first looked at it

    @property
    def has_changes(self) -> bool:
        return bool(self._entries)

    def resolve(self, path: str) -> str:
        with self._workspace.tree(path) as tree:
            return tree.path

    def find(self, path: str) -> Found:
        with self._workspace.tree(path) as tree:
            resolved, is_folder = tree.path, tree.is_folder
        if entry := self._entries.get(resolved):
            return Found(
                resolved, "file" if isinstance(entry, Draft) else None if entry == "deleted" else entry
            )
        if is_folder:
            return Found(resolved, "folder")
        if (file := self.real(resolved)) is None:
            return Found(resolved, None)
        with file:
            return Found(resolved, "file")

    def real(self, resolved: str) -> File | None:
        """The file on the disk, whatever the run has done to it."""
        try:
            file = self._workspace.open(f"./{resolved}", suggest=False)
        except ToolError as error:
            if error.code != "file.not_found":
                raise
            self._versions.setdefault(resolved, ABSENT)
            return None
        self._versions.setdefault(resolved, file.version)
        return file

    def draft(self, resolved: str) -> Draft | None:
        entry = self._entries.get(resolved)
        return entry if isinstance(entry, Draft) else None

    def open(self, path: str) -> File:
        """The file as it now is for the run. Use it in a `with` block."""
        resolved = self.resolve(path)
        if entry := self._entries.get(resolved):
            if isinstance(entry, Draft):
                return entry
            raise failure(errno.EISDIR if entry == "folder" else errno.ENOENT, path)
        return self.real(resolved) or self._workspace.open(path)  # whose error suggests similar names

    def listing(self, path: str) -> dict[str, str]:
        """Each name in a directory that the model may see, with its kind: file, folder, link or special."""
        resolved, kind = self.find(path)
        if kind != "folder":
            raise failure(errno.ENOTDIR if kind else errno.ENOENT, path)
        with self._workspace.tree(f"./{resolved}") as tree:
            kinds = dict(next(iter(tree)).kinds) if tree.is_folder else {}
        for name, entry in self._children[resolved].items():
            kinds[name] = "file" if isinstance(entry, Draft) else entry
        return {name: kind for name, kind in sorted(kinds.items()) if kind != "deleted"}

    def put(self, resolved: str, entry: Entry) -> None:
        """Record a change. The directories above a new entry come into being, as write_file makes them."""
        parent, _, name = resolved.rpartition("/")
        if resolved not in self._entries and len(self._entries) >= MAX_CHANGES:
            raise Refused(f"One run may change at most {MAX_CHANGES:,} files.", "python.too_many_changes")
        if parent and entry != "deleted":
            kind = self.find(f"./{parent}").kind
            if kind == "file":
                raise failure(errno.ENOTDIR, resolved)
            if kind is None:
                self.put(parent, "folder")
        self._entries[resolved] = self._children[parent or "."][name] = entry

    def movable_copy(self, path: str) -> Draft:
        """A file's bytes, to be written under another name. Raises Refused if that would widen its access."""
        with self.open(path) as file:
            if isinstance(file, Draft):
                return file
            self._workspace.rules.check_size(path, file.size)
            mode = file.status.st_mode
            if not (mode & stat.S_IRGRP and mode & stat.S_IROTH):
                message = f"{quote(path)} would lose its permissions. Move it with the tool move_file."
                raise Refused(message, "file.permission")
            copy = Draft(file.path, file.read(0, file.size))
            copy.executable = bool(mode & stat.S_IXUSR)
            return copy

    def commit(self) -> list[Item]:
        """Make the changes, and return those that changed anything. If this raises, none was made."""
        items: list[Item] = []
        for path, entry in self._entries.items():
            name, version = f"./{path}", self._versions.get(path)
            if isinstance(entry, Draft):
                items.append(Write(name, bytes(entry.data), version, entry.executable))
            elif entry == "deleted":
                if version != ABSENT:
                    items.append(Delete(name, version))
            elif all(child == "deleted" for child in self._children[path].values()):
                items.append(MakeFolder(name))  # any other is made for what it holds
        return self._workspace.apply(items).changed
