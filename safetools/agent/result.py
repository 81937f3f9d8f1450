"""How a run ended, and the versioned JSON in which it is kept."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from safetools import checks
from safetools.agent.budget import Budget, Recent, Spent, Usage
from safetools.errors import ConfigError, RemoteError
from safetools.guards.flow.state import Destination, fingerprint
from safetools.providers.base import Json, Stop, ToolCall, as_dict
from safetools.registry import ApprovalRequest, Conversation

VERSION = 1

Reason = Stop | Spent | Literal["approval", "cancelled", "provider_error"]


@dataclass(frozen=True)
class History:
    """A transcript in its provider's format, with the flow state that belongs to it.

    state: what `Conversation.state()` gave. Without it, a run that goes on from here starts private.
    format: the name of the format, if it is known.
    """

    messages: list[Json]
    state: Mapping[str, Any] | None = None
    format: str | None = None
    _live: dict[Conversation, Conversation] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )
    """The conversation, with its cached pages, under its registry. The first run to go on takes it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return History, (self.messages, self.state, self.format)


class Held(NamedTuple):
    """What a paused run needs to go on."""

    length: int
    """How many of the messages lead up to the calls. The rest only say that they were not run."""
    calls: list[ToolCall]
    budget: Budget
    recent: Recent
    id: str
    """Names this pause, so that it resumes once. It stays the same if the run pauses again at these calls."""


@dataclass(frozen=True)
class RunResult:
    """How a run ended.

    text: the answer, or as much of it as the model gave. Empty if the run ended for another reason.
    reason: why the run ended.
    history: well-formed whatever the reason, so that another run can go on from it.
    pending: what a paused run waits to have approved.
    error: what the provider raised.
    """

    text: str
    reason: Reason
    history: History = field(repr=False)
    usage: Usage
    pending: tuple[ApprovalRequest, ...] = ()
    error: Exception | None = None
    _held: Held | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        """Whether the model gave its whole answer."""
        return self.reason == "answered"

    @property
    def messages(self) -> list[Json]:
        """The transcript, in its provider's format."""
        return self.history.messages

    def __reduce__(self) -> tuple[Any, ...]:
        return RunResult.from_json, (self.to_json(),)  # the SDKs' exceptions do not unpickle

    def to_json(self) -> str:
        """All that `Agent.resume` or a later turn needs. It holds whatever the model has seen."""
        held, error = self._held, self.error
        saved = {
            "version": VERSION,
            "text": self.text,
            "reason": self.reason,
            "format": self.history.format,
            "messages": self.history.messages,
            "state": self.history.state,
            "usage": asdict(self.usage),
            "pending": [
                {**request._asdict(), "destination": request.destination and request.destination._asdict()}
                for request in self.pending
            ],
            "error": error and [getattr(error, "type_name", type(error).__name__), str(error)],
            "held": held
            and {
                "length": held.length,
                "calls": [call._asdict() for call in held.calls],
                "budget": asdict(held.budget),
                "recent": vars(held.recent),
                "id": held.id,
            },
        }
        return json.dumps(saved, default=as_dict)  # a history may hold an SDK's objects

    @staticmethod
    def from_json(text: str | bytes) -> RunResult:
        """Open what `to_json` gave. Raises ConfigError if it is damaged or from a later version."""
        try:
            saved = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
            if saved["version"] != VERSION:
                raise ConfigError(f"its version is {saved['version']!r}, and this release reads {VERSION}")
            return _restore(saved)
        except (ValueError, LookupError, TypeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ConfigError(f"This saved run cannot be opened: {cause}") from None


def _restore_request(saved: Json) -> ApprovalRequest:
    destination = saved["destination"] and Destination(**saved["destination"])
    request = ApprovalRequest(**{**saved, "destination": destination})
    return request._replace(recipients=tuple(request.recipients))


def _restore(saved: Json) -> RunResult:
    messages = list(checks.items("messages", saved["messages"]))
    pending = tuple(map(_restore_request, saved["pending"]))
    usage = Usage(**saved["usage"])
    if not all(amount >= 0 for amount in vars(usage).values()):
        raise checks.wrong("usage", "counts of 0 or more", saved["usage"])
    if held := saved["held"]:
        # A run saved without an id is named by its content, which is the same each time it is opened.
        pause_id = held.get("id") or fingerprint(json.dumps([saved["pending"], held], sort_keys=True))
        held = Held(
            checks.integer("length", held["length"], maximum=len(messages)),
            [ToolCall(**call) for call in held["calls"]],
            Budget(**held["budget"]),
            Recent(**held["recent"]),
            checks.text("id", pause_id),
        )
    history = History(messages, saved.get("state"), saved["format"])
    error = RemoteError(*saved["error"]) if saved["error"] else None
    return RunResult(saved["text"], saved["reason"], history, usage, pending, error, held)
