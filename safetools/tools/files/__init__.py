"""The file tools. They decode, match and page; the workspace gate does every access."""

import functools
from collections.abc import Callable, Sequence

from safetools import checks
from safetools.gates.workspace import HostPath, Workspace
from safetools.guards.path.rules import MAX_FILE_BYTES, QUOTA, TIMEOUT
from safetools.spec.tool import MAX_CHARS, Tool, ToolResult
from safetools.tools.files import changing, converting, finding, reading
from safetools.tools.files.manual import describe
from safetools.tools.files.presenting import PAGE_CHARS

__all__ = ["file_tools", "workspace_tools"]

# The arguments that hold a file's text, and so stay out of the call log.
_CONTENT = {"write_file": ("content",), "edit_file": ("old", "new")}


def file_tools(
    root: HostPath,
    *,
    write: bool | Sequence[str] = False,
    deny: Sequence[str] = (),
    lift: Sequence[str] = (),
    private: bool = True,
    undo: bool | HostPath = True,
    quota: int = QUOTA,
    max_file_bytes: int = MAX_FILE_BYTES,
    timeout: float = TIMEOUT,
    protect: Sequence[HostPath] = (),
    language: str = "en",
) -> list[Tool]:
    """Make the three reading tools for one directory, and the writing tools if `write` allows anything.

    write: True, or gitignore patterns of what may be changed.
    deny: gitignore patterns of what may be neither read nor changed, on top of the built-in secrets.
    lift: names of built-in rules to switch off.
    private: whether reading these files arms the flow guard.
    undo: keep what each change replaces, in the root or in the folder named, and offer `undo_change`.
    quota: how many bytes the changes that are still kept for undo may add in all.
    max_file_bytes: the largest file that may be written or edited.
    timeout: seconds for one call.
    protect: paths on the host to treat as secrets, whether or not they exist yet.
    language: "en" or "zh", for the descriptions that the model reads.

    Raises ConfigError for a wrong setting.
    """
    workspace = Workspace(
        root,
        write=write,
        deny=deny,
        lift=lift,
        protect=protect,
        private=private,
        undo=undo,
        quota=quota,
        max_file_bytes=max_file_bytes,
        timeout=timeout,
    )
    return workspace_tools(workspace, language=language)


def workspace_tools(workspace: Workspace, *, language: str = "en") -> list[Tool]:
    """Make the tools of `file_tools` for an existing workspace, which other tools may share."""
    checks.choice("language", language, checks.LANGUAGES)
    private = workspace.settings.private
    reads = {"private"} if private else set()
    offered: list[tuple[Callable[..., ToolResult], set[str], int]] = [
        (reading.read_file, reads, PAGE_CHARS),
        (finding.list_files, reads, PAGE_CHARS),
        (finding.search_files, reads, PAGE_CHARS),
    ]
    if workspace.settings.write:
        offered += [
            (changing.write_file, {"writes"}, MAX_CHARS),
            (changing.edit_file, {"writes"} | reads, MAX_CHARS),
            (changing.move_file, {"writes"}, MAX_CHARS),
            (changing.delete_file, {"writes"}, MAX_CHARS),
        ]
        offered += [(changing.undo_change, {"writes"}, MAX_CHARS)] * bool(workspace.settings.undo)
    return [
        Tool(
            func.__name__,
            *describe(func.__name__, workspace.settings, language),
            functools.partial(func, workspace),
            effects=effects,
            may_be_private=private and "private" not in effects,
            masks_itself=True,
            max_chars=max_chars,
            unlogged=_CONTENT.get(func.__name__, ()),
            protect=workspace.protect,
            close=functools.partial(converting.close_workers, workspace),
        )
        for func, effects, max_chars in offered
    ]
