"""The conversation on whose behalf a gate is working.

Only a gate knows that a reply came from an internal address, or that an error names a file. The registry sets
CALLER while a tool's function runs, so the gates can tell the flow guard directly, in our tools and in yours.
Outside a call there is no caller, and nothing to tell.
"""

from collections.abc import Callable, Collection
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from safetools.errors import Refused
from safetools.gates.deadline import Waiter
from safetools.guards.flow.state import ANYWHERE, Flow, Verdict
from safetools.guards.text.masks import Masks


@dataclass(slots=True)
class Caller:
    id: str
    flow: Flow
    masks: Masks
    files: dict[str, Any]
    """What it has read and written, as `workspace.seen` records it."""
    stranded: bool
    """The conversation is a copy whose state cannot get back to its original."""
    verdict: Verdict | None = None
    """Why the call may send to its destination. None if it names none."""
    waiter: Waiter | None = None
    """The task that awaits the call, if that runs in a thread."""
    max_chars: int | None = None
    """Set if the result goes to code and not to a model: a tool that pages may give this much at once."""
    bytes_left: Callable[[], float] | None = None
    """For a tool that writes: how much its run may still write."""

    def reveal(self, sources: Collection[str] = (ANYWHERE,)) -> None:
        """Record that the model is about to see private data. Raises Refused if that record would be lost."""
        if self.stranded and ANYWHERE not in self.flow.sources and not self.flow.sources.issuperset(sources):
            raise Refused(
                "The result is withheld: it is private, and this copy of the conversation cannot report "
                "that. Tell the user that the program is set up wrongly.",
                "flow.copy",
                {"setting": "workers.run or take_over"},
            )
        self.flow.sources.update(sources)


CALLER: ContextVar[Caller | None] = ContextVar("caller", default=None)
