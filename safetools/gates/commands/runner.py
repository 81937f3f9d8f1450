"""The steps of one call: update the copy, run the command, and write its changes back."""

import functools
import logging
import os
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from safetools import checks
from safetools.errors import Refused, ToolError
from safetools.gates.caller import CALLER
from safetools.gates.commands import output, scratch
from safetools.gates.commands.copies import Copies
from safetools.gates.commands.copy import Copy
from safetools.gates.commands.masking import Masking
from safetools.gates.commands.mirror import Mirror
from safetools.gates.commands.settings import TIMEOUT, CommandSettings
from safetools.gates.commands.survey import GIT_DROPPED, Difference
from safetools.gates.commands.view import View
from safetools.gates.commands.writeback import Written, write_back
from safetools.gates.deadline import Deadline
from safetools.gates.sandbox import system
from safetools.gates.sandbox.confine import choose_level
from safetools.gates.sandbox.plan import Plan, is_within
from safetools.gates.workspace import Workspace, host
from safetools.gates.workspace.root import Root
from safetools.guards.text import quote
from safetools.guards.text.masks import Masks


class Outcome(NamedTuple):
    """status: None if the command was killed. failure: why none of its changes was applied, if so."""

    status: int | None
    output: str
    written: Written
    left_out: list[tuple[str, str]]
    """What the copy lacks although the file tools show it, with the reason."""
    is_first: bool
    """Whether the copy was made for this call, so that nothing is left of earlier ones in $TMPDIR."""
    failure: ToolError | None = None


