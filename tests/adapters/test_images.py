"""A result's images and structured content, through MCP, each framework and another process."""

import asyncio
import base64
import json

import pytest
from langchain.agents import create_agent
from langchain_core.messages import convert_to_openai_messages
from mcp import Client
from pydantic_core import to_jsonable_python

from safetools import Registry, ToolResult
from safetools.adapters import langchain, workers
from safetools.adapters.mcp import mcp_server
from testbed.frameworks import FRAMEWORKS, LangChainModel, call
from testbed.images import camera, picture, shown
from testbed.toys import sender, toy

LOOK, SEND = call("look", numbers=[1, 2]), call("send", url="https://site.example/")
every_framework = pytest.mark.parametrize("framework", FRAMEWORKS.values(), ids=FRAMEWORKS)


def pictures(history):
    return shown(to_jsonable_python(history, bytes_mode="base64"))


@every_framework
def test_a_framework_gets_the_text_and_images(framework):
    run = framework.run(Registry([camera()]), [[LOOK], [call("look", numbers=[3], size=4_000_000)]])
    assert pictures(run.history) == [1, 2]
    assert "A chart." in str(run.texts[0]) and "is left out: the limit" in run.texts[1]


@every_framework
def test_without_vision_it_gets_their_type_and_size(framework):
    run = framework.run(Registry([camera()]), [[LOOK]], vision=False)
    assert (pictures(run.history), run.texts[0].count("(image/png, 60 bytes) is left out")) == ([], 2)


@pytest.mark.claim(id="ADAPT-2")
@every_framework
def test_an_image_is_public_only_in_the_conversation_that_produced_it(framework):
    registry = Registry([camera(may_be_private=True), sender()])
    chat, other = registry.conversation(), registry.conversation()
    history = framework.run(chat, [[LOOK]]).history
    assert framework.run(chat, [[SEND]], history=history).texts == ["sent"]
    framework.run(other, [[call("look", numbers=[3, 4])]])  # the same text, with other images
    assert "flow.approval_required" in framework.run(other, [[SEND]], history=history).texts[0]


@pytest.mark.parametrize(("finish_reason", "expected"), [("tool_calls", []), ("STOP", [1, 2])])
def test_langchain_puts_no_image_in_a_chat_completions_tool_message(finish_reason, expected):
    class Model(LangChainModel):
        def _generate(self, *args, **options):
            result = super()._generate(*args, **options)
            result.generations[0].message.response_metadata["finish_reason"] = finish_reason
            return result

    agent = create_agent(Model([[LOOK]]), langchain.as_tools(Registry([camera()])))
    assert shown(convert_to_openai_messages(agent.invoke({"messages": ["Go."]})["messages"])) == expected


@pytest.mark.parametrize(("mode", "as_list"), [("auto", [1]), ("legacy", None)])
def test_mcp_sends_images_and_structured_content(mode, as_list):
    listing = toy("list", result=ToolResult("[1]").carrying(structured=[1]), effects=[])

    async def calls():
        async with Client(mcp_server(Registry([camera(), listing, toy(effects=[])])), mode=mode) as client:
            asked = [
                ("look", {}),
                ("look", {"ok": False}),
                ("look", {"size": 4_000_000}),
                ("list", {}),
                ("toy", {}),
            ]
            return [await client.call_tool(*each) for each in asked]

    good, failed, large, listed, plain = asyncio.run(calls())
    text, image = good.content
    assert (text.text, image.mime_type, base64.b64decode(image.data)) == ("A chart.", *picture())
    assert (failed.is_error, failed.content) == (True, good.content)
    assert [block.type for block in large.content] == ["text"] and "left out" in large.content[0].text
    structured = [each.structured_content for each in (good, large, listed, plain)]
    assert structured == [{"count": 1}, {"count": 1}, as_list, None]


def test_they_come_back_from_another_process():
    chat = Registry([camera()]).conversation()
    result = workers.receive(chat, json.loads(json.dumps(workers.run(chat, "look"))))
    assert (result.text, result.images, result.structured) == ("A chart.", (picture(),), {"count": 1})
