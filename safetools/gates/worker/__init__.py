"""The worker gate: runs a function in a child process that can be stopped, and that the kernel confines.

In the host, `target` describes the function, `pool` lends out workers by the rules of `sharing`, and
`process` owns one. In the worker, `child` is the program, `modules` finds the function's files and
`sandbox.kernel` confines. `frames` is the format of what the two send each other.
"""

import os
import pickle
from collections.abc import Callable, Mapping
from typing import Any

from safetools import checks
from safetools.errors import ConfigError, Refused
from safetools.gates.deadline import NEVER, Deadline
from safetools.gates.sandbox.kernel import Level, confinement
from safetools.gates.worker import modules
from safetools.gates.worker.frames import Plan
from safetools.gates.worker.pool import Pool
from safetools.gates.worker.target import describe
from safetools.spec.isolation import Isolation, check_installation

__all__ = ["Isolated", "Level", "confinement"]


class Isolated:
    """`Isolated(func, isolation)(**arguments)` calls `func` in a worker and returns its result as plain data.

    `func` is an importable callable, or `"module:function"`. Each instance has workers of its own, which
    start on first use and end with it. With `best_effort`, it runs even where the kernel cannot confine it.
    """

    def __init__(
        self, func: Callable[..., Any] | str, isolation: Isolation, *, best_effort: bool = False
    ) -> None:
        if not isinstance(isolation, Isolation):
            raise checks.wrong("isolation", "an Isolation", isolation)
        check_installation()
        for path in (*isolation.read, *isolation.write):
            # A worker that imports a registry's module builds this again, from its own empty folder.
            if not os.path.exists(path) and not modules.importing:
                raise ConfigError(f"{path} is granted by read or write, but does not exist. Create it first.")
        self._confine = isolation.confine
        self._best_effort = best_effort
        self._pool = Pool(Plan(describe(func), isolation))

    @property
    def level(self) -> Level:
        """The confinement of this function's workers."""
        return confinement() if self._confine else "limits"

    def __call__(self, /, **arguments: Any) -> Any:
        return self.call(arguments)

    def call(self, arguments: Mapping[str, Any], deadline: Deadline = NEVER) -> Any:
        """`deadline` also covers waiting for a worker and starting one."""
        return self._pool.call(pickle.dumps(arguments, pickle.HIGHEST_PROTOCOL), self._allowed(), deadline)

    def warm(self, deadline: Deadline = NEVER) -> None:
        """If the calling conversation may need a new worker, have one start while it does something else."""
        self._pool.warm(self._allowed(), deadline)

    def _allowed(self) -> Level:
        """The level to run at. Raises Refused if it is less than full and the caller did not accept that."""
        level = self.level
        if level != "full" and self._confine and not self._best_effort:
            raise Refused(
                "This tool cannot run on this machine. Go on without it.",
                code="tool.unconfined",
                details={"level": level, "setting": "confine"},
            )
        return level

    def close(self) -> None:
        """Stop the idle workers now. A later call starts another."""
        self._pool.close()
