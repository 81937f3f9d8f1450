"""A scripted model behind real HTTP. It speaks all three formats, streaming and not.

    with ModelServer([Say(calls=[call("calculator", expression="6*7")]), "It is 42."]) as server:
        Agent(OpenAIChat("m", base_url=server.base_url), registry).run("What is 6 times 7?")

Each entry of the script answers one request. It is a `Say`, plain text, a route of `testbed.site`, or
`Think(function)`, whose function is given the request's body and returns one of the others.
Like the real servers, this one answers 400 to a transcript that is not well-formed.
"""

import itertools
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from testbed import site
from testbed.transcripts import check_transcript

PATHS = {
    "/v1/chat/completions": "openai-chat",
    "/v1/responses": "openai-responses",
    "/v1/messages": "anthropic",
}
PIECE = 4
_ids = itertools.count(1)


class ScriptedCall(NamedTuple):
    name: str
    arguments: str
    id: str


def call(name, raw=None, /, *, id=None, **arguments):
    """A call with these arguments, or with `raw` as their text."""
    text = json.dumps(arguments, ensure_ascii=False) if raw is None else raw
    return ScriptedCall(name, text, f"call_{next(_ids)}" if id is None else id)


class Say(NamedTuple):
    text: str = ""
    calls: Sequence[ScriptedCall] = ()
    reasoning: str = ""
    cut: bool = False
    """End as a reply does that reaches the limit on its length."""
    tokens: tuple[int, int] = (10, 5)
    midway: Callable | None = None
    """Called when half of a stream has been sent, or before a reply that is not streamed."""
    finish: str | None = None
    """The finish reason, in place of the usual one. In Responses it is why the response is incomplete."""


class Think(NamedTuple):
    function: Callable


def failure(status, message, **fields):
    """An error that the SDKs do not retry."""
    body = json.dumps({"type": "error", "error": {"message": message, **fields}})
    return site.reply(body, status, {"Content-Type": "application/json", "x-should-retry": "false"})


def whole(response):
    return site.reply(json.dumps(response), headers={"Content-Type": "application/json"})


def events(chunks, midway=None):
    """A route that streams these chunks as they are."""

    def route(handler):
        handler.send_response_only(200)
        handler.send_header("Content-Type", "text/event-stream")
        handler.send_header("Transfer-Encoding", "chunked")
        handler.end_headers()
        lines = [f"event: {c['type']}\n" if "type" in c else "" for c in chunks]
        lines = [f"{name}data: {json.dumps(chunk)}\n\n" for name, chunk in zip(lines, chunks, strict=True)]
        done = ["data: [DONE]\n\n"] if handler.path.endswith("/completions") else []
        for index, line in enumerate([*lines, *done, ""]):
            if midway and index == len(lines) // 2:
                midway()
            handler.wfile.write(f"{len(line):x}\r\n{line}\r\n".encode())

    return route


def _pieces(text):
    return [text[start : start + PIECE] for start in range(0, len(text), PIECE)]


