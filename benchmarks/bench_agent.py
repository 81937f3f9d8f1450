"""The loop's own cost, beside smolagents'. Both models answer at once, from the same script."""

import json

import smolagents
from smolagents.models import ChatMessage

from benchmarks.harness import Case
from safetools import Agent, Budget, Registry, tool


def add(a: int, b: int) -> int:
    """Add two integers.

    Args:
        a: The first.
        b: The second.
    """
    return a + b


def _call(step, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": f"call_{step}", "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def _script(turns):
    return [_call(step, "add", a=step, b=1000) for step in range(turns - 1)]


def _ours(turns):
    script, replies = [*_script(turns), "done"], []
    agent = Agent(lambda messages, tools: replies.pop(), Registry([tool(add)]), budget=Budget(steps=turns))

    def run():
        replies[:] = reversed(script)
        result = agent.run("Add them up.")
        return result.text, [message["content"] for message in result.messages if message["role"] == "tool"]

    return run


def _theirs(turns):
    script, replies = [*_script(turns), _call(turns, "final_answer", answer="done")], []

    class Scripted(smolagents.Model):
        def generate(self, messages, **options):
            return ChatMessage.from_dict(dict(replies.pop()))

    quiet = smolagents.LogLevel.OFF
    agent = smolagents.ToolCallingAgent(
        [smolagents.tool(add)], Scripted(), max_steps=turns, verbosity_level=quiet
    )

    def run():
        replies[:] = reversed(script)
        text = agent.run("Add them up.")
        return text, [step.observations for step in agent.memory.steps[1:-1]]

    return run


def cases():
    for turns in (2, 10, 100):
        yield Case(
            f"A run of {turns} turns", "Agent.run", _ours(turns), "smolagents", _theirs(turns), target=5
        )
