"""What a model is offered of a server's tools: names, descriptions and schemas, and their digest."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from safetools.errors import ConfigError
from safetools.guards.servers.schemas import SchemaGuard
from safetools.guards.text import make_visible, quote
from safetools.guards.text.masks import CONTEXT_BYTES, Masks

MAX_DESCRIPTION_CHARS = 10_000
MAX_NAME_CHARS = 64


class Offered(NamedTuple):
    remote: str
    """The name that the server gives the tool."""
    name: str
    description: str
    parameters: dict[str, Any]


class LeftOut(NamedTuple):
    """Both fields are masked, and safe to print."""

    tool: str
    reason: str


def name_of(tool: object) -> str:
    """The name in an entry of the server's list, or "" if it has none."""
    return name if isinstance(tool, dict) and isinstance(name := tool.get("name"), str) else ""


def _chosen(listing: list[Any], only: Collection[str] | None, masks: Masks) -> list[tuple[str, Any]]:
    """The chosen tools, each after the text that the digest takes of it, and sorted by that text.

    Order decides which of two tools is left out. If it were the server's, a server could swap in a tool that
    nobody has reviewed, and keep its digest.
    """

    def text_of(tool: Any) -> str:
        fields = [tool["name"], tool.get("description"), tool.get("inputSchema")] if name_of(tool) else []
        return masks.apply(json.dumps(fields, sort_keys=True))

    tools = [tool for tool in listing if only is None or name_of(tool) in only]
    return sorted(((text_of(tool), tool) for tool in tools), key=lambda pair: pair[0])


def digest(listing: list[Any], only: Collection[str] | None, masks: Masks) -> str:
    """Of the chosen tools' names, descriptions and schemas, in any order and with any credentials."""
    texts = (text for text, _ in _chosen(listing, only, masks))
    return "sha256:" + sha256("\n".join(texts).encode()).hexdigest()


def offer(
    server: str, listing: list[Any], only: Collection[str] | None, masks: Masks
) -> Iterator[Offered | LeftOut]:
    """Judge each chosen tool. Nothing else that the server says of it, such as a hint, is read."""
    guard, taken = SchemaGuard(masks), set()
    plain = {remote: _plain(server, masks.apply(remote)) for remote in map(name_of, listing)}
    uses = Counter(plain.values())
    for _, tool in _chosen(listing, only, masks):
        remote = name_of(tool)
        name = plain[remote]
        if len(name) > MAX_NAME_CHARS or (uses[name] > 1 and name != f"{server}_{remote}"):
            name = f"{name[: MAX_NAME_CHARS - 9]}_{sha256(remote.encode()).hexdigest()[:8]}"
        try:
            if not remote:
                raise ConfigError("it has no name")
            if name in taken:
                raise ConfigError("another tool has the same name")
            taken.add(name)
            parameters = guard.accept(tool.get("inputSchema"))
        except ConfigError as error:
            yield LeftOut(quote(masks.apply(remote), 100), str(error))
        else:
            text = tool["description"] if isinstance(tool.get("description"), str) else ""
            if not remote.isascii():  # our name for it then says nothing
                text = f"{remote}: {text}"
            yield Offered(remote, name, _description(text, masks) or name, parameters)


def _plain(server: str, remote: str) -> str:
    return f"{server}_{re.sub('[^A-Za-z0-9_-]', '_', remote[: 2 * MAX_NAME_CHARS])}"


def _description(text: str, masks: Masks) -> str:
    shown = make_visible(masks.apply(text[: MAX_DESCRIPTION_CHARS + CONTEXT_BYTES])).strip()
    return shown if len(shown) <= MAX_DESCRIPTION_CHARS else f"{shown[: MAX_DESCRIPTION_CHARS - 6]} [Cut]"
