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
import ctypes, os
libc, here, parent = ctypes.CDLL(None), os.open(".", os.O_RDONLY), os.getppid()
rename, EXCHANGE = getattr(libc, "renameatx_np", None) or libc.renameat2, 2
print(flush=True)
while os.getppid() == parent:
    for name in (b"d", b"f") * 51:
        assert rename(here, name, here, name + b"-link", EXCHANGE) == 0
    # An edit may have renamed its new file over the link.
    if not os.path.islink("f") and not os.path.islink("f-link"):
        os.unlink("f-link")
        os.symlink("../a", "f-link")
"""


@contextlib.contextmanager
def swapped_tree(base):
    tree = Tree(base).fill({"d/a": "inside", "f": "inside"})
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
        operations = itertools.cycle((reads * 12 + walks) * 10 + changes)
        for number, operation in enumerate(itertools.islice(operations, OPERATIONS)):
            is_late = number > OPERATIONS // 2
            try:
                assert CANARY not in str(operation())
                outcomes[operation, "accepted"] += is_late
            except ToolError as error:
                assert CANARY not in error.message
                outcomes[operation, error.code] += is_late
    tree.assert_outside_untouched()
    assert CANARY not in str(tree.snapshot())
    # Both names were still being swapped in the second half.
    assert all(outcomes[read, outcome] > 100 for read in reads for outcome in ("accepted", "path.outside"))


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
