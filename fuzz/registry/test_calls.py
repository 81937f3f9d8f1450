import json
import logging
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import assume, event, given
from hypothesis import strategies as st

from fuzz.registry import oracles, strategies
from fuzz.registry.strategies import json_values
from safetools import Registry, ToolError
from safetools.guards.arguments.values import count_values
from testbed.toys import read_log, toy


@pytest.mark.claim(id="ARG-1")
@pytest.mark.claim(id="ERR-1")
@pytest.mark.claim(id="LOG-1")
@given(st.just("toy") | strategies.ANY_TEXT, strategies.schemas, st.data())
def test_any_call_gives_bounded_text_is_logged_and_runs_only_if_valid(name, schema, data):
    tool = toy(parameters=schema)
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "calls.jsonl")
        result = Registry([tool], log=log).dispatch(name, data.draw(strategies.spoiled(schema)))
        events = [line["event"] for line in read_log(log)]
    event(result.code or "accepted")
    assert len(result.text.encode().decode()) <= 2100
    assert result.code != "tool.exception"
    assert events == (["decision", "outcome"] if result.ok else ["decision"])
    assert len(tool.func.calls) == result.ok
    assert all(oracles.may_reach_the_function(arguments, schema) for arguments in tool.func.calls)


@pytest.mark.claim(id="ARG-2")
@given(strategies.schemas, st.data())
def test_valid_arguments_arrive_unchanged(schema, data):
    tool, value = toy(parameters=schema), data.draw(strategies.fitting(schema))
    assert Registry([tool]).call("toy", data.draw(strategies.wrapped(value))) == "done"
    assert oracles.same_json(value, tool.func.calls[0])
    event("accepted")


@pytest.mark.claim(id="ARG-2")
@given(strategies.schemas, st.data())
def test_values_sent_as_strings_come_back_whole(schema, data):
    tool, value = toy(parameters=schema), data.draw(strategies.fitting(schema))
    quotable = {
        name for name, field in schema["properties"].items() if field.get("type", "string") != "string"
    }
    sent = {name: json.dumps(item) if name in quotable else item for name, item in value.items()}
    assert Registry([tool]).call("toy", sent) == "done"
    assert oracles.same_json(value, tool.func.calls[0])
    event("accepted")


@pytest.mark.claim(id="ARG-2")
@given(st.integers(-(10**15) + 1, 10**15 - 1), st.integers(0, 290))
def test_an_integer_that_is_spelt_as_a_float_arrives_as_that_integer(digits, exponent):
    tool = toy(parameters={"type": "object", "properties": {"n": {"type": "integer"}}})
    assert Registry([tool]).call("toy", f'{{"n": {digits}e{exponent}}}') == "done"
    assert repr(tool.func.calls[0]["n"]) == repr(digits * 10**exponent)


@pytest.mark.claim(id="ARG-5")
@given(st.lists(st.text('\n\r\t"\\n,中'), max_size=3), st.sampled_from([None, "\t"]), st.data())
def test_raw_line_breaks_are_read_as_pythons_lenient_parser_reads_them(pieces, indent, data):
    """The pieces are spelt as JSON with some escapes undone, or put between quotes as they are."""
    raw = {r"\n": "\n", r"\r": "\r", r"\t": "\t"}
    text = json.dumps({"a": pieces}, indent=indent)
    text = re.sub(r"\\.", lambda x: data.draw(st.sampled_from([x[0], raw.get(x[0], x[0])])), text)
    text = data.draw(st.sampled_from([text, text, '{"a": ["\n' + '", "'.join(pieces) + '"]}']))
    tool = toy(parameters={"type": "object", "properties": {"a": {"type": "array"}}})
    result = Registry([tool]).dispatch("toy", text)
    event(result.code or "accepted")
    try:
        assert tool.func.calls == [json.loads(text, strict=False)]
    except json.JSONDecodeError:
        assert result.code == "call.invalid_json"


@pytest.mark.claim(id="ARG-5")
@given(strategies.schemas, st.sampled_from(["integer", "number", "boolean"]), st.data())
def test_an_empty_optional_number_is_left_out_and_nothing_else_is(schema, kind, data):
    value = data.draw(strategies.fitting(schema))
    tool = toy(parameters={**schema, "properties": {**schema["properties"], "page": {"type": kind}}})
    assert Registry([tool]).call("functions.toy", {**value, "page": ""}) == "done"
    assert oracles.same_json(value, tool.func.calls[0])
    event("accepted")


@pytest.mark.claim(id="ARG-3")
@given(strategies.schemas, st.data())
def test_json_that_is_cut_off_never_runs(schema, data):
    text = json.dumps(data.draw(strategies.fitting(schema)))
    cut = text[: data.draw(st.integers(1, len(text) - 1))]
    assert Registry([toy(parameters=schema)]).dispatch("toy", cut).code == "call.invalid_json"
    event("call.invalid_json")


@pytest.mark.claim(id="ERR-2")
@given(strategies.ANY_TEXT, st.sampled_from([ValueError, OSError, KeyError, RecursionError, StopIteration]))
def test_the_text_of_an_exception_never_reaches_the_model(text, kind):
    logging.disable()
    try:
        result = Registry([toy(result=kind(f"{text}CANARY"))]).dispatch("toy")
    finally:
        logging.disable(logging.NOTSET)
    event(result.code)
    assert kind.__name__ in result.text
    assert "CANARY" not in result.text


@pytest.mark.claim(id="MASK-1")
@given(
    st.text('QZ密"\\\x1b', min_size=4, max_size=12),
    st.integers(0, 3) | st.integers(1950, 2000),
    st.sampled_from([str, ToolError, lambda text: {"value": text}]),
)
def test_no_part_of_a_secret_is_shown_wherever_the_cut_falls(secret, position, wrap):
    assume(set(secret) & set("QZ密"))
    result = wrap("." * position + secret + "." * 50)
    shown = Registry([toy(result=result)], secrets=[secret]).call("toy")
    event("accepted")
    assert not set(shown) & set("QZ密")
    assert "." * min(position, 1900) in shown


@pytest.mark.claim(id="ARG-3")
@given(json_values)
def test_values_are_counted_without_parsing(value):
    def inside(value):
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
        return 0 if items is None else max(len(items), 1) + sum(map(inside, items))

    event("accepted")
    assert count_values(json.dumps(value).encode(), inside(value)) == inside(value)
