"""A registry's tools for Pydantic AI: `Agent(model, toolsets=[as_toolset(registry)])`."""

# ruff: noqa: E402 (a missing SDK must be reported with its install command, before it is imported)

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import from_json, to_json

from safetools.adapters.bridge import Bridge, Sent
from safetools.extras import require
from safetools.guards.arguments.schema import object_schema
from safetools.guards.arguments.values import read_json
from safetools.registry import Conversation

require("pydantic_ai", "pydantic-ai")

from pydantic_ai import RunContext, ToolDefinition, ToolFailed
from pydantic_ai import messages as m
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

_UNPARSED = "safetools_unparsed"


def as_toolset(
    chat: Conversation, *, public_tools: Collection[str] = (), trust_user: bool = True
) -> AbstractToolset[Any]:
    """The tools of a Registry or a Conversation.

    public_tools: the agent's other tools that return nothing private.
    trust_user: False if user prompts hold text that the user did not write, such as retrieved documents.
    """
    bridge = Bridge(chat, public_tools, trust_user)
    schemas = {name: to_json(object_schema(tool.parameters)) for name, tool in bridge.tools.items()}
    return GuardedToolset(bridge, schemas)


def _as_dict(raw: object) -> dict[str, Any]:
    """Arguments as Pydantic AI's hooks expect them. Text that is not a JSON object is carried whole."""
    try:
        value = read_json(raw.encode()) if isinstance(raw, str) and raw else raw or {}
    except (ValueError, TypeError):
        value = None
    return value if isinstance(value, dict) else {_UNPARSED: raw}


class _NoValidation:
    """The registry validates. A failure here would go unlogged, and the second would end the run."""

    def validate_json(self, input: Any, **options: Any) -> dict[str, Any]:
        return _as_dict(input)

    validate_python = validate_json


@dataclass
class GuardedToolset(AbstractToolset[Any]):
    bridge: Bridge
    schemas: dict[str, bytes] = field(repr=False)
    """As JSON, the quickest form to copy. A hook may change each step's copy."""
    sub_agent: bool = True

    @property
    def id(self) -> str:
        return "safetools"

    async def for_run(self, ctx: RunContext[Any]) -> "GuardedToolset":
        return replace(self, sub_agent=_is_sub_agent(ctx))

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        if self.bridge.outbound:  # at each step, since the history may be trimmed before the next call
            _read_results(self.bridge, ctx)
        return {
            name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=name,
                    description=tool.description,
                    parameters_json_schema=from_json(self.schemas[name]),
                    strict=False,
                    sequential="writes" in tool.effects,
                ),
                max_retries=ctx.max_retries,
                args_validator=_NoValidation(),
            )
            for name, tool in self.bridge.tools.items()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str:
        _read_results(self.bridge, ctx)
        if not self.sub_agent:
            _read_user(self.bridge, ctx.messages)
        turn = next((each for each in reversed(ctx.messages) if isinstance(each, m.ModelResponse)), None)
        together = [Sent(c.tool_call_id, c.tool_name, c.args) for c in (turn.tool_calls if turn else [])]
        # The model's own text, unless a hook has changed the arguments since.
        unchanged = (
            s.arguments for s in together if s.id == ctx.tool_call_id and _same(s.arguments, tool_args)
        )
        sent = Sent(ctx.tool_call_id, name, next(unchanged, tool_args))
        result = self.bridge.returned(name, await self.bridge.prepare(sent, turn, together).arun())
        if not result.ok:
            raise ToolFailed(result.text)  # not ModelRetry: a second one would end the run
        return result.text


def _same(raw: object, arguments: dict[str, Any]) -> bool:
    return _as_dict(raw) == arguments


def _is_sub_agent(ctx: Any) -> bool:
    """Whether this run was started inside another, so that its "user" is a model.

    Pydantic AI has no public way to ask. If this one goes away, every run counts as a sub-agent's.
    """
    try:
        in_tool = sys.modules["pydantic_ai._run_context"]._TOOL_FUNCTION_RUN_CONTEXT.get() is not None
        return in_tool or bool(ctx._enclosing_runs)
    except (KeyError, AttributeError):
        return True


def _hides_calls(message: m.ModelMessage) -> bool:
    """A summary, or a reply that the application rebuilt from its text and no model returned."""
    if isinstance(message, m.ModelResponse) and not (message.model_name or message.tool_calls):
        return True
    return any(
        isinstance(part, m.CompactionPart)
        or (isinstance(part, m.CapabilityPart) and isinstance(part.source, m.ModelSource | m.ImportedSource))
        for part in message.parts
    )


def _read_results(bridge: Bridge, ctx: RunContext[Any]) -> None:
    if bridge.fully_private:
        return
    if any(map(_hides_calls, ctx.messages)):
        bridge.history_has_gap(name for name in ctx.tools if name not in ctx.output_tools)
    outputs = {None, *ctx.output_tools}
    for part in (part for message in ctx.messages for part in message.parts):
        if isinstance(part, m.BaseToolReturnPart) and part.tool_name not in outputs:
            retry = getattr(part, "retry", None)
            if retry is None or retry.cause == "model_retry":  # any other retry comes before the tool runs
                bridge.tool_answered(part.tool_name, part.content, part.outcome == "failed")
        elif part.part_kind == "retry-prompt" and part.tool_name not in outputs:
            bridge.tool_answered(str(part.tool_name))  # how older versions kept a tool's error


def _read_user(bridge: Bridge, messages: Sequence[m.ModelMessage]) -> None:
    """Only the request that opens a run is the user's. Tools and hooks add user parts to later ones."""
    run_id = None
    for message in messages:
        opens_run = message.run_id is None or message.run_id != run_id
        run_id = message.run_id
        if not opens_run or any(isinstance(part, m.ToolReturnPart) for part in message.parts):
            continue
        for part in message.parts:
            if isinstance(part, m.UserPromptPart):
                for item in [part.content] if isinstance(part.content, str) else part.content:
                    if isinstance(item, str | m.TextContent):
                        bridge.user_wrote(item if isinstance(item, str) else item.content)