def delta(finish_reason=None, **fields):
    """One chunk of a Chat Completions stream."""
    choice = {"index": 0, "delta": fields, "finish_reason": finish_reason}
    return {"id": "r", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": [choice]}


def _chat(say):
    calls = [
        {"id": each.id, "type": "function", "function": {"name": each.name, "arguments": each.arguments}}
        for each in say.calls
    ]
    message = {"role": "assistant", "content": say.text or None, "tool_calls": calls or None}
    if say.reasoning:
        message["reasoning_content"] = say.reasoning
    reason = say.finish or ("length" if say.cut else "tool_calls" if calls else "stop")
    usage = dict(zip(("prompt_tokens", "completion_tokens"), say.tokens, strict=True))
    chunks = [delta(role="assistant"), *(delta(reasoning_content=piece) for piece in _pieces(say.reasoning))]
    chunks += [delta(content=piece) for piece in _pieces(say.text)]
    for index, each in enumerate(calls):
        head = {**each, "index": index, "function": {**each["function"], "arguments": ""}}
        rest = [
            {"index": index, "function": {"arguments": p}} for p in _pieces(each["function"]["arguments"])
        ]
        chunks += [delta(tool_calls=[piece]) for piece in (head, *rest)]
    chunks += [delta(reason), {**delta(), "choices": [], "usage": usage}]
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {**delta(), "object": "chat.completion", "choices": [choice], "usage": usage}, chunks


def _responses(say):
    items = []
    if say.reasoning:
        items.append({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": say.reasoning})
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "status": "completed", "content": content})
    items += [
        {"type": "function_call", "call_id": each.id, "name": each.name, "arguments": each.arguments}
        for each in say.calls
    ]
    reason = say.finish or ("max_output_tokens" if say.cut else None)
    status = "incomplete" if reason else "completed"
    response = {
        "object": "response",
        "status": status,
        "incomplete_details": reason and {"reason": reason},
        "output": items,
        "usage": dict(zip(("input_tokens", "output_tokens"), say.tokens, strict=True)),
    }
    chunks = [{"type": "response.output_text.delta", "delta": piece} for piece in _pieces(say.text)]
    chunks += [{"type": "response.output_item.done", "item": item} for item in items]
    return response, [*chunks, {"type": f"response.{status}", "response": response}]


def _object_or_empty(text):
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _anthropic(say):
    blocks = []  # each is the whole block, how it starts in a stream, and its deltas
    if say.reasoning:
        block = {"type": "thinking", "thinking": say.reasoning, "signature": "signed"}
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(say.reasoning)]
        signature = {"type": "signature_delta", "signature": "signed"}
        blocks.append((block, {"thinking": "", "signature": ""}, [*deltas, signature]))
    if say.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(say.text)]
        blocks.append(({"type": "text", "text": say.text}, {"text": ""}, deltas))
    for each in say.calls:
        block = {
            "type": "tool_use",
            "id": each.id,
            "name": each.name,
            "input": _object_or_empty(each.arguments),
        }
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _pieces(each.arguments)]
        blocks.append((block, {"input": {}}, deltas))
    stop = {
        "stop_reason": say.finish or ("max_tokens" if say.cut else "tool_use" if say.calls else "end_turn")
    }
    usage = dict(zip(("input_tokens", "output_tokens"), say.tokens, strict=True))
    message = {"id": "r", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    chunks = [{"type": "message_start", "message": {**message, "usage": {**usage, "output_tokens": 1}}}]
    for index, (block, empty, deltas) in enumerate(blocks):
        chunks.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        chunks += [{"type": "content_block_delta", "index": index, "delta": each} for each in deltas]
        chunks.append({"type": "content_block_stop", "index": index})
    chunks.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": say.tokens[1]}})
    response = {**message, **stop, "content": [block for block, _, _ in blocks]}
    return response, [*chunks, {"type": "message_stop"}]


def render(format, say):
    """The whole response, and the same as the chunks of a stream."""
    return {"openai-chat": _chat, "openai-responses": _responses, "anthropic": _anthropic}[format](say)


class ModelServer(site.Site):
    """`bodies` holds each request, parsed. `script` may be added to while the server runs."""

    def __init__(self, script=()):
        super().__init__(dict.fromkeys(PATHS, self._answer), host="127.0.0.1")
        self.script = list(script)
        self.bodies = []

    @property
    def base_url(self):
        """For OpenAI's SDK. Anthropic's adds the `/v1` itself, and takes `url("")`."""
        return self.url("/v1")

    def _answer(self, handler):
        format, body = PATHS[handler.path.partition("?")[0]], json.loads(handler.body)
        self.bodies.append(body)
        try:
            check_transcript(format, body.get("messages") or body["input"])
        except AssertionError as error:
            return failure(400, f"The transcript is malformed: {error}")(handler)
        entry = self.script.pop(0) if self.script else failure(400, "The script has run out")
        entry = entry.function(body) if isinstance(entry, Think) else entry
        if callable(entry):
            return entry(handler)
        say = Say(entry) if isinstance(entry, str) else entry
        response, chunks = render(format, say)
        if body.get("stream"):
            return events(chunks, say.midway)(handler)
        if say.midway:
            say.midway()
        return whole(response)(handler)
