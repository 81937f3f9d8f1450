import base64
import itertools
import multiprocessing
import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
import re2

from safetools.gates import deadline
from safetools.tools.files.decoding import CHUNK_BYTES
from safetools.tools.files.matching import LineMatcher
from testbed.tree import Link

PROJECT = {
    "b.py": "",
    "a/x.PY": "",
    "a/y.ts": "",
    "a/deep/z.tsx": "",
    "#c": "",
    ".git/HEAD": "",
    "l": Link("a"),
}


def rows(result):
    return [row for row in result.text.split("\n\n")[0].split("\n") if not row.startswith("[")]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, ["#c", "a/", "b.py", "l (link)", "a/deep/", "a/x.PY", "a/y.ts", "a/deep/z.tsx"]),
        ({"pattern": "*.py"}, ["b.py", "a/x.PY"]),
        ({"pattern": "**/*.{ts,tsx}"}, ["a/y.ts", "a/deep/z.tsx"]),
        ({"pattern": "/*"}, ["#c", "a/", "b.py", "l (link)"]),
        ({"pattern": "./a/*.ts"}, ["a/y.ts"]),
        ({"pattern": "*/"}, ["a/", "a/deep/"]),
        ({"pattern": "#c"}, ["#c"]),
        ({"path": "a", "pattern": "deep/*"}, ["a/deep/z.tsx"]),
        ({"path": "a", "pattern": "a/deep/*"}, ["a/deep/z.tsx"]),
        ({"path": "a", "pattern": "/*"}, ["a/deep/", "a/x.PY", "a/y.ts"]),
        ({"path": "a", "pattern": "!*.ts*"}, ["a/deep/", "a/x.PY"]),
        ({"path": "l/deep"}, ["a/deep/z.tsx"]),
        ({"path": "b.py"}, ["b.py"]),
        ({"path": ".git"}, [".git/HEAD"]),
        ({"pattern": "../*"}, []),
    ],
)
def test_listing(tree, arguments, expected):
    assert rows(tree.fill(PROJECT).tools().list_files(**arguments)) == expected


def test_empty_and_missing(tree):
    tools = tree.tools()
    assert tools.list_files().text == "[Nothing to list.]"
    assert tools.list_files(offset=3).text == "[Nothing after the first 3.]"
    assert tools.list_files(path="none").code == "file.not_found"


IGNORED = {
    ".gitignore": "\ufeffbuild/\r\n*.log\r\n!keep.log\r\n/top\r\nlogs/*\r\ndocs/**/gen/\r\n[[x\r\n# c\r\n",
    "src/.gitignore": "!debug.log\nlocal\n!build/\n",
    "venv/.gitignore": "*\n",
    "only/.gitignore": "*\n!*/\n!*.py\n",
    **dict.fromkeys(
        """a.log keep.log top build/a.log build/b logs/today src/top src/debug.log src/b.log src/local/a
        src/build/a tests/local tests/debug.log docs/a/gen/b docs/gen venv/lib/a only/a/b.py
        only/a/b.txt""".split(),  # noqa: SIM905
        "hit",
    ),
}
KEPT = ["docs/gen", "keep.log", "only/a/b.py", "src/build/a", "src/debug.log", "src/top", "tests/local"]


def test_gitignore_is_obeyed_unless_the_folder_is_named(tree):
    tools = tree.fill(IGNORED).tools()

    def found(**arguments):
        return sorted(
            row.removesuffix(":1:hit") for row in rows(tools.search_files(pattern="hit", **arguments))
        )

    assert found() == KEPT
    assert found(path="src") == ["src/build/a", "src/debug.log", "src/top"]
    assert found(path="build") == ["build/a.log", "build/b"]
    assert found(path="logs") == ["logs/today"]
    assert found(path="venv") == found(path="venv/lib") == ["venv/lib/a"]
    assert found(path="a.log") == ["a.log"]
    assert found(glob="src/") == found(path="src")
    assert ".gitignore left out" in tools.list_files(pattern="today").text


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_ignores_the_same_files(tree):
    tree.fill(IGNORED)
    environment = {"PATH": os.environ["PATH"], "HOME": str(tree.root), "GIT_CONFIG_NOSYSTEM": "1"}
    options = {"cwd": tree.root, "env": environment, "check": True, "capture_output": True, "text": True}
    subprocess.run(["git", "init"], **options)
    theirs = subprocess.run(["git", "ls-files", "--others", "--exclude-standard"], **options).stdout.split()
    assert sorted(row for row in rows(tree.tools().list_files()) if not row.endswith("/")) == theirs


