"""The three clients, through their SDKs, against a scripted server."""

import asyncio
import json
import pickle
import sys
import threading

import anthropic
import openai
import pytest

from safetools import Agent, ConfigError, Registry, calculator_tool
from safetools.adapters.formats import FORMATS
from safetools.agent import AnthropicMessages, OpenAIChat, OpenAIResponses, TextDelta
from testbed.model import ModelServer, Say, call, delta, events, failure, render, whole
from testbed.scripted import MODES, client_for, outcomes, run_as
from testbed.toys import schema, toy

every_format = pytest.mark.parametrize("format", FORMATS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(autouse=True)
def _no_keys(monkeypatch):
    for prefix in ("OPENAI", "ANTHROPIC"):
        for name in ("API_KEY", "BASE_URL", "AUTH_TOKEN"):
            monkeypatch.delenv(f"{prefix}_{name}", raising=False)


@pytest.fixture
def server():
    with ModelServer() as started:
        yield started


def run(server, *script, format="openai-chat", mode="run", tool=None, **options):
    server.script += script
    registry = Registry([tool or calculator_tool()])
    return run_as(mode, Agent(client_for(server, format, **options), registry, system="Be brief."))


def add(n, **options):
    return call("calculator", expression=f"{n}+1", **options)


@every_format
def test_one_client_serves_every_mode_and_several_event_loops(server, format):
    agent = Agent(client_for(server, format), Registry([calculator_tool()]), system="Be brief.")
    transcripts = []
    for mode in MODES:
        server.script += [
            Say("我来算", [add(1, id="a"), add(2, id="b")], "thinking it over"),
            "It is 2 and 3.",
        ]
        result = run_as(mode, agent)
        assert (result.text, outcomes(result), result.usage.tokens) == ("It is 2 and 3.", ["2", "3"], 30)
        transcripts.append(result.messages)
    assert all(transcript == transcripts[0] for transcript in transcripts)
    assert [body["stream"] for body in server.bodies[::2]] == [True] * 4
    assert all("Be brief." in json.dumps(body) and body["model"] == "m" for body in server.bodies)


@streamed_or_not
def test_reasoning_goes_back_unchanged(server, stream):
    for format in FORMATS:
        run(server, Say(calls=[add(1)], reasoning="想一想 more"), "ok", format=format, stream=stream)
    chat, responses, messages = server.bodies[1::2]
    assert chat["messages"][2]["reasoning_content"] == "想一想 more"
    assert responses["input"][1] == {
        "type": "reasoning",
        "id": "rs_1",
        "summary": [],
        "encrypted_content": "想一想 more",
    }
    thinking = {"type": "thinking", "thinking": "想一想 more", "signature": "signed"}
    assert messages["messages"][1]["content"][0] == thinking


@pytest.mark.claim(id="LOOP-2")
@every_format
@streamed_or_not
def test_empty_repeated_and_restarting_ids(server, format, stream):
    first = Say(calls=[add(0, id=""), add(1, id="0"), add(2, id="0")])
    result = run(server, first, Say(calls=[add(3, id="0")]), "ok", format=format, stream=stream)
    assert (result.ok, outcomes(result)) == (True, ["1", "2", "3", "4"])


@pytest.mark.claim(id="LOOP-5")
@every_format
@streamed_or_not
@pytest.mark.parametrize("arguments", ["", "{}", '{"n": 1'])
def test_a_call_cut_by_the_length_limit_is_not_run(server, format, stream, arguments):
    tool, say = (
        toy(parameters=schema(n="integer")),
        Say(calls=[call("toy", n=7), call("toy", arguments)], cut=True),
    )
    result = run(server, say, "ok", format=format, stream=stream, tool=tool)
    assert (result.ok, outcomes(result), tool.func.calls) == (True, ["done", "call.cut_off"], [{"n": 7}])


@pytest.mark.claim(id="LOOP-5")
@every_format
def test_a_stream_that_breaks_off_runs_nothing(server, format):
    tool = toy()
    _, chunks = render(format, Say(calls=[call("toy")]))
    result = run(server, events(chunks[:-2]), format=format, mode="stream", tool=tool)
    assert (result.reason, outcomes(result), tool.func.calls) == ("provider_error", [], [])


@every_format
@pytest.mark.parametrize(
    ("say", "reason"),
    [
        (Say("Half an ans", cut=True), "length"),
        (Say(), "answered"),
        (Say(reasoning="hm", cut=True), "length"),
    ],
)
def test_the_conversation_goes_on_after_a_short_or_empty_reply(server, format, say, reason):
    server.script += [say, "ok"]
    agent = Agent(client_for(server, format), Registry())
    first = agent.run("go")
    assert (first.reason, first.text, agent.run("more", history=first).text) == (reason, say.text, "ok")
    assert "tools" not in server.bodies[0]


@every_format
def test_malformed_calls_are_not_replayed(server, format):
    calls = [call("calculator", '{"expression": '), call("no such.tool"), call("calculator", '{"a": 1e999}')]
    fenced = call("calculator", '```json\n{"expression": "1+1"}\n```')
    result = run(server, Say(calls=[*calls, fenced]), "ok", format=format, mode="stream")
    assert result.ok and outcomes(result) == [
        "call.invalid_json",
        "call.unknown_tool",
        "call.invalid_json",
        "2",
    ]
    assert "1+1" in json.dumps(server.bodies[1]) and "```" not in json.dumps(server.bodies[1])


def piece(arguments, name=None, id=None, index=0, **extra):
    return delta(
        tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}, **extra}]
    )


