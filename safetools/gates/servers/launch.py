"""A server's settings with the host's variables filled in: what to run or reach, and what to mask."""

import os
import re
import shutil
from collections.abc import Mapping
from typing import NamedTuple

from safetools import checks
from safetools.errors import ConfigError, Refused
from safetools.gates.servers.program import Program, Sandbox
from safetools.gates.servers.settings import ServerSettings
from safetools.guards.servers.secrets import is_setting
from safetools.guards.text import quote
from safetools.guards.text.masks import MIN_LENGTH, Masks
from safetools.guards.url import credentials, parse_url
from safetools.guards.url.request import check_headers

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

_VARIABLE = re.compile(r"\$\{(\w+)\}")


class Endpoint(NamedTuple):
    url: str
    headers: dict[str, str]
    ca_file: str | None


class Launch:
    """Worked out once, so that a restart runs the same thing. Raises ConfigError for what is missing.

    secrets: the values that the server is given and a model must not see.
    masks: those secrets, for the text that does not pass the registry: descriptions and stderr.
    """

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.secrets: list[str] = []
        self.target = self._program() if settings.command else self._endpoint()
        self.masks = Masks()
        for secret in self.secrets:
            self.masks.add(secret)

    def _keep_secret(self, name: str, value: str) -> None:
        is_plain = name in self.settings.unmasked or is_setting(name, value, is_path=os.path.exists(value))
        if len(value.strip()) >= MIN_LENGTH and not is_plain:
            self.secrets.append(value)

    def _expand(self, key: str, text: str) -> str:
        """Replace each ${NAME} with that environment variable, and keep its value as a secret."""

        def value(found: re.Match[str]) -> str:
            if (content := os.environ.get(found[1])) is None:
                raise ConfigError(f"{key} needs the environment variable {found[1]}, which is not set")
            self._keep_secret(found[1], content)
            return content

        return _VARIABLE.sub(value, text)

    def _program(self) -> Program:
        """Fill in the command and its variables. Raises ConfigError if the program cannot be found."""
        settings = self.settings
        assert settings.command and isinstance(settings.env, Mapping)
        env = {name: self._expand("env", text) for name, text in settings.env.items()}
        for name, value in env.items():
            self._keep_secret(name, value)
        cwd = os.path.abspath(checks.path("cwd", settings.cwd or "."))
        if not os.path.isdir(cwd):
            raise checks.wrong("cwd", "a directory", cwd)
        name, *arguments = (self._expand("command", os.fspath(each)) for each in settings.command)
        wanted = os.path.join(cwd, os.path.expanduser(name)) if os.sep in name else name
        if (found := shutil.which(wanted, path=env.get("PATH"))) is None:
            shown = quote(os.fspath(settings.command[0]).partition(" ")[0])
            advice = " Give each argument as an entry of its own." * (" " in name)
            raise ConfigError(f"command: {shown} is not a program that can be found and run.{advice}")
        program = os.path.abspath(found)
        # A launcher such as npx looks for its interpreter on PATH, and is installed beside it.
        env.setdefault("PATH", f"{os.path.dirname(program)}:{SYSTEM_PATH}")
        sandbox = Sandbox.of(settings, program) if settings.confine else None
        return Program([program, *arguments], env, cwd, sandbox)

    def _endpoint(self) -> Endpoint:
        """Fill in the URL and headers, and keep their credentials as secrets. Raises ConfigError."""
        settings = self.settings
        assert settings.url is not None
        given = {
            name: self._expand("headers", text).strip() for name, text in (settings.headers or {}).items()
        }
        try:
            url, headers = parse_url(self._expand("url", settings.url)), check_headers(given)
        except Refused as refusal:
            raise ConfigError(refusal.message) from None
        parameters = [pair.partition("=")[::2] for pair in url.target.partition("?")[2].split("&")]
        for name, value in (*headers.items(), *parameters):
            self.secrets += credentials.in_header(name.lower(), value)
        ca_file = (
            None if settings.ca_file is None else os.path.abspath(checks.path("ca_file", settings.ca_file))
        )
        return Endpoint(str(url), headers, ca_file)
