"""The registry: the one path from a model's call to a tool's function."""

from safetools.guards.flow.approval import TRUST_ORIGIN, Answer, ApprovalRequest, Approver
from safetools.registry.call import Call
from safetools.registry.conversation import Conversation
from safetools.registry.registry import Registry

__all__ = ["TRUST_ORIGIN", "Answer", "ApprovalRequest", "Approver", "Call", "Conversation", "Registry"]
