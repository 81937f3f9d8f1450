"""A throwaway project with `run_command` on it, at each level that this machine has."""

import contextlib
import os
import random
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from safetools import Registry, Workspace, command_tool
from safetools.gates.sandbox.confine import LEVELS, why_not
from safetools.tools.files import workspace_tools
from testbed.workers import is_running, write_files

CANARY = "canary-5d1e"
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def made_up_token(seed=1):
    """Has the shape of a GitHub token."""
    return "ghp" + "_" + "".join(random.Random(seed).choices("abcdefghijkLMNOPQRSTUV123456789", k=36))


def python(source):
    """A command that runs this source with the host's Python."""
    return f"{shlex.quote(sys.executable)} -S -c {shlex.quote(source)}"


def running(marker):
    """The ids of the live processes that have `marker` among their arguments."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if marker.encode() in path.read_bytes().split(b"\0") and is_running(path.parent.name):
                found.append(int(path.parent.name))
    return found


def unique_seconds():
    """An argument for `sleep` by which to find that process. It ends by itself if nothing kills it."""
    return f"20.{random.SystemRandom().randrange(10**9)}"


class Project:
    """`root` is the workspace. `outside` lies beside it, and holds canary.txt. Copies go to `temporary`."""

    def __init__(self, base, level):
        self.level, self.base = level, base
        self.root, self.outside, self.temporary = base / "project", base / "outside", base / "tmp"
        for folder in (self.root, self.outside, self.temporary):
            folder.mkdir()
        (self.outside / "canary.txt").write_text(CANARY)
        self.registry = None

    def write(self, files):
        write_files(self.root, files)
        return self

    def open(self, files=None, **settings):
        """Build the tools. `files` are the workspace's settings, and the rest are the command tool's."""
        self.close()
        self.workspace = Workspace(self.root, **{"write": True, **(files or {})})
        self.tool = command_tool(self.workspace, sandbox=self.level, **settings)
        self.registry = Registry([self.tool, *workspace_tools(self.workspace)])
        self.chat = self.registry.conversation()
        return self

    def dispatch(self, command, **arguments):
        if self.registry is None:
            self.open()
        return self.chat.dispatch("run_command", {"command": command, **arguments})

    def run(self, command, **arguments):
        return self.dispatch(command, **arguments).text

    def git(self, script):
        """Run git commands on the real project, as its user would."""
        person = {f"GIT_{who}_{what}": "ann" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        env = {"PATH": os.environ["PATH"], "HOME": str(self.outside), "GIT_CONFIG_NOSYSTEM": "1", **person}
        done = subprocess.run(["sh", "-ec", script], cwd=self.root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def copies(self):
        return sorted(self.temporary.glob("safetools-commands-*"))

    def close(self):
        if self.registry:
            self.registry.close()


@pytest.fixture(params=LEVELS)
def level(request):
    if reason := why_not(request.param):
        pytest.skip(f"no {request.param} level here. {reason}")
    return request.param


@pytest.fixture
def project(level, tmp_path, monkeypatch):
    made = Project(tmp_path.resolve(), level)
    monkeypatch.setattr("tempfile.tempdir", str(made.temporary))
    yield made
    made.close()
