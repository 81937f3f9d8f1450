"""The one walker. It finds a path below the root, and hands out an open directory and a bare name.

The kernel is given one name at a time, and never follows a symlink or sees "..". We read each symlink and
walk its target ourselves, and go up by returning to a directory that we still hold open. So no swap between
a check and a use can lead anywhere else.

It does not stop at mount points, cannot tell a hard link from a file's first name, and keeps using a
directory that someone moves out of the root during a call.
"""

import difflib
import errno
import json
import os
import stat
from typing import NamedTuple

from safetools.errors import ToolError
from safetools.gates.caller import CALLER
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import listing, open_folder, release, status_of
from safetools.guards.path import names
from safetools.guards.path.names import Parts
from safetools.guards.path.rules import Rules
from safetools.guards.text import quote

_MAX_COMPARED = 2_000
_MAX_TYPO_CHARS = 3


def reveal(rules: Rules) -> None:
    """Tell the calling conversation, if any, that it is about to learn something of the workspace."""
    if rules.settings.private and (caller := CALLER.get()):
        caller.reveal()


class _Step(NamedTuple):
    name: str
    is_typed: bool
    """Whether the model wrote it, so that a look-alike may stand in. A symlink's target is exact."""


class Place:
    """Where a path leads. Use it in a `with` block, in which an OSError becomes a ToolError.

    Every name on the way has passed the rules for reading. With `follow=False`, a symlink at the end is
    itself the place. Unless `exact`, a missing name gives way to its one look-alike: see `names.as_typed`.

    Raises Refused if the path leaves the root or meets a hidden name, and ToolError if it cannot be walked.
    """

    def __init__(
        self, root: int, rules: Rules, asked: str, *, follow: bool = True, exact: bool = False
    ) -> None:
        self.asked = asked
        self._rules = rules
        self.folders = [root]
        """The open directories from the root down to `parent`."""
        self.parts: Parts = ()
        """The resolved name."""
        self.aliases: list[Parts] = []
        """The other names that led here: the one asked for, and each that a symlink made of it."""
        self.status: os.stat_result | None = None
        """None if nothing is here. Then `parts` may also name directories that do not exist."""
        steps = names.parse_path(asked, rules.roots)
        self.wants_folder = steps[-1:] == (".",)
        if self.wants_folder and not follow:
            steps = steps[:-1]
        self._pending = [_Step(name, not exact) for name in reversed(steps or (".",))]  # the next is last
        self._links = 0
        try:
            self._walk(follow)
        except BaseException as error:
            self.__exit__(None, error, None)
            raise

    def __enter__(self) -> "Place":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._return_to(0)
        if isinstance(error, OSError):
            raise failure(error.errno, self.asked) from None

    @property
    def parent(self) -> int:
        return self.folders[-1]

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else "."

    @property
    def path(self) -> str:
        return "/".join(self.parts) or "."

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode) if self.status else self.wants_folder

    def existing(self) -> os.stat_result:
        """The status. If nothing is here, raises ToolError `file.not_found`, which suggests similar names."""
        if self.status is None:
            depth = len(self.folders) - 1
            visible = {names.fold(x): x for x in self._siblings(depth)}
            close = difflib.get_close_matches(names.fold(self.parts[depth]), visible, cutoff=0.75)
            raise self._not_found(depth, [visible[name] for name in close])
        return self.status

    def _walk(self, follow: bool) -> None:
        """Take the pending steps one by one. A symlink or a look-alike adds steps of its own."""
        while self._pending:
            name, is_typed = self._pending.pop()
            if name in (".", ".."):
                self._take_dots(name)
                continue
            self.parts += (name,)
            names.check_walk(self.asked, len(self.parts), self._links)
            if self._pending and self._enter_folder(name):
                continue
            self.status = status_of(self.parent, name)
            if self.status is None:
                self._meet_missing(name, is_typed)
                continue
            self._rules.check_entry(self.asked, self.path, self.is_folder)
            if stat.S_ISLNK(self.status.st_mode) and (self._pending or follow):
                self._follow(name)
            elif self._pending:  # a directory here has only just appeared: `_enter_folder` found none
                raise failure(errno.ESTALE if self.is_folder else errno.ENOTDIR, self.asked)
        if self.is_folder:
            self._return_to(max(len(self.parts) - 1, 0))
            for parts in (self.parts, *self.aliases):  # a pattern such as "private/" names only directories
                self._rules.check_read(self.asked, parts, folder=True)

    def _take_dots(self, dots: str) -> None:
        """Stay for ".", and go up for "..". Raises Refused at the root."""
        if dots == "..":
            if not self.parts:
                raise names.outside(self.asked)
            self.parts = self.parts[:-1]
            self._return_to(len(self.parts))
        self.status = os.fstat(self.parent)

    def _enter_folder(self, name: str) -> bool:
        """Open the next directory. False if the name is missing or is something else, such as a symlink."""
        self._rules.check_entry(self.asked, self.path, folder=True)
        try:
            self.folders.append(open_folder(self.parent, name))
        except OSError as error:
            if error.errno not in (errno.ELOOP, errno.ENOTDIR, errno.ENOENT):
                raise
            return False
        return True

    def _return_to(self, depth: int) -> None:
        """Close the directories that are more than `depth` levels below the root."""
        while len(self.folders) > depth + 1:
            release(self.folders.pop())

    def _rest(self) -> Parts:
        return tuple(step.name for step in reversed(self._pending))

    def _back_out(self) -> None:
        """Drop the last name, for another to stand in. The path as spelt must pass, and becomes an alias."""
        alias = names.collapse((*self.parts, *self._rest()))
        if alias is not None:
            self._rules.check_read(self.asked, alias)
            self.aliases.append(alias)
        self.parts = self.parts[:-1]

    def _follow(self, link: str) -> None:
        """Go on with a symlink's target. Raises Refused if that is outside the root, or after too many."""
        self._links += 1
        names.check_walk(self.asked, len(self.parts), self._links)
        self._back_out()
        try:
            target = os.readlink(link, dir_fd=self.parent)
        except OSError as error:
            # EINVAL: it is no longer a symlink.
            raise failure(errno.ESTALE if error.errno == errno.EINVAL else error.errno, self.asked) from None
        steps = names.beneath(target, self._rules.roots, self.asked) or (".",)
        self._pending += [_Step(name, False) for name in reversed(steps)]
        if target.startswith("/"):
            self.parts = ()
            self._return_to(0)

    def _meet_missing(self, name: str, is_typed: bool) -> None:
        """Go on with a look-alike of a missing name. Without one, end at a path yet to be created."""
        if is_typed and (twin := self._lookalike(name)):
            self._back_out()
            self._pending.append(_Step(twin, False))
            return
        rest, self._pending = self._rest(), []
        if ".." in rest:
            raise failure(errno.ENOENT, self.asked)
        self.wants_folder |= rest[-1:] == (".",)
        self.parts += tuple(step for step in rest if step != ".")
        names.check_walk(self.asked, len(self.parts), 0)
        self._rules.check_read(self.asked, self.parts)

    def _siblings(self, depth: int, typed_as: str | None = None) -> list[str]:
        """The names in `parent` that the model may know of, or those of them that are typed as `typed_as`.

        Comparing is slow, so of a large directory only the names within one typo of the missing one count.
        """
        with listing(self.parent) as (_, entries):
            found = entries
        if typed_as is not None:
            found = [name for name in found if names.as_typed(name) == typed_as]
        elif len(found) > _MAX_COMPARED:
            asked = names.fold(self.parts[depth])
            differences = sorted((names.difference(asked, names.fold(name)), name) for name in found)
            found = [name for chars, name in differences[:_MAX_COMPARED] if chars <= _MAX_TYPO_CHARS]
        rest = len(self.parts) - depth
        above = {self.parts[:depth], *(alias[:-rest] for alias in self.aliases)}
        return [name for name in sorted(found)[:_MAX_COMPARED] if not self._is_hidden(above, name)]

    def _is_hidden(self, above: set[Parts], name: str) -> bool:
        """Whether the rules hide `name` under any of these spellings of its directory."""
        paths = ["/".join((*parts, name)) for parts in above]
        return any(self._rules.hiding(path, folder) for path in paths for folder in (False, True))

    def _lookalike(self, step: str) -> str | None:
        """The one visible name in `parent` that is typed like `step`. Raises ToolError if there are more."""
        if not names.has_lookalikes(step):
            return None
        depth = len(self.parts) - 1
        twins = self._siblings(depth, names.as_typed(step))
        if len(twins) > 1:
            raise self._not_found(depth, twins)
        return twins[0] if twins else None

    def _not_found(self, depth: int, similar: list[str]) -> ToolError:
        """The error for a missing name. Suggesting `similar` names makes the conversation private."""
        if similar:
            reveal(self._rules)
        shown = [_spelt_out("/".join((*self.parts[:depth], name)), len(similar)) for name in similar[:5]]
        return failure(errno.ENOENT, self.asked, f" Did you mean {' or '.join(shown)}?" if shown else "")


def _spelt_out(path: str, choices: int) -> str:
    """Quote a suggested path. Among several, add its JSON escapes, which tell look-alikes apart."""
    if choices == 1 or path.isascii():
        return quote(path)
    return f"{quote(path)} (in JSON, {json.dumps(path)})"
