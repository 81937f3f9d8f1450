"""The bounded loop, and the clients for the models that it asks."""

from safetools.adapters.formats.turn import CallFinished, CallStarted
from safetools.agent.agent import Agent
from safetools.agent.budget import Budget, Usage
from safetools.agent.clients import AnthropicMessages, OpenAIChat, OpenAIResponses
from safetools.agent.result import History, RunResult
from safetools.agent.run import Event, Finished, Run, TextDelta

__all__ = [
    "Agent",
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
