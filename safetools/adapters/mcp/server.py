"""The two requests that the server answers: list the tools, and call one."""

import contextlib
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

from safetools.adapters.mcp import approvals, handles, stdio
from safetools.adapters.order import ByArrival
from safetools.errors import Refused
from safetools.guards.arguments.schema import object_schema
from safetools.guards.flow.state import ANYWHERE, SOME_PAGE
from safetools.registry import Answer, Call, Conversation
from safetools.registry.entry import Entry
from safetools.spec.tool import ToolResult

Context = ServerRequestContext[Any, Any]
Finder = Callable[[Context], tuple[Conversation, bool]]
"""Gives a request's conversation, and whether the client's next request will have the same one."""

HOW_TO_ASK = "a client with elicitation"
_QUESTION = "approval"
_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)


def assumed_sources(chat: Conversation) -> set[str]:
    """The private data that a client's model is taken to hold from the start.

    A server cannot know what that model has seen, so each tool that is or may be private counts as called.
    """
    sources = set(chat.flow.sources)
    for entry in chat._entries.values():
        if entry.source is not None:
            sources.add(entry.source)
        if entry.tool.may_be_private:
            sources.add(ANYWHERE if entry.tool.destination is None else SOME_PAGE)
    return sources


def mcp_server(chat: Conversation) -> Server[Any]:
    """The SDK's Server for one client, which gets this conversation. For many clients use `http_app`."""
    chat.flow.sources |= assumed_sources(chat)
    chat.how_to_ask = HOW_TO_ASK

    def find(context: Context) -> tuple[Conversation, bool]:
        if context.request is not None:  # every client of an HTTP server would share the conversation
            raise MCPError(types.INTERNAL_ERROR, "Serve HTTP with safetools.adapters.mcp.http_app")
        return chat, True

    return build_server(chat, find)


async def serve_stdio(chat: Conversation) -> None:
    """Serve the client on standard input and output, until it closes them."""
    server = mcp_server(chat)
    async with stdio.streams() as streams, stdio_server(*streams) as (reader, writer):
        try:
            await server.run(reader, writer, server.create_initialization_options())
        finally:
            sys.stdout.flush()  # what tools have printed would otherwise reach the client at exit


def _describe(entry: Entry) -> types.Tool:
    """Some clients run a read-only tool without their own confirmation, so one that sends is never that."""
    tool = entry.tool
    read_only = not (entry.writes or entry.may_send or tool.approval)
    hints = types.ToolAnnotations(
        read_only_hint=read_only,
        destructive_hint=entry.writes,
        idempotent_hint=read_only,
        open_world_hint=entry.may_send,
    )
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=object_schema(tool.parameters),
        annotations=hints,
    )


def build_server(
    served: Conversation, find: Finder, needs_handle: Callable[[Context], bool] = lambda context: False
) -> Server[Any]:
    """needs_handle: whether a request's client is remembered only if it passes one of `handles`."""
    listed = {name: _describe(entry) for name, entry in served._entries.items()}
    with_handle = {
        name: handles.with_argument(listed[name])
        for name, entry in served._entries.items()
        if handles.takes_handle(entry, listed[name])
    }
    pending, order, issued = approvals.Pending(), ByArrival(), handles.Handles()

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        tools = listed | with_handle if needs_handle(context) else listed
        return types.ListToolsResult(tools=list(tools.values()))

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        chat, lasts = find(context)
        arguments, is_new = dict(params.arguments or {}), False
        if params.name.removeprefix("functions.") in with_handle:
            handle = arguments.pop(handles.ARGUMENT, None)
            is_new = needs_handle(context) and not issued.restore(handle, chat)
        call = chat.prepare(params.name, arguments)
        if call.name not in listed:  # the specification makes this one a protocol error
            unknown = Refused("This tool is not served.", "call.unknown_tool")
            result = call.run() if call.arguments is None else call.refuse(unknown)
            raise MCPError(types.INVALID_PARAMS, result.text)
        with approvals.progress(context.session) if call.request else contextlib.nullcontext():
            outcome = await approve_and_run(context, params, call, lasts)
        if isinstance(outcome, types.InputRequiredResult):
            return outcome
        notes = issued.issue(call) if is_new and outcome.ok else []
        return types.CallToolResult(
            content=[types.TextContent(text=outcome.text), *notes], is_error=not outcome.ok
        )

    async def approve_and_run(
        context: Context, params: types.CallToolRequestParams, call: Call, lasts: bool
    ) -> ToolResult | types.InputRequiredResult:
        chat = call.conversation
        client = chat._files  # the one object that all of a client's calls share, with a handle too
        answered = (params.input_responses or {}).get(_QUESTION)
        if params.request_state is not None:
            try:
                pending.spend(params.request_state, call, answered)
            except Refused as error:
                return call.refuse(error)
        if call.request is None or chat.approver or not context.session.check_client_capability(_FORMS):
            return await order.run(client, call)

        asked = approvals.question(call.request, can_remember=lasts)
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return await order.run(client, call, await _ask_now(context, call, asked))
        if params.request_state is None:
            call.hold()
            return types.InputRequiredResult(
                input_requests={_QUESTION: types.ElicitRequest(params=asked)},
                request_state=pending.add(call.request),
            )
        return await order.run(client, call, approvals.read_answer(answered, asked))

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
