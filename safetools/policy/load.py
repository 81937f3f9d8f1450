"""A TOML file in, a Registry out. docs/policy.md lists the keys."""

import dataclasses
import hashlib
import json
import os
import pkgutil
import re
import sys
import tomllib
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

from safetools import checks
from safetools.errors import ConfigError
from safetools.guards.text import quote
from safetools.policy.sections import SECTIONS
from safetools.policy.sections.base import TOP_KEYS, PolicyFile, Section, check_known, lowered, within
from safetools.policy.sections.log import log_path
from safetools.registry import Approver, Observer, Registry
from safetools.spec.tool import Rate, Tool, tool

MAX_BYTES = 1_000_000


def _advice(text: str, problem: str) -> str:
    """Name the likely cause of a TOML error. The line itself is not shown, since it may hold a password."""
    place = re.search(r"at line (\d+), column (\d+)", problem)
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if not found.isascii():  # a curly quote, a full-width comma or a no-break space looks right
        return f". That is a {unicodedata.name(found, 'hidden character')}: use ASCII."
    return ". Text needs quotes, and true and false are lower case." if "Invalid value" in problem else ""


def _parse(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_BYTES:
        raise ConfigError(f"is over the limit of {MAX_BYTES:,} bytes")
    try:
        text = data.decode(json.detect_encoding(data))
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"is not valid TOML: {error}{_advice(text, str(error))}") from None


def _import_tools(target: str) -> list[Tool]:
    try:
        found = pkgutil.resolve_name(target)
    except Exception as error:
        raise ConfigError(f"{quote(target)} cannot be imported: {type(error).__name__}: {error}") from error
    items = found if isinstance(found, list | tuple) else [found]
    if not all(map(callable, items)):
        raise ConfigError(f'{quote(target)} must name a Tool, a function or a list of them: "module:name"')
    return [item if isinstance(item, Tool) else tool(item) for item in items]


class Policy:
    """A policy file, read and checked. Reading it imports nothing that it names, and creates nothing."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        self.folder = os.path.dirname(self.path)
        with within(f"{self.path}:"):
            try:
                with open(self.path, "rb") as file:
                    self._data = file.read(MAX_BYTES + 1)
            except OSError as error:
                raise ConfigError(f"cannot be read: {error.strerror}") from None
            top = _parse(self._data)
            check_known("key", top, [*TOP_KEYS, *SECTIONS])
            language = lowered(top.get("language", "en"))
            self.language = checks.choice("language", language, checks.LANGUAGES)
            self.tools = checks.texts("tools", top.get("tools", ()))
            self.approve = checks.texts("approve", top.get("approve", ()))
            self.mask_env = checks.texts("mask_env", top.get("mask_env", ()))
            self.sections: dict[str, Section] = {}
            self.file = PolicyFile(self.path, self.language, self.sections)
            for name in filter(top.__contains__, SECTIONS):
                if not isinstance(top[name], dict):
                    raise checks.wrong(name, f"a section, written [{name}]", top[name])
                with within(f"[{name}]"):
                    self.sections[name] = SECTIONS[name](top[name], self.file)

    def built_in_tools(self) -> list[Tool]:
        """Build every section's tools. Raises ConfigError for a wrong value."""
        tools = []
        for name, section in self.sections.items():
            with within(f"{self.path}: [{name}]"):
                tools += section.tools()
        return tools

    def check_tool_names(self, names: list[str]) -> None:
        """Raise ConfigError if `approve` or `[rates]` has another name: the tool meant would go unguarded."""
        for place, used in (("approve:", self.approve), ("[rates]", self._rates)):
            with within(f"{self.path}: {place}"):
                check_known("tool", used, names)

    @property
    def _rates(self) -> dict[str, Rate]:
        return self.sections["rates"].settings if "rates" in self.sections else {}

    def _restricted(self, tool: Tool) -> Tool:
        """`tool` with the approval and the rate that the policy gives it."""
        approval, rate = tool.approval or tool.name in self.approve, self._rates.get(tool.name, tool.rate)
        return dataclasses.replace(tool, approval=approval, rate=rate)

    def extend_import_path(self) -> None:
        """Let `tools` name a module beside the policy. Last on the path, so it shadows nothing installed."""
        if self.tools and self.folder not in sys.path:
            sys.path.append(self.folder)

    def build(
        self,
        *,
        approver: Approver | None = None,
        observers: Collection[Observer] = (),
        secrets: Iterable[str] = (),
    ) -> Registry:
        """Import the policy's own tools, and register them with the built-in ones. Raises ConfigError."""
        # This comes before the workspace is built, so that it makes these modules read-only.
        self.extend_import_path()
        with within(f"{self.path}: tools:"):
            own = [found for target in self.tools for found in _import_tools(target)]
        tools = self.built_in_tools() + own
        self.check_tool_names([each.name for each in tools])
        log = log_path(self.file)
        with within(f"{self.path}:"):
            registry = Registry(
                map(self._restricted, tools),
                approver=approver,
                log=log,
                observers=observers,
                secrets=secrets,
                policy_hash=hashlib.sha256(self._data).hexdigest() if log else None,
            )
            for name in self.mask_env:
                with within(f"mask_env: {quote(name)}:"):
                    if not os.environ.get(name):
                        raise ConfigError("this environment variable is not set, so nothing would be masked")
                    registry.add_secret(os.environ[name])
        return registry


def load_policy(
    path: str | os.PathLike[str],
    *,
    approver: Approver | None = None,
    observers: Collection[Observer] = (),
    secrets: Iterable[str] = (),
) -> Registry:
    """The Registry that a policy file describes. Any mistake in the file is a ConfigError."""
    return Policy(path).build(approver=approver, observers=observers, secrets=secrets)
