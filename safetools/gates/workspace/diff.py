"""What one change did, as a unified diff for a person."""

import contextlib
import difflib
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from safetools.errors import ToolError
from safetools.gates.workspace.files import Deadline, File
from safetools.gates.workspace.journal import Change, Journal
from safetools.gates.workspace.undo import holds

if TYPE_CHECKING:
    from safetools.gates.workspace.workspace import Workspace


def diff(workspace: "Workspace", journal: Journal, change: Change, deadline: Deadline) -> bytes:
    """Where the two versions cannot be compared as text, one line says why."""
    path = os.fsencode(change.path)
    if change.source is not None:
        return b"rename from %s\nrename to %s\n" % (os.fsencode(change.source), path)

    def kept(change: Change) -> File:
        return File(journal.day(change.day), change.id, change.path, deadline)

    def successors() -> Iterator[Callable[[], File]]:
        """What the change wrote is still in the workspace, or else a later change has kept or moved it."""
        yield partial(workspace.open, f"./{change.path}", suggest=False)
        for other in journal.changes():
            if other.id == change.id:
                return
            yield (
                partial(workspace.open, f"./{other.path}", suggest=False)
                if other.source
                else partial(kept, other)
            )

    old, new = b"", None if change.after else b""
    if change.action != "create":
        try:
            with kept(change) as file:
                if file.size > workspace.settings.max_file_bytes:
                    return b"%s had %d bytes, too many to show\n" % (path, file.size)
                old = file.read(0, file.size)
        except (OSError, ToolError):
            return b"%s was not a regular file\n" % path
    for open_file in successors() if new is None else ():
        with contextlib.suppress(OSError, ToolError), open_file() as file:
            if holds(file, change):
                new = file.read(0, file.size)
                break
    if new is None:
        return b"%s has been changed since, and what this change wrote is gone\n" % path
    if b"\0" in old + new:
        return b"%s is binary: %d bytes became %d\n" % (path, len(old), len(new))
    lines = difflib.diff_bytes(difflib.unified_diff, old.splitlines(True), new.splitlines(True), path, path)
    return b"".join(x if x.endswith(b"\n") else x + b"\n\\ No newline at end of file\n" for x in lines)
