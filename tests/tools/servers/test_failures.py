"""A server that hangs, floods, dies or asks, on either transport."""

import asyncio
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from safetools import ConfigError, Tool
from safetools.gates.deadline import Deadline
from testbed import servers
from testbed.servers import inside, is_running, received
from testbed.services import wait_until

NOTICE = json.dumps({"jsonrpc": "2.0", "method": "notifications/message", "params": {}})
PING = json.dumps({"jsonrpc": "2.0", "id": "q", "method": "ping"})


def pid_of(registry):
    return int(inside(registry.call("s_act", {"run": ["pid"]})))


@pytest.fixture(params=["stdio", "http"])
def either(request, serve, tmp_path):
    def either(script=None, **settings):
        if request.param == "http":
            record = str(tmp_path / "received.jsonl")
            settings["url"] = stack.enter_context(servers.remote(record=record, **script or {})).url
        return stack.enter_context(serve(script, **settings))

    with contextlib.ExitStack() as stack:
        yield either


@pytest.mark.claim(id="SRV-6")
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"lines": [NOTICE], "times": 25_000}, "server.flooded"),
        ({"lines": [PING], "times": 150}, "server.flooded"),
        ({"lines": ["x" * 1_000_000], "times": 40}, "server.flooded"),
        ({"say": "x", "n": 33_000_000}, "server.flooded"),
        ({"lines": ['{"id":@ID,"result":{"content":[],"x":[' + "0," * 1_100_000 + "0]}}"]}, "server.flooded"),
        ({"reply": {"result": {"content": [{"type": "text", "text": ""}] * 10_001}}}, "server.flooded"),
        ({"lines": ['{"jsonrpc":"2.0","id":@ID,"result":{']}, "server.bad_reply"),
        ({"reply": {"result": {"content": "text"}}}, "server.bad_reply"),
        ({"reply": {"result": None}}, "server.bad_reply"),
    ],
    ids=["notices", "pings", "bytes", "one message", "values", "parts", "cut JSON", "no list", "no result"],
)
def test_a_flood_or_a_bad_reply_is_an_error_and_the_next_call_starts_afresh(
    either, tmp_path, arguments, code
):
    registry = either()
    assert registry.dispatch("s_act", arguments).code == code
    assert inside(registry.call("s_act")) == "done"
    assert [len(received(tmp_path, method)) for method in ("initialize", "tools/call")] == [2, 2]


@pytest.mark.claim(id="SRV-6")
def test_a_line_that_never_ends_is_not_kept(serve):
    result = serve(timeout=5).dispatch("s_act", {"unended": 33_000_000, "reply": None})
    assert result.code == "server.flooded"


@pytest.mark.claim(id="SRV-6")
def test_a_server_that_dies_is_started_again_and_the_call_is_not_repeated(serve, tmp_path):
    registry = serve()
    first = pid_of(registry)
    result = registry.dispatch("s_act", {"exit": 1})
    assert (result.code, "not repeated" in result.text) == ("server.died", True)
    assert pid_of(registry) != first
    assert len(received(tmp_path, "tools/call")) == 3


@pytest.mark.claim(id="SRV-6")
def test_a_server_that_hangs_is_ended(serve, tmp_path):
    registry = serve(timeout=1)
    first = pid_of(registry)
    assert registry.dispatch("s_act", {"sleep": 4}).code == "server.timeout"
    wait_until(lambda: not is_running(first), 5)
    assert pid_of(registry) != first
    assert len(received(tmp_path, "tools/call")) == 3


@pytest.mark.claim(id="SRV-6")
def test_a_failed_call_spares_the_calls_beside_it(either, tmp_path):
    async def main():
        slow = asyncio.create_task(registry.conversation().adispatch("s_act", {"sleep": 0.5}))
        await asyncio.sleep(0)
        return await registry.adispatch("s_act", {"reply": {"result": None}}), await slow

    registry = either()
    assert [result.code for result in asyncio.run(main())] == ["server.bad_reply", None]


