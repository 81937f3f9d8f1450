"""PDFs, converted in this process."""

import pytest

from testbed.documents import markdown_of, pdf, text_at

pytestmark = pytest.mark.claim(id="DOC-4")

ROWS = [("Item", "Debit", "Credit"), ("Rent", "900", ""), ("Transfer", "", "800")]
TABLE = "| Item | Debit | Credit |\n| --- | --- | --- |\n| Rent | 900 |  |\n| Transfer |  | 800 |"


def read(commands, **settings):
    return markdown_of(pdf(commands, **settings)).removeprefix("[Page 1 of 1]\n")


def cells(rows=ROWS, heading_shift=0, value_shift=0):
    return [
        text_at(50 + 150 * column + (value_shift if row else heading_shift), 700 - 20 * row, text)
        for row, texts in enumerate(rows)
        for column, text in enumerate(texts)
        if text
    ]


@pytest.mark.parametrize(
    "commands",
    [
        cells(),
        cells(heading_shift=60),
        cells(value_shift=90),
        sorted(cells(), key=lambda command: int(command.split()[8])),
        ["0 1 -1 0 800 0 cm\n", *cells()],
        [
            "BT /F 12 Tf 50 700 Td 20 TL [(Item)-9000(Debit)-9000(Credit)] TJ T* [(Rent)-9000(900)] TJ T* "
            "[(Transfer)-18800(800)] TJ ET"
        ],
    ],
    ids=["aligned", "centered headings", "values to the right", "by column", "turned", "a row at a time"],
)
def test_a_table_keeps_its_columns_where_cells_are_empty(commands):
    assert read("".join(commands)) == TABLE


def test_drawn_borders_say_which_heading_a_value_is_under():
    borders = "".join(f"{x} 650 m {x} 720 l S\n" for x in (40, 190, 340, 490))
    table = "".join(cells([ROWS[0], ROWS[1], ("Food", "70", "")], value_shift=90))
    assert read(table + borders).endswith("| Rent | 900 |  |\n| Food | 70 |  |")


def test_a_table_keeps_its_columns_on_the_next_page():
    text = markdown_of(pdf("".join(cells()), "".join(cells([("Gift", "", "5"), ("Loan", "", "6")]))))
    assert text.endswith("[Page 2 of 2]\n| Gift |  | 5 |\n| --- | --- | --- |\n| Loan |  | 6 |")


def grid(xs, ys):
    lines = [f"{x} {ys[0]} m {x} {ys[-1]} l S\n" for x in xs]
    return "".join(lines + [f"{xs[0]} {y} m {xs[-1]} {y} l S\n" for y in ys])


@pytest.mark.parametrize("item_y", [666, 652], ids=["centered", "at the bottom"])
def test_a_wrapped_cell_stays_with_its_item(item_y):
    note = "".join(text_at(200, 680 - 14 * n, word) for n, word in enumerate(["one", "two", "three"]))
    table = "".join(cells([("Item", "Note", "Qty")])) + note + text_at(50, item_y, "Bolt")
    table += text_at(350, item_y, "5") + grid([40, 190, 340, 490], [715, 695, 645])
    assert read(table).endswith("| --- |\n| Bolt | one two three | 5 |")


def test_rows_with_no_line_between_them_stay_apart():
    rows = [ROWS[0], ("Rent", "900", ""), ("Gift", "", "8"), ("Food", "70", "")]
    text = read("".join(cells(rows)) + grid([40, 190, 340, 490], [715, 695, 630]))
    assert text.endswith("| Rent | 900 |  |\n| Gift |  | 8 |\n| Food | 70 |  |")


def test_a_chinese_word_that_is_spread_out_is_one_cell():
    table = "".join(cells([("ABCD", "1"), ("ABCD", "2"), ("E", "3")])) + text_at(75, 660, "F")
    assert read(table, glyphs="营业收入合计").endswith("| 营业收入 | 2 |\n| 合计 | 3 |")


