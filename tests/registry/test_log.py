import datetime
import json
import multiprocessing
import os
import pickle
import resource
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from safetools import ConfigError, Registry, Tool, ToolError, ToolResult
from testbed.toys import read_log, schema, sender, toy


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "calls.jsonl"


@pytest.mark.claim(id="LOG-1")
def test_a_call_is_a_decision_and_then_an_outcome(log):
    tool = toy(parameters=schema(s="string"), result=ToolResult("四个汉字", details={"path": "a.txt"}))
    registry = Registry([tool], log=log, policy_hash="abc")
    registry.call("toy", '{"s": "你好"}')
    decision, outcome = read_log(log)
    head = {"v": 1, "conversation": registry.id, "call": decision["call"], "tool": "toy", "policy": "abc"}
    assert datetime.datetime.fromisoformat(decision.pop("time")).tzinfo == datetime.UTC
    assert outcome.pop("time") and outcome.pop("duration_ms") >= 0
    assert decision == {
        **head,
        "event": "decision",
        "decision": "allowed",
        "code": None,
        "details": {},
        "arguments": {"s": "你好"},
        "arguments_size": 11,
    }
    ended = {"event": "outcome", "ok": True, "code": None, "result_size": 4, "details": {"path": "a.txt"}}
    assert outcome == {**head, **ended}


def test_a_log_of_format_1_is_continued_whole_and_with_the_same_fields(log):
    stored = Path(__file__).with_name("calls-v1.jsonl")
    log.parent.mkdir()
    shutil.copy(stored, log)
    Registry([toy()], log=log).call("toy")
    *old, decision, outcome = read_log(log)
    assert old == read_log(stored)
    assert old[0].keys() <= decision.keys() and old[1].keys() <= outcome.keys()


@pytest.mark.claim(id="LOG-1")
def test_every_attempt_is_recorded(log):
    tools = [toy(), sender(), toy("broken", result=OSError()), toy("stop", result=KeyboardInterrupt())]
    registry = Registry(tools, log=log)
    for name, arguments in [("nope", "{}"), ("toy", "{"), ("toy", {"a": 1}), ("broken", "")]:
        registry.call(name, arguments)
    send = ("send", {"url": "https://example.org/"})
    registry.call(*send)
    registry.prepare(*send).hold()
    registry.prepare(*send).run(True)
    registry.prepare("toy").refuse(ToolError("No time.", "call.budget"))
    with pytest.raises(KeyboardInterrupt):
        registry.call("stop")
    assert [(line["tool"], line.get("decision", "outcome"), line["code"]) for line in read_log(log)] == [
        ("nope", "refused", "call.unknown_tool"),
        ("toy", "refused", "call.invalid_json"),
        ("toy", "refused", "call.invalid_arguments"),
        ("broken", "allowed", None),
        ("broken", "outcome", "tool.exception"),
        ("send", "refused", "flow.approval_required"),
        ("send", "held", None),
        ("send", "approved", None),
        ("send", "outcome", None),
        ("toy", "refused", "call.budget"),
        ("stop", "allowed", None),
        ("stop", "outcome", "call.cancelled"),
    ]


@pytest.mark.claim(id="LOG-1")
def test_a_tool_does_not_run_when_the_log_cannot_be_written(log, caplog):
    tool = toy()
    registry = Registry([tool], log=log)
    shutil.rmtree(log.parent)
    log.parent.touch()  # a file, where the folder would be made again
    assert registry.dispatch("toy").code == "call.log_failed"
    assert registry.dispatch("nope").code == "call.unknown_tool"
    assert tool.func.calls == []
    assert "call log cannot be written" in caplog.text


@pytest.mark.claim(id="LOG-1")
def test_a_full_disk_stops_the_tool_and_spoils_no_later_line(log):
    tool = toy()
    registry = Registry([tool], log=log)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, before[1]))
    try:
        code = registry.dispatch("toy").code
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (code, tool.func.calls) == ("call.log_failed", [])
    assert registry.call("toy") == "done"
    _torn, *whole = log.read_text().splitlines()
    assert [json.loads(line)["event"] for line in whole] == ["decision", "outcome"]


def test_a_rotated_log_is_reopened(log):
    registry = Registry([toy()], log=log)
    registry.call("toy")
    old = log.rename(log.with_suffix(".1"))
    registry.call("toy")
    assert (len(read_log(old)), len(read_log(log))) == (2, 2)


