"""Letting a paused run resume only once, so that two clicks on "approve" send one email."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from safetools.agent.driver import Job, Loop
from safetools.errors import ConfigError
from safetools.registry import threads

Claim = Callable[[str], bool | Awaitable[bool]]
"""Records the id of a pause, and returns True only if that id had not been recorded before."""

# Shared by all agents, since a server may build one for each request. It is not bounded, because a pause that
# was forgotten could resume again. An id takes about 130 bytes.
_claimed: dict[str, object] = {}


class AlreadyResumed(ConfigError):
    """This paused run has been resumed before. None of its calls was run again."""


def claim_in_process(pause_id: str) -> bool:
    """The default `Claim`, which remembers the pauses that this process has resumed."""
    mine = object()
    return _claimed.setdefault(pause_id, mine) is mine  # atomic, so two threads cannot both succeed


def take(claim: Claim, pause_id: str) -> Loop:
    """Claim a pause, as a loop for `driver`. Raises AlreadyResumed unless `claim` returns exactly True."""

    def block() -> Any:
        answer = claim(pause_id)
        return threads.wait_for(answer) if inspect.isawaitable(answer) else answer

    async def wait() -> Any:
        answer = claim(pause_id)
        return await answer if inspect.isawaitable(answer) else answer

    if (yield Job(block, wait)) is not True:
        raise AlreadyResumed("This run has been resumed already, so none of its calls was run again")
