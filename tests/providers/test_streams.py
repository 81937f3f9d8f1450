"""Streams whose end is easy to misread."""

import pytest

from safetools.providers.base import ProviderError
from safetools.providers.formats import FORMATS

pytestmark = pytest.mark.claim(id="LOOP-5")

USAGE = {"choices": [], "usage": {"prompt_tokens": 1}}


def chunk(reason=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": reason}]}


def head(index, reason=None):
    return chunk(reason, tool_calls=[{"index": index, "id": f"c{index}", "function": {"name": "rm"}}])


def read(chunks, name="openai-chat"):
    collector = FORMATS[name].collector()
    for each in chunks:
        collector.add(each)
    return FORMATS[name].read(collector.response())


@pytest.mark.parametrize(
    "chunks",
    [
        [chunk(content="Sure"), USAGE, head(0)],
        [chunk(content="It is 1"), USAGE, chunk(content="2")],
        [head(0), chunk("tool_calls"), head(1)],
    ],
)
def test_a_reply_that_goes_on_after_its_end_must_end_again(chunks):
    with pytest.raises(ProviderError):
        read(chunks)
    assert read([*chunks, chunk("stop"), chunk(content="")]).stop == "answered"


def test_a_finish_reason_on_each_call_is_an_end():
    assert len(read([head(0, "tool_calls"), head(1, "tool_calls")]).calls) == 2


@pytest.mark.parametrize("reasons", [("length", "content_filter"), ("content_filter", "length", "stop")])
def test_the_gravest_finish_reason_counts(reasons):
    assert read([head(0), *map(chunk, reasons)]).stop == "filtered"


def test_a_failed_response_is_one_without_its_status():
    with pytest.raises(ProviderError):
        read([{"type": "response.failed", "response": {"output": []}}], "openai-responses")
