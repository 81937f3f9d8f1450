import pytest

from safetools.guards.path.patterns import Pattern, Patterns


@pytest.mark.parametrize(
    ("line", "named", "others"),
    [
        ("*.py", ["a.py", "x/a.py", "a.py/", "x\ny/a.py", "\udce9.py"], ["a.pyc", "a.py/b", "a.py\n"]),
        ("/a", ["a", "a/"], ["x/a", "a/b"]),
        ("a/", ["a/", "x/a/"], ["a", "a/b", "a/b/"]),
        ("a/*", ["a/b", "a/b/"], ["a/", "a/b/c"]),
        ("a/**", ["a/b", "a/b/c", "a/b/"], ["a/", "a"]),
        ("a/**/", ["a/b/", "a/b/c/"], ["a/", "a/b"]),
        ("a/**/ ", ["a/b/"], ["a/", "a/b"]),
        ("a/**/b", ["a/b", "a/x/y/b"], ["a/xb", "a/b/c"]),
        ("*/", ["a/", "a/b/"], ["a", "a/b"]),
        ("**/", ["a/", "a/b/"], ["a", "a/b"]),
        ("/**/", ["a/", "a/b/"], ["a", "a/b"]),
        ("**", ["a", "a/b/"], []),
        ("a[!b]", ["ac", "ac/"], ["a/", "ab"]),
        ("[!-]", ["a"], ["-"]),
        ("[!]]", ["a"], ["]"]),
        ("[[:digit:]x]*", ["1a", "x"], ["d", ":"]),
        ("报?", ["报告"], ["报", "报告书"]),
    ],
)
def test_a_pattern_names_entries_and_not_what_is_below_them(line, named, others):
    patterns = Patterns([("rule", line)])
    found = [path for path in named + others if patterns.matching(path.rstrip("/"), path.endswith("/"))]
    assert found == named


def test_matches_come_in_order_with_their_rule():
    patterns = Patterns([("x", "*.txt"), ("y", "b"), ("z", "!a.*")])
    assert patterns.matching("a.txt", False) == [
        Pattern(1, "x", "*.txt", False),
        Pattern(3, "z", "!a.*", True),
    ]


@pytest.mark.parametrize("line", ["# comment", " ", "a\\", "[z-a]", "!", "!/"])
def test_nonsense_is_an_error_unless_lenient(line, capfd):
    with pytest.raises(ValueError, match="is not a gitignore pattern"):
        Patterns([("", line)])
    assert [x.text for x in Patterns([("", line), ("", "a")], lenient=True).matching("a", False)] == ["a"]
    assert capfd.readouterr().err == ""


@pytest.mark.claim(id="FILE-5")
def test_a_pattern_that_would_backtrack_for_years_ends():
    assert Patterns([("", "*a" * 40 + "b")]).matching("a" * 250, False) == []


def test_too_many_patterns_are_an_error():
    with pytest.raises(ValueError, match=r"^the patterns are too large$"):
        Patterns(("", f"{n}" + "?" * 900) for n in range(150))


@pytest.mark.claim(id="SECRET-1")
def test_a_failure_of_the_engine_is_not_taken_for_no_match(monkeypatch):
    patterns = Patterns([("", "a")])
    monkeypatch.setattr("re2.Set.Match", lambda *_: None)
    with pytest.raises(MemoryError, match=r"^RE2 could not finish a match$"):
        patterns.matching("a", False)
