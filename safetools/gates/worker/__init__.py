"""The worker gate: runs a function in a child process that can be stopped, and that the kernel confines.

In the host, `target` describes the function, `pool` lends out workers and `process` owns one. In the worker,
`child` is the program, `modules` finds the function's files and `kernel` confines. `wire` lies between them.
"""

import functools
import os
import pickle
from collections.abc import Callable
from typing import Any

from safetools import settings
from safetools.errors import ConfigError, Refused
from safetools.gates.worker import modules
from safetools.gates.worker.kernel import Level, confinement
from safetools.gates.worker.pool import Pool
from safetools.gates.worker.target import describe
from safetools.gates.worker.wire import Plan
from safetools.isolation import Isolation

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
            raise settings.wrong("isolation", "an Isolation", isolation)
        for path in (*isolation.read, *isolation.write):
            # A worker that imports a registry's module builds this again, from its own empty folder.
            if not os.path.exists(path) and not modules.importing:
                raise ConfigError(f"{path} is granted by read or write, but does not exist. Create it first.")
        self._set_up(Plan(describe(func), isolation), best_effort)

    def _set_up(self, plan: Plan, best_effort: bool) -> None:
        self._plan = plan
        self._best_effort = best_effort
        self._pool = Pool(plan)

    def __getstate__(self) -> tuple[Plan, bool]:
        return self._plan, self._best_effort

    def __setstate__(self, state: tuple[Plan, bool]) -> None:
        self._set_up(*state)

    @functools.cached_property
    def level(self) -> Level:
        """The confinement of this function's workers."""
        return confinement() if self._plan.isolation.confine else "limits"

    def __call__(self, /, **arguments: Any) -> Any:
        if self.level != "full" and self._plan.isolation.confine and not self._best_effort:
            raise Refused(
                "This tool cannot run on this machine. Go on without it.",
                code="tool.unconfined",
                details={"level": self.level, "setting": "confine"},
            )
        return self._pool.call(pickle.dumps(arguments, pickle.HIGHEST_PROTOCOL), self.level)

    def close(self) -> None:
        """Stop the idle workers now. A later call starts another."""
        self._pool.close()
