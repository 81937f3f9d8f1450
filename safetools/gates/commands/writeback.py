"""Handing a command's changes to the workspace's guarded writer, as one change."""

import functools
import os
import re
from typing import NamedTuple

from safetools.errors import Refused, ToolError
from safetools.gates.commands.masking import Masking
from safetools.gates.commands.survey import Difference
from safetools.gates.workspace import Workspace
from safetools.gates.workspace.items import ABSENT, Applied, Delete, Item, MakeFolder, Write, check_no_mask
from safetools.guards.text import quote

MAX_CHANGES = 5_000

_SECONDS = 120
_HOLDS_SECRET = "holds a secret that commands cannot see, and this could lose or misplace it. Use edit_file"
_HELD_BACK = "stays as it was, because its content may have moved to something that was dropped"
_NOT_EMPTY = "stays, because it holds files that were kept, or that commands do not see, such as caches"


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
    reasons = [(each, _reason_to_drop(each, work, workspace)) for each in differences]
    dropped = [(each.path, reason) for each, reason in reasons if reason]
    # Oldest first, so that the real files' times come in the order that make expects.
    allowed = sorted((each for each, reason in reasons if not reason), key=_written_at)

    def apply(chosen: list[Difference], *, essential: bool) -> tuple[dict[Item, Difference], Applied]:
        items = {_item(each, work, workspace, masking, essential): each for each in chosen}
        return items, workspace.apply(items, drop=True, timeout=max(_SECONDS, workspace.settings.timeout))

    # Half a move must not be applied. So either every file is written, or nothing is destroyed.
    is_whole = not any(each.new and reason for each, reason in reasons)
    if is_whole:
        items, applied = apply(allowed, essential=True)
        is_whole = not any(isinstance(item, Write) for item, _ in applied.dropped)
        if not is_whole:
            failed = {items[item].path: error for item, error in applied.dropped if isinstance(item, Write)}
            dropped += [(path, _message(path, error)) for path, error in failed.items()]
            allowed = [each for each in allowed if not (each.new and each.path in failed)]
    if not is_whole:
        written = {each.new.digest for each in differences if each.new}
        held = {each.path for each in allowed if _destroys(each, written, work, workspace)}
        dropped += [(path, f"{quote(path)} {_HELD_BACK}.") for path in held]
        items, applied = apply([each for each in allowed if each.path not in held], essential=False)
    made = [items[item].path for item in applied.changed]
    for item, error in applied.dropped:
        path = items[item].path
        if error.code == "file.not_empty":  # delete_file's advice does not fit
            dropped.append((path, f"{quote(path)} {_NOT_EMPTY}."))
        elif not (isinstance(item, MakeFolder) and any(each.startswith(f"{path}/") for each in made)):
            dropped.append((path, _message(path, error)))
    size = sum(os.path.getsize(f"{work}/{item.path}") for item in applied.changed if isinstance(item, Write))
    changed = sorted(_described(items[item]) for item in applied.changed)
    dropped.sort(key=lambda each: (_HELD_BACK in each[1], each))  # causes first, since only a few are shown
    return Written(changed, dropped, applied.id, size)


def _message(path: str, error: ToolError) -> str:
    return error.message.replace(quote(f"./{path}"), quote(path), 1)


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
            return _message(each.path, error)
    return None


def _destroys(each: Difference, written: set[bytes], work: str, workspace: Workspace) -> bool:
    """Whether this deletes something, or replaces a file and does not just edit it.

    A file is replaced if its old content is among the digests `written`, or if most of its words are gone.
    """
    if not (each.old and each.new):
        return not each.new
    if each.old.digest == each.new.digest:
        return False
    try:
        old = _words(workspace.read(f"./{each.path}"))
    except ToolError:
        return True
    return each.old.digest in written or len(old & _words(_read(work, each.path))) < len(old) / 2


def _words(data: bytes) -> set[bytes]:
    return set(re.findall(rb"[\w\x80-\xff]+", data))


def _written_at(each: Difference) -> int:
    return each.new.ours[2] if each.new and each.new.ours else 0


def _item(each: Difference, work: str, workspace: Workspace, masking: Masking, essential: bool) -> Item:
    path, old, new = f"./{each.path}", each.old, each.new
    if new is None:
        assert old
        return Delete(path, based_on=old.version or None)
    if new.kind == "folder":
        return MakeFolder(path)
    data = functools.partial(_unmasked, each, work, workspace, masking)
    executable = None if new.executable == bool(old and old.executable) else new.executable
    based_on = old.version if old else ABSENT
    return Write(path, data, based_on, executable, widest_mode=new.widest_mode, essential=essential)


def _read(work: str, path: str) -> bytes:
    with open(f"{work}/{path}", "rb") as file:
        return file.read()


def _unmasked(each: Difference, work: str, workspace: Workspace, masking: Masking) -> bytes:
    """What the real file is to hold. Raises Refused if a secret would be lost, or filler written for one."""
    path, data = each.path, _read(work, each.path)
    if each.old and each.old.masked:
        if (restored := masking.restore(workspace.read(f"./{path}"), data)) is None:
            raise Refused(f"{quote(path)} {_HOLDS_SECRET}.", "call.masked_value")
        data = restored
    fillers = masking.count_fillers(data)
    if fillers and (not each.old or fillers > masking.count_fillers(workspace.read(f"./{path}"))):
        message = f"{quote(path)} would hold the filler that stands for a secret, and not the secret itself."
        raise Refused(message, "call.masked_value")
    return data


def _described(each: Difference) -> tuple[str, str]:
    entry = each.new or each.old
    path = each.path + "/" * bool(entry and entry.kind == "folder")
    return path, "deleted" if not each.new else "changed" if each.old else "created"
