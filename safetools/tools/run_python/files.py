"""What a run may learn of the workspace: content, names and sizes, all masked."""

import contextlib
import stat
from collections.abc import Callable, Iterator
from decimal import Decimal

from safetools.errors import Refused, ToolError
from safetools.gates.deadline import Deadline
from safetools.gates.python import ROOT
from safetools.gates.workspace import File, Workspace
from safetools.gates.workspace.walk import reveal
from safetools.guards.text import quote
from safetools.guards.text.masks import covered
from safetools.tools.files.masking import Secrets
from safetools.tools.files.presenting import parse_shown_path, show_path
from safetools.tools.files.tables import read_table
from safetools.tools.run_python import reading
from safetools.tools.run_python.overlay import Draft, Overlay

MAX_ENTRIES = 200_000
"""In one listing, such as that of os.walk or glob."""

_ABSENT = ("file.not_found", "file.not_folder", "file.not_regular", "path.")


def relative(path: object) -> str:
    """The code's path as the workspace takes it. One outside ROOT stays absolute, for it to judge."""
    text = parse_shown_path(str(path))
    if text == ROOT or text.startswith(f"{ROOT}/"):
        text = text.removeprefix(ROOT).lstrip("/") or "."
    return f"./{text}" if text.startswith("~") else text


class Files:
    """Each method that looks at the workspace first makes the conversation private. They raise ToolError."""

    def __init__(self, workspace: Workspace, deadline: Callable[[], Deadline], memory: int) -> None:
        self.workspace, self.overlay, self.secrets = workspace, Overlay(workspace), Secrets(workspace)
        self.deadline = deadline
        self._max_bytes = memory // 2
        self._reading: reading.Lines | None = None
        self.read_paths: set[str] = set()
        self.damaged: set[str] = set()
        """The files in which the code has been given U+FFFD for a byte."""
        self.guessed: dict[str, str] = {}
        """The encoding of each file that was read in a guessed one."""

    def masked(self, text: str) -> str:
        """For what does not pass `reading`: a name, or an error that holds one."""
        return covered(text, self.secrets.in_text(text))

    def open(self, path: str) -> File:
        reveal(self.workspace.rules)
        file = self.overlay.open(path)
        file.deadline = self.deadline()
        self.read_paths.add(file.path)
        return file

    def read(
        self, path: str, encoding: str | None, errors: str | None, newline: str | None
    ) -> tuple[str, bool]:
        """A text file's first piece, and whether `read_on` has more. So the host need not hold it all."""
        self.close()
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(self.open(path))
            if file.size > self._max_bytes:
                message = (
                    f"{quote(path)} has {file.size:,} bytes, and code can read at most {self._max_bytes:,}."
                )
                raise Refused(message, "file.too_large", {"setting": "memory"})
            self._reading = reading.Lines(file, self.secrets, encoding, errors, newline)
            stack.pop_all()
        return self.read_on()

    def read_on(self) -> tuple[str, bool]:
        if (lines := self._reading) is None:
            raise ToolError("No file is being read.", "file.io")
        try:
            piece = lines.read()
        except ToolError:
            self.close()
            raise
        if lines.is_damaged:
            self.damaged.add(lines.file.path)
        if lines.text.encoding.guess:
            self.guessed[lines.file.path] = lines.text.encoding.guess
        if lines.has_ended:
            self.close()
        return piece, not lines.has_ended

    def read_whole(self, path: str) -> str:
        pieces = [self.read(path, None, None, None)[0]]
        while self._reading:
            pieces.append(self.read_on()[0])
        return "".join(pieces)

    def close(self) -> None:
        """Close the file that is being read, if any."""
        if self._reading:
            self._reading.file.__exit__()
            self._reading = None

    def read_bytes(self, path: str) -> bytes:
        with self.open(path) as file:
            reading.check_not_packed(file)
            self.workspace.rules.check_size(path, file.size)
            # A copy is checked, since the file could change between a check and a second reading.
            copy = Draft(file.path, file.read(0, file.size))
        reading.check_bytes(copy, self.secrets)
        return bytes(copy.data)

    def table(self, path: str, sheet: str | int | None) -> list[list[object]]:
        """A workbook's rows. A fraction is a Decimal of the stored digits, so that sums are exact."""
        with self.open(path) as file:
            if isinstance(file, Draft):
                raise ToolError(
                    f"{quote(path)} has been changed by this code. Read it in the next call.", "file.io"
                )
        rows = read_table(self.workspace, path, sheet, self.deadline())
        return [[Decimal(repr(cell)) if isinstance(cell, float) else cell for cell in row] for row in rows]

    def kind(self, path: str) -> str | None:
        """`file` or `folder`. None if nothing is there, or nothing that the model may see."""
        reveal(self.workspace.rules)
        try:
            return self.overlay.find(path).kind
        except ToolError as error:
            if error.code.startswith(_ABSENT):
                return None
            raise

    def is_link(self, path: str) -> bool:
        parent, _, name = path.rpartition("/")
        return (
            self.kind(parent or ".") == "folder" and self.overlay.listing(parent or ".").get(name) == "link"
        )

    def resolve(self, path: str) -> str:
        reveal(self.workspace.rules)
        return f"{ROOT}/{self._shown(self.overlay.resolve(path))}".removesuffix("/.")

    def stat(self, path: str) -> tuple[int, int, float | None]:
        """The mode, size and time of the last change, or None for the present."""
        if self.kind(path) == "folder":
            return stat.S_IFDIR | 0o755, 0, None
        with self.overlay.open(path) as file:
            if isinstance(file, Draft):
                return stat.S_IFREG | 0o644, file.size, None
            return file.status.st_mode, file.size, file.status.st_mtime

    def names(self, path: str) -> list[str]:
        reveal(self.workspace.rules)
        return [self._shown(name) for name in self.overlay.listing(path)]

    def scan(self, path: str, depth: int | None) -> list[tuple[str, bool, bool, bool]]:
        """The path itself and what is below it: each one's name, and whether it is a directory, file or link.

        A symlink to a directory is not entered.
        """
        if self.kind(path) != "folder":
            self.stat(path)  # raises why, if it is no file either
            return [("", False, True, False)]
        entries = [("", True, False, False)]
        for entry in self._below(path, "", depth):
            entries.append(entry)
            if len(entries) > MAX_ENTRIES:
                message = f"{quote(path)} holds over {MAX_ENTRIES:,} names. List a folder inside it."
                raise Refused(message, "python.too_many_files")
        return entries

    def _below(self, path: str, prefix: str, depth: int | None) -> Iterator[tuple[str, bool, bool, bool]]:
        for name, kind in self.overlay.listing(f"{path}/{prefix}".rstrip("/")).items() if depth != 0 else ():
            self.deadline().check()
            target = self.kind(f"{path}/{prefix}{name}") if kind == "link" else kind
            yield self._shown(prefix + name), target == "folder", target == "file", kind == "link"
            if kind == "folder":
                try:
                    yield from self._below(path, f"{prefix}{name}/", None if depth is None else depth - 1)
                except ToolError as error:
                    if error.code != "file.permission":  # as in os.walk, such a directory seems empty
                        raise

    def _shown(self, path: str) -> str:
        return self.masked(show_path(path))
