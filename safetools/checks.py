"""Checks for one setting each. Python callers and policy files get the same errors, which name the key."""

import inspect
import os
import re
from collections.abc import Collection, Mapping
from typing import Any

from safetools.errors import ConfigError

LANGUAGES = ("en", "zh")
MAX_SIZE = 2**40

_SIZE = re.compile(r"([0-9]{1,13}(?:\.[0-9]{1,3})?) ?([KMG])i?B", re.IGNORECASE | re.ASCII)
_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30}


def wrong(key: str, expected: str, value: object) -> ConfigError:
    return ConfigError(f"{key} must be {expected}, not {value!r}")


def flag(key: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise wrong(key, "true or false", value)
    return value


def text(key: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        raise wrong(key, "a string that is not empty", value)
    return value


def path(key: str, value: object) -> str:
    return text(key, os.fspath(value) if isinstance(value, os.PathLike) else value)


def choice(key: str, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise wrong(key, " or ".join(f'"{option}"' for option in options), value)
    return value


def integer(key: str, value: object, minimum: int = 1, maximum: float = float("inf")) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not minimum <= value <= maximum:
        bounds = f"of at least {minimum}" if maximum == float("inf") else f"from {minimum} to {maximum}"
        raise wrong(key, f"a whole number {bounds}", value)
    return value


def seconds(key: str, value: object) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool) or not 0 < value <= 86_400:
        raise wrong(key, "a number of seconds above 0 and at most 86400", value)
    return value


def size(key: str, value: object, megabytes: int) -> int:
    """A number of bytes, or a string such as "1.5GB", of at least so many `megabytes`."""
    found = _SIZE.fullmatch(value) if isinstance(value, str) else None
    count = int(float(found[1]) * _UNITS[found[2].upper()]) if found else value
    if not isinstance(count, int) or not megabytes * 2**20 <= count <= MAX_SIZE:
        raise wrong(key, f'a size from {megabytes}MB to 1024GB, such as "256MB"', value)
    return count


def items(key: str, value: object) -> tuple[Any, ...]:
    """A list. A bare string is an error: read letter by letter, `deny = ".env"` would deny nothing."""
    if not isinstance(value, list | tuple | set | frozenset):
        raise wrong(key, f"a list, such as [{value!r}]" if isinstance(value, str) else "a list", value)
    return tuple(value)


def texts(key: str, value: object) -> tuple[str, ...]:
    return tuple(text(f"each entry of {key}", item) for item in items(key, value))


def table(key: str, value: object) -> dict[str, str]:
    """A mapping from names to strings, as a new dict."""
    if not isinstance(value, Mapping):
        raise wrong(key, "a table of strings", value)
    return {text(f"each name in {key}", name): text(f"{key}.{name}", item) for name, item in value.items()}


def blocking_function(key: str, value: object) -> None:
    """A callable that is not async. Nothing would await an async one, so it would never run."""
    if not callable(value) or any(map(inspect.iscoroutinefunction, (value, type(value).__call__))):
        raise wrong(key, "a function that is not async", value)
