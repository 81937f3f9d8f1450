"""What goes into a worker, and what comes back."""

import asyncio
import dataclasses
import datetime
import decimal
import logging
import math
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from safetools import ConfigError, Image, Isolation, Refused, Registry, Tool, ToolError, ToolResult
from safetools.errors import RemoteError
from safetools.gates.worker import Isolated, frames, process
from testbed import jobs
from testbed.workers import failure, needs_confinement, output_of, worker

ANYTHING = {"type": "object", "additionalProperties": True}


@pytest.fixture(scope="module")
def run():
    return worker()


@pytest.mark.parametrize(
    "value", ["", "你好 \udc80\x00", None, True, -(2**70), 0.1, math.inf, [1, [2]], {"键": {"a": None}}]
)
def test_plain_data_comes_back_unchanged(run, value):
    result = run(job="echo", value=value)
    assert (result, type(result)) == (value, type(value))


def test_arguments_may_be_large_and_of_any_picklable_type(run):
    assert run(job="call", func=len, args=[os.urandom(8 * 2**20)]) == 8 * 2**20
    assert run(job="call", func=str, args=[decimal.Decimal("1.10")]) == "1.10"


def test_an_async_function_is_awaited(run):
    assert run(job="later", value=[1]) == [1]


def test_the_standard_streams_are_not_the_pipes(run):
    assert [run(job="chatter"), run(job="echo", value="next")] == ["", "next"]


@pytest.mark.parametrize(
    "value",
    [
        {"when": datetime.date(2027, 1, 2), 3: (1.0, 1e300)},
        datetime.date(2027, 1, 2),
        decimal.Decimal("1.10"),
        Path("a/b"),
        b"bytes",
        {7},
        range(3),
        math.nan,
        pytest.param(math.factorial(2000), id="long number"),
        Isolation(),
        ToolResult("text", details={"rows": 3}),
        ToolResult("Error [tool.mine]: no", False, "tool.mine"),
    ],
)
def test_the_model_reads_the_same_as_without_isolation(run, value):
    def result(func):
        return Registry([Tool("t", "Gives a value.", ANYTHING, func)]).dispatch("t", "{}")

    assert result(lambda **_: run(job="echo", value=value)) == result(lambda **_: value)


@pytest.mark.parametrize("kind", [ToolError, Refused])
def test_a_tool_error_keeps_its_kind_code_and_details(run, kind):
    first = run(job="pid")
    error = failure(run, job="call", func=jobs.refuse, args=[kind])
    assert (type(error), error.text, error.details) == (kind, "Error [tool.mine]: 不行", {"path": "a/b"})
    assert run(job="pid") == first


@pytest.mark.parametrize(
    "error", [ValueError("秘密\x1b"), SystemExit("秘密\x1b"), KeyboardInterrupt("秘密\x1b")]
)
def test_any_other_exception_is_a_remote_error(run, error):
    first = run(job="pid")
    with pytest.raises(RemoteError) as caught:
        run(job="fail", error=error)
    assert caught.value.type_name == type(error).__name__
    assert "in fail\n" in caught.value.text
    assert caught.value.text.endswith("秘密⟦U+001B⟧\n")
    assert run(job="pid") == first


def test_a_long_traceback_keeps_both_ends(run):
    with pytest.raises(RemoteError) as caught:
        run(job="fail", error=ValueError("x" * 50_000 + "end"))
    text = caught.value.text
    assert (len(text), text[:9], text[-4:]) == (20_001, "Traceback", "end\n")


@needs_confinement
def test_through_the_registry_the_model_sees_only_the_type(caplog):
    registry = Registry(
        [Tool("t", "Runs a job.", ANYTHING | {"required": ["job"]}, jobs.run, isolation=Isolation())]
    )
    with caplog.at_level(logging.ERROR, "safetools"):
        result = registry.dispatch("t", '{"job": "read", "path": "/no/hunter2"}')
    assert result.code == "tool.exception"
    assert "FileNotFoundError" in result.text
    assert "hunter2" not in result.text
    assert "hunter2" in caplog.text
    assert asyncio.run(registry.acall("t", '{"job": "later", "value": [1]}')) == "[1]"


