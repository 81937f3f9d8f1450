"""The `safetools` command. Exit status: 0 done, 1 a call was refused or failed, 2 wrong usage or policy."""

import importlib
import io
import sys
from typing import Any

import click

from safetools.errors import ConfigError
from safetools.guards.text import make_visible

COMMANDS = ("call", "chat", "explain", "init", "mcp", "schemas", "undo")


class _Commands(click.Group):
    """Imports only the command that was asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"safetools.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ConfigError as error:
            click.echo(f"Error: {make_visible(str(error))}", err=True)
            ctx.exit(2)


@click.group(cls=_Commands)
@click.version_option(package_name="safetools")
def main() -> None:
    """Tools that are safe to hand to a model you cannot trust."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a result must not be lost to the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
