"""What is shared with a command in place, read-only: dependencies, and files too large to change.

They are not copied, so whatever is hidden in them has to be found, for the sandbox to cut out. One `Shared`
serves all conversations, and remembers enough to look again only at what has changed.
"""

import contextlib
import dataclasses
import os
import stat
import threading
from typing import NamedTuple

from safetools.gates.commands.entries import (
    PACKAGE_CACHES,
    PACKAGES,
    Stamp,
    open_regular,
    role,
    settled_stamp,
    stamp,
)
from safetools.gates.commands.masking import Masking
from safetools.gates.deadline import Deadline
from safetools.guards.path.rules import Rules
from safetools.guards.text.masks import CONTEXT_BYTES

_CHUNK = 2**22

Hidden = dict[str, int]
"""The absolute path of each entry to cut out, with its ctime.

An inode could be used again by a later save.
"""


class _Tree(NamedTuple):
    """What is known of one dependency directory. Each field is keyed by the path of a directory in it."""

    changed_at: dict[str, tuple[int, int] | None]
    """Every one's inode and ctime, which any new or renamed entry changes. None if it must be listed."""
    hidden: dict[str, Hidden]
    loose: dict[str, list[str]]
    """The files outside installed packages. People put secrets in a venv's `activate`."""


class Shared:
    """For one set of rules and masks. Threads may share it."""

    def __init__(self, root: str, rules: Rules, masking: Masking) -> None:
        self._root, self._rules, self._masking = root, rules, masking
        lifted = dataclasses.replace(rules.settings, lift=(*rules.settings.lift, "private-keys"))
        self._but_for_keys = Rules(lifted, ["/" + "/".join(parts) for parts in rules.roots])
        self._trees: dict[str, _Tree] = {}
        self._searched: dict[str, tuple[Stamp | None, int, bool]] = {}
        """For each file: its stamp, how far it has been searched, and whether a secret was found."""
        self._lock = threading.Lock()

    def hidden_in(self, top: str, deadline: Deadline) -> Hidden:
        """What must be cut out of the dependency directory at this absolute path. Raises TimeoutError."""
        with self._lock:
            tree = self._trees.setdefault(top, _Tree({}, {}, {}))
            tree.changed_at.setdefault(top, None)
            for path in _changed(tree.changed_at):
                self._list(tree, path, deadline)
            hidden = dict(item for each in tree.hidden.values() for item in each.items())
            for path in (path for each in tree.loose.values() for path in each):
                if self.holds_secret(path, deadline, skip_programs=True):
                    with contextlib.suppress(FileNotFoundError):
                        hidden[path] = os.lstat(path).st_ctime_ns
            return hidden

    def _list(self, tree: _Tree, start: str, deadline: Deadline) -> None:
        """List a directory again, and those below it that are new."""
        pending = [start]
        while pending:
            deadline.left()
            path = pending.pop()
            for record in tree:
                record.pop(path, None)
            try:
                pending += self._read(tree, path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:  # what cannot be searched is not shown
                tree.changed_at[path], tree.hidden[path] = None, {path: 0}

    def _read(self, tree: _Tree, path: str) -> list[str]:
        """Record one directory, and return its subdirectories that are new."""
        if not stat.S_ISDIR((status := os.lstat(path)).st_mode):
            raise NotADirectoryError
        changed_at = (status.st_ino, status.st_ctime_ns) if settled_stamp(status) else None
        with os.scandir(path) as listing:
            entries = {entry.name: entry for entry in listing}
        *above, own_name = path.removeprefix(self._root).split("/")
        if role(own_name, entries) == "history":
            tree.hidden[path], entries = {path: status.st_ctime_ns}, {}
        below = []
        # A symlink leads only to what the sandbox shows anyway.
        for entry in (each for each in entries.values() if not each.is_symlink()):
            is_cache = own_name == "node_modules" and entry.name in PACKAGE_CACHES
            if is_cache or not (entry.is_dir() or entry.is_file()) or self._is_hidden(entry):
                with contextlib.suppress(FileNotFoundError):
                    tree.hidden.setdefault(path, {})[entry.path] = os.lstat(entry.path).st_ctime_ns
            elif entry.is_dir():
                below.append(entry.path)
            elif PACKAGES.isdisjoint(above):
                tree.loose.setdefault(path, []).append(entry.path)
        new = [each for each in below if each not in tree.changed_at]
        tree.changed_at.update(
            {path: changed_at, **dict.fromkeys(new)}
        )  # a retry after a timeout finds these
        return new

    def _is_hidden(self, entry: os.DirEntry[str]) -> bool:
        """By the workspace's rules, except that a library may keep its CA certificates, as certifi does."""
        path = entry.path[len(self._root) + 1 :]
        if self._rules.hiding(path, entry.is_dir()) is None:
            return False
        if entry.name.endswith(".pem") and entry.is_file() and not self._but_for_keys.hiding(path, False):
            with contextlib.suppress(OSError), open_regular(entry.path) as file:
                data = file.read(_CHUNK)
                return len(data) == _CHUNK or b"BEGIN CERTIFICATE" not in data or b"PRIVATE KEY" in data
        return True

    def holds_secret(self, path: str, deadline: Deadline, *, skip_programs: bool = False) -> bool:
        """Whether the file at this absolute path holds something to mask, or cannot be read.

        Raises TimeoutError, and goes on from that point when it is asked again.
        """
        try:
            status = os.lstat(path)
            known, position, found = self._searched.get(path, (None, 0, False))
            if known != stamp(status):
                known, position, found = settled_stamp(status), 0, False
            while position < status.st_size and not found:
                deadline.left()
                with open_regular(path) as file:
                    data = os.pread(file.fileno(), _CHUNK + 4 * CONTEXT_BYTES, position)
                if skip_programs and not position and data.startswith(b"\x7fELF") and b"\0" in data[:16]:
                    position = status.st_size
                else:
                    position, found = position + _CHUNK, self._masking.finds_any(data)
                self._searched[path] = known, position, found
        except TimeoutError:
            raise
        except OSError:
            return True
        return found


def _changed(changed_at: dict[str, tuple[int, int] | None]) -> list[str]:
    found = []
    for path, known in changed_at.items():
        try:
            status = os.lstat(path)
            if (status.st_ino, status.st_ctime_ns) != known:
                found.append(path)
        except OSError:
            found.append(path)
    return found
