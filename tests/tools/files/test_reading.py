import re
import tracemalloc

import pytest

from safetools.guards.text import restore_hidden
from safetools.tools.files.decoding import CHUNK_BYTES


def test_lines_are_numbered(tree):
    tools = tree.fill({"f": "one\n\n 100%s\x0c\u2028x\nfour", "empty": "", "blank": "\n"}).tools()
    result = tools.read_file(path="./f")
    assert (result.text, result.details) == ("1\tone\n2\t\n3\t 100%s⟦U+000C⟧\u2028x\n4\tfour", {"path": "f"})
    assert tools.read_file(path="f", offset=0).text == result.text
    assert tools.read_file(path="f", offset=4, limit=1).text == "4\tfour"
    assert tools.read_file(path="f", offset=2, limit=1).text == (
        "2\t\n\nThe file has 21 bytes, and there is more. Continue with offset=3"
    )
    assert tools.read_file(path="empty").text == "[The file is empty.]"
    assert tools.read_file(path="blank").text == "1\t"
    assert tools.read_file(path=".").code == "file.is_folder"


@pytest.mark.parametrize("content", ["a\nb", "a\nb\n", "a\r\nb\r\n", "a\rb\r"])
def test_reading_past_the_end(tree, content):
    tools = tree.fill({"f": content}).tools()
    assert tools.read_file(path="f", offset=2).text == "2\tb"
    result = tools.read_file(path="f", offset=3)
    assert result.code == "file.past_end" and "only 2 lines" in result.text
    assert tools.read_file(path="f", column=3).code == "file.past_end"


@pytest.mark.claim(id="FILE-4")
@pytest.mark.parametrize(
    "content",
    [
        "".join(f"line {n}\n" for n in range(30_000)),
        "\n" * 30_000,
        "short\n" + "汉字😀" * 40_000 + "\nlast\n",
        "\x1b" * 9_000 + "\n" + "\x1b[0m red\n" * 3_000,
        "x" * 18_998 + "\n" + "y" * 18_999 + "\n" + "a\rb" * 9_000 + "\n",
    ],
    ids=["lines", "blank", "huge line", "markers", "edges"],
)
def test_pages_add_up_to_the_file(tree, content):
    tools, following, lines = tree.fill({"f": content}).tools(), {"offset": 1}, {}
    while following:
        text = tools.read_file(path="f", **following).text
        assert len(text) <= 20_000
        body, _, note = text.partition("\n\n")
        following = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", note)}
        for row in body.split("\n"):
            number, _, line = row.partition("\t")
            lines[int(number)] = lines.get(int(number), "") + restore_hidden(line)
    assert lines == dict(enumerate(content.split("\n")[:-1], 1))


def test_a_crlf_may_straddle_two_chunks(tree):
    tools = tree.fill({"f": "\n" + "x" * (CHUNK_BYTES - 2) + "\r\nnext\r\r\nend\r"}).tools()
    expected = "2\tx\n3\tnext⟦U+000D⟧\n4\tend⟦U+000D⟧"
    assert tools.read_file(path="f", offset=2, column=CHUNK_BYTES - 2).text == expected


@pytest.mark.claim(id="FILE-4")
def test_a_page_of_a_huge_file_needs_little_memory(tree):
    with (tree.root / "huge").open("wb") as file:
        file.write(b"x" * 9_000)
        file.seek(10**9)  # A hole: one line of a gigabyte that takes no disk.
        file.write(b"\nthe end\n")
    tools = tree.tools()
    tracemalloc.start()
    try:
        first, last = tools.read_file(path="huge").text, tools.read_file(path="huge", offset=2).text
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert re.search(r"offset=1 column=\d+$", first) and last == "2\tthe end"
    assert peak < 20_000_000


@pytest.mark.parametrize(
    ("name", "data", "kind"),
    [
        ("a", b"\x7fELF\2\1\1\0\0\0", "ELF program or library"),
        ("a.txt", b"\x1f\x8b\x08 text..", "gzip archive"),
        ("a.MP3", b"\0" * 10, "audio/mpeg"),
        ("a", b"\0" * 10, "unknown type"),
    ],
)
def test_a_binary_file_gives_its_type_and_size(tree, name, data, kind):
    tools = tree.fill({name: data}).tools()
    assert tools.read_file(path=name).text.startswith(f'"{name}" is a binary file ({kind}) of 10 bytes.')
    assert tools.edit_file(path=name, old="P", new="Q").code == "file.binary"
    assert tools.search_files(pattern=".", path=name).code == "file.binary"
    assert tools.search_files(pattern=".").text == f'[No matches.]\n[Skipped 1 binary file: "{name}".]'


@pytest.mark.claim(id="PATH-2")
@pytest.mark.parametrize(
    "name", ["app/[...slug]/page.tsx", "a..b.txt", "报告 2026.txt", "..a", "-rf", "a*?%sb"]
)
def test_ordinary_names_work_in_every_tool(tree, name):
    tools = tree.tools()
    assert tools.write_file(path=name, content="a").ok
    assert tools.edit_file(path=name, old="a", new="b").ok
    assert tools.read_file(path=name).text == "1\tb"
    assert tools.list_files().text.split("\n")[-1] == name
    assert tools.search_files(pattern="b", path=name).text == f"{name}:1:b"
    assert tools.move_file(source=name, destination=name + "2").ok
    assert tools.delete_file(path=name + "2").ok


def test_a_name_is_found_as_it_would_be_typed(tree):
    stored = "Cafe\u0301/Shot 9.41\u202fPM.txt"
    tools = tree.fill({stored: "x", "a\u202fb": "1", "a\xa0b": "2", "report.txt": ""}).tools()
    assert tools.read_file(path="Café/Shot 9.41 PM.txt").details == {"path": stored}
    assert tools.write_file(path="Café/Shot 9.41 PM.txt", content="").code == "file.exists"
    assert tools.write_file(path="Café/new é", content="").details["path"] == "Cafe\u0301/new é"
    result = tools.read_file(path="a b")
    assert result.code == "file.not_found" and "a\\u202fb" in result.text and "a\\u00a0b" in result.text
    assert tools.read_file(path="a\xa0b").text == "1\t2"
    assert tools.read_file(path="Reprot.TXT").text.endswith('Did you mean "report.txt"?')


@pytest.mark.claim(id="PATH-2")
def test_a_backslash_works_in_an_old_name_and_makes_no_new_one(tree):
    tools = tree.fill({"a\\b": "x"}).tools()
    assert tools.edit_file(path="a\\b", old="x", new="y").ok
    assert tools.read_file(path="a\\b").text == "1\ty"
    for path in ("out\\报告.txt", "C:/Users/报告.txt"):
        assert tools.write_file(path=path, content="").code == "path.invalid"
    assert tree.snapshot() == {"a\\b": b"y"}


def test_column_0_is_the_first(tree):
    assert tree.fill({"f": "ab"}).tools().read_file(path="f", column=0).text == "1\tab"
