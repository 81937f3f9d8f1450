"""The two requests that the server answers: list the tools, and call one."""

import importlib.metadata
import sys
from collections.abc import Callable
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from safetools.adapters.mcp import approvals, stdio
from safetools.errors import Refused
from safetools.registry import Answer, Call, Conversation
from safetools.schema import object_schema
from safetools.tool import Tool, ToolResult

Context = ServerRequestContext[Any, Any]
Finder = Callable[[Context], tuple[Conversation, bool]]
"""Gives a request's conversation, and whether the client's next request will have the same one."""

_QUESTION = "approval"
_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)


def starts_private(chat: Conversation) -> bool:
    """A server cannot know what its client's model has seen, so a private tool counts as already called."""
    return chat.private or any("private" in tool.effects for tool in chat.tools)


def mcp_server(chat: Conversation) -> Server[Any]:
    """The SDK's Server for one client, which gets this conversation. For many clients use `http_app`."""
    if starts_private(chat):
        chat.mark_private()

    def find(context: Context) -> tuple[Conversation, bool]:
        if context.request is not None:  # every client of an HTTP server would share the conversation
            raise MCPError(types.INTERNAL_ERROR, "Serve HTTP with safetools.adapters.mcp.http_app")
        return chat, True

    return build_server(chat.tools, find)


async def serve_stdio(chat: Conversation) -> None:
    """Serve the client on standard input and output, until it closes them."""
    server = mcp_server(chat)
    async with stdio.streams() as streams, stdio_server(*streams) as (reader, writer):
        try:
            await server.run(reader, writer, server.create_initialization_options())
        finally:
            sys.stdout.flush()  # what tools have printed would otherwise reach the client at exit


def _describe(tool: Tool) -> types.Tool:
    writes, outbound = "writes" in tool.effects, "outbound" in tool.effects
    hints = types.ToolAnnotations(
        read_only_hint=not writes,
        destructive_hint=writes,
        idempotent_hint=not writes,
        open_world_hint=outbound,
    )
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=object_schema(tool.parameters),
        annotations=hints,
    )


def _reply(result: ToolResult) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=result.text)], is_error=not result.ok)


def build_server(tools: list[Tool], find: Finder) -> Server[Any]:
    listed = {tool.name: _describe(tool) for tool in tools}
    pending = approvals.Pending()

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(listed.values()))

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        chat, lasts = find(context)
        call = chat.prepare(params.name, params.arguments)
        if params.name not in listed:  # the specification makes this one a protocol error
            unknown = Refused("This tool is not served.", "call.unknown_tool")
            result = call.run() if call.arguments is None else call.refuse(unknown)
            raise MCPError(types.INVALID_PARAMS, result.text)
        answered = (params.input_responses or {}).get(_QUESTION)
        if params.request_state is not None:
            try:
                pending.spend(params.request_state, call, answered)
            except Refused as error:
                return _reply(call.refuse(error))
        if call.request is None or chat.approver or not context.session.check_client_capability(_FORMS):
            return _reply(await call.arun())

        asked = approvals.question(call.request, can_remember=lasts)
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return _reply(await call.arun(await _ask_now(context, call, asked)))
        if params.request_state is None:
            call.hold()
            return types.InputRequiredResult(
                input_requests={_QUESTION: types.ElicitRequest(params=asked)},
                request_state=pending.add(call.request),
            )
        return _reply(await call.arun(approvals.read_answer(answered, asked)))

    return Server(
        "safetools",
        version=importlib.metadata.version("safetools"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # Without this the SDK lists every tool again for each call over HTTP.
        get_tool_input_schema=lambda name: listed[name].input_schema if name in listed else None,
    )


async def _ask_now(context: Context, call: Call, asked: types.ElicitRequestFormParams) -> Answer | None:
    """The older revision keeps the call open while it asks. None: the client could not put the question."""
    try:
        reply = await context.session.elicit_form(asked.message, asked.requested_schema, context.request_id)
    except (MCPError, ValidationError):
        return None
    except BaseException:  # the client has gone, and the attempt must still be logged
        call.hold()
        raise
    return approvals.read_answer(reply, asked)
