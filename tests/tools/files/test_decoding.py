import inspect
import re
import subprocess
import sys
import textwrap

import pytest
from chardet.registry import REGISTRY

from safetools.tools.files.decoding import CHUNK_BYTES, SAMPLE_BYTES, Encoding, guess, named

CHINESE, JAPANESE = "姓名：张三，住在北京", "名前は田中です。表示とソース"
WESTERN = "Le café coûte 5 € – c’est déjà très cher pour un “élève”"
SAVED = [
    *((CHINESE, mark + "{}", codec, None) for mark, codec in [
        ("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"),
        ("\ufeff", "utf-32-le"),
    ]),
    (CHINESE, "{}", "gbk", "GB18030"),
    ("你好", "{}", "gbk", "GB18030"),
    (JAPANESE, "{}", "shift_jis", "CP932"),
    (JAPANESE, "{}", "euc_jp", "EUC-JP"),
    (JAPANESE, "{}", "iso2022_jp", "ISO-2022-JP"),
    (WESTERN, "{}", "cp1252", "Windows-1252"),
    ("會議記錄：下午三點開會，請準時出席。", "{}", "big5", "Big5"),
    ("안녕하세요 회의는 세 시입니다", "{}", "euc_kr", "CP949"),
    ("Привет, как у тебя дела", "{}", "cp1251", "Windows-1251"),
    (CHINESE, "{}", "utf-16-le", "utf-16-le"),
    (WESTERN, "{}", "utf-16-be", "utf-16-be"),
]  # fmt: skip


@pytest.mark.claim(id="FILE-3")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("line", "frame", "codec", "guess"), SAVED)
def test_every_way_of_saving_reads_searches_and_edits_alike(tree, line, frame, codec, guess, ending):
    def saved(text):
        return frame.format(text.replace("\n", ending)).encode(codec)

    tools = tree.fill({"f": saved(f"top\n{line}\nport=1\n")}).tools()
    note = f"[The encoding is a guess: {guess}. If this looks wrong, pass encoding.]\n" if guess else ""
    assert tools.read_file(path="f").text == f"{note}1\ttop\n2\t{line}\n3\tport=1"
    note = '\n\n[The encoding is a guess for "f".]' if guess else ""
    assert tools.search_files(pattern=f"^(top|{line})$").text == f"f:1:top\nf:2:{line}{note}"
    assert tools.edit_file(path="f", old=f"{line}\nport=1", new=f"{line}\n{line[:2]}\nport=2").ok
    assert tree.bytes("f") == saved(f"top\n{line}\n{line[:2]}\nport=2\n")


@pytest.mark.parametrize("before", [77_000, CHUNK_BYTES - 1, CHUNK_BYTES, 3 * CHUNK_BYTES + 5])
@pytest.mark.parametrize(("line", "codec"), [(WESTERN, "cp1252"), (CHINESE, "gbk"), (CHINESE, "utf-8")])
def test_the_first_telling_byte_may_come_late(tree, before, line, codec):
    tools = tree.fill({"f": ("x" * (before - 1) + f"\n{line}\n").encode(codec)}).tools()
    assert tools.read_file(path="f", offset=2).text.endswith(f"2\t{line}")
    assert tools.search_files(pattern=line).text.startswith(f"f:2:{line}")


@pytest.mark.parametrize("shift", ["", "a", "ab"])
@pytest.mark.parametrize("codec", ["gbk", "utf-8", "utf-16"])
def test_a_chunk_may_end_inside_a_character(tree, shift, codec):
    tools = tree.fill({"f": (shift + CHINESE * 30_000 + "\n结束").encode(codec)}).tools()
    assert tools.read_file(path="f", offset=2).text.endswith("2\t结束")
    assert tools.search_files(pattern=f"^{shift}({CHINESE})+$").text.startswith("f:1:")


def test_a_quoted_meta_tag_does_not_name_the_encoding(tree):
    tools = tree.fill({"f": f'Write <meta charset="shift_jis">\n{CHINESE}'.encode("gbk")}).tools()
    assert tools.read_file(path="f").text.endswith(CHINESE)


def test_a_declaration_at_the_top_names_the_encoding(tree):
    tools = tree.fill({"f": "#!/bin/python\n# coding: iso8859-15\nx = '€'".encode("iso8859-15")}).tools()
    assert tools.read_file(path="f").text.endswith("x = '€'")


