"""What code can read, and when that makes the conversation private."""

import collections
import io
import json
import random
import zipfile
from decimal import Decimal

import pytest

from testbed.tree import CANARY, SECRET, Link

CHINESE = "地区,金额\n华东地区销售,1.10\n华北地区销售,2.20\n"


def test_the_exact_total_by_region_of_50000_rows_in_gbk(tree, coder):
    rng, totals, rows = random.Random(1), collections.defaultdict(Decimal), ["地区,产品,金额"]
    for _ in range(50_000):
        region, amount = rng.choice(["华东", "华北", "西南"]), Decimal(rng.randrange(10**7)) / 100
        totals[region] += amount
        rows.append(f"{region},笔记本电脑,{amount}")
    tree.fill({"sales.csv": "\r\n".join(rows).encode("gbk")})
    text = coder(tree.workspace()).text("""
        import collections, csv, decimal
        totals = collections.defaultdict(decimal.Decimal)
        with open("sales.csv", newline="") as file:
            for row in csv.DictReader(file):
                totals[row["地区"]] += decimal.Decimal(row["金额"])
        dict(totals)""")
    assert text == f'{dict(totals)}\n[The encoding is a guess for "sales.csv" (GB18030).]'


def test_the_errors_in_a_log_of_50_mb(tree, coder):
    lines = [
        json.dumps({"level": level, "message": "请求 " * 20}) + "\n" for level in ("INFO", "ERROR", "INFO")
    ]
    repeats = 50 * 2**20 // len("".join(lines)) + 1
    tree.fill({"app.jsonl": "".join(lines) * repeats})
    code = "import json\nsum(json.loads(line)['level'] == 'ERROR' for line in open('app.jsonl'))"
    assert coder(tree.workspace()).text(code) == str(repeats)
    assert "can read at most 33,554,432" in coder(tree.workspace(), memory="64MB").error(code)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_any_saved_form_gives_the_same_text(tree, coder, encoding, ending):
    stored = CHINESE.replace("\n", ending)
    python = coder(tree.fill({"a": stored.encode(encoding)}).workspace())
    text = python.text(f"""
        from pathlib import Path
        named = Path("a").read_text(encoding={encoding!r})
        print([open("a").read(), named, open("a", newline="").read()])""")
    assert text.split("\n")[0] == repr([CHINESE, CHINESE, stored])


def test_a_file_of_many_pieces_reads_as_in_cpython(tree, coder, monkeypatch):
    text = "".join(f"{n} 行{'x' * (n % 90)}" + ("\r\n" if n % 3 else "\n") for n in range(30_000)) + "end"
    code = """
f = open("a", newline="", encoding="utf-8")
parts = [f.read(5), f.readline(), f.read(700_000), next(f), f.readlines(), f.read(), f.seek(0), f.read()]
f.close()
import hashlib, json
r = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
"""
    monkeypatch.chdir(tree.fill({"a": text}).root)
    exec(code, expected := {})
    assert coder(tree.workspace()).text(code + "r") == expected["r"]


def test_a_wrong_encoding_is_an_error_and_a_stray_byte_is_reported(tree, coder):
    tree.fill({"gbk": CHINESE.encode("gbk"), "stray": "é".encode() * 40_000 + b"\xff!"})
    python = coder(tree.workspace())
    assert "UnicodeDecodeError" in python.error("open('gbk', encoding='utf-8').read()")
    assert (
        python.text("open('stray').read()[-3:]") == 'é\ufffd!\n[Undecodable bytes became U+FFFD in "stray".]'
    )
    assert python.text("open('stray', errors='ignore').read()[-2:]") == "é!"


def test_listings(tree, coder):
    tree.fill({"a/b/c.csv": "123", "a/.d.csv": "", "e.csv": "", "link": Link("a"), "\udcff": "odd"})
    python = coder(tree.workspace())
    for code, expected in {
        "[(d, f) for d, _, f in os.walk('a')]": [("a", [".d.csv"]), ("a/b", ["c.csv"])],
        "[str(p) for p in sorted(Path().rglob('*.csv'))]": ["a/.d.csv", "a/b/c.csv", "e.csv"],
        "sorted(glob.glob('**/*.csv', recursive=True)), glob.glob('./*.csv')": (
            ["a/b/c.csv", "e.csv"],
            ["./e.csv"],
        ),
        "os.path.getsize('link/b/c.csv'), os.path.islink('link'), os.path.isdir('link')": (3, True, True),
        "max(['e.csv', 'a/b/c.csv'], key=os.path.getsize)": "a/b/c.csv",
        "str(Path('link').resolve()), Path('nothing').exists()": ("/workspace/a", False),
        "[open(name).read() for name in os.listdir() if os.path.isfile(name)]": ["", "odd"],
        "os.chdir('a/b') or open('c.csv').read()": "123",
    }.items():
        assert python.text(f"import glob, os\nfrom pathlib import Path\n{code}") == str(expected)


