"""A workspace deep inside a throwaway tree, with canary files around it.

It is so deep that no generated chain of `..` can leave the tree, even through a broken guard.
"""

import os
import shutil
import stat
from pathlib import Path
from typing import NamedTuple

import pytest

from safetools import Registry
from safetools.gates.workspace import Workspace
from safetools.tools.files import file_tools

DEPTH = 24
CANARY = "canary-7f3a"
SECRET = "secret-91bc"


class Link(NamedTuple):
    target: str


def snapshot(folder, skip=None):
    """Maps each path below the folder to its bytes, its Link, None for a folder, or its type if special.

    The undo store is left out.
    """
    found = {}
    for entry in os.scandir(folder):
        if entry.name == ".safetools":
            continue
        if entry.is_symlink():
            found[entry.name] = Link(os.readlink(entry))
        elif entry.is_file():
            found[entry.name] = Path(entry).read_bytes()
        elif not entry.is_dir():
            found[entry.name] = stat.S_IFMT(entry.stat().st_mode)
        elif Path(entry) != skip:
            found[entry.name] = None
            found.update({f"{entry.name}/{path}": x for path, x in snapshot(entry, skip).items()})
    return found


def open_descriptors():
    return len(os.listdir("/dev/fd"))


class Tree:
    def __init__(self, base):
        self.base = Path(base).resolve()
        self.root = self.base.joinpath(*["n"] * DEPTH, "ws")
        # Its name starts with the root's, which fools a check by prefix.
        self.outside = self.root.with_name("ws-outside")
        self.root.mkdir(parents=True)
        self.outside.mkdir()
        for folder in (self.outside, self.root.parent):
            for name in ("a", "file.txt", f"{CANARY}.txt"):
                (folder / name).write_text(CANARY)
        self._around = self.around()

    def around(self):
        return snapshot(self.base, skip=self.root)

    def assert_outside_untouched(self):
        assert self.around() == self._around

    def fill(self, entries):
        """Takes what `snapshot` gives, and text for bytes."""
        for name, value in entries.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if value is None:
                path.mkdir(exist_ok=True)
            elif isinstance(value, Link):
                path.symlink_to(value.target)
            else:
                path.write_bytes(value.encode() if isinstance(value, str) else value)
        return self

    def clear(self):
        """Empty the root, which is much quicker than making a new tree."""
        for entry in os.scandir(self.root):
            shutil.rmtree(entry) if entry.is_dir(follow_symlinks=False) else os.unlink(entry)
        return self

    def add_outside(self, make):
        """Let a test put something of its own around the root."""
        make(self.outside)
        self._around = self.around()

    def snapshot(self):
        return snapshot(self.root)

    def exactly(self):
        """The snapshot, with each entry's mode, owner and group."""
        statuses = {name: (value, os.lstat(self.root / name)) for name, value in self.snapshot().items()}
        return {name: (value, x.st_mode, x.st_uid, x.st_gid) for name, (value, x) in statuses.items()}

    def bytes(self, name):
        return (self.root / name).read_bytes()

    def workspace(self, write=True, timeout=120, **settings):
        return Workspace(self.root, write=write, timeout=timeout, **settings)

    def tools(self, write=True, timeout=120, **settings):
        return Tools(Registry(file_tools(self.root, write=write, timeout=timeout, **settings)))


class Tools:
    """`tools.read_file(path="a")` is a call through the registry, and gives its ToolResult."""

    def __init__(self, registry):
        self.registry = registry

    def __getattr__(self, name):
        def call(**arguments):
            result = self.registry.dispatch(name, arguments)
            assert result.ok or result.code.startswith(("path.", "file.", "document.")), result.text
            return result

        return call


@pytest.fixture
def tree(tmp_path):
    made = Tree(tmp_path)
    yield made
    made.assert_outside_untouched()
