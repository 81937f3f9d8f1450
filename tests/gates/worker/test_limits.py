"""A worker that misbehaves is stopped, and the next call works."""

import gc
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from safetools import Isolation
from safetools.gates.deadline import Deadline
from safetools.gates.worker import Isolated, frames, pool
from testbed import jobs
from testbed.workers import all_end, eventually, failure, host, is_running, needs_linux, worker, write_files

pytestmark = needs_linux


@pytest.fixture(scope="module")
def shared():
    return worker()


@pytest.mark.claim(id="WORK-1")
def test_a_loop_is_killed_at_the_deadline():
    run = worker(timeout=0.5)
    first = run(job="pid")
    start = time.monotonic()
    error = failure(run, job="spin")
    assert 0.5 <= time.monotonic() - start < jobs.LIFETIME / 4
    assert (
        error.text
        == "Error [tool.timeout]: The tool was stopped at its limit of 0.5 s. Give it a smaller job."
    )
    assert not is_running(first)
    assert run(job="pid") != first


@pytest.mark.claim(id="WORK-1")
def test_the_deadline_covers_a_reply_that_stalls_half_way():
    half = frames.frame(frames.TEXT, b"abcdef")[:-3]
    assert failure(worker(timeout=0.5), job="write_to_host", data=half, then="wait").code == "tool.timeout"


@pytest.mark.claim(id="WORK-1")
def test_the_deadline_covers_a_worker_that_does_not_read():
    run = worker(timeout=0.5)
    pid = run(job="pid")
    os.kill(pid, signal.SIGSTOP)
    rescue = threading.Timer(jobs.LIFETIME, os.kill, [pid, signal.SIGKILL])
    rescue.start()
    try:
        assert failure(run, job="echo", value=b"x" * 2**22).code == "tool.timeout"
    finally:
        rescue.cancel()
    assert run(job="echo", value=1) == 1


@pytest.mark.claim(id="WORK-1")
@pytest.mark.parametrize(("then", "code"), [("spin", "tool.timeout"), ("crash", "tool.crashed")])
def test_children_die_with_their_worker(tmp_path, then, code):
    run = worker(timeout=1.5, confine=False)
    assert failure(run, job="fork", report=tmp_path / "pids", then=then).code == code
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 4
    assert all_end(pids)
    assert run(job="echo", value=1) == 1


def test_a_fork_cannot_answer_in_the_workers_place():
    run = worker(confine=False)
    assert [run(job="fork_and_return_twice"), run(job="echo", value="next")] == ["parent", "next"]


