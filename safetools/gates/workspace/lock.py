"""The lock that lets one change at a time into a workspace."""

import contextlib
import time
from collections.abc import Iterator

from safetools.gates.deadline import Deadline
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import open_folder, quietly, release


@contextlib.contextmanager
def locked(root: int, deadline: Deadline, asked: str) -> Iterator[None]:
    """Hold an exclusive flock on the root, against threads and processes. Raises Refused at the deadline.

    Without it, one of two parallel edits would be lost. And a move could give a directory a protected name
    just after a write into it had been allowed under the old one.
    """
    import fcntl  # Windows has none, and must get as far as Workspace's own message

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
        # Closing would not unlock it if a child that was forked meanwhile holds the descriptor too.
        stack.callback(quietly, fcntl.flock, lock, fcntl.LOCK_UN)
        yield
