"""A registry's tools for LangChain and LangGraph: `create_agent(model, as_tools(registry))`."""

# ruff: noqa: E402 (a missing SDK must be reported with its install command, before it is imported)

import asyncio
import dataclasses
import functools
import importlib.util
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Annotated, Any

from safetools.adapters.bridge import Bridge, Sent
from safetools.extras import require
from safetools.guards.arguments.schema import object_schema
from safetools.providers.images import in_base64
from safetools.registry import Call, Conversation
from safetools.registry.threads import in_background
from safetools.spec.result import ToolResult

require("langchain_core", "langchain")

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.tools import BaseTool, InjectedToolArg, ToolException
from pydantic import BaseModel, Field, SkipValidation, create_model

# Where LangGraph puts its ToolRuntime among the arguments. It first drops anything a model sent by this name.
_RUNTIME = "safetools_runtime"
_Runtime = Annotated[Any, InjectedToolArg]
_Content = str | list[dict[str, str]]


def as_tools(
    chat: Conversation, *, public_tools: Collection[str] = (), trust_user: bool = True, vision: bool = True
) -> list[BaseTool]:
    """The tools of a Registry or a Conversation.

    public_tools: the agent's other tools that return nothing private.
    trust_user: False if user messages hold text that the user did not write, such as retrieved documents.
    vision: False if the model takes no images.

    Raises ConfigError for a wrong argument.
    """
    bridge = Bridge(chat, public_tools, trust_user, vision)
    return [
        GuardedTool(
            name=name, description=tool.description, args_schema=object_schema(tool.parameters), bridge=bridge
        )
        for name, tool in bridge.tools.items()
    ]


@functools.cache
def _asks_for_runtime() -> type[BaseModel]:
    """An input schema that takes any arguments, and asks LangGraph to inject its ToolRuntime."""
    from langgraph.prebuilt import ToolRuntime

    fields: dict[str, Any] = {_RUNTIME: (Annotated[Any, ToolRuntime], None)}
    return create_model("Arguments", __config__={"extra": "allow"}, **fields)


class GuardedTool(BaseTool):
    """One of a registry's tools. It is no StructuredTool, which would lose an argument named `config`."""

    bridge: SkipValidation[Bridge] = Field(exclude=True, repr=False)
    handle_tool_error: bool = True

    def get_input_schema(self, config: Any = None) -> Any:
        """LangGraph reads this to learn what to inject. The model is shown `args_schema`."""
        return (
            _asks_for_runtime() if importlib.util.find_spec("langgraph") else super().get_input_schema(config)
        )

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        runtime = None
        if isinstance(tool_input, dict) and hasattr(tool_input.get(_RUNTIME), "state"):
            tool_input = dict(tool_input)
            runtime = tool_input.pop(_RUNTIME)
        return (Sent(tool_call_id, self.name, tool_input), runtime), {}

    # Declaring the runtime as injected keeps it out of callbacks and traces.
    def _run(self, sent: Sent, safetools_runtime: _Runtime) -> _Content:
        own, earlier = _place_in_turn(self.bridge, sent, safetools_runtime)
        with self.bridge.order.running(own):
            call = _prepare(self.bridge, sent, safetools_runtime)
            self.bridge.order.wait_for(earlier)
            return self._content(call.run(), sent, safetools_runtime)

    async def _arun(self, sent: Sent, safetools_runtime: _Runtime) -> _Content:
        own, earlier = _place_in_turn(self.bridge, sent, safetools_runtime)
        with self.bridge.order.running(own):
            call = _prepare(self.bridge, sent, safetools_runtime)
            if earlier:  # on a thread of its own: in a pool, the waiting calls could keep the awaited one out
                await asyncio.wrap_future(in_background(lambda: self.bridge.order.wait_for(earlier)))
            return self._content(await call.arun(), sent, safetools_runtime)

    def _content(self, result: ToolResult, sent: Sent, runtime: Any) -> _Content:
        """The content of the call's ToolMessage. Raises ToolException if the call failed."""
        turn = _turn(_histories(runtime.state), sent) if runtime and result.images else None
        result = self.bridge.returned(self.name, result, with_images=not _is_chat_completion(turn))
        if not result.ok:
            raise ToolException(result.text)  # becomes a ToolMessage with this text and the status "error"
        images = [
            {"type": "image", "base64": in_base64(image), "mime_type": image.media_type}
            for image in result.images
        ]
        return [{"type": "text", "text": result.text}, *images] if images else result.text


def _is_chat_completion(turn: AIMessage | None) -> bool:
    """Whether the reply came through Chat Completions, which refuses a tool message that holds an image."""
    reason = turn.response_metadata.get("finish_reason") if turn else None
    return isinstance(reason, str) and reason.islower()  # Gemini's, the only other API with one, is "STOP"


