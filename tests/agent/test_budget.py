import threading
import time

import pytest

from safetools import (
    Agent,
    Budget,
    ConfigError,
    Registry,
    Tool,
    ToolResult,
    Workspace,
    file_tools,
    python_tool,
)
from testbed.model import ModelServer, Say, call
from testbed.scripted import MODES, Scripted, client_for, outcomes, run_as
from testbed.toys import schema, toy

pytestmark = pytest.mark.claim(id="LOOP-1")
NUMBERED = schema(n="integer")


def run(script, tool=None, **limits):
    return Agent(
        Scripted(*script), Registry([tool or toy(parameters=NUMBERED)]), budget=Budget(**limits)
    ).run("go")


def turns(count):
    return [[call("toy", n=n)] for n in range(count)]


@pytest.mark.parametrize(("limit", "reason"), [(3, "steps"), (4, "answered")])
def test_steps(limit, reason):
    result = run(turns(3), steps=limit)
    assert (result.reason, result.usage.steps, outcomes(result)) == (reason, limit, ["done"] * 3)


def test_the_default_budget_ends_an_endless_model():
    assert run(turns(40)).usage.steps == 30
    assert outcomes(run([[call("toy", n=n) for n in range(300)]])).count("done") == 200


@pytest.mark.parametrize(
    ("limit", "reason", "last"), [(2, "calls", "call.over_budget"), (3, "answered", "done")]
)
def test_calls_count_refused_ones(limit, reason, last):
    result = run([[call("toy", n=1), call("nope"), call("toy", n=2)]], calls=limit)
    assert (result.reason, outcomes(result)) == (reason, ["done", "call.unknown_tool", last])


@pytest.mark.parametrize(("limit", "steps"), [(40, 2), (41, 3)])
def test_no_request_is_made_that_the_tokens_cannot_cover(limit, steps):
    result = run(turns(9), tokens=limit)  # each takes 10 in and 5 out
    assert (result.reason, result.usage.steps, result.usage.tokens) == ("tokens", steps, 15 * steps)


def test_tokens_are_estimated_if_the_server_counts_none():
    result = run([Say("x" * 3000, calls, tokens=(0, 0)) for calls in turns(9)], tokens=2500)
    assert (result.reason, result.usage.steps) == ("tokens", 2)


@pytest.mark.parametrize(("limit", "written"), [(11, 1), (12, 2)])
def test_bytes_are_checked_before_they_are_written(limit, written):
    tool = toy(parameters=schema(path="string", content="string"), unlogged=["content"])
    result = run([[call("toy", path=path, content="中文") for path in "ab"]], tool, bytes_written=limit)
    assert (len(tool.func.calls), result.usage.bytes_written) == (written, 6 * written)
    assert result.reason == ("answered" if written == 2 else "bytes_written")


def test_a_file_that_would_pass_the_budget_is_never_written(tmp_path):
    root = tmp_path / "a" / "b" / "work"
    root.mkdir(parents=True)
    model = Scripted([call("write_file", path=name, content="中文") for name in ("a.txt", "b.txt")])
    result = Agent(model, Registry(file_tools(root, write=True)), budget=Budget(bytes_written=11)).run("go")
    assert (result.reason, result.usage.bytes_written) == ("bytes_written", 6)
    assert sorted(path.name for path in root.iterdir()) == [".safetools", "a.txt"]


def test_what_a_tool_says_it_wrote_is_what_counts():
    tool = toy(parameters=NUMBERED, result=ToolResult("done", details={"bytes_written": 60}))
    result = run(turns(5), tool, bytes_written=100)
    assert (result.reason, result.usage.bytes_written, len(tool.func.calls)) == ("bytes_written", 120, 2)


def test_reads_and_failed_writes_cost_no_bytes():
    assert run(turns(2), toy(parameters=NUMBERED, effects=()), bytes_written=0).ok
    assert run(turns(2), toy(parameters=NUMBERED, result=OSError()), bytes_written=1).ok


@pytest.mark.parametrize("result", ["done", KeyError("a crash has a new reference each time")])
def test_three_identical_calls_with_identical_results_end_the_run(result):
    tool = toy(parameters=NUMBERED, result=result)
    script = [[call("toy", '{"n": 1}')], [call("toy", '{"n":"1"}')], [call("toy", n=1), call("toy", n=2)]]
    ended = run(script, tool)
    assert (ended.reason, len(tool.func.calls), outcomes(ended)[-1]) == ("repeated", 3, "call.repeated")


def test_polling_and_alternating_are_not_repeats():
    counter = iter(range(9))
    assert run([[call("toy")]] * 6, Tool("toy", "Polls.", schema(), lambda: next(counter))).ok
    assert run([[call("toy", n=n)] for n in (1, 1, 2, 1, 1)]).ok


@pytest.mark.parametrize("mode", MODES)
def test_time_cuts_a_stalled_server_short(mode):
    release = threading.Event()
    with ModelServer([Say("a long answer", midway=lambda: release.wait(20))]) as server:
        result = run_as(
            mode, Agent(client_for(server, "openai-chat"), Registry(), budget=Budget(seconds=0.2))
        )
        release.set()
        for thread in threading.enumerate():  # or the request that was given up would outlive its server
            if thread.name == "safetools-job":
                thread.join()
    assert (result.reason, result.messages) == ("seconds", [{"role": "user", "content": "go"}])
    assert 0.19 < result.usage.seconds < 15


@pytest.mark.parametrize("mode", ["run", "arun"])
def test_time_gives_up_a_read_but_waits_for_a_write(mode):
    release = threading.Event()
    read = Tool("slow", "Reads.", schema(), lambda: release.wait(20), effects=())
    write = Tool("slow", "Writes.", schema(), lambda: time.sleep(0.55) or "written")
    for tool, first in ((read, "call.cancelled"), (write, "written")):
        agent = Agent(
            Scripted([call("slow"), call("toy")]), Registry([tool, toy()]), budget=Budget(seconds=0.5)
        )
        result = run_as(mode, agent)
        assert (result.reason, outcomes(result)) == ("seconds", [first, "call.over_budget"])
    release.set()


@pytest.mark.parametrize("mode", ["run", "arun"])
def test_a_models_own_timeout_is_not_the_budgets(mode):
    agent = Agent(Scripted(TimeoutError()), Registry(), budget=Budget(seconds=60))
    assert run_as(mode, agent).reason == "provider_error"


@pytest.mark.parametrize(
    "limit",
    [{"steps": 0}, {"steps": None}, {"calls": -1}, {"tokens": 1.5}, {"seconds": 0}, {"bytes_written": "1"}],
)
def test_a_bad_budget_names_its_key(limit):
    with pytest.raises(ConfigError, match=next(iter(limit))):
        Budget(**limit)


@pytest.mark.claim(id="LOOP-1")
def test_code_cannot_write_past_the_budget(tmp_path):
    def write(name):
        return [call("run_python", code=f"open({name!r}, 'w').write('x' * 600)")]

    with Registry([python_tool(Workspace(tmp_path, write=True))]) as registry:
        result = Agent(Scripted(write("a"), write("b")), registry, budget=Budget(bytes_written=1_000)).run(
            "go"
        )
    assert outcomes(result)[1] == "call.over_budget"
    assert [(tmp_path / name).exists() for name in "ab"] == [True, False]
