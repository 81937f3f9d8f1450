"""read_file: one page of numbered lines, from a text file of any size or a document. Or an image."""

import codecs
import itertools
from collections.abc import Iterator

from safetools.errors import ToolError
from safetools.gates.workspace import File, Workspace
from safetools.gates.workspace.seen import END, START
from safetools.guards.text import make_visible, quote
from safetools.guards.text.masks import CONTEXT_BYTES
from safetools.spec.tool import ToolResult
from safetools.tools.files.converting import Documents, kind_of_document
from safetools.tools.files.decoding import Converted, Text
from safetools.tools.files.masking import Secrets
from safetools.tools.files.presenting import body_chars, count, parse_shown_path
from safetools.tools.images import MAX_IMAGE_BYTES, is_image, picture
from safetools.tools.signatures import NOTEBOOK

_CR_MARKER = make_visible("\r")


def _from_line(chunks: Iterator[bytes], line: int, path: str) -> tuple[Iterator[bytes], bytes]:
    """Skip to a line. Return the text from there on, and the bytes before it, where a secret may start.

    Raises ToolError if the file has fewer lines.
    """
    passed, ends_open, before = 0, False, b""
    for chunk in chunks:
        breaks = chunk.count(b"\n")
        if passed + breaks >= line - 1 and (rest := chunk.split(b"\n", line - 1 - passed)[-1]):
            return itertools.chain([rest], chunks), (before + chunk[: -len(rest)])[-CONTEXT_BYTES:]
        before = (before + chunk[-CONTEXT_BYTES:])[-CONTEXT_BYTES:]
        passed += breaks
        ends_open = not chunk.endswith(b"\n") if chunk else ends_open
    message = f"{quote(path)} has only {count(passed + ends_open, 'line')}. Use a smaller offset."
    raise ToolError(message, code="file.past_end")


def _window(chunks: Iterator[bytes], column: int, offset: int) -> str:
    """Decode from a column of the first line on, up to one character more than fits on a page.

    Raises ToolError if the line ends before that column. `offset` is its number, for the message.
    """
    skip, text, held = column - 1, "", b""
    for chunk in itertools.chain(chunks, [None]):
        held += chunk or b""
        more, used = codecs.utf_8_decode(held, "surrogateescape", chunk is None)
        held = held[used:]
        if skip:
            if "\n" in more[:skip]:
                break
            more, skip = more[skip:], max(skip - len(more), 0)
        text += more
        if len(text) > body_chars():
            return text[: body_chars() + 1]
    if skip:
        message = f"Line {offset} ends before column {column}. Use a smaller one."
        raise ToolError(message, code="file.past_end")
    return text


def _fitting(line: str, room: int) -> int:
    """How many characters of the line fit, once each hidden one has become a marker."""
    end = room
    while (shown := len(make_visible(line[:end]))) > room:
        end = end * room // shown
    return end


def _page(text: str, offset: int, limit: int | None, column: int) -> tuple[str, list[int]]:
    """Number the lines that fit on a page. Also return the next page's line and column, or END."""
    lines = text.removesuffix("\n").split("\n")
    wanted = lines[:limit]
    body = make_visible("\n".join([f"{number}\t{line}" for number, line in enumerate(wanted, offset)]))
    # A CR that ends a line's text would look like half of a CRLF, so it needs a marker too.
    body = body.replace("\r", _CR_MARKER)
    if len(body) <= body_chars():
        return body, [offset + len(wanted), 1] if len(wanted) < len(lines) else END
    end = body.rfind("\n", 0, body_chars() + 1)
    if end >= 0:
        whole_lines = body.count("\n", 0, end) + 1
        return body[:end], [offset + whole_lines, 1]
    number = f"{offset}\t"
    taken = _fitting(lines[0], body_chars() - len(number))
    return number + make_visible(lines[0][:taken]), [offset, column + taken]


def _text_of(workspace: Workspace, file: File, encoding: str | None) -> Text | Converted:
    """The file's own text, or a document's Markdown. Naming an encoding gives a notebook's JSON."""
    text = Text(file, encoding)
    if encoding and is_image(text.head) and 0 in text.head:  # models name an encoding out of habit
        return Text(file)
    kind = kind_of_document(file, text)
    if kind is None or (encoding and kind == NOTEBOOK):
        return text
    try:
        return Documents(workspace).text(file, kind) or text
    except ToolError as error:
        if encoding and error.code == "document.damaged":  # it may be text that starts as a document does
            return text
        raise


def _show_binary(file: File, text: Text) -> ToolResult:
    details = {"path": file.path}
    if not is_image(text.head):
        return ToolResult(text.describe_binary(), details=details)
    shown = picture(file.read(0, MAX_IMAGE_BYTES), file.size)
    return ToolResult(shown.text, details=details).carrying(images=shown.images)


def read_file(
    workspace: Workspace,
    path: str,
    offset: int = 1,
    limit: int | None = None,
    column: int = 1,
    encoding: str | None = None,
) -> ToolResult:
    """Read one page, with secrets masked, and record which part the conversation has now seen.

    Raises ToolError for a refused path, a wrong encoding, a position past the end, or an unreadable document.
    """
    offset, column = max(offset, 1), max(column, 1)
    with workspace.open(parse_shown_path(path)) as file:
        details = {"path": file.path}
        text = _text_of(workspace, file, encoding)
        if isinstance(text, Text) and text.is_binary:
            workspace.seen().read(file, START, END)  # counts as read whole, so it may be overwritten
            return _show_binary(file, text)
        secrets = Secrets(workspace)
        chunks = secrets.chunks(file, text, encoding)
        chunks, before = (chunks, b"") if offset == 1 else _from_line(chunks, offset, path)
        window = _window(secrets.masked(chunks, before), column, offset)
    page, following = _page(window, offset, limit, column)
    if isinstance(text, Text):
        workspace.seen().read(file, [offset, column], following)
    if not window and column == 1:
        nothing = "[The file is empty.]" if isinstance(text, Text) else "[The document has no text.]"
        return ToolResult(nothing, details=details)
    if text.encoding.guess:
        page = (
            f"[The encoding is a guess: {text.encoding.guess}. If this looks wrong, pass encoding.]\n{page}"
        )
    if following != END:
        arguments = f"offset={following[0]}" + f" column={following[1]}" * (following[1] > 1)
        page += f"\n\nThe file has {file.size:,} bytes, and there is more. Continue with {arguments}"
    return ToolResult(page, details=details)
