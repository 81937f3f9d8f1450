"""Every change can be taken back, exactly, and the store stays within its bounds."""

import contextlib
import errno
import itertools
import json
import os
import pickle
import stat
import subprocess
import time

import pytest

from safetools import ConfigError, ToolError, Workspace
from safetools.gates.workspace import changes, journal
from testbed.faults import halted_at, killed_at, without_hard_links
from testbed.services import program
from testbed.tree import Link, Tools

START = {
    "d/f": "old\n",
    "d/e": None,
    "link": Link("d/f"),
    "e\u0301": "1",
    "a b": "2",
    "a\u00a0b": "3",
    "x\ny": "4",
}
CHANGES = {
    "create": lambda w: w.write("n/m/f", b"new"),
    "overwrite": lambda w: w.write("link", b"new", overwrite=True),
    "overwrite with the same": lambda w: w.write("d/f", b"old\n", overwrite=True),
    "edit": lambda w: w.edit("d/f", lambda file: b"new"),
    "delete a file": lambda w: w.delete("d/f"),
    "delete a link": lambda w: w.delete("link"),
    "delete a folder": lambda w: w.delete("d/e"),
    "delete a twin": lambda w: w.delete("a b"),
    "delete an odd name": lambda w: w.delete("x\ny"),
    "move a file": lambda w: w.move("x\ny", "n/f"),
    "move a folder": lambda w: w.move("d", "n/m/d"),
    "respell": lambda w: w.move("e\u0301", "é"),
}
every_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
restores, spares, bounded = (pytest.mark.claim(id=f"UNDO-{n}") for n in (1, 2, 3))


@pytest.fixture(params=["linked", "copied"])
def either_way(request):
    with without_hard_links() if request.param == "copied" else contextlib.nullcontext():
        yield


def plant(tree):
    tree.clear().fill(START)
    for name in ("d/f", "d/e", "link"):
        with contextlib.suppress(OSError):  # only root can, and not in a user namespace
            os.chown(tree.root / name, 1234, 4321, follow_symlinks=False)
    (tree.root / "d/f").chmod(0o4750)
    (tree.root / "d/e").chmod(0o2710)
    return tree.exactly()


def code(act, *arguments):
    with pytest.raises(ToolError) as caught:
        act(*arguments)
    return caught.value.code


def stored(tree):
    return sum(path.lstat().st_size for path in (tree.root / ".safetools").rglob("*") if not path.is_dir())


@restores
@every_change
def test_each_change_comes_back_exactly_through_another_workspace(tree, change, either_way):
    before = plant(tree)
    change(tree.workspace())
    tree.workspace().undo()
    assert tree.exactly() == before
    assert [each.state for each in tree.workspace().changes()] == ["undone"]
    assert code(tree.workspace().undo) == "file.nothing_to_undo"


@restores
@every_change
@pytest.mark.parametrize("during", ["the change", "its undo"])
def test_after_a_kill_at_any_point(tree, change, during, either_way):
    workspace = tree.workspace()
    for number in itertools.count(1):
        before = plant(tree)
        if during == "its undo":
            change(workspace)
        was_killed = halted_at(number, workspace.undo if during == "its undo" else lambda: change(workspace))
        if any(each.state != "undone" for each in workspace.changes()):
            workspace.undo()
        assert tree.exactly() == before, number
        if not was_killed:
            break
    assert number > 3


@restores
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_real_kill(tree):
    workspace = tree.workspace()
    for number in itertools.count(1, 3):
        before = plant(tree)
        was_killed = killed_at(number, lambda: CHANGES["edit"](workspace))
        if workspace.changes():
            workspace.undo()
        assert tree.exactly() == before
        if not was_killed:
            break


@restores
@pytest.mark.parametrize("change", [lambda w: w.delete("old"), lambda w: w.move("old", "new/")])
def test_a_change_that_a_pattern_for_folders_granted_can_be_undone(tree, change):
    workspace = tree.fill({"old": None}).workspace(write=["old/", "new/"])
    change(workspace)
    workspace.undo()
    assert tree.snapshot() == {"old": None}


