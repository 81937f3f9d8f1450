"""The settings of one server. The field names are the keys of a policy's `[servers.NAME]`."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from safetools import checks
from safetools.errors import ConfigError
from safetools.spec.tool import EFFECTS

TIMEOUT = 50
"""Below the 60 s after which the official TypeScript client gives up, so that its model sees our error."""
START_TIMEOUT = 60
MAX_CHARS = 20_000
OTHERS = "*"
"""In a table of effects, the tools that it does not name."""

Path = str | os.PathLike[str]
ByTool = Mapping[str, Collection[str]]

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,31}")


@dataclass
class ServerSettings:
    """Checks the values, and reads no variable or file. Raises ConfigError. See `server_tools` for each."""

    name: str
    _: KW_ONLY
    # These four can hold secrets, so they are kept out of `repr` and out of error messages.
    command: Sequence[Path] | None = field(default=None, repr=False)
    url: str | None = field(default=None, repr=False)
    env: Collection[str] | Mapping[str, str] = field(default=(), repr=False)
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    unmasked: Collection[str] = ()
    cwd: Path | None = None
    ca_file: Path | None = None
    confine: bool = False
    sandbox: str = "auto"
    read: Collection[Path] = ()
    write: Collection[Path] = ()
    tools: Collection[str] | None = None
    effects: Collection[str] | ByTool | None = None
    recipients: ByTool | None = None
    trusted: Collection[str] = ()
    unlogged: ByTool | None = None
    mask_credentials: bool = True
    pin: str | None = None
    timeout: float = TIMEOUT
    start_timeout: float = START_TIMEOUT
    max_chars: int = MAX_CHARS

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            expected = "1 to 32 ASCII letters, digits, _ or -, and start with a letter"
            raise checks.wrong("A server's name", expected, self.name)
        checks.flag("confine", self.confine)
        checks.choice("sandbox", self.sandbox, ("auto", "namespaces", "landlock"))
        if self.sandbox != "auto" and not self.confine:
            raise ConfigError("sandbox has no effect without confine")
        checks.texts("unmasked", self.unmasked)
        checks.flag("mask_credentials", self.mask_credentials)
        checks.seconds("timeout", self.timeout)
        checks.seconds("start_timeout", self.start_timeout)
        checks.integer("max_chars", self.max_chars, minimum=1_000)
        if self.pin is not None:
            self.pin = checks.text("pin", self.pin).lower()
            if not re.fullmatch("sha256:[0-9a-f]{64}", self.pin):
                raise checks.wrong("pin", "a digest as `safetools explain --servers` prints it", self.pin)
        self._check_place()
        self._check_tools()

    def _check_place(self) -> None:
        """Check the settings that say where and how the server runs. Raises ConfigError."""
        if (self.command is None) == (self.url is None):
            raise ConfigError("needs either a command or a url")
        if self.command is not None:
            if not isinstance(self.command, list | tuple) or not self.command:
                raise ConfigError(
                    'command must be a list of a program and its arguments, as in ["node", "a.js"]'
                )
            self.command = [
                os.fspath(each) if isinstance(each, os.PathLike) else each for each in self.command
            ]
            if not all(isinstance(each, str) for each in self.command):
                raise ConfigError("each entry of command must be a string")
        elif not isinstance(self.url, str):
            raise ConfigError("url must be a string")
        needs = {
            "command": ("env", "cwd", "confine"),
            "url": ("headers", "ca_file"),
            "confine": ("read", "write"),
        }
        for needed, keys in needs.items():
            for key in keys:
                if getattr(self, key) and not getattr(self, needed):
                    raise ConfigError(f"{key} has no effect without {needed}")
        for key in ("read", "write"):
            paths = checks.items(key, getattr(self, key))
            setattr(self, key, [os.path.abspath(checks.path(f"each entry of {key}", each)) for each in paths])
        valid = r"[\w.-]+"
        if isinstance(self.env, list | tuple | set | frozenset):
            self.env = {name: f"${{{name}}}" for name in self.env}
            valid = r"\w+"
        if not all(re.fullmatch(valid, name) for name in _strings("env", self.env)):
            raise ConfigError('env must name variables, as in ["TOKEN"] or { TOKEN = "${CRM_TOKEN}" }')
        _strings("headers", self.headers or {})

    def _check_tools(self) -> None:
        """Check the settings that are about its tools, and work out their effects. Raises ConfigError."""
        if self.tools is not None:
            self.tools = checks.texts("tools", self.tools)
        given = {} if self.effects is None else self.effects
        unstated = [each for each in EFFECTS if not (self.confine and each == "outbound")]
        table = _by_tool("effects", given if isinstance(given, Mapping) else {OTHERS: given})
        self.effects_by_tool: ByTool = {**table, OTHERS: table.get(OTHERS, unstated)}
        for effect in (effect for effects in table.values() for effect in effects):
            checks.choice("each entry of effects", effect, EFFECTS)
            if effect not in unstated:
                raise ConfigError(
                    'a confined server has no network, so its effects cannot include "outbound"'
                )
        self.unlogged = _by_tool("unlogged", self.unlogged or {})
        self.recipients = _by_tool("recipients", self.recipients or {})
        if checks.texts("trusted", self.trusted) and not self.recipients:
            raise ConfigError("trusted has no effect without recipients")
        for tool in self.recipients:
            if "outbound" not in self.effects_of(tool):
                raise ConfigError(f'{tool} has recipients, so its effects must include "outbound"')

    def effects_of(self, tool: str) -> Collection[str]:
        """The effects of a tool, by the name that the server gives it."""
        return self.effects_by_tool.get(tool, self.effects_by_tool[OTHERS])


def _by_tool(key: str, value: object) -> ByTool:
    if not isinstance(value, Mapping):
        raise checks.wrong(key, "a table with a list for each tool", value)
    return {tool: checks.texts(key, entries) for tool, entries in value.items()}


def _strings(key: str, value: object) -> Mapping[str, str]:
    """Like `checks.table`, but it allows an empty value, and its error shows none."""
    if not isinstance(value, Mapping) or not all(isinstance(each, str) for each in (*value, *value.values())):
        raise ConfigError(f"{key} must be a table of strings" + ", or a list of names" * (key == "env"))
    return value
