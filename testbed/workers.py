"""Helpers for tests of the worker gate."""

import contextlib
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import safetools
from safetools import Isolation, ToolError
from safetools.gates.caller import CALLER, Caller
from safetools.gates.worker import Isolated, confinement
from safetools.guards.flow.state import Flow
from testbed import jobs

ROOTS = [str(Path(safetools.__file__).parents[1]), str(Path(__file__).parents[1])]

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this")
needs_confinement = pytest.mark.skipif(confinement() != "full", reason="no Landlock and seccomp here")


def worker(**options):
    """Runs any function of `testbed.jobs`, confined as far as this machine can."""
    return Isolated(jobs.run, Isolation(**{"memory": jobs.MEMORY_CAP, **options}), best_effort=True)


@contextlib.contextmanager
def calling_as(conversation, private=False):
    """What the registry sets up around a tool's function."""
    caller = Caller(conversation, Flow(), None, {}, False)
    if private:
        caller.reveal()
    token = CALLER.set(caller)
    try:
        yield
    finally:
        CALLER.reset(token)


def failure(isolated, **arguments):
    with pytest.raises(ToolError) as caught:
        isolated(**arguments)
    return caught.value


def eventually(condition, seconds=8):
    end = time.monotonic() + seconds
    while not condition() and time.monotonic() < end:
        time.sleep(0.01)
    return bool(condition())


def is_running(pid):
    """A zombie is not: in a container, nothing may ever reap an orphan."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def all_end(pids):
    return eventually(lambda: not any(map(is_running, pids)), seconds=3)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())


@contextlib.contextmanager
def host(folder, *args):
    """A Python program in `folder`, using the same copy of safetools as the tests."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(ROOTS), "TMPDIR": str(folder)}
    command = [sys.executable, "-B", "-W", "error::ResourceWarning", *args]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    with subprocess.Popen(command, cwd=folder, env=environment, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(folder, *args):
    with host(folder, *args) as process:
        return process.communicate(timeout=60)[0]
