"""Temporary directories that are locked while their process lives, and swept away after a crash."""

import contextlib
import glob
import os
import shutil
import subprocess
import tempfile
import weakref

from safetools.gates.sandbox import system

_PREFIX = "safetools-commands-"


class Scratch:
    """A private directory at `path`. It is removed by `close`, by garbage collection or at exit."""

    def __init__(self) -> None:
        import fcntl  # Windows has none, and must get as far as the message that says so

        # It gets the name that `sweep` looks for only once it is locked.
        unlocked = os.path.realpath(tempfile.mkdtemp(prefix="."))
        lock = os.open(unlocked, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        self.path = os.path.join(os.path.dirname(unlocked), _PREFIX + os.urandom(6).hex())
        os.rename(unlocked, self.path)
        self.close = weakref.finalize(self, _release, self.path, lock, os.getpid())


def _release(path: str, lock: int, owner: int) -> None:
    if os.getpid() == owner:  # a fork must leave its parent's directory alone
        with contextlib.suppress(OSError):  # a later sweep tries again
            remove(path)
    os.close(lock)


def sweep() -> None:
    """Remove this user's directories whose process has died."""
    import fcntl

    for path in glob.glob(os.path.join(glob.escape(tempfile.gettempdir()), f"{_PREFIX}*")):
        with contextlib.suppress(OSError):
            lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(lock).st_uid == os.geteuid():
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove(path)
            finally:
                os.close(lock)


def remove(path: str) -> None:
    """Remove whatever is at `path`, if anything, and follow no symlink.

    Raises OSError if some of it stays.
    """
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass
    except IsADirectoryError:
        try:
            shutil.rmtree(path)
        except (OSError, RecursionError):
            # A command can leave directories that are closed to their owner, or nested thousands deep.
            script = 'chmod -R u+rwx -- "$0"; rm -rf -- "$0"'
            subprocess.run(["/bin/sh", "-c", script, path], env={"PATH": system.PATH}, capture_output=True)
            if os.path.lexists(path):
                raise
