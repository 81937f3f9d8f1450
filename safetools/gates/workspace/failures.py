"""What the operating system's errors mean to a model. No message holds a host path."""

import errno
import os

from safetools.errors import ToolError
from safetools.guards.text import quote

UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)
"""What a file system or a kernel answers when it lacks a feature."""

_NO_SPACE = ("file.no_space", "could not be written, because the disk is full. Nothing was changed")
_PERMISSION = ("file.permission", "is closed to this by its permissions. Use another path, or ask the user")
_CHANGED = ("file.changed", "was changed by another program meanwhile. Look at it again, then retry")
_MEANINGS = {
    errno.ENOENT: ("file.not_found", "does not exist. Check the path with list_files"),
    errno.EEXIST: ("file.exists", "already exists, and was left as it is. Choose another name"),
    errno.EISDIR: ("file.is_folder", "is a folder. Name a file; list_files shows what a folder holds"),
    errno.ENOTDIR: ("file.not_folder", "treats a file as a folder. Check the path with list_files"),
    errno.ENOTEMPTY: ("file.not_empty", "is a folder that is not empty. Delete what it holds first"),
    errno.ENAMETOOLONG: ("path.invalid", "has a name that is too long for the file system. Shorten it"),
    errno.EBUSY: ("file.busy", "is a mount point, such as a bind-mounted file, so it cannot be replaced, "
                  "moved or deleted safely. It is unchanged. Write to another name"),
    errno.EXDEV: ("file.other_device", "cannot move to another file system. Write a copy there instead"),
    errno.ENOSPC: _NO_SPACE,
    errno.EDQUOT: _NO_SPACE,
    errno.EACCES: _PERMISSION,
    errno.EPERM: _PERMISSION,
    errno.EROFS: _PERMISSION,
    errno.ELOOP: _CHANGED,  # O_NOFOLLOW met a symlink where the walk had just seen none.
    errno.ESTALE: _CHANGED,
}  # fmt: skip


def failure(number: int | None, asked: str, hint: str = "") -> ToolError:
    """The error for an errno, in words that tell the model what to do. `asked` is the path as it wrote it."""
    number = number or errno.EIO
    code, meaning = _MEANINGS.get(number) or ("file.io", f"could not be used: {os.strerror(number)}")
    details = {"errno": errno.errorcode.get(number, number)}
    return ToolError(f"{quote(asked)} {meaning}.{hint}", code=code, details=details)
