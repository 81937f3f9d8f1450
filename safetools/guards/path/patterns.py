"""Gitignore patterns. pathspec translates them and RE2 runs them, so none can take more than linear time."""

from collections.abc import Iterable
from typing import NamedTuple


class Pattern(NamedTuple):
    position: int
    rule: str
    text: str
    negated: bool


def _regex(line: str) -> str | None:
    """Matches the entries that the line names, a folder with its "/". None for a comment or a blank."""
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    regex: str | None = GitIgnoreSpecPattern.pattern_to_regex(line)[0]
    if regex is None:
        return None
    # pathspec also matches all that is below a match. Git judges one level at a time, and so do our callers.
    if line.rstrip().endswith("/**/"):
        return regex + (".+/$" if regex.startswith("^") else "$")
    return regex + ("." if regex.endswith("/") else "$")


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
        try:
            self._set.Compile()
        except re2.error:
            raise ValueError("the patterns are too large") from None

    def matching(self, path: str, folder: bool) -> list[Pattern]:
        """The patterns that name this very entry, in the order given. Of one rule's, the last decides."""
        positions = self._set.Match((path + "/" if folder else path).encode("utf-8", "replace"))
        if not positions:
            raise MemoryError("RE2 could not finish a match")
        if len(positions) == 1:
            return []
        return [self._patterns[position] for position in sorted(positions)[1:]]
