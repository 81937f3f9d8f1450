"""What the kernel keeps from a worker. Every target is a file, socket or process made for the test."""

import importlib.util
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from safetools import Isolation
from safetools.errors import RemoteError
from safetools.gates.sandbox import kernel
from safetools.gates.worker import Isolated
from testbed import jobs
from testbed.workers import failure, needs_confinement, output_of, worker, write_files

pytestmark = needs_confinement


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("grants") / "deep" / "er"
    files = {".env": "secret", "in/data.txt": "data", "one.txt": "one", "out/old.txt": "old", "log.txt": ""}
    write_files(root, files)
    (root / "in/link").symlink_to(root / ".env")
    return root


@pytest.fixture(scope="module")
def run(tree):
    return worker(read=[tree / "in", tree / "one.txt"], write=[tree / "out", tree / "log.txt"])


@pytest.fixture
def bystander():
    """Stands for the host: the same user, and outside the worker."""
    with subprocess.Popen([sys.executable, "-I", "-S", "-c", "import time; time.sleep(60)"]) as process:
        yield process
        process.kill()


def attempt(run, func, *args):
    return run(job="attempt", action="call", func=func, args=args)


@pytest.mark.claim(id="WORK-6")
def test_grants_can_be_used(run, tree):
    assert run.level == "full"
    assert run(job="read", path=tree / "in/data.txt") == "data"
    assert run(job="read", path=tree / "one.txt") == "one"
    assert sorted(run(job="call", func=os.listdir, args=[tree / "in"])) == ["data.txt", "link"]
    run(job="write", path=tree / "log.txt", text="line")
    run(job="write", path=tree / "out/新.txt", text="你好")
    assert attempt(run, os.mkdir, tree / "out/sub") == "done"
    assert attempt(run, os.rename, tree / "out/old.txt", tree / "out/moved.txt") == "done"
    assert attempt(run, os.remove, tree / "out/moved.txt") == "done"
    assert sorted(os.listdir(tree / "out")) == ["sub", "新.txt"]
    assert [(tree / name).read_text() for name in ("out/新.txt", "log.txt")] == ["你好", "line"]


def test_honest_libraries_work(run, tree):
    expected = [42, [0, 1, 4, 9], "abc", "e3b0c442", "text/html", 4, True]
    assert run(job="use_libraries", folder=tree / "out") == expected


@pytest.mark.claim(id="WORK-6")
@pytest.mark.parametrize("name", [".env", "in/../.env", "in/link"])
def test_an_ungranted_file_cannot_be_read(run, tree, name):
    assert run(job="attempt", action="read", path=tree / name) == "EACCES"
    assert run(job="in_thread", inner="attempt", action="read", path=tree / name) == "EACCES"
    assert run(job="read", path=tree / "one.txt") == "one"


@pytest.mark.claim(id="WORK-6")
def test_an_ungranted_folder_cannot_be_listed(run, tree):
    assert attempt(run, os.listdir, tree) == "EACCES"


@pytest.mark.claim(id="WORK-6")
@pytest.mark.parametrize("name", [".env", "in/data.txt", "one.txt"])
def test_nothing_changes_outside_a_write_grant(run, tree, name):
    path = tree / name
    before = path.read_text(), path.stat().st_ctime_ns
    changes = [
        (jobs.write, path),
        (jobs.write, f"{path}.new"),
        (os.truncate, path, 0),
        (os.open, path, os.O_RDONLY | os.O_TRUNC),
        (os.remove, path),
        (os.rename, path, tree / "out/taken"),
        (os.link, path, tree / "out/taken"),
        (os.symlink, path, tree / "out/taken"),
        (os.chmod, path, 0o600),
        (os.chown, path, os.getuid(), os.getgid()),
        (os.utime, path, (0, 0)),
        (os.setxattr, path, "user.note", b"x"),
    ]
    assert [change for change in changes if attempt(run, *change) == "done"] == []
    assert (path.read_text(), path.stat().st_ctime_ns) == before


@pytest.mark.claim(id="WORK-6")
def test_its_own_folder_is_not_writable(run):
    assert run(job="attempt", action="write", path="note.txt") == "EACCES"


