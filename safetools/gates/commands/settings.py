"""The keys of `[commands]`, checked."""

import os
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from safetools import checks
from safetools.errors import ConfigError
from safetools.gates.sandbox.confine import LEVELS
from safetools.gates.sandbox.plan import Caps, is_within
from safetools.gates.workspace import HostPath, host

TIMEOUT = 120
MEMORY = "4GB"
PROCESSES = 256
DISK = "4GB"

# Through these, a command could read the host's memory, its disks or its services' sockets.
_NEVER_GRANTED = ("/proc", "/sys", "/dev")


@dataclass(frozen=True, kw_only=True)
class CommandSettings:
    """docs/commands.md describes the fields. Raises ConfigError for a wrong one."""

    sandbox: str = "auto"
    read: Collection[HostPath] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    timeout: float = TIMEOUT
    memory: int | str = MEMORY
    processes: int = PROCESSES
    disk: int | str = DISK

    def __post_init__(self) -> None:
        checks.choice("sandbox", self.sandbox, ("auto", *LEVELS))
        checks.seconds("timeout", self.timeout)
        given = (checks.path("each entry of read", path) for path in checks.items("read", self.read))
        object.__setattr__(self, "read", tuple(os.path.abspath(os.path.expanduser(path)) for path in given))
        if not isinstance(self.env, Mapping):
            raise ConfigError('env must be a table of variables, such as { CI = "1" }')
        for name, value in self.env.items():
            if not isinstance(name, str) or not name or "=" in name or "\0" in name:
                raise checks.wrong("each name in env", "the name of a variable", name)
            if not isinstance(value, str) or "\0" in value:  # the value may be a secret, so it is not shown
                raise ConfigError(f"env.{name} must be a string, in quotes")
        object.__setattr__(self, "env", dict(self.env))
        self.caps()

    def caps(self) -> Caps:
        return Caps(
            memory=checks.size("memory", self.memory, megabytes=64),
            processes=checks.integer("processes", self.processes, minimum=4),
            disk=checks.size("disk", self.disk, megabytes=1),
        )

    @property
    def toolchains(self) -> list[str]:
        """`read`, as absolute paths."""
        return list(map(str, self.read))

    def check_against(self, root: str) -> None:
        """Raise ConfigError if the workspace at `root` could move a grant, or a grant reach the copies."""
        temporary = os.path.realpath(tempfile.gettempdir())
        if is_within(temporary, root):
            raise ConfigError(
                f"commands run in {temporary}, which is inside the workspace. Set TMPDIR elsewhere."
            )
        for path in self.toolchains:
            real = os.path.realpath(path)
            if not os.path.exists(path):
                raise ConfigError(f"read holds {path}, which does not exist")
            if any(is_within(spelling, root) for spelling in host.spellings(path)):
                raise ConfigError(f"read holds {path}, which is in the workspace. Commands see that already.")
            if is_within(temporary, real) or any(is_within(real, each) for each in _NEVER_GRANTED):
                raise ConfigError(
                    f"read holds {path}, through which a command could read other conversations' files or "
                    "the host's own. Name each toolchain's directory instead."
                )
