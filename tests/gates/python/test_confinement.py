"""What the kernel allows an interpreter that has been taken over. Ordinary programs stand in for one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from safetools import Tool
from safetools.gates.python import interpreter
from safetools.gates.sandbox.kernel import confinement
from testbed.tree import CANARY

pytestmark = [
    pytest.mark.claim(id="PY-8"),
    pytest.mark.skipif(confinement() != "full", reason="needs Landlock and seccomp"),
]


def confined(program, *arguments, timeout=10):
    from safetools.gates.python.confine import launcher_path

    path = launcher_path((os.path.realpath(shutil.which(program)), *map(str, arguments)), timeout, 2**26)
    return subprocess.run([path], input="input", capture_output=True, text=True, close_fds=False, timeout=30)


def test_it_has_its_pipes_and_no_file(tree):
    read = confined("cat", "-", tree.outside / "a", "/proc/self/environ", f"/proc/{os.getpid()}/cmdline")
    assert (read.stdout, read.stderr) == ("input", "")
    assert confined("tee", tree.outside / "a", tree.root / "new").stdout == "input"
    assert confined("chmod", "777", tree.outside / "a").returncode
    assert tree.snapshot() == {} and (tree.outside / "a").read_text() == CANARY


def test_it_reaches_no_socket_and_no_process(canary):
    attempts = f"(echo forked); kill -0 {os.getpid()} && echo signalled"
    assert confined("bash", "-c", f"echo started; {attempts}").stdout == "started\n"
    assert confined("bash", "-c", f"kill -0 {os.getpid()} || echo refused").stdout == "refused\n"
    assert confined("bash", "-c", "exec /bin/echo ran").stdout == ""
    host, port = canary.server_address
    assert confined("bash", "-c", f"echo started; : </dev/tcp/{host}/{port}").stdout == "started\n"


def test_the_real_interpreter_runs_under_those_rules(coder, monkeypatch, tmp_path):
    pids, enter = [], interpreter._Watchdog.__enter__
    monkeypatch.setattr(
        interpreter._Watchdog, "__enter__", lambda self: pids.append(self._pid) or enter(self)
    )
    found = {}

    def look():
        process = Path(f"/proc/{pids[0]}")
        found.update({name: (process / name).read_text() for name in ("status", "environ", "limits")})
        found["open"] = [os.readlink(each).partition(":")[0] for each in sorted((process / "fd").iterdir())]

    with open(tmp_path / "inherited", "w") as file:
        os.set_inheritable(file.fileno(), True)
        coder(None, [Tool("look", "Look.", {}, look, effects=[])], memory="128MB").text("look()")
    assert "Seccomp:\t2" in found["status"] and "NoNewPrivs:\t1" in found["status"]
    assert (found["environ"], found["open"]) == ("", ["pipe", "pipe", "/dev/null"])
    assert "Max address space 536870912 536870912" in " ".join(found["limits"].split())


def test_a_python_whose_path_has_a_space_can_launch(tmp_path, monkeypatch):
    (link := tmp_path / "my python").symlink_to(os.path.realpath(sys.executable))
    monkeypatch.setattr(sys, "executable", str(link))
    assert confined("cat", timeout=11).stdout == "input"
