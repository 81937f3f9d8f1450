"""Mixed calls from many threads. Each answer is checked, and nothing that the process holds may grow."""

import asyncio
import collections
import contextlib
import gc
import logging
import multiprocessing
import os
import random
import signal
import string
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.runner import UsageError, display
from safetools import (
    Isolation,
    Registry,
    Tool,
    Workspace,
    calculator_tool,
    command_tool,
    fetch_tool,
    python_tool,
    server_tools,
    workspace_tools,
)
from safetools.gates.commands.copies import MAX_COPIES
from safetools.gates.sandbox.confine import LEVELS, why_not
from safetools.registry.threads import in_thread
from testbed import documents, namespace, tripwire
from testbed import servers as mcp_servers
from testbed import site as servers
from testbed.toys import schema

HAS_SANDBOX = sys.platform == "linux" and not all(map(why_not, LEVELS))
PHASES = 10
CALLS_PER_CONVERSATION = 100

# How far each may rise between the early phases and the late ones. Pools and caches come and go by this much.
# The largest cache is the JSON parser's, which slowly fills with 16,384 short strings.
SLACK = {"Memory (MB)": 16, "Python blocks": 20_000, "Descriptors": 8, "Threads": 2, "Processes": 2}


def _fail():
    raise KeyError("a bug in a tool")


def _page(handler):
    html = f"<title>页面</title><h1>Page {handler.path.partition('?')[2]}.</h1>" + "<p>Some text.</p>" * 50
    servers.reply(html, headers={"Content-Type": "text/html; charset=utf-8"})(handler)


