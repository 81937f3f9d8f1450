"""Starting and ending a child process, so that it never outlives the host.

Workers, run_python, commands and MCP servers all start their processes here.
"""

import contextlib
import io
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar

SPAWNING = ContextVar("spawning", default=False)
"""True while this thread starts a child.

gevent's Popen runs the at-fork hooks in the new process. They must do nothing there, or they would close the
pipes that the child is about to be given.
"""

Stream = io.FileIO | int
"""An end of a pipe, a descriptor, or `subprocess.DEVNULL`."""


class Child:
    """One child process, with the pipes and the temporary directory that were made for it.

        child = Child()
        far, requests = child.pipe()
        child.start(["cat"], env={}, cwd="/", stdin=far)
        ...
        child.stop()

    The child leads a new session and process group. `stop` kills that group, and on Linux the kernel does so
    when the host dies. A descendant that calls setsid or setpgid escapes both, unless a sandbox prevents it.
    In a fork of the host, every Child is abandoned: its process belongs to the original host.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._files: list[io.FileIO] = []
        self._directory: str | None = None
        _children.add(self)

    def pipe(self) -> tuple[io.FileIO, io.FileIO]:
        """A new pipe's unbuffered reading and writing ends. `stop` closes both."""
        reader, writer = os.pipe()
        ends = io.FileIO(reader, "r"), io.FileIO(writer, "w")
        self._files.extend(ends)
        return ends

    def temporary_directory(self, prefix: str) -> str:
        """Make an empty private directory, which `stop` removes. Raises OSError where none can be made."""
        self._directory = tempfile.mkdtemp(prefix=prefix)
        return self._directory

    def start(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: str | None,
        stdin: Stream = subprocess.DEVNULL,
        stdout: Stream = subprocess.DEVNULL,
        stderr: Stream = subprocess.DEVNULL,
        pass_fds: Sequence[int] = (),
    ) -> None:
        """Start the process with exactly this environment and these descriptors. Raises OSError.

        The host's copies of the child's ends stay open: close those whose end of file you need to see.
        """
        if os.name != "posix":
            raise OSError("Child processes need Linux or another POSIX system.")
        SPAWNING.set(True)
        try:
            self._process = subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=pass_fds,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
        finally:
            SPAWNING.set(False)
        kill_on_close(self.pipe(), group=self._process.pid)

    @property
    def pid(self) -> int | None:
        """The process's id, which is also its group's. None before `start` and after `stop` or `abandon`."""
        return self._process.pid if self._process else None

    def stop(self) -> int | None:
        """Kill the process group, close the pipes and remove the temporary directory.

        Returns the exit status, or minus the signal that ended the process, or None if none was running.
        """
        process, self._process = self._process, None
        if process:
            # Kill before `wait`: until then, the kernel cannot give the group's id to an unrelated process.
            # macOS raises PermissionError for a group in which every process has already exited.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if self._directory:
            shutil.rmtree(self._directory, ignore_errors=True)
        self.abandon()
        return process.returncode if process else None

    def abandon(self) -> None:
        """Close our ends of the pipes and forget the process and its directory, without signalling it."""
        if self._process:
            self._process.returncode = 0  # or Popen would warn of a child that this process never had
        self._process = self._directory = None
        for file in self._files:
            file.close()


def kill_on_close(pipe: Iterable[io.FileIO], group: int) -> None:
    """Have Linux kill a process group when either end of this pipe closes, as both do if the host dies.

    Only the host holds the pipe, so the child cannot opt out. PR_SET_PDEATHSIG would not do: it spares the
    child's own children, and it fires when the thread that started the child ends.
    """
    if sys.platform == "linux":
        import fcntl

        for end in pipe:
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
            # Last, because gVisor signals the owner of a writable pipe as soon as O_ASYNC is set.
            fcntl.fcntl(end, fcntl.F_SETOWN, -group)


def _abandon_all() -> None:
    """After a fork. The fork's copies of the pipes would keep the children alive once the host has died."""
    if not SPAWNING.get():
        for child in _children:
            child.abandon()


_children: weakref.WeakSet[Child] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
