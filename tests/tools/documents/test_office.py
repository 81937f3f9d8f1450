"""Word, PowerPoint, OpenDocument and notebook files, converted in this process."""

import json

import pytest

from safetools import ToolError
from testbed.documents import docx, markdown_of, opendocument, paragraph, pptx, run, unzipped, zipped

pytestmark = pytest.mark.claim(id="DOC-4")

UP, DOWN = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'
STYLES = (
    '<w:style w:styleId="Gone"><w:rPr><w:vanish/></w:rPr></w:style>'
    '<w:style w:styleId="Child"><w:basedOn w:val="Gone"/></w:style>'
    '<w:style w:styleId="Loop"><w:basedOn w:val="Loop"/></w:style>'
    f'<w:style w:styleId="Up"><w:rPr>{UP}</w:rPr></w:style>'
)
ENTRIES = '<w:listEntry w:val="A"/><w:listEntry w:val="B"/>'


def field(data):
    start = f'<w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar>'
    return f'<w:r>{start}</w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        (["10", run("6", UP), " cells"], "10^6 cells"),
        (["10", run("-", UP), run("1", UP + "<w:b/>"), run("2", UP)], "10^-12"),
        (["2", run("n+1", UP), ", H", run("2", DOWN), "O"], "2^(n+1), H_2O"),
        (["10", run("6", '<w:rStyle w:val="Up"/>')], "10^6"),
        (["10", run("6", '<w:position w:val="8"/>')], "10^6"),
        (["10⁶ and 10⁻³, but m²"], "10^6 and 10^-3, but m²"),
        (["a", run("X", "<w:vanish/>"), run("b", '<w:vanish w:val="0"/>')], "ab"),
        (["a", run("X", '<w:rStyle w:val="Child"/>'), "b"], "ab"),
        (['<w:pPr><w:pStyle w:val="Gone"/></w:pPr>', "X", run("a", '<w:vanish w:val="false"/>')], "a"),
        (["<w:del><w:r><w:delText>X</w:delText></w:r></w:del>", f"<w:ins>{run('a')}</w:ins>"], "a"),
        ([f"<w:moveFrom>{run('X')}</w:moveFrom><w:moveTo>{run('a')}</w:moveTo>"], "a"),
        ([f"<w:sdt><w:sdtContent>{run('a')}{run('X', '<w:vanish/>')}</w:sdtContent></w:sdt>"], "a"),
        ([run("$59", "<w:strike/>"), " $44"], "~~$59~~ $44"),
        (["net ", run("in", "<w:b/>"), "come a_b*c*[d]"], "net income a_b*c*[d]"),
        (["5 ", '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>', "g"], "5 μg"),
        (["5 ", run("m\uf0b1", '<w:rFonts w:ascii="Symbol"/>'), "g"], "5 μ±g"),
        (
            [f"<w:r><w:ruby><w:rt>{run('hàn')}</w:rt><w:rubyBase>{run('汉')}</w:rubyBase></w:ruby></w:r>"],
            "汉(hàn)",
        ),
        ([field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'), " yes"], "[x] yes"),
        ([field('<w:checkBox><w:default w:val="0"/></w:checkBox>'), " no"], "[ ] no"),
        ([field(f'<w:ddList><w:result w:val="1"/>{ENTRIES}</w:ddList>')], "B"),
        (["A", "<w:r><w:noBreakHyphen/></w:r>", "1", "<w:r><w:tab/></w:r>", "2"], "A-1 2"),
    ],
)
def test_a_word_paragraph(runs, text):
    assert markdown_of(docx(paragraph(*runs), styles=STYLES)) == text


def test_a_word_table_keeps_its_columns_and_loses_deleted_rows():
    def row(*cells, properties=""):
        return f"<w:tr>{properties}{''.join(f'<w:tc>{cell}</w:tc>' for cell in cells)}</w:tr>"

    wide = '<w:tcPr><w:gridSpan w:val="2"/></w:tcPr>' + paragraph("wide")
    rows = row(*map(paragraph, "abc")) + row(wide, paragraph("1|2") + paragraph("3"))
    rows += row(*map(paragraph, "XXX"), properties="<w:trPr><w:del /></w:trPr>")
    expected = "| a | b | c |\n| --- | --- | --- |\n| wide |  | 1\\|2<br>3 |"
    assert markdown_of(docx(f"<w:tbl>{rows}</w:tbl>")) == expected


