"""The worker's own steps, run here with the irreversible ones replaced, to reach what a pipe cannot cause."""

import io
import os
import pickle
import resource
import sys
import types

import pytest

from safetools import Isolation, ToolError
from safetools.gates.sandbox import kernel, process
from safetools.gates.worker import child, frames, pool, target
from testbed import jobs
from testbed.workers import needs_confinement, needs_linux, worker


def request(value):
    return frames.frame(frames.REQUEST, pickle.dumps(value))


def split(data):
    while data:
        kind, length = frames.HEADER.unpack_from(data)
        yield kind, data[frames.HEADER.size :][:length]
        data = data[frames.HEADER.size + length :]


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(kernel, "restrict", lambda *_: None)
    monkeypatch.setattr(child, "_redirect_to_null", lambda _: None)
    monkeypatch.setattr(child.modules, "importing", False)
    monkeypatch.setattr(os, "_exit", sys.exit)
    for name in ("path", "meta_path"):
        monkeypatch.setattr(sys, name, list(getattr(sys, name)))

    def run(func, calls, stream=io.BytesIO):
        plan = frames.Plan(target.describe(func), Isolation())
        replies = io.BytesIO()
        with pytest.raises(SystemExit):
            child.serve(stream(b"".join(map(request, [(plan, "full"), *calls]))), replies)
            sys.exit()
        return list(split(replies.getvalue()))

    return run


def test_each_request_gets_one_reply_of_its_kind(serve):
    calls = [
        {"job": "echo", "value": "a"},
        {"job": "later", "value": [1]},
        {"job": "refuse", "kind": ToolError},
        {"job": "fail", "error": KeyError()},
        {"job": "fail", "error": MemoryError()},
    ]
    kinds = [kind for kind, _ in serve(jobs.run, calls)]
    assert kinds == [
        frames.DATA,
        frames.TEXT,
        frames.DATA,
        frames.FAILURE,
        frames.EXCEPTION,
        frames.NO_MEMORY,
    ]


def test_a_failed_import_is_the_last_reply(serve):
    ((kind, body),) = serve("testbed.jobs:absent", [{}])
    assert kind == frames.EXCEPTION
    assert b"has no attribute 'absent'" in body


def test_the_rest_of_an_unread_request_is_never_taken_for_a_new_one(serve):
    class Small(io.BytesIO):
        def read(self, size):
            if size > 50_000:
                raise MemoryError
            return super().read(size)

    page = request({"value": "smuggled"}) * 2_000
    assert serve(jobs.echo, [{"value": page}], Small) == [(frames.DATA, b"null"), (frames.NO_MEMORY, b"")]


@needs_linux
def test_a_stricter_inherited_limit_is_kept(monkeypatch):
    limits = {}
    monkeypatch.setattr(resource, "setrlimit", limits.__setitem__)
    monkeypatch.setattr(
        resource, "getrlimit", lambda kind: (0, 100 if kind == resource.RLIMIT_NOFILE else -1)
    )
    kernel._set_limits(2**27)
    assert limits == {
        resource.RLIMIT_CORE: (0, 0),
        resource.RLIMIT_NOFILE: (100, 100),
        resource.RLIMIT_AS: (2**27, 2**27),
    }


@needs_confinement
@pytest.mark.claim(id="WORK-9")
def test_a_thread_from_before_confinement_stops_the_start(monkeypatch):
    monkeypatch.setattr(kernel, "glob", types.SimpleNamespace(glob=lambda _: ["1", "2"]))
    monkeypatch.delattr(kernel, "_restrict_files")  # so that a missing check cannot confine the test run
    with pytest.raises(RuntimeError, match="started a thread, which would escape confinement"):
        kernel.restrict(Isolation(), "full", [])


def test_without_linux_a_worker_watches_for_its_parents_end(monkeypatch):
    parents, killed = iter([7, 7, 1]), []
    system = types.SimpleNamespace(getppid=lambda: next(parents), killpg=lambda *args: killed.append(args))
    monkeypatch.setattr(kernel, "os", system)
    monkeypatch.setattr(kernel, "time", types.SimpleNamespace(sleep=lambda _: None))
    kernel._follow_parent(7)
    assert (killed, list(parents)) == ([(0, 9)], [])


def test_the_program_moves_its_pipes_off_the_standard_streams(monkeypatch):
    (requests, to_worker), (from_worker, replies) = os.pipe(), os.pipe()
    os.set_inheritable(replies, True)
    nulled, seen = [], {}

    def serve(source, sink):
        seen.update(pipes=(source.fileno(), sink.fileno()), inherited=os.get_inheritable(replies))
        seen["after_in_child"]()
        seen["closed"] = sink.closed

    system = {"dup": {0: requests}.get, "dup2": lambda _, target: nulled.append(target), "_exit": sys.exit}
    monkeypatch.setattr(
        child, "os", types.SimpleNamespace(**vars(os) | system | {"register_at_fork": seen.update})
    )
    monkeypatch.setattr(child, "serve", serve)
    monkeypatch.setattr(sys, "argv", ["child.py", str(replies), "entry"])
    with open(to_worker, "wb"), open(from_worker, "rb"), pytest.raises(SystemExit, match="1"):
        child.main()
    assert (seen["pipes"], seen["inherited"], seen["closed"]) == ((requests, replies), False, True)
    assert (nulled, sys.argv) == ([0], ["child.py"])


def test_the_program_imports_the_copy_of_safetools_that_it_is_part_of(monkeypatch):
    ours = sys.modules["safetools"].__file__
    monkeypatch.setitem(sys.modules, "safetools", types.ModuleType("another version"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", ["child.py", "4", "entry"])
    child._import_the_hosts_copy()
    assert (sys.modules["safetools"].__file__, sys.path[-1]) == (ours, "entry")


def test_a_worker_starts_no_worker_while_it_imports(monkeypatch):
    run = worker()
    monkeypatch.setattr(child.modules, "importing", True)
    with pytest.raises(RuntimeError, match="while a worker imported its module"):
        run(job="pid")


@needs_linux
def test_a_fork_lets_go_of_its_parents_workers(monkeypatch):
    monkeypatch.setattr(pool, "_pools", set())
    monkeypatch.setattr(process, "_children", set())
    run = worker()
    first, folder = run(job="pid"), run(job="surroundings")["folder"]
    process._abandon_all()  # these two are what a fork runs
    pool._reset_pools()
    assert run(job="pid") != first
    os.waitpid(first, 0)  # no parent holds the pipes here, so the worker ends
    os.rmdir(folder)
