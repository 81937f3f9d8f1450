import errno
import fcntl
import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from safetools import Registry, file_tools
from safetools.errors import ToolError
from safetools.gates.workspace import changes
from testbed.tree import Link, Tools


@pytest.fixture(params=["exclusive rename", "without it"])
def either_rename(request, monkeypatch):
    if request.param == "without it":
        monkeypatch.setattr(changes, "_exclusive_rename", lambda: lambda *_: errno.EINVAL)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.claim(id="FILE-2")
def test_a_write_replaces_only_with_overwrite(tree, either_rename):
    tools = tree.tools()
    result = tools.write_file(path="a/b/报告.txt", content="你好")
    assert result.text == 'Wrote 6 bytes to "a/b/报告.txt".'
    assert result.details == {"path": "a/b/报告.txt", "bytes_written": 6}
    result = tools.write_file(path="a/b/报告.txt", content="x")
    assert result.code == "file.exists" and "overwrite" in result.text
    assert tree.snapshot() == {"a": None, "a/b": None, "a/b/报告.txt": "你好".encode()}
    assert tools.write_file(path="a/b/报告.txt", content="", overwrite=True).ok
    assert tree.bytes("a/b/报告.txt") == b""


@pytest.mark.parametrize(
    ("path", "code"),
    [("d", "file.is_folder"), ("n/", "file.is_folder"), ("f/", "file.not_folder"), ("f/x", "file.not_folder"),
     ("no/../x", "file.not_found"), ("a\nb/c", "path.invalid"), (".", "path.not_writable")],
)  # fmt: skip
def test_writes_that_make_no_sense(tree, path, code):
    before = tree.fill({"d": None, "f": "x"}).snapshot()
    assert tree.tools().write_file(path=path, content="y", overwrite=True).code == code
    assert tree.snapshot() == before


def test_new_files_follow_the_umask(tree):
    previous = os.umask(0o027)
    try:
        tree.workspace().write("a/b", b"")
    finally:
        os.umask(previous)
    assert (mode(tree.root / "a"), mode(tree.root / "a/b")) == (0o750, 0o640)


@pytest.mark.claim(id="FILE-3")
@pytest.mark.parametrize(
    ("before", "after"), [(0o755, 0o755), (0o600, 0o600), (0o666, 0o666), (0o6755, 0o755)]
)
def test_an_edited_script_keeps_its_mode(tree, before, after):
    script = tree.fill({"run.sh": "echo a\n"}).root / "run.sh"
    script.chmod(before)
    assert tree.tools().edit_file(path="run.sh", old="a", new="b").ok
    assert mode(script) == after


def test_the_owner_and_extended_attributes_are_kept(tree):
    path = tree.fill({"f": "a"}).root / "f"
    try:
        os.setxattr(path, "user.tag", b"red")
        os.chown(path, 1234, 4321)
    except (AttributeError, OSError):
        pytest.skip("needs root, and extended attributes")
    tree.workspace().write("f", b"b", overwrite=True)
    assert (path.stat().st_uid, path.stat().st_gid, os.getxattr(path, "user.tag")) == (1234, 4321, b"red")


def test_a_file_marked_read_only_is_not_replaced(tree):
    (tree.fill({"f": "a"}).root / "f").chmod(0o444)
    assert tree.tools().edit_file(path="f", old="a", new="b").code == "file.permission"
    assert tree.snapshot() == {"f": b"a"}


@pytest.mark.claim(id="FILE-4")
def test_the_size_limit_holds_for_writes_and_edits(tree):
    tools = tree.fill({"big": "a" * 11}).tools(max_file_bytes=10)
    assert tools.write_file(path="f", content="a" * 9 + "b").ok
    assert tools.write_file(path="g", content="a" * 9 + "é").code == "file.too_large"
    assert tools.edit_file(path="f", old="b", new="c").ok
    assert tools.edit_file(path="f", old="aaaaaaaaa", new="b" * 10).code == "file.too_large"
    assert tools.edit_file(path="big", old="a" * 11, new="").code == "file.too_large"
    assert tools.read_file(path="big").ok
    with pytest.raises(ToolError, match="at most 10"):
        tree.workspace(max_file_bytes=10).read("big")
    assert tree.snapshot() == {"big": b"a" * 11, "f": b"a" * 9 + b"c"}


