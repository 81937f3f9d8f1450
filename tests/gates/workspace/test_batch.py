"""Many changes land as one, and come back as one."""

import contextlib
import errno
import itertools
import json
import os
import tracemalloc
import urllib.parse

import pytest

from safetools import Registry, ToolError, tool
from safetools.gates.workspace import ABSENT, Delete, MakeFolder, Write, version
from safetools.guards.text.masks import MASK
from safetools.tools.files import workspace_tools
from testbed.faults import fault_at, halted_at, without_hard_links
from testbed.tree import Link, open_descriptors

pytestmark = pytest.mark.claim(id="UNDO-4")

START = {"a": "old", "gone": "1", "to-folder": "2", "to-file/sub/x": "3", "link": Link("a"), "run": "4"}
ITEMS = [
    Write("to-file", b"file"),
    Delete("to-file"),
    Delete("to-file/sub/x"),
    Delete("to-file/sub"),
    Write("to-folder/sub/y", lambda: b"y", ABSENT),
    Delete("to-folder"),
    MakeFolder("to-folder/empty/too"),
    Write("a", b"new"),
    Write("run", b"4", executable=True),
    Delete("gone"),
    Delete("link"),
]
END = {
    "a": b"new",
    "run": b"4",
    "to-file": b"file",
    **dict.fromkeys(["to-folder", "to-folder/sub", "to-folder/empty", "to-folder/empty/too"]),
    "to-folder/sub/y": b"y",
}


@pytest.fixture(params=["linked", "copied"])
def either_way(request):
    with without_hard_links() if request.param == "copied" else contextlib.nullcontext():
        yield


def plant(tree):
    tree.clear().fill(START)
    (tree.root / "run").chmod(0o640)
    (tree.root / "to-file/sub").chmod(0o710)
    return tree.exactly()


def code(act, *arguments, **keywords):
    with pytest.raises(ToolError) as caught:
        act(*arguments, **keywords)
    return caught.value.code


def mode(tree, name):
    return (tree.root / name).stat().st_mode & 0o777


def test_every_kind_of_item_lands_and_is_undone_as_one(tree, either_way):
    before = plant(tree)
    applied = tree.workspace().apply(ITEMS)
    assert (tree.snapshot(), mode(tree, "run")) == (END, 0o750)
    assert (set(applied.changed), applied.dropped) == (set(ITEMS), [])
    assert [(x.id, x.action, x.state) for x in tree.workspace().changes()] == [(applied.id, "batch", "done")]
    tree.workspace().undo()
    assert (tree.exactly(), code(tree.workspace().undo)) == (before, "file.nothing_to_undo")


@pytest.mark.parametrize("during", ["the change", "its undo"])
def test_after_a_kill_at_any_point(tree, during, either_way):
    workspace = tree.workspace()
    for number in itertools.count(1):
        before = plant(tree)
        with fault_at(0, None):  # no syncs, for speed
            if during == "its undo":
                workspace.apply(ITEMS)
            was_killed = halted_at(
                number, workspace.undo if during == "its undo" else lambda: workspace.apply(ITEMS)
            )
            if any(each.state != "undone" for each in workspace.changes()):
                workspace.undo()
        assert tree.exactly() == before, number
        if not was_killed:
            break
    assert number > 30


def test_a_failure_of_any_system_call_leaves_all_or_nothing(tree):
    def fail():
        raise OSError(errno.EIO, "injected")

    workspace, descriptors = tree.workspace(), open_descriptors()
    items = [Delete("f"), Write("f/g", b"new"), Write("a", b"new"), MakeFolder("e")]
    for number in itertools.count(1):
        before = tree.clear().fill({"a": "old", "f": "old"}).snapshot()
        expected = {"a": b"new", "f": None, "f/g": b"new", "e": None}
        with fault_at(number, fail) as made:
            try:
                workspace.apply(items)
            except ToolError as error:
                expected = expected if error.code == "file.not_synced" else before
        assert (tree.snapshot(), open_descriptors()) == (expected, descriptors), made[number - 1]
        if len(made) < number:
            break


FORBIDDEN = [
    (Write(".env", b""), "path.secret"),
    (Write("../a", b""), "path.outside"),
    (Write(".git/hooks/pre-commit", b""), "path.read_only"),
    (MakeFolder("n/.vscode"), "path.read_only"),
    (Write("n/x\ny", b""), "path.invalid"),
    (Write("n/big", bytes(101)), "file.too_large"),
    (Write("theirs", b"", ABSENT), "file.changed"),
    (Write("theirs", b"", "1 2 3"), "file.changed"),
    (Write("removed", b"", "1 2 3"), "file.changed"),
    (Delete("theirs", "1 2 3"), "file.changed"),
    (Delete("AGENTS.md"), "path.read_only"),
    (Delete("full"), "file.not_empty"),
    (Write("full", b""), "file.is_folder"),
    (MakeFolder("theirs"), "file.exists"),
    (Write("./a", b"twice"), "path.invalid"),
    (Write("theirs", MASK.encode()), "call.masked_value"),
    (Write("copy", json.dumps(MASK).encode()), "call.masked_value"),
    (Write("copy", MASK.encode("utf-16")), "call.masked_value"),
]


