"""The calls that a tool makes count against the run that called it."""

import threading

import pytest

from safetools import Agent, Budget, Registry, Tool
from testbed.model import call
from testbed.scripted import Scripted, outcomes, run_as
from testbed.toys import schema, toy

pytestmark = pytest.mark.claim(id="LOOP-1")


def looping(inner, **options):
    """A registry with `inner`, and a tool `loop` that calls it `times` times and returns the codes."""

    def loop(context, times, text=None):
        return " ".join(context.call(inner.name, {"text": text}).code or "ok" for _ in range(times))

    parameters = schema(["times"], times="integer", text="string")
    outer = Tool("loop", "Loop.", parameters, loop, effects=inner.effects, context=True, calls=[inner.name])
    return Registry([inner, outer], **options)


def inner(**options):
    return toy("inner", schema(text="string"), **{"effects": [], **options})


@pytest.mark.parametrize("mode", ["run", "arun"])
def test_they_count_as_calls(mode):
    tool = inner()
    model = Scripted([call("loop", times=20), call("loop", times=21)])
    result = run_as(mode, Agent(model, looping(tool), budget=Budget(calls=30)))
    assert (result.reason, result.usage.calls, len(tool.func.calls)) == ("calls", 30, 28)


def test_their_writes_count():
    tool = inner(effects=["writes"])
    model = Scripted([call("loop", times=4, text="x" * 100)])
    result = Agent(model, looping(tool), budget=Budget(bytes_written=250)).run("go")
    assert (result.reason, outcomes(result)) == ("bytes_written", ["ok ok call.over_budget call.over_budget"])


def test_the_runs_deadline_ends_a_slow_one_inside_a_writing_call():
    release = threading.Event()
    slow = Tool("slow", "Wait.", schema(), lambda: release.wait(20), effects=[])

    def outer(context):
        return " ".join(context.call("slow").code or "ok" for _ in range(2))

    tools = [slow, Tool("outer", "Call.", schema(), outer, effects=["writes"], context=True, calls=["slow"])]
    try:
        result = Agent(Scripted([call("outer")]), Registry(tools), budget=Budget(seconds=1)).run("go")
    finally:
        release.set()
    assert (result.reason, outcomes(result)) == ("seconds", ["tool.timeout call.over_budget"])


def test_only_the_models_own_repeats_end_a_run():
    assert Agent(Scripted([call("loop", times=9)]), looping(inner())).run("go").ok
    assert Agent(Scripted(*[[call("loop", times=1)]] * 5), looping(inner())).run("go").reason == "repeated"


@pytest.mark.parametrize(("pause", "outcome"), [(False, "ok"), (True, "call.approval_required")])
def test_one_that_needs_approval_asks_the_approver_unless_the_run_would_pause(pause, outcome):
    registry = looping(inner(approval=True), approver=lambda request: True)
    result = Agent(Scripted([call("loop", times=1)]), registry, pause_for_approval=pause).run("go")
    assert (result.reason, outcomes(result)) == ("answered", [outcome])
