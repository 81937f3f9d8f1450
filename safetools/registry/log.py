"""The call log: a JSON line for each decision and each outcome. docs/call-log.md has the format."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from safetools.errors import Refused
from safetools.gates.logfile import LogFile
from safetools.guards.text import make_visible
from safetools.guards.text.masks import MASK, Masks
from safetools.registry.failures import report

if TYPE_CHECKING:
    from safetools.registry.call import Call
    from safetools.spec.tool import ToolResult

VERSION = 1
MAX_TEXT = 1_000
MAX_ITEMS = 16
MAX_LEVELS = 2

_SCALARS = frozenset({int, float, bool, type(None)})
_SEQUENCES = (list, tuple)
_CONTAINERS = (dict, *_SEQUENCES, Mapping)  # dict first: asking about a Mapping is slow

Ticket = tuple[dict[str, Any], float]
"""The fields that tie an outcome to its decision, and when the tool started."""


class CallLog:
    def __init__(self, path: str, masks: Masks, policy_hash: str | None) -> None:
        self.file = LogFile(path)
        self._masks = masks
        self._policy_hash = policy_hash

    def _bounded(self, value: Any, levels: int = MAX_LEVELS) -> Any:
        """A masked copy of limited size. Masking comes first, or a cut could leave half a secret."""
        masks, kind = self._masks, type(value)
        if kind is str:
            text = masks.apply(value) if masks.spellings else value
            if len(text) > MAX_TEXT:
                text = f"{text[:MAX_TEXT]}…[{len(value)} characters]"
            return make_visible(text)
        if kind in _SCALARS:
            return self._bounded(str(value)) if masks.spellings and MASK in masks.apply(str(value)) else value
        if not isinstance(value, _CONTAINERS):
            return self._bounded(str(value))
        if not levels:
            return f"[{len(value)} items]"
        more = [f"[{len(value)} items]"] if len(value) > MAX_ITEMS else []
        if isinstance(value, _SEQUENCES):
            return [self._bounded(item, levels - 1) for item in value[:MAX_ITEMS]] + more
        fields = islice(value.items(), MAX_ITEMS)
        shown = {self._bounded(str(key)): self._bounded(item, levels - 1) for key, item in fields}
        return {**shown, "…": more[0]} if more else shown

    def _write(self, event: str, head: dict[str, Any], fields: dict[str, Any]) -> None:
        record = {"v": VERSION, "time": datetime.now(UTC), "event": event, **head, **fields}
        line = to_json(record, inf_nan_mode="strings")
        if not line.isascii():  # some readers end a line at these two, which JSON leaves unescaped
            line = line.replace("\u2028".encode(), b"\\u2028").replace("\u2029".encode(), b"\\u2029")
        self.file.append(line)

    def _decide(self, call: Call, decision: str, code: str | None, details: Any) -> dict[str, Any]:
        head = {
            "conversation": call.conversation.id,
            "call": os.urandom(8).hex(),
            "tool": self._bounded(call.name),
            "policy": self._policy_hash,
        }
        arguments = call.arguments
        if arguments and call.unlogged:
            lengths = {key: {"length": len(str(arguments[key]))} for key in call.unlogged if key in arguments}
            arguments = {**arguments, **lengths}
        fields = {
            "decision": decision,
            "code": code,
            "arguments": self._bounded(arguments),
            "arguments_size": len(call.raw) if isinstance(call.raw, (str, bytes)) else None,
            "details": self._bounded(details) if details else {},
        }
        self.file.follow_rotation()
        self._write("decision", head, fields)
        return head

    def starting(self, call: Call) -> Ticket:
        """Record that a call will run, or stop it: no tool runs unrecorded."""
        try:
            head = self._decide(call, "approved" if call.request else "allowed", None, None)
        except OSError as error:
            report("The call log cannot be written", error, self._masks)
            message = "The call could not be recorded, so it was not run. Tell the user."
            raise Refused(message, "call.log_failed") from None
        return head, time.perf_counter()

    def not_run(self, call: Call, decision: str, code: str | None, details: Mapping[str, Any]) -> None:
        try:
            self._decide(call, decision, code, details)
        except OSError as error:
            if code != "call.log_failed":
                report("The call log cannot be written", error, self._masks)

    def finished(self, ticket: Ticket, result: ToolResult, size: int) -> None:
        """The tool has run, so the model gets its result even if this line is lost."""
        head, started = ticket
        fields = {
            "ok": result.ok,
            "code": result.code,
            "duration_ms": int((time.perf_counter() - started) * 1e6) / 1e3,
            "result_size": size,
            "details": self._bounded(result.details) if result.details else {},
        }
        try:
            self._write("outcome", head, fields)
        except OSError as error:
            report("The call log cannot be written", error, self._masks)
