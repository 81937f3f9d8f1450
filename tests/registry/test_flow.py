import asyncio
import dataclasses
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from safetools import TRUST_ORIGIN, Registry, Tool
from testbed.toys import schema, sender, toy

PAGE, LEAK = "https://example.org/a", "https://example.org/a?data=secret"


def build(**options):
    send = sender()
    tools = [send, toy("read", effects=["private"]), toy("add", effects=[]), toy("undeclared")]
    return Registry(tools, **options), send.func.calls


def send(chat, url=LEAK, **more):
    return chat.dispatch("send", {"url": url, **more}).code


@pytest.mark.claim(id="FLOW-1")
@pytest.mark.parametrize("private_tool", ["read", "undeclared"])
def test_after_a_private_tool_nothing_leaves_unapproved(private_tool):
    registry, sent = build()
    registry.call("add")
    assert send(registry) is None
    registry.call(private_tool)
    assert send(registry) == "flow.approval_required"
    assert len(sent) == 1


@pytest.mark.claim(id="FLOW-1")
def test_a_private_tool_counts_even_if_it_fails_but_not_if_it_never_ran():
    registry = Registry([toy(result=ValueError())])
    registry.call("toy", "{")
    assert not registry.private
    registry.call("toy")
    assert registry.private


@pytest.mark.claim(id="FLOW-1")
def test_a_tool_that_names_no_destination_is_never_exempt():
    registry = Registry([toy(effects=["outbound"])]).conversation(private=True)
    assert registry.dispatch("toy").code == "flow.approval_required"


@pytest.mark.claim(id="FLOW-2")
def test_the_exemptions():
    registry, sent = build()
    registry.register(toy("cached", effects=["outbound"], destination=lambda: None))
    registry.trust_urls(f"请总结{PAGE}的内容")
    registry.call("read")
    assert send(registry, "HTTPS://EXAMPLE.org/a#top") is None
    assert send(registry, "https://trusted.example/?data=secret", post=True) is None
    assert registry.call("cached") == "done"
    assert len(sent) == 2


@pytest.mark.claim(id="FLOW-1")
def test_the_users_url_exempts_only_a_plain_get_of_itself():
    chat = build()[0].conversation(private=True)
    chat.trust_urls(PAGE)
    assert send(chat, PAGE, post=True) == "flow.approval_required"
    for url in (LEAK, f"{PAGE}/secret", "https://secret.example.org/a", "http://example.org/a"):
        assert send(chat, url) == "flow.approval_required"


@pytest.mark.claim(id="FLOW-2")
def test_a_turn_is_judged_on_the_state_before_it():
    registry, _ = build()
    turn = [registry.prepare("read"), registry.prepare("send", {"url": PAGE})]
    assert [call.run().ok for call in turn] == [True, True]
    assert send(registry, PAGE) == "flow.approval_required"


@pytest.mark.claim(id="FLOW-3")
def test_conversations_share_neither_state_nor_memory():
    def count(context):
        context.memory["n"] = context.memory.get("n", 0) + 1
        return context.memory["n"]

    registry, _ = build()
    first, second = registry.conversation(), registry.conversation(private=True)
    registry.register(Tool("count", "Counts.", schema(), count, context=True, effects=[]))
    first.trust_urls(PAGE)
    assert [chat.call("count") for chat in (first, first, second, registry)] == ["1", "2", "1", "1"]
    assert [send(chat, PAGE) for chat in (first, second, registry)] == [None, "flow.approval_required", None]


@pytest.mark.claim(id="FLOW-3")
def test_the_state_travels_and_never_resets():
    registry, _ = build()
    fresh = registry.state()
    registry.trust_urls(PAGE)
    registry.call("read")
    registry.absorb(fresh)
    loaded = pickle.loads(pickle.dumps(registry))
    loaded.take_over()
    for copy in (loaded, build()[0].conversation(state=registry.state())):
        assert (copy.id, send(copy), send(copy, PAGE)) == (registry.id, "flow.approval_required", None)
    assert not registry.conversation(state=fresh).private
    assert registry.conversation(state={}).private
    assert registry.conversation(state=fresh, private=True).private


async def _async_yes(request):
    return True


@pytest.mark.claim(id="APPROVE-1")
@pytest.mark.parametrize("use_async", [False, True])
@pytest.mark.parametrize(
    ("approver", "code"),
    [
        (None, "call.approval_required"),
        (lambda request: True, None),
        (_async_yes, None),
        (lambda request: TRUST_ORIGIN, None),
        *[(lambda request, no=no: no, "call.denied") for no in (False, None, "no", 1, [True])],
        (lambda request: 1 / 0, "tool.exception"),
    ],
)
def test_only_a_clear_yes_approves(approver, code, use_async):
    guarded = toy(approval=True)
    registry = Registry([guarded], approver=approver)
    result = asyncio.run(registry.adispatch("toy")) if use_async else registry.dispatch("toy")
    assert result.code == code
    assert len(guarded.func.calls) == (code is None)


