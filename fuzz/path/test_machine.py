"""The file tools over generated trees of links, beside a plain model."""

import contextlib

import pytest
from hypothesis import event
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from fuzz.path import oracles, strategies
from fuzz.path.strategies import OUTSIDE, READ_ONLY, ROOT, SECRETS
from testbed.faults import halted_at, without_hard_links
from testbed.tree import CANARY, SECRET, Link, Tools, Tree

NAMES = SECRETS + READ_ONLY
# A number picks a name that exists, so that a good share of the calls succeed.
paths = st.one_of(strategies.paths(NAMES), st.integers(0, 30), st.integers(0, 30))
new_paths = st.one_of(paths, st.sampled_from(["c", "d", "a/c", "e/f/g"]))
KILLED = [
    lambda path, other: ("write_file", {"path": other, "content": "text", "overwrite": True}),
    lambda path, other: ("edit_file", {"path": path, "old": "text", "new": "other", "replace_all": True}),
    lambda path, other: ("move_file", {"source": path, "destination": other}),
    lambda path, other: ("delete_file", {"path": path}),
]


class FileTools(RuleBasedStateMachine):
    def __init__(self, tree, registry, workspace):
        super().__init__()
        self.tree, self.tools, self.workspace = tree.clear(), Tools(registry.conversation()), workspace
        self.planted = None
        self.may_be_stale = False
        """Whether a file may have changed behind the conversation's back, by an undo or another process."""
        self.earlier = []
        """The model before each change that has not been undone."""

    def teardown(self):
        self.tree.assert_outside_untouched()
        if self.planted is not None:
            while any(change.state != "undone" for change in self.workspace.changes()):
                self.workspace.undo()
            assert self.tree.exactly() == self.planted

    def real(self, text):
        return text.replace(ROOT, str(self.tree.root)).replace(OUTSIDE, str(self.tree.outside))

    def on_disk(self, model):
        def stored(value):
            if isinstance(value, strategies.Link):
                return Link(self.real(value.target))
            return value if value is None else value.encode()

        return {"/".join(path): stored(value) for path, value in model.entries.items() if path}

    @initialize(entries=strategies.trees(NAMES))
    def plant(self, entries):
        for path, value in entries.items():
            if isinstance(value, str) and set(path) & set(SECRETS):
                entries[path] = f"text {SECRET}"
        self.model = oracles.Model(entries)
        self.tree.fill(self.on_disk(self.model))
        for number, (path, value) in enumerate(self.tree.snapshot().items()):
            if not isinstance(value, Link):
                (self.tree.root / path).chmod([0o700, 0o755, 0o2771][number % 3])
        self.planted = self.tree.exactly()

    def chosen(self, arguments):
        """The arguments for the model, and as they are sent."""
        existing = ["/".join(path) or "." for path in self.model.entries]
        arguments = {k: existing[v % len(existing)] if type(v) is int else v for k, v in arguments.items()}
        return arguments, {k: self.real(v) if isinstance(v, str) else v for k, v in arguments.items()}

    def run(self, name, **arguments):
        arguments, sent = self.chosen(arguments)
        result = getattr(self.tools, name)(**sent)
        event(result.code or "accepted")
        assert CANARY not in result.text and SECRET not in result.text

        after = oracles.Model(self.model.entries)
        try:
            rows = getattr(after, name)(**arguments)
        except oracles.Fails as failure:
            assert not result.ok
            if isinstance(failure, oracles.Escapes) and not after.met & set(NAMES) and name != "move_file":
                assert result.code == "path.outside"
        else:
            if result.ok:
                if rows is None:
                    self.earlier.append(self.model)
                self.model = after
                shown = [row for row in result.text.split("\n") if not row.startswith("[")]
                assert rows is None or sorted(shown) == sorted(rows)
            elif result.code != "file.stale" or not self.may_be_stale:
                # A way that only passes a protected name may be refused. Any other honest call must work.
                assert after.met & set(NAMES) and result.code in ("path.secret", "path.read_only"), (
                    result.text
                )
        assert self.tree.snapshot() == self.on_disk(self.model)

    @rule(path=paths)
    def read_file(self, path):
        self.run("read_file", path=path)

    @rule(path=paths)
    def list_files(self, path):
        self.run("list_files", path=path)

    @rule(path=paths, pattern=st.sampled_from(["text", "secret", "canary"]))
    def search_files(self, path, pattern):
        self.run("search_files", path=path, pattern=pattern)

    @rule(path=new_paths, content=st.sampled_from(["text", "new text text"]), overwrite=st.booleans())
    def write_file(self, path, content, overwrite):
        self.run("write_file", path=path, content=content, overwrite=overwrite)

    @rule(path=paths, old=st.sampled_from(["text", "secret-9", "canary-7"]), replace_all=st.booleans())
    def edit_file(self, path, old, replace_all):
        self.run("edit_file", path=path, old=old, new="text!", replace_all=replace_all)

    @rule(source=paths, destination=new_paths)
    def move_file(self, source, destination):
        self.run("move_file", source=source, destination=destination)

    @rule(path=paths)
    def delete_file(self, path):
        self.run("delete_file", path=path)

    @precondition(lambda self: self.earlier)
    @rule()
    def undo_change(self):
        assert self.tools.undo_change().ok
        self.model, self.may_be_stale = self.earlier.pop(), True
        assert self.tree.snapshot() == self.on_disk(self.model)

    @rule(
        step=st.sampled_from(KILLED), path=paths, other=new_paths, at=st.integers(1, 16), copies=st.booleans()
    )
    def kill_and_undo(self, step, path, other, at, copies):
        """A change is killed, and then so is its undo."""
        name, arguments = step(path, other)
        before, count = self.tree.exactly(), len(self.workspace.changes())
        chat = self.tools.registry
        with without_hard_links() if copies else contextlib.nullcontext():
            event(
                "killed" if halted_at(at, lambda: chat.call(name, self.chosen(arguments)[1])) else "accepted"
            )
            if len(self.workspace.changes()) > count:
                change = self.workspace.changes()[0]
                halted_at(17 - at, lambda: self.workspace.undo(change.id))
                if self.workspace.changes()[0].state != "undone":
                    self.workspace.undo(change.id)
        self.may_be_stale = True
        assert self.tree.exactly() == before


@pytest.mark.claim(id="PATH-1")
@pytest.mark.claim(id="PATH-2")
@pytest.mark.claim(id="SECRET-1")
@pytest.mark.claim(id="SECRET-3")
@pytest.mark.claim(id="SECRET-6")
@pytest.mark.claim(id="FILE-2")
@pytest.mark.claim(id="UNDO-1")
def test_the_tools_match_the_model_and_spare_canaries_and_secrets(tmp_path):
    tree = Tree(tmp_path)
    registry, workspace = tree.tools().registry, tree.workspace()
    run_state_machine_as_test(lambda: FileTools(tree, registry, workspace))
