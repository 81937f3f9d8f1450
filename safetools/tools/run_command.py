"""The `run_command` tool. It describes and reports; the command gate does the rest."""

import functools
import re
from collections.abc import Collection, Iterator, Mapping

from safetools import checks
from safetools.gates.commands import Commands, CommandSettings, Outcome
from safetools.gates.commands.output import HEAD_CHARS, TAIL_CHARS
from safetools.gates.commands.settings import DISK, MEMORY, PROCESSES, TIMEOUT
from safetools.gates.workspace import HostPath, Workspace
from safetools.guards.text import quote
from safetools.spec.tool import Tool, ToolResult

MAX_COMMAND_CHARS = 30_000  # Linux takes 128 KB for one argument.

_MAX_CHANGES_SHOWN = 30
_MAX_REASONS_SHOWN = 10
_MAX_REASON_CHARS = 400
_MAX_CHARS = HEAD_CHARS + TAIL_CHARS + 14_000

_DESCRIPTION = {
    "en": (
        "Run a shell command (/bin/sh -c) in the workspace: tests, builds, linters, git status, diff or log. "
        "Returns the exit status, the output's start and end, and the files changed. Its "
        "sandbox has no network or input. Secret files are absent, and installed dependencies are "
        "read-only, so nothing can be installed. {changes} Git commits are not kept. Each call is a new "
        "shell, and background processes end with it. $TMPDIR and caches such as __pycache__ last between "
        "calls, but only in the sandbox. "
        'Example: {{"command": "python -m pytest -q tests"}}'
    ),
    "zh": (
        "在工作区运行一条 shell 命令（/bin/sh -c），如测试、构建、代码检查、git status、diff、log。"
        "返回退出状态、输出的开头和结尾，以及改动的文件。命令在沙箱中运行，没有网络，也不能交互输入。"
        "机密文件不可见，已安装的依赖只读，因此无法安装软件包。{changes}git 提交不会保留。"
        "每次调用都是新的 shell，后台进程随调用结束。"
        "$TMPDIR 和 __pycache__ 等缓存会留到下次调用，但只存在于沙箱中。"
        '示例：{{"command": "python -m pytest -q tests"}}'
    ),
}
_CHANGES = {
    "en": (
        "Changes to files are not kept.",
        "Changes to files are saved when it ends, where writing is allowed.",
    ),
    "zh": ("对文件的改动不会保留。", "命令结束后，允许写入的文件改动会被保存。"),
}
_ARGUMENTS = {
    "en": (
        "The command. Use relative paths.",
        "Folder to start in. Default: the root.",
        "Seconds. Default and most: {:g}.",
    ),
    "zh": ("要运行的命令，请使用相对路径。", "起始文件夹，默认为根目录。", "秒数，默认且最多为 {:g}。"),
}

# For a command that failed: what in its output points to the sandbox, what to tell the model, and the
# setting.
_CAUSES = (
    (
        r"Network is (down|unreachable)|ENETDOWN|ENETUNREACH|EAI_AGAIN|ENOTFOUND|in name resolution"
        r"|Name or service not known|(not|n't) (resolve|connect to)|No matching distribution|dns error",
        "Commands have no network, so nothing can be downloaded or installed. Ask the user.",
        "sandbox",
    ),
    (
        r"MemoryError|Cannot allocate memory|out of memory|memory exhausted|bad_alloc|allocation failed",
        "The sandbox limits memory.",
        "memory",
    ),
    (r"File too large|File size limit exceeded", "The sandbox limits what is written to disk.", "disk"),
    (
        r": (command )?not found|bad interpreter|error while loading shared|env: .{1,99}: No such file",
        "The sandbox has only the system's programs and the workspace's. If this one is installed elsewhere, "
        "ask the user to allow it.",
        "read",
    ),
    (
        r"Permission denied|Read-only file system|Operation not permitted|EACCES|EROFS|EPERM",
        "In the sandbox, only the workspace (by relative paths) and $TMPDIR can be written, dependencies are "
        "read-only, and most other folders cannot be read.",
        "read",
    ),
)


