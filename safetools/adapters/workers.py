"""Making a conversation's calls in other processes, such as a process pool's or Celery's.

A worker gets a copy of the conversation. If only the text came back, the model would hold private data while
the original still let anything out. So the result and the copy's flow state travel together, and a copy that
is called in any other way refuses to read private data.
"""

from collections.abc import Mapping
from typing import Any

from safetools.registry import Call, Conversation
from safetools.spec.tool import ToolResult


def run(chat: Conversation, name: str, arguments: object = None) -> dict[str, Any]:
    """In the worker: make one call. The reply is plain JSON data, for `receive`."""
    text, ok, code, _ = Call(chat, name, arguments, state_returns=True).run()
    return {"result": [text, ok, code], "state": chat.state()}


def receive(chat: Conversation, reply: Mapping[str, Any]) -> ToolResult:
    """Where the model is: bring the original conversation up to date, and return the result.

    Raises ValueError for another conversation's reply, or if `chat` is a copy too.
    """
    if reply["state"]["id"] != chat.id:
        raise ValueError("This reply belongs to another conversation")
    if chat.is_stranded():
        raise ValueError("This conversation is a copy. Pass the reply on, and receive it in the original")
    chat.absorb(reply["state"])
    return ToolResult(*reply["result"])
