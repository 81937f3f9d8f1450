"""What code's changes do to the disk."""

import os

import pytest

from safetools import Tool
from safetools.tools.run_python import overlay
from testbed.tree import Link

CHINESE = "地区,金额\n华东地区销售,1.10\n华北地区销售,2.20\n"
BEFORE = {"a": b"a\n", "b": b"b\n", "d": None, "d/c": b"c\n"}
CHANGES = """
import os
open("a", "a").write("more\\n")
os.rename("b", "new/b")
os.remove("d/c")
os.rmdir("d")
os.mkdir("empty")
"""


@pytest.mark.claim(id="PY-3")
class TestAllOrNothing:
    def test_the_changes_land_as_one_that_undo_takes_back(self, tree, coder):
        python = coder(tree.fill(BEFORE).workspace())
        assert python.text(CHANGES) == '[Wrote "a", "new/b".]\n[Deleted "d/c", "b", "d".]'
        assert tree.snapshot() == {"a": b"a\nmore\n", "new": None, "new/b": b"b\n", "empty": None}
        assert python.chat.dispatch("undo_change").ok
        assert tree.snapshot() == BEFORE

    @pytest.mark.parametrize(
        "end",
        ["1 / 0", "while True: pass", "import time\ntime.sleep(9)", "x = 'x' * 10**9", "open('.env', 'w')"],
    )
    def test_code_that_does_not_finish_changes_nothing(self, tree, coder, end):
        assert not coder(tree.fill(BEFORE).workspace(), timeout=0.5).run(CHANGES + end).ok
        assert tree.snapshot() == BEFORE

    def test_a_file_that_is_saved_meanwhile_is_not_overwritten(self, tree, coder):
        save = Tool("save", "Save.", {}, lambda: tree.fill({"a": "the user's"}) and "", effects=[])
        python = coder(tree.fill(BEFORE).workspace(), [save])
        code = "text = open('a').read()\nsave()\nopen('z', 'w')\nopen('a', 'w').write(text * 2)"
        assert python.run(code).code == "file.changed"
        assert tree.snapshot() == {**BEFORE, "a": b"the user's"}


@pytest.mark.claim(id="PY-1")
def test_write_applies(tree, coder):
    tree.fill({**BEFORE, "alias": Link("out/x.csv"), "out/to-a.csv": Link("../a")})
    before, python = tree.snapshot(), coder(tree.workspace(write=["out/*.csv"]))
    for code in ("open('a', 'w')", "open('out/to-a.csv', 'a')", "open('alias', 'w')", "os.remove('a')"):
        assert "PermissionError" in python.error(f"import os\n{code}")
    for code in ("os.rename('a', 'out/a.csv')", "os.mkdir('e')", "open('../x', 'w')"):
        assert "[path." in python.error(f"import os\n{code}")
    assert "[path." in coder(tree.workspace(write=False)).error("open('out/y.csv', 'w')")
    assert tree.snapshot() == before


def test_a_folder_is_made_for_a_file_that_write_grants(tree, coder):
    code = "import os\nos.makedirs('out', exist_ok=True)\nprint(1, file=open('out/a.csv', 'w'))"
    assert coder(tree.workspace(write=["out/*.csv"])).run(code).details["bytes_written"] == 2
    assert tree.snapshot() == {"out": None, "out/a.csv": b"1\n"}


