import pytest

from safetools.tools.documents.search import find


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("ÉCOLE  normale", "école\nNormale"),
        ("the quick fox", "the **quick** fox"),
        ("see the guide now", "see [the guide](https://example.org/a_(b)) now"),
        ("call len() twice", "call `len()` twice"),
        ("example", "exam-\nple"),
        ("well-known", "well-\nknown"),
        ("长江 民族", "⻓江 ⺠族"),
        ("oeuvre lodz", "Œuvre Łódź"),
        ("a|b", "a\\|b"),
        ("H2O", "H_2O"),
        ("Alice 30", "Alice | 30"),
        ("don't re-run", "don’t re‑run"),
        ("软件包管理", "软件包 **管理"),
        ("使用 APT,然后", "使用APT，然后"),
        ("2027年ABC", "２０２７年ａｂｃ"),
        ("ＡＰＴ？", "apt?"),
        ("Donaudampfschiff", "Donau\xaddampf\u200bschiff"),
        ("x=f(a,b)", "x = f(a, b)"),
        ("f(**kwargs)", "f(**kwargs)"),
        ("a[0].*", "a`[0].*"),
        ("]^\\", "]^\\"),
        ("example.org/a", "example.org/a"),
        ("final office", "\ufb01nal of\ufb01ce"),
        ("\ufb01nal", "final"),
        ("of", "o\ufb03"),
        ("Café", "Cafe\u0301"),
        ("Cafe\u0301", "Café"),
        ("cafe", "CAFÉ"),
        ("елка", "Ёлка"),
        ("STRASSE", "Straße"),
        ("Việt", "Vie\u0323\u0302t"),
        ("한글", "\u1112\u1161\u11ab\u1100\u1173\u11af"),
        ("ガス", "ｶﾞｽ"),
        ("が", "か\u3099"),
        ("文件系统", "\u2f42件系统"),
        ("12 500", "12\u202f500"),
        ("杭州", "\\u676d\\u5DDE"),
        ("привет 😀", "\\u041f\\u0440\\u0438\\u0432\\u0435\\u0442 \\ud83d\\ude00"),
        ("a<b", "a\\u003cb"),
        ("one next", "one\\nnext"),
        ("\\u676d", "杭"),
        ("C:\\new", "C:\\new"),
    ],
)
def test_a_phrase_is_found_as_a_reader_would_type_it(phrase, text):
    assert find(f"§ {text} §", phrase, 0, 9) == [[2, 2 + len(text)]]


@pytest.mark.parametrize(
    ("phrase", "text"),
    [("a.c", "abc"), ("into", "in to"), ("a b", "a x b"), ("a*b", "ab"), ("하", "한"), ("\u0301", "a")],
)
def test_other_text_is_not_found(phrase, text):
    assert find(text, phrase, 0, 9) == []


def test_matches_start_at_the_offset_and_stop_at_the_limit():
    assert find("ab ab ab ab", "ab", 1, 2) == [[3, 5], [6, 8]]


def test_offsets_count_the_characters_as_written():
    text = "\ufb03 e\u0301 \\u00e9 é 00e9"
    assert find(text, "é", 0, 9) == [[2, 4], [5, 11], [12, 13], [16, 17]]
    assert find(text, "é", 4, 2) == [[5, 11], [12, 13]]
    assert find(text, "00e9", 0, 9) == [[7, 11], [14, 18]]
    assert find(text, "f", 0, 9) == [[0, 1]]


def test_a_gap_is_bounded_so_that_a_search_takes_linear_time():
    assert [find(f"a{' ' * size}b", "a b", 0, 9) for size in (200, 201)] == [[[0, 202]], []]
