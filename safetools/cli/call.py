"""`safetools call`"""

import io
import json
import sys
from collections.abc import Iterator
from typing import Any

import click
from pydantic_core import from_json

from safetools.cli.options import open_registry, policy_option, print_json, typed, verbose_option
from safetools.errors import Refused
from safetools.guards.arguments.check import MAX_BYTES
from safetools.registry import Registry
from safetools.spec.tool import ToolResult

# Arguments at their limit still fit when they are sent as a JSON string, with every character escaped.
MAX_LINE = 2 * MAX_BYTES + 1_000


def _lines() -> Iterator[str]:
    """Standard input as it arrives. Of a line over the limit, only the start is ever held."""
    raw: Any = sys.stdin.buffer
    stream = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]), errors="surrogateescape")
    while line := stream.readline(MAX_LINE + 1):
        rest = line
        while rest and not rest.endswith("\n") and len(line) > MAX_LINE:
            rest = stream.readline(MAX_LINE)
        yield line.removeprefix("\ufeff")  # files that were joined keep each one's byte order mark


def _read_call(line: str, number: int) -> tuple[str, object]:
    if len(line) > MAX_LINE:
        raise Refused(f"Line {number} is over the limit of {MAX_LINE:,} characters.", "call.too_large")
    try:
        call = from_json(line.encode())
    except UnicodeEncodeError:
        raise Refused(f"Line {number} is not UTF-8 text. Save it as UTF-8.", "call.invalid_json") from None
    except ValueError as error:
        message = f"Line {number} is not valid JSON: {error}. Put one whole call on each line."
        raise Refused(message, "call.invalid_json") from None
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        raise Refused(f'Line {number} must be {{"name": "...", "arguments": {{...}}}}.', "call.invalid_json")
    if unknown := call.keys() - {"name", "arguments", "id", "call_id", "type"}:
        message = f'Line {number} has the key {min(unknown)[:64]!r}. Only "name" and "arguments" are read.'
        raise Refused(message, "call.invalid_json")
    return call["name"], call.get("arguments")


def _results(registry: Registry) -> Iterator[ToolResult]:
    for number, line in enumerate(_lines(), 1):
        if line.strip():
            try:
                yield registry.dispatch(*_read_call(line, number))
            except Refused as error:
                yield registry.prepare("", line).refuse(error)


@click.command("call")
@policy_option
@click.option("--json", "as_json", is_flag=True, help="Print each result as a JSON line: ok, code and text.")
@verbose_option
@click.argument("name", required=False)
@click.argument("arguments", metavar="[JSON]", required=False, callback=typed)
def command(policy: str | None, as_json: bool, name: str | None, arguments: str | None) -> None:
    """Call a tool as a model would.

    \b
    safetools call calculator '{"expression": "0.1 + 0.2"}'

    With no NAME, reads {"name": ..., "arguments": ...} lines from standard input, as one conversation.
    """
    registry = open_registry(policy)
    registry.how_to_ask = ""
    failed = False
    for result in _results(registry) if name is None else [registry.dispatch(name, arguments)]:
        if as_json:
            print_json({"ok": result.ok, "code": result.code, "text": result.text})
        else:
            print(result.text, flush=True)
        failed |= not result.ok
        if policy is None and result.code == "call.unknown_tool":
            click.echo("Without --policy, only the calculator is on.", err=True)
    sys.exit(1 if failed else 0)
