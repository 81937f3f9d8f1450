"""A tool's images in the agent: each format, the providers' limits, and models that take none."""

import base64
import json

import pytest

from safetools import Agent, Budget, Registry, RunResult, Tool
from safetools.adapters import formats
from testbed.images import camera, picture, shown
from testbed.model import ModelServer, Say, Think, call, failure, render
from testbed.scripted import Scripted, client_for, outcomes
from testbed.toys import schema, toy

DATA = base64.b64encode(picture().data).decode()
URL = f"data:image/png;base64,{DATA}"
every_format = pytest.mark.parametrize("format", formats.FORMATS)


def look(*numbers, **more):
    return call("look", numbers=numbers, **more)


def run(format, *script, **options):
    """The result, and the pictures in each request."""
    model = Scripted(*script, format=format)
    result = Agent(model, Registry([camera()]), **options).run("go")
    return result, [shown(prompt.messages) for prompt in model.prompts]


def test_each_api_gets_the_image_in_its_own_form():
    sent = {}
    for format in formats.FORMATS:
        with ModelServer([Say(calls=[look(0), call("look", numbers=[])]), "Seen."]) as server:
            assert Agent(client_for(server, format), Registry([camera()])).run("go").text == "Seen."
        sent[format] = server.bodies[1].get("messages") or server.bodies[1]["input"]

    source = {"type": "base64", "media_type": "image/png", "data": DATA}
    assert [block["content"] for block in sent["anthropic"][-1]["content"]] == [
        [{"type": "text", "text": "A chart."}, {"type": "image", "source": source}],
        "A chart.",
    ]
    assert [item["output"] for item in sent["openai-responses"][-2:]] == [
        [{"type": "input_text", "text": "A chart."}, {"type": "input_image", "image_url": URL}],
        "A chart.",
    ]
    first, second, images = sent["openai-chat"][-3:]
    assert ("Image 1 of" in first["content"], second["content"]) == (True, "A chart.")
    assert (images["role"], images["content"][1:]) == (
        "user",
        [{"type": "image_url", "image_url": {"url": URL}}],
    )


@pytest.mark.claim(id="LOOP-3")
def test_the_message_that_carries_images_is_never_the_users_words():
    mail = toy("mail", schema(to="string"), effects=["outbound"], recipients=["to"])
    script = (
        [call("look", id="https://a.example/")],
        "seen",
        [call("mail", to="images"), call("mail", to="ann")],
    )
    agent = Agent(Scripted(*script), Registry([camera(), mail]))
    first = agent.run("ann")
    second = agent.run("go", history=json.loads(json.dumps(first.messages)))
    assert shown(first.messages) == [0]
    assert outcomes(second)[1:] == ["flow.approval_required", "done"]
    assert (second.history.state["user_words"], second.history.state["user_urls"]) == (["ann", "go"], [])


@every_format
def test_a_model_without_vision_is_told_the_type_and_size(format):
    earlier, _ = run(format, [look(1)])
    with ModelServer([Say(calls=[look(2)]), "done"]) as server:
        agent = Agent(client_for(server, format, vision=False), Registry([camera()]))
        result = agent.run("again", history=earlier)
    assert (result.ok, shown(server.bodies), shown(earlier.messages)) == (True, [], [1])
    assert "(image/png, 60 bytes) is left out" in outcomes(result)[1]


def test_a_function_can_say_that_it_has_no_vision():
    def model(messages, tools):
        return "done" if messages[-1]["role"] == "tool" else {"tool_calls": [{"function": {"name": "look"}}]}

    model.vision = False
    assert Agent(model, Registry([camera()])).run("go").text == "done"


@every_format
@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "Unexpected role 'user' after role 'tool'"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported"),
    ],
)
def test_a_refusal_of_images_does_not_end_the_run(format, status, message):
    def text_only(then):
        return Think(lambda body: failure(status, message) if shown(body) else then)

    with ModelServer([Say(calls=[look(1)]), text_only(None), text_only("No picture.")]) as server:
        result = Agent(client_for(server, format), Registry([camera()])).run("go")
    assert (result.text, result.usage.steps) == ("No picture.", 3)
    assert outcomes(result) == [
        "A chart.\n[An image is left out here: the model's provider did not take it.]"
    ]


@every_format
def test_one_bad_image_costs_no_other_and_three_refusals_end_the_sending(format):
    bad = RuntimeError("Could not process image")
    _, requests = run(format, [look(1)], [look(2)], bad, [look(3)], bad, [look(4)], bad, [look(5)])
    assert requests == [[], [1], [1, 2], [1], [1, 3], [1], [1, 4], [], []]


@pytest.mark.parametrize(("status", "requests"), [(400, 3), (401, 2), (429, 2)])
def test_another_error_still_ends_the_run(status, requests):
    with ModelServer([Say(calls=[look(1)]), *[failure(status, "no")] * 5]) as server:
        result = Agent(client_for(server, "openai-chat"), Registry([camera()])).run("go")
    assert (result.reason, len(server.bodies)) == ("provider_error", requests)


@every_format
def test_images_past_a_providers_limits_become_notes(format):
    calls = [look(99, size=4_000_000), look(98, ok=False), look(*range(15)), look(*range(15, 22))]
    result, requests = run(format, calls)
    assert requests[1] == list(range(20))
    large, failed, _, late = outcomes(result)
    assert "4,000,000 bytes) is left out: the limit is 3,932,160" in large and "left out" in failed
    assert late.count("too many came at once") == 2


@every_format
def test_a_request_never_grows_past_the_providers_size(format):
    script = [[look(n, size=3_900_000)] for n in range(5)]
    assert run(format, *script, max_history_bytes=None)[1][-2:] == [[0, 1, 2, 3], [3, 4]]


@every_format
def test_old_images_count_toward_the_history_limit_and_the_users_own_stay(format):
    model = Scripted(*([look(n)] for n in range(1, 5)), format=format)
    own = [{"type": "image_url", "image_url": {"url": URL}}]
    result = Agent(model, Registry([camera()]), max_history_bytes=50_000).run(own)
    assert [shown(prompt.messages) for prompt in model.prompts[-2:]] == [[0, 1, 2, 3], [0, 4]]
    assert outcomes(result)[:3] == ["A chart.\n[An image was dropped here to save room.]"] * 3


@every_format
def test_a_saved_run_keeps_its_images(format):
    saved = run(format, [look(7)])[0].to_json()
    model = Scripted(format=format)
    assert Agent(model, Registry([camera()])).run("more", history=RunResult.from_json(saved)).ok
    assert shown(model.prompts[0].messages) == [7]


def test_a_new_image_with_the_same_text_is_no_repeat():
    frames = iter(range(9))
    tool = Tool("look", "Look.", schema(), lambda: camera().func([next(frames)]), effects=[])
    assert Agent(Scripted(*[[call("look")]] * 4), Registry([tool])).run("go").ok
    assert run("openai-chat", *[[look(1)]] * 4)[0].reason == "repeated"


def test_an_estimate_of_tokens_does_not_count_base64():
    script = [Say(calls=[look(1, size=900_000)], tokens=(0, 0)), Say("done", tokens=(0, 0))]
    result, _ = run("openai-chat", *script, budget=Budget(tokens=20_000))
    assert result.ok and 5_000 < result.usage.tokens < 6_000


@every_format
def test_your_own_loop(format):
    reply, _ = render(format, Say(calls=[look(1)]))
    registry = Registry([camera()])
    assert shown(formats.run_calls(registry, reply)) == [1]
    assert shown(formats.run_calls(registry, reply, vision=False)) == []
