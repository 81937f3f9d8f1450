"""Gitignore patterns. pathspec translates them and RE2 runs them, so none can take more than linear time."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from safetools.guards.path import builtin


class Pattern(NamedTuple):
    position: int
    rule: str
    text: str
    negated: bool


# Each way in which pathspec starts a regex, and what replaces it for a search in "/" + path. pathspec's form
# starts with a loop, which RE2 would run for every pattern at every byte. Plain text lets it merge them.
_STARTS = {"^(?:.+/)?[^/]*": "", "^(?:.+/)?": "/", "^": "^/", "": ".+"}
_ESCAPE_OR_SET = re.compile(r"\\.|(\[\^\]?)([^\]]*\])|\[\]?[^\]]*\]")


def _regex(line: str) -> str | None:
    """The regex for a gitignore line, to search in "/file" or "/folder/". None for a comment or a blank."""
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    # pathspec would end the set [[:digit:]] at its first "]", so a NUL stands in for that.
    regex: str | None = GitIgnoreSpecPattern.pattern_to_regex(re.sub(r"(\[:\w+:)\]", "\\1\0", line))[0]
    if regex is None or line.rstrip() == "!/":
        return None
    # Match only the entry itself, where pathspec also matches all below it: callers ask level by level.
    if line.rstrip().endswith("/**/"):
        regex += ".+/$" if regex.startswith("^") else "$"
    else:
        regex += "." if regex.endswith("/") else "$"
    start = next(start for start in _STARTS if regex.startswith(start))
    # Keep a set such as [!a] from matching a slash. That is added as the range /-/, so that a "-" after it
    # cannot start a new range.
    rest = _ESCAPE_OR_SET.sub(lambda x: f"{x[1]}/-/{x[2]}" if x[1] else x[0], regex.removeprefix(start))
    return _STARTS[start] + rest.replace(":\0", ":]")


class Patterns:
    """Lines of gitignore syntax, each with the name of its rule, all matched in one pass.

    A line that makes no sense raises ValueError, unless `lenient` says to skip it as git does.
    """

    def __init__(self, lines: Iterable[tuple[str, str]], *, lenient: bool = False) -> None:
        import re2

        options = re2.Options()
        options.log_errors = False
        options.dot_nl = True  # A line break in a folder's name must not hide what is below it.
        self._set = re2.Set.SearchSet(options)
        # RE2 reports its own failure as "no match". Entry 0 matches everything, so that we can tell.
        self._set.Add("")
        self._patterns: dict[int, Pattern] = {}
        for rule, line in lines:
            try:
                regex = _regex(line)
                if regex is None:
                    raise ValueError(line)
                position = self._set.Add(regex)
            except (ValueError, re2.error):
                if lenient:
                    continue
                raise ValueError(f"{line!r} is not a gitignore pattern") from None
            self._patterns[position] = Pattern(position, rule, line, line.startswith("!"))
        has_secrets = any(pattern.rule in builtin.SECRETS for pattern in self._patterns.values())
        self._copy = self._set.Add(builtin.MAY_BE_COPY) if has_secrets else None
        try:
            self._set.Compile()
        except re2.error:
            raise ValueError("the patterns are too large") from None

    def matching(self, path: str, folder: bool) -> list[Pattern]:
        """The patterns that name this very entry, in the order given. Of one rule's, the last decides.

        If the entry is named like a copy, the built-in secrets that name its original come first.
        """
        positions = self._positions(path, folder)
        if len(positions) == 1:
            return []
        for original in builtin.originals(path) if self._copy in positions else ():
            named = self._at(self._positions(original, folder))
            if secrets := [pattern for pattern in named if pattern.rule in builtin.SECRETS]:
                return secrets + self._at(positions)
        return self._at(positions)

    def _positions(self, path: str, folder: bool) -> list[int]:
        """The positions of the patterns that match. Raises MemoryError if RE2 gave up, to fail closed."""
        entry = (f"/{path}/" if folder else f"/{path}").encode("utf-8", "replace")
        positions: list[int] | None = self._set.Match(entry)
        if not positions:
            raise MemoryError("RE2 could not finish a match")
        return positions

    def _at(self, positions: list[int]) -> list[Pattern]:
        return [self._patterns[position] for position in sorted(positions) if position in self._patterns]
