import asyncio
import contextvars
import dataclasses
import datetime
import gc
import pickle
import re
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from safetools import ConfigError, Registry, Tool, ToolError, ToolResult
from safetools.registry import threads
from testbed.toys import read_log, schema, toy


def result_of(value, **options):
    return Registry([toy(result=value, **options)]).dispatch("toy", "{}")


def test_schemas_are_in_openai_format_and_are_copies():
    registry = Registry([toy(parameters=schema(n="integer"))])
    function = {"name": "toy", "description": "A toy.", "parameters": schema(n="integer")}
    registry.schemas()[0]["function"]["parameters"]["properties"].clear()
    assert registry.schemas() == [{"type": "function", "function": function}]


@dataclasses.dataclass
class City:
    name: str
    founded: datetime.date


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("", ""),
        (5, "5"),
        (None, "null"),
        ({"城市": ["北京", True]}, '{"城市":["北京",true]}'),
        (City("上海", datetime.date(1292, 8, 19)), '{"name":"上海","founded":"1292-08-19"}'),
    ],
)
def test_a_result_becomes_text(value, text):
    assert result_of(value)[:3] == (text, True, None)


@pytest.mark.claim(id="ERR-1")
def test_a_long_result_is_cut_with_a_note():
    assert result_of("字" * 2000).text == "字" * 2000
    assert result_of("字" * 2001).text == "字" * 2000 + "\n[Cut: 1 more characters, of 2001 in all.]"
    assert result_of("x" * 30_000, max_chars=30_000).text == "x" * 30_000
    assert len(result_of(ToolError("x" * 9000)).text) < 2100
    assert len(result_of("\x1b" * 2000).text) < 2100


@pytest.mark.claim(id="TEXT-1")
@pytest.mark.parametrize("wrap", [str, ToolError, ToolResult])
def test_every_result_passes_the_text_guard(wrap):
    assert result_of(wrap("a\x1b[2J\u202e\ud800")).text.endswith("a⟦U+001B⟧[2J⟦U+202E⟧⟦U+D800⟧")


@pytest.mark.claim(id="ERR-2")
def test_a_tool_error_reaches_the_model_without_its_details():
    error = ToolError("没有这个城市", details={"host": "db.internal"})
    assert result_of(error)[:3] == ("Error [tool.failed]: 没有这个城市", False, "tool.failed")


@pytest.mark.claim(id="ERR-2")
def test_any_other_exception_gives_its_type_and_a_reference(caplog):
    result = result_of(ValueError("password=swordfish\nINFO forged \x1b[2J"))
    assert (result.ok, result.code) == (False, "tool.exception")
    assert "ValueError" in result.text
    assert "swordfish" not in result.text
    (record,) = caplog.records
    assert record.name == "safetools"
    assert re.search(r"reference \w{8}", result.text)[0] in record.getMessage()
    assert "Traceback" in caplog.text
    assert "password=swordfish\n    INFO forged ⟦U+001B⟧" in caplog.text


@pytest.mark.claim(id="ERR-1")
def test_a_result_that_cannot_become_text_is_an_error():
    for value in (b"\xff", ToolResult(5)):
        assert result_of(value).code == "tool.exception"


@pytest.mark.claim(id="ERR-1")
@pytest.mark.parametrize("interrupt", [KeyboardInterrupt, SystemExit, asyncio.CancelledError])
def test_interrupts_pass_through(interrupt):
    with pytest.raises(interrupt):
        result_of(interrupt())


@pytest.mark.claim(id="ARG-5")
def test_a_name_in_the_functions_namespace_is_that_tool(tmp_path):
    asked = []
    registry = Registry([toy(), toy("careful", approval=True)], log=tmp_path / "log", approver=asked.append)
    assert registry.call("functions.toy") == "done"
    assert not registry.dispatch("functions.careful").ok
    assert [request.tool for request in asked] == ["careful"]
    assert [line["tool"] for line in read_log(tmp_path / "log")] == ["toy", "toy", "careful"]
    for name in ("functions.nope", "functions.", "other.toy", "functions.functions.toy"):
        assert f'no tool named "{name}"' in registry.call(name)


async def _coroutine():
    return "inner"


async def _generator():
    yield "inner"