def test_an_ignored_folder_is_never_opened(tree, monkeypatch):
    tools, real_open, opened = tree.fill(IGNORED).tools(), os.open, []
    monkeypatch.setattr(os, "open", lambda name, *a, **k: opened.append(name) or real_open(name, *a, **k))
    tools.list_files()
    assert "docs" in opened and not {"gen", "lib", "local"} & set(opened)


def test_a_gitignore_that_is_too_large_is_reported(tree):
    tools = tree.fill({".gitignore": "a\n" + "#" * 99_998, "a": ""}).tools()
    assert tools.list_files().text == ".gitignore"
    tree.fill({".gitignore": "a\n" + "#" * 99_999})
    assert tools.list_files().text == '.gitignore\na\n\n[Partial result: could not read all of ".gitignore".]'


def test_odd_names_are_shown_on_one_line_and_can_be_opened(tree):
    try:
        tools = tree.fill({"caf\udce9.txt": "hit", "a\n.env\x1b": "hit", ".gitignore": "*.log"}).tools()
    except OSError:
        pytest.skip("this file system takes only UTF-8")
    shown = ["a⟦U+000A⟧.env⟦U+001B⟧", "caf⟦U+DCE9⟧.txt"]
    assert rows(tools.list_files(pattern="*a*")) == shown
    assert rows(tools.search_files(pattern="hit")) == [f"{name}:1:hit" for name in shown]
    assert [tools.read_file(path=name).text for name in shown] == ["1\thit"] * 2


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        ({"pattern": "a.b"}, [1, 2]),
        ({"pattern": "a.b", "literal": True}, [1]),
        ({"pattern": "(A.B", "literal": True, "ignore_case": True}, []),
        ({"pattern": "ÉTÉ", "ignore_case": True}, [5]),
        ({"pattern": "^$"}, [3]),
        ({"pattern": "x*"}, [1, 2, 3, 4, 5, 6]),
        ({"pattern": r"b\s+a"}, [1]),
        ({"pattern": r"b[^x]axb"}, []),
        ({"pattern": r"姓名：\w+$"}, [4]),
        ({"pattern": r"^[\w：]{5}$"}, [4]),
        ({"pattern": r"名\W张|\\w"}, [4]),
        ({"pattern": r"\p{Han}{2}"}, [4]),
        ({"pattern": r"\w{64}"}, []),
        ({"pattern": ".{0,200}x.{0,200}"}, [2]),
        ({"pattern": "⟦U+001B⟧", "literal": True}, [6]),
    ],
)
def test_searching(tree, arguments, lines):
    result = (
        tree.fill({"f": "a.b a.b\r\naxb\r\n\r\n姓名：张三\r\nété\r\n\x1b\r\n"})
        .tools()
        .search_files(**arguments)
    )
    assert result.ok and [int(row.split(":")[1]) for row in rows(result)] == lines


@pytest.mark.parametrize(
    "arguments",
    [{"pattern": "("}, {"pattern": "(?<=a)b"}, {"pattern": r"(a)\1"}, {"pattern": "a\nb"},
     {"pattern": "[a-z]{1000}." * 8}, {"pattern": "a", "glob": "[z-a]"},
     {"pattern": "a", "glob": "{a,b}" * 7}],
)  # fmt: skip
def test_bad_patterns_are_explained_quietly(tree, arguments, capfd):
    assert tree.tools().search_files(**arguments).code == "file.bad_pattern"
    assert capfd.readouterr().err == ""


@pytest.mark.claim(id="FILE-5")
def test_patterns_that_would_backtrack_for_years_end(tree):
    tools = tree.fill({"a" * 200: "a" * 100_000, ".gitignore": "*a" * 40 + "b"}).tools()
    assert tools.search_files(pattern="(a+)+b$", glob="a*").text == "[No matches.]"
    assert tools.list_files(pattern="*a" * 40 + "b").text == "[No names match.]"


