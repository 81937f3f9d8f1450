"""One call of run_python: what the code may ask of the host, and what the model is told at the end."""

import re
from collections.abc import Collection
from typing import Any

from safetools.errors import Refused, ToolError
from safetools.gates.caller import CALLER
from safetools.gates.deadline import Deadline
from safetools.gates.python import CodeError, Interpreter, Raise
from safetools.gates.workspace import Workspace
from safetools.guards.text import quote
from safetools.spec.tool import Context, ToolResult
from safetools.tools.run_python import library, report, requests, source
from safetools.tools.run_python.changes import Changes
from safetools.tools.run_python.files import Files

MAX_CALLS = 200
"""The tool calls that one run may make."""
MAX_RESULT_CHARS = 5_000_000
"""Of one tool call's result, as the code gets it."""

_CUT = re.compile(r"\n\[Cut: \d+ more characters, of \d+ in all\.\]\Z")


def run_python(
    interpreter: Interpreter,
    workspace: Workspace | None,
    tools: Collection[str],
    language: str,
    context: Context,
    /,
    code: str,
) -> ToolResult:
    code = code.replace("\r\n", "\n").replace("\r", "\n")
    adapted = source.adapt(code)
    run = Run(interpreter, workspace, context)
    try:
        interpreter.run(library.prelude(adapted, tools), adapted, library.EPILOGUE, run)
        run.deadline.check()
        committed = run.changes.commit() if run.changes else None
    except CodeError as error:
        return run.failed(report.explain(error, code, language, interpreter.memory))
    except TimeoutError:
        message = f"Stopped after {interpreter.timeout:g} seconds. Do less in one call."
        return run.failed(ToolError(message, "tool.timeout", {"setting": "timeout"}))
    except ToolError as error:
        return run.failed(error)
    finally:
        if run.files:
            run.files.close()
    text = report.fitted(run.printed, run.value, report.notes(run.files, committed))
    details: dict[str, object] = {"calls": run.calls, "bytes_written": committed.size if committed else 0}
    if committed and (committed.written or committed.deleted):
        details |= {"written": list(committed.written), "deleted": committed.deleted}
    return ToolResult(text or "[Nothing was printed, and the last line has no value.]", details=details)


class Run:
    """The interpreter's `Host`."""

    def __init__(self, interpreter: Interpreter, workspace: Workspace | None, context: Context) -> None:
        caller = CALLER.get()
        self._deadline = Deadline(Deadline.after(interpreter.timeout).at, caller.waiter if caller else None)
        self._call = context.call
        self.files = Files(workspace, lambda: self.deadline, interpreter.memory) if workspace else None
        self.changes = Changes(self.files, interpreter.memory) if self.files else None
        self.printed, self.value = report.Text(), report.Text()
        self.calls = 0

    @property
    def deadline(self) -> Deadline:
        """The time that a person takes to approve a call is not the code's."""
        waited = self._call.approval_seconds if self._call else 0
        return Deadline(self._deadline.at + waited, self._deadline.waiter)

    def print(self, text: str) -> None:
        self.printed.add(text.replace("\r\n", "\n"))  # as csv.writer ends its rows

    def answer(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        request = args if name == "__host__" else (name, *args)
        match request:
            case "show", str(text), int(length):
                self.value = report.Text(text, min(length, 2**40))
                return None
            case "call", str(tool), str(arguments) if self._call:
                return self._call_tool(tool, arguments)
            case ("os.environ",):
                return {}
            case "os.getenv", _, default:
                return default
        if self.files is None or self.changes is None:
            raise Raise("PermissionError", "There are no files here. Put the data in the code.")
        try:
            return requests.answer(self.files, self.changes, request, kwargs)
        except ToolError as error:
            raise requests.as_exception(error, self.files) from None

    def _call_tool(self, tool: str, arguments: str) -> str:
        """The tool's text. A failure is an exception, so that code cannot take it for data."""
        if self.calls >= MAX_CALLS:
            message = f"The code was stopped, since one run may make at most {MAX_CALLS} tool calls."
            raise Refused(message, "python.too_many_calls")
        self.calls += 1
        result: ToolResult = self._call(tool, arguments, max_chars=MAX_RESULT_CHARS, deadline=self.deadline)
        if not result.ok:
            raise Raise("RuntimeError", f"{tool}: {result.text}")
        if _CUT.match(result.text, MAX_RESULT_CHARS):
            raise Raise(
                "RuntimeError", f"{quote(tool)} gave over {MAX_RESULT_CHARS:,} characters. Ask for less."
            )
        return result.text

    def failed(self, error: ToolError) -> ToolResult:
        """The error, what is left undone, and what was printed before it."""
        lines = [error.text]
        if self.files and self.files.overlay.has_changes and error.code not in report.CHANGED_ANYWAY:
            lines.append("[None of the code's changes to files was made.]")
        if self.calls:
            lines.append("[What its tool calls did is not taken back.]")
        notes = "\n".join([*lines, *report.notes(self.files, None)])
        text = report.fitted(self.printed, report.Text(), [], before=notes)
        return ToolResult(text, False, error.code, {**error.details, "calls": self.calls})
