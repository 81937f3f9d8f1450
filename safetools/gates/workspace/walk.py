"""The one walker. It finds a path below the root and hands out an open folder and a bare name.

The kernel is given one name at a time, and never follows a link or sees "..". We read each link and walk
its target ourselves, and go up by returning to a folder that we still hold. So there is no moment between
a check and a use in which a swap could lead anywhere else.

It does not stop at mount points, cannot tell a hard link from a file's first name, and keeps using a folder
that someone carries out of the root during a call.
"""

import errno
import json
import os
import stat

from safetools.errors import ToolError
from safetools.gates.caller import CALLER
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import open_folder, release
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


class Place:
    """Where a path leads. Use it in a `with` block, in which an OSError becomes a ToolError.

    Every name on the way has passed the rules for reading. With `follow=False`, a link at the end is itself
    the place. With `exact`, a name that only looks like a missing one never stands in for it.
    """

    def __init__(
        self, root: int, rules: Rules, asked: str, *, follow: bool = True, exact: bool = False
    ) -> None:
        self.asked = asked
        self._rules, self._exact = rules, exact
        self.folders = [root]
        """The open folders from the root down to `parent`."""
        self.parts: Parts = ()
        """The resolved name."""
        self.aliases: list[Parts] = []
        """The other names that led here: the one asked for, and each that a link made of it."""
        self.status: os.stat_result | None = None
        """None if nothing is here. Then `parts` may also name folders that do not exist."""
        steps = names.parse_path(asked, rules.roots)
        self.wants_folder = steps[-1:] == (".",)
        try:
            self._walk(steps if follow or not self.wants_folder else steps[:-1], follow)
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
        if self.status is None:
            import difflib

            depth = len(self.folders) - 1
            visible = {names.fold(x): x for x in self._siblings(depth)}
            close = difflib.get_close_matches(names.fold(self.parts[depth]), visible, cutoff=0.75)
            raise self._not_found(depth, [visible[name] for name in close])
        return self.status

    def _walk(self, steps: Parts, follow: bool) -> None:
        pending = list(reversed(steps)) or ["."]
        typed = len(pending)  # How many of the pending steps the model wrote, and not a link.
        links = 0
        while pending:
            step = pending.pop()
            if is_typed := len(pending) < typed:
                typed = len(pending)
            if step == "..":
                if not self.parts:
                    raise names.outside(self.asked)
                self.parts = self.parts[:-1]
                self._return_to(len(self.parts))
            if step in (".", ".."):
                self.status = os.fstat(self.parent)
                continue
            self.parts += (step,)
            names.check_walk(self.asked, len(self.parts), links)
            path, parent = "/".join(self.parts), self.folders[-1]
            if pending:
                self._rules.check_entry(self.asked, path, folder=True)
                try:
                    self.folders.append(open_folder(parent, step))
                    continue
                except OSError as error:
                    # ELOOP or ENOTDIR may be a link, and ENOENT may have a lookalike.
                    if error.errno not in (errno.ELOOP, errno.ENOTDIR, errno.ENOENT):
                        raise
            try:
                self.status = os.stat(step, dir_fd=parent, follow_symlinks=False)
            except FileNotFoundError:
                self.status = None
                twin = self._lookalike(step) if is_typed else None
                if twin is None:
                    self._stop_at_missing(tuple(reversed(pending)))
                    break
                self._back_out(pending)
                pending.append(twin)
                continue
            self._rules.check_entry(self.asked, path, stat.S_ISDIR(self.status.st_mode))
            if stat.S_ISLNK(self.status.st_mode) and (pending or follow):
                links += 1
                names.check_walk(self.asked, len(self.parts), links)
                self._follow(step, pending)
            elif pending:
                raise failure(errno.ESTALE if self.is_folder else errno.ENOTDIR, self.asked)
        if self.is_folder:
            self._return_to(max(len(self.parts) - 1, 0))
            for parts in (self.parts, *self.aliases):
                self._rules.check_read(self.asked, parts, folder=True)

    def _return_to(self, depth: int) -> None:
        while len(self.folders) > depth + 1:
            release(self.folders.pop())

    def _back_out(self, pending: list[str]) -> None:
        """Drop the last name, since another stands for it. The path as it was spelt must pass too."""
        alias = names.collapse((*self.parts, *reversed(pending)))
        if alias is not None:
            self._rules.check_read(self.asked, alias)
            self.aliases.append(alias)
        self.parts = self.parts[:-1]

    def _follow(self, link: str, pending: list[str]) -> None:
        self._back_out(pending)
        try:
            target = os.readlink(link, dir_fd=self.parent)
        except OSError as error:
            # EINVAL: it is no longer a link.
            raise failure(errno.ESTALE if error.errno == errno.EINVAL else error.errno, self.asked) from None
        pending.extend(reversed(names.beneath(target, self._rules.roots, self.asked) or (".",)))
        if target.startswith("/"):
            self.parts = ()
            self._return_to(0)

    def _stop_at_missing(self, rest: Parts) -> None:
        if ".." in rest:
            raise failure(errno.ENOENT, self.asked)
        self.wants_folder |= rest[-1:] == (".",)
        self.parts += tuple(step for step in rest if step != ".")
        names.check_walk(self.asked, len(self.parts), 0)
        self._rules.check_read(self.asked, self.parts)

    def _siblings(self, depth: int, typed_as: str | None = None) -> list[str]:
        """The names in `parent` that the model may know of, or those of them that are typed as `typed_as`.

        Comparing is slow, so of a large folder only the names within one typo of the missing one are given.
        """
        # A descriptor of our own: listing moves its position, and threads share the root's.
        folder = open_folder(self.parent, ".")
        try:
            found = os.listdir(folder)
        finally:
            release(folder)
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
        paths = ["/".join((*parts, name)) for parts in above]
        return any(self._rules.hiding(path, folder) for path in paths for folder in (False, True))

    def _lookalike(self, step: str) -> str | None:
        if self._exact or not names.has_lookalikes(step):
            return None
        depth = len(self.parts) - 1
        twins = self._siblings(depth, names.as_typed(step))
        if len(twins) > 1:
            raise self._not_found(depth, twins)
        return twins[0] if twins else None

    def _not_found(self, depth: int, similar: list[str]) -> ToolError:
        if similar:
            reveal(self._rules)
        shown = [_spelt_out("/".join((*self.parts[:depth], name)), len(similar)) for name in similar[:5]]
        return failure(errno.ENOENT, self.asked, f" Did you mean {' or '.join(shown)}?" if shown else "")


def _spelt_out(path: str, choices: int) -> str:
    """Names that look alike can be told apart only by their JSON escapes."""
    if choices == 1 or path.isascii():
        return quote(path)
    return f"{quote(path)} (in JSON, {json.dumps(path)})"
