"""Bringing the private flag home from a copy of a conversation.

`pool.submit(chat.call, ...)` runs on a pickled copy. The model then holds what the copy read, while the
original would go on letting anything out. So the copy's text marks its original when it is unpickled there.
"""

import os
import weakref

from safetools.guards.flow import Flow

_originals: weakref.WeakValueDictionary[str, Flow] = weakref.WeakValueDictionary()


def remember(flow: Flow) -> str:
    """The name under which a copy can find this state again."""
    name = f"{os.getpid()}:{id(flow)}"
    _originals[name] = flow
    return name


def _arrive(text: str, original: str) -> str:
    if flow := _originals.get(original):
        flow.private = True
    return text


class PrivateText(str):
    """A result from a copy that has become private. It is a plain `str` again once it has travelled."""

    original: str

    def __reduce__(self) -> tuple[object, ...]:
        return _arrive, (str(self), self.original)


def private_text(text: str, original: str) -> str:
    marked = PrivateText(text)
    marked.original = original
    return marked
