"""Workbooks, converted in this process."""

import re
import struct

import pytest

from safetools import Refused
from safetools.tools.documents.formats import read_rows
from safetools.tools.signatures import ZIPPED_OFFICE
from testbed.documents import (
    DATE_STYLE,
    ROUNDED_STYLE,
    markdown_of,
    opendocument,
    unzipped,
    with_part,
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
        (('t="e"', "<v>#GETTING_DATA</v>"), "#GETTING_DATA"),
        (('t="inlineStr"', POWER), "10^6"),
        (('t="inlineStr"', "<is><r><rPr><strike/></rPr><t>59</t></r><r><t>49</t></r></is>"), "~~59~~49"),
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


def styled(rows, styles):
    parts = unzipped(xlsx({"S": rows}))
    return zipped(parts | {"xl/styles.xml": f"<styleSheet>{styles}</styleSheet>"})


@pytest.mark.parametrize("row", [1, 900_000])
def test_a_cell_in_a_struck_font(row):
    styles = '<fonts><font/><font><strike/></font></fonts><cellXfs><xf/><xf fontId="1"/></cellXfs>'
    partly = 's="1" t="inlineStr"', "<is><r><t>59</t></r><r><rPr/><t>49</t></r></is>"  # as Excel saves it
    data = styled({row: {"A": ('s="1"', "<v>59</v>"), "B": partly, "C": 1, "D": ('s="1"', "")}}, styles)
    assert markdown_of(data).endswith(f"| {row} | ~~59~~ | ~~59~~49 | 1 |")
    assert read_rows(data, ZIPPED_OFFICE, None) == '[[59,"~~59~~49",1]]'


def test_the_general_format_in_chinese_is_no_date():
    code = "[$-804]G/通用格式"
    styles = f'<numFmts><numFmt numFmtId="164" formatCode="{code}"/></numFmts>'
    styles += '<cellXfs><xf numFmtId="164"/></cellXfs>'
    assert markdown_of(styled({1: {"A": ('s="0"', "<v>1500</v>")}}, styles)).endswith("| 1 | 1500 |")
    number = 0x203, struct.pack("<3Hd", 0, 1, 2, 1500)
    assert markdown_of(xls([code], 99, cells=[number], format=code)).endswith(f"| 1 | {code} | 1500 |")


def test_a_text_box_follows_its_sheet():
    runs = '<r><t>Was </t></r><r><rPr strike="sngStrike"/><t>59</t></r><br/><r><t>net</t></r>'
    drawing = f'<wsDr xmlns="urn:x"><sp><txBody><p>{runs}</p></txBody></sp></wsDr>'
    data = with_part(xlsx({"S": {}}), "xl/worksheets/sheet1.xml", "drawing", drawing)
    assert markdown_of(data) == "[Sheet 1 of 1: S]\n[No cells.]\n[Text box: Was ~~59~~ net]"


def test_struck_text_in_an_xls_file():
    numbers = 0xBD, struct.pack("<HHHIHIH", 0, 1, 0, 7 << 2 | 2, 1, 8 << 2 | 2, 2)
    assert markdown_of(xls(["4959"], 2, struck=True, cells=[numbers])).endswith(
        "| 1 | 49~~59~~ | 7 | ~~8~~ |"
    )


def test_an_xls_file_that_was_never_calculated():
    def formula(column, result):
        return 6, struct.pack("<3H8s6xHBH", 0, column, 0, result, 3, 0x1E, 1)

    empty, calculated = formula(1, b"\3\0\0\0\0\0\xff\xff"), formula(2, struct.pack("<d", 42))
    assert markdown_of(xls(["ab"], 9, cells=[empty])).endswith("| 1 | ab | [formula with no stored value] |")
    assert markdown_of(xls(["ab"], 9, cells=[empty, calculated])).endswith("| 1 | ab | 42 |")


def test_struck_text_in_an_opendocument_spreadsheet():
    properties = '<style:text-properties style:text-line-through-style="solid"/>'
    styles = f'<style:style style:name="s">{properties}</style:style>'
    text = '<text:p><text:span text:style-name="s">59</text:span>49</text:p>'
    cell = f'<table:table-cell office:value-type="string">{text}</table:table-cell>'
    row = f"<table:table-row>{cell}</table:table-row>"
    data = opendocument("spreadsheet", f'<table:table table:name="S">{row}</table:table>', styles)
    assert markdown_of(data).endswith("| 1 | ~~59~~49 |")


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
