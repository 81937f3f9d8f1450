"""Asking the client's user to approve a call, by elicitation."""

import asyncio
import contextlib
import itertools
import secrets
import time
from collections.abc import Iterator
from typing import TypeGuard

import mcp_types as types
from mcp.server.session import ServerSession

from safetools.errors import Refused
from safetools.gates.cache import BoundedCache
from safetools.guards.flow.approval import declined, digest
from safetools.registry import TRUST_ORIGIN, Answer, ApprovalRequest, Call

MAX_PENDING = 10_000
MAX_WAIT = 3_600  # seconds
PROGRESS_SECONDS = 1
APPROVE = "approve"


def question(request: ApprovalRequest, *, can_remember: bool) -> types.ElicitRequestFormParams:
    """The form for one approval. It has a required field, since some clients accept an empty form unasked."""
    fields = {APPROVE: {"type": "boolean", "title": f"Allow this call of {request.tool}", "default": False}}
    if request.trustable and can_remember:
        title = f"Do not ask again for {request.trustable}"
        fields[TRUST_ORIGIN] = {"type": "boolean", "title": title, "default": False}
    schema = {"type": "object", "properties": fields, "required": [APPROVE]}
    return types.ElicitRequestFormParams(message=str(request), requested_schema=schema)


def _is_accepted(reply: object) -> TypeGuard[types.ElicitResult]:
    if not isinstance(reply, types.ElicitResult) or reply.action != "accept":
        return False
    return (reply.content or {}).get(APPROVE) is True


def read_answer(reply: object, asked: types.ElicitRequestFormParams) -> Answer:
    """The answer in a client's `reply` to the form `asked`. Anything but an explicit yes is a no."""
    if not _is_accepted(reply):
        return False
    offered = TRUST_ORIGIN in asked.requested_schema["properties"]
    return TRUST_ORIGIN if offered and (reply.content or {}).get(TRUST_ORIGIN) is True else True


@contextlib.contextmanager
def progress(session: ServerSession) -> Iterator[None]:
    """Report progress while the block runs, if the client asked for it, so that it does not give up."""

    async def report() -> None:
        with contextlib.suppress(Exception):  # the client has gone, which the call finds out for itself
            for count in itertools.count(1):
                await asyncio.sleep(PROGRESS_SECONDS)
                await session.report_progress(count, message="Waiting for the call to be approved and run")

    task = asyncio.create_task(report())
    try:
        yield
    finally:
        task.cancel()


class Pending:
    """The questions that wait for an answer, where the client answers by sending the call again.

    `request_state` is a random key into this table and holds nothing itself. A signed state would need no
    table, but a client could use it twice.
    """

    def __init__(self) -> None:
        self._asked: BoundedCache[str, tuple[str, float]] = BoundedCache(MAX_PENDING)

    def add(self, request: ApprovalRequest) -> str:
        """Remember a question, and return the key that its answer must carry."""
        key = secrets.token_urlsafe(32)
        self._asked.put(key, (request.digest, time.monotonic() + MAX_WAIT))
        return key

    def spend(self, key: str, call: Call, reply: object) -> None:
        """Use up a key. Raises Refused unless it was given out, within MAX_WAIT, for exactly this call."""
        asked, deadline = self._asked.pop(key) or (None, 0.0)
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
