"""What a browser draws from CSS: code, gaps, struck-out text and icons."""

import time

import pytest

from safetools.tools.documents.convert import convert
from safetools.tools.documents.search import find


def markdown(html, content_type="text/html; charset=utf-8"):
    return convert(html.encode(), content_type, "https://example.org/", 10_000_000).partition("\n")[2]


LINES = ["42 + f(a | b)", "    if x:", "", "\t7"]
FENCED = "```\n" + "\n".join(LINES) + "\n```"
CODE = "\n".join(LINES) + "\n"
NUMBERS = "1\n2\n3\n4"


def each(line):
    return "".join(line.format(n=number, code=code) for number, code in enumerate(LINES, 9))


LISTINGS = {
    "sphinx": "<pre><span></span>" + each("<span class=linenos>{n:2}</span>{code}\n"),
    "pygments-styles": "<pre>" + each("<span style='padding-left: 5px'>{n}</span>{code}\n"),
    "pygments-table": f"<table class=highlighttable><tr><td class=linenos><div><pre>{NUMBERS}</pre></div>"
    f"<td class=code><div><pre>{CODE}</pre></div></table>",
    "chroma": "<pre><code>" + each("<span class=line><span class=ln>{n}</span><span>{code}\n</span></span>"),
    "chroma-styles": "<pre style=display:grid><code>"
    + each("<b style=display:flex><span style=-webkit-user-select:none>{n}</span><span>{code}\n</span></b>"),
    "chroma-table": "<table><tr><td><pre><code>"
    + each("<span class=lnt>{n}\n</span>")
    + f"</code></pre><td><pre><code>{CODE}</code></pre></table>",
    "rouge": f"<pre><code><table><tr><td class='rouge-gutter gl'><pre class=lineno>{NUMBERS}</pre>"
    f"<td><pre>{CODE}</pre></table></code></pre>",
    "hexo": f"<table><tr><td class=gutter><pre>{each('<span class=line>{n}</span><br>')}</pre>"
    f"<td class=code><pre>{each('<span class=line>{code}</span><br>')}</pre></table>",
    "highlight.js": "<pre><code><table>"
    + each("<tr><td class=hljs-ln-numbers data-line-number={n}><td>{code}")
    + "</table>",
    "github": "<table>" + each("<tr>\n <td class=blob-num></td>\n <td class=blob-code>{code}</td>\n </tr>"),
    "diff": "<table>" + each("<tr><td class=lineno>{n}<td class=lineno>{n}<td><code>{code}\n</code>"),
    "rows-of-pre": "<table>" + each("<tr><th class=line-number>{n}<td><pre>{code}</pre>"),
    "rows-of-div": f"<table><tr><td class=gutter>{each('<div>{n}</div>')}"
    f"<td class=code><div>{each('<div class=line>{code}<br></div>')}</div></table>",
    "react": "<pre><code>" + each("<span><span class='comment linenumber'>{n}</span>{code}\n</span>"),
    "docusaurus": "<pre>"
    + each("<span class=token-line><span class=codeLineNumber_a></span>{code}<br></span>"),
    "doxygen": "<div class=fragment>"
    + each("<div class=line><a></a><span class=lineno> {n}</span>{code}</div>\n"),
    "shiki": "<pre><code>" + each("<span class=line>{code}</span>\n"),
    "grid": "<pre><code style=display:grid>" + each("<span>{code}</span>\n"),
    "prettify": "<pre><ol class=linenums>" + each("<li>{code}\n") + "</ol>",
    "prism": f"<pre class=line-numbers><code>{CODE}<span class=line-numbers-rows><span></span></span></code>",
    "list-after": f"<pre><code>{CODE}</code><ul class=pre-numbering>{each('<li>{n}')}</ul></pre>",
    "column-beside": f"<div class=line-numbers><a>1</a><a>2</a></div><div><pre>{CODE}</pre></div>",
    "own-rule": "<style>.n{user-select:none}</style><pre>" + each("<b class=n>{n}</b>{code}\n"),
    "pre-wrap": f"<div style='white-space: pre-wrap'>{CODE}</div>",
    "tailwind": f"<span class='p-4 whitespace-pre'>{CODE}</span>",
    "code-pre": f"<code style=white-space:pre>{CODE}</code>",
    "editor": "<div style=white-space:pre>" + each("<div>{code}<br></div>"),
    "xmp": f"<xmp>{CODE}</xmp>",
}


