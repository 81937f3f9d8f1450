"""list_files and search_files: one page of the names or matching lines below a directory."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator

from safetools.errors import ToolError
from safetools.gates.workspace import Workspace
from safetools.guards.text import quote
from safetools.spec.tool import ToolResult
from safetools.tools.files.globs import FORMS, Glob
from safetools.tools.files.matching import EDGES, LineMatcher
from safetools.tools.files.presenting import (
    BODY_CHARS,
    body_chars,
    count,
    parse_shown_path,
    show_path,
    some_paths,
)
from safetools.tools.files.searching import Output, Search
from safetools.tools.files.selecting import Selection, meant

MAX_ROWS = 500

_SUFFIXES = {"file": "", "folder": "/", "link": " (link)", "special": " (special file)"}
# The ways in which a pattern asks for a line break, or for "anything, on any line".
_LINE_BREAKS = re.compile(r"\\[nr]|\\(x0|u000)[aAdD]|\(\?\w*s|\[(\\s\\S|\\S\\s|\\w\\W|\\d\\D)\]")
# Between two pieces of text, \s, \W or a repeated set such as [^)]*: any of them could match a line break.
_MAY_SPAN_LINES = re.compile(r"[^^](\\[sW]|\[\^(?![^]]*\\n)[^]]*\][*+]).*\w")
_LIKE_PLAIN_TEXT = re.compile(r"(?<!\\)(\w[(\[][\w, ]*[)\]]|\$\w)")  # f(x), a[0], $5


def _present(
    selection: Selection,
    rows: Iterator[str],
    offset: int,
    nothing: Callable[[], str],
    remarks: Callable[[bool], list[str]] = lambda is_late: [],
) -> ToolResult:
    """Make the page that starts after `offset` rows, followed by its notes.

    `nothing` words an empty result, and `remarks` gives further notes. Both are called after the rows have
    been read. A timeout is not raised: the page holds what was found, and says that it is partial.
    """
    tree = selection.tree
    page: list[str] = []
    notes, room, has_more, is_late = [], body_chars(), False, False
    max_rows = MAX_ROWS * room // BODY_CHARS
    try:
        for row in itertools.islice(rows, offset, None):
            room -= len(row) + 1
            if page and (room < 0 or len(page) == max_rows):
                has_more = True
                break
            page.append(row[:BODY_CHARS])
    except ToolError as error:
        if error.code != "file.timeout":
            raise
        is_late = True
        notes.append("[Partial result: time ran out. Name a smaller folder, or use a narrower pattern.]")
    if not page and not is_late:
        notes.append(f"[Nothing after the first {offset}.]" if offset else f"[{nothing()}]")
        if selection.ignored:
            notes.append(
                f"[.gitignore left out {count(selection.ignored, 'name')}. To look in one, give it as path.]"
            )
    notes += remarks(is_late)
    if tree.unread:
        notes.append(f"[Partial result: could not read all of {some_paths(tree.unread)}.]")
    if has_more:
        notes.append(f"Partial result: there is more. Continue with offset={offset + len(page)}")
    text = "\n\n".join("\n".join(lines) for lines in (page, notes) if lines)
    return ToolResult(text, details={"path": tree.path})


def list_files(workspace: Workspace, path: str = ".", pattern: str = "", offset: int = 0) -> ToolResult:
    """List one page of the names below `path`. Raises ToolError for a refused path or a bad glob."""
    nothing = "No names match." if pattern else "Nothing to list."
    if pattern and not re.fullmatch(r"[\w/*]*\*[\w/*.-]*", pattern):  # perhaps meant as a list or a regex
        nothing += f" The pattern is a glob. {FORMS}"
    with workspace.tree(parse_shown_path(path)) as tree:
        selection = Selection(workspace, tree, Glob(meant(workspace, tree, pattern)) if pattern else None)
        rows = (show_path(folder.prefix + name) + _SUFFIXES[kind] for folder, name, kind in selection)
        return _present(selection, rows, offset, lambda: nothing)


def _no_matches(pattern: str, literal: bool) -> str:
    """The words "No matches", with a hint if the pattern has syntax that means something else in grep."""
    if ("|" if literal else "\\|") in pattern:
        return "No matches. The | was taken as plain text. For either of two words send a|b, without literal."
    if not literal and re.search(r"\\[<>]", pattern):
        return rf"No matches. \< and \> were taken as plain text. {EDGES}"
    if _LINE_BREAKS.search(re.sub(r"\[\^[^]]*\]", "", pattern)):
        return "No matches. Lines are searched one at a time, without their endings. Send one line."
    if not literal and _MAY_SPAN_LINES.search(pattern):
        return "No matches. Lines are searched one at a time, so text that spans two is not found."
    if not literal and _LIKE_PLAIN_TEXT.search(pattern):
        return "No matches. The pattern is a regular expression. For plain text, set literal to true."
    return "No matches."


def search_files(
    workspace: Workspace,
    pattern: str,
    path: str = ".",
    glob: str = "",
    literal: bool = False,
    ignore_case: bool = False,
    offset: int = 0,
    encoding: str | None = None,
    context: int = 0,
    output: Output = "lines",
) -> ToolResult:
    """Search the files below `path`, and return one page of lines, paths or counts.

    `context` adds that many lines on each side of a matching line. Raises ToolError for a refused path, a bad
    pattern, glob or encoding, or a `path` that names a binary file.
    """
    matcher = LineMatcher(pattern, literal, ignore_case)
    with workspace.tree(parse_shown_path(path)) as tree:
        only = Glob(meant(workspace, tree, glob), with_contents=True) if glob else None
        selection = Selection(workspace, tree, only)
        search = Search(workspace, tree, matcher, encoding)

        def nothing() -> str:
            if glob and not search.met_a_file:
                return f"No file fits the glob {quote(glob)}, so nothing was searched. {FORMS}"
            unmet = f" No file fits {some_paths(only.unmet())} in the glob." if only and only.unmet() else ""
            return _no_matches(pattern, literal) + unmet

        with contextlib.closing(search.rows(selection, output, context)) as rows:
            result = _present(selection, rows, offset, nothing, search.notes)
    return result._replace(details={**result.details, **search.details})