def test_lone_chinese_characters_under_their_own_headings_are_two_cells():
    assert read("".join(cells([("AB", "CD"), ("E", "F")])), glyphs="性别民族男汉").endswith("| 男 | 汉 |")


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["A" * 20 + "B", "CD"], "按" * 20 + "违约金"),
        (["A" * 20 + "E", "CD"], "按" * 20 + "。\n约金"),
        (["AB", "CD"], "按违\n约金"),
        (["A" * 20, "A" * 30], "按" * 20 + "\n" + "按" * 30),
    ],
    ids=["wrapped", "a sentence ends", "a list", "a heading"],
)
def test_only_chinese_lines_that_wrap_are_joined(lines, text):
    commands = "".join(text_at(50, 700 - 15 * n, line) for n, line in enumerate(lines))
    assert read(commands, glyphs="按违约金。") == text


def test_columns_of_prose_are_read_one_after_the_other():
    lines = [f"this is line {number} of a paper in two columns" for number in range(12)]
    commands = "".join(text_at(50 + 270 * (n // 6), 700 - 14 * (n % 6), line) for n, line in enumerate(lines))
    assert [line for line in read(commands).splitlines() if line] == lines


@pytest.mark.parametrize(
    ("shown", "text"),
    [
        ("(dose 10) Tj /F 8 Tf 5 Ts (6) Tj /F 12 Tf 0 Ts (/L) Tj", "dose 10^6/L"),
        ("(H) Tj /F 8 Tf -2 Ts (2) Tj /F 12 Tf 0 Ts (O) Tj", "H_2O"),
        ("/F 8 Tf 5 Ts (1) Tj /F 12 Tf 0 Ts (200 were asked) Tj", "1 200 were asked"),
        ("(1) Tj (0) Tj (6 wo) Tj (rds) Tj", "106 words"),
        ("10 Tw (a line that is justified) Tj", "a line that is justified"),
        ("(seen) Tj -900 0 Td (X) Tj", "seen"),
    ],
)
def test_a_line(shown, text):
    assert read(f"BT /F 12 Tf 50 700 Td {shown} ET") == text


def test_a_watermark_stays_out_of_the_table():
    mark = text_at(200, 640, "DRAFT COPY", 40, matrix=".7 .7 -.7 .7")
    assert read("".join(cells()) + mark).split() == f"{TABLE} DRAFT COPY".split()


def test_glyphs_are_given_as_ordinary_characters():
    assert read(text_at(50, 700, "ABCDE F x"), glyphs="⽇本⼈⺠𠮷ﬁ") == "日本人民𠮷 fi x"


def test_a_filled_form_gives_its_values():
    fields = [
        "/FT/Tx/V(North depot)",
        "/FT/Btn/V/Yes/AS/Yes/AP<</N<</Yes 4 0 R>>>>",
        "/FT/Ch/Ff 131072/Opt[[(r)(Red)][(b)(Blue)]]/V(b)",
        "/FT/Tx/Ff 8192/V(X)",
        "/FT/Tx/F 2/V(X)",
    ]
    widgets = [
        f"/Subtype/Widget/T(f{n})/Rect[150 {695 - 30 * n} 300 {713 - 30 * n}]{f}"
        for n, f in enumerate(fields)
    ]
    labels = "".join(
        text_at(50, 700 - 30 * n, label) for n, label in enumerate(["Branch", "Agreed", "Color"])
    )
    text = read(labels, annotations=[*widgets, "/Subtype/Text/Rect[0 0 9 9]/Contents(why?)"])
    assert (
        text == "| Branch | North depot |\n| --- | --- |\n| Agreed | [x] |\n| Color | Blue |\n[Comment: why?]"
    )


def test_a_scan_says_that_it_has_no_text():
    image = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q\n"
    assert read(image) == "[No text. It may be a scan.]"
    assert read(image + text_at(50, 20, "Scanned")).startswith("Scanned\n[The rest of this page is an image")
