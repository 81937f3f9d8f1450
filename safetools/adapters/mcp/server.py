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

from safetools.adapters.mcp import approvals, handles
from safetools.adapters.order import ByArrival
from safetools.errors import Refused
from safetools.guards.arguments.schema import object_schema
from safetools.guards.flow.state import ANYWHERE, SOME_PAGE
from safetools.providers.images import in_base64, sendable
from safetools.registry import Answer, Call, Conversation
from safetools.registry.entry import Entry
from safetools.spec.result import ToolResult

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
    """Serve the client on standard input and output, until it closes them.

    Meanwhile the SDK points descriptor 1 at stderr, so what a tool prints cannot corrupt the stream.
    """
    server = mcp_server(chat)
    try:
        async with stdio_server() as (reader, writer):
            try:
                await server.run(reader, writer, server.create_initialization_options())
            finally:
                sys.stdout.flush()  # or what tools have printed would reach the client at exit
    except* ConnectionError:
        pass  # the client went away in the middle of a reply


def _describe(entry: Entry) -> types.Tool:
    """The tool as it is listed. One that sends is not read-only, since some clients run those unconfirmed."""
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
    """A Server for the tools that `served` has now.

    needs_handle: whether a request's client is remembered only if it passes one of `handles`.
    """
    handlers = _Handlers(served, find, needs_handle)
    return Server(
        "safetools",
        version=importlib.metadata.version("safetools"),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        get_tool_input_schema=handlers.input_schema,  # or the SDK lists every tool for each call over HTTP
    )


class _Handlers:
    """Answers the requests of all the clients of one server."""

    def __init__(self, served: Conversation, find: Finder, needs_handle: Callable[[Context], bool]) -> None:
        self._find, self._needs_handle = find, needs_handle
        self._listed = {name: _describe(entry) for name, entry in served._entries.items()}
        self._with_handle = {
            name: handles.with_argument(self._listed[name])
            for name, entry in served._entries.items()
            if handles.takes_handle(entry, self._listed[name])
        }
        self._pending, self._order, self._handles = approvals.Pending(), ByArrival(), handles.Handles()

    def input_schema(self, name: str) -> dict[str, Any] | None:
        return self._listed[name].input_schema if name in self._listed else None

    async def list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        tools = self._listed | self._with_handle if self._needs_handle(context) else self._listed
        return types.ListToolsResult(tools=list(tools.values()))

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        """Make one call, or ask for its approval. Raises MCPError for a tool that is not served."""
        chat, lasts = self._find(context)
        arguments, lacks_handle = self._take_handle(context, params, chat)
        call = chat.prepare(params.name, arguments)
        self._check_served(call)
        with approvals.progress(context.session) if call.request else contextlib.nullcontext():
            outcome = await self._approve_and_run(context, params, call, lasts)
        if isinstance(outcome, types.InputRequiredResult):
            return outcome
        reply = _reply(outcome, context)
        if lacks_handle and outcome.ok:
            reply.content += self._handles.issue(call)
        return reply

    def _take_handle(
        self, context: Context, params: types.CallToolRequestParams, chat: Conversation
    ) -> tuple[dict[str, Any], bool]:
        """Restore a handle into `chat`. Returns the other arguments, and whether a new handle is needed."""
        arguments = dict(params.arguments or {})
        if params.name.removeprefix("functions.") not in self._with_handle:
            return arguments, False
        handle = arguments.pop(handles.ARGUMENT, None)
        return arguments, self._needs_handle(context) and not self._handles.restore(handle, chat)

    def _check_served(self, call: Call) -> None:
        """Log the call of an unknown tool and raise MCPError, as the specification asks."""
        if call.name not in self._listed:
            registered_later = Refused("This tool is not served.", "call.unknown_tool")
            result = call.run() if call.arguments is None else call.refuse(registered_later)
            raise MCPError(types.INVALID_PARAMS, result.text)

    async def _approve_and_run(
        self, context: Context, params: types.CallToolRequestParams, call: Call, lasts: bool
    ) -> ToolResult | types.InputRequiredResult:
        """Run `call`. If it needs approval and the registry has no approver, ask the client's user first."""
        answered = (params.input_responses or {}).get(_QUESTION)
        if params.request_state is not None:
            try:
                self._pending.spend(params.request_state, call, answered)
            except Refused as error:
                return call.refuse(error)
        chat, answer = call.conversation, None
        if call.request and not chat.approver and context.session.check_client_capability(_FORMS):
            asked = approvals.question(call.request, can_remember=lasts)
            if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                answer = await _ask_now(context, call, asked)
            elif params.request_state is not None:
                answer = approvals.read_answer(answered, asked)
            else:
                call.hold()
                return types.InputRequiredResult(
                    input_requests={_QUESTION: types.ElicitRequest(params=asked)},
                    request_state=self._pending.add(call.request),
                )
        # `_files` stands for the client: it is the one object that all its calls share, with a handle too.
        return await self._order.run(chat._files, call, answer)


def _reply(result: ToolResult, context: Context) -> types.CallToolResult:
    """`result` as MCP sends it: its text, then its images, with its structured content."""
    (result,) = sendable([result], vision=True, with_failures=True)
    images = [types.ImageContent(data=in_base64(each), mime_type=each.media_type) for each in result.images]
    reply = types.CallToolResult(
        content=[types.TextContent(text=result.text), *images], is_error=not result.ok
    )
    # The older revision allows only an object here.
    allowed = isinstance(result.structured, dict) or context.protocol_version in MODERN_PROTOCOL_VERSIONS
    if result.structured is not None and allowed:
        reply.structured_content = result.structured
    return reply


async def _ask_now(context: Context, call: Call, asked: types.ElicitRequestFormParams) -> Answer | None:
    """Ask while the call stays open, as the older revision does. None if the client could not ask."""
    try:
        reply = await context.session.elicit_form(asked.message, asked.requested_schema, context.request_id)
    except (MCPError, ValidationError):
        return None
    except BaseException:  # the client has gone, and the attempt must still be logged
        call.hold()
        raise
    return approvals.read_answer(reply, asked)