def test_line_numbers_hold_across_chunks(tree):
    lines = ["hit" if n in (1, 9_000, 200_000) else "filler text" for n in range(1, 200_001)]
    result = tree.fill({"f": "\n".join(lines)}).tools().search_files(pattern="hit")
    assert result.text == "f:1:hit\nf:9000:hit\nf:200000:hit"


def test_a_long_line_is_shown_around_its_match(tree):
    tools = tree.fill({"f": "é" * CHUNK_BYTES + "hit" + "x" * 3 * CHUNK_BYTES}).tools()
    column = CHUNK_BYTES - 99
    assert tools.search_files(pattern="hit").text == f"f:1:[from column {column}] …{'é' * 100}hit{'x' * 197}…"
    assert tools.read_file(path="f", column=column).text.startswith(f"1\t{'é' * 100}hit")
    assert 'could not read all of "f"' in tools.search_files(pattern="hit|y{1000}").text


@pytest.mark.claim(id="FILE-4")
@pytest.mark.parametrize("tool", ["list_files", "search_files"])
@pytest.mark.parametrize("padding", ["", "x" * 100])
def test_pages_add_up(tree, tool, padding):
    names = [f"{n:03}{padding}" for n in range(600)]
    call = getattr(tree.fill(dict.fromkeys(names, "0")).tools(), tool)
    found, offset = [], 0
    while offset is not None:
        result = call(pattern="*" if tool == "list_files" else "0", offset=offset)
        assert len(result.text) <= 20_000 and len(rows(result)) <= 500
        found += [row.split(":")[0] for row in rows(result)]
        more = re.search(r"offset=(\d+)$", result.text)
        offset = more and int(more[1])
    assert found == names


@pytest.mark.claim(id="FILE-5")
def test_a_deadline_gives_a_partial_result_that_says_so(tree, monkeypatch):
    tools = tree.fill({f"{n:02}/f": "hit" for n in range(30)}).fill({"big": "\n" * 10**7}).tools(timeout=130)
    with monkeypatch.context() as patch:
        # Each look at this clock takes a second.
        patch.setattr(deadline, "time", type("Clock", (), {"monotonic": itertools.count().__next__}))
        for result in (tools.list_files(), tools.search_files(pattern="hit", glob="f")):
            assert 0 < len(rows(result)) < 61 and "[Partial result: time ran out." in result.text
        assert tree.tools(timeout=20).read_file(path="big", offset=10**7).code == "file.timeout"


@pytest.mark.parametrize(
    ("pattern", "literal", "is_told"),
    [(r"ab\|cd", False, True), ("ab|cd", True, True), ("ef|gh", False, False), ("ef", True, False)],
)
def test_a_bar_that_was_taken_as_text_is_pointed_out(tree, pattern, literal, is_told):
    text = tree.fill({"f": "ab"}).tools().search_files(pattern=pattern, literal=literal).text
    assert (text.startswith("[No matches."), "send a|b" in text) == (True, is_told)


def test_each_of_a_few_words_is_found(tree):
    tools = tree.fill({"a": "x\nTODO", "b": "待办", "c": "to do\nTODO|待办", "d": "todo"}).tools()
    found = "a:2:TODO\nb:1:待办\nc:1:to do\nc:2:TODO|待办"
    assert tools.search_files(pattern="TODO|待办|to do").text == found
    assert tools.search_files(pattern="absent|x|to do|a-todo").text == "a:1:x\nc:1:to do"
    assert tools.search_files(pattern="TODO|待办", literal=True).text == "c:2:TODO|待办"
    assert tools.search_files(pattern="TODO|待办", ignore_case=True, path="d").text == "d:1:todo"


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ("colou?r|absent", "color"),
        ("(?:un)?known", "known"),
        ("ab(cd|ef)*gh", "abgh"),
        ("xyz{0}", "xy"),
        ("ab{cd|ef}", "ef}"),
        (r"\x41BC", "ABC"),
        (r"ab\Q\E?", "a"),
        ("ab(?i)?cd", "aCD"),
        ("[[:^alpha:]abc]", "1"),
        ("[]abc]", "]"),
        ("ab⟦U+DCC3⟧⟦U+DCA9⟧?", "ab"),
        ("(?i)desk", "DE\u017f\u212a"),
        ("(?i)привет", "ПРИВЕТ"),
        ("(" * 300 + "deep" + ")" * 300, "deep"),
    ],
)
def test_a_line_is_found_without_the_letters_that_its_match_does_not_need(tree, pattern, line):
    assert tree.fill({"f": line}).tools().search_files(pattern=pattern).text == f"f:1:{line}"


