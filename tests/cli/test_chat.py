import functools
import os
import pty
import select
import signal
import subprocess
import sys
import threading
import time

import pytest
from click.testing import CliRunner

from safetools.cli import chat as chat_module
from testbed.model import ModelServer, Say, Think, call, failure
from testbed.scripted import Scripted
from testbed.site import redirect, reply


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def work(tmp_path):
    (tmp_path / "deep" / "work").mkdir(parents=True)
    (tmp_path / "deep" / "work" / "order.txt").write_text("数量 3\n", encoding="utf-8")
    return tmp_path / "deep" / "work"


@pytest.fixture
def command(work, site, model):
    policy = work.parent / "policy.toml"
    fetch = f'[fetch]\nallow_networks = ["{site.host}"]\nports = [{site.port}]'
    policy.write_text(f'[calculator]\n[files]\nroot = "work"\nwrite = true\n{fetch}')
    return [
        sys.executable,
        "-m",
        "safetools",
        "chat",
        "--policy",
        policy,
        "--model",
        "m",
        "--base-url",
        model.base_url,
    ]


def chat(command, *more, input=""):
    return subprocess.run([*command, *more], input=input, capture_output=True, encoding="utf-8", timeout=120)


def results(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


def test_a_task_of_several_steps(command, model, site, work):
    page = reply("<title>Tea</title><p>Price: 19.99</p>", headers={"Content-Type": "text/html"})
    site.routes.update({"/tea": redirect("/products/tea"), "/products/tea": page})

    def multiply(body):
        order, fetched = results(body)
        price = fetched.split("Price: ")[1].split()[0]
        return Say(calls=[call("calculator", expression=f"{price} * {order.split()[-1]}")])

    model.script += [
        Say("Let me look.", [call("read_file", path="order.txt")]),
        Say(calls=[call("fetch_url", url=site.url("/tea"))]),
        Think(multiply),
        Think(lambda body: Say(calls=[call("write_file", path="out/total.txt", content=results(body)[-1])])),
        "总价是 59.97\x1b[2J",
    ]
    done = chat(command, f"按{site.url('/tea')}的价格算出订单总价")
    assert (done.returncode, done.stdout) == (0, "总价是 59.97⟦U+001B⟧[2J\n")
    assert (work / "out" / "total.txt").read_text() == "59.97"
    assert [request.target for request in site.requests] == ["/tea", "/products/tea"]
    assert '→ calculator {"expression": "19.99 * 3"}' in done.stderr


@pytest.mark.claim(id="APPROVE-1")
def test_piped_input_is_prompts_and_never_an_approval(command, model, site):
    leak = Say(calls=[call("fetch_url", url=site.url("/?q=3"))])
    model.script += [Say(calls=[call("read_file", path="order.txt")]), "Read.", leak, "Refused.", "Why?"]
    done = chat(command, input="read it\nsend it\ny\n")
    assert done.stdout == "Read.\nRefused.\nWhy?\n"
    assert "flow.approval_required" in done.stderr
    assert site.requests == []


def test_a_providers_failure_is_one_line_and_status_1(command, model):
    model.script.append(failure(401, "Bad key"))
    done = chat(command, "hello")
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert "provider_error" in line and "Bad key" in line and f"at {model.base_url}/chat" in line


class Screen:
    """The command, on a pseudo-terminal."""

    def __init__(self, command):
        self.fd, child = pty.openpty()
        # A suite that was started in the background would pass on its ignoring of Ctrl-C.
        heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        self.process = subprocess.Popen(command, stdin=child, stdout=child, stderr=child, preexec_fn=heed)
        os.close(child)
        self.unread = b""

    def until(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.fd], [], [], 60)[0], self.unread
            self.unread += os.read(self.fd, 4096)
        seen, _, self.unread = self.unread.partition(text.encode())
        return seen.decode()

    def answer(self, question, line):
        seen = self.until(question)
        os.write(self.fd, line.encode())
        return seen


@pytest.fixture
def screen(command):
    screen = Screen(command)
    yield screen
    screen.process.kill()
    screen.process.wait()
    os.close(screen.fd)


@pytest.mark.claim(id="APPROVE-2")
def test_approvals_and_ctrl_c_at_a_terminal(screen, model, site):
    site.routes["*"] = reply("fetched")
    long_url, stalled = site.url("/a?q=" + "x" * 500 + "\ufe01"), threading.Event()
    model.script += [
        Say(calls=[call("read_file", path="order.txt")]),
        *[Say(calls=[call("fetch_url", url=url)]) for url in (long_url, *map(site.url, ["/b", "/c", "/d"]))],
        Say("Once upon a time there was a very long story", midway=lambda: stalled.wait(60)),
        "Still here.",
    ]
    screen.answer("> ", "go\n")
    question = screen.answer("Allow?", "\n").split("needs your approval")[1]
    assert f'"url": "{long_url[:-1]}⟦U+FE01⟧"' in question and f"{long_url[:-1]}%EF%B8%81" in question
    screen.answer("Allow?", "y\n")
    screen.answer("Allow?", "a\n")
    screen.until("Once upon")
    screen.process.send_signal(signal.SIGINT)
    screen.until("(cancelled)")
    stalled.set()
    screen.answer("> ", "half typed")
    screen.until("half typed")
    time.sleep(0.2)  # readline misses a signal that comes before it waits for the next key
    screen.process.send_signal(signal.SIGINT)
    screen.answer("> ", "are you there?\n")
    screen.until("Still here.")
    screen.answer("> ", "\x04")
    assert screen.process.wait(60) == 0
    assert [request.target for request in site.requests] == ["/b", "/c", "/d"]
    assert len(results(model.bodies[-1])) == 5


@pytest.mark.claim(id="KEY-1")
def test_another_server_gets_only_the_key_that_is_named_for_it(command, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-providers")
    monkeypatch.setenv("LOCAL_KEY", "its-own\n")
    model.script += ["ok", "ok"]
    chat(command, "hi")
    chat(command, "--api-key-env", "LOCAL_KEY", "hi")
    assert [each.headers["Authorization"] for each in model.requests] == ["Bearer no-key", "Bearer its-own"]
    unset = chat(command, "--api-key-env", "typed-by-mistake", "hi")
    assert (unset.returncode, "typed-by-mistake" in unset.stderr) == (2, False)


@pytest.mark.parametrize(
    ("options", "variable", "format"),
    [
        ([], None, "openai-responses"),
        (["--base-url", "https://eu.api.openai.com/v1"], None, "openai-responses"),
        (["--base-url", "http://127.0.0.1:1/v1"], None, "openai-chat"),
        ([], "http://127.0.0.1:1/v1", "openai-chat"),
        (["--format", "openai-chat"], None, "openai-chat"),
    ],
)
def test_openai_itself_is_asked_through_responses(options, variable, format, tmp_path, monkeypatch, caplog):
    """Each client is replaced by a script that says its format, so nothing is sent anywhere."""
    caplog.set_level("WARNING", "safetools")  # or the command would set it for the rest of the suite
    for name in chat_module.CLIENTS:
        monkeypatch.setitem(chat_module.CLIENTS, name, lambda *_, name=name, **__: Scripted(name))
    (tmp_path / "policy.toml").write_text("[calculator]")
    arguments = ["--policy", str(tmp_path / "policy.toml"), "--model", "m", *options, "hi"]
    done = CliRunner().invoke(chat_module.command, arguments, env={"OPENAI_BASE_URL": variable})
    assert (done.exit_code, done.stdout) == (0, f"{format}\n")
