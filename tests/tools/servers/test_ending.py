"""No server outlives its registry or its host."""

import gc
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from safetools import Registry, server_tools
from safetools.gates.servers import stdio
from testbed import servers
from testbed.servers import inside, is_running, received
from testbed.services import wait_until

pytestmark = pytest.mark.claim(id="SRV-8")

HOST = """
import json, os, sys
from safetools import Registry, server_tools
from testbed.servers import inside

registry = Registry(server_tools("s", command=json.loads(sys.argv[1]), effects=[]))
ask = lambda what: print(inside(registry.call("s_act", {"run": [what]})), flush=True)
ask("pid")
if os.fork() == 0:
    ask("pid")
    registry.close()
    os._exit(0)
os.wait()
ask("pid")
ask("child")
input()
"""


def ask(registry, what):
    return int(inside(registry.call("s_act", {"run": [what]})))


def test_close_lets_a_server_finish_and_ends_what_it_started(serve, tmp_path):
    registry = serve()
    server, child = ask(registry, "pid"), ask(registry, "child")
    registry.close()
    assert not is_running(server)
    assert received(tmp_path, "end of input")
    wait_until(lambda: not is_running(child), 5)


def test_close_ends_a_server_that_stays_and_fails_its_calls(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(stdio, "EXIT_SECONDS", 0.1)
    registry = serve({"linger": 20})
    with ThreadPoolExecutor() as pool:
        call = pool.submit(registry.dispatch, "s_act", {"sleep": 5})
        wait_until(lambda: received(tmp_path, "tools/call"))
        registry.close()
    assert call.result().code == "server.closed"
    assert not is_running(received(tmp_path, "tools/call")[0]["pid"])


def test_a_pickled_copy_has_a_server_of_its_own_until_it_is_dropped(tmp_path):
    with Registry(server_tools("s", command=servers.command(tmp_path), effects=[])) as registry:
        copy = pickle.loads(pickle.dumps(registry))
        ours, its = ask(registry, "pid"), ask(copy, "pid")
        del copy
        gc.collect()
        assert (is_running(ours), is_running(its)) == (True, False)


def test_a_fork_has_its_own_server_and_none_outlives_a_killed_host(tmp_path):
    command = json.dumps(servers.command(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOST, command], **pipes) as host:
        try:
            before, of_fork, after, child = (int(host.stdout.readline()) for _ in range(4))
            assert before == after != of_fork
        finally:
            host.kill()
    wait_until(lambda: not any(map(is_running, (before, of_fork, child))), 5)