@pytest.mark.claim(id="FILE-5")
def test_near_misses_of_a_long_word_are_quick(tree):
    tools = tree.fill({"f": ("😀" * 998 + "x") * 2000}).tools()
    started = time.process_time()
    assert tools.search_files(pattern="😀" * 999 + "x", literal=True).text == "[No matches.]"
    assert time.process_time() - started < 3


def test_context_is_shown_once_and_stays_in_its_file(tree):
    tools = tree.fill({"a": "hit\r\n2\r\nhit\r\n4\r\n5\r\n6\r\nhit\r\n", "b": "\x1b\nhit\n\n4"}).tools()
    assert tools.search_files(pattern="hit", context=1).text.split() == [
        *("a:1:hit", "a-2-2", "a:3:hit", "a-4-4", "a-6-6", "a:7:hit"),
        *("b-1-⟦U+001B⟧", "b:2:hit", "b-3-"),
    ]
    assert len(rows(tools.search_files(pattern="hit", context=10**15))) == 11


def test_context_holds_across_chunks_and_huge_lines(tree):
    huge = "x" * 700_000
    tools = tree.fill({"f": "-\n" * CHUNK_BYTES + f"{huge}\nhit\n{huge}hit{huge}hit\nlast"}).tools()
    found = rows(tools.search_files(pattern="hit|y{1000}", context=1, path="f"))
    assert [re.match(r"f(.)(\d+).(.{3})", row).groups() for row in found] == [
        ("-", str(CHUNK_BYTES + 1), "xxx"),
        (":", str(CHUNK_BYTES + 2), "hit"),
        (":", str(CHUNK_BYTES + 3), "[fr"),
        ("-", str(CHUNK_BYTES + 4), "las"),
    ]
    assert found[0].endswith("x" * 300 + "…")
    assert rows(tools.search_files(pattern="hit|y{1000}", output="counts")) == ["f:2"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"output": "files"}, "a⟦U+000A⟧b\ng\n\n"),
        ({"output": "counts"}, "a⟦U+000A⟧b:2\ng:1\n\n[In all, 3 lines in 2 files.]\n"),
        ({"output": "counts", "offset": 1, "context": 3}, "g:1\n\n[In all, 3 lines in 2 files.]\n"),
    ],
)
def test_files_and_counts_come_with_the_same_notes(tree, arguments, expected):
    gbk = "这是生产环境的配置文件，请勿外传。hit".encode("gbk")
    tools = tree.fill({"a\nb": "hit hit\n-\nhit", "bin": b"hit\0\0\1", "c": "-", "g": gbk}).tools()
    notes = '[The encoding is a guess for "g".]\n[Skipped 1 binary file: "bin".]'
    assert tools.search_files(pattern="hit", **arguments).text == expected + notes
    assert tools.search_files(pattern="absent", output=arguments["output"]).text.startswith("[No matches.]")


