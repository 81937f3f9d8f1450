"""Exceptions, turned into what the model may read and what only the operator may."""

import difflib
import logging
import os
import textwrap
import traceback
from collections.abc import Collection

from safetools.errors import Refused, RemoteError, ToolError
from safetools.guards.text import make_visible, quote
from safetools.guards.text.masks import Masks
from safetools.spec.tool import ToolResult

logger = logging.getLogger("safetools")


def unknown_tool(name: str, known: Collection[str]) -> Refused:
    """The refusal of a name that is not among `known`, with the nearest ones that are."""
    nearest = difflib.get_close_matches(name[:64].lower(), known, n=5, cutoff=0)
    advice = f"The nearest names are: {', '.join(nearest)}." if nearest else "There are no tools."
    return Refused(f"There is no tool named {quote(name, 64)}. {advice}", "call.unknown_tool")


def report(what: str, error: BaseException, masks: Masks) -> str:
    """Send a traceback to the operator, and return the reference under which it can be found."""
    reference = os.urandom(4).hex()
    # Formatted here, not through `exc_info`, so that it is masked; indented so that it cannot forge a record.
    trace = make_visible(masks.apply("".join(traceback.format_exception(error)).rstrip()))
    logger.error("%s (reference %s)\n%s", what, reference, textwrap.indent(trace, "    "))
    return reference


def as_failure(name: str, error: Exception, masks: Masks) -> ToolResult:
    """A ToolError is passed on whole. Of any other only the type is, since its text may hold secrets."""
    if not isinstance(error, ToolError):
        reference = report(f"The call of {name} failed", error, masks)
        kind = error.type_name if isinstance(error, RemoteError) else type(error).__name__
        message = f"{name} failed with {kind[:100]} (reference {reference}). The operator has the details."
        error = ToolError(message, "tool.exception", {"reference": reference, "exception": kind})
    elif error.details and logger.isEnabledFor(logging.INFO):
        logger.info("%s: %s %s", name, error.code, masks.apply(repr(error.details)))
    return ToolResult(error.text, False, error.code, error.details)
