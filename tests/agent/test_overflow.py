"""Long runs: old results give way, and the provider still takes the transcript."""

import hashlib
import json

import anthropic
import pytest

from safetools import Agent, Budget, ConfigError, Registry, RunResult, Tool
from safetools.adapters.formats import FORMATS
from safetools.agent.overflow import DROPPED
from testbed.model import ModelServer, Say, Think, call, events, failure
from testbed.scripted import Scripted, client_for, outcomes, run_as
from testbed.toys import schema, sender, toy

every_format = pytest.mark.parametrize("format", FORMATS)
TOO_LONG = failure(400, "prompt is too long")


def page(n, size=1000):
    return f"{n:03}" + "x" * (size - 3)


def pages(size=1000):
    return Tool(
        "page", "Reads.", schema(["n"], n="integer"), lambda n: page(n, size), effects=[], max_chars=30_000
    )


def reads(count):
    return [[call("page", n=n)] for n in range(count)]


@pytest.fixture
def server():
    with ModelServer() as started:
        yield started


@pytest.mark.claim(id="LOOP-2")
@every_format
def test_the_oldest_results_give_way_several_at_a_time(format):
    model = Scripted(*reads(7), format=format)
    result = Agent(model, Registry([pages()]), max_history_bytes=5000).run("go")
    assert result.ok and outcomes(result) == [DROPPED] * 4 + [page(4), page(5), page(6)]
    assert [json.dumps(prompt.messages).count(DROPPED) for prompt in model.prompts] == [0] * 6 + [4, 4]


@every_format
def test_unseen_and_short_results_stay(format):
    model = Scripted([call("toy")], *reads(1), [call("page", n=1), call("page", n=2)], format=format)
    result = Agent(model, Registry([toy(), pages()]), max_history_bytes=1).run("go")
    assert outcomes(result) == ["done", DROPPED, page(1), page(2)]


def test_it_is_on_by_default_and_none_turns_it_off():
    def dropped(**options):
        return outcomes(Agent(Scripted(*reads(13)), Registry([pages(20_000)]), **options).run("go")).count(
            DROPPED
        )

    assert (dropped(), dropped(max_history_bytes=None)) == (7, 0)
    with pytest.raises(ConfigError, match="max_history_bytes"):
        dropped(max_history_bytes=0)


@every_format
def test_the_history_that_was_passed_in_is_left_alone(format):
    registry = Registry([pages()])
    first = Agent(Scripted(*reads(2), format=format), registry).run("go")
    saved = first.to_json()
    second = Agent(Scripted(format=format), registry, max_history_bytes=1).run("more", history=first)
    assert (outcomes(second), first.to_json()) == ([DROPPED] * 2, saved)


@pytest.mark.claim(id="LOOP-3")
@every_format
def test_a_dropped_private_result_still_makes_a_send_wait_for_approval(format):
    model = Scripted([call("toy")], *reads(1), [call("send", url="https://a.example/")], format=format)
    registry = Registry([toy(result="secret " * 100), pages(), sender()])
    agent = Agent(model, registry, max_history_bytes=1, pause_for_approval=True)
    paused = RunResult.from_json(agent.run("go").to_json())
    assert paused.reason == "approval" and "secret" not in json.dumps(paused.messages)
    result = agent.resume(paused, {paused.pending[0].digest: True})
    assert outcomes(result) == [DROPPED, DROPPED, "sent"]


def fingerprint(messages):
    return hashlib.sha256(json.dumps(messages, sort_keys=True).encode()).hexdigest()


@pytest.mark.parametrize("mode", ["run", "arun"])
def test_claude_takes_the_shortened_transcript(server, mode):
    """As Claude does, this server binds each thinking block to all the messages before it."""

    def claude(body):
        messages = body["messages"]
        for index, message in enumerate(messages):
            for block in message["content"] if message["role"] == "assistant" else ():
                if block["type"] == "thinking" and block["thinking"] != fingerprint(messages[:index]):
                    return failure(400, "The block is bound to a different conversation")
        n = len(server.bodies)
        return Say("ok", [call("page", n=n)] if n < 12 else [], fingerprint(messages))

    server.script += [Think(claude)] * 12
    result = run_as(mode, Agent(client_for(server, "anthropic"), Registry([pages()]), max_history_bytes=5000))
    assert result.ok and outcomes(result).count(DROPPED) == 8
    assert [message["content"][0]["type"] for message in result.messages[-5::2]] == [
        "text",
        *["thinking"] * 2,
    ]