def test_no_total_is_given_before_the_last_page(tree):
    tools = tree.fill({f"{n:03}": "hit" for n in range(502)}).tools()
    assert "In all" not in tools.search_files(pattern="hit", output="counts").text
    assert "502 lines in 502 files" in tools.search_files(pattern="hit", output="counts", offset=500).text


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        (r"^[\u4e00-\u9fa5]+$", "王五"),
        (r"^金额\s\d+$", "金额\u3000１２３"),
        (r"^[\s\d]+$", "\u3000１2"),
        (r"^\S+ \D$", "金额 元"),
        (r"^[\w-.]+$", "报告-1.txt"),
        (r"\\u4e00", r"\u4e00"),
    ],
)
def test_patterns_as_people_write_them_for_chinese(tree, pattern, line):
    tools = tree.fill({"f": f"{line}\n金\u3000额 元\n金额 ３元\n合计 ３\n"}).tools()
    assert tools.search_files(pattern=pattern).text == f"f:1:{line}"


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("src/lib", ["src/lib/a"]),
        ("src/lib/", ["src/lib/a"]),
        ("b", ["b", "src/tests/b"]),
        ("!tests", ["b", "src/lib/a"]),
        ("!tests/", ["b", "src/lib/a"]),
    ],
)
def test_a_glob_that_names_a_folder_means_what_it_holds(tree, glob, found):
    tools = tree.fill({"b": "x", "src/lib/a": "x", "src/tests/b": "x"}).tools()
    assert tools.search_files(pattern="x", glob=glob).text.split() == [f"{path}:1:x" for path in found]


@pytest.mark.parametrize(("pattern", "literal"), [("^café+ \\(", False), ("café (", True)])
def test_an_accent_is_found_whether_it_is_stored_apart_or_not(tree, pattern, literal):
    tools = tree.fill({"f": "café (1)\ncafe\u0301 (2)\ncafe (3)\n"}).tools()
    assert tools.search_files(pattern=pattern, literal=literal).text == "f:1:café (1)\nf:2:cafe\u0301 (2)"


ROUTES = [
    "app/[slug]/page.tsx",
    "app/s/page.tsx",
    "app/[...all]/a.js",
    "[post-id].ts",
    "a[1].c",
    "a1.c",
    "b.h",
]


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("app/[slug]/page.tsx", ["app/[slug]/page.tsx"]),
        ("**/[slug]/*.[jt]sx", ["app/[slug]/page.tsx"]),
        ("app/[...all]/**", ["app/[...all]/a.js"]),
        (r"app/\[slug\]/*", ["app/[slug]/page.tsx"]),
        ("[post-id].ts", ["[post-id].ts"]),
        ("a[1].c", ["a[1].c"]),
        ("app/[st]/page.tsx", ["app/s/page.tsx"]),
        ("*.[ch]", ["a1.c", "a[1].c", "b.h"]),
        ("*.{js, h}", ["b.h", "app/[...all]/a.js"]),
    ],
)
def test_brackets_in_a_glob_are_a_name_if_there_is_one_and_else_a_set(tree, glob, found):
    tools = tree.fill(dict.fromkeys(ROUTES, "x")).tools()
    assert tools.list_files(pattern=glob).text.split() == found
    assert tools.search_files(pattern="x", glob=glob).text.split() == [f"{path}:1:x" for path in found]


@pytest.mark.parametrize(
    "glob", ["*.ts,*.tsx", "*.ts *.tsx", "*.ts|*.tsx", ".ts", "ts", r".*\.ts$", "*.{ts}"]
)
def test_a_glob_that_fits_no_file_is_answered_with_the_form_to_send(tree, glob):
    tools = tree.fill({"a.ts": "x", "b.tsx": "x", "ts": None}).tools()
    text = tools.search_files(pattern="x", glob=glob).text
    assert text.startswith("[No file fits the glob") and '"*.{ts,tsx}"' in text
    assert glob == "ts" or '"*.{ts,tsx}"' in tools.list_files(pattern=glob).text


@pytest.mark.parametrize(
    "pattern", [r"\bзаказ\b", r"\bcafé\b", r"\b(order|заказ)\b", r"\b[а-я]+", r"\b\p{L}+", r"зак\Bаз"]
)
def test_a_word_edge_beyond_ascii_is_refused_with_what_to_send(tree, pattern):
    tools = tree.fill({"f": "заказ\nзаказы\nмой заказ, да"}).tools()
    result = tools.search_files(pattern=pattern)
    assert result.code == "file.bad_pattern" and r"(?:^|\W)" in result.text and r"(?:\W|$)" in result.text
    assert tools.search_files(pattern=r"(?:^|\W)заказ(?:\W|$)").text == "f:1:заказ\nf:3:мой заказ, да"


