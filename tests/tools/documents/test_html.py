import pytest

from safetools import Refused
from safetools.tools.documents.html.markdown import html_to_markdown

URL = "https://example.org/a/b.html?q=1"


def markdown(html, max_chars=10_000_000):
    return html_to_markdown(html, URL, max_chars, xhtml=False)[1]


def refusal(html, max_chars=10_000_000):
    with pytest.raises(Refused) as caught:
        markdown(html, max_chars)
    return caught.value.code


def rows(html):
    lines = markdown(html).splitlines()
    assert set(lines.pop(1)) == set("| -")
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<h1>A</h1><h3>B</h3><p>c<p>d", "# A\n\n### B\n\nc\n\nd"),
        ("<ol start=3><li>a<ul><li>b</ul><li>c</ol>", "3. a\n   - b\n4. c"),
        ("<pre class=language-py>if a &lt; b:\n    <b>pass</b></pre>", "```py\nif a < b:\n    pass\n```"),
        ("<pre>a\n\n\n\n\nb</pre>", "```\na\n\n\n\n\nb\n```"),
        ("<code>a<br>b</code>", "```\na\nb\n```"),
        ("<code><pre>a\n b</pre></code>", "```\na\n b\n```"),
        ("snake_case, 2*3 and <code>*args</code>", "snake_case, 2*3 and `*args`"),
        ("<b>注意：</b>中文 a<i> b </i>c <em>*args</em>", "**注意：**中文 a *b* c *args"),
        ("<del>$20</del> $10 <s><span>old</span></s>", "~~$20~~ $10 ~~old~~"),
        ("<b><p>a</p><p>b</p></b>", "a\n\nb"),
        ("<p>a</p><span>\n</span><div><span>\n</span><p>b</div>", "a\n\nb"),
        ("<nav>n</nav><aside>a</aside><footer>f</footer>", "n\n\na\n\nf"),
        ("<form><h1>All</h1><p>of it</form>", "# All\n\nof it"),
        ("<select><option>a<option selected>b</select><button>c</button><button>d", "a b (selected) c d"),
        ("<input value=v><input type=hidden value=h><input type=password value=p>", "v"),
        ("<p><input type=checkbox checked>a <input type=radio>b", "[x] a [ ] b"),
        ("<textarea>a\n b</textarea>", "```\na\n b\n```"),
        ("<details><summary>Q</summary>A</details><noscript>n</noscript>", "Q\n\nA\n\nn"),
        ("<x-y><template shadowrootmode=open><p>in</p><style>s</style></template></x-y>", "in"),
        ("<x-y><template shadowrootmode=open>a<slot></slot></template>b</x-y>", "a\n\nb"),
        ("<ol reversed><li>a<li>b<li>c</ol>", "3. a\n2. b\n1. c"),
        ("<ol reversed start=10><li>a<li value=5>b<li>c</ol>", "10. a\n5. b\n4. c"),
        ("<div role=row><span role=cell>12</span><span role=gridcell>34</span></div>", "12 34"),
        ("a<fieldset><legend>b</legend>c</fieldset><dialog open>d</dialog>e", "a b c d e"),
        ("<svg role=img aria-label='4 stars'><path/></svg> hotel", "4 stars hotel"),
    ],
)
def test_structure_survives(html, expected):
    assert markdown(html) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("10<sup>6</sup> m<sup>-2</sup>", "10^6 m^-2"),
        ("2<sup>n+1</sup> 2<sup>2<sup>n</sup></sup>", "2^(n+1) 2^(2^n)"),
        ("H<sub>2</sub>O 10<sup>2</sup>5 a<sub>i</sub>x", "H_2O 10^(2)5 a_(i)x"),
        ("<code>2<sup>8</sup></code> Na<sup>+</sup> X<sup>®</sup><sup></sup>", "`2^8` Na^+ X®"),
        ("1990<sup><a href=#note>[3]</a></sup>", "1990^[3]"),
        ("<math><msup><mi>x</mi><mn>2</mn></msup></math>", "$x^2$"),
        ("<math><mfrac><mrow><mi>a<mo>+</mo></mi><mn>1</mn></mrow><mn>2</mn></mfrac></math>", "$(a+1)/2$"),
        ("<math><msqrt><mi>x</mi></msqrt><mroot><mi>y</mi><mn>3</mn></mroot></math>", "$sqrt(x)root(y, 3)$"),
        ("<math><mi>x</mi><annotation encoding=application/x-tex>\\xi</annotation></math>", "$\\xi$"),
        (
            "<p><script type=math/tex>a<b</script> <script type='math/tex; mode=display'>c</script>",
            "$a<b$ $c$",
        ),
        ("<ruby>汉<rp>(</rp><rt>hàn</rt><rp>)</rp>字<rt>zì</rt></ruby>好", "汉字(hàn zì)好"),
        (
            "<span class=mwe-math-mathml-a11y style=display:none><math alttext=a^b></math></span>"
            "<img aria-hidden=true alt=a^b src=f>",
            "$a^b$",
        ),
    ],
)
def test_notation_keeps_its_meaning(html, expected):
    assert markdown(html) == expected