@pytest.mark.claim(id="LOG-1")
def test_a_deleted_folder_is_made_again(log):
    registry = Registry([toy()], log=log)
    shutil.rmtree(log.parent)
    assert registry.call("toy") == "done"
    assert (len(read_log(log)), stat.S_IMODE(log.stat().st_mode)) == (2, 0o600)


def test_a_log_that_cannot_be_opened_is_a_config_error(tmp_path):
    with pytest.raises(ConfigError, match="cannot be opened"):
        Registry(log=tmp_path)


@pytest.mark.claim(id="LOG-2")
def test_the_log_is_private_to_its_owner(log):
    for _ in ("new", "left readable"):
        Registry(log=log)
        assert stat.S_IMODE(log.stat().st_mode) == 0o600
        log.chmod(0o644)


@pytest.mark.claim(id="LOG-2")
def test_contents_results_and_unparsed_arguments_are_only_lengths(log):
    tool = toy(parameters=schema(content="string"), result="CANARY", unlogged=["content"])
    registry = Registry([tool], log=log)
    for arguments in ('{"content": "CANARY"}', '{"content": "CANARY', '{"contents": "CANARY"}'):
        registry.call("toy", arguments)
    assert "CANARY" not in log.read_text()
    assert [line.get("arguments") for line in read_log(log)] == [{"content": {"length": 6}}, None, None, None]
    assert read_log(log)[2]["arguments_size"] == 19


@pytest.mark.claim(id="LOG-2")
def test_a_line_is_bounded_and_stays_one_line_of_plain_text(log):
    registry = Registry([toy(parameters={"additionalProperties": True})], log=log)
    wide = {f"k{i}": [["x"] * 99, *["y" * 5000] * 99] for i in range(20)}
    registry.call("toy", {"a": "\n\u2028\x85\x1b\u202e", **wide})
    registry.call("x\n" * 9999)
    decision, _, unknown = read_log(log)
    assert decision["arguments"]["a"] == "\n\u2028⟦U+0085⟧⟦U+001B⟧⟦U+202E⟧"
    assert decision["arguments"]["…"] == "[21 items]"
    assert decision["arguments"]["k0"] == [
        "[99 items]",
        *["y" * 1000 + "…[5000 characters]"] * 15,
        "[100 items]",
    ]
    assert len(unknown["tool"]) < 1100


def _call_from_threads(registry):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: registry.call("toy", {"s": "字" * 900}), range(200)))


@pytest.mark.claim(id="LOG-1")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_processes_never_mix_lines(log):
    registry = Registry([toy(parameters=schema(s="string"))], log=log)
    copies = [registry, registry, pickle.loads(pickle.dumps(registry))]
    children = [
        multiprocessing.get_context("fork").Process(target=_call_from_threads, args=(r,)) for r in copies
    ]
    for child in children:
        child.start()
    for child in children:
        child.join()
    lines = read_log(log)
    assert (len(lines), len({line["call"] for line in lines})) == (1200, 600)


def test_a_registry_that_is_dropped_closes_its_log(log):
    fd = Registry(log=log)._log.file._fd
    with pytest.raises(OSError, match="Bad file"):
        os.fstat(fd)


def test_a_tool_that_opens_files_is_told_where_the_log_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    told = []
    reader = Tool("reader", "Read.", {"type": "object"}, lambda: "", protect=told.append)
    Registry([reader])
    assert told == []
    Registry([reader], log="logs/calls.jsonl")
    assert told == [str(tmp_path / "logs" / "calls.jsonl")]


@pytest.mark.claim(id="LOG-1")
def test_details_that_json_cannot_spell_leave_the_line_valid(log):
    Registry([toy(result=ToolResult("", details={"score": float("nan"), "at": Path("a")}))], log=log).call(
        "toy"
    )
    assert read_log(log)[1]["details"] == {"score": "NaN", "at": "a"}


@pytest.mark.claim(id="LOG-2")
def test_a_log_that_cannot_be_made_private_is_not_used(log, monkeypatch):
    def not_the_owner(fd, mode):
        raise PermissionError(1, "Operation not permitted")

    Registry(log=log)
    log.chmod(0o666)
    monkeypatch.setattr(os, "fchmod", not_the_owner)
    with pytest.raises(ConfigError, match="not permitted"):
        Registry(log=log)
