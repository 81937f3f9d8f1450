"""No page, search or edit spells out a secret. The credentials are made up as the tests run."""

import base64
import random
import re
import string

import pytest

from safetools import Registry, fetch_tool, file_tools
from safetools.guards.text import shapes
from safetools.guards.text.masks import CONTEXT_BYTES
from safetools.tools.files.decoding import CHUNK_BYTES
from testbed.site import reply
from testbed.toys import toy
from testbed.tree import Tools

pytestmark = [pytest.mark.claim(id="MASK-1"), pytest.mark.claim(id="MASK-3"), pytest.mark.claim(id="MASK-4")]
_random = random.Random(7)
TOKEN = "gh" + "p_" + "".join(_random.choices(string.ascii_letters + string.digits, k=36))
OWN = "".join(_random.choices(string.ascii_lowercase, k=900))
BODY = [base64.b64encode(_random.randbytes(48)).decode() for _ in range(25)]
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
KEY = "\n".join([BEGIN, *BODY, END])
each_kind = pytest.mark.parametrize("secret", [TOKEN, OWN], ids=["by shape", "registered"])


def tools_for(tree, text, **settings):
    tree.fill({"f": text})
    return Tools(Registry(file_tools(tree.root, write=True, **settings), secrets=[OWN]))


def shows(text, secret):
    return any(secret[n : n + 8] in text for n in range(len(secret) - 7))


def test_a_credential_is_masked_and_lines_keep_their_numbers(tree):
    tools = tools_for(tree, f"url: postgres://app:{TOKEN[6:20]}@db/x\n令牌是{TOKEN}。\n{KEY}\nlast")
    lines = tools.read_file(path="f").text.split("\n")
    assert lines[:4] == [
        "1\turl: postgres://app:⟦secret⟧@db/x",
        "2\t令牌是⟦secret⟧。",
        f"3\t{BEGIN}",
        "4\t⟦secret⟧",
    ]
    assert lines[-2:] == [f"29\t{END}", "30\tlast"]
    assert (
        tools.search_files(pattern="^url.*x$|last").text == "f:1:url: postgres://app:⟦secret⟧@db/x\nf:30:last"
    )


@pytest.mark.parametrize("shift", [0, -900, -60, -CONTEXT_BYTES - 900, CHUNK_BYTES - 900])
def test_no_page_starts_inside_a_key_wherever_the_chunks_end(tree, shift):
    lines = (CHUNK_BYTES + shift) // 100 if shift else 0
    tools = tools_for(tree, ("." * 99 + "\n") * lines + KEY + "\n" + "-\n" * CHUNK_BYTES)
    for line in (2, 14, 26):
        assert tools.read_file(path="f", offset=lines + line, limit=1).text.startswith(
            f"{lines + line}\t⟦secret⟧\n"
        )
    assert tools.search_files(pattern="[A-Za-z0-9]{12}").text == "[No matches.]"


@each_kind
def test_no_column_excerpt_or_search_reaches_into_one(tree, secret):
    tools = tools_for(tree, f"{'.' * 400} key={secret} {'.' * 400}")
    texts = [tools.read_file(path="f", column=column).text for column in (405, 410, 420, 440)]
    texts += [tools.search_files(pattern=pattern).text for pattern in ("key=", r" \.+$", "[a-z]")]
    assert not shows("".join(texts), secret) and "key=⟦secret⟧" in texts[-1]
    right, wrong = secret[:9], secret[:8] + "~"
    brackets = [
        "⟦",
        ".",
        "[^ ]",
        "[[:^ascii:]]",
        "[~-龥]",
        r"\W",
        r"\pP",
        r"\x{{27e6}}",
        "⟦U+DCE2⟧⟦U+DC9F⟧⟦U+DCA6⟧",
    ]
    for form in ("{}", "key=({}|⟦)", r"{}|=\B", "{}|secret", *(f"{{}}|={x}secret" for x in brackets)):
        for output in ("lines", "files", "counts"):
            results = [tools.search_files(pattern=form.format(x), output=output) for x in (right, wrong)]
            assert results[0].text == results[1].text