@pytest.mark.claim(id="PAGE-4")
@pytest.mark.parametrize(
    "unseen",
    [
        "<script>X</script>",
        "<style>X</style>",
        "<!-- X -->",
        "<template><p>X</template>",
        "<svg><title>X</title><style>X</style></svg>",
        "<svg><template shadowrootmode=open></template></svg>",
        "<dialog>X</dialog>",
        "<iframe>X</iframe>",
        "<span hidden><b>X</b></span>",
        "<span aria-hidden=TRUE>X</span>",
        "<span style='color:red; DISPLAY : None !important'>X</span>",
        "<span style=visibility:hidden>X</span>",
        "<span style=visibility:collapse>X</span>",
        "<span style=content-visibility:hidden>X</span>",
        "<span style='/* a */display:/**/none'>X</span>",
        "<span style='displ\\61y:n\\6f n\\65'>X</span>",
        "<span style='d\\isplay:\\none'>X</span>",
        "<span popover>X</span>",
        "<span hidden>X<math></math></span>",
        "<main></main><main hidden>X</main>",
        "<main></main><div hidden>X<main></main></div>",
        "<div hidden id=app>X</div>",
        "<div hidden id=S:hello>X</div>",
        "<p hidden><button aria-expanded=false aria-controls=c></button></p><p hidden id=c>X</p>",
        "<input aria-controls=c><p hidden id=c>X</p>",
        "<video>X</video><audio>X</audio><object data=data:X>X</object><canvas>X</canvas>",
        "<input type=file value=X><input type=image value=X><input type=color value=X>",
        "<input type=range value=X>",
        "<x-y>X<template shadowrootmode=open></template><p>X</p></x-y>",
        "<span title=X></span>",
        "<img src='data:image/png;base64,XXXX'>",
    ],
)
def test_unseen_parts_go(unseen):
    assert markdown(f"a {unseen} b").split() == ["a", "b"]


@pytest.mark.parametrize(
    "html",
    [
        "<body style=display:none>kept",
        "<div aria-hidden=true><main>kept</main></div>",
        "<div hidden><div role=main>kept</div></div>",
        "<div id=app style=display:none><p>kept</p></div><script>show()</script>",
        "<div id=root aria-hidden=true><p>kept</div><div role=dialog></div>",
        "<button aria-expanded=false aria-controls='x c'></button><div id=c hidden>kept</div>",
        "<button popovertarget=c></button><div id=c popover>kept</div>",
        "<div style='opacity:0; transform:translateY(20px)'>kept</div>",
        "<div style='backface-visibility:hidden; --display:none; content:\"\\ffffff\"'>kept</div>",
        "<div hidden id=S:1>kept</div>",
        "<div hidden=until-found>kept</div>",
        "<div role=tabpanel hidden>kept</div>",
        "<div id=js_content style='visibility: hidden;'>kept</div>",
        "<div style='overflow:hidden; border:none' aria-hidden=false>kept</div>",
        "<dialog open>kept</dialog>",
        "<object><p>kept</object>",
        "<x-a><template shadowrootmode=open><x-b><template shadowrootmode=open>kept",
    ],
)
def test_what_a_reader_gets_to_see_stays(html):
    assert markdown(html) == "kept"


def test_the_title_is_the_pages_and_not_an_icons():
    assert html_to_markdown("<svg><title>i</title></svg><title>A &amp; B</title>c", URL, 99, xhtml=False) == (
        "A & B",
        "c",
    )


