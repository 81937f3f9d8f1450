"""Paths that are not quite what the model meant."""

import pytest


@pytest.mark.claim(id="PATH-2")
@pytest.mark.parametrize(("stored", "typed"), [("第3季度", "第 3 季度"), ("销售 Q1 汇总", "销售Q1汇总")])
def test_spaces_between_chinese_and_latin_lead_to_the_existing_name(tree, stored, typed):
    tools = tree.fill({f"{stored}/{stored}.md": "x"}).tools()
    assert tools.read_file(path=f"{typed}/{typed}.md").text == "1\tx"
    assert tools.write_file(path=f"{typed}/a.md", content="").details["path"] == f"{stored}/a.md"
    assert tools.move_file(source=stored, destination=typed).ok
    assert sorted(tree.snapshot()) == [typed, f"{typed}/a.md", f"{typed}/{stored}.md"]


def test_two_such_names_are_not_chosen_between(tree):
    tools = tree.fill({"第3季度": None, "第 3季度": None}).tools()
    assert "Did you mean" in tools.write_file(path="第 3 季度/a.md", content="").text
    assert tools.write_file(path="第 3季度/a.md", content="").details["path"] == "第 3季度/a.md"


@pytest.mark.claim(id="SECRET-1")
def test_spaces_do_not_lead_past_a_rule(tree):
    tools = tree.fill({"第3季度/a.md": "x"}).tools(deny=["第3季度/"])
    result = tools.read_file(path="第 3 季度/a.md")
    assert result.code == "file.not_found" and "Did you mean" not in result.text


@pytest.mark.parametrize(
    "path",
    ["file:///tmp/a", "file:/a", "s3://b/a", "$HOME/a", "$home/a", "${HOME}/a", "$(pwd)/a", "$env:TEMP/a",
     "%USERPROFILE%/a", "%ProgramFiles(x86)%/a", "~alice/a", "$OUT"],
)  # fmt: skip
def test_a_url_or_a_variable_does_not_become_a_folder(tree, path):
    tools = tree.fill({"f": ""}).tools()
    assert tools.write_file(path=path, content="").code == "path.invalid"
    assert tools.move_file(source="f", destination=path).code == "path.invalid"
    assert tree.snapshot() == {"f": b""}


@pytest.mark.claim(id="PATH-2")
@pytest.mark.parametrize(
    "path", ["$id/route.tsx", "routes/$ID/a", "$A.txt", "~$a.docx", "~a.tmp", "100%/a", "a: b/c", "./$HOME/a"]
)
def test_names_that_only_resemble_one_are_written(tree, path):
    assert tree.tools().write_file(path=path, content="").ok


def test_a_typo_in_a_large_folder_gets_the_near_name_or_none(tree, monkeypatch):
    tools = tree.tools()
    monkeypatch.setattr("os.listdir", lambda _: [f"report_{n:06}.txt" for n in range(100_000)])
    assert tools.read_file(path="reprot_073512.txt").text.endswith('Did you mean "report_073512.txt"?')
    assert 'Did you mean "report_073512.txt"' in tools.read_file(path="Report_073512.md").text
    assert "Did you mean" not in tools.read_file(path="reprot_073512.md").text
