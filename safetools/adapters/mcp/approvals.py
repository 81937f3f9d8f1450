"""Asking the client's user to approve a call, by elicitation."""

import json
import secrets
import time
from collections import OrderedDict
from typing import TypeGuard

import mcp_types as types

from safetools.errors import Refused
from safetools.guards.approval import declined, digest
from safetools.guards.text import make_visible
from safetools.registry import TRUST_ORIGIN, Answer, ApprovalRequest, Call

MAX_PENDING = 10_000
MAX_WAIT = 3_600  # seconds


def question(request: ApprovalRequest, *, can_remember: bool) -> types.ElicitRequestFormParams:
    """Shows the arguments whole, since the part left out is where data would hide."""
    lines = [f"Allow this call of {request.tool}?"]
    fields = {}
    if request.reason == "flow":
        target = f" to {request.destination.origin}" if request.destination else " out"
        lines.append(f"The model may have seen private data, and this call would send its arguments{target}.")
        if request.destination and can_remember:
            title = f"Do not ask again for {request.destination.origin}"
            fields[TRUST_ORIGIN] = {"type": "boolean", "title": title, "default": False}
    lines.append(json.dumps(request.arguments, ensure_ascii=False, indent=2))
    return types.ElicitRequestFormParams(
        message=make_visible("\n".join(lines)), requested_schema={"type": "object", "properties": fields}
    )


def _is_accepted(reply: object) -> TypeGuard[types.ElicitResult]:
    return isinstance(reply, types.ElicitResult) and reply.action == "accept"


def read_answer(reply: object, asked: types.ElicitRequestFormParams) -> Answer:
    if not _is_accepted(reply):
        return False
    offered = TRUST_ORIGIN in asked.requested_schema["properties"]
    return TRUST_ORIGIN if offered and (reply.content or {}).get(TRUST_ORIGIN) is True else True


class Pending:
    """The questions that wait for an answer, where the client answers by sending the call again.

    `request_state` is a random key into this table and holds nothing itself. A sealed state would need no
    table, but could be sent twice.
    """

    def __init__(self) -> None:
        self._asked: OrderedDict[str, tuple[str, float]] = OrderedDict()

    def add(self, request: ApprovalRequest) -> str:
        key = secrets.token_urlsafe(32)
        self._asked[key] = (request.digest, time.monotonic() + MAX_WAIT)
        if len(self._asked) > MAX_PENDING:
            self._asked.popitem(last=False)
        return key

    def spend(self, key: str, call: Call, reply: object) -> None:
        """Use up a key, and refuse unless it was given out for exactly this call."""
        asked, deadline = self._asked.pop(key, (None, 0.0))
        if (
            call.arguments is None
            or asked != digest(call.name, call.arguments)
            or time.monotonic() > deadline
        ):
            raise Refused(
                "This approval is used up, too old, or not for this call. Nothing was run. "
                "Make the call again to ask anew.",
                "call.approval_invalid",
                {"hint": "with several replicas, an answer must reach the one that asked"},
            )
        # The user may have trusted the origin meanwhile, in answer to another call. This no still stands.
        if call.request is None and not _is_accepted(reply):
            raise declined()
