"""`[log]`"""

from typing import Any

from safetools.policy.sections.base import Lines, PolicyFile, Section


class LogSection(Section):
    required = paths = ("path",)

    @classmethod
    def key_names(cls) -> list[str]:
        return ["path"]

    def facts(self) -> Any:
        return self.settings["path"]

    @staticmethod
    def in_words(facts: Any) -> Lines:
        yield "Log", facts or "Off."


def log_path(file: PolicyFile) -> str | None:
    return file.sections["log"].settings["path"] if "log" in file.sections else None
