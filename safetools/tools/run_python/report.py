"""The text of a run's result."""

from collections.abc import Mapping

from safetools.errors import ToolError
from safetools.gates.python import CodeError
from safetools.guards.text import make_visible, quote
from safetools.tools.files.presenting import count
from safetools.tools.run_python.advice import advice
from safetools.tools.run_python.changes import Committed
from safetools.tools.run_python.files import Files

MAX_CHARS = 20_000
CHANGED_ANYWAY = ("file.not_synced", "file.partly_changed")
"""The failures of `Workspace.apply` after which files have changed."""

_NOTE_CHARS = 100
_MAX_ERROR_CHARS = 2_000
_MAX_FRAMES = 4
_MAX_PATHS = 10


class Text:
    """The start of a text of any length, as much as a result can hold."""

    def __init__(self, start: str = "", length: int = 0) -> None:
        self._start, self._length = start[:MAX_CHARS], max(length, len(start))

    def add(self, text: str) -> None:
        self._start += text[: MAX_CHARS - len(self._start)]
        self._length += len(text)

    def within(self, room: int) -> str:
        """At most `room` characters, with hidden ones made visible, and a note if that is not all."""
        shown = make_visible(self._start)
        if len(shown) <= room and len(self._start) == self._length:
            return shown.removesuffix("\n")
        kept = shown[: max(room - _NOTE_CHARS, 0)]
        return (
            f"{kept}\n[Cut here, of {self._length:,} characters. Print less, such as totals or a few rows.]"
        )


def fitted(printed: Text, value: Text, notes: list[str], before: str = "") -> str:
    """These parts within MAX_CHARS. Long output cannot push out the last value, the notes or an error."""
    before, after = make_visible(before), make_visible("\n".join(notes))
    room = MAX_CHARS - len(before) - len(after) - _NOTE_CHARS
    last = value.within(room - len(printed.within(room // 2)))
    output = printed.within(room - len(last))
    label = "Printed before that:" if before and output else ""
    return "\n".join(filter(None, [before, label, output, last, after]))


def notes(files: Files | None, committed: Committed | None) -> list[str]:
    """What was changed, and what the model should know of how files were read."""
    found: dict[str, Mapping[str, str]] = {}
    if committed:
        found |= {"Wrote": committed.written, "Deleted": dict.fromkeys(committed.deleted, "")}
    if files:
        found["The encoding is a guess for"] = files.guessed
        found["Undecodable bytes became U+FFFD in"] = dict.fromkeys(sorted(files.damaged), "")
    return [f"[{words} {_listed(paths)}.]" for words, paths in found.items() if paths]


def _listed(paths: Mapping[str, str]) -> str:
    shown = [quote(path) + f" ({remark})" * bool(remark) for path, remark in list(paths.items())[:_MAX_PATHS]]
    rest = len(paths) - len(shown)
    return ", ".join(shown) + f" and {count(rest, 'more file')}" * bool(rest)


def explain(error: CodeError, code: str, language: str, memory: int) -> ToolError:
    """The cause and the lines that led to it, and what to write instead if Monty lacks what the code used."""
    if error.text.startswith("MemoryError"):
        remedy = f"The limit is {memory // 2**20} MB. Read files line by line, and keep only what you need."
        return ToolError(f"The code ran out of memory. {remedy}", "tool.memory", {"setting": "memory"})
    lines = code.split("\n")
    message = [make_visible(error.text[:_MAX_ERROR_CHARS])[:_MAX_ERROR_CHARS]]
    for line, function in error.frames[: -_MAX_FRAMES - 1 : -1]:
        place = f"line {line}" if function == "<module>" else f"line {line}, in {function[:60]}"
        message.append(f"  at {place}: {''.join(lines[line - 1 : line]).strip()[:160]}")
    message += filter(None, [advice(error.text[:_MAX_ERROR_CHARS], language)])
    return ToolError("\n".join(message), "python.error")
