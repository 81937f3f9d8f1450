"""Masks a file's secrets before it is paged, searched or edited, so that no result shows part of one."""

import contextlib
import itertools
import re
from collections.abc import Iterator

from safetools.errors import Refused, ToolError
from safetools.gates.caller import CALLER
from safetools.gates.workspace import File, Workspace
from safetools.guards.text import quote
from safetools.guards.text.masks import CONTEXT_BYTES, Masks, Span, covered
from safetools.tools.files.decoding import CHUNK_BYTES, Converted, Text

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

    def chunks(self, file: File, text: Text | Converted, named: str | None) -> Iterator[bytes]:
        """Yield `text.chunks()`, not yet masked. Raises Refused if the encoding would disguise a secret."""
        if isinstance(text, Converted):
            yield from text.chunks()
            return
        is_checked = False
        for chunk in text.chunks():
            if not is_checked and (named or text.encoding.codec != "utf-8" or 0 in chunk):
                self.check_encoding(file, text, named)
                is_checked = True
            yield chunk

    def masked(self, chunks: Iterator[bytes], before: bytes = b"") -> Iterator[bytes]:
        """Mask each secret in the chunks. `before` is the text just before them, where a secret may start."""
        return itertools.starmap(covered, self._scan(chunks, before))

    def _scan(self, chunks: Iterator[bytes], before: bytes = b"") -> Iterator[tuple[bytes, list[Span]]]:
        """Yield the same bytes, cut anew so that no secret is split, each piece with its secrets' spans.

        A piece is scanned with CONTEXT_BYTES on both sides, since nearby text can be what marks a secret.
        """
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
        """Collect the words of each secret, reduced to their ASCII runs where they have any.

        Those are the same in every encoding that could be the file's true one, so readings can be compared.
        """
        words = (word for data, spans in self._scan(chunks) for a, b in spans for word in data[a:b].split())
        return {part for word in words for part in _ASCII_RUN.findall(word) or [word]}

    def check_encoding(self, file: File, text: Text, named: str | None) -> None:
        """Raise Refused if the raw bytes, or another decoding, hold a secret that is not found in `text`.

        Such a secret would go unmasked. ASCII decoded as UTF-16, for example, looks like Chinese: no pattern
        finds the secret, but a model can convert it back. A model gets such a decoding by naming it, or by an
        edit that misleads the detector. It cannot edit a file over `max_file_bytes`, so that is checked only
        if `named`.
        """
        if not named and file.size > self._max_edited_bytes:
            return
        starts = range(0, file.size, CHUNK_BYTES)
        present = self._values(file.read(start, CHUNK_BYTES) for start in starts)
        may_be_wide = any(0 in file.read(start, CHUNK_BYTES) for start in starts)
        for codec in [None] * bool(named) + [*_WIDE] * may_be_wide:
            # The file may not be valid in this codec. If the error was a timeout, it is raised again below.
            with contextlib.suppress(ToolError):
                present |= self._values(Text(file, codec).chunks())
        file.deadline.check()
        if present and not present <= self._values(Text(file, text.encoding.codec).chunks()):
            raise Refused(
                f"{quote(file.path)} holds a secret that could not be masked if it were read as "
                f"{text.encoding.codec}. Use its true encoding.",
                code="file.encoding",
            )
