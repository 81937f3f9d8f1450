"""What code gives back, and how close it is to Python."""

import contextlib
import io
import json

import pytest

from safetools import ConfigError, python_tool
from safetools.tools.run_python import manual, report, source
from testbed.code import Coder


@pytest.fixture(scope="module")
def python():
    made = Coder()
    yield made
    made.registry.close()


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("print(1)\n2 + 3", "1\n5"),
        ("'文本'  # a comment\n\n", "文本"),
        ("x = 2; x * 3", "6"),
        ("x = [\n1,\n]\n(x,\n 2)", "([1], 2)"),
        ("x = 1\r\nx == 1", "True"),
        ("dict(a=1)", "{'a': 1}"),
        ("s = '''\nx\n'''\nlen(s)", "3"),
        ("for n in (1, 2): print(n); n", "1\n2"),
        ("if True:\n    print(1)\n    2", "1"),
        ("x = 1\nx += 1\nx <<= 1\ny: int\nprint(x)\nx >>= 1", "4"),
        ("class A:\n    def __repr__(self): return 'an A'\n[A()]", "[an A]"),
        ("import csv, sys\nw = csv.writer(sys.stdout).writerow([1, 2])\nprint(3, file=sys.stderr)", "1,2\n3"),
        ("list = type = 1\nsorted([2, 1], key=abs)", "[1, 2]"),
        ("print('\\x1b[2J')", "⟦U+001B⟧[2J"),
        ("x = 1", "[Nothing was printed, and the last line has no value.]"),
    ],
)
def test_the_result_is_what_was_printed_and_the_last_value(python, code, shown):
    assert python.text(code) == shown


def test_an_error_gives_its_cause_its_lines_and_what_was_printed(python):
    assert python.error("def f(x):\n    return 1 / x\nprint('so far')\nf(0)") == (
        "Error [python.error]: ZeroDivisionError: division by zero\n"
        "  at line 2, in f: return 1 / x\n  at line 4: f(0)\nPrinted before that:\nso far"
    )
    error = python.error("x = 1\ny = = 2\nx")
    assert "SyntaxError" in error and "at line 2: y = = 2" in error


EVERYDAY = """
d = {"a": 2, "b": 1}; r = min(d, key=d.get), sorted(d, key=d.get), max([], default=0), max(1, 2, key=abs)
r = sorted("bA", key=str.lower), list(map(str.strip, [" a"])), "".join(filter(str.isdigit, "a1"))
g = (n for n in range(3)); r = next(g), next(g), list(g), next((n for n in ()), "none"), next(iter("a"))
r = sorted([(1, "b"), (1, "a"), (0, "c")], key=lambda p: p[0], reverse=True); r.sort(key=lambda p: -p[0])
import re; r = re.sub("a", lambda m: m[0] * 2, "aba", count=1), re.subn("A", "x", "aa", flags=re.I)
import re; p = re.compile("(a)"); r = p.sub(r"<\\1>", "aa", 1), max(["a"], key=lambda s: p.sub(str, s))
import datetime as t; r = tuple(t.date(2021, 1, 3).isocalendar()), t.datetime(2024, 5, 6).isocalendar().week
import string; r = string.punctuation, string.ascii_letters, string.whitespace, string.capwords("a  b")
import heapq; h = [3, 1]; heapq.heapify(h); heapq.heappush(h, 2); r = heapq.heappop(h), heapq.nlargest(1, h)
import operator as o; r = sorted([(1, 2), (2, 1)], key=o.itemgetter(1)), o.itemgetter(0, 1)("ab")
import csv, io; f = io.StringIO(); csv.writer(f).writerow("ab"); f.seek(0); r = f.getvalue(), list(f)
import csv, io; r = list(csv.DictReader(io.StringIO('a,b\\n"1\\n2",3')))
from pathlib import Path as P; r = f"{P('a/b/c').relative_to('a')}", [*map(str, sorted([P("b"), P("a")]))]
r = "x.open() key=d.get", f"{{a.sort()}}", callable(len), callable(1), dict(key=(1).bit_length())
"""


@pytest.mark.parametrize("code", EVERYDAY.strip().split("\n"))
def test_what_we_supply_agrees_with_cpython(python, code):
    with contextlib.redirect_stdout(io.StringIO()) as expected:
        exec(f"{code}\nprint(r)", {})
    assert python.text(f"{code}\nprint(r)") == expected.getvalue().strip()