COMMENTS = [
    ("gbk", "读取配置文件，失败时返回空", "数量"),
    ("big5", "讀取設定檔，失敗時傳回空值", "數量"),
    ("cp932", "設定ファイルを読み込む", "数量"),
    ("euc_jp", "設定ファイルを読み込む", "数量"),
    ("iso2022_jp", "設定ファイルを読み込む", "数量"),
    ("cp949", "설정 파일을 읽습니다", "수량"),
    ("cp1251", "Читаем файл настроек", "объём"),
    ("koi8-r", "Читаем файл настроек", "объём"),
    ("cp1250", "Sprawdź, czy plik został zapisany", "ilość"),
    ("cp1253", "Ανάγνωση του αρχείου", "ποσότητα"),
    ("utf-16-le", "Read the settings", "数量"),
]


@pytest.mark.claim(id="FILE-3")
@pytest.mark.parametrize(("codec", "comment", "word"), COMMENTS)
def test_one_comment_in_much_code_is_read_found_and_added_to(tree, codec, comment, word):
    code = inspect.getsource(textwrap).encode("ascii", "ignore").decode()
    text, line = f"{code}# {comment}\n{code}", code.count("\n") + 1
    tools = tree.fill({"f": text.encode(codec)}).tools()
    assert f"\n{line}\t# {comment}\n" in tools.read_file(path="f", offset=line).text
    assert tools.search_files(pattern=comment).text.startswith(f"f:{line}:# {comment}\n")
    edit = {"path": "f", "old": comment[:4], "new": comment[:4] + word}
    refusal = tools.edit_file(**edit)
    assert refusal.code == "file.encoding_guessed" and tree.bytes("f") == text.encode(codec)
    assert tools.edit_file(**edit, encoding=re.search('encoding "(.+?)"', refusal.text)[1]).ok
    assert tree.bytes("f") == text.replace(edit["old"], edit["new"]).encode(codec)


@pytest.mark.claim(id="FILE-3")
def test_an_edit_among_escape_sequences_is_exact_or_refused(tree):
    text = "あいあいあいあいあいあ"
    tools = tree.fill({"f": text.encode("iso2022_jp")}).tools()
    assert tools.edit_file(path="f", old="あ", new="a", replace_all=True).ok
    assert tree.bytes("f") == text.replace("あ", "a").encode("iso2022_jp")
    older = text.encode("iso2022_jp").replace(b"\x1b$B", b"\x1b$@")
    assert tree.fill({"f": older}).tools().edit_file(path="f", old=text, new="a").code == "file.encoding"


def test_an_escape_sequence_that_never_ends_is_reported(tree):
    tools = tree.fill({"f": b"\x1b" + b"$" * 12}).tools()
    assert tools.read_file(path="f", encoding="iso2022_jp").code == "file.encoding"


@pytest.mark.parametrize("codec", ["utf-8", "gbk"])
@pytest.mark.parametrize("frame", ["{}\0", "\0\n{}", "\x1b[31m{}\x1b[0m", "\x1b[1m{}\x1b(B\x1b[m\0"])
@pytest.mark.parametrize("line", ["ok", CHINESE])
def test_one_nul_or_colour_codes_do_not_make_a_file_binary(tree, line, frame, codec):
    tools = tree.fill({"f": frame.format(line).encode(codec)}).tools()
    assert line in tools.read_file(path="f").text
    assert tools.search_files(pattern=line).text.startswith("f:")


def test_several_nuls_are_binary_unless_the_rest_is_unicode_text(tree):
    sound, log = b"\0\0" + bytes(range(128, 256)) * 20, "started\n" * 50 + "\0\0"
    tools = tree.fill({"sound": sound, "log": log, "zh": CHINESE + log}).tools()
    assert "is a binary file" in tools.read_file(path="sound").text
    assert tools.read_file(path="log").text.startswith("1\tstarted")
    assert tools.read_file(path="zh").text.startswith(f"1\t{CHINESE}")


