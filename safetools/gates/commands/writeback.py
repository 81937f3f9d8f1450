"""Handing a command's changes to the workspace's guarded writer, as one change."""

import contextlib
import functools
import os
from typing import NamedTuple

from safetools.errors import Refused, ToolError
from safetools.gates.commands.entries import digest, stamp
from safetools.gates.commands.masking import Masking
from safetools.gates.commands.survey import Difference
from safetools.gates.sandbox.usage import statuses_below
from safetools.gates.workspace import Workspace
from safetools.gates.workspace.items import ABSENT, Delete, Item, MakeFolder, Write, check_no_mask
from safetools.guards.text import quote

MAX_CHANGES = 5_000

_SECONDS = 120
_HOLDS_SECRET = "holds a secret that commands cannot see, and this would lose it. Use the file tools"


class Written(NamedTuple):
    changed: list[tuple[str, str]]
    """Each path, and `created`, `changed` or `deleted`. A directory's ends in a slash."""
    dropped: list[tuple[str, str]]
    """Each path, and a sentence that names it and says why."""
    undo_id: str | None = None
    size: int = 0
    """The bytes of the files that were written."""


def write_back(differences: list[Difference], work: str, workspace: Workspace, masking: Masking) -> Written:
    """Apply what the rules allow of the differences found in the copy at `work`, and report the rest.

    Raises ToolError, with nothing changed, if there are too many or the workspace cannot take them.
    """
    if len(differences) > MAX_CHANGES:
        raise Refused(
            f"The command changed {len(differences):,} paths, and one may change at most {MAX_CHANGES:,}. "
            "Nothing was changed. Do it in parts, or write to $TMPDIR.",
            "command.changes",
        )
    reasons = [_reason_to_drop(each, work, workspace) for each in differences]
    refused = [each for each, reason in zip(differences, reasons, strict=True) if reason]
    needed = _Needed(refused, work)
    dropped, items = [], {}
    # Oldest first, so that the real files' times come in the order that make expects.
    for each, reason in sorted(zip(differences, reasons, strict=True), key=lambda pair: _written_at(pair[0])):
        if reason := reason or needed.reason_to_keep(each):
            dropped.append((each.path, reason))
        else:
            items[_item(each, work, workspace, masking)] = each
    applied = workspace.apply(items, drop=True, timeout=max(_SECONDS, workspace.settings.timeout))
    made = [items[item].path for item in applied.changed]
    for item, error in applied.dropped:
        path = items[item].path
        if error.code == "file.not_empty":  # delete_file's advice does not fit
            dropped.append((path, f"{quote(path)} stays, because it holds files that were not deleted."))
        elif not (isinstance(item, MakeFolder) and any(each.startswith(f"{path}/") for each in made)):
            dropped.append((path, error.message.replace(quote(item.path), quote(path), 1)))
    size = sum(os.path.getsize(f"{work}/{item.path}") for item in applied.changed if isinstance(item, Write))
    changed = sorted(_described(items[item]) for item in applied.changed)
    return Written(changed, sorted(dropped), applied.id, size)


def _reason_to_drop(each: Difference, work: str, workspace: Workspace) -> str | None:
    """What can be known before anything is applied. `Workspace.apply` checks again, with the lock held."""
    if each.refusal:
        return f"{quote(each.path)}: {each.refusal}."
    if each.old and each.old.masked and not each.new:
        return f"{quote(each.path)} {_HOLDS_SECRET}."
    if each.new and each.new.kind == "file":
        try:
            workspace.check(f"./{each.path}", write=True)
            if not each.old:
                check_no_mask(each.path, _read(work, each.path), None, 0)
        except ToolError as error:
            return error.message.replace(quote(f"./{each.path}"), quote(each.path), 1)
    return None


class _Needed:
    """Prevents half a move: a file is not deleted if its new name, or what replaces it, is dropped."""

    def __init__(self, refused: list[Difference], work: str) -> None:
        created = [(each.path, each.new) for each in refused if each.new and each.new.ours]
        self._paths = {path for path, _ in created}
        self._digests = {new.digest for _, new in created} - {b"", digest(b"")}
        # A move keeps a file's inode, size and mtime. The inode alone could be a deleted file's, used again.
        self._moved = {new.ours[:3] for _, new in created if new.ours}
        strays = [f"{work}/{path}" for path, new in created if new.kind == "stray"]
        with contextlib.suppress(OSError):
            for status in statuses_below(each for each in strays if not os.path.islink(each)):
                self._moved.add(stamp(status)[:3])

    def reason_to_keep(self, each: Difference) -> str | None:
        if each.new or not each.old:
            return None
        parts = each.path.split("/")
        is_replaced = any("/".join(parts[:depth]) in self._paths for depth in range(1, len(parts) + 1))
        has_moved = each.old.digest in self._digests or (each.old.ours and each.old.ours[:3] in self._moved)
        if is_replaced or has_moved:
            return f"{quote(each.path)} was not deleted, because what took its place was dropped."
        return None


def _written_at(each: Difference) -> int:
    return each.new.ours[2] if each.new and each.new.ours else 0


def _item(each: Difference, work: str, workspace: Workspace, masking: Masking) -> Item:
    path, old, new = f"./{each.path}", each.old, each.new
    if new is None:
        assert old
        return Delete(path, based_on=old.version or None)
    if new.kind == "folder":
        return MakeFolder(path)
    data = functools.partial(_read, work, each.path)
    if old and old.masked:
        data = functools.partial(_with_secrets, work, each.path, workspace, masking)
    executable = None if new.executable == bool(old and old.executable) else new.executable
    return Write(path, data, based_on=old.version if old else ABSENT, executable=executable)


def _read(work: str, path: str) -> bytes:
    with open(f"{work}/{path}", "rb") as file:
        return file.read()


def _with_secrets(work: str, path: str, workspace: Workspace, masking: Masking) -> bytes:
    restored = masking.restore(workspace.read(f"./{path}"), _read(work, path))
    if restored is None:
        raise Refused(f"{quote(path)} {_HOLDS_SECRET}.", "call.masked_value")
    return restored


def _described(each: Difference) -> tuple[str, str]:
    entry = each.new or each.old
    path = each.path + "/" * bool(entry and entry.kind == "folder")
    return path, "deleted" if not each.new else "changed" if each.old else "created"
