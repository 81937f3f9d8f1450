import importlib
import site
import sys
import types

import pytest

from safetools.errors import Refused
from testbed.tree import SECRET, Link


@pytest.mark.claim(id="SECRET-1")
@pytest.mark.parametrize(
    "path", [".env", "notes", "hop", "keys/config", ".env.prod", "sub/../.env", ".env.none"]
)
def test_a_secret_is_refused_by_the_name_asked_and_the_name_resolved(tree, path):
    tree.fill(
        {".env": SECRET, ".ssh/config": SECRET, "sub/real": "x", "notes": Link(".env"), "hop": Link("notes")}
    )
    tools = tree.fill({"keys": Link(".ssh"), ".env.prod": Link("sub/real")}).tools()
    before = tree.snapshot()
    results = [
        tools.read_file(path=path),
        tools.list_files(path=path),
        tools.search_files(pattern="s", path=path),
        tools.write_file(path=path, content="x", overwrite=True),
        tools.edit_file(path=path, old="s", new="x"),
    ]
    assert {result.code for result in results} == {"path.secret"}
    assert tree.snapshot() == before


@pytest.mark.claim(id="SECRET-1")
def test_secrets_are_in_no_listing_search_or_suggestion(tree):
    tree.fill(
        {".env": SECRET, "a/id_rsa": SECRET, ".aws/config": SECRET, "private/x": SECRET, "a/ok": "fine"}
    )
    tools = tree.tools(deny=["private/"])
    assert tools.list_files().text == "a/\na/ok"
    assert tools.search_files(pattern=SECRET).text == "[No matches.]"
    hidden, absent = (tools.search_files(pattern=SECRET, glob=glob).text for glob in (".env", ".none"))
    assert hidden == absent.replace(".none", ".env") and hidden.startswith("[No file fits")
    assert tools.list_files(path="private").code == "path.denied"
    for near in ("env", "a/id_rs", "privat"):
        assert "Did you mean" not in tools.read_file(path=near).text
    assert tools.write_file(path="new/.ssh/authorized_keys", content="x").code == "path.secret"


@pytest.mark.claim(id="SECRET-1")
def test_rules_follow_the_name_asked_below_a_link(tree):
    tree.fill(
        {"store/gcloud/token": SECRET, "store/ok": "x", ".config": Link("store"), "vault": Link("store")}
    )
    tools = tree.tools(deny=["vault/"])
    assert tools.read_file(path=".config/gcloud/token").code == "path.secret"
    assert tools.list_files(path=".config").text == "store/ok"
    assert "Did you mean" not in tools.read_file(path=".config/gclou").text
    assert tools.list_files(path="vault").code == "path.denied"


@pytest.mark.claim(id="SECRET-3")
@pytest.mark.claim(id="SECRET-5")
def test_writes_are_judged_by_both_names(tree):
    tree.fill({".git/HEAD": "x", "out/git": Link("../.git"), "out/src": Link("../src"), "src/a": "x"})
    tree.fill({"out/ci/workflows": None, ".github": Link("out/ci"), "shortcut": Link("out")})
    before = tree.snapshot()
    everything, only_out = tree.tools(), tree.tools(write=["out/**"])
    assert everything.read_file(path=".git/HEAD").ok
    for path in ("out/git/HEAD", ".github/workflows/a.yml"):
        assert everything.write_file(path=path, content="", overwrite=True).code == "path.read_only"
    assert everything.edit_file(path=".git/HEAD", old="x", new="y").code == "path.read_only"
    assert everything.delete_file(path=".git/HEAD").code == "path.read_only"
    for path in ("out/src/b", "shortcut/b"):
        assert only_out.write_file(path=path, content="").code == "path.not_writable"
    assert only_out.move_file(source="src/a", destination="out/a").code == "path.not_writable"
    assert tree.snapshot() == before


