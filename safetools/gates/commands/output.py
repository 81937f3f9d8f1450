"""The head and tail of what a command prints."""

from safetools.gates.commands.masking import Masking
from safetools.guards.text import make_visible
from safetools.guards.text.masks import CONTEXT_BYTES

HEAD_CHARS = 4_000
TAIL_CHARS = 8_000
MAX_BYTES = 256 * 2**20

# A character has at most four bytes, and a secret that reaches across a cut is found by what lies beyond it.
_HEAD_BYTES, _TAIL_BYTES = 4 * HEAD_CHARS + CONTEXT_BYTES, 4 * TAIL_CHARS + CONTEXT_BYTES


class Flood(Exception):
    """The command has printed more than MAX_BYTES."""


class Output:
    """Holds a bounded part of a stream, however long that is."""

    def __init__(self) -> None:
        self._head, self._tail, self._size = bytearray(), bytearray(), 0

    def add(self, chunk: bytes) -> None:
        room = _HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-_TAIL_BYTES]
        self._size += len(chunk)
        if self._size > MAX_BYTES:
            raise Flood

    def text(self, masking: Masking) -> str:
        """Masked and made visible first, and only then cut, so that no cut leaves part of a secret."""

        def shown(data: bytearray) -> str:
            return make_visible(masking.in_output(bytes(data)).decode(errors="replace"))

        if self._size == len(self._head) + len(self._tail):
            head = tail = shown(self._head + self._tail)
            if len(head) <= HEAD_CHARS + TAIL_CHARS:
                return head
        else:
            head, tail = shown(self._head), shown(self._tail)
        gap = (
            f"[… cut from {self._size:,} bytes. To see more, send it to a file in $TMPDIR and search that …]"
        )
        return f"{head[:HEAD_CHARS]}\n{gap}\n{tail[-TAIL_CHARS:]}"