@pytest.mark.claim(id="WORK-6")
def test_workers_are_not_shared_between_grants(run, tree):
    other = worker()
    assert run(job="read", path=tree / "one.txt") == "one"
    assert other(job="attempt", action="read", path=tree / "one.txt") == "EACCES"
    assert other(job="pid") != run(job="pid")


@pytest.mark.parametrize(("module", "name"), [("numpy.random", "rand"), ("PIL.Image", "init")])
def test_native_packages_load_under_the_default_limits(module, name):
    if importlib.util.find_spec(module.partition(".")[0]) is None:
        pytest.skip(f"{module} is not installed")
    assert Isolated(f"{module}:{name}", Isolation())() > 0


def test_a_grant_that_has_gone_stops_the_tool_until_it_is_back(tmp_path):
    write_files(tmp_path, {"config": "old"})
    run = worker(read=[tmp_path / "config"])
    assert run(job="read", path=tmp_path / "config") == "old"
    os.remove(tmp_path / "config")
    with pytest.raises(RemoteError, match="FileNotFoundError"):
        run(job="pid")
    write_files(tmp_path, {"config": "new"})
    assert run(job="read", path=tmp_path / "config") == "new"


def test_a_grant_follows_its_name_when_the_host_replaces_it(tmp_path):
    write_files(tmp_path, {"out/a": "", "config": "old", "config.new": "new"})
    run = worker(read=[tmp_path / "config"], write=[tmp_path / "out"])
    assert run(job="read", path=tmp_path / "config") == "old"
    os.replace(tmp_path / "config.new", tmp_path / "config")
    assert run(job="read", path=tmp_path / "config") == "new"
    shutil.rmtree(tmp_path / "out")
    (tmp_path / "out").mkdir()
    assert run(job="attempt", action="write", path=tmp_path / "out/b") == "done"


@pytest.mark.claim(id="WORK-7")
@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_the_canary_cannot_be_reached(run, canary, kind):
    assert run(job="attempt", action="connect", address=canary.server_address, kind=kind) == "EPERM"
    assert run(job="echo", value=1) == 1
    assert canary.connections == 0


def test_without_confinement_the_same_connection_is_made(site, tree):
    run = worker(confine=False)
    assert run.level == "limits"
    assert run(job="attempt", action="connect", address=site.server_address) == "done"
    assert run(job="read", path=tree / ".env") == "secret"
    assert run(job="call", func=subprocess.getoutput, args=["echo hello"]) == "hello"


@pytest.mark.claim(id="WORK-7")
@pytest.mark.parametrize(
    ("action", "kind"), [("connect_unix", socket.SOCK_STREAM), ("send_from_pair", socket.SOCK_DGRAM)]
)
def test_a_unix_socket_cannot_be_reached(run, action, kind):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, kind) as server:
        server.bind(f"{folder}/s")
        assert run(job="attempt", action=action, path=f"{folder}/s") == "EPERM"


@pytest.mark.claim(id="WORK-7")
def test_another_process_cannot_be_touched(run, bystander):
    pid = bystander.pid
    assert attempt(run, os.kill, pid, signal.SIGTERM) == "EPERM"
    assert attempt(run, jobs.trace, pid) == "EPERM"
    assert attempt(run, jobs.aim_sigio, pid) == "EPERM"
    assert attempt(run, resource.prlimit, pid, resource.RLIMIT_CORE, (0, 0)) == "EPERM"
    assert attempt(run, os.setpriority, os.PRIO_PROCESS, pid, 19) == "ENOSYS"
    assert attempt(run, os.pidfd_open, pid) == "ENOSYS"
    assert attempt(run, jobs.read, f"/proc/{pid}/environ") == "EACCES"
    assert bystander.poll() is None


@pytest.mark.claim(id="WORK-7")
def test_no_process_can_be_started(run):
    assert run(job="attempt", action="fork") == "EPERM"
    assert attempt(run, subprocess.run, [sys.executable, "-c", ""]) == "EPERM"
    assert attempt(run, os.execv, sys.executable, [sys.executable, "-c", ""]) == "EPERM"
    assert run(job="echo", value=1) == 1


@pytest.mark.claim(id="WORK-2")
def test_memory_cannot_be_held_outside_the_address_space(run):
    assert attempt(run, os.memfd_create, "spare") == "ENOSYS"


