import os
import pickle
import socket

import pytest

from safetools.errors import ConfigError, Refused, ToolError
from safetools.gates.workspace import Workspace
from testbed.tree import CANARY, Link, open_descriptors


def calls_that_follow(tools, path):
    return [
        tools.read_file(path=path),
        tools.list_files(path=path),
        tools.search_files(pattern="canary", path=path),
        tools.write_file(path=path, content="x", overwrite=True),
        tools.edit_file(path=path, old="canary", new="x"),
    ]


def every_call(tools, path):
    return [
        *calls_that_follow(tools, path),
        tools.move_file(source=path, destination="moved"),
        tools.move_file(source="mine.txt", destination=path),
        tools.delete_file(path=path),
    ]


@pytest.mark.claim(id="PATH-1")
@pytest.mark.parametrize(
    "path",
    ["..", "../", "../a", "../../.env", "sub/../../a", "sub/../..", "../ws/mine.txt", "{outside}/a", "up/a",
     "{root}/../a", "out/a", "out/new", "out/new/deeper", "abs/a", "chain/a", "out/../ws/mine.txt"],
)  # fmt: skip
def test_no_tool_leaves_the_root(tree, path):
    links = {"up": "..", "out": "../ws-outside", "abs": str(tree.outside), "chain": "sub/../out"}
    tree.fill({"mine.txt": "x", "sub": None, **{name: Link(target) for name, target in links.items()}})
    before = tree.snapshot()
    for result in every_call(tree.tools(), path.format(outside=tree.outside, root=tree.root)):
        assert result.code == "path.outside"
        assert "{" in path or str(tree.base) not in result.text
    assert tree.snapshot() == before


@pytest.mark.claim(id="PATH-1")
@pytest.mark.parametrize("target", ["../a", "../missing", "../ws-outside"])
def test_a_last_link_that_leads_out_is_not_followed(tree, target):
    tools = tree.fill({"link": Link(target)}).tools()
    for path in ("link", "link/"):
        assert {result.code for result in calls_that_follow(tools, path)} == {"path.outside"}
    assert tools.list_files().text == "link (link)"
    assert CANARY not in tools.search_files(pattern=".").text


@pytest.mark.claim(id="PATH-2")
def test_links_that_stay_inside_work(tree):
    tree.fill(
        {"a/b/f": "x", "rel": Link("a/b"), "a/abs": Link(f"{tree.root}/a/b/f"), "a/b/top": Link("../..")}
    )
    tree.fill({"self": Link("."), "absroot": Link(str(tree.root)), "dangling": Link("new/file")})
    workspace = tree.workspace()
    for path in ("rel/f", "a/abs", "rel/../b/f", "rel/top/rel/f", "self/absroot/a/abs", f"{tree.root}/rel/f"):
        with workspace.open(path) as file:
            assert (file.path, file.read(0, 9)) == ("a/b/f", b"x")
    assert workspace.write("a/abs", b"y", overwrite=True) == "a/b/f"
    assert (tree.root / "a/abs").is_symlink() and tree.bytes("a/b/f") == b"y"
    assert workspace.write("dangling", b"z") == "new/file"


@pytest.mark.claim(id="PATH-2")
def test_the_root_has_two_spellings(tree):
    tree.fill({"f": "x"})
    tree.add_outside(lambda folder: [(folder / name).symlink_to(tree.root) for name in ("given", "other")])
    workspace = Workspace(tree.outside / "given")
    for copy in (workspace, pickle.loads(pickle.dumps(workspace))):
        assert copy.read(f"{tree.outside}/given/f") == copy.read(f"{tree.root}/f") == b"x"
        for path in (f"{tree.outside}/other/f", "/f"):
            with pytest.raises(Refused, match="outside"):
                copy.read(path)


def test_a_relative_root_stays_put(tree, monkeypatch):
    monkeypatch.chdir(tree.fill({"f": "x"}).root)
    workspace = Workspace(".")
    monkeypatch.chdir(tree.outside)
    assert workspace.read("f") == pickle.loads(pickle.dumps(workspace)).read("f") == b"x"


