"""An MCP client's configuration as a policy. Whatever may be a secret becomes an environment variable."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from safetools.errors import ConfigError
from safetools.guards.servers.secrets import NAMES_A_SECRET, is_setting
from safetools.guards.text import quote
from safetools.guards.text.shapes import find_credentials

MAX_BYTES = 16_000_000

HEAD = """\
# MCP servers behind one set of guards. Paths are relative to this file.
# `safetools explain --servers --policy FILE` starts them, and shows their tools.
#
# Until `effects` says otherwise, each tool counts as private, writing and outbound, so calls need approval.
# ${NAME} is an environment variable of safetools. Its value is masked in results and logs.
"""
OPTIONS = """\
# tools = ["search"]         # offer only these
# effects = ["private"]      # or by tool: { search = ["private"], send = ["writes", "outbound"] }
# pin = "sha256:..."         # refuse to start if its tools change
"""
CONFINE = "# confine = true             # no network, and only the paths in `read` and `write`\n"
LOG = '[log]\npath = "calls.jsonl"\n'

# VS Code and Cursor allow comments and trailing commas. A string matches first, so its content is kept.
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])")

_REFERENCE = re.compile(r"\$\{(?:env:)?(\w+)\}")
# Not `-pHunter`, in which a value follows a one-letter option.
_OPTION = re.compile(r"--[A-Za-z][A-Za-z-]{0,40}|-[a-z][a-z-]{0,40}|-[A-Za-z]{1,3}")
_ASSIGNMENT = re.compile(r"(--?[A-Za-z][A-Za-z-]{0,40}|[A-Z][A-Z_]{0,40})=(.*)", re.DOTALL)
_SECRET_OPTIONS = ("-p", "-k", "-t", "-H", "--header", "--headers")
_PACKAGE_OR_PATH = re.compile(
    r"(https?://|[A-Z]:(?=[\\/]))?[\w@.~/\\ =+-]*(:(latest|v?\d[\d.]{0,7})(/[\w@.~/-]*)?)?"  # a port or a tag
)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{21}|[0-9A-Fa-f]{12}|\d{9}")
_COMMAND_LINE = re.compile(r"(?<!=)=(?!=)| -|^-.* |(?i:bearer|basic) ")  # but not uvx's package==1.0


class Converted(NamedTuple):
    policy: str
    variables: list[str]
    """What must be set for the policy to load."""
    notes: list[str]


def convert(path: Path) -> Converted:
    """Raises ConfigError if the file has no servers to take, and OSError if it cannot be read."""
    converter = _Converter(path.absolute().parent)
    sections = [converter.section(name, entry) for name, entry in _read(path).items()]
    if not any(sections):
        raise ConfigError(" ".join([f"{path} has no server that can be used.", *converter.notes]))
    return Converted("\n".join([HEAD, *filter(None, sections), LOG]), [*converter.values], converter.notes)


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
    try:
        text = _COMMENT.sub(
            lambda m: m[1] or "\n" * m[0].count("\n"), data.decode(json.detect_encoding(data))
        )
        top = json.loads(_TRAILING_COMMA.sub(r"\1", text))
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON: {error}") from None
    match top:
        case {"mcpServers": dict(servers)} | {"servers": dict(servers)} | {"mcp": {"servers": dict(servers)}}:
            return servers
    raise ConfigError(f'{path} has no "mcpServers" object')


def _toml(value: str | list[str] | dict[str, str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml(key)} = {_toml(item)}' for key, item in value.items())} }}"
    text = value.encode(errors="replace").decode()
    escaped = (x if x.isprintable() and x not in '"\\' else f"\\U{ord(x):08X}" for x in text)
    return '"' + "".join(escaped).replace("\\U0000005C", "\\\\").replace("\\U00000022", '\\"') + '"'


def _is_plain(text: str) -> bool:
    """Whether this reads as a word, package, path or bare URL, no part of which looks random."""
    # Words and versions, such as "Documents" and "sqlite3", seldom switch between digits and letter cases.
    runs = re.findall("[A-Za-z0-9]{8,}", text)
    switches = max((len(re.findall("[0-9]+|[A-Z]?[a-z]+|[A-Z]+", run)) for run in runs), default=0)
    return (
        _PACKAGE_OR_PATH.fullmatch(text) is not None
        and switches <= 3
        and not any(map(_is_grouped_code, text.split("/")))
        and not _LONG_RUN.search(text)
        and not _COMMAND_LINE.search(text)
        and not find_credentials(text.encode(errors="replace"))
    )


def _is_grouped_code(part: str) -> bool:
    """Whether this is like `aB3x-K9mQ-7zP2`, whose groups are each too short to look random."""
    return len(re.findall("[0-9]+[A-Za-z]|[A-Za-z][0-9]+", part)) >= 3 and part != part.lower()


class _Converter:
    """values: what each variable stands for, which is kept only to tell two of one name apart."""

    def __init__(self, directory: Path) -> None:
        self.values: dict[str, str] = {}
        self.notes: list[str] = []
        self._project = str(directory.parent if directory.name in (".vscode", ".cursor") else directory)
        self._names: set[str] = set()
        self._name = ""
        self._secrets: list[str] = []

    def section(self, given: str, entry: Any) -> str:
        """One `[servers.NAME]`, or "" and a note that says why not."""
        self._name = self._new_name(given)
        match entry:
            case {"disabled": True} | {"isActive": False} | {"enabled": False}:
                reason = "it is disabled"
            case {"type": "sse"} | {"transport": "sse"}:
                reason = "it uses the old HTTP+SSE transport. Add it with its streamable HTTP URL"
            case {"command": str(command)} if command and isinstance(entry.get("args") or [], list):
                if not {"mcp", "--policy"} <= set(map(str, entry.get("args") or [])):
                    return self._local(command, entry)
                reason = "it is safetools itself"
            case {"url": str(url)} | {"serverUrl": str(url)} | {"httpUrl": str(url)} | {"baseUrl": str(url)}:
                return self._remote(url, entry)
            case _:
                reason = "it has neither a command with a list of args, nor a url"
        self.notes.append(f"Left out {quote(given)}: {reason}.")
        return ""

    def _new_name(self, given: str) -> str:
        base = re.sub("^[^A-Za-z]+", "", re.sub("[^A-Za-z0-9_-]+", "_", given))[:28].rstrip("_") or "server"
        name = next(
            x for x in (base, *(f"{base}{n}" for n in range(2, len(self._names) + 2))) if x not in self._names
        )
        self._names.add(name)
        return name

    def _local(self, command: str, entry: dict[str, Any]) -> str:
        env = {"PATH": "${PATH}", "HOME": "${HOME}"}  # clients pass these on, and npx and uvx need them
        self._secrets = []
        for name, value in self._table(entry, "env").items():
            if not value or is_setting(name, value, is_path=os.path.exists(value)):
                env[name] = value
            else:
                env[name] = self._variable(name, value, f"env {quote(name)}")
                self._secrets.append(value)
        given = entry.get("args") or ([] if os.path.exists(command) else None)
        words = command.split() if given is None else [command, *given]  # Cursor allows one string
        words = [self._filled_in(each) for each in words]
        argv = [
            self._argument(each, before, n)
            for n, (before, each) in enumerate(zip(["", *words], words, strict=False))
        ]
        keys: dict[str, Any] = {"command": argv, "env": env}
        if isinstance(entry.get("cwd"), str):
            keys["cwd"] = self._filled_in(entry["cwd"])
        return self._written(entry, keys) + CONFINE

    def _argument(self, text: str, before: str, position: int) -> str:
        """An argument as it is, if it is plainly no secret, and otherwise a variable."""
        if _OPTION.fullmatch(text):
            return text
        if pair := _ASSIGNMENT.fullmatch(text):
            return f"{pair[1]}={self._argument(pair[2], '--' + pair[1].lstrip('-'), position)}"
        is_name = before.startswith("-") or (position > 1 and before.isidentifier() and not before.isupper())
        option = before if is_name and "=" not in before else ""
        is_secret = (
            option in _SECRET_OPTIONS
            or text.startswith(_SECRET_OPTIONS)
            or NAMES_A_SECRET.search(option.replace("_", " "))
            or any(len(each) >= 8 and each in text for each in self._secrets)
        )
        if not is_secret and (os.path.exists(text) or _is_plain(text)):
            return text
        return self._variable(f"{self._name}_ARG_{position}".upper(), text, f"argument {position}")

    def _remote(self, url: str, entry: dict[str, Any]) -> str:
        keys: dict[str, Any] = {"url": url}
        if "@" in url or not _is_plain(url):
            keys["url"] = self._variable(f"{self._name}_URL".upper(), url, "URL")
        if headers := self._table(entry, "headers"):
            keys["headers"] = {}
        for name, value in headers.items():
            scheme = found[0] if (found := re.match("(?i)(bearer|basic|token) +", value)) else ""
            where = f"header {quote(name)}" + f", after {scheme.strip()}" * bool(scheme)
            variable = self._variable(f"{self._name}_{name}".upper(), value.removeprefix(scheme), where)
            keys["headers"][name] = scheme + variable
        return self._written(entry, keys)

    def _written(self, entry: dict[str, Any], keys: dict[str, Any]) -> str:
        for key in entry.keys() & {
            "envFile",
            "disabledTools",
            "excludeTools",
            "includeTools",
            "oauth",
            "auth",
        }:
            self.notes.append(f"{self._name}: its {key} was not carried over.")
        lines = "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items())
        return f"[servers.{self._name}]\n{lines}{OPTIONS}"

    def _table(self, entry: dict[str, Any], key: str) -> dict[str, str]:
        if not isinstance(table := entry.get(key) or {}, dict):
            raise ConfigError(f"The {key} of {self._name} must be a JSON object")
        return {name: self._filled_in(value) for name, value in table.items() if value is not None}

    def _filled_in(self, value: object) -> str:
        """As text, with the two paths that editors fill in themselves."""
        text = value if isinstance(value, str) else json.dumps(value)
        return text.replace("${workspaceFolder}", self._project).replace("${userHome}", str(Path.home()))

    def _variable(self, name: str, value: str, where: str) -> str:
        """A reference to the variable that must hold `value`. Two different values never share one."""
        if reference := _REFERENCE.fullmatch(value):  # the client takes it from a variable too
            name, value = reference[1], f"${{{reference[1]}}}"
        name = re.sub("[^A-Za-z0-9_]", "_", name)
        while not reference and self.values.get(name, value) != value:
            name = f"{self._name.upper().replace('-', '_')}_{name}"
        self.values[name] = value
        self.notes.append(f"Set {name} to the value of {self._name}'s {where}.")
        return f"${{{name}}}"
