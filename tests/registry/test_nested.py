import asyncio
import threading
import time

import pytest

from safetools import ConfigError, Registry, Tool, ToolError
from safetools.gates.deadline import Deadline
from safetools.registry import Limits
from testbed.toys import read_log, schema, sender, toy

pytestmark = pytest.mark.claim(id="NESTED-1")

SEND = ("send", {"url": "https://a.example/"})


def caller(steps, calls, seconds=None, **options):
    """A tool that makes these calls, and returns each one's code or text."""

    def run(context):
        limit = {"deadline": Deadline.after(seconds)} if seconds else {}
        results = [context.call(*step, **options, **limit) for step in steps]
        return " ".join(each.code or each.text for each in results)

    return Tool(
        "outer", "Calls others.", schema(), run, effects=[], context=True, calls=calls, max_chars=9_000
    )


def test_each_is_judged_on_the_state_of_its_moment_and_logged_under_its_parent(tmp_path):
    send, log = sender(), tmp_path / "log"
    outer = caller([SEND, ("read",), SEND], ["send", "read"])
    registry = Registry([outer, send, toy("read", effects=["private"])], log=log)
    assert registry.call("outer") == "sent done call.approval_required"
    assert len(send.func.calls) == 1
    first, *nested, last = read_log(log)
    assert first["call"] == last["call"]
    assert [line["parent"] for line in nested] == [first["call"]] * 5


def test_only_the_listed_tools_can_be_called_and_only_with_valid_arguments():
    other = toy("other", effects=[])
    outer = caller([("other",), ("functions.other",), ("outer",), ("toy", {"x": 1})], ["toy"])
    codes = Registry([outer, other, toy(effects=[])]).call("outer").split()
    assert codes == ["call.unknown_tool"] * 3 + ["call.invalid_arguments"]
    assert other.func.calls == []


def test_a_listed_tool_must_exist():
    with pytest.raises(ConfigError, match="may call sned"):
        Registry([caller([], ["sned"]), sender()])
    with pytest.raises(ConfigError, match="may call send"):
        Registry().register(caller([], ["send"]))


def test_they_count_against_the_limits_of_their_parent():
    class One(Limits):
        left = 1

        def admit(self, call):
            self.left -= 1
            return ToolError("No more.", "call.over_budget") if self.left < 0 else None

    call = Registry([caller([("toy",)] * 2, ["toy"]), toy()]).prepare("outer")
    call.limits = One()
    assert call.run().text == "done call.over_budget"


def test_code_gets_more_than_a_model_would():
    registry = Registry([caller([("toy",)], ["toy"], max_chars=5_000), toy(result="x" * 5_000)])
    assert registry.call("outer") == "x" * 5_000


def test_the_deadline_ends_the_wait_and_no_later_call_starts():
    release, later = threading.Event(), toy("later")
    slow = Tool("slow", "Waits.", schema(), lambda: release.wait(20))
    registry = Registry([caller([("slow",), ("later",)], ["slow", "later"], seconds=0.1), slow, later])
    try:
        assert registry.call("outer") == "tool.timeout tool.timeout"
    finally:
        release.set()
    assert later.func.calls == []


def test_the_approver_is_asked_and_its_time_is_not_counted():
    outer = caller([("toy",)], ["toy"], seconds=1)
    registry = Registry([outer, toy(approval=True)], approver=lambda _: time.sleep(1.1) or True)
    assert registry.call("outer") == "done"


def test_an_async_approver_and_tool_run_on_the_callers_event_loop():
    loops = []

    async def note(_=None):
        loops.append(asyncio.get_running_loop())
        return True

    async def main():
        inner = Tool("inner", "Async.", schema(), note, approval=True)
        registry = Registry([caller([("inner",)], ["inner"], seconds=20), inner], approver=note)
        assert await registry.acall("outer") == "true"
        assert loops == [asyncio.get_running_loop()] * 2

    asyncio.run(main())