def command_tool(
    workspace: Workspace,
    *,
    sandbox: str = "auto",
    read: Collection[HostPath] = (),
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT,
    memory: int | str = MEMORY,
    processes: int = PROCESSES,
    disk: int | str = DISK,
    language: str = "en",
) -> Tool:
    """The `run_command` tool, which runs shell commands on a private copy of `workspace`.

    sandbox: "namespaces" (bubblewrap), "landlock", or "auto" for the first of those that works here.
    read: toolchains outside the system's directories. The `bin` directory of each joins PATH.
    env: variables to set. None is inherited from the host.
    timeout: the most seconds that one command may run.
    memory, processes: what all the processes of one command may use together.
    disk: what a conversation's commands may write beyond the workspace's own size, as in "4GB".

    Raises ConfigError for a wrong setting, and where commands cannot be confined.
    """
    checks.choice("language", language, checks.LANGUAGES)
    settings = CommandSettings(
        sandbox=sandbox,
        read=read,
        env={} if env is None else env,
        timeout=timeout,
        memory=memory,
        processes=processes,
        disk=disk,
    )
    commands = Commands(workspace, settings)
    command, cwd, seconds = _ARGUMENTS[language]
    parameters = {
        "type": "object",
        "properties": {
            "command": {
                "type": "string",
                "minLength": 1,
                "maxLength": MAX_COMMAND_CHARS,
                "description": command,
            },
            "cwd": {"type": "string", "description": cwd},
            "timeout": {"type": "number", "exclusiveMinimum": 0, "description": seconds.format(timeout)},
        },
        "required": ["command"],
        "additionalProperties": False,
    }
    return Tool(
        "run_command",
        _DESCRIPTION[language].format(changes=_CHANGES[language][bool(workspace.settings.write)]),
        parameters,
        functools.partial(run_command, commands),
        effects={"private", "writes"},
        masks_itself=True,
        max_chars=_MAX_CHARS,
        protect=workspace.protect,
        close=commands.close,
    )


def run_command(commands: Commands, command: str, cwd: str = ".", timeout: float | None = None) -> ToolResult:
    """A command that ran to its end is a success, whatever its exit status."""
    outcome = commands.run(command, cwd or ".", timeout)
    failure, written = outcome.failure, outcome.written
    details: dict[str, object] = {"sandbox": commands.level, "status": outcome.status}
    details |= {"changed": len(written.changed), "dropped": len(written.dropped), "change": written.undo_id}
    details["bytes_written"] = written.size
    lines = [failure.text] if failure else []
    lines += [f"Exit status {outcome.status}."] * (outcome.status is not None)
    lines += filter(None, [outcome.output.rstrip("\r\n")])
    lines += _changes(outcome)
    lines += _left_out(outcome, command)
    for pattern, advice, setting in _CAUSES if outcome.status else ():
        if re.search(pattern, outcome.output):
            lines.append(f"[{advice}]")
            details["setting"] = setting
            break
    if failure:
        return ToolResult("\n".join(lines), False, failure.code, details | failure.details)
    return ToolResult("\n".join(lines), details=details)


def _changes(outcome: Outcome) -> Iterator[str]:
    changed, dropped = outcome.written.changed, outcome.written.dropped
    for verb in ("created", "changed", "deleted"):
        if paths := [path for path, what in changed if what == verb]:
            more = _more(len(paths) - _MAX_CHANGES_SHOWN)
            yield f"[{verb.title()}: {', '.join(map(quote, paths[:_MAX_CHANGES_SHOWN]))}{more}]"
    for _, reason in dropped[:_MAX_REASONS_SHOWN]:
        yield f"[Dropped: {reason[:_MAX_REASON_CHARS]}]"
    if len(dropped) > _MAX_REASONS_SHOWN:
        yield f"[Dropped: {len(dropped) - _MAX_REASONS_SHOWN:,} more.]"


def _left_out(outcome: Outcome, command: str) -> Iterator[str]:
    """Said in a copy's first result, and again when the command or its output mentions the name."""
    said = f"{command}\n{outcome.output}"
    for path, reason in outcome.left_out[:_MAX_REASONS_SHOWN]:
        if outcome.is_first or path.rpartition("/")[2].lstrip(".") in said:
            yield f"[{quote(path)} is left out of the sandbox, because {reason}.]"


def _more(count: int) -> str:
    return f" and {count:,} more" if count > 0 else ""
