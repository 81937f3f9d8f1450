"""`safetools init`"""

import shlex
from pathlib import Path

import click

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

# Public web pages. Once the model has read a file, it may fetch only the URLs that the user wrote.
# [fetch]
# allow = ["*.python.org"]   # absent: any public host

[log]
path = "calls.jsonl"
"""


@click.command("init")
@click.argument("file", default="safetools.toml", type=click.Path(path_type=Path))
def command(file: Path) -> None:
    """Write a commented, read-only policy to FILE (safetools.toml), and make its workspace folder."""
    try:
        if not file.exists():
            (file.parent / "workspace").mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as policy:
            policy.write(TEMPLATE)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}. No policy was written.") from None
    name = make_visible(shlex.quote(str(file)))
    print(f"Wrote {name}. Put files in the workspace folder beside it, then run:")
    print(f"  safetools explain --policy {name}")