ONE, TWO, NAME = '{"expression": "1"}', '{"expression": "2"}', "calculator"
STREAMS = {
    "index always 0": [piece(ONE[:5], NAME, "a"), piece(ONE[5:]), piece("", NAME, "b"), piece(TWO)],
    "no index or id": [piece(ONE, NAME, index=None), piece(TWO, NAME, index=None)],
    "one id for all": [piece("", NAME, "a"), piece(ONE), piece("", NAME, "a"), piece(TWO)],
    "head repeated": [
        piece(part, NAME, key) for key, text in (("a", ONE), ("b", TWO)) for part in (text, "")
    ],
    "interleaved": [
        piece(ONE[:5], NAME, "a"),
        piece(TWO[:5], NAME, "b", 1),
        piece(ONE[5:]),
        piece(TWO[5:], index=1),
    ],
    "name in pieces": [piece("", "calc", "a"), piece(ONE, "ulator"), piece(json.loads(TWO), NAME, "b")],
}


@pytest.mark.parametrize("chunks", STREAMS.values(), ids=STREAMS)
def test_streams_as_real_servers_send_them(server, chunks):
    assert outcomes(run(server, events([*chunks, delta("stop")]), "ok", mode="stream")) == ["1", "2"]


def test_braces_and_halves_of_characters_do_not_split_a_call(server):
    tool = toy(parameters=schema(text="string"))
    chunks = [piece('{"text": "{}', "toy", "a"), piece("{}\ud83d"), piece('\ude00"}'), delta("tool_calls")]
    run(server, events(chunks), "ok", mode="stream", tool=tool)
    assert tool.func.calls == [{"text": "{}{}😀"}]


def test_two_objects_in_one_call_are_refused_not_split(server):
    chunks = [piece("", NAME, "a"), piece(ONE), piece(TWO), delta("tool_calls")]
    assert outcomes(run(server, events(chunks), "ok", mode="stream")) == ["call.invalid_json"]


def test_a_history_of_the_sdks_own_objects(server):
    server.script.append("ok")
    blocks = [anthropic.types.TextBlock(type="text", text="Hello")]
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": blocks}]
    result = Agent(client_for(server, "anthropic"), Registry()).run("go", history=history)
    assert json.loads(result.to_json())["messages"][1]["content"] == [{"type": "text", "text": "Hello"}]


def test_finish_reason_stop_with_calls_and_a_signature_on_the_call(server):
    signature = {"google": {"thought_signature": "abc"}}
    response, _ = render("openai-chat", Say(calls=[add(1)]))
    response["choices"][0]["finish_reason"] = "stop"
    response["choices"][0]["message"]["tool_calls"][0]["extra_content"] = signature
    assert outcomes(run(server, whole(response), "ok")) == ["2"]
    run(server, events([piece(ONE, NAME, "a", extra_content=signature), delta("stop")]), "ok", mode="stream")
    assert [body["messages"][2]["tool_calls"][0]["extra_content"] for body in server.bodies[1::2]] == [
        signature
    ] * 2


