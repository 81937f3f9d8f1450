"""Changes that happen whole or not at all."""

import contextlib
import errno
import functools
import os
import stat
import time
from collections.abc import Callable, Iterator

from safetools.errors import ToolError
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import Deadline, File, open_folder, release
from safetools.gates.workspace.walk import Place
from safetools.guards.path.names import check_new_name
from safetools.guards.text import quote

# What a file system or a kernel answers when it lacks a feature.
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


@contextlib.contextmanager
def locked(root: int, deadline: Deadline, asked: str) -> Iterator[None]:
    """One change at a time in a root, among all threads and processes.

    Otherwise parallel edits lose each other, and a move carries a folder to a new name after a write into it
    was judged by the old one.
    """
    import fcntl

    with contextlib.ExitStack() as stack:
        try:
            lock = open_folder(root, ".")
            stack.callback(release, lock)
            while True:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                deadline.check()
                time.sleep(0.002)
        except OSError as error:
            raise failure(error.errno, asked) from None
        # Closing is not enough: a child that was forked meanwhile holds the descriptor too.
        stack.callback(_quietly, fcntl.flock, lock, fcntl.LOCK_UN)
        yield


def _quietly(tidy: Callable[..., object], *arguments: object, **keywords: object) -> None:
    """A failure to tidy up must not hide the outcome of the call."""
    with contextlib.suppress(OSError):
        tidy(*arguments, **keywords)


@contextlib.contextmanager
def new_parents(place: Place) -> Iterator[None]:
    """Create the folders that the place lacks, and remove them again if the block fails."""
    missing = place.parts[len(place.folders) - 1 :] if place.status is None else ()
    for name in missing:
        check_new_name(place.asked, name)
    with contextlib.ExitStack() as undo:
        for name in missing[:-1]:
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, dir_fd=place.parent)
                undo.callback(_quietly, os.rmdir, name, dir_fd=place.parent)
            os.fsync(place.parent)
            place.folders.append(open_folder(place.parent, name))
        yield
        undo.pop_all()


def sync_folder(folder: int, asked: str) -> None:
    """The change is made by now, so a failure here must not read as if it were not."""
    try:
        os.fsync(folder)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            message = f"{quote(asked)} was changed, but the disk did not confirm it. Tell the user."
            raise ToolError(message, code="file.not_synced", details={"errno": error.errno}) from None


@functools.cache
def _exclusive_rename() -> Callable[[int, str, int, str], int]:
    """Linux's renameat2 with RENAME_NOREPLACE, or macOS's renameatx_np with RENAME_EXCL. Gives an errno."""
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)
    function, flag = ("renameatx_np", 4) if hasattr(libc, "renameatx_np") else ("renameat2", 1)

    def rename(parent: int, name: str, new_parent: int, new_name: str) -> int:
        if not hasattr(libc, function):
            return errno.ENOSYS
        failed = getattr(libc, function)(parent, os.fsencode(name), new_parent, os.fsencode(new_name), flag)
        return ctypes.get_errno() if failed else 0

    return rename


def rename_new(parent: int, name: str, new_parent: int, new_name: str, folder: bool = False) -> None:
    """Rename, unless the new name is taken. The kernel decides that, in the same step."""
    number = _exclusive_rename()(parent, name, new_parent, new_name)
    if number == 0:
        return
    if number not in _UNSUPPORTED:
        raise OSError(number, os.strerror(number))
    # NFS and some sandboxes lack that call. mkdir and link also fail on a name that is taken.
    with contextlib.ExitStack() as undo:
        if folder:
            os.mkdir(new_name, dir_fd=new_parent)
            undo.callback(_quietly, os.rmdir, new_name, dir_fd=new_parent)
            os.rename(name, new_name, src_dir_fd=parent, dst_dir_fd=new_parent)
        else:
            os.link(name, new_name, src_dir_fd=parent, dst_dir_fd=new_parent, follow_symlinks=False)
            undo.callback(_quietly, os.unlink, new_name, dir_fd=new_parent)
            os.unlink(name, dir_fd=parent)
        undo.pop_all()


def _spare_name() -> str:
    return f".safetools-{os.urandom(8).hex()}.tmp"


def respell(parent: int, name: str, new_name: str, folder: bool) -> None:
    """Rename to what the file system may take for the same name, and so for one that is taken."""
    spare = _spare_name()
    rename_new(parent, name, parent, spare, folder)
    try:
        rename_new(parent, spare, parent, new_name, folder)
    except BaseException:
        rename_new(parent, spare, parent, name, folder)
        raise


def _copy_permissions(old: File, fd: int) -> None:
    # Only root may give a file away, but any member may keep its group.
    _quietly(os.fchown, fd, -1, old.status.st_gid)
    _quietly(os.fchown, fd, old.status.st_uid, -1)
    if hasattr(os, "listxattr"):
        with contextlib.suppress(OSError):
            for key in os.listxattr(old.fd):  # Access lists are among them.
                if key != "security.capability":
                    _quietly(os.setxattr, fd, key, os.getxattr(old.fd, key))
    # As after any write, new content does not inherit the right to run as someone else.
    os.fchmod(fd, stat.S_IMODE(old.status.st_mode) & ~(stat.S_ISUID | stat.S_ISGID))


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def put(place: Place, data: bytes, old: File | None) -> None:
    """Write beside the place, and rename into it. Other hard links to `old` keep their content."""
    parent, spare = place.parent, _spare_name()
    # A rename needs no permission on the file itself, so its owner's wish has to be looked up.
    if old and not (
        old.status.st_mode & 0o222 and os.access(place.name, os.W_OK, dir_fd=parent, follow_symlinks=False)
    ):
        raise failure(errno.EACCES, place.asked)
    fd = os.open(spare, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666, dir_fd=parent)
    try:
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(fd, rest) :]
            if old:
                _copy_permissions(old, fd)
            os.fsync(fd)
        finally:
            os.close(fd)
        if old is None:
            rename_new(parent, spare, parent, place.name)
        elif _version(os.stat(place.name, dir_fd=parent, follow_symlinks=False)) != _version(old.status):
            raise failure(errno.ESTALE, place.asked)
        else:
            os.rename(spare, place.name, src_dir_fd=parent, dst_dir_fd=parent)
    except BaseException:
        _quietly(os.unlink, spare, dir_fd=parent)
        raise
    sync_folder(parent, place.asked)
