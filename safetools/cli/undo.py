"""`safetools undo`"""

import re
import sys

import click

from safetools.errors import ConfigError, ToolError
from safetools.gates.workspace import Change
from safetools.guards.text import make_visible, quote
from safetools.policy.load import Policy
from safetools.policy.sections.files import workspace_of
from safetools.tools.files.changing import undone
from safetools.tools.files.decoding import guess
from safetools.tools.files.presenting import show_path

_HEADINGS = f"{'ID':12}  {'Time':20}  {'Conversation':16}  {'Action':7}  Path"
# One file's lines: from its first "@@" up to a line that is not a diff's, or the next file's heading.
_HUNKS = re.compile(rb"(?m)^(@@ .*\n(?:(?!--- .*\n\+\+\+ .*\n@@ )[-+@ \\].*\n)*)")
_NOTES = {"undone": "  (undone)", "open": "  (cut short)"}


def _row(change: Change) -> str:
    source = "" if change.source is None else f"{show_path(change.source)} -> "
    who = quote(change.conversation or "host", 16).strip('"')
    head = f"{change.id}  {change.time}  {who:16}  {change.action:7}".replace("\n", " ")
    others = len({step.path for step in change.steps}) - 1
    more = f" and {others:,} more" if others > 0 else ""
    return f"{head}  {source}{show_path(change.path)}{more}{_NOTES.get(change.state, '')}"


def _decoded(diff: bytes) -> str:
    """A diff as text. Each file's lines are in an encoding of their own, and everything else is UTF-8."""

    def decode(part: bytes, is_hunks: bool) -> str:
        return part.decode(guess(part).codec if is_hunks else "utf-8", "surrogateescape")

    return "".join(decode(part, index % 2 == 1) for index, part in enumerate(_HUNKS.split(diff)))


@click.command("undo")
@click.option("--policy", metavar="FILE", required=True, help="The policy whose workspace is meant.")
@click.option("--list", "show_list", is_flag=True, help="List the changes that are kept, newest first.")
@click.option("--diff", is_flag=True, help="Show what the change did, and undo nothing.")
@click.argument("id", required=False)
def command(policy: str, show_list: bool, diff: bool, id: str | None) -> None:
    """Take back a model's latest change to the workspace, or the one with this ID."""
    if show_list and (diff or id):
        raise click.UsageError("--list takes neither --diff nor an ID.")
    read = Policy(policy)
    if (workspace := workspace_of(read.file)) is None:
        raise ConfigError(f"{read.path} has no [files] section")
    try:
        if show_list:
            rows = [_row(change) for change in workspace.changes()]
            text = "\n".join([_HEADINGS, *rows]) if rows else "No changes are kept."
        elif diff:
            text = _decoded(workspace.diff(id)).removesuffix("\n")
        else:
            text = undone(workspace.undo(id))
    except ToolError as error:
        click.echo(make_visible(error.text), err=True)
        sys.exit(1)
    print(make_visible(text))
