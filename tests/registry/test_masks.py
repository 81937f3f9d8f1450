import pytest

from safetools import ConfigError, Registry, ToolError
from testbed.toys import read_log, schema, toy

KEY = 'sk-"密码" a/b\\1234'
pytestmark = pytest.mark.claim(id="MASK-1")


def shown(result, secrets=(KEY,)):
    return Registry([toy(result=result)], secrets=secrets).call("toy")


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (f"key={KEY};", "key=⟦secret⟧;"),
        ({"key": KEY}, '{"key":"⟦secret⟧"}'),
        (ToolError(f"bad {KEY!r}"), "Error [tool.failed]: bad '⟦secret⟧'"),
        ('sk-\\"\\u5bc6\\u7801\\" a/b\\\\1234', "⟦secret⟧"),
        ("?k=sk-%22%E5%AF%86%E7%A0%81%22%20a%2Fb%5C1234", "?k=⟦secret⟧"),
        ("?k=sk-%22%E5%AF%86%E7%A0%81%22+a%2Fb%5C1234", "?k=⟦secret⟧"),
    ],
)
def test_a_secret_is_masked_in_its_usual_spellings(result, text):
    assert shown(result) == text


def test_masking_comes_before_the_cut():
    assert "sk-" not in shown("x" * 1995 + KEY + "x" * 100)


def test_the_longer_of_two_secrets_wins():
    assert shown("abcdefgh abcd", ["abcd", "abcdefgh\r\n"]) == "⟦secret⟧ ⟦secret⟧"


def test_each_long_line_of_a_key_is_masked():
    secret = f"{'A' * 16}\n {'B' * 15}\n"
    assert shown(f"1\t{'A' * 16}\n2\t{'B' * 15}", [secret]) == f"1\t⟦secret⟧\n2\t{'B' * 15}"


def test_logs_are_masked_too(tmp_path, caplog):
    caplog.set_level("INFO")
    log = tmp_path / "calls.jsonl"
    tools = [
        toy(parameters=schema(s="string", pin="integer"), result=ValueError("hunter2")),
        toy("fails", result=ToolError("No.", details={"url": "?k=hunter2"})),
    ]
    registry = Registry(tools, log=log, secrets=["98765432"])
    chat = registry.conversation()
    registry.add_secret("hunter2")
    chat.call("toy", {"s": "x" * 995 + "hunter2", "pin": 98765432})
    chat.call("fails")
    assert "hunte" not in chat.call("x" * 59 + "hunter2")
    assert "hunte" not in log.read_text() + caplog.text
    assert read_log(log)[0]["arguments"]["pin"] == "⟦secret⟧"
    assert caplog.text.count("⟦secret⟧") == 2


def test_a_mask_is_never_written_back():
    write, search = toy(parameters=schema(lines="array")), toy("search", schema(s="string"), effects=[])
    registry = Registry([write, search], secrets=[KEY])
    assert registry.dispatch("toy", '{"lines": ["k=\\u27e6secret\\u27e7"]}').code == "call.masked_value"
    assert write.func.calls == []
    assert registry.call("toy", {"lines": ["secret"]}) == registry.call("search", {"s": "⟦secret⟧"}) == "done"


@pytest.mark.parametrize("secrets", [["abc"], ["  a  "], [None], "one string"])
def test_a_secret_that_would_mask_everything_is_a_config_error(secrets):
    with pytest.raises(ConfigError, match="secret"):
        Registry(secrets=secrets)
