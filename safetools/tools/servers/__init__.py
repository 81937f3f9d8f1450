"""The tools of someone else's MCP server, as `Tool`s that the registry guards like any other."""

from __future__ import annotations

import functools
import time
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from safetools import extras
from safetools.errors import ConfigError
from safetools.gates.caller import CALLER
from safetools.gates.servers.launch import Launch
from safetools.gates.servers.settings import (
    MAX_CHARS,
    OTHERS,
    START_TIMEOUT,
    TIMEOUT,
    ByTool,
    Path,
    ServerSettings,
)
from safetools.guards.servers.catalog import LeftOut, Offered, digest, name_of, offer
from safetools.guards.text import quote
from safetools.spec.tool import Tool, ToolResult
from safetools.tools.servers.results import FRAME_CHARS, to_result

if TYPE_CHECKING:
    from safetools.gates.servers.server import Server


def server_tools(
    name: str,
    *,
    command: Sequence[Path] | None = None,
    url: str | None = None,
    env: Collection[str] | Mapping[str, str] = (),
    headers: Mapping[str, str] | None = None,
    unmasked: Collection[str] = (),
    cwd: Path | None = None,
    ca_file: Path | None = None,
    confine: bool = False,
    sandbox: str = "auto",
    read: Collection[Path] = (),
    write: Collection[Path] = (),
    tools: Collection[str] | None = None,
    effects: Collection[str] | ByTool | None = None,
    recipients: ByTool | None = None,
    trusted: Collection[str] = (),
    unlogged: ByTool | None = None,
    mask_credentials: bool = True,
    pin: str | None = None,
    timeout: float = TIMEOUT,
    start_timeout: float = START_TIMEOUT,
    max_chars: int = MAX_CHARS,
) -> list[Tool]:
    """Start or connect to an MCP server, and return its tools, each named `NAME_tool`.

    command: a program and its arguments, run in `cwd`. Or `url`, with `headers` and `ca_file`.
    env: the only variables that the program gets: a list of the host's, or a table. They are masked.
        In `command`, `url`, `env` and `headers`, ${NAME} stands for a variable of the host, which is masked.
    unmasked: the names of variables that are no secret.
    confine: run the program with no network, and with only the paths in `read` and `write`.
    sandbox: what confines it: "namespaces", "landlock", or "auto" for the first that works here.
    tools: offer only these. Here and in the tables below, tools have the names that the server gives them.
    effects: as for `Tool`: one list, or a table by tool with "*" for the others. Left out: all three.
    recipients, unlogged: tables by tool of argument names. They and `trusted` are as for `Tool`.
    pin: the digest that `safetools explain --servers` shows. The server is not used if it has changed.
    timeout, start_timeout: seconds for a call, and for starting and listing the tools.
    max_chars: where the text of a result is cut.

    Raises ConfigError for a wrong setting, or if the server does not start. A tool whose schema cannot be
    enforced is left out, with a warning to the `safetools` logger. `Registry.close` ends the server.
    """
    return start(ServerSettings(**locals())).tools


class Started(NamedTuple):
    server: Server
    tools: list[Tool]
    left_out: list[LeftOut]
    digest: str


def start(settings: ServerSettings) -> Started:
    """Start a server and freeze its tools. Raises ConfigError, and then leaves nothing running."""
    launch = Launch(settings)
    extras.require("mcp", "mcp")
    from safetools.gates.servers.server import Server

    server = Server(launch)
    tools, left_out = [], []
    try:
        listing = server.start()
        _check_names(settings, [launch.masks.apply(name_of(tool)) for tool in listing])
        deadline = time.monotonic() + settings.start_timeout
        for each in offer(settings.name, listing, settings.tools, launch.masks):
            if isinstance(each, LeftOut):
                server.warn(f"the tool {each.tool} is left out: {each.reason}.")
                left_out.append(each)
            else:
                tools.append(_tool(server, each))
            if time.monotonic() > deadline:
                raise ConfigError("checking the server's schemas takes longer than start_timeout")
    except BaseException:
        server.close()
        raise
    return Started(server, tools, left_out, digest(listing, settings.tools, launch.masks))


def _check_names(settings: ServerSettings, known: list[str]) -> None:
    """A misspelt name would leave the tool that was meant without its setting."""
    named = {
        "tools": settings.tools,
        "effects": settings.effects_by_tool.keys() - {OTHERS},
        "recipients": settings.recipients,
        "unlogged": settings.unlogged,
    }
    for key, names in named.items():
        if missing := sorted(set(names or ()).difference(known)):
            has = ", ".join(quote(name, 64) for name in known[:100]) or "none"
            raise ConfigError(f"{key} names {quote(missing[0])}, but the server's tools are: {has}")


def _tool(server: Server, offered: Offered) -> Tool:
    settings = server.launch.settings
    recipients = (settings.recipients or {}).get(offered.remote)
    return Tool(
        offered.name,
        offered.description,
        offered.parameters,
        functools.partial(_call, server, offered.remote),
        effects=settings.effects_of(offered.remote),
        recipients=recipients,
        trusted=settings.trusted if recipients else (),
        unlogged=(settings.unlogged or {}).get(offered.remote, ()),
        mask_credentials=settings.mask_credentials,
        secrets=server.launch.secrets,
        max_chars=settings.max_chars + FRAME_CHARS,
        close=server.close,
    )


async def _call(server: Server, remote: str, /, **arguments: Any) -> ToolResult:
    settings, caller = server.launch.settings, CALLER.get()
    reply = await server.call(remote, arguments)
    max_chars = caller.max_chars - FRAME_CHARS if caller and caller.max_chars else settings.max_chars
    masks = caller.masks if caller else server.launch.masks
    return to_result(reply, max(max_chars, 0), masks, settings.mask_credentials)
