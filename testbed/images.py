"""A tool that returns images, and finding images in a request. Nothing here decodes one."""

import base64
import json
import re

from safetools import Image, Tool, ToolResult
from testbed.toys import schema


def picture(number=0, size=60):
    """An image that `shown` knows by its number."""
    return Image("image/png", f"PNG-{number:05}".encode().ljust(size, b"."))


def _look(numbers=(0,), size=60, ok=True):
    result = ToolResult("A chart.", ok, None if ok else "tool.error")
    return result.carrying(images=[picture(n, size) for n in numbers], structured={"count": len(numbers)})


def camera(**options):
    """The tool `look`, which returns a picture for each of `numbers`."""
    parameters = schema(numbers="array", size="integer", ok="boolean")
    return Tool("look", "Look.", parameters, _look, **{"effects": [], **options})


def shown(messages):
    """The numbers of the pictures in `messages`, whatever their format."""
    heads = re.findall(r"UE5HL[A-Za-z0-9+/]{7}", json.dumps(messages))
    return [int(base64.b64decode(head)[4:]) for head in heads]
