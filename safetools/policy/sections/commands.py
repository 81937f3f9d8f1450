"""`[commands]`"""

import inspect
from typing import Any

from safetools import checks
from safetools.errors import ConfigError
from safetools.policy.sections.base import Facts, Lines, PolicyFile, Section, listed
from safetools.policy.sections.files import workspace_of
from safetools.spec.tool import Tool

_LEVELS = {
    "namespaces": "in bubblewrap (the namespaces level)",
    "landlock": "under Landlock and seccomp (the landlock level)",
}


class CommandsSection(Section):
    choices = ("sandbox",)

    def __init__(self, table: dict[str, Any], file: PolicyFile) -> None:
        super().__init__(table, file)
        if "read" in table:
            paths = checks.items("read", table["read"])
            self.settings["read"] = [file.resolve("each entry of read", path) for path in paths]

    @classmethod
    def key_names(cls) -> list[str]:
        from safetools.tools.run_command import command_tool

        return [
            key for key in inspect.signature(command_tool).parameters if key not in ("workspace", "language")
        ]

    def tools(self) -> list[Tool]:
        from safetools.tools.run_command import command_tool

        if (workspace := workspace_of(self.file)) is None:
            raise ConfigError("needs a [files] section, which names the workspace that commands run in")
        return [command_tool(workspace, **self.settings, language=self.file.language)]

    def facts(self) -> Facts:
        from safetools.gates.commands import CommandSettings
        from safetools.gates.sandbox.confine import choose_level

        settings = CommandSettings(**self.settings)
        return {
            "sandbox": choose_level(settings.sandbox),
            "read": settings.toolchains,
            "env": list(settings.env),  # a value may be a secret
            "timeout": settings.timeout,
            **settings.caps()._asdict(),
        }

    @staticmethod
    def in_words(commands: Facts | None) -> Lines:
        if commands is None:
            return
        yield "Commands", f"Any, on a copy of the workspace, {_LEVELS[commands['sandbox']]}, with no network."
        yield "", "The copy lacks what is hidden, and only changes that may be written come back."
        readable = listed(["the system's folders", "this Python", *commands["read"]])
        yield "", f"They can also read {readable}."
        if commands["env"]:
            yield "", f"They are given {listed(commands['env'])}."
        sizes = f"{commands['memory'] // 2**20:,} MB of memory, {commands['disk'] // 2**20:,} MB of disk"
        yield "", f"Each may use {commands['timeout']:g} s, {sizes} and {commands['processes']:,} processes."