def test_a_self_closed_script_does_not_swallow_an_xhtml_page():
    page = '<html><head><title/><script src="a.js"/></head><body><p>a<br/>b</p></body></html>'
    assert html_to_markdown(page, URL, 99, xhtml=True) == ("", "a  \nb")
    assert markdown('<?xml version="1.0"?>' + page) == "a  \nb"


def test_xhtml_keeps_its_cdata_and_what_follows_any_self_closed_element():
    page = '<p hidden=""/><video/><h1/><p><![CDATA[a <b> & c]]><br/>d</p><script>//<![CDATA[\nX]]></script>'
    assert html_to_markdown(page, URL, 99, xhtml=True)[1].strip("#\n ") == "a <b> & c  \nd"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<a href='../c d'>t</a>", "[t](https://example.org/c%20d)"),
        ("<a href=?p=2 title=tip>t</a>", "[t](https://example.org/a/b.html?p=2)"),
        ("<a href=' //other.example/中 '>t</a>", "[t](https://other.example/%E4%B8%AD)"),
        ("<a href=mailto:a@example.org>t</a>", "[t](mailto:a@example.org)"),
        ("<base href=/v2/><a href=c>t</a>", "[t](https://example.org/v2/c)"),
        ("<base href=/v2/><a href=#c>t</a>", "[t](https://example.org/v2/#c)"),
        ("<base href=javascript:1><a href=c>t</a>", "[t](https://example.org/a/c)"),
        ("<h2><a href=#c>t</a><a href=#c>¶</a></h2>", "## t"),
        ("<a href='java\tscript:go()'>a</a> <a href='data:text/html,x'>b</a>", "a b"),
        ("<a href=http://[bad>a</a> <a href=/c>t</a>", "a [t](https://example.org/c)"),
        ("<a href=/c aria-label=Next><svg></svg></a>", "[Next](https://example.org/c)"),
        ("<a href=/c><pre>a\nb</pre>", "[](https://example.org/c)\n\n```\na\nb\n```"),
        ("<img src=p.png alt=Plan><img src=spacer.gif>", "![Plan](https://example.org/a/p.png)"),
        ("<img src='data:image/png;base64,AAAA' alt=Plan>", "Plan"),
        ("<frameset><frame src=c></frameset>", "[Embedded page](https://example.org/a/c)"),
        ("<video><source src=v.mp4>Upgrade</video>", "[Video](https://example.org/a/v.mp4)"),
        ("<audio src=a.mp3></audio>", "[Audio](https://example.org/a/a.mp3)"),
        ("<embed src=a.pdf>", "[Embedded file](https://example.org/a/a.pdf)"),
        ("<object data=a.pdf>Upgrade</object>", "[Embedded file](https://example.org/a/a.pdf)"),
        ("<iframe src=about:blank></iframe>", ""),
        ("<meta http-equiv=refresh content=60>a", "a"),
        (
            "<meta http-equiv=refresh content='0; url=/c'>",
            "[This page forwards to another](https://example.org/c)",
        ),
    ],
)
def test_links(html, expected):
    assert markdown(html) == expected


def test_links_are_refused_once_they_outgrow_the_limit():
    links = "<a href=/c>t</a>" * 10
    assert markdown(links, 210).count("https://example.org/c") == 10
    assert refusal(links, 209) == "net.page_too_long"


def test_a_base_may_be_as_long_as_a_url():
    assert markdown(f"<base href=/{'a' * 8191}>t") == "t"
    assert refusal(f"<base href=/{'a' * 8192}>t") == "net.page_too_long"