def test_unknown_fields_of_a_stream_are_put_together(server):
    chunks = [delta(reasoning_details=[{"n": n}], extra={"note": str(n), "last": n}) for n in (1, 2)]
    (_, message) = run(server, events([*chunks, delta("stop", content="ok")]), mode="stream").messages
    assert (message["reasoning_details"], message["extra"]) == (
        [{"n": 1}, {"n": 2}],
        {"note": "12", "last": 2},
    )


@pytest.mark.parametrize(
    "last",
    [
        {"type": "error", "code": "server_error", "message": "oops"},
        {"type": "response.failed", "response": {"status": "failed", "error": {"message": "oops"}}},
    ],
)
def test_a_response_that_fails_in_mid_stream(server, last):
    result = run(server, events([last]), format="openai-responses", mode="stream")
    assert result.reason == "provider_error" and "oops" in str(result.error)


def test_a_stream_may_end_with_its_totals_alone(server):
    _, chunks = render("openai-chat", Say("hello"))
    assert run(server, events([*chunks[:-2], chunks[-1]]), mode="stream").text == "hello"


@every_format
@pytest.mark.parametrize("mode", ["stream", "astream"])
def test_a_server_that_ignores_the_request_to_stream(server, format, mode):
    assert run(server, whole(render(format, Say("hello"))[0]), format=format, mode=mode).text == "hello"


def test_streaming_can_be_turned_off(server):
    server.script.append("hello there")
    assert next(
        iter(Agent(client_for(server, "openai-chat", stream=False), Registry()).stream("go"))
    ) == TextDelta("hello there")
    assert server.bodies[0]["stream"] is False and "stream_options" not in server.bodies[0]


@every_format
@pytest.mark.parametrize("mode", MODES)
def test_every_mode_works_without_streaming(server, format, mode):
    result = run(server, Say(calls=[add(1)]), "ok", format=format, mode=mode, stream=False)
    assert (result.text, outcomes(result), server.bodies[0]["stream"]) == ("ok", ["2"], False)


@pytest.mark.parametrize("mode", ["run", "arun"])
def test_run_takes_a_max_tokens_that_anthropics_sdk_only_streams(server, mode):
    assert run(server, "ok", format="anthropic", mode=mode, max_tokens=64_000).text == "ok"


def test_text_arrives_before_the_reply_ends_and_stopping_hangs_up(server):
    release = threading.Event()
    server.script += [Say("a long answer, in pieces", midway=lambda: release.wait(20)), "ok"]
    agent = Agent(client_for(server, "openai-chat"), Registry())
    stream = agent.stream("go")
    assert next(iter(stream)) == TextDelta("a lo")
    assert agent.run("again", history=stream.stop()).text == "ok" and server.connections == 2
    release.set()


@every_format
@pytest.mark.parametrize(
    ("route", "reason"),
    [
        (failure(500, "oops"), "provider_error"),
        (whole({"hello": 1}), "provider_error"),
        (failure(400, "This model's maximum context length is 8192 tokens."), "context_overflow"),
        (failure(400, "prompt is too long: 300000 tokens > 200000 maximum"), "context_overflow"),
    ],
)
def test_a_failing_provider_keeps_the_transcript(server, format, route, reason):
    result = run(server, Say(calls=[add(1)]), route, format=format)
    assert (result.reason, outcomes(result)) == (reason, ["2"])
    assert str(pickle.loads(pickle.dumps(result)).error) == str(result.error)


@pytest.mark.parametrize(
    ("format", "change"),
    [
        ("openai-chat", lambda response: response["choices"][0].update(finish_reason="content_filter")),
        (
            "openai-responses",
            lambda response: response["output"][0].update(content=[{"type": "refusal", "refusal": "No"}]),
        ),
        ("anthropic", lambda response: response.update(stop_reason="refusal")),
    ],
)
def test_a_filtered_reply_is_not_an_answer(server, format, change):
    response, _ = render(format, Say("No"))
    change(response)
    result = run(server, whole(response), format=format)
    assert (result.reason, result.text) == ("filtered", "No")


