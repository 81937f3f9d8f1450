"""The host's handle on the worker that runs `jobs`, for the file tools and for `fetch_url` alike."""

from typing import TYPE_CHECKING, Any

from safetools.gates.deadline import Deadline
from safetools.spec.isolation import Isolation

if TYPE_CHECKING:
    from safetools.gates.worker import Isolated

EXHAUSTED = ("tool.crashed", "tool.memory", "tool.output_too_large")
"""The codes of a job that was too much for its worker. Native parsers abort when memory runs out."""


class Converter:
    """Runs jobs in confined workers, which start on first use.

    The workers' pool reads the calling conversation, and gives a private one a worker that serves no other.
    """

    def __init__(self, timeout: float, memory: int) -> None:
        self._limits = Isolation(timeout=timeout, memory=memory)
        self._built: list[Isolated] = []

    @property
    def workers(self) -> "Isolated":
        """Threads may each build one, but all use the first."""
        if not self._built:
            from safetools.gates.worker import Isolated

            self._built.append(Isolated("safetools.tools.documents.jobs:run", self._limits, best_effort=True))
        return self._built[0]

    def run(self, job: str, deadline: Deadline, **arguments: object) -> Any:
        """What the job returns. Raises its ToolError, or one with the code `tool.timeout` or of EXHAUSTED."""
        return self.workers.call({"job": job, **arguments}, deadline)

    def close(self) -> None:
        for workers in self._built:
            workers.close()