def in_a_thread(func):
    """Landlock and seccomp bind only the thread that asks for them, so each can be tried alone."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(func).result()


@pytest.mark.claim(id="WORK-6")
@pytest.mark.parametrize(("version", "by_name"), [(2, "EPERM"), (3, "done")])
def test_seccomp_stops_the_truncation_that_old_landlock_misses(tmp_path, version, by_name):
    from safetools.gates.sandbox import syscalls

    write_files(tmp_path, {"a": "kept", "b": "text"})

    def truncate():
        syscalls.confining(version).load()
        return [
            jobs.attempt("call", func=os.open, args=[tmp_path / "a", os.O_RDONLY | os.O_TRUNC]),
            jobs.attempt("call", func=os.open, args=[tmp_path / "a", os.O_ACCMODE | os.O_TRUNC]),
            jobs.attempt("call", func=os.truncate, args=[tmp_path / "b", 0]),
        ]

    assert in_a_thread(truncate) == ["EPERM", "EPERM", by_name]
    assert (tmp_path / "a").read_text() == "kept"


@pytest.mark.claim(id="WORK-6")
def test_landlock_alone_keeps_to_the_grants(tree):
    def probe():
        kernel._restrict_files([], Isolation(read=[tree / "in"], write=[tree / "out"]))
        return [
            jobs.attempt("read", path=tree / "in/data.txt"),
            jobs.attempt("read", path=tree / ".env"),
            jobs.attempt("call", func=os.symlink, args=[tree / ".env", tree / "out/link"]),
            jobs.attempt("call", func=os.mkfifo, args=[tree / "out/pipe"]),
        ]

    assert in_a_thread(probe) == ["done", "EACCES", "EACCES", "EACCES"]


@pytest.mark.parametrize(
    ("features", "confine", "expected"),
    [
        ((3, True), True, ["EACCES", "ENOSYS", "EPERM"]),
        ((3, False), True, ["EACCES", "done", "ESRCH"]),
        ((0, True), True, ["done", "ENOSYS", "EPERM"]),
        ((0, False), True, ["done", "done", "ESRCH"]),
        ((3, True), False, ["done", "done", "EPERM"]),
    ],
)
def test_each_level_applies_what_it_has(monkeypatch, tree, bystander, features, confine, expected):
    caps = []
    monkeypatch.setattr(kernel, "features", lambda: features)
    monkeypatch.setattr(kernel, "_set_limits", caps.append)  # these would bind every thread
    monkeypatch.setattr(kernel, "glob", types.SimpleNamespace(glob=lambda _: [], escape=str))
    bystander.kill()
    bystander.wait()

    def probe():
        kernel.restrict(Isolation(confine=confine), kernel.confinement(), [])
        return [
            jobs.attempt("read", path=tree / ".env"),
            jobs.attempt("call", func=os.getpriority, args=[os.PRIO_PROCESS, 0]),
            jobs.attempt("call", func=os.setpgid, args=[bystander.pid, 0]),
        ]

    assert (in_a_thread(probe), caps) == (expected, [256 * 2**20])


def test_shared_libraries_are_granted_without_their_neighbours(tmp_path, monkeypatch):
    write_files(tmp_path, {"libthing.so.1": "", ".env": "", "app.sources/a": ""})
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    found = kernel._shared_libraries()
    assert [path for path in found if Path(path).is_relative_to(tmp_path)] == [f"{tmp_path}/libthing.so.1"]


OLD_KERNEL = """
    import errno, json, os, sys
    import seccompy

    # The same answer as from a kernel that lacks the feature, for this process and its children.
    rules = seccompy.Filter()
    for name in sys.argv[1:]:
        rules.errno(name, errno.ENOSYS)
    rules.load()

    from safetools import Isolation, Refused, ToolError
    from safetools.gates.worker import Isolated, confinement

    def outcome(isolated, **arguments):
        try:
            return isolated(**arguments)
        except ToolError as error:
            return [type(error).__name__, error.code, error.details]

    job = "testbed.jobs:run"
    lenient = Isolated(job, Isolation(memory="128MB"), best_effort=True)
    print(json.dumps([
        confinement(),
        lenient.level,
        outcome(Isolated(job, Isolation()), job="write", path=os.path.abspath("ran")),
        outcome(Isolated(job, Isolation(confine=False)), job="echo", value="open"),
        outcome(lenient, job="attempt", action="read", path=os.path.abspath("host.py")),
        outcome(lenient, job="attempt", action="call", func=os.memfd_create, args=["spare"]),
        outcome(lenient, job="allocate", size=2**27)[1],
    ]))