class Commands:
    """Runs shell commands for one workspace. Raises ConfigError if they could not be confined here."""

    def __init__(self, workspace: Workspace, settings: CommandSettings) -> None:
        if not isinstance(workspace, Workspace):
            raise checks.wrong(
                "workspace", 'a Workspace, such as Workspace("project", write=True)', workspace
            )
        self.workspace, self.settings = workspace, settings
        self.level = choose_level(settings.sandbox)
        self._root = Root(workspace.settings.root)
        settings.check_against(self._root.real)
        # The host's own Python may be a venv in the workspace. It is then shared as any other is.
        outside = [
            path
            for path in (*system.system_paths(), *settings.toolchains)
            if not any(is_within(spelling, self._root.real) for spelling in host.spellings(path))
        ]
        self._system = system.grants_for(outside)
        self._path = system.search_path(settings.toolchains)
        self._copies, self._lock = Copies(), threading.Lock()
        scratch.sweep()

    def __reduce__(self) -> tuple[Any, ...]:
        return Commands, (self.workspace, self.settings)

    def close(self) -> None:
        """Remove the copies and end their supervisors. A later call starts anew."""
        if self._copies.owner == os.getpid():
            self._copies.close()

    def run(self, command: str, cwd: str = ".", timeout: float | None = None) -> Outcome:
        """Run `command` for the calling conversation, for at most `timeout` seconds and the setting's.

        Raises ToolError if it could not be run, or if its output may not be shown.
        """
        if "\0" in command:
            raise Refused("A command cannot hold a NUL character.", "command.invalid")
        with self.workspace.tree(cwd) as tree:
            if not tree.is_folder:
                raise Refused(
                    f"cwd must be a folder of the workspace, and {quote(cwd)} is not.", "command.invalid"
                )
        caller = CALLER.get()
        view = self._view(caller.masks if caller else Masks())
        waiter = caller.waiter if caller else None
        preparing = Deadline(Deadline.after(max(self.settings.timeout, TIMEOUT)).at, waiter)
        seconds = min(timeout or self.settings.timeout, self.settings.timeout)
        try:
            with self._copies.lend(caller.id if caller else "", view, preparing) as (copy, keep):
                mirror = copy.update(preparing)
                caps = self.settings.caps()
                caps = caps._replace(disk=caps.disk + mirror.bytes + copy.git_bytes)
                plan = copy.plan(mirror, command, tree.path, self.settings.env, self._path, caps)
                return self._run(
                    copy, keep, mirror, plan, Deadline(Deadline.after(seconds).at, waiter), seconds
                )
        except TimeoutError:
            message = "Preparing the workspace for commands took too long. Nothing was changed. Try again."
            raise ToolError(message, "command.timeout", {"setting": "timeout"}) from None
        except OSError as error:
            logging.getLogger("safetools").error("A command's sandbox failed: %s", error)
            message = "The sandbox failed, and nothing was changed. Try once more, then tell the user."
            raise ToolError(message, "command.sandbox_failed", {"cause": str(error)}) from None

    def _view(self, masks: Masks) -> View:
        """The latest view, or a new one if the rules or the registered secrets have changed."""
        if self._copies.owner != os.getpid():
            self._copies, self._lock = Copies(), threading.Lock()
        rules = self.workspace.rules
        masking = Masking(masks, shapes="credentials" not in rules.settings.lift)
        with self._lock:
            view = self._copies.view
            if view is None or view.rules is not rules or view.masking.key != masking.key:
                view = self._copies.view = View(
                    self._root, rules, masking, self.level, self._system, self._path
                )
            return view

    def _run(
        self,
        copy: Copy,
        keep: Callable[[], None],
        mirror: Mirror,
        plan: Plan,
        deadline: Deadline,
        seconds: float,
    ) -> Outcome:
        printed, status, exceeded = output.Output(), None, None
        try:
            ending = copy.supervisor.run(plan, deadline, printed.add)
            if ending.error:
                raise OSError(f"{ending.error} {printed.text(copy.view.masking)}".strip())
            status, exceeded = None if ending.exceeded else ending.status, ending.exceeded
        except TimeoutError:
            exceeded = "timeout"
        except output.Flood:
            exceeded = "output"
        _check_nothing_was_revealed(copy.view, mirror)
        text = printed.text(copy.view.masking)
        outcome = functools.partial(Outcome, status, text, left_out=mirror.left_out, is_first=copy.is_new)
        copy.is_new = False
        try:
            assert plan.caps
            if exceeded == "disk" or copy.is_over(plan.caps.disk):
                raise self._over("disk", seconds)
            differences, in_git = copy.survey()
            keep()
            if exceeded or (deadline.waiter and deadline.waiter.cancelled):
                raise self._over(exceeded or "timeout", seconds)
            return outcome(self._write(copy, differences, in_git))
        except ToolError as error:
            return outcome(Written([], []), failure=error)

    def _write(self, copy: Copy, differences: list[Difference], in_git: set[str]) -> Written:
        if differences and "refs/stash" in in_git:
            raise Refused(
                "The command left a stash, which is not kept, so applying it would lose work. Nothing was "
                "changed. It has to end with a `git stash pop` that succeeds.",
                "command.stash",
            )
        if "COMMIT_EDITMSG" in in_git and any(each.old for each in differences):
            raise Refused(
                "A commit is not kept, so changing or deleting files along with one could lose work. Nothing "
                "was changed. Run the command without `git commit`, and ask the user to commit.",
                "command.commit",
            )
        written = write_back(differences, copy.work, self.workspace, copy.view.masking)
        if in_git - {"index"}:  # even `git diff` may refresh the index
            written.dropped.insert(0, (".git", f'".git": {GIT_DROPPED}.'))
        return written

    def _over(self, limit: str, seconds: float) -> ToolError:
        caps = self.settings.caps()
        what = {
            "timeout": f"ran for over {seconds:g} s",
            "memory": f"used over {caps.memory // 2**20:,} MB of memory",
            "processes": f"had over {caps.processes:,} processes at once, or too many threads",
            "disk": f"wrote over {caps.disk // 2**20:,} MB, counting $TMPDIR, which has now been emptied",
            "output": f"printed over {output.MAX_BYTES // 2**20} MB",
        }[limit]
        message = f"The command {what}. It was stopped, and nothing was changed. Give it a smaller job."
        return ToolError(message, f"command.{limit}", {} if limit == "output" else {"setting": limit})


def _check_nothing_was_revealed(view: View, mirror: Mirror) -> None:
    """Raise Refused if something hidden was saved among the shared dependencies while the command ran."""
    deadline = Deadline.after(TIMEOUT)
    for path in mirror.dependencies:
        if not view.shared.hidden_in(view.real_path(path), deadline).items() <= mirror.hidden.items():
            raise Refused(
                f"{quote(path)} changed while the command ran, so its output is withheld and nothing was "
                "changed. Run it again.",
                "command.disturbed",
            )