@pytest.mark.claim(id="WORK-2")
@pytest.mark.parametrize("way", ["heap", "pieces", "shared"])
def test_memory_is_capped(shared, way):
    assert shared(job="allocate", size=jobs.MEMORY_CAP // 4, way=way) == jobs.MEMORY_CAP // 4
    first = shared(job="pid")
    error = failure(shared, job="allocate", size=jobs.MEMORY_CAP, way=way)
    assert (error.code, error.details) == ("tool.memory", {"setting": "memory"})
    assert "128 MB" in error.message
    assert shared(job="pid") != first


@pytest.mark.claim(id="WORK-2")
def test_the_cap_holds_without_confinement():
    assert failure(worker(confine=False), job="allocate", size=jobs.MEMORY_CAP).code == "tool.memory"


@pytest.mark.claim(id="WORK-2")
def test_a_worker_cannot_raise_its_cap(shared):
    assert shared(job="raise_the_cap") == "refused"


def test_arguments_too_large_for_the_worker_are_a_memory_error():
    run = worker(memory="64MB")
    assert failure(run, job="echo", value=bytes(2**26)).code == "tool.memory"
    assert run(job="echo", value=1) == 1


@pytest.mark.claim(id="WORK-2")
def test_output_is_capped():
    run = worker(memory="256MB")
    assert len(run(job="text", size=32 * 2**20)) == 32 * 2**20
    assert failure(run, job="text", size=32 * 2**20 + 1).code == "tool.output_too_large"
    assert len(run(job="zeros", count=1_000_000)) == 1_000_000
    assert failure(run, job="zeros", count=1_000_001).code == "tool.output_too_large"
    assert run(job="echo", value=[",[:" * 500_000]) == [",[:" * 500_000]


@pytest.mark.claim(id="WORK-3")
@pytest.mark.parametrize(
    ("way", "status"), [("exit", 3), ("segfault", -signal.SIGSEGV), ("abort", -signal.SIGABRT)]
)
def test_a_crash_is_an_error(shared, way, status):
    error = failure(shared, job="crash", way=way)
    assert (error.code, error.details["status"]) == ("tool.crashed", status)
    assert shared(job="echo", value=1) == 1


@pytest.mark.claim(id="WORK-3")
def test_a_worker_that_died_while_idle_is_replaced(shared):
    first = shared(job="pid")
    os.kill(first, signal.SIGKILL)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    assert shared(job="pid") != first


@pytest.mark.claim(id="WORK-3")
def test_a_second_reply_is_never_taken_for_the_next_answer(shared):
    two = frames.encode("one") + frames.encode("two")
    assert failure(shared, job="write_to_host", data=two, then="wait").code == "tool.bad_reply"
    assert shared(job="echo", value="next") == "next"


def test_an_interrupt_passes_through_and_stops_the_worker(shared):
    first = shared(job="pid")
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            shared(job="nap", seconds=5)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert not is_running(first)
    assert shared(job="echo", value=1) == 1


HOST = """
    import os, sys, threading, time
    from safetools import Isolation
    from safetools.gates.worker import Isolated

    confine = sys.argv[1] == "confined"
    isolation = Isolation(timeout=30, write=["."] if confine else [], confine=confine)
    run = Isolated("testbed.jobs:run", isolation, best_effort=True)
    job = {"job": "spin"} if confine else {"job": "fork", "then": "spin"}
    call = threading.Thread(target=run, kwargs={"report": os.path.abspath("started"), **job})
    call.start()
    while call.is_alive() and not os.path.exists("started"):
        time.sleep(0.01)
    # A fork that outlives the host must not keep its workers alive. It ends when the test closes stdout.
    if os.fork() == 0:
        import select
        os.rename("started", "pids")
        closed = select.poll()
        closed.register(1, select.POLLERR)
        closed.poll(20_000)
        os._exit(0)
"""


@pytest.mark.claim(id="WORK-4")
@pytest.mark.parametrize(("mode", "count"), [("confined", 1), ("open", 4)])
def test_no_process_outlives_a_killed_host(tmp_path, mode, count):
    write_files(tmp_path, {"host.py": HOST})
    with host(tmp_path, "host.py", mode) as process:
        assert eventually((tmp_path / "pids").exists, seconds=30)
        pids = (tmp_path / "pids").read_text().split()
        assert [is_running(pid) for pid in pids] == [True] * count
        process.kill()
        assert all_end(pids)


@pytest.mark.claim(id="WORK-4")
def test_workers_and_their_folders_end_with_their_owner():
    descriptors = len(os.listdir("/proc/self/fd"))
    run = worker()
    pid, folder = run(job="pid"), run(job="surroundings")["folder"]
    del run
    gc.collect()
    assert not is_running(pid)
    assert not os.path.exists(folder)
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_close_stops_idle_workers_and_a_later_call_starts_another(shared):
    first = shared(job="pid")
    shared.close()
    assert not is_running(first)
    assert shared(job="pid") != first


def test_a_worker_outlives_the_thread_that_started_it():
    run = worker()
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(run, job="pid").result()
    assert run(job="pid") == first


def test_threads_share_a_few_workers_and_each_gets_its_own_answer(shared):
    with ThreadPoolExecutor(12) as threads:
        pids = set(threads.map(lambda _: shared(job="nap", seconds=0.05), range(24)))
        answers = list(threads.map(lambda n: shared(job="echo", value=n), range(600)))
    assert 2 <= len(pids) <= 4
    assert answers == list(range(600))


@pytest.mark.parametrize(("patience", "deadline"), [(0.05, 60), (5, 0.05)])
def test_a_full_pool_says_so_in_the_end(monkeypatch, tmp_path, patience, deadline):
    monkeypatch.setattr(pool, "MAX_WORKERS", 1)
    monkeypatch.setattr(pool, "QUEUE_SECONDS", patience)
    run = worker(write=[tmp_path])
    busy = threading.Thread(target=failure, args=[run], kwargs={"job": "spin", "report": tmp_path / "pid"})
    busy.start()
    assert eventually((tmp_path / "pid").exists, seconds=30)
    started = time.monotonic()
    error = failure(lambda: run.call({"job": "pid"}, Deadline(started + deadline)))
    waited = time.monotonic() - started
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
    busy.join()
    assert (error.code, waited < 4) == ("tool.busy", True)
    assert run(job="echo", value=1) == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_of_the_host_starts_workers_of_its_own(shared):
    first = shared(job="pid")
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = int(shared(job="pid") == first)
            shared.close()
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert shared(job="pid") == first


def test_a_pickled_copy_has_workers_of_its_own(shared):
    first = shared(job="pid")
    assert pickle.loads(pickle.dumps(shared))(job="pid") != first
    assert shared(job="pid") == first


@pytest.mark.claim(id="WORK-3")
def test_a_worker_that_sent_nonsense_is_not_used_again(shared):
    first = shared(job="pid")
    nonsense = frames.frame(b"?", b"1")
    assert failure(shared, job="write_to_host", data=nonsense, then="wait").code == "tool.bad_reply"
    assert not is_running(first)


def overrun(run, seconds, /, **arguments):
    """The error of a call that is given only so long. It must come neither early nor much later."""
    deadline = time.monotonic() + seconds
    error = failure(lambda: run.call(arguments, Deadline(deadline)))
    assert 0 <= time.monotonic() - deadline < 2.5
    return error


@pytest.mark.claim(id="WORK-1")
def test_a_callers_deadline_shortens_a_call(shared):
    first = shared(job="pid")
    assert "stopped at its deadline" in overrun(shared, 0.1, job="nap", seconds=3).message
    assert not is_running(first)


@pytest.mark.claim(id="WORK-1")
def test_a_callers_deadline_cannot_lengthen_a_call():
    late = Deadline.after(60)
    error = failure(lambda: worker(timeout=0.1).call({"job": "nap", "seconds": 1}, late))
    assert "limit of 0.1 s" in error.message


@pytest.mark.claim(id="WORK-1")
def test_a_callers_deadline_covers_the_start(tmp_path, monkeypatch, caplog):
    write_files(tmp_path, {"sleepy.py": "import time\ntime.sleep(3)\ndef go(): pass"})
    monkeypatch.syspath_prepend(tmp_path)
    run = Isolated("sleepy:go", Isolation(), best_effort=True)
    assert overrun(run, 0.1).code == "tool.timeout"
    assert caplog.text == ""


def test_a_deadline_that_has_passed_costs_no_worker(shared):
    first = shared(job="pid")
    assert overrun(shared, -0.1, job="pid").code == "tool.timeout"
    assert shared(job="pid") == first


def test_a_worker_that_was_started_early_takes_the_first_call():
    run = worker()
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(lambda _: run.warm(), range(16)))
    early = [each._child.pid for each in run._pool._workers]
    assert 1 <= len(early) <= pool.MAX_WORKERS
    assert run(job="pid") in early


@pytest.mark.claim(id="WORK-3")
def test_one_that_died_before_its_first_call_is_replaced():
    run = worker()
    run.warm()
    (early,) = (each._child.pid for each in run._pool._workers)
    os.kill(early, signal.SIGKILL)
    assert eventually(lambda: not is_running(early))
    assert run(job="pid") != early


def test_a_timeout_of_the_hosts_own_is_passed_on(shared, monkeypatch):
    def interrupt(*_):
        raise TimeoutError("the host's alarm")

    shared(job="pid")
    monkeypatch.setattr(frames, "decode", interrupt)
    with pytest.raises(TimeoutError, match="alarm"):
        shared(job="pid")
