"""OpenAI's Chat Completions, which DeepSeek, Qwen, Ollama, vLLM and llama.cpp speak too."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from safetools.providers.base import (
    Collector,
    Format,
    Json,
    ProviderError,
    Reply,
    ToolCall,
    as_dict,
    images_of,
    parts,
    split_tokens,
    stop_of,
    text_of,
    tool_call,
    without,
)
from safetools.providers.fragments import Fragments, joined, merge
from safetools.providers.images import data_url
from safetools.providers.strict import OPENAI_KEYWORDS
from safetools.spec.result import ToolResult
from safetools.spec.tool import Tool

# A tool message cannot hold an image, so a user message with the images follows the results. This first block
# marks it in stored histories too, so it must never change. No text from a tool or a model goes into it.
_FROM_TOOLS = "[These images belong to the tool results above. The user did not send them.]"
_POINTER = "[Image {} of the next user message belongs to this result.]"
_POINTERS = re.compile(re.escape(_POINTER).replace(r"\{\}", r"\d+"))


class ChatFormat(Format):
    name = "openai-chat"
    strict_keywords = OPENAI_KEYWORDS
    strict_requires_all = True

    def declare(self, tool: Tool, parameters: Json, strict: bool) -> Json:
        declared = tool.declaration()
        declared["function"].update(parameters=parameters, strict=strict)
        return declared

    def request(self, system: str | None, messages: list[Json], stream: bool) -> Json:
        first = [{"role": "system", "content": system}] if system else []
        usage = {"stream_options": {"include_usage": True}} if stream else {}
        return {"messages": first + [each for each in messages if not _is_empty(each)], **usage}

    def recognises(self, response: Json) -> bool:
        if "choices" in response or "tool_calls" in response:
            return True
        from_anthropic = "stop_reason" in response or any(parts(response.get("content"), "tool_use"))
        return response.get("role") == "assistant" and not from_anthropic

    def read(self, response: Json) -> Reply:
        is_message = "content" in response or "tool_calls" in response
        choices = [{"message": response}] if is_message else response.get("choices")
        if not choices or response.get("error"):
            raise ProviderError(f"The server sent no reply: {response.get('error')}")
        message, usage = choices[0]["message"], response.get("usage")
        calls = []
        for call in message.get("tool_calls") or ():
            function = call.get("function") or {}
            calls.append(tool_call(call.get("id"), function.get("name"), function.get("arguments")))
        refusal = message.get("refusal")
        return Reply(
            message,
            text_of(message.get("content") or refusal),
            calls,
            "refusal" if refusal else choices[0].get("finish_reason"),
            *split_tokens(usage, "prompt_tokens", "completion_tokens"),
        )

    def replay(self, body: Json, calls: Sequence[ToolCall]) -> list[Json]:
        # Fields that we do not know are kept: some servers need their reasoning_content or signatures back.
        message = without(body, "tool_calls", "annotations", "parsed")
        message.update(role="assistant", content=body.get("content") or body.get("refusal") or None)
        if calls:
            message["tool_calls"] = [
                {
                    **without(sent, "index"),
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for sent, call in zip(body["tool_calls"], calls, strict=True)
            ]
        return [] if _is_empty(message) else [message]

    def answer(self, results: Sequence[tuple[str, ToolResult]]) -> list[Json]:
        messages: list[Json] = []
        images: list[Json] = []
        for key, result in results:
            lines = [result.text]
            for image in result.images:
                images.append({"type": "image_url", "image_url": {"url": data_url(image)}})
                lines.append(_POINTER.format(len(images)))
            messages.append({"role": "tool", "tool_call_id": key, "content": "\n".join(lines)})
        if images:
            messages.append({"role": "user", "content": [{"type": "text", "text": _FROM_TOOLS}, *images]})
        return messages

    def images(self, message: Json) -> list[str]:
        return images_of(message["content"]) if _is_from_tools(message) else []

    def remove_images(self, messages: list[Json], index: int, note: str) -> None:
        del messages[index]  # all of it: some servers refuse any user message that follows a tool's
        while index and messages[index := index - 1].get("role") == "tool":
            messages[index]["content"] = _POINTERS.sub(note, text_of(messages[index]["content"]))

    def is_users(self, message: Json) -> bool:
        return super().is_users(message) and not _is_from_tools(message)

    def results(self, message: Json) -> list[Json]:
        return [message] if message.get("role") == "tool" else []

    def without_bound_thinking(self, messages: list[Json]) -> list[Json]:
        return [_without_claudes_thinking(message) for message in messages]

    def call_ids(self, messages: Iterable[Json]) -> set[str]:
        return {as_dict(call).get("id", "") for each in messages for call in each.get("tool_calls") or ()}

    def collector(self) -> Collector:
        return _ChatCollector()


def _is_from_tools(message: Json) -> bool:
    """Whether this is the user message in which `answer` put images."""
    content = message.get("content")
    return message.get("role") == "user" and isinstance(content, list) and text_of(content[:1]) == _FROM_TOOLS


def _is_empty(message: Json) -> bool:
    """Whether this is a reply with no words and no calls. Kimi refuses every request that holds one."""
    if message.get("role") != "assistant" or message.get("tool_calls"):
        return False
    return not text_of(message.get("content") or message.get("refusal")).strip()


def _without_claudes_thinking(message: Json) -> Json:
    """Copy `message` without Claude's thinking, in the fields where LiteLLM and OpenRouter put it.

    Other models' reasoning stays, since Kimi, DeepSeek and Gemini need theirs back.
    """
    details = message.get("reasoning_details") or ()
    is_claudes = any(str(as_dict(each).get("format")).startswith("anthropic") for each in details)
    bound = ("reasoning_details", "reasoning") if is_claudes else ("thinking_blocks",)
    return {name: value for name, value in message.items() if name not in bound}


class _ChatCollector(Collector):
    def __init__(self) -> None:
        self._message: Json = {}
        self._calls: list[Json] = []
        self._open: dict[Any, Json] = {}
        self._open_details: dict[Any, Json] = {}
        self._just_named = False
        self._finish_reason: str | None = None
        self._usage: Json | None = None

    def add(self, chunk: Json) -> str:
        self._usage = chunk.get("usage") or self._usage
        if not chunk.get("choices"):
            if chunk.get("usage") and (self._message or self._calls):  # the totals come last
                self._finish_reason = self._finish_reason or "stop"
            return ""
        choice = chunk["choices"][0]
        delta = choice.get("delta") or {}
        if stop_of(self._finish_reason) == "answered" and (delta.get("content") or delta.get("tool_calls")):
            self._finish_reason = None  # the reply had not ended after all, so it must end again
        # Qwen's finish reason is "null" until the end. A last "stop" must not replace a "content_filter".
        reason = choice.get("finish_reason")
        if reason not in (None, "", "null") and _gravity(reason) >= _gravity(self._finish_reason):
            self._finish_reason = reason
        merge(self._message, without(delta, "role", "tool_calls", "reasoning_details"))
        for piece in delta.get("reasoning_details") or ():
            self._add_to_detail(piece)
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        return text_of(delta.get("content") or delta.get("refusal"))

    def _add_to_detail(self, piece: Json) -> None:
        """Join the pieces of one block of reasoning, since its signature is valid only for the whole."""
        key = piece.get("index"), piece.get("type")
        detail = self._open_details.get(key)
        if detail is None or key[0] is None or len({detail.get("id"), piece.get("id")} - {None, ""}) > 1:
            detail = self._open_details[key] = {}
            self._message.setdefault("reasoning_details", []).append(detail)
        merge(detail, piece)

    def _add_to_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        call_id, name, more = piece.get("id"), function.get("name") or "", function.get("arguments") or ""
        more = more if isinstance(more, str) else json.dumps(more, ensure_ascii=False)
        call = self._open.get(piece.get("index"))
        named, self._just_named = bool(name) or self._just_named, bool(name) and not more
        # The index cannot tell calls apart: some servers give every call index 0, and the same id or none.
        if call is None or _has_another_head(call, call_id, name) or (named and _starts_again(call, more)):
            name = name or (call["function"]["name"] if call else "")
            call = {"id": call_id, "function": {"name": name, "arguments": Fragments()}}
            self._calls.append(call)
            self._open[piece.get("index")] = call
        elif name != call["function"]["name"]:
            call["function"]["name"] += name
        call["id"] = call["id"] or call_id
        if more:
            call["function"]["arguments"].append(more)
        call.update(without(piece, "index", "id", "function"))

    def response(self) -> Json:
        if not self._finish_reason:
            raise ProviderError("The stream ended before the reply did")
        message = joined({**self._message, "tool_calls": self._calls})
        return {"choices": [{"message": message, "finish_reason": self._finish_reason}], "usage": self._usage}


def _gravity(finish_reason: str | None) -> int:
    """0 if all of a reply's calls may run, 1 if all but the last, and 2 if none."""
    return {"answered": 0, "length": 1, "context_overflow": 1}.get(stop_of(finish_reason), 2)


def _has_another_head(call: Json, call_id: str | None, name: str) -> bool:
    """Whether a chunk with this id and name starts a new call, and does not go on with `call`."""
    so_far = call["function"]
    if not (name and so_far["name"]):
        return False
    if call_id and call["id"] and call_id != call["id"]:
        return True
    rest_of_name = call["id"] and not call_id and not so_far["arguments"]
    return name != so_far["name"] and not rest_of_name


def _starts_again(call: Json, more: str) -> bool:
    """Whether `more` opens an object when the call's arguments are complete."""
    so_far = call["function"]["arguments"]
    if not (more.lstrip().startswith("{") and so_far and so_far[-1].rstrip().endswith("}")):
        return False
    try:
        json.loads("".join(so_far))
    except ValueError:
        return False
    return True
