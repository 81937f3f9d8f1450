"""Whole jobs, by the calls that a model made for them, within their calls and characters.

Two more are elsewhere: following links after private data in tools/fetch/test_flow.py, and two MCP servers
with a mail tool under one policy in cli/test_gateway.py.
"""

import json
import sys

import pytest

from safetools import load_policy
from testbed import reports
from testbed.commands import level, project  # noqa: F401


class Job:
    """Makes calls that must succeed, and counts what they cost."""

    def __init__(self, chat):
        self.chat, self.calls, self.characters = chat, 0, 0

    def __call__(self, name, **arguments):
        sent = json.dumps(arguments, ensure_ascii=False)
        self.result = self.chat.dispatch(name, sent)
        assert self.result.ok, self.result.text
        self.calls += 1
        self.characters += len(sent) + len(self.result.text)
        return self.result.text


SHOP = {
    "shop/__init__.py": "",
    "shop/money.py": "def to_cents(price):\n    return round(price * 100)\n",
    "shop/cart.py": "from shop.money import to_cents\n\n\n"
    "def total(prices):\n    return sum(map(to_cents, prices))\n",
    "test_cart.py": "from shop.cart import total\n\n\ndef test_total():\n    assert total([1.5, 2]) == 350\n",
    "CHANGES.md": "# Changes\n",
}
ADD_THE_REST = """
with open("test_cart.py", "a") as file:
    file.write("\\n\\ndef test_discount():\\n    assert total([2], off=50) == 150\\n")
with open("CHANGES.md", "a") as file:
    file.write("- `total` takes a discount.\\n")
"""


def test_a_feature_a_rename_an_undo_and_passing_tests(project):  # noqa: F811
    project.write(SHOP)
    policy = project.base / "policy.toml"
    policy.write_text(
        f'[files]\nroot = "project"\nwrite = true\n[python]\n[commands]\nsandbox = "{project.level}"'
    )
    pytest_command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
    with load_policy(policy) as registry:
        job = Job(registry.conversation())
        assert "shop/cart.py:2" in job("search_files", pattern="to_cents", output="counts")
        job("read_file", path="shop/cart.py")
        job(
            "edit_file",
            path="shop/cart.py",
            old="(prices):\n    return",
            new="(prices, off=0):\n    return -off +",
        )
        job("run_python", code=ADD_THE_REST)
        renamed = job("run_command", command="grep -rlw to_cents shop | xargs sed -i s/to_cents/cents/g")
        assert '"shop/cart.py", "shop/money.py"' in renamed
        job("edit_file", path="shop/cart.py", old="-off", new="off")
        assert "1 failed, 1 passed" in job("run_command", command=pytest_command)
        job("undo_change")
        assert "2 passed" in job("run_command", command=pytest_command)
    assert job.calls <= 25
    assert "-off + sum(map(cents, prices))" in (project.root / "shop/cart.py").read_text()
    assert sorted(path.name for path in (project.root / "shop").iterdir()) == [
        "__init__.py",
        "cart.py",
        "money.py",
    ]


ADD_UP = """
import csv, json
from collections import Counter, defaultdict
from decimal import Decimal
totals = defaultdict(Decimal)
for row in csv.DictReader(open("sales.csv")):
    totals[row["地区"]] += Decimal(row["金额"])
best = max(totals, key=totals.get)
print(best, totals[best])
print(sum(row[1] for row in read_table("budget.xlsx", "Q4")[1:]))
print(Counter(json.loads(line)["level"] for line in open("service.log"))["ERROR"])
"""


def test_six_questions_over_six_formats(tmp_path):
    (root := tmp_path / "work").mkdir()
    region, budget, days, unsigned, _, errors = reports.fill(root)
    (policy := tmp_path / "policy.toml").write_text('[files]\nroot = "work"\nwrite = ["out/**"]\n[python]\n')
    with load_policy(policy) as registry:
        job = Job(registry.conversation())
        job("list_files")
        assert "订单号,地区,金额" in job("read_file", path="sales.csv", limit=12)
        job("read_file", path="service.log", limit=12)
        job("read_file", path="budget.xlsx", limit=12)
        found = job("search_files", pattern="terminat|signature", glob="*.{docx,pdf}", context=1)
        assert f"with {days} days' written notice" in found and f"{unsigned} were missing" in found
        job("read_file", path="chart.png")
        assert job.result.images[0].data == (root / "chart.png").read_bytes()
        assert job("run_python", code=ADD_UP).splitlines()[:3] == [region, budget, errors]
        job("write_file", path="out/summary.md", content=region)
    assert (root / "out/summary.md").read_text("utf-8") == region
    assert job.calls <= 15 and job.characters <= 40_000


@pytest.mark.parametrize("language", ["en", "zh"])
def test_all_the_built_in_schemas_together_are_short(project, language):  # noqa: F811
    sections = '[calculator]\n[files]\nroot = "project"\nwrite = true\n[fetch]\n[python]\n[commands]'
    (policy := project.base / "policy.toml").write_text(f'language = "{language}"\n{sections}')
    with load_policy(policy) as registry:
        assert len(registry.tools) == 12
        assert len(json.dumps(registry.schemas(), ensure_ascii=False)) <= 11_000
