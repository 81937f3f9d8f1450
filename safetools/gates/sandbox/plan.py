"""What the host tells a supervisor about one run of a program, and what it hears back. Both cross as JSON."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

SandboxLevel = Literal["namespaces", "landlock"]


class Grant(NamedTuple):
    """A file or directory that the program may use, with everything below it.

    source: its path on the host, with no symlink in it. The run fails if it has one by then.
    target: where it appears at the `namespaces` level. At the `landlock` level it stays at `source`.
    listable: let its directories be listed even if it holds something hidden. Landlock cannot let a directory
        be listed without those below it, so the hidden names can then be seen, though not read.
    """

    source: str
    target: str
    writable: bool = False
    listable: bool = False


class Caps(NamedTuple):
    """What all the processes of a program may use together. `disk` is the bytes under the writable grants."""

    memory: int
    processes: int
    disk: int


class Plan(NamedTuple):
    """One run. `hide` names host paths to cut out of the read-only grants that contain them."""

    level: SandboxLevel
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    grants: Sequence[Grant]
    hide: Sequence[str] = ()
    caps: Caps | None = None

    def encode(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Plan":
        level, argv, env, cwd, grants, hide, caps = json.loads(data)
        return cls(level, argv, env, cwd, [Grant(*each) for each in grants], hide, caps and Caps(*caps))


class Ending(NamedTuple):
    """How a run ended. The supervisor sends it once every process of the run is dead.

    status: as a shell gives it, so 128 plus the number of a signal.
    exceeded: the field of `Caps` for which the run was killed.
    error: why the program could not be confined. It then never ran.
    """

    status: int
    exceeded: str | None = None
    error: str | None = None


def is_within(path: str, directory: str) -> bool:
    """Whether an absolute, normalised path is `directory` or lies below it."""
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def open_exactly(path: str) -> int:
    """An O_PATH descriptor for `path`.

    Raises OSError if a symlink is on the way, which could widen a grant.
    """
    fd = os.open(path, os.O_PATH)
    if os.readlink(f"/proc/self/fd/{fd}") != path:
        os.close(fd)
        raise OSError(f"{path} has been replaced by a symlink")
    return fd
