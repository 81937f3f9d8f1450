"""A change makes the conversation private if, and only if, its result tells of the workspace."""

import pytest

from safetools import Registry, Tool, file_tools
from testbed.toys import schema
from testbed.tree import Link

pytestmark = pytest.mark.claim(id="FLOW-5")
FILES = {
    "layoffs-2027-north.txt": "x",
    "deals/a": "x",
    "link": Link("deals"),
    "caf\u00e9": "x",
    "key": Link(".env"),
}


def write(path, **more):
    return "write_file", {"path": path, "content": "x", **more}


def move(source, destination):
    return "move_file", {"source": source, "destination": destination}


def delete(path):
    return "delete_file", {"path": path}


@pytest.mark.parametrize(
    "step",
    [
        *(delete("layoffs-2027.txt"), move("layoffs-2027.txt", "b"), delete("deal/a")),  # a suggestion
        *(write("link/b"), delete("link/a"), move("deals/a", "link/b"), write("cafe\u0301", overwrite=True)),
        *(
            write("deals/a"),
            write("deals"),
            write("deals/a/b"),
            delete("deals"),
            move("deals/a", "deals"),
            write("key"),
        ),
    ],
)
@pytest.mark.parametrize("private", [True, False])
def test_a_result_that_tells_of_the_workspace(tree, step, private):
    registry = tree.fill(FILES).tools(private=private).registry
    registry.call(*step)
    assert registry.private == private


def test_results_that_only_repeat_the_arguments(tree):
    registry = tree.fill(FILES).tools().registry
    done = [
        write("out/a"),
        write("out/a", overwrite=True),
        move("out/a", "out/b"),
        delete("out/b"),
        write("new"),
    ]
    refused = [
        write("new"),
        write("../x"),
        write(".env"),
        write(".git/x"),
        delete("zzz"),
        move("new", ".env"),
    ]
    assert [registry.dispatch(*step).ok for step in done + refused] == [True] * 5 + [False] * 6
    assert not registry.private


def test_the_gate_speaks_for_a_tool_of_your_own_and_only_to_its_caller(tree):
    workspace = tree.fill(FILES).workspace()
    registry = Registry(
        [Tool("rm", "Deletes.", schema(["path"], path="string"), workspace.delete, effects=["writes"])]
    )
    first, second = registry.conversation(), registry.conversation()
    assert "north" in first.call("rm", {"path": "layoffs-2027.txt"})
    second.call("rm", {"path": "zzz"})
    Registry(file_tools(tree.root)).call("read_file", {"path": "layoffs-2027.txt"})
    workspace.delete("link/a")
    assert [each.private for each in (first, second, registry)] == [True, False, False]
