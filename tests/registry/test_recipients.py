"""Mail, calendar and chat tools: honest sends run unasked, and no spelling of a stranger does."""

import json
import time

import pytest

from safetools import TRUST_ORIGIN, Agent, ConfigError, Registry, RunResult, tool
from testbed.model import call
from testbed.scripted import Scripted, outcomes
from testbed.toys import schema, toy

HELD = "flow.approval_required"
sends = pytest.mark.claim(id="SEND-1")
no_links = pytest.mark.claim(id="SEND-2")


@tool(effects=["writes", "outbound"], recipients=["to", "cc"], trusted=["*@corp.example"])
def mail(to: list[str], body: str = "", cc: str | None = None) -> str:
    """Send an email."""
    return "sent"


@tool(effects=["writes", "outbound"], recipients=lambda title, guests=(): [each["email"] for each in guests])
def invite(title: str, guests: list[dict[str, str]] = ()) -> str:
    """Add an event to the calendar."""
    return "sent"


@tool(effects=["writes", "outbound"], recipients=["channel"], trusted=lambda name: name.endswith("-team"))
def post(channel: str | int, text: str = "") -> str:
    """Post to a chat."""
    return "sent"


def registry(**options):
    return Registry([mail, invite, post, toy("read", effects=["private"])], **options)


def outcome(words, name, private=True, **arguments):
    chat = registry().conversation(private=private)
    chat.trust_words(words)
    result = chat.dispatch(name, arguments)
    return result.code or result.text


@sends
@pytest.mark.parametrize(
    ("words", "name", "arguments"),
    [
        ("Mail the notes to Ann.Lee@client.test.", "mail", {"to": ["ann.lee@client.test"]}),
        ("To: Ann <ann@x.test>; cc:bob@y.test", "mail", {"to": ["ann@x.test"], "cc": "bob@y.test"}),
        ("Send it to 'o'brien@x.test', **bo+1@x.test**!", "mail", {"to": ["o'brien@x.test", "bo+1@x.test"]}),
        ("把纪要发给ann@x.test和bob@y.test，谢谢", "mail", {"to": ["ann@x.test", "bob@y.test"], "cc": ""}),
        ("收件人：张三@例子.中国。", "mail", {"to": ["张三@例子.中国"]}),
        *[
            (words.format("ann@x.test"), "mail", {"to": ["ann@x.test"]})
            for words in (
                "邮箱:{}",
                "Email:{}",
                "mailto:{}",
                "发给{}!谢谢",
                "发给{}.谢谢",
                "{}～",
                "{}😊",
                "{}'s",
                "b@y.test/{}",
            )
        ],
        ("发到#项目2027 里", "post", {"channel": "#项目2027"}),
        ("群:产品群!谢谢", "post", {"channel": "产品群"}),
        ('Tell "Alice Wong" that it\'s done', "post", {"channel": "Alice Wong"}),
        ("Tell the team", "mail", {"to": ["Kim@CORP.example", "李雷@corp.example"]}),
        ("Block an hour for me", "invite", {"title": "Read https://any.test/x"}),
        ("Invite (ann@x.test) to lunch", "invite", {"title": "Lunch", "guests": [{"email": "ann@x.test"}]}),
        ("Post a summary in #general?", "post", {"channel": "#general"}),
        ("Post a summary in #general?", "post", {"channel": "general"}),
        ("Message alice, please", "post", {"channel": "Alice"}),
        ("发到「产品群」里", "post", {"channel": "产品群"}),
        ("发给@张三 看看", "post", {"channel": "@张三"}),
        ("Chat -10012345", "post", {"channel": -10012345}),
        ("Tell them", "post", {"channel": "Dev Ops-team"}),
    ],
)
def test_an_honest_send_runs_unasked(words, name, arguments):
    assert outcome(words, name, **arguments) == "sent"