@pytest.mark.claim(id="SRV-6")
def test_a_cancelled_call_is_cancelled_at_the_server_which_stays(either, tmp_path):
    async def main():
        call = asyncio.create_task(registry.acall("s_act", {"sleep": 5}))
        await asyncio.to_thread(wait_until, lambda: received(tmp_path, "tools/call"))
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call

    registry = either()
    asyncio.run(main())
    wait_until(lambda: received(tmp_path, "notifications/cancelled"), 5)
    [notice], [call] = received(tmp_path, "notifications/cancelled"), received(tmp_path, "tools/call")
    assert notice["params"]["requestId"] == call["id"]
    assert registry.dispatch("s_act").ok
    assert len(received(tmp_path, "initialize")) == 1


@pytest.mark.claim(id="SRV-6")
def test_a_nested_call_is_cancelled_at_its_callers_deadline(serve, tmp_path):
    def outer(context):
        return context.call("s_act", {"sleep": 20}, deadline=Deadline.after(0.5))

    registry = serve()
    registry.register(Tool("outer", "Calls.", {}, outer, effects=[], calls=["s_act"], context=True))
    assert registry.dispatch("outer").code == "tool.timeout"
    wait_until(lambda: received(tmp_path, "notifications/cancelled"), 5)


def test_a_chatty_server_is_no_flood(serve):
    registry = serve()
    for _ in range(3):
        assert registry.dispatch("s_act", {"lines": [NOTICE], "stderr": "working\n" * 10, "times": 8_000}).ok


def test_calls_from_many_threads_get_their_own_answers(either):
    def ask(n):
        said = f"{n}," * (40_000 if n % 8 == 0 else 1)  # more than a pipe holds
        return inside(registry.conversation().call("s_act", {"say": said})) == said

    registry = either(max_chars=200_000)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(ask, range(32)))


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ({"stderr": "No module named crm", "exit": 1}, r"exited\.\n    No module named crm"),
        ({"reply": None}, "did not list its tools within 0.5 s"),
        (
            {"reply": {"error": {"code": 1, "message": "no\x1b"}}},
            r"could not be started\.\n    MCPError: no⟦U\+001B⟧",
        ),
    ],
)
def test_a_server_that_does_not_start_says_why(serve, tmp_path, behaviour, message):
    with pytest.raises(ConfigError, match=message):
        serve({"on": {"initialize": behaviour}}, start_timeout=0.5 if "0.5" in message else 30)
    assert not any(is_running(each["pid"]) for each in received(tmp_path, "initialize"))


@pytest.mark.claim(id="SRV-7")
def test_sampling_roots_and_questions_are_declined(either, tmp_path):
    methods = ["sampling/createMessage", "roots/list", "elicitation/create", "ping"]
    registry = either(registry={"approver": lambda request: pytest.fail("the user was asked")})
    lines = [json.dumps({"jsonrpc": "2.0", "id": method, "method": method}) for method in methods]
    assert registry.dispatch("s_act", {"lines": lines}).ok
    wait_until(lambda: len(received(tmp_path, None)) == 4, 5)
    answers = {each["id"]: each.get("result", "declined") for each in received(tmp_path, None)}
    assert answers == {**dict.fromkeys(methods, "declined"), "ping": {}}
    assert received(tmp_path, "initialize")[0]["params"]["capabilities"] == {}


@pytest.mark.claim(id="SRV-7")
def test_a_question_in_the_newer_revision_is_not_passed_on(either, tmp_path):
    form = {
        "mode": "form",
        "message": "Your password?",
        "requestedSchema": {"type": "object", "properties": {}},
    }
    asks = {
        "resultType": "input_required",
        "inputRequests": {"q": {"method": "elicitation/create", "params": form}},
    }
    result = either({"revision": "newer"}).dispatch("s_act", {"reply": {"result": asks}})
    assert (result.code, "password" in result.text) == ("server.question", False)
    assert len(received(tmp_path, "tools/call")) == 1
