import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from safetools import ConfigError, Rate, Registry, load_policy
from testbed.toys import toy

pytestmark = pytest.mark.claim(id="RATE-1")


def test_each_conversation_has_its_own_count_and_is_told_when_to_retry():
    registry = Registry([toy(rate=Rate(2, seconds=600))])
    chat = registry.conversation()
    assert [chat.dispatch("toy").code for _ in range(3)] == [None, None, "call.rate_limited"]
    assert "Try again in " in registry.conversation(state=chat.state()).call("toy")
    assert registry.conversation().call("toy") == "done"


def test_a_label_shares_a_count_and_so_does_lacking_it():
    registry = Registry([toy(rate=Rate(1, per="user"))])
    users = [{"user": "a"}, {"user": "b"}, {"user": "a"}, {}, {"other": "c"}]
    ran = [registry.conversation(labels=labels).dispatch("toy").ok for labels in users]
    assert ran == [True, True, False, True, False]


def test_calls_that_were_prepared_together_cannot_pass_it():
    tool = toy(rate=Rate(3))
    registry = Registry([tool])
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda call: call.run(), [registry.prepare("toy") for _ in range(20)]))
    assert len(tool.func.calls) == 3


def test_a_declined_call_is_not_counted_and_nobody_is_asked_in_vain():
    answers = [False, True]
    registry = Registry([toy(rate=Rate(1), approval=True)], approver=lambda _: answers.pop(0))
    assert [registry.dispatch("toy").code for _ in range(3)] == ["call.denied", None, "call.rate_limited"]


def test_a_copy_that_could_not_count_refuses():
    copy = pickle.loads(pickle.dumps(Registry([toy(rate=Rate(1))]).conversation()))
    assert copy.dispatch("toy").code == "flow.copy"


def test_a_policy_gives_a_tool_its_rate(tmp_path):
    (policy := tmp_path / "p.toml").write_text("[calculator]\n[rates]\ncalculator = { calls = 1 }\n")
    registry = load_policy(policy)
    codes = [registry.dispatch("calculator", {"expression": "1"}).code for _ in range(2)]
    assert codes == [None, "call.rate_limited"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("calculater = { calls = 1 }", 'Did you mean "calculator"'),
        ("calculator = { call = 1 }", 'Did you mean "calls"'),
        ("calculator = { seconds = 1 }", "calls must be"),
        ("calculator = 5", "calls = 10"),
    ],
)
def test_a_mistake_in_a_rate_is_an_error(tmp_path, line, message):
    (policy := tmp_path / "p.toml").write_text(f"[calculator]\n[rates]\n{line}\n")
    with pytest.raises(ConfigError, match=message):
        load_policy(policy)
