"""The model's patterns for names. RE2 runs them, in linear time."""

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
    """What a glob may mean, the most literal first: `[id]` is a name in some projects, or else `i` or `d`."""
    folders, slash, name = glob.rpartition("/")
    plain_folders = _BRACKET.sub(r"\\[", folders) + slash
    return list(dict.fromkeys([plain_folders + _BRACKET.sub(r"\\[", name), plain_folders + name, glob]))


def _expand_braces(glob: str) -> list[str]:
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
    """A gitignore pattern, in any letter case, that may also hold `{a,b}`. A leading `!` inverts it."""

    def __init__(self, glob: str) -> None:
        self.wanted = not glob.startswith("!")
        lines = _expand_braces(fold(glob.removeprefix("!")))
        lines = [line[1:] if line.startswith("./") else line for line in lines]
        # Here "#" starts no comment.
        lines = [("\\" if line.startswith(("#", "!")) else "") + line for line in lines]
        try:
            self._patterns = Patterns(("", line) for line in lines)
        except ValueError:
            raise bad_pattern(glob, f"it is not a glob. {FORMS}") from None
        is_shallow = self.wanted and all("/" in line.rstrip("/") and "**" not in line for line in lines)
        self.levels = max(line.strip("/").count("/") + 1 for line in lines) if is_shallow else math.inf
        """How far below the start a match can be."""

    def matches(self, path: str, start: str, folder: bool) -> bool:
        """Models write a glob from the folder they named or from the root, so both are tried."""
        names = {path, path.removeprefix(start + "/")}
        return any(self._patterns.matching(fold(name), folder) for name in names) == self.wanted