@pytest.mark.parametrize("name", LISTINGS)
def test_code_keeps_its_lines_and_loses_their_numbers(name):
    assert markdown(LISTINGS[name]) == FENCED


@pytest.mark.parametrize(
    ("html", "code"),
    [
        ("<pre><span style=display:block>cd app</span><span style=display:block>make</span>", "cd app\nmake"),
        ("<pre><span class=line>a</span><span class=line> b</span>", "a\n b"),
        ("<code><span class=block>a</span><span class=block> b</span></code>", "a\n b"),
        ("<pre><span class=x>11</span>42 + a\n<span class=x>12</span>b", "11 42 + a\n12 b"),
        ("<pre><span class=mi>1</span>,a\n<span class=mi>2</span>,b", "1,a\n2,b"),
        ("<pre><span class=mi>10</span><span class=kt>px</span>", "10px"),
        ("<pre><span class=linenos>  </span>a\n<span class=linenos>10</span> b", "a\n b"),
        ("<pre><span class=select-none> </span>a\n<span class=select-none>+</span>b", " a\n+b"),
        ("<pre><code class=line-numbers style=padding:1em>1\n2</code>", "1\n2"),
        ("<pre><div style=padding-left:2em>42</div><div>a</div>", "42\na"),
        ("<pre>line <span class=lineno>12</span>: a <span class=line>b</span> c", "line 12: a b c"),
        ("<pre><span style=user-select:none>$ </span>ls", "$ ls"),
        ("<pre><span style=display:flex><span>a</span><span>.b</span></span>", "a.b"),
    ],
)
def test_only_line_numbers_leave_code(html, code):
    assert markdown(html) == f"```\n{code}\n```"


def test_column_headings_do_not_flatten_a_listing():
    html = "<table><tr><th>Line<th>Code" + each("<tr><td class=lineno>{n}<td class=code>{code}")
    assert markdown(html) == f"Code\n\n{FENCED}"


def test_one_line_of_code_stays_in_its_cell_with_its_spaces():
    assert markdown("<table><tr><th>a<td><pre>    b  c</pre></table>").startswith("| a | `    b  c` |")


def test_what_follows_the_numbered_lines_is_not_code():
    assert markdown(LISTINGS["doxygen"] + "<div>tooltip</div>") == f"{FENCED}\n\ntooltip"


def test_a_listing_keeps_its_title_and_language():
    html = f"<table><tr><th colspan=2>a.py<tr><td class=linenos><pre>{NUMBERS}</pre>"
    html += f"<td><pre><code class=language-py>{CODE}</code></pre></table>"
    assert markdown(html) == "a.py\n\n" + FENCED.replace("```", "```py", 1)


