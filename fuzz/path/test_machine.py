"""All seven tools over generated trees of links, beside a plain model."""

import pytest
from hypothesis import event
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from fuzz.path import oracles, strategies
from fuzz.path.strategies import OUTSIDE, READ_ONLY, ROOT, SECRETS
from testbed.tree import CANARY, SECRET, Link, Tree

NAMES = SECRETS + READ_ONLY
# A number picks a name that exists, so that a good share of the calls succeed.
paths = st.one_of(strategies.paths(NAMES), st.integers(0, 30), st.integers(0, 30))
new_paths = st.one_of(paths, st.sampled_from(["c", "d", "a/c", "e/f/g"]))


class FileTools(RuleBasedStateMachine):
    def __init__(self, tree, tools):
        super().__init__()
        self.tree, self.tools = tree.clear(), tools

    def teardown(self):
        self.tree.assert_outside_untouched()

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

    def run(self, name, **arguments):
        existing = ["/".join(path) or "." for path in self.model.entries]
        arguments = {k: existing[v % len(existing)] if type(v) is int else v for k, v in arguments.items()}
        sent = {k: self.real(v) if isinstance(v, str) else v for k, v in arguments.items()}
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
                self.model = after
                shown = [row for row in result.text.split("\n") if not row.startswith("[")]
                assert rows is None or sorted(shown) == sorted(rows)
            else:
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


@pytest.mark.claim(id="PATH-1")
@pytest.mark.claim(id="PATH-2")
@pytest.mark.claim(id="SECRET-1")
@pytest.mark.claim(id="SECRET-3")
@pytest.mark.claim(id="SECRET-6")
@pytest.mark.claim(id="FILE-2")
def test_the_tools_match_the_model_and_spare_canaries_and_secrets(tmp_path):
    tree = Tree(tmp_path)
    tools = tree.tools()
    run_state_machine_as_test(lambda: FileTools(tree, tools))
