"""The system calls that change one entry, whole or not at all.

The caller holds the workspace's lock and has asked the rules. A failure is an OSError unless a docstring says
otherwise, and the Place's `with` block turns that into a ToolError.
"""

import contextlib
import errno
import functools
import os
import re
import stat
from collections.abc import Callable, Iterator

from safetools.gates.deadline import Deadline
from safetools.gates.workspace.failures import UNSUPPORTED, failure
from safetools.gates.workspace.files import File, listing, open_folder, quietly, release, version
from safetools.gates.workspace.journal import remove
from safetools.gates.workspace.permissions import copy_permissions
from safetools.gates.workspace.syncing import Sync, fsync
from safetools.gates.workspace.walk import Place
from safetools.guards.path.names import check_new_name

SPARE_NAME = re.compile(r"\.safetools-[0-9a-f]+\.tmp")
"""The name of a spare: a temporary entry that is written beside a file and then renamed over it."""
_COPY_BYTES = 1 << 20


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
                undo.callback(quietly, os.rmdir, name, dir_fd=place.parent)
            sync(place.parent)
            place.folders.append(open_folder(place.parent, name))
        yield
        undo.pop_all()


def remove_parents(place: Place, count: int) -> None:
    """Remove the last `count` directories above the place, as far as they exist and are empty."""
    depth = len(place.parts) - 1
    for level in reversed(range(max(depth - count, 0), min(depth, len(place.folders) - 1))):
        quietly(os.rmdir, place.parts[level], dir_fd=place.folders[level])


@functools.cache
def _exclusive_rename() -> Callable[[int, str, int, str], int]:
    """Linux's renameat2 (RENAME_NOREPLACE) or macOS's renameatx_np (RENAME_EXCL). It returns an errno."""
    import ctypes  # slow to import, and reading never needs it

    libc = ctypes.CDLL(None, use_errno=True)
    function, flag = ("renameatx_np", 4) if hasattr(libc, "renameatx_np") else ("renameat2", 1)

    def rename(parent: int, name: str, new_parent: int, new_name: str) -> int:
        if not hasattr(libc, function):
            return errno.ENOSYS
        failed = getattr(libc, function)(parent, os.fsencode(name), new_parent, os.fsencode(new_name), flag)
        return ctypes.get_errno() if failed else 0

    return rename


def rename_new(parent: int, name: str, new_parent: int, new_name: str, folder: bool = False) -> None:
    """Rename, or raise FileExistsError. The kernel checks and renames in one step, so there is no race."""
    number = _exclusive_rename()(parent, name, new_parent, new_name)
    if number == 0:
        return
    if number not in UNSUPPORTED:
        raise OSError(number, os.strerror(number))
    # NFS and some sandboxes lack that call. mkdir and link also fail on a name that is taken.
    with contextlib.ExitStack() as undo:
        if folder:
            os.mkdir(new_name, dir_fd=new_parent)
            undo.callback(quietly, os.rmdir, new_name, dir_fd=new_parent)
            os.rename(name, new_name, src_dir_fd=parent, dst_dir_fd=new_parent)
        else:
            os.link(name, new_name, src_dir_fd=parent, dst_dir_fd=new_parent, follow_symlinks=False)
            undo.callback(quietly, os.unlink, new_name, dir_fd=new_parent)
            os.unlink(name, dir_fd=parent)
        undo.pop_all()


def spare_name() -> str:
    return f".safetools-{os.urandom(8).hex()}.tmp"


def sweep(parent: int, name: str = ".") -> None:
    """Delete the temporary files that a killed process left in a directory."""
    with contextlib.suppress(OSError), listing(parent, name) as (folder, names):
        for leftover in filter(SPARE_NAME.fullmatch, names):
            remove(folder, leftover)


def respell(parent: int, name: str, new_name: str) -> None:
    """Change only a name's case or Unicode form. Raises FileExistsError if another entry is spelt so.

    Where the file system ignores case, `rename_new` would find the new name taken, by the entry itself.
    """
    with listing(parent) as (_, names):
        is_taken = new_name in names
    if is_taken:
        raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
    os.rename(name, new_name, src_dir_fd=parent, dst_dir_fd=parent)


def check_writable(place: Place) -> None:
    """Raise ToolError if the place holds a read-only file.

    The kernel would let us replace or delete it, since that needs permission only on the directory.
    """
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
    parent: int,
    spare: str,
    data: bytes,
    old: File | None,
    executable: bool | None = None,
    sync: Sync = fsync,
    widest_mode: int = 0o777,
) -> os.stat_result:
    """Write a temporary file, with the owner and permissions of the file `old` that it is to replace."""
    mode = 0o600 if old else 0o777 if executable else 0o666
    fd = os.open(spare, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode & widest_mode, dir_fd=parent)
    try:
        _write_all(fd, data)
        if old:
            copy_permissions(old.fd, fd, exactly=False)
            if executable is not None or old.status.st_mode & 0o777 & ~widest_mode:
                os.fchmod(fd, new_mode(old.status, executable) & widest_mode)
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
        quietly(remove, place.parent, spare)
        raise


def put(place: Place, data: bytes, old: File | None) -> os.stat_result:
    """Write beside the place, and rename into it. Other hard links to `old` keep their content."""
    with _replacing(place, old.status if old else None) as spare:
        return write_spare(place.parent, spare, data, old)


def restore(folder: int, name: str, place: Place, deadline: Deadline) -> None:
    """Put the entry `name` of the undo store back in the place, instead of what is there."""
    with _replacing(place, place.status) as spare:
        if not link(folder, name, place.parent, spare):
            copy(folder, name, place.parent, spare, deadline)


def link(parent: int, name: str, new_parent: int, new_name: str) -> bool:
    """Give an entry a second name, which is free whatever its size. False if no hard link can be made."""
    try:
        os.link(name, new_name, src_dir_fd=parent, dst_dir_fd=new_parent, follow_symlinks=False)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EPERM, errno.EMLINK, *UNSUPPORTED):
            raise
        return False
    return True


def copy(
    parent: int, name: str, new_parent: int, new_name: str, deadline: Deadline, sync: Sync = fsync
) -> None:
    """Copy a file, a symlink, or a directory without its content, with its owner, permissions and times."""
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