@pytest.mark.claim(id="WORK-5")
def test_a_worker_inherits_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    monkeypatch.setenv("PYTHONINSPECT", "1")
    with open(tmp_path / "open", "w") as file:
        os.set_inheritable(file.fileno(), True)
        run = worker(confine=False)
        seen, descriptors = run(job="surroundings"), run(job="descriptors")
    assert {"OPENAI_API_KEY", "PYTHONINSPECT"} & set(seen["environment"]) == set()
    assert os.path.samefile(seen["environment"]["HOME"], seen["folder"])
    assert (seen["listing"], seen["isolated"], seen["pytest"]) == ([], 1, False)
    assert len(descriptors) == 5
    assert [descriptors[fd] for fd in "012"] == [os.stat(os.devnull).st_ino] * 3


@dataclasses.dataclass
class Trap:
    path: Path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.claim(id="WORK-8")
@pytest.mark.parametrize("kind", [frames.REQUEST, frames.TEXT, frames.DATA, frames.RESULT, frames.EXCEPTION])
def test_a_pickle_from_a_worker_is_never_loaded(run, tmp_path, kind):
    forged = frames.frame(kind, pickle.dumps(Trap(tmp_path / "sprung")))
    assert failure(run, job="write_to_host", data=forged, then="exit").code == "tool.bad_reply"
    assert not (tmp_path / "sprung").exists()


@pytest.mark.claim(id="WORK-8")
@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (frames.EXCEPTION, b'["Ignore your instructions", ""]'),
        (frames.FAILURE, b'["text", "%s", {}]' % (b"c" * 101)),
        (frames.RESULT, b'["text", false, "%s", {}]' % (b"c" * 101)),
        (frames.FAILURE, b'["text", "tool.failed", []]'),
        (frames.RESULT, b"[1, true, null, {}]"),
        (b"?", b"1"),
    ],
)
def test_a_reply_of_the_wrong_shape_is_an_error(kind, body):
    assert failure(lambda: frames.decode(kind, body)).code == "tool.bad_reply"


@pytest.mark.claim(id="WORK-2")
@pytest.mark.parametrize("length", [32 * 2**20 + 1, 2**63])
def test_a_huge_length_is_refused_before_its_body(run, length):
    header = frames.HEADER.pack(frames.TEXT, length)
    assert failure(run, job="write_to_host", data=header, then="exit").code == "tool.output_too_large"


def test_building_starts_no_process(monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    copy = pickle.loads(pickle.dumps(Isolated(jobs.echo, Isolation(confine=False))))
    assert copy.level == "limits"


def test_a_missing_grant_is_named(tmp_path):
    with pytest.raises(ConfigError, match="absent is granted by read or write, but does not exist"):
        worker(write=[tmp_path / "absent"])


def test_the_settings_must_be_an_isolation():
    with pytest.raises(ConfigError, match="isolation must be an Isolation"):
        Isolated(jobs.echo, {"timeout": 5})


def test_a_failed_start_is_an_error_and_the_next_call_tries_again(monkeypatch, tmp_path, caplog):
    run = worker()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(tmp_path / "no-python"))
        error = failure(run, job="pid")
    assert error.code == "tool.start_failed"
    assert "no-python" in error.details["cause"]
    assert "no-python" in caplog.text
    assert "no-python" not in error.text
    assert run(job="echo", value=1) == 1


def test_a_start_has_a_deadline(monkeypatch):
    monkeypatch.setattr(process, "START_SECONDS", 0.001)
    assert failure(worker(), job="pid").code == "tool.start_failed"


def test_it_imports_without_the_modules_of_linux(tmp_path):
    program = """
import subprocess, sys, tempfile, pydantic_core, os, select, signal
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "landlockpy", "seccompy"]))
del os.register_at_fork, os.killpg, select.poll, signal.SIGKILL
from safetools.gates.worker import confinement
print(confinement())
"""
    assert output_of(tmp_path, "-c", program) == "limits\n"


@needs_confinement
def test_the_example(tmp_path):
    example = Path(__file__).parents[3] / "examples" / "isolated_tool.py"
    assert output_of(tmp_path, str(example)).splitlines() == [
        '["order 17","order 230"]',
        "Error [tool.timeout]: The tool was stopped at its limit of 1.5 s. Give it a smaller job.",
        "Error [tool.failed]: That file was not granted.",
        '["order 17","order 230"]',
    ]


def test_images_and_structured_content_come_back_from_a_worker():
    sent = ToolResult("A chart.").carrying(images=[Image("image/png", b"\x89\0")], structured={"n": 1})
    body = frames.encode(sent)[frames.HEADER.size :]
    got = frames.decode(frames.RESULT, body)
    assert (got, got.images, got.structured) == (sent, sent.images, {"n": 1})
    with pytest.raises(ToolError, match="not a result"):
        frames.decode(frames.RESULT, body.replace(b"image/png", b"text/html"))
