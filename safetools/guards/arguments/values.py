"""Reads a model's JSON, with a limit on the number of values: 3 bytes of `[],` take some 240 once parsed."""

import re
from typing import Any

from pydantic_core import from_json

MAX_VALUES = 250_000

# One JSON string. It stops at a backslash before a raw line break, which has two readings and stays invalid.
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\[^\n\r\t])*+"?')


class TooManyValues(ValueError):
    pass


def count_values(data: bytes, most: int = MAX_VALUES) -> int:
    """Estimate how many values this JSON holds, without parsing it. Raises TooManyValues past `most`."""
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
    # A member has at most two strings. Past that many, what is left of the text need not be split.
    pieces = unescaped.split(b'"', 4 * most + 3)
    outside_strings = b"".join(pieces[::2])
    count = outside_strings.count(b",") + outside_strings.count(b"[") + outside_strings.count(b"{")
    if count > most or len(pieces) > 4 * most + 3:
        raise TooManyValues
    return count


def _escaped(string: re.Match[bytes]) -> bytes:
    return string[0].replace(b"\n", rb"\n").replace(b"\r", rb"\r").replace(b"\t", rb"\t")


def read_json(data: bytes) -> Any:
    """Parse JSON whose strings may hold raw line breaks and tabs.

    Raises TooManyValues past MAX_VALUES, and ValueError for any other fault.
    """
    if len(data) > MAX_VALUES:
        count_values(data)
    try:
        return from_json(data, allow_inf_nan=False)
    except ValueError as error:
        if not str(error).startswith("control character"):
            raise
    return from_json(_JSON_STRING.sub(_escaped, data), allow_inf_nan=False)
