import asyncio
import contextvars
import signal
import subprocess
import sys
import threading

import pytest

from safetools import Agent, ConfigError, Registry, Tool, ToolError, calculator_tool
from safetools.adapters.formats import FORMATS
from safetools.agent import CallFinished, CallStarted, Finished, TextDelta
from safetools.agent.turn import MAX_PARALLEL
from testbed.model import Say, call
from testbed.scripted import MODES, Scripted, outcomes, run_as
from testbed.toys import read_log, schema, toy

NUMBERED = schema(n="integer")
every_mode = pytest.mark.parametrize("mode", MODES)
every_format = pytest.mark.parametrize("format", FORMATS)


def reader(func, name="read", **options):
    return Tool(name, "Reads.", NUMBERED, func, effects=(), **options)


def arithmetic(messages, tools):
    if messages[-1]["role"] == "user":
        return {"tool_calls": [{"function": {"name": "calculator", "arguments": {"expression": "6*7"}}}]}
    return f"It is {messages[-1]['content']}."


async def async_arithmetic(messages, tools):
    return arithmetic(messages, tools)


@every_mode
@pytest.mark.parametrize("model", [arithmetic, async_arithmetic])
def test_a_function_is_a_model(mode, model):
    result = run_as(mode, Agent(model, Registry([calculator_tool()])))
    assert (result.text, result.reason, result.ok, outcomes(result)) == (
        "It is 42.",
        "answered",
        True,
        ["42"],
    )


def test_importing_the_agent_imports_no_sdk():
    code = "import sys, safetools.agent; print({'openai', 'anthropic', 'asyncio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_events_come_in_order():
    model = Scripted(Say("Let me", [call("toy", id="a"), call("nope", id="b")]), "好的")
    *events, last = Agent(model, Registry([toy()])).stream("go")
    assert [type(event) for event in events] == [TextDelta] * 2 + [CallStarted, CallFinished] * 2 + [
        TextDelta
    ]
    assert events[:3] == [TextDelta("Let "), TextDelta("me"), CallStarted("a", "toy", {})]
    assert (events[3].result.text, events[5].id, events[5].result.code) == ("done", "b", "call.unknown_tool")
    assert isinstance(last, Finished) and last.result.text == "好的"


@pytest.mark.claim(id="LOOP-2")
@every_format
def test_history_carries_over_and_is_not_changed(format):
    model = Scripted([call("toy", id="0")], "one", [call("toy", id="0")], "two", format=format)
    agent = Agent(model, Registry([toy()]), system="Be brief.")
    first = agent.run("a")
    before = first.to_json()
    second = agent.run("b", history=first.history)
    assert second.messages[: len(first.messages)] == first.messages and first.to_json() == before
    assert (second.text, outcomes(second), second.usage.steps) == ("two", ["done", "done"], 2)
    assert "Be brief." not in second.to_json() and model.prompts[-1].system == "Be brief."


def test_a_tool_registered_later_is_offered():
    model, registry = Scripted(), Registry([toy("a")])
    agent = Agent(model, registry)
    agent.run("go")
    registry.register(toy("b"))
    agent.run("go")
    assert [len(prompt.tools) for prompt in model.prompts] == [1, 2]


@every_mode
def test_errors_of_tools_never_end_the_run(mode):
    registry = Registry([toy("a", NUMBERED, KeyError("x")), toy("b", NUMBERED, ToolError("no"))])
    model = Scripted(*([call(name, n=n)] for n in range(3) for name in "ab"))
    result = run_as(mode, Agent(model, registry))
    assert (result.reason, outcomes(result)) == ("answered", ["tool.exception", "tool.failed"] * 3)


@pytest.mark.parametrize("mode", ["run", "arun"])
def test_reads_overlap_and_a_write_stands_between_them(mode):
    both, order = threading.Barrier(2, timeout=20), []

    def read(n=0):
        both.wait()
        order.append("read")
        return str(n)

    def write(n=0):
        order.append(f"write with {both.n_waiting} waiting")
        return str(n)

    registry = Registry([reader(read), Tool("write", "Writes.", NUMBERED, write)])
    calls = [call(name, n=n) for n, name in enumerate(["read", "read", "write", "write", "read", "read"])]
    assert outcomes(run_as(mode, Agent(Scripted(calls), registry))) == list("012345")
    assert order == ["read"] * 2 + ["write with 0 waiting"] * 2 + ["read"] * 2


def test_only_so_many_reads_run_at_once():
    running, peak = set(), []

    async def read(n=0):
        running.add(n)
        await asyncio.sleep(0)
        peak.append(len(running))
        running.remove(n)

    run_as("arun", Agent(Scripted([call("read", n=n) for n in range(50)]), Registry([reader(read)])))
    assert (len(peak), max(peak)) == (50, MAX_PARALLEL)


@pytest.mark.parametrize("mode", ["run", "arun"])
def test_parallel_tools_see_the_callers_context(mode):
    user = contextvars.ContextVar("user")
    user.set("mine")
    agent = Agent(
        Scripted([call("read", n=1), call("read", n=2)]), Registry([reader(lambda n=0: user.get())])
    )
    assert outcomes(run_as(mode, agent)) == ["mine", "mine"]


