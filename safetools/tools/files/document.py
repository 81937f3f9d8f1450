"""A file's text in the two forms that a change needs, and checks of what may be written back."""

import array
import bisect
import functools
import itertools
from collections.abc import Iterator, Sequence

from safetools.errors import Refused, ToolError
from safetools.gates.workspace import File
from safetools.guards.text import make_visible, quote, restore_hidden
from safetools.tools.files.decoding import Text

# Fewer bytes of another encoding can be valid UTF-8 by chance, as "茅台" in GBK is.
_SURE_UTF8_BYTES = 24


class Document:
    """A file as `data` (bytes), `stored` (decoded) and `plain` (as read_file shows it, with LF endings).

    Reads only the first `chunks` chunks, if that is given. Raises ToolError for a binary or undecodable file.
    """

    def __init__(self, file: File, text: Text, chunks: int | None = None) -> None:
        if text.is_binary:
            raise ToolError(f"{text.describe_binary()} Only text can be edited.", code="file.binary")
        self.path, self.mark = file.path, text.mark
        self.data = b"".join(itertools.islice(text.raw_chunks(), chunks))
        self.encoding = text.encoding
        self._errors = "surrogatepass" if text.encoding.is_wide else "surrogateescape"
        self.stored = self.decode(self.data)
        self.plain = self.stored.replace("\r\n", "\n")
        if text.cr_ends_lines:
            self.plain = self.plain.replace("\r", "\n")

    def decode(self, data: bytes) -> str:
        try:
            return data.decode(self.encoding.codec, self._errors)
        except UnicodeError:
            raise self.unfaithful() from None

    def encode(self, text: str) -> bytes:
        """Encode in the file's encoding. Raises Refused for a character that the encoding lacks."""
        try:
            return text.encode(self.encoding.codec, self._errors)
        except UnicodeEncodeError as error:
            raise Refused(
                f"{quote(self.path)} is in {self.encoding.codec}, which has no {quote(text[error.start])}. "
                'Nothing was changed. Use other characters, or write the whole file with encoding "utf-8".',
                code="file.encoding",
            ) from None

    def unfaithful(self) -> Refused:
        """The refusal for an edit that would also change bytes outside the match."""
        return Refused(
            f"{quote(self.path)} cannot be edited as {self.encoding.codec} without changing other text. "
            "Nothing was changed. If it is in another encoding, pass encoding.",
            code="file.encoding",
        )

    def stored_at(self, position: int) -> int:
        """Convert a position in `plain` to the same position in `stored`."""
        return position + bisect.bisect_right(self._crlfs, position)

    def endings_from(self, start: int, end: int) -> Iterator[str]:
        """Yield line endings for the text that replaces this span: the span's own, then its last line's."""
        if not self._breaks:
            return itertools.repeat("\n")
        first, last = (bisect.bisect_left(self._breaks, position) for position in (start, end))
        own = self._breaks[first:last]
        following = self._breaks[min(last, len(self._breaks) - 1)]
        return itertools.chain(map(self._ending_at, own), itertools.repeat(self._ending_at(following)))

    @functools.cached_property
    def _crlfs(self) -> Sequence[int]:
        """The position in `plain` after each line ending that is stored as two characters."""
        return array.array("q", (at + 1 - n for n, at in enumerate(occurrences(self.stored, "\r\n", 2))))

    @functools.cached_property
    def _breaks(self) -> Sequence[int]:
        return array.array("q", occurrences(self.plain, "\n", 1))

    def _ending_at(self, position: int) -> str:
        return self.stored[self.stored_at(position) : self.stored_at(position + 1)]

    def line_of(self, position: int) -> int:
        return self.plain.count("\n", 0, position) + 1


def means_markers(plain: str, new: str) -> bool:
    """Whether markers such as ⟦U+001B⟧ in `new` stand for hidden characters, and not for themselves.

    They do if the file holds hidden characters and no literal marker.
    """
    return "⟦U+" in new and "⟦U+" not in plain and make_visible(plain) != plain


def as_stored(plain: str, old: str, new: str) -> tuple[str, str]:
    """Convert `old` and `new` to the form of `plain`: LF endings, and characters in place of markers.

    Markers stay if the file holds them literally.
    """
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if old not in plain or means_markers(plain, new):
        return restore_hidden(old), restore_hidden(new)
    return old, new


def occurrences(plain: str, old: str, step: int) -> Iterator[int]:
    position = plain.find(old)
    while position >= 0:
        yield position
        position = plain.find(old, position + step)


def check_guess(document: Document, new: str) -> None:
    """Raise Refused if the encoding is a guess and `new` has a non-ASCII character that the file lacks.

    If the guess is wrong, only characters that came from the file are sure to be written as the right bytes.
    """
    if document.encoding.guess and not new.isascii():
        unseen = sorted(x for x in set(new) - set(document.stored) if not x.isascii())
        if unseen:
            raise Refused(
                f"The encoding of {quote(document.path)} is only a guess, so adding {quote(unseen[0])} could "
                "damage it. Nothing was changed. If the file reads correctly, send this again with "
                f'encoding "{document.encoding.guess}".',
                code="file.encoding_guessed",
            )


def check_named(document: Document, file: File, new: str) -> None:
    """Raise Refused if the model named a legacy encoding, and the edit would put it into a Unicode file.

    Models carry `encoding` over from the last file, and a file in two encodings is readable in neither.
    """
    own = Text(file)
    if not own.mark and not own.encoding.is_wide:
        beyond_ascii = len(document.data.translate(None, bytes(range(128))))
        is_utf8 = document.data.decode("utf-8", "ignore").encode() == document.data
        if new.isascii() or not is_utf8 or beyond_ascii < _SURE_UTF8_BYTES:
            return
    raise Refused(
        f"{quote(file.path)} is in {own.encoding.codec}, not {document.encoding.codec}. Nothing was changed. "
        "Send this again without encoding.",
        code="file.encoding",
    )
