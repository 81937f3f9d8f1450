"""Judging a model's calls on what the model had seen when it wrote them.

A turn is one reply and its calls. The model wrote all of them before it saw any of their results, so a fetch
cannot carry what a read in the same turn returns. Holding that fetch would refuse honest work, and judging it
on the present state would make the decision depend on which call started first.
"""

import threading
from collections.abc import Hashable, Iterable

from safetools.registry import Call, Conversation


class Judge:
    """Judges calls on the private data that `chat` holds now, even once it holds more.

    Use it only for calls that the model had already written when the judge was made.
    """

    def __init__(self, chat: Conversation) -> None:
        self._chat = chat
        self._sources = frozenset(chat.flow.sources)

    def prepare(self, name: str, arguments: object) -> Call:
        """Validate and judge one call, to run it later."""
        return Call(self._chat, name, arguments, sources=self._sources)


class Judges:
    """Finds each call's judge, for a framework that hands over a turn's calls one by one, from any thread."""

    def __init__(self, chat: Conversation) -> None:
        self._chat = chat
        self._lock = threading.Lock()
        self._turn: object = None
        self._judge = Judge(chat)
        self._expected: set[Hashable] = set()

    def find(self, call: Hashable, turn: object, written: Iterable[Hashable]) -> Judge:
        """The judge of `turn`, made when the first of its calls arrived, before any of them had run.

        turn: any object whose identity tells this turn from the last.
        written: the calls that the model wrote in it. Any other `call`, such as one whose arguments a
            middleware has changed, is judged on the present state.
        """
        with self._lock:
            if turn is not self._turn:
                self._turn, self._judge, self._expected = turn, Judge(self._chat), set(written)
            if call not in self._expected:
                return Judge(self._chat)
            self._expected.remove(call)
            return self._judge
