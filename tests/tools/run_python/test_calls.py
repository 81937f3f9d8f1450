"""Tools that code calls."""

import threading
import time

import pytest

from safetools import Agent, Budget, fetch_tool, tool
from safetools.tools.run_python import run
from testbed.model import call
from testbed.network import net  # noqa: F401
from testbed.scripted import Scripted, outcomes
from testbed.site import reply
from testbed.toys import read_log

# ruff: noqa: F811 (the fixture is imported)

pytestmark = pytest.mark.claim(id="PY-5")


@tool(effects=[])
def repeat(text: str, times: int = 1) -> str:
    """Repeat."""
    return text * times


@tool(effects=[], approval=True)
def launch() -> str:
    """Always asks."""
    return "launched"


def test_each_call_is_validated_and_logged(coder, tmp_path):
    python = coder(None, [repeat], registry={"log": tmp_path / "log"})
    assert python.text("repeat(text='文', times=2) + '!'") == "文文!"
    assert "RuntimeError: repeat: Error [call.invalid_arguments]" in python.error("repeat(text=[])")
    assert "keyword" in python.error("repeat('a')")
    decisions = [
        line["decision"]
        for line in read_log(tmp_path / "log")
        if line["tool"] == "repeat" and "decision" in line
    ]
    assert decisions == ["allowed", "refused"]


def test_only_the_listed_tools_can_be_called(coder):
    python = coder(None, [repeat, launch], tools=["launch"])
    assert "NameError" in python.error("repeat(text='a')")
    for name in ("repeat", "run_python"):
        assert "call.unknown_tool" in python.error(f"__host__('call', {name!r}, '{{}}')")


def test_any_name_becomes_a_function(coder):
    others = [tool(repeat.func, name=name, effects=[]) for name in ("crm-find", "import")]
    assert coder(None, others).text("crm_find(text='a') + import_(text='b')") == "ab"


def test_a_fetch_is_judged_on_what_the_code_has_read_by_then(tree, coder, net):
    net.site.routes["/"] = reply("a page")
    python = coder(tree.fill({"a.txt": "private"}).workspace(), [fetch_tool(**net.settings(private=False))])
    error = python.error(f"""
        u = {net.http("/")!r}
        print("a page" in fetch_url(url=u))
        fetch_url(url=u + open("a.txt").read())""")
    assert "Make it directly" in error and error.endswith("True")
    assert [request.target for request in net.site.requests] == ["/"]


def test_a_result_is_uncut_up_to_the_cap(tree, coder, net):
    text = "a line of the page\n" * 10_000 + "the end"
    net.site.routes["/"] = reply(text)
    others = [repeat, fetch_tool(**net.settings())]
    python = coder(
        tree.fill({"a": text}).workspace(), others, tools=["repeat", "fetch_url", "read_file", "search_files"]
    )
    assert python.text(f"fetch_url(url={net.http('/')!r}).count('a line')") == "10000"
    assert python.text("search_files(pattern='page').count('a line')") == "10000"
    assert python.text("read_file(path='a')[-13:]") == "10001\tthe end"
    assert python.text(f"len(repeat(text='x', times={run.MAX_RESULT_CHARS}))") == str(run.MAX_RESULT_CHARS)
    assert "Ask for less" in python.error(f"repeat(text='x', times={run.MAX_RESULT_CHARS + 1})")


def test_the_approver_is_asked_and_its_time_is_not_the_codes(coder):
    answers = [False, True]

    def approver(request):
        time.sleep(2.2 * answers[-1])
        return answers.pop()

    python = coder(None, [launch], timeout=2, registry={"approver": approver})
    error = python.error("print(launch())\nlaunch()")
    assert "declined" in error and error.endswith("launched")


def test_in_a_run_calls_are_counted_and_none_pauses_it(coder):
    registry = coder(None, [repeat, launch]).registry
    codes = ["launch()", "for n in range(9): print(repeat(text=str(n)))"]
    model = Scripted(*[[call("run_python", code=code)] for code in codes])
    result = Agent(model, registry, budget=Budget(calls=5)).run("go")
    first, second = (message["content"] for message in result.messages if message["role"] == "tool")
    assert "Make it directly" in first
    assert "call.over_budget" in second and second.endswith("that:\n0\n1")
    assert outcomes(result) == ["python.error"] * 2


@pytest.mark.claim(id="PY-6")
def test_the_number_of_calls_is_capped_even_if_errors_are_caught(coder):
    made = []
    count = tool(lambda: made.append(1), name="count", description="Count.", effects=[])
    code = f"for n in range({run.MAX_CALLS * 2}):\n    try: count()\n    except BaseException: pass"
    assert coder(None, [count]).run(code).code == "python.too_many_calls"
    assert len(made) == run.MAX_CALLS


@pytest.mark.claim(id="PY-6")
def test_the_deadline_covers_a_slow_tool(coder):
    release, ended = threading.Event(), threading.Event()
    stall = tool(lambda: release.wait(8) or ended.set(), name="stall", description="Wait.", effects=[])
    assert (
        coder(None, [stall], timeout=0.5).run("try: stall()\nexcept Exception: pass").code == "tool.timeout"
    )
    assert not ended.is_set()
    release.set()
