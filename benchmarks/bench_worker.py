"""A warm isolated call, beside the least that any other process could cost: an echo over bare pipes.

Then what sharing the workers costs a conversation, beside a registry that it has to itself.
"""

import contextlib
import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import Case
from safetools import Isolation, Registry, Tool, fetch_tool
from safetools.gates.worker import Isolated
from testbed.site import Site, reply

# Reads a length and that many bytes, and writes the bytes back. It checks and parses nothing else.
ECHO = """
import sys
source, sink = sys.stdin.buffer, sys.stdout.buffer
while length := source.read(4):
    sink.write(source.read(int.from_bytes(length)))
    sink.flush()
"""
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
HTML = {"Content-Type": "text/html"}
PAGES = {
    "/tiny": reply("<p>Hello", headers=HTML),
    "/slow": reply("<table>" + "<tr><td><a href=x>a</a><td><b>b</b>" * 50_000, headers=HTML),
}


def echo(text):
    return text


@contextlib.contextmanager
def bare_pipe():
    with subprocess.Popen([sys.executable, "-I", "-c", ECHO], stdin=-1, stdout=-1) as process:

        def round_trip(text):
            data = text.encode()
            process.stdin.write(len(data).to_bytes(4) + data)
            process.stdin.flush()
            return process.stdout.read(len(data)).decode()

        yield round_trip


def cold_call():
    isolated = Isolated(echo, Isolation())
    try:
        return isolated(text="hello")
    finally:
        isolated.close()


def cold_pipe():
    with bare_pipe() as round_trip:
        return round_trip("hello")


def fetching(site, private):
    tool = fetch_tool(allow_networks=[site.host], ports=[site.port], private=private, after_private="allow")
    return Registry([tool])


def tiny_page(site, chat):
    return "Hello" in chat.call("fetch_url", {"url": site.url("/tiny")}) or sys.exit("The tiny page failed.")


@contextlib.contextmanager
def eight_slow_pages(site, chat):
    """Keep eight fetches of one conversation under way."""
    over = threading.Event()

    def keep_fetching(number):
        while not over.is_set():
            chat.call("fetch_url", {"url": site.url(f"/slow?{number}")})

    with ThreadPoolExecutor(8) as threads:
        try:
            threads.map(keep_fetching, range(8))
            time.sleep(1)
            yield
        finally:
            over.set()


def sharing_cases(site):
    shared, alone = fetching(site, private=True), fetching(site, private=False)
    chats = [shared.conversation() for _ in range(8)]
    yield Case(
        "A tiny page for each of eight private conversations",
        "Conversation.call",
        lambda: [tiny_page(site, chat) for chat in chats],
        "eight public pages",
        lambda: [tiny_page(site, alone) for _ in chats],
    )
    shared = fetching(site, private=False)
    with eight_slow_pages(site, shared.conversation()):
        yield Case(
            "A tiny page, during another conversation's eight slow pages",
            "Conversation.call",
            lambda: tiny_page(site, shared),
            "a registry of its own",
            lambda: tiny_page(site, alone),
        )


def cases():
    isolated = Isolated(echo, Isolation())
    registry = Registry([Tool("echo", "Echoes its text.", SCHEMA, echo, isolation=Isolation())])
    with bare_pipe() as round_trip:
        for size, label in ((20, "20 B"), (200_000, "200 KB"), (2_000_000, "2 MB")):
            text = ("Lorem ipsum dolor. \n" * size)[:size]
            yield Case(
                f"Warm isolated call, {label} each way",
                "Isolated",
                lambda text=text: isolated(text=text),
                "bare pipe",
                lambda text=text: round_trip(text),
                target=1 / 3,
            )
        arguments = json.dumps({"text": "Lorem ipsum dolor si"})
        yield Case(
            "Warm isolated call, 20 B each way",
            "Registry.call",
            lambda: registry.call("echo", arguments),
            "bare pipe",
            lambda: round_trip("Lorem ipsum dolor si"),
            target=1 / 3,
        )
    yield Case("First isolated call, with its start", "Isolated", cold_call, "bare Python", cold_pipe)
    with Site(PAGES) as site:
        yield from sharing_cases(site)
