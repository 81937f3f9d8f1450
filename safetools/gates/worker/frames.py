"""What crosses the pipes. The host is trusted and sends pickles. A worker is not: it sends text or JSON.

A frame is a kind, a length and that many bytes.
"""

import base64
import contextlib
import itertools
import re
import struct
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from safetools.errors import Refused, RemoteError, ToolError
from safetools.guards.text import make_visible
from safetools.spec.isolation import Isolation
from safetools.spec.result import Image, ToolResult

HEADER = struct.Struct("<cQ")
REQUEST, TEXT, DATA, RESULT, FAILURE, REFUSAL, EXCEPTION, NO_MEMORY = (bytes([c]) for c in b"QTDRFGXM")

MAX_REPLY_BYTES = 32 * 2**20
MAX_REPLY_VALUES = 1_000_000
MAX_TRACEBACK_CHARS = 20_000
MAX_CODE_CHARS = 100

_STRING_OR_SEPARATOR = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?|([,:\[{])', re.DOTALL)
_TYPE_NAME = re.compile(r"\w{1,100}")


class Target(NamedTuple):
    """A function, as a worker needs it."""

    pickled: bytes
    modules: dict[str, str | None]
    """The modules that `pickled` names, each with its file if the host knows it."""
    path: tuple[str, ...]
    """The host's `sys.path`."""
    main: str | None = None
    """The name in `modules` that the host knows as `__main__`."""


class Plan(NamedTuple):
    """All that a worker is told before its first call."""

    target: Target
    isolation: Isolation


def frame(kind: bytes, body: bytes) -> bytes:
    return HEADER.pack(kind, len(body)) + body


def _json(value: object) -> bytes:
    return to_json(value, serialize_unknown=True)


def encode(value: object) -> bytes:
    if isinstance(value, str):
        return frame(TEXT, value.encode("utf-8", "surrogatepass"))
    if isinstance(value, ToolResult):
        fields = [make_visible(value.text), value.ok, value.code, dict(value.details)]
        if value.images or value.structured is not None:
            fields += [[(kind, base64.b64encode(data)) for kind, data in value.images], value.structured]
        return frame(RESULT, _json(fields))
    body = _json(value)
    # A date or the like keeps its quotes, as it does when the registry serialises it in-process.
    return frame(TEXT if body.startswith(b'"') else DATA, body)


def encode_error(error: ToolError) -> bytes:
    body = _json([make_visible(error.message), error.code, error.details])
    return frame(REFUSAL if isinstance(error, Refused) else FAILURE, body)


def encode_exception(type_name: str, traceback: str) -> bytes:
    return frame(EXCEPTION, _json([type_name, make_visible(traceback)]))


def too_large() -> ToolError:
    return ToolError(
        f"The tool's result is over {MAX_REPLY_BYTES // 2**20} MB or {MAX_REPLY_VALUES:,} values. "
        "Ask for less at a time.",
        code="tool.output_too_large",
    )


def garbled() -> ToolError:
    return ToolError("The tool's process sent something that is not a result.", code="tool.bad_reply")


def _parse(body: bytes) -> Any:
    # Three bytes of JSON can become eighty in the host, so the values are counted before they are built.
    if len(body) > MAX_REPLY_VALUES and sum(map(body.count, b",:[{")) > MAX_REPLY_VALUES:
        # Strings outnumber separators only in what is not JSON, so the scan may stop after twice the limit.
        tokens = itertools.islice(_STRING_OR_SEPARATOR.finditer(body), 2 * MAX_REPLY_VALUES + 2)
        if sum(1 for token in tokens if token.lastindex) > MAX_REPLY_VALUES:
            raise too_large()
    try:
        return from_json(body)
    except ValueError:
        # Some JSON can be written but not parsed, such as a number of 5,000 digits. Return it as text.
        return body.decode()


def _shorten(traceback: str) -> str:
    """Cut the middle out of a long traceback: its start says where it failed, and its end says why."""
    half = MAX_TRACEBACK_CHARS // 2
    return traceback if len(traceback) <= 2 * half else f"{traceback[:half]}…{traceback[-half:]}"


def decode(kind: bytes, body: bytes) -> Any:
    """The function's value or its error. The worker may have written any bytes at all: those raise."""
    try:
        if kind == TEXT:
            return body.decode("utf-8", "surrogatepass")
        value = _parse(body)
    except ValueError:
        raise garbled() from None
    match value:
        case _ if kind == DATA:
            return value
        case [_, str(code), _] | [_, _, str(code), *_] if len(code) > MAX_CODE_CHARS:
            raise garbled()
        case [str(text), bool(ok), str() | None as code, dict(details)] if kind == RESULT:
            return ToolResult(text, ok, code, details)
        case [str(text), bool(ok), str() | None as code, dict(details), list(images), data] if kind == RESULT:
            with contextlib.suppress(ValueError, TypeError):
                decoded = [Image(media_type, base64.b64decode(encoded)) for media_type, encoded in images]
                return ToolResult(text, ok, code, details).carrying(images=decoded, structured=data)
        case [str(message), str(code), dict(details)] if kind in (FAILURE, REFUSAL):
            return (Refused if kind == REFUSAL else ToolError)(message, code, details)
        case [str(name), str(text)] if kind == EXCEPTION and _TYPE_NAME.fullmatch(name):
            return RemoteError(name, make_visible(_shorten(text)))
    raise garbled()