@restores
def test_size_costs_nothing(tree):
    with open(tree.root / "app.db", "wb") as file:
        file.truncate(50_000_000)
    inode, tools = (tree.root / "app.db").stat().st_ino, tree.tools(quota=100_000)
    assert tools.write_file(path="app.db", content="", overwrite=True).text.endswith(
        "replacing 50,000,000 bytes."
    )
    assert tools.undo_change().text == 'Restored "app.db" as it was.'
    assert (tree.root / "app.db").stat().st_ino == inode


@restores
@pytest.mark.parametrize("obstacle", ["a file", "a link", "no link or copy"])
def test_what_cannot_be_kept_is_not_changed(tree, obstacle, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "injected")

    before = tree.fill({"f": "old"}).snapshot()
    if obstacle == "no link or copy":
        monkeypatch.setattr(changes, "link", fail)
    else:
        tree.fill({".safetools": "x" if obstacle == "a file" else Link(str(tree.outside))})
    tools = tree.tools()
    results = [tools.write_file(path="f", content="", overwrite=True), tools.delete_file(path="f")]
    assert ([each.code for each in results], tree.snapshot()) == (["file.not_kept"] * 2, before)


@restores
def test_a_conversation_undoes_only_its_own_and_also_after_it_is_restored(tree):
    registry = tree.tools().registry
    first, second = registry.conversation(), registry.conversation()
    for chat, name in ((first, "a"), (first, "b"), (second, "c")):
        chat.call("write_file", {"path": name, "content": ""})
    again = Tools(tree.tools().registry.conversation(state=first.state()))
    texts = [again.undo_change().text for _ in range(2)]
    assert texts == ['Removed "b", which was new.', 'Removed "a", which was new.']
    assert (again.undo_change().code, tree.snapshot()) == ("file.nothing_to_undo", {"c": b""})


@spares
@pytest.mark.parametrize(
    ("change", "meddle"),
    [
        ("create", lambda root: (root / "n/m/f").write_text("NEW")),
        ("create", lambda root: (root / "n/m/f").rename(root / "kept")),
        ("create", lambda root: (root / "n/m/f").chmod(0o444)),
        ("edit", lambda root: (root / "d/f").write_text("NEW")),
        ("edit", lambda root: (root / "d/f").chmod(0o600)),
        ("edit", lambda root: (root / "d/f").unlink()),
        ("edit", lambda root: (root / "d").rename(root / "g") and (root / "d").symlink_to("g")),
        ("delete a file", lambda root: (root / "d/f").write_text("theirs")),
        ("move a file", lambda root: (root / "n/f").write_text("theirs")),
        ("move a folder", lambda root: (root / "d").mkdir()),
    ],
)
def test_what_someone_has_changed_since_is_left_alone(tree, change, meddle):
    plant(tree)
    CHANGES[change](tree.workspace())
    meddle(tree.root)
    before = tree.exactly()
    assert (code(tree.workspace().undo), tree.exactly()) == ("file.changed_since", before)


@spares
def test_a_crash_does_not_excuse_dropping_the_old_content(tree, monkeypatch):
    workspace, record = tree.fill({"f": "first"}).workspace(), journal.Journal.record
    with monkeypatch.context() as patch:
        patch.setattr(journal.Journal, "record", lambda *a, **k: a[1].state == "done" or record(*a))
        workspace.write("f", b"model's", overwrite=True)
    tree.fill({"f": "a person's"})
    assert (workspace.changes()[0].state, code(workspace.undo)) == ("open", "file.changed_since")
    tree.fill({"f": "model's"})
    workspace.undo()
    assert tree.bytes("f") == b"first"


