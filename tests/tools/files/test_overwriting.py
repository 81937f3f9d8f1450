"""An overwrite loses nothing that the model did not see, and keeps the file's form."""

import json

import pytest

from safetools import Registry
from safetools.gates.workspace import seen
from testbed.tree import Tools

unseen, form = pytest.mark.claim(id="FILE-7"), pytest.mark.claim(id="FILE-8")
LONG = "".join(f"line {n} of a long file\n" for n in range(7000))


def overwrite(tools, path="f", content="new", **more):
    return tools.write_file(path=path, content=content, overwrite=True, **more)


@unseen
@pytest.mark.parametrize("before", ["read", "write", "edit", "move"])
@pytest.mark.parametrize("by_rename", [False, True])
def test_a_persons_save_is_not_overwritten(tree, before, by_rename):
    tools = tree.fill({"d/f": "old", "spare": "theirs"}).tools()
    path = "e/f" if before == "move" else "d/f"
    overwrite(tools, path) if before == "write" else tools.read_file(path="d/f")
    if before == "move":
        tools.move_file(source="d", destination="e")
    (tree.root / "spare").rename(tree.root / path) if by_rename else tree.fill({path: "theirs"})
    if before == "edit":  # an edit shows the model nothing of what else has changed
        assert tools.edit_file(path=path, old="theirs", new="theirs!").ok
    result = overwrite(tools, path)
    assert (result.code, "Read it again" in result.text, tree.bytes(path)[:6]) == (
        "file.stale",
        True,
        b"theirs",
    )
    tools.read_file(path=path)
    assert overwrite(tools, path).ok


@unseen
def test_that_is_remembered_in_the_state_and_for_one_conversation(tree):
    registry = tree.fill({"f": "old"}).tools().registry
    reader = registry.conversation()
    reader.call("read_file", {"path": "f"})
    tree.fill({"f": "theirs"})
    assert (
        overwrite(Tools(registry.conversation(state=json.loads(json.dumps(reader.state()))))).code
        == "file.stale"
    )
    assert overwrite(Tools(registry.conversation())).text == 'Wrote 3 bytes to "f", replacing 6 bytes.'


@unseen
def test_the_models_own_changes_never_stand_in_its_way(tree):
    tools = tree.fill({"f": "old"}).tools()
    tools.read_file(path="f")
    steps = [
        tools.edit_file(path="f", old="old", new="older"),
        overwrite(tools),
        overwrite(tools, content="x"),
    ]
    steps += [tools.move_file(source="f", destination="g"), overwrite(tools, "g"), overwrite(tools)]
    assert [each.code for each in steps] == [None] * 6


@unseen
@pytest.mark.parametrize(
    ("text", "part"), [(LONG, {}), ("a\nb\n", {"limit": 1}), ("a\nb\n", {"offset": 2}), ("x" * 50_000, {})]
)
def test_a_part_is_not_written_back_as_the_whole(tree, text, part):
    tools = tree.fill({"f": text}).tools()
    tools.read_file(path="f", **part)
    result = overwrite(tools)
    assert (result.code, "edit_file" in result.text, tree.bytes("f")) == (
        "file.partly_read",
        True,
        text.encode(),
    )
    page = tools.read_file(path="f").text
    while "Continue with " in page:
        more = dict(each.split("=") for each in page.rpartition("Continue with ")[2].split())
        page = tools.read_file(path="f", **more).text
    assert overwrite(tools).ok


def test_only_so_many_files_are_remembered(tree, monkeypatch):
    monkeypatch.setattr(seen, "MAX_FILES", 2)
    tools = tree.fill(dict.fromkeys("abc", "")).tools()
    for name in "abac":
        tools.read_file(path=name)
    assert [path[-1] for path in tools.registry.state()["files"]] == ["a", "c"]


CHINESE = "@echo off\r\nrem 这是一个用来备份数据的批处理文件，请不要随意修改其中的内容\r\n"


@form
@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\n", "中\nx\r\n", b"\xef\xbb\xbf" + "中\r\nx\r\n".encode()),
        ("\ufeffa\r\n".encode("utf-16-be"), "中\n", "\ufeff中\r\n".encode("utf-16-be")),
        (CHINESE.encode("gbk"), "rem 备份数据\n", "rem 备份数据\r\n".encode("gbk")),
        (b"a\nb\nc\r\n", "x\r\ny\n", b"x\ny\n"),
        (b"a\rb\r", "x\ny\n", b"x\ry\r"),
        (b"no line ends", "x\r\ny\n", b"x\r\ny\n"),
        (b"\x1b[31mred\n", "⟦U+001B⟧[32m\n", b"\x1b[32m\n"),
        (b"plain\n", "⟦U+001B⟧", "⟦U+001B⟧".encode()),
        (b"GIF89a\r\n\xff", "中\n", "中\n".encode()),
    ],
)
def test_the_form_is_kept(tree, before, content, after):
    result = overwrite(tree.fill({"f": before}).tools(), content=content)
    assert (tree.bytes("f"), result.details["bytes_written"]) == (after, len(after))


@form
def test_a_new_character_needs_the_encoding_named_and_able_to_hold_it(tree):
    tools = tree.fill({"f": CHINESE.encode("gbk")}).tools()
    assert overwrite(tools, content="龘\n").code == "file.encoding_guessed"
    assert overwrite(tools, content="😀\n", encoding="gbk").code == "file.encoding"
    assert tree.bytes("f") == CHINESE.encode("gbk")
    assert overwrite(tools, content="龘\n", encoding="gbk").ok and tree.bytes("f") == "龘\r\n".encode("gbk")
    assert overwrite(tools, content="😀\n", encoding="utf-8").ok and tree.bytes("f") == "😀\r\n".encode()
    assert (
        tools.write_file(path="g", content="中", encoding="utf-16").ok
        and tree.bytes("g").decode("utf-16") == "中"
    )


def test_an_edit_shows_its_lines(tree):
    source = "to = 1\nkeep\nint_to_bytes()\n" + "x" * 500 + " to " + "y" * 500 + "\n" + "to to\n" * 20
    lines = (
        tree.fill({"f": source})
        .tools()
        .edit_file(path="f", old="to", new="end", replace_all=True)
        .text.split("\n")
    )
    assert lines[1:3] == ["1\tend = 1", "3\tint_end_bytes()"]
    assert lines[3] == f"4\t…{'x' * 39} end {'y' * 76}…"
    assert lines[4:] == [*(f"{n}\tend end" for n in range(5, 12)), "[More lines were changed.]"]


def test_a_direct_call_needs_no_registry(tree):
    registry = Registry(tree.fill({"f": "old"}).tools().registry.tools)
    write = next(tool for tool in registry.tools if tool.name == "write_file")
    assert write(path="f", content="new", overwrite=True).ok
