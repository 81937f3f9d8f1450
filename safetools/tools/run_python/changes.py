"""The changes that a run asks for. Each is checked at once, so that an error has a line, and made last."""

import contextlib
import errno
from typing import NamedTuple

from safetools.errors import Refused, ToolError
from safetools.gates.workspace import File
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.items import Delete, Write
from safetools.gates.workspace.walk import reveal
from safetools.guards.text import quote
from safetools.guards.text.masks import MASK
from safetools.tools.run_python import reading
from safetools.tools.run_python.files import Files
from safetools.tools.run_python.overlay import Draft, Found
from safetools.tools.run_python.writing import Form, chosen, form_of

_MAX_REMEMBERED = 100  # Remembering more files as written would push out those that the model has read.
_HANDLE_BYTES = 200


class Committed(NamedTuple):
    written: dict[str, str]
    """Each path, with what is unusual about its form."""
    deleted: list[str]
    size: int


class Changes:
    """Holds at most `memory` bytes. Each method raises ToolError.

    Creating a file or a directory leaves the conversation public unless the outcome tells of what was there.
    """

    def __init__(self, files: Files, memory: int) -> None:
        self._files, self._overlay, self._workspace = files, files.overlay, files.workspace
        self._room = self._memory = memory
        self._writers: list[tuple[Draft, Form]] = []
        self._regenerated: set[str] = set()

    def create(
        self,
        path: str,
        mode: str,
        binary: bool,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
    ) -> int:
        """Open a file with mode w, a or x. Returns a handle for `write`."""
        resolved = self._writable(path)
        try:
            kind = self._overlay.find(path).kind
            if kind == "folder" or (kind and mode == "x"):
                raise failure(errno.EEXIST if mode == "x" else errno.EISDIR, path)
            if kind and mode == "a":
                draft = self._to_append(path, resolved)
            else:
                draft = Draft(resolved, b"")
                draft.form = self._check_replace(resolved)
                if resolved not in self._files.read_paths:
                    self._regenerated.add(resolved)
            assert draft.form is not None
            form = Form() if binary else chosen(draft.form, draft.data, path, encoding, errors, newline)
            self._overlay.put(resolved, draft)
        except ToolError:
            reveal(self._workspace.rules)
            raise
        if str(draft.form):  # the result will say that it was kept
            reveal(self._workspace.rules)
        if not draft.data:
            draft.data += form.mark
        draft.form = form
        self._take(_HANDLE_BYTES)
        self._writers.append((draft, form))
        return len(self._writers) - 1

    def write(self, handle: int, content: str | bytes) -> None:
        if not 0 <= handle < len(self._writers):
            raise ToolError("The file is closed.", "file.io")
        draft, form = self._writers[handle]
        data = content if isinstance(content, bytes) else form.encode(content, draft.path)
        self._workspace.rules.check_size(draft.path, draft.size + len(data))
        self._take(len(data))
        draft.data += data
        if draft.form and draft.form.codec is None and not data.isascii():
            # It is no longer ASCII. What encoding bytes are in is found out if text is appended to them.
            draft.form = None if isinstance(content, bytes) else form._replace(codec=form.codec or "utf-8")

    def make_folder(self, path: str, parents: bool, exist_ok: bool) -> None:
        """Whether it may be made is judged at the end, since `write` may grant only the files in it."""
        try:
            resolved, kind = self._overlay.find(path)
            if kind is None and parents:
                self._overlay.put(resolved, "folder")
                return
        except ToolError:
            reveal(self._workspace.rules)
            raise
        reveal(self._workspace.rules)
        if kind == "file" or (kind and not exist_ok):
            raise failure(errno.EEXIST, path)
        if kind is None:
            if self._overlay.find(f"./{resolved}".rpartition("/")[0]).kind is None:
                raise failure(errno.ENOENT, path)
            self._overlay.put(resolved, "folder")

    def delete(self, path: str, folder: bool) -> None:
        resolved, kind = self._removable(path)
        if folder != (kind == "folder"):
            raise failure(errno.ENOTDIR if folder else errno.EISDIR, path)
        if folder and self._overlay.listing(path):
            raise failure(errno.ENOTEMPTY, path)
        self._overlay.put(resolved, "deleted")

    def rename(self, source: str, destination: str) -> None:
        """Move a file, over any that is there. The bytes do not pass through the code, so none is masked."""
        old, kind = self._removable(source)
        if kind == "folder":
            raise Refused(f"{quote(source)} is a folder. Move it with the tool move_file.", "file.is_folder")
        new = self._writable(destination)
        if self._overlay.find(destination).kind == "folder":
            raise failure(errno.EISDIR, destination)
        if new != destination and self._files.is_link(destination):
            raise _is_link(destination)
        if new == old:
            return
        self._check_replace(new)
        draft = self._overlay.movable_copy(source)
        if self._overlay.draft(old) is None:
            self._take(draft.size)
            self._files.read_paths.add(old)
        self._overlay.put(new, draft)
        self._overlay.put(old, "deleted")
        draft.path = new

    def commit(self) -> Committed:
        try:
            changed = self._overlay.commit()
        except Refused as refusal:
            if refusal.code != "call.masked_value":
                raise
            advice = r'To leave the value out, replace "\u27e6secret\u27e7", spelt so, in what you write.'
            raise Refused(f"{refusal.message} {advice}", refusal.code) from None
        written, size = {}, 0
        for path in (item.path.removeprefix("./") for item in changed if isinstance(item, Write)):
            draft = self._overlay.draft(path)
            assert draft is not None
            written[path], size = str(draft.form or ""), size + draft.size
            if path in self._regenerated and len(written) <= _MAX_REMEMBERED:  # the next run may replace it
                with contextlib.suppress(ToolError), self._workspace.open(f"./{path}") as file:
                    self._workspace.seen().wrote(path, file.status)
        deleted = [item.path.removeprefix("./") for item in changed if isinstance(item, Delete)]
        return Committed(written, deleted, size)

    def _take(self, size: int) -> None:
        if size > self._room:
            raise Refused(f"One run may write at most {self._memory:,} bytes.", "python.too_many_changes")
        self._room -= size

    def _writable(self, path: str) -> str:
        """The resolved path, which the rules for writing allow under each of its names."""
        exact = self._workspace.check_change(path)
        resolved = self._overlay.resolve(path)
        if resolved != exact:  # a name that looks the same, which reading would have found too
            reveal(self._workspace.rules)
            self._workspace.check_change(f"./{resolved}")
        return resolved

    def _removable(self, path: str) -> Found:
        reveal(self._workspace.rules)
        exact = self._workspace.check_change(path, follow=False)
        found = self._overlay.find(path)
        if found.path != exact:
            raise _is_link(path)
        if found.kind is None:
            raise failure(errno.ENOENT, path)
        return found

    def _to_append(self, path: str, resolved: str) -> Draft:
        draft = self._overlay.draft(resolved)
        if draft is None:
            reveal(self._workspace.rules)  # an error may give the file's size
            with self._overlay.open(path) as file:
                self._workspace.rules.check_size(path, file.size)
                self._take(file.size)
                draft = Draft(resolved, file.read(0, file.size))
        if draft.form is None:
            draft.form = self._check_content(draft)
        return draft

    def _check_replace(self, resolved: str) -> Form:
        """Raise Refused if replacing the real file would lose what the code never had. Returns its form."""
        if (moved_here := self._overlay.draft(resolved)) and moved_here.form is None:
            self._check_content(moved_here)
        if (file := self._overlay.real(resolved)) is None:
            return Form()
        with file:
            if resolved in self._files.damaged:
                raise Refused(
                    f"{quote(resolved)} has bytes that could not be decoded, which replacing it would lose. "
                    'Read it with its true encoding, or with errors="replace" to give them up.',
                    "file.encoding",
                )
            if resolved not in self._files.read_paths:
                try:
                    self._workspace.seen().check_overwrite(file)
                except Refused as refusal:
                    message = f"{refusal.message} Reading it in this code will do."
                    raise Refused(message, refusal.code) from None
            return self._check_content(file)

    def _check_content(self, file: File) -> Form:
        """Code sees only a secret's mask, so it could destroy the secret, or uncover it with added text."""
        file.deadline = self._files.deadline()
        reading.check_not_packed(file)
        if reading.holds_secret(file, self._files.secrets):
            raise Refused(
                f"{quote(file.path)} holds what is shown as {MASK}, so code cannot change it. "
                "Use the tool edit_file.",
                "file.secret",
            )
        return form_of(file)


def _is_link(path: str) -> Refused:
    message = f"{quote(path)} is a symlink, or only looks like a file's name. Use move_file or delete_file."
    return Refused(message, "file.not_regular")