def test_a_class_of_the_codes_own_keeps_its_methods(python):
    code = "class A:\n    def open(self, x): return x\n    def sort(self): return 2\n"
    assert python.text(code + "A().open(1) + A().sort()") == "3"


def test_each_module_in_the_description_exists(python):
    assert python.text(f"import {manual.MODULES.replace(' ', ', ')}\n1") == "1"


# Each is a word of the description, code that uses it, and a word of the advice.
LACKING = [
    ("pandas", "import pandas", "csv"),
    ("numpy", "import numpy as np", "csv"),
    ("yield", "def f():\n    yield 1", ""),
    ("del", "d = {1: 2}\ndel d[1]", "d.pop(key)"),
    ("@property", "class A:\n    @property\n    def x(self): pass", ""),
    ("@staticmethod", "class A:\n    @staticmethod\n    def x(): pass", ""),
    ("@classmethod", "class A:\n    @classmethod\n    def x(cls): pass", ""),
    ("super()", "class A:\n    def __init__(self): super().__init__()\nA()", "Base.method"),
    ("", "class E(Exception): pass", "ValueError"),
    ("__lt__", "class A:\n    def __lt__(self, other): return True\nsorted([A(), A()])", "key="),
    ("str.translate", "'a'.translate({})", "replace()"),
    ("OrderedDict", "from collections import OrderedDict", "dict"),
    ("csv.Sniffer", "import csv\ncsv.Sniffer()", "delimiter"),
    ("dataclasses.asdict", "from dataclasses import asdict", ""),
    ("statistics.correlation", "import statistics\nstatistics.correlation([1], [1])", "mean()"),
    ("sys.exit", "import sys\nsys.exit()", "return"),
    ("", "int('１２')", "NFKC"),
    ("", "float('１.５')", "NFKC"),
    ("", "import sqlite3", "tomllib"),
    ("", "import shutil", "os.rename"),
    ("", "f = [].append", "lambda"),
]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_what_is_lacking_is_listed_and_a_failure_says_what_to_write(coder, language):
    python, description = coder(language=language), python_tool(language=language).description
    for word, code, advice in LACKING:
        last = python.error(code).split("\n")[-1]
        assert word in description
        assert advice in last and not last.startswith(("Error", "  at")), last
        assert last.isascii() == (language == "en")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_declaration_is_short(tree, language):
    tool = python_tool(tree.workspace(), tools=["fetch_url"], language=language)
    assert len(json.dumps(tool.declaration(), ensure_ascii=False)) < 1_600
    assert "fetch_url" in tool.description and "open()" not in python_tool(language=language).description


@pytest.mark.claim(id="PY-6")
@pytest.mark.parametrize("unit", ["x", "\\x00"])
def test_long_output_is_cut_and_pushes_out_neither_the_value_nor_an_error(python, unit):
    flood = f"for n in range(1000): print('{unit}' * 999)\n"
    for code, kept in (
        ("'the value'", "the value"),
        ("1 / 0", "ZeroDivisionError"),
        ("'v' * 10**6", "v" * 5000),
    ):
        text = python.run(flood + code).text
        assert len(text) <= report.MAX_CHARS and kept in text and "of 1,000,000 characters" in text


@pytest.mark.claim(id="PY-6")
def test_a_value_that_is_costly_to_show_costs_only_the_interpreter(coder):
    python, build = coder(timeout=1, memory="64MB"), "x = ()\nfor n in range(60): x = (x, x)\n"
    assert python.run(build + "x").code in ("tool.timeout", "tool.memory")
    assert "ValueError" in python.error(build + "__host__('show', {x})")


@pytest.mark.parametrize("unit", ["(", "a.open().", "'''\\", 'f"{a.sub(', "x;", ".sort( "])
def test_hostile_source_grows_only_in_proportion(unit):
    code = unit * (manual.MAX_CODE_CHARS // len(unit))
    assert len(source.adapt(code)) < 10 * len(code)


@pytest.mark.parametrize(
    "settings",
    [
        {"workspace": "."},
        {"tools": "fetch_url"},
        {"tools": ["run_python"]},
        {"tools": ["a-b", "a_b"]},
        {"timeout": 0},
        {"memory": "1KB"},
        {"language": "fr"},
    ],
)
def test_a_wrong_setting_is_refused_at_once(settings):
    with pytest.raises(ConfigError):
        python_tool(**settings)