"""


@pytest.mark.claim(id="WORK-9")
@pytest.mark.parametrize(
    ("missing", "level", "file", "call"),
    [
        (["landlock_create_ruleset"], "partial", "done", "ENOSYS"),
        (["seccomp"], "partial", "EACCES", "done"),
        (["landlock_create_ruleset", "seccomp"], "limits", "done", "done"),
    ],
)
def test_a_kernel_that_cannot_confine(tmp_path, missing, level, file, call):
    write_files(tmp_path, {"host.py": OLD_KERNEL})
    refusal = ["Refused", "tool.unconfined", {"level": level, "setting": "confine"}]
    output = output_of(tmp_path, "host.py", *missing)
    assert json.loads(output) == [level, level, refusal, "open", file, call, "tool.memory"]
    assert not (tmp_path / "ran").exists()


CHANGES = """
    import errno, json, os, seccompy

    rules = seccompy.Filter()
    rules.errno("landlock_create_ruleset", errno.ENOSYS)
    rules.load()

    from safetools import Isolation
    from safetools.gates.worker import Isolated
    from testbed import jobs

    run = Isolated(jobs.run, Isolation(), best_effort=True)
    file, new, folder = (os.path.abspath(f"canary/{name}") for name in ("file", "new", "folder"))
    flags = os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_APPEND, os.O_RDONLY | os.O_TRUNC
    changes = [
        *((os.open, file, each) for each in flags),
        (os.open, new, os.O_RDONLY | os.O_CREAT),
        (os.open, folder, os.O_TMPFILE | os.O_WRONLY),
        (os.truncate, file, 0),
        (os.chmod, file, 0o600),
        (os.link, file, new),
        (os.symlink, file, new),
        (os.mkdir, new),
        (os.rmdir, folder),
        (os.rename, file, new),
        (os.remove, file),
    ]
    outcomes = {run(job="attempt", action="call", func=func, args=args) for func, *args in changes}
    granted = Isolated(jobs.run, Isolation(write=["out"]), best_effort=True)
    granted(job="write", path=os.path.abspath("out/note"))
    print(json.dumps([run.level, sorted(outcomes), run(job="read", path=file)]))
"""


@pytest.mark.claim(id="WORK-14")
def test_without_landlock_a_worker_with_no_write_grant_changes_no_file(tmp_path):
    write_files(tmp_path, {"host.py": CHANGES, "canary/file": "kept", "out/note": ""})
    (tmp_path / "canary/folder").mkdir()
    assert json.loads(output_of(tmp_path, "host.py")) == ["partial", ["EPERM"], "kept"]
    assert sorted(os.listdir(tmp_path / "canary")) == ["file", "folder"]
    assert (tmp_path / "out/note").read_text() == "changed"


@pytest.mark.claim(id="WORK-6")
def test_with_no_temp_folder_the_root_is_not_granted(monkeypatch, tree):
    monkeypatch.setattr(tempfile, "tempdir", str(tree / "absent"))
    run = worker()
    assert run(job="call", func=os.getcwd) == "/"
    assert run(job="attempt", action="read", path=tree / ".env") == "EACCES"
    assert attempt(run, os.listdir, "/") == "EACCES"


@pytest.mark.claim(id="WORK-9")
@pytest.mark.parametrize("level", ["partial", "limits"])
def test_a_tool_that_asked_for_confinement_is_refused_below_full(monkeypatch, level):
    monkeypatch.setattr(Isolated, "level", level)
    assert failure(Isolated(jobs.pid, Isolation())).code == "tool.unconfined"


@pytest.mark.claim(id="WORK-9")
def test_a_worker_never_runs_at_another_level_than_the_one_reported(monkeypatch):
    isolated = Isolated(jobs.pid, Isolation(), best_effort=True)
    monkeypatch.setattr(Isolated, "level", "partial")
    with pytest.raises(RemoteError, match="expects the confinement partial, but the worker has full"):
        isolated()
