"""Changes that happen whole or not at all."""

import contextlib
import errno
import functools
import os
import re
import stat
import time
from collections.abc import Callable, Iterator

from safetools.errors import ToolError
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import Deadline, File, open_folder, release, version
from safetools.gates.workspace.journal import remove
from safetools.gates.workspace.permissions import copy_permissions
from safetools.gates.workspace.walk import Place
from safetools.guards.path.names import check_new_name
from safetools.guards.text import quote

# What a file system or a kernel answers when it lacks a feature.
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)
SPARE_NAME = re.compile(r"\.safetools-[0-9a-f]+\.tmp")
_COPY_BYTES = 1 << 20

Sync = Callable[[int], None]
"""Gets an open file or directory onto the disk: `fsync`, or a batch's `Syncs.add`."""


def fsync(fd: int) -> None:
    os.fsync(fd)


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


def _missing(place: Place) -> tuple[str, ...]:
    return place.parts[len(place.folders) - 1 :] if place.status is None else ()


def check_new_names(place: Place) -> None:
    """Raise Refused if the place, or a missing directory above it, has a name that may not be created."""
    for name in _missing(place):
        check_new_name(place.asked, name)


@contextlib.contextmanager
def new_parents(place: Place, sync: Sync = fsync) -> Iterator[None]:
    """Create the missing directories above the place, and remove them again if the block fails."""
    with contextlib.ExitStack() as undo:
        for name in _missing(place)[:-1]:
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, dir_fd=place.parent)
                undo.callback(_quietly, os.rmdir, name, dir_fd=place.parent)
            sync(place.parent)
            place.folders.append(open_folder(place.parent, name))
        yield
        undo.pop_all()


def remove_parents(place: Place, count: int) -> None:
    """Remove the last `count` folders above the place, as far as they exist and are empty."""
    depth = len(place.parts) - 1
    for level in reversed(range(max(depth - count, 0), min(depth, len(place.folders) - 1))):
        _quietly(os.rmdir, place.parts[level], dir_fd=place.folders[level])


def sync_folder(folder: int, asked: str, sync: Sync = fsync) -> None:
    with confirming(asked):
        sync(folder)


@contextlib.contextmanager
def confirming(asked: str) -> Iterator[None]:
    """For a sync after a change. Raises ToolError `file.not_synced`, which says that the change was made."""
    try:
        yield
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


def spare_name() -> str:
    return f".safetools-{os.urandom(8).hex()}.tmp"


@contextlib.contextmanager
def listing(parent: int, name: str = ".") -> Iterator[tuple[int, list[str]]]:
    """A folder and its names. It is opened anew: listing moves a descriptor, and threads share the root's."""
    folder = open_folder(parent, name)
    try:
        yield folder, os.listdir(folder)
    finally:
        release(folder)


def sweep(parent: int, name: str = ".") -> None:
    """Delete the temporary files that a killed process left in a folder. Call it with the lock held."""
    with contextlib.suppress(OSError), listing(parent, name) as (folder, names):
        for leftover in filter(SPARE_NAME.fullmatch, names):
            remove(folder, leftover)


def respell(parent: int, name: str, new_name: str) -> None:
    """Change only a name's case or Unicode form, which the file system may take for the name it has.

    `rename_new` would refuse that. A plain rename is safe here, since no other entry has the new spelling.
    """
    with listing(parent) as (_, names):
        is_taken = new_name in names
    if is_taken:
        raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
    os.rename(name, new_name, src_dir_fd=parent, dst_dir_fd=parent)


def status_of(folder: int, name: str) -> os.stat_result | None:
    try:
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None


def check_writable(place: Place) -> None:
    """A rename or an unlink needs no permission on the file itself, so its owner's wish is looked up."""
    mode = place.existing().st_mode
    if stat.S_ISREG(mode) and not (
        mode & 0o222 and os.access(place.name, os.W_OK, dir_fd=place.parent, follow_symlinks=False)
    ):
        raise failure(errno.EACCES, place.asked)


def check_unchanged(place: Place, status: os.stat_result) -> None:
    """Raise ToolError if another program has written to the place since it had this status."""
    current = os.stat(place.name, dir_fd=place.parent, follow_symlinks=False)
    if version(current) != version(status) or current.st_mode != status.st_mode:
        raise failure(errno.ESTALE, place.asked)