@spares
def test_any_change_can_be_picked_but_not_from_under_a_later_one(tree):
    workspace = tree.workspace()
    for name, data in (("a", b"1"), ("b", b"1"), ("a", b"2")):
        workspace.write(name, data, overwrite=True)
    _, of_b, first_of_a = workspace.changes()
    assert code(workspace.undo, first_of_a.id) == "file.changed_since"
    assert workspace.undo(of_b.id).path == "b" and tree.snapshot() == {"a": b"2"}
    assert code(workspace.undo, "no such id") == "file.nothing_to_undo"


@spares
@pytest.mark.parametrize("path", [".git/hooks/pre-commit", ".env", "../a", "x/../../a", ".safetools/x"])
def test_a_store_that_came_with_a_repository_cannot_pass_the_rules(tree, path):
    workspace = tree.fill({"f": "payload"}).workspace()
    workspace.delete("f")
    (log,) = tree.root.glob(".safetools/*/*/journal.jsonl")
    forged = log.read_text().replace('"path": "f"', f'"path": "{path}"')
    log.write_text(forged + '\n[]\n{"id": 1}\n' + forged.replace('"id": "', '"id": "../'))
    assert code(workspace.undo).startswith(("path.", "file.not_found")) and tree.snapshot() == {}


@spares
def test_moving_back_uncovers_no_secret(tree):
    tools = tree.fill({"a/x": ""}).tools(deny=["b/secret"])
    tools.move_file(source="a", destination="b")
    tree.fill({"b/secret": ""})
    assert tools.undo_change().code == "path.denied"
    assert tree.workspace().changes()[0].state == "done"


@pytest.mark.claim(id="SECRET-2")
@pytest.mark.parametrize("undo", [True, "trash"])
def test_the_store_is_made_at_the_first_change_and_is_a_secret(tree, undo):
    name = ".safetools" if undo is True else undo
    tools = tree.fill({"f": "needle"}).tools(undo=undo is True or tree.root / undo, lift=["git", "env-files"])
    tools.read_file(path="f")
    assert not (tree.root / name).exists()
    tools.delete_file(path="f")
    assert stat.S_IMODE((tree.root / name).stat().st_mode) == 0o700
    assert (tools.list_files().text, tools.search_files(pattern="needle").text) == (
        "[Nothing to list.]",
        "[No matches.]",
    )
    for path in (name, f"{name}/x", name.upper()):
        assert {tools.list_files(path=path).code, tools.write_file(path=path, content="").code} == {
            "path.secret"
        }
    subprocess.run([program("git"), "init", "-q"], cwd=tree.root, check=True)
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tree.root) == b""
    assert tools.undo_change().ok


def test_roots_that_share_a_folder_keep_their_changes_apart(tree):
    tree.fill({"a": None, "b": None})
    first, second = (Workspace(tree.root / name, write=True, undo=tree.root / "store") for name in "ab")
    pickle.loads(pickle.dumps(first)).write("f", b"")
    assert (len(first.changes()), second.changes()) == (1, [])


def test_without_undo(tree):
    tools = tree.fill({"f": ""}).tools(undo=False, quota=1)
    assert tools.write_file(path="f", content="x", overwrite=True).ok and os.listdir(tree.root) == ["f"]
    assert "undo_change" not in [tool.name for tool in tools.registry.tools]
    for wrong in ({"undo": "false"}, {"undo": 1}, {"quota": 0}, {"undo": tree.root}):
        with pytest.raises(ConfigError):
            tree.workspace(**wrong)


@bounded
def test_growth_stops_at_the_quota_and_nothing_is_pushed_out(tree, either_way):
    tree.fill({"mine": "a person's", "big": "a" * 1000})
    tree.tools().write_file(path="mine", content="", overwrite=True)
    # Each call comes from a new process's workspace and conversation, as over stateless MCP.
    grow = {"path": "big", "old": "a", "new": "b" * 90 + "a", "replace_all": True}
    codes = [tree.tools(quota=1_000_000).edit_file(**grow).code for _ in range(8)]
    assert codes[0] is None and "file.quota" in codes
    assert stored(tree) + len(tree.bytes("big")) <= 1_000_000
    workspace = tree.workspace(quota=1_000_000)
    workspace.undo(workspace.changes()[-1].id)
    assert tree.bytes("mine") == b"a person's"


