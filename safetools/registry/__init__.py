"""The registry: the one path from a model's call to a tool's function."""

from safetools.guards.flow.approval import TRUST_ORIGIN, Answer, ApprovalRequest, Approve, Approver, Decline
from safetools.registry.call import Call, Limits
from safetools.registry.conversation import Conversation
from safetools.registry.observers import Decision, Observer, Outcome
from safetools.registry.registry import Registry

__all__ = [
    "TRUST_ORIGIN",
    "Answer",
    "ApprovalRequest",
    "Approve",
    "Approver",
    "Call",
    "Conversation",
    "Decision",
    "Decline",
    "Limits",
    "Observer",
    "Outcome",
    "Registry",
]
