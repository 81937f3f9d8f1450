"""Finding the place of a change, and asking the rules whether it may be changed."""

import contextlib
import os
from collections.abc import Iterator

from safetools.errors import ToolError
from safetools.gates.workspace import host
from safetools.gates.workspace.root import Root
from safetools.gates.workspace.walk import Place, reveal
from safetools.guards.path.rules import Rules

# The failures of a change that say nothing about what the workspace holds. `file.not_found` may suggest a
# name, but then the walk calls `reveal` itself.
_TELL_NOTHING = (
    "file.not_found",
    "path.invalid",
    "file.no_space",
    "file.timeout",
    "file.quota",
    "file.too_large",
    "file.not_kept",
    "call.masked_value",
)


class Access:
    """The write rules for one operation. Made anew each time, because `sys.path` can change between two."""

    def __init__(self, root: Root, rules: Rules) -> None:
        self.rules, self.python = rules, host.find_python(root.real)
        self.root = root

    @contextlib.contextmanager
    def place(self, path: str, *, follow: bool, exact: bool = False) -> Iterator[Place]:
        """Walk to `path`. That applies the rules for reading, and `check` applies those for writing."""
        with Place(self.root.current(), self.rules, path, follow=follow, exact=exact) as place:
            if place.aliases:  # a symlink or a look-alike led to another name, which the result will show
                reveal(self.rules)
            yield place

    def recorded(self, path: str) -> Place:
        """Walk to a path that was resolved earlier. It has `aliases` if a directory has become a symlink."""
        return Place(self.root.current(), self.rules, f"./{path}", follow=False, exact=True)

    def check(self, place: Place) -> None:
        """Raise Refused unless the resolved name, and every name that led to it, may be changed."""
        for parts in (place.parts, *place.aliases):
            self.rules.check_write(place.asked, parts, self.python, place.is_folder)
        self.check_not_in_venv(place)

    def check_not_in_venv(self, place: Place) -> None:
        """Raise Refused inside a venv or a conda environment, which can have any name."""
        markers = ("pyvenv.cfg", "conda-meta")
        if any(os.access(name, os.F_OK, dir_fd=folder) for folder in place.folders[1:] for name in markers):
            self.rules.check_dependency(place.asked, place.parts)

    @contextlib.contextmanager
    def revealing_errors(self, *paths: str) -> Iterator[None]:
        """Make the conversation private if the block fails because of what the workspace holds.

        A refusal that one of `paths` would get in an empty workspace too tells the model nothing.
        """
        try:
            yield
        except ToolError as error:
            if error.code not in _TELL_NOTHING and error.text not in map(self._refusal_by_spelling, paths):
                reveal(self.rules)
            raise

    def _refusal_by_spelling(self, path: str) -> str | None:
        """The refusal that a change of this path would get in an empty workspace, if any."""
        try:
            self.rules.check(path, write=True, python=self.python)
        except ToolError as error:
            return error.text
        return None
