"""Throwaway copies of the project, and commands confined to them."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from fuzz.runner import ROOT, UsageError

MAX_MEMORY = 4 * 2**30

_WHERE_INSTALLED = """
import importlib.util
spec = importlib.util.find_spec("safetools")
print(spec.submodule_search_locations[0] if spec else "")
"""


def git(*arguments):
    try:
        return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        cause = os.fsdecode(getattr(error, "stderr", b"")).strip() or error
        raise UsageError(f"This needs git, and a clone to run in: {cause}") from None


def copy_project(tree):
    """Copy the working tree as it stands, without what git ignores."""
    for name in git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split(b"\0"):
        source, target = ROOT / os.fsdecode(name), tree / os.fsdecode(name)
        if source.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target)
    if (ROOT / "node_modules").is_dir():
        (tree / "node_modules").symlink_to(ROOT / "node_modules")


@functools.cache
def _originals():
    """Where a process that ignores PYTHONPATH would find safetools."""
    found = subprocess.run([sys.executable, "-I", "-c", _WHERE_INSTALLED], capture_output=True, check=True)
    return {str(ROOT / "safetools"), os.fsdecode(found.stdout).strip()} - {""}


def confined(command, writable, tree=None, scratch=None, memory=MAX_MEMORY):
    """The command line, to be started in ROOT, that runs `command` in the jail and in the folder `tree`.

    Inside, the tree's safetools also stands in the place of the installed one, so every process imports it.
    `scratch` is covered by an empty file system in memory, which is the command's temporary folder.
    """
    writable = Path(writable).resolve()
    tree = Path(tree).resolve() if tree else ROOT
    scratch = Path(scratch).resolve() if scratch else writable / "tmp"
    scratch.mkdir(parents=True, exist_ok=True)
    plan = {
        "command": [os.fspath(part) for part in command],
        "cwd": str(tree),
        "writable": str(writable),
        "scratch": str(scratch),
        "replace": dict.fromkeys(_originals() - {str(tree / "safetools")}, str(tree / "safetools")),
        "environment": {"TMPDIR": str(scratch), "PYTHONPATH": str(tree), "PWD": str(tree)},
        "memory": memory,
    }
    return [sys.executable, "-m", "fuzz.runner.jail", json.dumps(plan)]


@functools.cache
def obstacle():
    """Why this machine cannot confine a command, or None if it can."""
    with tempfile.TemporaryDirectory() as folder:
        trial = confined([sys.executable, "-c", ""], folder)
        done = subprocess.run(trial, cwd=ROOT, capture_output=True, text=True)
    return (done.stderr.strip() or f"status {done.returncode}") if done.returncode else None


def run_in_copy(folder, command):
    """Become `command`, confined in `folder`/tree. The copy is made on first use, and kept."""
    folder = Path(folder).resolve()
    if folder.is_relative_to(ROOT) or ROOT.is_relative_to(folder):
        raise UsageError("The throwaway folder must be apart from the project.")
    if not (folder / "tree" / "safetools").is_dir():
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} has other files, which the command could ruin. Name a new folder.")
        copy_project(folder / "tree")
    # The interpreter's own programs come first, so that `pytest` and `mutmut` need no path.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
    if os.sep in command[0] and os.path.isfile(command[0]):
        command = [os.path.abspath(command[0]), *command[1:]]
    os.chdir(ROOT)
    os.execve(sys.executable, confined(command, folder, folder / "tree"), {**os.environ, "PATH": path})
