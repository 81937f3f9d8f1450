import asyncio
import json
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from safetools import TRUST_ORIGIN, Agent, Budget, ConfigError, Registry, RunResult
from safetools.adapters.formats import FORMATS
from testbed.model import Say, call
from testbed.scripted import Scripted, outcomes, run_as
from testbed.toys import read_log, schema, sender, toy

pytestmark = pytest.mark.claim(id="LOOP-4")
ROOT = Path(__file__).parents[2]
VERSION_1 = ROOT / "tests" / "data" / "paused-run-v1.json"
URL = "https://a.example/page"


@pytest.fixture
def pay():
    return toy("pay", schema(amount="integer"), "paid", approval=True)


def pausing(tools, *script, format="openai-chat", **options):
    return Agent(Scripted(*script, format=format), Registry(tools), pause_for_approval=True, **options)


def answering(paused, answer=True):
    return {request.digest: answer for request in paused.pending}


def test_the_approver_is_asked_one_call_at_a_time_on_the_callers_thread():
    asked = []

    def approver(request):
        asked.append((request.arguments["n"], threading.current_thread()))
        return request.arguments["n"] == 1

    registry = Registry([toy(parameters=schema(n="integer"), effects=(), approval=True)], approver=approver)
    model = Scripted([call("toy", n=1), call("toy", n=2)])
    assert outcomes(Agent(model, registry, budget=Budget(seconds=60)).run("go")) == ["done", "call.denied"]
    assert asked == [(1, threading.current_thread()), (2, threading.current_thread())]


@pytest.mark.parametrize("mode", ["run", "arun"])
def test_an_async_approver(mode, pay):
    async def approver(request):
        return True

    assert outcomes(run_as(mode, Agent(Scripted([call("pay")]), Registry([pay], approver=approver)))) == [
        "paid"
    ]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("carry", [lambda r: r, RunResult.to_json, lambda r: pickle.loads(pickle.dumps(r))])
@pytest.mark.parametrize(
    ("answer", "outcome"),
    [(True, "paid"), (False, "call.denied"), ("no", "call.denied"), (None, "call.denied")],
)
def test_pause_and_resume(pay, format, carry, answer, outcome):
    other = toy()
    agent = pausing([other, pay], [call("toy"), call("pay", amount="5")], format=format)
    paused = agent.run("go")
    assert (paused.reason, outcomes(paused), other.func.calls) == ("approval", ["call.held"] * 2, [])
    assert [(request.tool, request.arguments) for request in paused.pending] == [("pay", {"amount": 5})]
    result = agent.resume(carry(paused), answering(paused, answer))
    assert (result.text, outcomes(result), len(other.func.calls)) == ("done", ["done", outcome], 1)
    assert (result.usage.steps, result.usage.calls, paused.usage.steps) == (2, 2, 1)


def test_resuming_async_and_as_events(pay):
    agent = pausing([pay], [call("pay", amount=1)], [call("pay", amount=2)])
    first = agent.run("go")
    second = asyncio.run(agent.aresume(first, answering(first)))
    *events, last = agent.stream_resume(second, answering(second))
    assert (events[0].arguments, outcomes(last.result)) == ({"amount": 2}, ["paid", "paid"])


def test_an_approval_is_good_once(pay):
    same = call("pay", amount=5, id="same")
    agent = pausing([pay], [same, same], [same])
    paused = agent.run("go")
    again = agent.resume(paused, answering(paused))
    assert (len(paused.pending), again.reason, again.pending) == (1, "approval", paused.pending)
    assert outcomes(again) == ["paid", "call.approval_used", "call.held"] and len(pay.func.calls) == 1


def test_an_approval_does_not_cover_other_arguments_under_the_same_id(pay):
    agent = pausing([pay], [call("pay", amount=5)])
    paused = agent.run("go")
    saved = json.loads(paused.to_json())
    saved["held"]["calls"][0]["arguments"] = '{"amount": 5000}'
    again = agent.resume(json.dumps(saved), answering(paused))
    assert (again.reason, again.pending[0].arguments, pay.func.calls) == ("approval", {"amount": 5000}, [])


def test_nothing_runs_until_every_request_has_an_answer(pay):
    agent = pausing([pay], [call("pay", amount=1), call("pay", amount=2)])
    paused = agent.run("go")
    one, two = (request.digest for request in paused.pending)
    again = agent.resume(paused, {one: True})
    assert (again.pending, pay.func.calls) == (paused.pending, [])
    assert outcomes(agent.resume(again, {one: False, two: True})) == ["call.denied", "paid"]


