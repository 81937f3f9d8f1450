"""list_files and search_files: one page of what is below a folder."""

import codecs
import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Generator, Iterator

from safetools.errors import ToolError
from safetools.gates.workspace import File, Tree, Workspace
from safetools.guards.text import make_visible, quote
from safetools.spec.tool import ToolResult
from safetools.tools.files.decoding import Text, named
from safetools.tools.files.globs import FORMS, Glob
from safetools.tools.files.masking import Secrets
from safetools.tools.files.matching import EDGES, LineMatcher
from safetools.tools.files.presenting import BODY_CHARS, count, parse_shown_path, show_path
from safetools.tools.files.selecting import Selection, meant

MAX_ROWS = 500
MAX_SHOWN_CHARS = 300

_SUFFIXES = {"file": "", "folder": "/", "link": " (link)", "special": " (special file)"}
# The ways in which a pattern asks for a line break, or for "anything, on any line".
_LINE_BREAKS = re.compile(r"\\[nr]|\\(x0|u000)[aAdD]|\(\?\w*s|\[(\\s\\S|\\S\\s|\\w\\W|\\d\\D)\]")


def _names(paths: list[str]) -> str:
    shown = ", ".join(quote(make_visible(path), 60) for path in paths[:3])
    return shown + (f" and {len(paths) - 3:,} more" if len(paths) > 3 else "")


def _present(
    selection: Selection,
    rows: Iterator[str],
    offset: int,
    nothing: Callable[[], str],
    remarks: Callable[[], list[str]] = list,
) -> ToolResult:
    """One page of rows, and notes. `nothing` and `remarks` are asked for theirs once the rows are read."""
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
        notes.append(f"[Nothing after the first {offset}.]" if offset else f"[{nothing()}]")
        if selection.ignored:
            notes.append(
                f"[.gitignore left out {count(selection.ignored, 'name')}. To look in one, give it as path.]"
            )
    notes += remarks()
    if tree.unread:
        notes.append(f"[Partial result: could not read all of {_names(tree.unread)}.]")
    if has_more:
        notes.append(f"Partial result: there is more. Continue with offset={offset + len(page)}")
    text = "\n\n".join("\n".join(lines) for lines in (page, notes) if lines)
    return ToolResult(text, details={"path": tree.path})


def list_files(workspace: Workspace, path: str = ".", pattern: str = "", offset: int = 0) -> ToolResult:
    nothing = "No names match." if pattern else "Nothing to list."
    if pattern and not re.fullmatch(r"[\w/*]*\*[\w/*.-]*", pattern):  # It may be a list, or a regex.
        nothing += f" The pattern is a glob. {FORMS}"
    with workspace.tree(parse_shown_path(path)) as tree:
        selection = Selection(workspace, tree, Glob(meant(workspace, tree, pattern)) if pattern else None)
        rows = (show_path(folder.prefix + name) + _SUFFIXES[kind] for folder, name, kind in selection)
        return _present(selection, rows, offset, lambda: nothing)


