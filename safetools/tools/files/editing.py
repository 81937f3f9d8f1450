"""Replacing text in a file's bytes, so that every byte outside the change stays as it was."""

import array
import bisect
import functools
import heapq
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from safetools.errors import Refused, ToolError
from safetools.gates.workspace import File
from safetools.guards.path.names import as_typed
from safetools.guards.text import make_visible, quote, restore_hidden
from safetools.tools.files.decoding import Text

_MAX_NAMED_LINES = 10
# Fewer bytes of another encoding can be valid UTF-8 by chance, as "茅台" in GBK is.
_SURE_UTF8_BYTES = 24
_WORDS = re.compile(r"[0-9A-Za-z_]+|[^\x00-\x7f]")  # Chinese has no spaces, so each character counts.


class Edit(NamedTuple):
    data: bytes
    replaced: int
    first_line: int
    guess: str | None


class _Document:
    """A file's text as it is stored, and `plain`, as read_file shows it: with LF for each line ending."""

    def __init__(self, file: File, encoding: str | None) -> None:
        text = Text(file, encoding)
        if text.is_binary:
            raise ToolError(f"{text.describe_binary()} Only text can be edited.", code="file.binary")
        self.path, self.mark = file.path, text.mark
        self.data = b"".join(text.raw_chunks())
        self.encoding = text.encoding
        self._errors = "surrogatepass" if text.encoding.is_wide else "surrogateescape"
        self.stored = self.decode(self.data)
        pieces = self.stored.split("\r\n")
        self._crlfs = array.array("q", itertools.accumulate(len(piece) + 1 for piece in pieces[:-1]))
        self.plain = "\n".join(pieces)
        if text.cr_ends_lines:
            self.plain = self.plain.replace("\r", "\n")

    def decode(self, data: bytes) -> str:
        try:
            return data.decode(self.encoding.codec, self._errors)
        except UnicodeError:
            raise self.unfaithful() from None

    def encode(self, text: str) -> bytes:
        try:
            return text.encode(self.encoding.codec, self._errors)
        except UnicodeEncodeError as error:
            raise Refused(
                f"{quote(self.path)} is in {self.encoding.codec}, which has no {quote(text[error.start])}. "
                "Nothing was changed. Use other characters, or write the whole file anew as UTF-8.",
                code="file.encoding",
            ) from None

    def unfaithful(self) -> Refused:
        return Refused(
            f"{quote(self.path)} cannot be edited as {self.encoding.codec} without changing other text. "
            "Nothing was changed. If it is in another encoding, pass encoding.",
            code="file.encoding",
        )

    def stored_at(self, position: int) -> int:
        """Where a position in `plain` is in `stored`."""
        return position + bisect.bisect_right(self._crlfs, position)

    def endings_from(self, start: int, end: int) -> Iterator[str]:
        """Line endings for what replaces this span: its own in turn, then that of the line it ends in."""
        if not self._breaks:
            return itertools.repeat("\n")
        first, last = (bisect.bisect_left(self._breaks, position) for position in (start, end))
        own = self._breaks[first:last]
        following = self._breaks[min(last, len(self._breaks) - 1)]
        return itertools.chain(map(self._ending_at, own), itertools.repeat(self._ending_at(following)))

    @functools.cached_property
    def _breaks(self) -> Sequence[int]:
        return array.array("q", _occurrences(self.plain, "\n", 1))

    def _ending_at(self, position: int) -> str:
        return self.stored[self.stored_at(position) : self.stored_at(position + 1)]

    def line_of(self, position: int) -> int:
        return self.plain.count("\n", 0, position) + 1


def _as_stored(plain: str, old: str, new: str) -> tuple[str, str]:
    """Turn the markers that read_file showed back into their characters, unless the file holds markers."""
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if old not in plain or ("⟦U+" in new and "⟦U+" not in plain and make_visible(plain) != plain):
        return restore_hidden(old), restore_hidden(new)
    return old, new


def _occurrences(plain: str, old: str, step: int) -> Iterator[int]:
    position = plain.find(old)
    while position >= 0:
        yield position
        position = plain.find(old, position + step)


def _no_match(document: _Document, old: str) -> ToolError:
    import difflib
    import json

    message = f"old was not found in {quote(document.path)}, and nothing was changed."
    if not document.plain:
        return ToolError(f"{message} The file is empty: use write_file.", code="file.no_match")
    if re.match(r"\d+\t", old):
        message += " Leave out the line numbers that read_file adds."
    lines = document.plain.split("\n")
    wanted = [line for line in old.split("\n") if line.strip()] or [old]
    present = set(lines)
    # The first line that the file lacks is where the quotation went wrong.
    line = next((line for line in wanted if line not in present), wanted[0]).strip()[:200]
    # Comparing is slow, so only the lines that share the most words with it are compared.
    words = set(_WORDS.findall(line))
    numbers = {text.strip()[:200]: n for n, text in reversed(list(enumerate(lines, 1))) if text.strip()}
    candidates = heapq.nlargest(200, numbers, key=lambda text: len(words.intersection(_WORDS.findall(text))))
    for nearest in [line] if line in numbers else difflib.get_close_matches(line, candidates, 1, 0.3):
        message += f" The nearest is line {numbers[nearest]}: {quote(lines[numbers[nearest] - 1])}."
        if nearest != line and as_typed(nearest) == as_typed(line):
            message += f" It only looks the same: in JSON it is {json.dumps(nearest)}."
    return ToolError(f"{message} Copy the text exactly, with its indentation.", code="file.no_match")