@pytest.mark.claim(id="FILE-1")
def test_a_power_cut_finds_the_data_on_disk_before_the_name_and_the_name_by_the_end(tree, monkeypatch):
    workspace, synced = tree.fill({"f": "old"}).workspace(), set()
    monkeypatch.setattr(os, "fsync", lambda fd: synced.add((os.fstat(fd).st_ino, tree.bytes("f"))))
    workspace.write("f", b"new", overwrite=True)
    (record,) = tree.root.glob(".safetools/*/*/journal.jsonl")
    needed = [(tree.root / "f", b"old"), (record, b"old"), (tree.root, b"new")]
    assert {(path.stat().st_ino, content) for path, content in needed} <= synced


@pytest.mark.claim(id="FILE-1")
def test_short_writes_are_continued(tree, monkeypatch):
    real_write = os.write
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", lambda fd, data: real_write(fd, data[:2]))
        tree.workspace().write("f", b"abcdefg")
    assert tree.bytes("f") == b"abcdefg"


@pytest.mark.claim(id="FILE-6")
def test_twenty_parallel_edits_all_land(tree):
    tree.fill({"f": "".join(f"<{n}>\n" for n in range(20))})
    sets = [tree.tools(), tree.tools()]
    with ThreadPoolExecutor(20) as pool:
        results = pool.map(lambda n: sets[n % 2].edit_file(path="f", old=f"<{n}>", new=f"[{n}]"), range(20))
    assert all(result.ok for result in results)
    assert tree.bytes("f").decode() == "".join(f"[{n}]\n" for n in range(20))


@pytest.mark.claim(id="FILE-6")
def test_no_change_can_start_while_an_edit_is_under_way(tree):
    other, codes = tree.fill({"f": "old"}).tools(timeout=0.02), []

    def change(_):
        codes.append(other.write_file(path="g", content="").code)
        return b"new"

    tree.workspace().edit("f", change)
    assert (codes, tree.snapshot()) == (["file.timeout"], {"f": b"new"})


@pytest.mark.claim(id="FILE-6")
def test_parallel_edits_land_across_a_fork(tree):
    workspace = tree.fill({"f": ""}).workspace()

    def append(letter):
        for _ in range(20):
            workspace.edit("f", lambda file: file.read(0, 99) + letter)

    if (child := os.fork()) == 0:
        try:
            append(b"c")
        finally:
            os._exit(0)
    append(b"p")
    os.waitpid(child, 0)
    assert sorted(tree.bytes("f")) == sorted(b"cp" * 20)


@pytest.mark.claim(id="FILE-6")
def test_another_programs_change_is_not_lost(tree):
    def change(_):
        (tree.root / "f").write_text("theirs")
        return b"ours"

    with pytest.raises(ToolError) as caught:
        tree.fill({"f": "old"}).workspace().edit("f", change)
    assert caught.value.code == "file.changed"
    assert tree.snapshot() == {"f": b"theirs"}


@pytest.mark.claim(id="FILE-5")
def test_waiting_for_the_lock_has_a_deadline(tree):
    holder = os.open(tree.root, os.O_RDONLY)
    try:
        fcntl.flock(holder, fcntl.LOCK_EX)
        assert tree.tools(timeout=0.02).write_file(path="f", content="").code == "file.timeout"
    finally:
        os.close(holder)


@pytest.mark.claim(id="FILE-2")
@pytest.mark.parametrize("source", ["f", "d", "link"])
@pytest.mark.parametrize("destination", ["g", "empty", "dangling"])
def test_a_move_never_overwrites(tree, either_rename, source, destination):
    tree.fill({"f": "1", "g": "2", "d/x": "3", "empty": None, "link": Link("f"), "dangling": Link("none")})
    before = tree.snapshot()
    result = tree.tools().move_file(source=source, destination=destination)
    assert result.code == "file.exists" and f'"{destination}"' in result.text
    assert tree.snapshot() == before


