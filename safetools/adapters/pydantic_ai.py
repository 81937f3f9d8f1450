"""A registry's tools for Pydantic AI: `Agent(model, toolsets=[as_toolset(registry)])`."""

# ruff: noqa: E402 (a missing SDK must be reported with its install command, before it is imported)

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import from_json, to_json

from safetools import checks
from safetools.adapters.bridge import Bridge, Sent
from safetools.extras import require
from safetools.guards.arguments.schema import object_schema
from safetools.guards.arguments.values import read_json
from safetools.registry import Approve, Call, Conversation, Limits

require("pydantic_ai", "pydantic-ai")

from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition, ToolFailed
from pydantic_ai import messages as m
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

_UNPARSED = "safetools_unparsed"
_DEFERRING = Limits()
_DEFERRING.pauses = True


def as_toolset(
    chat: Conversation,
    *,
    public_tools: Collection[str] = (),
    trust_user: bool = True,
    vision: bool = True,
    defer_approval: bool = False,
) -> AbstractToolset[Any]:
    """The tools of a Registry or a Conversation.

    public_tools: the agent's other tools that return nothing private.
    trust_user: False if user prompts hold text that the user did not write, such as retrieved documents.
    vision: False if the model takes no images.
    defer_approval: leave a call that needs approval to Pydantic AI's deferred tools, and ask no approver.

    Raises ConfigError for a wrong argument.
    """
    bridge = Bridge(chat, public_tools, trust_user, vision)
    schemas = {name: to_json(object_schema(tool.parameters)) for name, tool in bridge.tools.items()}
    return GuardedToolset(bridge, schemas, checks.flag("defer_approval", defer_approval))


def _as_dict(raw: object) -> dict[str, Any]:
    """Arguments as Pydantic AI's hooks expect them. Text that is not a JSON object is carried whole."""
    try:
        value = read_json(raw.encode()) if isinstance(raw, str) and raw else raw or {}
    except (ValueError, TypeError):
        value = None
    return value if isinstance(value, dict) else {_UNPARSED: raw}


class _NoValidation:
    """Leaves validation to the registry. A failure here would go unlogged, and two would end the run."""

    def validate_json(self, input: Any, **options: Any) -> dict[str, Any]:
        return _as_dict(input)

    validate_python = validate_json


@dataclass
class GuardedToolset(AbstractToolset[Any]):
    """A registry's tools as one toolset."""

    bridge: Bridge
    schemas: dict[str, bytes] = field(repr=False)
    """Kept as JSON, so that each step gets a copy which a hook may change."""
    defer_approval: bool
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
                    sequential=name in self.bridge.writing,
                ),
                max_retries=ctx.max_retries,
                args_validator=_NoValidation(),
            )
            for name, tool in self.bridge.tools.items()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str | list[Any]:
        """Make one call. Raises ToolFailed if it fails, and ApprovalRequired if it is deferred."""
        _read_results(self.bridge, ctx)
        if not self.sub_agent:
            _read_user(self.bridge, ctx.messages)
        turn = next((each for each in reversed(ctx.messages) if isinstance(each, m.ModelResponse)), None)
        together = [Sent(c.tool_call_id, c.tool_name, c.args) for c in (turn.tool_calls if turn else [])]
        # The registry gets the arguments as the model wrote them, unless a hook has changed them since.
        unchanged = (
            s.arguments for s in together if s.id == ctx.tool_call_id and _same(s.arguments, tool_args)
        )
        sent = Sent(ctx.tool_call_id, name, next(unchanged, tool_args))
        call = self.bridge.prepare(sent, turn, together)
        answer = None
        if self.defer_approval:
            call.limits = _DEFERRING
            answer = _deferred_answer(call, ctx)
        result = self.bridge.returned(name, await call.arun(answer))
        if not result.ok:
            raise ToolFailed(result.text)  # not ModelRetry: a second one would end the run
        images = [m.BinaryImage(image.data, media_type=image.media_type) for image in result.images]
        return [result.text, *images] if images else result.text


def _deferred_answer(call: Call, ctx: RunContext[Any]) -> Approve | None:
    """The approval that the run was resumed with, if `call` needs one. Raises ApprovalRequired without it."""
    if call.request is None:
        return None
    if not ctx.tool_call_approved:
        call.hold()
        raise ApprovalRequired(metadata={"question": str(call.request), "reason": call.request.reason})
    return Approve(by=getattr(ctx, "_answered_by", None))  # `DeferredToolResults.answered_by`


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
    """Whether `message` may stand for unseen calls: it is a summary, or a reply rebuilt from its text."""
    if isinstance(message, m.ModelResponse) and not (message.model_name or message.tool_calls):
        return True
    return any(
        isinstance(part, m.CompactionPart)
        or (isinstance(part, m.CapabilityPart) and isinstance(part.source, m.ModelSource | m.ImportedSource))
        for part in message.parts
    )


def _read_results(bridge: Bridge, ctx: RunContext[Any]) -> None:
    """Tell the bridge of each tool result in the run's history."""
    if bridge.fully_private:
        return
    if any(map(_hides_calls, ctx.messages)):
        bridge.history_has_gap(name for name in ctx.tools if name not in ctx.output_tools)
    outputs = {None, *ctx.output_tools}
    for part in (part for message in ctx.messages for part in message.parts):
        if isinstance(part, m.BaseToolReturnPart) and part.tool_name not in outputs:
            retry = getattr(part, "retry", None)
            # A denial, and any other kind of retry, come before the tool runs.
            if part.outcome != "denied" and (retry is None or retry.cause == "model_retry"):
                text, *files = part.content_items() if part.files else [part.content]
                images = [getattr(file, "base64", "") for file in files]
                bridge.tool_answered(part.tool_name, text, part.outcome == "failed", images)
        elif part.part_kind == "retry-prompt" and part.tool_name not in outputs:
            bridge.tool_answered(str(part.tool_name))  # how older versions kept a tool's error


def _read_user(bridge: Bridge, messages: Sequence[m.ModelMessage]) -> None:
    """Tell the bridge of the request that opens each run. Tools and hooks add user parts to later ones."""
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
