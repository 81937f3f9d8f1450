"""Giving a new file the owner, mode and access lists of the file that it stands in for."""

import contextlib
import errno
import os
import stat

from safetools.errors import ToolError

_ACLS = ("system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl")


def _attributes(fd: int) -> list[str]:
    """The names of a file's extended attributes. Empty where the system has none."""
    try:
        return os.listxattr(fd) if hasattr(os, "listxattr") else []
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.ENOSYS):
            raise
        return []


def copy_permissions(old: int, new: int, *, exactly: bool) -> None:
    """Make `new` open to the same people as `old`. Raises ToolError if it cannot be.

    exactly: also insist on the same owner and group, and keep the set-ID bits. Otherwise those bits are
    dropped, as after any write, and an owner or group may differ if the mode gives them nothing extra.
    """
    status, names = os.fstat(old), _attributes(old)
    for ids in ((-1, status.st_gid), (status.st_uid, -1)):  # only root may give a file away
        with contextlib.suppress(OSError):
            os.fchown(new, *ids)
    got = os.fstat(new)
    owner, group, others = (status.st_mode >> shift & 0o6 for shift in (6, 3, 0))
    is_strict = exactly or _ACLS[0] in names
    if (got.st_gid != status.st_gid and (is_strict or group != others)) or (
        got.st_uid != status.st_uid and (is_strict or not owner == group == others)
    ):
        message = "Nothing was changed, because the file's owner or group could not be kept. Tell the user."
        raise ToolError(message, code="file.permission", details={"uid": status.st_uid, "gid": status.st_gid})
    for name in set(_attributes(new)).intersection(_ACLS).difference(names):
        os.removexattr(new, name)  # inherited from the folder
    for name in names:
        if name in _ACLS:
            os.setxattr(new, name, os.getxattr(old, name))
        elif name != "security.capability":
            with contextlib.suppress(OSError):
                os.setxattr(new, name, os.getxattr(old, name))
    os.fchmod(new, stat.S_IMODE(status.st_mode) & ~(0 if exactly else stat.S_ISUID | stat.S_ISGID))
