import tracemalloc

import pytest

pytestmark = pytest.mark.claim(id="FILE-3")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\r\n", "a\n", "", b"b\r\n"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a", "a", "a\nb", b"a\nb"),
        (b"a\r\nb\nc\r\nd\re\n", "b", "B", b"a\r\nB\nc\r\nd\re\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "A\nb\nC", b"A\r\nb\nC\r\n"),
        (b"a\nb\r\nc\n", "b", "b\nb2", b"a\nb\r\nb2\r\nc\n"),
        (b"caf\xe9 \x81\x8d\r\nx=1\n", "x=1", "x=2", b"caf\xe9 \x81\x8d\r\nx=2\n"),
        (b"price", "price", "$1 \\1 $& \\g<0> %s {}", b"$1 \\1 $& \\g<0> %s {}"),
        (b"a.*b ab", ".*", "", b"ab ab"),
        (b"ascii", "ascii", "中文", "中文".encode()),
        (b"\xef\xbb\xbfa", "a", "", b"\xef\xbb\xbf"),
        (b"\x1b[31mred\x1b[0m", "⟦U+001B⟧[31mred", "⟦U+001B⟧[32mgreen", b"\x1b[32mgreen\x1b[0m"),
        (b"\x1b[31mred", "red", "red⟦U+001B⟧[0m", b"\x1b[31mred\x1b[0m"),
        (b"a\rb\nc\n", "a⟦U+000D⟧b", "ab", b"ab\nc\n"),
        ("⟦U+001B⟧ a".encode(), "⟦U+001B⟧ a", "⟦U+0007⟧ b", "⟦U+0007⟧ b".encode()),
        (b"plain", "plain", "⟦U+001B⟧", "⟦U+001B⟧".encode()),
        (b"caf\xc3\xa9 x\xe4\xb8", "é x⟦U+DCE4⟧⟦U+DCB8⟧", "é y", b"caf\xc3\xa9 y"),
    ],
)
def test_only_the_matched_bytes_change(tree, before, old, new, after):
    result = tree.fill({"f": before}).tools().edit_file(path="f", old=old, new=new)
    assert tree.bytes("f") == after
    assert result.details == {"path": "f", "bytes_written": len(after)}


def test_a_character_with_two_spellings_keeps_its_own(tree):
    start = "これは日本語のテストです".encode("cp932") + b"\x87\x90\x81\xe0\xfa\x5c"
    assert start.decode("cp932").encode("cp932") != start
    assert tree.fill({"f": start + b" a=1"}).tools().edit_file(path="f", old="a=1", new="a=2").ok
    assert tree.bytes("f") == start + b" a=2"


def test_replace_all(tree):
    tools = tree.fill({"f": "top\nx\r\nxx\n"}).tools()
    result = tools.edit_file(path="f", old="x", new="x\nx", replace_all=True)
    assert result.text == 'Replaced 3 occurrences in "f", from line 2.\n2\tx\n3\tx\n4\tx\n5\txx\n6\tx'
    assert tree.bytes("f") == b"top\nx\r\nx\r\nx\nxx\nx\n"


@pytest.mark.parametrize(
    ("before", "arguments", "code", "says"),
    [
        ("a\nx\nb\nx\n", {"old": "x"}, "file.ambiguous", "occurs 2 times in \"f\", at lines 2, 4."),
        ("aaa", {"old": "aa"}, "file.ambiguous", "at lines 1, 1."),
        ("x\n" * 11, {"old": "x"}, "file.ambiguous", "more than 10 times"),
        ("a\ntimeout = 30\n", {"old": "timeout = 60"}, "file.no_match", 'line 2: "timeout = 30"'),
        ("if a:\n\treturn 1\n", {"old": "if a:\n    return 1"}, "file.no_match", 'line 2: "\treturn 1"'),
        ("标题\n端口是八十\n", {"old": "端口是九十"}, "file.no_match", "line 2"),
        ("a = 1\n", {"old": "1\ta = 1"}, "file.no_match", "Leave out the line numbers"),
        ("a", {"old": "\n"}, "file.no_match", "not found"),
        ("", {"old": "a"}, "file.no_match", "The file is empty"),
        ("a =\xa01", {"old": "a = 1"}, "file.no_match", 'in JSON it is "a =\\u00a01"'),
        ("a", {"old": ""}, "file.no_match", "old is empty"),
        ("new", {"old": "new"}, "file.no_change", "same as old"),
        (b"caf\xe9 x", {"old": "x", "new": "ü"}, "file.encoding_guessed", 'again with encoding "'),
        (b"caf\xe9 x", {"old": "x", "new": "中", "encoding": "cp1252"}, "file.encoding", 'has no "中"'),
        (b"\xff\xfex\0y", {"old": "x"}, "file.encoding", "without changing other text"),
        (b"\x81 x", {"old": " x", "new": "A", "encoding": "gbk"}, "file.encoding", "changing other text"),
    ],
)  # fmt: skip
def test_an_edit_that_cannot_be_exact_is_refused(tree, before, arguments, code, says):
    snapshot = tree.fill({"f": before}).snapshot()
    result = tree.tools().edit_file(path="f", **{"new": "new", **arguments})
    assert result.code == code and says in result.text
    assert tree.snapshot() == snapshot


@pytest.mark.parametrize(("filler", "line"), [("value {} = 1", "the port is 80"), ("第{}行", "端口是八十")])
def test_the_nearest_line_is_found_deep_in_a_file(tree, filler, line):
    lines = [line if n == 25_000 else filler.format(n) for n in range(1, 26_000)]
    result = tree.fill({"f": "\n".join(lines)}).tools().edit_file(path="f", old=line[:-1] + "9", new="")
    assert f'line 25000: "{line}"' in result.text


def test_naming_the_encoding_allows_new_characters(tree):
    tools = tree.fill({"f": "姓名：张三\n".encode("gbk")}).tools()
    assert tools.edit_file(path="f", old="张三", new="李四").code == "file.encoding_guessed"
    assert tools.edit_file(path="f", old="张三", new="李四", encoding="GBK").ok
    assert tree.bytes("f") == "姓名：李四\n".encode("gbk")


def test_growth_is_refused_before_it_is_paid_for(tree):
    tools = tree.fill({"f": "a" * 1_000_000}).tools()
    assert tools.edit_file(path="f", old="a", new="b" * 500_000, replace_all=True).code == "file.too_large"


@pytest.mark.parametrize("line", ["\n", "\r\n", "a\n", "中\r\n"])
def test_an_edit_that_matches_nothing_needs_under_ten_times_the_file(tree, line):
    data = line.encode() * (4_000_000 // len(line.encode()))
    tools = tree.fill({"f": data, "warm": "x"}).tools()
    tools.edit_file(path="warm", old="y", new="z")
    tracemalloc.start()
    try:
        assert tools.edit_file(path="f", old="absent", new="x").code == "file.no_match"
        assert tracemalloc.get_traced_memory()[1] < 10 * len(data)
    finally:
        tracemalloc.stop()
