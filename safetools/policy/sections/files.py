"""`[files]`"""

from __future__ import annotations

import functools
import inspect
from typing import TYPE_CHECKING, Any

from safetools.policy.sections.base import Facts, Lines, PolicyFile, Section, listed
from safetools.policy.sections.log import log_path
from safetools.spec.tool import Tool

if TYPE_CHECKING:
    from safetools.gates.workspace import Workspace


class FilesSection(Section):
    required = paths = ("root",)

    def __init__(self, table: dict[str, Any], file: PolicyFile) -> None:
        from safetools.guards.path.rules import undo_folder

        super().__init__(table, file)
        if isinstance(table.get("undo"), str):
            self.settings["undo"] = file.resolve("undo", undo_folder(table["undo"]))

    @classmethod
    def key_names(cls) -> list[str]:
        from safetools.tools.files import file_tools

        return [key for key in inspect.signature(file_tools).parameters if key not in ("language", "protect")]

    @functools.cached_property
    def workspace(self) -> Workspace:
        """The one workspace of this policy, in which the policy itself and its log are secrets."""
        from safetools.gates.workspace import Workspace

        log = log_path(self.file)
        return Workspace(**self.settings, protect=[self.file.path] if log is None else [self.file.path, log])

    def tools(self) -> list[Tool]:
        from safetools.tools.files import workspace_tools

        return workspace_tools(self.workspace, language=self.file.language)

    def facts(self) -> Facts:
        from safetools.guards.path import builtin

        settings = self.workspace.settings
        return {
            "root": settings.root,
            "write": settings.write,
            "deny": settings.deny,
            "undo": settings.undo,
            "quota": settings.quota,
            "masks_credentials": "credentials" not in settings.lift,
            "hidden": [rule for rule in builtin.SECRETS if rule not in settings.lift],
            "read_only": [r for r in (*builtin.READ_ONLY, *builtin.PYTHON_RULES) if r not in settings.lift],
        }

    @staticmethod
    def in_words(files: Facts | None) -> Lines:
        from safetools.gates.workspace.journal import KEEP_DAYS, STORE

        if files is None:
            yield "Files", "None can be read or written."
            return
        yield "Read", f"Everything under {files['root']}, and nothing outside it."
        yield "", f"Hidden: {listed(['this policy and its log', *files['deny'], *files['hidden']])}."
        if files["masks_credentials"]:
            yield "", "In other files, private keys, tokens and passwords in URLs are masked."
        if not files["write"]:
            yield "Write", "Nothing."
            return
        yield (
            "Write",
            "Anywhere in that folder." if files["write"] is True else f"Only {listed(files['write'])}",
        )
        yield "", f"Never what is hidden, nor these: {listed(files['read_only'])}."
        if files["undo"]:
            store = STORE if files["undo"] is True else files["undo"]
            quota = f"{files['quota']:,} bytes may be added"
            yield "Undo", f"Changes are kept in {store} for {KEEP_DAYS} days, in which {quota}."


def workspace_of(file: PolicyFile) -> Workspace | None:
    """The policy's workspace, or None if it has no `[files]`. Raises ConfigError for a wrong setting."""
    section = file.sections.get("files")
    return section.workspace if isinstance(section, FilesSection) else None