def test_options_and_strict_reach_the_server(server):
    run(server, "ok", strict=True, temperature=0, extra_body={"enable_thinking": False})
    (body,) = server.bodies
    assert (body["temperature"], body["enable_thinking"], body["tools"][0]["function"]["strict"]) == (
        0,
        False,
        True,
    )


@pytest.mark.claim(id="KEY-2")
def test_responses_are_not_stored_unless_asked(server):
    run(server, "ok", format="openai-responses")
    run(server, "ok", format="openai-responses", mode="stream")
    run(server, "ok", format="openai-responses", store=True)
    assert [body["store"] for body in server.bodies] == [False, False, True]


@pytest.mark.parametrize(
    ("model", "sdk", "name"),
    [
        (OpenAIChat, openai, "OpenAI"),
        (OpenAIResponses, openai, "OpenAI"),
        (AnthropicMessages, anthropic, "Anthropic"),
    ],
)
def test_the_users_own_client(server, model, sdk, name):
    server.script += ["one", "two", "three"]
    where = {"base_url": server.base_url if sdk is openai else server.url(""), "api_key": "k"}
    with getattr(sdk, name)(**where) as client:
        agent = Agent(model("m", client=client), Registry())
        assert (agent.run("go").text, run_as("astream", agent).text) == ("one", "two")

    async def main():
        async with getattr(sdk, f"Async{name}")(**where) as client:
            agent = Agent(model("m", client=client), Registry())
            with pytest.raises(ConfigError, match="arun"):
                agent.run("go")
            return await agent.arun("go")

    assert asyncio.run(main()).text == "three"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"previous_response_id": "r"}, "keeps the transcript"),
        ({"extra_body": {"conversation": "c"}}, "keeps the transcript"),
        ({"temprature": 0}, "temprature"),
        ({"client": object()}, "either client"),
    ],
)
def test_wrong_options_fail_at_once(server, options, message):
    with pytest.raises(ConfigError, match=message):
        client_for(server, "openai-responses", **options)


def test_a_missing_key_or_sdk_is_named(monkeypatch):
    with pytest.raises(ConfigError, match="OPENAI_API_KEY"):
        OpenAIChat("m")
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[anthropic\]'"):
        AnthropicMessages("m", api_key="k")


STOPPED = {
    "content_filter": "filtered",
    "refusal": "filtered",
    "sensitive": "filtered",
    "schema_enforcement_failed": "filtered",
    "network_error": "provider_error",
    "insufficient_system_resource": "provider_error",
    "server_timeout": "provider_error",
    "never heard of": "provider_error",
}


@pytest.mark.claim(id="LOOP-5")
@every_format
@streamed_or_not
def test_a_stopped_reply_is_no_answer_and_runs_no_call(server, format, stream):
    tool = toy()
    agent = Agent(client_for(server, format, stream=stream), Registry([tool]))
    for finish, reason in STOPPED.items():
        for calls in ([], [call("toy"), call("toy")]):
            server.script += [Say("So", calls, finish=finish), "ok"]
            result = agent.run("go")
            assert (result.reason, tool.func.calls) == (reason, [])
            if reason == "filtered":
                assert (result.text, outcomes(result)) == ("So", ["call.reply_stopped"] * len(calls))
            else:
                assert finish in str(result.error) and len(result.messages) == 1
            assert agent.run("more", history=result).text == "ok"


@pytest.mark.claim(id="LOOP-5")
def test_a_refusal_or_a_filter_counts_whatever_the_last_finish_reason(server):
    tool, head = toy(), piece("{}", "toy", "a")
    response, _ = render("openai-responses", Say("No", [call("toy")]))
    response["output"][0]["content"] = [{"type": "refusal", "refusal": "No"}]
    results = [
        run(server, events([head, delta("content_filter"), delta("stop")]), tool=tool),
        run(server, events([head, delta("tool_calls", refusal="No")]), tool=tool),
        run(server, whole(response), format="openai-responses", tool=tool),
    ]
    assert ([result.reason for result in results], tool.func.calls) == (["filtered"] * 3, [])


