"""The run_python tool.

`run` is one call. It answers the code's `requests` from `files` and `changes`, which see the workspace
through an `overlay`, and convert text in `reading` and `writing`. `source`, `library`, `modules` and
`corrections` fill gaps in the interpreter, and guard nothing. `manual`, `advice` and `report` hold
what the model reads.
"""

import functools
from collections.abc import Sequence

from safetools import checks
from safetools.errors import ConfigError
from safetools.gates.python import Interpreter
from safetools.gates.workspace import Workspace
from safetools.spec.isolation import Isolation
from safetools.spec.tool import Tool
from safetools.tools.files.converting import close_workers
from safetools.tools.run_python import library, manual, report
from safetools.tools.run_python.run import run_python

__all__ = ["python_tool"]

TIMEOUT = 10
MEMORY = "256MB"


def python_tool(
    workspace: Workspace | None = None,
    *,
    tools: Sequence[str] = (),
    timeout: float = TIMEOUT,
    memory: int | str = MEMORY,
    language: str = "en",
) -> Tool:
    """The `run_python` tool, which runs a model's code in a confined interpreter.

    workspace: the files that the code can use, under its rules. Without one there are none.
    tools: the names of the registry's other tools that the code may call.
    timeout: seconds for one call, with its sleeps and tool calls, but without waits for approval.
    memory: for one call, in bytes or as in "256MB".

    Raises ConfigError for a wrong setting, or if the extra `python` is not installed.
    """
    checks.choice("language", language, checks.LANGUAGES)
    if not isinstance(workspace, Workspace | None):
        raise checks.wrong("workspace", "a Workspace, such as Workspace(root, write=True)", workspace)
    names = tuple(dict.fromkeys(checks.texts("tools", tools)))
    functions = [library.function_name(name) for name in names]
    if len(set(functions)) < len(names):
        raise ConfigError("tools has two names that differ only by - and _, which would be one in the code")
    size = Isolation(timeout=timeout, memory=memory).memory_bytes
    interpreter = Interpreter(timeout, size, library.MODULES)
    files = workspace.settings if workspace else None
    return Tool(
        "run_python",
        *manual.describe(language, timeout, size, files, functions),
        functools.partial(run_python, interpreter, workspace, names, language),
        effects=["writes"] if files and files.write else [],
        may_be_private=bool(files and files.private),
        masks_itself=True,
        max_chars=report.MAX_CHARS,
        context=True,
        protect=workspace.protect if workspace else None,
        calls=names,
        close=functools.partial(_close, interpreter, workspace),
    )


def _close(interpreter: Interpreter, workspace: Workspace | None) -> None:
    interpreter.close()
    if workspace:
        close_workers(workspace)  # those of read_table
