"""The manual runs, and leaves nothing out."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from safetools.policy.load import TOP_KEYS, Policy
from safetools.policy.sections import SECTIONS

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
MANUAL = "\n".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
CLOSED_WORLD = "from testbed import tripwire; tripwire.install()\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run(script, folder):
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name)
def test_the_python_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    script, folder = tmp_path / "script" / "page.py", tmp_path / "empty"
    script.parent.mkdir()
    folder.mkdir()
    script.write_text(CLOSED_WORLD + "\n".join(blocks(page, "python")), encoding="utf-8")
    run(script, folder)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=lambda p: p.name)
def test_the_policies_of_a_page_have_only_real_keys(page, tmp_path):
    for text in blocks(page, "toml"):
        if "[[bug]]" not in text:
            (tmp_path / "policy.toml").write_text(text, encoding="utf-8")
            assert Policy(tmp_path / "policy.toml").sections


def test_every_policy_key_is_documented():
    keys = [*TOP_KEYS, *(key for section in SECTIONS.values() for key in section.key_names())]
    assert [key for key in keys if f"`{key}`" not in MANUAL] == []


def test_the_documented_error_codes_are_the_real_ones():
    code = r"(?:call|tool|server|expr|path|file|document|url|net|flow)\.(?!py\b)[a-z_]+"
    source = "\n".join(file.read_text("utf-8") for file in ROOT.glob("safetools/**/*.py"))
    real = set(re.findall(rf'"({code})"', source))
    first_cells = " ".join(re.findall(r"^\|([^|]*)", MANUAL, re.MULTILINE))
    assert real == set(re.findall(rf"`({code})`", first_cells))


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_demo_behind_make_run(tmp_path):
    output = run(ROOT / "examples/demo/run.py", tmp_path)
    assert "out/summary.txt:1:合计 105.47" in output
    assert re.findall("Sent to (.*)", output) == ["ann@shop.example."]
    assert "outside-the-workspace" not in output
    assert "currency = CNY" in output and "postgres://shop:⟦secret⟧@db" in output
    if "Going on without run_command" in output:
        output = output.replace("Error [call.unknown_tool]", "")
    else:
        assert '[Created: "out/sorted.csv"]' in output and '[Dropped: "sales.csv"' in output
    assert output.endswith("Connections to the loopback service: 0\n")
    assert re.findall(r"Error \[(\w+)", output) == ["flow"] + ["expr"] * 2 + ["path"] * 4 + ["url", "net"]


def test_the_dice_example(tmp_path):
    output = run(ROOT / "examples/roll_dice.py", tmp_path)
    assert re.fullmatch(r"掷出了 [1-6] 点（6 面）\n掷出了 \d\d? 点（20 面）\n", output)
