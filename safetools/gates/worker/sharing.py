"""How conversations share one function's workers: whose turn it is, and which worker may serve whom.

These are pure decisions. `pool` holds the state and acts on them.
"""

from collections.abc import Sequence
from typing import NamedTuple


class History(NamedTuple):
    """What a worker has been given. Code that took it over in one call sees all its later calls."""

    conversations: frozenset[str] = frozenset()
    """Only the first two are kept: that is enough to know that it is shared."""
    private: bool = False

    def after(self, conversation: str, private: bool) -> "History":
        served = self.conversations if len(self.conversations) > 1 else self.conversations | {conversation}
        return History(served, self.private or private)

    def may_serve(self, conversation: str, private: bool) -> bool:
        """False if the worker would then have had both private content and two conversations."""
        return not (self.private or private) or self.conversations <= {conversation}


def next_turn(waiting: Sequence[str], running: Sequence[str], limit: int) -> int | None:
    """The index of the waiting call that may start now, or None. Each call is named by its conversation.

    It is the oldest call of the conversations that run the fewest. The last of the `limit` places is kept for
    a conversation that runs none, so that one conversation's slow calls cannot stall all the others.
    """
    first = min(waiting, key=running.count)
    return waiting.index(first) if len(running) < (limit - 1 if first in running else limit) else None
