"""What one change did, as a unified diff for a person."""

import collections
import contextlib
import difflib
import itertools
import os
from collections.abc import Callable, Iterator
from functools import partial

from safetools.errors import ToolError
from safetools.gates.workspace.files import File, time_limit
from safetools.gates.workspace.journal import Change, Journal
from safetools.gates.workspace.undo import holds
from safetools.guards.path.rules import FileSettings

Open = Callable[[str], File]
"""Opens a file of the workspace, under its rules."""


def diff(open_path: Open, settings: FileSettings, journal: Journal, change: Change) -> bytes:
    """The diff of a change, or of each step of a batch. If there is no text to compare, a line says why."""
    newer = itertools.takewhile(lambda other: other.id != change.id, journal.changes())
    later = [step for other in newer for step in other.steps or [other]]
    moved_to = {other.path for other in later if other.source is not None}
    by_name = collections.defaultdict(list)
    for other in later:
        by_name[os.path.basename(other.path)].append(other)
    after_moves = [other for other in later if other.path in moved_to]
    return b"".join(
        _diff(open_path, settings, journal, step, by_name[os.path.basename(step.path)] + after_moves)
        for step in (change.steps if change.action == "batch" else [change])
    )


def _diff(
    open_path: Open, settings: FileSettings, journal: Journal, change: Change, later: list[Change]
) -> bytes:
    """`later` are the changes that may have replaced or moved what this one wrote."""
    path = os.fsencode(change.path)
    if change.source is not None:
        return b"rename from %s\nrename to %s\n" % (os.fsencode(change.source), path)
    if change.action == "mkdir":
        return b"%s is a new folder\n" % path

    def kept(change: Change) -> File:
        return File(journal.day(change.day), change.id, change.path, time_limit(settings.timeout))

    def successors() -> Iterator[Callable[[], File]]:
        """What the change wrote is still in the workspace, or else a later change has kept or moved it."""
        yield partial(open_path, f"./{change.path}")
        for other in later:
            yield (partial(open_path, f"./{other.path}") if other.source else partial(kept, other))

    head, old, new = b"", b"", None if change.after else b""
    if change.action != "create":
        try:
            with kept(change) as file:
                if file.size > settings.max_file_bytes:
                    return b"%s had %d bytes, too many to show\n" % (path, file.size)
                old = file.read(0, file.size)
                if change.mode not in (None, mode := file.status.st_mode & 0o777):
                    head = b"%s had mode %o, and got %o\n" % (path, mode, change.mode)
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
        return head + b"%s is binary: %d bytes became %d\n" % (path, len(old), len(new))
    lines = difflib.diff_bytes(difflib.unified_diff, old.splitlines(True), new.splitlines(True), path, path)
    text = b"".join(x if x.endswith(b"\n") else x + b"\n\\ No newline at end of file\n" for x in lines)
    if not text and change.action != "replace":
        return b"%s is empty, and was %sd\n" % (path, change.action.encode())
    return head + text
