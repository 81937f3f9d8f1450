import sys

import pytest

from safetools import Registry, Tool
from safetools.guards.text.hidden import _flag, make_visible, quote, remove_hidden, restore_hidden

HIDDEN_RANGES = [
    (0x00, 0x08),
    (0x0B, 0x1F),
    (0x7F, 0x9F),
    (0x202A, 0x202E),
    (0x2066, 0x2069),
    (0xD800, 0xDFFF),
    (0xE0000, 0xE007F),
]
HIDDEN = {point for first, last in HIDDEN_RANGES for point in range(first, last + 1)}


def flag(region):
    return "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"


HONEST = [
    "",
    "tab\tand\nline\r\nends",
    "中文，标点。“引号”——㐀𠀀",
    "한글 힣",
    "مرحبا\u200f بالعالم\u061c",
    "می\u200cخواهم",
    "👨\u200d👩\u200d👧 ❤\ufe0f 🇨🇳",
    "葛\U000e0100城",
    "£5\xa0©",
    *map(flag, ["gbeng", "gbsct", "gbwls"]),
]


@pytest.mark.claim(id="TEXT-1")
def test_each_hidden_character_is_shown_removed_and_restored():
    for point in HIDDEN:
        text, shown = f"a{chr(point)}é—", f"a⟦U+{point:04X}⟧é—"
        assert (make_visible(text), remove_hidden(text), restore_hidden(shown)) == (shown, "aé—", text)


@pytest.mark.claim(id="TEXT-2")
def test_every_other_character_is_left_alone():
    rest = "".join(chr(point) for point in range(sys.maxunicode + 1) if point not in HIDDEN)
    # With a hidden character at the end the whole text is scanned, and without it only its bytes are.
    assert (make_visible(rest), make_visible(rest + "\0"), remove_hidden(rest + "\0")) == (
        rest,
        rest + "⟦U+0000⟧",
        rest,
    )


@pytest.mark.claim(id="TEXT-2")
@pytest.mark.parametrize("text", HONEST)
def test_honest_text_is_intact_even_beside_an_escape(text):
    assert make_visible(text) == remove_hidden(text) == restore_hidden(text) == text
    assert make_visible(f"\x1b{text}") == f"⟦U+001B⟧{text}"
    assert remove_hidden(f"\x1b{text}") == text


@pytest.mark.claim(id="TEXT-1")
def test_a_message_dressed_as_a_flag_is_shown():
    assert make_visible(flag("hi")) == "\U0001f3f4⟦U+E0068⟧⟦U+E0069⟧⟦U+E007F⟧"
    assert make_visible(flag("gbeng") + "\U000e0041") == flag("gbeng") + "⟦U+E0041⟧"


@pytest.mark.claim(id="TEXT-1")
def test_a_carriage_return_passes_only_before_a_line_feed():
    assert make_visible("a\r\nb\rc\r") == "a\r\nb⟦U+000D⟧c⟦U+000D⟧"


@pytest.mark.claim(id="TEXT-1")
def test_any_tools_result_is_guarded():
    tool = Tool("echo", "Echoes.", {"type": "object"}, lambda **_: "\x1b[2J\u202eabc")
    assert Registry([tool]).call("echo", "{}") == "⟦U+001B⟧[2J⟦U+202E⟧abc"


@pytest.mark.parametrize("text", ["⟦U+0041⟧", "⟦U+000A⟧", "⟦U+FFFFF⟧", "⟦U+1B⟧", "⟦U+001b⟧", "⟦U+110000⟧"])
def test_only_markers_that_the_guard_writes_are_restored(text):
    assert restore_hidden(text) == text


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        ("plain", '"plain"'),
        ("a\r\nb\u2028c\u2029\x1b", '"a\\r\\nb\\u2028c\\u2029⟦U+001B⟧"'),
        ("x" * 200, '"' + "x" * 200 + '"'),
        ("x" * 201, '"' + "x" * 200 + '…"'),
    ],
)
def test_quote(text, quoted):
    assert quote(text) == quoted


def test_quote_takes_a_limit():
    assert quote("abcd", 3) == '"abc…"'


def test_a_flag_is_spelt_as_unicode_lists_it():
    assert _flag("gbsct") == "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
