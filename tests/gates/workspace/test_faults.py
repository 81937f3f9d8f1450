"""Each call to the operating system fails in turn, or is the last that the process makes."""

import errno
import gc
import itertools

import pytest

from testbed.faults import fault_at, killed_at
from testbed.tree import Link, open_descriptors

START = {"d/f": "old\n", "d/e/g": "old\n", "d/.gitignore": "x\n", "link": Link("d"), "e\u0301": "old\n"}
OPERATIONS = {
    "read": ("read_file", {"path": "link/f"}),
    "suggest": ("read_file", {"path": "link/ff"}),
    "list": ("list_files", {"path": "link/e"}),
    "search": ("search_files", {"pattern": "old"}),
    "create": ("write_file", {"path": "link/n/m/f", "content": "new\n"}),
    "overwrite": ("write_file", {"path": "link/f", "content": "new\n", "overwrite": True}),
    "edit": ("edit_file", {"path": "link/f", "old": "old", "new": "new"}),
    "move a file": ("move_file", {"source": "link/f", "destination": "n/f"}),
    "move a folder": ("move_file", {"source": "d", "destination": "n/d"}),
    "respell": ("move_file", {"source": "e\u0301", "destination": "é"}),
    "delete": ("delete_file", {"path": "link/f"}),
}


def reset(tree):
    return tree.clear().fill(START).snapshot()


@pytest.mark.claim(id="FILE-1")
@pytest.mark.parametrize("exclusive_rename", [True, False])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_failed_call_leaks_nothing_and_leaves_nothing_half_done(tree, operation, exclusive_rename):
    name, arguments = OPERATIONS[operation]
    registry, before = tree.tools().registry, reset(tree)

    def call(**arguments):
        result = registry.conversation().dispatch(name, arguments)
        assert result.ok or result.code.startswith(("path.", "file.")), result.text
        return result

    clean, after = call(**arguments), tree.snapshot()

    def fail():
        raise OSError(errno.ENOSPC if exclusive_rename else errno.EIO, "injected")

    gc.disable()  # Collecting another test's workspace would close a descriptor.
    try:
        for number in itertools.count(1):
            if tree.snapshot() != before:
                reset(tree)
            held = open_descriptors()
            with fault_at(number, fail, exclusive_rename) as made:
                result = call(**arguments)
            if len(made) < number:
                break
            assert open_descriptors() == held, made
            assert tree.snapshot() == (after if result.ok or result.code == "file.not_synced" else before), (
                made
            )
            assert not result.ok or result.text == clean.text or "Partial result" in result.text, made
    finally:
        gc.enable()
    assert number > 5 and result.text == clean.text


@pytest.mark.claim(id="FILE-1")
def test_a_kill_leaves_the_old_content_or_the_new(tree):
    workspace, seen = tree.workspace(), set()
    for number in itertools.count(1):
        tree.fill({"f": "old"})
        if not killed_at(number, lambda: workspace.write("f", b"new", overwrite=True)):
            break
        seen.add(tree.bytes("f"))
    assert seen == {b"old", b"new"}
