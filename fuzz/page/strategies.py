"""Pages. In `pages`, a reader sees each word SEEN and never the word UNSEEN."""

from hypothesis import strategies as st

from fuzz.text.strategies import any_texts

_SHOWING = [
    *(f"<{tag}>{{}}</{tag}>" for tag in ("div", "span", "b", "em", "del", "sup", "sub", "code", "pre", "h2")),
    *(f"<{tag}>{{}}</{tag}>" for tag in ("form", "nav", "blockquote", "label", "details", "x-y", "noscript")),
    "<a href=/a onclick=UNSEEN>link {}</a>",
    "<a href=#a>{}</a>",
    *(
        f"<span class={name}>{{}}</span>"
        for name in ("flex", "block", "line-through", "whitespace-pre", "ln")
    ),
    "<table class=code><tr><td class=ln>1</td><td>{}</td></tr></table>",
    "<table><tr><th>a</th><td><pre>b\n {}</pre></td></tr></table>",
    "<ul onclick=UNSEEN><li>{}</li></ul>",
    "<ol><li>a</li><li>{}</li></ol>",
    "<dl><dt>a</dt><dd>{}</dd></dl>",
    "<table><tr><td>{}</td></tr></table>",
    "<table class=UNSEEN><tr><th>a</th></tr><tr><td>b</td><td>{}</td></tr></table>",
    "<table><caption>{}</caption><tr><td colspan=2>a</td><td rowspan=3>b</td></tr></table>",
]
_LEAVES = [
    " SEEN ",
    "<br>SEEN ",
    " <img alt=SEEN src=data:UNSEEN> ",
    "<input value=SEEN>",
    "<script>UNSEEN</script>",
    "<style>UNSEEN</style>",
    "<!--UNSEEN-->",
    "<template>UNSEEN</template>",
    "<span hidden>UNSEEN</span>",
    "<span style='display:none'><u>UNSEEN</u></span>",
    "<img src=data:image/png;base64,UNSEEN>",
    "<span style='visibility:/**/collapse'>UNSEEN<math><mi>UNSEEN</mi></math></span>",
    "<span popover>UNSEEN</span>",
    "<video>UNSEEN</video>",
    "<ruby>SEEN<rp>UNSEEN</rp><rt>SEEN</rt></ruby>",
    "<svg role=img aria-label=SEEN><desc>UNSEEN</desc></svg>",
    "<span aria-hidden=true>UNSEEN</span>",
    "<table><tr><th>a</th><td><i aria-hidden=true title=SEEN><i hidden>UNSEEN</i></i></td></tr></table>",
    "<table><tr><th>a</th><td><i style=visibility:hidden title=UNSEEN></i></td></tr></table>",
]
pages = st.recursive(
    st.sampled_from(_LEAVES),
    lambda inner: st.builds(str.format, st.sampled_from(_SHOWING), st.lists(inner, min_size=1).map("".join)),
    max_leaves=12,
)

_TAGS = "a b base br code frame frameset iframe img input math meta msup option p pre select sub sup svg"
_TAGS += " table tbody td template textarea th thead title tr ul li video object source ruby rt ol main slot"
_ATTRIBUTES = "| hidden| href| href=//[| src=a alt=b| colspan=3| rowspan=0| shadowrootmode=open| title=t|/"
_ATTRIBUTES += "| http-equiv=refresh content=0;url=x| reversed| aria-hidden=true| data=a| id=S:1"
_ATTRIBUTES += "| class=ln| class=line| class=grid| class=line-through| class=whitespace-pre| class=code"
_tags = st.builds(
    "<{}{}{}>".format,
    st.sampled_from(["", "", "/"]),
    st.sampled_from(_TAGS.split()),
    st.sampled_from(_ATTRIBUTES.split("|")),
)
_starts = st.sampled_from([b"", b"", b"", b"%PDF-", b"\xff\xfe", b"<?xml ", b"[", b"<meta charset=gbk>"])
_pieces = (_tags | _tags | any_texts).map(lambda piece: piece.encode("utf-8", "surrogatepass")) | st.binary()
bodies = st.builds(lambda start, pieces: start + b"".join(pieces), _starts, st.lists(_pieces, max_size=30))
content_types = st.text() | st.sampled_from(
    ["text/html", "text/html;charset=utf-8", "application/xhtml+xml", "text/plain; charset=utf-16", ""]
)

tables = st.lists(
    st.lists(st.tuples(st.integers(1, 3), st.integers(1, 3)), min_size=2, max_size=4), min_size=1, max_size=5
).map(lambda rows: [[(f"r{y}c{x}", *span) for x, span in enumerate(row)] for y, row in enumerate(rows)])

absolute_urls = st.builds(
    "{}://{}/{}".format,
    st.sampled_from(["http", "https"]),
    st.lists(st.sampled_from(["a", "a", "A", "0x1", "1", "xn--a", "a:80"]), min_size=1).map(".".join),
    st.text("aaA1_-+./?#=&", max_size=8),
)

_NUMBERED = [
    ("<pre>{}</pre>", "<span class=linenos>{}</span>{}\n"),
    ("<pre>{}</pre>", "<span style=display:flex><i style=user-select:none>{}</i>{}</span>"),
    ("<table>{}</table>", "<tr><td data-line-number={} class=blob-num></td><td class=code>{}</td></tr>"),
    ("<div class=code>{}</div>", "<div class=line><a class=lineno>{}</a>{}</div>"),
]
numbered_layouts = st.sampled_from(_NUMBERED)
code_lines = st.lists(st.from_regex(r"[ \t]{0,4}[0-9a|<&*][0-9a |<&*]{0,5}", fullmatch=True), min_size=1)

# What a reader types, and the ways in which a page may spell it.
_SPELLINGS = {
    "é": ["é", "e\u0301", "É", "\\u00e9"],
    "fi": ["fi", "\ufb01", "ｆｉ"],
    "文": ["文", "\u2f42", "\\u6587"],
    "한": ["한", "\u1112\u1161\u11ab"],
    "😀": ["😀", "\\ud83d\\uDE00"],
}
spelt_phrases = st.lists(
    st.sampled_from([(typed, spelt) for typed in _SPELLINGS for spelt in _SPELLINGS[typed]]), min_size=1
).map(lambda pairs: ["".join(side) for side in zip(*pairs, strict=True)])

_imitations = st.sampled_from(
    ["<", "</", "outside-content", "-0123456789abcdef", ">", "\n", "offset=1", "\0"]
)
forgeries = st.lists(_imitations | any_texts, min_size=1).map("".join)

long_texts = st.lists(
    st.tuples(st.sampled_from(["a", "字", " ", "\n", "word ", "needle", "😀\n"]), st.integers(1, 9000)),
    min_size=1,
    max_size=12,
).map(lambda runs: "".join(piece * count for piece, count in runs))