@pytest.mark.parametrize("cell", [f"<td><pre>{CODE}</pre>", f"<td style=white-space:pre>{CODE}</td>"])
def test_indented_code_moves_from_its_cell_to_below_the_table(cell):
    table = "| a | b |\n| --- | --- |\n| (code 1 below) | (code 2 below) |"
    expected = f"{table}\n\n(code 1)\n\n{FENCED}\n\n(code 2)\n\n{FENCED}"
    assert markdown(f"<table><tr><th>a<th>b<tr>{cell}{cell}</table>") == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<table><tr><td class=line-number>42<td>Airport</table>", "| 42 | Airport |\n| --- | --- |"),
        ("<table><tr><td>1<td><code>EPERM</code></table>", "| 1 | `EPERM` |\n| --- | --- |"),
        ("<table><tr><td class=gutter><td>Use <code>a</code></table>", "|  | Use `a` |\n| --- | --- |"),
        ("<div><div class=line><span class=line-number>5</span>Of man</div></div>", "5 Of man"),
        ("<span class=select-none>1</span><pre>a</pre>", "1\n\n```\na\n```"),
    ],
)
def test_numbers_beside_anything_else_stay(html, expected):
    assert markdown(html) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<div style=display:flex>Stars<span>120</span><b>45</b>forks</div>", "Stars 120 **45** forks"),
        ("<p style='DISPLAY: grid'><span>1</span><span>2</span>", "1 2"),
        ("a<span style=display:inline-flex><span>1</span><span>2</span></span>3", "a 1 2 3"),
        ("<p class='flex gap-2'><span>1</span><span>2</span>", "1 2"),
        ("<style>/* } */ h1, p.row {display:flex}</style><p class=row><span>1</span><span>2</span>", "1 2"),
        ("<p class=flex style=display:block><span>1</span><span>2</span>", "12"),
        ("<span style=display:block>1</span><span class=d-block>2</span>3", "1\n\n2\n\n3"),
        ("<h2><span class=block>1</span><span class=block>2</span></h2>", "## 1 2"),
        ("<ul class=flex><li class=flex>1<li class=block>2</ul>", "- 1\n- 2"),
        ("<table class=block><tr class=flex><td class=grid>1<td>2</table>", "| 1 | 2 |\n| --- | --- |"),
        ("<span style=display:inline-block>1</span><span style=float:right>2</span>", "1 2"),
        ("1<span style='margin: 0 4px'>2</span>3<span class=ml-2>4</span>", "1 2 3 4"),
        ("(<span class=inline-block>ab</span>), <span class=inline-block>cd</span>.", "(ab), cd."),
        ("<span class=inline-block>H</span><span class=inline-block>i</span>", "Hi"),
        ("<span style='margin:0; padding:0px'>20</span><span style=color:red>27</span>", "2027"),
        ("<span class=a>120</span><span class=b>45</span> <a href=#1>1</a><a href=#2>2</a>", "120 45 1 2"),
        ("<span class=digit>1</span><span class=digit>2</span> <b>3</b>4", "12 **3**4"),
        ("12<img src=s.png>45 12<i class=star></i>45 12<svg></svg>45", "12 45 12 45 12 45"),
        ("<span>12</span><span><i aria-hidden=true>·</i>45</span> 1<i hidden>9</i>00", "12 45 100"),
        ("$19<span class=cents>99</span> $19<small>99</small>", "$19 99 $19 99"),
        ("<time>2024</time><span class=n>15</span> <x-a>7</x-a><x-b>3</x-b>", "2024 15 7 3"),
        ("<p id=stats><span>120</span><span>45</span> <span class=a>7</span><span class=b>3", "120 45 7 3"),
        ("<b>1</b>00 <span class=highlight>20</span>24 1<wbr>000 1<!-- -->5", "**1**00 2024 1000 15"),
        ("<code><span class=a>10</span><span class=b>24</span></code> 10<a class=n><sup>6", "`1024` 10^6"),
        ("<p class=md:flex><span>ab</span><span>cd</span>", "ab cd"),
        ("<style>#r{display:flex}</style><p id=r><span>ab</span><span>cd</span>", "ab cd"),
        ("<style>p.a .r{display:flex}</style><p class=a><u class=r><span>ab</span>cd", "ab cd"),
        ("<style>.r span{margin-right:8px}</style><p class=r><span>ab</span><span>cd</span>", "ab cd"),
        ("<center>1</center><center>2</center>", "1\n\n2"),
        ("10<span style=vertical-align:super>6</span> H<span style=vertical-align:sub>2</span>", "10^6 H_2"),
        ("<p><span style=white-space:pre-wrap>a </span><b style=white-space:pre-wrap>b</b>", "a **b**"),
        ("<p style=white-space:pre-line>1\n   2", "1  \n2"),
        ("<p style=white-space:pre-wrap>1\n  <a href=/>2</a>", "1  \n  [2](https://example.org/)"),
        ("<p>a<p><span style=white-space:pre>\t</span>b", "a\n\n\tb"),
        ("<div style=white-space:pre-wrap>\n <p>a</p>\n <ul>\n <li>b</li>\n </ul></div>", "a\n\n- b"),
    ],
)
def test_text_is_spaced_as_a_browser_draws_it(html, expected):
    assert markdown(html) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<span style='text-decoration: line-through'>$59</span> $44", "~~$59~~ $44"),
        ("<span style='TEXT-DECORATION-LINE:underline line-through'>$59</span>", "~~$59~~"),
        (
            "<span class=line-through>1</span> <span class=text-decoration-line-through>2</span>",
            "~~1~~ ~~2~~",
        ),
        ("<style>.old{text-decoration:red line-through}</style><b class=old>1</b>", "~~**1**~~"),
        ("<style>.p .old{text-decoration:line-through}</style><p class=p><u class=old>1</u> 2", "~~1~~ 2"),
        (
            "<style>#p u{text-decoration:none}.p u{text-decoration:line-through}</style><p class=p id=p><u>1",
            "1",
        ),
        ("<style>.p u::after, .p > {text-decoration:line-through}</style><p class=p><u>1", "1"),
        ("<del class=line-through><s>1</s></del>", "~~1~~"),
        ("<del>~20</del>", "~~~20~~"),
        ("a<s>\n <span>$</span><span>5</span>\n</s>b", "a ~~$5~~ b"),
        ("<div class=line-through><span>$</span><span>5</span></div>", "~~$5~~"),
        ("<del><p>a</p><ul><li>b</ul></del>", "~~a~~\n\n- ~~b~~"),
        ("<table><tr class=line-through><td>a<td>1</table>", "| ~~a~~ | ~~1~~ |\n| --- | --- |"),
        ("<a href=/ class=line-through>a</a>", "~~[a](https://example.org/)~~"),
        ("<p class='hover:line-through strike'>1", "1"),
        ("<p class=line-through style=text-decoration:none>1", "1"),
        ("<style>@media print{a{} .a{text-decoration:line-through}}</style><p class=a>1", "1"),
        ("<style>.done .a, .a:hover, b.a{text-decoration:line-through}</style><p class=a>1", "1"),
    ],
)
def test_struck_out_text_is_marked(html, expected):
    assert markdown(html) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("<td><span aria-hidden=true>✓</span>", "✓"),
        ("<td aria-hidden=true>✗", "✗"),
        ("<td><i aria-hidden=true>✓</i><span class=sr-only>Yes</span>", "Yes"),
        ("<td><i class=material-icons aria-hidden=true>check</i>", "check"),
        ("<td><i title=No></i>", "No"),
        ("<td title=No>&nbsp;", "No"),
        ("<td><span role=img aria-label=Yes></span>", "Yes"),
        ("<td><img src=a.png title=Yes>", "Yes"),
        ("<td><img src=/img/tick.png>", "✓"),
        ("<td><i class='fa fa-check' aria-hidden=true></i>", "✓"),
        ("<td><i class='fa-solid fa-circle-xmark'></i>", "✗"),
        ("<td><i class='bi bi-check-circle-fill'></i>", "✓"),
        ("<td><i class=icon-check-off></i>", "icon-check-off"),
        ("<td><i class=fa-check-circle-slash></i>", "fa-check-circle-slash"),
        ("<td><i class='bi bi-dash'></i>", "−"),
        ("<td><svg class='lucide lucide-x' aria-hidden=true></svg>", "✗"),
        ("<td><span aria-hidden=true><svg><use href=#icon-check></svg></span>", "✓"),
        ("<td><svg aria-hidden=true><title>Yes</title></svg>", "Yes"),
        ("<td><a href=/><i title=Edit></i></a>", "[Edit](https://example.org/)"),
        ("<td class='no-wrap space-x-2 form-check'><i class=fa-okta></i>", ""),
        ("<td><i class=fa-check hidden></i><i class=fa-times></i>", "✗"),
    ],
)
def test_a_cell_that_shows_only_an_icon_names_it(cell, expected):
    assert markdown(f"<table><tr><td>a{cell}</table>").startswith(f"| a | {expected} |\n")