def test_a_word_edge_that_may_have_missed_something_is_pointed_out(tree):
    tools = tree.fill({"a": "TODO 修复\nзаказ", "b": "order"}).tools()
    assert "knows only ASCII words" in tools.search_files(pattern=r"\b\w{5}\b").text
    assert tools.search_files(pattern=r"\b\w{5}\b", path="b").text == "b:1:order"
    assert tools.search_files(pattern=r"\bTODO\b.*修复").text == "a:1:TODO 修复"
    assert tools.search_files(pattern=r"\b(TODO|FIXME)\b").text == "a:1:TODO 修复"


@pytest.mark.parametrize(
    "pattern",
    [r"a\nb", r"a\r?\nb", r"a\r$", r"a[\r\n]+b", r"a\x0ab", r"(?s)a.*b", r"a[\s\S]*b", r"a(.|\n)*b"],
)
def test_a_pattern_for_several_lines_is_told_why_it_finds_nothing(tree, pattern):
    assert (
        "searched one at a time" in tree.fill({"f": "a\r\nb\r\n"}).tools().search_files(pattern=pattern).text
    )


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        (r"^[^\W\d]+$", "汉字"),
        (r"(?i)^[^\W\d]+$", "και"),
        (r"^a[^\S]b", "a\u3000b"),
        (r"a[^\n]b\n?", "a-b"),
        (r"a\\nb", r"a\nb"),
        (r"\Aab\Z", "ab"),
        (r"^ab{,2}c", "abbc"),
        (r"\U0001F600", "😀"),
    ],
)
def test_patterns_as_people_write_them_for_python(tree, pattern, line):
    assert tree.fill({"f": f"12\n{line}\n，"}).tools().search_files(pattern=pattern).text == f"f:2:{line}"


def test_what_was_not_searched_is_named(tree):
    tools = tree.fill({"d/a": b"hit\0\0\1", "d/b": b"GIF89ahit", "d/l": Link("../c"), "c": "hit"}).tools()
    skipped = '[Skipped 2 binary files: "d/a", "d/b".]'
    assert tools.search_files(pattern="hit").text == f"c:1:hit\n\n{skipped}"
    assert tools.search_files(pattern="hit", path="d").text.startswith(
        f'[No matches.]\n{skipped}\n[Links were not followed: "d/l".'
    )
    assert "plain text" in tools.search_files(pattern=r"\<hit\>").text


@pytest.mark.parametrize("after", ["", "x" * 900_000 + "hit"], ids=["last", "first"])
def test_the_column_is_true_in_a_line_that_is_searched_in_pieces(tree, after):
    tools = tree.fill({"f": "top\n" + "中" * 700_000 + f"hit{after}\nhit"}).tools()
    first, second = rows(tools.search_files(pattern="hit|y{1000}"))
    assert first.startswith(f"f:2:[from column 699901] …{'中' * 100}hit") and second == "f:3:hit"
    assert tools.read_file(path="f", offset=2, column=699_901).text.startswith(f"2\t{'中' * 100}hit")


def test_only_a_line_feed_ends_a_line_of_gitignore(tree):
    names = ["a", "b", "c", "d", "e", "e\t", "f", "f ", "g", "h", "报"]
    ignore = "# page\fa\nb\x85c\nd\u2028x\ne\t\nf\\  \ng  \r\n#\rh\n报"
    tools = tree.fill({".gitignore": ignore, **dict.fromkeys(names, "")}).tools()
    assert tools.list_files().text.split("\n") == [".gitignore", "a", "b", "c", "d", "e", "f", "h"]


@pytest.mark.claim(id="FILE-5")
@pytest.mark.parametrize("form", ["{}", "*.{}", "*{}*", "**/{}/**/*.tmp", "src/generated/cache/{}/*"])
def test_a_long_gitignore_is_quick(tree, form):
    words = [f"{n * 2_654_435_761 % 16**7:07x}" for n in range(6_000)]
    ignore = "".join(form.format(word) + "\n" for word in words[:3_000]) + "ignored"
    tools = tree.fill({".gitignore": ignore, "ignored": "", **dict.fromkeys(words[3_000:], "")}).tools()
    started = time.process_time()
    assert tools.list_files(pattern="*i*").text == ".gitignore"
    assert time.process_time() - started < 3


