"""What each provider's format must supply, and the common types that its replies are read into."""

import contextlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from safetools.guards.arguments.schema import object_schema
from safetools.providers.strict import NotStrict, cost, strict_schema
from safetools.spec.result import ToolResult
from safetools.spec.tool import Tool

Json = dict[str, Any]
Stop = Literal["answered", "length", "filtered", "context_overflow", "provider_error"]

# One table for all formats, since a gateway passes on the finish reasons of the provider behind it.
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
    """One call in a model's reply."""

    id: str
    name: str
    arguments: Any
    """As the model sent them."""
    cut: bool = False
    """The reply was stopped inside this call, so even arguments that parse may not be all of them."""


class Reply(NamedTuple):
    """One reply of a model, whatever its format."""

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
        """The whole response. Raises ProviderError if the stream ended early."""


class Format(ABC):
    """How one provider's API writes tools, requests, replies and results."""

    name: str
    result_field = "content"
    """The key under which each of `results` holds its text, or its list of text and image blocks."""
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
    def declare(self, tool: Tool, parameters: Json, strict: bool) -> Json:
        """One entry of a request's `tools`, with `parameters` as its schema."""

    @abstractmethod
    def request(self, system: str | None, messages: list[Json], stream: bool) -> Json:
        """The arguments of the SDK's `create`, but for the model and the tools."""

    @abstractmethod
    def recognises(self, response: Json) -> bool:
        """Whether `response` is in this format."""

    @abstractmethod
    def read(self, response: Json) -> Reply:
        """The reply in `response`. Raises ProviderError if it holds an error instead."""

    @abstractmethod
    def replay(self, body: Any, calls: Sequence[ToolCall]) -> list[Json]:
        """The reply as it goes back: its calls replaced by `calls`, whose arguments are JSON text."""

    @abstractmethod
    def answer(self, results: Sequence[tuple[str, ToolResult]]) -> list[Json]:
        """The messages that give each call id its result, with all of its images."""

    @abstractmethod
    def results(self, message: Json) -> list[Json]:
        """The tool results in `message`: the dicts themselves, not copies."""

    def images(self, message: Json) -> list[str]:
        """The images from tools in `message`, each as base64 or a `data:` URL. A user's are left out."""
        return [data for each in self.results(message) for data in images_of(each.get(self.result_field))]

    def remove_images(self, messages: list[Json], index: int, note: str) -> None:
        """Put `note` in place of each of the `images` of `messages[index]`. That message may be deleted."""
        for result in self.results(messages[index]):
            content = result.get(self.result_field)
            if count := len(images_of(content)):
                result[self.result_field] = text_of(content) + f"\n{note}" * count

    def is_users(self, message: Json) -> bool:
        """Whether the text of `message`, outside any tool results in it, is the user's own words."""
        return message.get("role") == "user"

    @abstractmethod
    def without_bound_thinking(self, messages: list[Json]) -> list[Json]:
        """`messages` without the thinking that the provider refuses once an earlier message has changed."""

    @abstractmethod
    def call_ids(self, messages: Iterable[Json]) -> set[str]:
        """The ids of the calls in `messages`."""

    @abstractmethod
    def collector(self) -> Collector:
        """A new collector for one stream."""


def stop_of(finish_reason: Any) -> Stop | Literal["paused"]:
    """What a finish reason means. An unknown one is an error, and none at all is a normal end."""
    return _STOPS.get(str(finish_reason or "stop").lower(), "provider_error")


def as_dict(value: Any) -> Json:
    """A mapping or an SDK's object as a dict, with the fields unknown to the SDK. Raises TypeError."""
    if isinstance(value, Mapping):
        return dict(value)
    if not hasattr(value, "model_dump"):
        raise TypeError(f"Expected a dict or an SDK's object, not {type(value).__name__}")
    fields: Json = value.model_dump(by_alias=True, exclude_unset=True, warnings=False)
    return fields


def without(fields: Json, *names: str) -> Json:
    """Copy `fields` without `names` and without None values, which servers send but refuse in a request."""
    return {name: value for name, value in fields.items() if value is not None and name not in names}


def parts(content: Any, *types: str) -> Iterator[Json]:
    """The blocks of these types, in content that may also be a plain string or missing."""
    if isinstance(content, list):
        yield from (block for block in map(as_dict, content) if block.get("type") in types)


def text_of(content: Any, separator: str = "") -> str:
    """The text in `content`, which is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    blocks = parts(content, "text", "input_text", "output_text", "refusal")
    return separator.join(block.get("text") or block.get("refusal") or "" for block in blocks)


def images_of(content: Any) -> list[str]:
    """The base64 or URL of each image block in `content`, in any of the three formats."""
    found = []
    for block in parts(content, "image", "image_url", "input_image"):
        source = block.get("source") or block.get("image_url") or {}
        found.append(source if isinstance(source, str) else source.get("data") or source.get("url") or "")
    return found


def tool_call(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    """A ToolCall from a server's fields, whose id and name may be missing or not text."""
    return ToolCall(call_id if isinstance(call_id, str) else "", str(name or ""), arguments)


def count_tokens(usage: Json | None, *names: str) -> int:
    """The sum of these fields of `usage`. One that is missing or not a positive integer counts as 0."""
    counts = [usage.get(name) for name in names] if usage else []
    return sum(count for count in counts if isinstance(count, int) and count > 0)


def split_tokens(usage: Json | None, input_name: str, output_name: str) -> tuple[int, int]:
    """The input and output tokens. Thinking that shows only in `total_tokens` counts as output."""
    read = count_tokens(usage, input_name)
    return read, max(count_tokens(usage, output_name), count_tokens(usage, "total_tokens") - read)


def encodable(value: Any) -> Any:
    """Copy JSON data with lone surrogates replaced. One in a transcript would fail every later request."""
    if isinstance(value, str):
        return (
            value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if isinstance(value, dict):
        return {encodable(key): encodable(item) for key, item in value.items()}
    return [encodable(item) for item in value] if isinstance(value, list) else value
