"""The tools that change the workspace."""

import functools

from safetools.errors import ToolError
from safetools.gates.caller import CALLER
from safetools.gates.workspace import Change, File, Workspace
from safetools.guards.text import quote
from safetools.spec.tool import ToolResult
from safetools.tools.files import editing, overwriting
from safetools.tools.files.masking import Secrets
from safetools.tools.files.presenting import count, parse_shown_path


def write_file(
    workspace: Workspace, path: str, content: str, overwrite: bool = False, encoding: str | None = None
) -> ToolResult:
    data, old_size = overwriting.encode(content, encoding), None

    def instead(old: File) -> bytes:
        nonlocal data, old_size
        seen = workspace.seen()
        seen.check_overwrite(old)
        # A model that has read the file means to keep what it does not mention, and cannot mention a secret.
        secrets = Secrets(workspace) if seen.was_read(old.path) else None
        data, old_size = overwriting.in_the_form_of(old, content, encoding, secrets), old.size
        return data

    written = workspace.write(parse_shown_path(path), data, overwrite=overwrite, instead=instead)
    replaced = "" if old_size is None else f", replacing {count(old_size, 'byte')}"
    text = f"Wrote {count(len(data), 'byte')} to {quote(written)}{replaced}."
    return ToolResult(text, details={"path": written, "bytes_written": len(data)})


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
        edits.append(editing.replace(file, old, new, replace_all, encoding, check_size, Secrets(workspace)))
        return edits[0].data

    written = workspace.edit(parse_shown_path(path), change)
    (edit,) = edits
    text = f"Replaced {count(edit.replaced, 'occurrence')} in {quote(written)}, from line {edit.first_line}."
    if edit.guess:
        text += f" The encoding is a guess: {edit.guess}."
    return ToolResult(f"{text}\n{edit.lines}", details={"path": written, "bytes_written": len(edit.data)})


def move_file(workspace: Workspace, source: str, destination: str) -> ToolResult:
    old, new = workspace.move(parse_shown_path(source), parse_shown_path(destination))
    return ToolResult(f"Moved {quote(old)} to {quote(new)}.", details={"path": new, "source": old})


def delete_file(workspace: Workspace, path: str) -> ToolResult:
    deleted = workspace.delete(parse_shown_path(path))
    return ToolResult(f"Deleted {quote(deleted)}.", details={"path": deleted})


def undone(change: Change) -> str:
    """What taking this change back has done, in a sentence."""
    path = quote(change.path)
    if len(paths := list(dict.fromkeys(step.path for step in change.steps))) > 1:
        more = f" and {len(paths) - 10:,} more" if len(paths) > 10 else ""
        return f"Took back the changes to {', '.join(map(quote, paths[:10]))}{more}."
    if change.action == "batch":
        return f"Took back the change to {path}."
    if change.source is not None:
        return f"Moved {path} back to {quote(change.source)}."
    return f"Removed {path}, which was new." if change.action == "create" else f"Restored {path} as it was."


def undo_change(workspace: Workspace) -> ToolResult:
    caller = CALLER.get()
    change = workspace.undo(conversation=caller.id if caller else "")
    return ToolResult(undone(change), details={"path": change.path, "change": change.id})