@pytest.mark.claim(id="FILE-2")
@pytest.mark.parametrize("act", [lambda w: w.move("f", "new"), lambda w: w.write("new", b"ours")])
def test_a_name_taken_at_the_last_moment_is_not_overwritten(tree, either_rename, monkeypatch, act):
    workspace, rename = tree.fill({"f": "ours"}).workspace(), changes.rename_new
    monkeypatch.setattr(changes, "rename_new", lambda *a: tree.fill({"new": "theirs"}) and rename(*a))
    with pytest.raises(ToolError, match="already exists"):
        act(workspace)
    assert tree.snapshot() == {"f": b"ours", "new": b"theirs"}


def test_moves(tree, either_rename):
    tools = tree.fill({"d/x": "1", "readme.md": "2", "cafe\u0301": "3", "link": Link("d/x")}).tools()
    result = tools.move_file(source="link", destination="link2")
    assert (result.text, result.details) == ('Moved "link" to "link2".', {"path": "link2", "source": "link"})
    assert tools.move_file(source="d/", destination="e/f/").ok
    assert tools.move_file(source="readme.md", destination="README.md").ok
    assert tools.move_file(source="cafe\u0301", destination="café").details["path"] == "café"
    after = {"e": None, "e/f": None, "e/f/x": b"1", "README.md": b"2", "café": b"3", "link2": Link("d/x")}
    assert tree.snapshot() == after
    for source, destination, code in [
        ("e", "e/f/new/e", "path.invalid"),
        ("café", "e/", "path.invalid"),
        ("café", "café", "file.exists"),
        ("none", "new/x", "file.not_found"),
        (".", "x", "path.not_writable"),
    ]:
        assert tools.move_file(source=source, destination=destination).code == code
    assert tree.snapshot() == after


@pytest.mark.claim(id="FILE-2")
def test_a_hard_link_in_another_case_is_not_taken_for_the_source(tree):
    os.link(tree.fill({"a": "x"}).root / "a", tree.root / "A")
    assert tree.tools().move_file(source="a", destination="A").code == "file.exists"
    assert tree.snapshot() == {"a": b"x", "A": b"x"}


def test_a_move_that_changes_only_case_where_names_ignore_it(tree, monkeypatch):
    """Plays a file system like macOS's, which finds "readme" under "README" and calls that name taken."""
    workspace, real_stat, rename = (
        tree.fill({"readme": "x"}).workspace(),
        os.stat,
        changes._exclusive_rename(),
    )

    def stored(name):
        return next((x for x in os.listdir(tree.root) if x.lower() == str(name).lower()), None)

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda name, **keywords: real_stat(stored(name) or name, **keywords))
        patch.setattr(
            changes, "_exclusive_rename", lambda: lambda *a: errno.EEXIST if stored(a[3]) else rename(*a)
        )
        assert workspace.move("readme", "README") == ("readme", "README")
    assert tree.snapshot() == {"README": b"x"}


def test_deleting(tree):
    tools = tree.fill(
        {"d/f": "x", "to-file": Link("d/f"), "to-folder": Link("d"), "out": Link("../a")}
    ).tools()
    for link in ("to-file", "to-folder/", "out"):
        assert tools.delete_file(path=link).details == {"path": link.rstrip("/")}
    assert tools.delete_file(path="d").code == "file.not_empty"
    assert tools.delete_file(path="d/f/").code == "file.not_folder"
    assert tree.snapshot() == {"d": None, "d/f": b"x"}
    assert tools.delete_file(path="d/f").text == 'Deleted "d/f".'
    assert tools.delete_file(path="d").ok
    assert tools.delete_file(path="d").code == "file.not_found"
    assert tools.delete_file(path=".").code == "path.not_writable"
    assert tree.snapshot() == {}


IN_MOUNTS = """
from safetools import Registry
from safetools.tools.files import file_tools
call = Registry(file_tools(".", write=True)).dispatch
print(call("edit_file", {"path": "bound", "old": "whole", "new": "x"}).code, open("bound").read())
call("write_file", {"path": "small/f", "content": "old"})
print(call("write_file", {"path": "small/f", "content": "x" * 999999, "overwrite": True}).code)
print(call("list_files", {"path": "small"}).text, open("small/f").read())
print(call("move_file", {"source": "small/f", "destination": "f"}).code)
"""


