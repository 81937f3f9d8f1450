"""Where a workspace keeps its changes, and the housekeeping around each one."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator

from safetools.gates.cache import BoundedCache
from safetools.gates.workspace import changes, undo
from safetools.gates.workspace.files import release, time_limit
from safetools.gates.workspace.journal import STORE, Journal
from safetools.gates.workspace.lock import locked
from safetools.gates.workspace.root import Root
from safetools.gates.workspace.walk import Place
from safetools.guards.flow.state import fingerprint
from safetools.guards.path.rules import FileSettings

_SMALL_FOLDER_BYTES = 16_384  # about 500 names


class Store:
    """Opens the undo store. Each method raises Refused if the store is needed and cannot be used."""

    def __init__(self, root: Root, settings: FileSettings) -> None:
        self._root, self._settings = root, settings
        self._swept: BoundedCache[int, int] = BoundedCache(1_000)  # by inode, the minute

    def _journal(self, create: bool) -> Journal:
        """Open the store. Raises OSError if that fails, or if it is missing and `create` is false.

        In a directory that `undo` names, each root gets its own store, because each has its own lock.
        """
        if not isinstance(self._settings.undo, str):
            return Journal(self._root.current(), STORE, create)
        if create:
            os.makedirs(self._settings.undo, 0o700, exist_ok=True)
        parent = os.open(self._settings.undo, os.O_RDONLY | os.O_DIRECTORY)
        try:
            return Journal(parent, f"safetools-{fingerprint(self._root.real)}", create)
        finally:
            release(parent)

    @contextlib.contextmanager
    def commit(self, place: Place, data: bytes | None = None, source: Place | None = None) -> Iterator[None]:
        """Wrap one change: writing `data` to the place, moving `source` there, or else deleting it.

        What it replaces is kept before the block runs: see `undo.commit`.
        """
        self._sweep(place.parent)
        if self._settings.undo is False:
            yield
            return
        with undo.keeping():
            journal = self._journal(create=True)
        change = undo.describe(place, data, source)
        with (
            journal,
            undo.commit(journal, change, place, self._settings.quota, time_limit(self._settings.timeout)),
        ):
            yield

    @contextlib.contextmanager
    def for_batch(self) -> Iterator[Journal]:
        """Open the store. If `undo` is off, a temporary one, so that a batch that fails can be taken back."""
        with contextlib.ExitStack() as stack:
            with undo.keeping():
                if self._settings.undo is False:
                    temporary = stack.enter_context(tempfile.TemporaryDirectory(prefix="safetools-"))
                    stack.callback(release, parent := os.open(temporary, os.O_RDONLY | os.O_DIRECTORY))
                    journal = stack.enter_context(Journal(parent, STORE, create=True))
                else:
                    journal = stack.enter_context(self._journal(create=True))
            yield journal

    def _sweep(self, folder: int) -> None:
        """Delete leftover temporary files. A large directory is slow to list, so at most once a minute."""
        status, minute = os.fstat(folder), int(time.monotonic() // 60)
        if status.st_size > _SMALL_FOLDER_BYTES:
            if self._swept.get(status.st_ino) == minute:
                return
            self._swept.put(status.st_ino, minute)
        changes.sweep(folder)

    @contextlib.contextmanager
    def history(self) -> Iterator[Journal | None]:
        """Lock the workspace and open its store, if it has one."""
        with (
            locked(self._root.current(), time_limit(self._settings.timeout), "."),
            contextlib.ExitStack() as stack,
            undo.keeping(),
        ):
            journal = None
            with contextlib.suppress(FileNotFoundError):
                journal = stack.enter_context(self._journal(create=False))
            yield journal