@pytest.mark.parametrize("finish", [None, "", "eos", "eos_token", "STOP", "end_turn", "function_call"])
def test_other_ways_to_say_finished(server, finish):
    replies = [render("openai-chat", say)[0] for say in (Say(calls=[add(1)]), Say("ok"))]
    for response in replies:
        response["choices"][0]["finish_reason"] = finish
    result = run(server, *map(whole, replies))
    assert (result.reason, outcomes(result)) == ("answered", ["2"])


def test_the_word_null_is_no_finish_reason(server):
    assert run(server, events([delta("null", content="o"), delta("stop", content="k")])).ok
    assert run(server, events([delta("null", content="o")])).reason == "provider_error"


@streamed_or_not
def test_a_paused_turn_is_sent_back_and_goes_on(server, stream):
    result = run(server, Say("Looking", finish="pause_turn"), "Found", format="anthropic", stream=stream)
    assert (result.reason, result.text, result.usage.steps) == ("answered", "Found", 2)
    paused = {"role": "assistant", "content": [{"type": "text", "text": "Looking"}]}
    assert server.bodies[1]["messages"][-1] == paused


def test_the_servers_own_streamed_call_goes_back_as_an_object(server):
    _, chunks = render("anthropic", Say(calls=[call("web_search", query="tea")], finish="pause_turn"))
    chunks[1]["content_block"]["type"] = "server_tool_use"
    assert run(server, events(chunks), "ok", format="anthropic").ok
    assert server.bodies[1]["messages"][-1]["content"][0]["input"] == {"query": "tea"}


@every_format
@streamed_or_not
@pytest.mark.parametrize("say", [Say(), Say(" \n"), Say(reasoning="hm"), Say(finish="content_filter")])
def test_an_empty_reply_is_not_kept(server, format, stream, say):
    assert run(server, say, format=format, stream=stream).messages == [{"role": "user", "content": "go"}]


def test_no_empty_content_is_sent_from_a_history_or_beside_a_call(server):
    server.script += [events([delta(content=""), piece(ONE, NAME, "a"), delta("tool_calls")]), "ok"]
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": ""}]
    assert (
        Agent(client_for(server, "openai-chat"), Registry([calculator_tool()])).run("go", history=history).ok
    )
    assert [message["content"] for message in server.bodies[1]["messages"]] == ["Hi", "go", None, "1"]


def test_streamed_reasoning_is_joined_by_index_and_a_repeated_name_is_not(server):
    text = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    sealed = [{"type": "reasoning.encrypted", "index": 0, "id": key, "data": "x"} for key in "ab"]
    pieces = [
        {**text, "text": "Let", "signature": ""},
        {**text, "text": "Next", "index": 1},
        {**text, "text": " me"},
        {**text, "signature": "signed"},
        *sealed,
    ]
    chunks = [delta(name="MiniMax AI", reasoning_details=[each]) for each in pieces]
    (_, message) = run(server, events([*chunks, delta("stop", content="ok", name="")])).messages
    assert message["name"] == "MiniMax AI"
    assert message["reasoning_details"] == [
        {**text, "text": "Let me", "signature": "signed"},
        {**text, "text": "Next", "index": 1},
        *sealed,
    ]


@pytest.mark.parametrize("format", ["openai-chat", "openai-responses"])
@pytest.mark.parametrize(("total", "output"), [(915, 905), (15, 5), (0, 5), (None, 5)])
def test_thinking_that_shows_only_in_the_total_is_charged(server, format, total, output):
    response, _ = render(format, Say("ok", tokens=(10, 5)))
    response["usage"]["total_tokens"] = total
    usage = run(server, whole(response), format=format).usage
    assert (usage.input_tokens, usage.output_tokens) == (10, output)


def test_anthropic_is_asked_to_cache_unless_told_otherwise(server):
    run(server, "ok", format="anthropic")
    run(server, "ok", format="anthropic", cache_control=anthropic.omit)
    assert (
        server.bodies[0]["cache_control"] == {"type": "ephemeral"} and "cache_control" not in server.bodies[1]
    )
