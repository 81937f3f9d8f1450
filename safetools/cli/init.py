"""`safetools init`"""

import json
import shlex
import sys
from pathlib import Path

import click

from safetools.cli import client_config
from safetools.errors import ConfigError
from safetools.guards.text import make_visible

TEMPLATE = """\
# What a model may do. A section turns its tools on, and paths are relative to this file.
# `safetools explain --policy FILE` says what it permits.

language = "en"              # "zh" describes the tools to the model in Chinese
# approve = ["delete_file"]  # tools that need a person's yes for every call
# tools = ["mytools:lookup"] # your own, by import path
# mask_env = ["API_KEY"]     # environment variables whose values are masked in results and logs

[calculator]

[files]
root = "workspace"           # nothing outside this folder can be reached
# write = ["out/**"]         # gitignore patterns, or true. Absent: read-only
# deny = ["private/**"]      # hidden, on top of the built-in secrets such as .env and keys

# Code that computes on those files. Needs the python extra.
# [python]

# Shell commands, in a sandbox on a copy of those files. Needs Linux.
# [commands]

# Public web pages. Once the model has read a file, it may fetch only the URLs that the user wrote.
# [fetch]
# allow = ["*.python.org"]   # absent: any public host

# Someone else's MCP server, under the same guards. Needs the mcp extra.
# [servers.crm]
# command = ["crm-server"]   # or url
# effects = ["private"]      # absent: private, writes and outbound

[log]
path = "calls.jsonl"
"""


@click.command("init")
@click.argument("file", default="safetools.toml", type=click.Path(path_type=Path))
@click.option(
    "--from",
    "source",
    metavar="JSON",
    type=click.Path(path_type=Path),
    help="Take the servers from an MCP client's configuration. Its secrets are not copied.",
)
def command(file: Path, source: Path | None) -> None:
    """Write a commented, read-only policy to FILE (safetools.toml), and make its workspace folder.

    With --from, the policy has the client's servers instead of a workspace.
    """
    try:
        converted = None if source is None else client_config.convert(source)
        if not file.exists():
            (file.parent if converted else file.parent / "workspace").mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as policy:
            policy.write(converted.policy if converted else TEMPLATE)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}. No policy was written.") from None
    name = make_visible(shlex.quote(str(file)))
    if converted is None:
        print(f"Wrote {name}. Put files in the workspace folder beside it, then run:")
        print(f"  safetools explain --policy {name}")
        return
    for note in converted.notes:
        print(note)
    entry = {
        "command": sys.executable,
        "args": ["-I", "-m", "safetools", "mcp", "--policy", str(file.absolute())],
        "env": dict.fromkeys(converted.variables, ""),
    }
    fill_in = ", and move the values into its env" if converted.variables else ""
    print(f"Wrote {name}. Replace the client's servers with this one{fill_in}:")
    print(json.dumps({"safetools": entry}, indent=2))
    print(f"To see their tools, run: safetools explain --servers --policy {name}")
