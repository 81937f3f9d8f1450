"""Matches the model's globs against paths. RE2 runs them, in linear time."""

import math
import re

from safetools.guards.path.names import fold
from safetools.guards.path.patterns import Patterns
from safetools.tools.files.matching import bad_pattern

MAX_ALTERNATIVES = 100
FORMS = 'Use one such as "*.py", "*.{ts,tsx}" or "src/**/*.py".'

_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_BRACKET = re.compile(r"(?<!\\)\[")


def readings(glob: str) -> list[str]:
    """List the meanings of a glob, the most literal first: `[id]` may be a name, or else "i or d"."""
    folders, slash, name = glob.rpartition("/")
    plain_folders = _BRACKET.sub(r"\\[", folders) + slash
    return list(dict.fromkeys([plain_folders + _BRACKET.sub(r"\\[", name), plain_folders + name, glob]))


def _expand_braces(glob: str) -> list[str]:
    """Expand `a.{b,c}` to `a.b` and `a.c`. Raises ToolError past MAX_ALTERNATIVES."""
    done, pending = [], [glob]
    while pending:
        line = pending.pop()
        if found := _BRACES.search(line):
            parts = re.split(", *", found[1])
            pending += [line[: found.start()] + part + line[found.end() :] for part in parts]
        else:
            done.append(line)
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            raise bad_pattern(glob, f"it has more than {MAX_ALTERNATIVES} alternatives. Use fewer.")
    return done


class Glob:
    """A gitignore pattern that ignores letter case and may hold `{a,b}`. A leading `!` inverts it.

    Raises ToolError if it is not a valid glob.
    """

    def __init__(self, glob: str) -> None:
        self.wanted = not glob.startswith("!")
        lines = _expand_braces(fold(glob.removeprefix("!")))
        lines = [line[1:] if line.startswith("./") else line for line in lines]
        # Escape a leading "#" or "!", which gitignore would read as a comment or a negation.
        lines = [("\\" if line.startswith(("#", "!")) else "") + line for line in lines]
        try:
            self._patterns = Patterns(("", line) for line in lines)
        except ValueError:
            raise bad_pattern(glob, f"it is not a glob. {FORMS}") from None
        is_shallow = self.wanted and all("/" in line.rstrip("/") and "**" not in line for line in lines)
        self.levels = max(line.strip("/").count("/") + 1 for line in lines) if is_shallow else math.inf
        """How many levels below the start a match can be. The walk need go no deeper."""

    def matches(self, path: str, start: str, folder: bool) -> bool:
        """Whether `path` matches, taken from the root or from the directory `start`. Models write both."""
        names = {path, path.removeprefix(start + "/")}
        return any(self._patterns.matching(fold(name), folder) for name in names) == self.wanted
