"""The charts of Word and PowerPoint files, converted in this process."""

import pytest

from testbed.documents import docx, markdown_of, pptx, unzipped, with_part, zipped

pytestmark = pytest.mark.claim(id="DOC-4")

DRAWING = "http://schemas.openxmlformats.org/drawingml/2006"
GRAPHIC = (
    f'<a:graphic xmlns:a="{DRAWING}/main"><a:graphicData uri="{DRAWING}/chart">'
    f'<chart xmlns="{DRAWING}/chart" r:id="r1"/></a:graphicData></a:graphic>'
)
DATES = "<formatCode>yyyy\\-mm\\-dd</formatCode>"


def in_word(kind, xml):
    inline = f'<wp:inline xmlns:wp="{DRAWING}/wordprocessingDrawing">{GRAPHIC}</wp:inline>'
    return with_part(
        docx(f"<w:p><w:r><w:drawing>{inline}</w:drawing></w:r></w:p>"), "word/document.xml", kind, xml
    )


def on_a_slide(kind, xml):
    parts, slide = unzipped(pptx("")), "ppt/slides/slide1.xml"
    parts[slide] = parts[slide].replace(
        b"</p:sp>", f"</p:sp><p:graphicFrame>{GRAPHIC}</p:graphicFrame>".encode()
    )
    return with_part(zipped(parts), slide, kind, xml)


def points(*values):
    return "".join(
        f'<pt idx="{at}"><v>{value}</v></pt>' for at, value in enumerate(values) if value is not None
    )


def series(name, **data):
    content = "".join(f"<{tag}><numCache>{xml}</numCache></{tag}>" for tag, xml in data.items())
    return f"<ser><tx><v>{name}</v></tx>{content}</ser>"


@pytest.mark.parametrize("saved", [in_word, on_a_slide])
@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (
            series("a", cat=points("Q1", "Q2"), val=points(None, 2))
            + series("b", cat=points("Q1", "Q2"), val=points(3)),
            ["|  | a | b |", "| Q1 |  | 3 |", "| Q2 | 2 |  |"],
        ),
        (
            series("a", xVal=points(1.5), yVal=points(7)) + series("b", xVal=points(2), yVal=points(9)),
            ["| Series | X | Y |", "| a | 1.5 | 7 |", "| b | 2 | 9 |"],
        ),
        (
            series("a", xVal=points(1), yVal=points(7), bubbleSize=points(3)),
            ["| Series | X | Y | Size |", "| a | 1 | 7 | 3 |"],
        ),
        (
            series("a", cat=DATES + points("45292.0"), val='<formatCode>0 "days"</formatCode>' + points(5)),
            ["|  | a |", "| 2024-01-01 | 5 |"],
        ),
        (
            "<date1904/>" + series("a", cat=DATES + points(1.5), val=points(5)),
            ["|  | a |", "| 1904-01-02T12:00:00 | 5 |"],
        ),
        (
            series(
                "a",
                cat=f"<lvl>{points('H1', 'H2', 'H1')}</lvl><lvl>{points(23, None, 24)}</lvl>",
                val=points(1, 2, 3),
            ),
            ["|  | a |", "| 23 / H1 | 1 |", "| 23 / H2 | 2 |", "| 24 / H1 | 3 |"],
        ),
        (series("a&lt;b", val=points(None, 5)), ["|  | a<b |", "| 2 | 5 |"]),
    ],
    ids=["gaps", "scatter", "bubbles", "dates", "1904", "levels", "no categories"],
)
def test_each_value_stands_by_its_category(saved, content, rows):
    text = markdown_of(saved("chart", f'<chartSpace xmlns="{DRAWING}/chart">{content}</chartSpace>'))
    assert [line for line in text.splitlines() if line.startswith("|") and "---" not in line] == rows


@pytest.mark.parametrize("saved", [in_word, on_a_slide])
def test_a_chart_that_cannot_be_read_says_so(saved):
    content = f"<title><p><t>Sales</t></p></title>{series('a', val='')}"
    xml = f'<chartSpace xmlns="{DRAWING}/chart">{content}</chartSpace>'
    assert markdown_of(saved("chart", xml)).endswith("[Chart with no stored data: Sales]")
    assert "[A chart whose data is not shown]" in markdown_of(saved("chartEx", "<chartSpace/>"))
