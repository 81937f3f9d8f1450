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


def _as_gitignore(glob: str, with_contents: bool) -> list[str]:
    """Write a glob without braces as gitignore lines. With contents, a directory stands for its files too."""
    line = glob[1:] if glob.startswith("./") else glob
    line = re.sub(r"(?<![^/])\*\*(?=[^/*])", "**/*", line)  # to git, the ** of src/**.ts is a single *
    # Escape a leading "#" or "!", which gitignore would read as a comment or a negation.
    line = ("\\" if line.startswith(("#", "!")) else "") + line
    if with_contents and line.endswith("/"):
        return [line + "**"]
    return [line, line + "/**"] if with_contents and set(line).isdisjoint("*?") else [line]


class Glob:
    """A gitignore pattern that ignores letter case and may hold `{a,b}`. A leading `!` inverts it.

    Raises ToolError if it is not a valid glob.
    """

    def __init__(self, glob: str, *, with_contents: bool = False) -> None:
        self.wanted = not glob.startswith("!")
        alternatives = _expand_braces(fold(glob.removeprefix("!")))
        with_contents = with_contents and self.wanted
        self._lines = {each: _as_gitignore(each, with_contents) for each in alternatives}
        self._met: set[str] = set()
        lines = [line for each in self._lines.values() for line in each]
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
        lines = [found.text for name in names for found in self._patterns.matching(fold(name), folder)]
        self._met.update(() if folder else lines)
        return bool(lines) == self.wanted

    def unmet(self) -> list[str]:
        """The alternatives, such as the `.tsx` of `{*.ts,.tsx}`, that were wanted and have fitted no file."""
        return sorted(
            each for each, lines in self._lines.items() if self.wanted and self._met.isdisjoint(lines)
        )
