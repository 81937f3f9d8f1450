"""Replacing text in a file's bytes, so that every byte outside the change stays as it was."""

import array
import bisect
import codecs
import difflib
import heapq
import io
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from safetools.errors import Refused, ToolError
from safetools.gates.workspace import File
from safetools.guards.path.names import as_typed
from safetools.guards.text import quote
from safetools.guards.text.masks import MASK, Span, covered
from safetools.tools.files.converting import check_not_document, check_stays_text, check_still_notebook
from safetools.tools.files.decoding import Text
from safetools.tools.files.document import Document, as_stored, check_guess, check_named
from safetools.tools.files.masking import Secrets

_MAX_NAMED_LINES = 10
_MAX_COMPARED_LINES = 200_000
_LINE = re.compile(r"^[^\S\n]*+\S.*", re.MULTILINE)  # one that is not blank
_SHOWN_CHARS = 120
_WORDS = re.compile(r"[0-9A-Za-z_]+|[^\x00-\x7f]")  # Chinese has no spaces, so each character counts.


class Edit(NamedTuple):
    data: bytes
    replaced: int
    first_line: int
    guess: str | None
    lines: str
    """The changed lines as they now are, numbered and briefly."""


def _matches(plain: str, old: str, step: int, secrets: list[Span]) -> Iterator[int]:
    """Yield each position of `old` that overlaps no secret. A match inside one would confirm a guess."""
    free = 0
    for start, end in (*secrets, (len(plain), 0)):
        position = plain.find(old, free, start)
        while position >= 0:
            yield position
            position = plain.find(old, position + step, start)
        free = end


def _no_match(document: Document, shown: str, old: str) -> ToolError:
    """The error for an `old` that was not found. It quotes the nearest line of `shown`, the masked text."""
    message = f"old was not found in {quote(document.path)}, and nothing was changed."
    if not document.plain:
        return ToolError(f"{message} The file is empty: use write_file.", code="file.no_match")
    if re.match(r"\d+\t", old):
        message += " Leave out the line numbers that read_file adds."
    if shown != document.plain:
        message += f" What is shown as {MASK} cannot be matched or changed."
    wanted = [found[0] for found in itertools.islice(_LINE.finditer(old), 200)] or [old]
    lines = f"\n{shown}\n"
    # The first line that the file lacks is where the quotation went wrong.
    line = next((line for line in wanted if f"\n{line}\n" not in lines), wanted[0]).strip()[:200]
    # Comparing is slow, so only the lines that share the most words with it are compared.
    words = set(_WORDS.findall(line))
    starts: dict[str, int] = {}
    for found in itertools.islice(_LINE.finditer(lines), _MAX_COMPARED_LINES):
        starts.setdefault(found[0].strip()[:200], found.start())
    candidates = heapq.nlargest(200, starts, key=lambda text: len(words.intersection(_WORDS.findall(text))))
    for nearest in [line] if line in starts else difflib.get_close_matches(line, candidates, 1, 0.3):
        start = starts[nearest]
        whole = lines[start : lines.index("\n", start)]
        message += f" The nearest is line {lines.count(chr(10), 0, start)}: {quote(whole)}."
        if nearest != line and as_typed(nearest) == as_typed(line):
            message += f" It only looks the same: in JSON it is {json.dumps(nearest)}."
    return ToolError(f"{message} Copy the text exactly, with its indentation.", code="file.no_match")


def _check_matches(document: Document, old: str, replace_all: bool, secrets: list[Span]) -> None:
    """Raise ToolError if `old` does not occur, or occurs more than once without `replace_all`."""
    found = list(itertools.islice(_matches(document.plain, old, 1, secrets), _MAX_NAMED_LINES + 1))
    if not found:
        raise _no_match(document, covered(document.plain, secrets), old)
    if len(found) > 1 and not replace_all:
        lines = ", ".join(str(document.line_of(position)) for position in found[:_MAX_NAMED_LINES])
        times = f"more than {_MAX_NAMED_LINES}" if len(found) > _MAX_NAMED_LINES else len(found)
        raise ToolError(
            f"old occurs {times} times in {quote(document.path)}, at lines {lines}. Nothing was changed. "
            "Add nearby text to make it unique, or set replace_all to true.",
            code="file.ambiguous",
        )


def _check_whole_character(document: Document, start: int) -> None:
    """Raise Refused if byte `start` could be the second half of a two-byte character.

    In Big5, GBK and Shift-JIS that half can be an ASCII byte, which a wrong guess shows as a letter.
    """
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
    """Count the characters at the start that both have in common."""
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, first, second)))


def _check_still_masked(path: str, before: Iterable[Span], after: set[Span]) -> None:
    """Raise Refused unless each secret that was masked before an edit is masked exactly so after it.

    A secret is recognised by nearby text, such as a key's BEGIN line, so editing that text could uncover it.
    """
    for span in before:
        if span not in after:
            raise Refused(
                f"This edit of {quote(path)} would uncover or alter a secret, so nothing was changed. "
                f"Leave the text that marks what is shown as {MASK} as it is.",
                code="file.secret",
            )