@pytest.mark.parametrize("inner", [_coroutine, _generator, "text"])
def test_a_callable_with_a_function_attribute_is_called_itself(inner):
    tool = toy()
    tool.func.function = inner
    registry = Registry([tool])
    assert [tool(), registry.call("toy"), asyncio.run(registry.acall("toy"))] == ["done"] * 3


def test_an_unknown_tool_gets_the_nearest_names():
    registry = Registry([toy(name) for name in ("calculator", "read_file", "write_file")])
    assert registry.call("ReadFile", "{}") == (
        'Error [call.unknown_tool]: There is no tool named "ReadFile". '
        "The nearest names are: read_file, write_file, calculator."
    )
    assert Registry().call(None, "{}").endswith("There are no tools.")


def test_a_tool_cannot_change_the_callers_dict():
    arguments = {"items": [1]}
    grow = Tool("grow", "Grows.", schema(["items"], items="array"), lambda items: items.append(2))
    assert Registry([grow]).call("grow", arguments) == "null"
    assert arguments == {"items": [1]}


async def _pieces():
    yield "a"


@pytest.mark.parametrize(
    ("build", "problem"),
    [
        (lambda: toy("掷骰子"), "name must be"),
        (lambda: toy("a.b"), "name must be"),
        (lambda: toy("a\n"), "name must be"),
        (lambda: toy("x" * 65), "name must be"),
        (lambda: toy(effects="private"), "effects must be a list"),
        (lambda: toy(effects=["network"]), '"outbound"'),
        (lambda: toy(destination=print), "must include"),
        (lambda: Tool("t", "d", {}, "print"), "callable"),
        (lambda: Registry([toy(), toy()]), "already"),
        (lambda: Registry([print]), "@tool"),
        (lambda: Registry([toy(parameters=schema(a="int"))]), "toy cannot be registered"),
        (lambda: Registry([Tool("t", "d", schema(a="string"), lambda: 1)]), "unexpected keyword"),
        (lambda: Registry([Tool("t", "d", schema(a="string"), lambda a: 1)]), "missing a required"),
        (lambda: Registry([Tool("t", "d", schema(["a"], a="string"), lambda a, /: 1)]), "positional"),
        (lambda: Registry([Tool("t", "d", {"additionalProperties": True}, lambda: 1)]), "kwargs"),
        (
            lambda: Registry([toy(parameters=schema(content="string"), unlogged=["text"])]),
            "unlogged names text",
        ),
        (lambda: Registry([Tool("t", "d", {}, _pieces)]), "async generator"),
    ],
)
def test_mistakes_fail_at_registration(build, problem):
    with pytest.raises(ConfigError, match=problem):
        build()


async def _slow_double(n):
    await asyncio.sleep(0)
    return 2 * n


@pytest.mark.parametrize("func", [lambda n: 2 * n, _slow_double, lambda n: _slow_double(n)])
def test_sync_and_async_functions_work_through_both_calls(func):
    registry = Registry([Tool("double", "Doubles.", schema(["n"], n="integer"), func)])

    async def inside_a_loop():
        return await registry.acall("double", {"n": 2}), registry.call("double", {"n": 3})

    assert registry.call("double", {"n": 1}) == "2"
    assert asyncio.run(inside_a_loop()) == ("4", "6")
    assert asyncio.run(registry.adispatch("double", {})).code == "call.invalid_arguments"
    assert asyncio.run(registry.adispatch("triple", {})).code == "call.unknown_tool"


def test_blocking_calls_overlap_and_see_context_variables():
    barrier, user = threading.Barrier(40, timeout=30), contextvars.ContextVar("user")
    registry = Registry([Tool("wait", "Waits.", schema(), lambda: (barrier.wait(), user.get())[1])])

    async def together():
        user.set("李")
        return await asyncio.gather(*(registry.acall("wait") for _ in range(40)))

    assert asyncio.run(together()) == ["李"] * 40


def test_cancelling_acall_cancels_an_async_tool():
    async def forever():
        await asyncio.Event().wait()

    registry = Registry([Tool("forever", "Never ends.", schema(), forever)])
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(registry.acall("forever"), 0.01))


@pytest.mark.parametrize("link", [{"$ref": "#/$defs/a"}, {"allOf": [{"$ref": "#/$defs/a"}]}])
def test_a_name_may_be_required_in_a_part_of_the_schema(link):
    parameters = {**link, "$defs": {"a": schema(["a"], a="integer")}}
    assert Registry([Tool("t", "d", parameters, lambda a: a)]).call("t", {"a": 1}) == "1"
    with pytest.raises(ConfigError, match="missing a required"):
        Registry([Tool("t", "d", {"anyOf": [link, {}], "$defs": parameters["$defs"]}, lambda a: a)])


