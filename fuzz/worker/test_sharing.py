"""The real pool over stand-ins for processes, which remember what they were sent."""

import pickle
from unittest import mock

import pytest
from hypothesis import event, example, given
from hypothesis import strategies as st

from safetools.gates.worker import pool, sharing
from testbed.workers import calling_as, worker

names = st.sampled_from("abcdefghijkl") | st.sampled_from("ab")
steps = st.lists(st.tuples(names, st.sampled_from(["public", "private", "warm"])), max_size=40)


def play(steps):
    """Gives every stand-in that was started, and the most that were alive at once."""
    started, alive = [], [0]

    class StandIn:
        def __init__(self, plan):
            self.history, self.is_stopped, self.calls = sharing.History(), True, []

        def launch(self, level, deadline):
            self.is_stopped = False
            started.append(self)
            alive.append(sum(not each.is_stopped for each in started))

        def call(self, request, deadline):
            self.calls.append(pickle.loads(request)["step"])

        def is_ready(self):
            return True

        def stop(self):
            self.is_stopped = True

        abandon = stop

    with mock.patch.object(pool, "Worker", StandIn):
        run = worker()
        for name, kind in steps:
            with calling_as(name, kind == "private"):
                run.warm() if kind == "warm" else run(step=(name, kind))
    return started, max(alive)


@pytest.mark.claim(id="WORK-11")
@given(steps)
@example([("a", "public"), ("b", "public"), ("b", "private")])
@example([("a", "private"), ("a", "public"), ("b", "public")])
def test_a_worker_that_is_sent_private_content_serves_one_conversation(steps):
    for each in play(steps)[0]:
        if any(kind == "private" for _, kind in each.calls):
            event("private")
            assert len({name for name, _ in each.calls}) == 1


@pytest.mark.claim(id="WORK-11")
@given(steps)
def test_workers_are_reused_wherever_that_is_safe(steps):
    assert len(play([(name, "public") for name, _ in steps])[0]) <= 1
    assert len(play([("a", kind) for _, kind in steps])[0]) <= 1


@pytest.mark.claim(id="WORK-12")
@given(steps)
@example([(name, "private") for name in "abcdefghi"])
def test_no_more_than_eight_processes_are_alive(steps):
    assert play(steps)[1] <= 8


@pytest.mark.claim(id="WORK-12")
@given(st.lists(st.sampled_from("aabcde") | st.integers(0, 3), max_size=60))
@example(list("aaaab"))
def test_no_conversation_holds_every_place_and_none_waits_needlessly(steps):
    """A letter is a new call of that conversation, and a number ends one of the running calls."""
    waiting, running = [], []
    for step in steps:
        if isinstance(step, str):
            waiting.append(step)
        elif running:
            running.pop(step % len(running))
        while waiting and (index := sharing.next_turn(waiting, running, 4)) is not None:
            assert waiting[index] not in running or set(waiting) <= set(running)
            running.append(waiting.pop(index))
        assert len(running) <= 4 and all(running.count(name) < 4 for name in running)
        assert all(len(running) >= (3 if name in running else 4) for name in waiting)