@pytest.mark.claim(id="FILE-1")
def test_a_bind_mounted_file_and_a_full_disk(tree):
    """The mounts are in a namespace that ends with the child."""
    tree.fill({"source": "whole", "bound": "", "small": None})
    mounts = "mount --bind source bound && mount -t tmpfs -o size=64k none small && echo ready"
    command = ["unshare", "-rm", "sh", "-c", f'{mounts} && exec "$0" -c "$1"', sys.executable, IN_MOUNTS]
    try:
        done = subprocess.run(command, cwd=tree.root, capture_output=True, text=True, timeout=120)
    except FileNotFoundError:
        pytest.skip("needs unshare")
    if not done.stdout.startswith("ready"):
        pytest.skip("needs a mount namespace")
    expected = ["ready", "file.busy whole", "file.no_space", "small/f old", "file.other_device"]
    assert done.stdout.splitlines() == expected, done.stderr
    assert tree.snapshot() == {"source": b"whole", "bound": b"", "small": None}


def test_a_file_marked_read_only_is_not_deleted(tree):
    (tree.fill({"f": "a"}).root / "f").chmod(0o444)
    assert (tree.tools().delete_file(path="f").code, tree.snapshot()) == ("file.permission", {"f": b"a"})


def test_leftovers_are_never_shown_and_are_cleared_away(tree):
    leftover = ".safetools-0123456789abcdef.tmp"
    tools = tree.fill({f"{folder}/{leftover}": "needle" for folder in "abc"}).tools()
    assert (tools.list_files().text, tools.search_files(pattern="needle").text) == (
        "a/\nb/\nc/",
        "[No matches.]",
    )
    assert tools.write_file(path="a/f", content="").ok and tools.delete_file(path="b").ok
    assert tools.move_file(source="c", destination="d").ok
    assert set(tree.snapshot()) == {"a", "a/f", "d", f"d/{leftover}"}


@pytest.mark.claim(id="PATH-1")
@pytest.mark.parametrize("keep", [True, False], ids=["renamed", "deleted"])
def test_a_root_that_is_made_anew_is_followed_and_no_other(tmp_path, keep):
    root, backup = tmp_path / "a" / "ws", tmp_path / "a" / "ws.bak"
    root.mkdir(parents=True)
    tools = Tools(Registry(file_tools(root, write=True)))
    tools.write_file(path="f", content="old")
    root.rename(backup) if keep else shutil.rmtree(root)
    assert [tools.list_files().code, tools.write_file(path="g", content="").code] == ["file.no_root"] * 2
    root.symlink_to(tmp_path)
    assert tools.list_files().code == "file.no_root"
    root.unlink()
    root.mkdir()
    assert tools.write_file(path="f", content="new").ok and tools.list_files().text == "f"
    assert (root / "f").read_text() == "new" and (not keep or (backup / "f").read_text() == "old")


@pytest.mark.claim(id="SECRET-3")
@pytest.mark.parametrize("marker", ["pyvenv.cfg", "conda-meta/history"])
def test_a_virtual_environment_under_any_name_is_read_only(tree, marker):
    tools = tree.fill({f"py/{marker}": "", "py/bin/pytest": "a", "f": ""}).tools()
    results = [
        tools.edit_file(path="py/bin/pytest", old="a", new="b"),
        tools.write_file(path="py/new/x", content=""),
    ]
    results += [
        tools.move_file(source="f", destination="py/bin/ls"),
        tools.move_file(source="py", destination="p"),
    ]
    assert [(each.code, each.details["rule"]) for each in results] == [("path.read_only", "dependencies")] * 4
    assert tree.tools(lift=["dependencies"]).edit_file(path="py/bin/pytest", old="a", new="b").ok


@pytest.mark.claim(id="SECRET-2")
def test_a_rotated_log_is_a_secret_too(tree):
    rotated = [
        "calls.jsonl.1",
        "calls.jsonl.2.gz",
        "calls.jsonl-20270102",
        "calls.jsonl.2027-01-02_15",
        "calls.1.jsonl",
    ]
    rotated += ["CALLS-2027-01-02.jsonl.zst", "calls.jsonl.old"]
    tools = tree.fill(dict.fromkeys([*rotated, "calls.py", "calls.jsonl.md"], "")).tools(
        protect=[tree.root / "calls.jsonl"]
    )
    assert tools.list_files().text == "calls.jsonl.md\ncalls.py"
