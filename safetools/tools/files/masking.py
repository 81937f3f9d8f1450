"""Masking a file's secrets before it is paged, searched or edited, so that nothing can spell one out."""

import contextlib
import itertools
import re
from collections.abc import Iterator

from safetools.errors import Refused, ToolError
from safetools.gates.caller import CALLER
from safetools.gates.workspace import File, Workspace
from safetools.guards.text import quote
from safetools.guards.text.masks import CONTEXT_BYTES, Masks, Span, covered
from safetools.tools.files.decoding import CHUNK_BYTES, Text

_ASCII_RUN = re.compile(rb"[!-~]{4,}")
_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


class Secrets:
    """What one call masks: the registry's secrets, and credentials by their shape unless that is lifted."""

    def __init__(self, workspace: Workspace) -> None:
        caller = CALLER.get()
        self._masks = caller.masks if caller else Masks()
        self._shapes = "credentials" not in workspace.settings.lift
        self._max_edited_bytes = workspace.settings.max_file_bytes

    def in_text(self, text: str) -> list[Span]:
        return self._masks.in_text(text, self._shapes)

    def chunks(self, file: File, text: Text, named: str | None) -> Iterator[bytes]:
        """`text.chunks()`, still unmasked. Raises Refused if its encoding would disguise a secret."""
        is_checked = False
        for chunk in text.chunks():
            if not is_checked and (named or text.encoding.codec != "utf-8" or 0 in chunk):
                self.check_encoding(file, text, named)
                is_checked = True
            yield chunk

    def masked(self, chunks: Iterator[bytes], before: bytes = b"") -> Iterator[bytes]:
        """The chunks with each secret masked. `before` is the text that led up to them."""
        return itertools.starmap(covered, self._scan(chunks, before))

    def _scan(self, chunks: Iterator[bytes], before: bytes = b"") -> Iterator[tuple[bytes, list[Span]]]:
        """The same bytes in other pieces, each with its secrets, found with the context on both sides."""
        data, start = before, len(before)
        chunk = next(chunks, None)
        while chunk is not None:
            data, chunk = data + chunk, next(chunks, None)
            end = len(data) if chunk is None else len(data) - CONTEXT_BYTES
            if end <= start:
                continue
            spans = [(a, b) for a, b in self._masks.in_bytes(data, self._shapes) if a < end and b > start]
            end = max(end, spans[-1][1]) if spans else end
            yield data[start:end], [(max(a - start, 0), b - start) for a, b in spans]
            data, start = data[max(end - CONTEXT_BYTES, 0) :], min(end, CONTEXT_BYTES)

    def _values(self, chunks: Iterator[bytes]) -> set[bytes]:
        """What of each secret no honest choice of encoding changes: its ASCII, if it has any."""
        words = (word for data, spans in self._scan(chunks) for a, b in spans for word in data[a:b].split())
        return {part for word in words for part in _ASCII_RUN.findall(word) or [word]}

    def check_encoding(self, file: File, text: Text, named: str | None) -> None:
        """Raise Refused if `text` does not show a secret that the file's bytes, or another reading, do.

        ASCII read as UTF-16 is Chinese characters, which no pattern knows and a model can turn back. A model
        gets such a reading by naming it, or by an edit that misleads the guess.
        """
        if not named and file.size > self._max_edited_bytes:
            return
        starts = range(0, file.size, CHUNK_BYTES)
        present = self._values(file.read(start, CHUNK_BYTES) for start in starts)
        may_be_wide = any(0 in file.read(start, CHUNK_BYTES) for start in starts)
        for codec in [None] * bool(named) + [*_WIDE] * may_be_wide:
            with contextlib.suppress(ToolError):  # it is not in that encoding. A timeout comes up again below
                present |= self._values(Text(file, codec).chunks())
        file.deadline.check()
        if present and not present <= self._values(Text(file, text.encoding.codec).chunks()):
            raise Refused(
                f"{quote(file.path)} holds a secret that could not be masked if it were read as "
                f"{text.encoding.codec}. Use its true encoding.",
                code="file.encoding",
            )
