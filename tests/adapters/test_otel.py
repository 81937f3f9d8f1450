import asyncio
import pickle

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace import StatusCode

from safetools import Registry, Tool, ToolError
from safetools.adapters.otel import Spans
from testbed.toys import schema, toy

TEXT = schema(s="string")


@pytest.fixture
def tracing():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter.get_finished_spans


@pytest.mark.claim(id="OBSERVE-2")
def test_each_call_is_a_span_without_content(tracing):
    provider, finished = tracing
    failing = toy("failing", result=ToolError("CANARY", "shop.closed", {"path": "CANARY"}), effects=[])
    registry = Registry(
        [toy(parameters=TEXT, result="CANARY", effects=[]), failing], observers=[Spans(provider)]
    )
    chat = registry.conversation(labels={"user": "u1"})
    for call in (("toy", {"s": "CANARY"}), ("failing",), ("CANARY",), ("toy", {"CANARY": 1})):
        chat.call(*call)
    chat.prepare("CANARY").refuse(ToolError("Cut.", "call.cut_off"))
    *spans, cut = finished()
    assert "CANARY" not in cut.to_json()
    assert [span.name.split()[1] for span in spans] == ["toy", "failing", "unknown", "toy"]
    errors = [span.attributes.get("error.type") for span in spans]
    assert errors == [None, "shop.closed", "call.unknown_tool", "call.invalid_arguments"]
    assert [span.status.status_code is StatusCode.ERROR for span in spans] == [False, True, True, True]
    assert {span.attributes["safetools.label.user"] for span in spans} == {"u1"}
    assert "CANARY" not in "".join(span.to_json() for span in spans)


def test_content_is_masked_and_every_name_is_the_conventions_own(tracing):
    provider, finished = tracing
    tool = toy(parameters=TEXT, result="is hunter22")
    Registry([tool], observers=[Spans(provider, content=True)], secrets=["hunter22"]).call(
        "toy", {"s": "你好"}
    )
    (attributes,) = (span.attributes for span in finished())
    assert attributes["gen_ai.tool.call.arguments"] == '{"s": "你好"}'
    assert attributes["gen_ai.tool.call.result"] == "is ⟦secret⟧"
    known = {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert {name for name in attributes if name.startswith("gen_ai.")} <= known


def test_spans_nest_under_the_request_and_the_calling_tool(tracing, caplog):
    provider, finished = tracing

    async def inner():
        return "done"

    outer = Tool("outer", "Calls.", schema(), lambda c: c.call("inner").text, context=True, calls=["inner"])
    registry = Registry([outer, Tool("inner", "Async.", schema(), inner)], observers=[Spans(provider)])

    async def serve():
        with provider.get_tracer("test").start_as_current_span("request"):
            await registry.acall("outer")
            await registry.acall("inner")

    asyncio.run(serve())
    nested, calling, direct, request = finished()
    assert nested.parent.span_id == calling.context.span_id
    assert calling.parent.span_id == direct.parent.span_id == request.context.span_id
    assert caplog.text == ""


def test_a_registry_with_spans_can_go_to_a_worker():
    assert pickle.loads(pickle.dumps(Registry([toy()], observers=[Spans()]))).call("toy") == "done"
