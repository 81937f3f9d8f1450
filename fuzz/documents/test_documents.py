"""Sound files are converted in this process. Damaged ones go to a real worker, since a parser may abort."""

import json

import pytest
from hypothesis import event, given
from hypothesis import strategies as st

from fuzz.documents import oracles, strategies
from fuzz.text.oracles import hidden_in
from safetools.tools.documents import jobs
from safetools.tools.signatures import ZIPPED_OFFICE
from testbed.documents import markdown_of
from testbed.tree import Tree


@pytest.mark.claim(id="DOC-4")
@given(strategies.sheets)
def test_each_cell_reads_back_at_its_address(sheet):
    (_, *columns), *rows = oracles.table(markdown_of(strategies.workbook(sheet)))
    shown = {
        (int(number), column): text
        for number, *texts in rows
        for column, text in zip(columns, texts, strict=True)
        if text
    }
    stored = {(number, column): cell for number, row in sheet.items() for column, cell in row.items()}
    assert shown.keys() == stored.keys()
    assert all(oracles.says(shown[address], cell.value) for address, cell in stored.items())


@pytest.mark.claim(id="DOC-4")
@given(strategies.sheets)
def test_rows_hold_the_stored_values(sheet):
    rows = json.loads(jobs.rows(strategies.workbook(sheet), ZIPPED_OFFICE, None))
    assert [{index: value for index, value in enumerate(row) if value is not None} for row in rows] == [
        {oracles.column_number(column): cell.value for column, cell in sheet[number].items()}
        for number in sorted(sheet)
    ]


@pytest.mark.claim(id="DOC-4")
@given(strategies.paragraphs)
def test_a_word_file_reads_as_it_is_shown(model):
    shown = ("".join(piece.shown for piece in pieces) for pieces in model)
    assert markdown_of(strategies.word_file(model)) == "\n\n".join(filter(None, shown))


@pytest.mark.claim(id="DOC-4")
@given(strategies.pdf_rows, st.tuples(*[st.sampled_from([0, 0.5, 1])] * 2))
def test_each_value_of_a_pdf_table_stays_under_its_heading(body, aligns):
    rows = [
        ("Item", "Debit", "Credit", "Balance"),
        *(row for row in body if any(row[1:])),
        ("Fee", "", "1", ""),
    ]
    assert oracles.table(markdown_of(strategies.pdf_table(rows, aligns))) == list(map(list, rows))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    tree = Tree(tmp_path_factory.mktemp("damaged"))
    with tree.tools().registry as registry:
        yield tree, registry.conversation()


@pytest.mark.claim(id="DOC-2")
@given(strategies.damaged_files())
def test_a_cut_or_altered_file_ends_in_text_or_an_error_with_a_cause(workspace, data):
    tree, chat = workspace
    tree.fill({"file": data})
    result = chat.dispatch("read_file", {"path": "file"})
    event(result.code or "accepted")
    assert result.code in (None, "document.damaged", "document.locked", "document.too_large")
    assert result.text and not hidden_in(result.text)
