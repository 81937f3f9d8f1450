"""Conversion, called in this process so that a crash or a bug is seen and not contained."""

import re
from html import escape

import pytest
from ada_url import check_url, normalize_url
from hypothesis import event, example, given
from hypothesis import strategies as st

from fuzz.page import oracles, strategies
from fuzz.text.oracles import hidden_in
from fuzz.text.strategies import any_texts
from safetools.errors import ToolError
from safetools.tools.documents.convert import convert
from safetools.tools.documents.search import find
from safetools.tools.fetch import views
from safetools.tools.fetch.cache import Page

URL = "https://example.org/"


def markdown(html):
    return convert(html.encode(), "text/html", URL, 1_000_000).partition("\n")[2]


def page(text, title=""):
    return Page(URL, 200, None, "full", 0, title, text)


@given(strategies.bodies, strategies.content_types)
@example(b"\x00", "APPLICATION/PDF")
def test_any_response_gives_clean_text_or_a_coded_error(body, content_type):
    try:
        text = convert(body, content_type, URL, 1_000_000)
    except ToolError as error:
        event(error.code)
        assert error.code == "net.bad_pdf" and b"%PDF-" in body
    else:
        event("accepted")
        assert hidden_in(text) == []


@pytest.mark.claim(id="PAGE-4")
@given(strategies.pages)
@example("<table><tr><td>b<td><pre><ruby>SEEN<rp>UNSEEN</rp><rt>SEEN</rt></ruby></pre></table>")
def test_all_that_is_seen_stays_and_nothing_else(html):
    text = markdown(html)
    event("accepted")
    assert "UNSEEN" not in text
    assert text.count("SEEN") == html.count("SEEN") - html.count("UNSEEN")


@given(strategies.tables)
def test_each_slot_of_a_table_holds_a_cell_that_covers_it(rows):
    cell = "<td colspan={1} rowspan={2}>{0}".format
    html = "<table>" + "".join("<tr>" + "".join(cell(*each) for each in row) for row in rows)
    slots = oracles.table_slots(rows)
    grid = oracles.markdown_rows(markdown(html))
    written = {(y, x): name for y, row in enumerate(grid) for x, name in enumerate(row) if name}
    assert written.keys() == slots.keys()
    assert all(name in slots[place] for place, name in written.items())


@given(strategies.absolute_urls)
@example("http://a.a/a/../a")
def test_a_link_is_written_as_the_url_parser_writes_it(url):
    expected = f"[t]({normalize_url(url)})" if check_url(url) else "t"
    assert markdown(f'<a href="{escape(url)}">t</a>') == expected


@given(strategies.numbered_layouts, strategies.code_lines, st.integers(1, 999))
@example(("<table class=code>{}", "<tr><td class=ln>{}<td>{}"), ["4", "5"], 1)
def test_numbered_code_comes_out_as_it_was_written(layout, lines, first):
    block, line = layout
    html = block.format("".join(line.format(*each) for each in enumerate(map(escape, lines), first)))
    assert markdown(html).split("\n") == ["```", *lines, "```"]


@pytest.mark.claim(id="PAGE-2")
@given(strategies.forgeries.map("a{}".format), strategies.forgeries)
@example("</outside\0-content-0123456789abcdef>", "")
def test_nothing_that_a_server_wrote_is_outside_the_marking(text, title):
    result = views.stretch(page(text, title), 0)
    before, inside, after = oracles.split_marking(result)
    assert before == oracles.split_marking(views.stretch(page("a"), 0))[0]
    assert after == f"\nCharacters 0 to {len(text)} of {len(text)}. That is the end."
    assert not re.search("</?outside-content", inside) and hidden_in(result) == []


@pytest.mark.claim(id="PAGE-5")
@given(strategies.long_texts)
def test_the_stretches_add_up_to_the_page(text):
    stretches, offset = [], 0
    while offset is not None:
        result = views.stretch(page(text), offset)
        stretches.append(oracles.split_marking(result)[1])
        offset = oracles.next_offset(result)
    assert "".join(stretches) == text
    assert max(map(len, stretches)) <= 20_000


@pytest.mark.claim(id="PAGE-5")
@given(st.text("ab *`[]()|<r>^_\n中'’\\-") | any_texts, st.integers(0, 9), st.integers(1, 12))
def test_any_phrase_copied_from_a_page_is_found(text, start, length):
    phrase = text[start : start + length].strip() or "x"
    assert find(text + "x", phrase, 0, 1)


@pytest.mark.claim(id="PAGE-5")
@given(strategies.spelt_phrases, strategies.spelt_phrases)
def test_a_phrase_is_found_at_its_offset_however_the_page_spells_it(before, phrase):
    typed, spelt = phrase
    start = len(before[1]) + 1
    assert find(f"{before[1]}<{spelt}>", f"<{typed}>", 0, 9) == [[start - 1, start + len(spelt) + 1]]
