"""Another process keeps swapping a folder and a file for links that lead to the canaries."""

import contextlib
import itertools
import os
import subprocess
import sys
import time
from collections import Counter

import pytest

from safetools.errors import ToolError
from testbed.tree import CANARY, Link, Tree

OPERATIONS = 100_000

SWAPPER = """
import contextlib, os
parent = os.getppid()
print(flush=True)
while os.getppid() == parent:
    for name in ("d", "f"):
        # The tools may create "d" or replace "f" while it is away, and then one of these fails.
        for old, new in ((name, name + "-real"), (name + "-link", name), (name, name + "-link"),
                         (name + "-real", name)):
            with contextlib.suppress(OSError):
                os.rename(old, new)
        if not os.path.islink(name + "-link"):
            with contextlib.suppress(OSError):
                os.rename(name + "-link", f"spare/{os.urandom(8).hex()}")
            with contextlib.suppress(OSError):
                os.symlink("../ws-outside" if name == "d" else "../a", name + "-link")
"""


@contextlib.contextmanager
def swapped_tree(base):
    tree = Tree(base).fill({"d/a": "inside", "f": "inside", "spare": None})
    tree.fill({"d-link": Link("../ws-outside"), "f-link": Link("../a")})
    with subprocess.Popen([sys.executable, "-c", SWAPPER], cwd=tree.root, stdout=subprocess.PIPE) as swapper:
        try:
            swapper.stdout.readline()
            yield tree
            assert swapper.poll() is None
        finally:
            swapper.kill()


@pytest.mark.claim(id="PATH-1")
def test_no_operation_escapes_while_names_are_swapped(tmp_path):
    outcomes = Counter()
    with swapped_tree(tmp_path) as tree:
        workspace, tools = tree.workspace(), tree.tools()
        reads = [
            lambda: workspace.read("d/a"),
            lambda: workspace.read("f"),
            lambda: workspace.read("d/../d/a"),
        ]
        walks = [
            lambda: tools.list_files(path="d").text,
            lambda: tools.search_files(pattern=".", glob="/?/*").text,
        ]
        # A change waits for the disk, so there are fewer of them.
        changes = [
            lambda: workspace.write("d/a", b"inside", overwrite=True),
            lambda: workspace.edit("f", lambda file: file.read(0, 99)),
            lambda: workspace.move("d/file.txt", "d/moved"),
            lambda: workspace.delete("d/file.txt"),
        ]
        for operation in itertools.islice(itertools.cycle((reads * 12 + walks) * 10 + changes), OPERATIONS):
            try:
                assert CANARY not in str(operation())
                outcomes["accepted"] += 1
            except ToolError as error:
                assert CANARY not in error.message
                outcomes[error.code] += 1
    tree.assert_outside_untouched()
    assert CANARY not in str(tree.snapshot())
    assert outcomes["accepted"] > 1_000 and outcomes["path.outside"] > 1_000, outcomes


def test_resolving_and_then_opening_does_escape(tmp_path):
    """The control: it shows that the swaps above do land between a check and a use."""
    with swapped_tree(tmp_path) as tree:
        end = time.monotonic() + 120
        while time.monotonic() < end:
            with contextlib.suppress(OSError):
                path = os.path.realpath(tree.root / "d/a")
                if path.startswith(f"{tree.root}/"):
                    with open(path) as file:
                        if file.read() == CANARY:
                            return
    pytest.fail("the control never escaped, so the race test proves nothing here")
