"""Workbooks, converted in this process."""

import re

import pytest

from safetools import Refused
from testbed.documents import (
    DATE_STYLE,
    ROUNDED_STYLE,
    markdown_of,
    opendocument,
    unzipped,
    xls,
    xlsx,
    zipped,
)

pytestmark = pytest.mark.claim(id="DOC-4")

NO_VALUE = "[formula with no stored value: =6*7]"
POWER = '<is><r><t>10</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>6</t></r></is>'


def shown(value, **settings):
    """A cell's text. Its neighbors show that nothing around it moved."""
    text = markdown_of(xlsx({"S": {2: {"A": "<", "B": value, "C": ">"}}}, **settings))
    return re.fullmatch(r"\| 2 \| < \| (?:(.*) \| )?> \|", text.splitlines()[-1])[1]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ((f's="{ROUNDED_STYLE}"', "<v>1234.567</v>"), "1234.567"),
        (0.1 + 0.2, "0.30000000000000004"),
        (123456789012345, "123456789012345"),
        (True, "TRUE"),
        ("00501", "00501"),
        ("a|b\nc", "a\\|b<br>c"),
        ((f's="{DATE_STYLE}"', "<v>45355</v>"), "2024-03-04"),
        ((f's="{DATE_STYLE}"', "<v>45355.75</v>"), "2024-03-04T18:00:00"),
        ((f's="{DATE_STYLE}"', "<f>A1-5</f><v>-5</v>"), "-5"),
        (('t="e"', "<f>1/0</f><v>#DIV/0!</v>"), "#DIV/0!"),
        (('t="inlineStr"', POWER), "10^6"),
        (("", "<f>6*7</f><v>42</v>"), "42"),
        (("", "<f>6*0</f><v>0</v>"), "0"),
        (('t="str"', '<f>""</f><v></v>'), None),
        (("", "<f>6*7</f><v></v>"), NO_VALUE),
        (("", "<f>6*7</f><v />"), NO_VALUE),
        (('t="n"', "\n<f>6*7</f>\n"), NO_VALUE),
        (('t="str"', "<f>6*7</f>"), NO_VALUE),
        (("", "<f>A1&lt;2</f>"), "[formula with no stored value: =A1<2]"),
        (("", '<f t="shared" si="0"/>'), "[formula with no stored value]"),
    ],
)
def test_a_cell_gives_its_stored_value(value, text):
    assert shown(value) == text


def test_the_zero_that_xlsxwriter_stores_for_every_formula_is_no_value():
    assert (
        shown(("", "<f>6*7</f><v>0</v>"), calculation='<calcPr calcId="124519" fullCalcOnLoad="1"/>')
        == NO_VALUE
    )


def test_sheets_are_marked_and_rows_keep_their_numbers():
    data = xlsx({"销售": {3: {"B": "a"}, 7: {"D": 1}}, "H": {1: {"A": 2}}, "E": {}}, hidden=["H"])
    assert markdown_of(data) == (
        "[Sheet 1 of 3: 销售]\n| Row | B | D |\n| --- | --- | --- |\n| 3 | a |  |\n| 7 |  | 1 |\n\n"
        "[Sheet 2 of 3, hidden: H]\n| Row | A |\n| --- | --- |\n| 1 | 2 |\n\n[Sheet 3 of 3: E]\n[No cells.]"
    )


def test_a_sheet_with_a_prefix_on_its_elements():
    parts = unzipped(xlsx({"S": {1: {"A": ("", "<f>6*7</f>")}, 900_000: {"Z": 1}}}))
    sheet = re.sub(rb"<(/?)", rb"<\1x:", parts["xl/worksheets/sheet1.xml"]).replace(b"xmlns=", b"xmlns:x=")
    text = markdown_of(zipped(parts | {"xl/worksheets/sheet1.xml": sheet}))
    assert text.endswith(f"| 1 | {NO_VALUE} |  |\n| 900000 |  | 1 |")


def test_cells_on_a_long_diagonal_are_refused():
    columns = [
        a + b + c
        for a in "ABCDEFG"
        for b in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
        for c in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    ]
    with pytest.raises(Refused, match="spread over 4,732 rows"):
        markdown_of(xlsx({"S": {row: {column: 1} for row, column in enumerate(columns, 1)}}))


def test_superscripts_in_an_xls_file():
    assert markdown_of(xls(["106", "1米2"], raised_from=2)).endswith("| 1 | 10^6 |\n| 2 | 1米^2 |")


def test_an_opendocument_spreadsheet():
    styles = (
        '<style:style style:name="up"><style:text-properties style:text-position="33% 58%"/></style:style>'
        '<style:style style:name="h" style:family="table"><style:table-properties table:display="false"/>'
        "</style:style>"
    )
    cells = [
        'office:value-type="float" office:value="1234.567"><text:p>1,234.57</text:p>',
        'table:formula="of:=6*7">',
        'office:value-type="string" office:string-value="" calcext:value-type="error">'
        "<text:p>#DIV/0!</text:p>",
        'office:value-type="string"><text:p>10<text:span text:style-name="up">6</text:span></text:p>',
    ]
    row = "".join(f"<table:table-cell {cell}</table:table-cell>" for cell in cells)
    row = f"<table:table-row>{row}</table:table-row>"
    table = f'<table:table table:name="S" table:style-name="h">{row}</table:table>'
    lines = markdown_of(opendocument("spreadsheet", table, styles)).splitlines()
    assert (lines[0], lines[-1]) == (
        "[Sheet 1 of 1, hidden: S]",
        f"| 1 | 1234.567 | {NO_VALUE} | #DIV/0! | 10^6 |",
    )


def test_a_far_cell_in_an_opendocument_spreadsheet():
    five = '<table:table-cell office:value-type="float" office:value="5"/>'
    gap = '<table:table-cell table:number-columns-repeated="16383"/>'
    rows = [(2, five), (1_000_000, gap), (1, gap + five)]
    xml = "".join(
        f'<table:table-row table:number-rows-repeated="{n}">{row}</table:table-row>' for n, row in rows
    )
    text = markdown_of(opendocument("spreadsheet", f'<table:table table:name="S">{xml}</table:table>'))
    assert text.endswith(
        "| Row | A | XFD |\n| --- | --- | --- |\n| 1 | 5 |  |\n| 2 | 5 |  |\n| 1000003 |  | 5 |"
    )
