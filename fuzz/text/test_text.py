import pytest
from hypothesis import assume, event, example, given
from hypothesis import strategies as st

from fuzz.text.oracles import FLAGS, hidden_in
from fuzz.text.strategies import any_texts, honest_texts
from safetools.guards.text.hidden import make_visible, quote, remove_hidden, restore_hidden


@pytest.mark.claim(id="TEXT-1")
@given(any_texts)
@example("\r\0\n")
@example(FLAGS[0][:3] + "\0" + FLAGS[0][3:])
def test_nothing_hidden_comes_out(text):
    shown, removed, count = make_visible(text), remove_hidden(text), len(hidden_in(text))
    event("text.hidden" if count else "accepted")
    assert hidden_in(shown) == hidden_in(removed) == []
    assert shown.count("⟦U+") - text.count("⟦U+") == len(text) - len(removed) == count
    assert (make_visible(shown), make_visible(removed)) == (shown, removed)


@pytest.mark.claim(id="TEXT-2")
@given(honest_texts)
def test_honest_text_is_unchanged(text):
    event("accepted")
    assert make_visible(text) == remove_hidden(text) == remove_hidden(text + "\0") == text


@given(any_texts)
def test_what_was_shown_can_be_restored(text):
    assume("⟦U+" not in text)
    assert restore_hidden(make_visible(text)) == text


@pytest.mark.claim(id="TEXT-1")
@given(any_texts, st.integers(1, 30))
def test_a_quotation_is_one_short_harmless_line(text, limit):
    quoted = quote(text, limit)
    assert quoted.splitlines() == [quoted] and hidden_in(quoted) == []
    assert len(quoted) <= 9 * limit + 3
