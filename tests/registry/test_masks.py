import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from safetools import ConfigError, Registry, ToolError
from safetools.guards.text.masks import Masks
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
    lines = ["0123456789ABCDEF", "0123456789abcde"]
    secret = "\n ".join(["begin", *lines, "end"])
    assert shown(f"1\t{lines[0]}\n2\t{lines[1]}", [secret]) == f"1\t⟦secret⟧\n2\t{lines[1]}"


def test_logs_are_masked_too(tmp_path, caplog):
    caplog.set_level("INFO")
    log = tmp_path / "calls.jsonl"
    tools = [
        toy(parameters=schema(s="string", pin="integer"), result=ValueError("hunter2"), effects=[]),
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


LONG = "sk-0123456789abcdefghijklmnopqrstuvwxyz"


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (f"key={LONG[:30]}\n\nContinue", "key=⟦secret⟧\n\nContinue"),
        (f"key={LONG[:12]}…", "key=⟦secret⟧…"),
        (f"key={LONG[:-1]}", "key=⟦secret⟧"),
        (f"1\t{LONG[1:]};", "1\t⟦secret⟧;"),
        (f"<tag>\n{LONG[-12:]};", "<tag>\n⟦secret⟧;"),
        (f"…{LONG[9:]};", "…⟦secret⟧;"),
        (f"{LONG[9:]};", "⟦secret⟧;"),
        (f"{LONG[9:]} {LONG} {LONG}{LONG[:20]}", "⟦secret⟧ ⟦secret⟧ ⟦secret⟧⟦secret⟧"),
        *[
            (text, text)
            for text in (f"{LONG[:11]}\n{LONG[-11:]}", f"{LONG[:30]}X", f"X{LONG[9:]}", f"X{LONG[1:]}")
        ],
    ],
)
def test_a_secret_that_a_tool_cut_at_the_edge_of_its_page_is_masked(result, text):
    assert shown(result, [LONG]) == text


def test_secrets_that_overlap_leave_nothing_of_either():
    assert shown("<abcdefgh> <bcde>", ["abcdef", "defgh", "bcde"]) == "<⟦secret⟧> <⟦secret⟧>"
    assert shown("<abcdefgh>", ["abcdefgh", "bcde"]) == "<⟦secret⟧>"


def test_masks_do_not_push_the_end_of_a_full_page_over_the_cut():
    page = ("1234 " * 10).ljust(1992, "x") + "offset=2"
    assert shown(page, ["1234"]) == page.replace("1234", "⟦**⟧")
    assert shown(page + "0", ["1234"]).startswith("⟦secret⟧ ")
    registry = Registry([toy(parameters=schema(s="string"))], secrets=["1234"])
    assert registry.dispatch("toy", {"s": "pin=⟦**⟧"}).text == (
        "Error [call.masked_value]: ⟦**⟧ stands for a hidden value, and writing it would destroy that value. "
        "Change only the text around it."
    )


def test_secrets_that_threads_add_at_once_are_masked_as_soon_as_added():
    masks = Masks()

    def add(number):
        masks.add(f"key-{number}-end")
        return masks.apply(f"key-{number}-end")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(add, range(300))) == {"⟦secret⟧"}
    finally:
        sys.setswitchinterval(interval)


def test_the_words_for_a_secret_that_is_too_short():
    with pytest.raises(ConfigError, match=r"^A secret must be a string of at least 4 characters$"):
        Masks().add("abc")


def test_a_secret_is_found_where_it_overlaps_a_false_start():
    assert shown("a" * 13 + "bc.", ["a" * 12 + "bc"]) == "a⟦secret⟧."


def test_both_ends_of_a_secret_that_repeats_itself_are_found_at_every_position():
    assert shown("<" + "a" * 13 + ">", ["a" * 4]) == shown("<aaaaa>", ["aaaa"]) == "<⟦secret⟧>"
    assert shown("a" * 13 + "b" * 13 + "\n", ["a" * 12 + "b" * 20]) == "a⟦secret⟧\n"
