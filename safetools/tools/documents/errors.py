"""The reasons for which a document cannot be read. Each message names the cause and what to do about it."""

from types import ModuleType

from safetools import extras
from safetools.errors import ConfigError, Refused, ToolError


def damaged(kind: str, cause: object) -> ToolError:
    """`cause` may quote the document, so it goes to the log and not to the model."""
    message = f"This {kind} is damaged or incomplete. Look for another copy."
    return ToolError(message, code="document.damaged", details={"cause": str(cause)[:200]})


def locked(kind: str) -> ToolError:
    return ToolError(f"This {kind} needs a password. Ask for a copy without one.", code="document.locked")


def too_large(reason: str) -> Refused:
    return Refused(f"This document is too large to read: {reason}.", code="document.too_large")


def require(module: str, kind: str) -> ModuleType:
    """Import a parser. Raises ToolError, with the install command for the log, if it is not installed."""
    try:
        return extras.require(module, "documents")
    except ConfigError as error:
        message = f"This is a {kind}, a format that cannot be read here. Ask for it as text."
        raise ToolError(message, code="document.no_reader", details={"install": str(error)}) from None
