"""What `safetools chat` shows and asks. All that a model or a tool wrote passes the text guard first."""

import json
import sys

import click

from safetools.guards.text import make_visible
from safetools.registry import TRUST_ORIGIN, Answer, ApprovalRequest
from safetools.spec.result import ToolResult

if sys.platform != "win32":
    import termios

_WIDTH = 200


def note(text: str, colour: str | None = None) -> None:
    """A line for the person, on standard error, so that standard output holds only what the model says."""
    click.secho(make_visible(text), err=True, fg=colour, dim=colour is None)


def _one_line(text: str, width: int) -> str:
    line = " ".join(text[: 2 * width].split())
    return line if len(text) <= width else f"{line[:width]}… ({len(text):,} characters)"


def show_call(name: str, arguments: object) -> None:
    """Show the start of a call, on one line."""
    shown = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
    note(f"→ {_one_line(f'{name} {shown}', _WIDTH)}", "cyan")


def show_result(name: str, result: ToolResult) -> None:
    """Show the start of a call's result, on one line."""
    if result.ok:
        note(f"  ✓ {_one_line(f'{name}: {result.text}', _WIDTH)}")
    else:
        note(f"  ✗ {_one_line(f'{name}: {result.text}', 3 * _WIDTH)}", "red")


def _drop_keys_typed_ahead() -> None:
    """Discard unread input, so that an answer counts only if it was typed after its question was shown."""
    if sys.platform != "win32":
        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def ask_approval(request: ApprovalRequest) -> Answer:
    """Show the request, and read the answer. Anything but a listed yes is a no."""
    answers: dict[str, Answer] = {"y": True, "yes": True}
    choices = "[y]es, [N]o"
    note(str(request), "yellow")
    if request.trustable:
        answers |= {"a": TRUST_ORIGIN, "always": TRUST_ORIGIN}
        choices += f", [a]lways for {request.trustable}"
    _drop_keys_typed_ahead()
    click.secho(make_visible(f"Allow? {choices}: "), err=True, nl=False, bold=True)
    return answers.get(sys.stdin.readline().strip().lower(), False)
