"""Small tools that do nothing outside the process, for testing what sits around a tool."""

import json

from safetools import Destination, Tool
from safetools.guards.url import parse_url


def schema(required=(), **properties):
    """`schema(a="integer")`: a type's name stands for `{"type": name}`."""
    fields = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()}
    return {"type": "object", "properties": fields, "required": list(required)}


class Recorder:
    """A tool's function. It keeps the arguments of each call, and returns or raises `result`."""

    def __init__(self, result="done"):
        self.result = result
        self.calls = []

    def __call__(self, /, **arguments):
        self.calls.append(arguments)
        if isinstance(self.result, BaseException):
            raise self.result
        return self.result


def toy(name="toy", parameters=None, result="done", **options):
    return Tool(name, "A toy.", parameters or schema(), Recorder(result), **options)


def _destination(url, post=False):
    parsed = parse_url(url)
    return Destination(str(parsed), parsed.origin, not post, parsed.host == "trusted.example")


def sender(approval: bool = False):
    """An outbound tool that only records where it would have sent."""
    parameters = schema(["url"], url="string", post="boolean")
    return toy("send", parameters, "sent", effects=["outbound"], destination=_destination, approval=approval)


def read_log(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