@pytest.mark.claim(id="SECRET-6")
@pytest.mark.parametrize(
    ("source", "destination", "code"),
    [
        (".env", "plain", "path.secret"),
        ("plain.txt", ".env.local", "path.secret"),
        ("plain.txt", ".bashrc", "path.read_only"),
        ("repo/.git", "x", "path.read_only"),
        ("repo", "x", "path.read_only"),
        ("app", "x", "path.secret"),
        (".docker", "x", "path.secret"),
        ("data", "x", "path.denied"),
        ("staged", ".github", "path.read_only"),
        ("link", ".github", "path.read_only"),
        ("holder", "home", "path.read_only"),
    ],
)
def test_a_move_is_judged_at_both_ends_and_all_below(tree, source, destination, code):
    tree.fill({".env": SECRET, "plain.txt": "x", "repo/.git/HEAD": "x", "app/deep/id_rsa": SECRET})
    tree.fill({".docker/config.json": SECRET, "data/pay/x": SECRET, "staged/workflows/a.yml": "x"})
    before = tree.fill({"link": Link("staged"), "holder/.github": Link("../staged")}).snapshot()
    result = tree.tools(deny=["/data/pay"]).move_file(source=source, destination=destination)
    assert result.code == code and "id_rsa" not in result.text
    assert tree.snapshot() == before


@pytest.mark.claim(id="SECRET-2")
def test_the_hosts_own_files_are_secret_under_every_spelling(tree):
    tree.fill(
        {"conf/real.toml": SECRET, "hop.toml": Link("conf/real.toml"), "var": None, "logs": Link("var")}
    )
    tree.add_outside(lambda folder: (folder / "policy.toml").symlink_to(tree.root / "hop.toml"))
    tools = tree.tools(protect=[tree.outside / "policy.toml", tree.root / "logs/calls.jsonl"])
    for path in ("conf/real.toml", "hop.toml", "logs/calls.jsonl", "var/calls.jsonl"):
        assert tools.read_file(path=path).code == "path.secret"
        assert tools.write_file(path=path, content="", overwrite=True).code == "path.secret"
        assert tools.delete_file(path=path).code == "path.secret"
    for path in ("logs", "var", "conf"):
        assert tools.move_file(source=path, destination="x").code == "path.read_only"
    assert tools.search_files(pattern=SECRET).text == "[No matches.]"
    assert tools.write_file(path="logs/other.txt", content="").ok


@pytest.mark.claim(id="SECRET-4")
def test_sys_path_is_looked_at_for_each_change(tree, monkeypatch):
    tools = tree.tools()
    assert tools.write_file(path="early.py", content="").ok
    monkeypatch.chdir(tree.root)
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    result = tools.write_file(path="re2.py", content="")
    assert (result.code, result.details["rule"]) == ("path.read_only", "python-modules")
    assert "my-scripts/" in result.text
    assert tools.write_file(path="my-scripts/zstd.py", content="").ok
    assert tools.write_file(path="out/report.md", content="").ok
    assert tools.move_file(source="my-scripts", destination="backports").code == "path.read_only"
    assert tools.move_file(source="out/report.md", destination="re2.py").code == "path.read_only"
    assert tree.tools(lift=["python-modules"]).edit_file(path="my-scripts/zstd.py", old="a", new="").code == (
        "file.no_match"
    )
    assert tree.tools(lift=["python-modules"]).delete_file(path="early.py").ok


@pytest.mark.claim(id="SECRET-4")
def test_a_root_below_sys_path(tree, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tree.root.parent), *sys.path])
    importlib.invalidate_caches()
    tools = tree.tools()
    assert tools.write_file(path="hello.py", content="").ok
    assert tools.write_file(path="__init__.py", content="").code == "path.read_only"
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "ws", importlib.util.module_from_spec(importlib.util.find_spec("ws")))
        assert tools.write_file(path="plugin.py", content="").code == "path.read_only"
    tree.fill({"__init__.py": ""})
    assert tools.write_file(path="plugin.py", content="").code == "path.read_only"


@pytest.mark.claim(id="SECRET-4")
def test_the_environment_and_editable_installs(tree, monkeypatch):
    package = types.ModuleType("editable")
    package.__path__, package.__file__ = [str(tree.root / "src/editable")], "__init__.py"
    monkeypatch.setitem(sys.modules, "editable", package)
    monkeypatch.setattr(sys, "prefix", str(tree.root / ".venv"))
    tools = tree.tools(lift=["dependencies"])  # which would refuse these by name
    assert tools.write_file(path="src/editable/lazy.py", content="").details["rule"] == "python-modules"
    assert tools.write_file(path=".venv/bin/activate", content="").details["rule"] == "python-environment"
    monkeypatch.setattr(sys, "prefix", str(tree.root))
    assert tools.write_file(path="bin/activate", content="").details["rule"] == "python-environment"
    assert tools.write_file(path="src/a.txt", content="").ok


