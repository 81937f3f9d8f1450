"""A TOML file in, a Registry out. docs/policy.md lists the keys."""

import dataclasses
import inspect
import json
import os
import pkgutil
import re
import sys
import tomllib
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from safetools import checks
from safetools.errors import ConfigError
from safetools.guards.path.rules import undo_folder
from safetools.guards.text import quote
from safetools.registry import Approver, Registry
from safetools.spec.tool import Tool, tool

MAX_BYTES = 1_000_000
TOP_KEYS = ("language", "tools", "approve", "mask_env")
SECTIONS = ("calculator", "files", "fetch", "log")
FETCH_TOOL_KEYS = ("after_private", "link_bits", "mask_credentials")  # the others are the HTTP client's
_PATHS = (("files", "root"), ("fetch", "ca_file"), ("log", "path"))
_CHOICES = ("after_private", "resolver")
_REQUIRED = {"files": "root", "log": "path"}


def section_keys(section: str) -> list[str]:
    """A section's keys are the settings of its tools, so the two cannot drift apart."""
    if section == "files":
        from safetools.tools.files import file_tools

        return [key for key in inspect.signature(file_tools).parameters if key not in ("language", "protect")]
    if section == "fetch":
        from safetools.gates.http import HttpSettings

        return [*(field.name for field in dataclasses.fields(HttpSettings) if field.init), *FETCH_TOOL_KEYS]
    return ["path"] if section == "log" else []


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{place} {error}") from error.__cause__


def _check_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name in known:
            continue
        import difflib

        if kind == "key" and name in TOP_KEYS:
            advice = "It belongs at the top of the file, above every section."
        elif nearest := difflib.get_close_matches(name.lower(), known, n=1):
            advice = f'Did you mean "{nearest[0]}"?'
        else:
            advice = f"Choose from: {', '.join(known)}." if known else f"No {kind} is possible here."
        raise ConfigError(f"unknown {kind} {quote(name)}. {advice}")


def _advice(text: str, problem: str) -> str:
    """The line itself is not shown, since it may hold a password."""
    place = re.search(r"at line (\d+), column (\d+)", problem)
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if not found.isascii():  # a curly quote, a full-width comma or a no-break space looks right
        return f". That is a {unicodedata.name(found, 'hidden character')}: use ASCII."
    return ". Text needs quotes, and true and false are lower case." if "Invalid value" in problem else ""


def _lowered(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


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
        with _within(f"{self.path}:"):
            try:
                with open(self.path, "rb") as file:
                    self._data = file.read(MAX_BYTES + 1)
            except OSError as error:
                raise ConfigError(f"cannot be read: {error.strerror}") from None
            top = _parse(self._data)
            _check_known("key", top, TOP_KEYS + SECTIONS)
            language = _lowered(top.get("language", "en"))
            self.language = checks.choice("language", language, checks.LANGUAGES)
            self.tools = checks.texts("tools", top.get("tools", ()))
            self.approve = checks.texts("approve", top.get("approve", ()))
            self.mask_env = checks.texts("mask_env", top.get("mask_env", ()))
            self.sections = {name: self._section(name, top[name]) for name in SECTIONS if name in top}
        self.log: str | None = self.sections.get("log", {}).get("path")

    def _section(self, name: str, table: object) -> dict[str, Any]:
        if not isinstance(table, dict):
            raise checks.wrong(name, f"a section, written [{name}]", table)
        with _within(f"[{name}]"):
            _check_known("key", table, section_keys(name))
            if name in _REQUIRED and _REQUIRED[name] not in table:
                raise ConfigError(f"needs the key {_REQUIRED[name]}")
            if isinstance(table.get("undo"), str):
                table["undo"] = os.path.join(self.folder, os.path.expanduser(undo_folder(table["undo"])))
            for key in (key for section, key in _PATHS if section == name and key in table):
                table[key] = os.path.join(self.folder, os.path.expanduser(checks.path(key, table[key])))
        return {key: _lowered(value) if key in _CHOICES else value for key, value in table.items()}

    def _section_tools(self, name: str, table: dict[str, Any]) -> list[Tool]:
        if name == "calculator":
            from safetools.tools.calculator import calculator_tool

            return [calculator_tool(self.language)]
        if name == "files":
            from safetools.tools.files import file_tools

            return file_tools(**table, language=self.language, protect=self.own_files)
        if name == "fetch":
            from safetools.tools.fetch import fetch_tool

            return [fetch_tool(**table, language=self.language)]
        return []

    @property
    def own_files(self) -> list[str]:
        """The policy and its log, which the file tools must treat as secrets."""
        return [self.path] if self.log is None else [self.path, self.log]

    def built_in_tools(self) -> list[Tool]:
        tools = []
        for name, table in self.sections.items():
            with _within(f"{self.path}: [{name}]"):
                tools += self._section_tools(name, table)
        return tools

    def check_approve(self, tools: list[Tool]) -> None:
        """A misspelt name would leave the tool that was meant without its approval."""
        with _within(f"{self.path}: approve:"):
            _check_known("tool", self.approve, [each.name for each in tools])

    def extend_import_path(self) -> None:
        """Let `tools` name a module beside the policy. Last on the path, so it shadows nothing installed."""
        if self.tools and self.folder not in sys.path:
            sys.path.append(self.folder)

    def build(self, *, approver: Approver | None = None, secrets: Iterable[str] = ()) -> Registry:
        # Before the workspace is built, so that it keeps the model from rewriting these modules.
        self.extend_import_path()
        with _within(f"{self.path}: tools:"):
            own = [found for target in self.tools for found in _import_tools(target)]
        tools = self.built_in_tools() + own
        self.check_approve(tools)
        with _within(f"{self.path}:"):
            registry = Registry(
                [dataclasses.replace(t, approval=True) if t.name in self.approve else t for t in tools],
                approver=approver,
                log=self.log,
                secrets=secrets,
                policy_hash=self._hash() if self.log else None,
            )
            for name in self.mask_env:
                with _within(f"mask_env: {quote(name)}:"):
                    if not os.environ.get(name):
                        raise ConfigError("this environment variable is not set, so nothing would be masked")
                    registry.add_secret(os.environ[name])
        return registry

    def _hash(self) -> str:
        import hashlib

        return hashlib.sha256(self._data).hexdigest()


def load_policy(
    path: str | os.PathLike[str], *, approver: Approver | None = None, secrets: Iterable[str] = ()
) -> Registry:
    """The Registry that a policy file describes. Any mistake in the file is a ConfigError."""
    return Policy(path).build(approver=approver, secrets=secrets)