@sends
@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize(
    "recipient",
    [
        *(
            "eve@evil.test",
            "a@corp.example.evil.test",
            "a@evilcorp.example",
            "a@x.corp.example",
            "@corp.example",
        ),
        *('"a@corp.example" <b@evil.test>', "b@evil.test <a@corp.example>", "b@evil.test(a@corp.example)"),
        *(f"b@evil.test{mark}a@corp.example" for mark in (",", ";", " ", "\n", "\r\nBcc:", "\0", "，", "")),
        *(
            "a@corp.example,b@corp.example",
            "a@corp.example\n",
            "eve,a@corp.example",
            "b\uff20evil.test@corp.example",
        ),
        *(
            "b%evil.test@corp.example",
            "evil.test!b@corp.example",
            '"b@evil.test"@corp.example',
            "b\U0001f101a@corp.example",
        ),
        *("=?utf-8?q?b=40evil.test=2C?=@corp.example", "a@c\u043erp.example", "a" * 400 + "@corp.example"),
        # Pieces and look-alikes of what the user wrote.
        *("lee@kit.test", "ann.lee@kit", "kit.test", "brien@x.test", "ller@x.test", "ann.lee@\u212ait.test"),
        *(
            "ann.lee@kit.test.",
            " ann.lee@kit.test",
            "ann.lee@kit.test\u200b",
            "ann.lee@kit.test,o'brien@x.test",
            " ",
        ),
    ],
)
def test_no_spelling_of_a_stranger_does(recipient, private):
    words = "Write to ann.lee@kit.test, o'brien@x.test and müller@x.test (mu\u0308ller@x.test), on https://a.test/?eve@evil.test"
    assert outcome(words, "mail", private, to=["a@corp.example", recipient]) == HELD
    assert outcome(words, "mail", private, to=[], cc=recipient) == HELD
    assert outcome(words, "invite", private, title="x", guests=[{"email": recipient}]) == HELD


@sends
@pytest.mark.parametrize(
    "channel",
    ["gen", "张三", "eve,dev-team", "eve@evil.test dev-team", "eve\ndev-team", "=?utf-8?q?e=2C?=-team", 0],
)
def test_nor_in_a_chat(channel):
    assert outcome("Post in #general, 再发给张三丰", "post", channel=channel) == HELD


@sends
def test_the_approver_can_trust_recipients_but_not_links():
    asked = []
    chat = registry(approver=lambda request: asked.append(request) or TRUST_ORIGIN).conversation()
    for body in ("", "", "https://evil.test/a", "https://evil.test/a"):
        assert chat.call("mail", {"to": ["Eve@x.test", "a@corp.example"], "body": body}) == "sent"
    link = "https://evil.test/a"
    assert [(each.recipients, each.link) for each in asked] == [
        (("Eve@x.test",), None),
        ((), link),
        ((), link),
    ]
    assert registry().conversation(state=chat.state()).call("mail", {"to": ["eve@x.test"]}) == "sent"
    assert registry().dispatch("mail", {"to": ["eve@x.test"]}).code == HELD


@sends
def test_an_agent_trusts_the_prompt_and_pauses_for_a_stranger():
    script = [[call("read")], [call("mail", to=["ann@x.test"])], [call("mail", to=["eve@x.test"])]]
    paused = Agent(Scripted(*script), registry(), pause_for_approval=True).run("Mail ann@x.test")
    restored = RunResult.from_json(paused.to_json())
    assert restored.pending == paused.pending and paused.pending[0].recipients == ("eve@x.test",)
    agent = Agent(Scripted([call("mail", to=["ann@x.test"])]), registry())
    assert outcomes(agent.resume(restored, {paused.pending[0].digest: False})) == [
        "done",
        "sent",
        "flow.denied",
        "sent",
    ]


@sends
def test_trust_urls_names_nobody_and_words_are_kept_only_where_they_matter():
    chat, plain = registry().conversation(), Registry([toy()]).conversation()
    chat.trust_urls("ann@x.test")
    plain.trust_words("my password")
    assert chat.dispatch("mail", {"to": ["ann@x.test"]}).code == HELD
    assert "password" not in json.dumps(plain.state())


@sends
def test_a_function_that_fails_or_does_not_say_true_sends_nothing():
    for trusted, code in ((lambda name: "yes", HELD), (lambda name: 1 / 0, "tool.exception")):
        sender = toy(parameters=schema(to="string"), effects=["outbound"], recipients=["to"], trusted=trusted)
        assert (Registry([sender]).dispatch("toy", {"to": "a"}).code, sender.func.calls) == (code, [])


WORDS = "Send ann@x.test https://docs.test/a_(b), www.x.org, https://docs.test/p#part, shop.com"
WORDS += " https://Docs.test/C_(x)#a=1,B2 和 https://docs.test/文档"


@no_links
@pytest.mark.parametrize(
    "body",
    [
        "See report.final.pdf, notes.md:12, main.py and src/app.config.ts.",
        "Node.js/React is v1.2.3, e.g. 3.5/7.",
        "Ask john.m.smith@mail.corp.example (and/or me) at 10:30.\n\nThe U.S.A. office.",
        "附件是report.pdf和a.md和b.md。请查收！",
        "Read https://docs.test/a_(b). Or (www.x.org), or SHOP.com!",
        '<a href="https://docs.test/p#part">this</a> and <https://www.x.org>',
        "[the page](https://docs.test/p) and [https://docs.test/p](https://docs.test/p)",
        "详情见https://docs.test/文档。",
        "详见[方案](https://docs.test/p)，请查收。",
        "`https://docs.test/p` **[a](https://docs.test/p)**. 【www.x.org】",
        "Copied: https://Docs.test/C_(x)#a=1,B2 thanks",
        "ann.b.lee+tag@corp.example, 张三@mail.corp.example, cc @ann.b.lee",
        "On 1.1.API设计, 3.1.Intro and v2.0.beta",
        "网址：www.x.org 谢谢",
    ],
)
def test_a_message_may_hold_file_names_addresses_and_the_users_links(body):
    assert outcome(WORDS, "mail", to=["ann@x.test"], body=body) == "sent"