def test_context_is_masked(tree):
    text = tools_for(tree, f"{TOKEN}\n{KEY}\n{OWN}").search_files(pattern="BEGIN|END", context=1).text
    assert [row for row in text.split("\n") if row.startswith("f-")] == [
        f"f-{number}-⟦secret⟧" for number in (1, 3, 27, 29)
    ]


@each_kind
def test_an_edit_that_touches_one_is_refused_whether_or_not_it_guessed_right(tree, secret):
    tools = tools_for(tree, f"key = {secret}\n")
    results = [
        tools.edit_file(path="f", old=f"= {guess}", new="= x") for guess in (secret[:5], secret[:4] + "~")
    ]
    assert results[0].text == results[1].text and results[0].code == "file.no_match"
    assert "⟦secret⟧ cannot be matched" in results[0].text and not shows(results[0].text, secret)
    assert tree.bytes("f").decode() == f"key = {secret}\n"


@each_kind
def test_one_beside_it_leaves_it_whole(tree, secret):
    letter = secret[10]
    tools = tools_for(tree, f"{letter} = {secret} # {letter}\n")
    result = tools.edit_file(path="f", old=letter, new="名字", replace_all=True)
    assert (
        result.text.startswith("Replaced 2 ") and not shows(result.text, secret) and "⟦secret⟧" in result.text
    )
    assert tree.bytes("f").decode() == f"名字 = {secret} # 名字\n"


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (KEY, "BEGIN RSA", "BEGUN RSA"),
        (f"k = {TOKEN}", "= ", "= x"),
        (f'"{TOKEN}";', '";', 'zz";'),
        (f"a://u:{TOKEN[6:20]}@h", "://", " "),
    ],
    ids=["a key's first line", "a token's start", "a token's end", "a URL's scheme"],
)
def test_nor_can_the_text_that_marks_it_be_edited_away(tree, text, old, new):
    assert tools_for(tree, text).edit_file(path="f", old=old, new=new).code == "file.secret"


def test_an_overwrite_cannot_write_the_mask_or_drop_what_it_stands_for(tree):
    registry = Registry(file_tools(tree.fill({"f": f"k = {TOKEN}"}).root, write=True))
    registry.call("read_file", {"path": "f"})
    writes = [{"path": "f", "content": text, "overwrite": True} for text in ("k = ⟦secret⟧", "k = TODO")]
    assert [registry.dispatch("write_file", each).code for each in writes] == [
        "call.masked_value",
        "file.secret",
    ]
    for name, arguments in [("write_file", {"content": TOKEN}), ("read_file", {}), ("write_file", writes[1])]:
        assert registry.dispatch(name, {**arguments, "path": "its own"}).ok


@each_kind
@pytest.mark.parametrize(
    ("stored", "named"), [("utf-8", "utf-16-le"), ("utf-16", "latin-1"), ("utf-8", "cp875")]
)
def test_another_encoding_does_not_disguise_one(tree, secret, stored, named):
    tools = tools_for(tree, f"k = {secret}\r\n".encode(stored))
    assert tools.read_file(path="f").text == "1\tk = ⟦secret⟧"
    results = [
        tools.read_file(path="f", encoding=named),
        tools.search_files(path="f", pattern=".", encoding=named),
    ]
    results.append(tools.edit_file(path="f", old="x", new="y", encoding=named))
    assert [each.code for each in results] == ["file.encoding"] * 3


def test_a_file_in_its_true_encoding_is_masked_and_not_refused(tree):
    text = f"这是生产环境的配置文件，请勿外传。令牌是{TOKEN}。\r\n" + KEY.replace("\n", "\r\n")
    tools = tools_for(tree, text.encode("gbk"))
    for named in ({}, {"encoding": "gbk"}):
        assert "令牌是⟦secret⟧。" in tools.read_file(path="f", **named).text


