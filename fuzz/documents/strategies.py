"""Models of documents. Each gives both a file and what a reader of that file should see."""

import datetime
from typing import NamedTuple

from hypothesis import strategies as st

from testbed import documents

words = st.text("abcXYZ019_*[]<>&$#中文é😀", min_size=1, max_size=8)
_COLUMNS = ["A", "B", "C", "Z", "AA", "IV", "XFD"]
_EPOCH = datetime.date(1899, 12, 30)


class Cell(NamedTuple):
    stored: object
    """As `testbed.documents.cell` takes it."""
    value: object


def _date(day):
    return Cell((f's="{documents.DATE_STYLE}"', f"<v>{(day - _EPOCH).days}</v>"), day.isoformat())


_numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(10**15), 10**15)
cells = st.one_of(
    (words | st.booleans() | _numbers | st.sampled_from(["007", "1e5", "a|b", "a\nb"])).map(
        lambda x: Cell(x, x)
    ),
    _numbers.map(lambda x: Cell((f's="{documents.ROUNDED_STYLE}"', f"<f>A1</f><v>{x!r}</v>"), x)),
    st.dates(datetime.date(1900, 3, 1)).map(_date),
    st.sampled_from(["#DIV/0!", "#N/A", "#REF!"]).map(lambda x: Cell(('t="e"', f"<v>{x}</v>"), x)),
    st.sampled_from(["", "<v/>", "<v></v>"]).map(
        lambda x: Cell(("", f"<f>B2</f>{x}"), "[formula with no stored value: =B2]")
    ),
)
sheets = st.dictionaries(
    st.integers(1, 9) | st.integers(1, 1_048_576),
    st.dictionaries(st.sampled_from(_COLUMNS), cells, min_size=1, max_size=4),
    min_size=1,
    max_size=5,
)


def workbook(sheet):
    rows = {
        number: {column: row[column].stored for column in _COLUMNS if column in row}
        for number, row in sheet.items()
    }
    return documents.xlsx({"S": rows})


class Piece(NamedTuple):
    xml: str
    shown: str


def _pieces(text):
    run = documents.run
    return st.sampled_from(
        [
            Piece(run(text), text),
            Piece(run(text, "<w:b/><w:i/>"), text),
            Piece(f"<w:ins>{run(text)}</w:ins>", text),
            Piece(f"<w:moveTo>{run(text)}</w:moveTo>", text),
            Piece(f"<w:sdt><w:sdtContent>{run(text)}</w:sdtContent></w:sdt>", text),
            Piece(run(text, "<w:vanish/>"), ""),
            Piece(run(text, '<w:rStyle w:val="Hidden"/>'), ""),
            Piece(f"<w:ins>{run(text, '<w:vanish/>')}</w:ins>", ""),
            Piece(f"<w:del>{run(text)}</w:del>".replace("w:t", "w:delText"), ""),
            Piece(f"<w:moveFrom>{run(text)}</w:moveFrom>", ""),
        ]
    )


def _power(exponent):
    digits = "".join(documents.run(digit, '<w:vertAlign w:val="superscript"/>') for digit in str(exponent))
    return Piece(documents.run("10") + digits + documents.run(";"), f"10^{exponent};")


paragraphs = st.lists(
    st.lists(words.flatmap(_pieces) | st.integers(-99, 99).map(_power), max_size=5), max_size=5
)


def word_file(model):
    blocks = (documents.paragraph(*(piece.xml for piece in pieces)) for pieces in model)
    return documents.docx(*blocks, styles='<w:style w:styleId="Hidden"><w:rPr><w:vanish/></w:rPr></w:style>')


_amounts = st.just("") | st.integers(0, 10**6).map(str)
pdf_rows = st.lists(
    st.tuples(st.sampled_from(["Rent", "Food and drink"]), _amounts, _amounts, _amounts), max_size=8
)


def pdf_table(rows, aligns):
    """A table with borders, whose heading and body are each set to the left (0), center or right (1)."""
    commands = [f"{20 + 140 * column} 500 m {20 + 140 * column} 720 l S\n" for column in range(5)]
    for number, row in enumerate(rows):
        for column, text in enumerate(row):
            spare = (130 - 6.7 * len(text)) * aligns[number > 0] * (column > 0)
            commands.append(documents.text_at(25 + 140 * column + spare, 700 - 20 * number, text))
    return documents.pdf("".join(commands))


files = st.one_of(
    sheets.map(workbook),
    paragraphs.map(word_file),
    pdf_rows.map(lambda rows: pdf_table(rows, (0, 1))),
    st.just(documents.pptx('<a:r><a:rPr baseline="1"/><a:t>a</a:t></a:r>')),
    st.just(documents.opendocument("text", "<text:p>a<text:span>b</text:span></text:p>")),
    st.just(
        documents.opendocument("spreadsheet", '<table:table table:name="S"><table:table-row/></table:table>')
    ),
    st.just(b'{"cells": [{"cell_type": "code", "source": ["a"], "outputs": []}], "nbformat": 4}'),
    st.just(documents.xls(["106", "abc"], 2)),
    st.just(documents.png(2, 2)),
)


@st.composite
def _altered(draw, data):
    start = draw(st.integers(0, len(data)))
    end = draw(st.sampled_from([start, start + 1, start + 20, len(data)]))
    return (
        data[:start]
        + draw(st.binary(max_size=4) | st.sampled_from([b"9999999", b"-", b"<", b'"']))
        + data[end:]
    )


@st.composite
def damaged_files(draw):
    """Altered as a whole, or inside one part of the archive, where no checksum gives it away."""
    data = draw(files)
    if not data.startswith(b"PK") or draw(st.booleans()):
        return draw(_altered(data))
    parts = documents.unzipped(data)
    name = draw(st.sampled_from(sorted(parts)))
    return documents.zipped(parts | {name: draw(_altered(parts[name]))})
