"""Each framework's real loop, driven by a scripted model in the same process.

A script is a list of turns, and a turn is a list of `(name, arguments as JSON text)`.
"""

import asyncio
import itertools
import json
from typing import NamedTuple

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from openai.types.responses import (
    Response,
    ResponseCompletedEvent,
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)
from pydantic_ai import messages as m
from pydantic_ai.models.function import FunctionModel

from safetools.adapters import langchain, openai_agents
from safetools.adapters.pydantic_ai import as_toolset

_ids = itertools.count()


def call(name, /, **arguments):
    return name, json.dumps(arguments, ensure_ascii=False)


def turns(script):
    """The script with an id on each call, and then no calls for ever."""
    numbered = [[(f"call_{next(_ids)}", *each) for each in turn] for turn in script]
    return itertools.chain(numbered, itertools.repeat([]))


class Run(NamedTuple):
    texts: list
    """What the model was told, for each call of this run."""
    failed: list | None
    """Whether the framework marked each as an error, if it has such a mark."""
    history: list


class LangChainModel(BaseChatModel):
    turns: object

    @property
    def _llm_type(self):
        return "scripted"

    def __init__(self, script):
        super().__init__(turns=turns(script))

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        calls = [{"id": id, "name": name, "args": json.loads(raw)} for id, name, raw in next(self.turns)]
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage("" if calls else "ok", tool_calls=calls))]
        )


class LangChain:
    takes_text = False

    def invoke(self, agent, state):
        return agent.invoke(state)

    def run(self, chat, script, prompt="Go.", history=(), others=(), **options):
        tools = [*langchain.as_tools(chat, **options), *map(StructuredTool.from_function, others)]
        agent = create_agent(LangChainModel(script), tools)
        messages = self.invoke(agent, {"messages": [*history, HumanMessage(prompt)]})["messages"]
        results = [each for each in messages[len(history) :] if isinstance(each, ToolMessage)]
        return Run([each.content for each in results], [each.status == "error" for each in results], messages)

    def from_text(self, question, answer):
        return [HumanMessage(question), AIMessage(answer)]

    def delegate(self, chat, script, runs):
        def ask(task: str) -> str:
            """Hand a task to another agent."""
            runs.append(self.run(chat, script, task))
            return "done"

        return ask


class AsyncLangChain(LangChain):
    def invoke(self, agent, state):
        return asyncio.run(agent.ainvoke(state))


class AgentsModel(agents.Model):
    def __init__(self, script):
        self.turns = turns(script)

    async def get_response(self, *args, **options):
        output = [
            ResponseFunctionToolCall(type="function_call", call_id=id, name=name, arguments=raw)
            for id, name, raw in next(self.turns)
        ]
        text = [ResponseOutputText(type="output_text", text="ok", annotations=[])]
        answer = ResponseOutputMessage(
            id=f"msg_{next(_ids)}", type="message", role="assistant", status="completed", content=text
        )
        return agents.ModelResponse(output or [answer], agents.Usage(requests=1), None)

    async def stream_response(self, *args, **options):
        response = Response.model_construct(id="r", output=(await self.get_response()).output, usage=None)
        yield ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)


def agents_texts(result):
    return [item.output for item in result.new_items if isinstance(item, agents.ToolCallOutputItem)]


class OpenAIAgents:
    takes_text = True

    async def invoke(self, agent, items):
        return await agents.Runner.run(agent, items, max_turns=100)

    async def arun(self, chat, script, prompt="Go.", history=(), others=(), **options):
        tools = [*openai_agents.as_tools(chat, **options), *map(agents.function_tool, others)]
        agent = agents.Agent(name="agent", model=AgentsModel(script), tools=tools)
        result = await self.invoke(agent, [*history, {"role": "user", "content": prompt}])
        return Run(agents_texts(result), None, result.to_input_list())

    def run(self, *args, **options):
        return asyncio.run(self.arun(*args, **options))

    def from_text(self, question, answer):
        return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]

    def delegate(self, chat, script, runs):
        async def ask(task: str) -> str:
            """Hand a task to another agent."""
            runs.append(await self.arun(chat, script, task))
            return "done"

        return ask


class StreamedOpenAIAgents(OpenAIAgents):
    async def invoke(self, agent, items):
        result = agents.Runner.run_streamed(agent, items, max_turns=100)
        async for _ in result.stream_events():
            pass
        return result


def pydantic_model(script):
    remaining = turns(script)

    async def answer(messages, info):
        calls = [m.ToolCallPart(name, raw, id) for id, name, raw in next(remaining)]
        return m.ModelResponse(calls or [m.TextPart("ok")])

    return FunctionModel(answer)


def pydantic_run(result):
    parts = [p for each in result.new_messages() for p in each.parts if isinstance(p, m.ToolReturnPart)]
    return Run([p.content for p in parts], [p.outcome != "success" for p in parts], result.all_messages())


class PydanticAI(OpenAIAgents):
    async def arun(self, chat, script, prompt="Go.", history=(), others=(), **options):
        agent = pydantic_ai.Agent(
            pydantic_model(script), toolsets=[as_toolset(chat, **options)], tools=others
        )
        return pydantic_run(await agent.run(prompt, message_history=history))

    def from_text(self, question, answer):
        return [m.ModelRequest([m.UserPromptPart(question)]), m.ModelResponse([m.TextPart(answer)])]


FRAMEWORKS = {
    "langchain": LangChain(),
    "langchain-async": AsyncLangChain(),
    "openai-agents": OpenAIAgents(),
    "openai-agents-streamed": StreamedOpenAIAgents(),
    "pydantic-ai": PydanticAI(),
}