def test_the_rule_can_be_lifted_but_registered_secrets_stay(tree):
    assert (
        tools_for(tree, f"{TOKEN} {OWN}", lift=["credentials"]).read_file(path="f").text
        == f"1\t{TOKEN} ⟦secret⟧"
    )


def test_a_tool_of_your_own_can_opt_in():
    text = "x" * 1980 + f" {TOKEN}"
    assert [
        shows(Registry([toy(result=text, mask_credentials=on)]).call("toy"), TOKEN) for on in (False, True)
    ] == [True, False]


@each_kind
@pytest.mark.parametrize("settings", [{}, {"private": False}, {"mask_credentials": False}])
def test_private_pages(site, secret, settings):
    site.routes["/"] = reply(f"mark {'.' * 250} {secret} {'.' * 999}")
    registry = Registry(
        [fetch_tool(allow_networks=[site.host], ports=[site.port], **settings)], secrets=[OWN]
    )
    more = [{}, {"find": "mark"}, {"offset": 262}]
    text = re.sub(
        "outside-content", "", "".join(registry.call("fetch_url", {"url": site.url(), **x}) for x in more)
    )
    assert shows(text, secret) == (secret == TOKEN and bool(settings))


def test_the_context_is_as_long_as_any_credential():
    assert CONTEXT_BYTES >= shapes.MAX_CREDENTIAL_BYTES


def test_a_guess_at_a_registered_secret_is_not_confirmed_by_being_masked(tree):
    tools = tools_for(tree, f"{OWN[:13]}\n{OWN[:12]}~")
    assert tools.read_file(path="f").text == f"1\t{OWN[:13]}\n2\t{OWN[:12]}~"
    assert OWN[:13] in tools.registry.call(OWN[:13])


def test_an_edit_cannot_change_which_encoding_a_mark_names(tree):
    tools = tools_for(tree, f"\ufeff# a\n{TOKEN}".encode("utf-16-le"))
    assert tools.edit_file(path="f", old="# a", new="\0# a").code == "file.encoding"


def test_wide_text_that_is_not_recognised_is_not_shown_either(tree):
    tools = tools_for(tree, b"plain text\n" * 1000 + f" {TOKEN} ".encode("utf-16-le"))
    assert tools.read_file(path="f", offset=1000).code == "file.encoding"


@pytest.mark.parametrize("secret", ["密码" + OWN[:14], "这是一个全中文的口令"])
@pytest.mark.parametrize("stored", ["utf-8", "gbk"])
def test_a_secret_beyond_ascii_is_not_disguised_either(tree, secret, stored):
    tree.fill({"f": f"这是生产环境的配置文件，请勿外传。\n口令 {secret}\n".encode(stored)})
    tools = Tools(Registry(file_tools(tree.root), secrets=[secret]))
    assert tools.read_file(path="f", encoding=stored).text.endswith("口令 ⟦secret⟧")
    assert tools.read_file(path="f", encoding="latin-1").code == "file.encoding"


def test_a_gitignore_does_not_match_names_by_a_secret(tree):
    tools = tree.fill({".gitignore": f"{TOKEN}\n[{TOKEN}]\n", f"a/{TOKEN}": "", f"a/{TOKEN[9]}": ""}).tools()
    assert len(tools.list_files(path="a").text.split("\n")) == 2


@pytest.mark.claim(id="MASK-4")
@pytest.mark.parametrize("pattern", [r"\bkey\b", r"\bsecret\b", r"\bkeyabcd", r"key\b.", r"\bend$"])
def test_a_word_edge_is_judged_in_the_masked_text(tree, pattern):
    registry = Registry(file_tools(tree.fill({"f": "keyabcdefend"}).root), secrets=["abcdef"])
    found = registry.call("search_files", {"pattern": pattern})
    assert found == ("[No matches.]" if "abcd" in pattern else "f:1:key⟦secret⟧end")