@pytest.mark.claim(id="LOOP-2")
@every_format
@pytest.mark.parametrize("taken", range(8))
def test_stopping_at_any_event_leaves_a_transcript_to_go_on_from(format, taken, tmp_path):
    tool = toy(parameters=NUMBERED)
    model = Scripted(Say("Hm", [call("toy", n=n) for n in range(3)]), format=format)
    registry = Registry([tool], log=tmp_path / "log")
    run = Agent(model, registry).stream("go")
    for _ in zip(range(taken), run, strict=False):
        pass
    result, ran = run.stop(), max(0, (taken - 1) // 2)
    assert (result.reason, len(tool.func.calls)) == ("cancelled", ran)
    assert outcomes(result) == (["done"] * ran + ["call.cancelled"] * (3 - ran) if taken > 1 else [])
    decisions = [line for line in read_log(tmp_path / "log") if line["event"] == "decision"]
    assert len(decisions) == len(outcomes(result)) and result.history.state["private"] == bool(ran)
    assert run.stop() is result
    assert Agent(Scripted(format=format), registry).run("again", history=result).ok


@pytest.mark.claim(id="LOOP-2")
@pytest.mark.parametrize("where", ["tool", "approver"])
def test_ctrl_c_in_mid_turn(where):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    slow = Tool("slow", "Slow.", schema(), interrupt) if where == "tool" else toy("slow", approval=True)
    registry = Registry([toy(), slow], approver=interrupt)
    run = Agent(Scripted([call("toy"), call("slow"), call("toy")]), registry).stream("go")
    with pytest.raises(KeyboardInterrupt):
        list(run)
    result = run.stop()
    assert outcomes(result) == ["done", "call.cancelled", "call.cancelled"]
    assert "may or may not" in result.messages[-2]["content"] and "not run" in result.messages[-1]["content"]
    assert result.history.state["private"]


def test_a_real_signal_interrupts_parallel_reads():
    release, main = threading.Event(), threading.get_ident()

    def read(n=0):
        while n and not interrupted.wait(0.05):
            signal.pthread_kill(main, signal.SIGINT)
        release.wait(20)

    def handler(*args):
        if not interrupted.is_set():
            interrupted.set()
            raise KeyboardInterrupt

    interrupted = threading.Event()
    run = Agent(Scripted([call("read", n=0), call("read", n=1)]), Registry([reader(read)])).stream("go")
    usual = signal.signal(signal.SIGINT, handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            list(run)
        assert outcomes(run.stop()) == ["call.cancelled"] * 2
    finally:
        release.set()
        signal.signal(signal.SIGINT, usual)


@pytest.mark.claim(id="LOOP-2")
def test_cancelling_a_task_cancels_its_tools():
    async def main():
        ended = []

        async def read(n=0):
            try:
                await asyncio.sleep(60 * n)
            finally:
                ended.append(n)
            return "quick"

        model = Scripted([call("read", n=0), call("read", n=1), call("toy")])
        run = Agent(model, Registry([reader(read), toy()])).stream("go")

        async def consume():
            return [event async for event in run]

        task = asyncio.create_task(consume())
        while not ended:
            await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert (ended, outcomes(run.stop())) == ([0, 1], ["quick", "call.cancelled", "call.cancelled"])

    asyncio.run(main())


@every_mode
def test_a_failing_model_keeps_the_transcript_and_can_be_asked_again(mode, caplog):
    error = OSError("quoting the prompt")
    agent = Agent(Scripted([call("toy")], error, "at last"), Registry([toy()]))
    failed = run_as(mode, agent)
    assert (failed.reason, failed.error, failed.text, outcomes(failed)) == (
        "provider_error",
        error,
        "",
        ["done"],
    )
    assert "OSError" in caplog.text and "quoting" not in caplog.text
    assert agent.run(history=failed).text == "at last"


def test_a_lone_surrogate_does_not_poison_the_transcript():
    result = Agent(Scripted(Say("a\ud800", [call("toy", '{"\ud800": 1}')])), Registry([toy()])).run("b\udc80")
    assert outcomes(result) == ["call.invalid_json"]
    assert [message["content"] for message in result.messages[:2]] == ["b\ufffd", "a\ufffd"]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda agent: Agent("gpt", Registry()), "model must be"),
        (lambda agent: Agent(Scripted(), [toy()]), "tools must be"),
        (lambda agent: Agent(Scripted(), Registry(), budget=3), "budget must be"),
        (lambda agent: agent.run(""), "prompt must be"),
        (lambda agent: agent.run([{"role": "user", "content": "hi"}]), "as history"),
        (lambda agent: agent.run("a", history=agent.run("b").to_json()), "from_json"),
        (lambda agent: agent.resume(agent.run("a"), {}), "not paused"),
        (
            lambda agent: agent.run("a", history=Agent(Scripted(format="anthropic"), Registry()).run("b")),
            "anthropic format",
        ),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(ConfigError, match=message):
        misuse(Agent(Scripted(), Registry()))