LONG = "w" * 101


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            "<tr><th rowspan=2>Plan<th colspan=2>Price<tr><th>Month<th>Year<tr><td>A<td>1<td>10",
            [["Plan", "Price", "Price"], ["Plan", "Month", "Year"], ["A", "1", "10"]],
        ),
        ("<tr><td>a<td rowspan=2>b<td>c<tr><td>d<td>e", [["a", "b", "c"], ["d", "b", "e"]]),
        ("<tr><td>a<td>b<td rowspan=9>c<tr><td>d", [["a", "b", "c"], ["d", "", "c"]]),
        ("<tr><td>a<tr><td>b<td>c<td>d<tr><tr><td>e<td>f", [["a", "", ""], ["b", "c", "d"], ["e", "f", ""]]),
        ("<tr><th>a<th>b<tr><td colspan=100>note", [["a", "b"], ["note", ""]]),
        ("<tr><td colspan=x>a<td colspan=0>b<tr><td rowspan=-1>c<td>d", [["a", "b"], ["c", "d"]]),
        (
            "<tbody><tr><td rowspan=0>a<td>b<tr><td>c<tbody><tr><td>d<td>e",
            [["a", "b"], ["a", "c"], ["d", "e"]],
        ),
        (
            "<tfoot><tr><td>f<td>g<tbody><tr><td>b<td>c<thead><tr><th>h<th>i",
            [["h", "i"], ["b", "c"], ["f", "g"]],
        ),
        (
            f"<tr><td>a<td colspan=2 rowspan=2>{LONG}<tr><td>b",
            [["a", LONG, "(same as left)"], ["b", "(same as above)", "(same as above)"]],
        ),
        ("<tr><td rowspan=2>10<sup>6</sup><td>a<tr><td>b", [["10^6", "a"], ["10^6", "b"]]),
        ("<tr><th>a<th>b<tr><td>1<br>2<td><pre>x\ny</pre>", [["a", "b"], ["1<br>2", "`x<br>y`"]]),
        ("<tr><th>a<td><table><tr><td>b<td>c</table>", [["a", "b c"]]),
        ("<tr><td>Address<td>a<br>b<br>c", [["Address", "a<br>b<br>c"]]),
        ("<tr><td>a<td hidden>x<td>b", [["a", "b"]]),
        ("<tr><td>a<td style=visibility:hidden>x<td>b", [["a", "", "b"]]),
        ("<tr><th aria-hidden=true>x<th>a<tr><td>1<td>2", [["", "a"], ["1", "2"]]),
        ("<tr><td><svg aria-label=Yes></svg><td><svg><title>No</title></svg>", [["Yes", "No"]]),
        ("<tr><td colspan=1 rowspan=1>a<td colspan=1>b<tr><td>c<td>d", [["a", "b"], ["c", "d"]]),
    ],
)
def test_each_value_stays_under_its_heading(html, expected):
    assert rows(f"<table>{html}</table>") == expected


def test_a_pipe_in_a_cell_makes_no_column():
    assert markdown("<table><tr><td><b>a|b</b><td>c</table>").startswith("| **a\\|b** | c |\n")


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<table><tr><td>menu<td><h1>A</h1><p>b</table>", "menu\n\n# A\n\nb"),
        ("<table><tr><td>1<td><pre>a\n b</pre></table>", "1\n\n```\na\n b\n```"),
        ("<table><tr><td>m<td><table><tr><td>a<td>b</table></table>", "m\n\n| a | b |\n| --- | --- |"),
        ("<table role=presentation><tr><td>a<td>b</table>", "a\n\nb"),
        (f"<table><tr><td>m<td><p>a<p>{LONG * 10}</table>", f"m\n\na\n\n{LONG * 10}"),
        ("<table></table>", ""),
    ],
)
def test_a_table_used_for_layout_keeps_its_blocks(html, expected):
    assert markdown(html) == expected


@pytest.mark.parametrize(
    "table",
    [
        "<tr>" + "<td colspan=1000 rowspan=0>x" * 9 + "<tr><td>a" * 200,
        "<tr>" + "<td>x" * 999 + "<tr><td>a" * 999,
    ],
    ids=["spans", "ragged"],
)
def test_a_small_table_cannot_ask_for_a_huge_one(table):
    assert refusal(f"<table>{table}", 1_000_000) == "net.page_too_long"


@pytest.mark.parametrize("tags", ["<div>", "<ul onclick=x><li>", "<blockquote><ol><li>", "<table><tr><td>"])
def test_deep_nesting_gives_text_and_no_html(tags):
    assert markdown(tags * 700 + "deep").strip("->1. \n") == "deep"


@pytest.mark.claim(id="PAGE-4")
@pytest.mark.parametrize(
    "unseen", ["<script>X</script>", "<p hidden>X</p>", "<template>X</template>", "<video>X</video>"]
)
@pytest.mark.parametrize("depth", [507, 508, 509, 510, 600])
def test_nesting_past_the_parsers_limit_lets_nothing_unseen_through(unseen, depth):
    try:
        assert markdown("<div>" * depth + "a" + unseen) == "a"
    except Refused as error:
        assert (error.code, depth >= 508) == ("net.page_too_deep", True)
