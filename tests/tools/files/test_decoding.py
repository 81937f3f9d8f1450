import pytest

from safetools.tools.files.decoding import CHUNK_BYTES

CHINESE, JAPANESE, WESTERN = "姓名：张三，住在北京", "名前は田中です。表示とソース", "café – “naïve” €5"
SAVED = [
    *((CHINESE, mark + "{}", codec, None) for mark, codec in [
        ("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"),
        ("\ufeff", "utf-32-le"),
    ]),
    (CHINESE, "{}", "gbk", "GBK"),
    ("你好", "{}", "gbk", "GBK"),
    (JAPANESE, "{}", "shift_jis", "Shift_JIS"),
    (WESTERN, "{}", "cp1252", "windows-1252"),
    ("naïve", "{}", "cp1252", "windows-1252"),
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
@pytest.mark.parametrize(("line", "codec"), [("café", "cp1252"), (CHINESE, "gbk"), (CHINESE, "utf-8")])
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


@pytest.mark.parametrize(
    ("text", "codec", "name"),
    [("繁體中文", "big5", "Big5"), ("Привет", "cp1251", "windows-1251"), ("no mark", "utf-16-le", "UTF-16"),
     ("①", "cp932", "Shift_JIS"), ("marked", "utf-8-sig", "utf8"), ("Ã©", "latin-1", "latin1")],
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


@pytest.mark.parametrize(("codec", "line"), UNGUESSED)
def test_a_wrong_guess_does_not_pass_for_certain(tree, codec, line):
    tools = tree.fill({"f": line.encode(codec)}).tools()
    assert tools.read_file(path="f").text.startswith("[The encoding is a guess")
    assert tools.search_files(pattern=line).text == '[No matches.]\n[The encoding is a guess for "f".]'
    assert tools.search_files(pattern="absent").text == "[No matches.]"
    assert tools.search_files(pattern=line, path="f", encoding=codec).text == f"f:1:{line}"
    assert tools.search_files(pattern=line, encoding=codec).code == "file.encoding"


@pytest.mark.claim(id="FILE-3")
@pytest.mark.parametrize(("text", "codec"), [("a", "utf-8-sig"), ("a", "utf-16"), (f"a{CHINESE}", "utf-8")])
def test_a_wrongly_named_encoding_is_not_mixed_in(tree, text, codec):
    tools = tree.fill({"f": text.encode(codec)}).tools()
    assert tools.edit_file(path="f", old="a", new="李四", encoding="gbk").code == "file.encoding"
    assert tree.bytes("f") == text.encode(codec)


def test_a_short_file_that_is_utf8_by_chance_takes_its_named_encoding(tree):
    tools = tree.fill({"f": "a茅台".encode("gbk")}).tools()
    assert tools.edit_file(path="f", old="a", new="贵州", encoding="gbk").ok
    assert tree.bytes("f") == "贵州茅台".encode("gbk")


@pytest.mark.claim(id="FILE-3")
@pytest.mark.parametrize("stray", [b"\xff\n", "错".encode()[:-1]], ids=["stray", "cut"])
def test_one_bad_byte_does_not_garble_a_utf8_file(tree, stray):
    tools = tree.fill({"f": f"{CHINESE * 2}port\n".encode() + stray}).tools()
    note = "[The encoding is a guess: UTF-8. If this looks wrong, pass encoding.]"
    assert tools.read_file(path="f").text.startswith(f"{note}\n1\t{CHINESE}")
    assert tools.search_files(pattern="北京").text.startswith("f:1:")
    assert tools.edit_file(path="f", old="port", new="北京").ok
    assert tree.bytes("f") == f"{CHINESE * 2}北京\n".encode() + stray
