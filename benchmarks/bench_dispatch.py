"""From a model's JSON text to a result, for a tool that does next to nothing."""

import json
import tempfile
from pathlib import Path

from anthropic import beta_tool
from langchain_core.tools import tool as langchain_tool

from benchmarks.harness import Case, event_loop
from safetools import Registry, tool


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def total(rows: list[dict[str, float]]) -> float:
    """Total an order."""
    return sum(row["price"] * row["count"] for row in rows)


def lookup(query: str, limit: int | None = None, tags: list[str] | None = None) -> list[str]:
    """Look a word up."""
    return [query, *(tags or ())][:limit]


def _same(ours, theirs):
    return json.loads(ours) == theirs


def _beside_anthropic(work, function, arguments, target=None):
    # The peers take a dict, so they are charged for the json.loads that a caller would have to do.
    registry, peer, text = Registry([tool(function)]), beta_tool(function), json.dumps(arguments)
    name = function.__name__
    return Case(
        work,
        "Registry.call",
        lambda: registry.call(name, text),
        "anthropic's beta_tool",
        lambda: peer.call(json.loads(text)),
        target,
        _same,
    )


def cases():
    yield _beside_anthropic("Dispatch two integers", add, {"a": 1284, "b": 377}, target=1)
    yield _beside_anthropic(
        "Dispatch text and options", lookup, {"query": "天气", "limit": 2, "tags": ["a", "b"]}
    )
    for count in (20, 200):
        rows = [{"price": index + 0.25, "count": index % 7} for index in range(count)]
        yield _beside_anthropic(f"Dispatch {count} rows", total, {"rows": rows})

    peer, text = langchain_tool(add), '{"a": 1284, "b": 377}'
    with tempfile.TemporaryDirectory() as scratch, event_loop() as loop:
        logged, plain = Registry([tool(add)], log=Path(scratch, "calls.jsonl")), Registry([tool(add)])
        yield Case(
            "Dispatch two integers, log on",
            "Registry.call",
            lambda: logged.call("add", text),
            "LangChain",
            lambda: peer.invoke(json.loads(text)),
            agree=_same,
        )
        yield Case(
            "Dispatch two integers",
            "Registry.acall",
            lambda: loop.run_until_complete(plain.acall("add", text)),
            "LangChain",
            lambda: loop.run_until_complete(peer.ainvoke(json.loads(text))),
            agree=_same,
        )
