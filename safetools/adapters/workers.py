"""Making a conversation's calls in other processes, such as a process pool's or Celery's.

The other process gets a copy of the conversation. If only the text came back, the model would hold private
data while the original still let anything out. So the result and the copy's flow state travel together, and
a copy that is called in any other way refuses to read private data.
"""

import base64
from collections.abc import Mapping
from typing import Any

from safetools.providers.images import in_base64
from safetools.registry import Call, Conversation
from safetools.spec.result import Image, ToolResult


def run(chat: Conversation, name: str, arguments: object = None) -> dict[str, Any]:
    """Make one call, in the other process. The reply is plain JSON data, for `receive`."""
    result = Call(chat, name, arguments, state_returns=True).run()
    return {
        "result": [result.text, result.ok, result.code],
        "images": [[image.media_type, in_base64(image)] for image in result.images],
        "structured": result.structured,
        "state": chat.state(),
    }


def receive(chat: Conversation, reply: Mapping[str, Any]) -> ToolResult:
    """Bring the original conversation up to date with a reply of `run`, and return its result.

    Raises ValueError for another conversation's reply, or if `chat` is a copy too.
    """
    if reply["state"]["id"] != chat.id:
        raise ValueError("This reply belongs to another conversation")
    if chat.is_stranded():
        raise ValueError("This conversation is a copy. Pass the reply on, and receive it in the original")
    chat.absorb(reply["state"])
    images = [Image(media_type, base64.b64decode(data)) for media_type, data in reply.get("images", ())]
    return ToolResult(*reply["result"]).carrying(images=images, structured=reply.get("structured"))
