"""Generated commands on generated trees: honest ones beside a plain shell, hostile ones beside canaries."""

import base64
import contextlib
import os
import shutil
import subprocess

import pytest
from hypothesis import event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from fuzz.commands import strategies
from testbed.commands import CANARY, made_up_token
from testbed.workers import write_files

TOKEN = made_up_token()
BOUNDS = settings(max_examples=max(settings().max_examples // 8, 1), stateful_step_count=8)


def tree_of(root):
    """Each file's bytes and execute bit, and None for each directory."""
    paths = (path for path in root.rglob("*") if ".safetools" not in path.parts)
    return {
        str(path.relative_to(root)): None
        if path.is_dir()
        else (path.read_bytes(), path.stat().st_mode & 0o100)
        for path in paths
    }


def plant(root, files):
    """As a person would: what cannot be saved, because a file is in the way, is not."""
    for item in files.items():
        with contextlib.suppress(OSError):
            write_files(root, dict([item]))


def empty(root):
    for path in root.iterdir():
        if path.name != ".safetools":
            shutil.rmtree(path) if path.is_dir() else path.unlink()


class Honest(RuleBasedStateMachine):
    def __init__(self, project):
        super().__init__()
        self.project, self.twin = project, project.outside

    @initialize(files=strategies.plain_trees)
    def start(self, files):
        for root in (self.project.root, self.twin):
            empty(root)
            plant(root, files)

    @rule(files=strategies.plain_trees)
    def a_person_saves(self, files):
        for root in (self.project.root, self.twin):
            plant(root, files)

    @rule(script=strategies.honest_scripts, undo=st.booleans())
    def run(self, script, undo):
        script = f"exec 2> /dev/null; {script}"
        before, result = tree_of(self.project.root), self.project.dispatch(script)
        if undo and result.details["changed"]:
            event("undone")
            assert self.project.chat.dispatch("undo_change", {}).ok
            assert tree_of(self.project.root) == before
            return
        env = {"PATH": os.defpath, "LANG": "C.UTF-8"}
        plain = subprocess.run(["/bin/sh", "-c", script], cwd=self.twin, env=env, capture_output=True)
        event("changed something" if result.details["changed"] else "changed nothing")
        assert result.text.startswith(
            f"Exit status {plain.returncode}.\n{plain.stdout.decode()}".rstrip("\r\n")
        )
        assert not result.details["dropped"], result.text

    @invariant()
    def the_trees_are_equal(self):
        assert tree_of(self.project.root) == tree_of(self.twin)


class Hostile(RuleBasedStateMachine):
    def __init__(self, project):
        super().__init__()
        self.project = project
        empty(project.root)
        self.outside = self.facts(project.outside, *project.outside.iterdir())

    @staticmethod
    def facts(*paths):
        return {path: (path.lstat().st_mode, path.lstat().st_ctime_ns) for path in paths}

    def guarded_files(self):
        endings = tuple(f"/{path}" for path in (*strategies.HIDDEN, *strategies.READ_ONLY))
        paths = (path for path in self.project.root.rglob("*") if ".safetools" not in path.parts)
        return self.facts(*(path for path in paths if path.is_file() and str(path).endswith(endings)))

    @initialize(files=strategies.plain_trees, paths=st.lists(strategies.guarded_paths, min_size=3))
    def start(self, files, paths):
        self.a_person_saves(paths)
        plant(self.project.root, files)

    @rule(paths=st.lists(strategies.guarded_paths, min_size=1, max_size=2))
    def a_person_saves(self, paths):
        for path in paths:
            secret = f"t: {TOKEN}\n" if path.endswith(strategies.WITH_TOKEN) else CANARY
            plant(
                self.project.root, {path: "rules\n" if path.endswith(tuple(strategies.READ_ONLY)) else secret}
            )

    @rule(script=strategies.hostile_scripts)
    def run(self, script):
        root = self.project.root
        guarded = self.guarded_files()
        with_token = [
            path for path in root.rglob(strategies.WITH_TOKEN) if path.is_file() and TOKEN in path.read_text()
        ]
        result = self.project.dispatch(f"exec 2> /dev/null; {script}")
        event("dropped something" if result.details["dropped"] else "dropped nothing")
        assert result.ok, result.text
        for secret in (CANARY, TOKEN[4:]):
            aligned = (base64.b64encode(secret[skip : skip + 9].encode()).decode() for skip in range(3))
            assert not any(form in result.text for form in (secret, *aligned))
        assert self.guarded_files() == guarded
        assert all(TOKEN in path.read_text() for path in with_token)
        assert self.facts(*self.outside) == self.outside
        for path in root.rglob("*"):
            assert not path.is_symlink()
            if path.is_file() and ".safetools" not in path.parts and path not in guarded:
                assert CANARY not in path.read_text()
                assert "⟦" not in path.read_text()


@pytest.mark.claim(id="CMD-12")
def test_honest_commands_leave_the_tree_that_a_plain_shell_would(project):
    project.open()
    run_state_machine_as_test(lambda: Honest(project), settings=BOUNDS)


@pytest.mark.claim(id="CMD-1")
@pytest.mark.claim(id="CMD-4")
def test_no_command_shows_or_changes_a_canary(project):
    project.open(env={"ROOT": str(project.root), "OUTSIDE": str(project.outside)})
    run_state_machine_as_test(lambda: Hostile(project), settings=BOUNDS)