def _check_matches(document: _Document, old: str, replace_all: bool) -> None:
    found = list(itertools.islice(_occurrences(document.plain, old, 1), _MAX_NAMED_LINES + 1))
    if not found:
        raise _no_match(document, old)
    if len(found) > 1 and not replace_all:
        lines = ", ".join(str(document.line_of(position)) for position in found[:_MAX_NAMED_LINES])
        times = f"more than {_MAX_NAMED_LINES}" if len(found) > _MAX_NAMED_LINES else len(found)
        raise ToolError(
            f"old occurs {times} times in {quote(document.path)}, at lines {lines}. Nothing was changed. "
            "Add nearby text to make it unique, or set replace_all to true.",
            code="file.ambiguous",
        )


def _check_guess(document: _Document, new: str) -> None:
    """Only a character that the file holds is sure to go back as the right bytes if the guess is wrong."""
    if document.encoding.guess and not new.isascii():
        unseen = sorted(x for x in set(new) - set(document.stored) if not x.isascii())
        if unseen:
            raise Refused(
                f"The encoding of {quote(document.path)} is only a guess, so adding {quote(unseen[0])} could "
                "damage it. Nothing was changed. If the file reads correctly, send this again with "
                f'encoding "{document.encoding.guess}".',
                code="file.encoding_guessed",
            )


def _check_named(document: _Document, file: File, new: str) -> None:
    """A model may pass on the encoding of the last file. Text in two encodings reads in neither."""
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


def _check_whole_character(document: _Document, start: int) -> None:
    """In Big5 and its kin a character may end in an ASCII byte, which a wrong guess shows as a letter."""
    first = start
    while first and document.data[first - 1] >= 0x80:
        first -= 1
    if (start - first) % 2 and 0x40 <= document.data[start] < 0x7F:
        raise Refused(
            f"The encoding of {quote(document.path)} is only a guess, and in another one old would start in "
            "the middle of a character. Nothing was changed. If the file reads correctly, send this again "
            f'with encoding "{document.encoding.guess}". If not, read it with another, such as "big5".',
            code="file.encoding_guessed",
        )


def _shared(first: Iterable[str], second: Iterable[str]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, first, second)))


def replace(
    file: File, old: str, new: str, replace_all: bool, encoding: str | None, check_size: Callable[[int], None]
) -> Edit:
    document = _Document(file, encoding)
    old, new = _as_stored(document.plain, old, new)
    if encoding and not document.encoding.codec.startswith("utf"):
        _check_named(document, file, new)
    _check_matches(document, old, replace_all)
    # What was quoted only to find the place keeps its own bytes.
    before = _shared(old, new)
    after = _shared(reversed(old[before:]), reversed(new[before:]))
    first, *further = new[before : len(new) - after].split("\n")
    _check_guess(document, new)

    data, expected = bytearray(), io.StringIO(newline="")
    chars_done = bytes_done = replaced = 0
    for position in _occurrences(document.plain, old, len(old)):
        file.deadline.check()
        start, end = position + before, position + len(old) - after
        added = (
            first + "".join(map(str.__add__, document.endings_from(start, end), further))
            if further
            else first
        )
        start, end = document.stored_at(start), document.stored_at(end)
        kept = document.stored[chars_done:start]
        # Copied and not encoded anew: Shift-JIS has two spellings for some characters.
        kept_end = bytes_done + len(document.encode(kept))
        if document.encoding.guess and not document.encoding.codec.startswith(("utf", "iso2022")):
            shared = document.stored[document.stored_at(position) : start]
            _check_whole_character(document, kept_end - len(document.encode(shared)))
        data += document.data[bytes_done:kept_end] + document.encode(added)
        expected.write(kept + added)
        chars_done, bytes_done = end, kept_end + len(document.encode(document.stored[start:end]))
        replaced += 1
        check_size(len(data))
    data += document.data[bytes_done:]
    expected.write(document.stored[chars_done:])
    if document.encoding.is_stateful:
        # Its bytes cannot be spliced. The whole is encoded anew, if that leaves the old text's bytes alone.
        if document.encode(document.stored) != document.data:
            raise document.unfaithful()
        data = bytearray(document.encode(expected.getvalue()))
    if document.decode(bytes(data)) != expected.getvalue():
        raise document.unfaithful()
    if data == document.data:
        message = (
            "new is the same as old, so nothing was changed. Line endings always stay as the file has them."
        )
        raise ToolError(message, code="file.no_change")
    first_line = document.line_of(document.plain.find(old) + before)
    return Edit(document.mark + data, replaced, first_line, document.encoding.guess)
