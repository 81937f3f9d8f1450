"""list_files and search_files: one page of what is below a folder."""

import contextlib
import itertools
from collections.abc import Generator, Iterator

from safetools.errors import ToolError
from safetools.gates.workspace import File, Tree, Workspace
from safetools.guards.text import make_visible, quote
from safetools.tool import ToolResult
from safetools.tools.files.decoding import Text
from safetools.tools.files.masking import Secrets
from safetools.tools.files.matching import Glob, LineMatcher
from safetools.tools.files.presenting import BODY_CHARS, count, real_path, show_path
from safetools.tools.files.selecting import Selection

MAX_ROWS = 500
MAX_SHOWN_CHARS = 300

_SUFFIXES = {"file": "", "folder": "/", "link": " (link)", "special": " (special file)"}


def _names(paths: list[str]) -> str:
    shown = ", ".join(quote(make_visible(path), 60) for path in paths[:3])
    return shown + (f" and {len(paths) - 3:,} more" if len(paths) > 3 else "")


def _present(
    selection: Selection, rows: Iterator[str], offset: int, nothing: str, guessed: list[str]
) -> ToolResult:
    tree = selection.tree
    page: list[str] = []
    notes, room, has_more, is_late = [], BODY_CHARS, False, False
    try:
        for row in itertools.islice(rows, offset, None):
            room -= len(row) + 1
            if page and (room < 0 or len(page) == MAX_ROWS):
                has_more = True
                break
            page.append(row[:BODY_CHARS])
    except ToolError as error:
        if error.code != "file.timeout":
            raise
        is_late = True
        notes.append("[Partial result: time ran out. Name a smaller folder, or use a narrower pattern.]")
    if not page and not is_late:
        notes.append(f"[Nothing after the first {offset}.]" if offset else f"[{nothing}]")
        if selection.ignored:
            notes.append(
                f"[.gitignore left out {count(selection.ignored, 'name')}. To look in one, give it as path.]"
            )
    if guessed:
        notes.append(f"[The encoding is a guess for {_names(guessed)}.]")
    if tree.unread:
        notes.append(f"[Partial result: could not read all of {_names(tree.unread)}.]")
    if has_more:
        notes.append(f"Partial result: there is more. Continue with offset={offset + len(page)}")
    text = "\n\n".join("\n".join(lines) for lines in (page, notes) if lines)
    return ToolResult(text, details={"path": tree.path})


def list_files(workspace: Workspace, path: str = ".", pattern: str = "", offset: int = 0) -> ToolResult:
    glob = Glob(pattern) if pattern else None
    with workspace.tree(real_path(path)) as tree:
        selection = Selection(workspace, tree, glob)
        rows = (show_path(folder.prefix + name) + _SUFFIXES[kind] for folder, name, kind in selection)
        return _present(selection, rows, offset, "No names match." if glob else "Nothing to list.", [])


def _excerpt(lines: bytes, start: int, at: int, end: int) -> str:
    """The line, or the part around its match, with the column from which read_file shows the rest."""
    line = lines[start:end].decode("utf-8", "surrogateescape")
    if len(line) <= MAX_SHOWN_CHARS:
        return make_visible(line)
    first = max(len(lines[start:at].decode("utf-8", "surrogateescape")) - MAX_SHOWN_CHARS // 3, 0)
    last = first + MAX_SHOWN_CHARS
    before = f"[from column {first + 1}] …" if first else ""
    return before + make_visible(line[first:last]) + ("…" if last < len(line) else "")


def _take_line_count(blocks: list[bytes]) -> int:
    return sum(blocks.pop().count(b"\n") for _ in range(len(blocks)))


class _Search:
    def __init__(self, tree: Tree, matcher: LineMatcher, encoding: str | None, secrets: Secrets) -> None:
        self._secrets = secrets
        self._tree, self._matcher, self._encoding = tree, matcher, encoding
        self.guessed: list[str] = []

    def rows(self, selection: Selection) -> Generator[str, None, None]:
        for folder, name, kind in selection:
            if kind != "file":
                continue
            try:
                with folder.open(name) as file:
                    yield from self._in_file(file)
            except ToolError as error:
                if error.code in ("file.timeout", "file.bad_pattern") or not self._tree.is_folder:
                    raise
                self._tree.unread.append(folder.prefix + name)

    def _in_file(self, file: File) -> Iterator[str]:
        text = Text(file, self._encoding)
        if text.is_binary:
            if not self._tree.is_folder:
                raise ToolError(f"{text.describe_binary()} Only text is searched.", code="file.binary")
            return
        # Counting lines costs more than searching them, so it waits for a match, or for a few blocks.
        number = 1
        uncounted: list[bytes] = []
        for lines in self._whole_lines(
            self._secrets.masked(self._secrets.chunks(file, text, self._encoding)), file.path
        ):
            counted = 0
            for start, at, end in self._matcher.find(lines):
                file.deadline.check()
                number += _take_line_count(uncounted) + lines.count(b"\n", counted, start)
                counted = start
                self._note_guess(text, file.path)
                yield f"{show_path(file.path)}:{number}:{_excerpt(lines, start, at, end)}"
            uncounted.append(lines[counted:])
            if len(uncounted) > 8:
                number += _take_line_count(uncounted)
        if self._matcher.beyond_ascii:  # A wrong guess would have hidden its matches.
            self._note_guess(text, file.path)

    def _note_guess(self, text: Text, path: str) -> None:
        if text.encoding.guess and path not in self.guessed[-1:]:
            self.guessed.append(path)

    def _whole_lines(self, chunks: Iterator[bytes], path: str) -> Iterator[bytes]:
        held: list[bytes] = []
        for chunk in chunks:
            end = chunk.rfind(b"\n") + 1
            if end:
                yield b"".join([*held, chunk[:end]])
                held = [chunk[end:]] if end < len(chunk) else []
                continue
            held.append(chunk)
            if sum(map(len, held)) > self._matcher.longest_line:
                # A match that straddles this cut is missed, so the result must not pass for whole.
                if path not in self._tree.unread[-1:]:
                    self._tree.unread.append(path)
                yield b"".join(held)
                held = []
        if held:
            yield b"".join(held)


def _with_contents(glob: str) -> str:
    """Only files are searched, so a glob that names a folder means what the folder holds."""
    if glob.startswith("!"):
        return glob
    if glob.endswith("/"):
        return glob + "**"
    return glob + "{,/**}" if set(glob).isdisjoint("*?") else glob


def _no_matches(pattern: str, literal: bool) -> str:
    """Whoever wrote grep's `a\\|b` would otherwise conclude that neither word occurs."""
    if ("|" if literal else "\\|") in pattern:
        return "No matches. The | was taken as plain text. For either of two words send a|b, without literal."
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
) -> ToolResult:
    matcher = LineMatcher(pattern, literal, ignore_case)
    only = Glob(_with_contents(glob)) if glob else None
    with workspace.tree(real_path(path)) as tree:
        if encoding and tree.is_folder:
            message = "encoding is for one file. Give that file as path, or leave encoding out."
            raise ToolError(message, code="file.encoding")
        selection, search = (
            Selection(workspace, tree, only),
            _Search(tree, matcher, encoding, Secrets(workspace)),
        )
        with contextlib.closing(search.rows(selection)) as rows:
            return _present(selection, rows, offset, _no_matches(pattern, literal), search.guessed)
