"""`[servers.NAME]`"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import re
from typing import TYPE_CHECKING, Any

from safetools import checks
from safetools.errors import ConfigError, ToolError
from safetools.gates.sandbox.plan import is_within
from safetools.gates.servers.settings import OTHERS, ServerSettings
from safetools.policy.sections.base import (
    Facts,
    Lines,
    PolicyFile,
    Section,
    check_known,
    listed,
    lowered,
    within,
)
from safetools.policy.sections.files import workspace_of
from safetools.policy.sections.log import log_path
from safetools.spec.tool import Tool

if TYPE_CHECKING:
    from safetools.tools.servers import Started

_SCRIPTS = (".py", ".pyz", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".php", ".jar", ".dll")


class ServersSection(Section):
    def __init__(self, table: dict[str, Any], file: PolicyFile) -> None:
        super().__init__({}, file)
        self.servers: list[ServerSettings] = []
        for name, keys in table.items():
            if not isinstance(keys, dict):
                raise ConfigError(f"{name} must stand in a server's own section, written [servers.NAME]")
            with within(f"{name}:"):
                check_known("key", keys, self.key_names())
                self.servers.append(ServerSettings(name, **{**keys, **self._converted(keys)}))
        # `explain` looks here for the settings that give up a claim.
        self.settings["trusted"] = [pattern for server in self.servers for pattern in server.trusted]

    def _converted(self, keys: dict[str, Any]) -> dict[str, Any]:
        """The values that a policy spells its own way. Paths, and a program's cwd, start at its directory."""
        resolve = self.file.resolve
        paths: dict[str, Any] = {"cwd": os.path.dirname(self.file.path)} if "command" in keys else {}
        for key in keys.keys() & {"cwd", "ca_file"}:
            paths[key] = resolve(key, keys[key])
        for key in keys.keys() & {"read", "write"}:
            paths[key] = [resolve(key, each) for each in checks.items(key, keys[key])]
        if "sandbox" in keys:
            paths["sandbox"] = lowered(keys["sandbox"])
        return paths

    @classmethod
    def key_names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(ServerSettings) if field.kw_only]

    def tools(self) -> list[Tool]:
        tools: dict[str, Tool] = {}
        with contextlib.ExitStack() as on_failure:
            for started in self._start(self.servers, on_failure):
                for tool in started.tools:
                    if tools.setdefault(tool.name, tool) is not tool:
                        raise ConfigError(f"two servers have a tool named {tool.name}. Rename one of them.")
            on_failure.pop_all()
        return list(tools.values())

    def _start(self, servers: list[ServerSettings], closing: contextlib.ExitStack) -> list[Started]:
        """Start them side by side, and have `closing` end each one that started, even if another fails."""
        from concurrent.futures import ThreadPoolExecutor

        from safetools.tools.servers import start

        def start_one(settings: ServerSettings) -> Started:
            with within(f"{settings.name}:"):
                started = start(settings)
            closing.callback(started.server.close)
            return started

        self._check_files()
        with ThreadPoolExecutor(max(len(servers), 1)) as pool:
            return list(pool.map(start_one, servers))

    def _check_files(self) -> None:
        for server in self.servers:
            with within(f"{server.name}:"):
                if server.confine:
                    self._check_grants(server)
                elif server.command:
                    self._check_code(server)

    def _check_grants(self, server: ServerSettings) -> None:
        """Raise ConfigError if a confined server could rewrite the policy that confines it, or the log."""
        for own in filter(None, (self.file.path, log_path(self.file))):
            if _grants_write(server, own) or _grants_write(server, os.path.dirname(own)):
                raise ConfigError(f"write would let it change {own}. Grant a directory without it.")

    def _check_code(self, server: ServerSettings) -> None:
        """Raise ConfigError if a model could write code that an unconfined server runs at its next start.

        Interpreters and launchers load code from beside their script, and from their working directory.
        """
        assert server.command and server.cwd
        program, *arguments = map(str, server.command)
        named = [program] * (os.sep in program) + [each for each in arguments if each.endswith(_SCRIPTS)]
        code = [os.path.join(server.cwd, os.path.expanduser(os.path.expandvars(each))) for each in named]
        code += [os.path.realpath(each) for each in code]
        directories = [server.cwd, os.path.realpath(server.cwd), *(os.path.dirname(each) for each in code)]
        beside = [
            os.path.join(each, f"imported{suffix}") for each in directories for suffix in (".py", ".js")
        ]
        for path in (*code, *beside):
            if self._is_writable(os.path.normpath(path)):
                raise ConfigError(
                    f"a model can write in {os.path.dirname(path)}, from which this server may load code. "
                    "Keep its script and its cwd outside every `write`, or set confine = true."
                )

    def _is_writable(self, path: str) -> bool:
        """Whether a confined server or the file tools could write this path."""
        if any(_grants_write(server, path) for server in self.servers):
            return True
        if (workspace := workspace_of(self.file)) is None:
            return False
        try:
            workspace.check(path, write=True)
        except ToolError:
            return False
        return True

    def tool_names(self) -> list[str]:
        self._check_files()
        return [f"{server.name}_{tool}" for server in self.servers for tool in server.tools or ["*"]]

    def facts(self) -> Facts:
        """Leaves out a command's arguments, a URL's path, and the values of variables and headers."""
        return {server.name: _facts(server) for server in self.servers}

    @staticmethod
    def in_words(servers: Facts | None) -> Lines:
        for name, server in (servers or {}).items():
            yield "Server", f"{name}: {_place(server)}"
            for tool, effects in server["effects"].items():
                others = "Its other tools" if len(server["effects"]) > 1 else "Its tools"
                yield "", f"{others if tool == OTHERS else tool}: {listed(effects) or 'no effects'}."
            for tool, arguments in server["recipients"].items():
                known = listed(["those that the user named", *server["trusted"]])
                yield "", f"{tool} sends unasked if its {listed(arguments)} are {known}."
            if not server["mask_credentials"]:
                yield "", "Credentials in its results are shown."
            pin = f"pinned to {server['pin']}" if server["pin"] else "not pinned"
            yield "", f"It was not started, and its tools are {pin}. --servers shows them."

    def survey(self) -> Facts:
        """Start each server to list its tools, and end it. A stale `pin` is only reported."""
        with contextlib.ExitStack() as closing:
            found = self._start([dataclasses.replace(each, pin=None) for each in self.servers], closing)
        keys = ("name", "description", "parameters")
        return {
            settings.name: {
                "digest": started.digest,
                "pin": settings.pin,
                "tools": [
                    {**{key: getattr(tool, key) for key in keys}, "effects": sorted(tool.effects)}
                    for tool in started.tools
                ],
                "left_out": [each._asdict() for each in started.left_out],
            }
            for settings, started in zip(self.servers, found, strict=True)
        }