def test_a_no_holds_even_if_the_tool_no_longer_asks(pay):
    paused = pausing([pay], [call("pay")]).run("go")
    assert outcomes(pausing([toy("pay")]).resume(paused, answering(paused, False))) == ["call.denied"]


def test_broken_and_cut_calls_stay_so_across_a_pause(pay):
    other = toy()
    agent = pausing([pay, other], Say(calls=[call("pay"), call("toy", '{"a'), call("pay", "")], cut=True))
    paused = agent.run("go")
    result = agent.resume(paused.to_json(), answering(paused))
    assert (outcomes(result), other.func.calls) == (["paid", "call.invalid_json", "call.cut_off"], [])


def test_a_pause_can_be_abandoned(pay):
    agent = pausing([pay], [call("pay")])
    result = agent.run("never mind", history=agent.run("go"))
    assert (result.ok, outcomes(result), pay.func.calls) == (True, ["call.held"], [])


def test_a_run_with_no_calls_left_asks_for_no_approval(pay):
    assert pausing([pay], [call("pay")], budget=Budget(calls=0)).run("go").reason == "calls"


def test_the_log_shows_the_pause_and_the_approval(pay, tmp_path):
    agent = Agent(Scripted([call("pay")]), Registry([pay], log=tmp_path / "log"), pause_for_approval=True)
    paused = agent.run("go")
    agent.resume(paused.to_json(), answering(paused))
    lines = read_log(tmp_path / "log")
    assert [line.get("decision") for line in lines] == ["held", "approved", None]
    assert len({line["conversation"] for line in lines}) == 1


def test_a_trusted_origin_outlasts_the_resume():
    agent = pausing([toy(), sender()], [call("toy")], [call("send", url=URL)], [call("send", url=f"{URL}/2")])
    paused = agent.run("go")
    assert outcomes(agent.resume(paused.to_json(), answering(paused, TRUST_ORIGIN)))[1:] == ["sent", "sent"]


def test_resume_in_another_process_keeps_flow_state_and_budget():
    paused = pausing([toy(), sender()], [call("toy")], [call("send", url=URL)], budget=Budget(steps=3)).run(
        "go"
    )
    code = """
import sys
from safetools import Agent, Registry, RunResult
from testbed.model import call
from testbed.scripted import Scripted, outcomes
from testbed.toys import sender

result = RunResult.from_json(sys.stdin.read())
agent = Agent(Scripted([call("send", url="https://b.example/")]), Registry([sender()]))
for answer in (True, False):
    result = agent.resume(result, {result.pending[0].digest: answer})
print(result.reason, *outcomes(result))
"""
    output = subprocess.check_output(
        [sys.executable, "-c", code], input=paused.to_json(), text=True, cwd=ROOT
    )
    assert output == "steps done sent flow.denied\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_run_saved_in_version_1_still_resumes(encoding):
    """Never write this file again: users have runs like it waiting in their databases."""
    paused = RunResult.from_json(VERSION_1.read_text(encoding="utf-8").encode(encoding))
    (request,) = paused.pending
    assert (request.tool, request.reason, request.destination.origin) == ("send", "flow", "https://b.example")
    digest = "70c05df7972d9df128c2e73a9cc664e566f2a4667ad1f4546878a4682222e46b"
    agent = pausing([sender()], [call("send", url=URL)], claim_resume=lambda pause_id: True)  # once a case
    result = agent.resume(paused, {digest: True})
    assert (result.reason, outcomes(result), result.usage.tokens) == ("steps", ["机密", "sent", "sent"], 45)
    assert result.history.state["private"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.update(version=2), "version is 2"),
        (lambda saved: saved.pop("usage"), "no 'usage'"),
        (lambda saved: saved["usage"].update(steps=-5), "usage must be"),
        (lambda saved: saved["held"].update(length=99), "length must be"),
        (lambda saved: saved.update(pending=[1]), "cannot be opened"),
    ],
)
def test_a_damaged_save_is_refused(change, message):
    saved = json.loads(VERSION_1.read_bytes())
    change(saved)
    with pytest.raises(ConfigError, match=message):
        RunResult.from_json(json.dumps(saved))


def test_a_save_that_lost_its_state_is_private():
    saved = json.loads(VERSION_1.read_bytes())
    del saved["state"]
    assert pausing([sender()]).resume(json.dumps(saved), {}).reason == "approval"
