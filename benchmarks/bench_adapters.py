"""Each tool in each framework's real loop, beside an unguarded function under that framework's decorator.

One run is a scripted model's call, the tool, and the model's answer.
"""

import functools
import json

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from benchmarks.harness import Case, event_loop
from benchmarks.jobs import plain_tools, workshop
from safetools import load_policy
from safetools.adapters import langchain, openai_agents
from safetools.adapters.pydantic_ai import as_toolset
from testbed import frameworks


def in_langchain(tools, loop):
    model = frameworks.LangChainModel([])
    agent = create_agent(model, tools)

    def run(script, history=()):
        model.turns = frameworks.turns(script)
        return agent.invoke({"messages": [*history, "Go."]})["messages"]

    return run, lambda messages: messages[-2].content


def in_openai_agents(tools, loop):
    agent = agents.Agent(name="agent", tools=tools)

    def run(script, history=()):
        agent.model = frameworks.AgentsModel(script)
        items = [*history, {"role": "user", "content": "Go."}]
        return loop.run_until_complete(agents.Runner.run(agent, items)).to_input_list()

    return run, lambda items: items[-2]["output"]


def in_pydantic_ai(toolset, loop):
    agent = pydantic_ai.Agent(toolsets=[toolset])

    def run(script, history=()):
        model = frameworks.pydantic_model(script)
        return loop.run_until_complete(agent.run("Go.", model=model, message_history=history)).all_messages()

    return run, lambda messages: messages[-2].parts[0].content


def do_job(side, job, history=()):
    run, last_result = side
    job.before()
    return last_result(run([[(job.tool, json.dumps(job.arguments))]], history))


def _history(side, job, calls):
    history = []
    for _ in range(calls):
        history = side[0]([[(job.tool, json.dumps(job.arguments))]], history)
    return history


def cases():
    with workshop() as (policy, root, jobs), event_loop() as loop:
        registry, plain = load_policy(policy), plain_tools(root)
        rivals = [
            ("LangChain", in_langchain, langchain.as_tools, [*map(StructuredTool.from_function, plain)]),
            ("OpenAI Agents", in_openai_agents, openai_agents.as_tools, [*map(agents.function_tool, plain)]),
            ("Pydantic AI", in_pydantic_ai, as_toolset, pydantic_ai.FunctionToolset(plain)),
        ]
        for name, build, adapt, theirs in rivals:
            sides = build(adapt(registry.conversation()), loop), build(theirs, loop)
            peer_name = f"{name}, unguarded function"
            for job in jobs:
                ours, peer = (functools.partial(do_job, side, job) for side in sides)
                yield Case(job.work, name, ours, peer_name, peer, agree=job.agree)
            job = jobs[0]  # an adapter reads the history at each call
            ours, peer = (functools.partial(do_job, side, job, _history(side, job, 50)) for side in sides)
            yield Case(f"{job.work}, after 200 messages", name, ours, peer_name, peer, agree=job.agree)