@pytest.mark.claim(id="PATH-3")
def test_only_regular_files_are_opened(tree, monkeypatch):
    os.mkfifo(tree.fill({"mine.txt": "x"}).root / "fifo")
    monkeypatch.chdir(tree.root)
    with socket.socket(socket.AF_UNIX) as unix:
        unix.bind("socket")
    tools, real_open, opened = tree.tools(), os.open, []
    monkeypatch.setattr(os, "open", lambda name, *a, **k: opened.append(name) or real_open(name, *a, **k))
    for name in ("fifo", "socket"):
        codes = [result.code for result in every_call(tools, name)]
        assert codes == ["file.not_regular"] * 6 + ["file.exists", "file.not_regular"]
    assert tools.list_files().text == "fifo (special file)\nmine.txt\nsocket (special file)"
    assert tools.search_files(pattern="x").text == "mine.txt:1:x"
    assert not {"fifo", "socket"} & set(opened)


@pytest.mark.claim(id="PATH-1")
@pytest.mark.claim(id="PATH-3")
@pytest.mark.parametrize(("swap", "code"), [("fifo", "file.not_regular"), ("link", "file.changed")])
def test_a_swap_just_before_the_open_is_caught(tree, monkeypatch, swap, code):
    workspace, path, real_open = tree.fill({"f": "x"}).workspace(), tree.root / "f", os.open

    def swapping_open(name, flags, *arguments, **keywords):
        assert flags & os.O_NONBLOCK, "opening a FIFO would hang"
        path.unlink()
        os.mkfifo(path) if swap == "fifo" else path.symlink_to("../a")
        return real_open(name, flags, *arguments, **keywords)

    with monkeypatch.context() as patch, pytest.raises(ToolError) as caught:
        patch.setattr(os, "open", swapping_open)
        workspace.read("f")
    assert caught.value.code == code


@pytest.mark.claim(id="PATH-4")
def test_a_write_never_goes_through_a_hard_link(tree):
    for name in ("one", "two"):
        os.link(tree.outside / "a", tree.root / name)
    tools = tree.tools()
    assert tools.write_file(path="one", content="new", overwrite=True).ok
    assert tools.edit_file(path="two", old=CANARY, new="new").ok
    assert tree.snapshot() == {"one": b"new", "two": b"new"}
    tree.assert_outside_untouched()


def test_link_and_depth_limits(tree):
    tree.fill({"l0": "x", **{f"l{n + 1}": Link(f"l{n}") for n in range(41)}, "loop": Link("loop")})
    tools = tree.tools()
    assert tools.read_file(path="l40").text == "1\tx"
    assert tools.read_file(path="l41").code == tools.read_file(path="loop").code == "path.link_loop"
    assert tools.write_file(path="d/" * 99 + "f", content="deep").ok
    assert tools.write_file(path="e/" * 100 + "f", content="").code == "path.invalid"
    assert tools.write_file(path="x" * 300, content="").code == "path.invalid"
    assert tools.search_files(pattern="deep").text == "d/" * 99 + "f:1:deep"
    tree.fill({"d/" * 100 + "g": "deep"})
    assert "Partial result: could not read" in tools.search_files(pattern="deep").text


def test_handles_are_dead_after_their_block(tree):
    workspace = tree.fill({"f": "x", "link": Link("f")}).workspace()
    with workspace.open("f") as file:
        pass
    with pytest.raises(ToolError):
        file.read(0, 1)
    with workspace.tree() as walk:
        folder = next(iter(walk))
        for name in ("link", "../a"):
            with pytest.raises(ValueError, match="only a file"):
                folder.open(name)
    with pytest.raises(ValueError, match="only a file"):
        folder.open("f")


def test_a_workspace_gives_its_descriptor_back(tree):
    workspace = tree.workspace()
    held = open_descriptors()
    del workspace
    assert open_descriptors() < held


def test_building_fails_clearly(tree, monkeypatch):
    for root in (tree.root / "missing", tree.outside / "a"):
        with pytest.raises(ConfigError, match="root must be a folder"):
            Workspace(root)
    monkeypatch.setattr(os, "supports_dir_fd", set())
    with pytest.raises(ConfigError, match="need Linux or macOS"):
        Workspace(tree.root)
