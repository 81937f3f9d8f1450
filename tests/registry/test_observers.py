import asyncio
import pickle

import pytest

from safetools import (
    Approve,
    ConfigError,
    Decision,
    Decline,
    Image,
    Outcome,
    Refused,
    Registry,
    Tool,
    ToolResult,
)
from testbed.toys import read_log, schema, sender, toy

SECRET = "tk-" + "1234567890"
TEXT = schema(s="string")


@pytest.mark.claim(id="OBSERVE-1")
def test_an_observer_sees_each_decision_and_outcome_masked():
    seen = []
    result = ToolResult(f"is {SECRET}", details={"echo": SECRET})
    registry = Registry([toy(parameters=TEXT, result=result)], observers=[seen.append], secrets=[SECRET])
    chat = registry.conversation(labels={"user": "u1", "key": SECRET})
    chat.call("toy", {"s": SECRET})
    chat.call(SECRET)
    decision, outcome, refused = seen
    assert [type(each) for each in seen] == [Decision, Outcome, Decision]
    assert decision.call == outcome.call != refused.call
    assert (decision.decision, refused.decision, outcome.text) == ("allowed", "refused", "is ⟦secret⟧")
    assert all(each.labels == {"user": "u1", "key": "⟦secret⟧"} for each in seen)
    assert SECRET not in repr(seen)


def _raising(error):
    def observer(event):
        raise error

    return observer


@pytest.mark.claim(id="OBSERVE-1")
def test_a_broken_observer_costs_neither_the_result_nor_the_others_their_events(caplog):
    seen = []
    registry = Registry([toy()], observers=[_raising(KeyError("mine")), seen.append])
    assert registry.call("toy") == "done"
    assert len(seen) == 2
    assert "An observer failed" in caplog.text


def test_an_observer_stops_a_call_by_raising_refused(tmp_path):
    tool, log = toy(), tmp_path / "log"
    registry = Registry([tool], log=log, observers=[_raising(Refused("Closed today.", "shop.closed"))])
    assert registry.dispatch("toy").code == "shop.closed"
    assert tool.func.calls == []
    assert [line["code"] for line in read_log(log)] == [None, "shop.closed"]


class Async:
    async def __call__(self, event=None):
        pass


@pytest.mark.parametrize("options", [{"close": Async()}, {"calls": ["other"], "context": True}])
def test_an_async_function_that_nothing_could_await_is_an_error(options):
    with pytest.raises(ConfigError, match="not async"):
        Tool("toy", "A toy.", schema(), Async(), **options)


@pytest.mark.parametrize("observers", [["log"], print, [asyncio.sleep], [Async()]])
def test_an_observer_that_could_never_be_told_is_an_error(observers):
    with pytest.raises(ConfigError, match="observers"):
        Registry(observers=observers)


def test_labels_reach_the_log_and_the_approver_and_survive_the_state(tmp_path):
    asked, log = [], tmp_path / "log"
    registry = Registry(
        [toy(approval=True)], log=log, approver=lambda r: asked.append(r) or Approve(by="ann")
    )
    state = registry.conversation(labels={"user": "张三", "plan": "free"}).state()
    chat = registry.conversation(state=state, labels={"plan": "paid"})
    assert chat.call("toy") == "done"
    decision, outcome = read_log(log)
    assert asked[0].labels == decision["labels"] == outcome["labels"] == {"user": "张三", "plan": "paid"}
    assert (decision["decision"], decision["by"]) == ("approved", "ann")


@pytest.mark.parametrize("labels", ["u1", {"user": 1}, {"": "u1"}])
def test_labels_are_text(labels):
    with pytest.raises(ConfigError, match="labels"):
        Registry().conversation(labels=labels)


@pytest.mark.claim(id="APPROVE-1")
@pytest.mark.parametrize("always", [True, False])
def test_a_reason_for_a_no_reaches_the_model_and_who_gave_it_only_the_log(tmp_path, always):
    tool, log = sender(approval=always), tmp_path / "log"
    registry = Registry([tool], log=log, approver=lambda _: Decline("Use the intranet.", by="ann"))
    text = registry.conversation(private=not always).call("send", {"url": "https://a.example/"})
    assert text.endswith("Their reason: Use the intranet.")
    assert "ann" not in text.replace("intranet", "")
    assert tool.func.calls == []
    assert read_log(log)[0]["by"] == "ann"


@pytest.mark.parametrize(("trust", "questions"), [(True, 1), (False, 2)])
def test_approve_can_trust_the_origin(trust, questions):
    asked = []
    registry = Registry([sender()], approver=lambda r: asked.append(r) or Approve(trust=trust))
    chat = registry.conversation(private=True)
    assert [chat.call("send", {"url": f"https://a.example/{n}"}) for n in (1, 2)] == ["sent"] * 2
    assert len(asked) == questions


@pytest.mark.claim(id="LOG-2")
def test_an_image_passes_and_the_log_holds_only_its_size(tmp_path):
    image, log = Image("image/png", b"pixels"), tmp_path / "log"
    result = Registry([toy(result=ToolResult("A chart.").carrying(images=[image]))], log=log).dispatch("toy")
    assert tuple(result) == ("A chart.", True, None, {})
    assert result.images == pickle.loads(pickle.dumps(result)).images == (image,)
    assert read_log(log)[1]["details"] == {"image_bytes": [6]}
    assert "pixels" not in log.read_text()


@pytest.mark.claim(id="MASK-1")
def test_structured_content_is_masked_like_text():
    data = {SECRET: [f"a {SECRET}", "\x1b[2J", 98765432, 1.5, True, None]}
    tool = toy(result=ToolResult("ok").carrying(structured=data))
    ((key, values),) = Registry([tool], secrets=[SECRET, "98765432"]).dispatch("toy").structured.items()
    assert (key, values[0], values[2:]) == ("⟦secret⟧", "a ⟦secret⟧", ["⟦secret⟧", 1.5, True, None])
    assert "\x1b" not in values[1]


@pytest.mark.claim(id="ERR-1")
def test_structured_content_past_the_tools_size_is_left_out():
    tool = toy(result=ToolResult("ok").carrying(structured=["x" * 3_000]))
    assert Registry([tool]).dispatch("toy").structured is None


def test_closing_reaches_every_tool_though_one_fails():
    closed = []
    tools = [toy("a", close=lambda: closed.append("a")), toy("b", close=lambda: 1 / 0)]
    with pytest.raises(ZeroDivisionError), Registry([*tools, toy("c", close=lambda: closed.append("c"))]):
        pass
    assert sorted(closed) == ["a", "c"]
