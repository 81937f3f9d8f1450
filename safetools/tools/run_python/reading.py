"""A file's content as code gets it: decoded as read_file decodes it, and with no secret."""

import codecs
import itertools
from collections.abc import Iterator

from safetools.errors import Refused, ToolError
from safetools.gates.workspace import File
from safetools.guards.text import quote
from safetools.guards.text.masks import MASK
from safetools.tools.files.converting import kind_of_document
from safetools.tools.files.decoding import Text
from safetools.tools.files.masking import Secrets
from safetools.tools.signatures import NOTEBOOK, kind_of

_PIECE_BYTES = 512 * 1024


def check_not_packed(file: File) -> None:
    """Raise Refused for an archive or a document, which code could unpack to find unmasked secrets."""
    text = Text(file)
    kind = kind_of_document(file, text) or kind_of(text.head)
    if kind and kind != NOTEBOOK and not kind.media_type.startswith("image/"):
        raise Refused(
            f"{quote(file.path)} is binary ({kind.name}), so open() can neither read nor replace it. "
            "Use read_table(path) for a workbook, and the tool read_file for a document.",
            "file.binary",
        )


def holds_secret(file: File, secrets: Secrets) -> bool:
    """Whether the file holds a secret, in its own encoding or in any other that is checked."""
    text, mask = Text(file), MASK.encode()
    chunks = (chunk.replace(mask, b"") for chunk in secrets.chunks(file, text, None))
    try:
        return any(mask in piece for piece in secrets.masked(chunks))
    except Refused as refusal:
        if refusal.code != "file.encoding":
            raise
        return True


def check_bytes(file: File, secrets: Secrets) -> None:
    """Raise Refused unless code may have the file's bytes as they are. Masked bytes would be wrong ones."""
    check_not_packed(file)
    if holds_secret(file, secrets):
        message = f"{quote(file.path)} holds a secret, so it can be read only as text, which shows {MASK}."
        raise Refused(message, "file.secret")


class Lines:
    """A text file in pieces of whole lines, with the options of `open`. Raises ToolError if it is binary."""

    def __init__(
        self, file: File, secrets: Secrets, encoding: str | None, errors: str | None, newline: str | None
    ) -> None:
        check_not_packed(file)
        self.file, self._named, self._errors = file, encoding, errors
        self.text = text = Text(file, encoding)
        if text.is_binary:
            raise ToolError(f'{text.describe_binary()} Or open it with "rb".', "file.binary")
        self._chunks = secrets.masked(secrets.chunks(file, text, encoding))
        self._endings = None if newline is None else _endings(Text(file, encoding))
        self._held = bytearray()
        self.has_ended = False
        self.is_damaged = False
        """Whether a byte has been replaced by U+FFFD without the code's asking."""

    def read(self) -> str:
        """The next piece. Raises ToolError for a byte that the named encoding lacks."""
        held = self._held
        for chunk in self._chunks:
            held += chunk
            if len(held) >= _PIECE_BYTES and b"\n" in chunk:
                end = held.rfind(b"\n") + 1
                break
        else:
            end, self.has_ended = len(held), True
        piece, self._held = self._decode(held[:end]), held[end:]
        if self._endings is None:
            return piece
        *lines, last = piece.split("\n")
        return "".join(map(str.__add__, lines, self._endings)) + last

    def _decode(self, data: bytearray) -> str:
        try:
            return data.decode("utf-8", "ignore" if self._errors == "ignore" else "strict")
        except UnicodeDecodeError:
            if self._errors == "strict" or (self._named and not self._errors):
                message = (
                    f"{quote(self.file.path)} is not valid {self.text.encoding.codec}. "
                    "Leave out encoding, and it is detected."
                )
                raise ToolError(message, "file.undecodable") from None
            self.is_damaged = not self._errors
            return data.decode("utf-8", "replace")


def _endings(text: Text) -> Iterator[str]:
    """Each line's ending as it is stored. They are put back after masking, which sees only LF."""
    codec = text.encoding.codec if text.encoding.is_wide else "latin-1"
    decoder, before = codecs.getincrementaldecoder(codec)("replace"), ""
    for chunk in () if text.cr_ends_lines else text.raw_chunks():
        *lines, before = (before[-1:] + decoder.decode(chunk)).split("\n")
        yield from ("\r\n" if line.endswith("\r") else "\n" for line in lines)
    yield from itertools.repeat("\n")