def _changed_lines(plain: str, changes: Iterable[Span], secrets: list[Span]) -> str:
    """Show the numbered lines that `changes` touch in the new text, masked, and cut to the changed part."""
    rows: list[str] = []
    shown_to = -1
    for at, end in changes:
        while (at := max(at, shown_to + 1)) <= end:
            if len(rows) == _MAX_NAMED_LINES:
                return "\n".join([*rows, "[More lines were changed.]"])
            line_start = plain.rfind("\n", 0, at) + 1
            shown_to = found if (found := plain.find("\n", at)) >= 0 else len(plain)
            first = max(min(at - _SHOWN_CHARS // 3, shown_to - _SHOWN_CHARS), line_start)
            last = min(first + _SHOWN_CHARS, shown_to)
            inside = [
                (max(a, first) - first, min(b, last) - first) for a, b in secrets if a < last and b > first
            ]
            text = "…" * (first > line_start) + covered(plain[first:last], inside) + "…" * (last < shown_to)
            rows.append(f"{plain.count(chr(10), 0, at) + 1}\t{text}")
    return "\n".join(rows)


def replace(
    file: File,
    old: str,
    new: str,
    replace_all: bool,
    encoding: str | None,
    check_size: Callable[[int], None],
    secrets: Secrets,
) -> Edit:
    """Work out the file's bytes with `old` replaced by `new`. Writes nothing.

    Raises ToolError if `old` is missing or ambiguous, or nothing would change. Raises Refused if other bytes
    would change, or a secret would be uncovered. `check_size` is called as the result grows, and may raise.
    """
    check_not_document(file, encoding)
    text = Text(file, encoding)
    document = Document(file, text)
    if encoding or text.encoding.codec != "utf-8" or 0 in document.data:
        secrets.check_encoding(file, text, encoding)
    hidden = secrets.in_text(document.plain)
    old, new = as_stored(covered(document.plain, hidden), old, new)
    if encoding and not document.encoding.codec.startswith("utf"):
        check_named(document, file, new)
    _check_matches(document, old, replace_all, hidden)
    # The start and end that `old` and `new` share are not rewritten, so they keep their bytes.
    before = _shared(old, new)
    after = _shared(reversed(old[before:]), reversed(new[before:]))
    first, *further = new[before : len(new) - after].split("\n")
    check_guess(document, new)

    data, expected = bytearray(), io.StringIO(newline="")
    chars_done = bytes_done = 0
    positions = array.array("q", _matches(document.plain, old, len(old), hidden))
    for position in positions:
        file.deadline.check()
        start, end = position + before, position + len(old) - after
        added = (
            first + "".join(map(str.__add__, document.endings_from(start, end), further))
            if further
            else first
        )
        start, end = document.stored_at(start), document.stored_at(end)
        kept = document.stored[chars_done:start]
        # Unchanged text is copied as bytes, not encoded again: Shift-JIS has two codes for some characters.
        kept_end = bytes_done + len(document.encode(kept))
        if document.encoding.guess and not document.encoding.codec.startswith(("utf", "iso2022")):
            shared = document.stored[document.stored_at(position) : start]
            _check_whole_character(document, kept_end - len(document.encode(shared)))
        data += document.data[bytes_done:kept_end] + document.encode(added)
        expected.write(kept + added)
        chars_done, bytes_done = end, kept_end + len(document.encode(document.stored[start:end]))
        check_size(len(data))
    data += document.data[bytes_done:]
    expected.write(document.stored[chars_done:])
    if document.encoding.is_stateful:
        # ISO-2022 and HZ cannot be spliced. Encode the whole text, if the old text survives a round trip.
        if document.encode(document.stored) != document.data:
            raise document.unfaithful()
        data = bytearray(document.encode(expected.getvalue()))
    if document.decode(bytes(data)) != expected.getvalue():
        raise document.unfaithful()
    if (document.mark + data[:2]).startswith(codecs.BOM_UTF32_LE) and len(document.mark) == 2:
        raise document.unfaithful()  # a leading NUL would turn UTF-16's BOM into UTF-32's
    check_still_notebook(file, document.mark + data)
    if hidden:
        check_stays_text(file, document.mark + data)
    if data == document.data:
        message = (
            "new is the same as old, so nothing was changed. Line endings always stay as the file has them."
        )
        raise ToolError(message, code="file.no_change")
    # Each secret must still be found in the new text, moved by the replacements before it.
    growth = len(new) - len(old)
    free = zip((0, *(end for _, end in hidden)), (*hidden, (len(document.plain),) * 2), strict=True)
    plain = "".join(document.plain[a:b].replace(old, new) + document.plain[b:c] for a, (b, c) in free)
    hidden_now = secrets.in_text(plain)
    shifts = (growth * bisect.bisect_left(positions, start) for start, _ in hidden)
    _check_still_masked(
        file.path, ((a + by, b + by) for (a, b), by in zip(hidden, shifts, strict=True)), set(hidden_now)
    )
    starts = (position + before + growth * index for index, position in enumerate(positions))
    length = max(len(new) - before - after - 1, 0)
    lines = _changed_lines(plain, ((start, start + length) for start in starts), hidden_now)
    first_line = document.line_of(positions[0] + before)
    return Edit(document.mark + data, len(positions), first_line, document.encoding.guess, lines)