def _prepare(bridge: Bridge, sent: Sent, runtime: Any) -> Call:
    """Bring the conversation up to date with the graph's history, and then judge the call."""
    if runtime is None:  # called outside a graph, where there is no history to see
        return bridge.prepare(sent)
    histories = _histories(runtime.state)
    turn = _turn(histories, sent)
    if not bridge.fully_private:
        if turn is None or any(_hides_calls(message) for messages in histories for message in messages):
            bridge.history_has_gap(tool.name for tool in runtime.tools)
        for messages in histories:
            _read_results(bridge, messages)
    if histories and not _is_nested(runtime.config.get("metadata", {})):
        _read_user(bridge, histories[0])
    calls = turn.tool_calls if turn else []
    return bridge.prepare(sent, turn, (Sent(call["id"], call["name"], call["args"]) for call in calls))


def _place_in_turn(bridge: Bridge, sent: Sent, runtime: Any) -> tuple[Hashable, list[Hashable]]:
    """For a writing call, its key in `bridge.order`, and those of the writing calls before it in its turn."""
    turn = _turn(_histories(runtime.state), sent) if runtime and sent.name in bridge.writing else None
    if turn is None:
        return None, []
    ids = [call["id"] for call in turn.tool_calls if call["name"] in bridge.writing]
    earlier = ids[: ids.index(sent.id)] if sent.id in ids else []
    return (turn.id, sent.id), [(turn.id, each) for each in earlier]


def _is_nested(metadata: Mapping[str, Any]) -> bool:
    """Whether this graph runs inside another. It may then be a sub-agent, whose "user" is a model.

    Its namespace extends its parent's. If it has a thread of its own, only `checkpoint_ns` is inherited.
    """
    namespace = metadata.get("langgraph_checkpoint_ns", "")
    return "|" in namespace or (metadata.get("checkpoint_ns") or namespace) != namespace


def _histories(state: Any) -> list[list[BaseMessage]]:
    """Every list of messages in the state, since the model may be shown any. The main one comes first."""
    if isinstance(state, list):
        state = {"messages": state}
    elif dataclasses.is_dataclass(state):
        state = {field.name: getattr(state, field.name) for field in dataclasses.fields(state)}
    values = {"messages": None, **(state if isinstance(state, Mapping) else vars(state))}.values()
    lists = (value for value in values if isinstance(value, list) and value)
    return [convert_to_messages(value) for value in lists if isinstance(value[-1], BaseMessage)]


def _turn(histories: list[list[BaseMessage]], sent: Sent) -> AIMessage | None:
    """The model's message that made this call."""
    for messages in histories:
        last = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
        if last and any(call["id"] == sent.id for call in last.tool_calls):
            return last
    return None


def _hides_calls(message: BaseMessage) -> bool:
    """Whether `message` may stand for unseen calls: it is a summary, or a reply rebuilt from its text."""
    if isinstance(message, AIMessage) and not (message.tool_calls or message.invalid_tool_calls):
        return not (message.response_metadata or str(message.id).startswith("lc_run"))
    if isinstance(message, ChatMessage):
        return message.role not in ("user", "system", "developer")
    return "lc_source" in message.additional_kwargs


def _read_results(bridge: Bridge, messages: Sequence[BaseMessage]) -> None:
    """Tell the bridge of each tool result in `messages`."""
    names: dict[str | None, set[str]] = {}  # some servers give several calls one id
    for message in messages:
        if isinstance(message, AIMessage):
            names |= {call["id"]: set() for call in message.invalid_tool_calls}
            names |= {call["id"]: set() for call in message.tool_calls}
            for call in message.tool_calls:
                names[call["id"]].add(call["name"])
            if not isinstance(message.content, str):
                for block in message.content_blocks:
                    if block["type"] == "server_tool_call":  # a tool that the provider ran
                        bridge.tool_answered(block["name"])
        elif isinstance(message, ToolMessage):
            failed = message.status == "error"
            blocks = [] if isinstance(message.content, str) else message.content_blocks
            images = [str(block.get("base64")) for block in blocks if block["type"] != "text"]
            for name in names.get(message.tool_call_id, {message.name or ""}):
                if not (failed and message.text.startswith(f"Error: {name} is not a valid tool")):
                    bridge.tool_answered(name, message.text, failed, images)
        elif isinstance(message, FunctionMessage):
            bridge.tool_answered(message.name)


def _read_user(bridge: Bridge, messages: Sequence[BaseMessage]) -> None:
    """Tell the bridge what the user wrote.

    Summaries, other agents and tools write HumanMessages too. Those are marked, or come in mid-turn.
    """
    mid_turn = False
    for message in messages:
        if isinstance(message, AIMessage):
            mid_turn = bool(message.tool_calls)
        elif isinstance(message, HumanMessage) and not (mid_turn or message.name or _hides_calls(message)):
            if isinstance(message.content, str):  # making it into blocks is slow
                bridge.user_wrote(message.content)
                continue
            for block in message.content_blocks:
                if block["type"] == "text":
                    bridge.user_wrote(block["text"])