@pytest.mark.claim(id="APPROVE-1")
def test_the_approver_sees_the_validated_arguments_and_cannot_change_them():
    seen = []

    def approver(request):
        seen.append((request.tool, request.reason, repr(request.arguments)))
        request.arguments["ids"].append(2)
        return True

    guarded = toy(parameters=schema(ids="array"), approval=True)
    registry = Registry([guarded], approver=approver)
    assert registry.dispatch("toy", {"ids": 5}).code == "call.invalid_arguments"
    assert registry.call("toy", {"ids": "[1]"}) == "done"
    assert seen == [("toy", "tool", "{'ids': [1]}")]
    assert guarded.func.calls == [{"ids": [1]}]


@pytest.mark.claim(id="APPROVE-1")
def test_an_approval_is_for_one_run_of_one_call():
    chat = build()[0].conversation(private=True)
    call = chat.prepare("send", {"url": LEAK, "post": False})
    assert [call.run(True).code, call.run(True).code] == [None, "call.already_run"]
    assert send(chat) == "flow.approval_required"
    assert chat.prepare("send", {"post": False, "url": LEAK}).request.digest == call.request.digest
    assert chat.prepare("send", {"url": LEAK, "post": True}).request.digest != call.request.digest


@pytest.mark.claim(id="FLOW-2")
def test_an_approver_can_trust_one_origin():
    answers = [TRUST_ORIGIN, False, False]
    registry, _ = build(approver=lambda request: answers.pop(0))
    chat = registry.conversation(private=True)
    assert [send(chat), send(chat, "https://example.org/b", post=True)] == [None, None]
    assert send(chat, "https://example.org:8443/") == "flow.denied"
    assert send(registry.conversation(private=True)) == "flow.denied"


@pytest.mark.claim(id="APPROVE-1")
def test_a_trusted_origin_does_not_lift_a_tools_own_approval():
    registry = Registry([sender(approval=True)])
    assert send(registry, "https://trusted.example/") == "call.approval_required"


@pytest.mark.claim(id="FLOW-3")
def test_states_of_version_1_still_open():
    """Never write this file again: users have states like these in their databases."""
    saved = json.loads((Path(__file__).parents[1] / "data" / "state-v1.json").read_bytes())
    public, private = (build()[0].conversation(state=saved[name]) for name in ("public", "private"))
    assert {"public": public.state(), "private": private.state()} == saved
    assert send(public) is None
    urls = ["https://a.example/page", "https://b.example/any", LEAK]
    assert [send(private, url) for url in urls] == [None, None, "flow.approval_required"]


@pytest.mark.claim(id="FLOW-7")
class TestTheUsersUrlIsFreeOnce:
    @pytest.fixture
    def chat(self):
        chat = build()[0].conversation()
        chat.trust_words(PAGE)
        return chat

    def test_counting_starts_with_private_data_and_survives_saving(self, chat):
        assert [send(chat, PAGE) for _ in range(3)] == [None] * 3
        chat.mark_private()
        assert [send(chat, PAGE), send(chat, PAGE)] == [None, "flow.approval_required"]
        restored = build()[0].conversation(state=json.loads(json.dumps(chat.state())))
        restored.trust_words(PAGE)  # as an adapter does, each time that it reads the history
        assert "has had its one download" in restored.call("send", {"url": PAGE})
        restored.trust_words(f"Please try {PAGE} again")
        assert [send(restored, PAGE), send(restored, PAGE)] == [None, "flow.approval_required"]

    def test_a_call_that_is_only_prepared_spends_nothing(self, chat):
        chat.mark_private()
        assert [chat.prepare("send", {"url": PAGE}).request for _ in range(2)] == [None, None]

    def test_calls_of_one_turn_share_the_one_download(self, chat):
        chat.mark_private()
        turn = [chat.prepare("send", {"url": PAGE}) for _ in range(16)]
        with ThreadPoolExecutor(8) as pool:
            codes = list(pool.map(lambda call: call.run().code, turn))
        assert (codes.count(None), codes.count("flow.used_up")) == (1, 15)

    def test_so_do_those_of_an_async_tool(self):
        async def get(url, post=False):
            await asyncio.sleep(0)
            return "sent"

        async def turn():
            return await asyncio.gather(*(chat.adispatch("send", {"url": PAGE}) for _ in range(2)))

        chat = Registry([dataclasses.replace(sender(), func=get)]).conversation(private=True)
        chat.trust_words(PAGE)
        assert [each.ok for each in asyncio.run(turn())] == [True, False]
