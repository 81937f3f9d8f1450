"""The four tools that change the workspace."""

import functools

from safetools.errors import ToolError
from safetools.gates.workspace import File, Workspace
from safetools.guards.text import quote
from safetools.tool import ToolResult
from safetools.tools.files import editing
from safetools.tools.files.presenting import count, real_path


def write_file(workspace: Workspace, path: str, content: str, overwrite: bool = False) -> ToolResult:
    try:
        data = content.encode()
    except UnicodeEncodeError as error:
        message = (
            f"content holds half a surrogate pair at character {error.start + 1}. Send whole characters."
        )
        raise ToolError(message, code="file.encoding") from None
    written = workspace.write(real_path(path), data, overwrite=overwrite)
    details = {"path": written, "bytes_written": len(data)}
    return ToolResult(f"Wrote {count(len(data), 'byte')} to {quote(written)}.", details=details)


def edit_file(
    workspace: Workspace,
    path: str,
    old: str,
    new: str,
    replace_all: bool = False,
    encoding: str | None = None,
) -> ToolResult:
    if not old:
        message = "old is empty. Quote the text to replace, or use write_file for a new or empty file."
        raise ToolError(message, code="file.no_match")
    check_size = functools.partial(workspace.rules.check_size, path)
    edits = []

    def change(file: File) -> bytes:
        edits.append(editing.replace(file, old, new, replace_all, encoding, check_size))
        return edits[0].data

    written = workspace.edit(real_path(path), change)
    (edit,) = edits
    text = f"Replaced {count(edit.replaced, 'occurrence')} in {quote(written)}, from line {edit.first_line}."
    if edit.guess:
        text += f" The encoding is a guess: {edit.guess}."
    return ToolResult(text, details={"path": written, "bytes_written": len(edit.data)})


def move_file(workspace: Workspace, source: str, destination: str) -> ToolResult:
    old, new = workspace.move(real_path(source), real_path(destination))
    return ToolResult(f"Moved {quote(old)} to {quote(new)}.", details={"path": new, "source": old})


def delete_file(workspace: Workspace, path: str) -> ToolResult:
    deleted = workspace.delete(real_path(path))
    return ToolResult(f"Deleted {quote(deleted)}.", details={"path": deleted})
