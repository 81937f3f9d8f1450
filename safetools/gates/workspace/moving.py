"""Moving an entry, and what must hold before one is moved or deleted."""

import contextlib
import errno
import os
import stat

from safetools.errors import Refused
from safetools.gates.workspace import changes
from safetools.gates.workspace.access import Access
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import check_regular, time_limit
from safetools.gates.workspace.seen import Seen
from safetools.gates.workspace.store import Store
from safetools.gates.workspace.syncing import sync_folder
from safetools.gates.workspace.tree import everything_below
from safetools.gates.workspace.walk import Place
from safetools.guards.path import names
from safetools.guards.path.rules import Rules
from safetools.guards.text import quote


def move(access: Access, old: Place, new: Place, store: Store | None) -> None:
    """Rename `old` to `new`. Raises Refused if a rule forbids it, and ToolError if the name is taken.

    `store` records the move. It is None for an undo, which may also bring back a name that could not be new.
    """
    _check_move(access, old, new)
    access.check_not_in_venv(new)
    if new_name := _respelling(access.rules, old, new):
        new.parts = (*new.parts[:-1], new_name)
    elif new.status is not None:
        raise failure(errno.EEXIST, new.asked)
    if store:
        changes.check_new_names(new)
    try:
        with store.commit(new, source=old) if store else contextlib.nullcontext():
            if new_name:
                changes.respell(old.parent, old.name, new_name)
            else:
                with changes.new_parents(new):
                    changes.rename_new(old.parent, old.name, new.parent, new.name, old.is_folder)
    except OSError as error:
        raise failure(error.errno, new.asked if error.errno == errno.EEXIST else old.asked) from None
    Seen(access.root.real).moved(old.path, new.path)
    sync_folder(new.parent, old.asked)
    if old.parts[:-1] != new.parts[:-1]:
        sync_folder(old.parent, old.asked)


def check_entry(place: Place) -> int:
    """Return the place's mode. Raises ToolError unless it holds a regular file, a symlink or a directory."""
    mode = place.existing().st_mode
    if not stat.S_ISDIR(mode) and not stat.S_ISLNK(mode):
        check_regular(mode, place.asked)
        if place.wants_folder:
            raise failure(errno.ENOTDIR, place.asked)
    return mode


def _check_move(access: Access, old: Place, new: Place) -> None:
    """Raise Refused if either end of the move, or anything in a moved directory, breaks a rule."""
    rules, python, deadline = access.rules, access.python, time_limit(access.rules.settings.timeout)
    is_link = stat.S_ISLNK(check_entry(old))
    if new.wants_folder and not old.is_folder:
        raise names.invalid(new.asked, "a destination must end with the file's own new name")
    if old.is_folder and new.parts[:-1][: len(old.parts)] == old.parts:
        raise names.invalid(new.asked, "a folder cannot move into itself")

    def check(below: names.Parts, kind: str) -> None:
        for place in (old, new):
            for parts in (place.parts, *place.aliases):
                rules.check_write(place.asked, parts + below, python, kind == "folder")
                if kind == "link":  # at its old place too, or the move could not be undone
                    rules.check_new_link(place.asked, parts + below, python)

    check((), "folder" if old.is_folder else "link" if is_link else "file")
    if not old.is_folder:
        return
    with contextlib.closing(everything_below(old.parent, old.name, deadline)) as entries:
        for below, kind in entries:
            if changes.SPARE_NAME.fullmatch(below[-1]):  # our own leftover, which is hidden at any path
                continue
            try:
                check(below, kind)
            except Refused as refusal:
                # The entry is not named: it may be one that listings hide.
                message = (
                    f"{quote(old.asked)} holds something that may not be moved, or not to "
                    f"{quote(new.asked)}. Move the files that you need one by one."
                )
                raise Refused(message, refusal.code, refusal.details) from None


def _respelling(rules: Rules, old: Place, new: Place) -> str | None:
    """The new name, if the destination led back to the source by another case or Unicode form of it."""
    if new.status is None or old.parts[:-1] != new.parts[:-1]:
        return None
    typed = names.parse_path(new.asked, rules.roots)
    name = typed[-2] if typed[-1] == "." else typed[-1]
    is_same = names.fold(names.as_typed(name)) == names.fold(names.as_typed(old.name))
    return name if is_same and name != old.name and os.path.samestat(new.status, old.existing()) else None