def test_chardet_is_not_imported_for_utf8(tree):
    tree.fill({"a": "\x1b[31mred", "b": CHINESE * 9_000, "c": CHINESE.encode("utf-16"), "d": b"%PDF-\0\0"})
    code = (
        "import sys, safetools; tools = safetools.Registry(safetools.file_tools('.'));"
        "print(tools.call('search_files', {'pattern': 'red'})[:2], 'chardet' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tree.root, capture_output=True, text=True)
    assert done.stdout == "a: False\n", done.stderr


def test_any_bytes_get_a_guess():
    assert guess(b"") == guess(CHINESE.encode() * SAMPLE_BYTES) == Encoding("utf-8")
    assert guess(bytes(range(32))) == Encoding("utf-8", "utf-8")
    assert guess("some text".encode("utf-16-le")).codec == "utf-16-le"


@pytest.mark.parametrize("name", sorted(set(REGISTRY) - {"utf-7"}))
def test_whatever_can_be_guessed_can_be_named_and_reads_any_bytes(tree, name):
    assert named(name).guess is None
    assert tree.fill({"f": bytes(range(256))}).tools().read_file(path="f", encoding=name).ok


@pytest.mark.parametrize(
    ("text", "codec", "name"),
    [("繁體中文", "big5", "Big5"), ("Привет", "cp1251", "windows-1251"), ("no mark", "utf-16-le", "UTF-16"),
     ("①", "cp932", "CP932"), ("marked", "utf-8-sig", "utf8"), ("Ã©", "latin-1", "latin1")],
)  # fmt: skip
def test_the_encoding_argument_overrides(tree, text, codec, name):
    assert (
        tree.fill({"f": text.encode(codec)}).tools().read_file(path="f", encoding=name).text == f"1\t{text}"
    )


@pytest.mark.parametrize("name", ["nope", "unicode_escape", "punycode", "zlib", "rot13", "utf-7", "a\0"])
def test_only_file_encodings_are_taken(tree, name):
    assert tree.fill({"f": "x"}).tools().read_file(path="f", encoding=name).code == "file.encoding"


UNGUESSED = [
    ("big5", "許功蓋"),
    ("big5", "會議記錄：下午三點開會，請準時出席。"),
    ("big5", "姓名,電話,一月"),
    ("euc_kr", "안녕하세요 회의는 세 시입니다"),
    ("cp949", "똠방각하"),
    ("cp1251", "Привет"),
]


@pytest.mark.claim(id="FILE-3")
@pytest.mark.parametrize(("codec", "line"), UNGUESSED)
def test_a_wrong_guess_damages_nothing(tree, codec, line):
    text = f"{line}\nport=1\n"
    tools = tree.tools()
    # The second byte of a character may be any of these.
    for old in sorted({chr(byte) for byte in line.encode(codec) if byte < 128} | {"port"}):
        tree.fill({"f": text.encode(codec)})
        result = tools.edit_file(path="f", old=old, new="##", replace_all=True)
        assert tree.bytes("f") == (text.replace(old, "##") if result.ok else text).encode(codec)
        assert result.ok or old != "port"


def test_a_wrong_guess_does_not_pass_for_certain(tree):
    tools = tree.fill({"f": "Þ".encode("hp-roman8")}).tools()
    assert tools.read_file(path="f").text.startswith("[The encoding is a guess")
    assert tools.search_files(pattern="Þ").text == '[No matches.]\n[The encoding is a guess for "f".]'
    assert tools.search_files(pattern="absent").text == "[No matches.]"
    assert tools.search_files(pattern="Þ", path="f", encoding="hp-roman8").text == "f:1:Þ"
    assert tools.search_files(pattern="Þ", encoding="hp-roman8").text == "f:1:Þ"


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
def test_an_encoding_for_a_folder_hides_no_file_in_another(tree, encoding):
    codecs = ["gbk", "utf-16", "utf-8"]
    tools = tree.fill({codec: CHINESE.encode(codec) for codec in codecs}).tools()
    found = tools.search_files(pattern="北京", encoding=encoding).text.split("\n")
    assert found[:3] == [f"{codec}:1:{CHINESE}" for codec in codecs]
    assert tools.search_files(pattern="北京", encoding="nope").code == "file.encoding"


@pytest.mark.claim(id="FILE-3")
@pytest.mark.parametrize(
    ("text", "codec"),
    [("a", "utf-8-sig"), ("a", "utf-16"), ("a word or two", "utf-16-le"), (f"a{CHINESE}", "utf-8")],
)
def test_a_wrongly_named_encoding_is_not_mixed_in(tree, text, codec):
    tools = tree.fill({"f": text.encode(codec)}).tools()
    assert tools.edit_file(path="f", old="a", new="李四", encoding="gbk").code == "file.encoding"
    assert tree.bytes("f") == text.encode(codec)


def test_a_short_file_that_is_utf8_by_chance_takes_its_named_encoding(tree):
    tools = tree.fill({"f": "a茅台".encode("gbk")}).tools()
    assert tools.edit_file(path="f", old="a", new="贵州", encoding="gbk").ok
    assert tree.bytes("f") == "贵州茅台".encode("gbk")


@pytest.mark.claim(id="FILE-3")
@pytest.mark.parametrize(
    ("repeats", "stray"), [(2, "错".encode()[:-1]), (1_200, b"\xff\n")], ids=["cut", "stray"]
)
def test_a_cut_end_or_a_late_bad_byte_does_not_garble_a_utf8_file(tree, repeats, stray):
    tools = tree.fill({"f": f"{CHINESE * repeats}port\n".encode() + stray}).tools()
    assert f"1\t{CHINESE}" in tools.read_file(path="f").text
    assert tools.search_files(pattern="北京").text.startswith("f:1:")
    assert tools.edit_file(path="f", old="port", new="北京").ok
    assert tree.bytes("f") == f"{CHINESE * repeats}北京\n".encode() + stray


@pytest.mark.claim(id="FILE-3")
def test_an_early_bad_byte_gives_a_guess_that_damages_nothing(tree):
    tools = tree.fill({"f": f"{CHINESE} port\n".encode() + b"\xff\n"}).tools()
    assert tools.read_file(path="f").text.startswith("[The encoding is a guess")
    assert tools.read_file(path="f", encoding="utf-8").text == f"1\t{CHINESE} port\n2\t⟦U+DCFF⟧"
    assert tools.edit_file(path="f", old="port", new="北京").code == "file.encoding_guessed"
    assert tools.edit_file(path="f", old="port", new="北京", encoding="utf-8").ok
    assert tree.bytes("f") == f"{CHINESE} 北京\n".encode() + b"\xff\n"


def test_a_log_with_a_cut_character_is_never_searched_wrongly_in_silence(tree):
    lines = "订单 数量 完成 ok\n".encode() * 250
    tools = tree.fill({"f": lines + b"\xe6\x95 cut\n" + lines}).tools()
    assert "guess" in tools.search_files(pattern="数量").text
    assert "Your encoding did not fit" in tools.search_files(pattern="数量", encoding="utf-8").text
    named = tools.search_files(pattern="数量", path="f", output="counts", encoding="utf-8").text
    assert named.startswith("f:500\n")


def test_a_search_says_where_the_encoding_for_a_folder_was_not_used(tree):
    tools = tree.fill({"f": CHINESE.encode("gbk")}).tools()
    assert "Your encoding did not fit" in tools.search_files(pattern="无此", encoding="utf-8").text


def test_a_search_says_when_a_file_goes_on_in_another_encoding(tree):
    tools = tree.fill({"f": "héllo\n".encode() * 9000 + CHINESE.encode("gbk"), "g": "héllo"}).tools()
    assert 'Parts of "f" are in another encoding' in tools.search_files(pattern="北京").text
    assert tools.search_files(pattern="北京", path="f", encoding="gbk").text.startswith("f:9001:")


@pytest.mark.claim(id="FILE-3")
def test_an_edit_never_starts_at_what_may_be_half_of_a_character(tree):
    """Read as Big5, the bytes of "üller" start with one character, whose second byte is the "l"."""
    text = "Herr Müller wohnt in der Nähe von Köln und fährt täglich zur Arbeit.\n"
    tools = tree.fill({"f": text.encode("cp1252")}).tools()
    assert tools.edit_file(path="f", old="ller", new="nch").code == "file.encoding_guessed"
    assert tree.bytes("f") == text.encode("cp1252")
    assert tools.edit_file(path="f", old="ller", new="nch", encoding="cp1252").ok


def test_a_later_line_that_starts_as_a_bom_does_not_name_the_encoding(tree):
    tools = tree.fill({"f": b"\n\xfe\xff0\x81\xe9\x87 old\n"}).tools()
    assert tools.read_file(path="f").text.endswith("old")
