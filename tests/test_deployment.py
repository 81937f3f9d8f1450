"""One registry with every built-in tool, under threads, asyncio, forks, a process pool and Celery."""

import asyncio
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from safetools import TRUST_ORIGIN, Registry, calculator_tool, fetch_tool, file_tools, load_policy
from safetools.adapters import workers
from testbed import services
from testbed.site import SITE_ADDRESS, reply
from testbed.toys import read_log

SECRET = "hunter2-hunter2"


class Shop:
    """A server's registry, and what it does for each user."""

    def __init__(self, folder, site):
        (folder / "a/b/work").mkdir(parents=True)
        site.routes["*"] = lambda handler: reply(f"page {handler.path}.")(handler)
        self.url, self.log = site.url(), folder / "calls.jsonl"
        fetch = fetch_tool(
            allow_networks=[SITE_ADDRESS], ports=[site.port], nameservers=[f"{SITE_ADDRESS}:{site.port}"]
        )
        tools = [calculator_tool(), fetch, *file_tools(folder / "a/b/work", write=True)]
        self.registry = Registry(tools, log=self.log, secrets=[SECRET])

    def steps(self, user):
        """Each call, and what its result must hold."""
        return [
            ("calculator", {"expression": f"{user} * 1001"}, str(user * 1001)),
            ("fetch_url", {"url": f"{self.url}{user}"}, f"page /{user}."),
            ("write_file", {"path": f"{user}.txt", "content": f"user {user}."}, f"{user}.txt"),
            ("read_file", {"path": f"{user}.txt"}, f"user {user}."),
            ("fetch_url", {"url": f"{self.url}leak"}, "Error [flow.approval_required]"),
        ]

    def serve(self, user):
        chat = self.registry.conversation()
        for name, arguments, expected in self.steps(user):
            assert expected in chat.call(name, arguments)

    async def aserve(self, user):
        chat = self.registry.conversation()
        for name, arguments, expected in self.steps(user):
            assert expected in await chat.acall(name, arguments)

    def check_log(self, users):
        """Four calls that ran and one that was refused, for each."""
        assert list(Counter(line["conversation"] for line in read_log(self.log)).values()) == [9] * users


@pytest.fixture
def shop(tmp_path, site):
    return Shop(tmp_path, site)


def test_threads(shop):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(shop.serve, range(32)))
    shop.check_log(32)


def test_asyncio(shop):
    async def serve_all():
        await asyncio.gather(*map(shop.aserve, range(32)))

    asyncio.run(serve_all())
    shop.check_log(32)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_server_that_forks_while_it_is_busy(shop):
    """Each child inherits open connections, workers and a thread pool, and whatever lock was being held."""

    def child(user):
        shop.serve(user)
        asyncio.run(shop.aserve(user + 1))

    def keep_busy():
        while not stop.is_set():
            shop.serve(1000 + len(served))
            served.append(1)

    asyncio.run(shop.aserve(0))
    stop, served = threading.Event(), []
    children = [multiprocessing.get_context("fork").Process(target=child, args=(n,)) for n in (10, 20, 30)]
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            for each in children:
                each.start()
            for each in children:
                each.join(60)
                each.kill()
        finally:
            stop.set()
        busy.result()
    assert [each.exitcode for each in children] == [0, 0, 0]
    shop.serve(1)
    shop.check_log(2 + 6 + len(served))


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        yield executor


def remote(pool, chat, name, arguments):
    return workers.receive(chat, pool.submit(workers.run, chat, name, arguments).result(60))


@pytest.mark.claim(id="ADAPT-4")
def test_a_process_pool(shop, pool, site):
    shop.serve(0)  # open handles and a cached page must not stand in the way
    for user in (1, 2):
        chat = shop.registry.conversation()
        for name, arguments, expected in shop.steps(user):
            assert expected in remote(pool, chat, name, arguments).text
        assert chat.private
    assert not shop.registry.private
    assert [each.target for each in site.requests] == ["/0", "/1", "/2"]
    shop.check_log(3)


@pytest.mark.claim(id="ADAPT-4")
def test_a_late_reply_cannot_reset_the_state(shop):
    chat = shop.registry.conversation()
    early, late = (pickle.loads(pickle.dumps(chat)) for _ in range(2))
    replies = [workers.run(early, "list_files"), workers.run(late, "calculator", {"expression": "1"})]
    assert [workers.receive(chat, json.loads(json.dumps(each))).ok for each in replies] == [True, True]
    assert chat.private
    with pytest.raises(ValueError, match="another conversation"):
        workers.receive(shop.registry.conversation(), replies[0])


def test_masks_and_trust_travel(shop, pool, tmp_path):
    (tmp_path / "a/b/work/key.txt").write_text(f"key={SECRET}")
    chat = shop.registry.conversation()
    chat.trust_urls(f"{shop.url}mine")
    text = remote(pool, chat, "read_file", {"path": "key.txt"}).text
    assert "key=" in text and SECRET not in text
    assert remote(pool, chat, "fetch_url", {"url": f"{shop.url}mine"}).ok
    assert chat.prepare("fetch_url", {"url": shop.url}).run(TRUST_ORIGIN).ok
    assert remote(pool, chat, "fetch_url", {"url": f"{shop.url}other"}).ok


def test_the_celery_example(tmp_path):
    examples = services.ROOT / "examples"
    with services.redis(tmp_path) as url:
        # Celery refuses pickles as root unless told otherwise, and CI is often root.
        options = {"env": {**os.environ, "REDIS_URL": url, "C_FORCE_ROOT": "1"}, "cwd": examples}
        worker = ["celery", "-A", "with_celery", "worker", "-c2", "--without-mingle", "--without-gossip"]
        with services.running([sys.executable, "-m", *worker], **options):
            command = [sys.executable, "with_celery.py"]
            done = subprocess.run(command, capture_output=True, text=True, timeout=150, **options)
    sales = load_policy(examples / "policy.toml").call("read_file", {"path": "sales.csv"})
    assert done.stdout == f"0.3\nprivate: False\n{sales}\nprivate: True\n", done.stderr
