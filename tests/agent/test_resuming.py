"""A paused run resumes once, and keeps its labels and who answered."""

import asyncio
import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from safetools import Agent, Approve, Decline, Registry, RunResult
from safetools.agent import AlreadyResumed
from testbed.model import call
from testbed.scripted import Scripted, outcomes
from testbed.toys import read_log, schema, toy

ROOT = Path(__file__).parents[2]
once = pytest.mark.claim(id="LOOP-6")


@pytest.fixture
def pay():
    return toy("pay", schema(amount="integer"), "paid", approval=True)


def agent_for(tools, *script, **options):
    chat = Registry(tools) if isinstance(tools, list) else tools
    return Agent(Scripted(*script), chat, pause_for_approval=True, **options)


def answering(paused, answer=True):
    return {request.digest: answer for request in paused.pending}


@once
@pytest.mark.parametrize("first", [True, False])
def test_a_second_click_runs_nothing_even_through_another_agent(pay, first):
    paused = agent_for([pay], [call("pay")]).run("go")
    assert agent_for([pay]).resume(paused, answering(paused, first)).ok
    with pytest.raises(AlreadyResumed):
        agent_for([pay]).resume(paused.to_json(), answering(paused))
    with pytest.raises(AlreadyResumed):
        asyncio.run(agent_for([pay]).aresume(paused, answering(paused)))
    assert len(pay.func.calls) == first


@once
def test_of_many_threads_one_resumes(pay):
    paused, together = agent_for([pay], [call("pay")]).run("go"), threading.Barrier(8, timeout=30)

    def click():
        together.wait()
        return agent_for([pay]).resume(paused.to_json(), answering(paused))

    with ThreadPoolExecutor(8) as pool:
        errors = [type(job.exception()) for job in [pool.submit(click) for _ in range(8)]]
    assert (errors.count(AlreadyResumed), len(pay.func.calls)) == (7, 1)


@once
def test_a_missing_answer_uses_nothing_up_and_makes_no_second_pause(pay):
    agent = agent_for([pay], [call("pay")])
    paused = agent.run("go")
    again = agent.resume(paused, {})
    assert agent.resume(paused, answering(paused)).ok
    with pytest.raises(AlreadyResumed):
        agent.resume(again.to_json(), answering(paused))


@once
def test_pauses_that_look_alike_each_resume(pay):
    same = [call("pay", id="0")]
    agent = agent_for(Registry([pay]).conversation(), same, same, same)
    first, second = agent.run("go"), agent.run("go")
    third = agent.resume(first, answering(first))
    assert [agent.resume(each.to_json(), answering(each)).ok for each in (second, third)] == [True, True]


@once
def test_a_run_saved_without_an_id_resumes_once_too(pay):
    paused = agent_for([pay], [call("pay")]).run("go")
    saved = json.loads(paused.to_json())
    del saved["held"]["id"]
    assert agent_for([pay]).resume(json.dumps(saved), answering(paused)).ok
    with pytest.raises(AlreadyResumed):
        agent_for([pay]).resume(json.dumps(saved, indent=1, sort_keys=True), answering(paused))


@once
@pytest.mark.parametrize("answer", [False, None, "taken", OSError("The store is down")])
def test_only_true_from_the_hook_lets_a_run_resume(pay, answer):
    async def claim(pause_id):
        if isinstance(answer, Exception):
            raise answer
        return answer

    agent = agent_for([pay], [call("pay")], claim_resume=claim)
    paused = agent.run("go")
    with pytest.raises((AlreadyResumed, OSError)):
        agent.resume(paused, answering(paused))
    assert pay.func.calls == []
    answer = True
    assert outcomes(asyncio.run(agent.aresume(paused, answering(paused)))) == ["paid"]


@once
def test_the_manuals_sqlite_hook_lets_one_of_several_processes_resume(pay, tmp_path):
    manual = (ROOT / "docs/agent.md").read_text(encoding="utf-8")
    hook = re.search(r"```python\n(import sqlite3.*?)\n\n\n\w+ = Agent", manual, re.DOTALL)[1]
    code = f"""{hook}
import sys
sys.path.insert(0, {str(ROOT)!r})
from safetools import Agent, Registry, RunResult, Tool
from safetools.agent import AlreadyResumed
pay = Tool("pay", "Pay.", {{}}, lambda: print("paid"), approval=True)
agent = Agent(lambda messages, tools: "done", Registry([pay]), claim_resume=claim)
paused = RunResult.from_json(sys.argv[1])
try:
    agent.resume(paused, {{paused.pending[0].digest: True}})
except AlreadyResumed:
    print("refused")
"""
    command = [sys.executable, "-c", code, agent_for([pay], [call("pay")]).run("go").to_json()]
    with ThreadPoolExecutor(3) as pool:
        said = pool.map(lambda _: subprocess.check_output(command, cwd=tmp_path, text=True), range(3))
    assert sorted(said) == ["paid\n", "refused\n", "refused\n"]


def test_the_log_says_who_answered_and_the_model_is_told_why_not(pay, tmp_path):
    registry = Registry([pay], log=tmp_path / "log")
    agent = agent_for(registry, [call("pay", amount=1), call("pay", amount=2)])
    paused = agent.run("go")
    one, two = (request.digest for request in paused.pending)
    result = agent.resume(paused.to_json(), {one: Approve(by="ann"), two: Decline("金额太大", by="bo")})
    assert outcomes(result) == ["paid", "call.denied"]
    assert "金额太大" in result.messages[-2]["content"] and "bo" not in result.messages[-2]["content"]
    answered = [(line["decision"], line["by"]) for line in read_log(tmp_path / "log") if line.get("by")]
    assert answered == [("approved", "ann"), ("refused", "bo")]


@pytest.mark.parametrize("as_conversation", [False, True])
def test_labels_survive_a_saved_run(pay, tmp_path, as_conversation):
    chat = Registry([pay]).conversation(labels={"user": "张三"})
    paused = RunResult.from_json(agent_for(chat, [call("pay")]).run("go").to_json())
    assert paused.pending[0].labels == {"user": "张三"}

    elsewhere = Registry([pay], log=tmp_path / "log")
    agent = agent_for(elsewhere.conversation() if as_conversation else elsewhere, [call("pay", amount=2)])
    again = agent.resume(paused, answering(paused))
    assert again.pending[0].labels == {"user": "张三"}
    assert [line["labels"] for line in read_log(tmp_path / "log")] == [{"user": "张三"}] * 3