@pytest.mark.claim(id="FILE-5")
@pytest.mark.parametrize(
    "pattern",
    ["a{0,1000}" * 111, "(?:a{0,30}b){0,33}" * 50, "(" + "[ab]?" * 150 + "){,1000}", r"\pL{1000,}" * 90],
)
def test_a_pattern_of_huge_repeats_is_refused_before_it_is_compiled(tree, monkeypatch, pattern):
    monkeypatch.delattr(LineMatcher, "_compile")
    result = tree.tools().search_files(pattern=pattern)
    assert (result.code, "too large" in result.text) == ("file.bad_pattern", True)


def test_ordinary_repeats_work_and_no_pattern_is_kept(tree):
    tools = tree.fill({"f": "a" * 64 + " {1,2}"}).tools()
    for pattern in ("^[0-9a-f]{64}", "(a{2}){1,400} .{0,200}", r"\{1,2\}", "[{9999}]"):
        assert tools.search_files(pattern=pattern).text.startswith("f:1:")
    assert re2._Regexp._make.cache_info().currsize == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_while_other_threads_search(tree):
    """Random text keeps RE2 building states, which is when it holds its mutex."""
    noise = random.Random(1)
    files = {
        f"d{n}/{noise.randbytes(20).hex()}": base64.b64encode(noise.randbytes(30_000)) for n in range(20)
    }
    tools, stop = tree.fill({**files, ".gitignore": "*.log\n"}).tools(), threading.Event()

    def search():
        return tools.search_files(pattern="[a-q][^u-z]{13}xyzzy").text

    def keep_searching():
        while not stop.is_set():
            search()

    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_searching) for _ in range(2)]
        try:
            for _ in range(8):
                time.sleep(0.02)
                child = multiprocessing.get_context("fork").Process(
                    target=lambda: sys.exit(search() != "[No matches.]")
                )
                child.start()
                child.join(30)
                child.kill()
                assert child.exitcode == 0
        finally:
            stop.set()
    assert [each.result() for each in busy] == [None, None]


def test_a_double_star_before_a_name_reaches_every_level(tree):
    tools = tree.fill({"src/a.ts": "x", "src/deep/c.ts": "x", "b.ts": "x"}).tools()
    assert tools.search_files(pattern="x", glob="src/**.ts", output="files").text == "src/a.ts\nsrc/deep/c.ts"


@pytest.mark.parametrize(("glob", "unmet"), [("{*.ts,.tsx}", ".tsx"), ("*.{ts,.tsx}", "*..tsx")])
def test_no_matches_names_each_part_of_the_glob_that_fits_no_file(tree, glob, unmet):
    tools = tree.fill({"a.ts": "", "b.tsx": "x", "d/c": ""}).tools()
    assert (
        tools.search_files(pattern="x", glob=glob).text
        == f'[No matches. No file fits "{unmet}" in the glob.]'
    )
    assert tools.search_files(pattern="x", glob="{*.ts,d}").text == "[No matches.]"


@pytest.mark.parametrize("word", ["résumé", "ガイド", "한국", "việt"])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("literal", [False, True])
def test_composed_and_decomposed_letters_find_each_other(tree, word, form, literal):
    tools = tree.fill({name: unicodedata.normalize(name, word) for name in ("NFC", "NFD")}).tools()
    pattern = unicodedata.normalize(form, word)
    assert tools.search_files(pattern=pattern, literal=literal, output="files").text == "NFC\nNFD"


def test_a_set_finds_a_decomposed_letter(tree):
    assert tree.fill({"f": "cafe\u0301"}).tools().search_files(pattern="caf[éè]$").text == "f:1:cafe\u0301"


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [
        (r"def f\(a,\s*b\)", "spans two"),
        (r"f\([^)]*b\)", "spans two"),
        ("a[0]", "literal"),
        ("$5", "literal"),
    ],
)
def test_no_matches_says_why_the_text_that_was_meant_may_be_missed(tree, pattern, hint):
    assert hint in tree.fill({"f": "def f(a,\n  b): a[0] $5"}).tools().search_files(pattern=pattern).text
