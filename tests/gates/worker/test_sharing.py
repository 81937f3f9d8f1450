"""Conversations share a tool's workers, but not their private content, and none takes them all."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from safetools import Isolation, Registry, Tool, ToolError, fetch_tool
from safetools.gates.deadline import Deadline
from safetools.gates.worker import pool, process
from testbed import jobs
from testbed.site import reply
from testbed.workers import (
    calling_as,
    eventually,
    failure,
    is_running,
    needs_confinement,
    needs_linux,
    worker,
)

pytestmark = needs_linux


def pid(run, conversation, private=False):
    with calling_as(conversation, private):
        return run(job="pid")


def live(run):
    return [each for each in run._pool._workers if not each.is_stopped]


@pytest.mark.claim(id="WORK-11")
def test_a_private_conversation_has_a_worker_to_itself_and_keeps_it():
    run = worker()
    shared = pid(run, "a")
    assert pid(run, "b") == shared
    own = pid(run, "a", private=True)
    others = [pid(run, "b"), pid(run, "c", private=True), run(job="pid")]
    assert own not in [shared, *others]
    assert others[0] == others[2] == shared != others[1]
    assert pid(run, "a", private=True) == own


@pytest.mark.claim(id="WORK-11")
def test_a_worker_that_served_one_conversation_stays_with_it_when_it_turns_private():
    run = worker()
    first = pid(run, "a")
    assert [pid(run, "a", private=True), pid(run, "a")] == [first, first]
    assert pid(run, "b") != first


@pytest.mark.claim(id="WORK-11")
def test_a_call_that_failed_counts_too():
    run = worker()
    with calling_as("a", private=True):
        failure(run, job="refuse", kind=ToolError)
    (first,) = (each._child.pid for each in live(run))
    assert pid(run, "b") != first


@needs_confinement
@pytest.mark.claim(id="WORK-11")
@pytest.mark.parametrize(("effects", "count"), [(["private"], 2), ([], 1)])
def test_an_isolated_tool_is_private_from_its_first_call(effects, count):
    schema = {"type": "object", "properties": {}}
    registry = Registry([Tool("pid", "Its pid.", schema, jobs.pid, effects=effects, isolation=Isolation())])
    chats = [registry.conversation(), registry.conversation()]
    assert len({int(chat.call("pid")) for chat in chats * 2}) == count


@pytest.mark.claim(id="WORK-11")
def test_a_private_page_is_converted_and_searched_apart(site, monkeypatch):
    """Each conversation is still public when the worker is warmed, and the page makes it private."""
    seen, call = {}, process.Worker.call

    def watch(self, request, deadline):
        seen.setdefault(self, set()).update(name for name in (b"ann's", b"bob's") if name in request)
        return call(self, request, deadline)

    monkeypatch.setattr(process.Worker, "call", watch)
    site.routes.update({"/ann": reply("ann's salary"), "/bob": reply("bob's salary")})
    registry = Registry([fetch_tool(allow_networks=[site.host], ports=[site.port], after_private="allow")])
    chats = {"/ann": registry.conversation(), "/bob": registry.conversation()}
    for more in ({}, {"find": "salary"}, {}):
        for path, chat in chats.items():
            assert "salary" in chat.call("fetch_url", {"url": site.url(path), **more})
            assert chat.private
    assert list(seen.values()) == [{b"ann's"}, {b"bob's"}]


def test_warming_keeps_one_unused_worker_for_whoever_turns_private():
    run = worker()
    shared = pid(run, "a")
    for conversation in "bcd":
        with calling_as(conversation):
            run.warm()
        assert pid(run, conversation) == shared
    (spare,) = {each._child.pid for each in live(run)} - {shared}
    assert pid(run, "e", private=True) == spare


@pytest.mark.claim(id="WORK-12")
def test_the_processes_are_bounded_and_the_longest_idle_goes_first():
    run = worker()
    pids = []
    for number in range(pool.MAX_PROCESSES + 2):
        pids.append(pid(run, str(number), private=True))
        assert pid(run, "0", private=True) == pids[0]
    assert [is_running(each) for each in pids] == [True, False, False] + [True] * (pool.MAX_PROCESSES - 1)


@pytest.mark.claim(id="WORK-12")
def test_eight_slow_calls_of_one_conversation_leave_room_for_another(tmp_path):
    run = worker(write=[tmp_path], timeout=2 * jobs.LIFETIME)

    def slow(number):
        with calling_as("greedy"):
            failure(run, job="spin", report=tmp_path / f"{number}.pid")

    def started():
        return [int(each.read_text()) for each in tmp_path.glob("*.pid")]

    def kill_all():
        for each in tmp_path.glob("*.pid"):
            os.kill(int(each.read_text()), signal.SIGKILL)
            each.unlink()
        return all(call.done() for call in calls)

    with ThreadPoolExecutor(8) as threads:
        calls = [threads.submit(slow, number) for number in range(8)]
        try:
            assert eventually(lambda: len(started()) + len(run._pool._waiting) == 8, seconds=15)
            assert len(started()) == pool.MAX_WORKERS - 1
            with calling_as("greedy"):
                run.warm()
                assert failure(lambda: run.call({"job": "pid"}, Deadline.after(0.05))).code == "tool.busy"
            assert len(live(run)) == pool.MAX_WORKERS - 1
            assert pid(run, "other") not in started()
            assert not any(call.done() for call in calls)
        finally:
            assert eventually(kill_all, seconds=60)
    assert [call.result() for call in calls] == [None] * 8
    assert (run._pool._running, run._pool._waiting) == ([], {})


def test_a_turn_that_comes_as_the_wait_ends_is_given_back(monkeypatch):
    class Late:
        def acquire(self, timeout=None):
            if timeout:
                run._pool._end_turn("other")
            return not timeout

        def release(self):
            pass

    run = worker()
    run._pool._running.append("other")
    monkeypatch.setattr(pool, "MAX_WORKERS", 1)
    monkeypatch.setattr(pool, "threading", type("Threading", (), {"Lock": Late}))
    assert failure(run, job="pid").code == "tool.busy"
    assert run._pool._running == []


@pytest.mark.claim(id="WORK-13")
def test_a_fresh_process_serves_one_call_and_is_gone_when_it_returns():
    run = worker(fresh=True)
    run.warm()
    first = run(job="pid")
    assert not is_running(first)
    failure(run, job="refuse", kind=ToolError)
    assert live(run) == []
    assert run(job="pid") != first
