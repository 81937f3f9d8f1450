"""What every section of a policy file supplies."""

from __future__ import annotations

import contextlib
import difflib
import os
from collections.abc import Collection, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

from safetools import checks
from safetools.errors import ConfigError
from safetools.guards.text import quote
from safetools.spec.tool import Tool

TOP_KEYS = ("language", "tools", "approve", "mask_env")

Facts = dict[str, Any]
"""What `safetools explain --json` prints."""
Lines = Iterator[tuple[str, str]]
"""What `safetools explain` prints: a label, or "" to go on under the last one, and a sentence."""


class PolicyFile(NamedTuple):
    """What a section may know of the file that it stands in."""

    path: str
    language: str
    sections: dict[str, Section]
    """Complete only after every section has been constructed."""

    def resolve(self, key: str, value: object) -> str:
        """The absolute form of a path, which a policy gives relative to its own directory."""
        return os.path.join(os.path.dirname(self.path), os.path.expanduser(checks.path(key, value)))


class Section:
    """One `[name]` table. Constructing it checks the keys, and imports nothing that the policy names.

    Raises ConfigError for an unknown or missing key. Values are checked when the tools are built.
    """

    required: ClassVar[tuple[str, ...]] = ()
    paths: ClassVar[tuple[str, ...]] = ()
    """The keys whose value is a path."""
    choices: ClassVar[tuple[str, ...]] = ()
    """The keys whose value is one of a few words, in any letter case."""

    def __init__(self, table: dict[str, Any], file: PolicyFile) -> None:
        check_known("key", table, self.key_names())
        for key in self.required:
            if key not in table:
                raise ConfigError(f"needs the key {key}")
        self.file = file
        self.settings = {key: self._read(key, value) for key, value in table.items()}

    def _read(self, key: str, value: object) -> Any:
        if key in self.paths:
            return self.file.resolve(key, value)
        return lowered(value) if key in self.choices else value

    @classmethod
    def key_names(cls) -> list[str]:
        """The keys that it takes. Read from its tools' settings, so that the two cannot drift apart."""
        return []

    def tools(self) -> list[Tool]:
        """Build its tools. Raises ConfigError for a wrong value."""
        return []

    def tool_names(self) -> list[str]:
        """The names of its tools, for `explain`, which must start no process that the policy names."""
        return [tool.name for tool in self.tools()]

    def facts(self) -> Any:
        """What it allows, as JSON data that holds no secret."""
        return True

    @staticmethod
    def in_words(facts: Any, /) -> Lines:
        """Its `facts` for a person. They are None if the policy lacks the section."""
        yield from ()


def lowered(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


@contextlib.contextmanager
def within(place: str) -> Iterator[None]:
    """Put `place` before the message of a ConfigError that the block raises."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{place} {error}") from error.__cause__


def check_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Raise ConfigError for the first of `names` that is not `known`, and suggest what was meant."""
    for name in names:
        if name in known:
            continue
        if kind == "key" and name in TOP_KEYS:
            advice = "It belongs at the top of the file, above every section."
        elif nearest := difflib.get_close_matches(name.lower(), known, n=1):
            advice = f'Did you mean "{nearest[0]}"?'
        else:
            advice = f"Choose from: {', '.join(known)}." if known else f"No {kind} is possible here."
        raise ConfigError(f"unknown {kind} {quote(name)}. {advice}")
