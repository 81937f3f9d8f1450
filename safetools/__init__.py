"""Tools that are safe to hand to a model you cannot trust."""

import importlib
from typing import TYPE_CHECKING, Any

from safetools.errors import ConfigError, Refused, ToolError
from safetools.spec.result import Image, ToolResult
from safetools.spec.tool import Context, Rate, Tool, tool

if TYPE_CHECKING:
    from safetools.agent import Agent, Budget, RunResult
    from safetools.gates.http import HttpClient
    from safetools.gates.workspace import Workspace
    from safetools.guards.flow.state import Destination
    from safetools.policy.load import load_policy
    from safetools.registry import (
        TRUST_ORIGIN,
        ApprovalRequest,
        Approve,
        Conversation,
        Decision,
        Decline,
        Outcome,
        Registry,
    )
    from safetools.spec.isolation import Isolation
    from safetools.tools.calculator import calculator_tool
    from safetools.tools.fetch import fetch_tool
    from safetools.tools.files import file_tools, workspace_tools
    from safetools.tools.run_command import command_tool
    from safetools.tools.run_python import python_tool
    from safetools.tools.servers import server_tools

# Imported on first use, so that a program pays only for the tools that it has.
_HOMES = {
    "Agent": "agent",
    "ApprovalRequest": "registry",
    "Approve": "registry",
    "Budget": "agent",
    "Conversation": "registry",
    "Decision": "registry",
    "Decline": "registry",
    "Destination": "guards.flow.state",
    "HttpClient": "gates.http",
    "Isolation": "spec.isolation",
    "Outcome": "registry",
    "Registry": "registry",
    "RunResult": "agent",
    "TRUST_ORIGIN": "registry",
    "Workspace": "gates.workspace",
    "calculator_tool": "tools.calculator",
    "command_tool": "tools.run_command",
    "fetch_tool": "tools.fetch",
    "file_tools": "tools.files",
    "workspace_tools": "tools.files",
    "load_policy": "policy.load",
    "python_tool": "tools.run_python",
    "server_tools": "tools.servers",
}

__all__ = [
    "TRUST_ORIGIN",
    "Agent",
    "ApprovalRequest",
    "Approve",
    "Budget",
    "ConfigError",
    "Context",
    "Conversation",
    "Decision",
    "Decline",
    "Destination",
    "HttpClient",
    "Image",
    "Isolation",
    "Outcome",
    "Rate",
    "Refused",
    "Registry",
    "RunResult",
    "Tool",
    "ToolError",
    "ToolResult",
    "Workspace",
    "calculator_tool",
    "command_tool",
    "fetch_tool",
    "file_tools",
    "load_policy",
    "python_tool",
    "server_tools",
    "tool",
    "workspace_tools",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'safetools' has no attribute {name!r}")
    return getattr(importlib.import_module(f"safetools.{_HOMES[name]}"), name)
