"""A registry's tools for the OpenAI Agents SDK: `Agent(name="...", tools=as_tools(registry))`."""

# ruff: noqa: E402 (a missing SDK must be reported with its install command, before it is imported)

import contextlib
import functools
import re
import sys
import weakref
from collections.abc import Collection
from typing import Any

from safetools.adapters.bridge import Bridge
from safetools.adapters.order import ByArrival
from safetools.agent.judge import Judge
from safetools.extras import require
from safetools.guards.arguments.schema import object_schema
from safetools.providers.base import images_of, text_of
from safetools.providers.images import data_url
from safetools.registry import Conversation

require("agents", "openai-agents")

from agents import AgentBase, FunctionTool, Handoff, RunContextWrapper, Tool, ToolOutputImage, ToolOutputText
from agents.tool_context import ToolContext

_SDK_CHANGED = (AttributeError, LookupError, TypeError)
_HANDOFF_RESULT = re.compile(r'\{"assistant": "[^"]*"\}')


def as_tools(
    chat: Conversation, *, public_tools: Collection[str] = (), trust_user: bool = True, vision: bool = True
) -> list[Tool]:
    """The tools of a Registry or a Conversation.

    public_tools: the agent's other tools that return nothing private.
    trust_user: False if user messages hold text that the user did not write, such as retrieved documents.
    vision: False if the model takes no images.

    Raises ConfigError for a wrong argument.
    """
    runs = _Runs(Bridge(chat, public_tools, trust_user, vision))
    return [
        FunctionTool(
            name,
            tool.description,
            object_schema(tool.parameters),
            functools.partial(runs.invoke, name),
            strict_json_schema=False,  # strict would make every optional argument required
            is_enabled=runs.before_turn if name in runs.bridge.outbound else True,
        )
        for name, tool in runs.bridge.tools.items()
    ]


class _Runs:
    """Runs the tools' calls, and follows the SDK's runs that make them.

    The SDK shows a tool the input of its run, and has no public way to learn what happened since. So two of
    its private records are read here. If either goes away, the conversation is private and trusts nobody.
    """

    def __init__(self, bridge: Bridge) -> None:
        self.bridge = bridge
        self._order = ByArrival()  # of one run, whose calls share its `usage`
        self._own_calls: weakref.WeakSet[Any] = weakref.WeakSet()

    async def invoke(self, name: str, context: ToolContext[Any], arguments: str) -> str | list[Any]:
        """Make one call, and return its text, or its text and images."""
        with contextlib.suppress(*_SDK_CHANGED):
            self._own_calls.add(context._tool_invocations[context.tool_call_id])
        if self.bridge.outbound:  # a resumed run gets here without `before_turn`
            self._read(context, context.agent)
        call = self._judge(context).prepare(name, arguments)
        result = self.bridge.returned(name, await self._order.run(context.usage, call))
        images = [ToolOutputImage(image_url=data_url(image)) for image in result.images]
        return [ToolOutputText(text=result.text), *images] if images else result.text

    def _judge(self, context: ToolContext[Any]) -> Judge:
        """The judge of this call's turn. The SDK records all the calls of a turn before it starts any."""
        try:
            records = context._tool_invocations
            written = (key for key, record in records.items() if not record.completed)
            return self.bridge.judges.find(
                context.tool_call_id, records[next(reversed(records), "")], written
            )
        except _SDK_CHANGED:
            return Judge(self.bridge.chat)

    def before_turn(self, context: RunContextWrapper[Any], agent: AgentBase[Any]) -> bool:
        """Read the run's history before each request. It is the tools' `is_enabled`, so it returns True.

        A run that makes no call must be read too: the next may keep its history at the provider, unseen.
        """
        self._read(context, agent)
        return True

    def _read(self, context: RunContextWrapper[Any], agent: AgentBase[Any] | None) -> None:
        if not self.bridge.fully_private:
            self._read_calls(context, agent)
        if not _is_sub_agent():
            _read_user(self.bridge, context.turn_input)

    def _read_calls(self, context: RunContextWrapper[Any], agent: AgentBase[Any] | None) -> None:
        items: list[Any] = context.turn_input
        tools = agent.tools if agent else []
        _read_results(self.bridge, items)
        if any(map(_hides_calls, items)):
            servers = agent.mcp_servers if agent else []
            self.bridge.history_has_gap(each.name for each in (*tools, *servers))
        # A hosted tool leaves no record, and may run in the very reply that makes this call.
        hosted = [tool.name for tool in tools if not isinstance(tool, FunctionTool)]
        for name in (*hosted, *self._other_calls(context, agent)):
            self.bridge.tool_answered(name)

    def _other_calls(self, context: RunContextWrapper[Any], agent: Any) -> list[str]:
        """What this run has called, except through these tools in this process. "" is an unknown tool."""
        try:
            records = context._tool_invocations.values()
            scopes = {
                each.approval_scope for each in records if each.completed and each not in self._own_calls
            }
            if not scopes:
                return []
            known = [*self.bridge.tools, *self.bridge.public_tools]
            names = {_scope(name, role): name for name in known for role in (None, "handoff")}
            scopes.discard(_scope(Handoff.default_tool_name(agent), "handoff"))
        except _SDK_CHANGED:
            return [""]
        return [names.get(scope, "") for scope in scopes]


def _scope(name: str, role: str | None) -> str:
    """The hash under which the SDK records a call of this tool."""
    find = sys.modules["agents._tool_invocation"].tool_invocation_approval_scope
    return str(find({"type": "function_call", "name": name}, invocation_role=role)[1])


def _is_sub_agent() -> bool:
    """Whether this run was started inside another, so that its "user" is a model."""
    try:
        return len(sys.modules["agents.usage"]._span_usage_scopes.get()) != 1  # one for each open run
    except _SDK_CHANGED:
        return True


def _hides_calls(item: dict[str, Any]) -> bool:
    """Whether `item` may stand for unseen calls: a summary, a reference, or a reply rebuilt from its text."""
    if item.get("role") == "assistant":
        return "status" not in item or isinstance(item["content"], str)
    return "role" not in item and item.get("type") in ("compaction", "item_reference", None)


def _read_results(bridge: Bridge, items: list[dict[str, Any]]) -> None:
    """Tell the bridge of each tool result in `items`."""
    names: dict[str | None, set[str]] = {}  # some servers give several calls one id
    for item in items:
        kind = item.get("type") or ""
        if kind.endswith("_call"):
            name = item.get("name") or kind.removesuffix("_call")
            names.setdefault(item.get("call_id"), set()).add(name)
            if kind != "function_call":  # a hosted tool, such as file_search, holds its result
                bridge.tool_answered(name)
        elif kind.endswith("_call_output"):
            output = item.get("output")
            images = [url.rpartition(",")[2] for url in images_of(output)]
            text = text_of(output) if images and len(images) == len(output or ()) - 1 else output
            for name in names.get(item.get("call_id"), {""}):
                if name in bridge.tools or not _is_handoff(name, output):
                    bridge.tool_answered(name, text, images=images)


def _is_handoff(name: str, output: object) -> bool:
    return name.startswith("transfer_to_") and _HANDOFF_RESULT.fullmatch(str(output)) is not None


def _read_user(bridge: Bridge, items: list[Any]) -> None:
    for content in (item["content"] for item in items if item.get("role") == "user"):
        if isinstance(content, str):
            bridge.user_wrote(content)
        else:
            for part in content:
                if part.get("type") == "input_text":
                    bridge.user_wrote(part["text"])
