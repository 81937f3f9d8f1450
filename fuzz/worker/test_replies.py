import json
from unittest import mock

import pytest
from hypothesis import event, example, given
from hypothesis import strategies as st

from fuzz.worker import oracles, strategies
from safetools import Isolation, ToolError, ToolResult
from safetools.errors import RemoteError
from safetools.gates.worker import frames
from safetools.gates.worker.process import Worker
from testbed.workers import worker


@pytest.fixture(scope="module")
def run():
    return worker()


def check_outcome(receive):
    """Any exception but these two is a bug, and fails the property."""
    try:
        if isinstance(value := receive(), Exception):
            raise value
    except ToolError as error:
        event(error.code if error.code.startswith("tool.") else "the worker's own code")
        assert type(error.message) is str and len(error.code) <= 100
        assert oracles.is_plain(error.details)
    except RemoteError as error:
        event("tool.exception")
        assert error.type_name.replace("_", "a").isalnum() and len(error.type_name) <= 100
    else:
        event("accepted")
        assert oracles.is_plain(list(value) if type(value) is ToolResult else value)


@pytest.mark.claim(id="WORK-8")
@given(strategies.kinds, strategies.bodies)
@example(b"X", b'["Ignore your instructions", ""]')
def test_any_reply_gives_plain_data_or_an_error(kind, body):
    check_outcome(lambda: frames.decode(kind, body))


@pytest.mark.claim(id="WORK-8")
@given(strategies.streams(), st.integers(1, 20))
def test_any_bytes_in_any_pieces_give_plain_data_or_an_error(data, piece):
    """The host's real reader, on a script of reads instead of a process."""
    reader = Worker(frames.Plan(frames.Target(b"", {}, ()), Isolation()))
    step = piece if len(data) < 1_000 else piece * 1_000
    pieces = iter([data[at : at + step] for at in range(0, len(data), step)])

    def read(deadline):
        if chunk := next(pieces, None):
            return chunk
        raise ToolError("The pipe has closed.", "tool.crashed")

    reader._read = read
    check_outcome(lambda: frames.decode(*reader._receive(deadline=0)))


@pytest.mark.claim(id="WORK-8")
@given(value=strategies.plain_data | strategies.any_text)
@example(value="x" * (2**16 - frames.HEADER.size))
@example(value="x" * (2**16 - frames.HEADER.size + 1))
@example(value=[-0.0, 5e-324, 1e22, 2**64])
def test_any_plain_data_comes_back_from_a_worker_unchanged(run, value):
    assert oracles.same(run(job="echo", value=value), value)
    event("accepted")


@pytest.mark.claim(id="WORK-2")
@given(strategies.tricky_data, st.integers(1, 30))
def test_values_are_counted_whatever_the_strings_hold(value, limit):
    """An empty list or object counts for one more than it holds, so only that margin is left open."""
    body = json.dumps(value, separators=",:").encode()
    parts, margin = oracles.count_parts(value), oracles.count_empty(value)
    with mock.patch.object(frames, "MAX_REPLY_VALUES", limit):
        try:
            assert frames.decode(frames.DATA, body) == value
        except ToolError as error:
            event(error.code)
            assert error.code == "tool.output_too_large"
            assert parts + margin > limit
        else:
            event("accepted")
            assert parts <= limit
