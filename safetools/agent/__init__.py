"""The bounded loop, and the clients for the models that it asks."""

from safetools.agent.agent import Agent
from safetools.agent.budget import Budget, Usage
from safetools.agent.result import History, RunResult
from safetools.agent.resuming import AlreadyResumed
from safetools.agent.run import Event, Finished, Run, TextDelta
from safetools.agent.turn import CallFinished, CallStarted
from safetools.providers.clients import AnthropicMessages, OpenAIChat, OpenAIResponses

__all__ = [
    "Agent",
    "AlreadyResumed",
    "AnthropicMessages",
    "Budget",
    "CallFinished",
    "CallStarted",
    "Event",
    "Finished",
    "History",
    "OpenAIChat",
    "OpenAIResponses",
    "Run",
    "RunResult",
    "TextDelta",
    "Usage",
]