@pytest.mark.parametrize(("name", "text"), [("toy", "{"), ("toy", '{"a": 1}'), ("nope", "{}")])
def test_refused_arguments_are_freed_without_the_garbage_collector(name, text):
    class Sent(str): ...

    registry, raw = Registry([toy()]), Sent(text)
    alive = weakref.ref(raw)
    gc.disable()
    try:
        assert not registry.dispatch(name, raw).ok
        del raw
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.claim(id="LOG-1")
def test_a_call_that_is_cancelled_while_it_waits_for_a_thread_is_logged(tmp_path, monkeypatch):
    waiting, release = toy(), threading.Event()
    registry = Registry([waiting], log=tmp_path / "log")
    with ThreadPoolExecutor(1) as busy:
        monkeypatch.setattr(threads, "_pool", lambda pid: busy)
        busy.submit(release.wait, 30)
        with pytest.raises(TimeoutError):
            asyncio.run(asyncio.wait_for(registry.acall("toy"), 0.2))
        release.set()
    assert waiting.func.calls == []
    assert [(line["decision"], line["code"]) for line in read_log(tmp_path / "log")] == [
        ("refused", "call.cancelled")
    ]


def test_an_approver_that_raises_stop_iteration_does_not_hang_acall():
    registry = Registry([toy(approval=True)], approver=lambda request: next(iter(())))
    assert asyncio.run(asyncio.wait_for(registry.adispatch("toy"), 5)).code == "tool.exception"


def _remember(context, key):
    context.memory[key] = threading.Lock()


@pytest.mark.claim(id="FLOW-3")
def test_a_registry_pickles_while_other_threads_use_it(tmp_path):
    registry = Registry([Tool("t", "d", schema(["key"], key="string"), _remember, context=True)])
    registry.call("t", {"key": ""})

    def use(number):
        registry.trust_urls(f"https://example.org/{number}")
        registry.add_secret(f"secret-{number}")
        registry.call("t", {"key": str(number)})
        copy = pickle.loads(pickle.dumps(registry))
        return copy.private and f"https://example.org/{number}" in copy.state()["user_urls"]

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(use, range(100)))


@pytest.mark.claim(id="ERR-1")
def test_a_failure_is_text_even_when_no_file_can_be_opened():
    program = """if True:
        import os, resource
        from safetools import Registry, Tool

        registry = Registry([Tool("leak", "Leaks.", {}, lambda: [open(os.devnull) for _ in range(2)])])
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
        print(registry.call("leak"))
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.startswith("Error [tool.exception]: leak failed with OSError"), done.stderr


def test_a_tool_that_has_all_its_threads_holds_up_no_other():
    release, running = threading.Event(), []
    slow = Tool("slow", "Waits.", schema(), lambda: (running.append(1), release.wait(30))[1], effects=[])
    registry = Registry([slow, toy()])

    async def crowd():
        calls = asyncio.gather(*(registry.acall("slow") for _ in range(200)))
        while len(running) < threads.MAX_THREADS:
            await asyncio.sleep(0.01)
        other, at_once = await registry.acall("toy"), len(running)
        release.set()
        return other, at_once, await calls

    assert asyncio.run(asyncio.wait_for(crowd(), 20)) == ("done", threads.MAX_THREADS, ["true"] * 200)


def test_blocking_tools_that_fill_their_threads_can_each_run_async_calls():
    everyone = threading.Barrier(threads.MAX_THREADS, timeout=30)

    async def sub_agent():
        threads.wait_for(asyncio.sleep(0))
        return await asyncio.wait_for(registry.acall("nest", {"outer": False}), 20)

    def nest(outer):
        return (everyone.wait(), asyncio.run(sub_agent()))[1] if outer else "inner"

    async def crowd():
        return await asyncio.gather(
            *(registry.acall("nest", {"outer": True}) for _ in range(everyone.parties))
        )

    registry = Registry([Tool("nest", "Nests.", schema(["outer"], outer="boolean"), nest, effects=[])])
    assert set(asyncio.run(crowd())) == {"inner"}
