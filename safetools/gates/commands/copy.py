"""One conversation's copy of the workspace, with its temporary directory and its supervisor."""

import contextlib
import glob
import os
import re
from collections.abc import Mapping

from safetools.gates.commands import gitfiles, node
from safetools.gates.commands.entries import Entry, open_regular
from safetools.gates.commands.history import Repository
from safetools.gates.commands.mirror import Mirror
from safetools.gates.commands.scratch import Scratch, remove
from safetools.gates.commands.survey import Difference, Survey
from safetools.gates.commands.view import View
from safetools.gates.deadline import Deadline
from safetools.gates.sandbox.confine import Supervisor
from safetools.gates.sandbox.plan import Caps, Grant, Plan, is_within
from safetools.gates.sandbox.system import can_mount_proc
from safetools.gates.sandbox.usage import disk_usage, free_bytes

_ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    # These would wait for a network that is not there.
    "PIP_RETRIES": "0",
    "npm_config_fetch_retries": "0",
    "npm_config_update_notifier": "false",
}


class Copy:
    """Use it for one call at a time: `update`, then `plan` and run, then `survey`."""

    def __init__(self, view: View) -> None:
        self.view, self.supervisor, self._scratch = view, Supervisor(), Scratch()
        self._by_links = view.level == "landlock"
        # Programs name things after their directory, so the copy has the root's name.
        self.work = f"{self._scratch.path}/work/{os.path.basename(view.root.real)}"
        self._temporary = f"{self._scratch.path}/tmp"
        os.makedirs(self.work)
        os.mkdir(self._temporary)
        self._top = Entry("folder")
        self._real_caches: set[str] = set()
        self._repository = Repository({})
        self._git_stamps: dict[str, object] = {}
        self._free, self._unmeasured, self._room = free_bytes(self.work), 0, 0
        self.is_new = True

    def close(self) -> None:
        self.supervisor.close()
        self._scratch.close()
        self._repository = Repository({})

    def update(self, deadline: Deadline) -> Mirror:
        """Make the copy equal to what may be seen of the workspace now. Raises as `Mirror.update` does."""
        mirror = Mirror(self.view, self.work, deadline, by_links=self._by_links).update(self._top)
        self._real_caches = mirror.caches
        repository = self.view.history.current()
        if repository is not self._repository:
            remove(f"{self.work}/.git")
            if repository.files:
                gitfiles.write(f"{self.work}/.git", repository.files)
            self._repository, self._git_stamps = repository, self._look_at_git()
        if repository.left_out:
            mirror.left_out.append((".git", repository.left_out))
        if "refs/stash" in repository.files:
            mirror.left_out.append(
                (".git/logs/refs/stash", "git's reflogs, which list stashes, are not copied")
            )
        return mirror

    @property
    def git_bytes(self) -> int:
        """About what the copy's own `.git` takes on disk, before a command adds to it."""
        return sum(len(file.data) + 8192 for file in self._repository.files.values())

    def _look_at_git(self) -> dict[str, object]:
        try:
            if os.path.islink(f"{self.work}/.git"):
                raise NotADirectoryError
            return dict(gitfiles.stamps(f"{self.work}/.git", real=False))
        except FileNotFoundError:
            return {}
        except OSError:
            return {"": None}

    def survey(self) -> tuple[list[Difference], set[str]]:
        """What the command changed in the working files, and the paths that it changed in `.git`."""
        differences = Survey(self.work, self.view, self._real_caches).of(self._top)
        before, after = self._git_stamps, self._look_at_git()
        in_git = {path for path in before.keys() | after.keys() if before.get(path, 0) != after.get(path, 0)}
        if in_git:
            self._repository = self._repository._replace()  # another object, so `update` writes it again
        return differences, in_git

    def is_over(self, cap: int) -> bool:
        """Whether the copy, its caches and its temporary files take more than `cap` bytes.

        They are measured only once the file system has changed by as much as there was room for.
        """
        free = free_bytes(self.work)
        self._free, self._unmeasured = free, self._unmeasured + abs(self._free - free)
        if self._unmeasured >= self._room:
            try:
                self._room, self._unmeasured = cap - disk_usage([self._scratch.path]), 0
            except OSError:  # the command has left a directory that cannot be listed
                return self._unmeasured > cap
        return self._room < 0

    def plan(
        self, mirror: Mirror, command: str, cwd: str, env: Mapping[str, str], path: str, caps: Caps
    ) -> Plan:
        """How to run a command in `cwd`, below the root. `path` follows the workspace's venvs in PATH."""
        view, root = self.view, self.view.root.real
        top, home = (self.work, self._temporary) if self._by_links else (root, "/tmp")
        grants = [
            *view.system,
            Grant(self._temporary, "/tmp", writable=True),
            Grant(self.work, root, writable=True),
        ]
        for real in map(view.real_path, (*mirror.dependencies, *mirror.large)):
            if not self._by_links and real.endswith("/node_modules"):
                grants += node.grants_for(real, mirror.hidden, f"{self._scratch.path}/caches")
            else:
                grants.append(Grant(real, real, listable=True))
        if store := self._repository.store:
            grants.append(Grant(store.path, store.path))
        venvs = [
            each
            for each in sorted(mirror.dependencies)
            if "/" not in each and os.path.exists(f"{root}/{each}/bin/python")
        ]
        search = ":".join([*(f"{top}/{each}/bin" for each in venvs), path])
        variables = {**_ENVIRONMENT, "PATH": search, "HOME": home, "TMPDIR": home}
        if self._by_links or not can_mount_proc():
            variables["NODE_OPTIONS"], grant = node.options_without_proc(self._scratch.path)
            grants.append(grant)
        if self._by_links and (sources := self._editable_sources(venvs)):
            variables["PYTHONPATH"] = ":".join(sources)
        # What the workspace protects may lie outside it, under a grant. Inside it, the copy lacks it already.
        protected = map(os.path.realpath, view.rules.settings.protect)
        hide = [root, *(each for each in protected if not is_within(each, root)), *mirror.hidden]
        argv = ["/bin/sh", "-c", command]
        if cwd != ".":
            argv = ["/bin/sh", "-c", 'cd "./$1" && shift && exec "$@"', "sh", cwd, *argv]
        return Plan(view.level, argv, {**variables, **env}, top, grants, hide, caps)

    def _editable_sources(self, venvs: list[str]) -> list[str]:
        """Where the copy has the packages that `pip install -e` recorded by their real paths."""
        root, sources = self.view.root.real, []
        # A .pth file has a line for each directory. setuptools' finder quotes each package's own path.
        recorded = re.compile(rf"(?m)^{re.escape(root)}(/.*)?$|: '{re.escape(root)}(/[^']*)?/[^/']*'")
        for packages in (
            each
            for venv in venvs
            for each in glob.glob(f"{glob.escape(f'{root}/{venv}')}/lib/*/site-packages")
        ):
            for name in sorted(os.listdir(packages)):
                if name.endswith(".pth") or (name.startswith("__editable__") and name.endswith(".py")):
                    with contextlib.suppress(OSError), open_regular(f"{packages}/{name}") as file:
                        sources += [
                            self.work + "".join(each)
                            for each in recorded.findall(os.fsdecode(file.read(2**16)))
                        ]
        return list(dict.fromkeys(sources))
