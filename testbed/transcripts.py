"""What the providers demand of a transcript. It knows nothing of safetools."""

import json
import re


def _chat(message):
    if message["role"] == "tool":
        return [], [(message["tool_call_id"], message["content"])]
    assert message.get("tool_calls") != [], "an empty list of calls"
    assert message.get("tool_calls") or message["content"] is not None, "a message with no content"
    calls = message.get("tool_calls", ())
    assert calls or message["role"] != "assistant" or message["content"], "an empty assistant message"
    return [(each["id"], each["function"]["name"], each["function"]["arguments"]) for each in calls], []


def _text(content):
    """The text of a result, which may be a list of blocks with images after it."""
    return content[0]["text"] if isinstance(content, list) else content


def _responses(item):
    if item.get("type") == "function_call":
        return [(item["call_id"], item["name"], item["arguments"])], []
    return [], [(item["call_id"], _text(item["output"]))] if item.get(
        "type"
    ) == "function_call_output" else []


def _anthropic(message):
    assert message["content"], "an empty message"
    blocks = [] if isinstance(message["content"], str) else message["content"]
    assert all(block["text"].strip() for block in blocks if block["type"] == "text"), "a blank text block"
    uses = [block for block in blocks if block["type"] == "tool_use"]
    answers = [block for block in blocks if block["type"] == "tool_result"]
    assert not any(each.get("is_error") and isinstance(each["content"], list) for each in answers), (
        "an error's image"
    )
    results = [(block["tool_use_id"], _text(block["content"])) for block in answers]
    return [(use["id"], use["name"], json.dumps(use["input"])) for use in uses], results


def _no_constant(name):
    raise ValueError(name)


def _is_object(text):
    try:
        return isinstance(json.loads(text, parse_constant=_no_constant), dict)
    except (TypeError, ValueError):
        return False


def check_transcript(format, messages):
    """Assert that each call is well-formed and has one result, right after it. Returns the results' texts."""
    read = {"openai-chat": _chat, "openai-responses": _responses, "anthropic": _anthropic}[format]
    assert not re.search("[\ud800-\udfff]", json.dumps(messages, ensure_ascii=False)), "a lone surrogate"
    seen, waiting, texts = set(), [], []
    for message in messages:
        calls, results = read(message)
        one_of_several = format == "openai-responses" and calls
        assert results or one_of_several or not waiting, f"no result for {waiting}"
        for call_id, name, arguments in calls:
            assert call_id and call_id not in seen, f"the id {call_id!r} is empty or used twice"
            assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"the name {name!r}"
            assert _is_object(arguments), f"the arguments {arguments!r}"
            seen.add(call_id)
            waiting.append(call_id)
        for call_id, text in results:
            assert waiting and waiting.pop(0) == call_id, f"a stray result for {call_id!r}"
            assert isinstance(text, str), f"the result {text!r}"
            texts.append(text)
        assert not (format == "anthropic" and results and waiting), "results in more than one message"
    assert not waiting, f"no result for {waiting}"
    return texts
