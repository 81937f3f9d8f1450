"""The scripts of `testbed.model` without the server, and the four ways to drive an agent."""

import asyncio
import json

from safetools.adapters.formats import FORMATS
from safetools.agent import AnthropicMessages, OpenAIChat, OpenAIResponses
from safetools.providers.clients import Model
from testbed.model import Say, render
from testbed.transcripts import check_transcript

MODES = ("run", "arun", "stream", "astream")


class Scripted(Model):
    """Says each entry in turn, and then "done".

    An entry is a `Say`, text, a list of calls, an exception to raise, or a function from the prompt to one.
    """

    def __init__(self, *script, format="openai-chat", stream=True):
        self.stream = stream
        self.format = FORMATS[format]
        self.script = list(script)
        self.prompts = []

    def ask(self, prompt):
        self.prompts.append(prompt)
        entry = self.script.pop(0) if self.script else "done"
        entry = entry(prompt) if callable(entry) else entry
        if isinstance(entry, BaseException):
            raise entry
        say = Say(entry) if isinstance(entry, str) else Say(calls=entry) if isinstance(entry, list) else entry
        response, chunks = json.loads(json.dumps(render(self.format.name, say)))
        if self.stream:
            collector = self.format.collector()
            yield from filter(None, map(collector.add, chunks))
            response = collector.response()
        yield response

    async def aask(self, prompt):
        for piece in self.ask(prompt):
            yield piece


def client_for(server, format, **options):
    if format == "anthropic":
        return AnthropicMessages("m", base_url=server.url(""), **options)
    client = OpenAIChat if format == "openai-chat" else OpenAIResponses
    return client("m", base_url=server.base_url, **options)


async def collect(run):
    return [event async for event in run]


def run_as(mode, agent, prompt="go", **options):
    if mode == "run":
        return agent.run(prompt, **options)
    if mode == "arun":
        return asyncio.run(agent.arun(prompt, **options))
    run = agent.stream(prompt, **options)
    return (list(run) if mode == "stream" else asyncio.run(collect(run)))[-1].result


def outcomes(result):
    """Each call's text, or its code if it failed. The transcript must be well-formed."""
    texts = check_transcript(result.history.format, result.messages)
    return [text[7 : text.index("]")] if text.startswith("Error [") else text for text in texts]
