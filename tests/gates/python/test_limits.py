"""The interpreter's deadline, memory and lifetime."""

import asyncio
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from safetools import Registry, Tool, python_tool
from safetools.gates.python import interpreter
from testbed.workers import all_end, eventually


@pytest.fixture
def pids(monkeypatch):
    """The process of each run, in order."""
    seen, enter = [], interpreter._Watchdog.__enter__
    monkeypatch.setattr(
        interpreter._Watchdog, "__enter__", lambda self: seen.append(self._pid) or enter(self)
    )
    return seen


@pytest.mark.claim(id="PY-6")
class TestLimits:
    @pytest.mark.parametrize(
        "code",
        [
            "while True:\n    try:\n        while True: pass\n    except BaseException: pass",
            "import time\ntime.sleep(20)",
            "import asyncio\nasyncio.run(asyncio.sleep(20))",
            "import time\nfor n in range(200): time.sleep(0.1)",
        ],
    )
    def test_code_stops_at_the_deadline_and_the_next_call_works(self, coder, pids, code):
        start = time.monotonic()
        assert coder(timeout=0.3).run(code).code == "tool.timeout"
        assert time.monotonic() - start < 10 and all_end(pids)

    def test_time_spent_waiting_is_not_given_again_for_computing(self, coder):
        code = """
            import time
            start = time.time()
            time.sleep(1)
            while time.time() < start + 2.3: pass
            print("too late")"""
        assert "too late" not in coder(timeout=1.5).error(code)

    def test_memory_is_capped(self, coder):
        python = coder(memory="64MB")
        assert python.run("x = ['x' * 2**20 + str(n) for n in range(150)]").code == "tool.memory"
        assert python.text("len('x' * 2**24)") == str(2**24)

    def test_cancelling_the_call_ends_the_code(self, coder, pids):
        async def cancel():
            task = asyncio.ensure_future(
                coder(timeout=30).chat.acall("run_python", {"code": "while 1: pass"})
            )
            await asyncio.to_thread(eventually, lambda: pids)
            task.cancel()

        asyncio.run(cancel())
        assert pids and all_end(pids)


@pytest.mark.claim(id="PY-7")
class TestProcesses:
    @pytest.mark.parametrize("platform", [sys.platform, "other"])
    def test_each_call_has_a_process_of_its_own(self, coder, pids, monkeypatch, platform):
        monkeypatch.setattr(sys, "platform", platform)  # only Linux also has the kernel end each one
        python = coder()
        python.text("x = 1")
        assert "NameError" in python.error("x")
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(python.text, "123456")) == list("123456")
        assert len(set(pids)) == 8 and all_end(pids)

    def test_a_crash_is_an_error_and_the_next_call_works(self, coder, pids):
        python = coder(
            None, [Tool("crash", "Crash.", {}, lambda: os.kill(pids[-1], signal.SIGKILL), effects=[])]
        )
        assert python.run("crash()").code == "tool.crashed"
        assert python.text("1 + 1") == "2"

    def test_code_sees_no_environment(self, coder, monkeypatch):
        monkeypatch.setenv("CANARY", "value")
        code = "import os\ndict(os.environ), os.getenv('CANARY'), os.getenv('PATH', 'default')"
        assert coder().text(code) == "({}, None, 'default')"

    @pytest.mark.skipif(sys.platform != "linux", reason="only Linux kills it")
    def test_running_code_dies_with_the_host(self):
        script = """
import safetools
from safetools.gates.python import interpreter
from safetools.tools.run_python import run
enter = interpreter._Watchdog.__enter__
interpreter._Watchdog.__enter__ = lambda self: print(self._pid, flush=True) or enter(self)
run.Run.print = lambda self, text: print(text, flush=True)
code = "print('running')\\nwhile True: pass"
safetools.Registry([safetools.python_tool(timeout=20)]).call("run_python", {"code": code})
"""
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as host:
            pid, running = int(host.stdout.readline()), host.stdout.readline()
            host.kill()
        assert running == b"running\n" and all_end([pid])


def test_a_fork_works_before_the_first_call_and_is_refused_at_once_after_it():
    script = """
import os, sys, safetools
registry = safetools.Registry([safetools.python_tool()])
for turn in range(2):
    pid = os.fork()
    result = registry.dispatch("run_python", {"code": "'ran'"}) if not pid or not os.waitpid(pid, 0)[1] else 0
    print(result.code or result.text, flush=True)
    if not pid:
        registry.close()
        sys.exit()
"""
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", script], capture_output=True, text=True, timeout=60
    )
    assert done.stdout.split() == ["ran", "ran", "python.unavailable", "ran"], done.stderr


def test_a_pickled_or_closed_tool_starts_its_own_processes(tree):
    tool = python_tool(tree.fill({"a": "text"}).workspace())
    for each in (tool, pickle.loads(pickle.dumps(tool)), tool):
        with Registry([each]) as registry:
            assert registry.call("run_python", {"code": "open('a').read()"}) == "text"