def _write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def delete(place: Place, old: os.stat_result) -> None:
    """Delete an empty directory, or a file or symlink that still has the status `old`."""
    if stat.S_ISDIR(old.st_mode):
        sweep(place.parent, place.name)
        os.rmdir(place.name, dir_fd=place.parent)
    else:
        check_unchanged(place, old)
        os.unlink(place.name, dir_fd=place.parent)


def new_mode(old: os.stat_result, executable: bool | None) -> int:
    """The permission bits of a file that replaces `old`. Whoever may read an executable may run it."""
    mode = old.st_mode & 0o777
    if executable is None or executable == bool(mode & 0o100):
        return mode
    return mode | 0o100 | (mode & 0o444) >> 2 if executable else mode & 0o666


def write_spare(
    parent: int, spare: str, data: bytes, old: File | None, executable: bool | None = None, sync: Sync = fsync
) -> os.stat_result:
    """Write a temporary file, with the owner and permissions of the file `old` that it is to replace."""
    mode = 0o600 if old else 0o777 if executable else 0o666
    fd = os.open(spare, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
    try:
        _write_all(fd, data)
        if old:
            copy_permissions(old.fd, fd, exactly=False)
            if executable is not None:
                os.fchmod(fd, new_mode(old.status, executable))
        sync(fd)
        return os.fstat(fd)
    finally:
        os.close(fd)


def rename_spare(place: Place, spare: str, old: os.stat_result | None) -> None:
    """Rename a temporary entry into the place. Fails unless that is empty, or still has status `old`."""
    if old is None:
        is_folder = stat.S_ISDIR(os.stat(spare, dir_fd=place.parent, follow_symlinks=False).st_mode)
        rename_new(place.parent, spare, place.parent, place.name, is_folder)
    else:
        check_unchanged(place, old)
        os.rename(spare, place.name, src_dir_fd=place.parent, dst_dir_fd=place.parent)


@contextlib.contextmanager
def _replacing(place: Place, old: os.stat_result | None) -> Iterator[str]:
    """Give the block a temporary name beside the place, and then rename what it made there into the place."""
    spare = spare_name()
    try:
        yield spare
        rename_spare(place, spare, old)
    except BaseException:
        _quietly(remove, place.parent, spare)
        raise


def put(place: Place, data: bytes, old: File | None) -> os.stat_result:
    """Write beside the place, and rename into it. Other hard links to `old` keep their content."""
    with _replacing(place, old.status if old else None) as spare:
        return write_spare(place.parent, spare, data, old)


def restore(folder: int, name: str, place: Place, deadline: Deadline) -> None:
    """Put a kept entry back in the place, instead of what is there."""
    with _replacing(place, place.status) as spare:
        if not link(folder, name, place.parent, spare):
            copy(folder, name, place.parent, spare, deadline)


def link(parent: int, name: str, new_parent: int, new_name: str) -> bool:
    """Give an entry a second name, which costs nothing whatever its size. False if that cannot be."""
    try:
        os.link(name, new_name, src_dir_fd=parent, dst_dir_fd=new_parent, follow_symlinks=False)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EPERM, errno.EMLINK, *_UNSUPPORTED):
            raise
        return False
    return True


def copy(
    parent: int, name: str, new_parent: int, new_name: str, deadline: Deadline, sync: Sync = fsync
) -> None:
    """Copy a file, a symlink, or a folder without its content, with its owner, permissions and times."""
    status = os.stat(name, dir_fd=parent, follow_symlinks=False)
    with contextlib.ExitStack() as opened:
        if stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(name, dir_fd=parent), new_name, dir_fd=new_parent)
            os.chown(new_name, status.st_uid, status.st_gid, dir_fd=new_parent, follow_symlinks=False)
        elif stat.S_ISDIR(status.st_mode):
            os.mkdir(new_name, 0o700, dir_fd=new_parent)
            opened.callback(release, old := open_folder(parent, name))
            opened.callback(release, new := open_folder(new_parent, new_name))
            copy_permissions(old, new, exactly=True)
        else:
            file = opened.enter_context(File(parent, name, name, deadline))
            new = os.open(new_name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=new_parent)
            opened.callback(release, new)
            for start in range(0, file.size, _COPY_BYTES):
                _write_all(new, file.read(start, _COPY_BYTES))
            copy_permissions(file.fd, new, exactly=True)
            sync(new)
    os.utime(new_name, ns=(status.st_atime_ns, status.st_mtime_ns), dir_fd=new_parent, follow_symlinks=False)
