"""OpenAI's Responses API. The whole transcript is sent each time, so the server need keep nothing."""

from collections.abc import Iterable, Sequence

from safetools.providers.base import (
    Collector,
    Format,
    Json,
    ProviderError,
    Reply,
    ToolCall,
    parts,
    split_tokens,
    stop_of,
    text_of,
    tool_call,
    without,
)
from safetools.providers.images import data_url
from safetools.providers.strict import OPENAI_KEYWORDS
from safetools.spec.result import ToolResult
from safetools.spec.tool import Tool


class ResponsesFormat(Format):
    name = "openai-responses"
    result_field = "output"
    strict_keywords = OPENAI_KEYWORDS
    strict_requires_all = True

    def declare(self, tool: Tool, parameters: Json, strict: bool) -> Json:
        function = tool.declaration()["function"]
        return {"type": "function", **function, "parameters": parameters, "strict": strict}

    def request(self, system: str | None, messages: list[Json], stream: bool) -> Json:
        return without({"input": messages, "instructions": system, "store": False})

    def recognises(self, response: Json) -> bool:
        return "output" in response

    def read(self, response: Json) -> Reply:
        status, usage = response.get("status") or "completed", response.get("usage")
        if status not in ("completed", "incomplete") or response.get("error"):
            raise ProviderError(f"The response is {status}: {response.get('error')}")
        items = response["output"]
        reason = (response.get("incomplete_details") or {}).get("reason")
        if status == "incomplete" and stop_of(reason) == "answered":
            reason = "length"
        calls = [
            tool_call(item.get("call_id"), item.get("name"), item.get("arguments"))._replace(
                cut=item.get("status") == "incomplete"
            )
            for item in parts(items, "function_call")
        ]
        contents = [item.get("content") for item in parts(items, "message")]
        if any(any(parts(content, "refusal")) for content in contents):
            reason = "refusal"
        tokens = split_tokens(usage, "input_tokens", "output_tokens")
        return Reply(items, "".join(map(text_of, contents)), calls, reason, *tokens)

    def replay(self, body: list[Json], calls: Sequence[ToolCall]) -> list[Json]:
        said = (
            item for item in body if item.get("type") != "message" or text_of(item.get("content")).strip()
        )
        items = [without(item, "parsed_arguments") for item in said]
        for message in items:
            if "role" in message:  # a later run would trust a reply whose role was "user"
                message["role"] = "assistant"
        sent = [item for item in items if item.get("type") == "function_call"]
        for item, call in zip(sent, calls, strict=True):
            item.update(call_id=call.id, name=call.name, arguments=call.arguments)
        # The API refuses a reasoning item that is not followed by the item which it led to.
        while items and items[-1].get("type") == "reasoning":
            items.pop()
        return items

    def answer(self, results: Sequence[tuple[str, ToolResult]]) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": key, "output": _output(each)} for key, each in results
        ]

    def results(self, message: Json) -> list[Json]:
        return [message] if message.get("type") == "function_call_output" else []

    def without_bound_thinking(self, messages: list[Json]) -> list[Json]:
        return messages  # the API itself leaves out reasoning that no longer fits what precedes it

    def call_ids(self, messages: Iterable[Json]) -> set[str]:
        return {item["call_id"] for item in messages if "call_id" in item}

    def collector(self) -> Collector:
        return _ResponsesCollector()


def _output(result: ToolResult) -> str | list[Json]:
    images = [{"type": "input_image", "image_url": data_url(image)} for image in result.images]
    return [{"type": "input_text", "text": result.text}, *images] if images else result.text


class _ResponsesCollector(Collector):
    def __init__(self) -> None:
        self._items: list[Json] = []
        self._response: Json | None = None

    def add(self, chunk: Json) -> str:
        match chunk.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                return text_of(chunk["delta"])
            case "response.output_item.done":
                self._items.append(chunk["item"])
            case "response.completed":
                self._response = chunk["response"]
            case "response.incomplete" | "response.failed" as ending:
                self._response = {**chunk["response"], "status": ending.removeprefix("response.")}
            case "error":
                raise ProviderError(f"{chunk.get('code')}: {chunk.get('message')}")
        return ""

    def response(self) -> Json:
        if self._response is None:
            raise ProviderError("The stream ended before the reply did")
        return {**self._response, "output": self._response.get("output") or self._items}
