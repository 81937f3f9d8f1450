"""Starting a local server, in the sandbox or outside it."""

import os
from typing import NamedTuple, Self

from safetools.errors import ConfigError
from safetools.gates.sandbox.confine import Pipes, choose_level, start_confined
from safetools.gates.sandbox.plan import SandboxLevel, is_within
from safetools.gates.sandbox.process import Child
from safetools.gates.servers.settings import ServerSettings


class Sandbox(NamedTuple):
    """read, write: each granted path, and where it led when the server was first started."""

    level: SandboxLevel
    read: dict[str, str]
    write: dict[str, str]

    @classmethod
    def of(cls, settings: ServerSettings, program: str) -> Self:
        """Raises ConfigError if a path does not exist, or this machine cannot confine a program."""
        read, write = [program, *map(str, settings.read)], [*map(str, settings.write)]
        for path in (*read, *write):
            if not os.path.exists(path):
                raise ConfigError(f"{path} is granted, but does not exist")
        writable = [*write, *(os.path.realpath(path) for path in write)]

        def resolved(paths: list[str]) -> dict[str, str]:
            # A path below a writable one needs no grant, and the server could have made it a symlink.
            below = [path for path in paths if any(is_within(os.path.dirname(path), w) for w in writable)]
            return {path: os.path.realpath(path) for path in paths if path not in below}

        return cls(choose_level(settings.sandbox), resolved(read), resolved(write))


class Program(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    cwd: str
    sandbox: Sandbox | None

    def start(self, child: Child) -> Pipes:
        """Start it as `child`, and return our ends of its streams. Raises OSError."""
        if self.sandbox is not None:
            return self._start_confined(child, self.sandbox)
        (its_stdin, stdin), (stdout, its_stdout), (stderr, its_stderr) = (child.pipe() for _ in range(3))
        with its_stdin, its_stdout, its_stderr:
            child.start(
                self.argv, env=self.env, cwd=self.cwd, stdin=its_stdin, stdout=its_stdout, stderr=its_stderr
            )
        return Pipes(stdin, stdout, stderr)

    def _start_confined(self, child: Child, sandbox: Sandbox) -> Pipes:
        """Start the program in the sandbox. Raises OSError if a grant has been replaced by a symlink."""
        granted = sandbox.read | sandbox.write
        for path, real in granted.items():
            if os.path.realpath(path) != real:
                raise OSError(f"the granted path {path} now leads somewhere else")
        # The sandbox has only the grants and the directories above them. Elsewhere it uses a private one.
        has_cwd = any(is_within(self.cwd, path) or is_within(path, self.cwd) for path in granted)
        return start_confined(
            child,
            self.argv,
            level=sandbox.level,
            read=[*sandbox.read],
            write=[*sandbox.write],
            env=self.env,
            cwd=self.cwd if has_cwd else None,
        )