@bounded
def test_empty_files_count_and_tidying_up_still_works(tree, monkeypatch):
    monkeypatch.setattr(journal, "RESERVE", 10_000)
    tools = tree.tools(quota=20_000)
    assert [tools.write_file(path=f"{n}", content="").ok for n in range(6)] == [True] * 4 + [False] * 2
    assert tools.undo_change().ok and tools.write_file(path="3", content="").ok
    assert tools.delete_file(path="3").ok
    moves = [tools.move_file(source="0a"[n % 2], destination="a0"[n % 2]).code for n in range(60)]
    assert moves[:2] == [None, None] and "file.quota" in moves and stored(tree) < 30_000


@bounded
def test_an_undo_gives_nothing_back_for_folders_that_stay(tree):
    registry = tree.tools(quota=300_000).registry
    first, second = Tools(registry.conversation()), Tools(registry.conversation())
    for number in range(10):
        folder = f"{number}/" + "a/" * 20
        if first.write_file(path=folder + "f", content="").ok:
            second.write_file(path=folder + "g", content="")
            first.undo_change()
    assert 0 < len(tree.snapshot()) * 4096 <= 300_000


@restores
def test_a_link_that_could_not_be_moved_back_is_not_moved(tree):
    tools = tree.fill({"real": None, ".config": Link("real")}).tools()
    assert tools.move_file(source=".config", destination="other").code == "path.read_only"


@bounded
def test_changes_are_kept_for_seven_days_and_count_for_as_long(tree, monkeypatch):
    workspace, start = tree.fill({"f": "old", "e": None}).workspace(quota=20_000), time.time()
    workspace.delete("e")
    workspace.write("f", b"x" * 5000, overwrite=True)
    monkeypatch.setattr(time, "time", lambda: start + 7 * 86_400)
    assert code(workspace.write, "g", b"x" * 5000) == "file.quota"
    assert workspace.diff().startswith(b"--- f")
    monkeypatch.setattr(time, "time", lambda: start + 8 * 86_400)
    workspace.write("g", b"x" * 5000)
    assert [each.path for each in workspace.changes()] == ["g"]
    assert len(os.listdir(tree.root / ".safetools/undo-v1")) == 1


def test_diffs(tree):
    workspace = tree.fill({"f": "a\nb\n", "bin": b"\0", "d": None, "big": "x" * 99}).workspace(
        max_file_bytes=20
    )
    workspace.write("f", b"a\nc", overwrite=True)
    workspace.write("f", b"z\n", overwrite=True)
    workspace.move("f", "g")
    for name in ("bin", "d", "big"):
        workspace.delete(name)
    workspace.write("new", b"1\n")
    tree.fill({"new": "2\n"})
    assert [workspace.diff(each.id) for each in reversed(workspace.changes())] == [
        b"--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n\\ No newline at end of file\n",
        b"--- f\n+++ f\n@@ -1,2 +1 @@\n-a\n-c\n\\ No newline at end of file\n+z\n",
        b"rename from f\nrename to g\n",
        b"bin is binary: 1 bytes became 0\n",
        b"d was not a regular file\n",
        b"big had 99 bytes, too many to show\n",
        b"new has been changed since, and what this change wrote is gone\n",
    ]


@restores
def test_a_store_of_version_1_still_opens(tree):
    """Never write this file again. It is a workspace with its store: each file's text and time."""
    with open(os.path.join(os.path.dirname(__file__), "../../data/undo-v1.json"), encoding="utf-8") as file:
        for name, (text, modified) in json.load(file).items():
            tree.fill({name: text})
            os.utime(tree.root / name, ns=(modified, modified))
    workspace = tree.workspace()
    assert [workspace.undo().action for _ in range(4)] == ["move", "delete", "replace", "create"]
    assert tree.snapshot() == {"报告.txt": "旧\n".encode(), "old.txt": b"gone\n", "a.txt": b"moved\n"}