@pytest.mark.claim(id="PAGE-4")
@pytest.mark.parametrize(
    "cell",
    [
        "<td><span aria-hidden=true>X marks it</span>",
        "<td><span aria-hidden=true><i hidden title=X>✓</i></span>",
        "<td><i style=visibility:hidden title=X>✓</i>",
        "<td style=visibility:hidden title=X class=check>✓",
        "<td><svg style=display:none aria-label=X></svg>",
    ],
)
def test_hidden_text_is_not_taken_for_an_icon(cell):
    assert markdown(f"<table><tr><td>a{cell}</table>").startswith("| a |  |\n")


@pytest.mark.parametrize("outer", ["<s>", "<math>", "<pre>", "<table><tr><th>"])
def test_deeply_nested_styles_give_text(outer):
    assert "deep" in markdown(outer + "<mrow class='block line-through'>" * 500 + "deep")


@pytest.mark.parametrize(
    ("start", "piece"),
    [
        ("<pre>", "<div></div>"),
        ("<pre>", "<span class=ln>1</span>"),
        ("<pre>a", "<span class=linenum></span>"),
        ("<pre>", "<b>1</b>\n"),
        ("<pre>", "<span class=line>a</span>"),
        ("<code>", "<b>a</b><div>b</div>"),
        ("<table><tr><td><pre>", "<span class=lnt>1\n</span>"),
        ("<table class=code>", "<tr><td class=ln>1<td>a"),
        ("<table>", "<tr><th><pre> a</pre><td><i aria-hidden=true>✓</i>"),
        ("<p class=flex>", "<s class=ln>1 2</s>"),
        ("<p class=whitespace-pre>", "<a href=/>a\n  b</a>"),
        ("<style>", ".a{float:left;"),
        ("<p>", "1<svg></svg><span class=a>22</span>"),
        ("<style>.r i{float:left}</style><p class=r>", "<i>12</i>"),
    ],
)
def test_time_grows_as_the_page_does(start, piece):
    def seconds(count):
        began = time.process_time()
        markdown(start + piece * count)
        return time.process_time() - began

    assert seconds(16_000) < 0.05 + 40 * seconds(1000)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("gist.html", "```\ndef f(a):\n    if a | 1:\n        go()\n    end()\n```"),
        ("white-space-pre.html", "```\nserver:\n  port: 80\n  tls:\n    on: true\n```"),
        ("hugo-inline.html", "```sh\n100 + x\nprint(x)\n```"),
        ("span-lines.html", "```\ncd app\nmake all\n```"),
        ("strike.html", "Now ~~$59~~ $44\n\n~~$1~~ ~~$2~~ ~~$3~~ ~~$4~~ ~~$5~~ $6"),
        ("price-split.html", "$19^99\n\n$24.50\n\nStars 120 45 forks\n\nPopulation 1,204^3"),
        ("icon-table.html", "| SSO | ✗ | ✓ |\n| API | ✗ | ✓ |\n| CLI | No | Yes |"),
    ],
)
def test_the_shared_pages(corpus, name, wanted):
    assert markdown((corpus.parent / "cases/pages" / name).read_text("utf-8")).endswith(wanted)


@pytest.mark.parametrize(
    ("name", "phrase"),
    [*(("find-forms.html", each) for each in ("Café", "final office", "文件系统")), ("escapes.json", "杭州")],
)
def test_phrases_in_the_shared_pages(corpus, name, phrase):
    assert find(markdown((corpus.parent / "cases/pages" / name).read_text("utf-8")), phrase, 0, 1)