def test_5000_writes(tree, coder):
    coder(tree.workspace()).text(
        "f = open('a', 'w')\nfor n in range(5000):\n    f.write(f'{n}\\n')\n    f.flush()"
    )
    assert tree.bytes("a").decode() == "".join(f"{n}\n" for n in range(5000))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_file_keeps_its_form(tree, coder, encoding, ending):
    def stored(text):
        return text.replace("\n", ending).encode(encoding)

    tree.fill(dict.fromkeys("abc", stored(CHINESE)))
    coder(tree.workspace()).text("""
        import csv
        text = open("a").read()
        open("a", "w").write(text.replace("1.10", "9"))
        text = open("b", newline="").read()
        open("b", "w", newline="").write(text.replace("1.10", "9"))
        csv.writer(open("c", "a", newline="")).writerow(["华东", 3])""")
    changed = stored(CHINESE.replace("1.10", "9"))
    assert tree.snapshot() == {"a": changed, "b": changed, "c": stored(CHINESE + "华东,3\n")}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("encoding='utf-8'", "合计\r\n".encode()),
        ("encoding='utf-8-sig', newline='\\n'", "合计\n".encode("utf-8-sig")),
        ("encoding='gbk', newline=''", "合计\n".encode("gbk")),
        ("encoding='utf-16'", "合计\r\n".encode("utf-16")),
        ("encoding='ascii', errors='replace'", b"??\r\n"),
    ],
)
def test_what_the_code_names_is_obeyed(tree, coder, options, expected):
    tree.fill({"a": CHINESE.replace("\n", "\r\n").encode("gbk")})
    coder(tree.workspace()).text(f"open('a', 'w', {options}).write('合计\\n')")
    assert tree.bytes("a") == expected


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("open('gbk', 'a').write('合计')", 'open it with encoding="gb18030"'),
        ("open('gbk', 'a', encoding='utf-8')", "is in gb18030, not utf-8"),
        ("open('utf8', 'a', encoding='gbk')", "is in utf-8, not gbk"),
        ("open('new', 'w', encoding='gbk').write('😀')", "UnicodeEncodeError"),
        ("text = open('stray').read()\nopen('stray', 'w').write(text)", "could not be decoded"),
        ("open('a.pdf', 'w')", "file.binary"),
        ("open('utf8', 'r+')", '"r", "w", "a" or "x"'),
        ("import os\nos.rename('private', 'x')", "move_file"),
        ("import os\nos.rename('d', 'x')", "move_file"),
        ("import os\nos.remove('link')", "delete_file"),
        ("import os\nos.replace('gbk', 'link')", "symlink"),
        ("import os\nos.replace('utf8', 'link')", "symlink"),
    ],
)
def test_what_would_damage_a_file_is_refused(tree, coder, code, cause):
    tree.fill({"gbk": CHINESE.encode("gbk"), "utf8": CHINESE, "stray": "é".encode() * 40_000 + b"\xff"})
    tree.fill({"a.pdf": "%PDF-1.4\n", "private": "", "d": None, "link": Link("utf8")})
    os.chmod(tree.root / "private", 0o600)
    before = tree.exactly()
    assert cause in coder(tree.workspace()).error(code)
    assert tree.exactly() == before


def test_a_moved_file_keeps_its_bytes_and_stays_executable(tree, coder):
    os.chmod(tree.fill({"run": b"\0\xff\r\n"}).root / "run", 0o755)
    coder(tree.workspace()).text("import os\nos.rename('run', 'go')")
    assert tree.snapshot() == {"go": b"\0\xff\r\n"} and os.access(tree.root / "go", os.X_OK)


def test_a_file_that_the_model_has_seen_in_part_is_replaced_only_by_code_that_read_or_made_it(tree, coder):
    python = coder(tree.fill({"theirs": "1\n2\n"}).workspace())
    for _ in range(3):
        python.text("open('mine', 'w').write('1\\n2\\n')")
        python.chat.call("read_file", {"path": "mine", "limit": 1})
    python.chat.call("read_file", {"path": "theirs", "limit": 1})
    assert "file.partly_read" in python.error("open('theirs', 'w').write('1')")
    python.text("text = open('theirs').read()\nopen('theirs', 'w').write(text * 2)")
    assert tree.bytes("theirs") == b"1\n2\n1\n2\n"


@pytest.mark.claim(id="PY-6")
def test_what_the_host_holds_for_a_run_is_capped(tree, coder, monkeypatch):
    monkeypatch.setattr(overlay, "MAX_CHANGES", 20)
    python = coder(tree.workspace(), memory="64MB")
    fill = "for n in range({}):\n    with open(str(n), 'wb') as f: f.write(b'x' * {})\n1 / 0"
    assert "file.too_large" in python.error(fill.format(1, 11 * 2**20))
    assert "at most 67,108,864 bytes" in python.error(fill.format(16, 5 * 2**20))
    assert "at most 20 files" in python.error(fill.format(21, 1))