def test_a_deleted_current_folder_does_not_stop_writes(tree, monkeypatch):
    tools = tree.fill({"gone": None}).tools()
    monkeypatch.chdir(tree.root / "gone")
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    assert tools.delete_file(path="gone").ok
    assert tools.write_file(path="a", content="").ok


def test_check_explains_a_spelling_without_following_it(tree):
    workspace = tree.fill({"out/link": Link("../..")}).workspace(write=["out/**"])
    workspace.check("out/link/missing", write=True)
    workspace.check("a")
    with pytest.raises(Refused, match="may not be changed"):
        workspace.check("a", write=True)


@pytest.mark.claim(id="SECRET-1")
def test_a_token_in_a_remotes_address_stays_hidden(tree):
    tools = tree.fill({".git/config": f"url = https://{SECRET}@example.com/a", ".git/HEAD": "main"}).tools()
    assert tools.read_file(path=".git/config").details["rule"] == "git-credentials"
    assert tools.search_files(pattern=".", path=".git").text == ".git/HEAD:1:main"


@pytest.mark.claim(id="SECRET-1")
def test_a_folder_is_not_judged_as_a_file(tree):
    tree.fill({"docs/a.md": "x", "docs/b.txt": SECRET, "kubeconfig": SECRET, "pkg/kubeconfig/a.go": "x"})
    only_notes = tree.tools(deny=["*", "!*/", "!*.md"])
    assert only_notes.list_files(path="docs").text == "docs/a.md"
    for path in ("docs/b.txt", "docs/missing.txt"):
        assert only_notes.read_file(path=path).code == "path.denied"
    tools = tree.tools()
    assert tools.list_files(path="pkg/kubeconfig").text == "pkg/kubeconfig/a.go"
    assert tools.read_file(path="kubeconfig").code == "path.secret"
    assert tools.move_file(source="kubeconfig/", destination="x").code == "path.secret"
    assert tools.read_file(path="kubeconfig/").code == "path.secret"


def load_host(tree, monkeypatch, source):
    """The host's own module, beside the root."""
    tree.add_outside(lambda folder: (folder.parent / "app.py").write_text(source))
    module = types.ModuleType("app")
    module.__file__ = str(tree.root.parent / "app.py")
    monkeypatch.setitem(sys.modules, "app", module)
    monkeypatch.setattr(sys, "path", [str(tree.root.parent), *sys.path])


@pytest.mark.claim(id="SECRET-4")
@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("from ws import report", "path.read_only"),
        ("from ws.report import run", "path.read_only"),
        ("import json, ws.report as report", "path.read_only"),
        # In two pieces, since this file is host code too.
        ("return importlib.import_module(f'w" + "s.{name}')", "path.read_only"),
        ("import wsgiref  # reads from ws", None),
        ("from app import ws", None),
        ("return file_tools('ws')", None),
    ],
)
def test_a_plain_folder_that_the_host_imports_later(tree, monkeypatch, line, code):
    load_host(tree, monkeypatch, f"def later(name):\n    {line}\n")
    assert tree.tools().write_file(path="report.py", content="").code == code


@pytest.mark.claim(id="SECRET-4")
def test_places_that_python_reads_and_sys_path_does_not_show(tree, monkeypatch):
    finder, by_path, linked = map(types.ModuleType, ("__editable___a_1_finder", "by_path", "linked"))
    finder.MAPPING = {"lazy": str(tree.root / "lazy"), "single": str(tree.root / "single")}
    by_path.__file__ = str(tree.root / "conf/settings.py")
    tree.fill({"real": None}).add_outside(lambda folder: (folder / "linked").symlink_to(tree.root / "real"))
    linked.__path__, linked.__file__ = [str(tree.outside / "linked")], "__init__.py"
    for module in (finder, by_path, linked):
        monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tree.outside)])
    monkeypatch.setattr(site, "USER_SITE", str(tree.root / ".local/site-packages"))
    tools = tree.tools()
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "pycache_prefix", str(tree.root / "cache"))
    paths = "lazy/a.py single.py conf/settings.py real/a.py .local/site-packages/a.pth".split()  # noqa: SIM905
    paths.append(f"cache{tree.outside}/a.pyc")
    assert tools.write_file(path="cache/notes.txt", content="").ok
    assert [path for path in paths if tools.write_file(path=path, content="").ok] == []
    assert tools.write_file(path="conf/other.py", content="").ok
