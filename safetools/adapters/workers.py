"""Making a conversation's calls in other processes, such as a process pool's or Celery's.

A worker gets a copy of the conversation. If only the text came back, the model would hold private data while
the original still let anything out. So the result and the copy's flow state travel together.
"""

from collections.abc import Mapping
from typing import Any

from safetools.registry import Conversation
from safetools.tool import ToolResult


def run(chat: Conversation, name: str, arguments: object = None) -> dict[str, Any]:
    """In the worker: make one call. The reply is plain JSON data, for `receive`."""
    text, ok, code, _ = chat.dispatch(name, arguments)
    return {"result": [text, ok, code], "state": chat.state()}


def receive(chat: Conversation, reply: Mapping[str, Any]) -> ToolResult:
    """Where the model is: bring the original conversation up to date, and return the result."""
    if reply["state"]["id"] != chat.id:
        raise ValueError("This reply belongs to another conversation")
    chat.absorb(reply["state"])
    return ToolResult(*reply["result"])
