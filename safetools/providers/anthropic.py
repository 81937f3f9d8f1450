"""Anthropic's Messages API."""

import json
from collections.abc import Iterable, Sequence
from types import MappingProxyType
from typing import Any

from safetools.providers.base import (
    Collector,
    Format,
    Json,
    ProviderError,
    Reply,
    ToolCall,
    as_dict,
    count_tokens,
    parts,
    text_of,
    tool_call,
    without,
)
from safetools.providers.fragments import joined, merge
from safetools.providers.images import in_base64
from safetools.spec.result import ToolResult
from safetools.spec.tool import Tool

MAX_TOKENS = 8192
"""The default `max_tokens`, which the API requires. Every model allows it, with or without streaming."""

_THINKING = ("thinking", "redacted_thinking")


class AnthropicFormat(Format):
    name = "anthropic"
    strict_keywords = frozenset()
    strict_requires_all = False
    strict_limits = MappingProxyType({"tools": 20, "optional": 24, "unions": 16})

    def declare(self, tool: Tool, parameters: Json, strict: bool) -> Json:
        declared = {"name": tool.name, "description": tool.description, "input_schema": parameters}
        return {**declared, "strict": True} if strict else declared

    def request(self, system: str | None, messages: list[Json], stream: bool) -> Json:
        # Unless it is asked to cache, the API bills the whole transcript at every step.
        cache = {"type": "ephemeral"}
        return without(
            {"messages": messages, "system": system, "max_tokens": MAX_TOKENS, "cache_control": cache}
        )

    def recognises(self, response: Json) -> bool:
        return isinstance(response.get("content"), list)

    def read(self, response: Json) -> Reply:
        blocks, usage = [as_dict(block) for block in response["content"]], response.get("usage")
        return Reply(
            blocks,
            text_of(blocks),
            [
                tool_call(use.get("id"), use.get("name"), use.get("input"))
                for use in parts(blocks, "tool_use")
            ],
            response.get("stop_reason"),
            count_tokens(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
            count_tokens(usage, "output_tokens"),
        )

    def replay(self, body: list[Json], calls: Sequence[ToolCall]) -> list[Json]:
        # The API refuses a blank text block and an empty message, though it sends both.
        blocks = [without(each) for each in body if each.get("type") != "text" or text_of([each]).strip()]
        uses = [block for block in blocks if block.get("type") == "tool_use"]
        for use, call in zip(uses, calls, strict=True):
            use.update(id=call.id, name=call.name, input=json.loads(call.arguments))
        while blocks and blocks[-1].get("type") in _THINKING:  # thinking that was cut off has no signature
            blocks.pop()
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def answer(self, results: Sequence[tuple[str, ToolResult]]) -> list[Json]:
        blocks = [
            {"type": "tool_result", "tool_use_id": key, "content": _content(each), "is_error": not each.ok}
            for key, each in results
        ]
        return [{"role": "user", "content": blocks}] if blocks else []

    def results(self, message: Json) -> list[Json]:
        blocks = content if isinstance(content := message.get("content"), list) else []
        return [block for block in blocks if isinstance(block, dict) and block.get("type") == "tool_result"]

    def without_bound_thinking(self, messages: list[Json]) -> list[Json]:
        kept = []
        for message in messages:
            if not any(parts(message.get("content"), *_THINKING)):
                kept.append(message)
            elif blocks := [
                each for each in message["content"] if as_dict(each).get("type") not in _THINKING
            ]:
                kept.append({**message, "content": blocks})
        return kept

    def call_ids(self, messages: Iterable[Json]) -> set[str]:
        return {use.get("id", "") for each in messages for use in parts(each.get("content"), "tool_use")}

    def collector(self) -> Collector:
        return _AnthropicCollector()


def _content(result: ToolResult) -> str | list[Json]:
    if not result.images:
        return result.text
    blocks: list[Json] = [{"type": "text", "text": result.text}] if result.text.strip() else []
    for image in result.images:
        source = {"type": "base64", "media_type": image.media_type, "data": in_base64(image)}
        blocks.append({"type": "image", "source": source})
    return blocks


class _AnthropicCollector(Collector):
    def __init__(self) -> None:
        self._blocks: list[Json] = []
        self._open: dict[Any, Json] = {}
        self._usage: Json = {}
        self._stop_reason: str | None = None

    def add(self, chunk: Json) -> str:
        match chunk.get("type"):
            case "message_start":
                self._usage.update(without(chunk["message"].get("usage") or {}))
            case "content_block_start":
                self._blocks.append(chunk["content_block"])
                self._open[chunk.get("index")] = chunk["content_block"]
                return text_of([chunk["content_block"]])
            case "content_block_delta":
                delta = without(chunk["delta"], "type")
                if "citation" in delta:
                    delta = {"citations": [delta["citation"]]}
                merge(self._open[chunk.get("index")], delta)
                return text_of(delta.get("text"))
            case "message_delta":
                self._usage.update(without(chunk.get("usage") or {}))
                self._stop_reason = chunk["delta"].get("stop_reason") or self._stop_reason
        return ""

    def response(self) -> Json:
        if not self._stop_reason:
            raise ProviderError("The stream ended before the reply did")
        blocks = joined(self._blocks)
        for block in blocks:
            if arguments := block.pop("partial_json", None):
                # Our tools' arguments stay text, for the registry to parse. A server tool's are an object.
                block["input"] = arguments if block.get("type") == "tool_use" else json.loads(arguments)
        return {"content": blocks, "stop_reason": self._stop_reason, "usage": self._usage}
