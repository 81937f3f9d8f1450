"""How the text that code writes becomes bytes.

What the code names is obeyed. What it leaves out stays as the file has it. A new file is as in CPython.
"""

import codecs
from typing import NamedTuple

from safetools.errors import Refused
from safetools.gates.workspace import File
from safetools.guards.text import quote
from safetools.tools.files.decoding import Text, named
from safetools.tools.files.document import Document

_CHUNKS = 80  # Of a file over 10 MB, this much shows its form.
_ERRORS = ("ignore", "replace", "backslashreplace", "xmlcharrefreplace")


class Form(NamedTuple):
    """How a text file is stored."""

    codec: str | None = None
    """None while the file is ASCII, which fits any encoding."""
    mark: bytes = b""
    ending: str | None = None
    """What each line ending becomes. None leaves them as they are written."""
    known: frozenset[str] | None = None
    """If the codec is a guess, the file's characters. Only those are sure to go back as the right bytes."""
    errors: str = "strict"

    def __str__(self) -> str:
        """What is unusual about it, if anything."""
        codec = self.codec if self.codec != "utf-8" else None
        return ", ".join(filter(None, [codec, "BOM" * bool(self.mark), "CRLF" * (self.ending == "\r\n")]))

    def encode(self, text: str, path: str) -> bytes:
        """Raises Refused for a character that cannot be stored for certain."""
        if self.ending:
            text = text.replace("\r\n", "\n").replace("\n", self.ending)
        if self.known is not None and (new := [x for x in set(text) - self.known if not x.isascii()]):
            raise Refused(
                f"The encoding of {quote(path)} is only a guess, so adding {quote(min(new))} could "
                f'damage it. If the file reads correctly, open it with encoding="{self.codec}".',
                "file.encoding_guessed",
            )
        try:
            return text.encode(self.codec or "utf-8", self.errors)
        except UnicodeEncodeError as error:
            message = f'{self.codec} has no {quote(text[error.start])}. Write {quote(path)} as "utf-8".'
            raise Refused(message, "file.unencodable") from None


def form_of(file: File) -> Form:
    """The form of an existing file. A binary one has that of a new file."""
    text = Text(file)
    if text.is_binary:
        return Form()
    document = Document(file, text, _CHUNKS)
    ending, encoding = None, document.encoding
    if lines := document.plain.count("\n"):
        ending = "\r\n" if 2 * document.stored.count("\r\n") > lines else "\r" if text.cr_ends_lines else "\n"
    is_ascii = encoding.codec == "utf-8" and not document.mark and document.data.isascii()
    known = frozenset(document.stored) if encoding.guess else None
    return Form(None if is_ascii else encoding.codec, document.mark, ending, known)


def chosen(
    old: Form,
    kept: bytes | bytearray,
    path: str,
    encoding: str | None,
    errors: str | None,
    newline: str | None,
) -> Form:
    """The form for `open` with these options, where `kept` is what the file holds if it is appended to.

    Raises ToolError for an unknown encoding, and Refused if the file would be left in two encodings.
    """
    form = old._replace(errors=errors if errors in _ERRORS else "strict")
    if newline in ("\r", "\r\n"):
        form = form._replace(ending=newline)
    elif not kept and (newline is not None or old.ending == "\n"):
        form = form._replace(ending=None)
    if encoding is None:
        return form
    codec = named(encoding).codec
    if kept and old.codec and codec != old.codec and not (old.known and _is_valid(kept, codec)):
        message = f"{quote(path)} is in {old.codec}, not {codec}. To append to it, leave out encoding."
        raise Refused(message, "file.encoding")
    mark = "".encode(codecs.lookup(encoding).name) or (old.mark if codec == old.codec else b"")
    return form._replace(codec=codec, mark=mark, known=None)


def _is_valid(data: bytes | bytearray, codec: str) -> bool:
    return data.decode(codec, "ignore").encode(codec) == data
