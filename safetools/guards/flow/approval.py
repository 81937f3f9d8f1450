"""The approval guard: what an approver is asked, and which answers let a call run."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Final, Literal, NamedTuple

from safetools.errors import Refused
from safetools.guards.flow.state import Destination, Flow, fingerprint
from safetools.guards.text.hidden import quote, show_invisible

TRUST_ORIGIN: Final = "trust_origin"


@dataclass(frozen=True)
class Approve:
    """A yes that says who gave it, for the log. With `trust`, it means what TRUST_ORIGIN does."""

    by: str | None = None
    trust: bool = False


@dataclass(frozen=True)
class Decline:
    """A no with a `reason`, which the model is shown, and with who gave it, which only the log is."""

    reason: str = ""
    by: str | None = None


Answer = bool | Literal["trust_origin"] | Approve | Decline
"""True or Approve runs the call once. TRUST_ORIGIN also trusts its origin or recipients. All else is a no."""


class ApprovalRequest(NamedTuple):
    """A call that waits for a yes. `str(request)` is the text to show a person."""

    tool: str
    arguments: dict[str, Any]
    """Validated, and a copy: changing it changes nothing."""
    reason: Literal["flow", "tool"]
    """`flow`: the call could carry private data out. `tool`: this tool asks for every call."""
    destination: Destination | None
    conversation: str
    recipients: tuple[str, ...] = ()
    """The call's recipients that nobody has named or trusted."""
    link: str | None = None
    """The first link in its message that the user did not write."""
    labels: Mapping[str, str] = {}
    """Those of the conversation, such as whose it is."""

    @property
    def digest(self) -> str:
        """Names this tool with exactly these arguments. A call id could be reused for other ones."""
        return digest(self.tool, self.arguments)

    @property
    def trustable(self) -> str:
        """Whom TRUST_ORIGIN would trust, ready to show. Empty if that answer would spare no question."""
        if self.recipients:
            return ", ".join(map(_shown, self.recipients))
        return show_invisible(self.destination.origin) if self.destination and self.reason == "flow" else ""

    def __str__(self) -> str:
        """The arguments whole, with each invisible character spelt out: data would hide in what is unseen."""
        lines = [f"{self.tool} needs your approval to run with:", _shown(self.arguments)]
        if self.destination:
            lines.append(f"It goes to {show_invisible(self.destination.url)}")
        if self.recipients:
            lines.append(f"It goes to {self.trustable}, who is not a known recipient.")
        if self.link:
            lines.append(f"It holds the link {_shown(self.link)}, which a client may fetch.")
        if self.reason == "flow":
            lines.append("The model may have seen private data, and this call can send it out.")
        return "\n".join(lines)


def _shown(value: object) -> str:
    return show_invisible(json.dumps(value, ensure_ascii=False, indent=2))


def digest(tool: str, arguments: dict[str, Any]) -> str:
    """A hash that names this tool with exactly these arguments."""
    return sha256(json.dumps([tool, arguments], sort_keys=True).encode()).hexdigest()


Approver = Callable[[ApprovalRequest], Answer | Awaitable[Answer]]


def is_yes(answer: object) -> bool:
    """Whether `answer` approves. Truthiness is not enough, since the string "no" is truthy too."""
    return answer is True or answer == TRUST_ORIGIN or isinstance(answer, Approve)


def trusts(answer: object) -> bool:
    """Whether `answer` also trusts the call's origin or recipients from now on."""
    return answer == TRUST_ORIGIN or (isinstance(answer, Approve) and answer.trust is True)


def answered_by(answer: object) -> str | None:
    return answer.by if isinstance(answer, Approve | Decline) else None


def declined(answer: object = None) -> Refused:
    """The refusal of a call to which the approver said no."""
    return Refused(f"The user declined this call. Do not repeat it.{_reason(answer)}", "call.denied")


def _reason(answer: object) -> str:
    return f" Their reason: {answer.reason}" if isinstance(answer, Decline) and answer.reason else ""


def check_answer(request: ApprovalRequest, answer: object, flow: Flow, how_to_ask: str) -> None:
    """Raise Refused unless `answer` is a yes. None means that nobody was asked.

    `how_to_ask` names what would let this interface ask, for the operator. It is empty if nothing would.
    """
    if is_yes(answer):
        return
    if request.reason == "tool":
        if answer is None:
            message = f"{request.tool} needs approval, and nobody is here to give it. Tell the user."
            raise Refused(message, "call.approval_required", {"setting": how_to_ask or "approve"})
        raise declined(answer)
    details = {"url": request.destination.url} if request.destination else {}
    if answer is not None:
        raise Refused(
            f"The user declined to let this be sent. Do not try another way.{_reason(answer)}",
            "flow.denied",
            details,
        )
    why, instead, keys = _why_held(request, flow)
    if keys := [*filter(None, [how_to_ask]), *keys]:
        details["setting"] = " or ".join(keys)
    raise Refused(
        f"{why}, so this call needs approval, and nobody is here to give it. Nothing was sent. "
        f"{instead}Go on without it, or tell the user what you need.",
        "flow.approval_required",
        details,
    )


def _why_held(request: ApprovalRequest, flow: Flow) -> tuple[str, str, list[str]]:
    """The cause, what the model could do instead, and the settings that would help, as far as they exist."""
    if request.recipients:
        instead = "Give each recipient alone, as the user wrote it. " if flow.user_words else ""
        return f"The user did not name the recipient {quote(request.recipients[0])}", instead, ["trusted"]
    if request.link:
        exactly = ", or give it exactly as the user did, with a space after it" if flow.user_urls else ""
        why = f"The user did not write the link {quote(request.link)}, which a client could fetch"
        return why, f"Leave it out{exactly}. ", []
    why, destination = "This conversation may have seen private data", request.destination
    if destination is None:
        return why, "", []
    keys = ["trusted", "after_private"] if destination.after_private else ["trusted"]
    free = []
    if (
        destination.plain_get
        and destination.url in flow.user_urls
        and fingerprint(destination.url) in flow.spent
    ):
        return "This URL has had its one download since the conversation turned private", "", keys
    if destination.plain_get and any(fingerprint(url) not in flow.spent for url in flow.user_urls.copy()):
        free.append("a URL exactly as the user wrote it, once")
    if destination.link_bits and fingerprint(destination.url) in flow.links:
        why, keys = "The budget for following links is used up", ["link_bits"]
    elif destination.link_bits and flow.has_link_budget(destination):
        free.append("a link exactly as an earlier page showed it")
    return why, f"You can still fetch {', or '.join(free)}. " if free else "", keys