@pytest.mark.parametrize("undo", [True, False])
@pytest.mark.parametrize(("item", "reason"), FORBIDDEN)
@pytest.mark.claim(id="UNDO-5")
def test_a_forbidden_item_stops_all_or_is_dropped(tree, item, reason, undo):
    plant(tree)
    others = {"theirs": b"1", "full": None, "full/.env": b"2", "AGENTS.md": b"3"}
    before, workspace = tree.fill(others).exactly(), tree.workspace(max_file_bytes=100, undo=undo)
    assert code(workspace.apply, [*ITEMS, item]) == reason
    assert (tree.exactly(), workspace.changes()) == (before, [])
    applied = workspace.apply([*ITEMS, item], drop=True)
    assert [(each, error.code) for each, error in applied.dropped] == [(item, reason)]
    assert (tree.snapshot(), (tree.root / ".safetools").exists()) == (END | others, undo)
    if undo:
        workspace.undo(applied.id)
        assert tree.exactly() == before


@pytest.mark.parametrize(
    "meddle",
    [
        lambda root: (root / "a").write_text("theirs"),
        lambda root: (root / "gone").write_text("theirs"),
        lambda root: (root / "run").chmod(0o700),
        lambda root: (root / "to-file").write_text("theirs"),
        lambda root: (root / "to-folder/sub/y").unlink(),
        lambda root: (root / "to-folder/empty/too/theirs").write_text(""),
    ],
)
def test_an_undo_is_refused_whole_if_one_file_has_changed(tree, meddle):
    plant(tree)
    tree.workspace().apply(ITEMS)
    meddle(tree.root)
    before = tree.exactly()
    assert (code(tree.workspace().undo), tree.exactly()) == ("file.changed_since", before)
    assert tree.workspace().changes()[0].state == "done"


@pytest.mark.parametrize("path", ["gone", "to-file/sub/x"])
def test_an_undo_is_refused_whole_if_the_rules_now_forbid_one_file(tree, path):
    plant(tree)
    tree.workspace().apply(ITEMS)
    assert (code(tree.workspace(deny=[path]).undo), tree.snapshot()) == ("path.denied", END)


def test_a_new_folder_stays_if_a_person_has_used_it(tree):
    tree.workspace().apply([MakeFolder("d"), Write("e/f", b"")])
    tree.fill({"d/theirs": ""}).workspace().undo()
    assert tree.snapshot() == {"d": None, "d/theirs": b""}


@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.claim(id="UNDO-5")
def test_a_save_while_the_batch_is_prepared_is_not_replaced(tree, drop):
    def save():
        tree.fill({"a": "a person's", "new": "a person's"})
        return b""

    workspace = tree.fill({"a": "old"}).workspace()
    with contextlib.suppress(ToolError):
        workspace.apply([Write("a", b"x"), Write("new", b"x"), Write("b", save)], drop=drop)
    assert tree.snapshot() == {"a": b"a person's", "new": b"a person's"} | ({"b": b""} if drop else {})


@pytest.mark.claim(id="UNDO-5")
def test_honest_items_land(tree):
    workspace = tree.fill({"a": "1", "b": "2", "doc": MASK, "x y": "", "d": None, "run": ""}).workspace()
    (tree.root / "run").chmod(0o755)
    with workspace.open("a") as file, workspace.tree() as folders:
        items = [Write("a", b"3", file.version), Delete("b", version(next(iter(folders)).status("b")))]
    items += [Write("doc", f"{MASK}!".encode()), Write("x\u00a0y", b"4"), Write("./~", b"", executable=True)]
    items += [Write("run", b"", executable=False)]
    assert set(workspace.apply([*items, Delete("missing"), MakeFolder("d")]).changed) == set(items)
    assert (tree.bytes("x y"), mode(tree, "~") & 0o100, mode(tree, "run")) == (b"", 0o100, 0o644)
    assert workspace.apply([MakeFolder("d")]) == workspace.apply([]) == (None, [], [])


@pytest.mark.claim(id="UNDO-5")
def test_a_mask_is_known_however_it_is_spelt(tree):
    spelt = [MASK.encode(codec) for codec in ("utf-16-be", "utf-32", "utf-32-be", "gb18030")]
    spelt += [urllib.parse.quote(MASK).encode(), b"&#10214;secret&#10215;", "⟦**⟧".encode()]
    applied = tree.workspace().apply([Write(f"{n}", data) for n, data in enumerate(spelt)], drop=True)
    assert [error.code for _, error in applied.dropped] == ["call.masked_value"] * len(spelt)


