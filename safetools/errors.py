"""The exceptions of the package."""

from collections.abc import Mapping
from typing import Any


class ToolError(Exception):
    """A failure that the model may read in full.

    `code` is a stable `family.reason`. `details` go to the operator's log and never to the model: that is
    the place for a host path, an internal address, or the name of the setting that would allow the call.
    """

    def __init__(
        self, message: str, code: str = "tool.failed", details: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.details = dict(details or {})

    @property
    def text(self) -> str:
        """The error as the model sees it."""
        return f"Error [{self.code}]: {self.message}"


class Refused(ToolError):
    """A guard said no. A bug is never reported this way, or the fuzzer could not see it."""


class ConfigError(ValueError):
    """The operator's settings are wrong. Raised while building, never during a call."""


class RemoteError(Exception):
    """An exception from a worker process. The model is told `type_name`; `text` is for the operator."""

    def __init__(self, type_name: str, text: str) -> None:
        super().__init__(type_name, text)
        self.type_name = type_name
        self.text = text

    def __str__(self) -> str:
        return self.text