def test_words_outside_the_body():
    marks = '<w:r><w:footnoteReference w:id="2"/></w:r><w:r><w:commentReference w:id="0"/></w:r>'
    data = docx(
        paragraph(f'<w:hyperlink r:id="r1">{run("site")}</w:hyperlink>', marks),
        links=[("hyperlink", "https://example.org/a")],
        footnotes=f'<w:footnote w:id="2">{paragraph("10", run("3", UP))}</w:footnote>',
        comments=f'<w:comment w:id="0" w:author="李">{paragraph("why?")}</w:comment>',
        header=paragraph("Draft", run("X", "<w:vanish/>")),
    )
    assert markdown_of(data).split("\n\n") == [
        "[site](https://example.org/a)[^fn2] [Comment by 李: why?]",
        "[^fn2]: 10^3",
        "[Header: Draft]",
    ]


@pytest.mark.parametrize(
    ("format", "labels"), [("decimal", "4. 5."), ("lowerLetter", "d. e."), ("upperRoman", "IV. V.")]
)
def test_a_list_keeps_its_labels(format, labels):
    level = f'<w:lvl w:ilvl="0"><w:start w:val="4"/><w:numFmt w:val="{format}"/></w:lvl>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{level}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    item = paragraph('<w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr>', "x")
    assert markdown_of(docx(item, item, numbering=numbering)).split()[::2] == labels.split()


@pytest.mark.parametrize(
    "saved",
    [
        lambda xml: xml.replace("w:", "x:").replace("xmlns:w", "xmlns:x").encode(),
        lambda xml: ('<?xml version="1.0" encoding="UTF-16"?>' + xml).encode("utf-16"),
        lambda xml: xml.replace('"', "'").encode("utf-8-sig"),
    ],
)
def test_xml_as_other_programs_write_it(saved):
    parts = unzipped(docx(paragraph("10", run("6", UP), run("X", "<w:vanish/>"))))
    parts["word/document.xml"] = saved(parts["word/document.xml"].decode())
    assert markdown_of(zipped(parts)) == "10^6"


def test_slides_are_numbered_as_they_are_shown():
    power = '<a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r>'
    data = pptx(power, "", "<a:r><a:t>封面</a:t></a:r>", hidden=[1], order=[3, 2, 1])
    expected = ["[Slide 1 of 3]", "封面", "[Slide 2 of 3]", "[Slide 3 of 3, hidden]", "10^6"]
    assert markdown_of(data).split("\n\n") == expected


@pytest.mark.parametrize(
    ("data", "part"),
    [(docx(paragraph("a"), paragraph("b")), "word/document.xml"), (pptx("", ""), "ppt/slides/slide2.xml")],
    ids=["docx", "pptx"],
)
def test_a_part_that_is_cut_off_is_not_read_as_if_whole(data, part):
    parts = unzipped(data)
    with pytest.raises(ToolError, match="damaged"):
        markdown_of(zipped(parts | {part: parts[part][:-60]}))


def test_opendocument_text():
    styles = "".join(
        f'<style:style style:name="{name}" style:family="text"><style:text-properties {what}/></style:style>'
        for name, what in {"up": 'style:text-position="super 58%"', "gone": 'text:display="none"'}.items()
    )
    body = (
        "<text:tracked-changes><text:changed-region><text:deletion><text:p>X</text:p></text:deletion>"
        '</text:changed-region></text:tracked-changes><text:h text:outline-level="2">标题</text:h>'
        '<text:p>10<text:span text:style-name="up">6</text:span> m<text:span text:style-name="gone">X'
        "</text:span><office:annotation><text:p>why?</text:p></office:annotation></text:p>"
    )
    assert markdown_of(opendocument("text", body, styles)) == "## 标题\n\n10^6 m [Comment by someone: why?]"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_notebook(encoding):
    outputs = [
        {"output_type": "stream", "text": ["你好\n"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
        {"output_type": "error", "traceback": ["\x1b[31mKeyError\x1b[0m: 'a'"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# T\n", "![](data:image/png;base64,AAAA)"]},
        {"cell_type": "code", "source": "s = '```'", "outputs": outputs},
    ]
    notebook = {"cells": cells, "metadata": {"language_info": {"name": "python"}}, "nbformat": 4}
    assert markdown_of(json.dumps(notebook, ensure_ascii=False).encode(encoding)) == (
        "[Cell 1 of 2]\n# T\n![](data:…)\n\n[Cell 2 of 2]\n````python\ns = '```'\n````\n"
        "[Output]\n```\n你好\n```\n[Output]\n```\n<Figure>\n```\n[Output: image/png, not shown]\n"
        "[Output]\n```\nKeyError: 'a'\n```"
    )
