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
DELETED = "<w:del><w:r><w:delText>X</w:delText></w:r></w:del>"
ENTRIES = '<w:listEntry w:val="A"/><w:listEntry w:val="B"/>'


def field(data):
    start = f'<w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar>'
    return f'<w:r>{start}</w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'


def coded(*pieces):
    start, end = (f'<w:r><w:fldChar w:fldCharType="{step}"/></w:r>' for step in ("begin", "end"))
    return start + "".join(f"<w:r><w:instrText>{piece}</w:instrText></w:r>" for piece in pieces) + end


def numbering(*levels, start=1):
    xml = "".join(
        f'<w:lvl w:ilvl="{index}"><w:start w:val="{start}"/><w:numFmt w:val="{format}"/>'
        f'<w:lvlText w:val="{pattern}"/></w:lvl>'
        for index, (format, pattern) in enumerate(levels)
    )
    instance = '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    return f'<w:abstractNum w:abstractNumId="0">{xml}</w:abstractNum>{instance}'


def item(*runs, level=0, mark="", style=""):
    number = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr>'
    return paragraph(f"<w:pPr>{style}{number}<w:rPr>{mark}</w:rPr></w:pPr>", *runs)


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
        ([coded(" E", "Q \\f(1,2) "), " cup"], "[Field: EQ \\f(1,2)] cup"),
        (['<w:fldSimple w:instr="EQ \\r(2)"/>', coded("EDITTIME")], "[Field: EQ \\r(2)]"),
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
    ("format", "pattern", "start", "labels"),
    [
        ("decimal", "%1.", 4, "4. 5."),
        ("lowerLetter", "%1.", 4, "d. e."),
        ("upperRoman", "%1.", 4, "IV. V."),
        ("chineseCounting", "第%1条", 10, "第十条 第十一条"),
        ("chineseCountingThousand", "%1、", 100, "一百、 一百零一、"),
        ("chineseCountingThousand", "%1.", 1009, "一千零九. 一千零一十."),
        ("japaneseCounting", "（%1）", 1, "（一） （二）"),
        ("chineseLegalSimplified", "%1", 20, "贰拾 贰拾壹"),
        ("ideographTraditional", "%1", 1, "甲 乙"),
        ("decimalEnclosedCircle", "%1", 20, "⑳ 21"),
    ],
)
def test_a_list_keeps_its_labels(format, pattern, start, labels):
    data = docx(item("x"), item("x"), numbering=numbering((format, pattern), start=start))
    assert markdown_of(data).split()[::2] == labels.split()


def test_each_level_of_a_heading_or_a_label_has_its_own_numerals():
    data = docx(
        item("总则", style='<w:pStyle w:val="H"/>'),
        item("x", level=1),
        styles='<w:style w:type="paragraph" w:styleId="H"><w:name w:val="heading 1"/></w:style>',
        numbering=numbering(("chineseCounting", "第%1章"), ("decimal", "%1-%2")),
    )
    assert markdown_of(data) == "# 第一章 总则\n\n一-1 x"


@pytest.mark.parametrize(
    ("blocks", "text"),
    [
        ([item(DELETED, mark="<w:del/>"), item("b")], "2. b"),
        ([item(f"<w:moveFrom>{run('X')}</w:moveFrom>", mark="<w:moveFrom/>"), item("b")], "2. b"),
        ([item(run("X", "<w:vanish/>"), mark="<w:vanish/>"), item("b")], "2. b"),
        ([item("X", style='<w:pStyle w:val="Gone"/>'), item("b")], "2. b"),
        ([item("1", mark="<w:del/>"), item("5", mark="<w:del/>"), "<w:bookmarkEnd/>", item("0")], "2. 150"),
        ([item("Term. ", mark="<w:vanish/>"), paragraph("b")], "2. Term. b"),
        ([item(DELETED, mark="<w:del/>")], ""),
        ([item("b", mark="<w:del/>")], "2. b"),
    ],
)
def test_a_paragraph_whose_mark_is_deleted_or_hidden_joins_the_next(blocks, text):
    data = docx(item("a"), *blocks, numbering=numbering(("decimal", "%1.")), styles=STYLES)
    assert markdown_of(data) == f"1. a\n{text}".strip()


@pytest.mark.parametrize(
    "deleted",
    [
        "",
        "<m:r><w:del ><m:t>5</m:t></w:del></m:r>",
        "<m:f><m:fPr><m:ctrlPr><w:del /></m:ctrlPr></m:fPr>"
        "<m:num><m:r><w:del><m:t>5</m:t></w:del></m:r></m:num></m:f>",
    ],
)
def test_changes_in_an_equation_are_accepted(deleted):
    runs = f'<m:r><m:t>y=</m:t></m:r>{deleted}<m:r><w:ins w:id="1"><m:t>7</m:t></w:ins></m:r>'
    math = f'<m:oMath xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math">{runs}</m:oMath>'
    assert markdown_of(docx(f"<w:p>{math}</w:p>")) == "$y=7$"


@pytest.mark.parametrize(
    "wrapper", ["<w:sdt><w:sdtPr/><w:sdtContent>{}</w:sdtContent></w:sdt>", "<w:customXml>{}</w:customXml>"]
)
def test_table_rows_in_a_content_control(wrapper):
    a, b, c = (f"<w:tr><w:tc>{paragraph(text)}</w:tc><w:tc>{paragraph('1')}</w:tc></w:tr>" for text in "abc")
    text = markdown_of(docx(f"<w:tbl>{a}{wrapper.format(wrapper.format(b) + c)}</w:tbl>"))
    assert text.endswith("| b | 1 |\n| c | 1 |")


def test_a_header_keeps_repeated_and_struck_values_and_gives_a_text_box_once():
    box = f"<w:txbxContent>{paragraph('box')}</w:txbxContent>"
    both = f"<w:r><AlternateContent><Choice>{box}</Choice><Fallback>{box}</Fallback></AlternateContent></w:r>"
    price = paragraph(run("5", "<w:strike/>"), run("9 ", "<w:dstrike/>"), "49")
    data = docx(paragraph("a"), header=paragraph("3") * 2 + price + paragraph(both))
    assert markdown_of(data) == "a\n\n[Header: 3 3 ~~59~~ 49 box]"


def test_a_comment_is_text_whatever_it_holds():
    comment = f'<w:comment w:id="0">{paragraph("1<2 & 好") * 2}</w:comment>'
    data = docx(paragraph("a", '<w:r><w:commentReference w:id="0"/></w:r>'), comments=comment)
    assert markdown_of(data) == "a [Comment by someone: 1<2 & 好 1<2 & 好]"


@pytest.mark.parametrize("first", ["docProps/app.xml", "_rels/.rels", "xl/worksheets/sheet1.xml"])
def test_a_file_that_is_cut_off_is_damaged_whichever_part_comes_first(first):
    with pytest.raises(ToolError, match="damaged"):
        markdown_of(zipped({first: "<a/>"})[:60])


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