def _excerpt(lines: bytes, start: int, at: int, end: int, passed: int) -> str:
    """The line, or the part around its match, with the column from which read_file shows the rest.

    `passed` is how many characters of the line came in earlier blocks.
    """
    line = lines[start:end].decode("utf-8", "surrogateescape")
    first = 0
    if len(line) > MAX_SHOWN_CHARS:
        first = max(len(lines[start:at].decode("utf-8", "surrogateescape")) - MAX_SHOWN_CHARS // 3, 0)
    last = first + MAX_SHOWN_CHARS
    before = f"[from column {passed + first + 1}] …" if passed + first else ""
    return before + make_visible(line[first:last]) + ("…" if last < len(line) else "")


def _take_line_count(blocks: list[bytes]) -> int:
    return sum(blocks.pop().count(b"\n") for _ in range(len(blocks)))


class _Search:
    """Yields the matching lines of a selection's files, and keeps note of what it could not be sure of."""

    def __init__(self, tree: Tree, matcher: LineMatcher, encoding: str | None, secrets: Secrets) -> None:
        self._tree, self._matcher, self._secrets = tree, matcher, secrets
        # A folder may also hold files in other encodings, so there it only takes the place of a guess.
        self._encoding = None if tree.is_folder else encoding
        self._likely = named(encoding) if encoding else None
        self._guessed: list[str] = []
        self._binary: list[str] = []
        self._links: list[str] = []
        self.met_a_file = False
        self._has_matched = False

    def remarks(self) -> list[str]:
        notes = []
        if self._guessed:
            notes.append(f"[The encoding is a guess for {_names(self._guessed)}.]")
        if self._binary:
            notes.append(f"[Skipped {count(len(self._binary), 'binary file')}: {_names(self._binary)}.]")
        if self._links and not self._has_matched:
            notes.append(f"[Links were not followed: {_names(self._links)}. To search one, give it as path.]")
        if self._matcher.may_have_missed_words:
            notes.append(rf"[\b knows only ASCII words, and some text has others. {EDGES}]")
        return notes

    def rows(self, selection: Selection) -> Generator[str, None, None]:
        for folder, name, kind in selection:
            # In a search of everything, what a link leads to is met under its own name.
            if kind == "link" and (selection.glob or self._tree.path != "."):
                self._links.append(folder.prefix + name)
            if kind != "file":
                continue
            self.met_a_file = True
            try:
                with folder.open(name) as file:
                    yield from self._in_file(file)
            except ToolError as error:
                if error.code in ("file.timeout", "file.bad_pattern") or not self._tree.is_folder:
                    raise
                self._tree.unread.append(folder.prefix + name)

    def _in_file(self, file: File) -> Iterator[str]:
        text = Text(file, self._encoding, self._likely)
        if text.is_binary:
            if not self._tree.is_folder:
                raise ToolError(f"{text.describe_binary()} Only text is searched.", code="file.binary")
            self._binary.append(file.path)
            return
        # Counting lines costs more than searching them, so it waits for a match, or for a few blocks.
        number, last_shown = 1, 0
        uncounted: list[bytes] = []
        for lines, passed in self._whole_lines(self._masked(file, text), file.path):
            counted = 0
            for start, at, end in self._matcher.find(lines):
                file.deadline.check()
                number += _take_line_count(uncounted) + lines.count(b"\n", counted, start)
                counted = start
                if number == last_shown:  # another piece of a huge line
                    continue
                last_shown, self._has_matched = number, True
                self._note_guess(text, file.path)
                excerpt = _excerpt(lines, start, at, end, 0 if start else passed)
                yield f"{show_path(file.path)}:{number}:{excerpt}"
            uncounted.append(lines[counted:])
            if len(uncounted) > 8:
                number += _take_line_count(uncounted)
        if self._matcher.beyond_ascii:  # A wrong guess would have hidden its matches.
            self._note_guess(text, file.path)

    def _masked(self, file: File, text: Text) -> Iterator[bytes]:
        """The text to search. Masking costs more than searching, so a file that cannot match gives none."""
        chunks = functools.partial(self._secrets.chunks, file, text, self._encoding)
        may_match = self._matcher.may_match
        if may_match and not any(may_match(lines) for lines, _ in self._whole_lines(chunks(), file.path)):
            return iter(())
        return self._secrets.masked(chunks())

    def _note_guess(self, text: Text, path: str) -> None:
        if text.encoding.guess and path not in self._guessed[-1:]:
            self._guessed.append(path)

    def _whole_lines(self, chunks: Iterator[bytes], path: str) -> Iterator[tuple[bytes, int]]:
        """Blocks of lines, each with how many characters of its first line came before it.

        That is none, unless the line is too long to search at once.
        """
        held: list[bytes] = []
        passed = 0
        for chunk in chunks:
            end = chunk.rfind(b"\n") + 1
            if end:
                yield b"".join([*held, chunk[:end]]), passed
                held, passed = [chunk[end:]] if end < len(chunk) else [], 0
                continue
            held.append(chunk)
            if sum(map(len, held)) > self._matcher.longest_line:
                # A match that straddles this cut is missed, so the result must not pass for whole.
                if path not in self._tree.unread[-1:]:
                    self._tree.unread.append(path)
                piece = b"".join(held)
                characters, used = codecs.utf_8_decode(piece, "surrogateescape", False)
                yield piece[:used], passed
                held, passed = [piece[used:]], passed + len(characters)
        if rest := b"".join(held):
            yield rest, passed


def _with_contents(glob: str) -> str:
    """Only files are searched, so a glob that names a folder means what the folder holds."""
    if glob.startswith("!"):
        return glob
    if glob.endswith("/"):
        return glob + "**"
    return glob + "{,/**}" if set(glob).isdisjoint("*?") else glob


def _no_matches(pattern: str, literal: bool) -> str:
    """Says so, with a hint if the pattern may not mean here what it does to grep, or to its writer."""
    if ("|" if literal else "\\|") in pattern:
        return "No matches. The | was taken as plain text. For either of two words send a|b, without literal."
    if not literal and re.search(r"\\[<>]", pattern):
        return rf"No matches. \< and \> were taken as plain text. {EDGES}"
    if _LINE_BREAKS.search(re.sub(r"\[\^[^]]*\]", "", pattern)):
        return "No matches. Lines are searched one at a time, without their endings. Send one line."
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
    with workspace.tree(parse_shown_path(path)) as tree:
        only = Glob(_with_contents(meant(workspace, tree, glob))) if glob else None
        selection = Selection(workspace, tree, only)
        search = _Search(tree, matcher, encoding, Secrets(workspace))

        def nothing() -> str:
            if glob and not search.met_a_file:
                return f"No file fits the glob {quote(glob)}, so nothing was searched. {FORMS}"
            return _no_matches(pattern, literal)

        with contextlib.closing(search.rows(selection)) as rows:
            return _present(selection, rows, offset, nothing, search.remarks)
