import json
import pickle
import re

import pytest

from safetools import ConfigError, Registry
from safetools.guards.expression.functions import FUNCTIONS
from safetools.tools.calculator import calculator_tool


def call(expression):
    return Registry([calculator_tool()]).call("calculator", json.dumps({"expression": expression}))


def test_a_call_gives_the_value_first():
    assert call("15% of 240") == "36\nRead % as percent (5% is 0.05)."


def test_a_refusal_reaches_the_model_with_its_code_and_position():
    assert call("1/0").startswith("Error [expr.division_by_zero]: At position 2: ")


def test_the_longest_reply_is_not_cut():
    reply = call("1-10^1000+0*(5%+20 % +5+1,000+gcd(840,440)+1°+sin(7))")
    assert reply.startswith("-" + "9" * 1000 + "\nRead ")
    assert reply.endswith("in place of 30).")


@pytest.mark.parametrize(
    ("language", "rule"), [("en", "all arithmetic, however simple"), ("zh", "无论多简单")]
)
def test_the_description_is_true(language, rule):
    tool = calculator_tool(language)
    assert rule in tool.description
    assert set(re.findall(r"[a-z][a-z0-9]*", tool.description)) >= set(FUNCTIONS) - {
        "lg",
        "arcsin",
        "arccos",
        "arctan",
    }
    assert call(re.search(r"days\(.*?\)", tool.description)[0]) == "364"
    assert [call(number) for number in re.findall("0[xob][0-9F]+", tool.description)] == ["255", "15", "5"]
    comparisons = re.search("<[ <=!>]+", tool.description)[0].split()
    assert [call(f"1 {symbol} 2") for symbol in comparisons] == [
        "true",
        "true",
        "false",
        "true",
        "false",
        "false",
    ]
    example = tool.description[tool.description.index("{") :]
    assert Registry([tool]).call("calculator", example).startswith("1369.4\n")
    parameter = tool.parameters["properties"]["expression"]["description"]
    assert re.search("20,?000", parameter)
    assert call(re.search(r"mean\(.*?\)", parameter)[0]).startswith("275/3 ")


def test_it_has_no_effects_and_pickles():
    tool = pickle.loads(pickle.dumps(calculator_tool()))
    assert (tool.name, tool.effects, tool.func(expression="2^10")) == ("calculator", frozenset(), "1024")


def test_an_unknown_language_is_a_config_error():
    with pytest.raises(ConfigError, match="language"):
        calculator_tool("fr")
