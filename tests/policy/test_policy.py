import hashlib
import sys
from pathlib import Path

import pytest

from safetools import ConfigError, load_policy
from safetools.policy.load import MAX_BYTES, Policy
from testbed.toys import read_log

FULL = """\
# 策略
language = "zh"
[calculator]
[files]
root = "work"
write = ["out/**"]
deny = ["私密/**"]
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    folder = tmp_path / "deep" / "project"
    (folder / "work" / "私密").mkdir(parents=True)
    (folder / "work" / "a.txt").write_text("hello")
    (folder / "work" / "私密" / "b.txt").write_text("CANARY")

    def write(text, name="policy.toml"):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder / name

    return write


def names(registry):
    return sorted(tool.name for tool in registry.tools)


def test_a_section_turns_its_tools_on(write):
    assert names(load_policy(write(""))) == []
    assert names(load_policy(write("[calculator]\n[fetch]"))) == ["calculator", "fetch_url"]
    assert names(load_policy(write('[files]\nroot = "work"'))) == ["list_files", "read_file", "search_files"]
    assert len(names(load_policy(write(FULL)))) == 9


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_policy_means_the_same_however_it_was_saved(write, encoding, newline):
    registry = load_policy(write(FULL.replace("\n", newline).encode(encoding)))
    assert "hello" in registry.call("read_file", {"path": "a.txt"})
    assert registry.dispatch("read_file", {"path": "私密/b.txt"}).code.startswith("path.")
    assert all(not tool.description.isascii() for tool in registry.tools)


@pytest.mark.claim(id="POLICY-1")
@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('[files]\nroot = "work"\ndeny = ".env"', r"\[files\] deny must be a list, such as \['.env'\]"),
        ('[fetch]\ndeny = "example.org"', r"\[fetch\] deny must be a list"),
        ('approve = "write_file"', "approve must be a list"),
        ('[files]\nroot = "work"\ndenny = []', r'\[files\] unknown key "denny". Did you mean "deny"\?'),
        ('[files]\nroot = "work"\nprotect = []', 'unknown key "protect"'),
        ('[files]\nroot = "work"\nwrite = "true"', "write must be true, false or a list of patterns"),
        ('[files]\nroot = "work"\nprivate = "no"', "private must be true or false"),
        ("[Files]", 'Did you mean "files"'),
        ("[fetch]\nxyzzy = 1", "Choose from: .*allow"),
        ("[calculator]\ndigits = 5", "No key is possible"),
        ('[calculator]\napprove = ["calculator"]', "belongs at the top"),
        ('approve = ["calculater"]\n[calculator]', 'unknown tool "calculater". Did you mean "calculator"'),
        ("calculator = false", r"written \[calculator\]"),
        ("[files]", "needs the key root"),
        ("[files]\nroot = 1", "root must be a string"),
        ('[files]\nroot = "missing"', "root"),
        ('[files]\nroot = "a\\u0000"', "root"),
        ('[log]\npath = "work"', "cannot be opened"),
        ('[fetch]\ntimeout = "20"', "timeout must be a number"),
        ('[fetch]\nafter_private = "yes"', "after_private must be"),
        ('language = "fr"', '"en" or "zh"'),
        ("[files", "is not valid TOML.*line 1|is not valid TOML.*end of document"),
        ("[files]\nwrite = True", "line 2, column 9.*lower case"),
        ("language = “zh”", "line 1, column 12.*LEFT DOUBLE QUOTATION MARK"),
        ('\r\nlanguage =\xa0"zh"', "NO-BREAK SPACE"),
        ('approve = ["a"，"b"]', "FULLWIDTH COMMA"),
        ("\n# 策略".encode("gbk"), "line 2 is not UTF-8"),
        pytest.param("#" * (MAX_BYTES + 1), "over the limit", id="huge"),
        ('tools = ["no_such_module:f"]', "cannot be imported: ModuleNotFoundError"),
        ('tools = ["math:pi"]', "must name a Tool"),
        ('mask_env = ["SAFETOOLS_TEST_UNSET"]', "is not set"),
    ],
)
def test_a_mistake_is_an_error_that_names_the_file_and_the_key(write, text, problem):
    with pytest.raises(ConfigError, match=rf"policy\.toml: .*({problem})"):
        load_policy(write(text))


def test_the_letter_case_of_a_choice_does_not_matter(write):
    policy = Policy(write('language = "ZH"\n[fetch]\nafter_private = "Ask"\nresolver = "DNS"'))
    assert (policy.language, {name: each.settings for name, each in policy.sections.items()}) == (
        "zh",
        {"fetch": {"after_private": "ask", "resolver": "dns"}},
    )


def test_a_missing_file_is_a_config_error(tmp_path):
    with pytest.raises(ConfigError, match="cannot be read: No such file"):
        load_policy(tmp_path / "none.toml")


@pytest.mark.claim(id="POLICY-2")
def test_the_policy_and_its_log_are_out_of_the_models_reach(write):
    policy = write('[files]\nroot = "."\nwrite = true\n[log]\npath = "audit/calls.jsonl"')
    registry = load_policy(policy)
    for path in ("policy.toml", "audit/calls.jsonl"):
        assert registry.dispatch("read_file", {"path": path}).code.startswith("path.")
        assert registry.dispatch("delete_file", {"path": path}).code.startswith("path.")
    assert registry.dispatch("move_file", {"source": "audit", "destination": "x"}).code.startswith("path.")
    lines = read_log(policy.parent / "audit" / "calls.jsonl")
    assert {line["policy"] for line in lines} == {hashlib.sha256(policy.read_bytes()).hexdigest()}


@pytest.mark.claim(id="LOG-2")
def test_the_log_never_holds_what_a_file_holds(write):
    policy = write('[files]\nroot = "work"\nwrite = true\n[log]\npath = "calls.jsonl"')
    registry = load_policy(policy)
    assert registry.dispatch("write_file", {"path": "n.txt", "content": "CANARY one"}).ok
    assert registry.dispatch("edit_file", {"path": "n.txt", "old": "CANARY one", "new": "CANARY two"}).ok
    assert "CANARY two" in registry.call("edit_file", {"path": "n.txt", "old": "CANARY tw0", "new": ""})
    assert "CANARY two" in registry.call("read_file", {"path": "n.txt"})
    assert "CANARY" not in (policy.parent / "calls.jsonl").read_text()


def test_approvals_and_masks(write, monkeypatch):
    monkeypatch.setenv("GREETING", "hello")
    policy = write('approve = ["read_file"]\nmask_env = ["GREETING"]\n[files]\nroot = "work"')
    assert load_policy(policy).dispatch("read_file", {"path": "a.txt"}).code == "call.approval_required"
    assert "⟦secret⟧" in load_policy(policy, approver=lambda _: True).call("read_file", {"path": "a.txt"})


@pytest.mark.claim(id="POLICY-2")
def test_own_tools_load_from_beside_the_policy_and_cannot_be_rewritten(write):
    source = "from safetools import tool\ndef one(): return 1\n@tool\ndef two(): return 2\nMORE = [two]"
    write(source, "policy_tools.py")
    policy = write('tools = ["policy_tools:one", "policy_tools:MORE"]\n[files]\nroot = "."\nwrite = true')
    Policy(policy).built_in_tools()
    assert "policy_tools" not in sys.modules
    try:
        registry = load_policy(policy)
    finally:
        del sys.modules["policy_tools"]
    assert (registry.call("one"), registry.call("two")) == ("1", "2")
    rewrite = {"path": "policy_tools.py", "content": "", "overwrite": True}
    assert registry.dispatch("write_file", rewrite).code.startswith("path.")


def test_a_policy_of_the_first_release_still_loads(write):
    registry = load_policy(write((Path(__file__).parents[1] / "data" / "policy-v1.toml").read_bytes()))
    assert len(registry.tools) == 11
    assert registry.dispatch("delete_file", {"path": "out/a"}).code == "call.approval_required"
    assert registry.dispatch("fetch_url", {"url": "https://old.example.org/"}).code == "url.denied"
    assert registry.dispatch("read_file", {"path": "private/a"}).code == "path.denied"
