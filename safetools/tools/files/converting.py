"""The host's side of reading a workspace's documents: it hands their bytes to a worker and keeps the text."""

import hashlib
import weakref
from typing import Any, NamedTuple

from safetools.errors import Refused, ToolError
from safetools.gates.cache import BoundedCache
from safetools.gates.caller import CALLER
from safetools.gates.deadline import NEVER, Deadline
from safetools.gates.workspace import File, Workspace
from safetools.gates.workspace.walk import reveal
from safetools.guards.text import quote
from safetools.tools.documents.converter import EXHAUSTED, Converter
from safetools.tools.documents.errors import too_large
from safetools.tools.files.decoding import Converted, Text
from safetools.tools.files.masking import Secrets
from safetools.tools.signatures import END_BYTES, NOTEBOOK, Kind, document_kind, kind_of, may_be_document

MAX_DOCUMENT_BYTES = 100_000_000
MAX_TEXT_CHARS = 30_000_000
WORKER_MEMORY = 1536 * 2**20

# How many texts of up to each size in bytes are kept for one workspace: 200 MB at the very most.
_KEPT = {32_000: 1_000, 500_000: 70, 5_000_000: 7, 2**25: 3}

_Key = tuple[str, bytes]
"""A conversation and a file's hash. A text is never shared, since a worker could have put anything in it."""


class _Shared(NamedTuple):
    """What the calls on one workspace share."""

    converter: Converter
    texts: dict[int, BoundedCache[_Key, bytes]]
    too_slow: BoundedCache[_Key, bool]


_shared: "weakref.WeakKeyDictionary[Workspace, _Shared]" = weakref.WeakKeyDictionary()


def kind_of_document(file: File, text: Text) -> Kind | None:
    """The family of documents that the file seems to belong to, by its first and last bytes."""
    if not may_be_document(text.head):
        return None
    is_whole = len(text.head) == file.size
    return document_kind(text.head, text.head if is_whole else file.read(file.size - END_BYTES, END_BYTES))


def check_not_document(file: File, encoding: str | None) -> None:
    """Raise Refused if the file is a document, which changing it as text would damage.

    A notebook passes if `encoding` is named, since `read_file` then shows its JSON and not a conversion.
    """
    kind = kind_of_document(file, Text(file))
    if kind is None or (kind == NOTEBOOK and encoding):
        return
    advice = 'To change its JSON, read it and change it with encoding "utf-8".'
    raise Refused(
        f"{quote(file.path)} is a document ({kind.name}). read_file shows a conversion of it, and writing "
        f"that text back would damage it. Nothing was changed. "
        f"{advice if kind == NOTEBOOK else 'Write your text to a new file.'}",
        code="document.read_only",
    )


def check_still_notebook(file: File, new: bytes) -> None:
    """Raise Refused if the file is a notebook and `new`, which is to replace it, does not look like one."""
    if kind_of_document(file, Text(file)) == NOTEBOOK and document_kind(new, new) != NOTEBOOK:
        message = f"{quote(file.path)} would no longer be a notebook's JSON. Nothing was changed."
        raise Refused(message, code="document.read_only")


def check_stays_text(file: File, new: bytes) -> None:
    """Raise Refused if `new`, the edited bytes of a file with a secret, would be read as a document or image.

    A PDF written around a secret could spell it in any cipher, which no mask would find.
    """
    if kind_of(new) or document_kind(new, new) not in (None, NOTEBOOK):
        message = f"{quote(file.path)} holds a secret, so it must stay a text file. Nothing was changed."
        raise Refused(message, code="file.secret")


def close_workers(workspace: Workspace) -> None:
    if shared := _shared.pop(workspace, None):
        shared.converter.close()


class Documents:
    """Converts documents for one call, all within the workspace's timeout from now."""

    def __init__(self, workspace: Workspace, deadline: Deadline = NEVER) -> None:
        reveal(workspace.rules)  # first, so that the bytes go to a worker of this conversation alone
        self._workspace, self._timeout = workspace, workspace.settings.timeout
        self._deadline = deadline.within(self._timeout)

    @property
    def _state(self) -> _Shared:
        if (shared := _shared.get(self._workspace)) is None:
            texts = {size: BoundedCache[_Key, bytes](count) for size, count in _KEPT.items()}
            new = _Shared(Converter(self._timeout, WORKER_MEMORY), texts, BoundedCache(1_000))
            shared = _shared.setdefault(self._workspace, new)
        return shared

    def text(self, file: File, kind: Kind, *, skip_slow: bool = False) -> Converted | None:
        """The document as Markdown, not yet masked, or None if no reader takes it. It is converted once.

        Raises ToolError if it cannot be read. With `skip_slow`, that includes a document that has already
        used up most of a call's time, so that one such file cannot stop every search at the same place.
        """
        state, data, caller = self._state, self._bytes(file), CALLER.get()
        if kind == NOTEBOOK:  # it can be edited, and a JSON escape put before a secret would disguise it
            data = b"".join(Secrets(self._workspace).masked(iter([data])))
        key = caller.id if caller else "", hashlib.sha256(data).digest()
        for cache in state.texts.values():
            if (kept := cache.get(key)) is not None:
                return Converted(kept)
        if skip_slow and state.too_slow.get(key):
            raise too_large("it takes too long")
        had_most_of_the_time = self._deadline > Deadline.after(self._timeout / 2)
        try:
            markdown = self._run("document", file, data=data, kind=kind, max_chars=MAX_TEXT_CHARS)
        except ToolError as error:
            state.too_slow.put(key, error.code == "file.timeout" and had_most_of_the_time)
            raise
        if not isinstance(markdown, str):
            return None
        encoded = markdown.encode(errors="replace")
        next(cache for size, cache in state.texts.items() if len(encoded) <= size).put(key, encoded)
        return Converted(encoded)

    def rows(self, file: File, kind: Kind, sheet: str | int | None) -> object:
        """What the worker gives for a sheet: JSON text if it is honest, or None if this is no workbook."""
        return self._run("rows", file, data=self._bytes(file), kind=kind, sheet=sheet)

    def _bytes(self, file: File) -> bytes:
        if file.size > MAX_DOCUMENT_BYTES:
            raise too_large(f"it has {file.size:,} bytes, and the limit is {MAX_DOCUMENT_BYTES:,}")
        return file.read(0, file.size)

    def _run(self, job: str, file: File, **arguments: object) -> Any:
        try:
            return self._state.converter.run(job, self._deadline, **arguments)
        except ToolError as error:
            failure = error
            if error.code == "tool.timeout":
                message = f"Converting this document was stopped after {self._timeout:g} seconds."
                failure = Refused(message, code="file.timeout", details={"setting": "timeout"})
            elif error.code == "net.page_too_long":
                failure = too_large(f"its text has more than {MAX_TEXT_CHARS:,} characters")
            elif error.code in EXHAUSTED:
                failure = too_large(
                    "it needs too much memory, as when a sheet has a cell far from the others"
                )
            failure.details = {**error.details, **failure.details, "path": file.path}
            raise failure from None
