"""What a provider's format has to supply, and the neutral shapes that it is read into."""

import contextlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from safetools.guards.arguments.schema import object_schema
from safetools.providers.strict import NotStrict, cost, strict_schema
from safetools.spec.tool import Tool, ToolResult

Json = dict[str, Any]
Stop = Literal["answered", "length", "filtered", "context_overflow", "provider_error"]

# One table for all formats, since gateways pass on the words of the provider behind them.
_FINISH_REASONS: dict[Stop | Literal["paused"], str] = {
    "answered": "stop end end_turn eos eos_token stop_sequence normal complete completed "
    "tool_calls tool_call tool_use function_call",
    "length": "length max_tokens max_output_tokens max_messages reasoning_deadline_exceeded",
    "filtered": "content_filter refusal sensitive safety schema_enforcement_failed",
    "context_overflow": "model_context_window_exceeded model_length",
    "paused": "pause_turn compaction",
}
_STOPS = {reason: stop for stop, reasons in _FINISH_REASONS.items() for reason in reasons.split()}


class ProviderError(Exception):
    """The server answered, but not with a complete reply."""


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Any
    """As the model sent them."""
    cut: bool = False
    """The reply was stopped inside this call, so even arguments that parse may not be all of them."""


class Reply(NamedTuple):
    body: Any
    """The provider's own message or items, which `Format.replay` takes."""
    text: str
    calls: list[ToolCall]
    finish_reason: Any
    """In the server's own words."""
    input_tokens: int
    output_tokens: int

    @property
    def stop(self) -> Stop | Literal["paused"]:
        return stop_of(self.finish_reason)


class Collector(ABC):
    """Puts a stream back together as the response that the server would have sent in one piece."""

    @abstractmethod
    def add(self, chunk: Json) -> str:
        """Take in a chunk, and return the text that it adds to the answer."""

    @abstractmethod
    def response(self) -> Json:
        """Raises ProviderError if the stream ended early."""


class Format(ABC):
    name: str
    result_field = "content"
    """Where each of `results` holds its text."""
    strict_keywords: frozenset[str]
    """The constraints that strict mode takes. The others are described in words."""
    strict_requires_all: bool
    strict_limits: Mapping[str, int] = {}
    """The most strict "tools" in one request, and the most "optional" and "unions" in all of them."""

    def schemas(self, tools: Iterable[Tool], strict: bool) -> list[Json]:
        """Declare the tools. With `strict`, each is strict if it can be and still fits `strict_limits`."""
        declared, used = [], Counter[str]()
        for tool in tools:
            schema, is_strict = object_schema(tool.parameters), False
            if strict:
                with contextlib.suppress(NotStrict):
                    narrowed = strict_schema(schema, self.strict_keywords, self.strict_requires_all)
                    total = used + cost(narrowed) + Counter(tools=1)
                    if all(total[name] <= limit for name, limit in self.strict_limits.items()):
                        schema, is_strict, used = narrowed, True, total
            declared.append(self.declare(tool, schema, is_strict))
        return declared

    @abstractmethod
    def declare(self, tool: Tool, parameters: Json, strict: bool) -> Json: ...

    @abstractmethod
    def request(self, system: str | None, messages: list[Json], stream: bool) -> Json:
        """The arguments of the SDK's `create`, but for the model and the tools."""

    @abstractmethod
    def recognises(self, response: Json) -> bool: ...

    @abstractmethod
    def read(self, response: Json) -> Reply: ...

    @abstractmethod
    def replay(self, body: Any, calls: Sequence[ToolCall]) -> list[Json]:
        """The reply as it goes back: its calls replaced by `calls`, whose arguments are JSON text."""

    @abstractmethod
    def answer(self, results: Sequence[tuple[str, ToolResult]]) -> list[Json]:
        """The messages that give each call id its result."""

    @abstractmethod
    def results(self, message: Json) -> list[Json]:
        """The tool results in `message`: the dicts themselves, not copies."""

    @abstractmethod
    def without_bound_thinking(self, messages: list[Json]) -> list[Json]:
        """`messages` without the thinking that the provider refuses once an earlier message has changed."""

    @abstractmethod
    def call_ids(self, messages: Iterable[Json]) -> set[str]: ...

    @abstractmethod
    def collector(self) -> Collector: ...


def stop_of(finish_reason: Any) -> Stop | Literal["paused"]:
    """What a finish reason means. An unknown one is an error, and none at all is a normal end."""
    return _STOPS.get(str(finish_reason or "stop").lower(), "provider_error")


def as_dict(value: Any) -> Json:
    """An SDK's object as the server sent it, with the fields that the SDK does not know."""
    if isinstance(value, Mapping):
        return dict(value)
    if not hasattr(value, "model_dump"):
        raise TypeError(f"Expected a dict or an SDK's object, not {type(value).__name__}")
    fields: Json = value.model_dump(by_alias=True, exclude_unset=True, warnings=False)
    return fields


def without(fields: Json, *names: str) -> Json:
    """Servers send nulls and notes that they refuse to take back."""
    return {name: value for name, value in fields.items() if value is not None and name not in names}


def parts(content: Any, *types: str) -> Iterator[Json]:
    """The blocks of these types, in content that may also be a plain string or missing."""
    if isinstance(content, list):
        yield from (block for block in map(as_dict, content) if block.get("type") in types)


def text_of(content: Any, separator: str = "") -> str:
    if isinstance(content, str):
        return content
    blocks = parts(content, "text", "input_text", "output_text", "refusal")
    return separator.join(block.get("text") or block.get("refusal") or "" for block in blocks)


def tool_call(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    return ToolCall(call_id if isinstance(call_id, str) else "", str(name or ""), arguments)


def count_tokens(usage: Json | None, *names: str) -> int:
    counts = [usage.get(name) for name in names] if usage else []
    return sum(count for count in counts if isinstance(count, int) and count > 0)


def split_tokens(usage: Json | None, input_name: str, output_name: str) -> tuple[int, int]:
    """The input and output tokens. Thinking that shows only in `total_tokens` counts as output."""
    read = count_tokens(usage, input_name)
    return read, max(count_tokens(usage, output_name), count_tokens(usage, "total_tokens") - read)


def encodable(value: Any) -> Any:
    """Without lone surrogates: one of them in a transcript would make every later request fail."""
    if isinstance(value, str):
        return (
            value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if isinstance(value, dict):
        return {encodable(key): encodable(item) for key, item in value.items()}
    return [encodable(item) for item in value] if isinstance(value, list) else value
