"""The workspace's root directory, which is held open and checked against its path before each use."""

import os
import weakref

from safetools.errors import ToolError
from safetools.gates.workspace import host
from safetools.gates.workspace.files import release


class Root:
    """Raises OSError or ValueError if `path` is not a folder that can be opened.

    real: its path with no symlink in it.
    path: its absolute path as it was configured.
    """

    def __init__(self, path: str) -> None:
        spellings = host.spellings(path)
        self.real, self.path = spellings[0], spellings[-1]
        self._fd = os.open(self.real, os.O_RDONLY | os.O_DIRECTORY)
        weakref.finalize(self, os.close, self._fd).atexit = False
        self._status = os.fstat(self._fd)

    def current(self) -> int:
        """The root's descriptor. If the directory has been replaced by another, that one is opened instead.

        Raises ToolError if the path names no folder now, or leads somewhere else through a symlink.
        """
        try:
            if not os.path.samestat(os.stat(self.path), self._status):
                if os.path.realpath(self.path) != self.real:
                    raise FileNotFoundError("the root's path leads somewhere else")
                fresh = os.open(self.real, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                try:
                    os.dup2(fresh, self._fd, inheritable=False)  # other threads may be using the number
                    self._status = os.fstat(fresh)
                finally:
                    release(fresh)
        except OSError as error:
            message = "The workspace's folder has been moved or deleted. Nothing was done. Tell the user."
            raise ToolError(message, "file.no_root", {"cause": str(error), "setting": "root"}) from None
        return self._fd