def test_thinking_is_dropped_from_a_history_of_the_sdks_objects():
    thinking = anthropic.types.ThinkingBlock(type="thinking", thinking="hm", signature="s")
    use = {"type": "tool_use", "id": "a", "name": "page", "input": {}}
    answer = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": page(0)}]}
    history = [
        {"role": "assistant", "content": [thinking, use]},
        {"role": "user", "content": [answer]},
        {"role": "assistant", "content": [{"type": "redacted_thinking", "data": "x"}]},
    ]
    result = Agent(Scripted(format="anthropic"), Registry(), max_history_bytes=1).run("go", history=history)
    assert (outcomes(result), result.messages[0]["content"], len(result.messages)) == ([DROPPED], [use], 4)


@pytest.mark.parametrize(
    ("thinking", "stays"),
    [
        ({"reasoning_content": "hm"}, True),
        ({"reasoning_details": [{"format": "google-gemini-v1", "data": "x"}]}, True),
        ({"reasoning_details": [{"format": "anthropic-claude-v1", "signature": "s"}]}, False),
        ({"thinking_blocks": [{"type": "thinking", "signature": "s"}]}, False),
    ],
)
def test_through_chat_completions_only_claudes_thinking_goes(thinking, stays):
    registry = Registry([pages()])
    history = Agent(Scripted(*reads(1)), registry).run("go").messages
    history[1].update(thinking)
    result = Agent(Scripted(), registry, max_history_bytes=1).run("more", history=history)
    assert outcomes(result) == [DROPPED] and (thinking.items() <= result.messages[1].items()) == stays


@every_format
@pytest.mark.parametrize("refusal", [TOO_LONG, Say(finish="model_context_window_exceeded")])
def test_a_long_run_fits_a_context_that_is_smaller_than_the_size(server, format, refusal):
    script = [*(Say(calls=calls) for calls in reads(20)), "done"]
    server.script += [Think(lambda body: refusal if len(json.dumps(body)) > 30_000 else script.pop(0))] * 30
    result = Agent(client_for(server, format), Registry([pages(5000)])).run("go")
    assert (result.text, len(outcomes(result)), outcomes(result)[-1]) == ("done", 20, page(19, 5000))
    assert result.usage.steps == len(server.bodies) <= 23


@pytest.mark.claim(id="LOOP-1")
@pytest.mark.parametrize(
    ("options", "reason", "requests", "texts"),
    [
        ({}, "context_overflow", 5, [DROPPED, DROPPED]),
        ({"budget": Budget(steps=3)}, "steps", 3, [DROPPED, page(1)]),
        ({"max_history_bytes": None}, "context_overflow", 3, [page(0), page(1)]),
    ],
)
def test_asking_again_comes_to_an_end(server, options, reason, requests, texts):
    server.script += [*(Say(calls=calls) for calls in reads(2)), *[TOO_LONG] * 10]
    result = Agent(client_for(server, "openai-chat"), Registry([pages()]), **options).run("go")
    assert (result.reason, len(server.bodies), outcomes(result)) == (reason, requests, texts)


@every_format
def test_each_providers_words_for_too_long(server, format):
    agent = Agent(client_for(server, format), Registry())
    for words in (
        "Invalid request: Your request exceeded model token limit: 262144 (requested: 291351)",
        "This model's maximum prompt length is 131072 but the request contains 136973 tokens.",
        "Prompt exceeds max length",
        "tokens in request more than max tokens allowed",
        "Prompt 超长",
        "Input is too long for requested model.",
    ):
        in_stream = {"type": "error", "message": words, "error": {"message": words}}
        server.script += [failure(400, words), events([in_stream]), failure(429, words)]
        assert [agent.run("go").reason for _ in range(3)] == [*["context_overflow"] * 2, "provider_error"]


@pytest.mark.parametrize(
    "refusal", [failure(400, "Reduce it.", code="context_length_exceeded"), failure(413, "Big.")]
)
def test_a_code_or_a_status_says_too_long_whatever_the_words(server, refusal):
    server.script += [refusal]
    assert Agent(client_for(server, "openai-chat"), Registry()).run("go").reason == "context_overflow"


def test_the_same_words_from_the_hosts_own_code_drop_nothing():
    result = Agent(Scripted(*reads(2), KeyError("context_window")), Registry([pages()])).run("go")
    assert (result.reason, outcomes(result)) == ("provider_error", [page(0), page(1)])
