"""run_python beside pydantic-ai's CodeMode, which has the same interpreter but no kernel sandbox.

Both models answer at once, from the same script. So no wait for a model hides the start of our processes, of
which each call takes a new one. `python -m benchmarks.bench_python` times the same runs with a pause before
each, as a real model leaves, in which a spare process can start.
"""

import json
import statistics
import time

import pydantic_ai
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai_harness import CodeMode

from benchmarks.harness import Case, event_loop
from safetools import Agent, Budget, Registry, python_tool, tool
from testbed import quiet

# The code for each side. CodeMode's tools are awaited and return values, and ours return text.
STEPS = {
    "A run with one step of code": ("6 * 7", "6 * 7"),
    "A run with one step of 50 nested calls": (
        "sum([int(add(a=n, b=1)) for n in range(50)])",
        "sum([await add(a=n, b=1) for n in range(50)])",
    ),
}


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def _ours(registry, code):
    function = {"name": "run_python", "arguments": json.dumps({"code": code})}
    step = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}

    def model(messages, tools):
        return messages[-1]["content"] if messages[-1]["role"] == "tool" else step

    agent = Agent(model, registry, budget=Budget(calls=100))
    return lambda: agent.run("Work it out.").text


def _theirs(loop, code):
    async def model(messages, info):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("run_code", {"code": code})])
        return ModelResponse([TextPart(str(messages[-1].parts[0].content))])

    agent = pydantic_ai.Agent(FunctionModel(model), tools=[add], capabilities=[CodeMode()])
    return lambda: loop.run_until_complete(agent.run("Work it out.")).output


def cases():
    with Registry([python_tool(tools=["add"]), tool(add, effects=[])]) as registry, event_loop() as loop:
        for work, (ours, theirs) in STEPS.items():
            yield Case(work, "Agent.run", _ours(registry, ours), "CodeMode", _theirs(loop, theirs), target=2)


def _after_a_pause(func):
    time.sleep(0.1)
    start = time.perf_counter()
    func()
    return (time.perf_counter() - start) * 1000


if __name__ == "__main__":
    quiet.silence_telemetry()
    for case in cases():
        rounds = [(_after_a_pause(case.ours), _after_a_pause(case.peer)) for _ in range(21)]
        ours, peer = map(statistics.median, zip(*rounds, strict=True))
        print(f"{case.work}: {ours:.1f} ms, CodeMode {peer:.1f} ms, {peer / ours:.1f}×")
