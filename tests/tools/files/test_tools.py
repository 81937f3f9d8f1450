import json
import os
import pickle
import re
import subprocess
import sys

import pytest

from safetools import ConfigError, Registry, ToolError
from safetools.adapters.formats import schemas
from safetools.tools.files import file_tools


def effects(tools):
    return {tool.name: set(tool.effects) for tool in tools}


def test_which_tools_are_offered_and_their_effects(tree):
    reading = {name: {"private"} for name in ("read_file", "list_files", "search_files")}
    writing = {
        name: {"writes"} for name in ("write_file", "edit_file", "move_file", "delete_file", "undo_change")
    }
    assert effects(file_tools(tree.root)) == effects(file_tools(tree.root, write=[])) == reading
    assert effects(file_tools(tree.root, write=True)) == {
        **reading,
        **writing,
        "edit_file": {"writes", "private"},
    }
    public = file_tools(tree.root, write=["*"], private=False)
    assert effects(public) == {**{name: set() for name in reading}, **writing}


@pytest.mark.parametrize("language", ["en", "zh"])
def test_descriptions_state_the_limits_and_hold_a_valid_example(tree, language):
    tools = file_tools(tree.root, write=["out/**"], max_file_bytes=1234, timeout=7, language=language)
    described = {tool.name: tool.description for tool in tools}
    assert "1,234" in described["write_file"] and "out/**" in described["write_file"]
    assert " 7 " in described["search_files"] and "20,000" in described["read_file"]
    for tool in tools:
        texts = [tool.description, *(x["description"] for x in tool.parameters["properties"].values())]
        assert {bool(re.search("[一-龥]", text)) for text in texts} == {language == "zh"}
        example = json.loads(re.search(r'\{(".*)?\}$', tool.description)[0])
        assert not (Registry([tool]).dispatch(tool.name, example).code or "").startswith(("call.", "tool."))


def test_all_eight_schemas_are_short(tree):
    assert len(json.dumps(schemas(Registry(file_tools(tree.root, write=True)), "anthropic"))) <= 6_000


@pytest.mark.parametrize("wrong", [{"language": "fr"}, {"private": "no"}])
def test_wrong_settings(tree, wrong):
    with pytest.raises(ConfigError, match=next(iter(wrong))):
        file_tools(tree.root, **wrong)


def test_tools_pickle_with_their_rules(tree):
    tree.fill({"a": "x", "b": "x", "c": "x"})
    tools = pickle.loads(pickle.dumps(file_tools(tree.root, deny=["b"], protect=[tree.root / "c"])))
    assert Registry(tools).call("list_files", "{}") == "a"


def test_half_a_character_is_not_written(tree):
    write_file = next(tool for tool in file_tools(tree.root, write=True) if tool.name == "write_file")
    with pytest.raises(ToolError, match="at character 2"):
        write_file.func(path="f", content="a\ud83d")
    assert tree.snapshot() == {}


def test_the_call_log_holds_no_file_content(tree):
    log = tree.root / "calls.jsonl"
    registry = Registry(file_tools(tree.root, write=True, protect=[log]), log=log)
    assert registry.dispatch("write_file", {"path": "f", "content": "first-text"}).ok
    assert registry.dispatch("edit_file", {"path": "f", "old": "first-text", "new": "second-text"}).ok
    assert "-text" not in log.read_text()


@pytest.mark.claim(id="SECRET-1")
def test_names_and_rules_hold_in_an_ascii_locale(tree):
    tree.fill({"工资.txt": "x", "报告.txt": "x"})
    code = """
from safetools import Registry, file_tools
call = Registry(file_tools(".", deny=["工资*"])).dispatch
codes = [call("read_file", {"path": path}).code for path in ("报告.txt", "工资.txt")]
print(ascii([call("list_files", {}).text, *codes]))
"""
    environment = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    options = {"cwd": tree.root, "env": {**os.environ, **environment}, "capture_output": True}
    done = subprocess.run([sys.executable, "-"], input=code.encode(), **options)
    assert done.stdout.decode().strip() == ascii(["报告.txt", None, "path.denied"]), done.stderr


def test_building_the_tools_imports_no_heavy_library(tree):
    code = (
        "import sys; from safetools.tools.files import file_tools; file_tools('.', write=True);"
        "print({'re2', 'pathspec', 'turbohtml', 'chardet', 'ctypes', 'fcntl'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tree.root, capture_output=True, text=True)
    assert done.stdout == "set()\n", done.stderr


@pytest.mark.claim(id="SECRET-2")
def test_a_registry_hides_its_log_from_the_file_tools(tree):
    tree.fill({"logs/other.txt": "read_file", "mine.txt": "read_file"})
    made = file_tools(tree.root, write=True, protect=[tree.root / "mine.txt"])
    first = Registry(made, log=tree.root / "logs/calls.jsonl")
    copies = pickle.loads(pickle.dumps(made))
    second = Registry(copies, log=tree.root / "logs/more.jsonl")
    assert first.dispatch("read_file", {"path": "logs/calls.jsonl"}).code == "path.secret"
    for path in ("logs/calls.jsonl", "logs/more.jsonl", "mine.txt"):
        for name in ("read_file", "delete_file"):
            assert second.dispatch(name, {"path": path}).code == "path.secret"
    assert second.dispatch("move_file", {"source": "logs", "destination": "old"}).code == "path.read_only"
    assert second.call("search_files", {"pattern": "read_file"}) == "logs/other.txt:1:read_file"
