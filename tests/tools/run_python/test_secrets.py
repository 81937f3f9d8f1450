"""Code computes only on masked text, and cannot write a mask over its secret."""

import gzip
import random

import pytest

from fuzz.text.credentials import tokens

pytestmark = pytest.mark.claim(id="PY-2")

TOKEN = tokens(random.Random(3))["GitLab"]
REGISTERED = "registered-value-51d2"
CONFIG = f"port = 1\ntoken = {TOKEN}\npassword = {REGISTERED}\n"
MASKED = "port = 1\ntoken = ⟦secret⟧\npassword = ⟦secret⟧\n"


@pytest.fixture
def python(tree, coder):
    return coder(tree.fill({"config": CONFIG}).workspace(), registry={"secrets": [REGISTERED]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_code_gets_only_the_mask(tree, python, encoding):
    tree.fill({"config": CONFIG.encode(encoding)})
    moved = "os.rename('config', 'x') or open('x').read()"
    for read in (
        "open('config').read()",
        "open('config', newline='').read()",
        "eval(\"Path('config').read_text()\")",
        moved,
    ):
        text = python.text(f"import os\nfrom pathlib import Path\n[({read})[::-1]]")
        assert text.split("\n")[0] == repr([MASKED[::-1]])


def test_a_secret_is_masked_wherever_a_large_file_is_cut(tree, python):
    tree.fill({"log": f"{'x' * 61} {TOKEN}\n" * 15_000})
    assert python.text("{line[62:] for line in open('log')}") == repr({"⟦secret⟧\n"})


def test_a_name_is_masked_too(tree, python):
    tree.clear().fill({f"{REGISTERED}.txt": ""})
    for code in ("os.listdir()[0]", "list(os.walk('.'))[0][2][0]"):
        assert python.text(f"import os\n{code}[::-1]") == "⟦secret⟧.txt"[::-1]
    code = f"try:\n    open('{REGISTERED[:-1]}.txt')\nexcept OSError as error:\n    print(str(error)[::-1])"
    assert 'Did you mean "⟦secret⟧.txt'[::-1] in python.text(code)


@pytest.mark.parametrize(
    "code",
    [
        "open('config', 'rb').read()",
        "Path('config').read_bytes()",
        "open('wide', 'rb').read()",
        "open('config', encoding='utf-16-le').read()",
        "open('config', encoding='cp037').read()",
        "open('packed', 'rb').read()",
        "open('packed', encoding='latin-1').read()",
    ],
)
def test_no_other_reading_gets_round_the_mask(tree, python, code):
    tree.fill({"wide": b"plain\n" + CONFIG.encode("utf-16-le"), "packed": gzip.compress(CONFIG.encode())})
    assert "PermissionError" in python.error(f"from pathlib import Path\n{code}")


@pytest.mark.parametrize(
    "code",
    [
        "open('config', 'w').write(text.replace('1', '2'))",
        "open('config', 'w').write('port = 2')",
        "open('config', 'a').write('EXAMPLE')",
        "os.remove('config'); open('config', 'w').write('port = 2')",
        "open('new', 'w').write('port = 2'); os.replace('new', 'config')",
        "os.rename('config', 'new'); open('new', 'a').write('EXAMPLE')",
        "os.rename('config', 'new'); open('new', 'w').write('port = 2')",
        "open('new', 'w').write(text); os.remove('config')",
        "json.dump([text], open('new', 'w'))",
    ],
)
def test_no_change_destroys_or_uncovers_a_secret(tree, python, code):
    assert "edit_file" in python.error(f"import json, os\ntext = open('config').read()\n{code}")
    assert tree.snapshot() == {"config": CONFIG.encode()}


def test_a_file_with_a_secret_can_be_moved_and_summarised(tree, python):
    python.text("""
        import os
        open("summary", "w").write(open("config").read().replace("\\u27e6secret\\u27e7", "-"))
        os.rename("config", "moved")""")
    assert tree.snapshot() == {"moved": CONFIG.encode(), "summary": b"port = 1\ntoken = -\npassword = -\n"}


def test_printing_a_guess_at_part_of_a_secret_does_not_confirm_it(python):
    assert python.text(f"print({REGISTERED[:15]!r})") == REGISTERED[:15]
