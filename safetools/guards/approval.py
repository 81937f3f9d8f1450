"""The approval guard: what an approver is asked, and which answers let a call run."""

import json
from collections.abc import Awaitable, Callable
from typing import Any, Final, Literal, NamedTuple

from safetools.errors import Refused
from safetools.guards.flow import Destination

TRUST_ORIGIN: Final = "trust_origin"

Answer = bool | Literal["trust_origin"]
"""True runs the call once. TRUST_ORIGIN also exempts its origin from now on. All else is a no."""


class ApprovalRequest(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    """Validated, and a copy: changing it changes nothing."""
    reason: Literal["flow", "tool"]
    """`flow`: the call could carry private data out. `tool`: this tool asks for every call."""
    destination: Destination | None
    conversation: str

    @property
    def digest(self) -> str:
        """Names this tool with exactly these arguments. A call id could be reused for other ones."""
        return digest(self.tool, self.arguments)


def digest(tool: str, arguments: dict[str, Any]) -> str:
    from hashlib import sha256

    return sha256(json.dumps([tool, arguments], sort_keys=True).encode()).hexdigest()


Approver = Callable[[ApprovalRequest], Answer | Awaitable[Answer]]


def is_yes(answer: object) -> bool:
    """Only the two exact answers approve: "no" is a true value too."""
    return answer is True or answer == TRUST_ORIGIN


def declined() -> Refused:
    return Refused("The user declined this call. Do not repeat it.", "call.denied")


def check_answer(request: ApprovalRequest, answer: object) -> None:
    """None means that nobody was asked."""
    if is_yes(answer):
        return
    if request.reason == "tool":
        if answer is None:
            message = f"{request.tool} needs approval, and nobody is here to give it. Tell the user."
            raise Refused(message, "call.approval_required", {"setting": "approver"})
        raise declined()
    details = {"url": request.destination.url} if request.destination else {}
    if answer is None:
        raise Refused(
            "This conversation has seen private data, so nothing may be sent out without approval, except "
            "to fetch a URL exactly as the user wrote it. Go on without it, or tell the user what you need.",
            "flow.approval_required",
            {**details, "setting": "approver, trusted or after_private"},
        )
    raise Refused("The user declined to let this be sent. Do not try another way.", "flow.denied", details)