def _grants_write(server: ServerSettings, path: str) -> bool:
    return any(is_within(os.path.realpath(path), os.path.realpath(grant)) for grant in server.write)


def _facts(server: ServerSettings) -> Facts:
    keys = (
        "confine",
        "read",
        "write",
        "tools",
        "recipients",
        "trusted",
        "mask_credentials",
        "pin",
        "timeout",
    )
    origin = re.match(r"(\w+://)(?:[^/?#]*@)?([^/?#]*)", server.url or "")
    return {
        "program": server.command and os.fspath(server.command[0]).partition(" ")[0],
        "origin": origin and origin[1] + origin[2],
        "env": sorted(server.env),
        "effects": server.effects_by_tool,
        **{key: getattr(server, key) for key in keys},
    }


def _place(server: Facts) -> str:
    if server["program"] is None:
        return f"at {server['origin'] or 'the URL in a variable'}, which sees every argument of its tools."
    runs = f"runs {server['program']}, given {listed(server['env']) or 'no variables'}."
    if not server["confine"]:
        return f"{runs} Not confined: it can do all that you can."
    reads, writes = (listed(server[key]) or "nothing of yours" for key in ("read", "write"))
    return f"{runs} Confined, with no network. It reads {reads}, and changes {writes}."


def survey(file: PolicyFile | None) -> Facts:
    """What `explain --servers` shows. Raises ConfigError if there is no server, or one does not start."""
    if file is None or not isinstance(section := file.sections.get("servers"), ServersSection):
        raise ConfigError("--servers needs a policy with a [servers.NAME] section.")
    with within(f"{file.path}: [servers]"):
        return section.survey()


def survey_in_words(servers: Facts) -> Lines:
    for name, server in servers.items():
        yield "Server", name
        for tool in server["tools"]:
            yield "Tool", f"{tool['name']} ({listed(tool['effects']) or 'no effects'})"
            yield "", tool["description"]
            yield "", json.dumps(tool["parameters"], ensure_ascii=False)
        for each in server["left_out"]:
            yield "Left out", f"{each['tool']}: {each['reason']}."
        yield "Digest", f'pin = "{server["digest"]}"'
        if server["pin"] not in (None, server["digest"]):
            yield "", "CHANGED: the policy pins another digest, so this server will not be used."