def test_a_pattern_may_grant_only_the_file_or_only_the_folder(tree):
    workspace = tree.fill({"old": None}).workspace(write=["out/*.txt", "new/", "old/"])
    workspace.apply([MakeFolder("out"), Write("out/a.txt", b""), MakeFolder("new"), Delete("old")])
    workspace.undo()
    assert tree.snapshot() == {"old": None}


@pytest.mark.claim(id="UNDO-3")
def test_the_quota_and_the_timeout_fail_the_whole_even_when_dropping(tree):
    before, workspace = plant(tree), tree.workspace(quota=100_000)
    items = [Delete("a"), *(Write(f"{n}", b"") for n in range(30))]
    assert (code(workspace.apply, items, drop=True), tree.exactly()) == ("file.quota", before)
    assert (code(workspace.apply, items, drop=True, timeout=1e-9), tree.exactly()) == ("file.timeout", before)
    assert len(workspace.apply(items[:10]).changed) == 10


def test_an_error_in_the_callers_function_changes_nothing(tree):
    before = plant(tree)
    with pytest.raises(ZeroDivisionError):
        tree.workspace().apply([*ITEMS, Write("n/f", lambda: 1 / 0)], drop=True)
    assert tree.exactly() == before


def test_one_file_is_in_memory_at_a_time(tree):
    workspace = tree.workspace()
    workspace.check_change("f")
    tracemalloc.start()
    try:
        items = [Write(f"{n}", lambda: bytes(200_000)) for n in range(40)]
        items += [Write(f"x{n}", lambda: bytes(200_000) + MASK.encode()) for n in range(40)]
        applied = workspace.apply(items, drop=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(applied.changed), len(applied.dropped)) == (40, 40) and peak < 3_000_000


def test_a_power_cut_finds_the_record_and_the_data_on_disk_before_any_name(tree, monkeypatch):
    workspace, synced = tree.fill({"a": "old", "b": "old"}).workspace(), set()
    monkeypatch.setattr(os, "fsync", lambda fd: synced.add((os.fstat(fd).st_ino, tree.bytes("a"))))
    workspace.apply([Write("a", b"new"), Write("b", b"new")])
    (record,) = tree.root.glob(".safetools/*/*/journal.jsonl")
    needed = [(tree.root / "a", b"old"), (tree.root / "b", b"old"), (record, b"old"), (tree.root, b"new")]
    assert {(path.stat().st_ino, content) for path, content in needed} <= synced


@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.claim(id="UNDO-5")
def test_a_folder_swapped_for_a_symlink_meanwhile_is_not_written_through(tree, drop):
    def swap():
        (tree.root / "d").rename(tree.root / ".git")
        tree.fill({"d": Link(".git")})
        return b""

    with contextlib.suppress(ToolError):
        tree.fill({"d": None}).workspace().apply([Write("d/f", b""), Write("g", swap)], drop=drop)
    assert not (tree.root / ".git/f").exists()


def test_the_model_takes_back_its_batch_with_one_call(tree):
    def run() -> str:
        """Change many files."""
        return str(len(workspace.apply(ITEMS).changed))

    before, workspace = plant(tree), tree.workspace()
    chat = Registry([tool(run, effects=["writes"]), *workspace_tools(workspace)]).conversation()
    assert chat.call("run", {}) == "11"
    assert chat.call("undo_change", {}).startswith('Took back the changes to "to-file/sub/x", ')
    assert tree.exactly() == before


def test_asking_early(tree):
    workspace = tree.fill({"d/f": "", "link": Link("d/f"), "hook": Link(".git/x"), "locked": ""}).workspace()
    (tree.root / "locked").chmod(0o444)
    assert [workspace.check_change("link", follow=x) for x in (True, False)] == ["d/f", "link"]
    assert workspace.check_change("n/m", folder=True) == "n/m"
    assert [code(workspace.check_change, path) for path in ("hook", "d", "locked", "a\nb")] == [
        "path.read_only", "file.is_folder", "file.permission", "path.invalid",
    ]  # fmt: skip
    assert code(tree.workspace(write=False).apply, [Write("f", b"")]) == "path.not_writable"
    assert not (tree.root / ".safetools").exists()


def test_the_diff_shows_every_step(tree):
    workspace = tree.fill({"a": "1\n", "b": "2\n", "run": ""}).workspace()
    (tree.root / "run").chmod(0o644)
    items = [Write("a", b"3\n"), Delete("b"), MakeFolder("d"), Write("run", b"", None, True), Write("e", b"")]
    applied = workspace.apply(items)
    workspace.apply([Write("a", b"later")])
    assert workspace.diff(applied.id) == (
        b"--- b\n+++ b\n@@ -1 +0,0 @@\n-2\n--- a\n+++ a\n@@ -1 +1 @@\n-1\n+3\n"
        b"run had mode 644, and got 755\ne is empty, and was created\nd is a new folder\n"
    )