def test_read_table_gives_numbers_that_sum_exactly(tree, coder):
    pytest.importorskip("python_calamine")
    tree.fill({"b.xlsx": workbook([0.1] * 10 + [2]), "a.csv": "1"})
    python = coder(tree.workspace())
    assert python.text("sum(row[0] for row in read_table('b.xlsx'))") == "Decimal('3.0')"
    assert python.is_private
    assert python.text("read_table('b.xlsx', sheet='S')[-1]") == "[2]"
    assert "not a workbook" in python.error("read_table('a.csv')")
    assert "read_table" in python.error("open('b.xlsx')")
    assert "path.outside" in python.error("read_table('../b.xlsx')")


def workbook(numbers):
    """An xlsx file with these numbers in column A of the sheet S."""
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationships><Relationship Id="r" Type="{kinds}/%s" Target="%s"/></Relationships>'
    rows = "".join(f'<row r="{n}"><c r="A{n}"><v>{x}</v></c></row>' for n, x in enumerate(numbers, 1))
    sheet = '<sheets><sheet name="S" sheetId="1" r:id="r"/></sheets>'
    with zipfile.ZipFile(data := io.BytesIO(), "w") as file:
        file.writestr("_rels/.rels", link % ("officeDocument", "xl/workbook.xml"))
        file.writestr("xl/_rels/workbook.xml.rels", link % ("worksheet", "worksheets/sheet1.xml"))
        file.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kinds}">{sheet}</workbook>')
        file.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")
    return data.getvalue()


@pytest.mark.claim(id="PY-1")
class TestOnlyTheWorkspace:
    def test_what_is_hidden_or_outside_is_absent(self, tree, coder):
        tree.fill({".env": SECRET, "a": "inside", "out": Link("../ws-outside"), "denied/x": SECRET})
        python = coder(tree.workspace(deny=["denied"]))
        for path in (".env", "denied/x", "../a", "out/a", f"{tree.outside}/a"):
            error = python.error(f"open({path!r}).read()")
            assert "PermissionError" in error and SECRET not in error and CANARY not in error
            assert python.text(f"import os\nos.path.exists({path!r})") == "False"
        assert python.text("import os\nos.listdir()") == "['a', 'out']"
        assert "path.outside" in python.error("import os\nos.listdir('..')")

    def test_without_a_workspace_there_are_no_files(self, tree, coder, monkeypatch):
        monkeypatch.chdir(tree.fill({"a": CANARY}).root)
        python = coder()
        for code in ("open('a')", f"open('{tree.root}/a')", "import os\nos.listdir()", "open('b', 'w')"):
            assert "There are no files" in python.error(code)

    def test_no_file_is_imported(self, tree, coder):
        python = coder(tree.fill({"mine.py": "x = 1", "string.py": "digits = 1"}).workspace())
        assert "ModuleNotFoundError" in python.error("import mine")
        assert python.text("import string\nstring.digits") == "0123456789"
        assert not python.is_private


@pytest.mark.claim(id="PY-4")
def test_the_conversation_turns_private_when_code_learns_of_the_workspace(tree, coder):
    tree.fill({"a": "1\n", "d/b": "", "dos": "1\r\n", "link": Link("a")})
    python = coder(tree.workspace())
    learns_nothing = ["6 * 7", "1 / 0", "os.makedirs('o', exist_ok=True); open('o/new', 'w').write('x')"]
    learns = ["open('a')", "open('a', 'rb')", "open('missing')", "os.listdir()", "list(os.walk('.'))"]
    learns += ["os.path.exists('a')", "os.stat('a')", "os.path.realpath('link')", "os.path.islink('link')"]
    learns += ["open('a', 'x')", "open('d', 'w')", "open('dos', 'w')", "open('a', 'a')", "open('link', 'w')"]
    learns += ["os.makedirs('d', exist_ok=True)"]
    learns += ["os.mkdir('d')", "os.makedirs('a', exist_ok=True)", "os.rmdir('d')", "os.rename('x', 'y')"]
    for code in learns_nothing + learns:
        python.chat = python.registry.conversation()
        python.run(f"import os\n{code}")
        assert python.is_private == (code in learns), code
    public = coder(tree.workspace(private=False))
    assert public.run("open('a').read()").ok and not public.is_private
