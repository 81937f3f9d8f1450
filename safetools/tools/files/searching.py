"""Turns the text files and documents of a selection into the rows that search_files shows."""

import codecs
import contextlib
import itertools
from collections import deque
from collections.abc import Generator, Iterator
from typing import Literal, NamedTuple

from safetools.errors import ToolError
from safetools.gates.workspace import File, Tree, Workspace
from safetools.guards.text import make_visible
from safetools.tools.files.converting import Documents, kind_of_document
from safetools.tools.files.decoding import Converted, Text, named
from safetools.tools.files.folding import find_either_way
from safetools.tools.files.masking import Secrets
from safetools.tools.files.matching import EDGES, LineMatcher
from safetools.tools.files.presenting import count, show_path, some_paths
from safetools.tools.files.selecting import Selection
from safetools.tools.signatures import NOTEBOOK, Kind

MAX_SHOWN_CHARS = 300

_CAUSES = {
    "document.damaged": "damaged",
    "document.locked": "password needed",
    "document.too_large": "too large",
    "document.no_reader": "the format cannot be read here",
}

Output = Literal["lines", "files", "counts"]


class _Match(NamedTuple):
    """A matching line, with the arguments of `_excerpt`."""

    number: int
    line: bytes
    at: int
    passed: int


def _excerpt(line: bytes, at: int = 0, passed: int = 0) -> str:
    """Show a line, or of a long one the part around byte `at`, with the column to give to read_file.

    `passed` is the number of characters before `line`, if that is a later piece of a huge line.
    """
    text = line.decode("utf-8", "surrogateescape")
    first = 0
    if len(text) > MAX_SHOWN_CHARS:
        first = max(len(line[:at].decode("utf-8", "surrogateescape")) - MAX_SHOWN_CHARS // 3, 0)
    last = first + MAX_SHOWN_CHARS
    before = f"[from column {passed + first + 1}] …" if passed + first else ""
    return before + make_visible(text[first:last]) + ("…" if last < len(text) else "")


class Search:
    """One search. `rows` yields its results, and `notes` then says what it skipped or had to guess.

    Every row comes from text whose secrets are already masked, so a pattern cannot confirm a guess at one.
    """

    def __init__(self, workspace: Workspace, tree: Tree, matcher: LineMatcher, encoding: str | None) -> None:
        self._workspace, self._tree, self._matcher = workspace, tree, matcher
        self._secrets, self._documents = Secrets(workspace), Documents(workspace)
        # A directory may hold files in several encodings, so there `encoding` only replaces a guess.
        self._encoding = None if tree.is_folder else encoding
        self._likely = named(encoding) if encoding else None
        self._guessed: list[str] = []
        self._mixed: list[str] = []
        self._binary: list[str] = []
        self._unreadable: dict[str, list[str]] = {}
        self._links: list[str] = []
        self._counts: list[int] = []
        self._waiting: deque[tuple[str, Kind]] = deque()
        """The documents that have been met and not yet searched."""
        self._has_matched = self._is_finished = self._is_walked = False
        self.met_a_file = False
        self.details: dict[str, object] = {}
        """For the call log."""

    def notes(self, is_late: bool) -> list[str]:
        notes = []
        if self._is_finished and len(self._counts) > 1:
            total = count(sum(self._counts), "line")
            notes.append(f"[In all, {total} in {count(len(self._counts), 'file')}.]")
        if is_late and self._waiting:
            number = "" if self._is_walked else "at least "
            number += count(len(self._waiting), "document")
            paths = some_paths([path for path, _ in self._waiting])
            again = " The same search again gets further." if self._tree.is_folder else ""
            notes.append(f"[Did not reach {number}: {paths}.{again}]")
        if self._guessed:
            unused = " Your encoding did not fit. To force it, give one file as path." if self._likely else ""
            notes.append(f"[The encoding is a guess for {some_paths(self._guessed)}.{unused}]")
        if self._mixed:
            advice = "To search those parts, give one file as path, with their encoding."
            notes.append(f"[Parts of {some_paths(self._mixed)} are in another encoding or damaged. {advice}]")
        if self._binary:
            notes.append(f"[Skipped {count(len(self._binary), 'binary file')}: {some_paths(self._binary)}.]")
        for cause, skipped in self._unreadable.items():
            notes.append(f"[Skipped {count(len(skipped), 'document')} ({cause}): {some_paths(skipped)}.]")
        if self._links and not self._has_matched:
            links = some_paths(self._links)
            notes.append(f"[Links were not followed: {links}. To search one, give it as path.]")
        if self._matcher.may_have_missed_words:
            notes.append(rf"[\b knows only ASCII words, and some text has others. {EDGES}]")
        return notes

    def rows(self, selection: Selection, output: Output, context: int) -> Generator[str, None, None]:
        """Yield each file's rows in turn. A file that cannot be read is added to the tree's `unread`.

        Documents come last, so that converting them takes no time from text files, and so that a search
        that gets further than the last only adds rows at the end.

        Raises ToolError at the deadline, for a bad pattern, or if `path` names one file and that one fails.
        """
        for folder, name, kind in selection:
            # A search of the whole workspace meets a symlink's target under its own name, so needs no note.
            if kind == "link" and (selection.glob or self._tree.path != "."):
                self._links.append(folder.prefix + name)
            if kind != "file":
                continue
            self.met_a_file = True
            with self._trying(folder.prefix + name), folder.open(name) as file:
                text = Text(file, self._encoding, self._likely)
                document = kind_of_document(file, text)
                if document is None or (self._encoding and document == NOTEBOOK):
                    yield from self._rows_of(file, text, output, context)
                else:
                    self._waiting.append((file.path, document))
        self._is_walked = True
        while self._waiting:
            path, document = self._waiting[0]
            with self._trying(path), self._workspace.open(f"./{path}", suggest=False) as file:
                file.deadline = self._tree.deadline
                converted = self._documents.text(file, document, skip_slow=self._tree.is_folder)
                yield from self._rows_of(file, converted or Text(file, self._encoding), output, context)
            self._waiting.popleft()
        self._is_finished = True

    @contextlib.contextmanager
    def _trying(self, path: str) -> Iterator[None]:
        """Let the search of a directory go on if this one file fails."""
        try:
            yield
        except ToolError as error:
            if error.code in ("file.timeout", "file.bad_pattern") or not self._tree.is_folder:
                raise
            if cause := _CAUSES.get(error.code):
                self._unreadable.setdefault(cause, []).append(path)
                self.details |= {key: value for key, value in error.details.items() if key == "install"}
            else:
                self._tree.unread.append(path)

    def _rows_of(self, file: File, text: Text | Converted, output: Output, context: int) -> Iterator[str]:
        if isinstance(text, Text) and text.is_binary:
            if not self._tree.is_folder:
                raise ToolError(f"{text.describe_binary()} Only text is searched.", code="file.binary")
            self._binary.append(file.path)
            return
        if self._may_match(file, text):
            path, matches = show_path(file.path), self._matches(file, text)
            if output == "lines":
                yield from self._with_context(file, text, matches, context)
            elif output == "files":
                yield from (path for _ in itertools.islice(matches, 1))
            elif lines := sum(1 for _ in matches):
                self._counts.append(lines)
                yield f"{path}:{lines}"
        if self._matcher.beyond_ascii:  # A wrong guess at the encoding would have hidden matches.
            self._note_guess(text, file.path)
            if isinstance(text, Text) and not text.encoding.guess and text.has_bad_bytes():
                self._mixed.append(file.path)

    def _may_match(self, file: File, text: Text | Converted) -> bool:
        """False if the file has no match, masked or not. Such a file is spared the cost of masking."""
        if self._matcher.may_match_a_mask or isinstance(text, Converted):
            return True
        blocks = self._blocks(self._secrets.chunks(file, text, self._encoding), file.path)
        return any(self._matcher.may_find(block) for block, _ in blocks)

    def _masked_blocks(self, file: File, text: Text | Converted) -> Iterator[tuple[bytes, int]]:
        return self._blocks(self._secrets.masked(self._secrets.chunks(file, text, self._encoding)), file.path)

    def _matches(self, file: File, text: Text | Converted) -> Iterator[_Match]:
        """Yield each matching line once, even if several pieces of a huge line match."""
        number, last_found, uncounted = 1, 0, b""
        for block, passed in self._masked_blocks(file, text):
            number, counted = number + uncounted.count(b"\n"), 0
            is_document = isinstance(text, Converted)
            for start, at, end in (
                find_either_way(self._matcher, block) if is_document else self._matcher.find(block)
            ):
                file.deadline.check()
                number, counted = number + block.count(b"\n", counted, start), start
                if number > last_found:
                    last_found, self._has_matched = number, True
                    self._note_guess(text, file.path)
                    yield _Match(number, block[start:end], at - start, 0 if start else passed)
            uncounted = block[counted:]

    def _lines(self, file: File, text: Text | Converted) -> Iterator[bytes]:
        """Yield every line, masked, from a reading of its own. Of a huge line, only the first piece."""
        text = text if isinstance(text, Converted) else Text(file, self._encoding, self._likely)
        for block, passed in self._masked_blocks(file, text):
            yield from block.removesuffix(b"\n").split(b"\n")[1 if passed else 0 :]

    def _with_context(
        self, file: File, text: Text | Converted, matches: Iterator[_Match], context: int
    ) -> Iterator[str]:
        """Yield rows as grep does: `path:7:text` for a match, and `path-8-text` for a line near one."""
        path, lines = show_path(file.path), enumerate(self._lines(file, text), 1)
        lines_read = 0

        def nearby(first: int, last: int) -> Iterator[str]:
            nonlocal lines_read
            if first <= last:
                for number, line in itertools.islice(lines, first - 1 - lines_read, last - lines_read):
                    file.deadline.check()
                    yield f"{path}-{number}-{_excerpt(line)}"
                lines_read = last

        previous = shown_to = 0  # the last match, and the end of the context that follows it
        for number, line, at, passed in matches:
            yield from nearby(previous + 1, min(shown_to, number - 1))
            yield from nearby(max(shown_to + 1, number - context), number - 1)
            yield f"{path}:{number}:{_excerpt(line, at, passed)}"
            previous, shown_to = number, number + context
        yield from nearby(previous + 1, shown_to)

    def _note_guess(self, text: Text | Converted, path: str) -> None:
        if text.encoding.guess and path not in self._guessed[-1:]:
            self._guessed.append(path)

    def _blocks(self, chunks: Iterator[bytes], path: str) -> Iterator[tuple[bytes, int]]:
        """Regroup chunks into blocks of whole lines. A line too long to search at once is cut into pieces.

        With each block comes the number of characters of its first line that were in earlier pieces.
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
                # A match across this cut is missed, so the result is marked as partial.
                if path not in self._tree.unread[-1:]:
                    self._tree.unread.append(path)
                piece = b"".join(held)
                characters, used = codecs.utf_8_decode(piece, "surrogateescape", False)
                yield piece[:used], passed
                held, passed = [piece[used:]], passed + len(characters)
        if rest := b"".join(held):
            yield rest, passed
