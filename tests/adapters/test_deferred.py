"""Approvals through Pydantic AI's deferred tools."""

import pydantic_ai
import pytest
from pydantic_ai import DeferredToolRequests, ToolDenied
from pydantic_ai.messages import ModelMessagesTypeAdapter

from safetools import Registry
from safetools.adapters.pydantic_ai import as_toolset
from testbed.frameworks import call, pydantic_model, pydantic_run
from testbed.toys import read_log, sender, toy

pytestmark = pytest.mark.claim(id="ADAPT-6")
URL = "https://site.example/page"
READ, SEND = call("read"), call("send", url=URL)


@pytest.fixture
def registry(tmp_path):
    tools = [sender(), toy("read", effects=["private"]), toy("peek", effects=["private"], approval=True)]
    return Registry(tools, log=tmp_path / "log", approver=lambda request: True)


def run(registry, script, paused=None, **answers):
    """Each run has a new conversation and a history from JSON, as in another process."""
    toolset = as_toolset(registry.conversation(), defer_approval=True)
    agent = pydantic_ai.Agent(
        pydantic_model(script), toolsets=[toolset], output_type=[str, DeferredToolRequests]
    )
    if paused is None:
        return agent.run_sync("Go.")
    history = ModelMessagesTypeAdapter.validate_json(paused.all_messages_json())
    return agent.run_sync(
        message_history=history, deferred_tool_results=paused.output.build_results(**answers)
    )


def test_a_held_call_waits_and_its_approval_covers_no_other(registry, tmp_path):
    paused = run(registry, [[READ], [SEND]])
    (waiting,) = paused.output.approvals
    assert URL in paused.output.metadata[waiting.tool_call_id]["question"]
    assert registry.tools[0].func.calls == []

    again = run(registry, [[SEND]], paused, approve_all=True, answered_by={waiting.tool_call_id: "ann"})
    assert (len(again.output.approvals), registry.tools[0].func.calls) == (1, [{"url": URL}])
    decisions = [
        (line["decision"], line.get("by")) for line in read_log(tmp_path / "log") if "decision" in line
    ]
    assert decisions == [("allowed", None), ("held", None), ("approved", "ann"), ("held", None)]


def test_a_denied_call_never_runs_and_makes_nothing_private(registry):
    paused = run(registry, [[call("peek")]])
    denial = {paused.output.approvals[0].tool_call_id: ToolDenied("Not today.")}
    result = run(registry, [[SEND]], paused, approvals=denial)
    assert (pydantic_run(result).texts, registry.tools[2].func.calls) == (["Not today.", "sent"], [])


def test_a_call_that_needs_no_approval_is_not_deferred(registry):
    assert run(registry, [[SEND, READ]]).output == "ok"