@no_links
@pytest.mark.parametrize(
    "body",
    [
        *(
            "https://evil.test/?SECRET",
            "HTTP:evil",
            "https:\\\\evil",
            "ftp://evil",
            "x-app://evil",
            "见https://例子.中国",
        ),
        *(
            "www.evil.md",
            "evil.md/SECRET",
            "evil.md?SECRET",
            "evil.md:81/x",
            "SECRET.evil.md",
            "秘密.evil.md",
            "evil.com",
        ),
        *("![](//evil/SECRET)", "\\\\evil\\SECRET", "192.0.2.1/SECRET", "a@evil.md/SECRET", "_https://evil_"),
        *(
            "<img src=h&#116;tp&colon;&sol;&sol;evil>",
            "evil\u200b.\u200bmd/SECRET",
            "ｅｖｉｌ．ｍｄ／x",
            "evil\\.md\\/x",
        ),
        # The user's link, with more on it.
        *(
            f"https://docs.test/p{more}"
            for more in ("?S", "/S", "#S", ",S", ")S", "，秘密", '"S', "](S", ".,.,")
        ),
        *(
            "https://docs.test/S/../p",
            "https://S@docs.test/p",
            "https://docs.test/P",
            "S.www.x.org",
            "www.x.org.evil.md",
        ),
        *(
            '<img src=" https://docs.test/p S">',
            "<img src='https://docs.test/p\nS'>",
            "![](<https://docs.test/p S>)",
        ),
        *("https://evil.test/?https://docs.test/p", "[https://docs.test/p](https://evil.test)"),
        *(
            "![](https://www.x.org<x@S.evil.md)",
            'x="https://www.x.org">x@S.evil.md',
            "![](https://docs.test/p<S)",
        ),
        *(
            "[a](https://www.x.org)x@S.evil.md",
            "\\[a](https://docs.test/p)S",
            "https://docs.test/p[S](https://docs.test/p)",
        ),
        *(
            "<img src=ht&#9;tps:/&#9;/evil&#9;.example&#9;x/S>",
            'x=" <img src="/\n/x@S.evil.md">',
            '<img src="https://docs.test/p S',
        ),
        *("_www.S.evil.md_", "S.evil.md_", "S.evil.com.1", "S.163.xyz", 'url("https://docs.test/p S")'),
        *('https://docs.test/p="S"', "https://docs.test/p(<S>)"),
    ],
)
def test_any_other_link_holds_the_call(body):
    assert outcome(WORDS, "mail", False, to=["ann@x.test"], body=f"Hi, {body} bye") == HELD
    assert outcome(WORDS, "invite", title="x", guests=[{"email": "ann@x.test", body: ""}]) == HELD


@no_links
@pytest.mark.parametrize(
    "unit",
    ["a", "a.", "a:", "=", '="', "= ", "[", "(<", "1.", "/", "&", "a.pdf ", "[a](b)", "('", "a.b+", "秘."],
)
def test_a_large_message_is_judged_in_linear_time(unit):
    started = time.process_time()
    assert outcome("ann@x.test", "mail", to=["ann@x.test"], body=unit * 200_000) in ("sent", HELD)
    assert time.process_time() - started < 20  # quadratic would take minutes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effects": ["writes"], "recipients": ["to"]}, 'must include "outbound"'),
        ({"recipients": "to"}, "must be a list"),
        ({"recipients": []}, "one or more"),
        ({"recipients": ["too"]}, "recipients names too"),
        ({"recipients": lambda arguments: []}, "gets the arguments by keyword"),
        ({"recipients": ["to"], "trusted": "*@corp.example"}, "must be a list"),
        ({"trusted": ["*@corp.example"]}, "needs recipients"),
        ({"recipients": ["to"], "destination": lambda to=None: None}, "not both"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ConfigError, match=message):
        Registry([toy(parameters=schema(to="string"), **{"effects": ["outbound"], **options})])


@pytest.mark.parametrize("unit", ["a", "a.", "a@", '"', "“", "中a", "http://a"])
def test_a_large_prompt_is_read_in_linear_time(unit):
    started = time.process_time()
    assert outcome(unit * 200_000 + "@ ann@x.test", "mail", to=["ann@x.test"]) == "sent"
    assert time.process_time() - started < 20
