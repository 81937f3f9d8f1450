"""The bytes with which write_file makes or replaces a file."""

from safetools.errors import Refused, ToolError
from safetools.gates.workspace import File
from safetools.guards.text import quote, restore_hidden
from safetools.guards.text.masks import MASK
from safetools.tools.files.converting import check_not_document, check_still_notebook
from safetools.tools.files.decoding import Text, named
from safetools.tools.files.document import Document, check_guess, means_markers
from safetools.tools.files.masking import Secrets

_CHUNKS = 80  # Only the first 10 MB of the old file are read to learn its encoding and line endings.


def encode(content: str, encoding: str | None) -> bytes:
    """Encode `content` in UTF-8 or the named encoding. Raises ToolError if that lacks a character."""
    chosen = named(encoding or "utf-8")
    try:
        return ("\ufeff" * chosen.is_wide + content).encode(chosen.codec)
    except UnicodeEncodeError as error:
        position = error.start + 1 - chosen.is_wide
        message = (
            f"content holds {quote(error.object[error.start])} at character {position}, "
            f"which {chosen.codec} cannot store. Send whole characters of that encoding."
        )
        raise ToolError(message, code="file.encoding") from None


def in_the_form_of(file: File, content: str, encoding: str | None, secrets: Secrets | None) -> bytes:
    """Encode `content` with the file's line endings, and its encoding and BOM unless another is named.

    Raises Refused for a document, if the encoding lacks a character, if it is a guess and `content` adds a
    non-ASCII character, or if `secrets` finds one in the old file, which overwriting would lose.
    """
    check_not_document(file, encoding)
    check_still_notebook(file, content.encode(errors="replace"))
    text = Text(file)
    if text.is_binary:
        return encode(content, encoding)
    document = Document(file, text, _CHUNKS)
    if secrets is not None and secrets.in_text(document.plain):
        raise Refused(
            f"{quote(file.path)} holds what is shown as {MASK}, which overwriting it would lose. Nothing "
            "was written. Use edit_file.",
            code="file.secret",
        )
    if lines := document.plain.count("\n"):
        ending = "\r\n" if 2 * document.stored.count("\r\n") > lines else "\r" if text.cr_ends_lines else "\n"
        content = content.replace("\r\n", "\n").replace("\n", ending)
    if means_markers(document.plain, content):
        content = restore_hidden(content)
    if encoding and named(encoding).codec != document.encoding.codec:
        return encode(content, encoding)
    if not encoding:
        check_guess(document, content)
    return document.mark + document.encode(content)
