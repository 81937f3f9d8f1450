"""Where Monty by itself would give another answer than CPython, and no error."""

import pytest

REGEX = r"""
r = [l for l in open("a") if re.search(r"\d$", l)], re.match("a$", "a\n")[0], re.fullmatch("a$", "a\n")
r = re.sub("$", "!", "a\nb\n"), re.findall(r"\d$", "1\n2\n"), re.findall(r"\d$", "1\n2\n", re.M)
r = re.findall(r"[$]\$|[]$]", "$$]\n"), re.compile("a$").pattern, re.findall("(?i)A$", "a\n")
r = re.sub(r"(\w)(\d)(x)?", r"\2\g<1>$1\1a\n\\\t\g<0>\3\.", "a1"), re.sub("(?P<n>a)", r"\g<n>_\1_", "a")
r = re.findall("a*", "baac"), re.sub("x*", "-", "axb"), re.split(r"(\s)*", "a b"), re.sub("a", "$0", "a")
r = re.findall(r"\w+", "a你1", re.A), re.findall(r"(?a)[\d.]+|\W", "１1."), re.findall(r"\ba", "你a", re.A)
r = re.findall("a b # [c\n$", "ab\n", re.X), re.split(",", "a,b,c", maxsplit=1), re.split("(,)", "a,b")
p = re.compile("a$"); r = re.search(p, "a\n")[0], re.sub(r"\s*$", "|", "a \n"), p == re.compile("a$")
from re import search as s; import os, re as x; r = s("a$", "a\n")[0], x.search("a$", "a\n")[0]
i = re.finditer("a", "aa"); next(i); r = len(list(i)), list(filter(re.compile("a").match, "ab"))
"""
LAZY = r"""
f = open("a")¦for i, l in enumerate(f, 1):¦    if l.startswith("id"): break¦r = i, f.read()
f = csv.reader(open("a"))¦for i, row in enumerate(f): break¦r = list(f)
f = open("a"); r = next(l for l in f if l[0] != "#"), f.read()
f = open("a"); r = any("id" in l for l in f), all(l[0] == "2" for l in f), f.read()
f = open("a"); r = list(zip(range(1), f)), list(zip(f, f)), list(zip("a", "b", strict=True)), list(zip())
f = open("a"); r = next(map(str.strip, f)), next(filter(None, f)), f.read()
f = open("a"); g = (l.strip() for l in f); h = (c for l in g for c in l); r = next(h), next(g), f.read()
f = open("a"); r = next(csv.DictReader(l for l in f if l[0] != "#")), f.read()
r = next(n for n in itertools.count() if n > 3)
r = any(1 / n for n in [1, 0]), next((1 / n for n in [1, 0]), 0)
g = (n for n in [1, 2]); z = zip("a", "b"); r = sum(g), sum(g), dict(z), dict(z), list(zip(*["ab", "cd"]))
r = any(open(p).read() for p in "a"), next(open(p).read() for p in "a"), [*(open(p).read() for p in "a")]
r = [any(a == b for a in (1, 2)) for b in (1, 3)], f"{all(n for n in [1])}", sorted(enumerate("ba"))
r = next(m[0] for l in open("a") if (m := re.search("[0-9]", l))), next(reversed([1, 2]))
def f(k):¦    return (a if a in k else 0  # why¦ for a, b in zip(k, k)¦ if b not in [2])¦r = list(f([1, 2]))
"""
OTHERS = """
d = [D("1.10"), D(2), D("7.255")]; r = [f(d) for f in (s.mean, s.median, s.stdev, s.pstdev, s.quantiles)]
d = [D("1.50"), D("2.50"), D("3.50")]; r = s.mean(d), s.variance(d), s.pvariance(iter(d)), s.stdev(d)
from statistics import mean, stdev; r = mean([1, 2]), mean([D(1), 2]), stdev([1, 2.5]), s.fmean([D(1)])
d = [D(1), D(2)]; r = s.pvariance(d, D(0)), s.stdev(d, xbar=s.mean(d))
import glob; r = glob.glob("*/"), glob.glob("**/", recursive=True), glob.glob("d/")
"""
IMPORTS = "import csv, itertools, re, statistics as s\nfrom decimal import Decimal as D\n"


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("line", [line for line in (REGEX + LAZY + OTHERS).split("\n") if line])
def test_the_value_is_cpythons(tree, coder, monkeypatch, line):
    tree.fill({"a": "# c\nid,v\n1,5\n2,7\n", "d": None})
    code, names = IMPORTS + line.replace("¦", "\n"), {}
    shown = coder(tree.workspace()).text(f"{code}\nrepr(r)")
    monkeypatch.chdir(tree.root)
    exec(code, names)
    assert shown == repr(names["r"])
