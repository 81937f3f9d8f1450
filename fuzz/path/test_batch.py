"""Batches over generated trees. The oracle is the tree itself, before and after."""

import contextlib

import pytest
from hypothesis import event, given
from hypothesis import strategies as st

from fuzz.path import strategies
from fuzz.path.strategies import OUTSIDE, READ_ONLY, ROOT, SECRETS
from safetools import ToolError
from safetools.gates.workspace import ABSENT, Delete, MakeFolder, Write, version
from testbed.faults import halted_at, without_hard_links
from testbed.tree import Link, Tree

NAMES = SECRETS + READ_ONLY
pytestmark = [pytest.mark.claim(id="UNDO-4"), pytest.mark.claim(id="UNDO-5")]
NEVER_KILLED = 10**6
kills = st.one_of(st.just(NEVER_KILLED), st.integers(1, 60))
KINDS = [Delete, MakeFolder, lambda path: Write(path, b"new"), lambda path: Write(path, b"", ABSENT, True)]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return Tree(tmp_path_factory.mktemp("batch"))


def real(tree, text):
    return text.replace(ROOT, str(tree.root)).replace(OUTSIDE, str(tree.outside))


def plant(tree, entries):
    def stored(value):
        return Link(real(tree, value.target)) if isinstance(value, strategies.Link) else value

    return tree.clear().fill({"/".join(path): stored(value) for path, value in entries.items()}).exactly()


def undo_all(workspace):
    while any(change.state != "undone" for change in workspace.changes()):
        workspace.undo()


def protected(entries):
    return {path: value for path, value in entries.items() if set(path.split("/")) & set(NAMES)}


@given(strategies.trees(NAMES), st.booleans(), kills, st.data())
def test_any_batch_spares_what_is_protected_and_can_be_undone(tree, entries, drop, kill, data):
    before, workspace = plant(tree, entries), tree.workspace()
    paths = st.one_of(strategies.paths(NAMES), st.sampled_from(sorted(before)))
    drawn = data.draw(st.lists(st.tuples(st.sampled_from(KINDS), paths), min_size=1, max_size=6))

    def apply():
        try:
            applied = workspace.apply([kind(real(tree, path)) for kind, path in drawn], drop=drop)
            event("accepted" if applied.changed else "nothing to do")
        except ToolError as error:
            event(error.code)
            assert not drop and tree.exactly() == before

    halted_at(kill, apply)
    tree.assert_outside_untouched()
    assert protected(tree.exactly()) == protected(before)
    undo_all(workspace)
    assert tree.exactly() == before


@given(strategies.trees(()), strategies.trees(()), st.booleans(), kills, st.data())
def test_the_difference_of_two_trees_turns_one_into_the_other(tree, first, second, copies, kill, data):
    before, workspace = plant(tree, first), tree.workspace()
    old = {path: version((tree.root / path).lstat()) for path in before}
    goal = {"/".join(path): None if value is None else b"new" for path, value in second.items()}
    kept = {path for path in goal if path in before and type(before[path][0]) is type(goal[path])}
    items = [Delete(path, old[path]) for path in old if path not in kept]
    for path, value in goal.items():
        items.append(MakeFolder(path) if value is None else Write(path, value, old.get(path, ABSENT)))
    with without_hard_links() if copies else contextlib.nullcontext():
        workspace.apply(data.draw(st.permutations(items)))
        assert tree.snapshot() == goal
        event("accepted")
        if files := [path for path, value in goal.items() if value]:
            path = data.draw(st.sampled_from(files))
            edited = tree.fill({path: "a person's"}).exactly()
            with pytest.raises(ToolError, match="changed since"):
                workspace.undo()
            assert tree.exactly() == edited
            tree.fill({path: "new"})
        halted_at(kill, workspace.undo)
        undo_all(workspace)
    assert tree.exactly() == before
