"""A warm isolated call, beside the least that any other process could cost: an echo over bare pipes."""

import contextlib
import json
import subprocess
import sys

from benchmarks.harness import Case
from safetools import Isolation, Registry, Tool
from safetools.gates.worker import Isolated

# Reads a length and that many bytes, and writes the bytes back. It checks and parses nothing else.
ECHO = """
import sys
source, sink = sys.stdin.buffer, sys.stdout.buffer
while length := source.read(4):
    sink.write(source.read(int.from_bytes(length)))
    sink.flush()
"""
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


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