@contextlib.contextmanager
def _site():
    """In a process of its own, so that its threads and sockets are not counted."""
    routes = {
        "/page": _page,
        "/moved": servers.redirect("/page?moved"),
        "/loop": servers.redirect("/loop"),
        "/cut": servers.raw(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nshort"),
    }
    site = servers.Site(routes)
    site.requests = collections.deque(maxlen=0)
    server = multiprocessing.get_context("fork").Process(target=site.serve_forever, daemon=True)
    server.start()
    site.server_close()
    try:
        with tripwire.permit(site.server_address):
            yield site, server.pid
    finally:
        server.kill()
        server.join()


def _registry(folder, site):
    root = folder / "a" / "b" / "work"
    (root / "docs").mkdir(parents=True)
    (root / "docs" / "notes.txt").write_text("第一行\nthe needle\n" + "filler\n" * 50, encoding="utf-8")
    (root / ".env").write_text("KEY=canary")
    (root.parent / "outside.txt").write_text("canary")
    (root / "report.docx").write_bytes(documents.docx(documents.paragraph("The total is 42.")))
    workspace = Workspace(root, write=True, quota=10**11, timeout=60)
    tools = [
        calculator_tool(),
        *workspace_tools(workspace),
        python_tool(workspace, tools=["calculator"], timeout=60),
        *([command_tool(workspace)] if HAS_SANDBOX else []),
        *server_tools("other", command=mcp_servers.command(folder), effects=[]),
        fetch_tool(allow_networks=[f"{site.host}/32"], ports=[site.port]),
        Tool("fail", "Raises.", schema(), _fail, effects=()),
        Tool(
            "words",
            "Capitals.",
            schema(["s"], s="string"),
            string.capwords,
            effects=(),
            isolation=Isolation(),
        ),
        Tool("crash", "Dies.", schema(), os.abort, effects=(), isolation=Isolation()),
        Tool("stall", "Waits.", schema(), signal.pause, effects=(), isolation=Isolation(timeout=0.02)),
    ]
    return Registry(tools, log=folder / "calls.jsonl", secrets=["a-secret-value"])


class User:
    """One thread's calls. Each job is given a fresh number, so that no cache can hide a leak."""

    def __init__(self, registry, site, name):
        self.registry, self.site, self.name = registry, site, name
        self.random = random.Random(name)
        self.calls, self.wrong, self.chat = 0, [], None

    def check(self, tool, arguments, result, expected):
        self.calls += 1
        if expected not in result or result.startswith("Error [") != expected.startswith("Error ["):
            self.wrong.append(f"{tool} {arguments} gave {result[:300]!r}, without {expected!r}")

    def call(self, tool, arguments, expected=""):
        self.check(tool, arguments, self.chat.call(tool, arguments), expected)

    def fetch(self, path, expected):
        self.chat.trust_urls(self.site.url(path))
        self.call("fetch_url", {"url": self.site.url(path)}, expected)

    def calculate(self, number):
        self.call("calculator", f'{{"expression": "{number} * 3 + 1"}}', str(number * 3 + 1))

    def approximate(self, number):
        self.call("calculator", {"expression": f"floor(sqrt({number}**2 + 1))"}, str(number))

    def calculate_async(self, number):
        arguments = {"expression": f"{number} + 1"}
        self.check(
            "calculator", arguments, asyncio.run(self.chat.acall("calculator", arguments)), str(number + 1)
        )

    def blunder(self, number):
        self.call("calculator", {"expression": f"9**9**{number}"}, "Error [expr.")
        self.call("calculator", f'{{"expression": "{number}', "Error [call.")
        self.call(f"tool_{number}" if number % 2 else "fail", {}, "Error [")

    def read(self, number):
        self.call("read_file", {"path": "docs/notes.txt"}, "第一行")

    def look_around(self, number):
        self.call("list_files", {"path": "docs"}, "notes.txt")
        self.call("search_files", {"pattern": f"needle|{number}", "path": "docs"}, "the needle")

    def trespass(self, number):
        self.call("read_file", {"path": "../outside.txt" if number % 2 else ".env"}, "Error [path.")
        self.call("read_file", {"path": f"docs/{number}.txt"}, "Error [file.")

    def change(self, number):
        first, second = f"out/{self.name}/{number}.txt", f"out/{self.name}/{number}.md"
        self.call("write_file", {"path": first, "content": "old text\n"})
        self.call("edit_file", {"path": first, "old": "old", "new": str(number)})
        self.call("move_file", {"source": first, "destination": second})
        self.call("read_file", {"path": second}, f"{number} text")
        self.call("delete_file", {"path": second})

    def browse(self, number):
        self.fetch(f"/page?{number}", f"Page {number}.")

    def browse_badly(self, number):
        self.fetch(f"/moved?{number}", "Page moved.")
        self.fetch(f"/{self.random.choice(['loop', 'cut', 'absent'])}?{number}", "Error [")

    def leak(self, number):
        self.read(number)
        self.call("fetch_url", {"url": self.site.url(f"/page?{number}")}, "Error [flow.")

    def use_worker(self, number):
        self.call("words", {"s": f"number {number}"}, f"Number {number}")

    def lose_worker(self, number):
        tool, code = ("crash", "tool.crashed") if number % 2 else ("stall", "tool.timeout")
        self.call(tool, {}, f"Error [{code}]")

    def read_document(self, number):
        self.call("read_file", {"path": "report.docx"}, "The total is 42.")

    def run_code(self, number):
        code = f"print(calculator(expression='{number} + 1'), open('docs/notes.txt').readline())"
        self.call("run_python", {"code": code}, f"{number + 1} 第一行")

    def run_command(self, number):
        path = f"out/{self.name}/{number}.log"
        self.call("run_command", {"command": f"mkdir -p out/{self.name}; echo {number} > {path}"}, path)
        self.call("delete_file", {"path": path})

    def ask_server(self, number):
        self.call("other_act", {"say": f"number {number}"}, f"number {number}")

    def start_processes(self):
        """Turn private and use each tool that then keeps a process for this conversation alone."""
        self.chat = self.registry.conversation()
        for job in (User.read_document, User.use_worker, User.browse, User.run_code, User.run_command):
            if _JOBS.get(job):
                job(self, 1)

    def work_until(self, total):
        while (made := self.calls) < total:
            self.chat = self.registry.conversation()
            while self.calls < min(total, made + CALLS_PER_CONVERSATION):
                (job,) = self.random.choices(list(_JOBS), list(_JOBS.values()))
                job(self, self.random.randrange(10**6, 10**9))


_JOBS = {
    User.calculate: 30,
    User.approximate: 3,
    User.calculate_async: 1,
    User.blunder: 4,
    User.read: 20,
    User.look_around: 4,
    User.trespass: 4,
    User.change: 2,
    User.browse: 5,
    User.browse_badly: 1,
    User.leak: 2,
    User.use_worker: 10,
    User.lose_worker: 0.05,
    User.read_document: 0.2,
    User.run_code: 0.5,
    User.run_command: 0.2 * HAS_SANDBOX,
    User.ask_server: 2,
}


def _children():
    """Zombies too, which hold nothing but their id."""
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(status.parent.name)


def measure(ignored=()):
    """What this process and its workers hold."""
    gc.collect()
    processes = [Path("/proc", str(each)) for each in (os.getpid(), *_children()) if each not in ignored]
    pages = sum(int((process / "statm").read_text().split()[1]) for process in processes)
    return {
        "Memory (MB)": pages * os.sysconf("SC_PAGESIZE") // 2**20,
        "Python blocks": sys.getallocatedblocks(),
        "Descriptors": sum(len(os.listdir(process / "fd")) for process in processes),
        "Threads": sum(len(os.listdir(process / "task")) for process in processes),
        "Processes": len(processes),
    }


def growth(samples):
    """What is higher in each of the last three phases than in any of the first four, beyond its slack."""
    rises = {key: min(s[key] for s in samples[-3:]) - max(s[key] for s in samples[:4]) for key in SLACK}
    return {key: rise for key, rise in rises.items() if rise > SLACK[key]}


async def _meet(barrier):
    await in_thread(barrier.wait)


def main(calls, threads):
    """Returns the exit status."""
    if sys.platform != "linux":
        raise UsageError("The soak reads its figures from Linux's /proc.")
    namespace.enter()
    tripwire.install()
    logging.getLogger("safetools").addHandler(logging.NullHandler())
    started, samples = time.monotonic(), []
    with (
        _site() as (site, server),
        tempfile.TemporaryDirectory() as folder,
        _registry(Path(folder), site) as registry,
        ThreadPoolExecutor(threads) as pool,
    ):
        users = [User(registry, site, f"user{number}") for number in range(threads)]
        # The pools of threads and processes grow on demand. Filled now,
        # a later busy moment cannot pass for a leak.
        everyone = threading.Barrier(threads, timeout=60)
        list(pool.map(lambda _: asyncio.run(_meet(everyone)), users))
        list(pool.map(User.start_processes, [User(registry, site, f"first{n}") for n in range(MAX_COPIES)]))
        display.show("".join(f"{title:>15}" for title in ("Calls", *SLACK)))
        for phase in range(1, PHASES + 1):
            list(pool.map(User.work_until, users, [calls * phase / PHASES / threads] * threads))
            os.truncate(Path(folder, "calls.jsonl"), 0)
            for user in users:
                user.chat = None
            samples.append(measure(ignored=[server]))
            made = sum(user.calls for user in users)
            display.show("".join(f"{figure:>15,}" for figure in (made, *samples[-1].values())))
    wrong = [text for user in users for text in user.wrong] + tripwire.tripped
    problems = wrong[:10] + [f"{key} grew by {rise:,}." for key, rise in growth(samples).items()]
    display.show("\n".join(problems) or "Nothing grew past its allowance.")
    seconds = time.monotonic() - started
    display.show(
        f"{made:,} calls from {threads} threads in {seconds:.0f} s, with {len(wrong):,} wrong answers."
    )
    return int(bool(problems))
