import pytest

from safetools.errors import Refused
from safetools.guards.path import names

ROOTS = [("real", "ws"), ("given",)]


def refusal(func, *arguments):
    with pytest.raises(Refused) as caught:
        func(*arguments)
    return caught.value


@pytest.mark.claim(id="PATH-2")
@pytest.mark.parametrize(
    ("path", "steps"),
    [
        ("", ()),
        (".", ()),
        ("./a//b", ("a", "b")),
        ("a/", ("a", ".")),
        ("a/.", ("a", ".")),
        ("a/../b", ("a", "..", "b")),
        ("/real/ws", ()),
        ("//real/./ws/a", ("a",)),
        ("/given/a/", ("a", ".")),
        ("~lock.docx", ("~lock.docx",)),
        ("./~", ("~",)),
        ("a\\b", ("a\\b",)),
        ("\udcc3\udca9", ("é",)),
        ("caf\udce9", ("caf\udce9",)),
        pytest.param("x" * 4096, ("x" * 4096,), id="longest"),
    ],
)
def test_a_path_is_split_into_steps(path, steps):
    assert names.parse_path(path, ROOTS) == steps


@pytest.mark.claim(id="PATH-1")
@pytest.mark.parametrize(
    "path", ["/", "/a", "/real", "/real/ws2/a", "/real/../real/ws", "/REAL/ws", "~", "~/a"]
)
def test_other_absolute_paths_are_outside(path):
    error = refusal(names.parse_path, path, ROOTS)
    assert (error.code, error.details) == ("path.outside", {"setting": "root"})
    assert error.message.startswith(f'"{path}" leads outside')


@pytest.mark.parametrize(
    ("path", "reason"),
    [("x" * 4097, "longer than 4096 characters"), ("a\0b", "NUL"), ("\ud800", "no file name can")],
    ids=["long", "nul", "surrogate"],
)
def test_unusable_paths(path, reason):
    error = refusal(names.parse_path, path)
    assert error.code == "path.invalid" and reason in error.message


def test_each_refusal_in_full():
    messages = [
        refusal(names.parse_path, "/a").message,
        refusal(names.parse_path, "a\0").message,
        refusal(names.parse_path, "\ud800").message,
        refusal(names.check_walk, "p", 101, 0).message,
        refusal(names.check_walk, "p", 0, 41).message,
        refusal(names.check_new_name, "p", "\n").message,
    ]
    assert messages == [
        '"/a" leads outside the workspace. Use a path inside it, such as "notes/todo.txt".',
        '"a⟦U+0000⟧" is not a usable path: it holds a NUL character.',
        '"⟦U+D800⟧" is not a usable path: it holds a character that no file name can.',
        '"p" is not a usable path: it is more than 100 levels deep.',
        '"p" goes through more than 40 links, probably in a loop. Use another path.',
        '"p" is not a usable path: a new name may not hold control characters.',
    ]


@pytest.mark.parametrize(("locale", "name"), [("ascii", "\udce6\udc8a\udca5"), ("gbk", "报")])
def test_names_in_other_locales(monkeypatch, locale, name):
    monkeypatch.setattr("sys.getfilesystemencoding", lambda: locale)
    assert names.parse_path("报") == (name,)
    assert names.fold(name) == names.as_typed(name) == "报"


def test_collapse():
    assert names.collapse(("a", "b")) == ("a", "b")
    assert names.collapse(("a", "b", "..", "c", ".")) == ("a", "c")
    assert names.collapse(("a", ".")) == ("a",)
    assert names.collapse(("a", "..")) == ()
    assert names.collapse(("a", "..", "..", "a")) is None


def test_fold_and_lookalikes():
    assert names.fold("README.Md") == "readme.md"
    assert names.fold("CAFE\u0301") == names.fold("café") == "café"
    assert names.fold(".g\u200cit") == ".git"
    assert names.fold(".\u017f\u017fh") == ".ssh"
    assert names.fold("CAF\udce9") == "caf\udce9"
    assert names.fold("a／b") == "a／b"
    assert names.as_typed("Cafe\u0301\u202fPM") == "Café PM"
    found = [names.has_lookalikes(name) for name in ("a", "报告", "a b", "a\u202fb", "é", "e\u0301")]
    assert found == [False, False, True, True, True, True]


def test_a_walk_is_bounded():
    names.check_walk("p", 100, 40)
    assert refusal(names.check_walk, "p", 101, 0).code == "path.invalid"
    assert refusal(names.check_walk, "p", 0, 41).code == "path.link_loop"


@pytest.mark.parametrize("name", ["out\\报告.txt", "C:\\Users\\a.txt", "C:", "d:"])
def test_a_windows_path_does_not_become_a_name(name):
    names.check_new_name("p", "C: notes")
    names.check_new_name("p", "ab:")
    assert refusal(names.check_new_name, "p", name).message == (
        '"p" is not a usable path: it is a Windows path. Start from the workspace, and put / between folders.'
    )


def test_new_names_hold_no_controls():
    names.check_new_name("p", "报告 ~\xa0\u200d.txt")
    for character in "\n\x1b\x1f\x7f\x9f\u202e\u2066":
        assert refusal(names.check_new_name, "p", f"a{character}").code == "path.invalid"


def test_only_a_space_between_chinese_and_latin_is_dropped():
    assert names.as_typed("第 3  季度\u3000Q1 (终) é") == "第3季度Q1 (终) é"
    assert [names.as_typed(name) for name in ("报告 汇总", "a b", "报告 .md")] == [
        "报告 汇总",
        "a b",
        "报告 .md",
    ]
    assert names.has_lookalikes("第3季度") and not names.has_lookalikes("报告.md")


def test_difference():
    pairs = [("abc", "abc"), ("abc", "axc"), ("aa", "aaa"), ("abcd", "acbd"), ("xbcx", "abcd"), ("", "ab")]
    assert [names.difference(*pair) for pair in pairs] == [0, 1, 1, 2, 4, 2]


def test_a_variable_is_refused_only_as_the_first_name():
    names.check_new_name("$HOME/a", "a")
    assert refusal(names.check_new_name, "$HOME/a", "$HOME").message == (
        '"$HOME/a" is not a usable path: URLs and variables are not expanded. '
        'Use a path such as "notes/todo.txt".'
    )
